//! Finds the lines of one group in a Terraform file, where a group is a block or an object.

use std::collections::HashMap;
use std::ops::Range;

use hcl_edit::expr::{Expression, Object, ObjectKey};
use hcl_edit::structure::{self, Structure};
use hcl_edit::visit::{self, Visit};
use hcl_edit::{Decorate, Span};

use super::block::{Comment, GroupBlock, KeyInFile, cannot_edit_error};
use super::text_file::indent_of;
use crate::eks::Target;
use crate::finding::{Finding, StaticMessage, static_message};
use crate::preset::Key;
use crate::read::{NodeGroup, ParsedFile};
use crate::syntax::text;
use crate::tools::terraform::TEMPLATE_TYPE;

const WRITE_IT_OUT: StaticMessage = static_message!([
    "write the group out as a separate entry or block, or export it to a separate file with ",
    Key::Output
]);

/// Finds the blocks and the objects of a Terraform file by their lines.
pub struct HclLayout<'a> {
    file: &'a ParsedFile,
    /// Each object is kept under the line of the key whose value it is.
    objects: HashMap<usize, &'a Object>,
}

/// Names the top-level block that holds a group.
pub struct EnclosingBlock<'a> {
    pub block: &'a structure::Block,
    /// The group stands in this argument of the block. It is `None` if the group is the block
    /// itself.
    pub argument: Option<&'a str>,
}

impl<'a> HclLayout<'a> {
    /// Returns a layout that knows only the file's top-level blocks, which is quicker to make.
    pub fn without_objects(file: &'a ParsedFile) -> Self {
        Self {
            file,
            objects: HashMap::new(),
        }
    }

    /// Returns a layout that also knows each object which is the value of a key in another object.
    pub fn new(file: &'a ParsedFile) -> Self {
        let mut layout = Self::without_objects(file);
        let in_blocks = file.body.blocks().flat_map(|block| block.body.attributes());
        let attributes = in_blocks.chain(file.body.attributes());
        let mut pending: Vec<_> = attributes.map(|attribute| &attribute.value).collect();

        while let Some(expression) = pending.pop() {
            match expression {
                Expression::Object(object) => {
                    for (key, value) in object {
                        layout.record_object(key, value.expr());
                        pending.push(value.expr());
                    }
                }
                // A map of groups may also be inside a call such as `merge`, or inside a
                // conditional.
                Expression::FuncCall(call) => pending.extend(call.args.iter()),
                Expression::Conditional(choice) => {
                    pending.extend([&choice.true_expr, &choice.false_expr])
                }
                Expression::Parenthesis(inside) => pending.push(inside.inner()),
                _ => {}
            }
        }
        layout
    }

    /// Indexes `value` under the line number of `key`, if it is an object or a `merge` call that
    /// ends with one. If several start on one line, the first is kept.
    fn record_object(&mut self, key: &ObjectKey, value: &'a Expression) {
        if let Some(span) = key.span()
            && let Some(object) = last_object(value)
        {
            let line = self.line(span.start);
            self.objects.entry(line).or_insert(object);
        }
    }

    /// Returns the lines, keys and comments of the Terraform node group that is declared on `line`.
    /// The error explains why the group cannot be edited.
    pub fn block(&self, group: &NodeGroup, line: usize) -> Result<GroupBlock, Finding> {
        let top_level = self.top_level_block_at(line);
        let is_a_template = top_level.is_some_and(is_a_launch_template);
        if group.tool == Target::Terraform && !is_a_template {
            return Err(cannot_edit_error(
                "the group has no aws_launch_template in this file, and only a launch template can hold user data",
                "add an aws_launch_template for the group to this file, and try again",
            ));
        }

        // The group is a whole top-level block: a launch template or a module call.
        if let Some(block) = top_level
            && (is_a_template || self.lines(block.span()).start == line)
        {
            return self.group_in_block(block, group);
        }
        // The group is one entry of a map, unless it represents several that cannot be listed.
        if let Some(object) = self.objects.get(&line)
            && !group.stands_for_many
        {
            return self.group_in_object(object);
        }
        Err(cannot_edit_error(
            "a Terraform expression computes the group's keys",
            WRITE_IT_OUT,
        ))
    }

