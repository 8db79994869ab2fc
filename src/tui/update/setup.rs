//! Actions on recipes, blocks and elements.

use crate::preset::{Entry, Key};
use crate::tui::action::Action;
use crate::tui::app::{App, Message};
use crate::tui::form::Row;
use crate::tui::menus;
use crate::tui::step::WizardStep;

/// The entry that is open, or else the one in focus.
fn current(app: &App) -> Option<Entry> {
    app.form.opened.or(if let Row::Entry(entry) = app.form.row() { Some(entry) } else { None })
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
    let deed = format!("adding {}", entry.label());
    app.session.change(entry.first(), deed, |document| document.add(entry));
    app.go_to(&entry.first().path());
}

/// Goes back to the list.
pub fn close(app: &mut App) {
    if let Some(entry) = app.form.opened {
        app.show_in_list(entry);
    }
}

pub fn update(app: &mut App, action: Action) {
    let Some(entry) = current(app) else {
        app.tell(Message::Fault(format!(
            "Go to a recipe or an element first, in step {}.",
            WizardStep::Setup as usize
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
            app.session.change(list, format!("removing {}", entry.label()), |document| {
                document.delete(entry)
            });
            app.tell(Message::Done(format!("Removed. {} brings it back.", app.key(Action::Undo))));
            return;
        }
        _ => app.session.change(list, format!("moving {}", entry.label()), |document| {
            document.shift(entry, if action == Action::MoveUp { -1 } else { 1 })
        }),
    };
    if now.is_none() {
        app.tell(Message::Fault(
            "It moves only among its own kind, since the kinds have a fixed order.".to_owned(),
        ));
    }
    app.show_in_list(now.unwrap_or(entry));
}
