//! Reads typed values out of a document. A value that is invalid is reported and left out.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;
use std::sync::Arc;

use toml_edit::{Item, TableLike, Value};

use super::expression::PresetTerraformCode;
use super::lower::terraform::refuse_placeholders;
use super::suggestion::Suggestion;
use super::{Document, FieldAddress, FieldKind, Key, form};
use crate::eks::ids;
use crate::finding::{Finding, KeyPath, Remedy, Rule, invalid_value_error, message, one_of, typed};
use crate::syntax::json::{self, Table};
use crate::syntax::shell::{self, Backslash};
use crate::syntax::{encoding, text, toml};
use crate::system::files;

/// Each pair is a spelling that AWS or one of its tools uses, and the preset's word for the same
/// thing.
#[rustfmt::skip]
const SYNONYMS: [(&str, &str); 7] = [
    ("gpu", "nvidia"), ("amd64", "x86_64"), ("aarch64", "arm64"), ("self", "self-managed"),
    ("2019-core", "2019"), ("2022-core", "2022"), ("2025-core", "2025"),
];

/// A reader collects findings as it goes. Its methods return `None` or an empty collection both for
/// a field that is not set and for one whose fault they have reported.
pub(super) struct FieldReader<'a> {
    pub document: &'a Document,
    pub findings: Vec<Finding>,
    /// These are the fields from which a valid value has been read.
    pub given_fields: BTreeSet<Key>,
    /// The document's texts may have placeholders for these values.
    pub terraform: Arc<PresetTerraformCode>,
}

impl<'a> FieldReader<'a> {
    /// Starts to read a document, and reports its unknown keys at once.
    pub fn new(document: &'a Document) -> Self {
        let mut reader = Self {
            document,
            findings: Vec::new(),
            given_fields: BTreeSet::new(),
            terraform: Arc::default(),
        };
        reader.check_keys(document.root(), &KeyPath::default());
        reader
    }

    /// Reports each key of `table`, which is at `path`, that is neither a field nor a table of
    /// fields.
    fn check_keys(&mut self, table: &dyn TableLike, path: &KeyPath) {
        for (name, item) in table.iter() {
            let path = path.key(name);
            if Key::containing(&path).is_some() {
                continue;
            }

            if !Key::is_table(&path) {
                self.findings.push(unknown_key(path));
            } else if let Some(inner) = item.as_table_like() {
                self.check_keys(inner, &path);
            } else {
                let finding = Finding::error(
                    Rule::InvalidValue,
                    message![&path, " must be a table, not a single value"],
                )
                .help(format!("write [{path}], with its keys below it"));
                self.findings.push(finding.at_key(path));
            }
        }
    }

