//! A field's value as text, the way the form shows it and `--set` takes it.

use serde_json::Value as Json;
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, Value};

use super::FieldKind;
use crate::finding::pick;
use crate::syntax::{json, text, toml, yaml};

/// Stands between two parts in the form.
const NEXT_PART: &str = "\n--- next part ---\n";

impl FieldKind {
    pub fn is_multiline(self) -> bool {
        matches!(
            self,
            Self::Args | Self::Map | Self::Env | Self::Script | Self::Parts | Self::Table
        )
    }

    /// The item that `typed` stands for. What does not read as this kind stays a string, so that
    /// half-typed text has a home, and lowering says what is wrong with it.
    pub(super) fn read(self, typed: &str) -> Item {
        let trimmed = typed.trim();
        let as_toml = trimmed
            .starts_with(['[', '{'])
            .then(|| trimmed.parse::<Value>().ok())
            .flatten();
        let read = match (self, as_toml) {
            (Self::Integer(..), _) => trimmed.parse::<i64>().ok().map(toml_edit::value),
            (Self::Bool, _) => read_bool(trimmed).map(toml_edit::value),
            (
                Self::List | Self::Args | Self::Parts | Self::Blocks,
                Some(list @ Value::Array(_)),
            ) => Some(list.into()),
            (Self::Map | Self::Env | Self::Table, Some(table @ Value::InlineTable(_))) => {
                Some(table.into())
            }
            (Self::Script, Some(Value::InlineTable(table))) if table.contains_key("file") => {
                Some(toml_edit::value(table))
            }
            (Self::List, _) => Some(list(typed.split([',', ' ', '\t', '\n']))),
            (Self::Args, _) => Some(list(typed.replace("\\\n", " ").lines())),
            (Self::Parts, _) => Some(toml_edit::value(
                typed.split(NEXT_PART).map(block).collect::<Array>(),
            )),
            (Self::Map | Self::Env, _) => self.read_entries(typed).map(toml_edit::value),
            (Self::Table, _) => read_table(typed).map(Item::Table),
            _ => None,
        };
        let is_block = self == Self::Script || typed.contains('\n');
        read.unwrap_or_else(|| Item::Value(if is_block { block(typed) } else { typed.into() }))
    }

    /// The item for plain data, laid out as a person would write it. Nothing for null.
    pub(super) fn item(self, data: &Json) -> Option<Item> {
        Some(match (self, data) {
            (_, Json::Null) => return None,
            (Self::Script, Json::String(text)) => Item::Value(block(text)),
            (Self::Table, Json::Object(table)) => {
                let text = toml::write("", table, toml::TableLayout::BareHeaders);
                self.read(&if text.starts_with('[') {
                    format!("\n{text}")
                } else {
                    text
                })
            }
            (Self::Blocks, Json::Array(blocks)) => {
                let table = |block: &Json| {
                    value(block)
                        .as_inline_table()
                        .cloned()
                        .map(InlineTable::into_table)
                };
                Item::ArrayOfTables(blocks.iter().filter_map(table).collect())
            }
            (Self::Choice(choices), Json::String(text))
                if let Ok(position) = pick(choices, text) =>
            {
                toml_edit::value(choices[position].id)
            }
            (Self::Integer(..) | Self::Bool, Json::String(text)) => self.read(text),
            _ => Item::Value(value(data)),
        })
    }

    fn read_entries(self, typed: &str) -> Option<InlineTable> {
        let mut table = InlineTable::new();
        for line in typed.lines() {
            let is_several = self == Self::Map
                && !line.contains('"')
                && line
                    .split(',')
                    .all(|entry| entry.contains('=') || entry.trim().is_empty());
            let entries = if is_several {
                line.split(',').collect()
            } else {
                vec![line]
            };
            for entry in entries.into_iter().filter(|entry| !entry.trim().is_empty()) {
                let (key, value) = entry.split_once('=').unwrap_or((entry, ""));
                let key = key.trim().trim_matches('"');
                if table.insert(key, read_entry(value)).is_some() {
                    return None;
                }
            }
        }
        Some(table)
    }

    pub(super) fn show(self, item: &Item) -> String {
        let list = |items: &Array, separator| text::join(items.iter().map(show_scalar), separator);
        match (self, item, item.as_table_like()) {
            (Self::List, Item::Value(Value::Array(items)), _) => list(items, ", "),
            (Self::Args, Item::Value(Value::Array(items)), _) => list(items, "\n"),
            (Self::Parts, Item::Value(Value::Array(items)), _) => list(items, NEXT_PART),
            (Self::Map | Self::Env, _, Some(table)) => {
                let entry = |(key, item)| format!("{key}={}", self.show_entry(item));
                text::join(table.iter().map(entry), "\n")
            }
            (Self::Table, Item::Table(table), _) => show_table(table.clone()),
            (Self::Table, Item::Value(Value::InlineTable(table)), _) => {
                show_table(table.clone().into_table())
            }
            (_, Item::Value(value), _) => text::unix_lines(&show_scalar(value)),
            (_, other, _) => other
                .clone()
                .into_value()
                .as_ref()
                .map(show_scalar)
                .unwrap_or_default(),
        }
    }

