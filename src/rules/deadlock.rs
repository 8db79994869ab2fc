//! This rule finds a script that waits for the kubelet, while the kubelet waits for the script.

use std::collections::HashSet;

use super::shared::{RUN_AFTER_THE_JOIN, point_at_command};
use super::{Check, Definition, Example, ExampleKind};
use crate::eks::Os;
use crate::eks::commands;
use crate::finding::{Finding, Rule, Severity};
use crate::node::{Invocation, Node};
use crate::syntax::script::{Command, RetryLoop};
use crate::syntax::unknown;

pub const RULE: Definition = Definition {
    rule: Rule::Deadlock,
    summary: "A script causes a deadlock, by waiting for something that starts only after the script ends",
    explanation: "A script that waits for the kubelet or for cloud-init never ends, so the node never joins. Run such commands from a systemd unit or a scheduled task, as a preset's `post` stage does.",
    sources: &[
        "https://github.com/awslabs/amazon-eks-ami/issues/2224",
        "https://github.com/canonical/cloud-init/blob/main/cloudinit/cmd/status.py",
    ],
    checks: &[
        Check::Node(deadlocks_on_the_kubelet),
        Check::Node(deadlocks_on_a_later_unit),
        Check::EachCommand(deadlock_on_cloud_init),
    ],
    examples: &[
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: "until systemctl is-active kubelet; do sleep 5; done",
            sound: "until systemctl is-active chronyd; do sleep 5; done",
        },
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: "systemctl start nodeadm-run",
            sound: "systemctl start --no-block nodeadm-run",
        },
        Example {
            kind: ExampleKind::Commands(Os::Windows),
            faulty: "while ((Get-Service kubelet).Status -ne 'Running') { Start-Sleep 5 }",
            sound: "while ((Get-Service W32Time).Status -ne 'Running') { Start-Sleep 5 }",
        },
    ],
};

/// Reports each loop that waits for the kubelet in a script that has to end before the kubelet
/// starts.
fn deadlocks_on_the_kubelet(node: &Node) -> Vec<Finding> {
    let reason = if node.os == Os::Al2023 {
        "nodeadm starts the kubelet only after every script has ended"
    } else {
        "the bootstrap starts the kubelet only after this command has ended"
    };

    let mut findings = Vec::new();
    for invocation in node.invocations() {
        // `nodeadm init` starts the kubelet, so waits after it can succeed.
        if commands::is_nodeadm_init(invocation.command) {
            break;
        }
        let Some(retry_loop) = invocation.command.flow.retry_loop else {
            continue;
        };
        if !invocation.holds_up_the_join() || !needs_kubelet(invocation.command) {
            continue;
        }

        let (severity, outcome) = match retry_loop {
            RetryLoop::Endless => (Severity::Error, "is a deadlock, and the node never joins"),
            RetryLoop::Bounded => (Severity::Warning, "can never succeed and holds up the join"),
        };
        let message = format!("{reason}, so this wait for the kubelet {outcome}");
        let finding = Finding::new(Rule::Deadlock, severity, message).help(RUN_AFTER_THE_JOIN);
        findings.push(point_at_command(invocation, finding));
    }
    findings
}

/// Says whether the command succeeds only once the kubelet runs.
fn needs_kubelet(command: &Command) -> bool {
    // The first two ports are the kubelet's. The others are the VPC CNI's, which runs as a pod.
    const PORTS: [&str; 4] = ["10248", "10250", "61678", "61679"];
    match command.program().to_lowercase().as_str() {
        "systemctl" | "pgrep" | "pidof" | "get-service" | "service" | "get-process" => {
            // `nodeadm-run` is the unit that starts the kubelet on AL2023.
            commands::names_the_kubelet(command) || command.mentions("nodeadm-run")
        }
        "curl" | "wget" | "nc" => PORTS.iter().any(|port| command.mentions(port)),
        "kubectl" => {
            let names_a_node = command.has_argument("node") || command.has_argument("nodes");
            // A variable in the command is assumed to be this node's name, and its Node object only
            // exists once the kubelet has registered.
            let has_a_variable = command
                .words
                .iter()
                .any(|word| unknown::has_placeholder(word));
            (names_a_node && has_a_variable) || command.mentions("node/")
        }
        _ => false,
    }
}

/// Reports `cloud-init status --wait`, since cloud-init is done only when its scripts have ended.
fn deadlock_on_cloud_init(node: &Node, invocation: Invocation) -> Option<Finding> {
    let command = invocation.command;
    // Bottlerocket has no cloud-init to wait for.
    let waits = node.os != Os::Bottlerocket
        && command.program() == "cloud-init"
        && command.has_argument("status")
        && (command.has_argument("--wait") || command.has_argument("-w"));
    // A wait in the background, or under `timeout`, does not block the boot for ever.
    if !waits || !invocation.holds_up_the_join() || command.flow.has_timeout {
        return None;
    }

    let message = "cloud-init is running this script, so waiting for it to finish is a deadlock and the node never joins";
    let finding = Finding::error(Rule::Deadlock, message).help("remove the command that waits");
    Some(point_at_command(invocation, finding))
}

/// Reports a `systemctl start` of a unit that is ordered after the user data. The command waits for
/// the unit, and the unit waits for the script to end.
fn deadlocks_on_a_later_unit(node: &Node) -> Vec<Finding> {
    let late_units = units_after_user_data(node);

    let mut findings = Vec::new();
    for invocation in node.invocations() {
        let command = invocation.command;
        let blocks_on_a_unit = invocation.holds_up_the_join()
            && commands::starts_a_unit(command)
            && !command.has_argument("--no-block");
        if !blocks_on_a_unit {
            continue;
        }

        let starts_a_late_unit = command
            .operands()
            .any(|unit| late_units.contains(unit.trim_end_matches(".service")));
        if starts_a_late_unit {
            let message = "systemctl waits here for a unit that is ordered after this script, so each waits for the other and the kubelet never starts";
            // Under `timeout` the wait does end, so that is only a warning.
            let severity = Severity::error_if(!command.flow.has_timeout);
            let finding = Finding::new(Rule::Deadlock, severity, message)
                .help("use `systemctl start --no-block`");
            findings.push(point_at_command(invocation, finding));
        }
    }
    findings
}

/// Returns the systemd units that start only after the user data has finished, named without
/// `.service`. These are AL2023's `nodeadm-run`, and each unit that the user's scripts write with
/// a line such as `After=cloud-final.service`.
fn units_after_user_data<'a>(node: &'a Node) -> HashSet<&'a str> {
    let mut units = HashSet::new();
    if node.os == Os::Al2023 {
        units.insert("nodeadm-run");
    }

    for invocation in node.invocations() {
        if !invocation.writes_path_containing(".service")
            || !is_ordered_after_user_data(node.os, &invocation.written_content())
        {
            continue;
        }
        for path in invocation.command.written_paths() {
            let file_name = path.rsplit('/').next().unwrap_or(path);
            units.extend(file_name.strip_suffix(".service"));
        }
    }
    units
}

/// Says whether a systemd unit waits for the user data to finish: its `After=` names `cloud-final`,
/// which runs the user data, or AL2023's `nodeadm-run`, which runs after that.
fn is_ordered_after_user_data(os: Os, unit_file: &str) -> bool {
    let mut orderings = unit_file
        .lines()
        .filter(|line| line.trim().starts_with("After="));
    orderings.any(|line| {
        line.contains("cloud-final") || (os == Os::Al2023 && line.contains("nodeadm-run"))
    })
}