    /// Returns a field's TOML value, or `None` if it is missing or a blank string. A list or map
    /// that is written as a string, such as `taints = "a, b"`, is parsed first.
    fn non_blank_value(&self, address: FieldAddress) -> Option<Cow<'a, Item>> {
        let item = self.document.item_at(address)?;
        match (item.as_str(), address.kind()) {
            (Some(text), _) if text.trim().is_empty() => None,
            (
                Some(text),
                FieldKind::List
                | FieldKind::Args
                | FieldKind::Map
                | FieldKind::Env
                | FieldKind::ScriptList,
            ) => Some(Cow::Owned(address.kind().parse_input(text))),
            _ => Some(Cow::Borrowed(item)),
        }
    }

    /// Says whether the preset gives the field a value, whether valid or not. A blank string counts
    /// as no value.
    pub fn is_present(&self, address: impl Into<FieldAddress>) -> bool {
        self.non_blank_value(address.into()).is_some()
    }

    /// Unwraps the result of parsing the preset value at `path`. On success, records that its field
    /// is set and returns the value. On failure, records the finding at `path` and returns `None`.
    pub fn keep_or_report<T>(&mut self, path: &KeyPath, read: Result<T, Finding>) -> Option<T> {
        match read {
            Ok(value) => {
                self.given_fields.extend(Key::containing(path));
                Some(value)
            }
            Err(finding) => {
                self.findings.push(finding.at_key(path));
                None
            }
        }
    }

    /// Reads a field that holds one string, number or boolean, by passing its trimmed text to
    /// `parse`. Returns `None` if the field is not set, or if it is invalid, which is also
    /// reported.
    pub fn parse_value<T>(
        &mut self,
        address: impl Into<FieldAddress>,
        parse: impl Fn(&str) -> Result<T, Finding>,
    ) -> Option<T> {
        let address = address.into();
        let read = scalar(self.non_blank_value(address)?.as_ref(), address)
            .and_then(|typed| parse(typed.trim()));
        self.keep_or_report(&address.path(), read)
    }

    /// Reads a field that holds a name or an id, such as `cluster.vpc-id`, and validates it with
    /// `check`. A value with a Terraform expression in it is checked only for unsafe characters.
    /// Returns `None` if the field is not set, or if it is invalid, which is also reported.
    pub fn id(&mut self, key: Key, check: impl Fn(&str) -> ids::Checked) -> Option<String> {
        let terraform = Arc::clone(&self.terraform);
        self.parse_value(key, |typed| check_id(typed, &terraform, &check))
    }

    /// Reads a list of names or ids, such as `group.subnets`, and validates each with `check`. An
    /// item with a Terraform expression in it is checked only for unsafe characters. Invalid items
    /// are reported and left out.
    pub fn ids(&mut self, key: Key, check: impl Fn(&str) -> ids::Checked) -> Vec<String> {
        let terraform = Arc::clone(&self.terraform);
        self.list(key, |typed| check_id(typed, &terraform, &check))
    }

    /// Reads a field whose value is one of a fixed set of words, such as `os`. Synonyms such as
    /// `amd64` for `x86_64` are accepted.
    pub fn choice<T: FromStr<Err = Finding>>(
        &mut self,
        address: impl Into<FieldAddress>,
    ) -> Option<T> {
        self.parse_value(address, parse_choice)
    }

    /// Reads an integer field, and reports it if it is outside the field's range. Returns `None` if
    /// the field is not set, is invalid, or is not an integer field.
    pub fn integer(&mut self, address: impl Into<FieldAddress>) -> Option<u32> {
        let address = address.into();
        let FieldKind::Integer(least, most) = address.kind() else {
            return None;
        };

        // TOML allows `_` between digits, as in `1_000`, and `typed` is spelt as in the file.
        self.parse_value(address, |typed| match typed.replace('_', "").parse() {
            Ok(number) if (least..=most).contains(&number) => Ok(number),
            _ => {
                let expected = format!("a whole number from {least} to {most}");
                Err(invalid_value_error(
                    typed,
                    &expected,
                    help_with_example(address),
                ))
            }
        })
    }

    /// Reads a boolean field. Returns `None` if it is not set, or if it is invalid, which is also
    /// reported.
    pub fn boolean(&mut self, address: impl Into<FieldAddress>) -> Option<bool> {
        let address = address.into();
        self.parse_value(address, |typed| {
            form::read_bool(typed).ok_or_else(|| {
                invalid_value_error(typed, "true or false", help_with_example(address))
            })
        })
    }

    /// Returns the items of a list field, each with its path. A value that is not a list is
    /// reported, and gives no items.
    pub fn items(&mut self, address: impl Into<FieldAddress>) -> Vec<(KeyPath, Item)> {
        let address = address.into();
        let Some(item) = self.non_blank_value(address) else {
            return Vec::new();
        };
        let Some(list) = item.as_array() else {
            self.findings
                .push(wrong_type(&item, address, "a list").at_key(address));
            return Vec::new();
        };

        let mut items = Vec::new();
        for (index, value) in list.iter().enumerate() {
            items.push((address.path().index(index), Item::Value(value.clone())));
        }
        items
    }

    /// Reads each item of a list field with `parse`. Invalid items are reported and left out, and
    /// an item that is repeated counts once.
    pub fn list<T: PartialEq>(
        &mut self,
        address: impl Into<FieldAddress>,
        parse: impl Fn(&str) -> Result<T, Finding>,
    ) -> Vec<T> {
        let address = address.into();
        let mut values = Vec::new();
        for (path, item) in self.items(address) {
            let read = scalar(&item, address).and_then(|typed| parse(typed.trim()));
            if let Some(value) = self.keep_or_report(&path, read)
                && !values.contains(&value)
            {
                values.push(value);
            }
        }
        values
    }

    /// Reads a list of command-line arguments, such as `kubelet-args`, and splits each item into
    /// words as a shell would. Each word is paired with the path of the item that it came from.
    pub fn words(
        &mut self,
        address: impl Into<FieldAddress>,
        backslash: Backslash,
    ) -> Vec<(KeyPath, String)> {
        let address = address.into();
        let mut words = Vec::new();
        for (path, item) in self.items(address) {
            let read = scalar(&item, address).and_then(|line| split_into_words(&line, backslash));
            for word in self.keep_or_report(&path, read).unwrap_or_default() {
                words.push((path.clone(), word));
            }
        }
        words
    }

    /// Reads each entry of a table with `parse`, which is given the entry's name and its value.
    /// Invalid entries are reported and left out.
    pub fn map<T>(
        &mut self,
        address: impl Into<FieldAddress>,
        parse: impl Fn(&str, &Item) -> Result<T, Finding>,
    ) -> BTreeMap<String, T> {
        let address = address.into();
        let Some(item) = self.non_blank_value(address) else {
            return BTreeMap::new();
        };
        let Some(table) = item.as_table_like() else {
            // `NAME=VALUE` text fails to become a table only if it repeats a name.
            let finding = if item.is_str() {
                Finding::error(Rule::Conflict, "the same name is set twice in this field")
                    .help("remove one of the two entries")
            } else {
                wrong_type(&item, address, "a table")
            };
            self.findings.push(finding.at_key(address));
            return BTreeMap::new();
        };

        let mut values = BTreeMap::new();
        for (name, item) in table.iter() {
            if let Some(value) = self.keep_or_report(&address.path().key(name), parse(name, item)) {
                values.insert(name.to_owned(), value);
            }
        }
        values
    }

    /// Reads a field that holds a script. Returns `None` if it is empty, or if it cannot be read,
    /// which is also reported.
    pub fn script(&mut self, address: impl Into<FieldAddress>) -> Option<String> {
        let address = address.into();
        let item = self.non_blank_value(address)?;
        self.script_at(&address.path(), &item)
    }

    /// Reads the script in the TOML value `item`, and returns it with no byte order mark, LF line
    /// ends and a final newline. Returns `None` if it is blank, or if it cannot be read, which is
    /// also reported at `path`.
    pub fn script_at(&mut self, path: &KeyPath, item: &Item) -> Option<String> {
        let read = self
            .script_text(item)
            .map(|script| script.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
        // Returning here keeps a blank script from being recorded as a field that is set.
        if read.as_ref().is_ok_and(|script| script.trim().is_empty()) {
            return None;
        }

        let script = self.keep_or_report(path, read)?;
        Some(text::with_final_newline(&script))
    }

    /// Returns the text of a script that is written as a string, a list of lines or
    /// `{ file = "..." }`.
    fn script_text(&self, item: &Item) -> Result<String, Finding> {
        if let Some(script) = item.as_str() {
            return Ok(script.to_owned());
        }

        if let Some(table) = item.as_table_like()
            && table.len() == 1
            && let Some(file) = table.get("file").and_then(Item::as_str)
        {
            return self.read_script_file(file);
        }

        if let Some(list) = item.as_array()
            && let Some(lines) = list.iter().map(Value::as_str).collect::<Option<Vec<_>>>()
        {
            return Ok(lines.join("\n"));
        }

        let message = format!(
            "the script must be text, but it is {}",
            type_with_article(item)
        );
        Err(Finding::error(Rule::InvalidValue, message).help(Remedy::WriteAScript))
    }

    /// Reads the text of a script that the preset gives as `{ file = "..." }`.
    fn read_script_file(&self, file: &str) -> Result<String, Finding> {
        let bytes = self.read_file(file)?;
        // The export would replace any word in the file that happens to match the placeholder of
        // one of the preset's Terraform expressions.
        refuse_placeholders(
            &String::from_utf8_lossy(&bytes),
            &self.terraform.expressions,
        )?;
        encoding::decode(&bytes).map_err(|cause| {
            Finding::error(Rule::UnreadableFile, format!("{file}: {cause}"))
                .help("save the file as UTF-8")
        })
    }

    /// Reads a file that the preset names, if the preset is allowed to read it.
    pub fn read_file(&self, file: &str) -> Result<Vec<u8>, Finding> {
        let path = files::for_display(&self.document.origin.resolve(file));
        if !self.document.may_read(&path) {
            let message = format!(
                "{} is outside the preset's repository, so nodesmith will not copy it into user data",
                path.display()
            );
            let help = one_of!["move the file beside the preset", Remedy::AllowOutside];
            return Err(Finding::error(Rule::UnreadableFile, message).help(help));
        }
        if path.exists() && !path.is_file() {
            let message = format!("{} is not a file", path.display());
            return Err(Finding::error(Rule::UnreadableFile, message).help(Remedy::MendThePath));
        }

        files::read(&path).map_err(|error| {
            Finding::error(Rule::UnreadableFile, format!("{error:#}")).help(Remedy::MendThePath)
        })
    }

    /// Reads a field that holds another program's config, such as a NodeConfig, and returns the
    /// path of the data and the data. The table is empty if the field is missing or invalid.
    ///
    /// People often paste such config with its outer key, such as `spec`, which is passed as
    /// `wrapper`. If there is nothing else but `apiVersion` and `kind`, the wrapper's contents are
    /// returned.
    pub fn table(&mut self, address: impl Into<FieldAddress>, wrapper: &str) -> (KeyPath, Table) {
        let address = address.into();
        let path = address.path();
        let read = match self.non_blank_value(address) {
            Some(item) => foreign_config_to_table(&item, address),
            None => Ok(Table::new()),
        };
        // Returning here keeps an empty table from being recorded as a field that is set.
        if read.as_ref().is_ok_and(Table::is_empty) {
            return (path, Table::new());
        }

        let table = self.keep_or_report(&path, read).unwrap_or_default();
        without_wrapper(path, table, wrapper)
    }
}

