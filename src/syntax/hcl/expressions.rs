//! Turns the placeholders of an operator's Terraform code back into that code.

use std::collections::HashSet;

use super::{align, escape_template, in_heredocs, takes_part_in_alignment};
use crate::syntax::entry::{self, EntryPart};
use crate::syntax::shell;
use crate::syntax::unknown::{self, KnownAt, Unknown};

/// The pieces of Terraform code that placeholders may stand for. Any other text that has the form
/// of a placeholder is only text, and is left alone.
#[derive(Clone, Debug, Default)]
pub struct Expressions(HashSet<String>);

impl Expressions {
    /// Makes the set of the Terraform expressions, such as `var.name`, that the placeholder words
    /// in `text` stand for. Placeholders for values that the node computes at boot are left out.
    pub fn of(text: &str) -> Self {
        let mut expressions = Self::default();
        expressions.add(text);
        expressions
    }

    /// Adds to this set the Terraform expression, such as `var.name`, of each placeholder word in
    /// `text`. Placeholders for values that the node computes at boot are left out.
    pub fn add(&mut self, text: &str) {
        let unknowns =
            unknown::placeholders_in(text).filter(|unknown| unknown.known_at == KnownAt::Deploy);
        self.0.extend(unknowns.map(|unknown| unknown.expression));
    }

    /// Returns the placeholder words in `text` that stand for one of this set's Terraform
    /// expressions, in order. Text that merely looks like a placeholder is not in the set, and so
    /// never becomes code.
    pub fn found_in(&self, text: &str) -> impl Iterator<Item = Unknown> {
        unknown::placeholders_in(text).filter(|unknown| {
            unknown.known_at == KnownAt::Deploy && self.0.contains(&unknown.expression)
        })
    }

    /// Says whether `text` has a placeholder word for any of this set's Terraform expressions.
    pub fn any_occurs_in(&self, text: &str) -> bool {
        self.found_in(text).next().is_some()
    }

    /// Returns the Terraform expression, such as `var.script`, if `text` is nothing but its
    /// placeholder and perhaps a final newline. Returns `None` for any other text, and for the
    /// placeholder of a `%{ if }` or `%{ for }` block, which is not an expression.
    pub fn sole_expression_in(&self, text: &str) -> Option<String> {
        let text = text.strip_suffix('\n').unwrap_or(text);
        let unknown = self.found_in(text).next()?;
        let is_whole = unknown.span == (0..text.len()) && !unknown.is_directive();
        is_whole.then(|| bare_code(&unknown).to_owned())
    }

    /// Splits `text` at the placeholders of this set's Terraform expressions, and returns the
    /// literal pieces around them: `a${var.x}b` gives `a` and `b`.
    pub fn split<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let mut pieces = Vec::new();
        let mut start = 0;
        for unknown in self.found_in(text) {
            pieces.push(&text[start..unknown.span.start]);
            start = unknown.span.end;
        }
        pieces.push(&text[start..]);
        pieces
    }

    /// Adds the Terraform expression `base64encode(TEXT)` to this set, and returns its placeholder
    /// word. This is for a `text` with Terraform code in it, which only Terraform can encode.
    /// `text` ends in a newline.
    pub fn add_base64_of(&mut self, text: &str) -> String {
        // A text that is one expression is passed as it is, and any other in a heredoc.
        let argument = self.sole_expression_in(text).unwrap_or_else(|| {
            let marker = shell::heredoc_marker("SCRIPT", text);
            format!("<<{marker}\n{}{marker}\n", self.to_template(text))
        });

        let word = unknown::placeholder(KnownAt::Deploy, &format!("base64encode({argument})"));
        self.add(&word);
        word
    }

    /// Writes `text` in Terraform's template syntax: a literal `${` or `%{` is escaped, and each
    /// placeholder word becomes its code again, such as `${var.name}`.
    pub fn to_template(&self, text: &str) -> String {
        self.restore_in_template(&escape_template(text))
    }

    /// Replaces each placeholder word in `template` with the Terraform code that it stands for,
    /// such as `${var.name}`. The literal text must be escaped already.
    pub fn restore_in_template(&self, template: &str) -> String {
        let mut restored = String::new();
        let mut copied_to = 0;
        for unknown in self.found_in(template) {
            restored += &template[copied_to..unknown.span.start];
            push_into_template(&mut restored, &unknown);
            copied_to = unknown.span.end;
        }
        restored + &template[copied_to..]
    }

    /// Replaces each placeholder word in one line of HCL with the Terraform code that it stands
    /// for. With `X` as the placeholder of `var.name`, `"a-X"` gives `"a-${var.name}"`, and `"X"`
    /// gives `var.name` without quotes.
    pub fn restore_in_line(&self, line: &str) -> String {
        let mut restored = String::new();
        let mut copied_to = 0;
        for unknown in self.found_in(line) {
            restored += &line[copied_to..unknown.span.start];
            copied_to = unknown.span.end;

            let follows_a_quote = restored.ends_with('"') && !restored.ends_with("\\\"");
            let fills_its_string = follows_a_quote && line[copied_to..].starts_with('"');
            // A `%{ if }` or `%{ for }` block is valid only inside a string, so it keeps its
            // quotes.
            if fills_its_string && !unknown.is_directive() {
                // The opening quote is taken back, and the closing quote is skipped.
                restored.pop();
                copied_to += 1;
                restored += &indented(bare_code(&unknown), entry::indent_of(line));
            } else {
                push_into_template(&mut restored, &unknown);
            }
        }
        restored + &line[copied_to..]
    }

    /// Replaces each placeholder word in `parts`, the lines of a generated HCL file, with the
    /// Terraform code that it stands for, such as `var.name`. It then aligns the `=` signs again as
    /// `terraform fmt` does.
    pub fn restore_in_parts(&self, parts: &mut Vec<EntryPart>) {
        if self.0.is_empty() {
            return;
        }
        self.restore_lines(parts);

        // `terraform fmt` does not align the `=` of a value that now spans several lines, so the
        // padding of its neighbours may change too.
        let mut lines = lines_of(parts);
        let mut texts: Vec<_> = lines.iter().map(|line| line.to_string()).collect();
        align(&mut texts);
        for (line, text) in lines.iter_mut().zip(texts) {
            **line = text;
        }
    }

    /// Replaces each placeholder word in `parts`, at any depth, with the Terraform code that it
    /// stands for. Code of several lines is split, so that each part is still one line.
    fn restore_lines(&self, parts: &mut Vec<EntryPart>) {
        for part in std::mem::take(parts) {
            match part {
                EntryPart::Line(line) => {
                    let restored = unpadded_if_multiline(self.restore_in_line(&line));
                    parts.extend(
                        restored
                            .split_inclusive('\n')
                            .map(|line| EntryPart::Line(line.to_owned())),
                    );
                }
                EntryPart::BlockTextLine(line) => {
                    let restored = self.restore_in_template(&line);
                    parts.extend(
                        restored
                            .split_inclusive('\n')
                            .map(|line| EntryPart::BlockTextLine(line.to_owned())),
                    );
                }
                EntryPart::Entry(mut entry) => {
                    self.restore_lines(&mut entry.parts);
                    parts.push(EntryPart::Entry(entry));
                }
            }
        }
    }
}

