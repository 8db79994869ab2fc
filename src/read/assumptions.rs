//! What one pass over a file takes for granted: the defaults of variables, and the answers to
//! conditions that the file does not settle.

mod branches;
mod premise;

pub use premise::{RelevantAssumptions, UnresolvedUse};

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use crate::syntax::source::Place;
use crate::syntax::text;
use crate::syntax::truth::Truth;
use branches::{AnswerPlan, Branch, BranchExploration, UndecidedCondition};
use premise::MOST_NAMED_IN_A_CLAUSE;

/// How references such as `var.x` are evaluated during an import.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ReferenceMode {
    /// The expression holds groups. It is followed as far as their keys.
    #[default]
    ListGroups,
    /// The expression decides which groups there are, so it gets today's value.
    Resolve,
    /// The expression may end up in a preset, so a reference stays unknown and nothing is assumed.
    LeaveUnresolved,
}

/// What a pass over a file does with a condition that the file does not decide, such as `var.gpu`.
#[derive(Default)]
enum ConditionMode {
    #[default]
    LeaveUnknown,
    /// The pass takes each condition to be true or false, as the plan says.
    Guess(AnswerPlan),
}

/// The assumptions of one pass. `Assumptions::default()` assumes nothing, and only notes what it
/// was asked.
///
/// A condition has a *subject*, such as `var.os`, and may compare that subject with a literal.
#[derive(Default)]
pub struct Assumptions {
    uses_defaults: bool,
    condition_mode: ConditionMode,
    exploration: BranchExploration,
    /// This pass or an earlier one has met these subjects as conditions of their own.
    boolean_subjects: RefCell<HashSet<String>>,
    /// The variables whose defaults this pass asked for.
    requested_defaults: RefCell<BTreeSet<String>>,
    /// This is true while a chart is rendered whose values are all known.
    are_defaults_certain: Cell<bool>,
    /// The answers that this pass has given.
    answers: RefCell<BTreeMap<UndecidedCondition, bool>>,
    /// The branches that this pass has taken, in their order and each once.
    branches_taken: RefCell<Vec<Branch>>,
    branches_taken_set: RefCell<HashSet<Branch>>,
    /// The source location of the condition that is being evaluated.
    condition_at: RefCell<Option<Place>>,
    /// The subjects that are taken to equal one of their literals.
    subjects_assumed_equal: RefCell<HashSet<String>>,
    met_an_undecided_condition: Cell<bool>,
    /// How references are treated in the expression that is being worked out.
    reference_mode: Cell<ReferenceMode>,
}

impl Assumptions {
    /// Returns assumptions under which a variable with no value gets its default.
    pub fn with_defaults() -> Self {
        Self {
            uses_defaults: true,
            ..Self::default()
        }
    }

    /// Says whether the variable `name` may fall back on its default. Unless the defaults are
    /// certain (see [`Self::with_certain_defaults`]), the request is also recorded, so that the
    /// file can be read again with defaults and messages can name the variable.
    pub fn request_default_of(&self, name: &str) -> bool {
        if self.are_defaults_certain.get() {
            return true;
        }
        self.requested_defaults.borrow_mut().insert(name.to_owned());
        self.uses_defaults
    }

    /// Runs `work` with every variable default treated as a fact, and not recorded as an
    /// assumption. This is for a Helm chart whose values are all known, so that nothing else can
    /// override a default.
    pub fn with_certain_defaults<T>(&self, work: impl FnOnce() -> T) -> T {
        let outer = self.are_defaults_certain.replace(true);
        let result = work();
        self.are_defaults_certain.set(outer);
        result
    }

    /// Says whether the file used any variable that has a default and no value.
    pub fn met_a_variable_with_a_default(&self) -> bool {
        !self.requested_defaults.borrow().is_empty()
    }

    /// Returns the current rule for evaluating references such as `var.x` during an import.
    pub fn reference_mode(&self) -> ReferenceMode {
        self.reference_mode.get()
    }

    /// Runs `work` with `mode` as the rule for evaluating references, then restores the
    /// earlier rule.
    pub fn with_reference_mode<T>(&self, mode: ReferenceMode, work: impl FnOnce() -> T) -> T {
        let outer = self.reference_mode.replace(mode);
        let result = work();
        self.reference_mode.set(outer);
        result
    }

    /// Records the source location of the conditions that are evaluated next. A condition that
    /// appears on several lines is tracked for each line, so that both branches of each get read.
    pub fn note_condition_at(&self, at: Option<Place>) {
        self.condition_at.replace(at);
    }

    /// Returns the answer to assume for `subject`, a boolean expression that the file does not
    /// decide, such as `var.gpu`. Returns `Unknown` if this pass over the file makes no guesses.
    pub fn guess_whether(&self, subject: &str) -> Truth {
        self.guess_and_record_branch(subject, None)
    }