/// Validates a name or an id with `check`. If `typed` has the placeholder of a Terraform expression
/// in it, as `${var.env}-nodes` does, its final form is unknown. Then it is checked only for
/// characters that would be unsafe between quotes.
fn check_id(
    typed: &str,
    terraform: &PresetTerraformCode,
    check: impl Fn(&str) -> ids::Checked,
) -> ids::Checked {
    if !terraform.expressions.any_occurs_in(typed) {
        return check(typed);
    }

    let help = "outside ${...}, use only letters, digits and the characters -_.:/+=,@";
    ids::checked(
        typed,
        ids::is_alphanumeric_or(typed, "-_.:/+=,@"),
        "a name or an id that AWS accepts",
        help,
    )
}

/// Returns the error for a key that presets do not have, with a fix if a real key is close to it.
fn unknown_key(path: KeyPath) -> Finding {
    let name = path.last_key();
    let message = message![
        typed(name),
        " is not a key of a preset, so it would have no effect"
    ];
    let finding = Finding::error(Rule::UnknownKey, message)
        .pointing_at(name)
        .at_key(&path);

    match Suggestion::for_key(&path) {
        Some(suggestion) => suggestion.add_to(finding),
        None => finding.help(Remedy::RemoveUnknownKey),
    }
}

/// Parses a choice by its own name, or else by one of the [`SYNONYMS`].
fn parse_choice<T: FromStr<Err = Finding>>(typed: &str) -> Result<T, Finding> {
    let parsed = typed.parse();
    if parsed.is_err()
        && let Some((_, id)) = SYNONYMS
            .iter()
            .find(|(synonym, _)| synonym.eq_ignore_ascii_case(typed))
        && let Ok(choice) = id.parse()
    {
        return Ok(choice);
    }
    parsed
}

