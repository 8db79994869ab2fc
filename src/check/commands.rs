//! Commands that hang the boot, cut it short, or harm the node.

use super::{Case, Step, config};
use crate::eks::commands::{self, Context};
use crate::eks::{AmiMode, Os, bootstrap, kubelet};
use crate::finding::{Finding, MOST_FINDINGS, Rule, Severity};
use crate::node::Kind;
use crate::preset::Key;
use crate::syntax::script::Wait;
use crate::syntax::unknown;

const FROM_A_UNIT: &str =
    "run it from a unit or task that starts with the kubelet, as a preset's `post` stage does";

pub fn review(case: &mut Case) {
    let steps = case.steps();
    let is_stock = case.mode == AmiMode::Managed
        && !steps
            .iter()
            .any(|step| step.command.program() != "kubectl" && step.command.mentions("kubectl"));
    let saves_images = steps.iter().any(|step| {
        ["cp", "rsync", "mv", "tar"].contains(&step.command.program())
            && step.command.mentions("/var/lib/containerd")
    });
    let units: Vec<_> =
        steps.iter().filter(|step| step.writes(".service")).take(64).copied().collect();
    let release = case.group.field(Key::Release).known().and_then(|typed| typed.parse().ok());
    for &step in &steps {
        if case.findings.len() > MOST_FINDINGS {
            break;
        }
        let context = Context {
            os: case.os,
            release,
            is_before_join: step.is_before_bootstrap,
            runs_every_boot: step.piece.is_every_boot(),
            installs_kubectl: !is_stock,
        };
        let waiting = wait(case, step, &units);
        let other_os = commands::wrong_os(step.command, context)
            .filter(|_| !step.command.flow.is_tested || case.os == Os::Windows);
        let found = waiting
            .or_else(|| reboot(case, step, context))
            .or_else(|| early_start(case, step))
            .or_else(|| cut_in_two(step))
            .or_else(|| emptied(step));
        match (found, other_os) {
            // Nothing of a script runs if any of it fails to parse.
            (None, Some(finding)) if finding.is_error() => case.add(finding, step.at()),
            (found, other_os) => {
                if let Some(finding) =
                    found.or(other_os).or_else(|| damage(case, step, saves_images))
                {
                    case.blame(step, finding);
                }
            }
        }
    }
    if case.os == Os::Al2023 {
        late_proxy(case, &steps);
    }
}

/// Whether the command succeeds only once the kubelet runs.
fn needs_kubelet(step: Step) -> bool {
    let command = step.command;
    let is_about = |names: &[&str]| {
        command.arguments().iter().any(|word| {
            names.iter().any(|name| word.trim_end_matches(".service").eq_ignore_ascii_case(name))
        })
    };
    match command.program().to_lowercase().as_str() {
        "systemctl" | "pgrep" | "pidof" | "get-service" | "service" | "get-process" => {
            is_about(&["kubelet", "nodeadm-run", "snap.kubelet-eks.daemon"])
        }
        "curl" | "wget" | "nc" => {
            ["10248", "10250", "61678", "61679"].iter().any(|port| command.mentions(port))
        }
        "kubectl" => {
            is_about(&["node", "nodes"]) && command.words.iter().any(|word| unknown::is_in(word))
                || command.mentions("node/")
        }
        _ => false,
    }
}

