//! Converts between a field's TOML value and its text, as the wizard shows it and `--set` accepts
//! it.

use serde_json::Value as Json;
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, Value};

use super::FieldKind;
use super::expression::{self, TerraformCode};
use crate::finding::pick;
use crate::syntax::{json, text, toml, yaml};

/// The wizard shows a list of scripts as one text, with this line between the scripts.
const NEXT_PART: &str = "\n--- next part ---\n";

impl FieldKind {
    /// Says whether the wizard edits a field of this kind in an editor of several lines.
    pub fn is_multiline(self) -> bool {
        matches!(
            self,
            Self::Args
                | Self::Map
                | Self::Env
                | Self::Script
                | Self::ScriptList
                | Self::ForeignConfig
        )
    }

    /// Converts the text that a user entered for a field of this kind to TOML. For example, `a, b`
    /// becomes `["a", "b"]` for a list, and `17` becomes a number for an integer.
    ///
    /// Text that does not parse is stored as a string, so that half-typed input is kept and can be
    /// reported later.
    pub(super) fn parse_input(self, typed: &str) -> Item {
        if let Some(value) = self.read_as_toml(typed.trim()) {
            return Item::Value(value);
        }
        if let Some(item) = self.read_simple_notation(typed) {
            return item;
        }

        if self == Self::Script {
            Item::Value(block_string(typed))
        } else {
            Item::Value(string(typed))
        }
    }

    /// Parses text such as `["a", "b"]` or `{ a = "b" }` as a TOML array or inline table. Returns
    /// `None` for other text, or if this kind of field cannot hold that type.
    fn read_as_toml(self, typed: &str) -> Option<Value> {
        if !typed.starts_with(['[', '{']) {
            return None;
        }

        let value = typed.parse::<Value>().ok()?;
        // `{ expr = "..." }` and `{ template = "..." }` are stored for any field but `setup`. If
        // the field takes no Terraform code, that is reported later.
        if self != Self::SetupBlocks && is_code(&value) {
            return Some(value);
        }

        let fits = match self {
            Self::List | Self::Args | Self::ScriptList | Self::SetupBlocks => value.is_array(),
            Self::Map | Self::Env | Self::ForeignConfig => value.is_inline_table(),
            Self::Script => value
                .as_inline_table()
                .is_some_and(|table| table.contains_key("file")),
            _ => false,
        };
        fits.then_some(value)
    }

    /// Parses the wizard's simple notation for this kind of field, such as `a, b` for a list or
    /// `KEY=VALUE` for a map. Returns `None` if the text does not parse, or the kind has no such
    /// notation.
    fn read_simple_notation(self, typed: &str) -> Option<Item> {
        match self {
            Self::Integer(..) => typed.trim().parse::<i64>().ok().map(toml_edit::value),
            Self::Bool => read_bool(typed.trim()).map(toml_edit::value),
            Self::List => Some(list_from_typed_items(typed.split([',', ' ', '\t', '\n']))),
            // A backslash at the end of a line continues the line, as in a shell.
            Self::Args => Some(list_from_typed_items(typed.replace("\\\n", " ").lines())),
            Self::ScriptList => {
                let parts: Array = typed
                    .split(NEXT_PART)
                    .map(|part| parse_terraform_code(part).unwrap_or_else(|| block_string(part)))
                    .collect();
                Some(toml_edit::value(parts))
            }
            Self::Map | Self::Env => self.read_entries(typed).map(toml_edit::value),
            Self::ForeignConfig => parse_toml_table(typed).map(Item::Table),
            Self::Text | Self::Choice(_) | Self::Script | Self::SetupBlocks => None,
        }
    }

    /// Converts a JSON value to TOML for a field of this kind, formatted as a person would write
    /// it: a script goes between `'''`, and a table gets `[headers]`. Returns `None` for null.
    pub(super) fn item_for(self, data: &Json) -> Option<Item> {
        let item = match (self, data) {
            (_, Json::Null) => return None,
            (Self::Script, Json::String(text)) => Item::Value(block_string(text)),
            (Self::ForeignConfig, Json::Object(table))
                if TerraformCode::in_data(data).is_none() =>
            {
                table_with_headers(table)
            }
            (Self::SetupBlocks, Json::Array(blocks)) => {
                Item::ArrayOfTables(blocks.iter().filter_map(toml_table).collect())
            }
            // A choice is stored in its canonical spelling.
            (Self::Choice(choices), Json::String(text))
                if let Ok(position) = pick(choices, text) =>
            {
                toml_edit::value(choices[position].id)
            }
            (Self::Integer(..) | Self::Bool, Json::String(text)) => self.parse_input(text),
            _ => Item::Value(toml_value(data)),
        };
        Some(item)
    }

