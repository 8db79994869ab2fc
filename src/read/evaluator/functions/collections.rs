//! Functions of lists and maps.

use std::collections::HashSet;

use serde_json::Value;

use crate::read::evaluator::evaluate::is_certain;
use crate::syntax::source::Place;
use crate::syntax::tree::{Data, Tree};
use crate::syntax::unknown;

/// Whether the item stands for any number of further ones.
pub fn is_more(item: &Tree) -> bool {
    unknown::all(item.str()).any(|unknown| unknown.is_more_items())
}

/// Whether the entry under this key stands for all those that a loop makes of an unknown collection.
pub fn is_a_sample(key: &str) -> bool {
    unknown::is_in(key) && !unknown::is_whole(key)
}

/// The item that stands for the items of an unknown collection.
pub fn more(collection: &Tree) -> Tree {
    let description = match unknown::all(collection.str()).next() {
        Some(unknown) if unknown.is_more_items() => unknown.expression,
        Some(unknown) => format!("more of {}", unknown.expression),
        None => "more of ".to_owned(),
    };
    Tree::string(unknown::more_items(&description), collection.at.clone())
}

/// The items of a list whose length is known.
pub fn closed_list(list: &Tree) -> Option<&[Tree]> {
    let Data::List(items) = &list.data else {
        return None;
    };
    Some(items.as_slice()).filter(|items| !items.iter().any(is_more))
}

/// The entries of a map whose keys are all known.
pub fn closed_map(map: &Tree) -> Option<&[(String, Tree)]> {
    let Data::Map(entries) = &map.data else {
        return None;
    };
    Some(entries.as_slice()).filter(|all| !all.iter().any(|(key, _)| unknown::is_whole(key)))
}

pub fn call(name: &str, arguments: &[Tree], at: &Option<Place>) -> Option<Data> {
    let literal = |value: Value| Tree::from_json(&value, at).data;
    let switches = |list| {
        closed_list(list)?
            .iter()
            .map(|item| item.str().parse().ok())
            .collect::<Option<Vec<bool>>>()
    };
    Some(match (name, arguments) {
        ("concat", lists) => Data::List(lists.iter().flat_map(items).collect()),
        ("flatten", [list]) if !list.is_unknown() => Data::List(flattened(list)),
        ("compact", [list]) if !list.is_unknown() => Data::List(
            list.items()
                .iter()
                .filter(|item| item.is_set())
                .cloned()
                .collect(),
        ),
        ("merge", maps) => Data::Map(merged(maps)),
        ("length", [value]) => literal(
            closed_list(value)
                .map(<[_]>::len)
                .or(closed_map(value).map(<[_]>::len))?
                .into(),
        ),
        ("keys", [map]) => {
            let key = |(key, value): &(String, Tree)| Tree::string(key, value.at.clone());
            Data::List(sorted(closed_map(map)?).map(key).collect())
        }
        ("values", [map]) => Data::List(
            sorted(closed_map(map)?)
                .map(|(_, value)| value.clone())
                .collect(),
        ),
        ("zipmap", [keys, values]) => {
            let keys = closed_list(keys)?.iter().map(|key| key.str().to_owned());
            Data::Map(keys.zip(closed_list(values)?.iter().cloned()).collect())
        }
        ("contains", [list, value]) if is_certain(list) && is_certain(value) => {
            let wanted = value.to_json();
            literal(
                list.items()
                    .iter()
                    .any(|item| item.to_json() == wanted)
                    .into(),
            )
        }
        ("anytrue", [list]) => literal(switches(list)?.contains(&true).into()),
        ("alltrue", [list]) => literal((!switches(list)?.contains(&false)).into()),
        ("slice", [list, start, end]) => {
            let range = start.str().parse::<usize>().ok()?..end.str().parse().ok()?;
            Data::List(closed_list(list)?.get(range)?.to_vec())
        }
        _ => return None,
    })
}

fn items(list: &Tree) -> Vec<Tree> {
    if unknown::is_in(list.str()) {
        vec![more(list)]
    } else {
        list.items().to_vec()
    }
}

fn flattened(value: &Tree) -> Vec<Tree> {
    match &value.data {
        Data::List(items) => items.iter().flat_map(flattened).collect(),
        _ => vec![value.clone()],
    }
}

fn sorted(entries: &[(String, Tree)]) -> impl Iterator<Item = &(String, Tree)> {
    let mut sorted: Vec<_> = entries.iter().collect();
    sorted.sort_by_key(|(key, _)| key);
    sorted.into_iter()
}

/// A map that cannot be known becomes a key that stands for any further keys.
pub fn merged(maps: &[Tree]) -> Vec<(String, Tree)> {
    let mut entries = Vec::new();
    for map in maps {
        entries.extend(map.entries().iter().cloned());
        entries.extend(
            map.is_unknown()
                .then(|| (map.str().to_owned(), map.clone())),
        );
    }
    let mut later = HashSet::new();
    entries.reverse();
    entries.retain(|(key, _)| later.insert(key.clone()));
    entries.reverse();
    entries
}
