//! Terraform's functions of maps.

use super::{Call, collections};
use crate::read::evaluator::outcome::{Evaluated, NoValue, Outcome};
use crate::read::evaluator::types;
use crate::syntax::tree::{Data, TerraformType, Tree};

/// Evaluates a function on maps, such as `merge()`. Any other function gives `Unknown`.
pub fn call(call: &Call) -> Evaluated {
    match (call.name, call.arguments) {
        ("merge", maps) => merge(call, maps),
        ("keys", [map]) => keys(call, map),
        ("values", [map]) => {
            let values = sorted_entries(map)?.map(|(_, value)| value.clone());
            let values = call.result(Data::List(values.collect()));
            Ok(collections::with_element_type_of(values, map))
        }
        ("zipmap", [keys, values]) => zipmap(call, keys, values),
        _ => Err(NoValue::Unknown),
    }
}

/// Evaluates `merge()`, which passes over nulls. The result is a map if all the arguments are maps
/// of one type, has an unknown type if any argument has, and is otherwise an object.
fn merge(call: &Call, maps: &[Tree]) -> Evaluated {
    check_merge_arguments(call, maps)?;

    let merged = call.result(Data::Map(collections::merge_maps(maps)));
    let map_types: Vec<_> = maps.iter().map(Tree::value_type).collect();
    if map_types.contains(&Some(&TerraformType::Unknown)) {
        return Ok(merged.with_type(TerraformType::Unknown));
    }
    if let Some(first_type) = maps.first().and_then(Tree::value_type)
        && matches!(first_type, TerraformType::Map(_))
        && map_types.iter().all(|other| *other == Some(first_type))
    {
        return Ok(merged.with_type(first_type.clone()));
    }
    Ok(merged)
}

/// Fails unless each argument of `merge()` is a map, an object, a null or an unknown. Records a
/// possible failure for a null that Terraform may reject.
fn check_merge_arguments(call: &Call, arguments: &[Tree]) -> Evaluated<()> {
    for argument in arguments {
        let is_mergeable = may_be_a_map(argument);
        if !is_mergeable && !argument.is_null() {
            return Err(NoValue::Fails);
        }

        // A null that has a type, such as `tostring(null)`, may make Terraform fail if that type is
        // not a map, or if all the arguments are null.
        let is_a_typed_null = argument.is_null() && argument.value_type().is_some();
        if is_a_typed_null && (!is_mergeable || arguments.iter().all(Tree::is_null)) {
            call.evaluator.tell_enclosing_try(Outcome::MayFail);
        }
    }
    Ok(())
}

/// Says whether a value is a map or an object, or may stand for one, as a bare `null` or an
/// unresolved expression does.
fn may_be_a_map(value: &Tree) -> bool {
    match types::type_of(value) {
        TerraformType::Any | TerraformType::Map(_) | TerraformType::Object(_) => true,
        _ => value.is_unknown() || matches!(value.data, Data::Map(_)),
    }
}

/// Evaluates `keys()`, which gives a list for a map and a tuple for an object.
fn keys(call: &Call, map: &Tree) -> Evaluated {
    let keys = sorted_entries(map)?.map(|(key, value)| Tree::string(key, value.at.clone()));
    let keys = call.result(Data::List(keys.collect()));

    match map.value_type() {
        Some(TerraformType::Map(_)) => {
            Ok(keys.with_type(TerraformType::list_of(TerraformType::String)))
        }
        // The files do not show whether the argument is a map or an object.
        Some(_) => Ok(keys.with_type(TerraformType::Unknown)),
        // With no type recorded, the argument is an object, and the result is a tuple.
        None => Ok(keys),
    }
}

/// Returns the entries of a value that has to be a map, in the order of their keys.
fn sorted_entries(map: &Tree) -> Evaluated<impl Iterator<Item = &(String, Tree)>> {
    if !map.is_unknown() && !matches!(map.data, Data::Map(_)) {
        return Err(NoValue::Fails);
    }

    let entries = collections::entries_if_size_is_known(map).ok_or(NoValue::Unknown)?;
    // A key that is partly unknown has no certain place among the others.
    if entries.len() > 1 && collections::has_an_unknown_key(map) {
        return Err(NoValue::Unknown);
    }
    Ok(collections::in_key_order(entries))
}

/// Evaluates `zipmap()`, which gives a map for a list of values and an object for a tuple.
fn zipmap(call: &Call, keys: &Tree, values: &Tree) -> Evaluated {
    let key_items = collections::all_items(keys)?;
    let value_items = collections::indexable_items(values)?;
    if key_items.len() != value_items.len() {
        return Err(NoValue::Fails);
    }
    // This only checks that the keys convert to strings.
    call.convert_to_list(keys, TerraformType::String)?;

    let mut entries = Vec::new();
    for (key, value) in key_items.iter().zip(value_items) {
        entries.push((types::string_of(key)?.as_str().to_owned(), value.clone()));
    }

    let map = call.result(Data::Map(collections::last_of_each_key(entries)));
    match collections::element_type(values) {
        Some(element) => Ok(map.with_type(TerraformType::map_of(element))),
        None => Ok(map),
    }
}
