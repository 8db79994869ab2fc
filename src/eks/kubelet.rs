//! Kubelet flags and config, read as the kubelet reads them.

use std::fmt;

use super::kubelet_table::{KubeletSetting, OWNED_BY_THE_AMI, REMOVED, RemovedFlags, SETTINGS};
pub use super::kubelet_table::{RESERVED, RESOURCE, THRESHOLDS, TOPOLOGY_POLICY, TOPOLOGY_SCOPE};
use super::shape::{Shape, ShapeChecker, TEXT_MAP, TEXTS, UnknownNamePolicy};
use super::{Kubernetes, Os};
use crate::finding::{Finding, Fix, KeyPath, Rule, message, typed};
use crate::syntax::json::Table;
use crate::syntax::{spelling, text, unknown};

/// A preset has an option for each of these flags, or the flag merges in a way of its own.
pub const LABELS: &str = "node-labels";
pub const TAINTS: &str = "register-with-taints";
pub const MAX_PODS: &str = "max-pods";
pub const CLUSTER_DNS: &str = "cluster-dns";
pub const FEATURE_GATES: &str = "feature-gates";

/// Bottlerocket has these tables in `settings.kubernetes` in place of [`LABELS`] and [`TAINTS`].
pub const LABELS_IN_BOTTLEROCKET: &str = "node-labels";
pub const TAINTS_IN_BOTTLEROCKET: &str = "node-taints";

/// The flag [`TAINTS`] sets this config key. The key holds objects, whereas the flag takes text.
pub const TAINTS_IN_CONFIG: &str = "registerWithTaints";

const FATAL: &str = "the kubelet would exit and the node would not join";

/// The names of one kubelet setting: as a flag, as a config key and as a Bottlerocket setting.
#[derive(Clone, Debug, PartialEq)]
pub struct KubeletNames {
    pub flag: Option<String>,
    pub config: Option<String>,
    pub bottlerocket: Option<&'static str>,
    pub shape: Shape,
}

impl KubeletNames {
    /// Looks up a kubelet setting by its flag, given without dashes. A removed or unknown flag gets
    /// no config key or Bottlerocket key. An unknown flag also gets `Shape::Any`, which is how
    /// callers recognise it.
    pub fn of_flag(name: &str) -> Self {
        if let Some(names) = Self::find(name, |row| row.flag) {
            return names;
        }
        Self {
            flag: Some(name.to_owned()),
            config: None,
            bottlerocket: None,
            shape: removal_of(name).map_or(Shape::Any, |removal| removal.shape),
        }
    }

    /// Looks up a kubelet setting by its KubeletConfiguration key. An unknown key gets no flag or
    /// Bottlerocket key, and `Shape::Any`.
    pub fn of_config(key: &str) -> Self {
        if let Some(names) = Self::find(key, |row| row.config) {
            return names;
        }
        Self {
            flag: None,
            config: Some(key.to_owned()),
            bottlerocket: None,
            shape: Shape::Any,
        }
    }

    /// Describes the `--node-labels` setting, with its value as a table and not as the flag's text.
    pub fn of_labels() -> Self {
        Self {
            bottlerocket: Some(LABELS_IN_BOTTLEROCKET),
            shape: TEXT_MAP,
            ..Self::of_flag(LABELS)
        }
    }

    /// Describes the `--register-with-taints` setting, with its value as a list and not as the
    /// flag's text.
    pub fn of_taints() -> Self {
        Self {
            bottlerocket: Some(TAINTS_IN_BOTTLEROCKET),
            shape: TEXTS,
            ..Self::of_flag(TAINTS)
        }
    }

    /// Looks up the kubelet setting behind a key of Bottlerocket's `settings.kubernetes`.
    pub fn of_bottlerocket(key: &str) -> Option<Self> {
        Self::find(key, |row| row.bottlerocket)
    }

