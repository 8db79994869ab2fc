//! Actions on recipes, blocks and elements.

use crate::preset::{Entry, Key};
use crate::tui::action::Action;
use crate::tui::app::App;
use crate::tui::menus;
use crate::tui::step::{Row, WizardStep};

/// The entry that is open, or else the one in focus.
fn current(app: &App) -> Option<Entry> {
    app.opened.or(if let Row::Entry(entry) = app.row() { Some(entry) } else { None })
}

pub fn offer(app: &mut App) {
    let last = app.session.document().count(&Key::Setup.path()).saturating_sub(1);
    let block = match current(app) {
        Some(Entry::Block(block) | Entry::Element(block, ..)) => block,
        _ => last,
    };
    app.show(menus::additions(&app.session, block));
}

pub fn add(app: &mut App, entry: Entry) {
    app.session.change(entry.first(), |document| document.add(entry));
    app.go_to(&entry.first().path());
    app.start_typing();
}

pub fn update(app: &mut App, action: Action) {
    let Some(entry) = current(app) else {
        app.message = Some(Err(format!(
            "Go to a recipe or an element first, in step {}.",
            WizardStep::Setup as usize + 1
        )));
        return;
    };
    app.stop_typing();
    let list = Key::Setup.into();
    let now = match action {
        Action::SwitchOff => {
            let (switch, off) = entry.off_switch();
            let typed =
                if app.session.document().is_off(entry) { String::new() } else { off.to_string() };
            return app.session.set(switch, &typed);
        }
        Action::Clear => {
            app.session.change(list, |document| document.delete(entry));
            app.message = Some(Ok(format!("Removed. {} brings it back.", app.key(Action::Undo))));
            return;
        }
        _ => app.session.change(list, |document| {
            document.shift(entry, if action == Action::MoveUp { -1 } else { 1 })
        }),
    };
    if now.is_none() {
        app.message = Some(Err(
            "It moves only among its own kind, since the kinds have a fixed order.".to_owned(),
        ));
    }
    app.show_in_list(now.unwrap_or(entry));
}
