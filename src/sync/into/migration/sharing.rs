//! Keeps the edits of the migrated groups away from the lines that other groups need as they are.

use std::collections::{BTreeMap, HashMap};

use super::edits::{EditTarget, TextEdit};
use super::plan::GroupPlan;
use super::{SourceRole, ToDo};

/// The edits that must not be made, because another node group depends on the same text.
#[derive(Default)]
pub struct ForbiddenEdits {
    /// For each edit, this describes the group that is in its way, in words for a message.
    group_in_the_way: HashMap<EditTarget, String>,
}

/// Takes out of the `plans` each edit that is already `forbidden`, or that conflicts with another
/// group over a shared line, such as a module's default. The conflicts are added to `forbidden`.
///
/// A group that loses an edit gets the key in its own block instead, or else is not migrated.
/// Either outcome may cause new conflicts, so this repeats until no plan changes.
pub fn drop_conflicting_and_forbidden_edits(
    plans: &mut [GroupPlan],
    forbidden: &mut ForbiddenEdits,
) {
    loop {
        // The edits that were planned for a group that now stays on AL2 show which text it depends
        // on, so no other group may make them.
        for plan in plans.iter().filter(|plan| !plan.will_migrate()) {
            for change in &plan.changes {
                forbidden.add_to_protect_group(change.edit.target(), plan);
            }
        }
        forbidden.add_disagreements(plans);

        let mut has_changed = false;
        for plan in plans.iter_mut().filter(|plan| plan.will_migrate()) {
            has_changed |= forbidden.take_out_of_plan(plan);
        }
        if !has_changed {
            return;
        }
    }
}

impl ForbiddenEdits {
    /// Forbids the edit at `target`, because it would change the group of `plan`, which is not
    /// being migrated. Records a description of that group for the message.
    pub fn add_to_protect_group(&mut self, target: EditTarget, plan: &GroupPlan) {
        self.group_in_the_way
            .entry(target)
            .or_insert_with(|| match plan.role {
                SourceRole::ToMigrate => format!("the group {}, which stays as it is", plan.label),
                SourceRole::MustNotChange => {
                    format!(
                        "the group {}, which is outside the paths that you named",
                        plan.label
                    )
                }
            });
    }

    /// Forbids both edits of each pair that overlap, or that would give the same text different
    /// contents.
    fn add_disagreements(&mut self, plans: &[GroupPlan]) {
        let mut by_target: BTreeMap<EditTarget, &TextEdit> = BTreeMap::new();
        for edit in plans.iter().flat_map(GroupPlan::chosen_edits) {
            let first_edit_of_the_text = *by_target.entry(edit.target()).or_insert(edit);
            if first_edit_of_the_text != edit {
                self.add_disagreement(edit.target());
            }
        }
        self.add_overlaps(by_target.into_keys());
    }

    /// Forbids the edits whose `targets` overlap. The targets must be sorted by file and then by
    /// start.
    fn add_overlaps(&mut self, targets: impl Iterator<Item = EditTarget>) {
        // Of the targets so far in the current file, this is the one that ends last.
        let mut furthest: Option<EditTarget> = None;
        for target in targets {
            match furthest {
                Some(earlier) if earlier.file_id == target.file_id => {
                    if target.start < earlier.end {
                        self.add_disagreement(earlier);
                        self.add_disagreement(target);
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
    fn add_disagreement(&mut self, target: EditTarget) {
        let clause = "another group, which needs another value there";
        self.group_in_the_way
            .entry(target)
            .or_insert_with(|| clause.to_owned());
    }

    /// Takes the forbidden edits out of a group's `plan`. Each is replaced by its fallback, an edit
    /// that adds the key to this group alone. Without a fallback the group gets a to-do, which
    /// cancels its migration. Returns whether the plan has changed.
    fn take_out_of_plan(&self, plan: &mut GroupPlan) -> bool {
        let mut has_changed = false;
        for change in &mut plan.changes {
            let Some(other_group) = self.group_in_the_way.get(&change.edit.target()) else {
                continue;
            };
            has_changed = true;

            let subject = change.edit.subject;
            let place = change.edit.place();
            if let Some(fallback) = change.fallback.take() {
                change.edit = fallback;
                plan.notes.push(format!(
                    "The group gets its own `{subject}`, because editing the shared value at {place} would also change {other_group}."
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
