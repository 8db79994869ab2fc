//! Draws the app.

mod bars;
mod boot_order;
mod commands;
mod dialog;
mod draw;
mod editor;
mod entry;
mod footer;
mod form;
mod listing;
mod preview;
mod start;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;

use super::action::Action;
use super::app::App;
use super::dialog::Dialog;
use super::hits::Hit;
use super::step::WizardStep;
use super::theme::StyleRole;
use draw::{cells, put_lines, wrapped};

/// From this width on, the preview stands beside the form.
const WIDE: u16 = 100;
const SMALLEST: (u16, u16) = (40, 12);

pub fn view(frame: &mut Frame, app: &App) {
    let area = frame.area();
    app.hits.clear();
    app.preview.is_beside.set(area.width >= WIDE);
    frame.buffer_mut().set_style(area, app.theme.get(StyleRole::Base));
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        let notice =
            wrapped("The terminal is too small. Your work is safe.", area.width, Style::new());
        return put_lines(frame, area, notice);
    }
    let warning = bars::draft_warning(app, area.width);
    let [top, body, lasting, status, footer] = Layout::vertical([
        Constraint::Length(2),
        Constraint::Fill(1),
        Constraint::Length(cells(warning.len())),
        Constraint::Length(2),
        Constraint::Length(1),
    ])
    .areas(area);
    match &app.start {
        Some(menu) => start::view(frame, top.union(body), app, menu),
        None => {
            bars::top(frame, top, app);
            wizard(frame, body, app);
        }
    }
    put_lines(frame, lasting, warning);
    footer::view(frame, footer, app);
    let above_footer = top.union(status);
    match &app.dialog {
        None => bars::status(frame, status, app),
        Some(Dialog::Prompt(prompt)) if prompt.topic.is_about_the_script() => {
            app.hits.add(above_footer, Hit::Action(Action::Leave));
            dialog::bar(frame, status, app, prompt);
        }
        Some(open) => {
            bars::status(frame, status, app);
            app.hits.add(above_footer, Hit::Action(Action::Leave));
            dialog::view(frame, above_footer, app, open);
        }
    }
}

fn wizard(frame: &mut Frame, body: Rect, app: &App) {
    if app.shows_preview_alone {
        let rest = boot_order::below(frame, body, app, 8);
        return preview::view(frame, rest, app);
    }
    let mut left = body;
    if body.width >= WIDE {
        let right;
        [left, right] =
            Layout::horizontal([Constraint::Length((body.width / 2).min(84)), Constraint::Fill(1)])
                .areas(body);
        preview::view(frame, right, app);
    }
    let rest = boot_order::below(frame, left, app, 20);
    if app.step == WizardStep::Commands {
        commands::view(frame, rest, app);
    } else {
        form::view(frame, rest, app, 0);
    }
}
