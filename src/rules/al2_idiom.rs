//! This rule finds habits of AL2 that AL2023 ignores or fails on.

use super::shared::only_a_note_if_conditional;
use super::{Check, Definition, Example, ExampleKind};
use crate::eks::Os;
use crate::eks::al2::Al2023Difference;
use crate::eks::{al2, commands};
use crate::finding::{Finding, Remedy, Rule};
use crate::node::{Invocation, Node};

pub const RULE: Definition = Definition {
    rule: Rule::Al2Idiom,
    summary: "An AL2023 node uses a file or script that only AL2 has",
    explanation: "AL2023 lacks or ignores AL2's files, such as `kubelet-config.json`, so editing them has no effect. Put the setting in a NodeConfig, or run `nodesmith migrate` to convert the user data.",
    sources: &[
        "https://github.com/awslabs/amazon-eks-ami/issues/1885",
        "https://github.com/aws/karpenter-provider-aws/issues/6251",
        "https://github.com/aws/karpenter-provider-aws/issues/8178",
    ],
    checks: &[
        Check::EachCommandReportedOnce(al2_file_on_al2023),
        Check::Node(al2_variables_on_al2023),
    ],
    examples: &[
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: "sed -i s/20/30/ /etc/kubernetes/kubelet/kubelet-config.json",
            sound: "sed -i s/20/30/ /etc/logrotate.conf",
        },
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: "/etc/eks/bootstrap.sh prod",
            sound: "mkdir -p /srv/scratch",
        },
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: "export KUBELET_EXTRA_ARGS=--v=4",
            sound: "export LOG_LEVEL=4",
        },
    ],
};

/// Reports a command on AL2023 that calls bootstrap.sh, or uses a file that only AL2 has.
fn al2_file_on_al2023(node: &Node, invocation: Invocation) -> Option<Finding> {
    if node.os != Os::Al2023 {
        return None;
    }

    let finding = if commands::is_bootstrap(invocation.command) {
        let message = "AL2023 joins the node with nodeadm, so /etc/eks/bootstrap.sh just fails and this call's arguments are ignored";
        Finding::error(Rule::Al2Idiom, message).help(Remedy::MoveArgumentsToNodeConfig)
    } else {
        let Al2023Difference { on_al2023, advice } = al2::difference_on_al2023(invocation.command)?;
        let message = format!("AL2023 {on_al2023}, so this command has no effect or fails");
        Finding::error(Rule::Al2Idiom, message).help(advice)
    };
    Some(only_a_note_if_conditional(invocation, finding))
}

/// Warns when a script on AL2023 sets a variable that only AL2's bootstrap.sh reads, such as
/// `KUBELET_EXTRA_ARGS`.
fn al2_variables_on_al2023(node: &Node) -> Vec<Finding> {
    if node.os != Os::Al2023 {
        return Vec::new();
    }

    let mut findings = Vec::new();
    for piece in node.user_written_scripts() {
        for assignment in piece.bootstrap_variables() {
            let message = format!(
                "{} has no effect on AL2023: it is a variable of AL2's bootstrap.sh, and nodeadm does not read it",
                assignment.name
            );
            let finding =
                Finding::warning(Rule::Al2Idiom, message).help(Remedy::MoveSettingToNodeConfig);
            findings.push(finding.at_place(piece.text.place_of(assignment.span.clone())));
        }
    }
    findings
}
