//! Tracks whether Terraform would fail on an expression, which `try` and `can` have to know.
//!
//! An expression that fails becomes an unknown, so that the rest of the file is still checked. The
//! failure itself is recorded beside the value, because it fails everything around it too.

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

/// What Terraform would make of an expression. The best case comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    #[default]
    Succeeds,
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

/// A value, with what Terraform would make of the work that gave it.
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
    pub fn outside_attempts<T>(&self, work: impl FnOnce() -> T) -> T {
        let outer = self.worst_outcome_in_try.take();
        let value = work();
        self.worst_outcome_in_try.set(outer);
        value
    }
}

impl Evaluator<'_> {
    /// Runs `work`, and catches its failures as `try` does.
    pub fn attempt<T>(&self, work: impl FnOnce() -> T) -> Attempt<T> {
        let outcome_so_far = &self.module.context.worst_outcome_in_try;

        let outer = outcome_so_far.replace(Some(Outcome::Succeeds));
        let value = work();
        let outcome = outcome_so_far.replace(outer).unwrap_or_default();
        Attempt { value, outcome }
    }

    /// Runs `work` on code whose value is not used, such as the branch that a condition does not
    /// take, to learn its type and whether it fails. It reads no file, and assumes nothing.
    pub fn evaluate_for_type_only<T>(&self, work: impl FnOnce() -> T) -> Attempt<T> {
        let is_peeking = &self.module.context.is_evaluating_for_type_only;

        let was_peeking = is_peeking.replace(true);
        let attempt = self.attempt(work);
        is_peeking.set(was_peeking);
        attempt
    }

    /// Says whether the code is being evaluated only to learn its type and whether it fails, as for
    /// the branch that a condition does not take.
    pub fn is_evaluating_for_type_only(&self) -> bool {
        self.module.context.is_evaluating_for_type_only.get()
    }

    /// Records whether Terraform would fail on one step. The innermost attempt, such as an argument
    /// of `try()`, keeps the worst outcome of its steps. Outside an attempt this does nothing.
    pub fn record_outcome(&self, outcome: Outcome) {
        let outcome_so_far = &self.module.context.worst_outcome_in_try;
        outcome_so_far.update(|so_far| so_far.map(|so_far| so_far.max(outcome)));
    }

    /// Returns the value of a finished `attempt`, and passes on whether it would fail to the
    /// enclosing `try()` or `can()`, if there is one.
    pub fn record_and_take_value<T>(&self, attempt: Attempt<T>) -> T {
        self.record_outcome(attempt.outcome);
        attempt.value
    }

    /// Says whether failures are being caught at this point, as they are inside `try()` or `can()`.
    pub fn is_in_an_attempt(&self) -> bool {
        self.module.context.worst_outcome_in_try.get().is_some()
    }

    /// Says whether the innermost attempt, such as an argument of `try()`, has failed, so that its
    /// value no longer matters.
    pub fn attempt_has_failed(&self) -> bool {
        self.module.context.worst_outcome_in_try.get() == Some(Outcome::Fails)
    }

    /// Says whether a condition with an unknown value may be assumed true or false at this point.
    /// The file is read again for each assumption, which is wasted on a value that is not used.
    pub fn may_guess_conditions(&self) -> bool {
        !self.is_evaluating_for_type_only() && !self.attempt_has_failed()
    }
}
