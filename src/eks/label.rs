//! Labels and taints, judged as the kubelet judges them.

use std::fmt;
use std::str::FromStr;

use serde_json::Value;

use crate::finding::{self, Finding, Fix, Rule, choices, message};
use crate::syntax::json::{self, Table};
use crate::syntax::{spelling, text, unknown};

/// Karpenter expects a taint with this key on a new node, and removes it once the node is ready.
pub const UNREGISTERED: &str = "karpenter.sh/unregistered";

/// These words end each message about a label or a taint that the kubelet refuses.
const FATAL: &str = "so the kubelet would exit and the node would not join";

/// A node may give itself these labels, and those under these domains, though Kubernetes owns them.
/// <https://github.com/kubernetes/kubelet/blob/master/pkg/apis/well_known_labels.go>
const OPEN_DOMAINS: [&str; 2] = ["kubelet.kubernetes.io", "node.kubernetes.io"];
const OPEN_LABELS: [&str; 10] = [
    "kubernetes.io/hostname",
    "kubernetes.io/arch",
    "kubernetes.io/os",
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/os",
    "beta.kubernetes.io/instance-type",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
];

/// The EKS API refuses a label of a managed group that starts with one of these prefixes.
/// <https://github.com/aws/containers-roadmap/issues/1451>
/// The API accepts their subdomains, such as `node.kubernetes.io/`.
/// <https://github.com/terraform-aws-modules/terraform-aws-eks/issues/3346>
const RESERVED_BY_THE_EKS_API: [&str; 3] = ["eks.amazonaws.com/", "kubernetes.io/", "k8s.io/"];

/// Says whether the EKS API refuses a managed node group that has a label with this key.
pub fn is_refused_by_the_eks_api(key: &str) -> bool {
    RESERVED_BY_THE_EKS_API
        .iter()
        .any(|prefix| key.starts_with(prefix))
}

/// A node label as it was written, unchecked. It may be invalid, or hold a placeholder for a value
/// that is not known yet, such as a Terraform variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label<'a> {
    pub key: &'a str,
    pub value: &'a str,
}

impl<'a> Label<'a> {
    /// Reads `key=value`. A key alone has an empty value.
    pub fn read(typed: &'a str) -> Self {
        let (key, value) = typed.split_once('=').unwrap_or((typed, ""));
        Self { key, value }
    }

    /// Reads the value of `--node-labels`.
    pub fn parse_list(typed: &'a str) -> impl Iterator<Item = Self> {
        between_commas(typed).map(Self::read)
    }

    /// Reads the labels in a table such as Bottlerocket's `node-labels`. A value that is not a
    /// string is read as empty.
    pub fn in_table(table: &'a Value) -> impl Iterator<Item = Self> {
        let entries = table.as_object().into_iter().flatten();
        entries.map(|(key, value)| Self {
            key,
            value: value.as_str().unwrap_or_default(),
        })
    }

    /// Returns a finding if the kubelet would refuse to give its node this label.
    pub fn check(self) -> Result<(), Finding> {
        check(self.key, self.value)
    }
}

impl fmt::Display for Label<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.key, self.value)
    }
}

/// Splits a list at its commas, and skips empty items.
fn between_commas(typed: &str) -> impl Iterator<Item = &str> {
    typed.split(',').filter(|item| !item.is_empty())
}

/// Returns a finding if the kubelet would refuse to give its node the label `key=value`.
pub fn check(key: &str, value: &str) -> Result<(), Finding> {
    check_syntax(Rule::InvalidLabel, key, value)?;

    // Kubernetes keeps its own domains for the control plane, apart from a few subdomains and
    // labels that a kubelet may set, such as `node.kubernetes.io/...`.
    let is_reserved = has_prefix_in_domains(key, &["kubernetes.io", "k8s.io"])
        && !has_prefix_in_domains(key, &OPEN_DOMAINS)
        && !OPEN_LABELS.contains(&key);
    if !is_reserved {
        return Ok(());
    }

    let name = key.rsplit('/').next().unwrap_or(key);
    let allowed_key = format!("node.kubernetes.io/{name}");
    let message = format!("a node may not give itself the label `{key}`, {FATAL}");
    Err(Finding::error(Rule::ReservedLabel, message)
        .help(format!(
            "rename the label to `{allowed_key}`, or use a prefix of your own"
        ))
        .fix(Fix::replace(key, &allowed_key))
        .pointing_at(key))
}

