//! The boot order pane.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::{Line, Span};

use super::draw::{Focus, cells, fitted, pane, put_lines, put_pane};
use crate::boot::{Actor, Step};
use crate::syntax::secrets;
use crate::tui::app::App;
use crate::tui::theme::StyleRole;

/// Draws at the bottom of `area`, if that leaves `least` rows, and returns what is left.
pub fn below(frame: &mut Frame, area: Rect, app: &App, least: u16) -> Rect {
    let steps = &app.session.export().boot_order;
    let height = cells(steps.len() + 2);
    if area.height < height.saturating_add(least) {
        return area;
    }
    let [rest, own] =
        Layout::vertical([Constraint::Fill(1), Constraint::Length(height)]).areas(area);
    let inner = put_pane(frame, own, pane(&app.theme, "Boot order", Focus::Elsewhere))
        .inner(Margin::new(1, 0));
    let line = |(step, number): (&Step, usize)| {
        let is_yours = step.actor == Actor::You;
        let head = format!("{number} {:32}", step.what);
        let tail =
            format!("{:5} {}", step.actor.name(), if is_yours { step.detail.as_str() } else { "" });
        let tail =
            fitted(secrets::mask(&tail).trim_end(), inner.width.saturating_sub(cells(head.len())));
        let style = app.theme.get(if is_yours { StyleRole::Title } else { StyleRole::Base });
        Line::from(vec![
            Span::styled(head, style),
            Span::styled(tail, app.theme.get(StyleRole::Muted)),
        ])
    };
    put_lines(frame, inner, steps.iter().zip(1..).map(line));
    rest
}