    /// Looks up a kubelet setting by one of its names. `column` selects which name to compare: the
    /// flag, the config key or Bottlerocket's key.
    fn find(name: &str, column: fn(&KubeletSetting) -> Option<&'static str>) -> Option<Self> {
        let row = SETTINGS.iter().find(|row| column(row) == Some(name))?;
        Some(Self {
            flag: row.flag.map(str::to_owned),
            config: row.config.map(str::to_owned),
            bottlerocket: row.bottlerocket,
            shape: row.shape,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flag {
    /// The name is held without its leading dashes.
    pub name: String,
    pub value: String,
}

impl Flag {
    /// Makes the flag `--name=value`. `name` is given without its dashes.
    pub fn new(name: &str, value: impl ToString) -> Self {
        Self {
            name: name.to_owned(),
            value: value.to_string(),
        }
    }

    /// Says whether this flag is only a placeholder for Terraform code, such as
    /// `${var.kubelet_args}`, that becomes any number of flags at deploy time.
    pub fn is_placeholder(&self) -> bool {
        unknown::is_one_placeholder(&self.name)
    }

    /// Finds the first character of the flag's value that the shell, systemd or PowerShell on `os`
    /// would mangle before the kubelet sees it. Returns its description for a message, such as "a
    /// space", or `None` if the value is safe.
    pub fn describe_lost_character(&self, os: Os) -> Option<String> {
        let character = match self.value.chars().find(|&c| is_lost_in_a_flag(c, os)) {
            Some(character) => character,
            // AL2's bootstrap.sh writes the flags into a systemd drop-in, where `%` is special.
            None if os == Os::Al2 && has_systemd_specifier(&self.value) => '%',
            None => return None,
        };

        if character == ' ' {
            return Some("a space".to_owned());
        }
        Some(text::describe_character(character))
    }
}

/// Says whether `os` drops or interprets this character of a flag before the kubelet gets it.
fn is_lost_in_a_flag(character: char, os: Os) -> bool {
    let is_plain = character.is_ascii_graphic() && character != '"' && character != '\'';
    match os {
        // Bottlerocket receives the flags as TOML settings, and not on a command line.
        Os::Bottlerocket => false,
        Os::Windows => !is_plain,
        // The snap's launcher evaluates the arguments as bash.
        Os::Ubuntu => !is_plain || "\\<>|&;()$`*?[]{}~!#".contains(character),
        Os::Al2023 | Os::Al2 => !is_plain || character == '\\',
    }
}

/// Says whether systemd would expand part of `value` in a unit file, as it does `%h` and `%%`.
fn has_systemd_specifier(value: &str) -> bool {
    value.match_indices('%').any(|(offset, _)| {
        value[offset + 1..].starts_with(|next: char| next == '%' || next.is_alphanumeric())
    })
}

impl fmt::Display for Flag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Terraform code that stands for whole flags brings its own dashes and values.
        if self.is_placeholder() {
            return f.write_str(&self.name);
        }
        write!(f, "--{}={}", self.name, self.value)
    }
}

/// Checks flags and config for one version of the kubelet.
pub struct KubeletChecker<'a> {
    pub kubernetes: Option<Kubernetes>,
    pub unknown_name_policy: UnknownNamePolicy<'a>,
}

impl KubeletChecker<'_> {
    /// Parses words from a preset as kubelet flags. Each word and each flag is paired with its path
    /// in the preset. Problems are added to `findings`, and a flag with an error is left out.
    pub fn parse_flags(
        &self,
        words: &[(KeyPath, String)],
        findings: &mut Vec<Finding>,
    ) -> Vec<(KeyPath, Flag)> {
        let mut flags = Vec::new();
        for argument in pair_flags_with_values(words) {
            match argument {
                KubeletArgument::Flag {
                    origin: path,
                    name,
                    value,
                } => {
                    let finding = self
                        .fault_in_flag(&name, value)
                        .map(|finding| finding.at_key(path));
                    let is_refused = finding.as_ref().is_some_and(Finding::is_error);
                    if !is_refused {
                        flags.push((path.clone(), Flag::new(&name, value.unwrap_or_default())));
                    }
                    findings.extend(finding);
                }
                // Terraform code such as `${var.kubelet_args}` may become any number of flags at
                // deploy time, so it is kept unchecked, as the name of a flag with no value.
                KubeletArgument::StrayWord { origin: path, word }
                    if unknown::is_one_placeholder(word) =>
                {
                    flags.push((path.clone(), Flag::new(word, "")));
                }
                KubeletArgument::StrayWord { origin: path, word } => {
                    findings.push(stray_word_finding(word).at_key(path));
                }
            }
        }
        flags
    }

