//! Renders Terraform's template language, in strings, heredocs and files.

use std::rc::Rc;

use hcl_edit::template::{Directive, Element, ForDirective, IfDirective, Strip, Template};
use hcl_edit::{Span, Spanned};

use super::configuration::Configuration;
use super::evaluate::Evaluator;
use super::functions::collections;
use crate::read::budget::STEP_COST;
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;
use crate::syntax::unknown;

/// Each byte of a template's literal text counts this many times against the work budget.
const LITERAL_COST_PER_BYTE: usize = 4;

/// An escape of the template language.
struct TemplateEscape {
    typed: &'static str,
    /// The parser sees this character in place of the escape. It has the same length in bytes.
    stand_in: &'static str,
    meaning: &'static str,
}

const ESCAPES: [TemplateEscape; 2] = [
    TemplateEscape {
        typed: "$${",
        stand_in: "\u{fdd0}",
        meaning: "${",
    },
    TemplateEscape {
        typed: "%%{",
        stand_in: "\u{fdd1}",
        meaning: "%{",
    },
];

/// Replaces `$${` and `%%{` with placeholder characters before parsing, because the hcl-edit parser
/// misreads `$$${`.
pub fn hide_escapes(text: &str) -> String {
    let mut text = text.to_owned();
    for escape in ESCAPES {
        text = text.replace(escape.typed, escape.stand_in);
    }
    text
}

/// Replaces the stand-ins of [`hide_escapes`] by what the escapes mean: `${` and `%{`.
pub fn show_escapes(text: &str) -> String {
    let mut text = text.to_owned();
    for escape in ESCAPES {
        text = text.replace(escape.stand_in, escape.meaning);
    }
    text
}

/// Says how the text of a template is laid out in its file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TextLayout {
    /// The text has lines of its own, in a template file or a `<<` heredoc.
    Lines,
    /// The text is a quoted string on one line, whose newlines are escapes.
    Quoted,
    /// The text is a `<<-` heredoc. The parser has taken this indent off its lines.
    IndentedHeredoc(usize),
    /// The text is inside a directive of a `<<-` heredoc, where the parser leaves the indent on.
    DirectiveInIndentedHeredoc(usize),
}

impl TextLayout {
    /// Returns the layout for the body of an `%{ if }` or `%{ for }` that appears in text with this
    /// layout.
    fn inside_a_directive(self) -> Self {
        match self {
            Self::IndentedHeredoc(indent) => Self::DirectiveInIndentedHeredoc(indent),
            other => other,
        }
    }

    /// Takes the indent of a `<<-` heredoc off a literal text, where the parser has not done so.
    fn remove_indent(self, literal: &str) -> String {
        let Self::DirectiveInIndentedHeredoc(indent) = self else {
            return literal.to_owned();
        };

        // The first line follows a `%{ }` or `${ }` on the same line, so it has no indent.
        let mut lines = literal.split_inclusive('\n');
        let mut unindented = lines.next().unwrap_or_default().to_owned();
        for line in lines {
            let leading_blanks = line.len() - line.trim_start_matches([' ', '\t']).len();
            unindented.push_str(&line[leading_blanks.min(indent)..]);
        }
        unindented
    }
}

/// Says at which ends of a text a neighbouring `~` takes white space away.
#[derive(Clone, Copy, Default)]
struct Trim {
    start: bool,
    end: bool,
}

impl Trim {
    /// Returns what the `~` marks of two tags, such as `if` and `endif`, do to the text between them.
    fn between_tags(opening: Strip, closing: Strip) -> Self {
        Self {
            start: opening.strip_end(),
            end: closing.strip_start(),
        }
    }

    /// Trims a text. A `~` reaches only the neighbouring line, with its newline.
    fn apply(self, text: &MappedText) -> MappedText {
        let mut start = 0;
        if self.start {
            let first_line = text.split_inclusive('\n').next().unwrap_or_default();
            start = first_line.len() - first_line.trim_start().len();
        }
        let text = text.after(start);

        let mut end = text.len();
        if self.end {
            let last_line = text.split_inclusive('\n').next_back().unwrap_or_default();
            end -= last_line.len() - last_line.trim_end().len();
        }
        text.slice(0..end)
    }
}

