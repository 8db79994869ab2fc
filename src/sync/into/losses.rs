//! Finds what a write would remove from a group without putting the same thing in its place.
//!
//! The comments of the file are never lost, since `splice` keeps them.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use serde_json::Value;

use super::block::{GroupBlock, KeyInFile};
use super::meaning::{self, LossCause, LostLine};
use super::text_file::TextFile;
use super::user_file::UserFile;
use super::{Edit, keys, sections};
use crate::eks::Target;
use crate::finding::{Finding, Remedy, Rule, message};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::sync::loss;
use crate::syntax::source::Place;
use crate::syntax::tree::Tree;
use crate::syntax::{json, text};
use crate::system::files;
use crate::tools::ToolKeyTable;

/// A group may inherit these fields from shared defaults, an anchor or a local.
const INHERITABLE_FIELDS: [Key; 6] = [
    Key::Labels,
    Key::Taints,
    Key::MaxPods,
    Key::ClusterDnsIp,
    Key::KubeletArgs,
    Key::KubeletConfig,
];

/// Returns an error for each thing in the user's file that the edit would remove or override, such
/// as a hand edit, a variable or a command. `new_file` and `new` are the file and the group after
/// the edit.
pub fn find(file: &UserFile, edit: &Edit, new_file: &UserFile, new: &NodeGroup) -> Vec<Finding> {
    let sections = edit.sections.edits.iter();
    let mut losses: Vec<_> = sections
        .filter_map(|section| section.overwrite_error.clone())
        .collect();
    // Every other loss comes from writing keys, so an edit that writes none has no more.
    if edit.keys_are_current || edit.keys_are_written_by_another {
        return losses;
    }
    losses.extend(overwritten_text_error(edit));
    losses.extend(edited_section_errors(file, edit));

    // Losing a reference also loses the values behind it, so further errors would only repeat this.
    let references = lost_reference_errors(edit, &new_file.block(new).unwrap_or_default());
    if !references.is_empty() {
        if edit.has_no_room_for_additions {
            losses.push(no_room_error(edit.group));
        }
        losses.extend(references);
        return losses;
    }

    losses.extend(overridden_inheritance_error(edit, new));
    losses.extend(changed_value_errors(edit, new));
    losses.extend(lost_meaning_errors(file, edit, new));
    losses
}

/// Returns an error if the edit would overwrite text between `# BEGIN nodesmith` and
/// `# END nodesmith` that this preset did not write, such as a hand edit.
fn overwritten_text_error(edit: &Edit) -> Option<Finding> {
    let Edit { block, .. } = edit;
    let old = block.text_between_markers()?;
    let new = block.normalised_content(&edit.new_generated_lines);
    if old == new {
        return None;
    }

    let first_line = block.lines_between_markers()?.start;
    let mut removed = Vec::new();
    for offset in loss::removed_lines(&old, &new) {
        removed.push(block.file.place_of_line(first_line + offset));
    }
    // A comment is moved above the markers, so it is not lost.
    removed.retain(|place| !is_blank_or_a_comment(place, block));

    let subject = format!("nodesmith's section of the group {}", edit.group.name);
    let finding = loss::overwrite_error(&subject, edit.author.as_ref()?, &removed)?;
    // With no removed line to point at, the error points at the BEGIN comment.
    if removed.is_empty() {
        let begin_marker = block.file.place_of_line(first_line - 1);
        return Some(finding.at_place(Some(begin_marker)));
    }
    Some(finding)
}

/// Returns whether the line of `block` at `place` holds nothing, or only a comment.
fn is_blank_or_a_comment(place: &Place, block: &GroupBlock) -> bool {
    let text = place.text().trim();
    let mut comments = block.comments.iter();
    text.is_empty() || comments.any(|comment| comment.line == place.line && comment.text == text)
}

/// Returns the error which explains why a preset that only adds to `group` would replace its user
/// data.
fn no_room_error(group: &NodeGroup) -> Finding {
    let mut places = group
        .user_data
        .pieces
        .iter()
        .flat_map(|piece| piece.text.places());
    let message = "nodesmith cannot add the preset's commands, because this group's user data is not plain text that it can edit; the user data may be computed, encoded, on one line, set by a variable, or in a file shared with other folders";
    let help = "move the user data into a heredoc, or into a file in the group's folder that templatefile() loads; or add the preset's commands to the user data by hand";
    Finding::error(Rule::Conflict, message)
        .help(help)
        .at_place(places.next().or(group.at.as_ref()).cloned())
}