    /// Returns the answer to assume for `subject == literal`, such as `var.os == "al2"`, or
    /// `Unknown` if this pass over the file makes no guesses. In one pass a subject equals at most
    /// one literal.
    pub fn guess_whether_equal(&self, subject: &str, literal: &str) -> Truth {
        // `var.gpu == true` is the same condition as `var.gpu`, so it must get the same answer.
        match literal {
            "true" => self.guess_whether(subject),
            "false" => !self.guess_whether(subject),
            _ => self.guess_and_record_branch(subject, Some(literal.to_owned())),
        }
    }

    /// Returns the value to print for `${var.gpu}` if the file also has a condition such as
    /// `if var.gpu`, so that the printed text agrees with the branch that this pass over the file
    /// takes. `subject` is the expression, here `var.gpu`. Returns `None` if `subject` has not been
    /// used as a whole condition, or if nothing may be guessed.
    pub fn assumed_boolean_of(&self, subject: &str) -> Option<bool> {
        if self.reference_mode() == ReferenceMode::LeaveUnresolved
            || !self.boolean_subjects.borrow().contains(subject)
        {
            return None;
        }
        self.answer_for_this_pass(&UndecidedCondition {
            subject: subject.to_owned(),
            literal: None,
        })
    }

    /// Returns the answer to assume for the condition `subject`, or `subject == literal`, and
    /// records the branch that this takes, so that a later pass over the file can take the other
    /// one. Returns `Unknown` if this pass makes no guesses.
    fn guess_and_record_branch(&self, subject: &str, literal: Option<String>) -> Truth {
        // The value may be imported into a preset, which must not contain a guess.
        if self.reference_mode() == ReferenceMode::LeaveUnresolved {
            return Truth::Unknown;
        }
        self.met_an_undecided_condition.set(true);
        // A subject that is a condition by itself is a boolean, which `assumed_boolean_of` may
        // print.
        if literal.is_none() {
            self.boolean_subjects
                .borrow_mut()
                .insert(subject.to_owned());
        }

        let condition = UndecidedCondition {
            subject: subject.to_owned(),
            literal,
        };
        let Some(answer) = self.answer_for_this_pass(&condition) else {
            return Truth::Unknown;
        };

        let branch = Branch {
            condition,
            line: self.condition_at.borrow().as_ref().map(Place::line_id),
            answer,
        };
        let is_taken_for_the_first_time =
            self.branches_taken_set.borrow_mut().insert(branch.clone());
        if is_taken_for_the_first_time {
            self.branches_taken.borrow_mut().push(branch);
        }
        Truth::from(answer)
    }

    /// Returns the answer that this pass over the file assumes for a condition, such as `var.gpu`
    /// or `var.os == "al2"`. The answer is the same each time that it is asked for. Returns `None`
    /// in a pass that makes no guesses.
    fn answer_for_this_pass(&self, condition: &UndecidedCondition) -> Option<bool> {
        let ConditionMode::Guess(plan) = &self.condition_mode else {
            return None;
        };
        if let Some(earlier) = self.answers.borrow().get(condition) {
            return Some(*earlier);
        }

        let mut answer = plan.answer_to(condition);
        // The plan may answer `true` to both `var.os == "al2"` and `var.os == "windows"`. Only one
        // can hold, so the first stays `true`, and later ones about that subject become `false`.
        if answer && condition.literal.is_some() {
            let mut matched_subjects = self.subjects_assumed_equal.borrow_mut();
            let is_first_literal_for_subject = matched_subjects.insert(condition.subject.clone());
            answer = is_first_literal_for_subject;
        }
        self.answers.borrow_mut().insert(condition.clone(), answer);
        Some(answer)
    }

    /// Returns the assumptions for the next pass over the file, or `None` if no branch is left to
    /// read.
    ///
    /// A condition that the file does not decide, such as `var.gpu`, is left unknown at first. Each
    /// later pass guesses whether it is true or false, until both of its branches have been read.
    pub fn for_next_pass(&self) -> Option<Self> {
        let mut exploration = self.exploration.clone();
        let next_plan = match self.condition_mode {
            // There is nothing to guess, so no further pass is needed.
            ConditionMode::LeaveUnknown if !self.met_an_undecided_condition.get() => return None,
            // Guessing starts with the default plan, which is to try `true` for every condition.
            ConditionMode::LeaveUnknown => AnswerPlan::default(),
            // Guessing goes on with a branch that no pass has taken yet, if there is one.
            ConditionMode::Guess(_) => {
                exploration.record_branches_taken(&self.branches_taken.borrow());
                exploration.plan_next_pass()?
            }
        };
        Some(Self {
            uses_defaults: self.uses_defaults,
            condition_mode: ConditionMode::Guess(next_plan),
            exploration,
            boolean_subjects: self.boolean_subjects.clone(),
            ..Self::default()
        })
    }

