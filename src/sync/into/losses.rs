//! Finds what a write would remove from a group without putting the same thing in its place.
//!
//! The comments of the file are never lost, since `splice` keeps them.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use serde_json::Value;

use super::block::{GroupBlock, KeyInFile};
use super::meaning::{self, Cause, LostLine};
use super::team_file::TeamFile;
use super::{Edit, keys};
use crate::eks::Target;
use crate::finding::{Finding, Remedy, Rule, message};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::sync::loss;
use crate::syntax::source::Place;
use crate::syntax::tree::Tree;
use crate::syntax::{json, text};
use crate::system::files;
use crate::tools::Tool;

/// A group may inherit these fields from shared defaults, an anchor or a local.
const INHERITABLE_FIELDS: [Key; 6] = [
    Key::Labels,
    Key::Taints,
    Key::MaxPods,
    Key::ClusterDnsIp,
    Key::KubeletArgs,
    Key::KubeletConfig,
];

/// Returns an error for each thing that the edit would lose. `new` and `new_block` are the group
/// and its lines as they were read back from the new text.
pub fn find(file: &TeamFile, edit: &Edit, new: &NodeGroup, new_block: &GroupBlock) -> Vec<Finding> {
    let mut losses = Vec::from_iter(overwritten_between_markers(file, edit));

    // A lost reference takes all that it refers to with it, so further errors would only repeat it.
    let references = lost_references(file, edit, new_block);
    if !references.is_empty() {
        losses.extend(references);
        return losses;
    }

    losses.extend(hidden_values(file, edit, new));
    losses.extend(changed_values(file, edit, new));
    losses.extend(lost_meaning(file, edit, new));
    losses
}

/// Returns an error if the edit would overwrite text between the markers that is not this preset's,
/// such as an edit by hand.
fn overwritten_between_markers(file: &TeamFile, edit: &Edit) -> Option<Finding> {
    let Edit { block, .. } = edit;
    let old = block.marked_content(&file.text, file.language)?;
    let new = block.normalised_content(&edit.body, file.language);
    if old == new {
        return None;
    }

    let first_line = block.between_markers()?.start;
    let mut removed = Vec::new();
    for offset in loss::removed_lines(&old, &new) {
        let place = file.place_of_line(first_line + offset);
        let text = place.text().trim();
        // A comment is moved above the markers, so it is not lost.
        let is_a_comment = block
            .comments
            .iter()
            .any(|comment| comment.line == place.line && comment.text == text);
        if !text.is_empty() && !is_a_comment {
            removed.push(place);
        }
    }

    let subject = format!(
        "the section between `# BEGIN nodesmith` and `# END nodesmith` in the group {}",
        edit.group.name
    );
    let finding = loss::overwrite_error(&subject, edit.author.as_ref()?, &removed)?;
    if removed.is_empty() {
        let first_marker = file.place_of_line(first_line - 1);
        return Some(finding.at_place(Some(first_marker)));
    }
    Some(finding)
}

/// Returns an error for each replaced key that refers to something, such as `var.env`, which our
/// keys do not refer to. Today's value of a reference is no substitute for the reference.
fn lost_references(file: &TeamFile, edit: &Edit, new_block: &GroupBlock) -> Vec<Finding> {
    let our_entries = new_block
        .entries
        .iter()
        .filter(|entry| new_block.is_ours(entry));
    let kept: HashSet<_> = our_entries.flat_map(|entry| &entry.references).collect();

    let mut losses = Vec::new();
    for entry in &edit.keys.replaced {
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

        // Only the lines that show a lost reference are listed, if any line does.
        let mut lines = lines_of(file, entry);
        let shows_a_lost_reference = |place: &Place| {
            lost.iter()
                .any(|name| place.text().contains(name.trim_end_matches(')')))
        };
        if lines.iter().any(shows_a_lost_reference) {
            lines.retain(shows_a_lost_reference);
        }

        let headline = format!(
            "`{}` refers to {}, but the preset does not, so writing would remove these lines",
            entry.key,
            text::join(lost, ", ")
        );
        let help = message![
            "a preset cannot hold this kind of reference yet; keep editing this group by hand, or ",
            Remedy::Force,
            " to remove the reference"
        ];
        losses.push(loss::error_listing_lines(&headline, &lines, help));
    }
    losses
}

/// Returns an error if a key of ours would hide a value that the group gets from elsewhere, such as
/// the module's defaults. The group would then no longer follow a change there.
fn hidden_values(file: &TeamFile, edit: &Edit, new: &NodeGroup) -> Option<Finding> {
    let Edit { block, keys, .. } = edit;
    let adds_a_key = keys.names.iter().any(|name| !block.has_key(name));
    if !adds_a_key {
        return None;
    }

    // The write moves lines, so a line is recognised by its file and its text.
    let file_and_text = |place: &Place| (place.file.name.clone(), place.text().to_owned());
    let still_there: HashSet<_> = sources_of(new).iter().map(file_and_text).collect();
    let hidden = sources_of(edit.group).into_iter().find(|place| {
        let is_in_the_block = file
            .line_of(place)
            .is_some_and(|line| block.lines.contains(&line));
        !is_in_the_block && !place.file.is_decoded() && !still_there.contains(&file_and_text(place))
    })?;

    // The line is not shown, since it may be in a file of secrets.
    let file_name = files::for_display(Path::new(&hidden.file.name));
    let message = format!(
        "the group inherits user data, labels or taints from {}, line {}, and the keys that nodesmith writes would override them",
        file_name.display(),
        hidden.line + 1
    );
    let help = message![
        "copy the inherited values into the group first, or ",
        Remedy::Force,
        " to override them"
    ];
    Some(
        Finding::error(Rule::Conflict, message)
            .help(help)
            .at_place(edit.group.at.clone()),
    )
}