    /// Parses `NAME=VALUE` entries, one on each line, into a table. A `Map` field also allows
    /// commas between entries. Returns `None` if a name is repeated.
    fn read_entries(self, typed: &str) -> Option<InlineTable> {
        let mut table = InlineTable::new();
        for line in typed.lines() {
            let entries = if self == Self::Map && is_comma_separated(line) {
                line.split(',').collect()
            } else {
                vec![line]
            };

            for entry in entries.into_iter().filter(|entry| !entry.trim().is_empty()) {
                let (name, value) = entry.split_once('=').unwrap_or((entry, ""));
                let name = name.trim().trim_matches('"');
                if table.insert(name, parse_entry_value(value)).is_some() {
                    return None;
                }
            }
        }
        Some(table)
    }

    /// Converts a field's TOML value to the text that the wizard shows, such as `a, b` for
    /// `["a", "b"]`. This is the reverse of [`Self::parse_input`].
    pub(super) fn display_text(self, item: &Item) -> String {
        if let Some(code) = self.show_terraform_code(item) {
            return code;
        }

        if matches!(self, Self::Map | Self::Env)
            && let Some(table) = item.as_table_like()
        {
            return self.show_entries(table);
        }

        match (self, item) {
            (Self::List, Item::Value(Value::Array(items))) => show_comma_separated(items),
            (Self::Args, Item::Value(Value::Array(items))) => show_list(items, "\n"),
            (Self::ScriptList, Item::Value(Value::Array(items))) => {
                text::join(items.iter().map(show_scalar), NEXT_PART)
            }
            (Self::ForeignConfig, Item::Table(table)) => show_table(table.clone()),
            (Self::ForeignConfig, Item::Value(Value::InlineTable(table))) => {
                show_table(table.clone().into_table())
            }
            (_, Item::Value(value)) => text::unix_lines(&show_scalar(value)),
            _ => match item.clone().into_value() {
                Ok(value) => show_scalar(&value),
                Err(_) => String::new(),
            },
        }
    }

    /// Returns the entries of a map as one `NAME=VALUE` line each.
    fn show_entries(self, table: &dyn toml_edit::TableLike) -> String {
        let lines = table
            .iter()
            .map(|(name, value)| format!("{name}={}", self.show_entry(value)));
        text::join(lines, "\n")
    }

    /// Returns the text that the wizard shows for a field whose entire value is Terraform code, or
    /// `None` if `item` is any other value.
    fn show_terraform_code(self, item: &Item) -> Option<String> {
        match TerraformCode::in_item(item)? {
            // Of `{ template = "..." }`, only the script inside is shown. `Document::set_text` puts
            // the edited script back into that form.
            TerraformCode::Template(script) if self == Self::Script => {
                Some(text::unix_lines(script))
            }
            code if expression::is_code_for_whole_field(self, item) => {
                Some(expression::on_one_line(code))
            }
            _ => None,
        }
    }

    /// Returns the text to show after the `=` of a `NAME=VALUE` entry. A string that would change
    /// when parsed again, such as one with a newline, is escaped and put in triple quotes.
    fn show_entry(self, item: &Item) -> String {
        let Some(text) = item.as_str() else {
            return Self::Text.display_text(item);
        };

        let would_be_split =
            text.contains(char::is_control) || (self == Self::Map && text.contains(','));
        let reads_back = parse_entry_value(text).as_str() == Some(text) && !would_be_split;
        if reads_back {
            text.to_owned()
        } else {
            // `basic_string` returns `"text"`, so two more quotes on each side give `"""text"""`.
            format!("\"\"{}\"\"", toml::basic_string(text))
        }
    }
}

/// Says whether the line can be split into entries at its commas. `a=1,b=2` can, but in `a=1,2` or
/// `a="1,b=2"` the comma is part of the value.
fn is_comma_separated(line: &str) -> bool {
    !line.contains(['"', '{'])
        && line
            .split(',')
            .all(|entry| entry.contains('=') || entry.trim().is_empty())
}

