//! Draws the app.

mod boot_order;
mod columns;
mod commands;
mod dialog;
mod draw;
mod editor;
mod entry;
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
mod start;
mod status;
mod wrap;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::Style;

use super::action::Action;
use super::app::App;
use super::dialog::Dialog;
use super::hits::ClickTarget;
use super::preview::Shown;
use super::theme::StyleRole;
use commands::Stages;
use draw::{cells, put_lines, wrapped};
use form::FormPage;

/// From this width on, the preview stands beside the form.
const WIDE: u16 = 100;
const WIDEST_FORM: u16 = 84;
const SMALLEST: (u16, u16) = (40, 12);
/// The fewest rows that are worth giving to a strip of the preview, with its frame.
const STRIP: u16 = 4;

pub fn view(frame: &mut Frame, app: &App) {
    let area = frame.area();
    app.hits.clear();
    app.preview.is_beside.set(area.width >= WIDE);
    let base = app.theme.get(StyleRole::Base);
    if base != Style::new() {
        frame.buffer_mut().set_style(area, base);
    }
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        let notice = wrapped(
            "The terminal is too small. Your work is safe.",
            area.width,
            Style::new(),
        );
        return put_lines(frame, area, notice);
    }
    let warning = status::draft_warning(app, area.width - 2);
    let said = status::lines(app, area.width - 2, usize::from(area.height / 5).min(6));
    let is_asking =
        matches!(&app.dialog, Some(Dialog::Prompt(prompt)) if prompt.topic.is_about_the_script());
    let heights = [
        Constraint::Length(2),
        Constraint::Fill(1),
        Constraint::Length(cells(warning.len())),
        Constraint::Length(if is_asking {
            2
        } else {
            cells(said.len().max(1))
        }),
        Constraint::Length(1),
    ];
    let [top, body, lasting, status, footer] = Layout::vertical(heights).areas(area);
    match &app.start {
        Some(menu) => start::view(frame, top.union(body), app, menu),
        None => {
            header::view(frame, top, app);
            wizard(frame, body, app);
            app.hits.add(status, ClickTarget::Action(Action::Findings));
        }
    }
    put_lines(frame, lasting.inner(Margin::new(1, 0)), warning);
    footer::view(frame, footer, app);

    let above_footer = top.union(status);
    if app.dialog.is_some() {
        app.hits
            .add(above_footer, ClickTarget::Action(Action::Leave));
    }
    match &app.dialog {
        Some(Dialog::Prompt(prompt)) if is_asking => dialog::bar(frame, status, app, prompt),
        open => {
            put_lines(frame, status.inner(Margin::new(1, 0)), said);
            open.iter()
                .for_each(|open| dialog::view(frame, above_footer, app, open));
        }
    }
}

fn wizard(frame: &mut Frame, body: Rect, app: &App) {
    if app.shows_preview_alone {
        let spare = if app.preview.shown == Shown::Outline {
            body.height / 2
        } else {
            0
        };
        let height = Some(boot_order::height(app))
            .filter(|height| *height <= spare)
            .unwrap_or(0);
        let [above, below] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(height)]).areas(body);
        preview::view(frame, above, app);
        boot_order::view(frame, below, app);
    } else if body.width >= WIDE {
        let widths = [
            Constraint::Length((body.width / 2).min(WIDEST_FORM)),
            Constraint::Fill(1),
        ];
        let [left, right] = Layout::horizontal(widths).areas(body);
        preview::view(frame, right, app);
        let rest = step(frame, left, left, app, boot_order::height(app));
        boot_order::view(frame, rest, app);
    } else {
        let room = Rect {
            height: body.height.saturating_sub(STRIP + 2),
            ..body
        };
        let rest = step(frame, body, room, app, STRIP);
        if !rest.is_empty() {
            preview::view(frame, rest, app);
        }
    }
}

/// Draws the step at the top of `area`, laid out to fit `room` if it can be. Returns the rest, which
/// is empty if it would have fewer rows than `least_rest`.
fn step(frame: &mut Frame, area: Rect, room: Rect, app: &App, least_rest: u16) -> Rect {
    let (stages, page) = (Stages::new(app, area), FormPage::new(app, room));
    let spare = area
        .height
        .saturating_sub(stages.height().saturating_add(page.height()));
    let rest = if spare >= least_rest { spare } else { 0 };
    let [own, rest] = Layout::vertical([Constraint::Fill(1), Constraint::Length(rest)]).areas(area);
    let left = stages.view(frame, own, app, page.height());
    page.view(
        frame,
        Rect {
            height: own.bottom() - left.y,
            ..left
        },
        app,
    );
    rest
}