/// Says whether an element starts with `${~` or `%{~`, which trims the text before it.
fn trims_text_before(element: &Element) -> bool {
    match element {
        Element::Literal(_) => false,
        Element::Interpolation(interpolation) => interpolation.strip.strip_start(),
        Element::Directive(directive) => match directive.as_ref() {
            Directive::If(directive) => directive.if_expr.strip.strip_start(),
            Directive::For(directive) => directive.for_expr.strip.strip_start(),
        },
    }
}

/// Says whether an element ends with `~}`, which trims the text after it.
fn trims_text_after(element: &Element) -> bool {
    match element {
        Element::Literal(_) => false,
        Element::Interpolation(interpolation) => interpolation.strip.strip_end(),
        Element::Directive(directive) => match directive.as_ref() {
            Directive::If(directive) => directive.endif_expr.strip.strip_end(),
            Directive::For(directive) => directive.endfor_expr.strip.strip_end(),
        },
    }
}

/// Returns which ends of the template element at `position` are trimmed by a `~` in its neighbours.
/// `outer` gives the answer for the start of the first element and the end of the last.
/// If an import `keeps_directives` as they were typed, the white space around those stays too.
fn trim_at(elements: &[&Element], position: usize, outer: Trim, keeps_directives: bool) -> Trim {
    let start = match elements[..position].last() {
        Some(Element::Directive(_)) if keeps_directives => false,
        Some(previous) => trims_text_after(previous),
        None => outer.start,
    };
    let end = match elements.get(position + 1) {
        Some(Element::Directive(_)) if keeps_directives => false,
        Some(next) => trims_text_before(next),
        None => outer.end,
    };
    Trim { start, end }
}

impl Configuration<'_> {
    /// Renders a text as `templatefile` does. Returns `None` if it does not parse as a template.
    pub fn render_template(&self, text: MappedText, variables: &Tree) -> Option<MappedText> {
        let template = hcl_edit::parser::parse_template(&hide_escapes(&text)).ok()?;

        let mut evaluator = Evaluator::new(self, Rc::new(text.marked_as_rendered()));
        // Only if the variables are a fully known map is any other name in the template an error.
        evaluator.knows_every_variable = collections::complete_entries(variables).is_some();
        for (name, value) in variables.entries() {
            evaluator = evaluator.with_binding(name, value.clone());
        }

        Some(evaluator.render(template.iter(), TextLayout::Lines))
    }
}