    /// Returns the expression, such as `var.gpu`, whose unread branch this pass over the file is
    /// meant to reach. Returns `None` if the pass aims at no particular branch.
    pub fn subject_with_untaken_branch(&self) -> Option<&str> {
        match &self.condition_mode {
            ConditionMode::LeaveUnknown => None,
            ConditionMode::Guess(plan) => Some(&plan.target_condition.as_ref()?.subject),
        }
    }

    /// Returns the defaults and guesses of this pass over the file, so that messages about a node
    /// group can state them. `uses` lists the group's expressions, such as `var.os`, whose values
    /// are unknown unless something is assumed.
    pub fn relevant_to(&self, uses: Arc<Vec<UnresolvedUse>>) -> RelevantAssumptions {
        // The defaults are not filtered by `uses` yet. That happens later, for each message.
        let defaults = if self.uses_defaults {
            self.requested_defaults.borrow().clone()
        } else {
            BTreeSet::new()
        };
        let expressions = text::join(uses.iter().map(|used| &used.expression), " ");

        RelevantAssumptions {
            defaults: Arc::new(defaults),
            answers_description: self.describe_answers_used_in(&expressions),
            has_guessed_conditions: matches!(self.condition_mode, ConditionMode::Guess(_)),
            uses,
        }
    }

    /// Describes the assumed answers to the first few conditions that occur in the text
    /// `expressions`, as in `var.gpu is true and var.os is not al2`.
    fn describe_answers_used_in(&self, expressions: &str) -> String {
        let answers = self.answers.borrow();
        let clauses = answers
            .iter()
            .filter(|(condition, _)| text::has_word(expressions, &condition.subject))
            .map(|(condition, &answer)| condition.describe_with_answer(answer));
        text::join(clauses.take(MOST_NAMED_IN_A_CLAUSE), " and ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn four_rounds_reach_both_branches_inside_both_branches() {
        let mut next = Some(Assumptions::default());
        let mut reached = Vec::new();
        while let Some(assumptions) = next {
            let outer = assumptions.guess_whether("outer");
            // The name differs with the outer answer, so each branch has its own inner condition.
            let inner = assumptions.guess_whether(&format!("inside {outer:?}"));
            reached.extend(outer.known().zip(inner.known()));
            next = assumptions.for_next_pass();
        }

        assert_eq!(
            reached,
            [(true, true), (false, true), (true, false), (false, false)]
        );
    }

    /// Calls `read` once for each round, and returns the number of rounds that answered conditions.
    fn count_rounds(mut read: impl FnMut(&Assumptions)) -> usize {
        let first = Assumptions::default();
        read(&first);

        let mut rounds = 0;
        let mut next = first.for_next_pass();
        while let Some(assumptions) = next {
            read(&assumptions);
            rounds += 1;
            next = assumptions.for_next_pass();
        }
        rounds
    }

    #[test]
    fn a_chain_of_conditions_takes_one_round_for_each_branch() {
        let mut reached = BTreeSet::new();
        let rounds = count_rounds(|assumptions| {
            let holds =
                |number: &usize| assumptions.guess_whether(&number.to_string()) == Truth::Yes;
            reached.insert((0..40).find(holds));
        });
        assert_eq!((reached.len(), rounds), (41, 41));
    }

    #[test]
    fn conditions_that_stand_side_by_side_share_their_rounds() {
        let rounds = count_rounds(|assumptions| {
            for number in 0..40 {
                if assumptions.guess_whether(&format!("outer {number}")) == Truth::Yes {
                    assumptions.guess_whether(&format!("inner {number}"));
                }
            }
        });
        assert_eq!(rounds, 3);
    }

    #[test]
    fn a_subject_equals_at_most_one_literal_in_each_round() {
        // The first pass makes no guesses. Each later round then matches a different literal.
        let unsettled = Assumptions::default();
        assert_eq!(unsettled.guess_whether_equal("os", "al2"), Truth::Unknown);

        let first = unsettled.for_next_pass().unwrap();
        assert_eq!(
            ["al2", "windows"].map(|os| first.guess_whether_equal("os", os)),
            [Truth::Yes, Truth::No]
        );

        let second = first.for_next_pass().unwrap();
        assert_eq!(
            ["al2", "windows"].map(|os| second.guess_whether_equal("os", os)),
            [Truth::No, Truth::Yes]
        );
        assert_eq!(
            second.describe_answers_used_in("x(os)"),
            "os is not al2 and os is windows"
        );
    }
}
