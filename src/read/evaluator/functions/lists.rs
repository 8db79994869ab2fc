//! Terraform's functions of lists.

use super::{Call, collections};
use crate::read::evaluator::evaluate::is_fully_known;
use crate::read::evaluator::outcome::{Evaluated, NoValue};
use crate::read::evaluator::{numbers, operators, types};
use crate::syntax::tree::{Data, TerraformType, Tree};
use crate::syntax::truth::Truth;

/// Evaluates a function on lists, such as `concat()`. Any other function gives `Unknown`.
pub fn call(call: &Call) -> Evaluated {
    match (call.name, call.arguments) {
        ("length", [collection]) if collection.is_a_collection() => {
            let length = collections::length(collection).ok_or(NoValue::Unknown)?;
            Ok(call.plain_result(length))
        }
        // An unresolved list is passed on, so that messages can still name it, as in `var.zones`.
        ("distinct" | "sort", [list]) if list.is_unknown() => {
            Ok(list.clone().with_type(TerraformType::Unknown))
        }
        ("concat", lists) => concat(call, lists),
        ("flatten", [list]) => flatten(call, list),
        ("compact", [list]) => compact(call, list),
        ("distinct", [list]) => distinct(call, list),
        ("sort", [list]) => sort(call, list),
        ("slice", [list, start, end]) => slice(call, list, start, end),
        ("contains", [list, value]) => Ok(call.plain_result(contains(list, value)?)),
        ("anytrue", [list]) => Ok(call.plain_result(booleans(call, list)?.contains(&true))),
        ("alltrue", [list]) => Ok(call.plain_result(!booleans(call, list)?.contains(&false))),
        _ => Err(NoValue::Unknown),
    }
}

/// Evaluates `concat()`. An unknown list adds a single placeholder for all of its items.
fn concat(call: &Call, lists: &[Tree]) -> Evaluated {
    if lists.is_empty() {
        return Err(NoValue::Fails);
    }

    let mut items = Vec::new();
    for list in lists {
        types::refuse_a_set(list)?;
        if list.is_unknown() {
            items.push(collections::placeholder_for_items_of(list));
        } else {
            items.extend_from_slice(collections::items_with_placeholders(list)?);
        }
    }

    let mut joined = call.result(Data::List(items));
    if lists.iter().any(|list| collections::length(list).is_none()) {
        joined = joined.with_type(TerraformType::ListOfUnknownLength);
    }
    match concatenated_type(lists) {
        Some(list_type) => call.convert(&joined, &list_type),
        None => Ok(joined),
    }
}

/// Returns the type of the result of `concat()`. That is a list type if all the `lists` may be
/// lists and have a common type. Otherwise the result is a tuple, and this returns `None`.
fn concatenated_type(lists: &[Tree]) -> Option<TerraformType> {
    let list_types: Vec<_> = lists.iter().map(types::type_of).collect();
    let may_all_be_lists = list_types
        .iter()
        .all(|list_type| matches!(list_type, TerraformType::List(_) | TerraformType::Unknown));
    if !may_all_be_lists {
        return None;
    }
    types::common_type(&list_types.iter().collect::<Vec<_>>())
}

/// Evaluates `flatten()`, which replaces each nested list by its items.
fn flatten(call: &Call, list: &Tree) -> Evaluated {
    collections::expect_a_list(list)?;

    let mut items = Vec::new();
    let has_a_known_length = add_flattened(list, &mut items);
    let flat = call.result(Data::List(items));
    if has_a_known_length {
        Ok(flat)
    } else {
        Ok(flat.with_type(TerraformType::ListOfUnknownLength))
    }
}

/// Adds the items of `list` to `items`, replacing each nested list by its own items. Returns false
/// if the number of items cannot be known, as when an unresolved item may itself be a list.
fn add_flattened(list: &Tree, items: &mut Vec<Tree>) -> bool {
    let mut is_complete = collections::items_if_length_is_known(list).is_some();
    for item in list.items() {
        if matches!(item.data, Data::List(_)) {
            is_complete &= add_flattened(item, items);
            continue;
        }

        let may_be_a_list = item.is_unknown() && !types::type_of(item).is_primitive();
        is_complete &= !may_be_a_list;
        items.push(item.clone());
    }
    is_complete
}

/// Evaluates `compact()`, which removes nulls and empty strings.
fn compact(call: &Call, list: &Tree) -> Evaluated {
    let mut strings = call.convert_to_list(list, TerraformType::String)?;
    if let Data::List(items) = &mut strings.data {
        items.retain(Tree::is_set);
    }

    // An unknown string may be empty.
    if strings.items().iter().any(Tree::is_unknown) {
        strings = strings.with_type(TerraformType::ListOfUnknownLength);
    }
    Ok(strings.with_place(call.at.clone()))
}

/// Evaluates `distinct()`, which keeps the first of each group of equal items.
fn distinct(call: &Call, list: &Tree) -> Evaluated {
    let mut list = call.convert_to_list(list, TerraformType::Any)?;
    if let Data::List(items) = &mut list.data {
        *items = types::without_repeats(std::mem::take(items));
    }

    // An unknown item may turn out to equal another.
    if list.items().len() > 1 && !is_fully_known(&list) {
        list = list.with_type(TerraformType::ListOfUnknownLength);
    }
    Ok(list)
}

/// Evaluates `sort()`, which orders strings by their bytes, so that "10" comes before "9".
fn sort(call: &Call, list: &Tree) -> Evaluated {
    let mut strings = call.convert_to_list(list, TerraformType::String)?;
    if strings.items().iter().any(Tree::is_null) {
        return Err(NoValue::Fails);
    }
    // An unknown string has no certain place among the others.
    if strings.items().len() > 1 && !is_fully_known(&strings) {
        return Err(NoValue::Unknown);
    }

    if let Data::List(items) = &mut strings.data {
        items.sort_by_cached_key(|item| item.text().as_str().to_owned());
    }
    Ok(strings)
}

/// Evaluates `slice()`, which gives the items from `start` up to, but not including, `end`.
fn slice(call: &Call, list: &Tree, start: &Tree, end: &Tree) -> Evaluated {
    let range = numbers::index_of(start)?..numbers::index_of(end)?;
    let items = collections::indexable_items(list)?;

    let part = items.get(range).ok_or(NoValue::Fails)?;
    let part = call.result(Data::List(part.to_vec()));
    Ok(collections::with_element_type_of(part, list))
}

/// Evaluates `contains()`. The result is unknown if `wanted` is null, or if it or the list has an
/// unresolved part or a type that leaves the comparison open.
fn contains(list: &Tree, wanted: &Tree) -> Evaluated<bool> {
    let items = collections::all_items(list)?;
    // Whether a null is allowed here depends on its type and on the version of Terraform.
    if wanted.is_null() || !is_fully_known(list) || !is_fully_known(wanted) {
        return Err(NoValue::Unknown);
    }

    let answers: Vec<_> = items
        .iter()
        .map(|item| operators::are_equal(item, wanted))
        .collect();
    if answers.contains(&Truth::Yes) {
        return Ok(true);
    }
    if answers.contains(&Truth::Unknown) {
        return Err(NoValue::Unknown);
    }
    Ok(false)
}

/// Returns the items of a list as booleans. A null counts as false.
fn booleans(call: &Call, list: &Tree) -> Evaluated<Vec<bool>> {
    let list = call.convert_to_list(list, TerraformType::Bool)?;
    if !is_fully_known(&list) {
        return Err(NoValue::Unknown);
    }
    Ok(list.items().iter().map(Tree::is_true).collect())
}
