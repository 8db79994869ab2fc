//! Builds blocks and attributes, laid out as `terraform fmt` would leave them.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;
use unicode_width::UnicodeWidthChar;

use super::{escape_template, literal, merged_map, object_key, string};
use crate::syntax::entry::{self, Entry, EntryPart};
use crate::syntax::{shell, yaml};

/// The entries of one block or object, or of a whole file.
#[derive(Default)]
pub struct HclWriter {
    parts: Vec<EntryPart>,
    depth: usize,
    /// Neighbouring attributes, held back until their `=` signs can be lined up.
    pending_attributes: Vec<(String, Expression)>,
    /// The lines of a comment, held back for the entry below it.
    comment: Vec<EntryPart>,
}

/// The value of an attribute.
pub enum Expression {
    OneLine(String),
    /// A heredoc, and the calls and brackets around it. Its body stays at column 0, because `<<-`
    /// would change lines that hold only spaces.
    Heredoc {
        before: String,
        /// The body is already escaped, and ends in a newline.
        body: String,
        after: String,
    },
}

/// How a table inside a block is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TableStyle {
    Blocks,
    Objects,
    /// Tables are objects, and a text of whole lines is a heredoc, as a manifest is best read.
    Manifest,
}

impl Expression {
    /// Makes a heredoc of `body`, which is already escaped and ends in a newline.
    pub fn heredoc(body: String) -> Self {
        Self::Heredoc {
            before: String::new(),
            body,
            after: String::new(),
        }
    }

    /// Wraps the expression in `open` and `close`, such as `base64encode(` and `)`.
    pub fn between(self, open: &str, close: &str) -> Self {
        match self {
            Self::OneLine(code) => Self::OneLine(format!("{open}{code}{close}")),
            Self::Heredoc {
                before,
                body,
                after,
            } => Self::Heredoc {
                before: format!("{open}{before}"),
                body,
                after: after + close,
            },
        }
    }

    /// Returns the lines of HCL for this expression. `start` goes before it on the first line, and
    /// is the indented `name = `.
    fn into_lines(self, start: &str) -> Vec<EntryPart> {
        match self {
            Self::OneLine(code) => vec![EntryPart::Line(format!("{start}{code}\n"))],
            Self::Heredoc {
                before,
                body,
                after,
            } => {
                let marker = shell::heredoc_marker("EOT", &body);
                let mut lines = vec![EntryPart::Line(format!("{start}{before}<<{marker}\n"))];
                for line in body.split_inclusive('\n') {
                    lines.push(EntryPart::BlockTextLine(line.to_owned()));
                }

                // The closing marker must have its line to itself.
                lines.push(EntryPart::Line(format!("{marker}\n")));
                if !after.is_empty() {
                    lines.push(EntryPart::Line(after + "\n"));
                }
                lines
            }
        }
    }
}

impl HclWriter {
    /// Writes `name = expression`. The expression is HCL on one line, and is not quoted.
    pub fn set(&mut self, name: &str, expression: impl ToString) {
        self.set_expression(name, Expression::OneLine(expression.to_string()));
    }

    /// Writes `name = expression`, where the expression may be a heredoc.
    pub fn set_expression(&mut self, name: &str, expression: Expression) {
        self.pending_attributes.push((name.to_owned(), expression));
    }

    /// Writes `name = "text"`.
    pub fn set_text(&mut self, name: &str, text: &str) {
        self.set(name, string(text));
    }

    /// Writes `name = expression`, or nothing if there is no expression.
    pub fn set_if_some(&mut self, name: &str, expression: Option<impl ToString>) {
        if let Some(expression) = expression {
            self.set(name, expression);
        }
    }

    /// Says whether this block has an entry of this name already.
    pub fn has(&self, name: &str) -> bool {
        let is_the_entry =
            |part: &EntryPart| matches!(part, EntryPart::Entry(entry) if entry.name == name);
        self.parts.iter().any(is_the_entry)
            || self.pending_attributes.iter().any(|(key, _)| key == name)
    }

    /// Writes `name = value` for a JSON value. An object gets a line for each key, and anything
    /// else goes on one line.
    pub fn set_json(&mut self, name: &str, value: &Value) {
        match value {
            Value::Object(table) if !table.is_empty() => self.object(name, |inner| {
                for (key, value) in table {
                    inner.set_json(&object_key(key), value);
                }
            }),
            _ => self.set(name, literal(value)),
        }
    }