fn wait(case: &Case, step: Step, units: &[Step]) -> Option<Finding> {
    let command = step.command;
    if !step.is_before_bootstrap || command.flow.is_background {
        return None;
    }
    let starter = if case.os == Os::Al2023 {
        "nodeadm starts the kubelet only after every script has ended"
    } else {
        "the bootstrap starts the kubelet only after these commands"
    };
    let starts = commands::starts_a_unit(command) && !command.has("--no-block");
    let follows_us = |unit: &&Step| {
        let is_started = command
            .operands()
            .any(|name| unit.writes(&format!("/{}.service", name.trim_end_matches(".service"))));
        is_started
            && unit.content().lines().any(|line| {
                line.trim().starts_with("After=")
                    && (line.contains("cloud-final")
                        || (case.os == Os::Al2023 && line.contains("nodeadm-run")))
            })
    };
    if starts
        && (units.iter().any(|unit| follows_us(&unit))
            || (case.os == Os::Al2023 && command.mentions("nodeadm-run")))
    {
        let message = "this unit is ordered after the script that waits for it to start: a deadlock, so the kubelet never starts";
        return Some(
            Finding::error(Rule::Deadlock, message).help("use `systemctl start --no-block`"),
        );
    }
    let is_started_by_hand = || step.piece.script.commands.iter().any(commands::is_nodeadm_init);
    let finding = match command
        .flow
        .wait
        .filter(|_| needs_kubelet(step) && !is_started_by_hand())?
    {
        Wait::Endless => Finding::error(
            Rule::Deadlock,
            format!(
                "{starter}, so this wait, which runs before it, is a deadlock and the node never joins"
            ),
        ),
        Wait::Bounded => Finding::warning(
            Rule::Deadlock,
            format!(
                "{starter}, so this wait, which runs before it, can never succeed and holds up the join"
            ),
        ),
    };
    Some(finding.help(FROM_A_UNIT))
}

fn reboot(case: &Case, step: Step, context: Context) -> Option<Finding> {
    let finding = commands::reboot(step.command, context)?;
    Some(
        match case.os {
            _ if case.group.data.persist.is_some() || step.command.flow.is_background => {
                finding.at_most(Severity::Note)
            }
            Os::Al2023 if finding.is_error() => Finding::warning(
                Rule::Reboot,
                "scripts do not resume after a reboot, so whatever follows this never runs",
            ),
            _ => finding,
        }
        .help("bake the change into the AMI, or reboot once the node has joined"),
    )
}

fn early_start(case: &Case, step: Step) -> Option<Finding> {
    let command = step.command;
    let finding = match (case.os, command.program()) {
        (Os::Al2023, "nodeadm")
            if command.has("init") && !command.has("run") && !command.has("--skip=run") =>
        {
            Finding::warning(
                Rule::WrongOrder,
                "the AMI runs nodeadm itself after every script; `nodeadm init` here starts the kubelet early, which can cost pods their network",
            )
            .help("put the NodeConfig in a MIME part, or write it to /etc/eks/nodeadm.d")
        }
        (Os::Al2 | Os::Ubuntu, "nodeadm") => Finding::error(
            Rule::WrongFormat,
            format!("{} has no nodeadm, so this fails", case.os.name()),
        )
        .help("call /etc/eks/bootstrap.sh"),
        (Os::Al2023, "cfn-signal") if !command.flow.is_background => Finding::warning(
            Rule::WrongOrder,
            "on AL2023 every script runs before the kubelet starts, so this signal says nothing about the join",
        )
        .help(FROM_A_UNIT),
        (Os::Al2023, "ctr" | "nerdctl" | "crictl")
            if command.has("pull") && !command.flow.is_background =>
        {
            Finding::note(
                Rule::WrongOrder,
                "every script runs before the kubelet starts, wherever the NodeConfig stands, so the join waits for this pull",
            )
            .help(FROM_A_UNIT)
        }
        (Os::Al2, "update-ca-trust")
            if step.is_before_bootstrap && !step.piece.text.contains("restart containerd") =>
        {
            Finding::note(
                Rule::WrongOrder,
                "containerd is running by now, and does not see a new CA until it restarts",
            )
            .help("add `systemctl restart containerd`")
        }
        _ if step.is_before_bootstrap
            && commands::starts_a_unit(command)
            && commands::names_the_kubelet(command) =>
        {
            Finding::warning(
                Rule::WrongOrder,
                "this starts the kubelet before the bootstrap has set it up",
            )
            .help("remove it: the kubelet starts after these commands, and reads your changes then")
        }
        _ => return None,
    };
    Some(finding)
}

/// A line that starts with an option is the second half of the line above.
fn cut_in_two(step: Step) -> Option<Finding> {
    let first = step.command.words.first()?;
    let is_option = match step.piece.kind {
        Kind::PowerShell => bootstrap::option_named(first, true).is_some_and(|_| first.len() > 4),
        _ => {
            first.starts_with("--")
                && first[2..].starts_with(char::is_alphabetic)
                && !step.piece.script.has_gaps
                && step
                    .piece
                    .part
                    .as_ref()
                    .is_none_or(|_| !step.piece.text.contains("Content-Type:"))
        }
    };
    let mark = if step.piece.kind == Kind::PowerShell { "backtick" } else { "backslash" };
    let message = format!(
        "the line above does not end in a {mark}, so `{}` runs as a command of its own and the option is lost",
        first.split('=').next()?
    );
    is_option.then(|| {
        Finding::error(Rule::SplitArguments, message)
            .help(format!("continue that line with a {mark}, and nothing after it"))
    })
}

