//! Tracks whether Terraform would fail on an expression, which `try` and `can` have to know.
//!
//! An expression that fails becomes an unknown, so that the rest of the file is still checked. The
//! failure itself is recorded beside the value, because it fails everything around it too.
//!
//! In the names here, "try" stands for any work that `Evaluator::attempt` runs: an argument of
//! `try()` or `can()`, or code that is evaluated only to learn its type.

use super::configuration::EvaluationContext;
use super::evaluate::Evaluator;
use crate::syntax::tree::Tree;

/// The reason why an operation gives no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoValue {
    /// The files do not settle the value, or nodesmith cannot be sure to get Terraform's.
    Unknown,
    /// Terraform stops with an error.
    Fails,
}

pub type Evaluated<T = Tree> = Result<T, NoValue>;

/// Says whether Terraform would evaluate an expression without an error. The best case comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    #[default]
    Succeeds,
    /// nodesmith cannot tell, as when the expression uses a value that is not known.
    MayFail,
    Fails,
}

impl From<NoValue> for Outcome {
    fn from(reason: NoValue) -> Self {
        match reason {
            NoValue::Unknown => Self::MayFail,
            NoValue::Fails => Self::Fails,
        }
    }
}

/// A value, and whether Terraform would fail while working it out.
pub struct Attempt<T = Tree> {
    pub value: T,
    pub outcome: Outcome,
}

impl<T> Attempt<T> {
    /// Returns the value, unless Terraform is sure to fail.
    pub fn unless_failed(self) -> Evaluated<T> {
        if self.outcome == Outcome::Fails {
            return Err(NoValue::Fails);
        }
        Ok(self.value)
    }
}

impl EvaluationContext<'_> {
    /// Runs `work` so that no enclosing `try()` or `can()` sees its failures. Those do not catch
    /// the failure of a local or a variable, since Terraform works such values out beforehand.
    pub fn hidden_from_enclosing_try<T>(&self, work: impl FnOnce() -> T) -> T {
        let outer = self.worst_outcome_in_try.take();
        let value = work();
        self.worst_outcome_in_try.set(outer);
        value
    }
}

impl Evaluator<'_> {
    /// Runs `work`, and catches its failures as Terraform's `try()` does. Returns its value with
    /// the worst outcome of its steps, which is not passed on to any enclosing `try()`.
    pub fn attempt<T>(&self, work: impl FnOnce() -> T) -> Attempt<T> {
        let outcome_so_far = &self.module.context.worst_outcome_in_try;

        let outer = outcome_so_far.replace(Some(Outcome::Succeeds));
        let value = work();
        let outcome = outcome_so_far.replace(outer).unwrap_or_default();
        Attempt { value, outcome }
    }

    /// Runs `work` on code whose value is not used, such as the branch that a condition does not
    /// take, to learn its type and whether it fails. Meanwhile no file is read, no condition is
    /// guessed, and no default of a root variable is assumed.
    pub fn evaluate_for_type_only<T>(&self, work: impl FnOnce() -> T) -> Attempt<T> {
        let is_for_type_only = &self.module.context.is_evaluating_for_type_only;

        let was_for_type_only = is_for_type_only.replace(true);
        let attempt = self.attempt(work);
        is_for_type_only.set(was_for_type_only);
        attempt
    }

    /// Says whether the code is being evaluated only to learn its type and whether it fails, as for
    /// the branch that a condition does not take.
    pub fn is_evaluating_for_type_only(&self) -> bool {
        self.module.context.is_evaluating_for_type_only.get()
    }

    /// Tells the innermost enclosing `try()` or `can()` whether Terraform would fail on one step of
    /// its argument. The worst outcome of all the steps is kept. If nothing is catching failures,
    /// this does nothing.
    pub fn tell_enclosing_try(&self, outcome: Outcome) {
        let worst_outcome = &self.module.context.worst_outcome_in_try;
        if let Some(worst_so_far) = worst_outcome.get() {
            worst_outcome.set(Some(worst_so_far.max(outcome)));
        }
    }

    /// Returns the value of a finished `attempt`, and passes on whether it would fail to the
    /// enclosing `try()` or `can()`, if there is one.
    pub fn tell_enclosing_try_and_take_value<T>(&self, attempt: Attempt<T>) -> T {
        self.tell_enclosing_try(attempt.outcome);
        attempt.value
    }

    /// Says whether failures are being caught at this point, as they are inside `try()` or `can()`.
    pub fn is_inside_try(&self) -> bool {
        self.module.context.worst_outcome_in_try.get().is_some()
    }

    /// Says whether the `try()` or `can()` argument that is being evaluated has already failed, so
    /// that its value no longer matters.
    pub fn enclosing_try_has_failed(&self) -> bool {
        self.module.context.worst_outcome_in_try.get() == Some(Outcome::Fails)
    }

    /// Says whether a condition with an unknown value may be assumed true or false at this point.
    /// The file is read again for each assumption, which is wasted on a value that is not used.
    pub fn may_guess_conditions(&self) -> bool {
        !self.is_evaluating_for_type_only() && !self.enclosing_try_has_failed()
    }
}