/// Returns every line that gives the group's nodes user data, labels, taints or kubelet settings.
fn sources_of(group: &NodeGroup) -> Vec<Place> {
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

/// Returns an error for each plain key, such as a size, to which the preset gives another value
/// than the team did. A plain key is one that holds no user data, labels or taints.
fn changed_values(file: &TeamFile, edit: &Edit, new: &NodeGroup) -> Vec<Finding> {
    let Edit {
        group, keys, block, ..
    } = edit;
    let help = message![
        "remove the field from the preset to keep the file's value; to use the preset's value, delete the key from the file or ",
        Remedy::Force
    ];

    let mut losses = Vec::new();
    for entry in &keys.replaced {
        let name = &entry.key;
        if is_about_the_node(name, group.tool)
            || keeps_its_value(name, group, new)
            || has_moved(name, group, new)
        {
            continue;
        }
        let headline = format!(
            "the preset has a different value for `{name}`, so writing would remove these lines"
        );
        losses.push(loss::error_listing_lines(
            &headline,
            &lines_of(file, entry),
            &help,
        ));
    }

    // A key of the group replaces the whole of an inherited map.
    for name in &keys.names {
        if is_about_the_node(name, group.tool) || block.has_key(name) {
            continue;
        }
        let inherited = group.written_value(name);
        let has_tables = inherited
            .as_items()
            .iter()
            .any(|item| !item.entries().is_empty());
        if (has_tables || inherited.is_unknown()) && !keeps_its_value(name, group, new) {
            let message = format!(
                "the group inherits `{name}`, and the preset's value would override the inherited one"
            );
            losses.push(
                Finding::error(Rule::Conflict, message)
                    .help(&help)
                    .at_place(group.at.clone()),
            );
        }
    }
    losses
}

/// Says whether the tool's key of this name holds user data, labels or taints.
fn is_about_the_node(name: &str, tool: Target) -> bool {
    keys::is_user_data_key(name, tool) || keys::label_field(name, tool).is_some()
}

/// Says whether the key of this name still has, in `new`, all of the value that it had in `old`.
fn keeps_its_value(name: &str, old: &NodeGroup, new: &NodeGroup) -> bool {
    includes(
        &new.written_value(name).to_json(),
        &old.written_value(name).to_json(),
    )
}

/// Says whether another key now gives the field the value that the key of this name gave it.
fn has_moved(name: &str, old: &NodeGroup, new: &NodeGroup) -> bool {
    let Some(field) = Tool::of(old.tool).field_of(name) else {
        return false;
    };
    let before = old.written_value(name).as_items().iter().map(Tree::to_json);
    let after = new.field(field).as_items().iter().map(Tree::to_json);
    !new.written_value(name).is_set() && before.eq(after)
}

/// Says whether `new` has every value that `old` has. Its tables may have further keys.
fn includes(new: &Value, old: &Value) -> bool {
    match old {
        Value::Null => true,
        Value::Object(entries) => entries
            .iter()
            .all(|(key, value)| includes(&new[key], value)),
        // A list of disks, like a nested block of Terraform, may gain a key in one of its items.
        Value::Array(items) if let Value::Array(new_items) = new => {
            items.len() == new_items.len()
                && new_items
                    .iter()
                    .zip(items)
                    .all(|(new, old)| includes(new, old))
        }
        _ => json::to_unquoted_string(new) == json::to_unquoted_string(old),
    }
}

/// Returns errors for the commands and settings in the replaced keys that the preset does not keep.
/// There is one error for each key and cause.
fn lost_meaning(file: &TeamFile, edit: &Edit, new: &NodeGroup) -> Vec<Finding> {
    let Edit { group, keys, .. } = edit;
    let mut entries: Vec<_> = keys.replaced.iter().collect();
    entries.retain(|entry| is_about_the_node(&entry.key, group.tool));
    if entries.is_empty() {
        return Vec::new();
    }

    let mut by_key_and_cause: BTreeMap<(&str, Cause), Vec<Place>> = BTreeMap::new();
    for LostLine { at: place, cause } in meaning::lost_lines(group, new, edit.document) {
        if let Some(entry) = entry_holding(&place, &entries, file, group.tool) {
            by_key_and_cause
                .entry((&entry.key, cause))
                .or_default()
                .push(place);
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

/// Returns the entry that the line at `place` is typed in.
fn entry_holding<'a>(
    place: &Place,
    entries: &[&'a KeyInFile],
    file: &TeamFile,
    tool: Target,
) -> Option<&'a KeyInFile> {
    let mut entries = entries.iter().copied();
    // Decoded text has no line in the file, but it can only come from a key for user data.
    if place.file.is_decoded() {
        return entries.find(|entry| keys::label_field(&entry.key, tool).is_none());
    }
    let line = file.line_of(place)?;
    entries.find(|entry| entry.lines.contains(&line))
}

fn lines_of(file: &TeamFile, entry: &KeyInFile) -> Vec<Place> {
    entry
        .lines
        .clone()
        .map(|line| file.place_of_line(line))
        .collect()
}
