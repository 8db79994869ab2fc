//! Draws the preview pane, which shows the export with its target and its size.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Scrollbar, ScrollbarOrientation, ScrollbarState};
use unicode_width::UnicodeWidthStr;

use super::draw::{Focus, draw_lines, draw_pane, pane, to_u16, with_side_margins, wrapped};
use super::outline::{self, PreviewLine};
use super::wrap::WrappedLine;
use crate::eks::USER_DATA_LIMIT;
use crate::export::Export;
use crate::finding::Rule;
use crate::tui::action::Action;
use crate::tui::app::App;
use crate::tui::hits::ClickTarget;
use crate::tui::preview::PreviewMode;
use crate::tui::theme::{StyleRole, Theme};
use crate::tui::vocabulary::WordedFinding;

/// This mark is drawn beside the lines that come from the focused field.
const FOCUS_MARK: &str = "▌";
/// At least this many columns lie between a line and its label.
const LABEL_GAP: usize = 2;
/// Labels end at this column. At the edge of a wider pane they would be too far from their lines.
const LABELS_END: usize = 78;

/// Draws the preview pane, with its lines wrapped and scrolled to the focused field.
pub fn draw(frame: &mut Frame, area: Rect, app: &App) {
    let inner = draw_border(frame, area, app);

    let lines = outline::lines(app);
    if lines.is_empty() {
        let text_area = with_side_margins(inner);
        let style = app.theme.get(StyleRole::Muted);
        draw_lines(
            frame,
            text_area,
            wrapped(&why_empty(app), text_area.width, style),
        );
        return;
    }

    let width = usize::from(inner.width.saturating_sub(2));
    let height = usize::from(inner.height);
    let wrapped_lines: Vec<_> = lines
        .iter()
        .map(|line| WrappedLine::new(&line.text, width, width_kept_for_label(line, width)))
        .collect();

    let total_rows = rows_above(&wrapped_lines, lines.len());
    let rows_to_reveal = app.preview.line_to_reveal.map(|line_index| {
        rows_above(&wrapped_lines, line_index)..rows_above(&wrapped_lines, line_index + 1)
    });
    let top = app
        .preview
        .update_scroll(rows_to_reveal, total_rows, height);

    let rows = visible_rows(&app.theme, &lines, &wrapped_lines, top, width, height);
    draw_lines(frame, inner, rows);
    if total_rows > height {
        draw_scrollbar(frame, inner, top, total_rows);
    }
}

/// Counts the rows that the lines before `line_index` take.
fn rows_above(wrapped_lines: &[WrappedLine], line_index: usize) -> usize {
    wrapped_lines
        .iter()
        .take(line_index)
        .map(|line| line.rows.len())
        .sum()
}

/// Builds at most `height` rows of the preview, starting at the row `top`.
fn visible_rows(
    theme: &Theme,
    lines: &[PreviewLine],
    wrapped_lines: &[WrappedLine],
    top: usize,
    width: usize,
    height: usize,
) -> Vec<Line<'static>> {
    let mut rows = Vec::with_capacity(height);
    let mut rows_to_skip = top;

    for (line, wrapped_line) in lines.iter().zip(wrapped_lines) {
        let row_count = wrapped_line.rows.len();
        let first_row = rows_to_skip.min(row_count);
        rows_to_skip -= first_row;

        // Only the lines in sight are coloured.
        let free_rows = height - rows.len();
        let rows_in_sight = first_row..row_count.min(first_row + free_rows);
        if rows_in_sight.is_empty() {
            continue;
        }

        let spans = line.spans(theme);
        for row_index in rows_in_sight {
            let text = wrapped_line.row(row_index, &spans, theme.get(StyleRole::Muted));
            rows.push(with_mark_and_label(theme, line, text, row_index, width));
        }
    }
    rows
}

/// Decorates one screen row of a wrapped preview `line`. A `▌` goes before `text` if the line comes
/// from the focused field, and the field's label goes after it on the first row.
fn with_mark_and_label(
    theme: &Theme,
    line: &PreviewLine,
    text: Line<'static>,
    row_index: usize,
    width: usize,
) -> Line<'static> {
    let text_width = text.width();
    let mark = if line.is_marked { FOCUS_MARK } else { " " };

    let mut row = Line::from(Span::styled(mark, theme.get(StyleRole::Accent)));
    row.extend(text);
    if row_index == 0
        && let Some(label) = right_aligned_label(theme, line, text_width, width)
    {
        row.push_span(label);
    }
    row
}

/// Returns the line's label, after enough spaces to push it to the right of a row whose text takes
/// `text_width` columns. Returns `None` if the line has no label, or if the label does not fit.
fn right_aligned_label(
    theme: &Theme,
    line: &PreviewLine,
    text_width: usize,
    width: usize,
) -> Option<Span<'static>> {
    let label = line.label.as_ref()?;
    let used_width = text_width + label.text.width();
    // Labels line up at `LABELS_END`, unless the text is too long to leave room there.
    let right_edge = if used_width + LABEL_GAP <= LABELS_END {
        width.min(LABELS_END)
    } else {
        width
    };
    if used_width + LABEL_GAP > right_edge {
        return None;
    }

    let role = if line.is_marked || label.is_required {
        StyleRole::Accent
    } else {
        StyleRole::Muted
    };
    let gap = " ".repeat(right_edge - used_width);
    Some(Span::styled(gap + &label.text, theme.get(role).not_bold()))
}

