//! Checks the result of an edit in place, and records what it does to each group's nodes.

use super::snapshot::GroupSnapshot;
use crate::finding::Finding;
use crate::read::NodeGroup;
use crate::sync::into::{edit, verify};
use crate::sync::{AlsoAffectedGroup, GroupChange, Verdict, effect};
use crate::tools::updates::ChangeKind;

/// Fails if any group would work worse in the `new` files than in the `old` ones. Otherwise records
/// in `change` the effect on the nodes of the edited group, and of each other group that changes.
pub fn check(
    old: &GroupSnapshot,
    new: &GroupSnapshot,
    change: &mut GroupChange,
) -> Result<(), Finding> {
    // The error may point into new text that is not saved, which the operator cannot look at. So it
    // is moved to the group's declaration.
    check_every_group(old, new, change).map_err(|fault| fault.at_place(old.group().at.clone()))
}

/// Fails if the change from `old` to `new` would break the edited group or one that shares lines
/// with it. Otherwise records in `change` what happens to the nodes of each group that changes.
fn check_every_group(
    old: &GroupSnapshot,
    new: &GroupSnapshot,
    change: &mut GroupChange,
) -> Result<(), Finding> {
    // An edit has no effect if OpenTofu reads a `.tofu` file in place of this one.
    if let Some(fault) = verify::error_if_hidden_by_opentofu(&old.file) {
        return Err(fault);
    }
    change.verdict = verdict_on(old.group(), new.group(), change)?;

    // List afresh the other groups and modules that change along with the edited group.
    change.also_affected_groups.clear();
    let old_groups = &old.file.contents.groups;
    add_groups_that_change_too(old_groups, &new.file.contents.groups, old.group(), change)?;
    if new.may_affect_other_files {
        for path in old.file.root.other_files_than(&old.file.main.path) {
            let old_groups = old.file.root.groups_in(&path);
            let new_groups = new.file.root.groups_in(&path);
            add_groups_that_change_too(&old_groups, &new_groups, old.group(), change)?;
        }
    }
    add_also_affected_modules(old, new, change);
    Ok(())
}

/// Returns what becomes of the nodes of a group that changes from `old` to `new`. Fails if the
/// group gains an error, or if the change cannot reach its nodes.
fn verdict_on(old: &NodeGroup, new: &NodeGroup, change: &GroupChange) -> Result<Verdict, Finding> {
    verify::expect_no_new_error(old, new, &change.export)?;
    match effect::blocked_rollout_error(old, new) {
        Some(obstacle) => Err(obstacle),
        None => Ok(effect::verdict_on_group(old, new, &change.export)),
    }
}

/// Adds to `change.also_affected_groups` each group of one file that changes along with the
/// `edited` one, with the effect on its nodes. Fails if such a group would break, or if the number
/// of groups changes.
fn add_groups_that_change_too(
    old_groups: &[NodeGroup],
    new_groups: &[NodeGroup],
    edited: &NodeGroup,
    change: &mut GroupChange,
) -> Result<(), Finding> {
    if old_groups.len() != new_groups.len() {
        let why = "the change would add or remove a node group";
        return Err(verify::refusal(why, "make this change in the file by hand"));
    }

    for (old, new) in old_groups.iter().zip(new_groups) {
        if std::ptr::eq(old, edited) || effect::differences(old, new).is_empty() {
            continue;
        }
        let verdict = verdict_on(old, new, change).map_err(|mut fault| {
            fault.append(format!(
                " (this concerns the group {}, which shares these lines of the file)",
                old.name
            ));
            fault
        })?;
        change.also_affected_groups.push(AlsoAffectedGroup {
            name: old.name.clone(),
            verdict,
        });
    }
    Ok(())
}

/// If the group's launch template changes, adds to `change.also_affected_groups` each module call
/// that uses it.
fn add_also_affected_modules(old: &GroupSnapshot, new: &GroupSnapshot, change: &mut GroupChange) {
    let differences = effect::differences(old.group(), new.group());
    if !differences
        .change_kinds()
        .any(ChangeKind::is_in_the_launch_template)
    {
        return;
    }
    let Ok(block) = old.file.block(old.group()) else {
        return;
    };

    for name in edit::modules_with_the_template(&old.file, old.group(), &block) {
        let verdict = Verdict::for_module_sharing_the_template();
        change
            .also_affected_groups
            .push(AlsoAffectedGroup { name, verdict });
    }
}
