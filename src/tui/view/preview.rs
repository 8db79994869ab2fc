//! Draws the preview pane, which shows the export with its target and its size.

use std::borrow::Cow;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::draw::{
    Focus, draw_lines, draw_pane, draw_scrollbar, highlighted, pane, printable, titled_rule,
    to_u16, truncated, with_side_margins, wrapped,
};
use super::page;
use super::wrap::WrappedLine;
use crate::eks::USER_DATA_LIMIT;
use crate::export::Export;
use crate::finding::Rule;
use crate::tui::action::Action;
use crate::tui::app::App;
use crate::tui::hits::ClickTarget;
use crate::tui::preview::{LineColouring, PreviewLine, PreviewMode};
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
    if app.preview.mode == PreviewMode::Changes {
        page::draw(
            frame,
            inner,
            &app.theme,
            app.preview.changes(),
            &app.preview.changes_scroll,
        );
        return;
    }

    let mut lines = app.preview.lines(&app.session);
    for line in &mut lines {
        // `printable` returns a new string only for a line that may have control characters.
        if let Cow::Owned(safe_text) = printable(&line.text) {
            line.text = safe_text.into();
        }
    }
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
    draw_scrolled_lines(frame, inner, app, &lines);
}

/// Wraps the preview's `lines` to the pane's `inner` area, scrolls to the line that has to be in
/// sight, and draws the visible rows.
fn draw_scrolled_lines(frame: &mut Frame, inner: Rect, app: &App, lines: &[PreviewLine]) {
    // The focus mark takes a column on the left, and a margin takes one on the right.
    let width = usize::from(inner.width.saturating_sub(2));
    let height = usize::from(inner.height);
    let wrapped_lines: Vec<_> = lines
        .iter()
        .map(|line| match line.colouring {
            // These are cut off and never wrap, so an empty line stands in for their one row.
            LineColouring::ScriptTitle | LineColouring::FoldCaption => {
                WrappedLine::new("", width, 0)
            }
            _ => WrappedLine::new(&line.text, width, width_kept_for_label(line, width)),
        })
        .collect();

    let total_rows = rows_above(&wrapped_lines, lines.len());
    let rows_to_reveal = app.preview.index_to_reveal(lines).map(|line_index| {
        rows_above(&wrapped_lines, line_index)..rows_above(&wrapped_lines, line_index + 1)
    });
    let top = app
        .preview
        .update_scroll(rows_to_reveal, total_rows, height);

    let rows = visible_rows(&app.theme, lines, &wrapped_lines, top, width, height);
    for (area, (line_index, row)) in inner.rows().zip(rows) {
        draw_row(frame, area, app, line_index, row);
    }
    if total_rows > height {
        draw_scrollbar(frame, inner, top, total_rows);
    }
}

/// Draws one row of the line at `line_index`, with the cursor and the searched words marked.
fn draw_row(frame: &mut Frame, area: Rect, app: &App, line_index: usize, row: Line<'static>) {
    app.click_map
        .add(area, ClickTarget::PreviewLine(line_index));
    let row_text = row.to_string();

    if app.shows_preview_alone && line_index == app.preview.cursor {
        // The pointer replaces the row's first character, which is the focus mark or a space.
        let text = format!("▸{}", row_text.chars().skip(1).collect::<String>());
        frame.render_widget(Line::styled(text, app.theme.get(StyleRole::Selected)), area);
    } else {
        draw_lines(frame, area, [row]);
    }
    underline_search_matches(frame, area, app, &row_text);
}

/// Underlines each match of the preview's search in `row_text`, which is already drawn in `area`.
fn underline_search_matches(frame: &mut Frame, area: Rect, app: &App, row_text: &str) {
    let words = &app.preview.searched_words;
    if words.is_empty() {
        return;
    }

    let searched_text = row_text.to_ascii_lowercase();
    for (offset, found) in searched_text.match_indices(words) {
        let x = area.x + to_u16(searched_text[..offset].width());
        let match_area = Rect::new(x, area.y, to_u16(found.width()), 1).intersection(area);
        let style = app
            .theme
            .get(StyleRole::Warning)
            .not_dim()
            .bold()
            .underlined();
        frame.buffer_mut().set_style(match_area, style);
    }
}

