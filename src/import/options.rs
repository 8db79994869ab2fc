//! Options, labels and taints, out of a tool's fields, a bootstrap call, a NodeConfig or settings.

use super::assignments;
use super::draft::Draft;
use super::report::Disposition;
use crate::eks::{AmiMode, Os, Target, bootstrap, ids, kubelet};
use crate::finding::KeyPath;
use crate::node::{Argument, Call, Piece, Words};
use crate::preset::Key;
use crate::read::Group;
use crate::syntax::source::{At, Mapped};
use crate::syntax::toml::{self, Layout};
use crate::syntax::tree::{Data, Tree};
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

pub fn fields(draft: &mut Draft, group: &Group) {
    for (key, node) in &group.fields {
        match key {
            Key::KubeletArgs => flags(draft, &words_of(node), None),
            Key::KubeletConfig => kubelet_config(draft, node.clone()),
            Key::Taints => node.each().iter().for_each(|taint| draft.push(*key, taint.clone())),
            _ => draft.put(*key, node.clone()),
        }
    }
    if let Some(version) = group.kubernetes {
        draft.set(Key::Kubernetes, &version.to_string(), group.field(Key::Kubernetes).at.clone());
    }
}

/// The words of each item of a list of flags.
pub fn words_of(list: &Tree) -> Words {
    let words = |item: &Tree| {
        let split = shell::split(item.str(), shell::Backslash::IsText)
            .unwrap_or_else(|| vec![item.str().to_owned()]);
        split
            .into_iter()
            .map(|word| {
                (item.text().near(item.str().find(&word).unwrap_or(0)).or(item.at.clone()), word)
            })
            .collect::<Vec<_>>()
    };
    list.each().iter().flat_map(words).collect()
}

pub fn node_config(draft: &mut Draft, mut spec: Tree) {
    for (key, path) in IN_NODE_CONFIG {
        match spec.take(path) {
            config if key == Key::ContainerdConfig && config.is_set() => {
                containerd_config(draft, config.text())
            }
            value => draft.put(key, value),
        }
    }
    kubelet_config(draft, spec.take("kubelet.config"));
    flags(draft, &words_of(&spec.take("kubelet.flags")), None);
    draft.put(Key::NodeConfig, spec);
}

/// A second one is merged into the first.
pub fn containerd_config(draft: &mut Draft, config: Mapped) {
    let trees = [draft.get(Key::ContainerdConfig).text(), config.clone()]
        .map(|text| tree::from_toml(&text));
    match trees {
        [Ok(mut earlier), Ok(later)] if earlier.is_set() => {
            earlier.merge(later);
            let merged = toml::write("", &earlier.to_table(), Layout::LinePerKey);
            draft.set(Key::ContainerdConfig, &merged, config.near(0));
        }
        _ => draft.put(Key::ContainerdConfig, config.into()),
    }
}

pub fn kubelet_config(draft: &mut Draft, mut config: Tree) {
    draft.put(Key::MaxPods, config.take("maxPods"));
    draft.put(Key::ClusterDnsIp, config.take("clusterDNS"));
    draft.put(Key::KubeletConfig, config);
}

pub fn settings(draft: &mut Draft, mut settings: Tree) {
    for (key, path) in IN_SETTINGS {
        draft.put(key, settings.take(path));
    }
    for (key, values) in settings.take("kubernetes.node-taints").entries() {
        let taint = |value: &Tree| {
            Tree::string(format!("{key}={}", value.str()).replace("=:", ":"), value.at.clone())
        };
        for value in values.each() {
            draft.push(Key::Taints, taint(value));
        }
    }
    draft.put(Key::Bottlerocket, settings);
}

fn is_from_eksctl(draft: &Draft, value: &str) -> bool {
    let name = unknown::reveal(value);
    draft.tool == Target::Eksctl
        && unknown::is_whole(value)
        && FROM_EKSCTL.contains(&name.trim_matches(['$', '{', '}']))
}

/// `script` is where the flags were put together, which says how a label is computed.
pub fn flags(draft: &mut Draft, words: &Words, script: Option<&Piece>) {
    for paired in kubelet::pair_up(words) {
        let (at, name, value) = match paired {
            Ok((_, _, Some(value))) | Err((_, value)) if is_from_eksctl(draft, value) => continue,
            Ok((at, name, value)) => (at, name, value.unwrap_or_default()),
            Err((at, word)) => {
                let why = "this kubelet argument is not a flag that can be read from the file";
                draft.needs_you(&Mapped::on(word, at.clone()), why);
                continue;
            }
        };
        let items = value
            .split(',')
            .filter(|item| !item.is_empty() && !is_from_eksctl(draft, item))
            .collect::<Vec<_>>();
        match name.as_str() {
            "node-labels" => items.iter().for_each(|item| label(draft, item, at, script)),
            "register-with-taints" => items.iter().for_each(|item| {
                draft.push(Key::Taints, Tree::string(item.replace("=:", ":"), at.clone()))
            }),
            "max-pods" => draft.set(Key::MaxPods, value, at.clone()),
            "cluster-dns" => draft.set(Key::ClusterDnsIp, value, at.clone()),
            _ => {
                let flag = format!("--{name}={value}");
                draft.push(
                    Key::KubeletArgs,
                    Tree::string(
                        if flag.contains([' ', '\'', '"']) { shell::quote(&flag) } else { flag },
                        at.clone(),
                    ),
                );
            }
        }
    }
}

