//! Writes HCL as `terraform fmt` would leave it.

mod lines;

pub use lines::{align, in_heredocs, is_lined_up, opened_heredoc};

use std::collections::BTreeMap;

use serde_json::Value;

use super::template::Template;
use super::{scan, shell, text, toml, yaml};

/// Keeps Terraform from reading `text` as a template.
pub fn escape_template(text: &str) -> String {
    scan::replace(&scan::replace(text, "${", "$${"), "%{", "%%{")
}

fn escape_quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => r"\n".to_owned(),
        _ if c.is_control() => toml::unicode_escape(c),
        _ => c.to_string(),
    };
    escape_template(&text.chars().map(escape).collect::<String>())
}

pub fn string(text: &str) -> String {
    format!("\"{}\"", escape_quoted(text))
}

pub fn list(expressions: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", text::join(expressions, ", "))
}

pub fn strings(items: &[String]) -> String {
    list(items.iter().map(|item| string(item)))
}

/// The body of a template file or a heredoc, with an expression in each hole.
pub fn template<H>(text: &Template<H>, mut expression: impl FnMut(&H) -> String) -> String {
    text.render(escape_template, |hole| format!("${{{}}}", expression(hole)))
}

/// Like [`template`], between quotes and on one line.
pub fn quoted_template<H>(text: &Template<H>, mut expression: impl FnMut(&H) -> String) -> String {
    format!(
        "\"{}\"",
        text.render(escape_quoted, |hole| format!("${{{}}}", expression(hole)))
    )
}

/// `body` is already escaped, and ends in a newline. It stays at column 0, because `<<-` would
/// change lines that hold only spaces.
pub fn heredoc(body: &str) -> String {
    let end = shell::marker("EOT", body);
    format!("<<{end}\n{body}{end}")
}

/// What stands for `expression` between quotes: a literal's text, or an interpolation.
pub fn inside_string(expression: &str) -> String {
    let literal = expression
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    literal.map_or_else(|| format!("${{{expression}}}"), str::to_owned)
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}

pub fn is_variable_name(text: &str) -> bool {
    const RESERVED: &str = "source version providers count for_each lifecycle depends_on locals";
    is_name(text) && !RESERVED.split(' ').any(|word| word == text)
}

pub fn object_key(key: &str) -> String {
    let is_bare =
        is_name(key) && !key.contains('-') && !matches!(key, "for" | "null" | "true" | "false");
    if is_bare { key.to_owned() } else { string(key) }
}

/// A resource name made from any text.
pub fn identifier(text: &str) -> String {
    let name = text
        .replace(|c: char| !c.is_ascii_alphanumeric(), "_")
        .to_lowercase();
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        name
    } else {
        format!("nodes_{name}")
    }
}

/// Plain data on one line.
pub fn literal(value: &Value) -> String {
    match value {
        Value::String(text) => string(text),
        Value::Array(items) => list(items.iter().map(literal)),
        Value::Object(table) if table.is_empty() => "{}".to_owned(),
        Value::Object(table) => {
            let entry =
                |(key, value): (&String, _)| format!("{} = {}", object_key(key), literal(value));
            format!("{{ {} }}", text::join(table.iter().map(entry), ", "))
        }
        other => other.to_string(),
    }
}

#[derive(Default)]
pub struct Writer {
    text: String,
    depth: usize,
    /// Neighbouring attributes, held back until their `=` signs can be lined up.
    attributes: Vec<(String, String)>,
    /// The names in the blocks that are open, each with its depth.
    names: Vec<(usize, String)>,
}

impl Writer {
    pub fn set(&mut self, name: &str, expression: impl ToString) {
        self.names.push((self.depth, name.to_owned()));
        self.attributes
            .push((name.to_owned(), expression.to_string()));
    }

    /// Whether the innermost open block has this name already.
    pub fn has(&self, name: &str) -> bool {
        self.names
            .iter()
            .any(|(depth, own)| *depth == self.depth && own == name)
    }

