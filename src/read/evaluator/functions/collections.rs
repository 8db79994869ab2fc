//! Terraform's functions of lists and maps.
//!
//! A collection may be only partly known, as in `concat(["a"], var.rest)`. It then holds one special
//! unknown that stands for any number of further items.

use std::collections::HashSet;

use crate::read::evaluator::evaluate::{data_from_json, is_fully_known};
use crate::syntax::source::Place;
use crate::syntax::tree::{Data, Tree};
use crate::syntax::unknown;

/// Says whether an item is the placeholder for the unknown rest of a collection, such as the items
/// of `var.rest` in `concat(["a"], var.rest)`.
pub fn is_more_items_placeholder(item: &Tree) -> bool {
    unknown::all(item.str()).any(|unknown| unknown.is_more_items())
}

/// Says whether `key` belongs to a sample entry: the one example that is generated when `{for ...}`
/// loops over an unknown collection. Such a key mixes an unresolved expression with other text.
pub fn is_sample_key(key: &str) -> bool {
    unknown::is_in(key) && !unknown::is_whole(key)
}

/// Creates the placeholder item that represents all the items of an unknown collection.
pub fn more_items_of(collection: &Tree) -> Tree {
    let description = match unknown::all(collection.str()).next() {
        Some(unknown) if unknown.is_more_items() => unknown.expression,
        Some(unknown) => format!("more of {}", unknown.expression),
        None => "more of ".to_owned(),
    };
    Tree::string(unknown::more_items(&description), collection.at.clone())
}

/// Returns the items of a list. Returns `None` if the value is not a list, or if part of the list
/// is unknown, as in `concat(["a"], var.rest)`.
pub fn complete_items(list: &Tree) -> Option<&[Tree]> {
    let Data::List(items) = &list.data else {
        return None;
    };
    if items.iter().any(is_more_items_placeholder) {
        return None;
    }
    Some(items)
}

/// Returns the entries of a map. Returns `None` if the value is not a map, or if it may have more
/// keys, as in `merge({ a = 1 }, var.rest)`.
pub fn complete_entries(map: &Tree) -> Option<&[(String, Tree)]> {
    let Data::Map(entries) = &map.data else {
        return None;
    };
    // The unknown rest of a map is stored as an entry whose key is a placeholder.
    if entries.iter().any(|(key, _)| unknown::is_whole(key)) {
        return None;
    }
    Some(entries)
}

/// Evaluates a Terraform list or map function, such as `concat` or `merge`. Returns `None` for any
/// other function, or if the result cannot be known.
pub fn call(name: &str, arguments: &[Tree], at: &Option<Place>) -> Option<Data> {
    let data = match (name, arguments) {
        ("concat", lists) => Data::List(concat(lists)),
        ("flatten", [list]) if !list.is_unknown() => Data::List(flatten(list)),
        ("compact", [list]) if !list.is_unknown() => {
            let kept = list.items().iter().filter(|item| item.is_set());
            Data::List(kept.cloned().collect())
        }
        ("merge", maps) => Data::Map(merge_maps(maps)),
        ("length", [collection]) => data_from_json(length(collection)?, at),
        ("keys", [map]) => {
            let keys = sorted_entries(map)?.map(|(key, value)| Tree::string(key, value.at.clone()));
            Data::List(keys.collect())
        }
        ("values", [map]) => {
            let values = sorted_entries(map)?.map(|(_, value)| value.clone());
            Data::List(values.collect())
        }
        ("zipmap", [keys, values]) => {
            let keys = complete_items(keys)?.iter().map(|key| key.str().to_owned());
            let values = complete_items(values)?.iter().cloned();
            Data::Map(keys.zip(values).collect())
        }
        ("contains", [list, value]) if is_fully_known(list) && is_fully_known(value) => {
            let wanted = value.to_json();
            let is_in_list = list.items().iter().any(|item| item.to_json() == wanted);
            data_from_json(is_in_list, at)
        }
        ("anytrue", [list]) => data_from_json(parse_booleans(list)?.contains(&true), at),
        ("alltrue", [list]) => data_from_json(!parse_booleans(list)?.contains(&false), at),
        ("slice", [list, start, end]) => {
            let start: usize = start.str().parse().ok()?;
            let end: usize = end.str().parse().ok()?;
            Data::List(complete_items(list)?.get(start..end)?.to_vec())
        }
        _ => return None,
    };
    Some(data)
}

/// Evaluates `concat()`. An unknown list adds a single placeholder for all of its items.
fn concat(lists: &[Tree]) -> Vec<Tree> {
    let mut items = Vec::new();
    for list in lists {
        // An unknown list is stored as a placeholder word, whereas a real list has no text.
        if unknown::is_in(list.str()) {
            items.push(more_items_of(list));
        } else {
            items.extend_from_slice(list.items());
        }
    }
    items
}

fn flatten(value: &Tree) -> Vec<Tree> {
    match &value.data {
        Data::List(items) => items.iter().flat_map(flatten).collect(),
        _ => vec![value.clone()],
    }
}

/// Returns the length of a list or a map, if that is known.
fn length(collection: &Tree) -> Option<usize> {
    if let Some(items) = complete_items(collection) {
        return Some(items.len());
    }
    Some(complete_entries(collection)?.len())
}

/// Returns the items of a list as booleans, or `None` if any of them is not a known boolean.
fn parse_booleans(list: &Tree) -> Option<Vec<bool>> {
    complete_items(list)?
        .iter()
        .map(|item| item.str().parse().ok())
        .collect()
}

/// Returns the entries of a map in the order of their keys, if all the keys are known.
fn sorted_entries(map: &Tree) -> Option<impl Iterator<Item = &(String, Tree)>> {
    let mut entries: Vec<_> = complete_entries(map)?.iter().collect();
    entries.sort_by_key(|(key, _)| key);
    Some(entries.into_iter())
}

/// Merges maps as Terraform's `merge()` does. An unknown map adds a single placeholder entry for
/// all of its keys.
pub fn merge_maps(maps: &[Tree]) -> Vec<(String, Tree)> {
    let mut entries = Vec::new();
    for map in maps {
        entries.extend_from_slice(map.entries());
        if map.is_unknown() {
            entries.push((map.str().to_owned(), map.clone()));
        }
    }

    // The last entry with each key wins, so repeats are removed from the end backwards.
    let mut seen_keys = HashSet::new();
    entries.reverse();
    entries.retain(|(key, _)| seen_keys.insert(key.clone()));
    entries.reverse();
    entries
}
