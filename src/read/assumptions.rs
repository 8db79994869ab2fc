//! What one reading of a file takes for granted: the defaults of variables, and the answers to
//! conditions that the file does not settle.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::syntax::text;
use crate::syntax::truth::Truth;

/// A premise names at most this many defaults, and this many conditions.
const MOST_NAMED: usize = 3;

/// How references such as `var.x` are evaluated during an import.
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
    uses_defaults: bool,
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
    /// Describes the condition and its assumed answer for a message, as in `var.os is not al2`.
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
    /// Returns assumptions under which a variable with no value gets its default.
    pub fn with_defaults() -> Self {
        Self {
            uses_defaults: true,
            ..Self::default()
        }
    }

    /// Says whether the variable `name` may fall back on its default. It also records the request,
    /// so that the file can be read again with defaults and messages can name the variable.
    pub fn uses_default(&self, name: &str) -> bool {
        self.defaults.borrow_mut().insert(name.to_owned());
        self.uses_defaults
    }

    /// Says whether the file used any variable that has a default and no value.
    pub fn was_asked_for_a_default(&self) -> bool {
        !self.defaults.borrow().is_empty()
    }

    pub fn treatment(&self) -> Treatment {
        self.treatment.get()
    }

    /// Runs `work` with `treatment` as the rule for evaluating references, then restores the
    /// earlier rule.
    pub fn with_treatment<T>(&self, treatment: Treatment, work: impl FnOnce() -> T) -> T {
        let outer = self.treatment.replace(treatment);
        let result = work();
        self.treatment.set(outer);
        result
    }

    /// Returns the answer to assume for a boolean expression that the file does not decide, such as
    /// `var.gpu`. Returns `Unknown` if this pass over the file makes no guesses.
    pub fn holds(&self, condition: &str) -> Truth {
        self.answer(condition, None)
    }

    /// Returns the answer to assume for `subject == literal`, such as `var.os == "al2"`, or
    /// `Unknown` if this pass over the file makes no guesses. In one pass a subject equals at most
    /// one literal.
    pub fn equals(&self, subject: &str, literal: &str) -> Truth {
        self.answer(subject, Some(literal.to_owned()))
    }

    /// Picks the answer to assume for the condition `subject`, or `subject == literal`.
    ///
    /// A file is read in several rounds so that every branch gets checked, so this prefers an
    /// answer that earlier rounds have not tried. Within a round, a condition always gets the same
    /// answer.
    fn answer(&self, subject: &str, literal: Option<String>) -> Truth {
        // The value may be imported into a preset, which must not contain a guess.
        if self.treatment() == Treatment::AsTyped {
            return Truth::Unknown;
        }
        self.was_asked_a_condition.set(true);
        // The first pass only records that the file has conditions.
        let Some(round) = self.round else {
            return Truth::Unknown;
        };

        let is_a_comparison = literal.is_some();
        let question = OpenQuestion {
            subject: subject.to_owned(),
            literal,
        };
        let preferred = match self.earlier_answers.get(&question) {
            // A condition that no earlier round has met is tried as true first.
            None => true,
            Some(AnswersTried::Only(earlier)) => !earlier,
            // Another comparison of this subject has an untried answer, and `false` leads on to it.
            Some(AnswersTried::Both) if self.one_sided_subjects.contains(subject) => false,
            // Alternating revisits both branches, to reach the conditions nested inside them.
            Some(AnswersTried::Both) => round % 2 == 0,
        };

        let mut matched_subjects = self.matched_subjects.borrow_mut();
        // A subject cannot equal two different literals at once.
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

    /// Returns the assumptions for the next pass over the file, or `None` once every condition has
    /// been tried as both true and false.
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
        // The first pass (`round` is `None`) guesses nothing, so any condition that it met is
        // untried.
        let has_untaken_branch = match self.round {
            None => self.was_asked_a_condition.get(),
            Some(_) => !one_sided_subjects.is_empty(),
        };
        if !has_untaken_branch {
            return None;
        }

        Some(Self {
            uses_defaults: self.uses_defaults,
            round: Some(self.round.map_or(0, |round| round + 1)),
            earlier_answers,
            one_sided_subjects,
            ..Self::default()
        })
    }

    /// Returns an expression, such as `var.gpu`, whose condition has been tried with only one
    /// answer.
    pub fn subject_with_untaken_branch(&self) -> Option<&str> {
        self.one_sided_subjects.first().map(String::as_str)
    }

    /// Describes the assumptions made, for use in a message, as in `when var.gpu is true`. Only the
    /// variables and conditions that appear in the text `expressions` are named.
    pub fn premise(&self, expressions: &str) -> String {
        let defaults = self.defaults_named_in(expressions);
        let conditions = self.conditions_named_in(expressions);

        if !defaults.is_empty() && !conditions.is_empty() {
            format!("with the default of {defaults}, when {conditions}")
        } else if !conditions.is_empty() {
            format!("when {conditions}")
        } else if self.round.is_some() {
            // Conditions were guessed in this pass, but none of them appears in `expressions`.
            "in one branch of a condition whose value the files do not give".to_owned()
        } else if !defaults.is_empty() {
            format!("with the default of {defaults}")
        } else {
            "with the default values".to_owned()
        }
    }

    /// Returns the first few variables in the text `expressions` whose defaults were used, as in
    /// `var.a, var.b`.
    fn defaults_named_in(&self, expressions: &str) -> String {
        if !self.uses_defaults {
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

    /// Returns the first few conditions in the text `expressions` with their assumed answers, as in
    /// `var.gpu is true and var.os is not al2`.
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
            // The name differs with the outer answer, so each branch has its own inner condition.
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
    fn a_subject_equals_at_most_one_literal_in_each_round() {
        // The first pass makes no guesses. Each later round then matches a different literal.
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
