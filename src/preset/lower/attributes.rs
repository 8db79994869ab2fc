//! Reads the attributes of one element of a block.

use std::collections::BTreeMap;

use super::commands::variable_name;
use crate::eks::Os;
use crate::finding::{Finding, Rule, invalid};
use crate::preset::Entry;
use crate::preset::reader::{FieldReader, scalar};
use crate::syntax::text;

/// One element being read.
pub struct Attributes<'a, 'b> {
    pub reader: &'a mut FieldReader<'b>,
    pub entry: Entry,
    pub os: Os,
}

impl Attributes<'_, '_> {
    pub fn optional<T>(
        &mut self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, Finding>,
    ) -> Option<T> {
        self.reader.one(self.entry.at(name), parse)
    }

    pub fn required<T>(
        &mut self,
        name: &'static str,
        parse: impl Fn(&str) -> Result<T, Finding>,
    ) -> Option<T> {
        self.only_one(&[name])?;
        self.optional(name, parse)
    }

    pub fn has(&self, name: &str) -> bool {
        self.reader.is_present(self.entry.at(name))
    }

    pub fn fail<T>(
        &mut self,
        name: Option<&str>,
        rule: Rule,
        message: &str,
        help: &str,
    ) -> Option<T> {
        let path = name.map_or_else(|| self.entry.path(), |name| self.entry.path().key(name));
        self.reader
            .findings
            .push(Finding::error(rule, message).help(help).at(path));
        None
    }

    /// Which of `names` is given.
    pub fn only_one(&mut self, names: &[&'static str]) -> Option<&'static str> {
        let given: Vec<_> = names
            .iter()
            .copied()
            .filter(|name| self.has(name))
            .collect();
        // Empty text is a value only here, where it makes an empty file.
        let is_empty_file = names[0] == "content"
            && self
                .reader
                .document
                .get(&self.entry.path().key("content"))
                .is_some();
        let choices = text::join(names.iter().map(|name| format!("`{name}`")), ", ");
        match given.as_slice() {
            [one] => Some(one),
            [] if is_empty_file => Some("content"),
            [] if names.len() == 1 => self.fail(
                Some(names[0]),
                Rule::MissingValue,
                &format!("this needs {choices}"),
                "set it",
            ),
            [] => self.fail(
                Some(names[0]),
                Rule::MissingValue,
                &format!("this needs one of {choices}"),
                "set one",
            ),
            [_, second, ..] => self.fail(
                Some(second),
                Rule::Conflict,
                &format!("only one of {choices} can count"),
                "keep one",
            ),
        }
    }

    /// Refuses each of `names` that is given.
    pub fn forbid(&mut self, names: &[&str], reason: &str) {
        for name in names
            .iter()
            .filter(|name| self.has(name))
            .collect::<Vec<_>>()
        {
            self.fail::<()>(
                Some(name),
                Rule::Unsupported,
                &format!("{reason}, so `{name}` would do nothing"),
                "remove it",
            );
        }
    }

    pub fn variables(&mut self) -> BTreeMap<String, String> {
        let (place, os) = (self.entry.at("env"), self.os);
        self.reader.map(place, |name, item| {
            variable_name(name, os)?;
            let value = scalar(item, place)
                .map_err(|fault| fault.help("only `commands.env` takes references"))?;
            if value.contains('\0') {
                Err(invalid(
                    &value,
                    "text that a variable can hold",
                    "remove U+0000",
                ))
            } else {
                Ok(value)
            }
        })
    }
}
