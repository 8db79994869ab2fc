//! Draws the pane that lists the steps of a node's boot, in the order in which they run.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::draw::{
    BORDER_AND_MARGINS_WIDTH, BORDER_SIZE, Focus, draw_lines, draw_pane, indented, padded, pane,
    to_u16, with_side_margins, wrapped,
};
use crate::boot::{Actor, Step};
use crate::syntax::secrets;
use crate::tui::app::App;
use crate::tui::theme::{StyleRole, Theme};

const MAX_STEP_WIDTH: u16 = 56;
/// These columns after a step are kept for the name of whoever runs it.
const ACTOR_WIDTH: u16 = 10;

/// Returns the rows that the pane needs for its border and one line for each step.
pub fn height_without_details(app: &App) -> u16 {
    to_u16(app.session.export().boot_order.len() + usize::from(BORDER_SIZE))
}

/// Returns the height to give the boot order's pane, which is `width` wide and may take up to
/// `spare_height` rows. That is enough for the steps with their details if they fit, or else for
/// the steps alone, or else 0.
pub fn height_within(app: &App, width: u16, spare_height: u16) -> u16 {
    let steps = &app.session.export().boot_order;
    let text_width = width.saturating_sub(BORDER_AND_MARGINS_WIDTH);
    let detailed_lines = steps_with_details(&app.theme, steps, text_width);
    let detailed_height = to_u16(detailed_lines.len()).saturating_add(BORDER_SIZE);
    let brief_height = height_without_details(app);

    if detailed_height <= spare_height {
        detailed_height
    } else if brief_height <= spare_height {
        brief_height
    } else {
        0
    }
}

/// Draws the pane that lists what runs when a node boots, in order. The operator's own steps are
/// shown with their details, if there is room for all of them.
pub fn draw(frame: &mut Frame, area: Rect, app: &App) {
    let theme = &app.theme;
    let steps = &app.session.export().boot_order;
    let border = pane(theme, "Boot order", Focus::Elsewhere);
    let inner = with_side_margins(draw_pane(frame, area, border));

    let detailed_lines = steps_with_details(theme, steps, inner.width);
    if detailed_lines.len() <= inner.height.into() {
        draw_lines(frame, inner, detailed_lines);
        return;
    }

    let brief_lines = steps
        .iter()
        .enumerate()
        .map(|(index, step)| step_line(theme, step, index + 1, inner.width));
    draw_lines(frame, inner, brief_lines);
}

/// Returns a line for each step of the boot. Steps that the operator configured are followed by
/// their details, with secrets masked.
fn steps_with_details(theme: &Theme, steps: &[Step], width: u16) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        lines.push(step_line(theme, step, index + 1, width));

        if step.actor == Actor::Operator {
            let detail = secrets::mask(&step.detail);
            let detail_lines = wrapped(
                &detail,
                width.saturating_sub(2),
                theme.get(StyleRole::Muted),
            );
            lines.extend(indented(2, detail_lines));
        }
    }
    lines
}

/// Builds the line that gives a step's number, what the step does, and who runs it.
fn step_line(theme: &Theme, step: &Step, number: usize, width: u16) -> Line<'static> {
    let step_width = width.saturating_sub(ACTOR_WIDTH).min(MAX_STEP_WIDTH);
    let description = padded(&format!("{number} {}", step.what), step_width);
    let role = if step.actor == Actor::Operator {
        StyleRole::Title
    } else {
        StyleRole::Base
    };
    let actor = format!(" {}", step.actor.name());

    Span::styled(description, theme.get(role)) + Span::styled(actor, theme.get(StyleRole::Muted))
}
