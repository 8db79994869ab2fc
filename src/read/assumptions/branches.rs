//! Plans the answers of each reading, so that every branch of every condition is read at least
//! once.
//!
//! Each reading aims at one branch that no reading has taken. It repeats the answers that led to
//! that condition before, and gives the condition its other answer. On the way it takes as many
//! further untaken branches as it can. So conditions that stand side by side need two readings in
//! all, and a chain of `else if` needs one reading for each of its branches.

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

    /// Says whether both questions compare the same subject with a literal, as `os == "al2"` and
    /// `os == "windows"` do. If their literals differ, at most one of them can hold.
    fn compares_same_subject_as(&self, other: &Self) -> bool {
        self.subject == other.subject && self.literal.is_some() && other.literal.is_some()
    }
}

/// One side of a condition. The same question on another line has branches of its own.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Branch {
    pub condition: UndecidedCondition,
    pub line: Option<LineId>,
    pub answer: bool,
}

impl Branch {
    fn opposite(&self) -> Self {
        Self {
            answer: !self.answer,
            ..self.clone()
        }
    }
}

/// A branch that a reading passed by, with the way to it.
#[derive(Clone)]
struct UntakenBranch {
    branch: Branch,
    /// That reading took these branches, in this order.
    route: Rc<[Branch]>,
    /// The branch's condition has this position in the route.
    position: usize,
}

/// What the readings so far have seen of a file's conditions.
#[derive(Clone, Default)]
pub struct BranchExploration {
    /// These branches have yet to be read, in the order in which they were passed.
    untaken: Vec<UntakenBranch>,
    /// A reading has taken each of these branches, or has aimed at it and found it unreachable.
    visited: HashSet<Branch>,
}

/// The answers that one reading is to give.
#[derive(Default)]
pub struct AnswerPlan {
    /// A question that is not in here gets the answer `true`.
    answers: HashMap<UndecidedCondition, bool>,
    /// The reading is made to reach a branch of this question.
    pub target_condition: Option<UndecidedCondition>,
}

impl AnswerPlan {
    /// Returns the answer that is planned for a condition. A condition that the plan does not
    /// mention gets `true`, and a later pass over the file tries `false`.
    pub fn answer_to(&self, question: &UndecidedCondition) -> bool {
        self.answers.get(question).copied().unwrap_or(true)
    }
}

impl BranchExploration {
    /// Records `route`, the branches that one pass over the file took, in order. The opposite of
    /// each is queued for a later pass, unless it has been visited already.
    pub fn record_branches_taken(&mut self, route: &[Branch]) {
        let route: Rc<[Branch]> = route.into();
        for (position, taken) in route.iter().enumerate() {
            let is_new = self.visited.insert(taken.clone());
            if is_new {
                self.untaken.push(UntakenBranch {
                    branch: taken.opposite(),
                    route: route.clone(),
                    position,
                });
            }
        }
        self.untaken
            .retain(|untaken| !self.visited.contains(&untaken.branch));
    }

    /// Chooses the answers to conditions for the next pass over the file, so that it reaches the
    /// first branch that no pass has taken yet (its `aim`). Returns `None` if there is no such
    /// branch.
    pub fn plan_next_pass(&mut self) -> Option<AnswerPlan> {
        let target = self.untaken.first()?;
        // Each branch is aimed at only once, since the conditions around it may rule it out.
        self.visited.insert(target.branch.clone());

        Some(AnswerPlan {
            answers: self.answers_that_reach(target),
            target_condition: Some(target.branch.condition.clone()),
        })
    }

    /// Returns the answer to give to each condition, so that a pass over the file takes the
    /// `target` branch, and as many other untaken branches as it can on the way.
    fn answers_that_reach(&self, target: &UntakenBranch) -> HashMap<UndecidedCondition, bool> {
        let aim = &target.branch;
        // An earlier pass met the aim's condition and answered it the other way. `earlier_route` is
        // every branch that it took, and `way_there` is those before that condition.
        let earlier_route = &target.route;
        let way_there = &earlier_route[..target.position];

        // Each step below overrides the answers of the steps before it.
        let mut answers = HashMap::new();
        for taken in earlier_route.iter() {
            answers.insert(taken.condition.clone(), taken.answer);
        }
        // Taking other untaken branches at the same time saves passes.
        for UntakenBranch { branch, .. } in &self.untaken {
            answers.insert(branch.condition.clone(), branch.answer);
        }
        // The answers that led to the aim's condition have to stay as they were.
        for taken in way_there {
            answers.insert(taken.condition.clone(), taken.answer);
        }
        // If the aim is `os == "al2"`, then `os` must not equal any other literal.
        for (question, answer) in &mut answers {
            if aim.answer && aim.condition.compares_same_subject_as(question) {
                *answer = false;
            }
        }
        answers.insert(aim.condition.clone(), aim.answer);
        answers
    }
}
