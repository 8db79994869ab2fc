//! A menu: its list, its filter, and the text about the selected item.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::draw::{cells, fitted, padded, put_lines, wrapped};
use crate::tui::app::App;
use crate::tui::dialog::{Menu, MenuItem};
use crate::tui::hits::ClickTarget;
use crate::tui::theme::StyleRole;

/// The room for the longest text below the list, so that the dialog keeps its size.
fn more_height(menu: &Menu, width: u16) -> u16 {
    let texts = menu
        .items
        .chunk_by(|a, b| a.more == b.more)
        .map(|alike| &alike[0].more);
    let heights = texts.map(|more| wrapped(more, width, Default::default()).len());
    cells(heights.max().unwrap_or(0).min(6) + 1)
}

pub fn height(menu: &Menu, width: u16) -> u16 {
    cells(
        list_rows(&menu.items.iter().collect::<Vec<_>>()).len()
            + usize::from(menu.filter.is_some()),
    )
    .saturating_add(more_height(menu, width))
}

pub fn view(frame: &mut Frame, area: Rect, app: &App, menu: &Menu) {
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
        if typed.is_empty() {
            "type to search"
        } else {
            ""
        },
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

    let hidden = items(frame, list, app, menu);
    let tail = if hidden > 0 {
        format!(" ↓ {hidden} more")
    } else {
        String::new()
    };
    let rule = Line::styled(
        "─".repeat(usize::from(below.width).saturating_sub(tail.width())) + &tail,
        theme.get(StyleRole::Border),
    );
    let more = menu.current().map_or("Nothing matches.", |item| &item.more);
    put_lines(
        frame,
        below,
        [rule]
            .into_iter()
            .chain(wrapped(more, below.width, theme.get(StyleRole::Base))),
    );
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ListRow {
    Heading(&'static str),
    Item(usize),
}

/// The rows of a list: each item by its index, after the heading of its group if that is new.
fn list_rows(shown: &[&MenuItem]) -> Vec<ListRow> {
    let mut places = Vec::new();
    for (index, item) in shown.iter().enumerate() {
        let before = index
            .checked_sub(1)
            .map_or("", |before| shown[before].group);
        places.extend((item.group != before).then_some(ListRow::Heading(item.group)));
        places.push(ListRow::Item(index));
    }
    places
}

/// Draws the menu's items, and returns how many are below those in sight.
pub fn items(frame: &mut Frame, area: Rect, app: &App, menu: &Menu) -> usize {
    let (theme, shown) = (&app.theme, menu.shown());
    let widest = |text: fn(&MenuItem) -> &str| {
        cells(
            menu.items
                .iter()
                .map(|item| text(item).width())
                .max()
                .unwrap_or(0),
        )
    };
    let label_width = widest(|item| &item.label).min(
        area.width
            .saturating_sub(4 + widest(|item| &item.detail).min(area.width * 2 / 3)),
    );
    let (places, height) = (list_rows(&shown), usize::from(area.height));
    let selected = places
        .iter()
        .position(|row| *row == ListRow::Item(menu.selected))
        .unwrap_or(0);
    let top = (selected + 2)
        .min(places.len())
        .saturating_sub(height)
        .min(selected);
    for (row, place) in area.rows().zip(&places[top..]) {
        let line = match *place {
            ListRow::Heading(text) => Line::styled(text, theme.get(StyleRole::Title)),
            ListRow::Item(index) => {
                app.hits.add(row, ClickTarget::Item(index));
                let label = padded(&shown[index].label, label_width) + "  ";
                let detail = fitted(
                    &shown[index].detail,
                    area.width.saturating_sub(label_width + 4),
                );
                if index == menu.selected {
                    Line::styled(format!("▸ {label}{detail}"), theme.get(StyleRole::Selected))
                } else {
                    Span::raw(format!("  {label}"))
                        + Span::styled(detail, theme.get(StyleRole::Muted))
                }
            }
        };
        frame.render_widget(line, row);
    }
    places
        .iter()
        .skip(top + height)
        .filter(|row| matches!(row, ListRow::Item(_)))
        .count()
}
