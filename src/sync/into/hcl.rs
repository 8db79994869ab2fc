//! Lists the keys and comments of one group in a Terraform file, where a group is a block or an
//! object.

use std::collections::HashMap;
use std::ops::Range;

use hcl_edit::expr::{Expression, Object};
use hcl_edit::structure::{self, Structure};
use hcl_edit::visit::{self, Visit};
use hcl_edit::{Decorate, Span};

use super::block::{Comment, FileLanguage, GroupBlock, KeyInFile};
use super::hcl_file::{HclFile, name_of_key, span_of};
use super::text_file::indent_of;
use crate::syntax::{hcl, text};

impl HclFile {
    /// Returns the lines of a group that is a whole block, such as a module call or a launch
    /// template. Returns `None` if a key and a brace share a line.
    pub fn group_in_block(&self, block: &structure::Block) -> Option<GroupBlock> {
        let mut entries = Vec::new();
        for item in block.body.iter() {
            entries.push(match item {
                Structure::Attribute(attribute) => KeyInFile {
                    key: attribute.key.to_string(),
                    lines: self.lines_of(&span_of(attribute)),
                    references: References::in_expression(&attribute.value),
                },
                Structure::Block(nested) => KeyInFile {
                    key: nested.ident.to_string(),
                    lines: self.lines_of(&span_of(nested)),
                    references: References::in_block(nested),
                },
            });
        }

        // The comment search has to skip strings, and block labels are strings too.
        let mut quoted = StringSpans::default();
        quoted.visit_block(block);
        quoted
            .spans
            .extend(block.labels.iter().filter_map(Span::span));
        self.group_between_braces(span_of(block), entries, quoted)
    }

    /// Returns the lines of a group that is an object, such as an entry of
    /// `eks_managed_node_groups`. Returns `None` if two keys, or a key and a brace, share a line.
    pub fn group_in_object(&self, object: &Object) -> Option<GroupBlock> {
        let mut entries = Vec::new();
        for (key, value) in object {
            entries.push(KeyInFile {
                key: name_of_key(key).to_owned(),
                lines: self.lines_of(&(span_of(key).start..span_of(value.expr()).end)),
                references: References::in_expression(value.expr()),
            });
        }

        let mut quoted = StringSpans::default();
        quoted.visit_object(object);
        self.group_between_braces(span_of(object), entries, quoted)
    }

    /// Returns the lines, indent and comments of a group whose keys (`entries`) are inside the byte
    /// range `braces`. `quoted` lists the strings there, in which `#` starts no comment. Returns
    /// `None` if two keys, or a key and a brace, share a line.
    fn group_between_braces(
        &self,
        braces: Range<usize>,
        entries: Vec<KeyInFile>,
        quoted: StringSpans,
    ) -> Option<GroupBlock> {
        let lines_with_braces = self.lines_of(&braces);
        let lines = lines_with_braces.start + 1..lines_with_braces.end - 1;
        if !each_has_lines_to_itself(&entries, &lines) {
            return None;
        }

        let indent = match entries.first() {
            Some(first) => indent_of(self.text.line(first.lines.start)).to_owned(),
            None => indent_below(self.text.line(lines_with_braces.start)),
        };
        let mut comments = self.comments(braces, quoted);
        comments.retain(|comment| lines.contains(&comment.line));
        Some(GroupBlock {
            file: self.text.clone(),
            language: FileLanguage::Hcl,
            lines,
            indent,
            entries,
            comments,
            ..GroupBlock::default()
        })
    }

    /// Returns the comments in the bytes `within` of the file. `quoted` lists the strings and
    /// heredocs there, which are skipped, since a `#` inside them starts no comment.
    fn comments(&self, within: Range<usize>, quoted: StringSpans) -> Vec<Comment> {
        let string_end_by_start: HashMap<_, _> = quoted
            .spans
            .into_iter()
            .map(|span| (span.start, span.end))
            .collect();
        let code = self.code();

        let mut comments = Vec::new();
        let mut offset = within.start;
        while offset < within.end {
            let rest = &code[offset..];
            if let Some(end) = string_end_by_start.get(&offset) {
                offset = *end;
            } else if let Some(length) = length_of_comment(rest) {
                let text = rest[..length].trim_end().to_owned();
                comments.push(Comment {
                    line: self.line_at(offset),
                    text,
                });
                offset += length;
            } else {
                offset = code.ceil_char_boundary(offset + 1);
            }
        }
        comments
    }
}

/// Returns the indent that `terraform fmt` gives to the keys below a line that ends in `{`.
fn indent_below(opening_line: &str) -> String {
    let indent = indent_of(opening_line);
    let opens_more_than_it_closes = hcl::net_opened_brackets(opening_line) > 0;
    if opens_more_than_it_closes {
        format!("{indent}  ")
    } else {
        // A line such as `}, {` is itself indented like the keys.
        indent.to_owned()
    }
}

/// Returns whether all `entries` lie within `lines`, and no two of them share a line.
fn each_has_lines_to_itself(entries: &[KeyInFile], lines: &Range<usize>) -> bool {
    let mut first_free_line = lines.start;
    for entry in entries {
        if entry.lines.start < first_free_line {
            return false;
        }
        first_free_line = entry.lines.end;
    }
    first_free_line <= lines.end
}

/// Returns the length of the comment that `code` starts with, or `None` if it starts with none.
fn length_of_comment(code: &str) -> Option<usize> {
    if code.starts_with("/*") {
        return code.find("*/").map(|end| end + "*/".len());
    }
    if code.starts_with('#') || code.starts_with("//") {
        return Some(code.find('\n').unwrap_or(code.len()));
    }
    None
}

/// Collects the spans of strings and heredocs.
#[derive(Default)]
struct StringSpans {
    spans: Vec<Range<usize>>,
}

impl Visit for StringSpans {
    /// Records the span of a string or a heredoc, and searches inside any other expression.
    fn visit_expr(&mut self, expression: &Expression) {
        match expression {
            Expression::String(_)
            | Expression::StringTemplate(_)
            | Expression::HeredocTemplate(_) => {
                self.spans.extend(expression.span());
            }
            _ => visit::visit_expr(self, expression),
        }
    }
}

/// Collects what an expression refers to, each as it is written.
#[derive(Default)]
struct References {
    found: Vec<String>,
}

impl References {
    /// Collects the references in `expression`, such as `var.env` and `file()`.
    fn in_expression(expression: &Expression) -> Vec<String> {
        let mut references = Self::default();
        references.visit_expr(expression);
        references.found
    }

    /// Collects the references in all the values of `block`, such as `var.env` and `file()`.
    fn in_block(block: &structure::Block) -> Vec<String> {
        let mut references = Self::default();
        references.visit_block(block);
        references.found
    }
}

impl Visit for References {
    /// Records each reference in the expression, such as `var.env`, and each call that reads a
    /// file, such as `file()`.
    fn visit_expr(&mut self, expression: &Expression) {
        match expression {
            Expression::Variable(name) => self.found.push(name.to_string()),
            Expression::Traversal(traversal) if traversal.expr.is_variable() => {
                // Comments and whitespace are removed, so that equal references have equal text.
                let mut bare = expression.clone();
                bare.decor_mut().clear();
                self.found
                    .push(text::join(bare.to_string().split_whitespace(), ""));
            }
            // This covers `file`, `filebase64` and `templatefile`.
            Expression::FuncCall(call) if call.name.name.contains("file") => {
                self.found.push(format!("{}()", call.name.name.as_str()));
                visit::visit_expr(self, expression);
            }
            _ => visit::visit_expr(self, expression),
        }
    }
}
