//! Applies each action to the app.
//!
//! [`update`] gives an action to the open dialog, to the start screen or to the form. Each kind of
//! action has a file:
//!
//! - `dialogs` and `prompts` work the menus and the prompts.
//! - `moves` moves the focus, and `editing` works on the focused text.
//! - `setup`, `cluster`, `fixes` and `history` change the preset.
//! - `files` and `imports` open and save presets, and `in_place` opens a group in its own file.
//! - `review` sends the export out, `destination` writes it to the file that the preset names, and
//!   `delivered` reports the result.

mod cluster;
mod delivered;
mod destination;
mod dialogs;
mod editing;
mod files;
mod fixes;
mod history;
mod imports;
mod in_place;
mod moves;
mod prompts;
mod review;
mod setup;

pub use cluster::poll_aws;
pub use delivered::report_delivery;
pub use editing::paste;
pub use files::edit_externally;
pub use imports::open_group_at;
pub use moves::{browse_to, go_to_bottom, go_to_top, set_choice};
pub use prompts::answer_changed;

use super::action::Action;
use super::app::{App, Notice, OnQuit, TerminalTask};
use super::dialog::PromptTopic;
use super::editor::{Extent, Selection};
use super::form::{Choices, FormRow};
use super::menus;
use super::preview::PreviewMode;
use super::step::label_of;
use super::typing::{Arrival, Typing};
use crate::preset::{FieldAddress, Key};

/// Applies an action to the open dialog, or else to the start screen, or else to the form. Quitting
/// works everywhere.
pub fn update(app: &mut App, action: Action) {
    app.flush_typed_text();
    app.form.refresh(&app.session);

    // Ctrl+C copies a selection, and otherwise quits as it does in other programs.
    let is_interrupt = action == Action::CopyText && !has_selection(app);
    if action == Action::Quit || is_interrupt {
        app.terminal_task = Some(TerminalTask::Quit(OnQuit::PrintNothing));
    } else if app.dialog.is_some() {
        dialogs::update(app, action);
    } else if app.start_menu.is_some() && !matches!(action, Action::Help | Action::Theme) {
        dialogs::update_start(app, action);
    } else {
        run_action(app, action);
    }
}

fn has_selection(app: &App) -> bool {
    app.typing
        .as_ref()
        .is_some_and(|typing| typing.editor.has_selection())
}

/// Runs an action when no dialog is open, by calling its handler.
fn run_action(app: &mut App, action: Action) {
    match action {
        Action::Choose => moves::choose(app),
        Action::Edit => moves::edit(app),
        Action::Leave => moves::leave(app),
        Action::Down => moves::move_vertically(app, 1),
        Action::Up => moves::move_vertically(app, -1),
        Action::NextField if app.typing.as_ref().is_some_and(Typing::is_path) => {
            editing::complete_path(app)
        }
        Action::NextField => moves::next_row(app, 1, Arrival::Passing),
        Action::PreviousField => moves::next_row(app, -1, Arrival::Passing),
        Action::NextStep => moves::move_sideways(app, 1),
        Action::PreviousStep => moves::move_sideways(app, -1),

        Action::Clear => clear_focused_row(app),
        Action::Add => setup::offer_additions(app),
        Action::SwitchOff => setup::switch_off_or_on(app),
        Action::MoveUp => setup::move_item(app, -1),
        Action::MoveDown => setup::move_item(app, 1),
        Action::Undo | Action::Redo => history::undo_or_redo(app, action),
        Action::ExternalEditor => editing::hand_to_editor(app),
        Action::Find => editing::ask_about_script(app, PromptTopic::Find),
        Action::GoToLine => editing::ask_about_script(app, PromptTopic::Line),
        Action::Cut | Action::CopyText => editing::copy_or_cut(app, action),
        Action::Paste => editing::paste_copied(app),

        Action::NextTarget => cycle_target(app, 1),
        Action::PreviousTarget => cycle_target(app, -1),
        Action::TogglePreview => toggle_preview(app),
        Action::ExactText => show_in_preview(app, PreviewMode::Exact),
        Action::Diff => show_in_preview(app, PreviewMode::Changes),
        Action::ScrollDown => scroll_by_pages(app, 1),
        Action::ScrollUp => scroll_by_pages(app, -1),

        Action::Findings => list_findings(app),
        Action::Fix => fixes::apply(app),
        Action::Help => app.show_menu(menus::help(&app.settings.keys)),
        Action::Theme => app.show_menu(menus::themes(&app.home)),
        Action::Palette => app.show_menu(menus::palette(app.keys_now())),
        Action::Migrate => app.show_menu(menus::migrations(app.session.export().preset.os)),
        Action::InstanceTypes => app.show_menu(menus::instance_types(&app.session.export().preset)),
        Action::AskAws => cluster::offer_clusters(app),
        Action::LoadCluster => app.open_prompt(PromptTopic::ClusterFile),

        Action::Open => app.show_start(),
        Action::Save => files::save(app),
        Action::SaveAs => app.open_prompt(PromptTopic::SaveAs),
        Action::Copy | Action::Write | Action::Print => review::deliver(app, action),
        // `update` has already handled this, because quitting works on every screen.
        Action::Quit => {}
    }
}

