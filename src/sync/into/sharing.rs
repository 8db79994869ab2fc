//! Reconciles presets whose groups share one text, such as the body of a loop or a template file.
//!
//! If they all want the same change, it is made once. If they disagree, nothing is written.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::edit::Edit;
use super::sections::{self, SectionEdit};
use crate::finding::{Finding, Rule};
use crate::read::NodeGroup;
use crate::sync::GroupChange;
use crate::sync::stamp::Author;
use crate::system::files;

/// Remembers the edits of sections that one run has planned, since groups of several files may
/// share a template.
#[derive(Default)]
pub struct PlannedSections {
    by_position: HashMap<EditPosition, SectionEdit>,
}

#[derive(PartialEq, Eq, Hash)]
struct EditPosition {
    resolved_path: PathBuf,
    line: usize,
}

/// Makes sure that no line is edited twice. An edit that disagrees with another is dropped, and its
/// entry in `changes` gets an error. `edits` and `changes` are in the same order.
///
/// For example, two groups made by one loop share their keys, and two groups that load one template
/// share its sections (generated text inside hand-written user data). `planned` remembers the edits
/// of sections from one file to the next.
pub fn drop_conflicting_edits(
    edits: &mut [Option<Edit>],
    changes: &mut [GroupChange],
    planned: &mut PlannedSections,
) {
    let writers = writers_of_blocks(edits);
    for position in 0..edits.len() {
        // Of the edits for the same keys, one writes them, and the others have to agree with it.
        // `get_disjoint_mut` fails if both positions are the same.
        let edit_and_writer = edits.get_disjoint_mut([position, writers[position]]);
        let agrees_on_keys = if let Ok([Some(edit), Some(writer)]) = edit_and_writer {
            leave_keys_to_the_writer(edit, writer);
            edit.new_generated_lines == writer.new_generated_lines
                && edit.keys_are_current == writer.keys_are_current
        } else {
            // The edit is its own writer, or one of the two edits is gone.
            true
        };
        let Some(edit) = &edits[position] else {
            continue;
        };

        // The sections of an edit are planned only if its keys are accepted.
        let is_accepted = agrees_on_keys && planned.try_add_all(&edit.sections.edits);
        if !is_accepted {
            changes[position].refuse(shared_text_conflict_error(edit.group));
            edits[position] = None;
        }
    }

    // Only now is it known whether any of the presets that share a section may overwrite it.
    for edit in edits.iter_mut().flatten() {
        for section in &mut edit.sections.edits {
            planned.copy_planned_edit_into(section);
        }
    }
}

/// Chooses one edit to write each group's lines (its block), since several presets may share them.
/// That is the edit whose preset wrote them last time, or else the first.
///
/// Returns, for each of the `edits`, the index of the chosen one. `[0, 0, 2]` means that the first
/// two edits share a block, which the first writes, and that the third has its own.
fn writers_of_blocks(edits: &[Option<Edit>]) -> Vec<usize> {
    let mut writer_by_block = HashMap::new();
    for (position, edit) in edits.iter().enumerate() {
        let Some(edit) = edit else { continue };
        let Some(block) = block_id(edit) else {
            continue;
        };

        let writer = writer_by_block.entry(block).or_insert(position);
        let wrote_it_last_time = edit.author == Some(Author::ThisPreset);
        if wrote_it_last_time {
            *writer = position;
        }
    }

    let mut writers = Vec::new();
    for (position, edit) in edits.iter().enumerate() {
        writers.push(match edit.as_ref().and_then(block_id) {
            Some(block) => writer_by_block[&block],
            // An edit with no block shares nothing, and is its own writer.
            None => position,
        });
    }
    writers
}

/// Returns the file name and the first line of the edited group's keys (its block), which identify
/// those keys. Returns `None` if the group has no block.
fn block_id<'e>(edit: &'e Edit) -> Option<(&'e str, usize)> {
    let name = edit.block.file.name();
    // A group with no lines for keys is given a default block, whose file has no name.
    let has_a_block = !name.is_empty();
    has_a_block.then_some((name, edit.block.lines.start))
}

