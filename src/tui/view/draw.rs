//! What every panel draws with: panes, and lines of text.

use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::symbols::border::ROUNDED;
use ratatui::text::{Line, Span};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::syntax::text;
use crate::tui::canvas::{Canvas, cells};
use crate::tui::fold::clean;
use crate::tui::theme::{StyleRole, Theme};

/// The parts of a pane that is drawn.
pub struct Pane {
    pub inner: Rect,
    /// The top border, from after the title.
    pub top: Rect,
    pub bottom: Rect,
}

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

pub fn pane(canvas: &mut Canvas, area: Rect, theme: &Theme, title: &str, focus: Focus) -> Pane {
    let area = area.intersection(canvas.area());
    let (border, heading) = if focus == Focus::Here {
        (StyleRole::Accent, StyleRole::Accent)
    } else {
        (StyleRole::Border, StyleRole::Title)
    };
    let style = theme.get(border).not_bold();
    let [first, last] = [area.top(), area.bottom().saturating_sub(1)]
        .map(|y| Rect { y, height: 1, ..area }.intersection(area));
    let (top, bottom) = (first.inner(Margin::new(1, 0)), last.inner(Margin::new(1, 0)));
    for (rows, left, right) in [
        (area, ROUNDED.vertical_left, ROUNDED.vertical_right),
        (last, ROUNDED.bottom_left, ROUNDED.bottom_right),
        (first, ROUNDED.top_left, ROUNDED.top_right),
    ] {
        for (x, symbol) in [(rows.left(), left), (rows.right().saturating_sub(1), right)] {
            canvas.fill(Rect { x, width: 1, ..rows }.intersection(area), symbol, style);
        }
    }
    canvas.fill(top, ROUNDED.horizontal_top, style);
    canvas.fill(bottom, ROUNDED.horizontal_bottom, style);
    let title = Span::styled(format!(" {} ", clean(title)), theme.on_border(heading));
    let taken = cells(title.width() + 1).min(top.width);
    canvas.lines(top, [title.into()]);
    let top = Rect { x: top.x + taken, width: top.width - taken, ..top };
    Pane { inner: area.inner(Margin::new(1, 1)), top, bottom }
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
