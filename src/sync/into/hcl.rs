//! The blocks and the objects of a file of Terraform that could be groups.

use std::collections::HashMap;
use std::ops::Range;

use hcl_edit::expr::{Expression, Object, ObjectKey, ObjectValue};
use hcl_edit::structure::{self, Structure};
use hcl_edit::visit::{self, Visit};
use hcl_edit::{Decorate, Span};

use super::block::{Comment, GroupBlock, KeyInFile, not_written_out};
use crate::eks::Target;
use crate::finding::{Finding, StaticMessage, static_message};
use crate::preset::Key;
use crate::read::{NodeGroup, ParsedFile};
use crate::syntax::text;
use crate::tools::terraform as keys;

const WRITE_IT_OUT: StaticMessage = static_message!([
    "write the group as an entry or a block of its own, or give it a file with ",
    Key::Output
]);

pub struct HclLayout<'a> {
    file: &'a ParsedFile,
    /// By the line of the key that each is the value of.
    objects: HashMap<usize, &'a Object>,
}

/// A key with the span of the whole entry, and what its value refers to.
type ObjectItem = (String, Option<Range<usize>>, References);

impl<'a> HclLayout<'a> {
    /// It knows only the blocks at the top of the file.
    pub fn without_objects(file: &'a ParsedFile) -> Self {
        Self {
            file,
            objects: HashMap::new(),
        }
    }

    pub fn of(file: &'a ParsedFile) -> Self {
        let mut outline = Self::without_objects(file);
        let mut pending: Vec<_> = file
            .body
            .blocks()
            .flat_map(|block| block.body.attributes())
            .map(|own| &own.value)
            .collect();
        pending.extend(file.body.attributes().map(|own| &own.value));
        while let Some(expression) = pending.pop() {
            match expression {
                Expression::Object(object) => {
                    for (key, value) in object {
                        if let Some((span, inner)) = key.span().zip(last_object(value.expr())) {
                            outline
                                .objects
                                .entry(outline.line(span.start))
                                .or_insert(inner);
                        }
                        pending.push(value.expr());
                    }
                }
                Expression::FuncCall(call) => pending.extend(call.args.iter()),
                Expression::Conditional(choice) => {
                    pending.extend([&choice.true_expr, &choice.false_expr])
                }
                Expression::Parenthesis(inside) => pending.push(inside.inner()),
                _ => {}
            }
        }
        outline
    }

    pub fn block(&self, group: &NodeGroup, line: usize) -> Result<GroupBlock, Finding> {
        let around = self
            .file
            .body
            .blocks()
            .find(|block| self.lines(block.span()).contains(&line));
        let is_a_template = around.is_some_and(|block| {
            block
                .labels
                .first()
                .is_some_and(|own| own.as_str() == keys::TEMPLATE_TYPE)
        });
        match (around, self.objects.get(&line)) {
            _ if group.tool == Target::Terraform && !is_a_template => Err(not_written_out(
                "it has no aws_launch_template here, and only that takes user data",
                "give it one, and try again",
            )),
            (Some(block), _) if is_a_template || self.lines(block.span()).start == line => {
                self.of_block(block, group)
            }
            (_, Some(object)) if !group.stands_for_many => {
                let item = |(key, value): (&ObjectKey, &'a ObjectValue)| {
                    let name = key
                        .as_ident()
                        .map(|own| own.as_str())
                        .or(key.as_expr().and_then(Expression::as_str));
                    let span = key
                        .span()
                        .zip(value.expr().span())
                        .map(|(key, value)| key.start..value.end);
                    (
                        name.unwrap_or_default().to_owned(),
                        span,
                        References::in_expression(value.expr()),
                    )
                };
                let mut quoted = QuotedTexts::default();
                quoted.visit_object(object);
                self.of_items(object.span(), object.iter().map(item).collect(), quoted)
            }
            _ => Err(not_written_out(
                "an expression makes its keys",
                WRITE_IT_OUT,
            )),
        }
    }

    /// The block at the top of the file that holds these lines, and its argument that does. There is
    /// no such argument if the lines are the block's own.
    pub fn surroundings(
        &self,
        inner: &GroupBlock,
    ) -> Option<(&'a structure::Block, Option<&'a str>)> {
        // The opening brace stands on the line above the first key.
        let brace = inner.lines.start - usize::from(!inner.is_empty_braces);
        let around = self
            .file
            .body
            .blocks()
            .find(|block| self.lines(block.span()).contains(&brace))?;
        let holder = around
            .body
            .attributes()
            .find(|argument| self.lines(argument.span()).contains(&brace));
        Some((around, holder.map(|argument| argument.key.as_str())))
    }