/// Says whether the prefix of a label's key is one of `domains`, or a subdomain of one.
pub fn has_prefix_in_domains(key: &str, domains: &[&str]) -> bool {
    let Some((prefix, _)) = key.split_once('/') else {
        return false;
    };
    domains.iter().any(|domain| {
        prefix
            .strip_suffix(domain)
            .is_some_and(|subdomain| subdomain.is_empty() || subdomain.ends_with('.'))
    })
}

/// Checks the key and the value of a label or a taint, and reports a fault under `rule`. See
/// <https://kubernetes.io/docs/concepts/overview/working-with-objects/labels/#syntax-and-character-set>.
fn check_syntax(rule: Rule, key: &str, value: &str) -> Result<(), Finding> {
    const PREFIX_HELP: &str = "write the part before the `/` as a lower-case DNS name";
    const NAME_HELP: &str =
        "use at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";

    let (prefix, name) = match key.split_once('/') {
        Some((prefix, name)) => (Some(prefix), name),
        None => (None, key),
    };
    if prefix.is_some_and(|prefix| !is_subdomain(&with_sample_values(prefix))) {
        return Err(syntax_fault(rule, key, "prefix").help(PREFIX_HELP));
    }
    if !is_label_name(name) {
        return Err(syntax_fault(rule, key, "key").help(NAME_HELP));
    }
    if !value.is_empty() && !is_label_name(value) {
        return Err(syntax_fault(rule, value, "value").help(NAME_HELP));
    }
    Ok(())
}

/// Returns the error for `typed`, an invalid piece of a label or a taint. `part` names that piece
/// in the message: "prefix", "key" or "value".
fn syntax_fault(rule: Rule, typed: &str, part: &str) -> Finding {
    let owner = if rule == Rule::InvalidTaint {
        "taint"
    } else {
        "label"
    };
    let message = message![
        finding::typed(typed),
        format!(" is not a valid {owner} {part}, {FATAL}")
    ];
    Finding::error(rule, message).pointing_at(typed)
}

/// Puts an `x` in place of each value that is filled in later, so that the text around it can be
/// checked: `team-${var.name}` gives `team-x`.
fn with_sample_values(text: &str) -> String {
    unknown::replace(text, |_| "x".to_owned())
}

/// Says whether `name` can be a label's value, or the part of its key after the prefix. A part that
/// is filled in later, such as `${var.team}`, counts as one letter.
fn is_label_name(name: &str) -> bool {
    let name = with_sample_values(name);
    name.len() <= 63
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.ends_with(|c: char| c.is_ascii_alphanumeric())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// Says whether `name` is a lower-case DNS name, which Kubernetes calls a DNS subdomain.
pub fn is_subdomain(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_dns_label)
}

/// Says whether `part` is valid as one dot-separated part of a lower-case DNS name.
fn is_dns_label(part: &str) -> bool {
    let has_only_dns_characters = part
        .chars()
        .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    has_only_dns_characters && !part.is_empty() && !part.starts_with('-') && !part.ends_with('-')
}

choices! {
    pub enum TaintEffect {
        NoSchedule = "NoSchedule", "NO_SCHEDULE", "New pods need a toleration to run on the node.";
        PreferNoSchedule = "PreferNoSchedule", "PREFER_NO_SCHEDULE", "New pods avoid the node if they can run elsewhere.";
        NoExecute = "NoExecute", "NO_EXECUTE", "Running pods without a toleration are evicted too.";
    }
}

impl TaintEffect {
    /// Returns the effect as the EKS API spells it, such as `NO_SCHEDULE`.
    pub fn api_name(self) -> &'static str {
        self.label()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: TaintEffect,
}

impl Taint {
    /// Says whether any two of the taints have the same key.
    pub fn share_a_key(taints: &[Self]) -> bool {
        let keys: std::collections::BTreeSet<_> = taints.iter().map(|taint| &taint.key).collect();
        keys.len() < taints.len()
    }

    /// Returns the taint as a Kubernetes object, with `key`, `effect` and any `value`.
    pub fn to_json(&self) -> Value {
        let mut taint = Table::new();
        json::put(&mut taint, "key", self.key.as_str());
        if !self.value.is_empty() {
            json::put(&mut taint, "value", self.value.as_str());
        }
        json::put(&mut taint, "effect", self.effect.id());
        taint.into()
    }

