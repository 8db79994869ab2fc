//! Options, labels and taints, out of a tool's fields, a bootstrap call, a NodeConfig or settings.

use super::draft::{PresetBuilder, WRONG_SHAPE, is_scalar};
use super::{assignments, precedence};
use crate::eks::kubelet::{CLUSTER_DNS, LABELS, MAX_PODS, TAINTS};
use crate::eks::label::{Label, TaintText, UNREGISTERED};
use crate::eks::scaffolding::KUBELET_FLAGS;
use crate::eks::{AmiMode, Os, Target, bootstrap, ids, kubelet};
use crate::finding::{KeyPath, message};
use crate::node::kubelet::Via;
use crate::node::{Argument, BootstrapCall, Piece, Words};
use crate::preset::{Key, Recipe, Scope};
use crate::read::NodeGroup;
use crate::syntax::source::{MappedText, Place};
use crate::syntax::toml::{self, TableLayout};
use crate::syntax::tree::Tree;
use crate::syntax::unknown::{self, Until};
use crate::syntax::{shell, tree};

#[rustfmt::skip]
const IN_NODE_CONFIG: [(Key, &str); 6] = [
    (Key::ClusterName, "cluster.name"), (Key::Endpoint, "cluster.apiServerEndpoint"), (Key::CertificateAuthority, "cluster.certificateAuthority"),
    (Key::ServiceCidr, "cluster.cidr"), (Key::ContainerdConfig, "containerd.config"), (Key::LocalStorage, "instance.localStorage.strategy"),
];

#[rustfmt::skip]
const IN_SETTINGS: [(Key, &str); 6] = [
    (Key::ClusterName, "kubernetes.cluster-name"), (Key::Endpoint, "kubernetes.api-server"),
    (Key::CertificateAuthority, "kubernetes.cluster-certificate"), (Key::ClusterDnsIp, "kubernetes.cluster-dns-ip"),
    (Key::MaxPods, "kubernetes.max-pods"), (Key::Labels, "kubernetes.node-labels"),
];

/// What eksctl's helper fills from the group's fields, which are imported themselves.
#[rustfmt::skip]
const FROM_EKSCTL: [&str; 9] = [
    "KUBELET_EXTRA_ARGS", "NODE_LABELS", "NODE_TAINTS", "MAX_PODS", "CLUSTER_DNS", "CONTAINER_RUNTIME", "KubeletExtraArgs",
    "DNSClusterIP", "ContainerRuntime",
];

pub fn fields(draft: &mut PresetBuilder, group: &NodeGroup) {
    for (key, value) in &group.fields {
        if draft.stays_in_its_file && !makes_the_user_data(*key, group) {
            continue;
        }
        match key {
            Key::KubeletArgs => flag_list(draft, value),
            Key::KubeletConfig => kubelet_config(draft, value.clone(), Via::Field),
            Key::MaxPods | Key::ClusterDnsIp => {
                precedence::put_option(draft, *key, value.clone(), Via::Field)
            }
            Key::Taints => value
                .each()
                .iter()
                .for_each(|taint| draft.push(*key, taint.clone())),
            Key::Labels => precedence::put_labels(draft, value.clone(), Via::Field),
            Key::Tags => draft.put(*key, value.clone()),
            // A reader may give a field several times, from the general to the particular.
            _ if std::ptr::eq(value, group.field(*key)) => draft.put(*key, value.clone()),
            _ => {}
        }
    }
    if let Some(version) = group.kubernetes
        && !draft.stays_in_its_file
    {
        draft.take(Key::Kubernetes);
        draft.set(
            Key::Kubernetes,
            &version.to_string(),
            group.field(Key::Kubernetes).at.clone(),
        );
    }
}

/// A module that is given the cluster's endpoint writes that, the CA and the range into its bootstrap.
fn makes_the_user_data(key: Key, group: &NodeGroup) -> bool {
    let is_of_the_bootstrap = matches!(
        key,
        Key::Endpoint | Key::CertificateAuthority | Key::ServiceCidr
    );
    key.scope() == Scope::Node || (is_of_the_bootstrap && group.field(Key::Endpoint).is_set())
}

