//! Looks into lists and maps, which may be only partly known.
//!
//! A collection such as `concat(["a"], var.rest)` holds one special unknown that stands for any
//! number of further items.

use std::collections::HashSet;

use crate::read::evaluator::evaluate::is_fully_known;
use crate::read::evaluator::outcome::{Evaluated, NoValue};
use crate::read::evaluator::types;
use crate::syntax::tree::{Data, TerraformType, Tree};
use crate::syntax::unknown;

/// Says whether an item is the placeholder for the unknown rest of a collection, such as the items
/// of `var.rest` in `concat(["a"], var.rest)`.
pub fn is_more_items_placeholder(item: &Tree) -> bool {
    unknown::placeholders_in(item.str()).any(|unknown| unknown.is_more_items())
}

/// Says whether `key` belongs to a sample entry: the one example that is generated when `{for ...}`
/// loops over an unknown collection. Such a key mixes an unresolved expression with other text.
pub fn is_sample_key(key: &str) -> bool {
    unknown::has_placeholder(key) && !unknown::is_one_placeholder(key)
}

/// Creates the placeholder item that represents all the items of an unknown collection.
pub fn placeholder_for_items_of(collection: &Tree) -> Tree {
    // Messages show the placeholder by its description, such as "more of var.rest".
    let description = match unknown::placeholders_in(collection.str()).next() {
        Some(unknown) if unknown.is_more_items() => unknown.expression,
        Some(unknown) => format!("more of {}", unknown.expression),
        None => "more of ".to_owned(),
    };
    Tree::string(
        unknown::more_items_placeholder(&description),
        collection.at.clone(),
    )
}

/// Returns the items of a list. Returns `None` if the value is not a list, or if their number is
/// unknown, as in `concat(["a"], var.rest)`.
pub fn items_if_length_is_known(list: &Tree) -> Option<&[Tree]> {
    let Data::List(items) = &list.data else {
        return None;
    };

    let has_unknown_length = match list.value_type() {
        Some(TerraformType::ListOfUnknownLength) => true,
        // An unknown member may turn out to equal another.
        Some(TerraformType::Set(_)) if items.len() > 1 => !items.iter().all(is_fully_known),
        _ => items.iter().any(is_more_items_placeholder),
    };
    if has_unknown_length {
        return None;
    }
    Some(items)
}

/// Returns the items of a value that has to be a list, a set or a tuple. Some may be placeholders
/// for an unknown number of items, as in `concat(["a"], var.rest)`.
pub fn items_with_placeholders(list: &Tree) -> Evaluated<&[Tree]> {
    match &list.data {
        Data::List(items) => Ok(items),
        _ if list.is_unknown() => Err(NoValue::Unknown),
        _ => Err(NoValue::Fails),
    }
}

/// Returns all the items of a value that has to be a list, a set or a tuple. Any other value fails,
/// and the result is `Unknown` if the number of items is not known.
pub fn all_items(list: &Tree) -> Evaluated<&[Tree]> {
    expect_a_list(list)?;
    items_if_length_is_known(list).ok_or(NoValue::Unknown)
}

/// Checks that a value is a list, a set or a tuple. An unresolved value gives `Unknown`, and any
/// other value fails, even a null.
pub fn expect_a_list(value: &Tree) -> Evaluated<()> {
    items_with_placeholders(value)?;
    Ok(())
}

/// Returns all the items of a value that has to be a list or a tuple. A set has no indexes.
pub fn indexable_items(list: &Tree) -> Evaluated<&[Tree]> {
    types::refuse_a_set(list)?;
    all_items(list)
}

/// Returns the one type that the values in a list, a set or a map have. That is `Unknown` if the
/// collection's own type is. Returns `None` for a tuple or an object, which has no such type.
pub fn element_type(collection: &Tree) -> Option<TerraformType> {
    match collection.value_type()? {
        TerraformType::List(element)
        | TerraformType::Set(element)
        | TerraformType::Map(element) => Some(element.as_ref().clone()),
        // Neither of these records an element type, although the value may have one.
        TerraformType::Unknown | TerraformType::ListOfUnknownLength => Some(TerraformType::Unknown),
        _ => None,
    }
}

