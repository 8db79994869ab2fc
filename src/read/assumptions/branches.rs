//! Plans the answers of each pass over a file, so that every branch of every condition is read at
//! least once.
//!
//! Each pass aims at one branch that no pass has taken, its *target*. It repeats the answers that
//! led to the target's condition before, and gives that condition its other answer. On the way it
//! takes as many further untaken branches as it can. So conditions that stand side by side need two
//! passes in all, and a chain of `else if` needs one pass for each of its branches.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use crate::syntax::source::LineId;
use crate::syntax::text;

/// A condition that the file does not settle.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UndecidedCondition {
    pub subject: String,
    /// The value that the subject is compared with. With `None`, the subject is itself a boolean.
    pub literal: Option<String>,
}

impl UndecidedCondition {
    /// Describes the condition and its assumed answer for a message, as in `var.os is not al2`.
    pub fn describe_with_answer(&self, answer: bool) -> String {
        let subject = text::excerpt(&self.subject);
        match &self.literal {
            None => format!("{subject} is {answer}"),
            Some(literal) if answer => format!("{subject} is {literal}"),
            Some(literal) => format!("{subject} is not {literal}"),
        }
    }

    /// Says whether both conditions compare the same subject with a literal, as `os == "al2"` and
    /// `os == "windows"` do. If their literals differ, at most one of them can hold.
    fn compares_same_subject_as(&self, other: &Self) -> bool {
        self.subject == other.subject && self.literal.is_some() && other.literal.is_some()
    }
}

/// One side of a condition. The same condition on another line has branches of its own.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Branch {
    pub condition: UndecidedCondition,
    pub line: Option<LineId>,
    pub answer: bool,
}

impl Branch {
    /// Returns the other branch of the same condition, on the same line.
    fn opposite(&self) -> Self {
        Self {
            answer: !self.answer,
            ..self.clone()
        }
    }
}

/// A branch that no pass has taken, although an earlier pass met its condition.
#[derive(Clone)]
struct UntakenBranch {
    branch: Branch,
    /// The branches that the earlier pass took, in order.
    earlier_route: Rc<[Branch]>,
    /// The index in `earlier_route` at which that pass took the opposite of `branch`.
    fork_index: usize,
}

/// What the passes so far have seen of a file's conditions.
#[derive(Clone, Default)]
pub struct BranchExploration {
    /// These branches have yet to be read, in the order in which their conditions were met.
    untaken: Vec<UntakenBranch>,
    /// Each of these branches has been taken by a pass, or chosen as the target of a pass. A target
    /// stays here even if its pass could not reach it.
    taken_or_targeted: HashSet<Branch>,
}

/// The answers that one pass is to give.
#[derive(Default)]
pub struct AnswerPlan {
    /// A condition that is not in here gets the answer `true`.
    answers: HashMap<UndecidedCondition, bool>,
    /// The pass is meant to take an untaken branch of this condition.
    pub target_condition: Option<UndecidedCondition>,
}

impl AnswerPlan {
    /// Returns the answer that is planned for a condition. A condition that the plan does not
    /// mention gets `true`, and a later pass over the file tries `false`.
    pub fn answer_to(&self, condition: &UndecidedCondition) -> bool {
        self.answers.get(condition).copied().unwrap_or(true)
    }

    /// Plans the answer that selects each of `branches`, unless its condition has an answer
    /// already.
    fn add_missing_answers_for<'a>(&mut self, branches: impl IntoIterator<Item = &'a Branch>) {
        for branch in branches {
            self.answers
                .entry(branch.condition.clone())
                .or_insert(branch.answer);
        }
    }

    /// Plans the answer that selects the branch `target`, and changes every planned answer that
    /// contradicts it.
    ///
    /// This may change an answer that is needed to get to `target`, as when `if os == "al2"` is
    /// nested in `if os == "windows"`. The pass then misses `target`, which cannot run there.
    fn aim_at(&mut self, target: &Branch) {
        // If `os == "al2"` is to be true, then `os` cannot equal any other literal.
        if target.answer {
            for (condition, answer) in &mut self.answers {
                if condition.compares_same_subject_as(&target.condition) {
                    *answer = false;
                }
            }
        }
        self.answers.insert(target.condition.clone(), target.answer);
        self.target_condition = Some(target.condition.clone());
    }
}

impl BranchExploration {
    /// Records `route`, the branches that one pass over the file took, in order. The opposite of
    /// each, such as the `else` of an `if`, is queued in `untaken` for a later pass to read.
    pub fn record_branches_taken(&mut self, route: &[Branch]) {
        let route: Rc<[Branch]> = route.into();
        for (index, taken) in route.iter().enumerate() {
            let is_new = self.taken_or_targeted.insert(taken.clone());
            if is_new {
                self.untaken.push(UntakenBranch {
                    branch: taken.opposite(),
                    earlier_route: route.clone(),
                    fork_index: index,
                });
            }
        }

        // A branch needs no later pass if it has been taken, or if `plan_next_pass` has already
        // made it the target of a pass.
        self.untaken
            .retain(|untaken| !self.taken_or_targeted.contains(&untaken.branch));
    }

    /// Chooses the answers to conditions for the next pass over the file, so that it takes the
    /// first branch that no pass has taken yet. Returns `None` if there is no such branch.
    pub fn plan_next_pass(&mut self) -> Option<AnswerPlan> {
        let target = self.untaken.first()?;
        // The conditions around the branch may make it unreachable. It is marked now, so that it is
        // not chosen again if the pass misses it.
        self.taken_or_targeted.insert(target.branch.clone());

        let mut plan = self.plan_route_to_fork(target);
        plan.aim_at(&target.branch);
        Some(plan)
    }

    /// Returns answers that lead a pass over the file to the `if` (the fork) that `target` is a
    /// branch of. An earlier pass got there and took the other branch. The caller still has to set
    /// the answer at the fork itself.
    fn plan_route_to_fork(&self, target: &UntakenBranch) -> AnswerPlan {
        let (before_fork, from_fork_on) = target.earlier_route.split_at(target.fork_index);
        let untaken_newest_first = self.untaken.iter().rev().map(|untaken| &untaken.branch);

        let mut plan = AnswerPlan::default();
        // Repeating the earlier pass's answers leads to the fork again, so they have priority.
        plan.add_missing_answers_for(before_fork);
        // Taking other untaken branches in the same pass saves passes.
        plan.add_missing_answers_for(untaken_newest_first);
        // The remaining conditions are answered as in the earlier pass.
        plan.add_missing_answers_for(from_fork_on);
        plan
    }
}
