//! The words and the judgements that several rules share.

use crate::finding::{Finding, Rule, Severity, StaticMessage, short, static_message};
use crate::node::Invocation;
use crate::preset::Key;

/// The fix for work that needs the kubelet or the join.
pub const FROM_POST: StaticMessage = static_message!([
    "run it in a preset's ",
    short(Key::Post),
    " stage, or from a unit or task that starts with the kubelet"
]);

/// The package managers of Alpine, SUSE, Arch, Gentoo, Void, Photon and Windows.
#[rustfmt::skip]
pub const OTHER_PACKAGE_MANAGERS: [&str; 9] = [
    "apk", "zypper", "pacman", "emerge", "xbps-install", "tdnf", "choco", "winget", "scoop",
];

/// What a kubelet that refuses its settings means for the node.
pub const KUBELET_EXITS: &str = "the kubelet exits and the node never joins";

/// Places a finding at a command. One that may never run is no certain fault.
pub fn blame(run: Invocation, finding: Finding) -> Finding {
    let limit = if run.command.flow.is_conditional {
        Severity::Warning
    } else {
        Severity::Error
    };
    finding.at_most(limit).at_place(run.at())
}

/// The finding about a command that cannot succeed. It is an error if the script fails with it.
pub fn failing(rule: Rule, run: Invocation, message: &str) -> Finding {
    if run.decides_the_script() {
        return Finding::error(rule, format!("{message}, and the script fails with it"));
    }
    Finding::warning(rule, message)
}

/// One script for several systems asks which one it is on, so under a condition a command for
/// another system is only worth a note.
pub fn unless_guarded(run: Invocation, finding: Finding) -> Finding {
    if run.command.flow.is_conditional {
        finding.at_most(Severity::Note)
    } else {
        finding
    }
}
