//! Takes off the white space that a `~` or a `<<-` heredoc asks for.
//!
//! HCL applies each `~` first, and measures a heredoc's indent on what is left. So a line keeps its
//! indent if a `~}` took the newline before it. See `flushHeredocTemplateParts` in
//! <https://github.com/hashicorp/hcl/blob/main/hclsyntax/parser_template.go>.

use hcl_edit::template::{Directive, Element, ForDirective, IfDirective, Strip, Template};
use hcl_edit::{Span, Spanned};

use super::{TextLayout, hide_escapes};
use crate::read::evaluator::evaluate::Evaluator;
use crate::syntax::source::MappedText;

/// Says at which ends of a text a neighbouring `~` takes white space away.
#[derive(Clone, Copy, Default)]
pub struct TrimmedEnds {
    start: bool,
    end: bool,
}

impl TrimmedEnds {
    /// Works out which ends of the text between two tags are trimmed. An `opening` tag such as
    /// `%{ if x ~}` trims the start of the text, and a `closing` tag such as `%{~ endif }` trims
    /// its end.
    fn between_tags(opening: Strip, closing: Strip) -> Self {
        Self {
            start: opening.strip_end(),
            end: closing.strip_start(),
        }
    }

    /// Removes the white space that a `~` in a neighbouring tag strips from the start or the end of
    /// `text`. Outside a quoted string, a `~` reaches only the nearest line, with its newline.
    pub fn apply(self, text: &MappedText, layout: TextLayout) -> MappedText {
        let ends_a_line = |character| character == '\n' && layout != TextLayout::Quoted;

        let mut start = 0;
        if self.start {
            let first_line = text.split_inclusive(ends_a_line).next().unwrap_or_default();
            start = first_line.len() - first_line.trim_start().len();
        }
        let text = text.after(start);

        let mut end = text.len();
        if self.end {
            let last_line = text
                .split_inclusive(ends_a_line)
                .next_back()
                .unwrap_or_default();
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
pub fn trims_text_after(element: &Element) -> bool {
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
///
/// `keeps_directives` is true if an import copies `%{ if }` and `%{ for }` blocks as they were
/// typed. A `~` in such a block is copied with it, and so trims nothing here.
pub fn trimmed_ends_of_element(
    elements: &[&Element],
    position: usize,
    outer: TrimmedEnds,
    keeps_directives: bool,
) -> TrimmedEnds {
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
    TrimmedEnds { start, end }
}

/// The text between two tags of a directive.
pub struct Body<'a> {
    pub template: &'a Template,
    pub trim: TrimmedEnds,
}

impl<'a> Body<'a> {
    /// Returns the text between `%{ if }` and the `%{ else }` or `%{ endif }` that follows it.
    pub fn of_if(directive: &'a IfDirective) -> Self {
        let closing = match &directive.else_expr {
            Some(else_branch) => else_branch.strip,
            None => directive.endif_expr.strip,
        };
        Self {
            template: &directive.if_expr.template,
            trim: TrimmedEnds::between_tags(directive.if_expr.strip, closing),
        }
    }

    /// Returns the text between `%{ else }` and `%{ endif }`, or `None` if there is no `else`.
    pub fn of_else(directive: &'a IfDirective) -> Option<Self> {
        let else_branch = directive.else_expr.as_ref()?;
        Some(Self {
            template: &else_branch.template,
            trim: TrimmedEnds::between_tags(else_branch.strip, directive.endif_expr.strip),
        })
    }

    /// Returns the text between `%{ for }` and `%{ endfor }`.
    pub fn of_for(directive: &'a ForDirective) -> Self {
        Self {
            template: &directive.for_expr.template,
            trim: TrimmedEnds::between_tags(directive.for_expr.strip, directive.endfor_expr.strip),
        }
    }

    /// Returns the texts between a directive's tags: the body of a `for`, or the branches of an
    /// `if`.
    fn all_of(directive: &'a Directive) -> Vec<Self> {
        match directive {
            Directive::For(directive) => vec![Self::of_for(directive)],
            Directive::If(directive) => {
                let mut bodies = vec![Self::of_if(directive)];
                bodies.extend(Self::of_else(directive));
                bodies
            }
        }
    }
}

/// A literal text of a heredoc, after the `~` marks beside it were applied.
struct TrimmedLiteral {
    text: MappedText,
    starts_a_line: bool,
}

impl TrimmedLiteral {
    /// Returns the indent of each line that starts in this text and is not blank.
    fn indents(&self) -> impl Iterator<Item = usize> {
        let mut lines = self.text.split_inclusive('\n');
        if !self.starts_a_line {
            // The first line continues after a tag, so its spaces are no indent.
            lines.next();
        }
        lines.filter_map(indent_of_line)
    }

    /// Says whether whatever follows this text stands in the first column of a line.
    fn ends_at_a_line_start(&self) -> bool {
        self.text.ends_with('\n') || (self.text.is_empty() && self.starts_a_line)
    }
}

impl Evaluator<'_> {
    /// Returns the number of characters that each line of a `<<-` heredoc loses, which is the
    /// smallest indent of its lines. That is 0 if any line starts with a tag, `${` or `%{`.
    pub fn indent_of_heredoc(&self, template: &Template) -> usize {
        let starts_with_text = template.iter().next().is_some_and(Element::is_literal);
        if !starts_with_text {
            return 0;
        }

        let mut literals = Vec::new();
        self.collect_literals(template, TrimmedEnds::default(), &mut literals);

        let mut indents = Vec::new();
        for (position, literal) in literals.iter().enumerate() {
            // A tag stands between any two literal texts, so each but the last has one after it.
            let is_before_a_tag = position + 1 < literals.len();
            if is_before_a_tag && literal.ends_at_a_line_start() {
                return 0;
            }
            indents.extend(literal.indents());
        }
        indents.into_iter().min().unwrap_or(0)
    }

    /// Adds the literal texts of a template to `literals`, with those inside its directives. Each
    /// text loses the white space that a `~` in a neighbouring tag trims. `outer` tells whether the
    /// tags around the whole template trim its start and its end.
    fn collect_literals(
        &self,
        template: &Template,
        outer: TrimmedEnds,
        literals: &mut Vec<TrimmedLiteral>,
    ) {
        let elements: Vec<_> = template.iter().collect();
        for (position, element) in elements.iter().enumerate() {
            if let Element::Literal(literal) = element {
                let typed = MappedText::from(self.typed_text_of(literal));
                // The text is wanted as Terraform sees it, so every `~` trims, even in an import.
                let keeps_directives = false;
                let trim = trimmed_ends_of_element(&elements, position, outer, keeps_directives);
                literals.push(TrimmedLiteral {
                    text: trim.apply(&typed, TextLayout::Lines),
                    starts_a_line: self.starts_a_line(literal),
                });
            } else if let Element::Directive(directive) = element {
                for body in Body::all_of(directive) {
                    self.collect_literals(body.template, body.trim, literals);
                }
            }
        }
    }

    /// Returns a literal text of a heredoc as it stands in the file. The parser's own copy of the
    /// text lacks the heredoc's indent.
    pub(super) fn typed_text_of(&self, literal: &Spanned<String>) -> String {
        hide_escapes(self.code_of(literal).unwrap_or(literal))
    }

    /// Says whether a literal text begins in the first column of a line, and not after a tag such
    /// as `${x}`.
    pub(super) fn starts_a_line(&self, literal: &Spanned<String>) -> bool {
        let before = literal.span().and_then(|span| self.code.get(..span.start));
        before.is_some_and(|before| before.ends_with('\n'))
    }
}

/// Counts the white space characters at the start of a line. Returns `None` for a blank line, which
/// neither sets the indent of a heredoc nor loses any of its spaces.
fn indent_of_line(line: &str) -> Option<usize> {
    if line.ends_with('\n') && line.trim().is_empty() {
        return None;
    }
    Some(line.chars().take_while(|c| c.is_whitespace()).count())
}

/// Removes up to `indent` white space characters from the start of each line of `text` that is not
/// blank. If `starts_a_line` is false, the text begins in the middle of a line, as after `${x}`,
/// and its first line is left alone.
pub fn unindent(text: &MappedText, indent: usize, starts_a_line: bool) -> MappedText {
    let mut unindented = MappedText::default();
    for (position, row) in text.rows().enumerate() {
        let is_a_whole_line = position > 0 || starts_a_line;
        let is_blank = indent_of_line(&row).is_none();
        if is_a_whole_line && !is_blank {
            let spaces = row.chars().take(indent).take_while(|c| c.is_whitespace());
            let length = spaces.map(char::len_utf8).sum();
            unindented.push(row.after(length));
        } else {
            unindented.push(row);
        }
    }
    unindented
}
