//! What every panel draws with: panes, and lines of text.

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::symbols::border::ROUNDED;
use ratatui::text::{Line, Span};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::syntax::text;
use crate::tui::fold::{clean, is_narrow};
use crate::tui::theme::{Role, Theme};

/// The parts of a pane that is drawn.
pub struct Pane {
    pub inner: Rect,
    /// The top border, from after the title.
    pub top: Rect,
    pub bottom: Rect,
}

/// ratatui's `Block` would go over every cell inside too.
pub fn pane(frame: &mut Frame, area: Rect, theme: &Theme, title: &str, has_focus: bool) -> Pane {
    let area = area.intersection(frame.area());
    let (border, heading) =
        if has_focus { (Role::Accent, Role::Accent) } else { (Role::Border, Role::Title) };
    let style = theme.get(border).not_bold();
    for row in area.rows() {
        let (left, middle, right) = match row.y {
            y if y == area.top() => (ROUNDED.top_left, ROUNDED.horizontal_top, ROUNDED.top_right),
            y if y + 1 < area.bottom() => (ROUNDED.vertical_left, "", ROUNDED.vertical_right),
            _ => (ROUNDED.bottom_left, ROUNDED.horizontal_bottom, ROUNDED.bottom_right),
        };
        let mut put =
            |x, symbol| _ = frame.buffer_mut()[(x, row.y)].set_symbol(symbol).set_style(style);
        if !middle.is_empty() {
            (row.left()..row.right()).for_each(|x| put(x, middle));
        }
        put(row.left(), left);
        put(row.right() - 1, right);
    }
    let edge = |y| Rect { y, height: 1, ..area }.inner(Margin::new(1, 0)).intersection(area);
    let (top, bottom) = (edge(area.top()), edge(area.bottom().saturating_sub(1)));
    let title = Span::styled(format!(" {} ", clean(title)), theme.on_border(heading));
    let taken = cells(title.width() + 1).min(top.width);
    lines(frame, top, [title.into()]);
    let top = Rect { x: top.x + taken, width: top.width - taken, ..top };
    Pane { inner: area.inner(Margin::new(1, 1)), top, bottom }
}

pub fn lines<'a>(frame: &mut Frame, area: Rect, lines: impl IntoIterator<Item = Line<'a>>) {
    for (row, line) in area.intersection(frame.area()).rows().zip(lines) {
        if line.style != Style::new() || line.alignment.is_some() {
            frame.render_widget(line, row);
        } else {
            line.spans.iter().fold(row.x, |x, own| span(frame.buffer_mut(), row, x, own));
        }
    }
}

/// Draws from column `x` of `row`, and returns the column after it.
fn span(buffer: &mut Buffer, row: Rect, x: u16, span: &Span) -> u16 {
    let room = row.right() - x;
    if room == 0 || !is_narrow(&span.content) {
        return buffer.set_span(x, row.y, span, room).0;
    }
    let (start, length) = (buffer.index_of(x, row.y), cells(span.content.len()).min(room));
    for (offset, cell) in buffer.content[start..][..length.into()].iter_mut().enumerate() {
        cell.set_symbol(&span.content[offset..=offset]).set_style(span.style);
    }
    x + length
}

/// `text` on one line, with an ellipsis if it does not fit.
pub fn fitted(text: &str, width: u16) -> String {
    let text = clean(text);
    if text.width() <= width.into() {
        return text.into_owned();
    }
    let mut room = usize::from(width).saturating_sub(1);
    let fits = |character: &char| {
        room.checked_sub(character.width().unwrap_or(0)).map(|left| room = left).is_some()
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

pub fn wrapped(text: &str, width: u16, style: Style) -> Vec<Line<'static>> {
    let lines = text.lines().flat_map(|paragraph| text::wrap(&clean(paragraph), width.into()));
    lines.map(|line| Line::styled(fitted(&line, width), style)).collect()
}

/// A count of rows or columns, as the terminal library takes it.
pub fn cells(count: usize) -> u16 {
    u16::try_from(count).unwrap_or(u16::MAX)
}
