//! Writes TOML 1.0 in ASCII, within the subset that EKS can merge: bare table headers where
//! the keys allow, and no `\"`.
//!
//! This file also converts parsed TOML into plain data, and `fault` explains why a text did not parse.

mod fault;

pub use fault::TomlFault;

use serde_json::Value;

use super::json::Table;
use super::{text, unknown};

/// Says whether TOML allows this key without quotes.
fn is_bare(key: &str) -> bool {
    !key.is_empty()
        && key
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
}

/// Writes one key, in quotes if it needs them.
pub fn key(key: &str) -> String {
    if is_bare(key) {
        key.to_owned()
    } else {
        string(key)
    }
}

/// Writes `value` as a TOML string. One with double quotes in it gets single quotes where it can, so
/// that it needs no escapes.
pub fn string(value: &str) -> String {
    let suits_single_quotes =
        value.contains('"') && value.chars().all(|c| matches!(c, ' '..='~') && c != '\'');
    if suits_single_quotes {
        return format!("'{value}'");
    }
    basic_string(value)
}

/// Writes `value` between double quotes, in ASCII. YAML reads the result as the same string.
pub fn basic_string(value: &str) -> String {
    let mut escaped = String::new();
    for character in value.chars() {
        match character {
            '\\' => escaped += r"\\",
            '\n' => escaped += r"\n",
            // EKS merges Bottlerocket's TOML with its own, and refuses any that has `\"` in it. So
            // a double quote gets a Unicode escape.
            ' '..='~' if character != '"' => escaped.push(character),
            _ => escaped += &unicode_escape(character),
        }
    }
    format!("\"{escaped}\"")
}

/// Writes a character as the `\u` or `\U` escape that TOML, YAML and HCL share.
pub fn unicode_escape(character: char) -> String {
    match u32::from(character) {
        code @ ..=0xffff => format!("\\u{code:04X}"),
        code => format!("\\U{code:08X}"),
    }
}

/// Writes any value on one line.
fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => unknown::without_needless_quotes(&string(text)),
        Value::Array(items) => format!("[{}]", text::join(items.iter().map(inline), ", ")),
        Value::Object(table) if table.is_empty() => "{}".to_owned(),
        Value::Object(table) => {
            let pairs = table.iter().map(|(name, value)| pair(name, value));
            format!("{{ {} }}", text::join(pairs, ", "))
        }
        other => other.to_string(),
    }
}

/// Writes `name = value` on one line, with no line end.
pub fn pair(name: &str, value: &Value) -> String {
    format!("{} = {}", key(name), inline(value))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TableLayout {
    /// A table under a quoted key is written inline, since EKS refuses quotes in a header.
    BareHeaders,
    /// Every table has a header and every value one line, for a merge by lines.
    LinePerKey,
}

/// A header or a key with its value, or the empty line between two tables.
pub struct Line<'a> {
    /// The whole path of the table or the key. It is empty for an empty line.
    pub path: Vec<&'a str>,
    /// The text of the line, with its line end.
    pub text: String,
}

/// Writes `table` as TOML under the header `path`, such as `settings.kubernetes`. An empty `path`
/// gives no header.
pub fn write(path: &str, table: &Table, layout: TableLayout) -> String {
    let path: Vec<_> = path.split_terminator('.').collect();
    let lines = lines(&path, table, layout);
    lines.into_iter().map(|line| line.text).collect()
}

/// Writes `table` as TOML under the header `path`, which may be empty. Each line is returned with
/// the full path of its key or table.
pub fn lines<'a>(path: &[&'a str], table: &'a Table, layout: TableLayout) -> Vec<Line<'a>> {
    let mut lines = Vec::new();
    push_table(path, HeaderKind::Table, table, layout, &mut lines);
    lines
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum HeaderKind {
    /// The header is `[path]`.
    Table,
    /// The header is `[[path]]`.
    ArrayItem,
}

/// Adds the header of the table at `path` to `lines`, after an empty line unless it comes first.
fn push_header<'a>(path: &[&'a str], header: HeaderKind, lines: &mut Vec<Line<'a>>) {
    if !lines.is_empty() {
        lines.push(Line {
            path: Vec::new(),
            text: "\n".to_owned(),
        });
    }

    let dotted = text::join(path.iter().map(|name| key(name)), ".");
    let text = match header {
        HeaderKind::Table => format!("[{dotted}]\n"),
        HeaderKind::ArrayItem => format!("[[{dotted}]]\n"),
    };
    lines.push(Line {
        path: path.to_vec(),
        text,
    });
}