/// The shell empties the file behind `>` before the program opens it.
fn emptied(step: Step) -> Option<Finding> {
    let command = step.command;
    let is_filter = ["jq", "yq", "sed", "awk", "grep", "cat", "sort"].contains(&command.program());
    let path = command.outputs.iter().find(|path| {
        is_filter && !path.starts_with("/dev/") && command.arguments().contains(path)
    })?;
    let message = format!(
        "the shell empties {path} before {} reads it, so all that it held is lost",
        command.program()
    );
    let finding = Finding::error(Rule::HostDamage, message)
        .help("write to another file, then move that into place");
    (!step.piece.text.get(command.span.clone())?.contains(">>")).then_some(finding)
}

fn damage(case: &Case, step: Step, saves_images: bool) -> Option<Finding> {
    let (command, content) = (step.command, step.content());
    let is_store = |word: &str| word.trim_end_matches('/') == "/var/lib/containerd";
    let mounts = (command.program() == "mount"
        && command.operands().next_back().is_some_and(is_store))
        || (step.writes("/etc/fstab") && content.split_whitespace().nth(1).is_some_and(is_store));
    if mounts && case.os == Os::Al2023 && !saves_images {
        let message = "a mount on /var/lib/containerd hides the pause image that the AMI has there, so no pod starts";
        let help = "copy the folder onto the volume before you mount it";
        return Some(Finding::error(Rule::HostDamage, message).help(help));
    }
    if step.writes("containerd")
        && content.contains(".registry.mirrors")
        && !content.contains("version")
    {
        return Some(config::mirrors_beside_hosts());
    }
    if command.program() == "sed" && step.writes("/etc/eks/containerd/containerd-config.toml") {
        let message =
            "this patch relies on the layout of the AMI's file, which a release may change";
        let help = "write a file under /etc/containerd/config.d";
        return Some(Finding::note(Rule::HostDamage, message).help(help));
    }
    let settings = if command.program() == "sysctl" {
        command.arguments().join("\n")
    } else if step.writes("sysctl") {
        content
    } else {
        return None;
    };
    let pairs = settings.lines().filter_map(|line| line.split_once('='));
    let (name, wanted) =
        pairs.filter(|(_, value)| !unknown::is_in(value)).find_map(|(name, value)| {
            Some((name.trim(), kubelet::insists_on(name.trim(), value.trim())?))
        })?;
    let is_checked = case.os == Os::Al2023
        && !case.group.data.pieces.iter().any(|piece| {
            piece.text.to_lowercase().replace('-', "").contains("protectkerneldefaults")
        });
    is_checked.then(|| {
        Finding::error(
            Rule::HostDamage,
            format!("the kubelet exits unless {name} is {wanted}, so the node never joins"),
        )
        .help("leave it as the AMI sets it")
    })
}

fn late_proxy(case: &mut Case, steps: &[Step]) {
    let is_proxy = |text: &str| {
        text.to_lowercase().contains("https_proxy") || text.to_lowercase().contains("http_proxy")
    };
    let is_set_in_time = case
        .group
        .data
        .of_kind(Kind::NodeConfig)
        .any(|piece| piece.body().get("instance.environment").is_set());
    let for_the_node = |step: &&Step| {
        ["/etc/environment", "/etc/systemd/", "/etc/profile.d"].iter().any(|path| step.writes(path))
            && is_proxy(&step.content())
    };
    if let Some(step) = steps.iter().find(for_the_node).filter(|_| !is_set_in_time) {
        let message = "nodeadm-config calls EC2 before any script runs, so this proxy comes too late for it, and with no VPC endpoint it times out";
        let help = "set the proxy in instance.environment.default of the NodeConfig";
        case.warning(Rule::WrongOrder, step.at(), message, help);
    }
}
