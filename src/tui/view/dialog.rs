//! Menus and prompts, over the rest.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::Modifier;
use ratatui::text::{Line, Span};
use ratatui::widgets::Clear;
use unicode_width::UnicodeWidthStr;

use super::draw::{Focus, cells, fitted, padded, pane, put_lines, put_pane, wrapped};
use super::editor;
use crate::tui::app::App;
use crate::tui::dialog::{Dialog, Item, Menu, Prompt};
use crate::tui::hits::Hit;
use crate::tui::theme::StyleRole;

const WIDTH: u16 = 96;

pub fn view(frame: &mut Frame, screen: Rect, app: &App, dialog: &Dialog) {
    let width = WIDTH.min(screen.width);
    let (title, height) = match dialog {
        Dialog::Menu(menu) => (menu.title.as_str(), menu_height(menu, width.saturating_sub(4))),
        Dialog::Prompt(prompt) => (prompt.topic.wording().0, 4),
    };
    let area = screen
        .centered(Constraint::Length(width), Constraint::Length(height.saturating_add(2).min(30)));
    frame.buffer_mut().set_style(screen, Modifier::DIM);
    frame.render_widget(Clear, area);
    app.hits.add(area, Hit::Blank);
    frame.buffer_mut().set_style(area, app.theme.get(StyleRole::Base));
    let inner =
        put_pane(frame, area, pane(&app.theme, title, Focus::Here)).inner(Margin::new(1, 0));
    match dialog {
        Dialog::Menu(open) => menu(frame, inner, app, open),
        Dialog::Prompt(open) => prompt(frame, inner, app, open),
    }
}

/// The room for the longest text below the list, so that the dialog keeps its size.
fn more_height(menu: &Menu, width: u16) -> u16 {
    let texts = menu.items.chunk_by(|a, b| a.more == b.more).map(|alike| &alike[0].more);
    let heights = texts.map(|more| wrapped(more, width, Default::default()).len());
    cells(heights.max().unwrap_or(0).min(6) + 1)
}

pub fn menu_height(menu: &Menu, width: u16) -> u16 {
    cells(menu.items.len() + usize::from(menu.filter.is_some()))
        .saturating_add(more_height(menu, width))
}

pub fn menu(frame: &mut Frame, area: Rect, app: &App, menu: &Menu) {
    let theme = &app.theme;
    let heights = [
        Constraint::Length(menu.filter.is_some().into()),
        Constraint::Fill(1),
        Constraint::Length(
            more_height(menu, area.width)
                .min(area.height.saturating_sub(cells(menu.items.len().min(4)))),
        ),
    ];
    let [search, list, below] = Layout::vertical(heights).areas(area);
    let typed = menu.filter.as_deref().unwrap_or_default();
    let hint = Span::styled(
        if typed.is_empty() { "type to search" } else { "" },
        theme.get(StyleRole::Muted),
    );
    put_lines(
        frame,
        search,
        [Line::from(vec![
            Span::raw(format!("> {}", fitted(typed, area.width))),
            Span::styled(" ", theme.get(StyleRole::Selected)),
            hint,
        ])],
    );

    let widest = |text: fn(&Item) -> &str| {
        cells(menu.items.iter().map(|item| text(item).width()).max().unwrap_or(0))
    };
    let label_width = widest(|item| &item.label)
        .min(area.width.saturating_sub(4 + widest(|item| &item.detail).min(area.width / 3)));
    let line = |(index, item): (usize, &&Item)| {
        let label = padded(&item.label, label_width) + "  ";
        let detail = fitted(&item.detail, area.width.saturating_sub(label_width + 4));
        if index == menu.selected {
            Line::styled(format!("▸ {label}{detail}"), theme.get(StyleRole::Selected))
        } else {
            Line::from(vec![
                Span::raw(format!("  {label}")),
                Span::styled(detail, theme.get(StyleRole::Muted)),
            ])
        }
    };
    let shown = menu.shown();
    let rows = usize::from(list.height);
    let top = (menu.selected + 2).min(shown.len()).saturating_sub(rows).min(menu.selected);
    put_lines(frame, list, shown.iter().enumerate().skip(top).map(line));
    list.rows().zip(top..shown.len()).for_each(|(row, index)| app.hits.add(row, Hit::Item(index)));

    let hidden = shown.len().saturating_sub(top + rows);
    let tail = if hidden > 0 { format!(" ↓ {hidden} more") } else { String::new() };
    let rule = Line::styled(
        "─".repeat(usize::from(below.width).saturating_sub(tail.width())) + &tail,
        theme.get(StyleRole::Border),
    );
    let more = menu.current().map_or("Nothing matches.", |item| &item.more);
    put_lines(
        frame,
        below,
        [rule].into_iter().chain(wrapped(more, below.width, theme.get(StyleRole::Base))),
    );
}

/// A prompt in two rows, with no frame around it.
pub fn bar(frame: &mut Frame, area: Rect, app: &App, prompt: &Prompt) {
    let (theme, (title, hint)) = (&app.theme, prompt.topic.wording());
    let (text, role) =
        prompt.fault.as_deref().map_or((hint, StyleRole::Muted), |fault| (fault, StyleRole::Error));
    let area = area.inner(Margin::new(1, 0));
    let title = Line::styled(format!("{title}: "), theme.get(StyleRole::Accent));
    let [_, answer] =
        Layout::horizontal([Constraint::Length(cells(title.width())), Constraint::Fill(1)])
            .areas(Rect { height: 1, ..area });
    put_lines(frame, area, [title, Line::styled(fitted(text, area.width), theme.get(role))]);
    editor::plain(frame, answer, app, &prompt.editor, "");
}

fn prompt(frame: &mut Frame, area: Rect, app: &App, prompt: &Prompt) {
    let theme = &app.theme;
    let [answer, _, below] =
        Layout::vertical([Constraint::Length(1), Constraint::Length(1), Constraint::Fill(1)])
            .areas(area);
    editor::plain(frame, answer, app, &prompt.editor, &prompt.suggestion);
    let (text, role) = prompt
        .fault
        .as_deref()
        .map_or((prompt.topic.wording().1, StyleRole::Muted), |fault| (fault, StyleRole::Error));
    put_lines(frame, below, wrapped(text, below.width, theme.get(role)));
}