impl Evaluator<'_> {
    /// Renders the literal texts, interpolations and directives of a template into one text.
    pub fn render<'e>(
        &self,
        elements: impl Iterator<Item = &'e Element>,
        layout: TextLayout,
    ) -> MappedText {
        self.render_trimmed(elements, layout, Trim::default())
    }

    /// Renders the elements of a template. `outer` tells whether a `~` in the enclosing tags trims
    /// white space from the start and the end.
    fn render_trimmed<'e>(
        &self,
        elements: impl Iterator<Item = &'e Element>,
        layout: TextLayout,
        outer: Trim,
    ) -> MappedText {
        let elements: Vec<_> = elements.collect();
        let keeps_directives = self.copies_code();
        elements
            .iter()
            .enumerate()
            .map(|(position, element)| {
                self.render_element(
                    element,
                    layout,
                    trim_at(&elements, position, outer, keeps_directives),
                )
            })
            .collect()
    }

    /// Renders one element of a template. Only a literal text is trimmed.
    fn render_element(&self, element: &Element, layout: TextLayout, trim: Trim) -> MappedText {
        match element {
            Element::Literal(literal) => {
                let text = self.render_literal(literal, layout);
                // Past the limit on evaluation work, the text becomes an "unknown" placeholder.
                if self.module.spend(LITERAL_COST_PER_BYTE * text.len()) {
                    trim.apply(&text)
                } else {
                    self.unknown_for(element).text()
                }
            }
            Element::Interpolation(interpolation) => self.evaluate(&interpolation.expr).text(),
            Element::Directive(_) if self.copies_code() => self.directive_as_typed(element, layout),
            Element::Directive(directive) => {
                let inner_layout = layout.inside_a_directive();
                let rendered = match directive.as_ref() {
                    Directive::If(directive) => self.render_if(directive, inner_layout),
                    Directive::For(directive) => self.render_for(directive, inner_layout),
                };
                rendered.unwrap_or_else(|| self.unknown_for_directive(directive, element, layout))
            }
        }
    }

    /// Renders the literal text of a template, recording the source location of each line.
    fn render_literal(&self, literal: &Spanned<String>, layout: TextLayout) -> MappedText {
        let start = self.place_of(literal);
        let text = show_escapes(&layout.remove_indent(literal));

        MappedText::from_lines(text, |line_index| {
            // All the lines of a quoted string were typed on one line of the file.
            let lines_down = if layout == TextLayout::Quoted {
                0
            } else {
                line_index
            };
            start.as_ref().map(|start| start.lines_below(lines_down))
        })
    }

    /// Returns the placeholder text for an `%{ if }` or `%{ for }` that an import keeps as it was typed.
    fn directive_as_typed(&self, directive: &Element, layout: TextLayout) -> MappedText {
        let code = self.code_of(directive).unwrap_or_default();
        let code = layout.inside_a_directive().remove_indent(code);

        // The escapes of a quoted string would be plain backslashes in a preset's template.
        let word = if layout == TextLayout::Quoted && code.contains('\\') {
            unknown::directive(&code)
        } else {
            self.word_for_directive(&code)
        };
        MappedText::with_place(word, self.place_of(directive))
    }

    /// Returns the "unknown" placeholder text for an `%{ if }` or `%{ for }` that cannot be
    /// evaluated.
    fn unknown_for_directive(
        &self,
        directive: &Directive,
        element: &Element,
        layout: TextLayout,
    ) -> MappedText {
        let span = directive.span().or(element.span());
        let code = span.and_then(|span| self.code.get(span));
        let word = unknown::directive(code.unwrap_or("%{ if }"));
        let text = MappedText::with_place(word, self.place_of(element));

        // A final `~}` removes the newline after the directive, which would join the next line to it.
        if layout != TextLayout::Quoted && trims_text_after(element) {
            text.with_final_newline()
        } else {
            text
        }
    }

    /// Renders `%{ if }`. Returns `None` if its condition cannot be known.
    fn render_if(&self, directive: &IfDirective, layout: TextLayout) -> Option<MappedText> {
        let if_branch = &directive.if_expr;
        let else_branch = directive.else_expr.as_ref();
        let endif_strip = directive.endif_expr.strip;

        if self.evaluate_condition(&if_branch.cond_expr).known()? {
            let closing_strip = else_branch.map_or(endif_strip, |branch| branch.strip);
            let trim = Trim::between_tags(if_branch.strip, closing_strip);
            return Some(self.render_trimmed(if_branch.template.iter(), layout, trim));
        }

        let Some(else_branch) = else_branch else {
            return Some(MappedText::default());
        };
        let trim = Trim::between_tags(else_branch.strip, endif_strip);
        Some(self.render_trimmed(else_branch.template.iter(), layout, trim))
    }

    /// Renders `%{ for }`. Returns `None` if its collection cannot be known, or the budget runs out.
    fn render_for(&self, directive: &ForDirective, layout: TextLayout) -> Option<MappedText> {
        let header = &directive.for_expr;
        let body: &Template = &header.template;
        let key_name = header.key_var.as_ref().map(|name| name.as_str());
        let trim = Trim::between_tags(header.strip, directive.endfor_expr.strip);

        let mut rounds = Vec::new();
        for item in self.items_of(&header.collection_expr)? {
            if !self.module.spend(STEP_COST) {
                return None;
            }
            let evaluator = self.with_loop_item(key_name, header.value_var.as_str(), item);
            rounds.push(evaluator.render_trimmed(body.iter(), layout, trim));
        }
        Some(rounds.into_iter().collect())
    }
}
