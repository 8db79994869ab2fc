//! Draws the screen that comes before a write.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::draw::{Focus, draw_lines, draw_pane, pane, to_u16, truncated};
use super::page;
use crate::tui::action::Action;
use crate::tui::app::App;
use crate::tui::hits::ClickTarget;
use crate::tui::pending_write::{ConsentNeeded, PendingWrite};
use crate::tui::theme::StyleRole;

/// Draws the "Before you write" screen: a banner with the worst effect, and the page of changes.
/// The page's border has a button that writes, unless nothing can be written.
pub fn draw(frame: &mut Frame, area: Rect, app: &App, write: &PendingWrite) {
    let theme = &app.theme;
    let heights = [Constraint::Length(1), Constraint::Fill(1)];
    let [banner_area, page_area] = Layout::vertical(heights).areas(area);
    let banner = page::all_rows(theme, std::slice::from_ref(&write.banner), area.width);
    draw_lines(frame, banner_area, banner);

    app.click_map.add(page_area, ClickTarget::Page);
    let mut border = pane(
        theme,
        &write.page.title,
        Focus::here_if(app.dialog.is_none()),
    );
    if write.consent_needed != ConsentNeeded::WriteImpossible {
        let button = write_button(app, write, page_area);
        border = border.title_bottom(button.right_aligned());
    }

    let inner = draw_pane(frame, page_area, border);
    page::draw(frame, inner, theme, &write.page.lines, &write.page.scroll);
}

/// Builds the button that writes, for the right end of the pane's bottom border, and makes it
/// clickable. The border then ends as in `[ w: write eks.tf ]─╯`.
fn write_button(app: &App, write: &PendingWrite, pane_area: Rect) -> Line<'static> {
    let dash_and_corner_width = 2;
    let brackets_width = to_u16("[  ]".len());
    let room_for_label = pane_area
        .width
        .saturating_sub(brackets_width + 2 * dash_and_corner_width);
    let label = truncated(&button_label(app, write), room_for_label);
    let button = Span::styled(
        format!("[ {label} ]"),
        app.theme.on_border(StyleRole::Selected),
    );

    let width = to_u16(button.width());
    let x = pane_area
        .right()
        .saturating_sub(width + dash_and_corner_width);
    let button_area = Rect::new(x, pane_area.bottom() - 1, width, 1);
    app.click_map
        .add(button_area, ClickTarget::Action(Action::Write));
    button + Span::raw("─")
}

/// Says what the key that writes will do, as in "w: write eks.tf and save web.toml".
fn button_label(app: &App, write: &PendingWrite) -> String {
    let mut label = format!(
        "{}: write {}",
        app.key_for(Action::Write),
        write.describe_files()
    );
    if let Some(preset) = &write.preset_to_save {
        label += &format!(
            " and save {}",
            preset.file_name().unwrap_or_default().display()
        );
    }
    label
}
