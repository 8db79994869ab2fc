//! Renders Terraform's template language, in strings, heredocs and files.

mod foreign_syntax;
mod white_space;

use std::rc::Rc;

use hcl_edit::template::{Directive, Element, ForDirective, IfDirective};
use hcl_edit::{Span, Spanned};

use super::configuration::ModuleInstance;
use super::evaluate::Evaluator;
use super::functions::collections;
use super::outcome::Outcome;
use crate::read::budget::STEP_COST;
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;
use crate::syntax::unknown;
use white_space::{Body, TrimmedEnds, trimmed_ends_of_element, trims_text_after};

/// Each byte of a template's literal text counts this many times against the work budget.
const LITERAL_COST_PER_BYTE: usize = 4;

/// An escape of the template language.
struct TemplateEscape {
    as_written: &'static str,
    /// The parser sees this character in place of the escape. It has the same length in bytes.
    stand_in: &'static str,
    meaning: &'static str,
}

const ESCAPES: [TemplateEscape; 2] = [
    TemplateEscape {
        as_written: "$${",
        stand_in: "\u{fdd0}",
        meaning: "${",
    },
    TemplateEscape {
        as_written: "%%{",
        stand_in: "\u{fdd1}",
        meaning: "%{",
    },
];

/// Replaces the escapes `$${` and `%%{` with stand-in characters before parsing, because the
/// hcl-edit parser misreads `$$${`. [`expand_hidden_escapes`] removes the stand-ins afterwards.
pub fn hide_escapes(text: &str) -> String {
    let mut text = text.to_owned();
    for escape in ESCAPES {
        text = text.replace(escape.as_written, escape.stand_in);
    }
    text
}

/// Replaces the stand-ins of [`hide_escapes`] by what the escapes mean: `${` and `%{`.
pub fn expand_hidden_escapes(text: &str) -> String {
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
    /// The text is a `<<-` heredoc, whose lines lose this many characters of indent.
    IndentedHeredoc(usize),
}