/// Converts the value of a field that holds another program's config to a JSON table. The value is
/// a TOML table, or a string of TOML, YAML or JSON.
fn foreign_config_to_table(item: &Item, address: FieldAddress) -> Result<Table, Finding> {
    if let Some(typed) = item.as_str() {
        return form::parse_toml_yaml_or_json(typed)
            .map_err(|cause| Finding::error(Rule::Syntax, cause).help(help_with_example(address)));
    }

    match item.as_table_like() {
        Some(table) => Ok(toml::to_table(table)),
        None => Err(wrong_type(item, address, "a table")),
    }
}

/// Returns the contents of the key `wrapper` with their path, if `table` has no other keys but
/// `apiVersion` and `kind`. Any other table is returned as it is, with its own `path`.
///
/// For example, `{ kind = "NodeConfig", spec = { a = 1 } }` gives `{ a = 1 }` at `PATH.spec`.
fn without_wrapper(path: KeyPath, mut table: Table, wrapper: &str) -> (KeyPath, Table) {
    let envelope_keys = [wrapper, "apiVersion", "kind"];
    let is_only_an_envelope = table
        .keys()
        .all(|name| envelope_keys.contains(&name.as_str()));
    if !is_only_an_envelope {
        return (path, table);
    }

    match json::take(&mut table, wrapper) {
        Some(serde_json::Value::Object(inner)) => (path.key(wrapper), inner),
        // The wrapper is not a table. It is put back, so that the caller's checks see it.
        Some(other) => (path, Table::from_iter([(wrapper.to_owned(), other)])),
        None => (path, table),
    }
}

