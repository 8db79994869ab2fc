//! Takes typed values out of a document, and reports those that it has to leave.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use toml_edit::{Item, TableLike, Value};

use super::suggestion::Suggestion;
use super::{Document, FieldAddress, FieldKind, Key, form};
use crate::finding::{Finding, KeyPath, Remedy, Rule, invalid, message, one_of, typed};
use crate::syntax::json::{self, Table};
use crate::syntax::shell::{self, Backslash};
use crate::syntax::{encoding, text, toml};
use crate::system::files;

/// Other spellings of choices, as AWS and its tools use them.
#[rustfmt::skip]
const SYNONYMS: [(&str, &str); 7] = [
    ("gpu", "nvidia"), ("amd64", "x86_64"), ("aarch64", "arm64"), ("self", "self-managed"),
    ("2019-core", "2019"), ("2022-core", "2022"), ("2025-core", "2025"),
];

pub(super) struct FieldReader<'a> {
    pub document: &'a Document,
    pub findings: Vec<Finding>,
    pub given: BTreeSet<Key>,
}

impl<'a> FieldReader<'a> {
    pub fn new(document: &'a Document) -> Self {
        let mut reader = Self {
            document,
            findings: Vec::new(),
            given: BTreeSet::new(),
        };
        reader.check_keys(document.root(), &KeyPath::default());
        reader
    }

    fn check_keys(&mut self, table: &dyn TableLike, path: &KeyPath) {
        for (name, item) in table.iter() {
            let path = path.key(name);
            if Key::holding(&path).is_some() {
                continue;
            }
            let is_table = Key::is_table(&path);
            match item.as_table_like() {
                Some(inner) if is_table => self.check_keys(inner, &path),
                None if is_table => {
                    let finding =
                        Finding::error(Rule::InvalidValue, message![&path, " is a table of keys"])
                            .help(format!("write [{path}], with its keys below it"));
                    self.findings.push(finding.at_key(path));
                }
                _ => self.findings.push(unknown_key(path)),
            }
        }
    }

