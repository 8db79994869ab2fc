//! The boot order pane.

use ratatui::Frame;
use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};

use super::draw::{Focus, cells, fitted, pane, put_lines, put_pane};
use crate::boot::{Actor, Step};
use crate::syntax::secrets;
use crate::tui::app::App;
use crate::tui::theme::StyleRole;

pub fn height(app: &App) -> u16 {
    cells(app.session.export().boot_order.len() + 2)
}

pub fn view(frame: &mut Frame, area: Rect, app: &App) {
    let steps = &app.session.export().boot_order;
    let inner = put_pane(frame, area, pane(&app.theme, "Boot order", Focus::Elsewhere))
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
}