    fn of_block(
        &self,
        block: &'a structure::Block,
        group: &NodeGroup,
    ) -> Result<GroupBlock, Finding> {
        if block.body.has_attribute("for_each") || group.name.contains('[') || group.stands_for_many
        {
            return Err(not_written_out(
                "one block makes several groups, with for_each or count",
                WRITE_IT_OUT,
            ));
        }
        let item = |inner: &'a Structure| match inner {
            Structure::Attribute(attribute) => (
                attribute.key.to_string(),
                attribute.span(),
                References::in_expression(&attribute.value),
            ),
            Structure::Block(nested) => (
                nested.ident.to_string(),
                nested.span(),
                References::in_block(nested),
            ),
        };
        let mut quoted = QuotedTexts::default();
        quoted.visit_block(block);
        quoted.0.extend(block.labels.iter().filter_map(Span::span));
        self.of_items(block.span(), block.body.iter().map(item).collect(), quoted)
    }

    fn of_items(
        &self,
        braces: Option<Range<usize>>,
        items: Vec<ObjectItem>,
        quoted: QuotedTexts,
    ) -> Result<GroupBlock, Finding> {
        let (outer, file) = (self.lines(braces.clone()), &self.file.file);
        let entries: Vec<_> = items.into_iter().map(|item| self.entry(item)).collect();
        let indent_of = |line: usize| {
            file.line(line)
                .split(|c| c != ' ' && c != '\t')
                .next()
                .unwrap_or_default()
        };
        let indent = entries
            .first()
            .map_or(format!("{}  ", indent_of(outer.start)), |own| {
                indent_of(own.lines.start).to_owned()
            });
        if outer.len() == 1
            && entries.is_empty()
            && file.line(outer.start).matches("{}").count() == 1
        {
            return Ok(GroupBlock {
                lines: outer,
                is_empty_braces: true,
                indent,
                ..GroupBlock::default()
            });
        }
        let lines = outer.start + 1..outer.end.saturating_sub(1);
        let ends = [lines.start]
            .into_iter()
            .chain(entries.iter().map(|own| own.lines.end));
        let starts = entries.iter().map(|own| own.lines.start).chain([lines.end]);
        if ends.zip(starts).any(|(end, next)| end > next) {
            return Err(not_written_out(
                "its keys share a line",
                "give each key, and each brace, a line of its own",
            ));
        }

        let mut comments = self.comments(braces.unwrap_or_default(), quoted);
        comments.retain(|comment| lines.contains(&comment.line));
        GroupBlock {
            lines,
            indent,
            entries,
            comments,
            ..GroupBlock::default()
        }
        .with_markers()
    }

    fn entry(&self, (key, span, references): ObjectItem) -> KeyInFile {
        KeyInFile {
            key,
            lines: self.lines(span),
            references: references.0,
        }
    }

    /// The comments in a stretch of the file: all that starts like one, outside the quoted texts.
    fn comments(&self, within: Range<usize>, quoted: QuotedTexts) -> Vec<Comment> {
        let ends: HashMap<_, _> = quoted
            .0
            .into_iter()
            .map(|span| (span.start, span.end))
            .collect();
        let code = self.file.code.as_str();

        let mut comments = Vec::new();
        let mut offset = within.start;
        while offset < within.end {
            let rest = &code[offset..];
            if let Some(end) = ends.get(&offset) {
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

    fn line(&self, offset: usize) -> usize {
        self.file.code.near(offset).map_or(0, |at| at.line)
    }

    fn lines(&self, span: Option<Range<usize>>) -> Range<usize> {
        span.map_or(0..0, |span| {
            self.line(span.start)..self.line(span.end.saturating_sub(1)) + 1
        })
    }
}

/// The keys of the last object in a `merge` win, so ours can go there.
fn last_object(value: &Expression) -> Option<&Object> {
    match value {
        Expression::FuncCall(call) if call.name.name.as_str() == "merge" => {
            call.args.iter().last()?.as_object()
        }
        other => other.as_object(),
    }
}

/// The length of the comment that `code` starts with, if it does.
fn length_of_comment(code: &str) -> Option<usize> {
    if code.starts_with("/*") {
        return code.find("*/").map(|end| end + "*/".len());
    }
    let runs_to_the_line_end = code.starts_with('#') || code.starts_with("//");
    runs_to_the_line_end.then(|| code.find('\n').unwrap_or(code.len()))
}

/// The spans of strings and heredocs.
#[derive(Default)]
struct QuotedTexts(Vec<Range<usize>>);

impl Visit for QuotedTexts {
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

/// What an expression refers to, each as it is typed.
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
    fn visit_expr(&mut self, expression: &Expression) {
        match expression {
            Expression::Variable(name) => self.0.push(name.to_string()),
            Expression::Traversal(traversal) if traversal.expr.is_variable() => {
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
