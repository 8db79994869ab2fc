//! The wizard: an event becomes an action, the action updates the app, and the view draws it.

mod action;
mod app;
mod dialog;
mod draft;
mod editor;
mod farewell;
mod form;
mod hits;
mod input;
mod keys;
mod menus;
mod mouse;
mod preview;
mod session;
mod settings;
mod step;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod typing;
mod update;
mod view;
mod vocabulary;

pub use app::App;
pub use farewell::Farewell;
pub use settings::Settings;
pub use theme::Theme;
pub use update::open_file;
#[cfg(test)]
pub use {action::Action, keys::works_anywhere};

use std::time::Duration;

use anyhow::{Context, Result};
use crossterm::event;

use crate::system::clipboard;
use app::TerminalTask;
use terminal::Terminal;

const TYPING_PAUSE: Duration = Duration::from_millis(500);
/// How often a running `aws` is looked at.
const AWS_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Runs until the operator quits. The terminal is restored however that happens.
pub fn run(mut app: App) -> Result<Farewell> {
    let mut terminal = Terminal::enter(&app.settings)?;
    loop {
        app.settle();
        terminal.draw(|frame| view::view(frame, &app))?;
        // The draft is written after the frame, so that a slow disk does not delay it.
        let shown_fault = app.draft_fault.clone();
        app.keep_draft();
        if app.draft_fault.is_some() != shown_fault.is_some() {
            continue;
        }
        if app.request.is_some() && !event::poll(AWS_POLL_INTERVAL)? {
            update::poll_aws(&mut app);
            continue;
        }
        if app.session.awaits_syntax_check() && app.request.is_none() && !event::poll(TYPING_PAUSE)?
        {
            app.session.check_syntax();
            continue;
        }
        // A paste that is not bracketed arrives as keys, which are all taken before the next frame.
        loop {
            input::handle(&mut app, event::read().context("cannot read the terminal")?);
            if app.terminal_task.is_some() || !event::poll(Duration::ZERO)? {
                break;
            }
        }
        match app.terminal_task.take() {
            None => {}
            Some(TerminalTask::Copy(text)) => {
                let what = format!("the {} export", app.session.export().target());
                let copied = clipboard::copy(&text).map(|copied| copied.describe(&what));
                update::report_delivery(&mut app, copied);
            }
            Some(TerminalTask::CopyText(text)) => {
                app.report(clipboard::copy(&text).map(|copied| copied.describe("the text")));
            }
            Some(TerminalTask::ExternalEditor(place)) => {
                terminal.lend(|| update::edit_externally(&mut app, place))?
            }
            Some(TerminalTask::Quit(on_quit)) => return Ok(app.farewell(on_quit)),
        }
    }
}
