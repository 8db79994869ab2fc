//! The preview pane: the export, its target and its size.

use ratatui::Frame;
use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Scrollbar, ScrollbarOrientation, ScrollbarState};
use unicode_width::UnicodeWidthStr;

use super::draw::{Focus, cells, pane, put_lines, put_pane, wrapped};
use super::outline::{self, PreviewLine};
use super::wrap::Wrapped;
use crate::eks::USER_DATA_LIMIT;
use crate::export::Export;
use crate::finding::Rule;
use crate::tui::action::Action;
use crate::tui::app::App;
use crate::tui::hits::ClickTarget;
use crate::tui::preview::Shown;
use crate::tui::theme::{StyleRole, Theme};
use crate::tui::vocabulary::Worded;

/// Stands beside the lines that the focused field made.
const MARK: &str = "▌";
/// The columns between a line and its label.
const GAP: usize = 2;
/// In a wider pane, a label at the edge would be too far from its line.
const LABELS_END: usize = 78;

pub fn view(frame: &mut Frame, area: Rect, app: &App) {
    let inner = frame_around(frame, area, app);
    let lines = outline::lines(app);
    if lines.is_empty() {
        let inner = inner.inner(Margin::new(1, 0));
        return put_lines(
            frame,
            inner,
            wrapped(
                &why_empty(app),
                inner.width,
                app.theme.get(StyleRole::Muted),
            ),
        );
    }

    let (width, height) = (
        usize::from(inner.width.saturating_sub(2)),
        usize::from(inner.height),
    );
    let wrapped: Vec<_> = lines
        .iter()
        .map(|line| Wrapped::new(&line.text, width, reserved(line, width)))
        .collect();
    let rows_before = |line: usize| wrapped.iter().take(line).map(|line| line.rows.len()).sum();
    let total = rows_before(lines.len());
    let wanted = app
        .preview
        .wanted
        .map(|line| rows_before(line)..rows_before(line + 1));
    let top = app.preview.scroll_to(wanted, total, height);

    let (mut rows, mut skipped) = (Vec::with_capacity(height), 0);
    for (line, wrapped) in lines.iter().zip(&wrapped) {
        let first = (top - skipped).min(wrapped.rows.len());
        skipped += first;
        let shown = first..wrapped.rows.len().min(first + height - rows.len());
        if !shown.is_empty() {
            let spans = line.spans(&app.theme);
            rows.extend(shown.map(|number| {
                row(
                    &app.theme,
                    line,
                    wrapped.row(number, &spans, app.theme.get(StyleRole::Muted)),
                    number,
                    width,
                )
            }));
        }
    }
    put_lines(frame, inner, rows);
    if total > height {
        let bar = Scrollbar::new(ScrollbarOrientation::VerticalRight)
            .begin_symbol(None)
            .end_symbol(None)
            .track_symbol(None)
            .thumb_symbol("┃");
        let mut state = ScrollbarState::new(total - height + 1)
            .position(top)
            .viewport_content_length(height);
        frame.render_stateful_widget(
            bar,
            Rect {
                x: inner.right(),
                width: 1,
                ..inner
            },
            &mut state,
        );
    }
}

/// Returns the room inside it.
fn frame_around(frame: &mut Frame, area: Rect, app: &App) -> Rect {
    let (theme, export) = (&app.theme, app.session.export());
    let (name, action, other) = match app.preview.shown {
        Shown::Outline => ("Preview", Action::ExactText, "exact text"),
        Shown::Exact => ("Exact text", Action::ExactText, "folded"),
        Shown::Changes => ("Changes", Action::Diff, "preview"),
    };
    let title = format!("{name} · {}", export.target().label());
    let mut block = pane(theme, &title, Focus::here_if(app.shows_preview_alone))
        .title_bottom(meter(theme, export).into_right_aligned_line());
    app.hits.add(area, ClickTarget::Preview);
    let switch = Span::styled(
        format!(" {}", app.key(action)),
        theme.on_border(StyleRole::Accent),
    ) + Span::styled(format!(" {other} "), theme.on_border(StyleRole::Muted));
    if let Some(x) = area
        .width
        .checked_sub(cells(switch.width() + 1))
        .filter(|x| *x > cells(title.width() + 3))
    {
        let button = Rect {
            x: area.x + x,
            width: cells(switch.width()),
            height: 1,
            ..area
        };
        app.hits.add(button, ClickTarget::Action(action));
        block = block.title(switch.right_aligned());
    }
    put_pane(frame, area, block)
}

fn why_empty(app: &App) -> String {
    match app
        .session
        .export()
        .findings
        .first()
        .filter(|finding| finding.is_error())
    {
        Some(error) => {
            let worded = Worded::new(error, app.keys_now());
            format!("Nothing to show: {}.\n{}", worded.message, worded.advice())
        }
        None => {
            "No user data is needed yet. What you add in the next steps appears here.".to_owned()
        }
    }
}

/// The columns that the line leaves to its label.
fn reserved(line: &PreviewLine, width: usize) -> usize {
    let needed = line.label.as_ref().filter(|label| label.is_needed);
    needed
        .map(|label| label.text.width() + GAP)
        .filter(|taken| *taken <= width / 2)
        .unwrap_or(0)
}

/// The row with the mark of the focus before it, and the label after it if it is the first.
fn row(
    theme: &Theme,
    line: &PreviewLine,
    text: Line<'static>,
    number: usize,
    width: usize,
) -> Line<'static> {
    let label = line
        .label
        .as_ref()
        .filter(|_| number == 0)
        .and_then(|label| {
            let taken = text.width() + label.text.width();
            let edge = if taken + GAP <= LABELS_END {
                width.min(LABELS_END)
            } else {
                width
            };
            let gap = edge.checked_sub(taken).filter(|gap| *gap >= GAP)?;
            let role = if line.is_marked || label.is_needed {
                StyleRole::Accent
            } else {
                StyleRole::Muted
            };
            Some(Span::styled(
                " ".repeat(gap) + &label.text,
                theme.get(role).not_bold(),
            ))
        });
    let mark = Span::styled(
        if line.is_marked { MARK } else { " " },
        theme.get(StyleRole::Accent),
    );
    [mark].into_iter().chain(text).chain(label).collect()
}

fn meter(theme: &Theme, export: &Export) -> Span<'static> {
    const CELLS: usize = 8;
    let bytes = export.size.bytes;
    let filled = (bytes * CELLS).div_ceil(USER_DATA_LIMIT).min(CELLS);
    let role = match export
        .findings
        .iter()
        .find(|finding| finding.rule == Rule::TooLarge)
    {
        Some(finding) if finding.is_error() => StyleRole::Error,
        Some(_) => StyleRole::Warning,
        None => StyleRole::Muted,
    };
    let about = if export.size.is_estimate { "~" } else { "" };
    let text = format!(
        " {}{} {about}{:.1} of 16 KB ",
        "■".repeat(filled),
        "·".repeat(CELLS - filled),
        bytes as f64 / 1024.0
    );
    Span::styled(text, theme.on_border(role))
}
