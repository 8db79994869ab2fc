//! Feature gates that the kubelet of this version refuses.

use super::shared::KUBELET_EXITS;
use super::{Check, Definition, Example, Sample};
use crate::eks::feature_gates::{self, Gate};
use crate::eks::shape::Shape;
use crate::eks::{Kubernetes, Os};
use crate::finding::{Finding, Rule};
use crate::node::Node;
use crate::node::kubelet::{Merged, Pair};
use crate::syntax::{text, unknown};

pub const RULE: Definition = Definition {
    rule: Rule::FeatureGate,
    summary: "A feature gate that this version of the kubelet does not have, or has locked",
    explanation: "The kubelet exits at start. Remove the gate, or fix its spelling. With no Kubernetes version, a removed or locked gate is a note.",
    sources: &[
        "https://github.com/kubernetes/kubernetes/blob/master/pkg/features/kube_features.go",
        "https://github.com/aws/eks-anywhere/issues/8984",
    ],
    checks: &[Check::Node(gates)],
    examples: &[
        Example {
            input: Sample::NodeConfig,
            faulty: r#"
kubelet:
  flags: ["--feature-gates=KubeletCredentialProviders=true"]"#,
            sound: r#"
kubelet:
  flags: ["--feature-gates=MemoryQoS=true"]"#,
        },
        Example {
            input: Sample::NodeConfig,
            faulty: "
kubelet:
  config:
    featureGates: { MemoryQos: true }",
            sound: "
kubelet:
  config:
    featureGates: { MemoryQoS: true }",
        },
        Example {
            input: Sample::NodeConfig,
            faulty: "
kubelet:
  config:
    featureGates: { SidecarContainers: false }",
            sound: "
kubelet:
  config:
    featureGates: { SidecarContainers: true }",
        },
    ],
};

fn gates(node: &Node) -> Vec<Finding> {
    if node.os == Os::Bottlerocket
        || !node
            .kubelet
            .iter()
            .any(|setting| setting.name == "feature-gates")
    {
        return Vec::new();
    }
    let kubelet = Merged::of(node, node.kubernetes);
    let mut entries = kubelet.entries("featureGates");
    entries.retain(|Pair { name, setting, .. }| {
        setting.is_typed()
            && !unknown::is_in(name)
            && !text::is_placeholder(name)
            && !node.vouched_for.iter().any(|own| own == name)
    });
    entries
        .iter()
        .filter_map(|entry| Some(judge(entry, node.kubernetes)?.at_place(entry.at())))
        .collect()
}

fn judge(Pair { name, value, .. }: &Pair, version: Option<Kubernetes>) -> Option<Finding> {
    let Some(gate) = Gate::named(name) else {
        return Some(unknown_gate(name, version));
    };
    let value = Shape::Bool.read(value).and_then(|value| value.as_bool());
    let against_lock = gate.locked.filter(|(_, locked)| value == Some(!locked));
    let holds_from = |first: Kubernetes| version.is_none_or(|version| version >= first);
    let cause = match (gate.last.map(|last| Kubernetes(last.0 + 1)), against_lock) {
        (Some(gone), _) if holds_from(gone) => {
            format!("Kubernetes {gone} removed the feature gate {name}")
        }
        (_, Some((since, locked))) if holds_from(since) => {
            format!("Kubernetes {since} locked the feature gate {name} to {locked}")
        }
        _ if version.is_some_and(|version| version < gate.first) => {
            format!(
                "the feature gate {name} came with Kubernetes {}",
                gate.first
            )
        }
        _ => return None,
    };
    let finding = match version {
        Some(version) => Finding::error(
            Rule::FeatureGate,
            format!("{cause}, so on {version} {KUBELET_EXITS}"),
        ),
        None => Finding::note(
            Rule::FeatureGate,
            format!("{cause}: from then on {KUBELET_EXITS}"),
        ),
    };
    Some(finding.help("remove the gate"))
}

fn unknown_gate(name: &str, version: Option<Kubernetes>) -> Finding {
    let (shown, newest) = (text::excerpt(name), Kubernetes::NEWEST_KNOWN);
    let finding = if version > Some(newest) {
        Finding::warning(
            Rule::FeatureGate,
            format!(
                "the kubelet had no feature gate {shown} up to {newest}; if it still has none, {KUBELET_EXITS}"
            ),
        )
    } else {
        Finding::error(
            Rule::FeatureGate,
            format!("the kubelet has no feature gate {shown}, so {KUBELET_EXITS}"),
        )
    };
    finding
        .help("remove it, or waive the rule if it is newer than nodesmith")
        .or_nearest(name, feature_gates::names())
}
