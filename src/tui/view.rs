//! Draws the wizard's state on the terminal.
//!
//! From top to bottom, the screen holds the `header`, the body, the `status` lines and the
//! `footer`. A `dialog` is drawn over them, and the `start` screen replaces the header and the body.
//!
//! The body holds the current step and the `preview`, with the `boot_order` if there is room. A
//! step is a `form`, and the Commands step has a pane for each script above that (`commands`). The
//! form gets its lines from `rows`, which hands fields, set-up items and the review to `field`,
//! `setup_item` and `review`. The preview gets its lines from `outline`, and breaks them with
//! `wrap`. Every panel uses the helpers in `draw`.
//!
//! While it draws, a panel records in `app.hits` what a click on each of its areas does.

mod boot_order;
mod columns;
mod commands;
mod dialog;
mod draw;
mod editor;
mod field;
mod footer;
mod form;
mod header;
mod help;
mod menu;
mod outline;
mod preview;
mod review;
mod rows;
mod setup_item;
mod start;
mod status;
mod wrap;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;

use super::action::Action;
use super::app::App;
use super::dialog::{Dialog, Prompt};
use super::hits::ClickTarget;
use super::preview::PreviewMode;
use super::theme::StyleRole;
use commands::ScriptPanes;
use draw::{draw_lines, to_u16, with_side_margins, wrapped};
use form::FormPage;

/// From this width on, the preview is drawn beside the form.
const SIDE_BY_SIDE_WIDTH: u16 = 100;
const MAX_FORM_WIDTH: u16 = 84;
const MIN_SCREEN_WIDTH: u16 = 40;
const MIN_SCREEN_HEIGHT: u16 = 12;
/// A preview below the form is drawn only if it gets this many rows, counting its border.
const MIN_PREVIEW_HEIGHT: u16 = 4;
const MAX_STATUS_LINES: usize = 6;

/// Draws the whole screen.
pub fn view(frame: &mut Frame, app: &App) {
    let screen = frame.area();
    app.hits.clear();
    app.preview
        .is_beside_form
        .set(screen.width >= SIDE_BY_SIDE_WIDTH);

    let base_style = app.theme.get(StyleRole::Base);
    // A theme with no base style keeps the terminal's own colours, so nothing needs painting.
    if base_style != Style::new() {
        frame.buffer_mut().set_style(screen, base_style);
    }
    if screen.width < MIN_SCREEN_WIDTH || screen.height < MIN_SCREEN_HEIGHT {
        let notice = format!(
            "The terminal is too small. Make it at least {MIN_SCREEN_WIDTH}x{MIN_SCREEN_HEIGHT} to go on. Your work is safe."
        );
        draw_lines(frame, screen, wrapped(&notice, screen.width, Style::new()));
        return;
    }

    let warning_lines = status::draft_warning(app, screen.width - 2);
    let max_status_lines = usize::from(screen.height / 5).min(MAX_STATUS_LINES);
    let status_lines = status::lines(app, screen.width - 2, max_status_lines);
    let script_prompt = prompt_about_the_script(app);
    let status_height = match script_prompt {
        Some(_) => dialog::PROMPT_BAR_HEIGHT,
        None => to_u16(status_lines.len().max(1)),
    };
    let heights = [
        Constraint::Length(2),
        Constraint::Fill(1),
        Constraint::Length(to_u16(warning_lines.len())),
        Constraint::Length(status_height),
        Constraint::Length(1),
    ];
    let [header_area, body, warning_area, status_area, footer_area] =
        Layout::vertical(heights).areas(screen);

    if let Some(menu) = &app.start_menu {
        start::draw(frame, header_area.union(body), app, menu);
    } else {
        header::draw(frame, header_area, app);
        draw_body(frame, body, app);
        app.hits
            .add(status_area, ClickTarget::Action(Action::Findings));
    }
    draw_lines(frame, with_side_margins(warning_area), warning_lines);
    footer::draw(frame, footer_area, app);

    // A click outside a dialog closes the dialog.
    let above_footer = header_area.union(status_area);
    if app.dialog.is_some() {
        app.hits
            .add(above_footer, ClickTarget::Action(Action::Leave));
    }

    if let Some(prompt) = script_prompt {
        dialog::draw_prompt_bar(frame, status_area, app, prompt);
        return;
    }
    draw_lines(frame, with_side_margins(status_area), status_lines);
    if let Some(dialog) = &app.dialog {
        dialog::draw(frame, above_footer, app, dialog);
    }
}

