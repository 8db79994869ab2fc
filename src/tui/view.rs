//! Draws the app on the terminal.
//!
//! From top to bottom, the screen holds a body, the `status` lines and the `footer`. The body is
//! the `home` screen, a `pending_write`, or the wizard. A `dialog` is drawn over them.
//!
//! The wizard has a `header`, the current step and the `preview`, with the `boot_order` if there is
//! room. A step is a `form`, and the Commands step has a pane for each script above that
//! (`commands`). The form gets its lines from `rows`, which hands fields, set-up items and the
//! review to `field`, `setup_item` and `review`. Long texts are drawn by `page`, and code is broken
//! into rows by `wrap`. Every panel uses the helpers in `draw`.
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
mod home;
mod menu;
mod page;
mod pending_write;
mod preview;
mod review;
mod rows;
mod setup_item;
mod status;
mod suggestions;
mod wrap;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::widgets::Clear;

use super::action::{Action, Screen};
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
/// The form becomes compact to leave this many rows to a preview below it.
const PREFERRED_PREVIEW_HEIGHT: u16 = MIN_PREVIEW_HEIGHT + 2;
/// A lower screen keeps two rows for the wizard's status lines, and not three.
const MIN_HEIGHT_FOR_THREE_STATUS_LINES: u16 = 20;

/// Draws one frame: the whole screen, or only a notice if the terminal is too small.
pub fn view(frame: &mut Frame, app: &App) {
    let screen = frame.area();
    app.click_map.clear();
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
    } else {
        draw_screen(frame, screen, app);
    }
}

/// Draws the parts of the screen. From top to bottom, they are the body, a warning if unsaved work
/// cannot be kept in a draft file, the status lines and the footer.
fn draw_screen(frame: &mut Frame, screen: Rect, app: &App) {
    // The warning is empty, and takes no rows, unless writing the draft has failed.
    let warning_lines = status::draft_warning(app, with_side_margins(screen).width);
    let heights = [
        Constraint::Fill(1),
        Constraint::Length(to_u16(warning_lines.len())),
        Constraint::Length(status_height(app, screen)),
        Constraint::Length(1),
    ];
    let [body, warning_area, status_area, footer_area] = Layout::vertical(heights).areas(screen);

    if let Some(write) = &app.pending_write {
        pending_write::draw(frame, body, app, write);
    } else if app.screen == Screen::Home {
        home::draw(frame, body, app);
    } else {
        draw_wizard(frame, body, app);
        app.click_map
            .add(status_area, ClickTarget::Action(Action::Findings));
    }
    draw_lines(frame, with_side_margins(warning_area), warning_lines);
    footer::draw(frame, footer_area, app);
    draw_status_and_dialog(frame, body, status_area, app);
}

/// Draws the status lines, and then any open dialog on top of them and the `body`. A prompt such as
/// Find is drawn in place of the status lines.
fn draw_status_and_dialog(frame: &mut Frame, body: Rect, status_area: Rect, app: &App) {
    // A click outside a dialog closes the dialog.
    let above_footer = body.union(status_area);
    if app.dialog.is_some() {
        app.click_map
            .add(above_footer, ClickTarget::Action(Action::Leave));
    }

    if let Some(prompt) = prompt_below_the_panes(app) {
        dialog::draw_prompt_bar(frame, status_area, app, prompt);
        return;
    }
    draw_status(frame, status_area, app);
    if let Some(dialog) = &app.dialog {
        dialog::draw(frame, above_footer, app, dialog);
    }
}

/// Returns the rows that are kept for the status lines. They are the same with a message as without
/// one, so that the panes never jump.
fn status_height(app: &App, screen: Rect) -> u16 {
    let is_the_wizard = app.screen == Screen::Wizard && app.pending_write.is_none();
    if !is_the_wizard {
        1
    } else if screen.height >= MIN_HEIGHT_FOR_THREE_STATUS_LINES {
        3
    } else {
        2
    }
}

/// Draws the status lines. A notice that needs more rows covers the bottom of the panes, until the
/// next key.
fn draw_status(frame: &mut Frame, area: Rect, app: &App) {
    let width_within_margins = with_side_margins(area).width;
    let lines = status::lines(app, width_within_margins, area.height.into());

    // The area grows upwards to hold all lines, at most to the top of the screen.
    let height = to_u16(lines.len()).clamp(area.height, area.bottom());
    let area = Rect {
        y: area.bottom() - height,
        height,
        ..area
    };

    frame.render_widget(Clear, area);
    frame
        .buffer_mut()
        .set_style(area, app.theme.get(StyleRole::Base));
    draw_lines(frame, with_side_margins(area), lines);
}

