//! What one reading of a file takes for granted: the defaults of variables, and the answers to
//! conditions that the file does not settle.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::syntax::text;

/// How many defaults and conditions a premise names.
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

/// The default value assumes nothing, and only notes what it was asked.
#[derive(Default)]
pub struct Assumptions {
    takes_defaults: bool,
    /// Without one, conditions stay unknown.
    round: Option<usize>,
    earlier: Tried,
    /// The subjects of the conditions that have had only one answer so far.
    one_sided: BTreeSet<String>,
    defaults: RefCell<BTreeSet<String>>,
    /// By subject, and then by the literal that the subject is compared with, if any.
    answers: RefCell<BTreeMap<String, BTreeMap<Option<String>, bool>>>,
    /// The subjects that are taken to equal one of their literals.
    matched: RefCell<HashSet<String>>,
    met_a_condition: Cell<bool>,
    /// That of the expression which is being worked out.
    treatment: Cell<Treatment>,
}

/// For each condition, the one answer that it has had so far, or nothing once it has had both.
type Tried = HashMap<(String, Option<String>), Option<bool>>;

impl Assumptions {
    pub fn with_defaults() -> Self {
        Self {
            takes_defaults: true,
            ..Self::default()
        }
    }

    /// Whether the default of `name` stands for its value.
    pub fn takes_default(&self, name: &str) -> bool {
        self.defaults.borrow_mut().insert(name.to_owned());
        self.takes_defaults
    }

    pub fn met_a_default(&self) -> bool {
        !self.defaults.borrow().is_empty()
    }

    pub fn treatment(&self) -> Treatment {
        self.treatment.get()
    }

    pub fn treating<T>(&self, treatment: Treatment, work: impl FnOnce() -> T) -> T {
        let outer = self.treatment.replace(treatment);
        let result = work();
        self.treatment.set(outer);
        result
    }

    pub fn holds(&self, condition: &str) -> Option<bool> {
        self.answer(condition, None)
    }

    /// A subject equals at most one literal.
    pub fn equals(&self, subject: &str, literal: &str) -> Option<bool> {
        self.answer(subject, Some(literal.to_owned()))
    }

    fn answer(&self, subject: &str, literal: Option<String>) -> Option<bool> {
        if self.treatment() == Treatment::AsTyped {
            return None;
        }
        self.met_a_condition.set(true);
        let round = self.round?;
        let wanted = match self.earlier.get(&(subject.to_owned(), literal.clone())) {
            None => true,
            Some(Some(only)) => !only,
            // A chain of comparisons is followed to its end first.
            Some(None) if self.one_sided.contains(subject) => false,
            // Taking turns leads to the conditions inside either branch again.
            Some(None) => round % 2 == 0,
        };
        let is_a_comparison = literal.is_some();
        let (mut answers, mut matched) = (self.answers.borrow_mut(), self.matched.borrow_mut());
        let is_taken = is_a_comparison && matched.contains(subject);
        let of_subject = answers.entry(subject.to_owned()).or_default();
        let answer = *of_subject.entry(literal).or_insert(wanted && !is_taken);
        if answer && is_a_comparison {
            matched.insert(subject.to_owned());
        }
        Some(answer)
    }

    /// The reading that comes next, while some condition has a branch that none has taken.
    pub fn next_round(&self) -> Option<Self> {
        let mut earlier = self.earlier.clone();
        for (subject, answers) in self.answers.borrow().iter() {
            for (literal, answer) in answers {
                let tried = earlier.entry((subject.clone(), literal.clone()));
                let only = tried.or_insert(Some(*answer));
                *only = only.filter(|only| only == answer);
            }
        }
        let one_sided = earlier.iter().filter(|(_, only)| only.is_some());
        let one_sided: BTreeSet<_> = one_sided.map(|((subject, _), _)| subject.clone()).collect();
        let is_due = match self.round {
            None => self.met_a_condition.get(),
            Some(_) => !one_sided.is_empty(),
        };
        let (takes_defaults, round) = (
            self.takes_defaults,
            Some(self.round.map_or(0, |own| own + 1)),
        );
        is_due.then(|| Self {
            takes_defaults,
            round,
            earlier,
            one_sided,
            ..Self::default()
        })
    }

    /// The subject of a condition with a branch that no earlier reading has taken.
    pub fn one_sided(&self) -> Option<&str> {
        self.one_sided.first().map(String::as_str)
    }

    /// A clause that names those of the assumptions which occur in `expressions`.
    pub fn premise(&self, expressions: &str) -> String {
        let (defaults, answers) = (self.defaults.borrow(), self.answers.borrow());
        let is_named = |name: &&String| text::has_word(expressions, name);
        let defaults = defaults
            .iter()
            .filter(|_| self.takes_defaults)
            .filter(is_named);
        // The expressions of the user data come first, and most findings are about those.
        let mut defaults: Vec<_> = defaults.collect();
        defaults.sort_by_cached_key(|name| expressions.find(name.as_str()));
        let more = if defaults.len() > MOST_NAMED {
            " and others"
        } else {
            ""
        };
        let defaults = text::join(defaults.iter().take(MOST_NAMED), ", ") + more;
        let answers = answers.iter().filter(|(subject, _)| is_named(subject));
        let conditions = answers.flat_map(|(subject, answers)| {
            answers
                .iter()
                .map(move |(literal, answer)| match (literal, answer) {
                    (None, answer) => format!("{} is {answer}", text::excerpt(subject)),
                    (Some(literal), true) => format!("{} is {literal}", text::excerpt(subject)),
                    (Some(literal), false) => {
                        format!("{} is not {literal}", text::excerpt(subject))
                    }
                })
        });
        let conditions = text::join(conditions.take(MOST_NAMED), " and ");
        match (defaults.is_empty(), conditions.is_empty(), self.round) {
            (false, false, _) => format!("with the default of {defaults}, when {conditions}"),
            (true, false, _) => format!("when {conditions}"),
            (false, true, None) => format!("with the default of {defaults}"),
            (true, true, None) => "with the default values".to_owned(),
            (_, true, Some(_)) => {
                "in one branch of a condition that the files leave open".to_owned()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn four_rounds_reach_both_branches_inside_both_branches() {
        let (mut assumed, mut reached) = (Some(Assumptions::default()), Vec::new());
        while let Some(now) = assumed {
            let outer = now.holds("outer");
            reached.extend(outer.zip(now.holds(&format!("inside {outer:?}"))));
            assumed = now.next_round();
        }
        assert_eq!(
            reached,
            [(true, true), (false, true), (true, false), (false, false)]
        );
    }

    #[test]
    fn a_subject_is_one_thing_at_a_time() {
        let unsettled = Assumptions::default();
        assert_eq!(unsettled.equals("os", "al2"), None);
        let first = unsettled.next_round().unwrap();
        assert_eq!(
            ["al2", "windows"].map(|os| first.equals("os", os)),
            [Some(true), Some(false)]
        );
        let second = first.next_round().unwrap();
        assert_eq!(
            ["al2", "windows"].map(|os| second.equals("os", os)),
            [Some(false), Some(true)]
        );
        assert_eq!(
            second.premise("x(os)"),
            "when os is not al2 and os is windows"
        );
    }
}
