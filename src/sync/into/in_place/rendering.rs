//! Writes the changed fields that cannot be retyped, by rendering their keys as `sync` does.

use std::collections::HashSet;

use super::field_values::{FieldValues, copy_field};
use super::snapshot::GroupSnapshot;
use crate::finding::{Finding, Rule, message};
use crate::preset::{Destination, Document, Key, Scope};
use crate::sync::into::additions::without;
use crate::sync::into::{PlannedSections, meaning, plan_in};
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
        let shown = snapshot.document.data(key);
        let can_be_added_to = !key.holds_scripts() && imported_values.get(key).is_null();
        match without(&edited.data(key), &shown) {
            Some(added) if can_be_added_to => document.set_data(key, &added),
            _ => return Err(by_hand_error(snapshot, key)),
        }
    }
    Ok(document)
}

/// Plans the write that gives the group the values of `edited` in the fields `keys`, and moves its
/// export and its errors into `change`.
pub fn render(
    snapshot: &GroupSnapshot,
    edited: &Document,
    keys: &[Key],
    options: &WriteOptions,
    change: &mut GroupChange,
) -> Result<FileChange, Finding> {
    let mut document = imported_preset_with_changes(snapshot, edited, keys)?;
    let mut rendered = plan_preset(snapshot, &document, keys, options);

    // A forced write may drop the reference to a template or a local. So it is planned again with
    // the values that came from there copied into the preset.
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

/// Replaces each error about a field that is left to the operator with one that advises editing the
/// file by hand. The original advises removing the field from the preset, but an edit in place has
/// no preset.
fn advise_editing_by_hand(snapshot: &GroupSnapshot, findings: &mut [Finding]) {
    for finding in findings {
        if finding.is_error()
            && finding.rule == Rule::UpToYou
            && let Some(key) = finding.key().and_then(Key::holding)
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
    let destination = Destination::Into {
        file: snapshot.file.main.path.clone(),
        group: Some(snapshot.imported_preset.text(Key::IntoGroup)),
    };
    let request = WriteRequest {
        // The preset is not saved, so nothing would keep the lines between markers up to date.
        leaves_no_marker: true,
        lines_given_up: lines_given_up(snapshot, keys),
        ..WriteRequest::new(document.clone(), destination)
    };
    plan_in(
        &snapshot.file,
        &[request],
        options,
        &mut PlannedSections::default(),
    )
}

/// Returns the lines that the write may remove without `--force`: those that hold the fields
/// `keys`, which the operator has seen and changed. A line that also holds something that the
/// operator is not shown is left out.
fn lines_given_up(snapshot: &GroupSnapshot, keys: &[Key]) -> HashSet<LineId> {
    let mut lines = HashSet::new();
    for &key in keys {
        if !snapshot.values.get(key).is_null() {
            lines.extend(snapshot.places_of(key).places().iter().map(Place::line_id));
        }
    }

    // A line holds something that is not shown if even the unedited preset would lose it.
    let before = snapshot.group();
    let after_no_change = before;
    for lost in meaning::lost_lines(
        before,
        &snapshot.typed,
        after_no_change,
        &snapshot.imported_preset,
    ) {
        lines.remove(&lost.at.line_id());
    }
    lines
}

/// Fails if the group still has, in one of the fields `keys`, a value that the operator has changed
/// or removed. A preset leaves alone what it does not set, so rendering one may not be enough.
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
        Scope::Meta => false,
        // A setting that is new may be read back in another field, unless it is one that only the
        // file holds, such as a size.
        Scope::Cluster | Scope::Group => before.is_left_to_the_file(key) || !old_value.is_null(),
        // What is only added, such as a kubelet flag, may be read back in another field.
        Scope::Node if key.table() == "bootstrap" => {
            let only_adds = without(wanted.get(key), old_value).is_some();
            !only_adds
        }
        // This covers the options of a script, which show only in the script's text.
        Scope::Node => false,
    }
}

/// Returns the error for a change of the field `key` that only the operator can make.
fn by_hand_error(snapshot: &GroupSnapshot, key: Key) -> Finding {
    let typed_at = snapshot.places_of(key).places().into_iter().next();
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
            "undo the change in the preset, and make it by hand in {location}"
        ))
        .at_place(place)
}
