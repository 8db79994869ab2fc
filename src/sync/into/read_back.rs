//! Reads the edited texts as the tool would, checks every group that they change, and records what
//! the change does to each group's nodes.

use std::collections::HashSet;

use super::edit::{Edit, groups_sharing_template_with};
use super::splice::NewText;
use super::user_file::UserFile;
use super::{losses, sharing, verify};
use crate::finding::{Finding, Rule};
use crate::read::NodeGroup;
use crate::sync::{AlsoAffectedGroup, GroupChange, WriteOptions, effect};
use crate::syntax::source::Place;

/// Checks the groups of `file` as they are with the `new_texts`. The entry in `changes` of each
/// edited group gets either the effect on its nodes, or an error that stops the write. `edits` and
/// `changes` are in the same order.
pub fn verify_and_report_groups(
    file: &UserFile,
    new_texts: &[NewText],
    edits: &[Option<Edit>],
    changes: &mut [GroupChange],
    options: &WriteOptions,
) {
    let may_reach_other_files = edits
        .iter()
        .flatten()
        .any(|edit| edits_a_shared_text(file, edit));
    let new_file = file.with_texts(new_texts, may_reach_other_files);

    for (edit, change) in edits.iter().zip(changes.iter_mut()) {
        // A preset that has an error, or is only a base, has no edit.
        let Some(edit) = edit.as_ref().filter(|edit| !edit.is_current()) else {
            continue;
        };
        let outcome = match &new_file {
            Ok(new_file) => verify_and_record_effects(file, new_file, edit, change, options),
            Err(fault) => Err(fault.clone()),
        };
        if let Err(fault) = outcome {
            change.refuse(pointing_at_a_saved_line(fault, new_texts, edit.group));
        }
    }

    // A group that no preset edits may still share lines with an edited one.
    if let Ok(new_file) = &new_file {
        let checker = SideEffectChecker::new(edits, changes, new_texts);
        report_or_refuse_side_effects(file, new_file, checker, may_reach_other_files);
    }
}

/// Checks the groups that no preset edits, but that differ between `old_file` and
/// `new_file` because they share lines, such as a template, with an edited group. Each is added to
/// that group's report, or stops its edit. If the edits `may_reach_other_files`, the groups in the
/// other files of the Terraform root are checked too.
fn report_or_refuse_side_effects(
    old_file: &UserFile,
    new_file: &UserFile,
    mut checker: SideEffectChecker,
    may_reach_other_files: bool,
) {
    checker.report_changed_groups(&old_file.contents.groups, &new_file.contents.groups);
    if may_reach_other_files {
        // The checker skips a group that is declared on the same line as an edited one. A group of
        // another file can be declared there too, in a shared template, but has not been checked.
        checker.checked_lines.clear();
        for path in old_file.root.other_files_than(&old_file.main.path) {
            checker.report_changed_groups(
                &old_file.root.groups_in(&path),
                &new_file.root.groups_in(&path),
            );
        }
    }
}

/// Returns whether an edit changes lines that groups of other Terraform files could use too.
fn edits_a_shared_text(file: &UserFile, edit: &Edit) -> bool {
    let block = &edit.block;
    let edits_shared_keys =
        !edit.keys_are_current && file.may_be_shared(&block.file, block.lines.start);
    let mut line_edits = edit.sections.edits.iter().map(|section| &section.edit);
    edits_shared_keys
        || line_edits.any(|line_edit| file.may_be_shared(&line_edit.file, line_edit.lines.start))
}

/// Makes sure that `fault` points at a line that the operator can open. If it has no place, or
/// points into one of the unsaved `new_texts`, it is moved to the declaration of `group`.
pub fn pointing_at_a_saved_line(
    fault: Finding,
    new_texts: &[NewText],
    group: &NodeGroup,
) -> Finding {
    let is_in_unsaved_text = |place: &Place| {
        new_texts.iter().any(|new| {
            let is_in_this_file = new.file.line_of(place).is_some();
            is_in_this_file && place.file.text != new.file.source.text
        })
    };
    if let Some(place) = fault.place()
        && !is_in_unsaved_text(place)
    {
        return fault;
    }
    fault.at_place(group.at.clone())
}

/// Checks the edited group in `new_file`, which is `old_file` after the write. Records in `change`
/// the effect on running nodes, and errors for any hand-written lines that would be lost. An `Err`
/// stops the write even with `--force`.
fn verify_and_record_effects(
    old_file: &UserFile,
    new_file: &UserFile,
    edit: &Edit,
    change: &mut GroupChange,
    options: &WriteOptions,
) -> Result<(), Finding> {
    let new_group = verify::check_edited_group(old_file, new_file, edit, &change.export)?;
    change.verdict = effect::verdict_on_group(edit.group, new_group, &change.export);

    // These are the other users of the launch template: node groups, then module calls.
    let mut also_affected = change.also_affected_groups.iter_mut();
    for (old, affected) in
        groups_sharing_template_with(old_file, edit.group).zip(&mut also_affected)
    {
        let new = verify::group_after_the_write(old_file, new_file, old)?;
        verify::check_also_affected_group(old, new, &change.export)?;
        affected.verdict = effect::verdict_on_group(old, new, &change.export);
    }
    for module in also_affected {
        module.verdict = effect::Verdict::for_module_sharing_the_template();
    }

    if !options.force {
        let losses = losses::find(old_file, edit, new_file, new_group);
        change.add_loss_errors(losses, options);
    }
    Ok(())
}