/// Returns a TOML string, number or boolean as text, and fails for a list or a table. `address` is
/// the field that the value belongs to, which the error takes its example from.
pub(super) fn scalar(item: &Item, address: impl Into<FieldAddress>) -> Result<String, Finding> {
    let address = address.into();
    if let Some(value) = item.as_value()
        && !value.is_array()
        && !value.is_inline_table()
    {
        return Ok(form::show_scalar(value));
    }

    // TOML reads an unquoted name with a dot in it as a table.
    if item.is_table_like() && matches!(address.kind(), FieldKind::Map | FieldKind::Env) {
        let help = "put quotes around a name that contains a dot: \"a.b/c\" = \"d\"";
        return Err(wrong_type(item, address, "text").help(help));
    }
    Err(wrong_type(item, address, "a single value"))
}

/// Splits a line of arguments into words as a shell would. Fails if the line has `$VARIABLE` or a
/// command substitution, because no shell will expand it on the node.
pub(super) fn split_into_words(line: &str, backslash: Backslash) -> Result<Vec<String>, Finding> {
    if has_shell_expansion(line) {
        let message = message![
            "no shell expands ",
            typed(line),
            " on the node, so it would be passed on literally"
        ];
        return Err(Finding::error(Rule::Unexpanded, message)
            .help("replace the shell variable or command substitution with its actual value"));
    }

    shell::split(line, backslash).ok_or_else(|| unclosed_quote(line))
}

pub(super) fn unclosed_quote(line: &str) -> Finding {
    let message = message![typed(line), " has a quote that is never closed"];
    Finding::error(Rule::InvalidValue, message)
        .help("add the closing quote")
        .pointing_at(line)
}

/// Says whether the line has a backtick, `$NAME`, `${...}` or `$(...)`.
fn has_shell_expansion(line: &str) -> bool {
    let mut after_dollars = line.split('$').skip(1);
    line.contains('`')
        || after_dollars
            .any(|rest| rest.starts_with(|c: char| c.is_alphabetic() || "({_".contains(c)))
}

/// Names the item's TOML type for a message, as in "an array".
fn type_with_article(item: &Item) -> String {
    let name = item.type_name();
    let article = if name.starts_with(['a', 'i']) {
        "an"
    } else {
        "a"
    };
    format!("{article} {name}")
}

fn wrong_type(item: &Item, address: FieldAddress, expected: &str) -> Finding {
    let message = format!(
        "the value must be {expected}, but it is {}",
        type_with_article(item)
    );
    Finding::error(Rule::InvalidValue, message).help(help_with_example(address))
}

/// Returns the advice for an invalid value of the field at `address`, built from the field's
/// example.
fn help_with_example(address: FieldAddress) -> String {
    let example = address.field().example_on_one_line();
    format!("write a value such as {example}")
}
