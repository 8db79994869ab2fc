//! A node that is bootstrapped more than once.

use super::{Check, Definition, Example, Sample};
use crate::eks::bootstrap;
use crate::eks::{AmiMode, Os};
use crate::finding::{Finding, KeyPath, Message, Rule, Severity, message};
use crate::node::{BootstrapCall, Node, Piece};

pub const RULE: Definition = Definition {
    rule: Rule::SecondBootstrap,
    summary: "A second call of the bootstrap",
    explanation: "The bootstrap already runs once, and the kubelet keeps the labels and taints of the first run. Keep one call; in a preset, move its arguments to the `bootstrap` table.",
    sources: &["https://github.com/cloudposse/terraform-aws-eks-node-group/pull/28"],
    checks: &[Check::Node(second_call), Check::Node(at_every_boot)],
    examples: &[Example {
        input: Sample::Commands(Os::Al2),
        faulty: "
mkdir -p /srv/scratch
/etc/eks/bootstrap.sh prod",
        sound: "mkdir -p /srv/scratch",
    }],
};

fn second_call(node: &Node) -> Vec<Finding> {
    let calls = if node.os.has_bootstrap_script() {
        node.calls()
    } else {
        Vec::new()
    };
    let mut in_stages = calls
        .iter()
        .filter(|call| call.piece.stage.is_some())
        .peekable();
    if in_stages.peek().is_some() {
        let message =
            "the export already bootstraps the node, and a second run fails or undoes the first";
        let help = message![
            "remove this call, and move its arguments to the options of ",
            KeyPath::dotted("bootstrap")
        ];
        return in_stages
            .map(|call| at_call(Some(call), message, &help))
            .collect();
    }
    let certain = || {
        calls
            .iter()
            .filter(|call| !call.command.flow.is_conditional)
    };
    // On Windows EKS writes its call into the operator's own text.
    let is_that_of_eks = node.os == Os::Windows
        && node.mode == AmiMode::Managed
        && !node.is_left_to_eks()
        && calls.len() == 1;
    let typed = calls
        .iter()
        .rfind(|call| call.is_typed() && !is_that_of_eks);
    let cause = match certain().find(|call| !call.is_typed()) {
        _ if calls.is_empty() => return Vec::new(),
        _ if node.is_left_to_eks() => "EKS appends its own call",
        _ if typed.is_none() => return Vec::new(),
        Some(call) if call.piece.is_from_eks => "EKS appends its own call",
        Some(_) => "the tool writes a call of its own",
        None if certain().count() > 1 => "it is called earlier too",
        None => return Vec::new(),
    };
    let script = bootstrap::script_name(node.os);
    let message = format!(
        "{script} runs twice, because {cause}, and the kubelet starts with the labels and taints of the first"
    );
    let help = match node.mode {
        AmiMode::Managed => "remove this bootstrap, or set an AMI id so that EKS adds none",
        _ => "keep one call",
    };
    vec![at_call(typed, &message, help)]
}

fn at_call(call: Option<&BootstrapCall>, message: &str, help: impl Into<Message>) -> Finding {
    let severity = Severity::error_if(call.is_none_or(|call| !call.command.flow.is_conditional));
    Finding::new(Rule::SecondBootstrap, severity, message)
        .help(help)
        .at_place(call.and_then(BootstrapCall::at))
}

fn at_every_boot(node: &Node) -> Vec<Finding> {
    let repeats = node.persist.is_some() || node.scripts().any(Piece::is_every_boot);
    let mut calls = if repeats && node.os.has_bootstrap_script() {
        node.calls()
    } else {
        Vec::new()
    };
    calls.retain(|call| !call.command.flow.is_conditional && call.piece.stage.is_none());
    let mut findings = Vec::new();
    if let Some(tag) = &node.persist
        && (node.is_left_to_eks() || calls.first().is_some_and(is_unguarded))
    {
        let severity = if calls.is_empty() {
            Severity::Note
        } else {
            Severity::Warning
        };
        let message = "with <persist> the bootstrap runs again at every boot, rewrites its config and then fails";
        let help = "remove the tag, or call it only while there is no kubelet service";
        let at = calls
            .first()
            .and_then(BootstrapCall::at)
            .or(Some(tag.clone()));
        findings.push(
            Finding::new(Rule::SecondBootstrap, severity, message)
                .help(help)
                .at_place(at),
        );
    }
    for call in calls.iter().filter(|call| call.piece.is_every_boot()) {
        let finding = Finding::warning(
            Rule::SecondBootstrap,
            "this piece runs at every boot, and the bootstrap with it",
        );
        findings.push(
            finding
                .help("move the call to an ordinary script")
                .at_place(call.at()),
        );
    }
    findings
}

fn is_unguarded(call: &BootstrapCall) -> bool {
    let mut earlier = call
        .piece
        .script
        .commands
        .iter()
        .filter(|other| other.span.start < call.command.span.start);
    !earlier.any(|command| matches!(command.program(), "exit" | "return"))
}