    /// The field's item, with text read as the form would read it. Empty means not set.
    fn item(&self, place: FieldAddress) -> Option<Cow<'a, Item>> {
        let item = self.document.at(place)?;
        match (item.as_str(), place.kind()) {
            (Some(text), _) if text.trim().is_empty() => None,
            (
                Some(text),
                FieldKind::List
                | FieldKind::Args
                | FieldKind::Map
                | FieldKind::Env
                | FieldKind::Parts,
            ) => Some(Cow::Owned(place.kind().read(text))),
            _ => Some(Cow::Borrowed(item)),
        }
    }

    pub fn is_present(&self, place: impl Into<FieldAddress>) -> bool {
        self.item(place.into()).is_some()
    }

    /// Notes that the field has a value, or why the value at `path` is left out.
    pub fn keep<T>(&mut self, path: &KeyPath, read: Result<T, Finding>) -> Option<T> {
        match read {
            Ok(value) => {
                self.given.extend(Key::holding(path));
                Some(value)
            }
            Err(finding) => {
                self.findings.push(finding.at_key(path));
                None
            }
        }
    }

    pub fn one<T>(
        &mut self,
        place: impl Into<FieldAddress>,
        parse: impl Fn(&str) -> Result<T, Finding>,
    ) -> Option<T> {
        let place = place.into();
        let read = scalar(self.item(place)?.as_ref(), place).and_then(|typed| parse(typed.trim()));
        self.keep(&place.path(), read)
    }

    pub fn choice<T: FromStr<Err = Finding>>(
        &mut self,
        place: impl Into<FieldAddress>,
    ) -> Option<T> {
        self.one(place, |typed| {
            let synonym = SYNONYMS
                .iter()
                .find(|(other, _)| other.eq_ignore_ascii_case(typed));
            typed
                .parse()
                .or_else(|fault| synonym.and_then(|(_, id)| id.parse().ok()).ok_or(fault))
        })
    }

    pub fn integer(&mut self, place: impl Into<FieldAddress>) -> Option<u32> {
        let place = place.into();
        let FieldKind::Integer(least, most) = place.kind() else {
            return None;
        };
        let expected = format!("a whole number from {least} to {most}");
        self.one(place, |typed| {
            let number = typed
                .replace('_', "")
                .parse()
                .ok()
                .filter(|n| (least..=most).contains(n));
            number.ok_or_else(|| invalid(typed, &expected, for_example(place)))
        })
    }

    pub fn switch(&mut self, place: impl Into<FieldAddress>) -> Option<bool> {
        let place = place.into();
        self.one(place, |typed| {
            form::read_bool(typed)
                .ok_or_else(|| invalid(typed, "true or false", for_example(place)))
        })
    }

    /// The items of a list, each with its path.
    pub fn items(&mut self, place: impl Into<FieldAddress>) -> Vec<(KeyPath, Item)> {
        let place = place.into();
        let Some(item) = self.item(place) else {
            return Vec::new();
        };
        let Some(items) = item.as_array() else {
            self.findings
                .push(wrong_type(&item, place, "a list").at_key(place));
            return Vec::new();
        };
        let located = |(index, value): (usize, &Value)| {
            (place.path().index(index), Item::Value(value.clone()))
        };
        items.iter().enumerate().map(located).collect()
    }

    /// A repeated item is read once.
    pub fn list<T: PartialEq>(
        &mut self,
        place: impl Into<FieldAddress>,
        parse: impl Fn(&str) -> Result<T, Finding>,
    ) -> Vec<T> {
        let place = place.into();
        let mut list = Vec::new();
        for (path, item) in self.items(place) {
            let read = scalar(&item, place).and_then(|typed| parse(typed.trim()));
            let value = self.keep(&path, read).filter(|value| !list.contains(value));
            list.extend(value);
        }
        list
    }

    /// The words of an `-args` list, each with the path of its item.
    pub fn words(
        &mut self,
        place: impl Into<FieldAddress>,
        backslash: Backslash,
    ) -> Vec<(KeyPath, String)> {
        let place = place.into();
        let mut words = Vec::new();
        for (path, item) in self.items(place) {
            let read = scalar(&item, place).and_then(|line| split(&line, backslash));
            words.extend(
                self.keep(&path, read)
                    .into_iter()
                    .flatten()
                    .map(|word| (path.clone(), word)),
            );
        }
        words
    }

    pub fn map<T>(
        &mut self,
        place: impl Into<FieldAddress>,
        parse: impl Fn(&str, &Item) -> Result<T, Finding>,
    ) -> BTreeMap<String, T> {
        let place = place.into();
        let Some(item) = self.item(place) else {
            return BTreeMap::new();
        };
        let Some(table) = item.as_table_like() else {
            let twice = Finding::error(Rule::Conflict, "a name stands here twice")
                .help("keep one of the two");
            self.findings.push(
                if item.is_str() {
                    twice
                } else {
                    wrong_type(&item, place, "a table")
                }
                .at_key(place),
            );
            return BTreeMap::new();
        };
        let read = |(name, item)| {
            Some((
                String::from(name),
                self.keep(&place.path().key(name), parse(name, item))?,
            ))
        };
        table.iter().filter_map(read).collect()
    }

    pub fn script(&mut self, place: impl Into<FieldAddress>) -> Option<String> {
        let place = place.into();
        let item = self.item(place)?;
        self.script_at(&place.path(), &item)
    }

    /// Text, or the text of the file that the item names, with LF line ends.
    pub fn script_at(&mut self, path: &KeyPath, item: &Item) -> Option<String> {
        let file = item
            .as_table_like()
            .filter(|table| table.len() == 1)
            .and_then(|table| table.get("file")?.as_str());
        let lines = item
            .as_array()
            .and_then(|lines| lines.iter().map(Value::as_str).collect::<Option<Vec<_>>>());
        let read = match (item.as_str(), file, lines) {
            (Some(script), ..) => Ok(script.to_owned()),
            (_, Some(file), _) => self.read_file(file).and_then(|bytes| {
                encoding::decode(&bytes).map_err(|cause| {
                    Finding::error(Rule::UnreadableFile, format!("{file}: {cause}"))
                        .help("convert it")
                })
            }),
            (.., Some(lines)) => Ok(lines.join("\n")),
            _ => Err(Finding::error(
                Rule::InvalidValue,
                format!("this is {}, not text", described(item)),
            )
            .help(Remedy::WriteAScript)),
        };
        let script = read.map(|script| script.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
        if script.as_ref().is_ok_and(|script| script.trim().is_empty()) {
            return None;
        }
        self.keep(path, script.map(|script| text::with_final_newline(&script)))
    }

    pub fn read_file(&self, file: &str) -> Result<Vec<u8>, Finding> {
        let path = files::direct(&self.document.origin.resolve(file));
        let fault = |message: String| Finding::error(Rule::UnreadableFile, message);
        if !self.document.may_read(&path) {
            let message = format!(
                "{} is outside the preset's repository, and would be copied into user data",
                path.display()
            );
            let help = one_of!["move it beside the preset", Remedy::AllowOutside];
            return Err(fault(message).help(help));
        }
        let help = Remedy::MendThePath;
        if path.exists() && !path.is_file() {
            return Err(fault(format!("{} is not a file", path.display())).help(help));
        }
        files::read(&path).map_err(|error| fault(format!("{error:#}")).help(help))
    }

    /// Pass-through data. `wrapper` is the place that people paste along with it.
    pub fn table(&mut self, place: impl Into<FieldAddress>, wrapper: &str) -> (KeyPath, Table) {
        let place = place.into();
        let read = match self.item(place).as_deref() {
            None => Ok(Table::new()),
            Some(item) => match (item.as_str(), item.as_table_like()) {
                (Some(typed), _) => form::read_data(typed)
                    .map_err(|cause| Finding::error(Rule::Syntax, cause).help(for_example(place))),
                (_, Some(table)) => Ok(toml::to_table(table)),
                _ => Err(wrong_type(item, place, "a table")),
            },
        };
        if read.as_ref().is_ok_and(Table::is_empty) {
            return (place.path(), Table::new());
        }
        let mut table = self.keep(&place.path(), read).unwrap_or_default();
        let is_envelope = |name: &String| [wrapper, "apiVersion", "kind"].contains(&name.as_str());
        match table
            .keys()
            .all(is_envelope)
            .then(|| json::take(&mut table, wrapper))
            .flatten()
        {
            Some(serde_json::Value::Object(inner)) => (place.path().key(wrapper), inner),
            Some(other) => (
                place.path(),
                Table::from_iter([(wrapper.to_owned(), other)]),
            ),
            None => (place.path(), table),
        }
    }
}