/// Returns an error for each section (generated text inside hand-written user data) that was edited
/// by hand or written by another preset, and that `edit` removes by replacing all of the user data.
/// Returns none for an edit that only adds, since each of its section edits has its own
/// `overwrite_error`.
fn edited_section_errors(file: &UserFile, edit: &Edit) -> Vec<Finding> {
    if edit.only_adds {
        return Vec::new();
    }
    let sections = sections::find(file, edit.group);
    let new_content = "";
    let losses = sections
        .iter()
        .map(|section| section.error_if_lines_are_lost(new_content, &edit.document.origin));
    losses.flatten().collect()
}

/// Returns the group before the edit, in the form to compare with the preset. That is its
/// hand-written part with references such as `var.env` unresolved, as a preset has them too. If
/// that form hides some of the user data, the group with its resolved values is returned instead.
fn group_to_compare(file: &UserFile, edit: &Edit) -> NodeGroup {
    let group = edit.group;
    let has_generated_text =
        edit.block.generated_lines.is_some() || !sections::find(file, group).is_empty();
    let Some(handwritten) = file.handwritten_part_of(group) else {
        return group.clone();
    };

    // A piece is one script or document. If the hand-written form has fewer, a reference hides
    // some, unless the missing ones may be those that nodesmith generated.
    let piece_count = handwritten.user_data.pieces.len();
    let shows_every_piece =
        piece_count == group.user_data.pieces.len() || (has_generated_text && piece_count > 0);
    if handwritten.unread.is_none() && shows_every_piece {
        handwritten
    } else {
        group.clone()
    }
}

/// Returns an error for each replaced hand-written key that uses a reference, such as `var.env`,
/// which no generated key uses. Writing out today's value would not keep the reference.
fn lost_reference_errors(edit: &Edit, new_block: &GroupBlock) -> Vec<Finding> {
    let generated_entries = new_block
        .entries
        .iter()
        .filter(|entry| edit.keys.has(&entry.key));
    let kept: HashSet<_> = generated_entries
        .flat_map(|entry| &entry.references)
        .collect();

    let mut losses = Vec::new();
    for entry in &edit.keys.replaced_entries {
        let mut lost: Vec<_> = entry
            .references
            .iter()
            .filter(|name| !kept.contains(name))
            .collect();
        lost.sort();
        lost.dedup();
        if lost.is_empty() {
            continue;
        }

        let lines = lines_showing(&lost, &edit.block.file, entry);
        // It is no loss if the operator has changed the values on these lines on purpose.
        if lines.iter().all(|line| is_changed_on_purpose(edit, line)) {
            continue;
        }

        losses.push(error_naming_references(entry, lost, &lines));
    }
    losses
}

/// Returns the error for a write that would remove the `lost` references from the hand-written
/// `entry`. It lists the `lines` that have them.
fn error_naming_references(entry: &KeyInFile, lost: Vec<&String>, lines: &[Place]) -> Finding {
    let headline = format!(
        "`{}` refers to {}, but the preset does not, so writing would remove these lines",
        entry.key,
        text::join(lost, ", ")
    );
    let help = message![
        "keep the reference in the preset as `{ expr = \"…\" }`, make this change in the file by hand, or ",
        Remedy::Force,
        " to remove the reference"
    ];
    loss::error_listing_lines(&headline, lines, help)
}

/// Returns the lines of `entry` that show one of the `references`, or all its lines if none does.
fn lines_showing(references: &[&String], file: &TextFile, entry: &KeyInFile) -> Vec<Place> {
    // A call is recorded as `file()`, so it is searched for as `file(`.
    let shows_a_reference = |place: &Place| {
        references
            .iter()
            .any(|name| place.text().contains(name.trim_end_matches(')')))
    };

    let mut lines = lines_of(file, entry);
    if lines.iter().any(shows_a_reference) {
        lines.retain(shows_a_reference);
    }
    lines
}

/// Returns an error if a newly generated key would override user data, labels, taints or kubelet
/// settings that the group inherits, such as from the module's defaults. The group would then no
/// longer follow a change there.
fn overridden_inheritance_error(edit: &Edit, new: &NodeGroup) -> Option<Finding> {
    let Edit { block, keys, .. } = edit;
    let adds_a_key = keys.names.iter().any(|name| !block.has_key(name));
    if !adds_a_key {
        return None;
    }

    let hidden = first_overridden_line(edit, new)?;

    // The line is not shown, since it may be in a file of secrets.
    let file_name = files::for_display(Path::new(&hidden.file.name));
    let message = format!(
        "the group inherits user data, labels or taints from {}, line {}, and the keys that nodesmith writes would override them",
        file_name.display(),
        hidden.line + 1
    );
    let help = message![
        "copy the values that the group inherits into the group itself first, or ",
        Remedy::Force,
        " to override them"
    ];
    Some(
        Finding::error(Rule::Conflict, message)
            .help(help)
            .at_place(edit.group.at.clone()),
    )
}