/// Gives a row, or an error, to each group that changes although no preset edits it.
struct SideEffectChecker<'r, 'a> {
    edits: &'r [Option<Edit<'a>>],
    changes: &'r mut [GroupChange],
    new_texts: &'r [NewText],
    /// The edited groups are declared on these lines. The groups that share their launch
    /// templates are there too, and have been checked.
    checked_lines: HashSet<Option<DeclarationLine<'a>>>,
}

/// The name of a file, and a line in it.
type DeclarationLine<'a> = (&'a str, usize);

/// Returns the file name and the line at which the group is declared.
fn declaration_of(group: &NodeGroup) -> Option<DeclarationLine<'_>> {
    let place = group.at.as_ref()?;
    Some((&place.file.name, place.line))
}

/// Returns the error for a write that would also change `group`, which reuses the edited keys.
fn reused_keys_error(group: &NodeGroup) -> Finding {
    let message = format!(
        "writing this group would also change the group {}, which reuses its keys",
        group.name
    );
    let help = "first give each group its own copy of the keys, without a shared YAML anchor or other reference";
    Finding::error(Rule::Conflict, message).help(help)
}

impl<'r, 'a> SideEffectChecker<'r, 'a> {
    /// Prepares the check of the groups that no preset edits, but that may change through shared
    /// lines. The groups that the `edits` change directly count as checked already.
    fn new(
        edits: &'r [Option<Edit<'a>>],
        changes: &'r mut [GroupChange],
        new_texts: &'r [NewText],
    ) -> Self {
        let stale_edits = edits.iter().flatten().filter(|edit| !edit.is_current());
        Self {
            checked_lines: stale_edits.map(|edit| declaration_of(edit.group)).collect(),
            edits,
            changes,
            new_texts,
        }
    }

    /// Compares the groups of one file before and after the write. No edit adds or moves a group,
    /// so each has the same position in both lists.
    ///
    /// A group that changes without being edited itself is added to the report of the edit that
    /// causes this. If it must not change, or would break, that edit is refused.
    fn report_changed_groups(&mut self, old_groups: &[NodeGroup], new_groups: &[NodeGroup]) {
        for (position, old) in old_groups.iter().enumerate() {
            let new = new_groups.get(position).filter(|new| new.name == old.name);
            // A group that is declared on the same line as an edited one was checked with that
            // edit, and may change. The exception is a group that already matches its own preset.
            let is_checked = self.checked_lines.contains(&declaration_of(old));
            if is_checked && !self.has_a_current_preset(old) {
                continue;
            }
            let is_unchanged = new.is_some_and(|new| effect::differences(old, new).is_empty());
            if !is_unchanged {
                self.report_change(old, new);
            }
        }
    }

    /// Adds the group `old` to the report of the edit that, as a side effect, turns it into `new`.
    /// Refuses that edit if the group must not change, would break, or is gone (`new` is `None`).
    fn report_change(&mut self, old: &NodeGroup, new: Option<&NodeGroup>) {
        let Some((position, edit)) = self.edit_that_changes(new.unwrap_or(old)) else {
            return;
        };
        let outcome = self.check_side_effect(old, new, edit, &self.changes[position]);

        let change = &mut self.changes[position];
        match outcome {
            Ok(affected) => change.also_affected_groups.push(affected),
            Err(fault) => {
                change.refuse(pointing_at_a_saved_line(fault, self.new_texts, edit.group))
            }
        }
    }

    /// Returns whether `group` has a preset in this run and already matches it, so that it must not
    /// change.
    fn has_a_current_preset(&self, group: &NodeGroup) -> bool {
        let mut edits = self.edits.iter().flatten();
        edits.any(|edit| std::ptr::eq(edit.group, group) && edit.is_current())
    }

    /// Returns the edit that most likely causes the change of `group`, with its position in
    /// `self.edits`. That is an edit whose generated texts are now in the group's user data, or
    /// else the first edit that changes anything.
    fn edit_that_changes(&self, group: &NodeGroup) -> Option<(usize, &'r Edit<'a>)> {
        let mut stale_edits = Vec::new();
        for (position, edit) in self.edits.iter().enumerate() {
            if let Some(edit) = edit.as_ref().filter(|edit| !edit.is_current()) {
                stale_edits.push((position, edit));
            }
        }

        let found_in_the_group = stale_edits.iter().find(|(_, edit)| {
            !edit.expected_texts.is_empty() && verify::has_the_texts(group, &edit.expected_texts)
        });
        found_in_the_group.or(stale_edits.first()).copied()
    }

    /// Checks a group that changes from `old` to `new` as a side effect of `edit`, which is for
    /// another group, as when both load one template. `change` is the report on `edit`.
    ///
    /// Returns the group's name and the effect on its nodes. Fails if the group must not change,
    /// would no longer work, or is no longer found (`new` is `None`).
    fn check_side_effect(
        &self,
        old: &NodeGroup,
        new: Option<&NodeGroup>,
        edit: &Edit,
        change: &GroupChange,
    ) -> Result<AlsoAffectedGroup, Finding> {
        if self.has_a_current_preset(old) {
            return Err(sharing::shared_text_conflict_error(old));
        }

        // In a YAML file, one group's keys reach another only through an anchor. That is there to
        // save typing, so a preset for one group must not change the other through it.
        let is_through_an_anchor = !edit.keys_are_current && !edit.block.is_read_by_terraform;
        if is_through_an_anchor {
            return Err(reused_keys_error(old));
        }
        let new = new.ok_or_else(|| reused_keys_error(old))?;

        verify::check_also_affected_group(old, new, &change.export)?;
        Ok(AlsoAffectedGroup {
            name: old.name.clone(),
            verdict: effect::verdict_on_group(old, new, &change.export),
        })
    }
}