fn unknown_key(path: KeyPath) -> Finding {
    let name = path.last_key();
    let message = message![
        typed(name),
        " is not a key of a preset, so nothing would read it"
    ];
    let finding = Finding::error(Rule::UnknownKey, message)
        .pointing_at(name)
        .at_key(&path);

    match Suggestion::for_key(&path) {
        Some(suggestion) => suggestion.add_to(finding),
        None => finding.help(Remedy::RemoveUnknownKey),
    }
}

/// A number or a switch counts as the text that was written.
pub(super) fn scalar(item: &Item, place: impl Into<FieldAddress>) -> Result<String, Finding> {
    let place = place.into();
    match item.as_value() {
        Some(value) if !value.is_array() && !value.is_inline_table() => {
            Ok(form::show_scalar(value))
        }
        _ if item.is_table_like() && matches!(place.kind(), FieldKind::Map | FieldKind::Env) => {
            Err(wrong_type(item, place, "text")
                .help("a name with a dot goes between quotes: \"a.b/c\" = \"d\""))
        }
        _ => Err(wrong_type(item, place, "a single value")),
    }
}

pub(super) fn split(line: &str, backslash: Backslash) -> Result<Vec<String>, Finding> {
    let expands = |after: &str| after.starts_with(|c: char| c.is_alphabetic() || "({_".contains(c));
    if line.contains('`') || line.split('$').skip(1).any(expands) {
        let message = message![
            "no shell expands ",
            typed(line),
            " on the node, so it would arrive as it stands"
        ];
        return Err(Finding::error(Rule::Unexpanded, message).help("write the value itself"));
    }
    shell::split(line, backslash)
        .ok_or_else(|| invalid(line, "complete: a quote is left open", "close the quote"))
}

fn described(item: &Item) -> String {
    let name = item.type_name();
    format!(
        "{} {name}",
        if name.starts_with(['a', 'i']) {
            "an"
        } else {
            "a"
        }
    )
}

fn wrong_type(item: &Item, place: FieldAddress, expected: &str) -> Finding {
    Finding::error(
        Rule::InvalidValue,
        format!("this is {}, not {expected}", described(item)),
    )
    .help(for_example(place))
}

fn for_example(place: FieldAddress) -> String {
    format!("for example: {}", place.field().example_on_one_line())
}