fn label(draft: &mut Draft, item: &str, at: &Option<At>, script: Option<&Piece>) {
    let (key, value) = item.split_once('=').unwrap_or((item, ""));
    let is_computed = unknown::is_in(value)
        && unknown::all(value).all(|unknown| unknown.until == Until::Boot)
        && !unknown::is_in(key);
    match script.filter(|_| is_computed).and_then(|script| assignments::command_for(script, value))
    {
        Some(command) => {
            draft.put(Key::BootLabels, Tree::string(command, at.clone()).keyed(key));
            let why = "a label that the node works out is now in `recipes.boot-labels`";
            draft.report.mark(at, Disposition::Rewritten, why);
        }
        None => draft.put(Key::Labels, Tree::string(value, at.clone()).keyed(key)),
    }
}

pub fn call(draft: &mut Draft, call: &Call) {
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
    for position in 0..call.arguments.len() {
        argument(draft, call, position);
    }
    if call.piece.is_from_eks {
        draft.take(Key::MaxPods);
    }
    let place =
        |(word, offset): &(String, usize)| (call.piece.place_of(word, *offset), word.clone());
    stray_words(draft, call.piece, words.iter().map(place).collect());
}

fn argument(draft: &mut Draft, call: &Call, position: usize) {
    let own = &call.arguments[position];
    let (option, at, value) =
        (own.option, call.place_of(own), own.value.as_deref().unwrap_or_default());
    if !own.is_typed || is_from_eksctl(draft, value) {
        return;
    }
    if call.arguments[position + 1..].iter().any(|later| later.option == option) {
        let holds_it = |other: &Argument| {
            !std::ptr::eq(other, own)
                && other.value.as_ref().is_some_and(|other| other.contains(value))
        };
        if !call.arguments.iter().any(holds_it) {
            let why = "a later argument replaced this one, so it never applied";
            draft.needs_you(&Mapped::on(format!("{option} {}", shell::quote(value)), at), why);
        }
        return;
    }
    match bootstrap::preset_key(option).and_then(|path| Key::holding(&KeyPath::dotted(path))) {
        Some(Key::KubeletArgs) => flags(draft, &call.kubelet_words(), Some(call.piece)),
        Some(Key::ClusterDnsIp) | None if call.piece.is_from_eks => {}
        Some(Key::ClusterDnsIp) if unknown::is_in(value) => {
            draft.report.mark(
                &at,
                Disposition::Rewritten,
                "the DNS address follows from the service CIDR",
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
            draft.push(Key::BootstrapArgs, Tree::string(format!("{option} {word}"), at));
        }
    }
}

/// Unquoted kubelet flags never reached the kubelet, but that is where they were meant to go.
fn stray_words(draft: &mut Draft, script: &Piece, words: Words) {
    let is_flag = |(_, word): &(_, String)| kubelet::is_flag(word) && word.contains('=');
    let (meant, strays): (Words, Words) = words.into_iter().partition(is_flag);
    flags(draft, &meant, Some(script));
    let why = "this kubelet flag was lost for want of quotes, and now applies";
    draft.report.mark(meant.iter().flat_map(|(at, _)| at), Disposition::Rewritten, why);
    let strays = strays.into_iter().filter(|(_, word)| !word.is_empty());
    let why = "these words of the bootstrap call are not options that can be read from the file";
    draft.needs_you(&Mapped::join(strays.map(|(at, word)| Mapped::on(word, at)), " "), why);
}

/// Takes out what the export adds by itself.
pub fn tidy(draft: &mut Draft, group: &Group) {
    let keep = |draft: &mut Draft, key: Key, is_kept: &dyn Fn(&str, &Tree) -> bool| {
        let mut node = draft.take(key);
        match &mut node.data {
            Data::List(items) => items.retain(|item| is_kept("", item)),
            Data::Map(entries) => entries.retain(|(name, value)| is_kept(name, value)),
            _ => {}
        }
        draft.put(key, node);
    };
    let has_max_pods = draft.get(Key::MaxPods).is_set();
    keep(draft, Key::BootstrapArgs, &|_, item| {
        !(has_max_pods && item.str() == "--use-max-pods false")
    });
    keep(draft, Key::Taints, &|_, taint| {
        group.tool != Target::Karpenter || !taint.str().starts_with("karpenter.sh/unregistered")
    });
    keep(draft, Key::Labels, &|name, _| {
        !group.is_merged || !name.starts_with("eks.amazonaws.com/")
    });
    let derived = draft
        .get(Key::ServiceCidr)
        .known()
        .and_then(|range| ids::service_cidr(range).ok())
        .map(|range| ids::dns_address(range).to_string());
    let is_by_eks = group.is_merged && draft.os == Os::Windows;
    if is_by_eks
        || (derived.as_deref() == draft.get(Key::ClusterDnsIp).known()
            && draft.mode != AmiMode::Managed
            && draft.os != Os::Al2023)
    {
        draft.take(Key::ClusterDnsIp);
    }
    if is_by_eks {
        draft.take(Key::BootstrapArgs);
    }
}