/// Removes the padding before the `=` of an `attribute` whose value spans several lines, unless
/// `terraform fmt` would still align its first line. That line changes from `tags   = merge(` to
/// `tags = merge(`.
fn unpadded_if_multiline(attribute: String) -> String {
    let first_line = attribute.lines().next().unwrap_or_default();
    if attribute.lines().count() > 1
        && !takes_part_in_alignment(first_line)
        && let Some((name, value)) = attribute.split_once(" = ")
    {
        return format!("{} = {value}", name.trim_end());
    }
    attribute
}

/// Returns every line of `parts` and of the entries inside them, for editing.
fn lines_of(parts: &mut [EntryPart]) -> Vec<&mut String> {
    let mut lines = Vec::new();
    for part in parts {
        match part {
            EntryPart::Line(line) | EntryPart::BlockTextLine(line) => lines.push(line),
            EntryPart::Entry(entry) => lines.extend(lines_of(&mut entry.parts)),
        }
    }
    lines
}

/// Returns the Terraform expression that a placeholder stands for, without spaces and the `~` marks
/// that strip white space: `${~ var.name ~}` gives `var.name`.
fn bare_code(unknown: &Unknown) -> &str {
    unknown.expression.trim_matches('~').trim()
}

/// Adds `indent` spaces before each line of the Terraform `code` but the first. Empty lines and the
/// lines of a heredoc are left alone.
fn indented(code: &str, indent: usize) -> String {
    let lines: Vec<_> = code.split('\n').collect();
    let mut result = String::new();
    for (number, (line, is_in_a_heredoc)) in lines.iter().zip(in_heredocs(&lines)).enumerate() {
        if number > 0 {
            result.push('\n');
            if !is_in_a_heredoc && !line.is_empty() {
                result += &" ".repeat(indent);
            }
        }
        result += line;
    }
    result
}

/// Appends to a Terraform `template` the code that the placeholder `unknown` stands for, such as
/// `${var.name}`.
fn push_into_template(template: &mut String, unknown: &Unknown) {
    // A `$` straight before `${` would turn it into an escape, and so would a `%` before `%{`. Such
    // signs are therefore moved into an interpolated string: `a$` becomes `a${"$"}`.
    let sign = if unknown.is_directive() { '%' } else { '$' };
    let start_of_trailing_signs = template.trim_end_matches(sign).len();
    let signs = template.split_off(start_of_trailing_signs);
    if !signs.is_empty() {
        *template += &format!("${{\"{signs}\"}}");
    }
    *template += &template_code_of(unknown);
}

/// Returns the code that the placeholder `unknown` stands for, as it is written in a template:
/// `${var.name}`, or a whole `%{ if }` or `%{ for }` block. A value that must be JSON is wrapped in
/// `jsonencode`, and a map is joined into `key=value,key=value`.
fn template_code_of(unknown: &Unknown) -> String {
    if unknown.is_directive() {
        unknown.expression.clone()
    } else if unknown.is_json() {
        format!("${{jsonencode({})}}", bare_code(unknown))
    } else if unknown.is_more_items() {
        // The only collection that goes into a text is the map of labels, in a kubelet flag.
        let pairs = format!(
            "[for key, value in {} : \"${{key}}=${{value}}\"]",
            bare_code(unknown)
        );
        format!("${{join(\",\", {pairs})}}")
    } else {
        format!("${{{}}}", unknown.expression)
    }
}
