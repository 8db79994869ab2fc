//! These words and helpers are used by several rules.

use crate::finding::{Finding, Rule, Severity, StaticMessage, short_field_name, static_message};
use crate::node::Invocation;
use crate::node::kubelet::{MergedKubeletSettings, Setting};
use crate::preset::Key;

/// This is the advice for a command that needs a running kubelet or a joined node.
pub const RUN_AFTER_THE_JOIN: StaticMessage = static_message!([
    "run the command in a preset's ",
    short_field_name(Key::Post),
    " stage, or from a unit or task that starts with the kubelet"
]);

/// These are the package managers of Alpine, SUSE, Arch, Gentoo, Void, Photon and Windows.
#[rustfmt::skip]
pub const OTHER_PACKAGE_MANAGERS: [&str; 9] = [
    "apk", "zypper", "pacman", "emerge", "xbps-install", "tdnf", "choco", "winget", "scoop",
];

/// These words end a message about a setting that the kubelet refuses.
pub const KUBELET_EXITS: &str = "the kubelet exits and the node never joins";

/// Returns the effective kubelet setting for `key` if the user set it. Returns `None` if it is
/// unset, or comes from the AMI or a tool.
pub fn user_setting<'a>(kubelet: &'a MergedKubeletSettings, key: &str) -> Option<&'a Setting> {
    kubelet
        .winning_setting(key)
        .filter(|setting| setting.is_user_written())
}

/// Sets the finding's location to the command. An error is lowered to a warning if the command is
/// conditional, since it may never run.
pub fn point_at_command(invocation: Invocation, finding: Finding) -> Finding {
    let limit = if invocation.command.flow.is_conditional {
        Severity::Warning
    } else {
        Severity::Error
    };
    finding.at_most(limit).at_place(invocation.at())
}

/// Builds the finding for a command that cannot succeed. It is an error if the whole script fails
/// with the command, and else a warning.
pub fn failing_command_finding(rule: Rule, invocation: Invocation, message: &str) -> Finding {
    if invocation.failure_fails_the_script() {
        return Finding::error(
            rule,
            format!("{message}, which makes the whole script fail"),
        );
    }
    Finding::warning(rule, message)
}

/// Lowers the finding to a note if the command is conditional. The condition may be an OS check in
/// a script that is shared between systems.
pub fn only_a_note_if_conditional(invocation: Invocation, finding: Finding) -> Finding {
    if invocation.command.flow.is_conditional {
        finding.at_most(Severity::Note)
    } else {
        finding
    }
}