/// Draws the wizard: its header, the current step's panes, and any pop-up of completions on top.
fn draw_wizard(frame: &mut Frame, area: Rect, app: &App) {
    let heights = [Constraint::Length(2), Constraint::Fill(1)];
    let [header_area, body] = Layout::vertical(heights).areas(area);
    header::draw(frame, header_area, app);
    draw_body(frame, body, app);

    if let Some(typing) = &app.field_editor
        && let Some(suggestions) = &typing.suggestions
    {
        suggestions::draw(frame, body, app, typing, suggestions);
    }
}

/// Returns the open prompt if it is Find or Go to line. Those are drawn in place of the status
/// lines, so that they do not cover the text.
fn prompt_below_the_panes(app: &App) -> Option<&Prompt> {
    match &app.dialog {
        Some(Dialog::Prompt(prompt)) if prompt.topic.moves_a_cursor() => Some(prompt),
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

/// Fills `body` with the preview. If the preview shows an outline of the export, the list of what
/// runs at boot is drawn below it, provided that the list needs no more than half of the rows.
fn draw_preview_alone(frame: &mut Frame, body: Rect, app: &App) {
    let wanted_height = boot_order::height_without_details(app);
    let shows_boot_order =
        app.preview.mode == PreviewMode::Outline && wanted_height <= body.height / 2;
    let boot_order_height = if shows_boot_order { wanted_height } else { 0 };

    let heights = [Constraint::Fill(1), Constraint::Length(boot_order_height)];
    let [above, below] = Layout::vertical(heights).areas(body);
    preview::draw(frame, above, app);
    if shows_boot_order {
        boot_order::draw(frame, below, app);
    }
}

/// Draws the layout of a wide terminal: the step and the boot order, and the preview on their
/// right.
fn draw_step_beside_preview(frame: &mut Frame, body: Rect, app: &App) {
    let form_width = (body.width / 2).min(MAX_FORM_WIDTH);
    let widths = [Constraint::Length(form_width), Constraint::Fill(1)];
    let [left, right] = Layout::horizontal(widths).areas(body);

    preview::draw(frame, right, app);

    // The boot order takes the rows that it needs. If the step cannot spare them, its height is 0
    // and it is not shown.
    let script_panes = ScriptPanes::new(app, left);
    let page = FormPage::new(app, left);
    let spare_height = left
        .height
        .saturating_sub(script_panes.height().saturating_add(page.steady_height()));
    let boot_order_height = boot_order::height_within(app, left.width, spare_height);

    let heights = [Constraint::Fill(1), Constraint::Length(boot_order_height)];
    let [step_area, boot_order_area] = Layout::vertical(heights).areas(left);
    draw_step(frame, step_area, app, script_panes, page);
    boot_order::draw(frame, boot_order_area, app);
}

/// Draws the layout of a narrow terminal: the step, and the preview in the rows that it leaves.
fn draw_step_above_preview(frame: &mut Frame, body: Rect, app: &App) {
    // The form takes its compact layout if the roomy one would leave the preview too few rows.
    let preferred_area = Rect {
        height: body.height.saturating_sub(PREFERRED_PREVIEW_HEIGHT),
        ..body
    };
    let script_panes = ScriptPanes::new(app, body);
    let page = FormPage::new(app, preferred_area);

    let spare_height = body
        .height
        .saturating_sub(script_panes.height().saturating_add(page.height()));
    let preview_height = if spare_height >= MIN_PREVIEW_HEIGHT {
        spare_height
    } else {
        0
    };
    let heights = [Constraint::Fill(1), Constraint::Length(preview_height)];
    let [step_area, preview_area] = Layout::vertical(heights).areas(body);

    draw_step(frame, step_area, app, script_panes, page);
    if !preview_area.is_empty() {
        preview::draw(frame, preview_area, app);
    }
}

/// Fills `area` with the current step: the panes of its scripts, if it has any, and its form.
fn draw_step(frame: &mut Frame, area: Rect, app: &App, script_panes: ScriptPanes, page: FormPage) {
    let below_scripts = script_panes.draw(frame, area, app, page.height());
    // The form takes all rows from there to the bottom, even if it asked for fewer.
    let form_area = Rect {
        height: area.bottom() - below_scripts.y,
        ..below_scripts
    };
    page.draw(frame, form_area, app);
}
