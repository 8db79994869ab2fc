//! This rule finds a reboot before the node has joined.

use super::{Check, Definition, Example, ExampleKind};
use crate::boot::Stage;
use crate::eks::{Os, commands};
use crate::finding::{Finding, Message, Rule, Severity, message, short_field_name};
use crate::node::{Invocation, Node, Piece};
use crate::preset::Key;
use crate::syntax::script::Command;

pub const RULE: Definition = Definition {
    rule: Rule::Reboot,
    summary: "A script reboots the node before it has joined",
    explanation: "User data does not resume after a reboot, so a node that reboots early never joins. Bake the change into the AMI, or reboot from a preset's `post` stage. On AL2023 only, a reboot is safe as the very last command, because nodeadm joins the node at the next boot. In a preset's `pre` stage, that final reboot also needs `on-failure = \"continue\"`.",
    sources: &["https://docs.aws.amazon.com/AWSEC2/latest/UserGuide/user-data.html"],
    checks: &[Check::EachCommand(reboot_before_the_join)],
    examples: &[
        Example {
            kind: ExampleKind::Commands(Os::Al2),
            faulty: "
yum update -y
reboot",
            sound: "yum update -y",
        },
        Example {
            kind: ExampleKind::Commands(Os::Windows),
            faulty: "Restart-Computer -Force",
            sound: "Restart-Service W32Time",
        },
    ],
};

/// With this exit code a script asks Windows' launch agent for a reboot.
const REBOOT_EXIT_CODE: &str = "3010";

/// Reports a command that reboots or stops the machine before the node has joined.
fn reboot_before_the_join(node: &Node, invocation: Invocation) -> Option<Finding> {
    let Invocation { piece, command, .. } = invocation;
    if !invocation.is_before_bootstrap || !reboots_this_node(node, command) {
        return None;
    }
    // A reboot loses nothing if the node still joins, and it happens once, as the last step.
    let is_harmless = joins_after_a_reboot(node, piece)
        && !piece.is_every_boot()
        && is_the_last_command(node, invocation);
    if is_harmless {
        return None;
    }

    let (mut severity, message) = severity_and_message(node, invocation);
    // `<persist>` or a reboot in the background suggests that the author planned for the reboot.
    let is_deliberate = node.persist_tag.is_some() || command.flow.is_background;
    if is_deliberate {
        severity = Severity::Note;
    }
    Some(Finding::new(Rule::Reboot, severity, message).help(advice(node, command)))
}

/// Returns the severity and the message for a command that reboots the node before it has joined.
fn severity_and_message(
    node: &Node,
    Invocation { piece, command, .. }: Invocation,
) -> (Severity, &'static str) {
    if piece.is_every_boot() {
        (
            Severity::Warning,
            "this script runs at every boot, so unless a condition guards this reboot, the node reboots for ever",
        )
    } else if is_delayed_shutdown(command) {
        (
            Severity::Warning,
            "if this delayed reboot fires before the bootstrap ends, the node never joins",
        )
    } else if restarts_the_script(node, command) {
        (
            Severity::Warning,
            "after this reboot, Windows' launch agent runs the script again from its first line, at most five times",
        )
    } else if joins_after_a_reboot(node, piece) {
        (
            Severity::Warning,
            "scripts do not resume after a reboot, so whatever follows this command never runs",
        )
    } else {
        (
            Severity::Error,
            "user data does not resume after a reboot, so the node would never join",
        )
    }
}

/// Returns the advice for a `command` that reboots the node before it has joined.
fn advice(node: &Node, command: &Command) -> Message {
    if restarts_the_script(node, command) {
        "put the reboot under a condition, and make every earlier command safe to repeat".into()
    } else if node.os == Os::Bottlerocket {
        "remove the reboot, and make the change with one of Bottlerocket's settings".into()
    } else {
        message![
            "bake the change that needs the reboot into the AMI, or reboot after the node has joined, for example from ",
            short_field_name(Key::Post)
        ]
    }
}

/// Says whether the node still joins the cluster after `script` has rebooted it. Only AL2023 does,
/// because nodeadm runs again at the next boot. The exception is a preset's `pre` script that stops
/// on failure: the node may join only once that script has finished, which the reboot prevents.
fn joins_after_a_reboot(node: &Node, script: &Piece) -> bool {
    let unfinished_script_blocks_join =
        script.stage == Some(Stage::Pre) && script.stops_on_failure();
    node.os == Os::Al2023 && !unfinished_script_blocks_join
}

/// Says whether the script is known to run again after `command` has rebooted the node. Windows'
/// launch agent does that after `exit 3010`, but the older agent of Windows Server 2019 does not.
fn restarts_the_script(node: &Node, command: &Command) -> bool {
    let release = node.machine.release;
    is_windows_reboot_request(node, command)
        && release.is_some_and(|release| release.number() != "2019")
}

/// Says whether the command reboots or stops the machine on the node's OS.
fn reboots_this_node(node: &Node, command: &Command) -> bool {
    // Only Bottlerocket has apiclient, so elsewhere this is a branch for another OS.
    if command.program() == "apiclient" && node.os != Os::Bottlerocket {
        return false;
    }
    is_windows_reboot_request(node, command) || commands::reboots(command)
}

/// Says whether the command is `exit 3010` on Windows, which asks the launch agent for a reboot.
fn is_windows_reboot_request(node: &Node, command: &Command) -> bool {
    node.os == Os::Windows
        && command.program().eq_ignore_ascii_case("exit")
        && command.has_argument(REBOOT_EXIT_CODE)
}

/// Says whether the command is like `shutdown -r +5`, which may leave the node time to join first.
fn is_delayed_shutdown(command: &Command) -> bool {
    command.program() == "shutdown"
        && command
            .words
            .iter()
            .any(|word| word.starts_with('+') && word != "+0")
}

/// Says whether the operator's scripts have nothing left to run after this command.
fn is_the_last_command(node: &Node, invocation: Invocation) -> bool {
    // An `exit` does no work that could be lost. The commands of a systemd unit are listed last,
    // but may run at any time.
    let last = node
        .invocations()
        .rfind(|other| other.command.program() != "exit" && !other.piece.is_run_by_a_unit);
    last.is_some_and(|last| std::ptr::eq(last.command, invocation.command))
}
