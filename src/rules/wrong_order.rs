//! This rule finds commands that run before what they need, or after what needs them.

use super::shared::{RUN_AFTER_THE_JOIN, only_a_note_if_conditional};
use super::{Check, Definition, Example, ExampleKind};
use crate::boot::Stage;
use crate::eks::Os;
use crate::eks::commands;
use crate::finding::{Finding, Rule, Severity, message, short_field_name};
use crate::node::{Invocation, Node, Piece};
use crate::preset::{Key, Recipe};
use crate::syntax::script::Command;

pub const RULE: Definition = Definition {
    rule: Rule::WrongOrder,
    summary: "Commands run earlier or later than their position in the user data suggests",
    explanation: "User data does not always run from top to bottom, so a command can run too early or too late. `nodesmith explain` shows the real order, and `nodesmith import` sorts the commands into a preset's stages.",
    sources: &[
        "https://github.com/awslabs/amazon-eks-ami/issues/2224",
        "https://github.com/awslabs/amazon-eks-ami/issues/2128",
        "https://github.com/awslabs/amazon-eks-ami/pull/2604",
        "https://github.com/awslabs/amazon-eks-ami/issues/1800",
    ],
    checks: &[
        Check::EachCommand(command_that_runs_too_early),
        Check::EachCommand(early_kubelet),
        Check::Node(late_proxy),
        Check::Node(late_runcmd),
    ],
    examples: &[
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: "systemctl restart kubelet",
            sound: "systemctl restart chronyd",
        },
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: "echo https_proxy=http://proxy:3128 >>/etc/environment",
            sound: "echo TZ=UTC >>/etc/environment",
        },
        Example {
            kind: ExampleKind::Commands(Os::Ubuntu),
            faulty: r#"kubectl label node "$(hostname)" pool=web"#,
            sound: "kubectl version --client",
        },
    ],
};

/// Reports a command that runs before the node joins and is badly timed there. Examples are
/// `kubectl label node`, `cfn-signal`, an image pull, and adding a CA without restarting
/// containerd.
fn command_that_runs_too_early(node: &Node, invocation: Invocation) -> Option<Finding> {
    if !invocation.holds_up_the_join() {
        return None;
    }

    let finding = match (node.os, invocation.command.program()) {
        (Os::Al2, "update-ca-trust") if !node.a_script_mentions("restart containerd") => {
            let message = "containerd is already running when this command runs, and does not see a new CA until it restarts";
            Finding::note(Rule::WrongOrder, message).help("add `systemctl restart containerd`")
        }
        (Os::Al2023, "cfn-signal") => {
            let message = "on AL2023 every script runs before the kubelet starts, so this cfn-signal does not show that the node joined";
            Finding::warning(Rule::WrongOrder, message).help(RUN_AFTER_THE_JOIN)
        }
        (Os::Al2023, "ctr" | "nerdctl" | "crictl") if invocation.command.has_argument("pull") => {
            let message = "every script runs before the kubelet starts, even a script below the NodeConfig, so the node waits for this image pull before it joins";
            Finding::note(Rule::WrongOrder, message).help(RUN_AFTER_THE_JOIN)
        }
        // A script that runs `nodeadm init` joins the node by itself, so the Node may exist.
        (_, "kubectl") if kubectl_changes_a_node(invocation) && !runs_nodeadm_init(node) => {
            let message =
                "this kubectl runs before the node has joined, so its Node does not exist yet";
            let help = message![
                "set labels and taints with kubelet flags, or run kubectl after the node has joined, for example from ",
                short_field_name(Key::Post)
            ];
            Finding::warning(Rule::WrongOrder, message).help(help)
        }
        _ => return None,
    };
    Some(only_a_note_if_conditional(invocation, finding))
}

/// Says whether one of the node's scripts joins the node by itself, with `nodeadm init`.
fn runs_nodeadm_init(node: &Node) -> bool {
    node.invocations()
        .any(|invocation| commands::is_nodeadm_init(invocation.command))
}

/// Says whether a kubectl command needs a Node object to exist.
fn kubectl_changes_a_node(Invocation { command, .. }: Invocation) -> bool {
    // A loop that waits for the Node is reported by the rule `deadlock`.
    if command.flow.retry_loop.is_some() {
        return false;
    }

    // kubectl accepts `node NAME` and `node/NAME`, and `no` is its short name for nodes.
    let names_a_node = command
        .operands()
        .any(|word| matches!(word.split('/').next(), Some("node" | "nodes" | "no")));
    command.operands().any(|verb| match verb {
        "cordon" | "uncordon" | "drain" => true,
        "label" | "annotate" | "taint" | "patch" | "wait" => names_a_node,
        _ => false,
    })
}