/// Takes a list of kubelet flags, whose items may each hold several words.
pub fn flag_list(draft: &mut PresetBuilder, list: &Tree) {
    let mut words = Words::new();
    for item in list.each() {
        if !is_scalar(item) {
            draft.needs_you_for(&Key::KubeletArgs, item, WRONG_SHAPE);
            continue;
        }
        draft.report.carried(&item.places());
        let text = item.text();
        let split = shell::split(&text, shell::Backslash::IsText);
        for word in split.unwrap_or_else(|| vec![text.to_string()]) {
            words.push((
                text.near(text.find(&word).unwrap_or(0)).or(item.at.clone()),
                word,
            ));
        }
    }
    flags(draft, &words, None);
}

/// A copy of EKS's part with another figure cannot be told from the real one, so the operator has
/// to decide.
pub fn max_pods_of_eks(draft: &mut PresetBuilder, value: &Tree) {
    if value.is_set() {
        let why = "this is taken for the figure that EKS works out, and is left to EKS; set it if it was your choice";
        draft.needs_you_for(&Key::MaxPods, value, why);
    }
}

pub fn node_config(draft: &mut PresetBuilder, mut spec: Tree) {
    for (key, path) in IN_NODE_CONFIG {
        match spec.take(path) {
            config if key == Key::ContainerdConfig && !config.str().is_empty() => {
                containerd_config(draft, config.text())
            }
            value => draft.put(key, value),
        }
    }
    kubelet_config(draft, spec.take("kubelet.config"), Via::Config);
    flag_list(draft, &spec.take("kubelet.flags"));
    draft.put(Key::NodeConfig, spec);
}

/// A second config is merged into the first.
pub fn containerd_config(draft: &mut PresetBuilder, config: MappedText) {
    let first = draft.get(Key::ContainerdConfig).text();
    let (Ok(earlier), Ok(later), false) = (
        tree::from_toml(&first),
        tree::from_toml(&config),
        first.is_empty(),
    ) else {
        return draft.put(Key::ContainerdConfig, config.into());
    };
    draft.take(Key::ContainerdConfig);
    draft.report.carried(config.places());
    for line in first
        .lines()
        .chain(config.lines())
        .filter(|line| line.trim().starts_with('#'))
    {
        draft.keep_comments(line);
    }
    let merged = draft.merged(&Key::ContainerdConfig.path(), earlier, later);
    let merged = toml::write("", &merged.to_table(), TableLayout::LinePerKey);
    draft.set(Key::ContainerdConfig, &merged, config.near(0));
}

pub fn kubelet_config(draft: &mut PresetBuilder, mut config: Tree, via: Via) {
    precedence::put_option(draft, Key::MaxPods, config.take("maxPods"), via);
    precedence::put_option(draft, Key::ClusterDnsIp, config.take("clusterDNS"), via);
    draft.put(Key::KubeletConfig, config);
}

pub fn settings(draft: &mut PresetBuilder, mut settings: Tree) {
    for (key, path) in IN_SETTINGS {
        let value = settings.take(path);
        match key {
            Key::MaxPods | Key::ClusterDnsIp => {
                precedence::put_option(draft, key, value, Via::Config)
            }
            Key::Labels => precedence::put_labels(draft, value, Via::Config),
            _ => draft.put(key, value),
        }
    }
    for (key, values) in settings.take("kubernetes.node-taints").entries() {
        for value in values.each().iter().filter(|value| is_scalar(value)) {
            let taint = TaintText::of_bottlerocket(key, value.str()).normalised();
            draft.push(Key::Taints, Tree::string(taint, value.at.clone()));
        }
    }
    draft.put(Key::Bottlerocket, settings);
}

fn is_from_eksctl(draft: &PresetBuilder, value: &str) -> bool {
    let name = unknown::reveal(value);
    draft.tool == Target::Eksctl
        && unknown::is_whole(value)
        && FROM_EKSCTL.contains(&name.trim_matches(['$', '{', '}']))
}

