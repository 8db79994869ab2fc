//! What each action does.

mod cluster;
mod delivered;
mod destination;
mod dialogs;
mod editing;
mod files;
mod fixes;
mod history;
mod imports;
mod moves;
mod prompts;
mod review;
mod setup;

pub use cluster::poll_aws;
pub use delivered::report_delivery;
pub use editing::paste;
pub use files::edit_externally;
pub use imports::open_file;
pub use moves::{browse_to, go_to_an_end, highlight};
pub use prompts::answer_changed;

use super::action::Action;
use super::app::{App, Notice, OnQuit, TerminalTask};
use super::dialog::PromptTopic;
use super::editor::{Extent, Selection};
use super::form::{Choices, FormRow};
use super::menus;
use super::preview::Shown;
use super::typing::{Arrival, Typing};
use crate::preset::{FieldAddress, Key};

pub fn update(app: &mut App, action: Action) {
    app.commit();
    app.form.refresh(&app.session);
    match action {
        Action::Quit => app.terminal_task = Some(TerminalTask::Quit(OnQuit::PrintNothing)),
        Action::CopyText
            if !app
                .typing
                .as_ref()
                .is_some_and(|typing| typing.editor.has_selection()) =>
        {
            update(app, Action::Quit)
        }
        _ if app.dialog.is_some() => dialogs::update(app, action),
        Action::Help => app.show(menus::help(&app.settings.keys)),
        Action::Theme => app.show(menus::themes(&app.home)),
        _ if app.start.is_some() => dialogs::update_start(app, action),

        Action::Choose => moves::choose(app),
        Action::Edit => moves::edit(app),
        Action::Leave => moves::leave(app),
        Action::Down => moves::descend(app, 1),
        Action::Up => moves::descend(app, -1),
        Action::NextField if app.typing.as_ref().is_some_and(Typing::is_path) => {
            editing::complete(app)
        }
        Action::NextField => moves::next_row(app, 1, Arrival::Passing),
        Action::PreviousField => moves::next_row(app, -1, Arrival::Passing),
        Action::NextStep => moves::sideways(app, 1),
        Action::PreviousStep => moves::sideways(app, -1),
        Action::Clear if matches!(app.form.row(), FormRow::Finding(_)) => review::tick_off(app),
        Action::Clear if !matches!(app.form.row(), FormRow::Entry(_)) => clear(app),
        Action::Add => setup::offer(app),
        Action::Clear | Action::SwitchOff | Action::MoveUp | Action::MoveDown => {
            setup::update(app, action)
        }
        Action::Undo | Action::Redo => history::undo_or_redo(app, action),
        Action::ExternalEditor => editing::hand_to_editor(app),
        Action::Find => editing::ask(app, PromptTopic::Find),
        Action::GoToLine => editing::ask(app, PromptTopic::Line),
        Action::Cut | Action::CopyText => editing::copy_or_cut(app, action),
        Action::Paste => editing::paste_copied(app),

        Action::NextTarget => retarget(app, 1),
        Action::PreviousTarget => retarget(app, -1),
        Action::TogglePreview => toggle_preview(app),
        Action::ScrollDown => page(app, 1),
        Action::ScrollUp => page(app, -1),
        Action::Findings if app.session.findings().is_empty() => {
            app.tell(Notice::Done("There are no findings.".to_owned()))
        }
        Action::Findings => app.show(menus::findings(&app.session, app.keys_now())),
        Action::Fix => fixes::apply(app),
        Action::Palette => app.show(menus::palette(app.keys_now())),
        Action::Open => app.show_start(),
        Action::ExactText => show_in_preview(app, Shown::Exact),
        Action::Diff => show_in_preview(app, Shown::Changes),
        Action::Migrate => app.show(menus::systems(app.session.export().preset.os)),
        Action::InstanceTypes => app.show(menus::instances(&app.session.export().preset)),
        Action::AskAws => cluster::offer(app),

        Action::LoadCluster => app.ask(PromptTopic::ClusterFile),
        Action::Save => files::save(app),
        Action::SaveAs => app.ask(PromptTopic::SaveAs),
        Action::Copy | Action::Write | Action::Print => review::deliver(app, action),
    }
}

fn toggle_preview(app: &mut App) {
    app.stop_typing();
    app.shows_preview_alone ^= true;
}

fn page(app: &mut App, pages: isize) {
    match &mut app.typing {
        Some(typing) if typing.editor.extent == Extent::Lines => {
            typing.editor.page(pages, Selection::Drop)
        }
        _ => app.preview.page(pages),
    }
}

/// With no room beside the form, the exact text and the changes take its place.
fn show_in_preview(app: &mut App, shown: Shown) {
    app.preview.toggle(shown);
    if !app.preview.is_beside.get() {
        app.stop_typing();
        app.shows_preview_alone = app.preview.shown != Shown::Outline;
    }
}

fn clear(app: &mut App) {
    if let FormRow::Field(place) = app.form.row() {
        app.stop_typing();
        if let FieldAddress::Key(key) = place
            && app.session.inherit_again(key)
        {
            let again = app.key(Action::Clear);
            return app.tell(Notice::Done(format!(
                "It is inherited again. {again} once more unsets it."
            )));
        }
        app.session.set(place, "");
        app.tell(Notice::Done(format!(
            "Cleared. {} brings it back.",
            app.key(Action::Undo)
        )));
    }
}

fn retarget(app: &mut App, by: isize) {
    let place = Key::To.into();
    highlight(
        app,
        place,
        Choices::of(place, app.session.document()).around(by),
    );
    app.preview.top.set(0);
}

/// Text that is pasted where a file would be opened.
pub fn open_paste(app: &mut App, pasted: &str) {
    app.dialog = None;
    if let Err(error) = imports::open_paste(app, pasted) {
        app.report(Err(error));
    }
}
