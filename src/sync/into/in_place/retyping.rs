//! Changes one field where it is typed, and proves by reading the result that nothing else changed.

use serde_json::Value;

use super::field_values::{FieldValues, items_of};
use super::snapshot::GroupSnapshot;
use super::text_edits::{self, EmptiedKeys, TextEdit};
use super::{collections, first_values, scripts};
use crate::preset::{FieldKind, FieldScope, Key};
use crate::sync::effect;

/// An import works these fields out from the scripts, so they may change with those.
const DERIVED_FROM_THE_SCRIPTS: [Key; 2] = [Key::Plain, Key::OnFailure];

/// Some tools demand these fields.
const SIZES: [Key; 3] = [Key::MinSize, Key::DesiredSize, Key::MaxSize];

/// Changes the field `key` to its value in `wanted` by editing only the text of that value, as from
/// `max_size = 3` to `max_size = 5`, and returns the group as it then reads. Nothing is saved.
///
/// `saved` is the group as it is on disk, and `current` also has the edits made so far. Returns
/// `None` if no such edit gives exactly this change. The caller then generates the field instead.
pub fn with_value_edited_in_place(
    saved: &GroupSnapshot,
    current: &GroupSnapshot,
    key: Key,
    wanted: &FieldValues,
) -> Option<GroupSnapshot> {
    // The cluster's name or version is displayed with the group, but the line that sets it belongs
    // to the whole cluster, so it is not edited for one group.
    if key.scope() == FieldScope::Cluster && current.is_left_to_the_file(key) {
        return None;
    }
    let edits = edits_for(current, key, wanted.get(key))?;
    let result = group_after_edits(saved, current, &edits, key, wanted)?;

    // If another group changed too, the edited line is a default that both inherit, such as a
    // shared `max_size`. Giving up makes the caller set the value on this group alone.
    let is_inherited =
        key.scope() == FieldScope::Group && changes_another_declaration(current, &result);
    if is_inherited {
        return None;
    }
    Some(result)
}

/// Makes the `edits` in memory, on top of those that lead from `saved` to `current`, and reads the
/// group again. Returns `None` unless the only change is that `key` has its `wanted` value.
fn group_after_edits(
    saved: &GroupSnapshot,
    current: &GroupSnapshot,
    edits: &[TextEdit],
    key: Key,
    wanted: &FieldValues,
) -> Option<GroupSnapshot> {
    let may_affect_other_files = edits.iter().any(|edit| {
        let line = edit.file.source.at(edit.span.start).line;
        current.file.may_be_shared(&edit.file, line)
    });

    // A key that the edits leave empty is first removed, and kept only if that fails.
    for emptied_keys in ways_to_treat_emptied_keys(edits) {
        let new_texts = text_edits::apply(edits, emptied_keys)?;
        if let Ok(result) = saved.with_texts(current, new_texts, may_affect_other_files)
            && has_only_this_change(current, &result, key, wanted)
        {
            return Some(result);
        }
    }
    None
}

/// Returns the ways to treat a key that the `edits` leave empty, such as `labels = {}`, in the
/// order to try them. Removing the key is tidier, so that comes first. Keeping it is the fallback,
/// because a group without the key may inherit another value.
fn ways_to_treat_emptied_keys(edits: &[TextEdit]) -> Vec<EmptiedKeys> {
    let mut attempts = vec![EmptiedKeys::Remove];
    // Only a removal can leave a key empty. Without one, a second attempt would give the same text.
    if edits.iter().any(TextEdit::is_a_removal) {
        attempts.push(EmptiedKeys::Keep);
    }
    attempts
}

/// Returns the edits that should turn the field `key` of the group into `wanted`.
///
/// Returns `None` if the old value cannot be found in the files, or the new one cannot be written
/// in its place.
fn edits_for(snapshot: &GroupSnapshot, key: Key, wanted: &Value) -> Option<Vec<TextEdit>> {
    let typed = snapshot.value_with_places(key);
    let old = snapshot.values.get(key);
    // A field that the group does not have yet has no text to edit, so it is added.
    if old.is_null() {
        return Some(vec![first_values::edit_that_adds_field(
            snapshot, key, wanted,
        )?]);
    }
    let is_typed_in_a_file = typed.is_set();
    if !is_typed_in_a_file {
        return None;
    }

    if matches!(key.kind(), FieldKind::Script | FieldKind::ScriptList) {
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
    let mut changed = before.values.fields_changed_in(&after.values).into_iter();
    let changes_another_field = changed.any(|other| {
        // A field that the file does not set may change, because a tool can derive its default from
        // the edited field, as eksctl does for the sizes.
        let is_a_default =
            has_the_tools_default(before, other) && has_the_tools_default(after, other);
        // An import works some fields out from the scripts, so they may follow an edited script.
        let is_derived = DERIVED_FROM_THE_SCRIPTS.contains(&other);
        other != key && !is_a_default && !is_derived
    });

    // Some lines of the group belong to no field. If their number changes, the edit has removed
    // one, or has written a line that the import does not understand.
    let keeps_the_other_lines = after.lines_not_shown.len() == before.lines_not_shown.len();

    has_the_wanted_value(after, key, wanted) && !changes_another_field && keeps_the_other_lines
}

/// Says whether the group has the `wanted` value in the field `key`.
///
/// A null in `wanted` means that the field is to be cleared. For a setting such as the disk size,
/// clearing removes the key from the user's file, and the group then has the tool's default.
fn has_the_wanted_value(snapshot: &GroupSnapshot, key: Key, wanted: &FieldValues) -> bool {
    let is_to_be_cleared = wanted.get(key).is_null();
    if is_to_be_cleared && snapshot.is_left_to_the_file(key) {
        // A node count that is still null has no default in this tool, so it cannot be cleared.
        let lacks_a_required_size = SIZES.contains(&key) && snapshot.values.get(key).is_null();
        return has_the_tools_default(snapshot, key) && !lacks_a_required_size;
    }
    snapshot.values.agrees_with(wanted, key)
}

/// Says whether the field is a setting that a preset leaves to the file, such as a size, and the
/// file does not set it either, so that the default of Terraform, eksctl or the like applies.
fn has_the_tools_default(snapshot: &GroupSnapshot, key: Key) -> bool {
    snapshot.is_left_to_the_file(key) && !snapshot.value_with_places(key).is_set()
}

/// Says whether the edits between `before` and `after` change a group of the file that is declared
/// on another line than the edited group. Groups that share its declaration, as those of one
/// `for_each` may, do not count, since they are edited in the same lines.
fn changes_another_declaration(before: &GroupSnapshot, after: &GroupSnapshot) -> bool {
    let mut pairs = before
        .file
        .contents
        .groups
        .iter()
        .zip(&after.file.contents.groups);
    pairs.any(|(old, new)| old.at != before.group().at && !effect::differences(old, new).is_empty())
}