/// Returns the first line that the edited group inherits, as from shared defaults, and that
/// configures its nodes today but no longer does after the write. `new` is the group after the
/// write.
fn first_overridden_line(edit: &Edit, new: &NodeGroup) -> Option<Place> {
    // The write moves lines, so a line is recognised by its file and its text.
    let file_and_text = |place: &Place| (place.file.name.clone(), place.text().to_owned());
    let still_there: HashSet<_> = lines_that_configure_nodes(new)
        .iter()
        .map(file_and_text)
        .collect();

    let block = &edit.block;
    for place in lines_that_configure_nodes(edit.group) {
        let line = block.file.line_of(&place);
        let is_in_the_group = line.is_some_and(|line| block.lines.contains(&line));
        // Text that was decoded from base64 has no line in a file.
        let is_inherited = !is_in_the_group && !place.file.is_decoded();
        if is_inherited && !still_there.contains(&file_and_text(&place)) {
            return Some(place);
        }
    }
    None
}

/// Returns every line that gives the group's nodes user data, labels, taints or kubelet settings.
fn lines_that_configure_nodes(group: &NodeGroup) -> Vec<Place> {
    let mut places = Vec::new();
    for piece in &group.user_data.pieces {
        places.extend(piece.text.places().cloned());
    }
    for key in INHERITABLE_FIELDS {
        let value = group.field(key);
        if value.is_set() {
            places.extend(value.places());
        }
    }
    places.retain(|place| !place.text().trim().is_empty());
    places
}

/// Returns an error for each key, such as a size, whose hand-written or inherited value the preset
/// would change. Keys for user data, labels and taints are checked elsewhere.
fn changed_value_errors(edit: &Edit, new: &NodeGroup) -> Vec<Finding> {
    let help = message![
        "remove the field from the preset to keep the file's value; to use the preset's value, delete the key from the file or ",
        Remedy::Force
    ];

    let mut losses = Vec::new();
    for entry in &edit.keys.replaced_entries {
        let name = &entry.key;
        let lines = lines_of(&edit.block.file, entry);
        if loses_its_value(name, &lines, edit, new) {
            let headline = format!(
                "the preset has a different value for `{name}`, so writing would remove these lines"
            );
            losses.push(loss::error_listing_lines(&headline, &lines, &help));
        }
    }

    for name in &edit.keys.names {
        if overrides_an_inherited_map(name, edit, new) {
            let message = format!(
                "the group inherits `{name}`, and the preset's value would override the inherited one"
            );
            let error = Finding::error(Rule::Conflict, message).help(&help);
            losses.push(error.at_place(edit.group.at.clone()));
        }
    }
    losses
}

/// Returns whether the hand-written key `name`, which has these `lines`, loses its value in the
/// `new` group without the operator having asked for that. Keys for user data, labels and taints do
/// not count.
fn loses_its_value(name: &str, lines: &[Place], edit: &Edit, new: &NodeGroup) -> bool {
    let old = edit.group;
    if holds_user_data_or_labels(name, old.tool) {
        return false;
    }
    let value_survives = keeps_its_value(name, old, new) || has_moved(name, old, new);
    !value_survives && !lines.iter().any(|line| is_changed_on_purpose(edit, line))
}

/// Returns whether generating the key `name` changes a map that the edited group inherits, since
/// the key replaces that map as a whole. `new` is the group after the write. Keys for user data,
/// labels and taints do not count.
fn overrides_an_inherited_map(name: &str, edit: &Edit, new: &NodeGroup) -> bool {
    let old = edit.group;
    if holds_user_data_or_labels(name, old.tool) || edit.block.has_key(name) {
        return false;
    }
    inherits_a_map(old, name) && !keeps_its_value(name, old, new)
}

/// Returns whether the value that `group` inherits for the key `name` holds a map, or is unknown
/// and so may hold one.
fn inherits_a_map(group: &NodeGroup, name: &str) -> bool {
    let inherited = group.written_value(name);
    let has_maps = inherited
        .as_items()
        .iter()
        .any(|item| !item.entries().is_empty());
    has_maps || inherited.is_unknown()
}