impl ModuleInstance<'_> {
    /// Renders a text as `templatefile` does. Returns `None` if it does not parse as a template.
    pub fn render_template(&self, text: MappedText, variables: &Tree) -> Option<MappedText> {
        let template = hcl_edit::parser::parse_template(&hide_escapes(&text)).ok()?;

        let mut evaluator = Evaluator::new(self, Rc::new(text.tagged_as_terraform_template()));
        // If all the keys of `variables` are known, any other name in the template is an error.
        evaluator.knows_all_template_variables =
            collections::entries_if_size_is_known(variables).is_some();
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
        self.render_trimmed(elements, layout, TrimmedEnds::default())
    }

    /// Renders the elements of a template. `outer` tells whether a `~` in the enclosing tags trims
    /// white space from the start and the end.
    fn render_trimmed<'e>(
        &self,
        elements: impl Iterator<Item = &'e Element>,
        layout: TextLayout,
        outer: TrimmedEnds,
    ) -> MappedText {
        let elements: Vec<_> = elements.collect();
        // An import copies `%{ if }` and `%{ for }` blocks as they were typed, without evaluating
        // them, so a `~` in their tags must not trim anything yet.
        let keeps_directives = self.may_copy_code_to_preset();
        elements
            .iter()
            .enumerate()
            .map(|(position, element)| {
                let trim = trimmed_ends_of_element(&elements, position, outer, keeps_directives);
                self.render_element(element, layout, trim)
            })
            .collect()
    }

    /// Renders one element of a template: a literal text, an interpolation or a directive. `trim`
    /// applies only to a literal text. A directive becomes a placeholder if it cannot be evaluated,
    /// or if an import is to copy its code.
    fn render_element(
        &self,
        element: &Element,
        layout: TextLayout,
        trim: TrimmedEnds,
    ) -> MappedText {
        match element {
            Element::Literal(literal) => {
                let text = self.render_literal(literal, layout, trim);
                // Past the limit on evaluation work, the text becomes an "unknown" placeholder.
                if self.module.try_spend(LITERAL_COST_PER_BYTE * text.len()) {
                    text
                } else {
                    self.convert_to_text(&self.unknown_for(element))
                }
            }
            Element::Interpolation(interpolation) => {
                let value = self.evaluate(&interpolation.expr);
                self.convert_to_text(&self.with_assumed_boolean(value))
            }
            Element::Directive(_) if self.may_copy_code_to_preset() => {
                self.placeholder_for_imported_directive(element, layout)
            }
            Element::Directive(directive) => {
                let rendered = match directive.as_ref() {
                    Directive::If(directive) => self.render_if(directive, layout),
                    Directive::For(directive) => self.render_for(directive, layout),
                };
                rendered.unwrap_or_else(|| self.unknown_for_directive(directive, element, layout))
            }
        }
    }

    /// Replaces an unknown `value`, as in `${var.enabled}`, by `true` or `false` if the file also
    /// has a condition such as `%{ if var.enabled }` whose answer nodesmith is guessing. The
    /// printed value then agrees with the branch taken. Any other value is returned unchanged.
    fn with_assumed_boolean(&self, value: Tree) -> Tree {
        let assumptions = self.module.context.assumptions;
        if self.may_guess_conditions()
            && let Some(placeholder) = unknown::sole_placeholder(value.str())
            && let Some(answer) = assumptions.assumed_boolean_of(&placeholder.expression)
        {
            return Tree::from_json(&answer.into(), &value.at);
        }
        value
    }

    /// Renders the literal text of a template, without the white space that Terraform takes off.
    fn render_literal(
        &self,
        literal: &Spanned<String>,
        layout: TextLayout,
        trim: TrimmedEnds,
    ) -> MappedText {
        let TextLayout::IndentedHeredoc(indent) = layout else {
            let text = self.with_places(literal.as_str(), literal, layout);
            return trim.apply(&text, layout);
        };

        // The parser has already taken an indent off its copy of the text. Terraform applies `~`
        // first and removes the indent afterwards, so this starts again from the file's own text.
        let text = self.with_places(&self.typed_text_of(literal), literal, layout);
        white_space::unindent(
            &trim.apply(&text, layout),
            indent,
            self.starts_a_line(literal),
        )
    }

    /// Gives each line of the `text` of a `literal` its source location. The stand-in characters
    /// that hid the escapes `$${` and `%%{` from the parser become `${` and `%{`.
    fn with_places(&self, text: &str, literal: &Spanned<String>, layout: TextLayout) -> MappedText {
        let start = self.place_of(literal);

        MappedText::from_lines(expand_hidden_escapes(text), |line_index| {
            // All the lines of a quoted string were typed on one line of the file.
            let lines_down = if layout == TextLayout::Quoted {
                0
            } else {
                line_index
            };
            start.as_ref().map(|start| start.lines_below(lines_down))
        })
    }

    /// Returns the placeholder word that stands for a whole `%{ if }` or `%{ for }` block, which
    /// `nodesmith import` does not evaluate. The word encodes the block's code, and whether the
    /// import may copy that code into the preset that it writes.
    fn placeholder_for_imported_directive(
        &self,
        directive: &Element,
        layout: TextLayout,
    ) -> MappedText {
        // Without evaluating the block, it is not known whether Terraform would fail on it. A
        // `try()` around the template has to know that, since it might then take its fallback.
        self.tell_enclosing_try(Outcome::MayFail);

        let mut code = MappedText::from(self.code_of(directive).unwrap_or_default());
        if let TextLayout::IndentedHeredoc(indent) = layout {
            // The code begins at its `%{`, so its first line has no indent to remove.
            let starts_a_line = false;
            code = white_space::unindent(&code, indent, starts_a_line);
        }

        // In a quoted string `\n` is a newline, but in a preset it would be two plain characters.
        let would_change_meaning_if_copied = layout == TextLayout::Quoted && code.contains('\\');
        let word = if would_change_meaning_if_copied {
            // This kind of placeholder tells the import not to copy the code.
            unknown::directive_placeholder(&code)
        } else {
            self.placeholder_with_whole_directive(&code)
        };
        MappedText::with_place(word, self.place_of(directive))
    }

    /// Returns the placeholder word that stands in for an `%{ if }` or `%{ for }` block that cannot
    /// be evaluated. `element` is the element of the template that wraps the `directive`.
    fn unknown_for_directive(
        &self,
        directive: &Directive,
        element: &Element,
        layout: TextLayout,
    ) -> MappedText {
        // Terraform might fail on the block, and a `try()` around it would then take its fallback.
        self.tell_enclosing_try(Outcome::MayFail);

        let span = directive.span().or(element.span());
        let code = span.and_then(|span| self.code.get(span));
        let word = unknown::directive_placeholder(code.unwrap_or("%{ if }"));
        let text = MappedText::with_place(word, self.place_of(element));

        // A final `~}` removes the newline after the directive. In a text of several lines the
        // placeholder gets a newline of its own, so that the next line is still checked as a line.
        if layout != TextLayout::Quoted && trims_text_after(element) {
            text.with_final_newline()
        } else {
            text
        }
    }

    /// Renders `%{ if }`. Returns `None` if its condition cannot be known.
    fn render_if(&self, directive: &IfDirective, layout: TextLayout) -> Option<MappedText> {
        let holds = self
            .evaluate_condition(&directive.if_expr.cond_expr)
            .known()?;
        let taken_branch = if holds {
            Some(Body::of_if(directive))
        } else {
            Body::of_else(directive)
        };

        let Some(body) = taken_branch else {
            return Some(MappedText::default());
        };
        Some(self.render_trimmed(body.template.iter(), layout, body.trim))
    }

    /// Renders `%{ for }`. Returns `None` if its collection is unknown, if Terraform would fail to
    /// loop over it, or if the limit on evaluation work is used up.
    fn render_for(&self, directive: &ForDirective, layout: TextLayout) -> Option<MappedText> {
        let header = &directive.for_expr;
        let body = Body::of_for(directive);
        let key_name = header.key_var.as_ref().map(|name| name.as_str());

        let items = self
            .items_of(&header.collection_expr)
            .inspect_err(|reason| self.tell_enclosing_try((*reason).into()))
            .ok()?;

        let mut rounds = Vec::new();
        for item in items {
            if !self.module.try_spend(STEP_COST) {
                return None;
            }
            let evaluator = self.with_loop_item(key_name, header.value_var.as_str(), item);
            rounds.push(evaluator.render_trimmed(body.template.iter(), layout, body.trim));
        }
        Some(rounds.into_iter().collect())
    }
}