/// `script` is where the flags were put together, which says how a label is computed.
pub fn flags(draft: &mut PresetBuilder, words: &Words, script: Option<&Piece>) {
    for paired in kubelet::pair_up(words) {
        let (at, name, value) = match paired {
            Ok((_, _, Some(value))) | Err((_, value)) if is_from_eksctl(draft, value) => continue,
            // On Windows our call reads the flags that the recipe `boot-labels` has worked out.
            Err((_, word)) if draft.is_of_our_export && reads_our_flags(word) => continue,
            Ok((at, name, value)) => (at, name, value.unwrap_or_default()),
            Err((at, word)) => {
                let why = "this kubelet argument is not a flag that can be read from the file";
                draft.needs_you(&MappedText::on(word, at.clone()), why);
                continue;
            }
        };

        match name.as_str() {
            LABELS => {
                for label in Label::list(value) {
                    // One of eksctl's variables stands for a whole list, and so reads as a key.
                    if !(label.value.is_empty() && is_from_eksctl(draft, label.key)) {
                        put_label(draft, label, at, script);
                    }
                }
            }
            TAINTS => {
                let taints = TaintText::list(value)
                    .filter(|taint| !is_from_eksctl(draft, taint.as_typed()))
                    .map(|taint| Tree::string(taint.normalised(), at.clone()))
                    .collect();
                precedence::put_taint_flag(draft, taints);
            }
            MAX_PODS => {
                let pods = Tree::string(value, at.clone());
                precedence::put_option(draft, Key::MaxPods, pods, Via::Flag);
            }
            CLUSTER_DNS => {
                let addresses = Tree::string(value, at.clone());
                precedence::put_option(draft, Key::ClusterDnsIp, addresses, Via::Flag);
            }
            _ => {
                let flag = format!("--{name}={value}");
                let word = if flag.contains([' ', '\'', '"']) {
                    shell::quote(&flag)
                } else {
                    flag
                };
                precedence::push_flag(draft, Tree::string(word, at.clone()));
            }
        }
    }
}

fn reads_our_flags(word: &str) -> bool {
    unknown::reveal(word).contains(&format!("$nodesmith\\{KUBELET_FLAGS}"))
}

fn put_label(
    draft: &mut PresetBuilder,
    Label { key, value }: Label,
    at: &Option<Place>,
    script: Option<&Piece>,
) {
    let is_computed = unknown::is_in(value)
        && unknown::all(value).all(|unknown| unknown.until == Until::Boot)
        && !unknown::is_in(key);
    match script
        .filter(|_| is_computed)
        .and_then(|script| assignments::command_for(script, value))
    {
        Some(command) => {
            draft.put(
                Key::BootLabels,
                Tree::string(command, at.clone()).keyed(key),
            );
            let why = message![
                "a label that the node works out is now in ",
                Recipe::BootLabels.path()
            ];
            draft.report.rewritten(at, why);
        }
        None => {
            precedence::put_labels(draft, Tree::string(value, at.clone()).keyed(key), Via::Flag)
        }
    }
}

pub fn call(draft: &mut PresetBuilder, call: &BootstrapCall) {
    let mut words = call.words.as_slice();
    if let [(name, offset), rest @ ..] = words
        && !name.starts_with('-')
        && call.argument("cluster.name").is_none()
    {
        words = rest;
        if let Some(at) = call.piece.text.at(*offset) {
            draft.set(Key::ClusterName, name, Some(at));
        }
    }
    let typed_max_pods = if call.piece.is_from_eks {
        draft.take(Key::MaxPods)
    } else {
        Tree::default()
    };
    for position in 0..call.arguments.len() {
        argument(draft, call, position);
    }
    if call.piece.is_from_eks {
        let max_pods = draft.take(Key::MaxPods);
        max_pods_of_eks(draft, &max_pods);
        draft.put(Key::MaxPods, typed_max_pods);
    }
    let place =
        |(word, offset): &(String, usize)| (call.piece.place_of(word, *offset), word.clone());
    stray_words(draft, call.piece, words.iter().map(place).collect());
}

