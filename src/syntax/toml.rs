//! Writes TOML 1.0 in ASCII, within the subset that EKS can merge: bare table headers where
//! the keys allow, and no `\"`.

mod fault;

pub use fault::TomlFault;

use serde_json::Value;

use super::json::Table;
use super::text;

fn is_bare(key: &str) -> bool {
    !key.is_empty()
        && key
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
}

pub fn key(key: &str) -> String {
    if is_bare(key) {
        key.to_owned()
    } else {
        string(key)
    }
}

pub fn string(value: &str) -> String {
    if value.contains('"') && value.chars().all(|c| matches!(c, ' '..='~') && c != '\'') {
        return format!("'{value}'");
    }
    basic_string(value)
}

/// Between double quotes, where YAML reads it the same.
pub fn basic_string(value: &str) -> String {
    let escape = |c: char| match c {
        '\\' => r"\\".to_owned(),
        '\n' => r"\n".to_owned(),
        ' '..='~' if c != '"' => c.to_string(),
        _ => unicode_escape(c),
    };
    format!("\"{}\"", value.chars().map(escape).collect::<String>())
}

/// The escape that TOML, YAML and HCL share.
pub fn unicode_escape(character: char) -> String {
    match u32::from(character) {
        code @ ..=0xffff => format!("\\u{code:04X}"),
        code => format!("\\U{code:08X}"),
    }
}

fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => string(text),
        Value::Array(items) => format!("[{}]", text::join(items.iter().map(inline), ", ")),
        Value::Object(table) if table.is_empty() => "{}".to_owned(),
        Value::Object(table) => {
            let pairs = table.iter().map(|(name, value)| pair(name, value));
            format!("{{ {} }}", text::join(pairs, ", "))
        }
        other => other.to_string(),
    }
}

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
    /// With its line end.
    pub text: String,
}

/// Writes `table` as it stands under the dotted header `path`, which may be empty.
pub fn write(path: &str, table: &Table, layout: TableLayout) -> String {
    let path: Vec<_> = path.split_terminator('.').collect();
    let lines = lines(&path, table, layout);
    lines.into_iter().map(|line| line.text).collect()
}

/// The lines of `table` as it stands under the header `path`, which may be empty.
pub fn lines<'a>(path: &[&'a str], table: &'a Table, layout: TableLayout) -> Vec<Line<'a>> {
    let mut lines = Vec::new();
    collect(path, HeaderKind::Table, table, layout, &mut lines);
    lines
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum HeaderKind {
    /// `[path]`
    Table,
    /// `[[path]]`
    ArrayItem,
}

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

fn collect<'a>(
    path: &[&'a str],
    header: HeaderKind,
    table: &'a Table,
    layout: TableLayout,
    lines: &mut Vec<Line<'a>>,
) {
    let has_header = |name: &str, value: &Value| match (value, layout) {
        (Value::Object(_), TableLayout::LinePerKey) => true,
        (Value::Object(_), TableLayout::BareHeaders) => is_bare(name),
        (Value::Array(items), TableLayout::BareHeaders) => {
            is_bare(name) && !items.is_empty() && items.iter().all(Value::is_object)
        }
        _ => false,
    };
    let (nested, plain): (Vec<_>, Vec<_>) = table
        .iter()
        .partition(|(name, value)| has_header(name, value));

    // The header of a table inside this one declares this one too.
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
        let header = if value.is_array() {
            HeaderKind::ArrayItem
        } else {
            HeaderKind::Table
        };
        let items = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        for table in items.iter().filter_map(Value::as_object) {
            collect(&path, header, table, layout, lines);
        }
    }
}

/// A TOML table as plain data. A date stays the text that was typed.
pub fn to_table(table: &dyn toml_edit::TableLike) -> Table {
    table
        .iter()
        .map(|(key, item)| (key.to_owned(), to_json(item)))
        .collect()
}

pub fn to_json(item: &toml_edit::Item) -> Value {
    use toml_edit::Item;
    match item {
        Item::None => Value::Null,
        Item::Table(table) => to_table(table).into(),
        Item::ArrayOfTables(tables) => tables.iter().map(|table| to_table(table)).collect(),
        Item::Value(value) => value_to_json(value),
    }
}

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
    fn a_line_knows_its_key_however_that_is_spelt() {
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
    fn nothing_that_eks_cannot_merge_is_written() {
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
