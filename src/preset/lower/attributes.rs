//! Reads the attributes of one element of a block.

use std::collections::BTreeMap;

use super::commands::variable_name;
use crate::eks::Os;
use crate::finding::{Finding, Fix, Message, Remedy, Rule, invalid, message, short};
use crate::preset::reader::{FieldReader, scalar};
use crate::preset::{Key, SetupItem};

/// One element being read.
pub struct Attributes<'a, 'b> {
    pub reader: &'a mut FieldReader<'b>,
    pub entry: SetupItem,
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

    /// Reports an error at the attribute of this name, or else at the element as a whole.
    pub fn fail<T>(
        &mut self,
        name: Option<&str>,
        rule: Rule,
        message: impl Into<Message>,
        help: impl Into<Message>,
    ) -> Option<T> {
        self.report(name, Finding::error(rule, message).help(help));
        None
    }

    pub fn report(&mut self, name: Option<&str>, finding: Finding) {
        let path = match name {
            Some(name) => self.entry.path().key(name),
            None => self.entry.path(),
        };
        self.reader.findings.push(finding.at_key(path));
    }

    /// One of the element's attributes, for a message.
    pub fn named(&self, name: &str) -> Message {
        short(self.entry.at(name))
    }

    /// Which of `names` is given.
    pub fn only_one(&mut self, names: &[&'static str]) -> Option<&'static str> {
        let given: Vec<_> = names
            .iter()
            .copied()
            .filter(|name| self.has(name))
            .collect();
        // Empty text is a value only here, where it makes an empty file.
        let content = self.entry.path().key("content");
        let is_empty_file =
            names.contains(&"content") && self.reader.document.get(&content).is_some();

        match given.as_slice() {
            [one] => Some(one),
            [] if is_empty_file => Some("content"),
            [] if names.len() == 1 => {
                let message = message!["this needs ", self.listed(names)];
                self.fail(Some(names[0]), Rule::MissingValue, message, Remedy::SetIt)
            }
            [] => {
                let message = message!["this needs one of ", self.listed(names)];
                self.fail(
                    Some(names[0]),
                    Rule::MissingValue,
                    message,
                    "fill in one of them",
                )
            }
            [_, second, ..] => {
                let message = message!["only one of ", self.listed(names), " can count"];
                self.fail(Some(second), Rule::Conflict, message, "keep one")
            }
        }
    }

    fn listed(&self, names: &[&str]) -> Message {
        Message::join(names.iter().map(|name| self.named(name)), ", ")
    }

    /// Refuses each of `names` that is given.
    pub fn forbid(&mut self, names: &[&str], reason: impl Into<Message>) {
        let reason = reason.into();
        for name in names {
            if self.has(name) {
                let message = message![&reason, ", so ", self.named(name), " would do nothing"];
                let finding = Finding::error(Rule::Unsupported, message).help("remove it");
                self.report(Some(name), finding.fix(Fix::Remove));
            }
        }
    }

    pub fn variables(&mut self) -> BTreeMap<String, String> {
        let (place, os) = (self.entry.at("env"), self.os);
        self.reader.map(place, |name, item| {
            variable_name(name, os)?;
            let value = scalar(item, place)
                .map_err(|fault| fault.help(message!["only ", Key::Env, " takes references"]))?;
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
