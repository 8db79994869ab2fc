//! This rule finds a node that is bootstrapped more than once.

use super::{Check, Definition, Example, ExampleKind};
use crate::eks::bootstrap;
use crate::eks::{AmiMode, Os};
use crate::finding::{Finding, KeyPath, Message, Rule, Severity, message};
use crate::node::{BootstrapCall, Node, Piece};

pub const RULE: Definition = Definition {
    rule: Rule::SecondBootstrap,
    summary: "The bootstrap script is called twice",
    explanation: "If the bootstrap runs twice, the kubelet keeps the labels and taints of the first run. Keep only one call. In a preset, remove your call and move its arguments to the `bootstrap` table.",
    sources: &["https://github.com/cloudposse/terraform-aws-eks-node-group/pull/28"],
    checks: &[Check::Node(second_call), Check::Node(call_at_every_boot)],
    examples: &[Example {
        kind: ExampleKind::Commands(Os::Al2),
        faulty: "
mkdir -p /srv/scratch
/etc/eks/bootstrap.sh prod",
        sound: "mkdir -p /srv/scratch",
    }],
};

/// Reports a call of the bootstrap script on a node where something else calls it too.
fn second_call(node: &Node) -> Vec<Finding> {
    if !node.os.has_bootstrap_script() {
        return Vec::new();
    }
    let calls = node.bootstrap_calls();

    // A call in a preset's `pre`, `every-boot` or `post` commands gets a more specific finding.
    let findings_in_stages = report_calls_in_stages(&calls);
    if !findings_in_stages.is_empty() {
        return findings_in_stages;
    }

    let users_call = last_user_written_call(node, &calls);
    let Some(cause) = cause_of_second_run(node, &calls, users_call.is_some()) else {
        return Vec::new();
    };

    let script = bootstrap::script_name(node.os);
    let message = format!(
        "{script} runs twice, because {cause}, and the kubelet starts with the labels and taints of the first run"
    );
    let help = match node.mode {
        AmiMode::Managed => {
            "remove this bootstrap call, or set an AMI id so that EKS does not add its own"
        }
        _ => "keep only one call",
    };
    vec![finding_at_call(users_call, &message, help)]
}

/// Reports each call of the bootstrap script in a preset's `pre`, `every-boot` or `post` commands.
/// nodesmith always generates its own call, so any such call is a second one.
fn report_calls_in_stages(calls: &[BootstrapCall]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for call in calls.iter().filter(|call| call.piece.stage.is_some()) {
        let message = "the user data that nodesmith writes already bootstraps the node, so this second call fails or undoes the first";
        let help = message![
            "remove your bootstrap call, and move its arguments to the options of ",
            KeyPath::dotted("bootstrap")
        ];
        findings.push(finding_at_call(Some(call), message, help));
    }
    findings
}

/// Returns the last call of the bootstrap script that the user wrote, as opposed to EKS or a tool.
fn last_user_written_call<'a>(
    node: &Node,
    calls: &'a [BootstrapCall<'a>],
) -> Option<&'a BootstrapCall<'a>> {
    // On Windows, EKS inserts its call into the user's own script. In user data that EKS has
    // already merged, a single call is therefore from EKS.
    let only_call_is_from_eks = node.os == Os::Windows
        && node.mode == AmiMode::Managed
        && !node.does_eks_append_bootstrap()
        && calls.len() == 1;
    if only_call_is_from_eks {
        return None;
    }
    calls.iter().rfind(|call| call.is_user_written())
}

/// Returns the reason why the bootstrap script runs twice, as a clause for the message. Returns
/// `None` if it runs at most once, or if a second run is not certain. `calls` are all the calls in
/// the user data, and `user_calls_it` says whether the user wrote any of them.
fn cause_of_second_run(
    node: &Node,
    calls: &[BootstrapCall],
    user_calls_it: bool,
) -> Option<&'static str> {
    const BY_EKS: &str = "EKS appends its own call";
    if calls.is_empty() {
        return None;
    }
    // EKS has yet to add its own call, which is therefore not among `calls`.
    if node.does_eks_append_bootstrap() {
        return Some(BY_EKS);
    }
    if !user_calls_it {
        return None;
    }

    let unconditional_calls: Vec<_> = calls
        .iter()
        .filter(|call| !call.command.flow.is_conditional)
        .collect();
    let generated_call = unconditional_calls
        .iter()
        .find(|call| !call.is_user_written());
    match generated_call {
        Some(call) if call.piece.is_from_eks => Some(BY_EKS),
        Some(_) => Some("the tool that builds the user data adds its own bootstrap call"),
        None if unconditional_calls.len() > 1 => Some("the user data also calls it earlier"),
        None => None,
    }
}

