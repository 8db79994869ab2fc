//! This rule tells the operator that checks were skipped because the Kubernetes version is not
//! known.

use super::{Check, Definition, Example, ExampleKind};
use crate::eks::kubelet::{CLUSTER_DNS, LABELS, MAX_PODS, TAINTS};
use crate::eks::{Kubernetes, Os};
use crate::finding::{Finding, Remedy, Rule, one_of};
use crate::node::Node;
use crate::node::kubelet::Via;
use crate::preset::Key;
use crate::syntax::tree::Tree;

pub const RULE: Definition = Definition {
    rule: Rule::VersionUnknown,
    summary: "Checks that depend on the Kubernetes version were skipped",
    explanation: "Set `cluster.kubernetes`, or pass `--kubernetes`, to have flags, feature gates and AMIs checked against your version.",
    sources: &[],
    checks: &[Check::Node(missing_or_newer_version)],
    examples: &[Example {
        kind: ExampleKind::Preset,
        faulty: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"
bootstrap.kubelet-args = ["--registry-qps=20"]"#,
        sound: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"
cluster.kubernetes = "1.34"
bootstrap.kubelet-args = ["--registry-qps=20"]"#,
    }],
};

/// Every version has these flags.
const FLAGS_IN_EVERY_VERSION: [&str; 4] = [LABELS, TAINTS, MAX_PODS, CLUSTER_DNS];

/// Reports that the Kubernetes version is needed and not given, or is newer than nodesmith knows.
fn missing_or_newer_version(node: &Node) -> Vec<Finding> {
    let newest = Kubernetes::NEWEST_KNOWN;
    let (message, help) = match node.kubernetes {
        None if !depends_on_version(node) => return Vec::new(),
        None if is_a_presets_expression(&node.cluster.version) => {
            let message = "only Terraform knows the Kubernetes version, so kubelet flags and AMI releases are not checked against it";
            let help = "write the Kubernetes version as a fixed value, so that nodesmith can check flags and AMI releases";
            (message.to_owned(), help.into())
        }
        None => {
            let message = "no Kubernetes version is given, so kubelet flags and AMI releases are not checked against your version";
            let help = one_of![Remedy::Set(Key::Kubernetes.path()), Remedy::StateVersion];
            (message.to_owned(), help)
        }
        Some(version) if version > newest => (
            format!(
                "nodesmith knows Kubernetes up to {newest}, so changes in later versions are not checked"
            ),
            "read the kubelet's release notes".into(),
        ),
        Some(_) => return Vec::new(),
    };
    vec![
        Finding::note(Rule::VersionUnknown, message)
            .help(help)
            .at_place(node.cluster.version.at.clone()),
    ]
}

/// Says whether a preset gives the Kubernetes version as a Terraform expression, such as
/// `var.version`, and not as a fixed value.
fn is_a_presets_expression(version: &Tree) -> bool {
    let is_in_a_preset = version.at.as_ref().is_some_and(|at| at.is_in_a_preset());
    is_in_a_preset && version.is_set() && version.known_str().is_none()
}

/// Says whether the node has anything that is valid on some Kubernetes versions only.
fn depends_on_version(node: &Node) -> bool {
    let has_versioned_setting = node.kubelet.iter().any(|setting| {
        let is_flag_or_gate = setting.via == Via::Flag || setting.name == "feature-gates";
        setting.is_user_written()
            && is_flag_or_gate
            && !FLAGS_IN_EVERY_VERSION.contains(&setting.name.as_str())
    });
    let has_pinned_ami = node.machine.pinned_release.known_str().is_some();
    // Each Ubuntu release, and Windows Server 2025, has AMIs for only some Kubernetes versions.
    let has_versioned_os_release = node
        .machine
        .release
        .is_some_and(|release| release.os() == Os::Ubuntu || release.number() == "2025");

    has_versioned_setting || has_pinned_ami || has_versioned_os_release
}