    /// Returns the top-level Terraform block around the node group `inner`, and the argument that
    /// holds the group, such as `eks_managed_node_groups`.
    pub fn enclosing_block(&self, inner: &GroupBlock) -> Option<EnclosingBlock<'a>> {
        // Unless the group is `{}`, its opening brace stands on the line above its first key.
        let brace_line = if inner.is_empty_braces {
            inner.lines.start
        } else {
            inner.lines.start.saturating_sub(1)
        };

        let block = self.top_level_block_at(brace_line)?;
        let mut arguments = block.body.attributes();
        let argument = arguments.find(|argument| self.lines(argument.span()).contains(&brace_line));
        Some(EnclosingBlock {
            block,
            argument: argument.map(|argument| argument.key.as_str()),
        })
    }

    fn top_level_block_at(&self, line: usize) -> Option<&'a structure::Block> {
        let mut blocks = self.file.body.blocks();
        blocks.find(|block| self.lines(block.span()).contains(&line))
    }

    /// Returns the lines of a group that is a whole block, such as a module call or a launch
    /// template.
    fn group_in_block(
        &self,
        block: &structure::Block,
        group: &NodeGroup,
    ) -> Result<GroupBlock, Finding> {
        // An instance of a block with `count` has a name such as `web[0]`.
        let makes_several_groups = block.body.has_attribute("for_each")
            || group.name.contains('[')
            || group.stands_for_many;
        if makes_several_groups {
            return Err(cannot_edit_error(
                "one block creates several groups, with `for_each` or `count`",
                WRITE_IT_OUT,
            ));
        }

        let mut entries = Vec::new();
        for item in block.body.iter() {
            entries.push(match item {
                Structure::Attribute(attribute) => KeyInFile {
                    key: attribute.key.to_string(),
                    lines: self.lines(attribute.span()),
                    references: References::in_expression(&attribute.value).0,
                },
                Structure::Block(nested) => KeyInFile {
                    key: nested.ident.to_string(),
                    lines: self.lines(nested.span()),
                    references: References::in_block(nested).0,
                },
            });
        }

        // The comment search has to skip strings, and block labels are strings too.
        let mut quoted = StringSpans::default();
        quoted.visit_block(block);
        quoted.0.extend(block.labels.iter().filter_map(Span::span));
        self.group_between_braces(block.span(), entries, quoted)
    }

    /// Returns the lines of a group that is an object, such as an entry of
    /// `eks_managed_node_groups`.
    fn group_in_object(&self, object: &Object) -> Result<GroupBlock, Finding> {
        let mut entries = Vec::new();
        for (key, value) in object {
            let name = match key {
                ObjectKey::Ident(name) => name.as_str(),
                ObjectKey::Expression(expression) => expression.as_str().unwrap_or_default(),
            };
            let span = match (key.span(), value.expr().span()) {
                (Some(key_span), Some(value_span)) => Some(key_span.start..value_span.end),
                _ => None,
            };
            entries.push(KeyInFile {
                key: name.to_owned(),
                lines: self.lines(span),
                references: References::in_expression(value.expr()).0,
            });
        }

        let mut quoted = StringSpans::default();
        quoted.visit_object(object);
        self.group_between_braces(object.span(), entries, quoted)
    }

    /// Returns the lines, indent and comments of a group whose keys (`entries`) are inside the byte
    /// range `braces`. `quoted` lists the strings there, in which `#` starts no comment. Fails if
    /// two keys, or a key and a brace, share a line.
    fn group_between_braces(
        &self,
        braces: Option<Range<usize>>,
        entries: Vec<KeyInFile>,
        quoted: StringSpans,
    ) -> Result<GroupBlock, Finding> {
        let source = &self.file.file;
        let lines_with_braces = self.lines(braces.clone());
        let opening_line = source.line(lines_with_braces.start);
        let indent = match entries.first() {
            Some(first) => indent_of(source.line(first.lines.start)).to_owned(),
            None => format!("{}  ", indent_of(opening_line)),
        };

        // `web = {}` is edited by splitting at the `{}`, so the line must have only one.
        let is_empty_braces = lines_with_braces.len() == 1
            && entries.is_empty()
            && opening_line.matches("{}").count() == 1;
        if is_empty_braces {
            return Ok(GroupBlock {
                lines: lines_with_braces,
                is_empty_braces,
                indent,
                ..GroupBlock::default()
            });
        }

        let lines = lines_with_braces.start + 1..lines_with_braces.end.saturating_sub(1);
        if !each_has_lines_to_itself(&entries, &lines) {
            return Err(cannot_edit_error(
                "some of the group's keys or braces share a line",
                "put each key and each brace on a separate line",
            ));
        }

        let mut comments = self.comments(braces.unwrap_or_default(), quoted);
        comments.retain(|comment| lines.contains(&comment.line));
        let block = GroupBlock {
            lines,
            indent,
            entries,
            comments,
            ..GroupBlock::default()
        };
        block.with_markers()
    }

    /// Returns the comments in a span of the file. Text inside a string or a heredoc is never a
    /// comment.
    fn comments(&self, within: Range<usize>, quoted: StringSpans) -> Vec<Comment> {
        let quote_ends: HashMap<_, _> = quoted
            .0
            .into_iter()
            .map(|span| (span.start, span.end))
            .collect();
        let code = self.file.code.as_str();

        let mut comments = Vec::new();
        let mut offset = within.start;
        while offset < within.end {
            let rest = &code[offset..];
            if let Some(end) = quote_ends.get(&offset) {
                offset = *end;
            } else if let Some(length) = length_of_comment(rest) {
                let text = rest[..length].trim_end().to_owned();
                comments.push(Comment {
                    line: self.line(offset),
                    text,
                });
                offset += length;
            } else {
                offset = code.ceil_char_boundary(offset + 1);
            }
        }
        comments
    }

    /// Returns the line that a byte offset is on.
    fn line(&self, offset: usize) -> usize {
        self.file.code.place_near(offset).map_or(0, |at| at.line)
    }

    /// Returns the lines that a span of bytes touches. They are empty if there is no span.
    fn lines(&self, span: Option<Range<usize>>) -> Range<usize> {
        span.map_or(0..0, |span| {
            self.line(span.start)..self.line(span.end.saturating_sub(1)) + 1
        })
    }
}

