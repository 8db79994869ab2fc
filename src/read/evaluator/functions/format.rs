//! Terraform's `format()` and `formatlist()`, with the verbs `%s`, `%d`, `%v`, `%q` and `%%`.

use super::{Call, collections, conversions};
use crate::read::evaluator::outcome::{Evaluated, NoValue, Outcome};
use crate::read::evaluator::{numbers, types};
use crate::syntax::source::MappedText;
use crate::syntax::tree::{Data, TerraformType, Tree};
use crate::syntax::unknown;

/// `%v` writes a number outside this range with an exponent.
const PLAIN_NUMBERS: std::ops::Range<f64> = 1e-4..1e6;

/// Evaluates `format()` or `formatlist()`. Any other function gives `Unknown`.
pub fn call(call: &Call) -> Evaluated {
    match (call.name, call.arguments) {
        ("format", [pattern, values @ ..]) => {
            let text = format(call, &types::string_of(pattern)?, values)?;
            Ok(call.result(Data::Text(text)))
        }
        ("formatlist", [pattern, values @ ..]) => {
            format_list(call, &types::string_of(pattern)?, values)
        }
        _ => Err(NoValue::Unknown),
    }
}

/// Evaluates `format()` for the verbs `%s`, `%d`, `%v` and `%q`, and for `%%`. Any other verb makes
/// the result unknown. Terraform fails unless there is exactly one value for each verb.
fn format(call: &Call, pattern: &MappedText, values: &[Tree]) -> Evaluated<MappedText> {
    // The unknown part of a pattern may have verbs of its own, so the number of values may be right
    // even if it does not fit the verbs that can be seen.
    let wrong_count_error = if unknown::has_placeholder(pattern) {
        call.evaluator.tell_enclosing_try(Outcome::MayFail);
        NoValue::Unknown
    } else {
        NoValue::Fails
    };

    let mut values = values.iter();
    let mut result = MappedText::default();
    let mut copied_to = 0;
    while let Some(distance) = pattern[copied_to..].find('%') {
        let percent_at = copied_to + distance;
        let verb_at = percent_at + 1;
        let replacement = match pattern[verb_at..].chars().next() {
            // `%%` gives a single percent sign.
            Some('%') => pattern.slice(percent_at..verb_at),
            Some(verb @ ('s' | 'd' | 'v' | 'q')) => {
                format_value(verb, values.next().ok_or(wrong_count_error)?)?
            }
            _ => return Err(NoValue::Unknown),
        };

        result.push(pattern.slice(copied_to..percent_at));
        result.push(replacement);
        copied_to = verb_at + 1;
    }

    if values.next().is_some() {
        return Err(wrong_count_error);
    }
    Ok(result.then(pattern.after(copied_to)))
}

/// Writes one value as `format()` does for a verb, which is the letter after `%`.
fn format_value(verb: char, value: &Tree) -> Evaluated<MappedText> {
    // Only a bare `null` has the type `Any`. Terraform's answer for it depends on the other
    // arguments.
    if types::type_of(value) == TerraformType::Any {
        return Err(NoValue::Unknown);
    }

    let text = match verb {
        // An unknown goes on to the last arm, which keeps its placeholder in the text.
        'd' if !value.is_unknown() => numbers::integer_of(value)?.to_string(),
        'q' => conversions::to_json(&types::string_of(value)?.into()),
        'v' if value.is_null() || value.is_a_collection() => conversions::to_json(value),
        // nodesmith does not reproduce Go's exponent form, such as `1e+06`.
        'v' if needs_an_exponent(value) => return Err(NoValue::Unknown),
        _ => return types::string_of(value),
    };
    Ok(MappedText::with_place(text, value.at.clone()))
}

/// Says whether `value` is a number that `%v` writes with an exponent, such as `1e+06`.
fn needs_an_exponent(value: &Tree) -> bool {
    let Data::NumberOrBool(literal, _) = &value.data else {
        return false;
    };
    literal
        .as_f64()
        .is_some_and(|number| number != 0.0 && !PLAIN_NUMBERS.contains(&number.abs()))
}

/// Evaluates `formatlist()`, which formats the pattern once for each item of its lists. An argument
/// that is not a list is repeated for every item.
fn format_list(call: &Call, pattern: &MappedText, arguments: &[Tree]) -> Evaluated {
    let count = number_of_results(arguments)?;
    call.spend_on_copies(count, pattern)?;

    let mut results = Vec::new();
    for index in 0..count {
        let values: Vec<_> = arguments
            .iter()
            .map(|argument| argument.items().get(index).unwrap_or(argument).clone())
            .collect();
        results.push(Tree::from(format(call, pattern, &values)?));
    }

    let results = call.result(Data::List(results));
    Ok(results.with_type(TerraformType::list_of(TerraformType::String)))
}

/// Returns how many strings `formatlist()` makes of these `arguments`. That is the length of the
/// lists among them, or 1 if there is no list. Terraform fails if the lengths differ.
fn number_of_results(arguments: &[Tree]) -> Evaluated<usize> {
    let mut lengths = Vec::new();
    for argument in arguments {
        // Terraform's answer for a `null` with no type depends on the other arguments.
        let is_a_bare_null = types::type_of(argument) == TerraformType::Any;
        if is_a_bare_null {
            return Err(NoValue::Unknown);
        }
        if matches!(argument.data, Data::List(_)) {
            lengths.push(collections::all_items(argument)?.len());
        }
    }

    match lengths.first() {
        Some(&first) if lengths.iter().all(|length| *length == first) => Ok(first),
        Some(_) => Err(NoValue::Fails),
        // An unknown argument may be the list that sets the number of results.
        None if arguments.iter().any(Tree::is_unknown) => Err(NoValue::Unknown),
        None => Ok(1),
    }
}