    /// Plain data, with a line for each key of a table.
    pub fn set_data(&mut self, name: &str, value: &Value) {
        match value.as_object().filter(|table| !table.is_empty()) {
            Some(table) => self.block(&format!("{name} ="), |inner| {
                table
                    .iter()
                    .for_each(|(key, value)| inner.set_data(&object_key(key), value));
            }),
            None => self.set(name, literal(value)),
        }
    }

    pub fn set_text(&mut self, name: &str, text: &str) {
        self.set(name, string(text));
    }

    pub fn set_some(&mut self, name: &str, expression: Option<impl ToString>) {
        if let Some(expression) = expression {
            self.set(name, expression);
        }
    }

    /// Writes nothing for an empty map.
    pub fn set_map(&mut self, name: &str, entries: &BTreeMap<String, String>) {
        if !entries.is_empty() {
            self.block(&format!("{name} ="), |map| {
                for (key, value) in entries {
                    map.set_text(&object_key(key), value);
                }
            });
        }
    }

    /// A list with an object for each item. Writes nothing for an empty list.
    pub fn objects<T>(&mut self, name: &str, items: &[T], mut body: impl FnMut(&T, &mut Self)) {
        if items.is_empty() {
            return;
        }
        self.gap();
        self.nest(&format!("{name} = ["), "]", |list| {
            for item in items {
                list.nest("{", "},", |object| body(item, object));
            }
        });
        self.gap();
    }

    /// A block, with an empty line on either side.
    pub fn block(&mut self, header: &str, body: impl FnOnce(&mut Self)) {
        self.gap();
        self.nest(&format!("{header} {{"), "}", body);
        self.gap();
    }

    pub fn nest(&mut self, open: &str, close: &str, body: impl FnOnce(&mut Self)) {
        self.line(open);
        self.names.push((
            self.depth,
            open.split(' ').next().unwrap_or_default().to_owned(),
        ));
        let outer_names = self.names.len();
        self.depth += 1;
        body(self);
        self.names.truncate(outer_names);
        self.flush();
        self.depth -= 1;
        self.drop_gap();
        if self.text.ends_with("{\n") && self.last_line().trim_start() == open {
            self.text.pop();
            self.text.push_str(close);
            self.text.push('\n');
        } else {
            self.line(close);
        }
    }

    /// A comment that stays attached to what follows it.
    pub fn comment(&mut self, comment: &str) {
        self.gap();
        yaml::comment(comment)
            .lines()
            .for_each(|line| self.line(line));
    }

    /// An empty line, unless a block has just opened or a comment has just been written.
    pub fn gap(&mut self) {
        self.flush();
        let last = self.last_line().trim_start();
        if !(last.is_empty() || last.ends_with(['{', '[']) || last.starts_with('#')) {
            self.text.push('\n');
        }
    }

    pub fn line(&mut self, line: &str) {
        self.flush();
        self.text += &format!("{}{line}\n", "  ".repeat(self.depth));
    }

    pub fn finish(mut self) -> String {
        self.flush();
        self.drop_gap();
        self.text
    }

    fn last_line(&self) -> &str {
        self.text.lines().next_back().unwrap_or_default()
    }

    fn drop_gap(&mut self) {
        if self.text.ends_with("\n\n") {
            self.text.pop();
        }
    }

    fn flush(&mut self) {
        let attributes = std::mem::take(&mut self.attributes);
        // Terraform counts what a reader sees as one character, so accents do not count.
        let length = |name: &str| {
            name.chars()
                .filter(|&c| unicode_width::UnicodeWidthChar::width(c) != Some(0))
                .count()
        };
        let width = attributes
            .iter()
            .map(|(name, _)| length(name))
            .max()
            .unwrap_or(0);
        for (name, expression) in attributes {
            self.line(&format!(
                "{name}{} = {expression}",
                " ".repeat(width - length(&name))
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attributes_line_up_and_blocks_stand_apart() {
        let mut file = Writer::default();
        file.block("data \"a\" \"b\"", |_| {});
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
