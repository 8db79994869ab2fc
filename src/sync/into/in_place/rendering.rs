//! Writes the changed fields that cannot be retyped, by rendering their keys as `sync` does.

use std::collections::HashSet;

use super::field_values::{FieldValues, copy_field};
use super::snapshot::GroupSnapshot;
use crate::finding::{Finding, Rule, message};
use crate::preset::{Destination, Document, FieldScope, Key};
use crate::sync::into::additions::without;
use crate::sync::into::meaning::{self, LostLine};
use crate::sync::into::{PlannedSections, plan_in};
use crate::sync::{FileChange, GroupChange, WriteOptions, WriteRequest};
use crate::syntax::source::{LineId, Place};

/// Returns the preset imported from the group, with the values that `edited` has in the fields
/// `keys`.
///
/// If the group takes a field from a local or a template, the preset gets only the items that the
/// operator added. Fails if the operator changed such a field in any other way, or if it is a
/// script.
pub fn imported_preset_with_changes(
    snapshot: &GroupSnapshot,
    edited: &Document,
    keys: &[Key],
) -> Result<Document, Finding> {
    let imported_values = FieldValues::of(&snapshot.imported_preset);
    let mut document = snapshot.imported_preset.clone();

    for &key in keys {
        // The operator is shown what comes from a local or a template too, but the imported preset
        // does not have that.
        let comes_from_elsewhere = !snapshot.is_left_to_the_file(key)
            && !snapshot.values.agrees_with(&imported_values, key);
        if !comes_from_elsewhere {
            copy_field(edited, &mut document, key);
            continue;
        }

        // Only what the operator added goes into the preset, since the rest would apply twice.
        let shown = snapshot.document.field_json(key);
        let can_be_added_to = !key.holds_scripts() && imported_values.get(key).is_null();
        match without(&edited.field_json(key), &shown) {
            Some(added) if can_be_added_to => document.set_data(key, &added),
            _ => return Err(by_hand_error(snapshot, key)),
        }
    }
    Ok(document)
}

/// Plans the write that gives the group the values of `edited` in the fields `keys`. Records in
/// `change` the export of that write, with any errors, and whether the write needs `--force`.
pub fn plan_generated_fields(
    snapshot: &GroupSnapshot,
    edited: &Document,
    keys: &[Key],
    options: &WriteOptions,
    change: &mut GroupChange,
) -> Result<FileChange, Finding> {
    let mut document = imported_preset_with_changes(snapshot, edited, keys)?;
    let mut rendered = plan_preset(snapshot, &document, keys, options);

    // A forced write may drop the group's reference to a template or a local, and so lose the
    // values that come from there. To keep them, they are copied into the preset for a second plan.
    if needs_force(&rendered) {
        copy_fields_from_elsewhere(snapshot, edited, &mut document);
        let second_plan = plan_preset(snapshot, &document, keys, options);
        // The second plan is used only if it is still refused. With the copies the write may seem
        // to lose nothing, and would then go ahead without the operator being asked.
        if second_plan.has_errors() {
            rendered = second_plan;
        }
    }

    if let Some(group) = rendered.groups.pop() {
        change.export = group.export;
        change.needs_force = group.needs_force;
    }
    advise_editing_by_hand(snapshot, &mut change.export.findings);
    Ok(rendered)
}

/// Copies from `edited` into `preset` each field that the group takes from a local or a template.
/// The operator is shown such a value, but the preset imported from the group does not have it.
fn copy_fields_from_elsewhere(snapshot: &GroupSnapshot, edited: &Document, preset: &mut Document) {
    for key in FieldValues::of(&snapshot.imported_preset).fields_changed_in(&snapshot.values) {
        if !snapshot.is_left_to_the_file(key) {
            copy_field(edited, preset, key);
        }
    }
}

/// Rewords each error about a field that nodesmith does not write into this group
/// ([`Rule::UpToYou`]), so that it advises editing the file by hand. The original error advises
/// removing the field from the preset, but an operator who edits a group in place has no preset.
fn advise_editing_by_hand(snapshot: &GroupSnapshot, findings: &mut [Finding]) {
    for finding in findings {
        if finding.is_error()
            && finding.rule == Rule::UpToYou
            && let Some(key) = finding.key().and_then(Key::containing)
        {
            *finding = by_hand_error(snapshot, key);
        }
    }
}

fn needs_force(change: &FileChange) -> bool {
    change.groups.iter().any(|group| group.needs_force)
}

