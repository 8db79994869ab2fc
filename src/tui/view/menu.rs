//! Draws a menu: its search line, its list, and the description of the selected item.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::draw::{draw_lines, padded, to_u16, truncated, wrapped};
use super::page;
use crate::tui::app::App;
use crate::tui::dialog::{Menu, MenuItem};
use crate::tui::hits::ClickTarget;
use crate::tui::theme::{StyleRole, Theme};

const MAX_DESCRIPTION_LINES: usize = 6;
/// On a short screen, the description shrinks to leave this many rows to the rest of the menu.
const MIN_LIST_ROWS: usize = 4;
/// The pointer before a label takes two columns, and so does the gap after the label.
const AROUND_LABEL_WIDTH: u16 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum ListRow {
    Heading(&'static str),
    /// The row shows the item at this index among those that match the search.
    Item(usize),
}

/// Returns the rows that the menu needs to show all of its items.
pub fn height(theme: &Theme, menu: &Menu, width: u16) -> u16 {
    let all_items: Vec<_> = menu.items.iter().collect();
    let introduction_height = page::all_rows(theme, &menu.introduction, width).len();
    let search_height = usize::from(menu.filter.is_some());
    let list_height = list_rows(&all_items).len();

    to_u16(introduction_height + search_height + list_height)
        .saturating_add(description_height(menu, width))
}

/// Returns the rows needed by the longest item description, plus the separator line above it.
/// Sizing for the longest keeps the dialog's height steady as the selection moves.
fn description_height(menu: &Menu, width: u16) -> u16 {
    // Neighbours often share a description, which is then wrapped only once.
    let mut longest = 0;
    for alike in menu.items.chunk_by(|above, below| above.help == below.help) {
        let line_count = wrapped(&alike[0].help, width, Style::new()).len();
        longest = longest.max(line_count);
    }
    to_u16(longest.min(MAX_DESCRIPTION_LINES) + 1)
}

/// Draws a menu inside `area`: any introduction and search line, its items, and the selected item's
/// description. The introduction and the description are cut to leave the items a few rows.
pub fn draw(frame: &mut Frame, area: Rect, app: &App, menu: &Menu) {
    let min_list_height = to_u16(menu.items.len().min(MIN_LIST_ROWS));
    let introduction = page::all_rows(&app.theme, &menu.introduction, area.width);
    let introduction_height =
        to_u16(introduction.len()).min(area.height.saturating_sub(min_list_height));
    let heights = [Constraint::Length(introduction_height), Constraint::Fill(1)];
    let [introduction_area, area] = Layout::vertical(heights).areas(area);
    draw_lines(frame, introduction_area, introduction);

    let max_description_height = area.height.saturating_sub(min_list_height);
    let search_height = u16::from(menu.filter.is_some());
    let heights = [
        Constraint::Length(search_height),
        Constraint::Fill(1),
        Constraint::Length(description_height(menu, area.width).min(max_description_height)),
    ];
    let [search_area, list_area, description_area] = Layout::vertical(heights).areas(area);

    draw_lines(
        frame,
        search_area,
        [search_line(&app.theme, menu, area.width)],
    );
    let items_below = draw_items(frame, list_area, app, menu);
    draw_description(frame, description_area, &app.theme, menu, items_below);
}

/// Builds a menu's search line: `> `, the typed text and a cursor, or a hint if nothing is typed.
fn search_line(theme: &Theme, menu: &Menu, width: u16) -> Line<'static> {
    let query = menu.filter.as_deref().unwrap_or_default();
    let cursor = Span::styled(" ", theme.get(StyleRole::Selected));
    let placeholder = if query.is_empty() {
        "type to search"
    } else {
        ""
    };

    Span::raw(format!("> {}", truncated(query, width)))
        + cursor
        + Span::styled(placeholder, theme.get(StyleRole::Muted))
}

/// Draws the selected item's description below a separator line. The separator shows `items_below`,
/// the number of items that are scrolled out of view.
fn draw_description(frame: &mut Frame, area: Rect, theme: &Theme, menu: &Menu, items_below: usize) {
    let counter = if items_below > 0 {
        format!(" ↓ {items_below} more")
    } else {
        String::new()
    };
    let rule = "─".repeat(usize::from(area.width).saturating_sub(counter.width()));
    let description = menu
        .current()
        .map_or("Nothing matches your search.", |item| &item.help);

    let mut lines = vec![Line::styled(rule + &counter, theme.get(StyleRole::Border))];
    lines.extend(wrapped(description, area.width, theme.get(StyleRole::Base)));
    draw_lines(frame, area, lines);
}

