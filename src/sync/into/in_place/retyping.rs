//! Changes one field where it is typed, and proves by reading the result that nothing else changed.

use serde_json::Value;

use super::field_values::{FieldValues, items_of};
use super::snapshot::GroupSnapshot;
use super::text_edits::{self, Pruning, TextEdit};
use super::{collections, first_values, scripts};
use crate::preset::{FieldKind, Key, Scope};
use crate::sync::effect;

/// An import works these fields out from the scripts, so they may change with those.
const DERIVED_FROM_THE_SCRIPTS: [Key; 2] = [Key::Plain, Key::OnFailure];

/// Some tools demand these fields.
const SIZES: [Key; 3] = [Key::MinSize, Key::DesiredSize, Key::MaxSize];

/// Returns the `current` group with the `wanted` value typed into the field `key`, or `None` if that
/// cannot be done exactly. `saved` is the group as its files have it.
pub fn retype(
    saved: &GroupSnapshot,
    current: &GroupSnapshot,
    key: Key,
    wanted: &FieldValues,
) -> Option<GroupSnapshot> {
    // The cluster's name or version in a file is not this group's to change.
    if key.scope() == Scope::Cluster && current.is_only_shown(key) {
        return None;
    }
    let edits = edits_for(current, key, wanted.get(key))?;
    let are_shared = edits.iter().any(|edit| {
        let line = edit.file.source.at(edit.span.start).line;
        current.file.may_be_shared(&edit.file, line)
    });

    // A key that is left empty is removed too, unless the group would then inherit another value.
    let mut attempts = vec![Pruning::RemovesEmptyKeys];
    if edits.iter().any(TextEdit::is_a_removal) {
        attempts.push(Pruning::KeepsEmptyKeys);
    }
    for pruning in attempts {
        let new_texts = text_edits::apply(&edits, pruning)?;
        if let Ok(result) = saved.with_texts(current, new_texts, are_shared)
            && has_only_this_change(current, &result, key, wanted)
        {
            // A size that several groups inherit is better overridden in this one.
            let is_inherited =
                key.scope() == Scope::Group && changes_another_declaration(current, &result);
            return (!is_inherited).then_some(result);
        }
    }
    None
}

/// Returns the edits that should turn the field `key` of the group into `wanted`.
fn edits_for(snapshot: &GroupSnapshot, key: Key, wanted: &Value) -> Option<Vec<TextEdit>> {
    let typed = snapshot.places_of(key);
    let old = snapshot.values.get(key);
    if old.is_null() {
        return Some(vec![first_values::edit(snapshot, key, wanted)?]);
    }
    if !typed.is_set() {
        return None;
    }

    if matches!(key.kind(), FieldKind::Script | FieldKind::Parts) {
        return scripts::edits(snapshot, typed.as_items(), items_of(old), items_of(wanted));
    }
    collections::edits(snapshot, key, &typed, old, wanted)
}

/// Says whether the group `after` has the `wanted` value in the field `key`, and in every other
/// field what it had `before`.
fn has_only_this_change(
    before: &GroupSnapshot,
    after: &GroupSnapshot,
    key: Key,
    wanted: &FieldValues,
) -> bool {
    let is_left_to_the_tool = wanted.get(key).is_null()
        && has_the_tools_default(after, key)
        && !(SIZES.contains(&key) && after.values.get(key).is_null());
    let has_the_value = if wanted.get(key).is_null() && after.is_only_shown(key) {
        is_left_to_the_tool
    } else {
        after.values.agrees_with(wanted, key)
    };

    let mut others = before.values.fields_changed_in(&after.values);
    others.retain(|other| *other != key && !DERIVED_FROM_THE_SCRIPTS.contains(other));
    // One default of a tool may follow another key, as eksctl's sizes do.
    others.retain(|other| {
        !(has_the_tools_default(before, *other) && has_the_tools_default(after, *other))
    });

    has_the_value
        && others.is_empty()
        && after.lines_not_shown.len() == before.lines_not_shown.len()
}

/// Says whether the field is one of the group's own keys, and the file does not set it.
fn has_the_tools_default(snapshot: &GroupSnapshot, key: Key) -> bool {
    snapshot.is_only_shown(key) && !snapshot.places_of(key).is_set()
}

/// Says whether a group that is declared elsewhere in the file differs between two readings.
fn changes_another_declaration(before: &GroupSnapshot, after: &GroupSnapshot) -> bool {
    let mut pairs = before
        .file
        .contents
        .groups
        .iter()
        .zip(&after.file.contents.groups);
    pairs.any(|(old, new)| old.at != before.group().at && !effect::differences(old, new).is_empty())
}
