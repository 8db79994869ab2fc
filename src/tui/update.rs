//! Applies each action to the app.
//!
//! [`update`] gives an action to the open dialog, to a pending write, to the home screen or to the
//! form. Each kind of action has a file:
//!
//! - `dialogs` and `prompts` work the menus and the prompts.
//! - `home` works the home screen, and `logs` says why a node did not join.
//! - `moves` moves the focus, `editing` works on the focused text, and `preview` on the preview.
//! - `setup`, `cluster`, `fixes` and `history` change the preset.
//! - `files` and `imports` open and save presets, and `in_place` opens a group in its own file.
//! - `review` sends the export out, and `delivered` reports the result.
//! - `planning` works out a write and shows it, and `writing` carries it out.

mod cluster;
mod delivered;
mod dialogs;
mod editing;
mod files;
mod fixes;
mod history;
mod home;
mod imports;
mod in_place;
mod logs;
mod moves;
mod planning;
mod preview;
mod prompts;
mod review;
mod setup;
mod writing;

pub use cluster::poll_aws;
pub use delivered::report_delivery;
pub use editing::{paste, refuse_text_beside_a_script_file};
pub use files::edit_externally;
pub use home::{edit_file, show_detail};
pub use imports::open_group_at;
pub use logs::diagnose_pasted_log;
pub use moves::{browse_to, go_to_bottom, go_to_top, set_choice};
pub use preview::follow_preview_line;
pub use prompts::refresh_open_prompt;

use super::action::{Action, Screen};
use super::app::{App, Notice, OnQuit, TerminalTask};
use super::dialog::PromptTopic;
use super::editor::{LineMode, SelectionChange};
use super::form::{FormRow, TARGETS};
use super::menus;
use super::preview::PreviewMode;
use super::step::label_of;
use super::typing::{self, FocusReason, OpenFieldEditor};
use crate::preset::FieldAddress;

/// Applies an action to whatever is on top: a dialog, a pending write, the home screen or the form.
/// Quitting works everywhere.
pub fn update(app: &mut App, action: Action) {
    // Several events can come before the next frame, and this one must see what the others did.
    app.store_typed_text_and_lint();
    app.form.refresh(&app.session);

    // Leaving unsaved work takes Esc twice in a row, so any other action cancels the first Esc.
    if action != Action::Leave {
        app.awaits_second_escape = false;
    }

    // Ctrl+C copies a selection, and otherwise quits as it does in other programs.
    let is_interrupt = action == Action::CopyText && !has_selection(app);
    if action == Action::Quit || is_interrupt {
        app.terminal_task = Some(TerminalTask::Quit(OnQuit::PrintNothing));
    } else if app.dialog.is_some() {
        dialogs::update(app, action);
    } else if app.pending_write.is_some() {
        writing::update(app, action);
    } else if action == Action::Help {
        app.show_menu(menus::help(&app.settings.keys, app.screen));
    } else if action == Action::Theme {
        dialogs::offer_themes(app);
    } else if app.screen == Screen::Home {
        home::update(app, action);
    } else {
        run_action(app, action);
    }
}

/// Says whether any text is selected in the open text editor.
fn has_selection(app: &App) -> bool {
    app.field_editor
        .as_ref()
        .is_some_and(|typing| typing.editor.has_selection())
}