    /// Checks one kubelet flag, named without its dashes. Returns a finding if it is unknown, has a
    /// missing or invalid value, was removed from Kubernetes, or is one that the AMI sets itself.
    pub fn fault_in_flag(&self, name: &str, value: Option<&str>) -> Option<Finding> {
        let shape = KubeletNames::of_flag(name).shape;
        let is_unknown_flag = shape == Shape::Any;
        if is_unknown_flag {
            return self.unknown_flag_fault(name);
        }
        if let Some(finding) = Self::fault_in_flag_value(name, value, shape) {
            return Some(finding);
        }

        if let Some(removal) = removal_of(name) {
            return self.removed_flag_fault(name, Kubernetes(removal.since));
        }
        if OWNED_BY_THE_AMI.contains(&name) {
            let message = format!(
                "the AMI sets --{name} itself, and your value replaces the AMI's on every node"
            );
            let help = format!("remove --{name}, unless you mean to override the AMI");
            return Some(Finding::note(Rule::OwnedFlag, message).help(help));
        }
        None
    }

    /// Returns an error if the `value` of the kubelet flag `name` is missing, or is not of the type
    /// (`shape`) that the flag takes.
    fn fault_in_flag_value(name: &str, value: Option<&str>, shape: Shape) -> Option<Finding> {
        let Some(value) = value else {
            let message = format!("--{name} has no value, so {FATAL}");
            let help = format!("write --{name}=VALUE");
            return Some(Finding::error(Rule::InvalidArgument, message).help(help));
        };

        // In `--kube-reserved=cpu=1,${var.more}`, an item that is filled in later may become any
        // number of `key=value` pairs, so it is no error that the value does not parse yet.
        let may_have_pairs_filled_in_later = matches!(shape, Shape::Map(..))
            && super::shape::items(value).any(unknown::is_one_placeholder);
        let has_expected_type = shape.parse_flag_value(value).is_some();
        if has_expected_type || may_have_pairs_filled_in_later {
            return None;
        }

        let message = format!("--{name} cannot be `{}`, so {FATAL}", text::excerpt(value));
        let help = format!("--{name} takes {}", describe_flag_value(shape));
        let finding = Finding::error(Rule::InvalidArgument, message).help(help);
        Some(finding.pointing_at(value))
    }

    /// Returns the finding for a kubelet flag that Kubernetes removed in `removed_in`, or `None` if
    /// the node's version is older. It is only a note if the node's version is not known.
    fn removed_flag_fault(&self, name: &str, removed_in: Kubernetes) -> Option<Finding> {
        let removal = format!("Kubernetes {removed_in} removed --{name}");
        let finding = match self.kubernetes {
            Some(version) if version < removed_in => return None,
            Some(version) => Finding::error(
                Rule::RemovedFlag,
                format!("{removal}, so on {version} {FATAL}"),
            ),
            None => Finding::note(
                Rule::RemovedFlag,
                format!("{removal}, so on that version or a later one {FATAL}"),
            ),
        };
        Some(
            finding
                .help("remove the flag")
                .pointing_at(&format!("--{name}")),
        )
    }

    /// Returns the finding for a kubelet flag that nodesmith does not know, with a suggestion if a
    /// real flag is close. Returns `None` if the preset lists it in `bootstrap.allow-unknown`.
    fn unknown_flag_fault(&self, name: &str) -> Option<Finding> {
        // Every kubelet flag is made of letters, digits and dashes. A name with other characters
        // is an error even if the preset lists it, or the kubelet is newer than nodesmith.
        let is_well_formed =
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        if is_well_formed && self.unknown_name_policy.is_allowed(name) {
            return None;
        }

        let shown = text::excerpt(name);
        let newest = Kubernetes::NEWEST_KNOWN;
        let is_newer_kubelet = self.kubernetes.is_some_and(|version| version > newest);
        let finding = if is_well_formed && is_newer_kubelet {
            let message = format!(
                "the kubelet has no flag --{shown} up to Kubernetes {newest}, the newest that nodesmith knows; unless your version has added it, {FATAL}"
            );
            Finding::warning(Rule::InvalidArgument, message)
        } else {
            let message = format!("there is no kubelet flag --{shown}, so {FATAL}");
            Finding::error(Rule::InvalidArgument, message)
        };
        Some(self.with_advice_on_unknown_flag(finding, name))
    }

