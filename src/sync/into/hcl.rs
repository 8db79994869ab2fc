//! The blocks and the objects of a file of Terraform that could be groups.

use std::collections::HashMap;
use std::ops::Range;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, Object, ObjectKey, ObjectValue};
use hcl_edit::structure::{self, Structure};
use hcl_edit::visit::{self, Visit};

use super::block::{Block, Entry, not_written_out};
use crate::eks::Target;
use crate::finding::Finding;
use crate::read::{Group, ParsedFile};

const WRITE_IT_OUT: &str =
    "write the group as an entry or a block of its own, or give it a file with `export.output`";

pub struct Outline<'a> {
    file: &'a ParsedFile,
    /// By the line of the key that each is the value of.
    objects: HashMap<usize, &'a Object>,
}

/// A key with the span of the whole entry, and its value unless it is a nested block.
type Item<'a> = (String, Option<Range<usize>>, Option<&'a Expression>);

impl<'a> Outline<'a> {
    pub fn of(file: &'a ParsedFile) -> Self {
        let mut outline = Self { file, objects: HashMap::new() };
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
                            outline.objects.entry(outline.line(span.start)).or_insert(inner);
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

    pub fn block(&self, group: &Group, line: usize) -> Result<Block, Finding> {
        let around = self.file.body.blocks().find(|block| self.lines(block.span()).contains(&line));
        let is_a_template = around.is_some_and(|block| {
            block.labels.first().is_some_and(|own| own.as_str() == "aws_launch_template")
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
                    (name.unwrap_or_default().to_owned(), span, Some(value.expr()))
                };
                self.of_items(object.span(), object.iter().map(item).collect())
            }
            _ => Err(not_written_out("an expression makes its keys", WRITE_IT_OUT)),
        }
    }

    fn of_block(&self, block: &'a structure::Block, group: &Group) -> Result<Block, Finding> {
        if block.body.has_attribute("for_each") || group.name.contains('[') || group.stands_for_many
        {
            return Err(not_written_out(
                "one block makes several groups, with for_each or count",
                WRITE_IT_OUT,
            ));
        }
        let item = |inner: &'a Structure| match inner {
            Structure::Attribute(own) => (own.key.to_string(), own.span(), Some(&own.value)),
            Structure::Block(own) => (own.ident.to_string(), own.span(), None),
        };
        self.of_items(block.span(), block.body.iter().map(item).collect())
    }

    fn of_items(&self, braces: Option<Range<usize>>, items: Vec<Item>) -> Result<Block, Finding> {
        let (outer, file) = (self.lines(braces), &self.file.file);
        let entries: Vec<_> = items.into_iter().map(|item| self.entry(item)).collect();
        let indent_of = |line: usize| {
            file.line(line).split(|c| c != ' ' && c != '\t').next().unwrap_or_default()
        };
        let indent = entries.first().map_or(format!("{}  ", indent_of(outer.start)), |own| {
            indent_of(own.lines.start).to_owned()
        });
        if outer.len() == 1
            && entries.is_empty()
            && file.line(outer.start).matches("{}").count() == 1
        {
            return Ok(Block { lines: outer, is_empty_braces: true, indent, ..Block::default() });
        }
        let lines = outer.start + 1..outer.end.saturating_sub(1);
        let ends = [lines.start].into_iter().chain(entries.iter().map(|own| own.lines.end));
        let starts = entries.iter().map(|own| own.lines.start).chain([lines.end]);
        if ends.zip(starts).any(|(end, next)| end > next) {
            return Err(not_written_out(
                "its keys share a line",
                "give each key, and each brace, a line of its own",
            ));
        }
        Block { lines, indent, entries, ..Block::default() }.with_markers(|line| file.line(line))
    }

    fn entry(&self, (key, span, value): Item) -> Entry {
        let rest = span.as_ref().and_then(|span| self.file.code.get(span.end..)?.lines().next());
        let comment = rest.map(|rest| rest.trim_start_matches([' ', '\t', ',']).trim_end());
        let ends_its_line =
            span.as_ref().is_some_and(|span| self.file.code[..span.end].ends_with('\n'));
        let comment = comment.filter(|comment| comment.starts_with(['#', '/']) && !ends_its_line);
        let mut references = References(false);
        value.into_iter().for_each(|value| references.visit_expr(value));
        Entry {
            key,
            lines: self.lines(span),
            is_computed: references.0,
            comment: comment.map(str::to_owned),
        }
    }

    fn line(&self, offset: usize) -> usize {
        self.file.code.near(offset).map_or(0, |at| at.line)
    }

    fn lines(&self, span: Option<Range<usize>>) -> Range<usize> {
        span.map_or(0..0, |span| self.line(span.start)..self.line(span.end.saturating_sub(1)) + 1)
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

/// Whether an expression refers to anything.
struct References(bool);

impl Visit for References {
    fn visit_expr(&mut self, expression: &Expression) {
        self.0 |= expression.is_variable();
        visit::visit_expr(self, expression);
    }
}
