//! This rule finds a systemd unit of the operator's that does not start when it is meant to.

mod cycles;

use std::collections::{HashMap, HashSet};

use super::{Check, Definition, Example, ExampleKind};
use crate::eks::{Os, commands};
use crate::finding::{Finding, Rule};
use crate::node::{Invocation, Node, WrittenFile};
use crate::syntax::{systemd, unknown};

pub const RULE: Definition = Definition {
    rule: Rule::UnitOrder,
    summary: "A systemd unit is never started, or is part of an ordering cycle",
    explanation: "User data runs after systemd has planned the boot, so a unit that you only enable does not start until a reboot: use `systemctl enable --now`. This rule also reports units whose `After=` and `Before=` form a cycle. Break the cycle, or at the next boot systemd skips one of those units, which the node may need.",
    sources: &[
        "https://github.com/awslabs/amazon-eks-ami/issues/2703",
        "https://www.freedesktop.org/software/systemd/man/latest/bootup.html",
    ],
    checks: &[
        Check::Node(enabled_but_not_started),
        Check::Node(cycles::ordering_cycle),
    ],
    examples: &[
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: "
cat >/etc/systemd/system/agent.service <<EOF
[Service]
ExecStart=/opt/agent/run
[Install]
WantedBy=multi-user.target
EOF
systemctl enable agent",
            sound: "
cat >/etc/systemd/system/agent.service <<EOF
[Service]
ExecStart=/opt/agent/run
[Install]
WantedBy=multi-user.target
EOF
systemctl enable --now agent",
        },
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: "
cat >/etc/systemd/system/agent.path <<EOF
[Unit]
After=network-online.target
[Path]
PathChanged=/etc/resolv.conf
[Install]
WantedBy=multi-user.target
EOF
systemctl enable --now agent.path",
            sound: "
cat >/etc/systemd/system/agent.path <<EOF
[Path]
PathChanged=/etc/resolv.conf
[Install]
WantedBy=multi-user.target
EOF
systemctl enable --now agent.path",
        },
    ],
};

/// Returns the systemd units that the user data writes, under their names.
fn written_units<'a>(node: &'a Node) -> HashMap<&'a str, WrittenFile<'a>> {
    let files = node.written_files().into_iter();
    files
        .filter_map(|file| Some((file.unit_name()?, file)))
        .collect()
}

/// Returns the words that a systemd unit file gives to `key`: `After=a b` gives `a` and `b`.
fn units_named_by<'a>(unit_file: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    systemd::lines_that_set(unit_file, key).flat_map(|(_, names)| names.split_whitespace())
}

/// Warns of a unit that the user data writes and enables, but that nothing starts in the first
/// boot.
fn enabled_but_not_started(node: &Node) -> Vec<Finding> {
    let enabling: Vec<_> = node.invocations().filter(only_enables_units).collect();
    if enabling.is_empty() {
        return Vec::new();
    }
    let Some(started) = units_that_may_start(node) else {
        return Vec::new();
    };

    let units = written_units(node);
    let mut findings = Vec::new();
    for invocation in enabling {
        for name in invocation.command.operands().map(systemd::full_name) {
            if let Some(unit) = units.get(name.as_str())
                && is_wanted_only_at_boot(&unit.text)
                && !started.contains(&name)
            {
                let message = format!(
                    "{name} is enabled but never started, so it does not run until the node reboots"
                );
                let help = "use `systemctl enable --now`, with `--no-block` if the unit waits for the kubelet";
                let finding = Finding::warning(Rule::UnitOrder, message).help(help);
                findings.push(finding.at_place(invocation.at()));
            }
        }
    }
    findings
}

/// Says whether the command is a `systemctl enable` without `--now`.
fn only_enables_units(Invocation { command, .. }: &Invocation) -> bool {
    commands::starts_or_enables_a_unit(command) && !commands::starts_a_unit(command)
}

/// Says whether a systemd unit is wanted only by the targets of a normal boot. A unit that another
/// service wants starts with that service instead, and one for the shutdown starts then.
fn is_wanted_only_at_boot(unit_file: &str) -> bool {
    const BOOT_TARGETS: [&str; 3] = ["multi-user.target", "default.target", "timers.target"];

    let wanted_by: Vec<_> = units_named_by(unit_file, "WantedBy")
        .chain(units_named_by(unit_file, "RequiredBy"))
        .collect();
    !wanted_by.is_empty() && wanted_by.iter().all(|target| BOOT_TARGETS.contains(target))
}

/// Returns the units that a command starts, or that a written file pulls in. Returns `None` if any
/// unit may start, as after a reboot or a `systemctl start "$unit"`.
fn units_that_may_start(node: &Node) -> Option<HashSet<String>> {
    if node.has_opaque_pieces() {
        return None;
    }

    let mut started = units_started_by_commands(node)?;
    started.extend(services_triggered_by(&started));

    // With these keys, one systemd unit starts others.
    for file in node.written_files() {
        for key in ["Wants", "Requires", "BindsTo", "Unit"] {
            started.extend(units_named_by(&file.text, key).map(str::to_owned));
        }
    }
    Some(started)
}

/// Returns the systemd units that the user's commands start by name. Returns `None` if a command
/// may start any unit: it reboots, or starts a whole target or a unit that a variable names.
fn units_started_by_commands(node: &Node) -> Option<HashSet<String>> {
    let mut started = HashSet::new();
    for Invocation { command, .. } in node.invocations() {
        if commands::reboots(command) {
            return None;
        }
        if commands::starts_a_unit(command) || command.program() == "service" {
            for unit in command.operands() {
                if unknown::has_placeholder(unit) || unit.ends_with(".target") {
                    return None;
                }
                started.insert(systemd::full_name(unit));
            }
        }
    }
    Some(started)
}

/// Returns the service of the same name as each of `units`, since a timer, a path unit or a socket
/// starts that service: `backup.timer` gives `backup.service`. A service gives itself.
fn services_triggered_by(units: &HashSet<String>) -> Vec<String> {
    units
        .iter()
        .filter_map(|unit| unit.rsplit_once('.'))
        .map(|(stem, _)| format!("{stem}.service"))
        .collect()
}
