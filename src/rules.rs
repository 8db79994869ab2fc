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
mod shared;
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

use crate::finding::{Finding, Rule, keep_first_place};
use crate::node::Node;
use definition::Check;
use shared::blame;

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
