//! Draws the app.

mod bars;
mod boot_order;
mod commands;
mod dialog;
mod entry;
mod footer;
mod form;
mod preview;
mod start;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::action::Action;
use super::app::App;
use super::editor::Editor;
use super::mouse::Hit;
use super::step::Step;
use super::theme::{Role, Theme};
use crate::finding::Severity;
use crate::syntax::{highlight, text};

/// From this width on, the preview stands beside the form.
const WIDE: u16 = 100;
/// Stands beside the lines of the preview that the focused field made.
const MARK: &str = "▌";
const SMALLEST: (u16, u16) = (40, 12);

pub fn view(frame: &mut Frame, app: &App) {
    let area = frame.area();
    app.hits.clear();
    app.preview.is_beside.set(area.width >= WIDE);
    if app.theme.get(Role::Base) != Style::new() {
        frame.buffer_mut().set_style(area, app.theme.get(Role::Base));
    }
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        return lines(
            frame,
            area,
            wrapped("The terminal is too small. Your work is safe.", area.width, Style::new()),
        );
    }
    let [top, body, status, footer] = Layout::vertical([
        Constraint::Length(2),
        Constraint::Fill(1),
        Constraint::Length(2),
        Constraint::Length(1),
    ])
    .areas(area);
    match &app.start {
        Some(menu) => start::view(frame, top.union(body), app, menu),
        None => {
            bars::top(frame, top, app);
            wizard(frame, body, app);
        }
    }
    bars::status(frame, status, app);
    footer::view(frame, footer, app);
    if let Some(open) = &app.dialog {
        app.hits.add(top.union(body).union(status), Hit::Action(Action::Leave));
        dialog::view(frame, top.union(body).union(status), app, open);
    }
}

fn wizard(frame: &mut Frame, body: Rect, app: &App) {
    if app.shows_preview_alone {
        let rest = boot_order::below(frame, body, app, 8);
        return preview::view(frame, rest, app);
    }
    let mut left = body;
    if body.width >= WIDE {
        let right;
        [left, right] =
            Layout::horizontal([Constraint::Length((body.width / 2).min(84)), Constraint::Fill(1)])
                .areas(body);
        preview::view(frame, right, app);
    }
    let rest = boot_order::below(frame, left, app, 20);
    if app.step == Step::Commands {
        commands::view(frame, rest, app);
    } else {
        form::view(frame, rest, app, 0);
    }
}

pub fn symbol(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "✗",
        Severity::Warning => "!",
        Severity::Note => "i",
    }
}

fn pane<'a>(theme: &Theme, title: &str, has_focus: bool) -> Block<'a> {
    let (border, heading) =
        if has_focus { (Role::Accent, Role::Accent) } else { (Role::Border, Role::Title) };
    let title = Span::styled(format!(" {} ", clean(title)), theme.on_border(heading));
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(theme.get(border).not_bold())
        .title(title)
}

/// Draws a pane, and returns the room inside it.
fn inside(frame: &mut Frame, area: Rect, pane: Block) -> Rect {
    let inner = pane.inner(area);
    frame.render_widget(pane, area);
    inner
}

fn lines<'a>(frame: &mut Frame, area: Rect, lines: impl IntoIterator<Item = Line<'a>>) {
    for (line, row) in lines.into_iter().zip(area.intersection(frame.area()).rows()) {
        let is_plain = |span: &Span| span.content == MARK || span.content.bytes().all(is_one_cell);
        if line.style != Style::new()
            || line.alignment.is_some()
            || !line.spans.iter().all(is_plain)
        {
            frame.render_widget(line, row);
            continue;
        }
        // Most of a frame is such text, which needs no search for graphemes and their widths.
        let styled =
            line.spans.iter().flat_map(|span| span.content.chars().map(|c| (c, span.style)));
        for (position, (character, style)) in row.positions().zip(styled) {
            frame.buffer_mut()[position].set_char(character).set_style(style);
        }
    }
}

fn is_one_cell(byte: u8) -> bool {
    matches!(byte, b' '..=b'~')
}

fn editor(frame: &mut Frame, area: Rect, app: &App, editor: &Editor, placeholder: &str) {
    let (theme, gutter) = (&app.theme, cells(editor.gutter()));
    app.hits.add(area, Hit::Editor);
    let mut widget = editor.widget();
    widget.set_placeholder_text(placeholder.lines().next().unwrap_or_default());
    widget.set_placeholder_style(theme.get(Role::Muted));
    // Setting it lays the whole text out again.
    if editor.is_multiline && widget.line_number_style() != Some(theme.get(Role::Muted)) {
        widget.set_line_number_style(theme.get(Role::Muted));
    }
    frame.render_widget(&*widget, area);
    if editor.is_multiline && !widget.is_empty() {
        area.rows().for_each(|row| highlight_row(frame, row, gutter, theme));
    }
}

/// The widget has no hook for colours, so they go onto what it drew.
fn highlight_row(frame: &mut Frame, row: Rect, gutter: u16, theme: &Theme) {
    let buffer = frame.buffer_mut();
    let positions: Vec<_> = row.intersection(buffer.area).positions().skip(gutter.into()).collect();
    let drawn: String = positions
        .iter()
        .map(|&position| buffer[position].symbol().chars().next().unwrap_or(' '))
        .collect();
    let styles = highlight::line(&drawn)
        .into_iter()
        .flat_map(|(token, piece)| piece.chars().map(move |_| theme.of_token(token)));
    positions
        .into_iter()
        .zip(styles)
        .for_each(|(position, style)| _ = buffer[position].set_style(style));
}

/// One line of text that the terminal will not take for orders.
fn clean(line: &str) -> String {
    if line.bytes().all(is_one_cell) {
        return line.to_owned();
    }
    text::printable(line).replace('\t', "    ").replace('\n', " ")
}

fn highlighted(theme: &Theme, line: &str) -> Vec<Span<'static>> {
    highlight::line(&clean(line))
        .into_iter()
        .map(|(token, piece)| Span::styled(piece.to_owned(), theme.of_token(token)))
        .collect()
}

/// `text` on one line, with an ellipsis if it does not fit.
fn fitted(text: &str, width: u16) -> String {
    let text = clean(text);
    if text.width() <= width.into() {
        return text;
    }
    let mut room = usize::from(width).saturating_sub(1);
    let fits = |character: &char| {
        room.checked_sub(character.width().unwrap_or(0)).map(|left| room = left).is_some()
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

fn wrapped(text: &str, width: u16, style: Style) -> Vec<Line<'static>> {
    let lines = text.lines().flat_map(|paragraph| text::wrap(&clean(paragraph), width.into()));
    lines.map(|line| Line::styled(fitted(&line, width), style)).collect()
}

/// A count of rows or columns, as the terminal library takes it.
fn cells(count: usize) -> u16 {
    u16::try_from(count).unwrap_or(u16::MAX)
}