/// Notes that `edit` does not write its keys itself, because `writer` writes the same lines of the
/// file. It takes over the writer's stamp (preset path and checksum), which those lines will carry.
fn leave_keys_to_the_writer(edit: &mut Edit, writer: &Edit) {
    edit.keys_are_written_by_another = true;
    edit.stamp.clone_from(&writer.stamp);
}

impl PlannedSections {
    /// Records these edits of generated user data in order. Returns false as soon as one of them
    /// conflicts with an edit that is already planned for the same line.
    fn try_add_all(&mut self, sections: &[SectionEdit]) -> bool {
        sections.iter().all(|section| self.try_add(section))
    }

    /// Records a planned edit of generated text inside hand-written user data. Returns false, and
    /// records nothing, if a different edit is already planned for the same line.
    fn try_add(&mut self, section: &SectionEdit) -> bool {
        let planned = self
            .by_position
            .entry(position_of(section))
            .or_insert_with(|| section.clone());
        if !is_the_same_change(planned, section) {
            return false;
        }

        // If one preset can make this edit without losing text, so can all that want the same edit.
        if planned.overwrite_error.is_some() && section.overwrite_error.is_none() {
            *planned = section.clone();
        }
        true
    }

    /// Replaces the new lines of `section`, and its error about overwritten text, with those
    /// recorded for the same line, so that all presets that share the section make the same edit.
    fn copy_planned_edit_into(&self, section: &mut SectionEdit) {
        if let Some(planned) = self.by_position.get(&position_of(section)) {
            section.edit.new_lines.clone_from(&planned.edit.new_lines);
            section.overwrite_error.clone_from(&planned.overwrite_error);
        }
    }
}

/// Returns the file and the line at which an edit of generated user data starts.
fn position_of(section: &SectionEdit) -> EditPosition {
    EditPosition {
        resolved_path: files::resolved(&section.edit.file.path),
        line: section.edit.lines.start,
    }
}

/// Returns whether two edits differ at most in the preset that their markers name.
fn is_the_same_change(first: &SectionEdit, second: &SectionEdit) -> bool {
    first.edit.lines == second.edit.lines
        && lines_without_stamps(first).eq(lines_without_stamps(second))
}

/// Returns the edit's new lines without the BEGIN comment, which differs from preset to preset.
fn lines_without_stamps(section: &SectionEdit) -> impl Iterator<Item = &String> {
    let lines = section.edit.new_lines.iter();
    lines.filter(|line| sections::stamp_on(line).is_none())
}

/// Returns the error for the preset of `group`, which wants something else in a shared text than
/// the preset of another group does.
pub fn shared_text_conflict_error(group: &NodeGroup) -> Finding {
    let message = format!(
        "the group {} is defined by the same lines of the file as another group, and their two presets would write different values there",
        group.name
    );
    let help = "make the same change in both presets, for example in a base preset that both extend; or keep only one of the presets, which then changes both groups";
    Finding::error(Rule::Conflict, message)
        .help(help)
        .at_place(group.at.clone())
}

/// Removes a group from other groups' lists of affected groups (`also_affected_groups`) if it has a
/// preset of its own in `changes`, so that it is reported only once.
///
/// For example, if the groups `a` and `b` share a template and each has a preset, the report on `a`
/// does not list `b`.
pub fn drop_also_affected_groups_with_a_preset(changes: &mut [GroupChange]) {
    let claimed: HashSet<_> = changes.iter().map(|change| change.name.clone()).collect();
    for change in changes {
        // An entry with this change's own name is another group of the same name, and stays.
        let own_name = &change.name;
        change
            .also_affected_groups
            .retain(|affected| affected.name == *own_name || !claimed.contains(&affected.name));
    }
}
