//! Commands that run before what they need, or after what needs them.

use super::shared::{FROM_POST, unless_guarded};
use super::{Check, Definition, Example, Sample};
use crate::boot::Stage;
use crate::eks::Os;
use crate::eks::commands;
use crate::finding::{Finding, Rule, Severity, message, short};
use crate::node::{Invocation, Node};
use crate::preset::{Key, Recipe};

pub const RULE: Definition = Definition {
    rule: Rule::WrongOrder,
    summary: "Commands that run at another time than their place suggests",
    explanation: "They run too early or too late. `explain` shows the real order, and `import` puts them in a stage.",
    sources: &[
        "https://github.com/awslabs/amazon-eks-ami/issues/2224",
        "https://github.com/awslabs/amazon-eks-ami/issues/2128",
        "https://github.com/awslabs/amazon-eks-ami/pull/2604",
        "https://github.com/awslabs/amazon-eks-ami/issues/1800",
    ],
    checks: &[
        Check::EachCommand(too_early),
        Check::EachCommand(early_kubelet),
        Check::Node(late_proxy),
        Check::Node(late_runcmd),
    ],
    examples: &[
        Example {
            input: Sample::Commands(Os::Al2023),
            faulty: "systemctl restart kubelet",
            sound: "systemctl restart chronyd",
        },
        Example {
            input: Sample::Commands(Os::Al2023),
            faulty: "echo https_proxy=http://proxy:3128 >>/etc/environment",
            sound: "echo TZ=UTC >>/etc/environment",
        },
        Example {
            input: Sample::Commands(Os::Ubuntu),
            faulty: r#"kubectl label node "$(hostname)" pool=web"#,
            sound: "kubectl version --client",
        },
    ],
};

fn too_early(node: &Node, run: Invocation) -> Option<Finding> {
    let command = run.command;
    let (severity, message, help) = match (node.os, command.program()) {
        _ if !run.holds_up_the_join() => return None,
        (Os::Al2, "update-ca-trust") if !node.a_script_mentions("restart containerd") => (
            Severity::Note,
            "containerd is running by now, and does not see a new CA until it restarts",
            "add `systemctl restart containerd`".into(),
        ),
        (Os::Al2023, "cfn-signal") => (
            Severity::Warning,
            "on AL2023 every script runs before the kubelet starts, so this signal says nothing about the join",
            FROM_POST.message(),
        ),
        (Os::Al2023, "ctr" | "nerdctl" | "crictl") if command.has("pull") => (
            Severity::Note,
            "every script runs before the kubelet starts, wherever the NodeConfig stands, so the join waits for this pull",
            FROM_POST.message(),
        ),
        (_, "kubectl")
            if changes_a_node(run)
                && !node
                    .runs()
                    .any(|other| commands::is_nodeadm_init(other.command)) =>
        {
            (
                Severity::Warning,
                "this kubectl runs before the node has joined, so its Node does not exist yet",
                message![
                    "give labels and taints to the kubelet, or run this after the join, as in ",
                    short(Key::Post)
                ],
            )
        }
        _ => return None,
    };
    Some(unless_guarded(
        run,
        Finding::new(Rule::WrongOrder, severity, message).help(help),
    ))
}

/// A loop that waits for the Node is the rule `deadlock`'s.
fn changes_a_node(Invocation { command, .. }: Invocation) -> bool {
    let names_a_node = command
        .operands()
        .any(|word| matches!(word.split('/').next(), Some("node" | "nodes" | "no")));
    command.flow.wait.is_none()
        && command.operands().any(|verb| match verb {
            "cordon" | "uncordon" | "drain" => true,
            "label" | "annotate" | "taint" | "patch" | "wait" => names_a_node,
            _ => false,
        })
}

fn early_kubelet(node: &Node, run: Invocation) -> Option<Finding> {
    let command = run.command;
    let runs_nodeadm = commands::is_nodeadm_init(command)
        && !command.has("run")
        && !command.has("--skip=run")
        && !node.runs().any(switches_nodeadm_off);
    let starts_kubelet = run.is_before_bootstrap
        && commands::starts_a_unit(command)
        && commands::names_the_kubelet(command);
    let (message, help) = match node.os {
        Os::Al2023 if runs_nodeadm => (
            "the AMI runs nodeadm itself after every script; `nodeadm init` here starts the kubelet early, which can cost pods their network",
            "put the NodeConfig in a MIME part, or write it to /etc/eks/nodeadm.d",
        ),
        os if starts_kubelet && os != Os::Bottlerocket => (
            "this starts the kubelet before the bootstrap has set it up",
            "remove it: the kubelet starts after these commands, and reads your changes then",
        ),
        _ => return None,
    };
    Some(unless_guarded(
        run,
        Finding::warning(Rule::WrongOrder, message).help(help),
    ))
}

/// Whoever does this runs nodeadm in the AMI's place, on purpose.
fn switches_nodeadm_off(Invocation { command, .. }: Invocation) -> bool {
    command.program() == "systemctl"
        && ["disable", "mask", "stop"]
            .iter()
            .any(|verb| command.has(verb))
        && command
            .operands()
            .any(|unit| unit.starts_with("nodeadm-run"))
}

fn late_proxy(node: &Node) -> Vec<Finding> {
    if node.os != Os::Al2023 || node.typed_values("instance.environment").next().is_some() {
        return Vec::new();
    }
    let message = "nodeadm-config calls EC2 before any script runs, so this proxy comes too late for it, and with no VPC endpoint it times out";
    let help = message![
        "set the proxy in instance.environment.default of the NodeConfig, as ",
        Recipe::Proxy.path(),
        " does"
    ];
    let first = node
        .runs()
        .find(|run| run.is_before_bootstrap && sets_a_proxy(*run));
    Vec::from_iter(first.map(|run| {
        Finding::warning(Rule::WrongOrder, message)
            .help(help)
            .at_place(run.at())
    }))
}

fn sets_a_proxy(run: Invocation) -> bool {
    ["/etc/environment", "/etc/systemd/", "/etc/profile.d"]
        .iter()
        .any(|path| run.writes(path))
        && ["https_proxy", "http_proxy"]
            .iter()
            .any(|name| run.content().to_lowercase().contains(name))
}

/// cloud-init runs `runcmd` as a script whose name sorts after every part's.
fn late_runcmd(node: &Node) -> Vec<Finding> {
    let mut below = node.pieces().skip_while(|piece| !piece.is_runcmd());
    let Some(runcmd) = below.next() else {
        return Vec::new();
    };
    let earlier: Vec<_> = node
        .scripts()
        .take_while(|piece| !piece.is_runcmd())
        .collect();
    let overtaking: Vec<_> = below
        .filter(|piece| {
            !piece.is_every_boot() && earlier.iter().any(|other| std::ptr::eq(*other, *piece))
        })
        .collect();
    if overtaking.is_empty() {
        return Vec::new();
    }
    let matters = overtaking
        .iter()
        .any(|piece| piece.calls_bootstrap() || piece.stage == Some(Stage::Pre));
    let severity = if matters {
        Severity::Warning
    } else {
        Severity::Note
    };
    let message = "runcmd runs after every script, also after those written below it: after a failed one, and after any call of bootstrap.sh";
    let finding = Finding::new(Rule::WrongOrder, severity, message);
    vec![
        finding
            .help(message![
                "move these commands to a script, or to ",
                short(Key::Pre),
                " or ",
                short(Key::Post)
            ])
            .at_place(runcmd.at()),
    ]
}