/// Returns a line's text in its colours. The operator's text is bold, and what is around it is dim.
fn coloured(theme: &Theme, line: &PreviewLine) -> Vec<Span<'static>> {
    let bright = theme.get(StyleRole::Title);
    let muted = theme.get(StyleRole::Muted);
    let text = &line.text;

    match line.colouring {
        LineColouring::TypedCode => coloured_by_syntax(theme, text, bright),
        LineColouring::TypedText => in_one_style(text, bright.patch(theme.get(StyleRole::String))),
        LineColouring::Scaffolding => coloured_by_syntax(theme, text, muted),
        LineColouring::Code => coloured_by_syntax(theme, text, Style::new()),
        LineColouring::Text => in_one_style(text, Style::new()),
        LineColouring::FoldCaption | LineColouring::ScriptTitle => {
            in_one_style(text, muted.italic())
        }
    }
}

/// Colours a line of code by its syntax, on top of `base_style`.
fn coloured_by_syntax(theme: &Theme, text: &str, base_style: Style) -> Vec<Span<'static>> {
    let mut spans = highlighted(theme, text);
    for span in &mut spans {
        span.style = base_style.patch(span.style);
    }
    spans
}

fn in_one_style(text: &str, style: Style) -> Vec<Span<'static>> {
    vec![Span::styled(text.to_owned(), style)]
}

/// Counts the rows that the lines before `line_index` take.
fn rows_above(wrapped_lines: &[WrappedLine], line_index: usize) -> usize {
    wrapped_lines
        .iter()
        .take(line_index)
        .map(|line| line.rows.len())
        .sum()
}

/// Builds the screen rows of the preview that are in sight: at most `height` rows, after the first
/// `top` rows. Each is paired with the index of its line, since a wrapped line has several rows.
fn visible_rows(
    theme: &Theme,
    lines: &[PreviewLine],
    wrapped_lines: &[WrappedLine],
    top: usize,
    width: usize,
    height: usize,
) -> Vec<(usize, Line<'static>)> {
    let mut rows = Vec::with_capacity(height);
    let mut rows_to_skip = top;

    for (line_index, (line, wrapped_line)) in lines.iter().zip(wrapped_lines).enumerate() {
        let row_count = wrapped_line.rows.len();
        let skipped_count = rows_to_skip.min(row_count);
        rows_to_skip -= skipped_count;

        let free_rows = height - rows.len();
        let shown_count = (row_count - skipped_count).min(free_rows);
        // Only the lines in sight are coloured.
        if shown_count == 0 {
            continue;
        }

        let spans = coloured(theme, line);
        for row_index in skipped_count..skipped_count + shown_count {
            let text = text_of_row(theme, line, wrapped_line, &spans, row_index, width);
            let row = with_mark_and_label(theme, line, text, row_index, width);
            rows.push((line_index, row));
        }
    }
    rows
}

/// Returns the text of one screen row of a preview `line`, whose whole text in colour is `spans`. A
/// script's title and the caption of a folded section never wrap, and are cut off at `width`.
fn text_of_row(
    theme: &Theme,
    line: &PreviewLine,
    wrapped_line: &WrappedLine,
    spans: &[Span],
    row_index: usize,
    width: usize,
) -> Line<'static> {
    let width = to_u16(width);
    match line.colouring {
        LineColouring::ScriptTitle => titled_rule(theme, &line.text, StyleRole::Accent, width),
        LineColouring::FoldCaption => {
            Span::styled(truncated(&line.text, width), spans[0].style).into()
        }
        _ => wrapped_line.row(row_index, spans, theme.get(StyleRole::Muted)),
    }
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
    let mark = if line.is_from_focused_field {
        FOCUS_MARK
    } else {
        " "
    };

    let mut row = Line::from(Span::styled(mark, theme.get(StyleRole::Accent)));
    row.extend(text);
    if row_index == 0
        && let Some(label) = right_aligned_label(theme, line, text_width, width)
    {
        row.push_span(label);
    }
    row
}

