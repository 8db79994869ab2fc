//! What each action does.

mod cluster;
mod dialogs;
mod editing;
mod files;
mod imports;
mod setup;

pub use cluster::poll_aws;
pub use dialogs::answer_changed;
pub use editing::paste;
pub use files::edit_externally;

use super::action::Action;
use super::app::{App, OnQuit, TerminalTask};
use super::dialog::PromptTopic;
use super::editor::{Extent, Selection};
use super::menus;
use super::step::{Row, WizardStep};
use crate::eks::Target;
use crate::preset::{FieldKind, Key};

pub fn update(app: &mut App, action: Action) {
    app.commit();
    app.list_rows();
    match action {
        Action::Quit => app.terminal_task = Some(TerminalTask::Quit(OnQuit::PrintNothing)),
        Action::CopyText
            if !app.typing.as_ref().is_some_and(|typing| typing.editor.has_selection()) =>
        {
            update(app, Action::Quit)
        }
        _ if app.dialog.is_some() => dialogs::update(app, action),
        Action::Help => app.show(menus::help(&app.settings.keys)),
        Action::Theme => app.show(menus::themes(&app.home)),
        _ if app.start.is_some() => dialogs::update_start(app, action),

        Action::Choose if app.typing.is_some() => app.stop_typing(),
        Action::Choose => choose(app),
        Action::Leave => leave(app),
        Action::Down => advance(app, 1),
        Action::Up => advance(app, -1),
        Action::NextStep => turn(app, 1),
        Action::PreviousStep => turn(app, -1),
        Action::Clear if !matches!(app.row(), Row::Entry(_)) => clear(app),
        Action::Add => setup::offer(app),
        Action::Clear | Action::SwitchOff | Action::MoveUp | Action::MoveDown => {
            setup::update(app, action)
        }
        Action::Undo | Action::Redo => undo_or_redo(app, action),
        Action::ExternalEditor => editing::hand_to_editor(app),
        Action::Find => editing::ask(app, PromptTopic::Find),
        Action::GoToLine => editing::ask(app, PromptTopic::Line),
        Action::Cut | Action::CopyText => editing::copy_or_cut(app, action),
        Action::Paste => editing::paste_copied(app),

        Action::NextTarget => retarget(app, 1),
        Action::PreviousTarget => retarget(app, Target::ALL.len() - 1),
        Action::TogglePreview => {
            app.stop_typing();
            app.shows_preview_alone ^= true;
        }
        Action::ScrollDown => page(app, 1),
        Action::ScrollUp => page(app, -1),
        Action::Findings if app.findings().is_empty() => {
            app.message = Some(Ok("There are no findings.".to_owned()))
        }
        Action::Findings => app.show(menus::findings(app.findings())),
        Action::Palette => app.show(menus::palette(&app.settings.keys)),
        Action::Open => app.show_start(),
        Action::Diff => compare(app),
        Action::Migrate => app.show(menus::systems(app.session.export().preset.os)),
        Action::InstanceTypes => app.show(menus::instances(&app.session.export().preset)),
        Action::AskAws => app.ask(PromptTopic::ClusterName),

        Action::LoadCluster => app.ask(PromptTopic::ClusterFile),
        Action::Save => files::save(app),
        Action::SaveAs => app.ask(PromptTopic::SaveAs),
        Action::Copy | Action::Write | Action::Print => deliver(app, action),
    }
}

/// Closes the innermost thing that is open, and nothing else.
fn leave(app: &mut App) {
    if app.typing.is_some() {
        app.stop_typing();
    } else if let (Some(entry), false) = (app.opened, app.shows_preview_alone) {
        app.show_in_list(entry);
    } else if app.request.take().is_none() {
        (app.preview.compares, app.shows_preview_alone) = (false, false);
    }
}

fn page(app: &mut App, pages: isize) {
    match &mut app.typing {
        Some(typing) if typing.editor.extent == Extent::Lines => {
            typing.editor.page(pages, Selection::Drop)
        }
        _ => app.preview.scroll(pages),
    }
}

fn compare(app: &mut App) {
    app.stop_typing();
    app.preview.compares ^= true;
    app.preview.top.set(0);
    app.preview.wanted.take();
    // With no room beside the form, the comparison takes its place.
    app.shows_preview_alone = app.preview.compares && !app.preview.is_beside.get();
}

