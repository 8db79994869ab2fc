//! Commands that act on Bottlerocket's bootstrap container, where the host was meant.

use super::shared::{OTHER_PACKAGE_MANAGERS, failing};
use super::{Check, Definition, Example, Sample};
use crate::eks::Os;
use crate::finding::{Finding, Rule};
use crate::node::{Invocation, Node};

pub const RULE: Definition = Definition {
    rule: Rule::NotOnHost,
    summary: "A command that cannot reach a Bottlerocket host",
    explanation: "Commands run in a container. Use `apiclient`, or paths under `/.bottlerocket/rootfs`.",
    sources: &["https://github.com/bottlerocket-os/bottlerocket-bootstrap-container"],
    checks: &[Check::EachCommand(program), Check::EachEdit(written_file)],
    examples: &[Example {
        input: Sample::Commands(Os::Bottlerocket),
        faulty: "mkdir -p /mnt/cache",
        sound: "mkdir -p /.bottlerocket/rootfs/mnt/cache",
    }],
};

const HOST_PROGRAMS: [&str; 8] = [
    "yum",
    "dnf",
    "apt",
    "apt-get",
    "rpm",
    "systemctl",
    "service",
    "useradd",
];
const HOST_FOLDERS: [&str; 6] = ["/etc/", "/var/", "/opt/", "/mnt/", "/usr/", "/srv/"];

fn program(node: &Node, run: Invocation) -> Option<Finding> {
    let program = run.command.program();
    let is_foreign = OTHER_PACKAGE_MANAGERS.contains(&program) || program == "brew";
    if node.os != Os::Bottlerocket || !(is_foreign || HOST_PROGRAMS.contains(&program)) {
        return None;
    }

    // The container's image is Amazon Linux 2023.
    let finding = if is_foreign || program.starts_with("apt") {
        let message = format!(
            "neither the bootstrap container nor the host has `{program}`, so this line fails"
        );
        failing(Rule::NotOnHost, run, &message)
    } else if ["systemctl", "service"].contains(&program) {
        let message = format!("the bootstrap container has no systemd, so `{program}` fails");
        failing(Rule::NotOnHost, run, &message)
    } else {
        let message = format!("`{program}` acts on the bootstrap container, not on the host");
        Finding::warning(Rule::NotOnHost, message)
    };
    Some(finding.help("change the host with `apiclient`, or with a setting"))
}

fn written_file(node: &Node, run: Invocation) -> Option<Finding> {
    if node.os != Os::Bottlerocket {
        return None;
    }
    let mut paths = run.command.written().into_iter();
    let path = paths.find(|path| HOST_FOLDERS.iter().any(|folder| path.starts_with(folder)))?;
    let message = format!("{path} is in the bootstrap container, and the host never sees it");
    let help = "the host's files are under /.bottlerocket/rootfs, and its /etc comes from settings";
    Some(Finding::warning(Rule::NotOnHost, message).help(help))
}
