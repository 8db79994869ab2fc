//! The JSON of a table as entries.

use serde_json::Value;

use super::{Table, escape_non_ascii};
use crate::syntax::entry::{Entry, EntryPart};
use crate::syntax::unknown;

/// Writes `table` as indented JSON in ASCII. The lines are grouped by top-level key, so that
/// callers can tell which lines belong to which key.
pub fn parts(table: &Table) -> Vec<EntryPart> {
    let mut parts = vec![EntryPart::Line("{\n".to_owned())];
    for (position, (key, value)) in table.iter().enumerate() {
        let is_last = position + 1 == table.len();
        let comma = if is_last { "" } else { "," };
        let text = escape_non_ascii(&format!("{}: {value:#}{comma}", Value::from(key.as_str())));
        let text = unknown::without_needless_quotes(&text);

        let lines = text
            .lines()
            .map(|line| EntryPart::Line(format!("  {line}\n")));
        parts.push(EntryPart::Entry(Entry {
            name: key.clone(),
            parts: lines.collect(),
        }));
    }
    parts.push(EntryPart::Line("}\n".to_owned()));
    parts
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::syntax::entry::text_of;

    #[test]
    fn the_parts_join_into_pretty_json_with_one_part_for_each_key() {
        let data = json!({"é": {"a": [1, {}], "b": "x\ny"}, "empty": [], "last": null});
        let parts = parts(data.as_object().unwrap());

        assert_eq!(text_of(&parts), escape_non_ascii(&format!("{data:#}\n")));
        // Part 0 is the opening brace, so part 2 is the second key.
        assert_eq!(text_of(&parts[2..3]), "  \"empty\": [],\n");
    }
}
