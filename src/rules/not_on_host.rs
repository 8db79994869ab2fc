//! This rule finds commands that act on Bottlerocket's bootstrap container, where the host was
//! meant.

use super::shared::{OTHER_PACKAGE_MANAGERS, failing_command_finding};
use super::{Check, Definition, Example, ExampleKind};
use crate::eks::Os;
use crate::finding::{Finding, Rule};
use crate::node::{Invocation, Node};

pub const RULE: Definition = Definition {
    rule: Rule::NotOnHost,
    summary: "A command cannot reach the Bottlerocket host",
    explanation: "Bottlerocket runs your commands in a container. To change the host, use `apiclient`, or paths under `/.bottlerocket/rootfs`.",
    sources: &["https://github.com/bottlerocket-os/bottlerocket-bootstrap-container"],
    checks: &[
        Check::EachCommand(host_program),
        Check::EachCommandReportedOnce(write_inside_the_container),
    ],
    examples: &[Example {
        kind: ExampleKind::Commands(Os::Bottlerocket),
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

/// Reports a package manager, `systemctl` or `useradd` in a script on Bottlerocket. Scripts run in
/// a bootstrap container there, so these programs cannot change the host.
fn host_program(node: &Node, invocation: Invocation) -> Option<Finding> {
    let program = invocation.command.program();
    let is_for_another_os = OTHER_PACKAGE_MANAGERS.contains(&program) || program == "brew";
    if node.os != Os::Bottlerocket || !(is_for_another_os || HOST_PROGRAMS.contains(&program)) {
        return None;
    }

    // The container's image is Amazon Linux 2023, so it has dnf, but no apt and no running systemd.
    let finding = if is_for_another_os || program.starts_with("apt") {
        let message = format!(
            "neither Bottlerocket nor the bootstrap container that runs this script has `{program}`, so this line fails"
        );
        failing_command_finding(Rule::NotOnHost, invocation, &message)
    } else if ["systemctl", "service"].contains(&program) {
        let message = format!(
            "Bottlerocket runs this script in a bootstrap container that has no systemd, so `{program}` fails"
        );
        failing_command_finding(Rule::NotOnHost, invocation, &message)
    } else {
        let message = format!(
            "`{program}` acts on the bootstrap container that runs this script, not on the Bottlerocket host"
        );
        Finding::warning(Rule::NotOnHost, message)
    };
    Some(finding.help("change the host with `apiclient`, or with a Bottlerocket setting"))
}

/// Reports a write to a system folder on Bottlerocket, which stays inside the bootstrap container.
fn write_inside_the_container(node: &Node, invocation: Invocation) -> Option<Finding> {
    if node.os != Os::Bottlerocket {
        return None;
    }

    let mut paths = invocation.command.written_paths().into_iter();
    let path = paths.find(|path| HOST_FOLDERS.iter().any(|folder| path.starts_with(folder)))?;

    let message = format!(
        "{path} is written inside the bootstrap container, so the Bottlerocket host never sees it"
    );
    let help = "write under /.bottlerocket/rootfs to reach the host, or use Bottlerocket settings for anything in /etc";
    Some(Finding::warning(Rule::NotOnHost, message).help(help))
}