/// Says whether the value of the key `name` is written under its own `[header]` or `[[header]]`,
/// and not inline. With `BareHeaders`, a key that needs quotes stays inline, since EKS refuses
/// quotes in a header.
fn gets_a_header(name: &str, value: &Value, layout: TableLayout) -> bool {
    match (value, layout) {
        (Value::Object(_), TableLayout::LinePerKey) => true,
        (Value::Object(_), TableLayout::BareHeaders) => is_bare(name),
        (Value::Array(items), TableLayout::BareHeaders) => {
            is_bare(name) && !items.is_empty() && items.iter().all(Value::is_object)
        }
        _ => false,
    }
}

/// Adds the table at `path` to `lines`: its header, its inline values, and then the tables inside it.
fn push_table<'a>(
    path: &[&'a str],
    header: HeaderKind,
    table: &'a Table,
    layout: TableLayout,
    lines: &mut Vec<Line<'a>>,
) {
    let (nested, plain): (Vec<_>, Vec<_>) = table
        .iter()
        .partition(|(name, value)| gets_a_header(name, value, layout));

    // `[a.b]` also declares `a`, so a table that holds only other tables needs no header.
    let is_implied = header == HeaderKind::Table && plain.is_empty() && !nested.is_empty();
    if !path.is_empty() && !is_implied {
        push_header(path, header, lines);
    }
    for (name, value) in plain {
        lines.push(Line {
            path: [path, &[name.as_str()]].concat(),
            text: pair(name, value) + "\n",
        });
    }

    for (name, value) in nested {
        let path = [path, &[name.as_str()]].concat();
        match value {
            Value::Object(inner) => push_table(&path, HeaderKind::Table, inner, layout, lines),
            Value::Array(items) => {
                for item in items.iter().filter_map(Value::as_object) {
                    push_table(&path, HeaderKind::ArrayItem, item, layout, lines);
                }
            }
            // `gets_a_header` lets only tables and lists of tables through.
            _ => {}
        }
    }
}

/// Converts a TOML table into a JSON object. A date becomes a string.
pub fn to_table(table: &dyn toml_edit::TableLike) -> Table {
    table
        .iter()
        .map(|(key, item)| (key.to_owned(), to_json(item)))
        .collect()
}

/// Converts a TOML value, table or array of tables into JSON.
pub fn to_json(item: &toml_edit::Item) -> Value {
    use toml_edit::Item;
    match item {
        Item::None => Value::Null,
        Item::Table(table) => to_table(table).into(),
        Item::ArrayOfTables(tables) => tables.iter().map(|table| to_table(table)).collect(),
        Item::Value(value) => value_to_json(value),
    }
}

/// Converts a TOML value into plain data. Dates, `inf` and `nan` become strings, since JSON has none.
pub fn value_to_json(value: &toml_edit::Value) -> Value {
    use toml_edit::Value as Toml;
    match value {
        Toml::String(text) => text.value().as_str().into(),
        Toml::Integer(number) => (*number.value()).into(),
        Toml::Float(number) if number.value().is_finite() => (*number.value()).into(),
        Toml::Float(number) => number.value().to_string().into(),
        Toml::Boolean(flag) => (*flag.value()).into(),
        Toml::Datetime(date) => date.value().to_string().into(),
        Toml::Array(items) => items.iter().map(value_to_json).collect(),
        Toml::InlineTable(table) => to_table(table).into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_line_has_its_key_path_even_if_the_key_needs_quotes() {
        let data = json!({"labels": {"a.b = é": "c"}});
        let table = data.as_object().unwrap();
        let paths: Vec<_> = lines(&["settings"], table, TableLayout::BareHeaders)
            .into_iter()
            .map(|line| line.path)
            .collect();

        assert_eq!(
            paths,
            [
                vec!["settings", "labels"],
                vec!["settings", "labels", "a.b = é"]
            ]
        );
    }

    #[test]
    fn written_toml_has_no_quoted_headers_and_no_backslash_quote() {
        // EKS cannot merge Bottlerocket user data that has either of those.
        let data = json!({"a": {"b.c": {"d": "it's \"é\""}, "e": [{"f": "\"g\""}]}});
        let written = write(
            "settings",
            data.as_object().unwrap(),
            TableLayout::BareHeaders,
        );
        assert_eq!(
            written,
            "[settings.a]\n\"b.c\" = { d = \"it's \\u0022\\u00E9\\u0022\" }\n\n\
             [[settings.a.e]]\nf = '\"g\"'\n"
        );
        assert_eq!(toml::from_str::<Value>(&written).unwrap()["settings"], data);
    }
}
