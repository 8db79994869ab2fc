//! Writes down the defaults that a tool gave a group which states nothing, so that the
//! preset's own defaults do not change the nodes.

use std::collections::BTreeMap;

use serde_json::Value;

use super::builder::PresetBuilder;
use crate::finding::{Finding, Message, Rule, message};
use crate::preset::Key;
use crate::read::{Cell, NodeGroup};
use crate::syntax::tree::Tree;
use crate::tools::ToolKeyTable;

type Defaults = BTreeMap<Key, Value>;

/// Writes the defaults of the group's tool (eksctl, Karpenter, ...) into each preset field that the
/// group leaves unset, and adds a note. Otherwise nodesmith's own defaults would change the nodes.
pub fn import(builder: &mut PresetBuilder, group: &NodeGroup) {
    // Plain user data has no tool, and so no defaults.
    if group.tool.is_raw_user_data() {
        return;
    }
    let mut defaults = defaults_of_tool(builder, group);
    defaults.retain(|field, _| !is_given(builder, *field));

    if builder.source_is_our_export {
        // A file that nodesmith exported states each value, so it needs no defaults. The exception
        // is the IMDS hop limit, because eksctl has no key with which to state its default.
        if let Some(limit) = defaults.get(&Key::ImdsHopLimit) {
            builder.put(Key::ImdsHopLimit, Tree::from_json(limit, &None));
        }
        return;
    }

    remove_overridden_defaults(&mut defaults, builder, group);
    note_unknown_defaults(builder, &defaults);
    if !defaults.is_empty() {
        put_defaults(builder, &defaults);
    }
}

/// Writes a tool's `defaults` into the preset, and adds a note that lists their fields.
fn put_defaults(builder: &mut PresetBuilder, defaults: &Defaults) {
    for (field, value) in defaults {
        builder.put(*field, Tree::from_json(value, &None));
    }
    let message = message![
        "the imported file left some settings to the defaults of the tool that deploys it; to keep the nodes the same, the preset now sets ",
        Message::join(defaults.keys().copied(), ", ")
    ];
    let help = "to use nodesmith's default for a setting, remove that setting from the preset";
    builder
        .findings
        .push(Finding::note(Rule::Advice, message).help(help));
}

/// Returns the defaults of the group's tool, for this group, by the preset field that each one
/// fills.
fn defaults_of_tool(builder: &PresetBuilder, group: &NodeGroup) -> Defaults {
    let facts = group.facts_for_tool_defaults(Cell {
        os: builder.os,
        mode: builder.mode,
    });
    let mut defaults = Defaults::new();
    for key in ToolKeyTable::of(group.tool).keys() {
        if let Some(field) = key.field
            && let Some(default) = key.default_in(&facts)
        {
            defaults.insert(field, default);
        }
    }
    defaults
}

/// Removes the defaults that do not apply because of something else that the group sets.
fn remove_overridden_defaults(defaults: &mut Defaults, builder: &PresetBuilder, group: &NodeGroup) {
    for key in ToolKeyTable::of(group.tool).keys() {
        if group.written_value(key.path).is_set() {
            defaults.retain(|field, _| !key.overrides_defaults.contains(field));
        }
    }

    // Each tool's default is a plain x86 instance, which would not fit any other AMI.
    if is_given(builder, Key::Architecture) || is_given(builder, Key::Variant) {
        defaults.remove(&Key::InstanceTypes);
    }
}

/// Says whether the input file sets the field, even if only to a deploy-time value such as `var.x`.
fn is_given(builder: &PresetBuilder, key: Key) -> bool {
    builder.get(key).is_set() || builder.is_unresolved(key)
}

/// Adds a note if the disk size or the IMDS hop limit is neither set in the input file nor among
/// the tool's `defaults`. nodesmith's default then applies, and may differ from what the nodes
/// have.
fn note_unknown_defaults(builder: &mut PresetBuilder, defaults: &Defaults) {
    let mut unknown_fields = Vec::new();
    for key in [Key::DiskSize, Key::ImdsHopLimit] {
        if !defaults.contains_key(&key) && !is_given(builder, key) {
            unknown_fields.push(key);
        }
    }

    if !unknown_fields.is_empty() {
        let message = message![
            "the imported file does not show which value its nodes use for ",
            Message::join(unknown_fields, " or "),
            ", so nodesmith's default applies"
        ];
        let help =
            "look up the setting's value on a running node, and put that value in the preset";
        builder
            .findings
            .push(Finding::note(Rule::Undecided, message).help(help));
    }
}
