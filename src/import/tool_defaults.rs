//! What each tool gives a group that states nothing. An import writes these down, so that the
//! preset's own defaults do not change the nodes.

use std::collections::BTreeMap;

use serde_json::Value;

use super::draft::PresetBuilder;
use crate::finding::{Finding, Message, Rule, message};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::syntax::tree::Tree;
use crate::tools::Tool;

type Defaults = BTreeMap<Key, Value>;

pub fn import(draft: &mut PresetBuilder, group: &NodeGroup) {
    if group.tool.is_raw() {
        return;
    }
    let mut defaults = of_tool(draft, group);
    defaults.retain(|field, _| !is_given(draft, *field));

    if draft.is_of_our_export {
        // Our exports state every other value, but eksctl has no key for its own hop limit.
        if let Some(limit) = defaults.get(&Key::ImdsHopLimit) {
            draft.put(Key::ImdsHopLimit, Tree::from_json(limit, &None));
        }
        return;
    }

    remove_those_that_do_not_hold(&mut defaults, draft, group);
    tell_what_is_ours(draft, &defaults);
    if defaults.is_empty() {
        return;
    }

    for (field, value) in &defaults {
        draft.put(*field, Tree::from_json(value, &None));
    }
    let message = message![
        "the file relied on its tool's defaults, which the preset now states in ",
        Message::join(defaults.keys().copied(), ", ")
    ];
    let help = "remove a key to get nodesmith's default";
    draft
        .findings
        .push(Finding::note(Rule::Advice, message).help(help));
}

fn of_tool(draft: &PresetBuilder, group: &NodeGroup) -> Defaults {
    let circumstances = group.circumstances((draft.os, draft.mode));
    let mut defaults = Defaults::new();
    for key in Tool::of(group.tool).keys() {
        if let Some(field) = key.field
            && let Some(default) = key.default_in(&circumstances)
        {
            defaults.insert(field, default);
        }
    }
    defaults
}

fn remove_those_that_do_not_hold(
    defaults: &mut Defaults,
    draft: &PresetBuilder,
    group: &NodeGroup,
) {
    for key in Tool::of(group.tool).keys() {
        if group.written_value(key.path).is_set() {
            defaults.retain(|field, _| !key.overrides_defaults.contains(field));
        }
    }

    // Each tool's default is a plain x86 instance, which would not fit any other AMI.
    if is_given(draft, Key::Architecture) || is_given(draft, Key::Variant) {
        defaults.remove(&Key::InstanceTypes);
    }
}

fn is_given(draft: &PresetBuilder, key: Key) -> bool {
    draft.get(key).is_set() || draft.is_unresolved(key)
}

/// Says where the export's own default applies, because the tool's cannot be known.
fn tell_what_is_ours(draft: &mut PresetBuilder, defaults: &Defaults) {
    let mut open = Vec::new();
    for key in [Key::DiskSize, Key::ImdsHopLimit] {
        if !defaults.contains_key(&key) && !is_given(draft, key) {
            open.push(key);
        }
    }
    if !open.is_empty() {
        let message = message![
            "the file does not show what its nodes have for ",
            Message::join(open, " or "),
            ", so nodesmith's default applies"
        ];
        let help = "look at a running node, and set that in the preset";
        draft
            .findings
            .push(Finding::note(Rule::Undecided, message).help(help));
    }
}
