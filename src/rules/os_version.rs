//! This rule finds an OS that has no AMI for the Kubernetes version.

use super::{Check, Definition, Example, ExampleKind};
use crate::eks::{Kubernetes, Os};
use crate::finding::{Finding, Remedy, Rule, Severity};
use crate::node::Node;

pub const RULE: Definition = Definition {
    rule: Rule::OsVersion,
    summary: "The OS has no AMI for the Kubernetes version, or is out of support",
    explanation: "Each release of an OS has AMIs for only some Kubernetes versions, and is supported for a limited time. Choose another release of the OS, or another OS.",
    sources: &["https://docs.aws.amazon.com/eks/latest/userguide/eks-ami-deprecation-faqs.html"],
    checks: &[Check::Node(end_of_al2), Check::Node(release_without_an_ami)],
    examples: &[Example {
        kind: ExampleKind::Preset,
        faulty: r#"
os = "al2"
ami-mode = "managed"
export.to = "terraform"
cluster.kubernetes = "1.33""#,
        sound: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"
cluster.kubernetes = "1.33""#,
    }],
};

/// Reports that AL2 is out of support, or has no AMI for the node's Kubernetes version.
fn end_of_al2(node: &Node) -> Vec<Finding> {
    if node.os != Os::Al2 {
        return Vec::new();
    }

    let last = Kubernetes::LAST_WITH_AL2;
    let too_new_version = node.kubernetes.filter(|version| *version > last);
    let (severity, message) = match too_new_version {
        // An AMI that is chosen by id does exist, and its kubelet may be older than the cluster.
        Some(version) if node.machine.ami_id.is_set() => (
            Severity::Warning,
            format!(
                "AWS built no AL2 AMI after Kubernetes {last}, so your own AMI must provide a kubelet that works with {version}"
            ),
        ),
        Some(version) => (
            Severity::Error,
            format!("AL2 ended with Kubernetes {last}, so there is no AMI for {version}"),
        ),
        None if node.machine.os.is_set() => (
            Severity::Note,
            format!("AL2 is out of support, and has no AMI after Kubernetes {last}"),
        ),
        // AL2 is only a guess here, since the input does not name its OS.
        None => return Vec::new(),
    };

    let finding = Finding::new(Rule::OsVersion, severity, message).help(Remedy::MigrateFromAl2);
    vec![finding.at_place(node.machine.os.at.clone())]
}

/// Reports an OS release, such as Ubuntu 20.04, that has no AMI for the node's Kubernetes version.
/// A node with an explicit AMI id is not checked.
fn release_without_an_ami(node: &Node) -> Vec<Finding> {
    let machine = &node.machine;
    let (Some(release), Some(version)) = (machine.release, node.kubernetes) else {
        return Vec::new();
    };
    if release.has_ami_for(version) || machine.ami_id.is_set() {
        return Vec::new();
    }

    let message = format!(
        "there is no {} AMI for Kubernetes {version}",
        release.label()
    );
    let finding = Finding::error(Rule::OsVersion, message).help("choose another release of the OS");
    vec![finding.at_place(machine.release_at.clone())]
}