/// Reports a command that starts the kubelet before the AMI's own bootstrap does.
fn early_kubelet(node: &Node, invocation: Invocation) -> Option<Finding> {
    let command = invocation.command;
    // A user who turns off the AMI's own run of nodeadm calls `nodeadm init` on purpose.
    let preempts_nodeadm =
        nodeadm_starts_the_kubelet(command) && !node.invocations().any(switches_nodeadm_off);
    // On Bottlerocket a script cannot reach the host's systemd, which the rule `not-on-host`
    // reports.
    let starts_kubelet = node.os != Os::Bottlerocket
        && invocation.is_before_bootstrap
        && commands::starts_a_unit(command)
        && commands::names_the_kubelet(command);

    let finding = if preempts_nodeadm && node.os == Os::Al2023 {
        let message = "the AMI runs nodeadm itself once all scripts have ended; `nodeadm init` here starts the kubelet early, which can leave pods without a network";
        let help = "remove `nodeadm init`, and put the NodeConfig in a MIME part or in a file under /etc/eks/nodeadm.d";
        Finding::warning(Rule::WrongOrder, message).help(help)
    } else if starts_kubelet {
        let message = "this command starts the kubelet before the bootstrap has set it up";
        let help = "remove the command that starts the kubelet: the bootstrap starts it later, and the kubelet reads your changes then";
        Finding::warning(Rule::WrongOrder, message).help(help)
    } else {
        return None;
    };
    Some(only_a_note_if_conditional(invocation, finding))
}

/// Says whether the command is a `nodeadm init` that starts the kubelet. With `--skip run`, nodeadm
/// only writes its config.
fn nodeadm_starts_the_kubelet(command: &Command) -> bool {
    // The word `run` on its own is the value of `--skip`.
    commands::is_nodeadm_init(command)
        && !command.has_argument("run")
        && !command.has_argument("--skip=run")
}

/// Says whether the command turns off the unit `nodeadm-run`. An operator who does that runs
/// nodeadm by hand on purpose.
fn switches_nodeadm_off(Invocation { command, .. }: Invocation) -> bool {
    let stops_a_unit = command.program() == "systemctl"
        && ["disable", "mask", "stop"]
            .iter()
            .any(|verb| command.has_argument(verb));
    stops_a_unit
        && command
            .operands()
            .any(|unit| unit.starts_with("nodeadm-run"))
}

/// Reports a proxy that a script sets on AL2023, where nodeadm has called EC2 before any script
/// runs.
fn late_proxy(node: &Node) -> Vec<Finding> {
    // A NodeConfig's `instance.environment` reaches nodeadm in time, and may hold the proxy too.
    if node.os != Os::Al2023
        || node
            .user_written_config_values("instance.environment")
            .next()
            .is_some()
    {
        return Vec::new();
    }
    let Some(invocation) = node
        .invocations()
        .find(|invocation| invocation.is_before_bootstrap && sets_a_proxy(*invocation))
    else {
        return Vec::new();
    };

    let message = "this proxy is set too late: nodeadm calls the EC2 API before any script runs, and that call times out without a proxy or a VPC endpoint";
    let help = message![
        "set the proxy in instance.environment.default of the NodeConfig, as ",
        Recipe::Proxy.path(),
        " does"
    ];
    vec![
        Finding::warning(Rule::WrongOrder, message)
            .help(help)
            .at_place(invocation.at()),
    ]
}

/// Says whether the command writes a proxy variable to a file that sets the system's environment.
fn sets_a_proxy(invocation: Invocation) -> bool {
    let environment_files = ["/etc/environment", "/etc/systemd/", "/etc/profile.d"];
    if !environment_files
        .iter()
        .any(|path| invocation.writes_path_containing(path))
    {
        return false;
    }

    let content = invocation.written_content().to_lowercase();
    content.contains("https_proxy") || content.contains("http_proxy")
}

/// Reports a cloud-config `runcmd` that is written above a script part but runs after it.
/// cloud-init runs scripts in file name order, and `runcmd` sorts after the default `part-NNN`
/// names.
fn late_runcmd(node: &Node) -> Vec<Finding> {
    // `pieces` are in the order of the text.
    let mut written_below = node.pieces().skip_while(|piece| !piece.is_runcmd());
    let Some(runcmd) = written_below.next() else {
        return Vec::new();
    };
    // An every-boot script, such as a boothook, is expected to run early.
    let scripts_below_that_run_first: Vec<_> = written_below
        .filter(|piece| runs_before_runcmd(node, piece) && !piece.is_every_boot())
        .collect();
    if scripts_below_that_run_first.is_empty() {
        return Vec::new();
    }

    let affects_the_join = scripts_below_that_run_first
        .iter()
        .any(|piece| piece.calls_bootstrap() || piece.stage == Some(Stage::Pre));
    let severity = if affects_the_join {
        Severity::Warning
    } else {
        Severity::Note
    };
    let message = "runcmd runs later than its position suggests: cloud-init runs it after the scripts below it (including any call of bootstrap.sh), even if one of them has failed";
    let help = message![
        "move these commands to a script, or to ",
        short_field_name(Key::Pre),
        " or ",
        short_field_name(Key::Post)
    ];
    vec![
        Finding::new(Rule::WrongOrder, severity, message)
            .help(help)
            .at_place(runcmd.at()),
    ]
}

/// Says whether `piece` is a script that the node runs before the cloud-config's `runcmd`.
fn runs_before_runcmd(node: &Node, piece: &Piece) -> bool {
    // `scripts` are in the order in which they run.
    let mut earlier_scripts = node.scripts().take_while(|script| !script.is_runcmd());
    earlier_scripts.any(|script| std::ptr::eq(script, piece))
}