fn choose(app: &mut App) {
    match app.row() {
        _ if app.shows_preview_alone => app.shows_preview_alone = false,
        Row::Heading(_) => {}
        Row::Entry(entry) => app.go_to(&entry.path()),
        Row::Button(action) => update(app, action),
        Row::Choice(key, choice) => {
            app.session.set(key.into(), choice.id);
            match app.rows.iter().position(|row| matches!(row, Row::Button(_))) {
                Some(first_button) => app.focus = first_button,
                None => turn(app, 1),
            }
        }
        Row::Field(place) => match place.kind() {
            FieldKind::Choice(choices) => app.show(menus::choices(&app.session, place, choices)),
            FieldKind::Bool => {
                let typed = app.session.document().text(place);
                let is_on = if typed.is_empty() { place.field().default } else { &typed }
                    .starts_with("true");
                app.session.set(place, &(!is_on).to_string());
            }
            _ => app.start_typing(),
        },
    }
}

/// Moves the focus. Typing goes on if the next field is a single line too.
fn advance(app: &mut App, by: isize) {
    if app.shows_preview_alone {
        return app.preview.top.set(app.preview.top.get().saturating_add_signed(by));
    }
    let was_typing = app.typing.is_some();
    app.stop_typing();
    let mut candidates = (1..).map_while(|distance| {
        app.focus.checked_add_signed(by * distance).filter(|row| *row < app.rows.len())
    });
    app.focus =
        candidates.find(|row| !matches!(app.rows[*row], Row::Heading(_))).unwrap_or(app.focus);
    if was_typing && app.row().typed_place().is_some_and(|place| !place.kind().is_multiline()) {
        app.start_typing();
    }
}

fn turn(app: &mut App, by: isize) {
    let step =
        (app.step as usize).checked_add_signed(by).and_then(|number| WizardStep::ALL.get(number));
    if let Some(step) = step {
        app.go_to_step(*step);
    }
}

fn clear(app: &mut App) {
    if let Row::Field(place) = app.row() {
        app.stop_typing();
        app.session.set(place, "");
        app.message = Some(Ok(format!("Cleared. {} brings it back.", app.key(Action::Undo))));
    }
}

/// Undoes or redoes, and shows where.
fn undo_or_redo(app: &mut App, action: Action) {
    let changed = if action == Action::Undo { app.session.undo() } else { app.session.redo() };
    let Some(place) = changed else {
        app.message = Some(Ok(format!("There is nothing to {}.", action.binding().name)));
        return;
    };
    let cursor = app
        .typing
        .take()
        .filter(|typing| typing.place == place)
        .map(|typing| typing.editor.cursor());
    if place != Key::To.into() {
        app.go_to(&place.path());
    }
    if let Some(cursor) = cursor {
        app.start_typing();
        if let Some(typing) = &mut app.typing {
            typing.editor.jump(cursor);
        }
    }
}

fn retarget(app: &mut App, by: usize) {
    let next = Target::ALL[(app.session.export().target() as usize + by) % Target::ALL.len()];
    app.session.amend(Key::To.into(), next.id());
    app.preview.top.set(0);
}

/// Errors block the export, and nothing else.
fn deliver(app: &mut App, action: Action) {
    let export = app.session.export();
    if export.has_errors() {
        let mut menu = menus::findings(app.findings());
        menu.title = "Fix the errors first".to_owned();
        app.show(menu);
        return;
    }
    match action {
        Action::Copy if export.text.is_empty() => {
            app.message =
                Some(Ok("There is nothing to copy: these nodes need no user data.".to_owned()))
        }
        Action::Copy => app.terminal_task = Some(TerminalTask::Copy(export.text.clone())),
        Action::Print => app.terminal_task = Some(TerminalTask::Quit(OnQuit::PrintExport)),
        _ => app.ask(PromptTopic::ExportFile),
    }
}

/// Text that is pasted where a file would be opened.
pub fn open_paste(app: &mut App, pasted: &str) {
    app.dialog = None;
    if let Err(error) = imports::open_paste(app, pasted) {
        app.report(Err(error));
    }
}
