//! Gives each group in a branch of a conditional a conditional of its own.
//!
//! Terraform converts both branches to one type, and fails if one group there has a key that
//! another lacks. `merge()` has no such rule, so `on ? { a = …, b = … } : {}` becomes
//! `merge(on ? { a = … } : {}, on ? { b = … } : {})`.
//! <https://developer.hashicorp.com/terraform/language/expressions/conditionals#result-types>

use hcl_edit::expr::{Conditional, Expression, Object};

use super::TextChange;
use crate::sync::into::hcl_file::{FoundExpression, HclFile, span_of};

/// A conditional in which a group has to have the same type as some other group.
pub struct SharedConditional<'a> {
    whole: &'a Expression,
    choice: &'a Conditional,
    /// This branch has the group as one of its entries.
    branch: &'a Object,
    is_the_true_branch: bool,
    is_the_other_branch_empty: bool,
}

impl<'a> SharedConditional<'a> {
    /// Returns the conditional that has the group `found` in an object branch, as
    /// `var.on ? { web = {...}, db = {...} } : {}` has `web`. Terraform converts both branches to
    /// one type, and fails if one group there gains a key that another lacks. Returns `None` if
    /// there is no such conditional, or no other group has to have the same type.
    pub fn around(found: &FoundExpression<'a>) -> Option<Self> {
        // This is the innermost conditional around the group that has an object as its branch.
        let mut parents_and_children = found.ancestors.array_windows().rev();
        let &[whole, branch] = parents_and_children
            .find(|[parent, child]| parent.is_conditional() && child.is_object())?;
        let choice = whole.as_conditional()?;

        let is_the_true_branch = std::ptr::eq(branch, &choice.true_expr);
        let other = if is_the_true_branch {
            &choice.false_expr
        } else {
            &choice.true_expr
        };
        let branch = branch.as_object()?;
        let is_the_other_branch_empty = other.as_object().is_some_and(Object::is_empty);

        // In `on ? { web = {...} } : {}` there is no other group whose type has to match.
        let is_the_only_group = is_the_other_branch_empty && branch.len() == 1;
        // A bare `null` fits any type, so nothing is converted beside it.
        if other.is_null() || is_the_only_group {
            return None;
        }
        Some(Self {
            whole,
            choice,
            branch,
            is_the_true_branch,
            is_the_other_branch_empty,
        })
    }

    /// Returns the changes that give each entry of the branch its own conditional, as from
    /// `c ? { a = x, b = y } : {}` to `merge(c ? { a = x } : {}, c ? { b = y } : {})`.
    pub(super) fn split(&self, file: &HclFile) -> Vec<TextChange> {
        let condition = file.code_of(&self.choice.cond_expr);
        let whole = span_of(self.whole);
        let mut changes = vec![
            TextChange::insertion(whole.start, "merge(\n"),
            TextChange::insertion(whole.end, ",\n)"),
        ];

        if !self.is_the_other_branch_empty {
            changes.push(self.change_between_branches(condition));
        }
        changes.extend(self.changes_between_entries(file, condition));
        changes
    }

    /// Returns the change that gives each branch its own conditional on `condition`, as from
    /// `c ? A : B` to `c ? A : {}, c ? {} : B`.
    fn change_between_branches(&self, condition: &str) -> TextChange {
        let branch = span_of(self.branch);
        if self.is_the_true_branch {
            TextChange::insertion(branch.end, format!(" : {{}},\n{condition} ? {{}}"))
        } else {
            TextChange::insertion(branch.start, format!("{{}},\n{condition} ? {{}} : "))
        }
    }

    /// Returns the changes that end the conditional after each entry of the branch but the last,
    /// and start a new one on `condition`, as from `c ? { a = x, b = y } : {}` to
    /// `c ? { a = x } : {}, c ? { b = y } : {}`.
    fn changes_between_entries(&self, file: &HclFile, condition: &str) -> Vec<TextChange> {
        let between_entries = if self.is_the_true_branch {
            format!("}} : {{}},\n{condition} ? {{")
        } else {
            format!("}},\n{condition} ? {{}} : {{")
        };

        let mut changes = Vec::new();
        for ((_, value), (next_key, _)) in self.branch.iter().zip(self.branch.iter().skip(1)) {
            let last_line = file.line_at(span_of(value.expr()).end - 1);
            let next_start = span_of(next_key).start;
            // Comments between two entries are about the second, and stay with it.
            changes.push(if file.line_at(next_start) > last_line {
                TextChange::insertion(file.end_of_line(last_line), format!("\n{between_entries}"))
            } else {
                TextChange::insertion(next_start, format!("{between_entries}\n"))
            });
        }
        changes
    }
}