    /// Writes a JSON value under `name`, with a line for each key at any depth. `style` chooses
    /// between nested blocks (`name { ... }`) and objects (`name = { ... }`). The `Manifest` style
    /// has objects, and also writes a text of whole lines as a heredoc.
    ///
    /// A null marks a value that Terraform computes: if `expressions` has HCL under the same key,
    /// that is written in its place.
    pub fn set_nested(
        &mut self,
        name: &str,
        value: &Value,
        style: TableStyle,
        expressions: &HashMap<&str, String>,
    ) {
        let uses_blocks = style == TableStyle::Blocks;
        let write_keys = |table: &Value, inner: &mut Self| {
            for (key, value) in table.as_object().into_iter().flatten() {
                inner.set_nested(&object_key(key), value, style, expressions);
            }
        };

        match value {
            Value::Array(tables) if uses_blocks && are_tables(tables) => {
                for table in tables {
                    self.block(name, |inner| write_keys(table, inner));
                }
            }
            Value::Array(tables) if are_tables(tables) => self.objects(name, tables, write_keys),
            // A key stands for a whole Terraform map, such as `var.tags`, so `merge` is needed.
            Value::Object(table) if let Some(merged) = merged_map(table) => self.set(name, merged),
            Value::Object(_) if uses_blocks => self.block(name, |inner| write_keys(value, inner)),
            Value::Object(_) => self.object(name, |inner| write_keys(value, inner)),
            Value::String(text) if style == TableStyle::Manifest && fits_a_heredoc(text) => {
                self.set_expression(name, Expression::heredoc(escape_template(text)));
            }
            Value::Null if let Some(expression) = expressions.get(name) => {
                self.set(name, expression)
            }
            _ => self.set(name, literal(value)),
        }
    }

    /// Writes `name = { ... }` with a string for each entry, or nothing for an empty map. If a key
    /// is the placeholder of a whole Terraform map, such as `var.tags`, that map is merged with the
    /// other entries on one line.
    pub fn set_map(&mut self, name: &str, entries: &BTreeMap<String, String>) {
        if entries.is_empty() {
            return;
        }
        let table = entries
            .iter()
            .map(|(key, value)| (key.clone(), value.as_str().into()));
        if let Some(merged) = merged_map(&table.collect()) {
            self.set(name, merged);
            return;
        }

        self.object(name, |map| {
            for (key, value) in entries {
                map.set_text(&object_key(key), value);
            }
        });
    }

    /// Writes a list with an object for each item, which `body` fills. Writes nothing for an empty
    /// list.
    pub fn objects<T>(&mut self, name: &str, items: &[T], mut body: impl FnMut(&T, &mut Self)) {
        if items.is_empty() {
            return;
        }
        self.add_spaced_entry(name, &format!("{name} = ["), "]", |list| {
            for item in items {
                let lines = list.nested("{", "},", |object| body(item, object));
                list.parts.extend(lines);
            }
        });
    }

    /// Writes `name = { ... }`, with the entries that `body` writes.
    pub fn object(&mut self, name: &str, body: impl FnOnce(&mut Self)) {
        self.add_spaced_entry(name, &format!("{name} = {{"), "}", body);
    }

    /// Writes `name = function({ ... })`, with the entries that `body` writes.
    pub fn object_in_call(&mut self, name: &str, function: &str, body: impl FnOnce(&mut Self)) {
        self.add_spaced_entry(name, &format!("{name} = {function}({{"), "})", body);
    }

    /// Writes `kind { ... }`, with the entries that `body` writes.
    pub fn block(&mut self, kind: &str, body: impl FnOnce(&mut Self)) {
        self.add_spaced_entry(kind, &format!("{kind} {{"), "}", body);
    }

    /// Writes `kind "label" { ... }`, as for a module or a variable, with the entries that `body`
    /// writes. Later lookups by path find the block under `kind`.
    pub fn labelled_block(&mut self, kind: &str, label: &str, body: impl FnOnce(&mut Self)) {
        self.add_spaced_entry(kind, &format!("{kind} \"{label}\" {{"), "}", body);
    }

    /// Writes `resource "type" "label" { ... }`, with the entries that `body` writes. Later lookups
    /// by path find the block under its type, since the label varies with the node group's name.
    pub fn resource(&mut self, of_type: &str, label: &str, body: impl FnOnce(&mut Self)) {
        let open = format!("resource \"{of_type}\" \"{label}\" {{");
        self.add_spaced_entry(of_type, &open, "}", body);
    }

    /// Writes `data "type" "label" { ... }`, with the entries that `body` writes. Later lookups by
    /// path find the block under its type.
    pub fn data_source(&mut self, of_type: &str, label: &str, body: impl FnOnce(&mut Self)) {
        let open = format!("data \"{of_type}\" \"{label}\" {{");
        self.add_spaced_entry(of_type, &open, "}", body);
    }

    /// Writes a comment that stays attached to the entry that follows it.
    pub fn comment(&mut self, comment: &str) {
        self.blank_line();
        for line in yaml::comment_lines(comment).lines() {
            self.comment.push(self.line(line));
        }
    }