fn argument(draft: &mut PresetBuilder, call: &BootstrapCall, position: usize) {
    let given = &call.arguments[position];
    let (option, at, value) = (
        given.option,
        call.place_of(given),
        given.value.as_deref().unwrap_or_default(),
    );
    if !given.is_typed || is_from_eksctl(draft, value) {
        return;
    }
    if call.arguments[position + 1..]
        .iter()
        .any(|later| later.option == option)
    {
        let holds_it = |other: &Argument| {
            !std::ptr::eq(other, given)
                && other
                    .value
                    .as_ref()
                    .is_some_and(|other| other.contains(value))
        };
        if !call.arguments.iter().any(holds_it) {
            let why = "a later argument replaced this one, so it never applied";
            draft.needs_you(
                &MappedText::on(format!("{option} {}", shell::quote(value)), at),
                why,
            );
        }
        return;
    }
    match bootstrap::preset_key(option).and_then(|path| Key::holding(&KeyPath::dotted(path))) {
        Some(Key::KubeletArgs) => flags(draft, &call.kubelet_words(), Some(call.piece)),
        Some(Key::ClusterDnsIp) | None if call.piece.is_from_eks => {
            draft.leave_to_eks(&option, &Tree::string(value, at));
        }
        Some(Key::ClusterDnsIp) if unknown::is_in(value) && draft.is_of_our_export => {
            draft
                .report
                .rewritten(&at, "the DNS address follows from the service CIDR");
        }
        // bootstrap.sh writes this address into the kubelet's config, over what that had.
        Some(Key::ClusterDnsIp) => {
            precedence::put_option(
                draft,
                Key::ClusterDnsIp,
                Tree::string(value, at),
                Via::Field,
            );
        }
        Some(key) => draft.set(key, value, at),
        None => {
            let word = match draft.os {
                Os::Windows if value.contains(' ') => format!("'{value}'"),
                Os::Windows => value.replace('\'', ""),
                _ if unknown::is_in(value) => value.to_owned(),
                _ => shell::quote(value),
            };
            draft.push(
                Key::BootstrapArgs,
                Tree::string(format!("{option} {word}"), at),
            );
        }
    }
}

/// Unquoted kubelet flags never reached the kubelet, but that is where they were meant to go.
fn stray_words(draft: &mut PresetBuilder, script: &Piece, words: Words) {
    let is_flag = |(_, word): &(_, String)| kubelet::is_flag(word) && word.contains('=');
    let (meant, strays): (Words, Words) = words.into_iter().partition(is_flag);
    flags(draft, &meant, Some(script));
    let why = "this kubelet flag was lost for want of quotes, and now applies";
    draft
        .report
        .rewritten(meant.iter().flat_map(|(at, _)| at), why);
    let strays = strays.into_iter().filter(|(_, word)| !word.is_empty());
    let why = "these words of the bootstrap call are not options that can be read from the file";
    draft.needs_you(
        &MappedText::join(strays.map(|(at, word)| MappedText::on(word, at)), " "),
        why,
    );
}

/// Takes out what the export, the tool or EKS adds by itself.
pub fn tidy(draft: &mut PresetBuilder, group: &NodeGroup) {
    if draft.get(Key::MaxPods).is_set() {
        draft.remove_items(Key::BootstrapArgs, |argument| {
            argument == "--use-max-pods false"
        });
    }
    if group.tool == Target::Karpenter {
        draft.remove_items(Key::Taints, |taint| {
            TaintText::new(taint).key() == UNREGISTERED
        });
    }
    if group.is_merged {
        for (name, value) in draft.take(Key::Labels).entries() {
            if name.starts_with("eks.amazonaws.com/") {
                draft.leave_to_eks(name, value);
            } else {
                draft.put(Key::Labels, value.clone().keyed(name));
            }
        }
    }
    if group.is_merged && draft.os == Os::Windows && group.tool.is_raw() {
        for key in [Key::ClusterDnsIp, Key::BootstrapArgs] {
            let value = draft.take(key);
            draft.leave_to_eks(&key, &value);
        }
    } else if has_default_dns_address(draft) {
        draft.take(Key::ClusterDnsIp);
    }
}

/// Whether the export works out the same address from the service CIDR.
fn has_default_dns_address(draft: &PresetBuilder) -> bool {
    let range = draft
        .get(Key::ServiceCidr)
        .known()
        .and_then(|range| ids::service_cidr(range).ok());
    let derived = range.map(|range| ids::dns_address(range).to_string());
    derived.as_deref() == draft.get(Key::ClusterDnsIp).known()
        && draft.mode != AmiMode::Managed
        && draft.os != Os::Al2023
}