/// Converts JSON to TOML. A long list gets one item on each line.
fn toml_value(data: &Json) -> Value {
    const LONGEST_LIST_ON_ONE_LINE: usize = 80;

    match data {
        Json::Object(table) => Value::InlineTable(
            table
                .iter()
                .map(|(key, inner)| (key, toml_value(inner)))
                .collect(),
        ),
        Json::Array(items) => {
            let mut list: Array = items.iter().map(toml_value).collect();
            if items.len() > 1 && list.to_string().len() > LONGEST_LIST_ON_ONE_LINE {
                for item in list.iter_mut() {
                    item.decor_mut().set_prefix("\n  ");
                }
                list.set_trailing_comma(true);
                list.set_trailing("\n");
            }
            Value::Array(list)
        }
        Json::String(text) => string(text),
        // TOML spells numbers and booleans as JSON does. It has no null, which becomes `""`.
        other => other.to_string().parse().unwrap_or_else(|_| "".into()),
    }
}

/// Converts a JSON object to a TOML table. Returns `None` for any other JSON value.
fn toml_table(data: &Json) -> Option<Table> {
    match toml_value(data) {
        Value::InlineTable(table) => Some(table.into_table()),
        _ => None,
    }
}

fn show_list(items: &Array, separator: &str) -> String {
    text::join(items.iter().map(show_item), separator)
}

/// Returns a list as TOML on one line, such as `["a", { expr = "var.b" }]`.
fn show_list_as_toml(items: &Array) -> String {
    let shown_items = items.iter().map(|item| match item.as_str() {
        Some(text) => toml::string(text),
        None => show_item(item),
    });
    format!("[{}]", text::join(shown_items, ", "))
}

/// Returns a list as `a, b`. Terraform code has commas and spaces of its own, so a list with any is
/// shown as TOML instead.
fn show_comma_separated(items: &Array) -> String {
    if items.iter().any(is_code) {
        show_list_as_toml(items)
    } else {
        show_list(items, ", ")
    }
}

/// Returns the text that the wizard shows for one item of a list: a string without its quotes, or
/// Terraform code as `{ expr = "..." }` on one line.
fn show_item(value: &Value) -> String {
    match TerraformCode::in_item(&Item::Value(value.clone())) {
        Some(code) => expression::on_one_line(code),
        None => show_scalar(value),
    }
}

/// Returns a string without its quotes, and any other value exactly as the TOML file spells it. So
/// the version `1.30` is not shortened to the number `1.3`.
pub(super) fn show_scalar(value: &Value) -> String {
    match value.as_str() {
        Some(text) => text.to_owned(),
        None => value.clone().decorated("", "").to_string(),
    }
}

pub(super) fn read_bool(typed: &str) -> Option<bool> {
    match typed.to_lowercase().as_str() {
        "true" | "yes" => Some(true),
        "false" | "no" => Some(false),
        _ => None,
    }
}

/// Parses the text after the `=` of a `NAME=VALUE` entry. The result is a string, or an inline
/// table such as `{ ssm = "/path" }`.
pub(super) fn parse_entry_value(typed: &str) -> Value {
    const TRIPLE_QUOTE: &str = r#"""""#;
    let typed = typed.trim();

    // Only an inline table, or a string in triple quotes, is read as TOML. The string may then have
    // escapes.
    let may_be_toml = typed.ends_with('}') || typed.ends_with(TRIPLE_QUOTE);
    if may_be_toml
        && let Ok(value) = typed.parse::<Value>()
        && (value.is_inline_table() || typed.starts_with(TRIPLE_QUOTE))
    {
        return value;
    }

    // Ordinary quotes are only stripped, with no escapes, so a Windows path keeps its backslashes.
    let unquoted = between_quotes(typed, '"').or(between_quotes(typed, '\''));
    unquoted.unwrap_or(typed).into()
}

/// Returns what is between the quotes, if `text` is wrapped in one pair of them and has no others.
fn between_quotes(text: &str, quote: char) -> Option<&str> {
    text.strip_prefix(quote)?
        .strip_suffix(quote)
        .filter(|inner| !inner.contains(quote))
}

/// Parses `typed` if it is `{ expr = "..." }` or `{ template = "..." }`.
pub(super) fn parse_terraform_code(typed: &str) -> Option<Value> {
    let typed = typed.trim();
    if !typed.starts_with('{') {
        return None;
    }
    typed.parse().ok().filter(is_code)
}

/// Says whether the value is Terraform code: `{ expr = "..." }` or `{ template = "..." }`.
fn is_code(value: &Value) -> bool {
    TerraformCode::in_item(&Item::Value(value.clone())).is_some()
}

