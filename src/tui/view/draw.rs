//! What every panel draws with: panes, and lines of text.

use std::borrow::Cow;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::syntax::{highlight, text};
use crate::tui::theme::{StyleRole, Theme};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Focus {
    Here,
    Elsewhere,
}

impl Focus {
    pub fn here_if(is_here: bool) -> Self {
        if is_here { Self::Here } else { Self::Elsewhere }
    }
}

pub fn pane(theme: &Theme, title: &str, focus: Focus) -> Block<'static> {
    let (border, heading) = match focus {
        Focus::Here => (StyleRole::Accent, StyleRole::Accent),
        Focus::Elsewhere => (StyleRole::Border, StyleRole::Title),
    };
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(theme.get(border).not_bold())
        .title(Span::styled(
            format!(" {} ", clean(title)),
            theme.on_border(heading),
        ))
}

/// Draws the pane, and returns the room inside it.
pub fn put_pane(frame: &mut Frame, area: Rect, pane: Block) -> Rect {
    let inner = pane.inner(area);
    frame.render_widget(pane, area);
    inner
}

/// Draws one line in each row, and takes no more lines than there are rows.
pub fn put_lines<'a>(frame: &mut Frame, area: Rect, lines: impl IntoIterator<Item = Line<'a>>) {
    for (row, line) in area.intersection(frame.area()).rows().zip(lines) {
        frame.buffer_mut().set_line(row.x, row.y, &line, row.width);
    }
}

/// A count of rows or columns, as the terminal library takes it.
pub fn cells(count: usize) -> u16 {
    u16::try_from(count).unwrap_or(u16::MAX)
}

/// The line with its control characters replaced, so that the terminal does not obey them.
pub fn clean(line: &str) -> Cow<'_, str> {
    if line.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return line.into();
    }
    text::printable(line)
        .replace('\t', "    ")
        .replace('\n', " ")
        .into()
}

/// A line of a script or of an export, in colours.
pub fn highlighted(theme: &Theme, line: &str) -> Vec<Span<'static>> {
    let pieces = highlight::line(line).into_iter();
    pieces
        .map(|(token, piece)| Span::styled(piece.to_owned(), theme.of_token(token)))
        .collect()
}

/// `text` on one line, with an ellipsis if it does not fit.
pub fn fitted(text: &str, width: u16) -> String {
    let text = clean(text);
    if text.width() <= width.into() {
        return text.into_owned();
    }
    let mut room = usize::from(width).saturating_sub(1);
    let fits = |character: &char| {
        room.checked_sub(character.width().unwrap_or(0))
            .map(|left| room = left)
            .is_some()
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// `text` in exactly `width` columns.
pub fn padded(text: &str, width: u16) -> String {
    let text = fitted(text, width);
    let gap = usize::from(width).saturating_sub(text.width());
    text + &" ".repeat(gap)
}

pub fn indented(by: usize, lines: Vec<Line<'static>>) -> impl Iterator<Item = Line<'static>> {
    lines.into_iter().map(move |mut line| {
        line.spans.insert(0, Span::raw(" ".repeat(by)));
        line
    })
}

pub fn wrapped(text: &str, width: u16, style: Style) -> Vec<Line<'static>> {
    let lines = text
        .lines()
        .flat_map(|paragraph| text::wrap(&clean(paragraph), width.into()));
    lines
        .map(|line| Line::styled(fitted(&line, width), style))
        .collect()
}

/// The last line shows that there would be more.
pub fn at_most(most: usize, mut lines: Vec<Line<'static>>, width: u16) -> Vec<Line<'static>> {
    if lines.len() > most.max(1) {
        let rest = lines.split_off(most.max(1) - 1);
        lines.push(Line::styled(
            fitted(&text::join(&rest, " "), width),
            rest[0].style,
        ));
    }
    lines
}

/// The symbol stands before the first line, and the others are indented to match.
pub fn after_symbol(symbol: &'static str, lines: Vec<Line<'static>>) -> Vec<Line<'static>> {
    let mut lines: Vec<_> = indented(2, lines).collect();
    if let Some(first) = lines.first_mut() {
        first.spans[0] = Span::raw(format!("{symbol} "));
    }
    lines
}
