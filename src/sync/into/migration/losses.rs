//! Compares what a migrated group's nodes get with what they got before.

use std::collections::HashSet;

use super::current_os::scenarios_of;
use super::plan::GroupPlan;
use super::user_data::user_written_lines;
use crate::eks::kubelet::{LABELS, LABELS_IN_BOTTLEROCKET, TAINTS, TAINTS_IN_BOTTLEROCKET};
use crate::node::kubelet::{Setting, Via};
use crate::node::{Piece, PieceKind};
use crate::read::NodeGroup;
use crate::sync::into::meaning::{effective_settings, normalised_items_of};
use crate::syntax::{text, unknown};

/// A script that becomes a part of its own may gain these lines.
const OPENING_LINES: [&str; 2] = ["#!/bin/bash", "set -e"];

/// Fails if the kubelet of the `new` group lacks a setting that the user typed for the `old` one.
pub fn expect_the_same_kubelet_settings(old: &NodeGroup, new: &NodeGroup) -> Result<(), String> {
    let new_items = kubelet_items_of(new);

    for settings in scenarios_of(old).map(kubelet_settings) {
        for setting in effective_settings(&settings).filter(|setting| setting.is_user_written()) {
            // A value that is only resolved at deploy time or at boot cannot be compared.
            let mut known_items =
                normalised_items_of(setting).filter(|item| !unknown::has_placeholder(item));
            let loses_an_item =
                known_items.any(|item| !new_items.contains(&(setting.name.clone(), item)));
            if loses_an_item {
                return Err(format!(
                    "after the migration the kubelet would no longer get your `{}`; migrate the group by hand",
                    setting.name
                ));
            }
        }
    }
    Ok(())
}

/// Returns all that the group's kubelet gets under any of the conditions in its code, as pairs of a
/// setting's name and one item of its value. For example, each label is a pair of its own.
fn kubelet_items_of(group: &NodeGroup) -> HashSet<(String, String)> {
    let mut items = HashSet::new();
    for scenario in scenarios_of(group) {
        let settings = kubelet_settings(scenario);
        let bottlerocket_settings = scenario.user_data.of_kind(PieceKind::BottlerocketSettings);
        let labels_and_taints: Vec<_> = bottlerocket_settings
            .flat_map(bottlerocket_labels_and_taints)
            .collect();
        for setting in effective_settings(&settings).chain(&labels_and_taints) {
            items.extend(normalised_items_of(setting).map(|item| (setting.name.clone(), item)));
        }
    }
    items
}

/// Returns the kubelet's settings in one scenario of a group (its form under one outcome of its
/// conditions). If the OS or the AMI mode is not certain, the likeliest is assumed.
fn kubelet_settings(scenario: &NodeGroup) -> Vec<Setting> {
    let Some(&likeliest_pair) = scenario.possible_os_mode_pairs().first() else {
        return Vec::new();
    };
    scenario.kubelet_settings(likeliest_pair)
}

/// Returns the labels and the taints in Bottlerocket's `settings`, as the kubelet's flags
/// would give them.
fn bottlerocket_labels_and_taints(settings: &Piece) -> [Setting; 2] {
    let kubernetes = settings.spec_or_settings().key("kubernetes");
    let mut labels = Vec::new();
    for (key, value) in kubernetes.key(LABELS_IN_BOTTLEROCKET).entries() {
        labels.push(format!("{key}={}", value.str()));
    }
    let mut taints = Vec::new();
    for (key, values) in kubernetes.key(TAINTS_IN_BOTTLEROCKET).entries() {
        taints.extend(
            values
                .as_items()
                .iter()
                .map(|value| format!("{key}={}", value.str())),
        );
    }

    [
        Setting::of_text(LABELS, &labels.join(","), Via::Flag),
        Setting::of_text(TAINTS, &taints.join(","), Via::Flag),
    ]
}

/// Fails if the `new` group lacks a line that it should have, or runs one that the `old` did not.
pub fn expect_the_same_commands(
    old: &NodeGroup,
    new: &NodeGroup,
    plan: &GroupPlan,
) -> Result<(), String> {
    expect_no_lost_line(old, new, plan)?;

    // If the migration wrote user data for this group, new lines are expected.
    if plan.rewrites_scripts || !plan.expected_lines.is_empty() {
        return Ok(());
    }
    expect_no_gained_line(old, new)
}

/// Fails if the user data of the migrated group, `new`, lacks a line that the `plan` wrote for it,
/// or a line of the `old` group's scripts that was to stay.
fn expect_no_lost_line(old: &NodeGroup, new: &NodeGroup, plan: &GroupPlan) -> Result<(), String> {
    let old_lines =
        trimmed_user_written_lines(scenarios_of(old).flat_map(|old| &old.user_data.pieces));
    let all_new_lines: HashSet<_> = scenarios_of(new)
        .flat_map(|new| &new.user_data.pieces)
        .flat_map(|piece| piece.text.lines().map(str::trim))
        .collect();

    // A line with a reference in it is not looked for, since the new group has the reference's
    // value in its place.
    let mut expected: Vec<_> = plan.expected_lines.iter().map(|line| line.trim()).collect();
    expected.retain(|line| !line.is_empty() && !unknown::has_placeholder(line));
    if !plan.rewrites_scripts {
        expected.extend(old_lines.iter().map(String::as_str));
    }
    if let Some(lost) = expected.iter().find(|line| !all_new_lines.contains(*line)) {
        return Err(format!(
            "after the migration the nodes would no longer get the line `{}`; migrate the group by hand",
            text::excerpt(&unknown::restore_source_code(lost))
        ));
    }
    Ok(())
}

/// Fails if the user data of the migrated group, `new`, has a line that the user did not type for
/// the `old` one. Such a line comes from a shared default that the group did not use before.
fn expect_no_gained_line(old: &NodeGroup, new: &NodeGroup) -> Result<(), String> {
    let old_lines =
        trimmed_user_written_lines(scenarios_of(old).flat_map(|old| &old.user_data.pieces));
    let new_lines =
        trimmed_user_written_lines(scenarios_of(new).flat_map(|new| &new.user_data.pieces));
    // These lines were typed for the old group, but its tool left them out of the user data.
    let dropped_lines =
        trimmed_user_written_lines(scenarios_of(old).flat_map(|old| &old.dropped_inputs));
    let known: HashSet<_> = old_lines.iter().chain(&dropped_lines).collect();

    for line in &new_lines {
        // The migration itself may add `#!/bin/bash` and `set -e` to a script.
        let is_an_opening_line = OPENING_LINES.contains(&line.as_str());
        if !is_an_opening_line && !known.contains(line) {
            return Err(format!(
                "after the migration the nodes would start to run `{}`, which they would inherit from shared default user data; give each group its own user data",
                text::excerpt(&unknown::restore_source_code(line))
            ));
        }
    }
    Ok(())
}

/// Returns the lines that the user typed for these parts of user data, without their indent.
fn trimmed_user_written_lines<'a>(pieces: impl Iterator<Item = &'a Piece>) -> Vec<String> {
    let mut lines = Vec::new();
    for piece in pieces {
        let text = user_written_lines(&piece.text);
        for line in text.lines().map(str::trim) {
            // A line that is entirely a value filled in later, such as `${var.script}`, has no text
            // to compare.
            let is_only_a_placeholder = unknown::is_one_placeholder(line);
            if !line.is_empty() && !is_only_a_placeholder {
                lines.push(line.to_owned());
            }
        }
    }
    lines
}