    /// Points `finding` at the unknown kubelet flag `name`, and adds advice: move it if it is an
    /// option of bootstrap.sh, correct it if a real flag is close, or else allow it.
    fn with_advice_on_unknown_flag(&self, finding: Finding, name: &str) -> Finding {
        let flag = format!("--{name}");
        let finding = finding.pointing_at(&flag);

        if super::bootstrap::is_script_option(name) {
            let help = format!(
                "{flag} is an option of bootstrap.sh, not of the kubelet: move it out of the kubelet's arguments"
            );
            return finding.help(help);
        }
        let Some(meant) = intended_flag(name) else {
            return finding.help(self.unknown_name_policy.help());
        };
        let fix = Fix::replace(&flag, &format!("--{meant}"));
        finding.help(format!("did you mean --{meant}?")).fix(fix)
    }

    /// Checks a KubeletConfiguration, and returns its valid entries, without `apiVersion` and
    /// `kind`. Each invalid entry gets a finding below `path`. `flags` names the flags that the
    /// kubelet is also given, which override the config.
    pub fn keep_valid_config(
        &self,
        table: &Table,
        flags: &[String],
        path: &KeyPath,
        findings: &mut Vec<Finding>,
    ) -> Table {
        if table.is_empty() {
            return Table::new();
        }

        let mut fields = Vec::new();
        for row in SETTINGS {
            let Some(key) = row.config else { continue };
            // If a flag overrides the key, the kubelet checks only the type of the config's value.
            let is_overridden = flags.iter().any(|flag| row.flag == Some(flag));
            let shape = if is_overridden {
                row.shape.when_overridden()
            } else {
                row.shape
            };
            fields.push((key, shape));
        }

        let mut checker = ShapeChecker {
            outcome_of_unknown_key: "the kubelet would silently ignore it",
            outcome_of_invalid_value: FATAL,
            unknown_name_policy: self.unknown_name_policy,
            findings,
        };
        let mut config = checker.check_record(&fields, table, path);
        config.retain(|key, _| key != "apiVersion" && key != "kind");
        config
    }
}

/// A flag with its value, or a word that belongs to no flag. `P` tells where a word was typed.
pub enum KubeletArgument<'a, P> {
    Flag {
        origin: &'a P,
        name: String,
        value: Option<&'a str>,
    },
    StrayWord {
        origin: &'a P,
        word: &'a str,
    },
}

/// Groups a kubelet command line into flags and their values, so that `--a=1` and `--a 1` give the
/// same result. `P` is any marker of where a word came from, and a flag keeps the marker of its
/// first word.
pub fn pair_flags_with_values<P>(words: &[(P, String)]) -> Vec<KubeletArgument<'_, P>> {
    let mut arguments = Vec::new();
    let mut words = words.iter().peekable();
    while let Some((origin, word)) = words.next() {
        let Some(flag) = strip_flag_dashes(word) else {
            arguments.push(KubeletArgument::StrayWord { origin, word });
            continue;
        };
        let (name, mut value) = match flag.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (flag, None),
        };
        // The kubelet accepts `--max_pods` for `--max-pods`.
        let name = name.replace('_', "-");
        let shape = KubeletNames::of_flag(&name).shape;

        if value.is_none() {
            let next = words.next_if(|(_, next)| can_be_flag_value(next, shape));
            value = next.map(|(_, next)| next.as_str());
        }
        // A boolean flag with no value means true. An unknown flag (`Shape::Any`) may be a boolean.
        if value.is_none() && matches!(shape, Shape::Bool | Shape::Any) {
            value = Some("true");
        }
        arguments.push(KubeletArgument::Flag {
            origin,
            name,
            value,
        });
    }
    arguments
}

/// Returns a flag without its leading dashes, or `None` if `word` is not a flag. Flags start with
/// two dashes, except for `-v`, the short flag for the log level.
fn strip_flag_dashes(word: &str) -> Option<&str> {
    if word.starts_with("-v") {
        return word.strip_prefix('-');
    }
    word.strip_prefix("--")
}

/// Says whether `word` should be read as the value of the flag before it, as in `--max-pods 10`.
/// `shape` is the type of value that the flag expects.
fn can_be_flag_value(word: &str, shape: Shape) -> bool {
    match shape {
        // The kubelet itself needs `--flag=false`, but someone who writes `--flag false` clearly
        // means the same.
        Shape::Bool => word == "true" || word == "false",
        // A leading dash starts the next flag, unless the word is a negative number.
        _ => !word.starts_with('-') || word.parse::<f64>().is_ok(),
    }
}

