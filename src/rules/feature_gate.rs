//! This rule finds feature gates that the kubelet of the node's version refuses.

use super::shared::KUBELET_EXITS;
use super::{Check, Definition, Example, ExampleKind};
use crate::eks::feature_gates::{self, Gate, GateLock};
use crate::eks::shape::Shape;
use crate::eks::{Kubernetes, Os};
use crate::finding::{Finding, Rule};
use crate::node::Node;
use crate::node::kubelet::{KubeletTableEntry, MergedKubeletSettings};
use crate::syntax::{text, unknown};

pub const RULE: Definition = Definition {
    rule: Rule::FeatureGate,
    summary: "A feature gate does not exist in this kubelet version, or is locked",
    explanation: "An unknown or locked feature gate makes the kubelet exit at start. Remove the gate, or fix its spelling. If you give no Kubernetes version, nodesmith cannot be sure that a gate is removed or locked, and reports only a note.",
    sources: &[
        "https://github.com/kubernetes/kubernetes/blob/master/pkg/features/kube_features.go",
        "https://github.com/aws/eks-anywhere/issues/8984",
    ],
    checks: &[Check::Node(refused_gates)],
    examples: &[
        Example {
            kind: ExampleKind::NodeConfig,
            faulty: r#"
kubelet:
  flags: ["--feature-gates=KubeletCredentialProviders=true"]"#,
            sound: r#"
kubelet:
  flags: ["--feature-gates=MemoryQoS=true"]"#,
        },
        Example {
            kind: ExampleKind::NodeConfig,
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
            kind: ExampleKind::NodeConfig,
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

/// Reports each feature gate that the user set and that the kubelet would refuse.
fn refused_gates(node: &Node) -> Vec<Finding> {
    let sets_gates = node
        .kubelet
        .iter()
        .any(|setting| setting.name == "feature-gates");
    // Bottlerocket has no way to pass feature gates to its kubelet, so none can be refused there.
    if node.os == Os::Bottlerocket || !sets_gates {
        return Vec::new();
    }

    let kubelet = MergedKubeletSettings::of(node, node.kubernetes);
    let mut findings = Vec::new();
    for entry in kubelet.entries("featureGates") {
        let has_literal_name = !unknown::has_placeholder(entry.name)
            && !text::has_template_or_shell_syntax(entry.name);
        // The user can list gates that are newer than nodesmith in `bootstrap.allow-unknown`.
        let is_allowed = node
            .allowed_unknown_settings
            .iter()
            .any(|allowed| allowed == entry.name);
        if !entry.setting.is_user_written() || !has_literal_name || is_allowed {
            continue;
        }
        if let Some(finding) = check_gate(&entry, node.kubernetes) {
            findings.push(finding.at_place(entry.at()));
        }
    }
    findings
}

/// Returns a finding if the gate is unknown, removed, locked to the other value, or too new.
fn check_gate(entry: &KubeletTableEntry, version: Option<Kubernetes>) -> Option<Finding> {
    let name = entry.name;
    let Some(gate) = Gate::named(name) else {
        return Some(unknown_gate(name, version));
    };
    let value = Shape::Bool
        .parse_flag_value(entry.value)
        .and_then(|value| value.as_bool());
    let cause = reason_to_refuse(&gate, name, value, version)?;

    // Without a Kubernetes version the gate may still be valid, so the finding is only a note.
    let finding = match version {
        Some(version) => Finding::error(
            Rule::FeatureGate,
            format!("{cause}, so on {version} {KUBELET_EXITS}"),
        ),
        None => Finding::note(
            Rule::FeatureGate,
            format!("{cause}, so from that Kubernetes version on, {KUBELET_EXITS}"),
        ),
    };
    Some(finding.help("remove the feature gate"))
}

/// Says why the kubelet of `version` refuses the feature gate `name` with this `value`, or returns
/// `None` if it accepts it. An unknown version is taken to be the newest.
fn reason_to_refuse(
    gate: &Gate,
    name: &str,
    value: Option<bool>,
    version: Option<Kubernetes>,
) -> Option<String> {
    if let Some(last) = gate.last_version
        && version.is_none_or(|version| version > last)
    {
        let removed_in = Kubernetes(last.0 + 1);
        return Some(format!(
            "Kubernetes {removed_in} removed the feature gate {name}"
        ));
    }

    if let Some(lock) = &gate.locked
        && contradicts_the_lock(lock, value, version)
    {
        let locked_in = lock.since;
        let locked_value = lock.value;
        return Some(format!(
            "Kubernetes {locked_in} locked the feature gate {name} to {locked_value}"
        ));
    }

    if version.is_some_and(|version| version < gate.first_version) {
        return Some(format!(
            "the feature gate {name} does not exist before Kubernetes {}",
            gate.first_version
        ));
    }
    None
}

/// Says whether a feature gate is set to `value` although Kubernetes `version` has locked it to the
/// opposite. An unknown version is taken to be the newest, and an unknown value to be right.
fn contradicts_the_lock(lock: &GateLock, value: Option<bool>, version: Option<Kubernetes>) -> bool {
    let is_locked = version.is_none_or(|version| version >= lock.since);
    is_locked && value.is_some_and(|value| value != lock.value)
}

/// Builds the finding for a feature gate that nodesmith does not know. It is an error, or a warning
/// if the kubelet is newer than nodesmith's list of gates.
fn unknown_gate(name: &str, version: Option<Kubernetes>) -> Finding {
    let shown = text::excerpt(name);
    let newest = Kubernetes::NEWEST_KNOWN;

    let finding = if version.is_some_and(|version| version > newest) {
        let message = format!(
            "the kubelet had no feature gate {shown} up to Kubernetes {newest}; unless your version has added it, {KUBELET_EXITS}"
        );
        Finding::warning(Rule::FeatureGate, message)
    } else {
        let message = format!("the kubelet has no feature gate {shown}, so {KUBELET_EXITS}");
        Finding::error(Rule::FeatureGate, message)
    };
    finding
        .help("remove the gate, or waive this rule if the gate is newer than nodesmith")
        .suggesting_nearest(name, feature_gates::names())
}
