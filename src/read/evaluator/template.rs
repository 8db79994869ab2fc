//! Terraform's template language, in strings, heredocs and files.

use std::rc::Rc;

use hcl_edit::Span;
use hcl_edit::template::{Directive, Element, Strip, Template};

use super::configuration::Configuration;
use super::evaluate::Evaluator;
use super::functions::collections;
use crate::read::budget::STEP;
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;
use crate::syntax::unknown;

/// The parser misreads `$$${`, so escapes are hidden from it, in characters of the same length.
const ESCAPES: [(&str, &str, &str); 2] = [("$${", "\u{fdd0}", "${"), ("%%{", "\u{fdd1}", "%{")];

pub fn hide_escapes(text: &str) -> String {
    ESCAPES
        .iter()
        .fold(text.to_owned(), |text, (escape, hidden, _)| {
            text.replace(escape, hidden)
        })
}

pub fn show_escapes(text: &str) -> String {
    ESCAPES
        .iter()
        .fold(text.to_owned(), |text, (_, hidden, meaning)| {
            text.replace(hidden, meaning)
        })
}

/// Whether a text is written on lines of its own, or in a quoted string whose newlines are escapes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Lines,
    Quoted,
    /// A `<<-` heredoc. The parser takes this indent off its lines, but not inside its directives.
    Flush(usize),
    InFlushDirective(usize),
}

impl Layout {
    fn inside_a_directive(self) -> Self {
        if let Self::Flush(indent) = self {
            Self::InFlushDirective(indent)
        } else {
            self
        }
    }

    fn dedented(self, literal: &str) -> String {
        let Self::InFlushDirective(indent) = self else {
            return literal.to_owned();
        };
        let mut rows = literal.split_inclusive('\n');
        let first = rows.next().unwrap_or_default();
        let margin = |row: &str| {
            row.bytes()
                .take(indent)
                .take_while(|c| b" \t".contains(c))
                .count()
        };
        [first]
            .into_iter()
            .chain(rows.map(|row| &row[margin(row)..]))
            .collect()
    }
}

/// The sides on which a `~` takes white space away.
#[derive(Clone, Copy, Default)]
struct Trim {
    start: bool,
    end: bool,
}

/// An element's `start` trims the text before it, and its `end` the text after it.
fn strips(element: &Element) -> Trim {
    let (first, last) = match element {
        Element::Literal(_) => (Strip::None, Strip::None),
        Element::Interpolation(value) => (value.strip, value.strip),
        Element::Directive(directive) => match directive.as_ref() {
            Directive::If(choice) => (choice.if_expr.strip, choice.endif_expr.strip),
            Directive::For(each) => (each.for_expr.strip, each.endfor_expr.strip),
        },
    };
    Trim {
        start: first.strip_start(),
        end: last.strip_end(),
    }
}

/// A `~` trims the neighbouring line only, with its newline.
fn trimmed(text: MappedText, Trim { start, end }: Trim) -> MappedText {
    let first = text.split_inclusive('\n').next().unwrap_or_default();
    let text = text.after(if start {
        first.len() - first.trim_start().len()
    } else {
        0
    });
    let last = text.split_inclusive('\n').next_back().unwrap_or_default();
    text.slice(
        0..text.len()
            - if end {
                last.len() - last.trim_end().len()
            } else {
                0
            },
    )
}

impl Configuration<'_> {
    /// A text as `templatefile` renders it. Nothing if it does not parse.
    pub fn render(&self, text: MappedText, variables: &Tree) -> Option<MappedText> {
        let template = hcl_edit::parser::parse_template(&hide_escapes(&text)).ok()?;
        let mut evaluator = Evaluator::new(self, Rc::new(text));
        evaluator.has_all_its_names = collections::closed_map(variables).is_some();
        for (name, value) in variables.entries() {
            evaluator = evaluator.with(name, value.clone());
        }
        Some(evaluator.fill(template.iter(), Layout::Lines))
    }
}

impl Evaluator<'_> {
    pub fn fill<'e>(
        &self,
        elements: impl Iterator<Item = &'e Element>,
        layout: Layout,
    ) -> MappedText {
        self.fill_between(&elements.collect::<Vec<_>>(), layout, Trim::default())
    }

    fn fill_between(&self, elements: &[&Element], layout: Layout, outer: Trim) -> MappedText {
        let filled = |(position, element): (usize, &&Element)| match element {
            Element::Literal(text) => {
                let at = self.at(text);
                let text = MappedText::from_lines(show_escapes(&layout.dedented(text)), |row| {
                    at.as_ref()
                        .map(|at| at.down(if layout == Layout::Quoted { 0 } else { row }))
                });
                let start = position
                    .checked_sub(1)
                    .map_or(outer.start, |before| strips(elements[before]).end);
                let end = elements
                    .get(position + 1)
                    .map_or(outer.end, |after| strips(after).start);
                if self.root.spend(4 * text.len()) {
                    trimmed(text, Trim { start, end })
                } else {
                    self.unknown(*element).text()
                }
            }
            Element::Interpolation(value) => self.value(&value.expr).text(),
            Element::Directive(directive) => self
                .directive(directive, layout.inside_a_directive())
                .unwrap_or_else(|| {
                    let source = directive
                        .span()
                        .or(element.span())
                        .and_then(|span| self.code.get(span));
                    let word = unknown::directive(source.unwrap_or("%{ if }"));
                    let unknown = MappedText::on(word, self.at(*element));
                    if layout != Layout::Quoted && strips(element).end {
                        unknown.with_final_newline()
                    } else {
                        unknown
                    }
                }),
        };
        elements.iter().enumerate().map(filled).collect()
    }

    fn directive(&self, directive: &Directive, layout: Layout) -> Option<MappedText> {
        let inside = |evaluator: &Self, template: &Template, open: Strip, close: Strip| {
            evaluator.fill_between(
                &template.iter().collect::<Vec<_>>(),
                layout,
                Trim {
                    start: open.strip_end(),
                    end: close.strip_start(),
                },
            )
        };
        match directive {
            Directive::If(choice) => {
                let (then, end) = (&choice.if_expr, choice.endif_expr.strip);
                Some(match (self.truth(&then.cond_expr)?, &choice.else_expr) {
                    (true, otherwise) => inside(
                        self,
                        &then.template,
                        then.strip,
                        otherwise.as_ref().map_or(end, |otherwise| otherwise.strip),
                    ),
                    (false, Some(otherwise)) => {
                        inside(self, &otherwise.template, otherwise.strip, end)
                    }
                    (false, None) => MappedText::default(),
                })
            }
            Directive::For(each) => {
                let (head, end) = (&each.for_expr, each.endfor_expr.strip);
                let round = |item| {
                    let evaluator = self.looping(
                        head.key_var.as_ref().map(|key| key.as_str()),
                        head.value_var.as_str(),
                        item,
                    );
                    self.root
                        .spend(STEP)
                        .then(|| inside(&evaluator, &head.template, head.strip, end))
                };
                self.items_of(&head.collection_expr)?
                    .into_iter()
                    .map(round)
                    .collect()
            }
        }
    }
}
