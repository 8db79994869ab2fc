//! Draws the lines of a page, wrapped to its width and scrolled to where the operator is.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::draw::{
    draw_lines, draw_scrollbar, highlighted, padded, printable, titled_rule, to_u16,
    with_side_margins, wrapped,
};
use super::wrap::WrappedLine;
use crate::tui::page::{PageLine, PageScroll};
use crate::tui::theme::{StyleRole, Theme};

/// Draws `lines` inside a pane, with a scrollbar on its border if they do not all fit.
pub fn draw(
    frame: &mut Frame,
    inner: Rect,
    theme: &Theme,
    lines: &[PageLine],
    scroll: &PageScroll,
) {
    let area = with_side_margins(inner);
    let height = usize::from(area.height);
    let max_top = top_of_last_page(theme, lines, area);
    let top = scroll.first_visible_line.get().min(max_top);

    let mut rows = Vec::new();
    let mut lines_in_sight = 0;
    for line in &lines[top..] {
        if rows.len() >= height {
            break;
        }
        rows.extend(rows_of(theme, line, area.width));
        lines_in_sight += 1;
    }
    scroll.first_visible_line.set(top);
    scroll.lines_in_sight.set(lines_in_sight);

    draw_lines(frame, area, rows);
    if max_top > 0 {
        // The page scrolls by lines and not by wrapped rows, so the scrollbar gets a length that
        // puts its thumb at the bottom when `top` is `max_top`.
        draw_scrollbar(frame, inner, top, max_top + height);
    }
}

/// Returns how far the page can scroll: the index of the first line from which the rest fits into
/// `area`.
fn top_of_last_page(theme: &Theme, lines: &[PageLine], area: Rect) -> usize {
    let mut row_count = 0;
    for (index, line) in lines.iter().enumerate().rev() {
        row_count += rows_of(theme, line, area.width).len();
        if row_count > area.height.into() {
            // The line at `index` no longer fits, so the last page starts below it. The very last
            // line is shown even if it alone is too tall.
            return (index + 1).min(lines.len() - 1);
        }
    }
    0
}

/// Returns all the rows of `lines`, for a text that is too short to need scrolling.
pub fn all_rows(theme: &Theme, lines: &[PageLine], width: u16) -> Vec<Line<'static>> {
    let rows = lines.iter().flat_map(|line| rows_of(theme, line, width));
    rows.collect()
}

/// Returns the screen rows that one line of a page takes at this `width`. Wrapped text is indented
/// to start below the end of its label.
fn rows_of(theme: &Theme, line: &PageLine, width: u16) -> Vec<Line<'static>> {
    match line {
        PageLine::Blank => vec![Line::default()],
        PageLine::Heading(title) => vec![titled_rule(theme, title, StyleRole::Title, width)],
        PageLine::Banner(text, role) => {
            let style = theme.get(*role).bold().reversed();
            vec![Line::styled(padded(&format!(" {text}"), width), style)]
        }
        PageLine::WrappedText {
            label,
            label_role,
            text,
            role,
        } => {
            let text_width = width.saturating_sub(to_u16(label.width()));
            let mut start = Span::styled(label.clone(), theme.get(*label_role));
            let mut rows = Vec::new();
            for row in wrapped(text, text_width, theme.get(*role)) {
                rows.push(start + Span::styled(row.to_string(), row.style));
                start = Span::raw(" ".repeat(label.width()));
            }
            rows
        }
        PageLine::Code(text, role) => rows_of_code(theme, &printable(text), *role, width),
    }
}

/// Wraps a line of code to `width`. It is drawn in the colour of `role`, or coloured by its syntax
/// if there is none.
fn rows_of_code(
    theme: &Theme,
    text: &str,
    role: Option<StyleRole>,
    width: u16,
) -> Vec<Line<'static>> {
    let spans = match role {
        Some(role) => vec![Span::styled(text.to_owned(), theme.get(role).not_bold())],
        None => highlighted(theme, text),
    };
    let wrapped_line = WrappedLine::new(text, width.into(), 0);

    (0..wrapped_line.rows.len())
        .map(|row_index| wrapped_line.row(row_index, &spans, theme.get(StyleRole::Muted)))
        .collect()
}
