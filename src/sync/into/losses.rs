//! What a write would remove from a group without putting the same thing in its place.
//!
//! Comments are not among it, since `splice` keeps them.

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
use crate::tools::Tool;

/// The fields that a group may inherit from shared defaults, an anchor or a local.
const INHERITED: [Key; 6] = [
    Key::Labels,
    Key::Taints,
    Key::MaxPods,
    Key::ClusterDnsIp,
    Key::KubeletArgs,
    Key::KubeletConfig,
];

/// An error for each kind of loss. `new` and `new_block` are the group as it was read back.
pub fn find(file: &TeamFile, edit: &Edit, new: &NodeGroup, new_block: &GroupBlock) -> Vec<Finding> {
    let mut losses = Vec::from_iter(between_the_markers(file, edit));

    // Where a reference goes, so does all that stands behind it. One error says that.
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

fn between_the_markers(file: &TeamFile, edit: &Edit) -> Option<Finding> {
    let Edit { block, .. } = edit;
    let old = block.marked_content(&file.text, file.language)?;
    let new = block.content_of(&edit.body, file.language);
    if old == new {
        return None;
    }

    let first_line = block.between_markers()?.start;
    let is_kept = |at: &Place| {
        let line = at.text().trim();
        line.is_empty()
            || block
                .comments
                .iter()
                .any(|comment| comment.line == at.line && comment.text == line)
    };
    let removed = loss::removed_lines(&old, &new)
        .into_iter()
        .map(|line| file.at(first_line + line));
    let removed: Vec<_> = removed.filter(|at| !is_kept(at)).collect();

    let subject = format!("the text between the markers of {}", edit.group.name);
    let finding = loss::of_overwriting(&subject, edit.author.as_ref()?, &removed)?;
    Some(if removed.is_empty() {
        finding.at_place(Some(file.at(first_line - 1)))
    } else {
        finding
    })
}

/// A reference stays a reference. Today's value is not the same thing.
fn lost_references(file: &TeamFile, edit: &Edit, new_block: &GroupBlock) -> Vec<Finding> {
    let ours = new_block
        .entries
        .iter()
        .filter(|entry| new_block.is_ours(entry));
    let kept: HashSet<_> = ours.flat_map(|entry| &entry.references).collect();

    let mut losses = Vec::new();
    for entry in &edit.keys.taken {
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

        let mut lines = lines_of(file, entry);
        let shows_one = |at: &Place| {
            lost.iter()
                .any(|name| at.text().contains(name.trim_end_matches(')')))
        };
        if lines.iter().any(shows_one) {
            lines.retain(shows_one);
        }
        let headline = format!(
            "`{}` takes a value from {}, which the preset does not, so writing would remove these lines",
            entry.key,
            text::join(lost, ", ")
        );
        let help = message![
            "a preset cannot hold such a reference yet; keep this group out of nodesmith, or ",
            Remedy::Force,
            " to let the reference go"
        ];
        losses.push(loss::of_lines(&headline, &lines, help));
    }
    losses
}

/// A key of ours hides the value that the group had from elsewhere, such as the module's defaults.
/// From then on the group would not follow a change there.
fn hidden_values(file: &TeamFile, edit: &Edit, new: &NodeGroup) -> Option<Finding> {
    let Edit { block, keys, .. } = edit;
    if keys
        .names
        .iter()
        .all(|name| block.entries.iter().any(|entry| entry.key == *name))
    {
        return None;
    }

    let identity = |at: &Place| (at.file.name.clone(), at.text().to_owned());
    let still_there: HashSet<_> = sources_of(new).iter().map(identity).collect();
    let hidden = sources_of(edit.group).into_iter().find(|at| {
        let is_in_the_block = file
            .line_of(at)
            .is_some_and(|line| block.lines.contains(&line));
        !is_in_the_block && !at.file.is_decoded() && !still_there.contains(&identity(at))
    })?;

    // The line is not shown, since it may be in a file of secrets.
    let file_name = crate::system::files::direct(Path::new(&hidden.file.name));
    let message = format!(
        "the group takes user data, labels or taints from {}, line {}, and nodesmith's keys would hide them",
        file_name.display(),
        hidden.line + 1
    );
    let help = message![
        "copy them into the group's own keys first, or ",
        Remedy::Force,
        " to stop the group from following them"
    ];
    Some(
        Finding::error(Rule::Conflict, message)
            .help(help)
            .at_place(edit.group.at.clone()),
    )
}

/// Every line that gives the group's nodes something.
fn sources_of(group: &NodeGroup) -> Vec<Place> {
    let mut places = Vec::new();
    for piece in &group.data.pieces {
        places.extend(piece.text.places().cloned());
    }
    for key in INHERITED
        .into_iter()
        .filter(|key| group.field(*key).is_set())
    {
        places.extend(group.field(key).places());
    }
    places.retain(|at| !at.text().trim().is_empty());
    places
}

/// A plain key of the team's, such as a size, to which the preset gives another value.
fn changed_values(file: &TeamFile, edit: &Edit, new: &NodeGroup) -> Vec<Finding> {
    let Edit {
        group, keys, block, ..
    } = edit;
    let is_plain = |name: &str| {
        !keys::is_user_data(name, group.tool) && keys::label_field(name, group.tool).is_none()
    };
    let is_held = |name: &str| {
        holds(
            &new.written_value(name).to_json(),
            &group.written_value(name).to_json(),
        )
    };
    let help = message![
        "take the field out of the preset, or delete the key from the file; or ",
        Remedy::Force
    ];

    let mut losses = Vec::new();
    for entry in keys.taken.iter().filter(|entry| {
        is_plain(&entry.key) && !is_held(&entry.key) && !has_moved(&entry.key, group, new)
    }) {
        let headline = format!(
            "the preset has another value for `{}`, so writing would remove these lines",
            entry.key
        );
        losses.push(loss::of_lines(&headline, &lines_of(file, entry), &help));
    }

    // A key of the group replaces an inherited map whole.
    for name in keys.names.iter().filter(|name| is_plain(name)) {
        let is_inherited = block.entries.iter().all(|entry| entry.key != *name);
        let inherited = group.written_value(name);
        let has_tables = inherited
            .each()
            .iter()
            .any(|item| !item.entries().is_empty());
        if is_inherited && (has_tables || inherited.is_unknown()) && !is_held(name) {
            let message =
                format!("the group inherits `{name}`, and the preset's value would hide it");
            losses.push(
                Finding::error(Rule::Conflict, message)
                    .help(&help)
                    .at_place(group.at.clone()),
            );
        }
    }
    losses
}

/// Whether another key now gives the field the value that the key of this name did.
fn has_moved(name: &str, old: &NodeGroup, new: &NodeGroup) -> bool {
    let Some(field) = Tool::of(old.tool).field_of(name) else {
        return false;
    };
    let before = old.written_value(name).each().iter().map(Tree::to_json);
    let after = new.field(field).each().iter().map(Tree::to_json);
    !new.written_value(name).is_set() && before.eq(after)
}

/// Whether `new` says all that `old` did.
fn holds(new: &Value, old: &Value) -> bool {
    match old {
        Value::Null => true,
        Value::Object(entries) => entries.iter().all(|(key, value)| holds(&new[key], value)),
        // A list of disks, like a nested block of Terraform, may gain a key in one of its items.
        Value::Array(items) if let Value::Array(new_items) = new => {
            items.len() == new_items.len()
                && new_items
                    .iter()
                    .zip(items)
                    .all(|(new, old)| holds(new, old))
        }
        _ => json::bare(new) == json::bare(old),
    }
}

/// The commands and settings in the keys that give way, for which the preset has nothing alike.
fn lost_meaning(file: &TeamFile, edit: &Edit, new: &NodeGroup) -> Vec<Finding> {
    let Edit { group, keys, .. } = edit;
    let is_of_the_node = |entry: &&KeyInFile| {
        keys::is_user_data(&entry.key, group.tool)
            || keys::label_field(&entry.key, group.tool).is_some()
    };
    let taken: Vec<_> = keys.taken.iter().filter(is_of_the_node).collect();
    if taken.is_empty() {
        return Vec::new();
    }

    let mut by_cause: BTreeMap<(&str, Cause), Vec<Place>> = BTreeMap::new();
    for LostLine { at, cause } in meaning::lost_lines(group, new, edit.document) {
        if let Some(entry) = holder_of(&at, &taken, file, group.tool) {
            by_cause.entry((&entry.key, cause)).or_default().push(at);
        }
    }

    let mut losses = Vec::new();
    for ((key, cause), mut lines) in by_cause {
        lines.sort_by_key(|at| at.line);
        losses.push(loss::of_lines(&cause.headline(key), &lines, cause.help()));
    }
    losses
}

/// The entry that a line is typed in. Decoded text can only come from a key for user data.
fn holder_of<'a>(
    at: &Place,
    entries: &[&'a KeyInFile],
    file: &TeamFile,
    tool: Target,
) -> Option<&'a KeyInFile> {
    let mut entries = entries.iter().copied();
    if at.file.is_decoded() {
        return entries.find(|entry| keys::label_field(&entry.key, tool).is_none());
    }
    let line = file.line_of(at)?;
    entries.find(|entry| entry.lines.contains(&line))
}

fn lines_of(file: &TeamFile, entry: &KeyInFile) -> Vec<Place> {
    entry.lines.clone().map(|line| file.at(line)).collect()
}
