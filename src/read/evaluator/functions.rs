//! The Terraform functions that people build user data and node groups with.
//! <https://developer.hashicorp.com/terraform/language/functions>
//!
//! This file evaluates the arguments of a call, and asks each family of functions in turn. A family
//! answers `NoValue::Unknown` for a name that is not one of its own. `providers` holds no
//! functions, but renders the data sources that do the same job as `templatefile`.

mod choices;
pub mod collections;
mod conversions;
mod format;
mod lists;
mod maps;
pub mod paths;
pub mod providers;
mod strings;
mod yamlencode;

use hcl_edit::expr::FuncCall;

use super::evaluate::Evaluator;
use super::outcome::{Attempt, Evaluated, NoValue, Outcome};
use super::{terragrunt, types};
use crate::syntax::source::Place;
use crate::syntax::tree::{Data, TerraformType, Tree};
use crate::syntax::truth::Truth;
use crate::syntax::unknown;

/// One call of a function, with its arguments worked out.
pub struct Call<'a> {
    evaluator: &'a Evaluator<'a>,
    name: &'a str,
    arguments: &'a [Tree],
    at: Option<Place>,
}

type FunctionFamily = fn(&Call) -> Evaluated;

const FAMILIES: [FunctionFamily; 8] = [
    choices::call,
    conversions::call,
    lists::call,
    maps::call,
    strings::call,
    format::call,
    paths::call,
    call_terragrunt,
];

impl Call<'_> {
    /// Wraps `data` as the result of this function call, with the call's source location.
    fn result(&self, data: Data) -> Tree {
        Tree::new(data, self.at.clone())
    }

    /// Makes a result of a boolean, a number or any other plain data.
    fn plain_result(&self, value: impl Into<serde_json::Value>) -> Tree {
        Tree::from_json(&value.into(), &self.at)
    }

    /// Converts an argument to the type that the function takes. Whether Terraform would fail on
    /// the conversion is passed on to any enclosing `try()`.
    fn convert(&self, argument: &Tree, wanted: &TerraformType) -> Evaluated {
        let converted = types::convert(argument.clone(), wanted);
        self.evaluator.tell_enclosing_try(converted.outcome);
        converted.unless_failed()
    }

    /// Converts an argument to a list with this type of `element`. It must not be null.
    fn convert_to_list(&self, argument: &Tree, element: TerraformType) -> Evaluated {
        // This refuses a null, which the conversion would let through.
        collections::expect_a_list(argument)?;
        self.convert(argument, &TerraformType::list_of(element))
    }

    /// Counts the bytes of `count` copies of `text` against the limit on evaluation work. Returns
    /// `Unknown` if that exceeds the limit.
    fn spend_on_copies(&self, count: usize, text: &str) -> Evaluated<()> {
        let fits = self
            .evaluator
            .module
            .try_spend(count.saturating_mul(text.len()));
        if fits { Ok(()) } else { Err(NoValue::Unknown) }
    }
}

