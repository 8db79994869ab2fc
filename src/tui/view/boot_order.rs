//! The boot order pane.

use ratatui::Frame;
use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};

use super::draw::{Focus, cells, indented, padded, pane, put_lines, put_pane, wrapped};
use crate::boot::{Actor, Step};
use crate::syntax::secrets;
use crate::tui::app::App;
use crate::tui::theme::StyleRole;

const WIDEST_STEP: u16 = 44;

pub fn height(app: &App) -> u16 {
    cells(app.session.export().boot_order.len() + 2)
}

pub fn view(frame: &mut Frame, area: Rect, app: &App) {
    let steps = &app.session.export().boot_order;
    let inner = put_pane(
        frame,
        area,
        pane(&app.theme, "Boot order", Focus::Elsewhere),
    )
    .inner(Margin::new(1, 0));
    let explained: Vec<_> = steps
        .iter()
        .zip(1..)
        .flat_map(|(step, number)| {
            let detail = if step.actor == Actor::You {
                secrets::mask(&step.detail)
            } else {
                String::new()
            };
            let detail = wrapped(
                &detail,
                inner.width.saturating_sub(2),
                app.theme.get(StyleRole::Muted),
            );
            [line(app, step, number, inner.width)]
                .into_iter()
                .chain(indented(2, detail))
        })
        .collect();
    if explained.len() <= inner.height.into() {
        put_lines(frame, inner, explained);
    } else {
        put_lines(
            frame,
            inner,
            steps
                .iter()
                .zip(1..)
                .map(|(step, number)| line(app, step, number, inner.width)),
        );
    }
}

/// The step, and who sees to it.
fn line(app: &App, step: &Step, number: usize, width: u16) -> Line<'static> {
    let what = padded(
        &format!("{number} {}", step.what),
        width.saturating_sub(6).min(WIDEST_STEP),
    );
    let role = if step.actor == Actor::You {
        StyleRole::Title
    } else {
        StyleRole::Base
    };
    Span::styled(what, app.theme.get(role))
        + Span::styled(
            format!(" {}", step.actor.name()),
            app.theme.get(StyleRole::Muted),
        )
}
