//! The start screen.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::Line;

use super::draw::{Focus, pane, put_lines, put_pane, wrapped};
use super::menu;
use crate::tui::app::App;
use crate::tui::dialog::Menu;
use crate::tui::theme::StyleRole;

const PROMISE: &str = "What you type runs, in the order shown, or nodesmith says why it cannot.";

pub fn view(frame: &mut Frame, screen: Rect, app: &App, menu: &Menu) {
    const WIDTH: u16 = 78;
    let theme = &app.theme;
    let height = menu::height(menu, WIDTH - 4).saturating_add(6);
    let area = screen.centered(Constraint::Length(WIDTH), Constraint::Length(height));
    let [banner, list] = Layout::vertical([Constraint::Length(4), Constraint::Fill(1)]).areas(area);
    put_lines(
        frame,
        banner.inner(Margin::new(2, 0)),
        [
            Line::styled("nodesmith", theme.get(StyleRole::Accent)),
            Line::raw("User data for Amazon EKS worker nodes."),
        ]
        .into_iter()
        .chain(wrapped(
            PROMISE,
            banner.width.saturating_sub(4),
            theme.get(StyleRole::Muted),
        )),
    );
    let inner = put_pane(
        frame,
        list,
        pane(theme, &menu.title, Focus::here_if(app.dialog.is_none())),
    );
    menu::view(frame, inner.inner(Margin::new(1, 0)), app, menu);
}
