//! Terraform's functions that choose one of their arguments, or a part of one. It keeps its place.

use super::{Call, collections};
use crate::read::evaluator::outcome::{Evaluated, NoValue, Outcome};
use crate::read::evaluator::{numbers, types};
use crate::syntax::tree::{Data, TerraformType, Tree};

/// Evaluates a function that picks one of several values. Any other function gives `Unknown`.
pub fn call(call: &Call) -> Evaluated {
    match (call.name, call.arguments) {
        // These only change whether Terraform prints the value.
        ("sensitive" | "nonsensitive", [value]) => Ok(value.clone()),
        ("lookup", [map, key]) => lookup(call, map, key, None),
        ("lookup", [map, key, default]) => lookup(call, map, key, Some(default)),
        ("coalesce", options) => coalesce(call, options),
        ("coalescelist", options) => coalesce_lists(options),
        ("one", [list]) => one(call, list),
        ("element", [list, index]) => element(list, index),
        ("max", values) => min_or_max(call, values, f64::max),
        ("min", values) => min_or_max(call, values, f64::min),
        _ => Err(NoValue::Unknown),
    }
}

/// Evaluates `lookup()`, which gives the value under `key`, or else the default. With neither, it
/// fails. An unresolved map gives its own placeholder.
fn lookup(call: &Call, map: &Tree, key: &Tree, default: Option<&Tree>) -> Evaluated {
    let key = types::known_string_of(key)?;
    // A value of an unknown map is unknown too. It reuses the map's placeholder, without its type.
    if map.is_unknown() {
        return Ok(map.clone().with_type(TerraformType::Unknown));
    }

    // The default for a map gets the type of its values, whether or not it is used.
    let default = match (default, map.value_type()) {
        (Some(default), Some(TerraformType::Map(element))) => Some(call.convert(default, element)?),
        (Some(default), Some(TerraformType::Unknown)) => {
            Some(call.convert(default, &TerraformType::Unknown)?)
        }
        _ => default.cloned(),
    };

    if !matches!(map.data, Data::Map(_)) {
        return Err(NoValue::Fails);
    }
    match collections::value_under(map, &key) {
        Err(NoValue::Fails) => default.ok_or(NoValue::Fails),
        found => found.cloned(),
    }
}

/// Evaluates `coalesce()`, which gives the first argument that is neither null nor an empty string.
fn coalesce(call: &Call, options: &[Tree]) -> Evaluated {
    // `is_set` is false for an empty list or map, but `coalesce()` does not pass over those.
    let chosen = options
        .iter()
        .find(|option| option.is_set() || option.is_a_collection())
        .ok_or(NoValue::Fails)?;

    let option_types: Vec<_> = options.iter().map(types::type_of).collect();
    let converted = types::convert_to_common_type(chosen.clone(), &option_types);
    // Terraform passes over a collection whose items do not convert, and takes the next argument.
    if converted.outcome == Outcome::Fails && chosen.is_a_collection() {
        return Err(NoValue::Unknown);
    }

    call.evaluator.tell_enclosing_try(converted.outcome);
    converted.unless_failed()
}

/// Evaluates `coalescelist()`, which gives the first list that is not empty.
fn coalesce_lists(options: &[Tree]) -> Evaluated {
    for option in options {
        expect_a_list_or_tuple(option)?;
    }

    let chosen = options.iter().find(|option| option.is_set());
    chosen.cloned().ok_or(NoValue::Fails)
}

/// Checks that an argument of `coalescelist()` is a list or a tuple. An unresolved value passes,
/// since it may be either.
fn expect_a_list_or_tuple(argument: &Tree) -> Evaluated<()> {
    types::refuse_a_set(argument)?;

    let may_be_a_list = argument.is_unknown() || matches!(argument.data, Data::List(_));
    match types::type_of(argument) {
        TerraformType::List(_) | TerraformType::Tuple(_) => Ok(()),
        // Whether Terraform accepts a null depends on its type.
        TerraformType::Unknown if argument.is_null() => Err(NoValue::Unknown),
        TerraformType::Unknown if may_be_a_list => Ok(()),
        _ => Err(NoValue::Fails),
    }
}

/// Evaluates `one()`, which gives the only item of a list, or null if it has none. It fails on a
/// longer list.
fn one(call: &Call, list: &Tree) -> Evaluated {
    match collections::all_items(list)? {
        [] => {
            let null = call.result(Data::Null);
            Ok(null.with_type(collections::element_type(list).unwrap_or(TerraformType::Any)))
        }
        [only] => Ok(only.clone()),
        _ => Err(NoValue::Fails),
    }
}

/// Evaluates `element()`, which gives the item of `list` at `index`.
fn element(list: &Tree, index: &Tree) -> Evaluated {
    let items = collections::indexable_items(list)?;
    // Terraform counts a negative index from the end since version 1.10, and failed on it before.
    let index = usize::try_from(numbers::integer_of(index)?).or(Err(NoValue::Unknown))?;

    // The index wraps around at the end of the list.
    let position = index.checked_rem(items.len()).ok_or(NoValue::Fails)?;
    Ok(items[position].clone())
}

/// Evaluates `min()` or `max()`, with the function that picks one of two numbers.
fn min_or_max(call: &Call, values: &[Tree], pick: fn(f64, f64) -> f64) -> Evaluated {
    let mut candidates = Vec::new();
    for value in values {
        candidates.push(numbers::number_of(value)?);
    }

    let picked = candidates.into_iter().reduce(pick).ok_or(NoValue::Fails)?;
    Ok(call.result(numbers::to_data(picked)?))
}