    /// Writes any pending attributes and then an empty line. The empty line is left out at the
    /// start of a block, after another empty line, and between a comment and its entry.
    pub fn blank_line(&mut self) {
        self.flush_pending_attributes();
        if !self.parts.is_empty() && !self.ends_in_a_blank_line() && self.comment.is_empty() {
            self.parts.push(EntryPart::Line("\n".to_owned()));
        }
    }

    /// Adds the entries of another file, after an empty line.
    pub fn append(&mut self, other: Self) {
        self.blank_line();
        self.parts.extend(other.into_parts());
    }

    /// Finishes writing, and returns the HCL as lines grouped by attribute or block, with no empty
    /// line at the end.
    pub fn into_parts(mut self) -> Vec<EntryPart> {
        self.flush_pending_attributes();
        if self.ends_in_a_blank_line() {
            self.parts.pop();
        }
        self.parts
    }

    /// Returns all that was written, as text.
    pub fn finish(self) -> String {
        entry::text_of(&self.into_parts())
    }

    /// Adds an entry that `body` fills between `open` and `close`, with an empty line on either
    /// side.
    fn add_spaced_entry(
        &mut self,
        name: &str,
        open: &str,
        close: &str,
        body: impl FnOnce(&mut Self),
    ) {
        self.blank_line();
        let lines = self.nested(open, close, body);
        self.add_entry(name.to_owned(), lines);
        self.blank_line();
    }

    /// Returns the lines `open` and `close`, with what `body` writes indented between them. If it
    /// writes nothing, the two share one line.
    fn nested(&self, open: &str, close: &str, body: impl FnOnce(&mut Self)) -> Vec<EntryPart> {
        let mut inner = Self {
            depth: self.depth + 1,
            ..Self::default()
        };
        body(&mut inner);

        let mut parts = inner.into_parts();
        if parts.is_empty() {
            return vec![self.line(&format!("{open}{close}"))];
        }
        parts.insert(0, self.line(open));
        parts.push(self.line(close));
        parts
    }

    /// Adds the `lines` of one attribute or block under `name`. A comment from an earlier call of
    /// [`Self::comment`] goes above them.
    fn add_entry(&mut self, name: String, lines: Vec<EntryPart>) {
        let mut parts = std::mem::take(&mut self.comment);
        parts.extend(lines);
        self.parts.push(EntryPart::Entry(Entry { name, parts }));
    }

    /// Makes a line of `code` at this block's indent.
    fn line(&self, code: &str) -> EntryPart {
        EntryPart::Line(format!("{}{code}\n", "  ".repeat(self.depth)))
    }

    fn ends_in_a_blank_line(&self) -> bool {
        matches!(self.parts.last(), Some(EntryPart::Line(line)) if line == "\n")
    }

    /// Writes the pending attributes, with their `=` signs aligned. Attributes are buffered until
    /// now because the padding depends on the longest name.
    fn flush_pending_attributes(&mut self) {
        let attributes = std::mem::take(&mut self.pending_attributes);
        let widest = attributes.iter().map(|(name, _)| width_of(name)).max();
        let indent = "  ".repeat(self.depth);

        for (name, expression) in attributes {
            let padding = " ".repeat(widest.unwrap_or_default() - width_of(&name));
            let lines = expression.into_lines(&format!("{indent}{name}{padding} = "));
            self.add_entry(name, lines);
        }
    }
}

/// Says whether `text` is whole lines, with no control character that only an escape would keep.
fn fits_a_heredoc(text: &str) -> bool {
    text.ends_with('\n') && !text.contains(|c: char| c.is_control() && c != '\n' && c != '\t')
}

/// Says whether there is at least one item, and every item is a JSON object.
fn are_tables(items: &[Value]) -> bool {
    !items.is_empty() && items.iter().all(Value::is_object)
}

/// Returns the width of a name as Terraform counts it. What a reader sees as one character counts
/// as one, so combining accents do not count.
fn width_of(name: &str) -> usize {
    let characters = name.chars();
    characters
        .filter(|character| character.width() != Some(0))
        .count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equals_signs_are_aligned_and_blocks_get_blank_lines_around_them() {
        let mut file = HclWriter::default();
        file.data_source("a", "b", |_| {});
        file.comment("Why.");
        file.block("c", |block| {
            block.set("long_name", 1);
            block.set_text("x", "${A} 5%${B}");
            block.set_map("tags", &[("a/b".into(), "\"".into())].into());
        });
        let expected = "data \"a\" \"b\" {}\n\n# Why.\nc {\n  long_name = 1\n  x         = \"$${A} 5%$${B}\"\n\n  \
                        tags = {\n    \"a/b\" = \"\\\"\"\n  }\n}\n";
        assert_eq!(file.finish(), expected);
    }
}