    /// Returns Bottlerocket's `node-taints` table, which has a list of `value:Effect` under each
    /// key.
    pub fn to_bottlerocket(taints: &[Self]) -> Value {
        let mut by_key = Table::new();
        for taint in taints {
            let values = by_key.entry(&taint.key).or_insert(Value::Array(Vec::new()));
            if let Value::Array(values) = values {
                values.push(format!("{}:{}", taint.value, taint.effect).into());
            }
        }
        by_key.into()
    }

    /// Says whether two taints have the same key and effect, which the kubelet refuses.
    pub fn collides_with(&self, other: &Self) -> bool {
        self.key == other.key && self.effect == other.effect
    }
}

/// A taint as unchecked `key=value:Effect` text. It may be invalid, or hold a placeholder for a
/// value that is not known yet, such as a Terraform variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaintText(String);

impl TaintText {
    pub fn new(typed: &str) -> Self {
        Self(typed.to_owned())
    }

    /// Reads the value of `--register-with-taints`.
    pub fn split_list(typed: &str) -> impl Iterator<Item = Self> {
        between_commas(typed).map(Self::new)
    }

    /// Reads one item of a list of taints. It is text, or an object with `key`, `value` and
    /// `effect`.
    pub fn from_item(item: &Value) -> Self {
        let Value::Object(taint) = item else {
            return Self(json::to_unquoted_string(item));
        };
        let key = text_or_empty(taint, "key");
        let value = text_or_empty(taint, "value");
        let effect = text_or_empty(taint, "effect");
        Self(format!("{key}={value}:{effect}"))
    }

    /// Reads a list of taints, or a lone one. Each is text or a Kubernetes object.
    pub fn in_data(data: &Value) -> impl Iterator<Item = Self> {
        json::as_items(data).iter().map(Self::from_item)
    }

    /// Reads one taint from Bottlerocket's `node-taints`: `team = "a:NoSchedule"` gives
    /// `team=a:NoSchedule`.
    pub fn from_bottlerocket(key: &str, value_and_effect: &str) -> Self {
        Self(format!("{key}={value_and_effect}"))
    }

    /// Reads every taint in Bottlerocket's `node-taints` table, where each key has either one
    /// `value:Effect` or a list of them.
    pub fn in_bottlerocket(table: &Value) -> Vec<Self> {
        let mut taints = Vec::new();
        for (key, values) in table.as_object().into_iter().flatten() {
            for value in json::as_items(values) {
                taints.push(Self::from_bottlerocket(
                    key,
                    &json::to_unquoted_string(value),
                ));
            }
        }
        taints
    }

    pub fn as_typed(&self) -> &str {
        &self.0
    }

    /// Returns the `key` of a taint that is written as `key=value:Effect` or `key:Effect`.
    pub fn key(&self) -> &str {
        let (pair, _) = pair_and_effect(&self.0);
        Label::read(pair).key
    }

    /// Returns the taint with `key=:Effect` shortened to `key:Effect`, since both mean the same.
    pub fn normalised(&self) -> String {
        self.0.replace("=:", ":")
    }

    /// Checks this text as a `key=value:Effect` taint. Fails if the key, the value or the effect is
    /// not valid.
    pub fn parse(&self) -> Result<Taint, Finding> {
        self.0.parse()
    }
}

/// Returns the value under `key` as text. A missing or null value is empty.
fn text_or_empty(table: &Table, key: &str) -> String {
    match table.get(key) {
        None | Some(Value::Null) => String::new(),
        Some(value) => json::to_unquoted_string(value),
    }
}

/// Splits `key=value:Effect` into `key=value` and `Effect`. A missing effect is empty.
fn pair_and_effect(taint: &str) -> (&str, &str) {
    taint.rsplit_once(':').unwrap_or((taint, ""))
}