/// Returns the columns that the first row of `line` leaves free for its label. Only a required label
/// gets any, and only if it takes no more than half of the `width`.
fn width_kept_for_label(line: &PreviewLine, width: usize) -> usize {
    let Some(label) = &line.label else {
        return 0;
    };
    let label_width = label.text.width() + LABEL_GAP;
    if label.is_required && label_width <= width / 2 {
        label_width
    } else {
        0
    }
}

/// Draws a scrollbar on the border to the right of `inner`, for `total_rows` rows of content that
/// are scrolled down by `top`.
fn draw_scrollbar(frame: &mut Frame, inner: Rect, top: usize, total_rows: usize) {
    let height = usize::from(inner.height);
    let scrollbar = Scrollbar::new(ScrollbarOrientation::VerticalRight)
        .begin_symbol(None)
        .end_symbol(None)
        .track_symbol(None)
        .thumb_symbol("┃");
    let mut state = ScrollbarState::new(total_rows - height + 1)
        .position(top)
        .viewport_content_length(height);

    let right_border = Rect {
        x: inner.right(),
        width: 1,
        ..inner
    };
    frame.render_stateful_widget(scrollbar, right_border, &mut state);
}

/// Draws the preview's border, with its title, the size meter and the button that switches its
/// mode. Returns the area inside the border.
fn draw_border(frame: &mut Frame, area: Rect, app: &App) -> Rect {
    let theme = &app.theme;
    let export = app.session.export();
    app.hits.add(area, ClickTarget::Preview);

    let name = match app.preview.mode {
        PreviewMode::Outline => "Preview",
        PreviewMode::Exact => "Exact text",
        PreviewMode::Changes => "Changes",
    };
    // The file is not written like this, since only the operator's changes go into it.
    let is_only_a_model =
        app.session.group_in_place().is_some() && app.preview.mode != PreviewMode::Changes;
    let subject = if is_only_a_model {
        "the group as an export"
    } else {
        export.target().label()
    };
    let title = format!("{name} · {subject}");
    let mut border = pane(theme, &title, Focus::here_if(app.shows_preview_alone))
        .title_bottom(size_meter(theme, export).into_right_aligned_line());

    let (action, button_label) = match app.preview.mode {
        PreviewMode::Outline => (Action::ExactText, "exact text"),
        PreviewMode::Exact => (Action::ExactText, "folded"),
        PreviewMode::Changes => (Action::Diff, "preview"),
    };
    let button = Span::styled(
        format!(" {}", app.key_for(action)),
        theme.on_border(StyleRole::Accent),
    ) + Span::styled(
        format!(" {button_label} "),
        theme.on_border(StyleRole::Muted),
    );

    // The button is left out if it would touch the title.
    let button_start = area.width.saturating_sub(to_u16(button.width() + 1));
    let title_end = to_u16(title.width() + 3);
    if button_start > title_end {
        let button_area = Rect::new(area.x + button_start, area.y, to_u16(button.width()), 1);
        app.hits.add(button_area, ClickTarget::Action(action));
        border = border.title(button.right_aligned());
    }
    draw_pane(frame, area, border)
}

/// Returns the text to show in an empty preview: the error that prevented the export, or else that
/// no user data is needed yet.
fn why_empty(app: &App) -> String {
    if let Some(finding) = app.session.export().findings.first()
        && finding.is_error()
    {
        let worded = WordedFinding::new(finding, app.keys_now());
        return format!(
            "There is no export to show: {}.\n{}",
            worded.message,
            worded.advice()
        );
    }
    "No user data is needed yet. What you add in the next steps appears here.".to_owned()
}

/// Builds the bar that shows how much of EC2's limit on user data the export uses.
fn size_meter(theme: &Theme, export: &Export) -> Span<'static> {
    const BAR_WIDTH: usize = 8;
    let bytes = export.size.bytes;
    let filled_width = (bytes * BAR_WIDTH).div_ceil(USER_DATA_LIMIT).min(BAR_WIDTH);
    let bar = "■".repeat(filled_width) + &"·".repeat(BAR_WIDTH - filled_width);

    let size_finding = export
        .findings
        .iter()
        .find(|finding| finding.rule == Rule::TooLarge);
    let role = match size_finding {
        Some(finding) if finding.is_error() => StyleRole::Error,
        Some(_) => StyleRole::Warning,
        None => StyleRole::Muted,
    };

    let estimate_mark = if export.size.is_estimate { "~" } else { "" };
    let kilobytes = bytes as f64 / 1024.0;
    let text = format!(" {bar} {estimate_mark}{kilobytes:.1} of 16 KB ");
    Span::styled(text, theme.on_border(role))
}
