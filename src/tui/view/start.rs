//! Draws the start screen, which has a banner above the menu of presets.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::Line;

use super::draw::{Focus, draw_lines, draw_pane, pane, with_side_margins, wrapped};
use super::menu;
use crate::tui::app::App;
use crate::tui::dialog::Menu;
use crate::tui::theme::{StyleRole, Theme};

const WIDTH: u16 = 78;
const BANNER_HEIGHT: u16 = 4;
const PROMISE: &str = "Your commands run in the order shown, or nodesmith tells you why not.";

pub fn draw(frame: &mut Frame, screen: Rect, app: &App, menu: &Menu) {
    // The menu's border and margins take four columns and two rows.
    let height = menu::height(menu, WIDTH - 4).saturating_add(BANNER_HEIGHT + 2);
    let area = screen.centered(Constraint::Length(WIDTH), Constraint::Length(height));
    let heights = [Constraint::Length(BANNER_HEIGHT), Constraint::Fill(1)];
    let [banner_area, menu_area] = Layout::vertical(heights).areas(area);

    draw_banner(frame, banner_area, &app.theme);

    let border = pane(
        &app.theme,
        &menu.title,
        Focus::here_if(app.dialog.is_none()),
    );
    let inner = draw_pane(frame, menu_area, border);
    menu::draw(frame, with_side_margins(inner), app, menu);
}

fn draw_banner(frame: &mut Frame, area: Rect, theme: &Theme) {
    let mut lines = vec![
        Line::styled("nodesmith", theme.get(StyleRole::Accent)),
        Line::raw("User data for Amazon EKS worker nodes."),
    ];
    let text_width = area.width.saturating_sub(4);
    lines.extend(wrapped(PROMISE, text_width, theme.get(StyleRole::Muted)));

    draw_lines(frame, area.inner(Margin::new(2, 0)), lines);
}