/// Returns a row for each item, and a heading wherever a new group of items begins.
fn list_rows(items: &[&MenuItem]) -> Vec<ListRow> {
    let mut rows = Vec::new();
    let mut heading = "";
    for (index, item) in items.iter().enumerate() {
        if item.heading != heading {
            heading = item.heading;
            rows.push(ListRow::Heading(heading));
        }
        rows.push(ListRow::Item(index));
    }
    rows
}

/// Draws the menu items that match the search, and makes them clickable. Returns how many more are
/// scrolled out of view below.
pub fn draw_items(frame: &mut Frame, area: Rect, app: &App, menu: &Menu) -> usize {
    let theme = &app.theme;
    let items = menu.shown();
    // A search sorts the items by how well they match, which would break up their groups.
    let rows = if menu.is_searching() {
        (0..items.len()).map(ListRow::Item).collect()
    } else {
        list_rows(&items)
    };
    let height = usize::from(area.height);
    let top = first_visible_row(&rows, menu.selected, height);
    let label_width = label_width(menu, area.width);

    for (row_area, row) in area.rows().zip(&rows[top..]) {
        let line = match *row {
            ListRow::Heading(text) => Line::styled(text, theme.get(StyleRole::Title)),
            ListRow::Item(index) => {
                app.click_map.add(row_area, ClickTarget::Item(index));
                let is_selected = index == menu.selected;
                item_line(theme, items[index], is_selected, label_width, area.width)
            }
        };
        frame.render_widget(line, row_area);
    }

    rows.iter()
        .skip(top + height)
        .filter(|row| matches!(row, ListRow::Item(_)))
        .count()
}

/// Returns the index of the first row to draw, so that a list of `height` rows shows the selected
/// item and the row after it.
fn first_visible_row(rows: &[ListRow], selected_item: usize, height: usize) -> usize {
    let selected_row = rows
        .iter()
        .position(|row| *row == ListRow::Item(selected_item))
        .unwrap_or(0);
    let row_after = selected_row + 1;
    let end_of_rows_to_show = (row_after + 1).min(rows.len());
    // A list with room for only one row shows the selected one.
    end_of_rows_to_show.saturating_sub(height).min(selected_row)
}

/// Returns the width of a menu's label column. Long labels are cut to make room for the detail
/// column, which gets up to two thirds of `list_width`.
fn label_width(menu: &Menu, list_width: u16) -> u16 {
    let mut widest_label = 0;
    let mut widest_detail = 0;
    for item in &menu.items {
        widest_label = widest_label.max(item.label.width());
        widest_detail = widest_detail.max(item.detail.width());
    }

    // In these two menus the labels matter more than the details, which get only a quarter.
    let is_the_palette = menu.searches_help;
    let is_a_log_diagnosis = !menu.introduction.is_empty();
    let max_detail_width = if is_the_palette || is_a_log_diagnosis {
        list_width / 4
    } else {
        list_width * 2 / 3
    };
    let detail_width = to_u16(widest_detail).min(max_detail_width);
    to_u16(widest_label).min(list_width.saturating_sub(AROUND_LABEL_WIDTH + detail_width))
}

/// Builds a menu item's line of `list_width` columns: a pointer if it is selected, its label padded
/// to `label_width`, and its detail.
fn item_line(
    theme: &Theme,
    item: &MenuItem,
    is_selected: bool,
    label_width: u16,
    list_width: u16,
) -> Line<'static> {
    let label = padded(&item.label, label_width);
    let detail_width = list_width.saturating_sub(label_width + AROUND_LABEL_WIDTH);
    let detail = truncated(&item.detail, detail_width);

    if is_selected {
        Line::styled(
            format!("▸ {label}  {detail}"),
            theme.get(StyleRole::Selected),
        )
    } else {
        Span::raw(format!("  {label}  ")) + Span::styled(detail, theme.get(StyleRole::Muted))
    }
}