/// Sets the type of a new `list` that was made of the values in `source`. If `source` is a list, a
/// set or a map, the result is a list of the same element type. Otherwise it stays a tuple.
pub fn with_element_type_of(list: Tree, source: &Tree) -> Tree {
    match element_type(source) {
        Some(element) => list.with_type(TerraformType::list_of(element)),
        None => list,
    }
}

/// Returns the entries of a map. Returns `None` if the value is not a map, or if it may have more
/// keys, as in `merge({ a = 1 }, var.rest)`.
pub fn entries_if_size_is_known(map: &Tree) -> Option<&[(String, Tree)]> {
    let Data::Map(entries) = &map.data else {
        return None;
    };
    // The unknown rest of a map is stored as an entry whose key is a placeholder.
    if entries
        .iter()
        .any(|(key, _)| unknown::is_one_placeholder(key))
    {
        return None;
    }
    Some(entries)
}

pub fn has_an_unknown_key(map: &Tree) -> bool {
    map.entries()
        .iter()
        .any(|(key, _)| unknown::has_placeholder(key))
}

/// Returns the value under `key` in a map. If a merged-in unknown map may set the key, as in
/// `merge({ a = 1 }, var.rest)`, returns the placeholder for that map. Otherwise a missing key
/// fails, or gives `Unknown` if some key of the map is unresolved.
pub fn value_under<'a>(map: &'a Tree, key: &str) -> Evaluated<&'a Tree> {
    // `merge({ a = 1 }, var.rest)` stores `var.rest` as an entry whose key is a placeholder. Such
    // an entry may override any key before it, so the search stops there too.
    let last_candidate = map
        .entries()
        .iter()
        .rfind(|(name, _)| name == key || unknown::is_one_placeholder(name));

    match last_candidate {
        Some((name, value)) if name == key => Ok(value),
        // The unknown map itself is returned, so that messages can name it, as in `var.rest`.
        // `merge_maps` stores it with no type, so a value that has a type is something else.
        Some((_, rest)) if rest.is_unknown() && rest.value_type().is_none() => Ok(rest),
        // A key such as `"a-${var.x}"` may turn out to be the wanted one.
        _ if has_an_unknown_key(map) => Err(NoValue::Unknown),
        _ => Err(NoValue::Fails),
    }
}

/// Returns the entries of a map in the order in which Terraform walks them, which is that of the
/// bytes of their keys. A placeholder for more entries comes last.
pub fn in_key_order(entries: &[(String, Tree)]) -> impl Iterator<Item = &(String, Tree)> {
    let mut sorted: Vec<_> = entries.iter().collect();
    sorted.sort_by_key(|(key, _)| (unknown::is_one_placeholder(key), key));
    sorted.into_iter()
}

/// Returns the length of a list or a map, if that is known.
pub fn length(collection: &Tree) -> Option<usize> {
    if let Some(items) = items_if_length_is_known(collection) {
        return Some(items.len());
    }
    Some(entries_if_size_is_known(collection)?.len())
}

/// Merges maps as Terraform's `merge()` does. An unknown map adds a single placeholder entry for
/// all of its keys.
pub fn merge_maps(maps: &[Tree]) -> Vec<(String, Tree)> {
    let mut entries = Vec::new();
    for map in maps {
        entries.extend_from_slice(map.entries());
        if map.is_unknown() {
            let placeholder = Tree::new(map.data.clone(), map.at.clone());
            entries.push((map.str().to_owned(), placeholder));
        }
    }
    last_of_each_key(entries)
}

/// Removes each entry whose key comes again later.
pub fn last_of_each_key(mut entries: Vec<(String, Tree)>) -> Vec<(String, Tree)> {
    let mut seen_keys = HashSet::new();
    let mut is_last: Vec<_> = entries
        .iter()
        .rev()
        .map(|(key, _)| seen_keys.insert(key.as_str()))
        .collect();

    // The flags are in reverse order, so popping gives them in the order of the entries.
    entries.retain(|_| is_last.pop().unwrap_or(true));
    entries
}