fn list_findings(app: &mut App) {
    if app.session.findings().is_empty() {
        app.show_notice(Notice::Done(
            "The preset has no errors, warnings or notes.".to_owned(),
        ));
    } else {
        app.show_menu(menus::findings(&app.session, app.keys_now()));
    }
}

/// Switches between the form and the preview that fills the screen.
fn toggle_preview(app: &mut App) {
    app.stop_typing();
    app.shows_preview_alone = !app.shows_preview_alone;
}

/// Scrolls the multi-line field that is being edited, or else the preview, by `pages`. A negative
/// number scrolls up.
fn scroll_by_pages(app: &mut App, pages: isize) {
    match &mut app.typing {
        Some(typing) if typing.editor.extent == Extent::Lines => {
            typing.editor.page(pages, Selection::Drop)
        }
        _ => app.preview.page(pages),
    }
}

/// Switches the preview to the exact text or to the changes, or back if it shows them already.
fn show_in_preview(app: &mut App, shown: PreviewMode) {
    app.preview.toggle(shown);

    // If the preview has no room beside the form, it replaces the form.
    if !app.preview.is_beside_form.get() {
        app.stop_typing();
        app.shows_preview_alone = app.preview.mode != PreviewMode::Outline;
    }
}

/// Handles the Clear key. Depending on the focused row, it marks a to-do as done, removes a set-up
/// item, or clears a field.
fn clear_focused_row(app: &mut App) {
    match app.form.focused_row() {
        FormRow::Finding(_) => review::tick_off(app),
        FormRow::SetupItem(_) => setup::remove_item(app),
        FormRow::Field(address) => clear_field(app, address),
        _ => {}
    }
}

/// Clears a field. If the field overrides a value from a base preset, this only removes the
/// override, and clearing it again unsets the inherited value.
fn clear_field(app: &mut App, address: FieldAddress) {
    app.stop_typing();
    let label = label_of(&address.path());

    if let FieldAddress::Key(key) = address
        && app.session.inherit_again(key)
    {
        let clear_key = app.key_for(Action::Clear);
        app.show_notice(Notice::Done(format!(
            "{label} is inherited from the base preset again. Press {clear_key} again to unset it."
        )));
        return;
    }

    app.session.set(address, "");
    let undo_key = app.key_for(Action::Undo);
    app.show_notice(Notice::Done(format!(
        "Cleared {label}. Press {undo_key} to undo."
    )));
}

/// Chooses the next target for an offset of 1, or the previous one for -1.
fn cycle_target(app: &mut App, offset: isize) {
    let address = Key::To.into();
    let target = Choices::for_field(address, app.session.document()).step_wrapping(offset);
    set_choice(app, address, target);
    app.preview.top.set(0);
}

/// Opens or imports text that was pasted on the start screen, or into the prompt for a file.
pub fn open_paste(app: &mut App, pasted: &str) {
    app.dialog = None;
    if let Err(error) = imports::open_paste(app, pasted) {
        app.report_error(&error);
    }
}
