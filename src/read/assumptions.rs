//! What one reading of a file takes for granted: the defaults of variables, and the answers to
//! conditions that the file does not settle.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::syntax::text;
use crate::syntax::truth::Truth;

/// A premise names at most this many defaults, and this many conditions.
const MOST_NAMED: usize = 3;

/// What becomes of a reference in the reading that an import makes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Treatment {
    /// The expression holds groups. It is followed as far as their keys.
    #[default]
    Groups,
    /// The expression decides which groups there are, so it gets today's value.
    Today,
    /// The expression may end up in a preset, so a reference stays unknown and nothing is assumed.
    AsTyped,
}

/// The assumptions of one reading. `Assumptions::default()` assumes nothing, and only notes what it
/// was asked.
///
/// A condition has a *subject*, such as `var.os`, and may compare that subject with a literal.
#[derive(Default)]
pub struct Assumptions {
    takes_defaults: bool,
    /// Readings that answer conditions are counted from 0. With `None`, conditions stay unknown.
    round: Option<usize>,
    earlier_answers: HashMap<OpenQuestion, AnswersTried>,
    /// The subjects of the conditions that have had only one answer so far.
    one_sided_subjects: BTreeSet<String>,
    /// The variables whose defaults this reading asked for.
    defaults: RefCell<BTreeSet<String>>,
    /// The answers that this reading has given.
    answers: RefCell<BTreeMap<OpenQuestion, bool>>,
    /// The subjects that are taken to equal one of their literals.
    matched_subjects: RefCell<HashSet<String>>,
    was_asked_a_condition: Cell<bool>,
    /// How references are treated in the expression that is being worked out.
    treatment: Cell<Treatment>,
}

/// A condition that the file does not settle.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct OpenQuestion {
    subject: String,
    /// The value that the subject is compared with. With `None`, the subject is itself a boolean.
    literal: Option<String>,
}

impl OpenQuestion {
    /// Words the question with its answer, as in `var.os is not al2`.
    fn clause(&self, answer: bool) -> String {
        let subject = text::excerpt(&self.subject);
        match &self.literal {
            None => format!("{subject} is {answer}"),
            Some(literal) if answer => format!("{subject} is {literal}"),
            Some(literal) => format!("{subject} is not {literal}"),
        }
    }
}

/// The answers that the earlier readings gave to one condition.
#[derive(Clone, Copy, PartialEq, Eq)]
enum AnswersTried {
    Only(bool),
    Both,
}

impl Assumptions {
    pub fn with_defaults() -> Self {
        Self {
            takes_defaults: true,
            ..Self::default()
        }
    }

    /// Says whether this reading uses the default of the variable `name`, and notes the question.
    pub fn takes_default(&self, name: &str) -> bool {
        self.defaults.borrow_mut().insert(name.to_owned());
        self.takes_defaults
    }

    pub fn was_asked_for_a_default(&self) -> bool {
        !self.defaults.borrow().is_empty()
    }

    pub fn treatment(&self) -> Treatment {
        self.treatment.get()
    }

    /// Runs `work` with references treated as `treatment` says, and then restores the treatment.
    pub fn treating<T>(&self, treatment: Treatment, work: impl FnOnce() -> T) -> T {
        let outer = self.treatment.replace(treatment);
        let result = work();
        self.treatment.set(outer);
        result
    }

    /// Says whether this reading takes the condition to be true, or `Unknown` if it leaves that open.
    pub fn holds(&self, condition: &str) -> Truth {
        self.answer(condition, None)
    }

    /// Says whether this reading takes `subject` to equal `literal`, or `Unknown` if it leaves that
    /// open. A subject equals at most one literal in a reading.
    pub fn equals(&self, subject: &str, literal: &str) -> Truth {
        self.answer(subject, Some(literal.to_owned()))
    }

    /// Picks this reading's answer to a condition, and gives the same answer when asked again.
    fn answer(&self, subject: &str, literal: Option<String>) -> Truth {
        if self.treatment() == Treatment::AsTyped {
            return Truth::Unknown;
        }
        self.was_asked_a_condition.set(true);
        let Some(round) = self.round else {
            return Truth::Unknown;
        };

        let is_a_comparison = literal.is_some();
        let question = OpenQuestion {
            subject: subject.to_owned(),
            literal,
        };
        let preferred = match self.earlier_answers.get(&question) {
            None => true,
            Some(AnswersTried::Only(earlier)) => !earlier,
            // A chain of comparisons is followed to its end first.
            Some(AnswersTried::Both) if self.one_sided_subjects.contains(subject) => false,
            // Taking turns leads to the conditions inside either branch again.
            Some(AnswersTried::Both) => round % 2 == 0,
        };

        let mut matched_subjects = self.matched_subjects.borrow_mut();
        let is_already_matched = is_a_comparison && matched_subjects.contains(subject);
        let mut answers = self.answers.borrow_mut();
        let answer = *answers
            .entry(question)
            .or_insert(preferred && !is_already_matched);
        if answer && is_a_comparison {
            matched_subjects.insert(subject.to_owned());
        }
        Truth::from(answer)
    }