/// Builds the finding for a `key=value:Effect` taint whose effect is missing, is misspelt, or is
/// filled in only later, as in `team=a:${var.effect}`.
fn unknown_effect(taint: &str) -> Finding {
    let (pair, effect) = pair_and_effect(taint);
    // Terraform code may supply the effect alone, or the whole taint with its effect.
    let effect_is_filled_in_later =
        unknown::has_placeholder(effect) || unknown::is_one_placeholder(taint);
    if effect_is_filled_in_later {
        let message = "nodesmith has to know a taint's effect, because each tool that it exports to spells the effect differently";
        return Finding::error(Rule::InvalidTaint, message)
            .help("write the taint's effect as plain text, as in { template = \"team=${var.team}:NoSchedule\" }");
    }

    let nearest = spelling::nearest(effect, TaintEffect::ALL.iter().map(|known| known.id()));

    let message = message![
        "the taint ",
        finding::typed(taint),
        format!(" has a missing or unknown effect, {FATAL}")
    ];
    let help = format!(
        "write `{}:{}`; the effects are NoSchedule, PreferNoSchedule and NoExecute",
        text::excerpt(pair),
        nearest.unwrap_or("NoSchedule")
    );
    let finding = Finding::error(Rule::InvalidTaint, message)
        .help(help)
        .pointing_at(taint);

    match nearest {
        Some(meant) => finding.fix(Fix::replace(taint, &format!("{pair}:{meant}"))),
        // Without a near miss, nothing shows which effect was wanted.
        None => finding,
    }
}

impl FromStr for Taint {
    type Err = Finding;

    /// Parses `key=value:Effect` or `key:Effect`, as `--register-with-taints` takes it.
    fn from_str(typed: &str) -> Result<Self, Finding> {
        let (pair, effect) = pair_and_effect(typed);
        let Some(&effect) = TaintEffect::ALL.iter().find(|known| known.id() == effect) else {
            return Err(unknown_effect(typed));
        };

        let Label { key, value } = Label::read(pair);
        check_syntax(Rule::InvalidTaint, key, value)?;
        Ok(Self {
            key: key.to_owned(),
            value: value.to_owned(),
            effect,
        })
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_under_kubernetes_domains_are_refused_unless_the_kubelet_allows_them() {
        let rule = |key| check(key, "").err().map(|finding| finding.rule);
        for key in [
            "node-role.kubernetes.io/worker",
            "kubernetes.io/role",
            "a.k8s.io/b",
        ] {
            assert_eq!(rule(key), Some(Rule::ReservedLabel), "{key}");
        }
        for key in [
            "a.node.kubernetes.io/b",
            "kubernetes.io/os",
            "notk8s.io/b",
            "kubernetes.io",
        ] {
            assert_eq!(rule(key), None, "{key}");
        }
        assert_eq!(rule("Example.com/a"), Some(Rule::InvalidLabel));
    }

    #[test]
    fn a_label_is_split_at_its_first_equals_sign() {
        let labels: Vec<_> = Label::parse_list("a=1,,b,c=x=y")
            .map(|label| (label.key, label.value))
            .collect();
        assert_eq!(labels, [("a", "1"), ("b", ""), ("c", "x=y")]);
    }

    #[test]
    fn a_taint_parses_the_same_from_a_flag_an_object_and_bottlerocket_settings() {
        let object = serde_json::json!({ "key": "gpu", "effect": "NoSchedule" });
        for taint in [
            TaintText::new("gpu=:NoSchedule"),
            TaintText::from_item(&object),
            TaintText::from_bottlerocket("gpu", ":NoSchedule"),
        ] {
            assert_eq!(taint.key(), "gpu");
            assert_eq!(taint.normalised(), "gpu:NoSchedule");
            assert_eq!(taint.parse().unwrap().to_json(), object);
        }
    }

    #[test]
    fn bottlerocket_taints_survive_a_round_trip() {
        let table =
            serde_json::json!({ "a": ["b:NoSchedule", ":NoExecute"], "c": [":NoSchedule"] });
        let taints: Vec<_> = TaintText::in_bottlerocket(&table)
            .iter()
            .map(|taint| taint.parse().unwrap())
            .collect();

        assert_eq!(Taint::to_bottlerocket(&taints), table);
    }

    #[test]
    fn the_api_spelling_of_an_effect_is_corrected() {
        let finding = "a=b:NO_EXECUTE".parse::<Taint>().unwrap_err();
        assert!(
            finding.help.contains("write `a=b:NoExecute`"),
            "{}",
            finding.help
        );
        assert_eq!(
            "a=:NoSchedule".parse::<Taint>().unwrap().to_string(),
            "a:NoSchedule"
        );
    }
}
