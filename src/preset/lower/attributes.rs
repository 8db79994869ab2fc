//! Reads the attributes of one element of a block.

use std::collections::BTreeMap;

use super::commands::check_variable_name;
use crate::eks::Os;
use crate::finding::{
    Finding, Fix, Message, Remedy, Rule, invalid_value_error, message, short_field_name,
};
use crate::preset::reader::{FieldReader, scalar};
use crate::preset::{Key, SetupItem};

/// Reads the keys of one element of a `[[setup]]` block, such as a package or a file, and reports
/// the invalid ones.
pub struct ElementReader<'a, 'b> {
    pub reader: &'a mut FieldReader<'b>,
    pub element: SetupItem,
    pub os: Os,
}

impl ElementReader<'_, '_> {
    /// Reads the element's key `name` with `parse`. Returns `None` if the key is not set, or if it
    /// is invalid, which is also reported.
    pub fn optional<T>(
        &mut self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, Finding>,
    ) -> Option<T> {
        self.reader
            .parse_value(self.element.address_of(name), parse)
    }

    /// Reads the attribute `name` with `parse`, and reports it if it is missing or invalid.
    pub fn required<T>(
        &mut self,
        name: &'static str,
        parse: impl Fn(&str) -> Result<T, Finding>,
    ) -> Option<T> {
        // With a single name, `require_exactly_one` reports that key if it is missing.
        self.require_exactly_one(&[name])?;
        self.optional(name, parse)
    }

    pub fn boolean(&mut self, name: &str) -> Option<bool> {
        self.reader.boolean(self.element.address_of(name))
    }

    /// Reads each item of the list attribute `name` with `parse`.
    pub fn list<T: PartialEq>(
        &mut self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, Finding>,
    ) -> Vec<T> {
        self.reader.list(self.element.address_of(name), parse)
    }

    /// Says whether the element's key `name` is set to anything but a blank string.
    pub fn has(&self, name: &str) -> bool {
        self.reader.is_present(self.element.address_of(name))
    }

    /// Reports an error at the element's key `name`, or at the whole element if `name` is `None`.
    /// Always returns `None`, so that a caller can write `return self.fail(…)`.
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

    /// Reports a finding at the element's key `name`, or at the whole element if `name` is `None`.
    pub fn report(&mut self, name: Option<&str>, finding: Finding) {
        let path = match name {
            Some(name) => self.element.path().key(name),
            None => self.element.path(),
        };
        self.reader.findings.push(finding.at_key(path));
    }

    /// Returns a reference to the element's key `name`, for use in a message.
    pub fn key_in_message(&self, name: &str) -> Message {
        short_field_name(self.element.address_of(name))
    }

    /// Checks that the element sets exactly one of the keys in `names`, and returns that key. If
    /// none or several are set, reports an error and returns `None`.
    pub fn require_exactly_one(&mut self, names: &[&'static str]) -> Option<&'static str> {
        let given: Vec<_> = names
            .iter()
            .copied()
            .filter(|name| self.has(name))
            .collect();
        // An empty string usually counts as not set, but `content = ""` asks for an empty file.
        let content = self.element.path().key("content");
        let is_empty_file =
            names.contains(&"content") && self.reader.document.get(&content).is_some();

        match given.as_slice() {
            [one] => Some(one),
            [] if is_empty_file => Some("content"),
            [] => {
                self.report_none_set(names);
                None
            }
            [_, second, ..] => {
                let message = message!["only one of ", self.keys_in_message(names), " may be set"];
                self.fail(
                    Some(second),
                    Rule::Conflict,
                    message,
                    "keep one of them, and remove the others",
                )
            }
        }
    }

    /// Reports an error at the first of the keys in `names`, because the element needs one of them
    /// and sets none.
    fn report_none_set(&mut self, names: &[&str]) {
        let finding = if names.len() == 1 {
            let message = message![self.keys_in_message(names), " is required, but is not set"];
            Finding::error(Rule::MissingValue, message).help(Remedy::SetIt)
        } else {
            let message = message![
                "one of ",
                self.keys_in_message(names),
                " is required, but none is set"
            ];
            Finding::error(Rule::MissingValue, message).help("fill in one of them")
        };
        self.report(Some(names[0]), finding);
    }

    /// Returns the element's keys `names` as a comma-separated list, for use in a message.
    fn keys_in_message(&self, names: &[&str]) -> Message {
        Message::join(names.iter().map(|name| self.key_in_message(name)), ", ")
    }

    /// Reports an error for each key in `names` that the element sets. `reason` starts the message,
    /// and explains why the key would have no effect.
    pub fn forbid(&mut self, names: &[&str], reason: impl Into<Message>) {
        let reason = reason.into();
        for name in names {
            if self.has(name) {
                let message = message![
                    &reason,
                    ", so ",
                    self.key_in_message(name),
                    " would do nothing"
                ];
                let finding = Finding::error(Rule::Unsupported, message).help("remove it");
                self.report(Some(name), finding.fix(Fix::Remove));
            }
        }
    }

    /// Reads the element's `env` attribute, whose values can only be plain text.
    pub fn variables(&mut self) -> BTreeMap<String, String> {
        let address = self.element.address_of("env");
        let os = self.os;
        self.reader.map(address, |name, item| {
            check_variable_name(name, os)?;
            let value = scalar(item, address).map_err(|fault| {
                fault.help(message![
                    "only ",
                    Key::Env,
                    " can hold { ssm = ... } or { var = ... }; write plain text here"
                ])
            })?;
            if value.contains('\0') {
                return Err(invalid_value_error(
                    &value,
                    "text that a variable can hold",
                    "remove the NUL character (U+0000)",
                ));
            }
            Ok(value)
        })
    }
}