/// Returns whether the tool's key `name` holds user data, labels or taints.
fn holds_user_data_or_labels(name: &str, tool: Target) -> bool {
    keys::is_user_data_key(name, tool) || keys::label_field(name, tool).is_some()
}

/// Returns whether the key `name` keeps everything in its value from the `old` group to the `new`
/// one. A table may gain keys.
fn keeps_its_value(name: &str, old: &NodeGroup, new: &NodeGroup) -> bool {
    has_every_value_of(
        &new.written_value(name).to_json(),
        &old.written_value(name).to_json(),
    )
}

/// Returns whether the key `name` is gone from the `new` group, but its value is now in another key
/// for the same setting, as when `instanceType: x` becomes `instanceTypes: [x]`.
fn has_moved(name: &str, old: &NodeGroup, new: &NodeGroup) -> bool {
    let Some(field) = ToolKeyTable::of(old.tool).field_of(name) else {
        return false;
    };
    let before = old.written_value(name).as_items().iter().map(Tree::to_json);
    let after = new.field(field).as_items().iter().map(Tree::to_json);
    !new.written_value(name).is_set() && before.eq(after)
}

/// Returns whether `new` has every value that `old` has. Its tables may have further keys, so
/// `{a: 1, b: 2}` has every value of `{a: 1}`.
fn has_every_value_of(new: &Value, old: &Value) -> bool {
    match old {
        Value::Null => true,
        Value::Object(entries) => entries
            .iter()
            .all(|(key, value)| has_every_value_of(&new[key], value)),
        // A list of disks, like a nested block of Terraform, may gain a key in one of its items.
        Value::Array(items) if let Value::Array(new_items) = new => {
            items.len() == new_items.len()
                && new_items
                    .iter()
                    .zip(items)
                    .all(|(new, old)| has_every_value_of(new, old))
        }
        // Scalars are compared as text, so `20` equals `"20"`.
        _ => json::to_unquoted_string(new) == json::to_unquoted_string(old),
    }
}

/// Returns errors for the commands and settings in the replaced hand-written keys that the preset
/// would drop or run differently. There is one error for each key and cause.
fn lost_meaning_errors(file: &UserFile, edit: &Edit, new: &NodeGroup) -> Vec<Finding> {
    let Edit { group, keys, .. } = edit;
    let mut entries: Vec<_> = keys.replaced_entries.iter().collect();
    entries.retain(|entry| holds_user_data_or_labels(&entry.key, group.tool));
    if entries.is_empty() {
        return Vec::new();
    }

    let mut by_key_and_cause: BTreeMap<(&str, LossCause), Vec<Place>> = BTreeMap::new();
    let lost_lines = meaning::lost_lines(group, &group_to_compare(file, edit), new, edit.document);
    for LostLine { at: place, cause } in lost_lines {
        if is_changed_on_purpose(edit, &place) {
            continue;
        }
        if let Some(entry) = entry_holding(&place, &entries, &edit.block.file, group.tool) {
            let lines = by_key_and_cause.entry((&entry.key, cause)).or_default();
            lines.push(place);
        }
    }

    let mut losses = Vec::new();
    for ((key, cause), mut lines) in by_key_and_cause {
        lines.sort_by_key(|place| place.line);
        losses.push(loss::error_listing_lines(
            &cause.headline(key),
            &lines,
            cause.help(),
        ));
    }
    losses
}

/// Returns which of `entries`, the keys for user data, labels and taints, contains the line at
/// `place`.
fn entry_holding<'a>(
    place: &Place,
    entries: &[&'a KeyInFile],
    file: &TextFile,
    tool: Target,
) -> Option<&'a KeyInFile> {
    let mut entries = entries.iter().copied();
    // Text decoded from base64 has no line in the file, but can only come from a user data key.
    if place.file.is_decoded() {
        return entries.find(|entry| keys::label_field(&entry.key, tool).is_none());
    }
    let line = file.line_of(place)?;
    entries.find(|entry| entry.lines.contains(&line))
}

/// Returns whether the operator has changed this line's value while editing the group directly in
/// its file. Removing the line is then intended, and is no loss.
fn is_changed_on_purpose(edit: &Edit, line: &Place) -> bool {
    edit.lines_approved_for_replacing.contains(&line.line_id())
}

/// Returns the place of each line of a key and its value.
fn lines_of(file: &TextFile, entry: &KeyInFile) -> Vec<Place> {
    entry
        .lines
        .clone()
        .map(|line| file.place_of_line(line))
        .collect()
}
