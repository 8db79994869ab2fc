//! The wizard: an event becomes an action, the action updates the app, and the view draws it.

mod action;
mod app;
mod dialog;
mod draft;
mod editor;
mod input;
mod menus;
mod preview;
mod probe;
mod session;
mod step;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod update;
mod view;

#[cfg(test)]
pub use action::Action;
pub use app::{App, Farewell};
pub use theme::Theme;

use std::time::Duration;

use anyhow::{Context, Result};
use crossterm::event;

use crate::system::clipboard;
use app::Effect;
use terminal::Terminal;

const PAUSE: Duration = Duration::from_millis(700);

/// Runs until the operator quits. The terminal is restored however that happens.
pub fn run(mut app: App) -> Result<Farewell> {
    let mut terminal = Terminal::enter()?;
    loop {
        app.settle();
        terminal.draw(|frame| view::view(frame, &app))?;
        app.keep_draft();
        if app.awaits_syntax_check() && !event::poll(PAUSE)? {
            app.check_syntax();
            continue;
        }
        // A paste that is not bracketed arrives as keys, which are all taken before the next frame.
        loop {
            input::handle(&mut app, event::read().context("cannot read the terminal")?);
            if app.effect.is_some() || !event::poll(Duration::ZERO)? {
                break;
            }
        }
        match app.effect.take() {
            None => {}
            Some(Effect::Copy(text)) => {
                let what = format!("the {} export", app.session.export().target());
                app.report(clipboard::copy(&text).map(|copied| copied.describe(&what)));
            }
            Some(Effect::ExternalEditor(place)) => {
                terminal.lend(|| update::edit_externally(&mut app, place))?
            }
            Some(Effect::Quit { print }) => return Ok(app.farewell(print)),
        }
    }
}