/// Returns the row that says when Kubernetes removed this flag, if it did.
fn removal_of(flag: &str) -> Option<&'static RemovedFlags> {
    REMOVED.iter().find(|row| row.flags.contains(&flag))
}

/// Guesses which kubelet flag was meant by the unknown flag `name`, which may be a typo or a config
/// key: `maxPods` gives `max-pods`.
fn intended_flag(name: &str) -> Option<String> {
    if let Some(flag) = KubeletNames::of_config(name).flag {
        return Some(flag);
    }
    let known_flags = SETTINGS.iter().filter_map(|row| row.flag);
    spelling::nearest(name, known_flags).map(str::to_owned)
}

/// Says whether `word` is one of the kubelet's flags, with or without a value.
pub fn is_flag(word: &str) -> bool {
    let name = word
        .split('=')
        .next()
        .and_then(|flag| flag.strip_prefix("--"));
    // Only an unknown flag has `Shape::Any`.
    name.is_some_and(|name| KubeletNames::of_flag(name).shape != Shape::Any)
}

/// Builds the finding for a word among the kubelet's arguments that is neither a flag nor a flag's
/// value.
pub fn stray_word_finding(word: &str) -> Finding {
    let message = message![typed(word), format!(" is not a kubelet flag, so {FATAL}")];
    Finding::error(Rule::InvalidArgument, message)
        .help("write each flag as --name=value, with two plain hyphens")
}

/// Describes for a message how a flag's value of this shape is written.
fn describe_flag_value(shape: Shape) -> String {
    match shape {
        THRESHOLDS => {
            "signals and limits, such as memory.available<500Mi,nodefs.available<10%".to_owned()
        }
        Shape::Map(keys, values) => {
            format!(
                "KEY=VALUE pairs separated by commas, where KEY is {}, and VALUE is {}",
                keys.describe(),
                values.describe()
            )
        }
        other => other.describe(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Parses `line` as the flags of the kubelet of Kubernetes 1.`minor`. Returns the accepted
    /// flags, and the rule of each finding.
    fn read(line: &str, minor: u16) -> (Vec<String>, Vec<Rule>) {
        let words: Vec<_> = line
            .split(' ')
            .map(|word| (KeyPath::default(), word.to_owned()))
            .collect();
        let mut findings = Vec::new();
        let flags = KubeletChecker {
            kubernetes: Some(Kubernetes(minor)),
            unknown_name_policy: UnknownNamePolicy::ReportUnlessListedIn(&[]),
        }
        .parse_flags(&words, &mut findings);
        let flags = flags.iter().map(|(_, flag)| flag.to_string()).collect();
        (flags, findings.iter().map(|finding| finding.rule).collect())
    }

    #[test]
    fn flags_in_any_syntax_are_normalised_to_name_equals_value() {
        let (flags, rules) = read(
            "--max-pods 10 -v 2 --fail-swap-on false --seccomp-default --pod-max-pids -1",
            33,
        );
        let expected = [
            "--max-pods=10",
            "--v=2",
            "--fail-swap-on=false",
            "--seccomp-default=true",
            "--pod-max-pids=-1",
        ];
        assert_eq!(
            (flags, rules),
            (expected.map(String::from).to_vec(), vec![])
        );
    }

    #[test]
    fn a_removed_flag_is_an_error_from_its_version_on() {
        assert_eq!(read("--container-runtime=remote", 26).1, []);
        assert_eq!(
            read("--container-runtime=remote", 27).1,
            [Rule::RemovedFlag]
        );
    }

    #[test]
    fn the_characters_that_a_flag_cannot_hold_depend_on_the_os() {
        let oses_that_lose = |value: &str| -> Vec<Os> {
            Os::ALL
                .iter()
                .copied()
                .filter(|&os| Flag::new("x", value).describe_lost_character(os).is_some())
                .collect()
        };
        // Ubuntu evaluates flags as bash, AL2 puts them in a systemd unit, where `%h` is expanded,
        // and all three Linux AMIs interpret backslashes.
        assert_eq!(oses_that_lose("a<10%,b"), [Os::Ubuntu]);
        assert_eq!(oses_that_lose("%h"), [Os::Al2]);
        assert_eq!(oses_that_lose(r"C:\x"), [Os::Al2023, Os::Al2, Os::Ubuntu]);
    }
}