/// Returns the label that names the field from which a preview `line` comes, with enough spaces
/// before it to align it on the right. The row is `width` columns wide, and its text takes
/// `text_width` of them. Returns `None` if the line has no label, or if the label does not fit.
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

    // The label stands out if its field has the focus, or if it is one that must not be missed,
    // such as "decoded".
    let role = if line.is_from_focused_field || label.is_required {
        StyleRole::Accent
    } else {
        StyleRole::Muted
    };
    let gap = " ".repeat(right_edge - used_width);
    Some(Span::styled(gap + &label.text, theme.get(role).not_bold()))
}

/// Returns the columns that the first row of `line` leaves free for its label, by wrapping earlier.
/// Only a required label, such as one that says "decoded", gets any, and only if it takes no more
/// than half of the `width`. Any other label is shown only if it happens to fit.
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

/// Draws the preview's border, with its title, the size meter and the button that switches its
/// mode. Returns the area inside the border.
fn draw_border(frame: &mut Frame, area: Rect, app: &App) -> Rect {
    let theme = &app.theme;
    app.click_map.add(area, ClickTarget::Preview);

    let title = border_title(app);
    let mut border = pane(theme, &title, Focus::here_if(app.shows_preview_alone))
        .title_bottom(size_meter(theme, app.session.export()).into_right_aligned_line());

    // The button is left out if it would touch the title. Each lies one column from its corner, and
    // the title has a space on both sides.
    let (action, button) = mode_button(app);
    let button_start = area.width.saturating_sub(to_u16(button.width() + 1));
    let title_end = to_u16(title.width() + 3);
    if button_start > title_end {
        let button_area = Rect::new(area.x + button_start, area.y, to_u16(button.width()), 1);
        app.click_map.add(button_area, ClickTarget::Action(action));
        border = border.title(button.right_aligned());
    }
    draw_pane(frame, area, border)
}

/// Returns the title of the preview's pane, which names its mode and what it shows, such as
/// "Preview · eksctl".
fn border_title(app: &App) -> String {
    let name = match app.preview.mode {
        PreviewMode::Outline => "Preview",
        PreviewMode::Exact => "Exact text",
        PreviewMode::Changes => "Changes",
    };
    // A group that is edited in its own file gets only the operator's changes, so that file will
    // not look like the preview.
    let differs_from_the_file =
        app.session.group_in_place().is_some() && app.preview.mode != PreviewMode::Changes;
    let subject = if differs_from_the_file {
        "the group's user data"
    } else if app.session.is_a_base() {
        "what this base adds"
    } else {
        app.session.export().target().label()
    };
    format!("{name} · {subject}")
}

/// Returns the action that switches the preview to its most useful other mode, and the text of the
/// button for that action.
fn mode_button(app: &App) -> (Action, Line<'static>) {
    let edits_a_groups_file = app.session.group_in_place().is_some();
    let (action, button_label) = match app.preview.mode {
        PreviewMode::Outline if edits_a_groups_file => (Action::Diff, "diff of your file"),
        PreviewMode::Outline => (Action::ExactText, "exact text"),
        PreviewMode::Exact => (Action::ExactText, "folded"),
        PreviewMode::Changes => (Action::Diff, "preview"),
    };

    let key = format!(" {}", app.key_for(action));
    let label = format!(" {button_label} ");
    let button = Span::styled(key, app.theme.on_border(StyleRole::Accent))
        + Span::styled(label, app.theme.on_border(StyleRole::Muted));
    (action, button)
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
