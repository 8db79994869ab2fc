//! The terminal interface: a home screen for a folder, and the wizard, which edits one preset.
//!
//! [`run`] is the event loop. `input` decides whether a key is text for the focused field or an
//! `Action`, `update` applies the action to the [`App`], and `view` draws the app.
//!
//! The app holds a `HomeScreen`, which another thread fills with the groups of the folder. For the
//! wizard it holds a `Session`, which is the preset with its undo history and its export, and a
//! `Form`, which is the rows of the step on screen. While a text field has the focus, a
//! `OpenFieldEditor` holds its editor and copies the text into the session before each frame.
//! Unsaved work is written to a draft after each frame. On either screen, a write is first shown as
//! a `PendingWrite`.

mod action;
mod app;
mod dialog;
mod draft;
mod editor;
mod farewell;
mod form;
mod hits;
mod home_screen;
mod input;
mod keys;
mod menus;
mod mouse;
mod page;
mod pending_write;
mod preview;
mod session;
mod settings;
mod step;
mod suggestions;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod typing;
mod update;
mod view;
mod vocabulary;

pub use app::App;
pub use farewell::{DraftOutcome, ExitOutput};
pub use settings::Settings;
pub use theme::Theme;
pub use update::open_group_at;
#[cfg(test)]
pub use {action::Action, keys::works_while_typing};

use std::time::Duration;

use anyhow::{Context, Result};
use crossterm::event;

use crate::system::clipboard;
use action::Screen;
use app::TerminalTask;
use terminal::Terminal;

/// The scripts are checked once no key has been pressed for this long.
const TYPING_PAUSE: Duration = Duration::from_millis(500);
/// A running `aws` command, or the search of the folder, is asked for news at this interval.
const POLL_INTERVAL: Duration = Duration::from_millis(25);
/// The next key of a paste arrives within this time, and the next key of a person does not.
const GAP_IN_A_PASTE: Duration = Duration::from_millis(5);

/// Runs the wizard's event loop until the operator quits, and returns what to print afterwards. The
/// terminal is restored even after an error or a panic.
pub fn run(mut app: App) -> Result<ExitOutput> {
    let mut terminal = Terminal::enter(&app.settings)?;
    loop {
        app.prepare_frame();
        terminal.draw(|frame| view::view(frame, &app))?;

        // The draft is a recovery copy of the unsaved changes. It is written after the frame, so
        // that a slow disk does not delay the frame.
        let showed_draft_fault = app.draft_fault.is_some();
        app.update_draft();
        if app.draft_fault.is_some() != showed_draft_fault {
            // Writing the draft has just begun or ceased to fail, so the frame is drawn again.
            continue;
        }

        // Background work is done only while no input arrives, which is when `event::poll` returns
        // false. While `aws` or the home screen's search is running, the loop wakes regularly to
        // take in the results: those of `aws` here, and those of the search in `prepare_frame`.
        let is_waiting = app.aws_request.is_some() || app.home_screen.scan.is_some();
        if is_waiting && !event::poll(POLL_INTERVAL)? {
            update::poll_aws(&mut app);
            continue;
        }
        // With nothing left to wait for, bash checks the scripts once the typing pauses.
        let awaits_a_pause = app.screen == Screen::Wizard && app.session.awaits_syntax_check();
        if awaits_a_pause && !is_waiting && !event::poll(TYPING_PAUSE)? {
            app.session.check_syntax();
            continue;
        }

        handle_pending_events(&mut app)?;
        match app.terminal_task.take() {
            None => {}
            Some(TerminalTask::CopyExport(text)) => copy_export(&mut app, &text),
            Some(TerminalTask::CopyText(text)) => {
                app.show_outcome(clipboard::copy(&text).map(|copied| copied.describe("the text")));
            }
            Some(TerminalTask::EditFieldExternally(address)) => {
                terminal.suspend_while(|| update::edit_externally(&mut app, address))?
            }
            Some(TerminalTask::EditFile(path, line)) => {
                terminal.suspend_while(|| update::edit_file(&mut app, &path, line))?
            }
            Some(TerminalTask::Quit(on_quit)) => return Ok(app.save_draft_and_finish(on_quit)),
        }
    }
}

/// Waits for one terminal event, and then handles every event that is already queued. Stops early
/// if an event leaves a task for the event loop, such as quitting.
///
/// A terminal without bracketed paste sends a paste as many keys, and this avoids drawing a frame
/// for each of them.
fn handle_pending_events(app: &mut App) -> Result<()> {
    loop {
        let event = event::read().context("cannot read the terminal")?;
        // A pasted tab belongs in the script, and a pressed Tab goes to the next field. A tab
        // counts as pasted if more input follows it at once.
        if input::is_tab_in_a_script(app, &event) && event::poll(GAP_IN_A_PASTE)? {
            input::insert_pasted_tab(app);
        } else {
            input::handle(app, event);
        }
        if app.terminal_task.is_some() || !event::poll(Duration::ZERO)? {
            return Ok(());
        }
    }
}

/// Puts the export on the clipboard, and tells the operator how that went.
fn copy_export(app: &mut App, text: &str) {
    let export_name = format!("the {} export", app.session.export().target());
    let outcome = clipboard::copy(text).map(|copied| copied.describe(&export_name));
    update::report_delivery(app, outcome);
}
