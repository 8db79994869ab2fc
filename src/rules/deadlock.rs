//! A script that waits for the kubelet, which waits for the script.

use std::collections::HashSet;

use super::shared::{FROM_POST, blame};
use super::{Check, Definition, Example, Sample};
use crate::eks::Os;
use crate::eks::commands;
use crate::finding::{Finding, Rule, Severity};
use crate::node::{Invocation, Node};
use crate::syntax::script::{Command, Wait};
use crate::syntax::unknown;

pub const RULE: Definition = Definition {
    rule: Rule::Deadlock,
    summary: "A script that waits for something that waits for the script",
    explanation: "The node never joins. Run the commands from a unit or task, as the `post` stage does.",
    sources: &[
        "https://github.com/awslabs/amazon-eks-ami/issues/2224",
        "https://github.com/canonical/cloud-init/blob/main/cloudinit/cmd/status.py",
    ],
    checks: &[
        Check::Node(waits),
        Check::Node(started_units),
        Check::EachCommand(waits_for_cloud_init),
    ],
    examples: &[
        Example {
            input: Sample::Commands(Os::Al2023),
            faulty: "until systemctl is-active kubelet; do sleep 5; done",
            sound: "until systemctl is-active chronyd; do sleep 5; done",
        },
        Example {
            input: Sample::Commands(Os::Al2023),
            faulty: "systemctl start nodeadm-run",
            sound: "systemctl start --no-block nodeadm-run",
        },
        Example {
            input: Sample::Commands(Os::Windows),
            faulty: "while ((Get-Service kubelet).Status -ne 'Running') { Start-Sleep 5 }",
            sound: "while ((Get-Service W32Time).Status -ne 'Running') { Start-Sleep 5 }",
        },
    ],
};

fn waits(node: &Node) -> Vec<Finding> {
    let starter = if node.os == Os::Al2023 {
        "nodeadm starts the kubelet only after every script has ended"
    } else {
        "the bootstrap starts the kubelet only after these commands"
    };
    let mut findings = Vec::new();
    // After `nodeadm init` the kubelet does run.
    for run in node
        .runs()
        .take_while(|run| !commands::is_nodeadm_init(run.command))
    {
        let wait = run
            .command
            .flow
            .wait
            .filter(|_| run.holds_up_the_join() && needs_kubelet(run.command));
        let (severity, outcome) = match wait {
            Some(Wait::Endless) => (Severity::Error, "is a deadlock and the node never joins"),
            Some(Wait::Bounded) => (Severity::Warning, "can never succeed and holds up the join"),
            None => continue,
        };
        let message = format!("{starter}, so this wait, which runs before it, {outcome}");
        findings.push(blame(
            run,
            Finding::new(Rule::Deadlock, severity, message).help(FROM_POST),
        ));
    }
    findings
}

/// Whether the command succeeds only once the kubelet runs.
fn needs_kubelet(command: &Command) -> bool {
    // The kubelet's two ports, and those of the VPC CNI, which runs as a pod.
    const PORTS: [&str; 4] = ["10248", "10250", "61678", "61679"];
    match command.program().to_lowercase().as_str() {
        "systemctl" | "pgrep" | "pidof" | "get-service" | "service" | "get-process" => {
            commands::names_the_kubelet(command) || command.mentions("nodeadm-run")
        }
        "curl" | "wget" | "nc" => PORTS.iter().any(|port| command.mentions(port)),
        "kubectl" => {
            let names_a_node = command.has("node") || command.has("nodes");
            (names_a_node && command.words.iter().any(|word| unknown::is_in(word)))
                || command.mentions("node/")
        }
        _ => false,
    }
}

/// cloud-init is done only when the scripts that it runs have ended.
fn waits_for_cloud_init(node: &Node, run: Invocation) -> Option<Finding> {
    let command = run.command;
    let waits = node.os != Os::Bottlerocket
        && command.program() == "cloud-init"
        && command.has("status")
        && (command.has("--wait") || command.has("-w"));
    if !waits || !run.holds_up_the_join() || command.flow.is_timed {
        return None;
    }
    let message = "cloud-init is running this script, so waiting for it to finish is a deadlock and the node never joins";
    Some(blame(
        run,
        Finding::error(Rule::Deadlock, message).help("remove the wait"),
    ))
}

/// `systemctl start` waits for the unit, and so for whatever that unit is ordered after.
fn started_units(node: &Node) -> Vec<Finding> {
    let mut late_units = HashSet::new();
    if node.os == Os::Al2023 {
        late_units.insert("nodeadm-run");
    }
    for run in node
        .runs()
        .filter(|run| run.writes(".service") && follows_user_data(node.os, &run.content()))
    {
        let names = run
            .command
            .written()
            .into_iter()
            .filter_map(|path| path.rsplit('/').next());
        late_units.extend(names.filter_map(|name| name.strip_suffix(".service")));
    }
    let mut findings = Vec::new();
    for run in node
        .runs()
        .filter(|run| run.holds_up_the_join() && commands::starts_a_unit(run.command))
    {
        let mut units = run
            .command
            .operands()
            .map(|name| name.trim_end_matches(".service"));
        if !run.command.has("--no-block") && units.any(|name| late_units.contains(name)) {
            let message = "this unit is ordered after the script that waits for it to start: a deadlock, so the kubelet never starts";
            let finding = Finding::error(Rule::Deadlock, message);
            let finding = finding.at_most(Severity::error_if(!run.command.flow.is_timed));
            findings.push(blame(run, finding.help("use `systemctl start --no-block`")));
        }
    }
    findings
}

fn follows_user_data(os: Os, unit: &str) -> bool {
    let mut orderings = unit
        .lines()
        .filter(|line| line.trim().starts_with("After="));
    orderings.any(|line| {
        line.contains("cloud-final") || (os == Os::Al2023 && line.contains("nodeadm-run"))
    })
}