/// Makes all Terraform code inside `table`, at any depth, print as `key = { expr = "..." }`, and
/// not under a `[key]` header.
fn make_terraform_code_inline(table: &mut Table) {
    for (mut key, item) in table.iter_mut() {
        if let Some(code) = TerraformCode::in_item(item) {
            *item = Item::Value(toml_value(&code.to_data()));
            // This resets the spaces around the key, which were those of a header.
            key.fmt();
        } else if let Some(inner) = item.as_table_mut() {
            make_terraform_code_inline(inner);
        }
    }
}

/// Converts a JSON object to a TOML table whose nested tables are printed under `[headers]`.
fn table_with_headers(table: &json::Table) -> Item {
    let mut text = toml::write("", table, toml::TableLayout::BareHeaders);
    // A header gets an empty line above it.
    if text.starts_with('[') {
        text.insert(0, '\n');
    }
    let mut item = FieldKind::ForeignConfig.parse_input(&text);
    if let Some(table) = item.as_table_mut() {
        make_terraform_code_inline(table);
    }
    item
}

/// Returns a TOML list of the items, trimmed and without the empty ones. An item that spells
/// `{ expr = "..." }` or `{ template = "..." }` becomes that table, and any other a string.
fn list_from_typed_items<'a>(items: impl Iterator<Item = &'a str>) -> Item {
    let list: Array = items
        .map(str::trim)
        .filter(|item| !item.is_empty())
        .map(|item| parse_terraform_code(item).unwrap_or_else(|| item.into()))
        .collect();
    toml_edit::value(list)
}

/// Returns a TOML string, which is written as a block if it has several lines.
pub(super) fn string(text: &str) -> Value {
    if text.contains('\n') {
        block_string(text)
    } else {
        text.into()
    }
}

/// Returns a TOML string between `'''`, where no character needs an escape. Text that cannot be
/// written that way becomes an ordinary string.
fn block_string(text: &str) -> Value {
    let literal = format!("'''\n{text}'''").parse::<Value>().ok();
    literal
        .filter(|value| value.as_str() == Some(text))
        .unwrap_or_else(|| text.into())
}

/// Parses `typed` as a TOML table. Returns `None` if it is not TOML, or if it ends in a comment,
/// which a table cannot store.
fn parse_toml_table(typed: &str) -> Option<Table> {
    let document = typed.parse::<DocumentMut>().ok()?;

    // A comment after the last key belongs to no key, and would be lost.
    let trailing = document.trailing().as_str().unwrap_or_default();
    if !trailing.trim().is_empty() {
        return None;
    }

    let mut table = document.into_table();
    forget_positions(&mut table);
    table.set_implicit(true);
    Some(table)
}

/// Clears the print position of `table` and of every table in it. toml_edit records each header's
/// position in the file that it parsed, which would misplace the table in another document.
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

/// Prints the contents of a table as a TOML document, without the table's own header.
fn show_table(mut table: Table) -> String {
    table.decor_mut().clear();
    table.set_dotted(false);
    forget_positions(&mut table);
    text::unix_lines(DocumentMut::from(table).to_string().trim())
}

/// Parses text in TOML, YAML or JSON as a table. The error is a message for the user.
pub(super) fn parse_toml_yaml_or_json(typed: &str) -> Result<json::Table, String> {
    let toml_error = match typed.parse::<DocumentMut>() {
        Ok(document) => return Ok(toml::to_table(document.as_table())),
        Err(error) => error,
    };

    // The YAML parser reads JSON too. If both parsers fail, the error is reported for the language
    // that the text looks like.
    match yaml::read(typed) {
        Ok(Json::Object(table)) => Ok(table),
        Err(fault) if looks_like_yaml_or_json(typed) => {
            Err(format!("the value is not valid YAML or JSON: {fault}"))
        }
        _ => {
            let toml::TomlFault { cause, span, .. } =
                toml::TomlFault::from_error(typed, &toml_error);
            let before_fault = &typed[..typed.floor_char_boundary(span.start)];
            let line = before_fault.matches('\n').count() + 1;
            Err(format!(
                "line {line} of the value is not valid TOML: {cause}"
            ))
        }
    }
}

/// Guesses from the first line of data whether `typed` is YAML or JSON, and not TOML. YAML and JSON
/// have `:` or `{` first, as in `a: 1`, while TOML has `=` or `[` first, as in `a = 1` or `[a]`.
fn looks_like_yaml_or_json(typed: &str) -> bool {
    let first_line = typed
        .lines()
        .map(str::trim)
        .find(|line| !line.is_empty() && !line.starts_with('#'));
    let first_mark = first_line.and_then(|line| line.chars().find(|c| "=:[{".contains(*c)));
    matches!(first_mark, Some(':' | '{'))
}
