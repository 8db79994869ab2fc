//! The rulebook: every rule about a node, once. A rule sees a [`Node`], and never a preset or a file
//! format, so the same fault gets the same finding wherever it was typed.

mod al2_idiom;
mod ami_too_old;
mod conflict;
mod deadlock;
mod definition;
mod dns_address;
mod feature_gate;
mod hidden_failure;
mod host_damage;
mod instance_mismatch;
mod invalid_value;
mod metadata_token;
mod missing_right;
mod missing_value;
mod not_checked;
mod not_on_host;
mod on_the_way;
mod os_version;
mod overridden;
mod package_install;
mod pasted_character;
mod reboot;
mod second_bootstrap;
mod secret;
mod setting_lost;
mod shell_syntax;
mod split_arguments;
mod too_many_pods;
mod unexpanded;
mod unknown_instance_type;
mod unsupported;
mod version_unknown;
mod wrong_order;
mod wrong_shell;

#[cfg(test)]
mod tests;

pub use definition::{Definition, Example, Sample};
pub use shell_syntax::{AskBash, review as review_syntax};

use crate::finding::{
    Finding, Rule, Severity, StaticMessage, keep_first_place, short, static_message,
};
use crate::node::{Node, Run};
use crate::preset::Key;
use definition::Check;

const OF_THE_NODE: &[Definition] = &[
    al2_idiom::RULE,
    ami_too_old::RULE,
    conflict::RULE,
    deadlock::RULE,
    dns_address::RULE,
    feature_gate::RULE,
    hidden_failure::RULE,
    host_damage::RULE,
    instance_mismatch::RULE,
    invalid_value::RULE,
    metadata_token::RULE,
    missing_right::RULE,
    missing_value::RULE,
    not_checked::RULE,
    not_on_host::RULE,
    os_version::RULE,
    overridden::RULE,
    package_install::RULE,
    pasted_character::RULE,
    reboot::RULE,
    second_bootstrap::RULE,
    secret::RULE,
    setting_lost::RULE,
    shell_syntax::RULE,
    split_arguments::RULE,
    too_many_pods::RULE,
    unexpanded::RULE,
    unknown_instance_type::RULE,
    unsupported::RULE,
    version_unknown::RULE,
    wrong_order::RULE,
    wrong_shell::RULE,
];

/// The fix for work that needs the kubelet or the join.
const FROM_POST: StaticMessage = static_message!([
    "run it in a preset's ",
    short(Key::Post),
    " stage, or from a unit or task that starts with the kubelet"
]);

/// The package managers of Alpine, SUSE, Arch, Gentoo, Void, Photon and Windows.
#[rustfmt::skip]
const OTHER_PACKAGE_MANAGERS: [&str; 9] = [
    "apk", "zypper", "pacman", "emerge", "xbps-install", "tdnf", "choco", "winget", "scoop",
];

/// What a kubelet that refuses its settings means for the node.
const KUBELET_EXITS: &str = "the kubelet exits and the node never joins";

/// In the order of their ids.
pub fn definitions() -> Vec<&'static Definition> {
    let mut all: Vec<_> = OF_THE_NODE
        .iter()
        .chain(on_the_way::definitions())
        .collect();
    all.sort_by_key(|definition| definition.rule.id());
    all
}

pub fn definition(rule: Rule) -> Option<&'static Definition> {
    definitions()
        .into_iter()
        .find(|definition| definition.rule == rule)
}

pub fn review(node: &Node, ask_bash: AskBash) -> Vec<Finding> {
    let mut findings = Vec::new();
    for check in OF_THE_NODE.iter().flat_map(|definition| definition.checks) {
        match check {
            Check::Node(check) => findings.extend(check(node)),
            Check::EachCommand(check) => {
                findings.extend(
                    node.runs()
                        .filter_map(|run| Some(blame(run, check(node, run)?))),
                );
            }
            Check::EachEdit(check) => {
                let mut found: Vec<_> = node
                    .runs()
                    .filter_map(|run| Some(blame(run, check(node, run)?)))
                    .collect();
                keep_first_place(&mut found);
                findings.extend(found);
            }
        }
    }
    findings.extend(review_syntax(node, ask_bash));
    findings
}

/// Places a finding at a command. One that may never run is no certain fault.
fn blame(run: Run, finding: Finding) -> Finding {
    let limit = if run.command.flow.is_conditional {
        Severity::Warning
    } else {
        Severity::Error
    };
    finding.at_most(limit).there(run.at())
}

/// The finding about a command that cannot succeed. It is an error if the script fails with it.
fn failing(rule: Rule, run: Run, message: &str) -> Finding {
    if run.decides_the_script() {
        return Finding::error(rule, format!("{message}, and the script fails with it"));
    }
    Finding::warning(rule, message)
}

/// One script for several systems asks which one it is on, so under a condition a command for
/// another system is only worth a note.
fn unless_guarded(run: Run, finding: Finding) -> Finding {
    if run.command.flow.is_conditional {
        finding.at_most(Severity::Note)
    } else {
        finding
    }
}