    fn show_entry(self, item: &Item) -> String {
        let Some(text) = item.as_str() else {
            return Self::Text.show(item);
        };
        let reads_back = read_entry(text).as_str() == Some(text)
            && !text.contains(|c: char| c.is_control() || (c == ',' && self == Self::Map));
        if reads_back {
            text.to_owned()
        } else {
            format!("\"\"{}\"\"", toml::basic_string(text))
        }
    }
}

fn value(data: &Json) -> Value {
    match data {
        Json::Object(table) => {
            Value::InlineTable(table.iter().map(|(key, data)| (key, value(data))).collect())
        }
        Json::Array(items) => {
            let mut list: Array = items.iter().map(value).collect();
            if items.len() > 1 && list.to_string().len() > 80 {
                for item in list.iter_mut() {
                    item.decor_mut().set_prefix("\n  ");
                }
                list.set_trailing_comma(true);
                list.set_trailing("\n");
            }
            Value::Array(list)
        }
        Json::String(text) => string(text),
        other => other.to_string().parse().unwrap_or_else(|_| "".into()),
    }
}

/// A string without its quotes, and anything else as it was written: 1.30 is not 1.3.
pub(super) fn show_scalar(value: &Value) -> String {
    value.as_str().map_or_else(
        || value.clone().decorated("", "").to_string(),
        str::to_owned,
    )
}

pub(super) fn read_bool(typed: &str) -> Option<bool> {
    match typed.to_lowercase().as_str() {
        "true" | "yes" => Some(true),
        "false" | "no" => Some(false),
        _ => None,
    }
}

/// Text, or an inline table. Quotes around text only group it, so that a Windows path stays whole.
/// Three of them make a TOML string, with its escapes.
pub(super) fn read_entry(typed: &str) -> Value {
    let typed = typed.trim();
    let spelt = typed
        .parse::<Value>()
        .ok()
        .filter(|_| typed.ends_with('}') || typed.ends_with(r#"""""#));
    let inner = |quote| {
        typed
            .strip_prefix(quote)?
            .strip_suffix(quote)
            .filter(|inner| !inner.contains(quote))
    };
    let spelt = spelt.filter(|value| value.is_inline_table() || typed.starts_with(r#"""""#));
    spelt.unwrap_or_else(|| inner('"').or(inner('\'')).unwrap_or(typed).into())
}

fn list<'a>(items: impl Iterator<Item = &'a str>) -> Item {
    toml_edit::value(
        items
            .map(str::trim)
            .filter(|item| !item.is_empty())
            .collect::<Array>(),
    )
}

/// A string, written as a block if it has several lines.
pub(super) fn string(text: &str) -> Value {
    if text.contains('\n') {
        block(text)
    } else {
        text.into()
    }
}

/// A string between `'''`, where no character needs an escape, if the text allows.
fn block(text: &str) -> Value {
    let literal = format!("'''\n{text}'''").parse::<Value>().ok();
    literal
        .filter(|value| value.as_str() == Some(text))
        .unwrap_or_else(|| text.into())
}

fn read_table(typed: &str) -> Option<Table> {
    let document = typed.parse::<DocumentMut>().ok()?;
    // A comment after the last key belongs to no key, and would be lost.
    let trailing = document.trailing().as_str().unwrap_or_default();
    let mut table = trailing
        .trim()
        .is_empty()
        .then(|| document.clone().into_table())?;
    forget_positions(&mut table);
    table.set_implicit(true);
    Some(table)
}

/// Positions count the headers of the text that a table came from, and mean nothing elsewhere.
pub(super) fn forget_positions(table: &mut Table) {
    table.set_position(None);
    for (_, item) in table.iter_mut() {
        match item {
            Item::Table(inner) => forget_positions(inner),
            Item::ArrayOfTables(tables) => tables.iter_mut().for_each(forget_positions),
            _ => {}
        }
    }
}

fn show_table(mut table: Table) -> String {
    table.decor_mut().clear();
    table.set_dotted(false);
    forget_positions(&mut table);
    text::unix_lines(DocumentMut::from(table).to_string().trim())
}

/// Reads text in TOML, YAML or JSON as a table.
pub(super) fn read_data(typed: &str) -> Result<json::Table, String> {
    let toml_fault = match typed.parse::<DocumentMut>() {
        Ok(document) => return Ok(toml::to_table(document.as_table())),
        Err(error) => {
            let toml::TomlFault { cause, span, .. } = toml::TomlFault::of(typed, &error);
            format!(
                "line {} is not TOML: {cause}",
                typed[..typed.floor_char_boundary(span.start)]
                    .matches('\n')
                    .count()
                    + 1
            )
        }
    };
    let mut lines = typed
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let first_mark = lines
        .next()
        .and_then(|line| line.chars().find(|c| "=:[{".contains(*c)));
    match yaml::read(typed) {
        Ok(Json::Object(table)) => Ok(table),
        Err(fault) if matches!(first_mark, Some(':' | '{')) => {
            Err(format!("this is not YAML or JSON: {fault}"))
        }
        _ => Err(toml_fault),
    }
}
