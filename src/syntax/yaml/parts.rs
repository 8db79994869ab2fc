//! The YAML of a table as entries. The data says how many lines each entry has, so that no key or
//! text can be mistaken for another.

use std::str::SplitInclusive;

use serde_json::Value;

use super::{indented, write};
use crate::syntax::entry::{Entry, EntryPart, LIST_ITEM};
use crate::syntax::json::Table;

type Lines<'a> = SplitInclusive<'a, char>;

/// Writes `table` as YAML, with the lines grouped by the key that they belong to.
pub fn write_grouped_by_key(table: &Table) -> Vec<EntryPart> {
    write_indented_grouped_by_key(table, 0)
}

/// Writes `table` as YAML that is indented by `depth` spaces, with the lines grouped by the key
/// that they belong to.
pub fn write_indented_grouped_by_key(table: &Table, depth: usize) -> Vec<EntryPart> {
    let text = indented(table, depth);
    let mut lines = text.split_inclusive('\n');

    let mut parts = take_lines_by_key(table, &mut lines);
    // Any lines that no key has claimed are kept, so that no text is lost.
    parts.extend(lines.map(|line| EntryPart::Line(line.to_owned())));
    parts
}

/// Consumes the `lines` of YAML that were written for `table`, and groups them by key, at every
/// depth. The data says how many lines each key has, so the YAML is not parsed.
fn take_lines_by_key(table: &Table, lines: &mut Lines) -> Vec<EntryPart> {
    let mut entries = Vec::new();
    for (key, value) in table {
        let parts = match value {
            // A nested table or list has one line for its key, and then the lines of its contents.
            Value::Object(inner) if !inner.is_empty() => {
                [take_lines(lines, 1, value), take_lines_by_key(inner, lines)].concat()
            }
            Value::Array(items) if !items.is_empty() => [
                take_lines(lines, 1, value),
                take_lines_by_item(items, lines),
            ]
            .concat(),
            // Any other value has one line, or several if it is a block scalar.
            _ => take_lines(lines, line_count(key, value.clone()), value),
        };
        entries.push(EntryPart::Entry(Entry {
            name: key.clone(),
            parts,
        }));
    }
    entries
}

/// Consumes the `lines` of YAML that were written for a list's `items`, and groups them by item. An
/// item that is a table is grouped by its keys instead.
fn take_lines_by_item(items: &[Value], lines: &mut Lines) -> Vec<EntryPart> {
    let mut parts = Vec::new();
    for item in items {
        match item {
            // The dash of a table or a list stands on the line of its first key or item.
            Value::Object(table) if !table.is_empty() => {
                parts.extend(take_lines_by_key(table, lines))
            }
            Value::Array(inner) if !inner.is_empty() => {
                parts.extend(take_lines_by_item(inner, lines))
            }
            _ => {
                // To count the item's lines, write it alone under a dummy key, and subtract the
                // key's line.
                let count = line_count("list", Value::Array(vec![item.clone()])) - 1;
                parts.push(EntryPart::Entry(Entry {
                    name: LIST_ITEM.to_owned(),
                    parts: take_lines(lines, count, item),
                }));
            }
        }
    }
    parts
}

/// Returns how many lines of YAML `key: value` takes. No line is wrapped, so the number is the same
/// at any depth.
fn line_count(key: &str, value: Value) -> usize {
    let entry = Table::from_iter([(key.to_owned(), value)]);
    write(&entry).split_inclusive('\n').count()
}

/// Takes the next `count` lines, which hold `value`. If that is a string, the lines after the first
/// are the text of a block scalar.
fn take_lines(lines: &mut Lines, count: usize, value: &Value) -> Vec<EntryPart> {
    let mut parts = Vec::new();
    for line in lines.take(count) {
        if value.is_string() && !parts.is_empty() {
            parts.push(EntryPart::BlockTextLine(line.to_owned()));
        } else {
            parts.push(EntryPart::Line(line.to_owned()));
        }
    }
    parts
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::syntax::entry::text_of;

    #[test]
    fn lines_are_grouped_by_key_even_if_a_string_looks_like_yaml() {
        let data = json!({
            "script": "tags: |\n\n  - a\n\n",
            "list": [{"a": 1, "b": []}, [1, [2]], "x\ny"],
            "tags": {"a": "b"},
        });
        let texts: Vec<_> = write_grouped_by_key(data.as_object().unwrap())
            .into_iter()
            .map(|part| text_of(&[part]))
            .collect();

        assert_eq!(texts.len(), 3);
        assert!(texts[1].starts_with("list:\n  - a: 1\n"), "{texts:?}");
        assert_eq!(texts[2], "tags:\n  a: b\n");
    }
}