/// Returns the open prompt if it is Find or Go to line. Those are drawn in place of the status
/// lines, so that they do not cover the script.
fn prompt_about_the_script(app: &App) -> Option<&Prompt> {
    match &app.dialog {
        Some(Dialog::Prompt(prompt)) if prompt.topic.is_about_the_script() => Some(prompt),
        _ => None,
    }
}

/// Draws the panes between the header and the status lines.
fn draw_body(frame: &mut Frame, body: Rect, app: &App) {
    if app.shows_preview_alone {
        draw_preview_alone(frame, body, app);
    } else if body.width >= SIDE_BY_SIDE_WIDTH {
        draw_step_beside_preview(frame, body, app);
    } else {
        draw_step_above_preview(frame, body, app);
    }
}

/// Fills `body` with the preview. In the folded mode, the boot order is drawn below it if that
/// needs no more than half of the rows.
fn draw_preview_alone(frame: &mut Frame, body: Rect, app: &App) {
    let wanted_height = boot_order::height(app);
    let shows_boot_order =
        app.preview.mode == PreviewMode::Outline && wanted_height <= body.height / 2;
    let boot_order_height = if shows_boot_order { wanted_height } else { 0 };

    let heights = [Constraint::Fill(1), Constraint::Length(boot_order_height)];
    let [above, below] = Layout::vertical(heights).areas(body);
    preview::draw(frame, above, app);
    boot_order::draw(frame, below, app);
}

/// Draws the layout of a wide terminal: the step and the boot order, and the preview on their right.
fn draw_step_beside_preview(frame: &mut Frame, body: Rect, app: &App) {
    let form_width = (body.width / 2).min(MAX_FORM_WIDTH);
    let widths = [Constraint::Length(form_width), Constraint::Fill(1)];
    let [left, right] = Layout::horizontal(widths).areas(body);

    preview::draw(frame, right, app);
    let leftover = draw_step(frame, left, left, app, boot_order::height(app));
    boot_order::draw(frame, leftover, app);
}

/// Draws the layout of a narrow terminal: the step, and the preview in the rows that it leaves.
fn draw_step_above_preview(frame: &mut Frame, body: Rect, app: &App) {
    let preferred_area = Rect {
        height: body.height.saturating_sub(MIN_PREVIEW_HEIGHT + 2),
        ..body
    };
    let leftover = draw_step(frame, body, preferred_area, app, MIN_PREVIEW_HEIGHT);
    if !leftover.is_empty() {
        preview::draw(frame, leftover, app);
    }
}

/// Draws the current step at the top of `area`. The form uses its compact layout if the roomy one
/// is taller than `preferred_area`.
///
/// Returns the area that is left below the step. If that would have fewer than `min_leftover` rows,
/// the step fills those rows too, and the returned area is empty.
fn draw_step(
    frame: &mut Frame,
    area: Rect,
    preferred_area: Rect,
    app: &App,
    min_leftover: u16,
) -> Rect {
    let script_panes = ScriptPanes::new(app, area);
    let page = FormPage::new(app, preferred_area);

    let step_height = script_panes.height().saturating_add(page.height());
    let spare_height = area.height.saturating_sub(step_height);
    let leftover_height = if spare_height >= min_leftover {
        spare_height
    } else {
        0
    };
    let heights = [Constraint::Fill(1), Constraint::Length(leftover_height)];
    let [step_area, leftover] = Layout::vertical(heights).areas(area);

    let below_scripts = script_panes.draw(frame, step_area, app, page.height());
    let form_area = Rect {
        height: step_area.bottom() - below_scripts.y,
        ..below_scripts
    };
    page.draw(frame, form_area, app);
    leftover
}