/// Runs an action on the wizard's form, by calling its handler. No dialog is open.
fn run_action(app: &mut App, action: Action) {
    match action {
        Action::Choose => moves::handle_enter(app),
        Action::Edit => moves::handle_space(app),
        Action::Leave => moves::handle_escape(app),
        Action::Down => moves::move_vertically(app, 1),
        Action::Up => moves::move_vertically(app, -1),
        Action::NextField
            if app
                .field_editor
                .as_ref()
                .is_some_and(OpenFieldEditor::is_path) =>
        {
            editing::complete_path(app)
        }
        // In a field where Enter adds a line, Tab takes over Enter's job of going to the next
        // question.
        Action::NextField
            if app
                .field_editor
                .as_ref()
                .is_some_and(OpenFieldEditor::enter_adds_a_line) =>
        {
            moves::go_to_next_question(app)
        }
        Action::NextField => moves::focus_adjacent_row(app, 1, FocusReason::PassingThrough),
        Action::PreviousField => moves::focus_adjacent_row(app, -1, FocusReason::PassingThrough),
        Action::NextStep => moves::move_sideways(app, 1),
        Action::PreviousStep => moves::move_sideways(app, -1),

        Action::Clear => clear_focused_row(app),
        Action::Add => setup::offer_additions(app),
        Action::SwitchOff => setup::switch_off_or_on(app),
        Action::MoveUp => setup::move_item(app, -1),
        Action::MoveDown => setup::move_item(app, 1),
        Action::Undo | Action::Redo => history::undo_or_redo(app, action),
        Action::ExternalEditor => editing::request_external_editor(app),
        Action::Find if is_on_a_field_with_line_numbers(app) => {
            editing::open_script_prompt(app, PromptTopic::Find)
        }
        Action::Find => preview::start_search(app),
        Action::GoToLine => editing::open_script_prompt(app, PromptTopic::GoToLine),
        Action::Cut | Action::CopyText => editing::copy_or_cut(app, action),
        Action::Paste => editing::paste_copied(app),

        Action::NextTarget => look_at_another_target(app, 1),
        Action::PreviousTarget => look_at_another_target(app, -1),
        Action::TogglePreview => preview::toggle_full_screen(app),
        Action::ExactText => preview::toggle_mode(app, PreviewMode::Exact),
        Action::Diff => preview::toggle_mode(app, PreviewMode::Changes),
        Action::ScrollDown => scroll_by_pages(app, 1),
        Action::ScrollUp => scroll_by_pages(app, -1),

        Action::Findings => list_findings(app),
        Action::Fix => fixes::apply(app),
        Action::Palette => app.show_menu(menus::palette(app.session.document(), app.keys_now())),
        Action::Migrate => app.show_menu(menus::migrations(app.session.export().preset.os)),
        Action::InstanceTypes => app.show_menu(menus::instance_types(&app.session.export().preset)),
        Action::AskAws => cluster::offer_clusters(app),
        Action::LoadCluster => app.open_prompt(PromptTopic::ClusterFile),

        Action::Open => app.show_home(),
        Action::Save => files::save(app),
        Action::SaveAs => app.open_prompt(PromptTopic::SaveAs),
        Action::Copy | Action::Write | Action::Print => review::deliver_export(app, action),
        // `update` has already handled these, because they work on every screen.
        Action::Quit | Action::Help | Action::Theme => {}
        // These exist only on the home screen.
        Action::Mark
        | Action::MarkAll
        | Action::Sync
        | Action::TryKubernetes
        | Action::ReadLog
        | Action::Refresh => {}
    }
}

/// Says whether the focus is on a script, or on another text field with line numbers, and the
/// full-screen preview does not hide that field.
fn is_on_a_field_with_line_numbers(app: &App) -> bool {
    let address = app.form.focused_row().text_field_address();
    !app.shows_preview_alone && address.is_some_and(typing::has_numbered_lines)
}

/// Opens the menu of the preset's findings, or says that there are none.
fn list_findings(app: &mut App) {
    if app.session.findings().is_empty() {
        app.show_notice(Notice::Done(
            "The preset has no errors, warnings or notes.".to_owned(),
        ));
    } else {
        app.show_menu(menus::findings(&app.session, app.keys_now()));
    }
}

/// Scrolls the multi-line field that is being edited, or else the preview, by `pages`. A negative
/// number scrolls up.
fn scroll_by_pages(app: &mut App, pages: isize) {
    match &mut app.field_editor {
        Some(typing) if typing.editor.line_mode == LineMode::MultiLine => {
            typing.editor.move_by_pages(pages, SelectionChange::Drop)
        }
        _ if app.shows_preview_alone => {
            let offset = pages * app.preview.page_length();
            app.preview.move_cursor(&app.session, offset);
        }
        _ => app.preview.scroll(pages * app.preview.page_length()),
    }
}

/// Handles the Clear key. Depending on the focused row, it marks a to-do as done, removes a set-up
/// item, or clears a field.
fn clear_focused_row(app: &mut App) {
    match app.form.focused_row() {
        FormRow::Finding(_) => review::tick_off_if_a_to_do(app),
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

    let has_removed_an_override = match address {
        FieldAddress::Key(key) => app.session.remove_override(key),
        _ => false,
    };
    if has_removed_an_override {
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

/// Previews the export for another target (an output format, such as eksctl): the one `offset`
/// places later in `TARGETS`, or earlier if `offset` is negative. The list wraps around. The preset
/// keeps its own target.
fn look_at_another_target(app: &mut App, offset: isize) {
    let shown_target = app.session.export().target();
    let position = TARGETS.iter().position(|target| *target == shown_target);
    let new_position = position.unwrap_or(0).cast_signed() + offset;
    let wrapped_position = new_position.rem_euclid(TARGETS.len().cast_signed());
    let target = TARGETS[wrapped_position.cast_unsigned()];
    app.session.view_target(target);
    app.preview.first_visible_row.set(0);

    let is_back_at_own_target = app.session.viewed_target().is_none();
    // A base preset writes no export, whatever the target, so the hint would be wrong for it.
    if !is_back_at_own_target && !app.session.is_a_base() {
        app.show_notice(Notice::Hint(format!(
            "You are looking at the export for {}, and can copy or write it. The preset's target stays {}; change that in step 0 (Target).",
            target.label(),
            app.session.own_target().label()
        )));
    }
}

/// Opens or imports text that was pasted on the home screen, or into the prompt for a file.
pub fn open_paste(app: &mut App, pasted: &str) {
    app.dialog = None;
    if let Err(error) = imports::open_paste(app, pasted) {
        app.report_error(&error);
    }
}