impl Evaluator<'_> {
    /// Evaluates a call of a function.
    pub fn evaluate_call(&self, syntax: &FuncCall, at: Option<Place>) -> Evaluated {
        let name = syntax.name.name.as_str();
        // A provider's function, written `provider::p::f()`, is not evaluated. Its last name may
        // equal that of a built-in function, so it must not reach the look-up below.
        if syntax.name.is_namespaced() {
            return Err(NoValue::Unknown);
        }
        match name {
            "try" => return self.evaluate_try(syntax),
            "can" => return self.evaluate_can(syntax, &at),
            _ => {}
        }

        let arguments = self.evaluate_arguments(syntax)?;
        let call = Call {
            evaluator: self,
            name,
            arguments: &arguments,
            at,
        };
        // Each family of functions, such as those for strings, gives `Unknown` for a function that
        // is not one of its own, and then the next family is tried.
        for family in FAMILIES {
            match family(&call) {
                Err(NoValue::Unknown) => {}
                settled => return settled,
            }
        }
        Err(NoValue::Unknown)
    }

    /// Evaluates the arguments of a function call, and expands a final `list...`.
    fn evaluate_arguments(&self, syntax: &FuncCall) -> Evaluated<Vec<Tree>> {
        let mut arguments: Vec<_> = syntax
            .args
            .iter()
            .map(|argument| self.evaluate(argument))
            .collect();
        if self.enclosing_try_has_failed() {
            return Err(NoValue::Fails);
        }

        // In `f(list...)`, each item of the last argument is an argument of its own.
        if syntax.args.expand_final()
            && let Some(last) = arguments.pop()
        {
            arguments.extend_from_slice(collections::all_items(&last)?);
        }

        // An unknown argument may turn out to be null, which most functions fail on.
        if arguments.iter().any(Tree::is_unknown) {
            self.tell_enclosing_try(Outcome::MayFail);
        }
        Ok(arguments)
    }

    /// Evaluates `try()`, which gives the first of its arguments that does not fail. The result is
    /// unknown if it cannot be told whether an argument before the last one fails.
    fn evaluate_try(&self, syntax: &FuncCall) -> Evaluated {
        // The form `try(list...)`, which takes its arguments from a list, is not supported.
        if syntax.args.expand_final() {
            return Err(NoValue::Unknown);
        }

        for (position, argument) in syntax.args.iter().enumerate() {
            let attempt = self.attempt(|| self.evaluate(argument));
            let has_a_fallback = position + 1 < syntax.args.len();
            match attempt.outcome {
                Outcome::Fails => {}
                Outcome::MayFail if has_a_fallback => return self.result_of_doubtful_try(attempt),
                Outcome::MayFail | Outcome::Succeeds => {
                    return Ok(self.tell_enclosing_try_and_take_value(attempt));
                }
            }
        }
        Err(NoValue::Fails)
    }

    /// Returns the result of `try(a, b)` when it cannot be told whether `a` fails. `attempt` is the
    /// evaluation of `a`. The result is never a known value.
    ///
    /// If `a` is an unresolved reference such as `var.x`, this returns the placeholder for `a`,
    /// which names where the value probably comes from. Otherwise it returns `Err(Unknown)`, and
    /// the caller makes a placeholder for the whole `try(a, b)`.
    fn result_of_doubtful_try(&self, attempt: Attempt) -> Evaluated {
        if !attempt.value.is_unknown() {
            return Err(NoValue::Unknown);
        }
        // If `a` names a data source that may not exist, the value may just as well come from `b`.
        if self.refers_to_possibly_absent_data_source(&attempt.value) {
            return Err(NoValue::Unknown);
        }

        let placeholder = self.tell_enclosing_try_and_take_value(attempt);
        // Any type that `a` has is dropped, since `b` may have another.
        Ok(placeholder.with_type(TerraformType::Unknown))
    }

    /// Says whether `value` is an unresolved reference such as `data.a.b[0].id`, to a data source
    /// whose `count` is unknown and so may be zero.
    fn refers_to_possibly_absent_data_source(&self, value: &Tree) -> bool {
        let Some(reference) = unknown::sole_placeholder(value.str()) else {
            return false;
        };

        // `data.a.b[0].id` splits into `data`, `a`, `b`, `0]` and `id`. The older `data.a.b.0.id`
        // has `0` in place of `0]`.
        let steps: Vec<_> = reference.expression.split(['.', '[']).collect();
        let ["data", source_type, label, "0]" | "0", ..] = steps.as_slice() else {
            return false;
        };
        // The `count` is not worked out for unused code, which is evaluated only for its type.
        !self.is_evaluating_for_type_only()
            && self.module.has_data_source(source_type, label) == Truth::Unknown
    }

    /// Evaluates `can()`: true if its argument succeeds, false if it fails, and `Unknown` if that
    /// cannot be told.
    fn evaluate_can(&self, syntax: &FuncCall, at: &Option<Place>) -> Evaluated {
        let argument = syntax.args.get(0).ok_or(NoValue::Fails)?;

        let succeeds = match self.attempt(|| self.evaluate(argument)).outcome {
            Outcome::Succeeds => true,
            Outcome::MayFail => return Err(NoValue::Unknown),
            Outcome::Fails => false,
        };
        Ok(Tree::from_json(&succeeds.into(), at))
    }
}

/// Evaluates a call of one of Terragrunt's functions. Any other function gives `Unknown`.
fn call_terragrunt(call: &Call) -> Evaluated {
    let data = terragrunt::call(call.evaluator, call.name, call.arguments);
    Ok(call.result(data.ok_or(NoValue::Unknown)?))
}
