//! Builds the lines of the preview, for each of its modes: folded, exact, and the changes.

use std::borrow::Cow;

use ratatui::text::Span;

use super::draw::{highlighted, printable};
use crate::eks::Target;
use crate::export::OutlineLine;
use crate::finding::KeyPath;
use crate::preset::Stage;
use crate::syntax::text;
use crate::tui::app::App;
use crate::tui::preview::PreviewMode;
use crate::tui::step::label_of;
use crate::tui::theme::{StyleRole, Theme};

pub struct PreviewLine<'a> {
    pub text: Cow<'a, str>,
    paint: Paint,
    pub label: Option<FieldLabel>,
    /// A line is marked if it comes from the field that has the focus.
    pub is_marked: bool,
}

/// Says how a line of the preview is coloured.
#[derive(Clone, Copy)]
enum Paint {
    Syntax,
    /// The line is coloured by its syntax and made brighter, because the operator typed it.
    BrightSyntax,
    /// The whole line has one style.
    Uniform(StyleRole),
    /// The line is the caption of some folded lines.
    Fold,
}

/// Names the field that a line comes from. The label is drawn at the right end of the line's first row.
pub struct FieldLabel {
    pub text: String,
    /// A line wraps earlier to make room for a required label. Any other label shows only if it fits.
    pub is_required: bool,
}

impl<'a> PreviewLine<'a> {
    fn unlabelled(text: &'a str, paint: Paint) -> Self {
        Self {
            text: printable(text),
            paint,
            label: None,
            is_marked: false,
        }
    }

    /// Returns the line's text in its colours.
    pub fn spans(&self, theme: &Theme) -> Vec<Span<'static>> {
        match self.paint {
            Paint::Syntax => highlighted(theme, &self.text),
            Paint::BrightSyntax => {
                let bright = theme.get(StyleRole::Title);
                let mut spans = highlighted(theme, &self.text);
                for span in &mut spans {
                    span.style = bright.patch(span.style);
                }
                spans
            }
            Paint::Uniform(role) => vec![Span::styled(self.text.to_string(), theme.get(role))],
            Paint::Fold => {
                let style = theme.get(StyleRole::Muted).italic();
                vec![Span::styled(self.text.to_string(), style)]
            }
        }
    }
}

/// Returns every line of the preview, for its current mode.
pub fn lines(app: &App) -> Vec<PreviewLine<'_>> {
    let preview = &app.preview;
    let export = app.session.export();

    match preview.mode {
        PreviewMode::Outline => outline_lines(&app.session.outline().lines, &preview.marked),
        // Base64 has no syntax to highlight.
        PreviewMode::Exact if export.target() == Target::UserDataBase64 => export
            .text
            .lines()
            .map(|line| PreviewLine::unlabelled(line, Paint::Uniform(StyleRole::Base)))
            .collect(),
        PreviewMode::Exact => export
            .text
            .split_terminator('\n')
            .map(|line| PreviewLine::unlabelled(line, Paint::Syntax))
            .collect(),
        PreviewMode::Changes => preview
            .changes()
            .split_terminator('\n')
            .map(|line| PreviewLine::unlabelled(line, Paint::Uniform(diff_line_role(line))))
            .collect(),
    }
}

/// Returns the lines of the folded preview. `marked` holds the sorted indices of the lines to mark.
fn outline_lines<'a>(outline: &'a [OutlineLine], marked: &[usize]) -> Vec<PreviewLine<'a>> {
    let mut lines = Vec::with_capacity(outline.len());
    let mut field_above = None;

    for (index, outline_line) in outline.iter().enumerate() {
        let mut line = preview_line(outline_line, field_above);
        line.is_marked = marked.binary_search(&index).is_ok();
        lines.push(line);

        field_above = match outline_line {
            OutlineLine::Typed { key, .. } => Some(key),
            OutlineLine::Frame(_) | OutlineLine::Folded { .. } => None,
        };
    }
    lines
}

/// Converts one line of the export's folded outline into a styled line of the preview.
///
/// A line with the operator's own text is labelled with its field, unless that is `field_above`,
/// the field of the previous line.
fn preview_line<'a>(
    outline_line: &'a OutlineLine,
    field_above: Option<&KeyPath>,
) -> PreviewLine<'a> {
    match outline_line {
        OutlineLine::Frame(text) => PreviewLine::unlabelled(text, Paint::Uniform(StyleRole::Muted)),
        OutlineLine::Folded {
            indent,
            purpose,
            count,
            ..
        } => PreviewLine {
            text: fold_caption(*indent, purpose, *count).into(),
            paint: Paint::Fold,
            label: None,
            is_marked: false,
        },
        OutlineLine::Typed {
            text,
            key,
            line: script_line,
            is_decoded,
            has_code,
            ..
        } => {
            let mut line = PreviewLine::unlabelled(text, Paint::BrightSyntax);
            if field_above != Some(key) {
                line.label = Some(FieldLabel {
                    text: label_text(key, *is_decoded),
                    is_required: script_line.is_some() || *is_decoded,
                });
            }
            if *has_code {
                let text = match line.label {
                    Some(label) => format!("{}, from Terraform", label.text),
                    None => "from Terraform".to_owned(),
                };
                line.label = Some(FieldLabel {
                    text,
                    is_required: true,
                });
            }
            line
        }
    }
}

/// Returns the caption that replaces folded lines of the export, such as
/// `▹ Waiting for the node to join · 12 lines`.
fn fold_caption(indent: usize, purpose: &str, line_count: usize) -> String {
    let length = text::count(line_count, "line");
    format!("{:indent$}▹ {} · {length}", "", printable(purpose))
}

/// Returns the label for the lines that come from the field at `path`.
fn label_text(path: &KeyPath, is_decoded: bool) -> String {
    let field_name = match Stage::holding(path) {
        Some(stage) => format!("{stage} commands"),
        None => label_of(path),
    };
    if is_decoded {
        format!("{field_name}, decoded")
    } else {
        field_name
    }
}

/// Picks the style for a line of a unified diff, or for one of the sentences above the diff.
fn diff_line_role(line: &str) -> StyleRole {
    match line.chars().next() {
        Some('+') => StyleRole::Success,
        Some('-') => StyleRole::Error,
        Some('@') => StyleRole::Muted,
        Some(' ') => StyleRole::Base,
        _ => StyleRole::Warning,
    }
}