fn is_a_launch_template(block: &structure::Block) -> bool {
    block
        .labels
        .first()
        .is_some_and(|label| label.as_str() == TEMPLATE_TYPE)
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

/// Returns `value` if it is an object, or the last argument if it is a call like `merge(a, { … })`.
/// The last argument's keys win the merge, so generated keys can go there.
fn last_object(value: &Expression) -> Option<&Object> {
    match value {
        Expression::FuncCall(call) if call.name.name.as_str() == "merge" => {
            call.args.iter().last()?.as_object()
        }
        other => other.as_object(),
    }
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
struct StringSpans(Vec<Range<usize>>);

impl Visit for StringSpans {
    /// Records the span of a string or a heredoc, and searches inside any other expression.
    fn visit_expr(&mut self, expression: &Expression) {
        match expression {
            Expression::String(_)
            | Expression::StringTemplate(_)
            | Expression::HeredocTemplate(_) => {
                self.0.extend(expression.span());
            }
            _ => visit::visit_expr(self, expression),
        }
    }
}

/// Collects what an expression refers to, each as it is written.
#[derive(Default)]
struct References(Vec<String>);

impl References {
    fn in_expression(expression: &Expression) -> Self {
        let mut references = Self::default();
        references.visit_expr(expression);
        references
    }

    fn in_block(block: &structure::Block) -> Self {
        let mut references = Self::default();
        references.visit_block(block);
        references
    }
}

impl Visit for References {
    /// Records each reference in the expression, such as `var.env`, and each call that reads a
    /// file, such as `file()`.
    fn visit_expr(&mut self, expression: &Expression) {
        match expression {
            Expression::Variable(name) => self.0.push(name.to_string()),
            Expression::Traversal(traversal) if traversal.expr.is_variable() => {
                // Comments and whitespace are removed, so that equal references have equal text.
                let mut bare = expression.clone();
                bare.decor_mut().clear();
                self.0
                    .push(text::join(bare.to_string().split_whitespace(), ""));
            }
            // This covers `file`, `filebase64` and `templatefile`.
            Expression::FuncCall(call) if call.name.name.contains("file") => {
                self.0.push(format!("{}()", call.name.name.as_str()));
                visit::visit_expr(self, expression);
            }
            _ => visit::visit_expr(self, expression),
        }
    }
}