/// Plans the write of the preset `document`, in which the operator has changed the fields `keys`.
fn plan_preset(
    snapshot: &GroupSnapshot,
    document: &Document,
    keys: &[Key],
    options: &WriteOptions,
) -> FileChange {
    let destination = Destination::GroupInFile {
        file: snapshot.file.main.path.clone(),
        group: Some(snapshot.imported_preset.field_text(Key::IntoGroup)),
    };
    let request = WriteRequest {
        // The preset is not saved, so nothing would keep the lines between markers up to date.
        leaves_no_marker: true,
        lines_approved_for_replacing: lines_removable_without_force(snapshot, keys),
        ..WriteRequest::new(document.clone(), destination)
    };
    plan_in(
        &snapshot.file,
        &[request],
        options,
        &mut PlannedSections::default(),
    )
}

/// Returns the lines of the group that a write may remove without `--force`, because the operator
/// has changed the fields that they hold (`changed_keys`).
///
/// A line is left out if it also holds something that a preset cannot keep, since the operator did
/// not ask to lose that.
fn lines_removable_without_force(
    snapshot: &GroupSnapshot,
    changed_keys: &[Key],
) -> HashSet<LineId> {
    let mut lines = HashSet::new();
    for &key in changed_keys {
        if !snapshot.values.get(key).is_null() {
            lines.extend(
                snapshot
                    .value_with_places(key)
                    .places()
                    .iter()
                    .map(Place::line_id),
            );
        }
    }

    for lost in lines_lost_by_importing(snapshot) {
        lines.remove(&lost.at.line_id());
    }
    lines
}

/// Returns the lines of the group's user data that the preset imported from it would drop or run
/// differently, even with none of the operator's changes in that preset.
fn lines_lost_by_importing(snapshot: &GroupSnapshot) -> Vec<LostLine> {
    // `lost_lines` compares the group's user data with the preset, which is the check wanted here.
    // It also compares the kubelet's settings before and after a write. Nothing is written here, so
    // the same group is passed for both.
    meaning::lost_lines(
        snapshot.group(),
        &snapshot.unresolved_group,
        snapshot.group(),
        &snapshot.imported_preset,
    )
}

/// Fails if one of the fields `keys` is the same `after` the write as `before` it, although it
/// should now have its `wanted` value. This can happen when the operator removes a value, because
/// writing a preset leaves alone what the preset does not set.
pub fn expect_changes_took_effect(
    before: &GroupSnapshot,
    after: &GroupSnapshot,
    wanted: &FieldValues,
    keys: &[Key],
) -> Result<(), Finding> {
    for &key in keys {
        let is_unchanged = after.values.agrees_with(&before.values, key);
        if is_unchanged && must_show_in_its_field(before, key, wanted) {
            return Err(by_hand_error(before, key));
        }
    }
    Ok(())
}

/// Says whether the change of the field `key` to its `wanted` value has to show in that same field
/// when the group is read back after the write. `before` is the group without the change.
fn must_show_in_its_field(before: &GroupSnapshot, key: Key, wanted: &FieldValues) -> bool {
    let old_value = before.values.get(key);
    match key.scope() {
        // Such a field describes the preset, and is not in the group's file.
        FieldScope::Meta => false,
        // A setting that the group already had has to show, and so does one that only the file
        // holds, such as a size. Any other new setting may be read back in another field.
        FieldScope::Cluster | FieldScope::Group => {
            !old_value.is_null() || before.is_left_to_the_file(key)
        }
        // What is only added, such as a kubelet flag, may be read back in another field.
        FieldScope::Node if key.table() == "bootstrap" => {
            let only_adds = without(wanted.get(key), old_value).is_some();
            !only_adds
        }
        // These are the commands, recipes and set-up blocks. A change, such as to an option of a
        // script, may show only in the text of the scripts.
        FieldScope::Node => false,
    }
}

/// Returns the error for a change of the field `key` that only the operator can make.
fn by_hand_error(snapshot: &GroupSnapshot, key: Key) -> Finding {
    let typed_at = snapshot.value_with_places(key).places().into_iter().next();
    let place = typed_at.or_else(|| snapshot.group().at.clone());
    let location = match &place {
        Some(place) => place.to_string(),
        None => snapshot.file.name().to_owned(),
    };

    let message = message![
        "nodesmith cannot make this change to ",
        key,
        " in your file"
    ];
    Finding::error(Rule::Unsupported, message)
        .help(format!(
            "undo this change in nodesmith, and make it by hand in {location}"
        ))
        .at_place(place)
}
