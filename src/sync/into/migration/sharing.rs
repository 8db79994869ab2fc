//! Keeps the edits of the groups that move away from the lines that other groups need as they are.

use std::collections::{BTreeMap, HashMap};

use super::edits::{EditTarget, TextEdit};
use super::plan::GroupPlan;
use super::{SourceRole, ToDo};

/// Holds the edits that must not be made.
#[derive(Default)]
pub struct SharedLines {
    /// Each edit has a clause that names the group which is in its way.
    blocked: HashMap<EditTarget, String>,
}

impl SharedLines {
    /// Forbids the edit at `target`, because it would change the group of `plan`, which is not
    /// being migrated. Records a description of that group for the message.
    pub fn forbid_edit_to_protect(&mut self, target: EditTarget, plan: &GroupPlan) {
        self.blocked
            .entry(target)
            .or_insert_with(|| match plan.role {
                SourceRole::ToMove => format!("the group {}, which stays as it is", plan.label),
                SourceRole::Bystander => {
                    format!(
                        "the group {}, which is outside the paths that you named",
                        plan.label
                    )
                }
            });
    }

    /// Resolves conflicts over lines that several node groups share, such as a module's defaults.
    /// If a group's edit would wrongly change another group, the key is added to the first group
    /// alone, or else its migration is cancelled. That may block further edits, so this repeats
    /// until no plan changes.
    pub fn settle(&mut self, plans: &mut [GroupPlan]) {
        loop {
            for plan in plans.iter().filter(|plan| !plan.is_moving()) {
                for change in &plan.changes {
                    self.forbid_edit_to_protect(change.edit.target(), plan);
                }
            }
            self.block_disagreements(plans);

            let mut has_changed = false;
            for plan in plans.iter_mut().filter(|plan| plan.is_moving()) {
                has_changed |= self.avoid_blocked_edits(plan);
            }
            if !has_changed {
                return;
            }
        }
    }

    /// Forbids both edits of each pair that overlap, or that would give the same text different
    /// contents.
    fn block_disagreements(&mut self, plans: &[GroupPlan]) {
        let mut by_target: BTreeMap<EditTarget, &TextEdit> = BTreeMap::new();
        for edit in plans.iter().flat_map(GroupPlan::chosen_edits) {
            let first_edit_of_the_text = *by_target.entry(edit.target()).or_insert(edit);
            if first_edit_of_the_text != edit {
                self.block_disagreement(edit.target());
            }
        }
        self.block_overlaps(by_target.into_keys());
    }

    /// Forbids the edits whose `targets` overlap. The targets must be sorted by file and then by
    /// start.
    fn block_overlaps(&mut self, targets: impl Iterator<Item = EditTarget>) {
        // Of the targets so far in the current file, this is the one that ends last.
        let mut furthest: Option<EditTarget> = None;
        for target in targets {
            match furthest {
                Some(earlier) if earlier.file == target.file => {
                    if target.start < earlier.end {
                        self.block_disagreement(earlier);
                        self.block_disagreement(target);
                    }
                    if target.end > earlier.end {
                        furthest = Some(target);
                    }
                }
                _ => furthest = Some(target),
            }
        }
    }

    /// Forbids the edit at `target`, because another group needs a different edit of the same text.
    fn block_disagreement(&mut self, target: EditTarget) {
        let clause = "another group, which needs another value there";
        self.blocked
            .entry(target)
            .or_insert_with(|| clause.to_owned());
    }

    /// Takes the forbidden edits of shared lines out of a group's `plan`. Each gives way to its
    /// fallback, `own_key`, which adds the key to this group alone. Without a fallback the group
    /// gets a to-do, which cancels its migration. Returns whether the plan has changed.
    fn avoid_blocked_edits(&self, plan: &mut GroupPlan) -> bool {
        let mut has_changed = false;
        for change in &mut plan.changes {
            let Some(other_group) = self.blocked.get(&change.edit.target()) else {
                continue;
            };
            has_changed = true;

            let subject = change.edit.subject;
            let place = change.edit.place();
            if let Some(own_key) = change.own_key.take() {
                change.edit = own_key;
                plan.notes.push(format!(
                    "The group gets its own `{subject}`, to avoid changing {other_group}; the shared one is at {place}."
                ));
            } else {
                let message = format!(
                    "changing {subject} here would also change {other_group}; migrate both groups together, or give each group its own copy"
                );
                plan.to_dos.push(ToDo::new(Some(&place), message));
            }
        }
        has_changed
    }
}
