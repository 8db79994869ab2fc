//! An OS that has no AMI for the Kubernetes version.

use super::{Check, Definition, Example, Sample};
use crate::eks::{Kubernetes, Os};
use crate::finding::{Finding, Remedy, Rule, Severity};
use crate::node::Node;

pub const RULE: Definition = Definition {
    rule: Rule::OsVersion,
    summary: "An OS that does not fit the Kubernetes version, or is out of support",
    explanation: "Choose another release or OS.",
    sources: &["https://docs.aws.amazon.com/eks/latest/userguide/eks-ami-deprecation-faqs.html"],
    checks: &[Check::Node(end_of_al2), Check::Node(release)],
    examples: &[Example {
        input: Sample::Preset,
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

fn end_of_al2(node: &Node) -> Vec<Finding> {
    let last = Kubernetes::LAST_WITH_AL2;
    let (severity, message) = match node.kubernetes.filter(|version| *version > last) {
        _ if node.os != Os::Al2 => return Vec::new(),
        None if !node.machine.os.is_set() => return Vec::new(),
        None => (
            Severity::Note,
            format!("AL2 is out of support, and has no AMI after Kubernetes {last}"),
        ),
        // The nodes of an AMI that is named may be older than the cluster.
        Some(version) if node.machine.ami_id.is_set() => (
            Severity::Warning,
            format!(
                "AWS built no AL2 AMI after {last}, so yours must hold a kubelet for {version}"
            ),
        ),
        Some(version) => (
            Severity::Error,
            format!("AL2 ended with Kubernetes {last}, so there is no AMI for {version}"),
        ),
    };
    let finding = Finding::new(Rule::OsVersion, severity, message).help(Remedy::LeaveAl2);
    vec![finding.at_place(node.machine.os.at.clone())]
}

fn release(node: &Node) -> Vec<Finding> {
    let machine = &node.machine;
    match machine.release.zip(node.kubernetes) {
        Some((release, version)) if !release.runs(version) && !machine.ami_id.is_set() => {
            let message = format!(
                "there is no {} AMI for Kubernetes {version}",
                release.label()
            );
            vec![
                Finding::error(Rule::OsVersion, message)
                    .help("choose another release")
                    .at_place(machine.release_at.clone()),
            ]
        }
        _ => Vec::new(),
    }
}