/// Builds a `second-bootstrap` error located at `call`, or a warning if that call is conditional.
fn finding_at_call(
    call: Option<&BootstrapCall>,
    message: &str,
    help: impl Into<Message>,
) -> Finding {
    let may_never_run = call.is_some_and(|call| call.command.flow.is_conditional);
    Finding::new(
        Rule::SecondBootstrap,
        Severity::error_if(!may_never_run),
        message,
    )
    .help(help)
    .at_place(call.and_then(BootstrapCall::at))
}

/// Reports a call of the bootstrap script that runs again at every boot, because of Windows'
/// `<persist>` tag or because it is in an every-boot script such as a boothook.
fn call_at_every_boot(node: &Node) -> Vec<Finding> {
    let calls = calls_that_may_repeat(node);

    let mut findings = Vec::new();
    findings.extend(call_repeated_by_persist_tag(node, &calls));
    for call in calls.iter().filter(|call| call.piece.is_every_boot()) {
        let message =
            "this script runs at every boot, so the bootstrap runs again after each reboot";
        let finding = Finding::warning(Rule::SecondBootstrap, message)
            .help("move the bootstrap call to a script that runs only at the first boot");
        findings.push(finding.at_place(call.at()));
    }
    findings
}

/// Returns the unconditional calls of the bootstrap script, or none if no script of the node runs
/// at every boot.
fn calls_that_may_repeat<'a>(node: &'a Node) -> Vec<BootstrapCall<'a>> {
    let has_a_script_that_repeats =
        node.persist_tag.is_some() || node.scripts().any(Piece::is_every_boot);
    if !has_a_script_that_repeats || !node.os.has_bootstrap_script() {
        return Vec::new();
    }

    let mut calls = node.bootstrap_calls();
    // A conditional call may be guarded against reruns.
    calls.retain(|call| !call.command.flow.is_conditional);
    // A call in one of a preset's stages is reported by `report_calls_in_stages`.
    calls.retain(|call| call.piece.stage.is_none());
    calls
}

/// Reports that Windows' `<persist>` tag runs the bootstrap again at every boot. `calls` are the
/// unconditional calls of the bootstrap script in the user data.
fn call_repeated_by_persist_tag(node: &Node, calls: &[BootstrapCall]) -> Option<Finding> {
    let persist_tag = node.persist_tag.as_ref()?;
    let is_reached_at_every_boot =
        node.does_eks_append_bootstrap() || calls.first().is_some_and(has_no_exit_before_it);
    if !is_reached_at_every_boot {
        return None;
    }

    // With no call from the user, the repeated call is the one that EKS adds, so this is only a
    // note.
    let severity = if calls.is_empty() {
        Severity::Note
    } else {
        Severity::Warning
    };
    let message =
        "with <persist> the bootstrap runs again at every boot, rewrites its config and then fails";
    let help = "remove the <persist> tag, or call the bootstrap only if the kubelet service does not exist yet";
    let place_of_call = calls.first().and_then(BootstrapCall::at);
    let place = place_of_call.unwrap_or_else(|| persist_tag.clone());
    let finding = Finding::new(Rule::SecondBootstrap, severity, message).help(help);
    Some(finding.at_place(Some(place)))
}

/// Says whether no `exit` or `return` comes before the call, so that nothing can skip it.
fn has_no_exit_before_it(call: &BootstrapCall) -> bool {
    let commands = call.piece.script.commands.iter();
    let mut earlier = commands.filter(|command| command.span.start < call.command.span.start);
    !earlier.any(|command| matches!(command.program(), "exit" | "return"))
}