    /// Returns the assumptions for the next reading, or `None` once every branch has been taken.
    pub fn next_round(&self) -> Option<Self> {
        let mut earlier_answers = self.earlier_answers.clone();
        for (question, &answer) in self.answers.borrow().iter() {
            let tried = earlier_answers
                .entry(question.clone())
                .or_insert(AnswersTried::Only(answer));
            if *tried != AnswersTried::Only(answer) {
                *tried = AnswersTried::Both;
            }
        }

        let one_sided_subjects: BTreeSet<_> = earlier_answers
            .iter()
            .filter(|(_, tried)| **tried != AnswersTried::Both)
            .map(|(question, _)| question.subject.clone())
            .collect();
        let has_untaken_branch = match self.round {
            None => self.was_asked_a_condition.get(),
            Some(_) => !one_sided_subjects.is_empty(),
        };
        if !has_untaken_branch {
            return None;
        }

        Some(Self {
            takes_defaults: self.takes_defaults,
            round: Some(self.round.map_or(0, |round| round + 1)),
            earlier_answers,
            one_sided_subjects,
            ..Self::default()
        })
    }

    /// Returns the subject of a condition with a branch that no earlier reading has taken.
    pub fn subject_with_untaken_branch(&self) -> Option<&str> {
        self.one_sided_subjects.first().map(String::as_str)
    }

    /// Words what this reading assumed about the names in `expressions`, as in `when var.gpu is true`.
    pub fn premise(&self, expressions: &str) -> String {
        let defaults = self.defaults_named_in(expressions);
        let conditions = self.conditions_named_in(expressions);

        if !defaults.is_empty() && !conditions.is_empty() {
            format!("with the default of {defaults}, when {conditions}")
        } else if !conditions.is_empty() {
            format!("when {conditions}")
        } else if self.round.is_some() {
            "in one branch of a condition whose value the files do not give".to_owned()
        } else if !defaults.is_empty() {
            format!("with the default of {defaults}")
        } else {
            "with the default values".to_owned()
        }
    }

    /// Lists the first few variables in `expressions` whose defaults this reading used.
    fn defaults_named_in(&self, expressions: &str) -> String {
        if !self.takes_defaults {
            return String::new();
        }

        let defaults = self.defaults.borrow();
        let mut names: Vec<_> = defaults
            .iter()
            .filter(|name| text::has_word(expressions, name))
            .collect();
        // The expressions of the user data come first, and most findings are about those.
        names.sort_by_cached_key(|name| expressions.find(name.as_str()));

        let mut list = text::join(names.iter().take(MOST_NAMED), ", ");
        if names.len() > MOST_NAMED {
            list += " and others";
        }
        list
    }

    /// Lists the first few conditions in `expressions` that this reading answered, with the answers.
    fn conditions_named_in(&self, expressions: &str) -> String {
        let answers = self.answers.borrow();
        let clauses = answers
            .iter()
            .filter(|(question, _)| text::has_word(expressions, &question.subject))
            .map(|(question, &answer)| question.clause(answer));
        text::join(clauses.take(MOST_NAMED), " and ")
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
            let outer = assumptions.holds("outer");
            let inner = assumptions.holds(&format!("inside {outer:?}"));
            reached.extend(outer.known().zip(inner.known()));
            next = assumptions.next_round();
        }

        assert_eq!(
            reached,
            [(true, true), (false, true), (true, false), (false, false)]
        );
    }

    #[test]
    fn a_subject_is_one_thing_at_a_time() {
        let unsettled = Assumptions::default();
        assert_eq!(unsettled.equals("os", "al2"), Truth::Unknown);

        let first = unsettled.next_round().unwrap();
        assert_eq!(
            ["al2", "windows"].map(|os| first.equals("os", os)),
            [Truth::Yes, Truth::No]
        );

        let second = first.next_round().unwrap();
        assert_eq!(
            ["al2", "windows"].map(|os| second.equals("os", os)),
            [Truth::No, Truth::Yes]
        );
        assert_eq!(
            second.premise("x(os)"),
            "when os is not al2 and os is windows"
        );
    }
}
