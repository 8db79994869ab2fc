//! The rulebook holds every rule about a node, once. A rule sees a [`Node`], and never a preset or
//! a file format, so the same fault gets the same finding wherever it was typed.
//!
//! Each rule has a file with one [`Definition`], which lists its checks, examples and sources.
//! [`review`] runs the checks. `shared` has the words and helpers that several rules use, and
//! `checked_elsewhere` has the definitions of the rules whose checks are in other folders.

mod al2_idiom;
mod ami_too_old;
mod checked_elsewhere;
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
mod os_version;
mod overridden;
mod package_install;
mod pasted_character;
mod reboot;
mod second_bootstrap;
mod secret;
mod setting_lost;
mod shared;
mod shell_syntax;
mod split_arguments;
mod too_many_pods;
mod unexpanded;
mod unit_order;
mod unknown_instance_type;
mod unmet_need;
mod unsupported;
mod version_unknown;
mod wrong_disk;
mod wrong_order;
mod wrong_shell;

#[cfg(test)]
mod tests;

pub use definition::{Definition, Example, ExampleKind};
pub use shell_syntax::{AskBash, review as review_syntax};

use crate::finding::{Finding, Rule, remove_repeats_at_any_place};
use crate::node::{Invocation, Node};
use definition::Check;
use shared::point_at_command;

/// These are the rules whose checks look at a [`Node`].
const NODE_RULES: &[Definition] = &[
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
    unit_order::RULE,
    unknown_instance_type::RULE,
    unmet_need::RULE,
    unsupported::RULE,
    version_unknown::RULE,
    wrong_disk::RULE,
    wrong_order::RULE,
    wrong_shell::RULE,
];

/// Returns the definition of every rule, sorted by rule id.
pub fn definitions() -> Vec<&'static Definition> {
    let mut all: Vec<_> = NODE_RULES
        .iter()
        .chain(checked_elsewhere::definitions())
        .collect();
    all.sort_by_key(|definition| definition.rule.id());
    all
}

/// Looks up a rule's summary, explanation, examples and sources.
pub fn definition(rule: Rule) -> Option<&'static Definition> {
    definitions()
        .into_iter()
        .find(|definition| definition.rule == rule)
}

/// Runs every rule's checks on the node, and returns their findings. `ask_bash` decides which
/// scripts are also run through `bash -n`.
pub fn review(node: &Node, ask_bash: AskBash) -> Vec<Finding> {
    let mut findings = Vec::new();
    for check in NODE_RULES.iter().flat_map(|definition| definition.checks) {
        match check {
            Check::Node(check) => findings.extend(check(node)),
            Check::EachCommand(check) => findings.extend(check_each_command(node, *check)),
            Check::EachCommandReportedOnce(check) => {
                let mut with_repeats = check_each_command(node, *check);
                remove_repeats_at_any_place(&mut with_repeats);
                findings.extend(with_repeats);
            }
        }
    }

    findings.extend(review_syntax(node, ask_bash));
    findings
}

/// Runs `check` on each command in the user's scripts, and sets each finding's location to the
/// command that caused it.
fn check_each_command(
    node: &Node,
    check: fn(&Node, Invocation) -> Option<Finding>,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for invocation in node.invocations() {
        if let Some(finding) = check(node, invocation) {
            findings.push(point_at_command(invocation, finding));
        }
    }
    findings
}
