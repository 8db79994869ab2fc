//! Every panel draws its panes and its lines of text with these helpers.

use std::borrow::Cow;

use ratatui::Frame;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Scrollbar, ScrollbarOrientation, ScrollbarState};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::syntax::{highlight, text};
use crate::tui::theme::{StyleRole, Theme};

/// A pane's border takes this many rows, and this many columns.
pub const BORDER_SIZE: u16 = 2;
/// A pane's border and the margins inside it take this many columns.
pub const BORDER_AND_MARGINS_WIDTH: u16 = 4;

/// [`with_leading_symbol`] indents text by this many columns, for a symbol and a space.
pub const SYMBOL_INDENT: u16 = 2;

/// Says whether a pane has the focus.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Focus {
    Here,
    Elsewhere,
}

impl Focus {
    pub fn here_if(has_focus: bool) -> Self {
        if has_focus {
            Self::Here
        } else {
            Self::Elsewhere
        }
    }
}

/// Builds the border and the title of a pane. Both are highlighted while the pane has the focus.
pub fn pane(theme: &Theme, title: &str, focus: Focus) -> Block<'static> {
    let (border_role, title_role) = match focus {
        Focus::Here => (StyleRole::Accent, StyleRole::Accent),
        Focus::Elsewhere => (StyleRole::Border, StyleRole::Title),
    };
    let title = format!(" {} ", printable(title));

    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(theme.get(border_role).not_bold())
        .title(Span::styled(title, theme.on_border(title_role)))
}

/// Draws the border of a pane, and returns the area inside it.
pub fn draw_pane(frame: &mut Frame, area: Rect, pane: Block) -> Rect {
    let inner = pane.inner(area);
    frame.render_widget(pane, area);
    inner
}

/// Draws one line in each row of `area`. Lines that do not fit are never pulled from the iterator.
pub fn draw_lines<'a>(frame: &mut Frame, area: Rect, lines: impl IntoIterator<Item = Line<'a>>) {
    let visible_area = area.intersection(frame.area());
    for (row, line) in visible_area.rows().zip(lines) {
        frame.buffer_mut().set_line(row.x, row.y, &line, row.width);
    }
}

/// Draws a scrollbar on the border to the right of `inner`, for `total_rows` rows of content that
/// are scrolled down by `top`.
pub fn draw_scrollbar(frame: &mut Frame, inner: Rect, top: usize, total_rows: usize) {
    let height = usize::from(inner.height);
    let scrollbar = Scrollbar::new(ScrollbarOrientation::VerticalRight)
        .begin_symbol(None)
        .end_symbol(None)
        .track_symbol(None)
        .thumb_symbol("┃");
    let scroll_position_count = total_rows - height + 1;
    let mut state = ScrollbarState::new(scroll_position_count)
        .position(top)
        .viewport_content_length(height);

    let right_border = Rect {
        x: inner.right(),
        width: 1,
        ..inner
    };
    frame.render_stateful_widget(scrollbar, right_border, &mut state);
}

/// Builds a horizontal line of `width` columns with a title near its start: `── Diff ────────`.
pub fn titled_rule(theme: &Theme, title: &str, role: StyleRole, width: u16) -> Line<'static> {
    let rule_style = theme.get(StyleRole::Border);
    let start = "──";
    // The two dashes at the start and a space on each side of the title take four columns.
    let title = format!(" {} ", truncated(title, width.saturating_sub(4)));
    let rest = "─".repeat(usize::from(width).saturating_sub(start.width() + title.width()));

    Span::styled(start, rule_style)
        + Span::styled(title, theme.get(role))
        + Span::styled(rest, rule_style)
}

/// Returns `area` without its first and its last column.
pub fn with_side_margins(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

/// Converts a count of rows or columns to the `u16` that ratatui uses, saturating at its maximum.
pub fn to_u16(count: usize) -> u16 {
    u16::try_from(count).unwrap_or(u16::MAX)
}

/// Makes text safe to draw on one line, by replacing tabs, line breaks and other control characters
/// that the terminal would interpret.
pub fn printable(line: &str) -> Cow<'_, str> {
    let is_plain_ascii = line.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    if is_plain_ascii {
        return line.into();
    }
    text::printable(line)
        .replace('\t', "    ")
        .replace('\n', " ")
        .into()
}

/// Colours a line of a script or of an export by its syntax.
pub fn highlighted(theme: &Theme, line: &str) -> Vec<Span<'static>> {
    highlight::tokenise_line(line)
        .into_iter()
        .map(|(token, piece)| Span::styled(piece.to_owned(), theme.token_style(token)))
        .collect()
}

/// Puts `text` on one line, and cuts it off with an ellipsis if it is wider than `width` columns.
pub fn truncated(text: &str, width: u16) -> String {
    let text = printable(text);
    if text.width() <= width.into() {
        return text.into_owned();
    }

    // The ellipsis takes one column.
    let mut columns_left = usize::from(width).saturating_sub(1);
    let mut shortened = String::new();
    for character in text.chars() {
        let character_width = character.width().unwrap_or(0);
        if character_width > columns_left {
            break;
        }
        columns_left -= character_width;
        shortened.push(character);
    }
    shortened.push('…');
    shortened
}

/// Cuts the start of a path off if it is wider than `width` columns, since its end says the most.
pub fn truncated_at_start(path: &str, width: u16) -> String {
    let backwards: String = printable(path).chars().rev().collect();
    truncated(&backwards, width).chars().rev().collect()
}

/// Cuts `text` off, or fills it up with spaces, so that it takes exactly `width` columns.
pub fn padded(text: &str, width: u16) -> String {
    let text = truncated(text, width);
    let gap = usize::from(width).saturating_sub(text.width());
    text + &" ".repeat(gap)
}

pub fn indented(spaces: usize, lines: Vec<Line<'static>>) -> impl Iterator<Item = Line<'static>> {
    lines.into_iter().map(move |mut line| {
        line.spans.insert(0, Span::raw(" ".repeat(spaces)));
        line
    })
}

/// Breaks `text` into lines of at most `width` columns. Its existing line breaks are kept.
pub fn wrapped(text: &str, width: u16, style: Style) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for paragraph in text.lines() {
        for line in text::wrap(&printable(paragraph), width.into()) {
            lines.push(Line::styled(truncated(&line, width), style));
        }
    }
    lines
}

/// Cuts `lines` down to `max_lines`, keeping at least one. The overflow is joined onto the last
/// line, which ends in an ellipsis if it is then wider than `width`.
pub fn limit_lines(
    max_lines: usize,
    mut lines: Vec<Line<'static>>,
    width: u16,
) -> Vec<Line<'static>> {
    let max_lines = max_lines.max(1);
    if lines.len() > max_lines {
        let overflow = lines.split_off(max_lines - 1);
        let last_line = truncated(&text::join(&overflow, " "), width);
        lines.push(Line::styled(last_line, overflow[0].style));
    }
    lines
}

/// Puts `symbol` before the first line, and indents the other lines to match.
pub fn with_leading_symbol(symbol: &'static str, lines: Vec<Line<'static>>) -> Vec<Line<'static>> {
    let mut lines: Vec<_> = indented(SYMBOL_INDENT.into(), lines).collect();
    if let Some(first_line) = lines.first_mut() {
        // The symbol takes the place of the indent.
        first_line.spans[0] = Span::raw(format!("{symbol} "));
    }
    lines
}
