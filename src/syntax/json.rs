//! JSON values are our tree for pass-through data, whichever language it was typed in.

mod parts;

pub use parts::parts;

use serde_json::{Map, Value};

pub type Table = Map<String, Value>;

/// Merges `more` into `base`, key by key at every depth. Anything but a table is replaced.
pub fn merge(base: &mut Table, more: Table) {
    for (key, value) in more {
        match (base.get_mut(&key), value) {
            (Some(Value::Object(base)), Value::Object(more)) => merge(base, more),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

/// Sets the value at a dotted path, making tables on the way.
pub fn put(table: &mut Table, path: &str, value: impl Into<Value>) {
    let wrap = |inner, key: &str| Value::Object(Table::from_iter([(key.to_owned(), inner)]));
    if let Value::Object(nested) = path.rsplit('.').fold(value.into(), wrap) {
        merge(table, nested);
    }
}

/// Sets the value at a dotted path, unless it is null or empty.
pub fn put_some(table: &mut Table, path: &str, value: impl Into<Value>) {
    match value.into() {
        Value::Null => {}
        Value::Array(items) if items.is_empty() => {}
        Value::Object(entries) if entries.is_empty() => {}
        value => put(table, path, value),
    }
}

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

/// Like [`take`], for a value that is a table or absent.
pub fn take_table(table: &mut Table, path: &str) -> Table {
    match take(table, path) {
        Some(Value::Object(inner)) => inner,
        _ => Table::new(),
    }
}

/// Sorted at every depth, so that reordering a preset changes no byte of the user data.
pub fn sorted(mut table: Table) -> Table {
    table.sort_keys();
    table.values_mut().for_each(Value::sort_all_objects);
    table
}

/// The items of a list, or a lone value as one.
pub fn each(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        _ => std::slice::from_ref(value),
    }
}

/// A string without its quotes, and anything else as JSON.
pub fn bare(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// JSON text with every character outside ASCII escaped.
pub fn ascii(json: &str) -> String {
    let escape = |c: char| match c {
        '\0'..='~' => c.to_string(),
        _ => c
            .encode_utf16(&mut [0; 2])
            .iter()
            .map(|unit| format!("\\u{unit:04x}"))
            .collect(),
    };
    json.chars().map(escape).collect()
}
