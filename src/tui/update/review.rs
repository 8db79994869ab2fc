//! Ticks off the review's to-dos, and copies, prints or writes the export.

use super::{history, planning};
use crate::finding::{Finding, Rule};
use crate::preset;
use crate::tui::action::Action;
use crate::tui::app::{App, Notice, OnQuit, TerminalTask};
use crate::tui::dialog::PromptTopic;
use crate::tui::menus;

/// Marks the focused to-do as done, by removing the `NEEDS YOU` comment that a migration or an
/// import left in the preset. Shows an error if the focused finding is not a to-do, or if the
/// comment is in a separate script file.
pub fn tick_off_if_a_to_do(app: &mut App) {
    let Some(finding) = app.form.focused_row().finding(&app.session).cloned() else {
        return;
    };

    let address = history::field_to_focus_on_undo(&finding);
    let description = "ticking off a to-do".to_owned();
    let is_ticked_off = app
        .session
        .change_unmerged(address, description, |document| {
            document.delete_needs_you_comment(&finding)
        });

    let notice = if is_ticked_off {
        let undo_key = app.key_for(Action::Undo);
        Notice::Done(format!("Ticked off the to-do. Press {undo_key} to undo."))
    } else if finding.rule == Rule::NeedsYou {
        Notice::Fault(
            "This to-do is in a separate script file. Delete its `NEEDS YOU` comment there."
                .to_owned(),
        )
    } else {
        Notice::Fault(
            "Only a to-do can be ticked off. This finding goes away when you fix its cause."
                .to_owned(),
        )
    };
    app.show_notice(notice);
}

/// Asks the event loop to open `$EDITOR` at the line of a finding in the node group's file. `index`
/// is the finding's position in `Session::file_findings`.
pub fn open_file_finding(app: &mut App, index: usize) {
    let findings = app.session.file_findings();
    let place = findings.get(index).and_then(Finding::place);

    app.terminal_task = match place {
        Some(place) if !place.file.is_decoded() => Some(TerminalTask::EditFile(
            place.file.name.clone().into(),
            Some(place.line + 1),
        )),
        // The finding has no place, or is in user data that was decoded from base64 and so has no
        // lines in the file. The group's file then opens at no particular line.
        _ => preset::destination(app.session.document())
            .map(|destination| TerminalTask::EditFile(destination.file().to_owned(), None)),
    };
}

/// Copies, prints or writes the export, as `action` says. If the preset has errors, this lists its
/// findings instead.
///
/// A base preset, which other presets extend, writes no file of its own. For a base, Write offers
/// to write the files of those other presets.
pub fn deliver_export(app: &mut App, action: Action) {
    // The syntax check normally waits for a pause in the typing, so it may not have run yet.
    app.session.check_syntax();

    if has_errors_that_block(app, action) {
        let mut menu = menus::findings(&app.session, app.keys_now());
        menu.title = "Fix the errors before you export".to_owned();
        app.show_menu(menu);
    } else if action == Action::Write && app.session.is_a_base() {
        if let Err(error) = planning::save_base_and_offer_sync(app) {
            app.report_error(&error);
        }
    } else if app.session.is_an_incomplete_base() {
        // This base leaves required values to other presets, so there is nothing to copy or print.
        let text = "A base preset has no export of its own. Open a preset that extends the base.";
        app.show_notice(Notice::Hint(text.to_owned()));
    } else {
        start_delivery(app, action);
    }
}

/// Says whether the preset has an error that forbids `action`, which is Copy, Print or Write. A
/// group that is edited directly in its own file may be written in spite of the errors that it
/// already had when it was opened.
fn has_errors_that_block(app: &App, action: Action) -> bool {
    if action == Action::Write {
        return app.session.has_errors_that_block_a_write();
    }
    let findings = app.session.findings();
    findings.iter().any(|finding| finding.is_error())
}

/// Starts to copy, print or write the export, as `action` says. The caller must have checked that
/// no error forbids it. A write first asks for a path if the preset names no file.
fn start_delivery(app: &mut App, action: Action) {
    let export = app.session.export();
    match action {
        Action::Copy if export.text.is_empty() => {
            let text = "There is nothing to copy: these nodes need no user data.";
            app.show_notice(Notice::Hint(text.to_owned()));
        }
        Action::Copy => app.terminal_task = Some(TerminalTask::CopyExport(export.text.clone())),
        Action::Print => app.terminal_task = Some(TerminalTask::Quit(OnQuit::PrintExport)),
        // The only remaining action is Write.
        _ => match export.preset.export.destination {
            Some(_) => planning::start_write_to_destination(app),
            None => app.open_prompt(PromptTopic::ExportFile),
        },
    }
}
