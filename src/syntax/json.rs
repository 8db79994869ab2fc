//! JSON values are our tree for pass-through data, whichever language it was typed in.
//!
//! This file reads and edits such data by dotted paths, and `parts` writes it as JSON text.

mod parts;

pub use parts::parts;

use serde_json::{Map, Value};

pub type Table = Map<String, Value>;

/// Merges `overrides` into `base`, key by key at every depth. Where the two values are not both
/// tables, the override wins.
pub fn merge(base: &mut Table, overrides: Table) {
    for (key, value) in overrides {
        match (base.get_mut(&key), value) {
            (Some(Value::Object(earlier)), Value::Object(later)) => merge(earlier, later),
            (_, value) => {
                base.insert(key, value);
            }
        }
    }
}

/// Sets the value at a dotted path, making tables on the way. A table is merged with one that is
/// there already.
pub fn put(table: &mut Table, path: &str, value: impl Into<Value>) {
    // The value is wrapped in one table for each key, from the innermost outwards.
    let mut nested = value.into();
    for key in path.rsplit('.') {
        nested = Value::Object(Table::from_iter([(key.to_owned(), nested)]));
    }

    if let Value::Object(nested) = nested {
        merge(table, nested);
    }
}

/// Sets the value at a dotted path, unless it is null, an empty list or an empty table. An empty
/// string is set.
pub fn put_unless_empty(table: &mut Table, path: &str, value: impl Into<Value>) {
    match value.into() {
        Value::Null => {}
        Value::Array(items) if items.is_empty() => {}
        Value::Object(entries) if entries.is_empty() => {}
        value => put(table, path, value),
    }
}

/// Returns the value at a dotted path.
pub fn get<'a>(table: &'a Table, path: &str) -> Option<&'a Value> {
    match path.split_once('.') {
        Some((key, rest)) => get(table.get(key)?.as_object()?, rest),
        None => table.get(path),
    }
}

/// Removes the value at a dotted path, and the tables that this leaves empty.
pub fn take(table: &mut Table, path: &str) -> Option<Value> {
    let Some((key, rest)) = path.split_once('.') else {
        return table.shift_remove(path);
    };
    let inner = table.get_mut(key)?.as_object_mut()?;
    let value = take(inner, rest)?;
    if inner.is_empty() {
        table.shift_remove(key);
    }
    Some(value)
}

/// Removes and returns the table at a dotted path, as [`take`] does. A value that is missing or is
/// not a table gives an empty table.
pub fn take_table(table: &mut Table, path: &str) -> Table {
    match take(table, path) {
        Some(Value::Object(inner)) => inner,
        _ => Table::new(),
    }
}

/// Sorts the keys at every depth, so that reordering the keys of a preset does not change the
/// generated user data.
pub fn sorted(mut table: Table) -> Table {
    table.sort_keys();
    table.values_mut().for_each(Value::sort_all_objects);
    table
}

/// Returns the items of a list, or any other value as the only item.
pub fn as_items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        _ => std::slice::from_ref(value),
    }
}

/// Returns a string without its quotes, and anything else as JSON.
pub fn to_unquoted_string(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// Replaces each character of JSON text that is outside ASCII with a `\uXXXX` escape.
pub fn escape_non_ascii(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        // `~` is the last printable character of ASCII.
        if character <= '~' {
            escaped.push(character);
            continue;
        }
        // JSON escapes are UTF-16 units, so a character such as an emoji takes two.
        for unit in character.encode_utf16(&mut [0; 2]) {
            escaped += &format!("\\u{unit:04x}");
        }
    }
    escaped
}
