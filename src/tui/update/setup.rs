//! Actions on recipes, blocks and elements.

use crate::finding::Choice;
use crate::preset::{Document, ElementKind, Key, SetupItem};
use crate::tui::action::Action;
use crate::tui::app::{App, Notice};
use crate::tui::form::FormRow;
use crate::tui::menus;
use crate::tui::step::WizardStep;

/// The entry that is open, or else the one in focus, if the preset has it.
fn current(app: &App) -> Option<SetupItem> {
    let focused = if let FormRow::Entry(entry) = app.form.row() {
        Some(entry)
    } else {
        None
    };
    app.form
        .opened
        .or(focused)
        .filter(|entry| app.session.document().has(*entry))
}

/// The block that a new element goes into. It is made if there is none.
fn receiving_block(app: &App) -> usize {
    match current(app) {
        Some(SetupItem::Block(block) | SetupItem::Element(block, ..)) => block,
        _ => app
            .session
            .document()
            .count(&Key::Setup.path())
            .saturating_sub(1),
    }
}

pub fn offer(app: &mut App) {
    app.show(menus::additions(
        &app.session,
        receiving_block(app),
        app.keys_now(),
    ));
}

pub fn add_file(app: &mut App) {
    add(
        app,
        app.session
            .document()
            .next_element(receiving_block(app), ElementKind::Files),
    );
}

/// Opens the entry's form. A recipe that was not ticked is ticked first.
pub fn open(app: &mut App, entry: SetupItem) {
    if !app.session.document().has(entry) {
        return add(app, entry);
    }
    if matches!(entry, SetupItem::Recipe(_)) && app.session.document().is_off(entry) {
        app.session.set(entry.off_switch().0, "");
    }
    app.go_to(&entry.path());
}

/// What was typed for the old source moves to the new one, so that nothing is lost.
pub fn take_content_from(app: &mut App, entry: SetupItem, source: &Choice) {
    let (Some(old), new) = (app.form.content_from, entry.at(source.id)) else {
        return;
    };
    let (document, deed) = (
        app.session.document(),
        "a change to Content from".to_owned(),
    );
    let (typed, displaced) = (document.text(old), document.text(new));
    app.session.change(old, deed, |document| {
        document.set_text(old, &displaced);
        document.set_text(new, &typed);
    });
    app.form.content_from = Some(new);
}

pub fn add(app: &mut App, entry: SetupItem) {
    let deed = format!("adding {}", entry.label());
    app.session
        .change(entry.first(), deed, |document| document.add(entry));
    app.go_to(&entry.first().path());
}

/// Goes back to the list. A recipe or an element that was left blank is taken out again.
pub fn close(app: &mut App) {
    let Some(entry) = app.form.opened else { return };
    app.stop_typing();
    let document = app.session.document();
    if !matches!(entry, SetupItem::Block(_)) && is_blank(document, entry) {
        app.session.change(
            Key::Setup.into(),
            format!("removing {}", entry.label()),
            |document| {
                document.delete(entry);
                if let SetupItem::Element(block, ..) = entry
                    && is_blank(document, SetupItem::Block(block))
                {
                    document.delete(SetupItem::Block(block));
                }
            },
        );
    }
    app.show_in_list(entry);
}

fn is_blank(document: &Document, entry: SetupItem) -> bool {
    let table = document
        .get(&entry.path())
        .and_then(|item| item.as_table_like());
    table.is_some_and(|table| table.is_empty())
}

pub fn update(app: &mut App, action: Action) {
    let Some(entry) = current(app) else {
        app.tell(Notice::Fault(format!(
            "Go to a ticked recipe or an element first, in step {}.",
            WizardStep::Setup as usize
        )));
        return;
    };
    app.stop_typing();
    let list = Key::Setup.into();
    let now = match action {
        Action::SwitchOff => {
            let (switch, off) = entry.off_switch();
            let typed = if app.session.document().is_off(entry) {
                String::new()
            } else {
                off.to_string()
            };
            return app.session.set(switch, &typed);
        }
        Action::Clear => {
            app.session
                .change(list, format!("removing {}", entry.label()), |document| {
                    document.delete(entry)
                });
            app.tell(Notice::Done(format!(
                "Removed. {} brings it back.",
                app.key(Action::Undo)
            )));
            return;
        }
        _ => app
            .session
            .change(list, format!("moving {}", entry.label()), |document| {
                document.shift(entry, if action == Action::MoveUp { -1 } else { 1 })
            }),
    };
    if now.is_none() {
        app.tell(Notice::Fault(
            "It moves only among its own kind, since the kinds have a fixed order.".to_owned(),
        ));
    }
    app.show_in_list(now.unwrap_or(entry));
}
