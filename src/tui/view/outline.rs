//! The lines of the preview, in each of its three forms.

use std::borrow::Cow;

use ratatui::style::Style;
use ratatui::text::Span;

use super::draw::{clean, highlighted};
use crate::eks::Target;
use crate::export::OutlineLine;
use crate::finding::KeyPath;
use crate::preset::Stage;

use crate::tui::app::App;
use crate::tui::preview::Shown;
use crate::tui::step::label_of;
use crate::tui::theme::{StyleRole, Theme};

pub struct PreviewLine<'a> {
    pub text: Cow<'a, str>,
    paint: Paint,
    pub label: Option<Caption>,
    /// The focused field is its cause.
    pub is_marked: bool,
}

enum Paint {
    Syntax,
    /// The operator's own text stands out from the rest.
    Bright,
    Whole(StyleRole),
    Fold,
}

/// It stands at the right end of the line's first row.
pub struct Caption {
    pub text: String,
    /// The line wraps earlier to make room for it. Any other label shows only if it fits.
    pub is_needed: bool,
}

impl PreviewLine<'_> {
    pub fn spans(&self, theme: &Theme) -> Vec<Span<'static>> {
        let style: Style = match self.paint {
            Paint::Syntax => return highlighted(theme, &self.text),
            Paint::Bright => {
                let (spans, bright) = (highlighted(theme, &self.text), theme.get(StyleRole::Title));
                let brighten = |span: Span<'static>| Span {
                    style: bright.patch(span.style),
                    ..span
                };
                return spans.into_iter().map(brighten).collect();
            }
            Paint::Whole(role) => theme.get(role),
            Paint::Fold => theme.get(StyleRole::Muted).italic(),
        };
        vec![Span::styled(self.text.to_string(), style)]
    }
}

pub fn lines(app: &App) -> Vec<PreviewLine<'_>> {
    let (preview, export) = (&app.preview, app.session.export());
    let plain = |text, paint| PreviewLine {
        text: clean(text),
        paint,
        label: None,
        is_marked: false,
    };
    match preview.shown {
        Shown::Outline => of_outline(&app.session.outline().lines, &preview.marked),
        Shown::Exact if export.target() == Target::UserDataBase64 => export
            .text
            .lines()
            .map(|line| plain(line, Paint::Whole(StyleRole::Base)))
            .collect(),
        Shown::Exact => export
            .text
            .split_terminator('\n')
            .map(|line| plain(line, Paint::Syntax))
            .collect(),
        Shown::Changes => preview
            .changes()
            .split_terminator('\n')
            .map(|line| plain(line, Paint::Whole(role_of_change(line))))
            .collect(),
    }
}

fn of_outline<'a>(outline: &'a [OutlineLine], marked: &[usize]) -> Vec<PreviewLine<'a>> {
    let (mut lines, mut labelled) = (Vec::with_capacity(outline.len()), None);
    for (number, line) in outline.iter().enumerate() {
        let (text, paint, label) = match line {
            OutlineLine::Frame(text) => (clean(text), Paint::Whole(StyleRole::Muted), None),
            OutlineLine::Folded {
                indent,
                purpose,
                count,
                ..
            } => {
                let text = format!("{:indent$}▹ {} ({count})", "", clean(purpose));
                (text.into(), Paint::Fold, None)
            }
            OutlineLine::Typed {
                text,
                key,
                line,
                is_decoded,
                ..
            } => {
                // A run of lines from one field is labelled once.
                let is_first = labelled != Some(key);
                let label = is_first.then(|| Caption {
                    text: label(key, *is_decoded),
                    is_needed: line.is_some() || *is_decoded,
                });
                (clean(text), Paint::Bright, label)
            }
        };
        labelled = if let OutlineLine::Typed { key, .. } = line {
            Some(key)
        } else {
            None
        };
        lines.push(PreviewLine {
            text,
            paint,
            label,
            is_marked: marked.binary_search(&number).is_ok(),
        });
    }
    lines
}

fn label(key: &KeyPath, is_decoded: bool) -> String {
    let name = Stage::holding(key).map_or_else(|| label_of(key), |stage| format!("your {stage}"));
    if is_decoded {
        format!("{name}, decoded")
    } else {
        name
    }
}

fn role_of_change(line: &str) -> StyleRole {
    match line.chars().next() {
        Some('+') => StyleRole::Success,
        Some('-') => StyleRole::Error,
        Some('@') => StyleRole::Muted,
        Some(' ') => StyleRole::Base,
        _ => StyleRole::Warning,
    }
}
