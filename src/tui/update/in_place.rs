//! Opens a group for an edit in place, and keeps that edit in step with the group's files.

use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow};

use super::{imports, planning};
use crate::finding::{Finding, Rule};
use crate::import::ImportedPreset;
use crate::preset::{Document, Key};
use crate::sync::InPlaceGroup;
use crate::tui::action::Action;
use crate::tui::app::{App, Notice};
use crate::tui::dialog::MenuCommand;
use crate::tui::menus;
use crate::tui::preview::PreviewMode;
use crate::tui::session::Session;
use crate::tui::vocabulary::WordedFinding;

/// Starts to edit an imported node group directly in its own file. If an earlier edit of the group
/// was never written, this offers to resume that edit. Otherwise it reports what the import had to
/// assume or to convert, if anything.
pub fn open(app: &mut App, mut imported: ImportedPreset) -> Result<()> {
    let group = open_group(app, &mut imported.document)?;
    let headline = format!("Imported {}", group.path().display());
    let unwritten_edit = menus::resume_unwritten_edit_menu(&app.home, &group);
    // The group may have a fault that a write would repair, such as a script that never runs. That
    // is worth a report even if the import had no findings.
    let has_a_fault = group.has_a_fault_to_mend();
    let document = group.document().clone();
    start_session(app, group, document);

    // The import's advice assumes that a preset will manage the group, and here none will.
    imported
        .findings
        .retain(|finding| finding.rule != Rule::Advice);
    if let Some(menu) = unwritten_edit {
        app.show_menu(menu);
    } else if has_a_fault || !imported.findings.is_empty() {
        imports::show_report(app, &headline, &imported);
    }
    Ok(())
}

/// Resumes the draft of a node group that was edited directly in its own file. `before` is the
/// group as it was first opened, and `edited` is the operator's version. The group is read from its
/// file again, and the operator's edits are applied to it.
pub fn resume(app: &mut App, mut before: Document, mut edited: Document) {
    // The `into` field names the group's file. Only `before` has it as an absolute path, which is
    // valid in any current folder, so `edited` takes that path too.
    edited.set_text(Key::Into, &before.field_text(Key::Into));
    let group = match open_group(app, &mut before) {
        Ok(group) => group,
        // The edits are opened without their group, so that they can still be copied or saved.
        Err(error) => {
            app.open_at_review(edited, Session::marked_as_unsaved);
            app.report_error(
                &error.context("the node group that this draft edits cannot be read from its file, so the draft was opened as a stand-alone preset"),
            );
            return;
        }
    };

    let carried = group.reapply_changes(&before, &edited);
    start_session(app, group, carried.document);
    if let Some(conflict) = carried.conflict {
        app.show_notice(Notice::Caution(app.render_message(&conflict.message)));
    }
}

/// Returns a file of the open node group that has changed on disk since the group was read. Returns
/// `None` if there is none, or if the session edits a preset and not a group in its own file.
pub fn file_changed_on_disk(app: &App) -> Option<PathBuf> {
    app.session.group_in_place()?.file_changed_on_disk()
}

/// Handles an outside change to `file`, a file of the node group that is edited without a preset.
/// Rereads the group, and shows the new diff. If the outside change and the operator have both set
/// the same field, this asks what to do instead.
pub fn merge_outside_change(app: &mut App, file: &Path) {
    let Some(group) = app.session.group_in_place() else {
        return;
    };

    match group.reopen() {
        Ok(reopened) => {
            // The operator's edits are applied to the new version of the group.
            let carried = reopened.reapply_changes(group.document(), app.session.document());
            match carried.conflict {
                Some(conflict) => ask_to_keep_my_value(app, file, &conflict),
                None => continue_with_reopened_group(app, reopened, carried.document),
            }
        }
        Err(fault) => {
            let context = format!(
                "nothing was written, because {} has changed on disk",
                file.display()
            );
            app.report_error(&error_from_finding(app, &fault).context(context));
        }
    }
}

/// Asks whether the operator's value should win, after both the operator and an outside change to
/// `file` have set the same field. `conflict` describes that clash.
fn ask_to_keep_my_value(app: &mut App, file: &Path, conflict: &Finding) {
    let title = format!("{} has changed on disk", file.display());
    let reason = app.render_message(&conflict.message);
    app.show_menu(menus::confirmation(
        &title,
        reason,
        "Keep my value",
        MenuCommand::KeepMyChanges,
    ));
}

/// Reads the node group from its changed file again, and applies all the operator's edits to it.
/// Where the file and the operator have both changed a field, the operator's value wins.
pub fn keep_my_changes(app: &mut App) -> Result<()> {
    let Some(group) = app.session.group_in_place() else {
        return Ok(());
    };
    let reopened = group
        .reopen()
        .map_err(|fault| error_from_finding(app, &fault))?;
    let carried = reopened.reapply_changes(group.document(), app.session.document());
    continue_with_reopened_group(app, reopened, carried.document);
    Ok(())
}

/// Rereads the open node group from its file, and drops any unwritten edits. The screen returns to
/// the form and the default preview. Does nothing if the session edits a preset, and not a group
/// directly in its own file.
pub fn reload_group_from_disk(app: &mut App) -> Result<()> {
    let Some(group) = app.session.group_in_place() else {
        return Ok(());
    };
    let reopened = group
        .reopen()
        .map_err(|fault| error_from_finding(app, &fault))?;
    let document = reopened.document().clone();

    app.stop_typing();
    app.session.edit_in_place(reopened, document);
    app.preview.switch_to(PreviewMode::Outline);
    app.shows_preview_alone = false;
    Ok(())
}

/// Continues the edit after the group's file has changed on disk, and shows the new diff.
/// `reopened` is the group as the file has it now, and `document` is the same group with the
/// operator's edits applied.
fn continue_with_reopened_group(app: &mut App, reopened: InPlaceGroup, document: Document) {
    let file = reopened.path().display().to_string();
    app.stop_typing();
    app.session.edit_in_place(reopened, document);
    planning::show_write_to_destination(app);

    let write_key = app.key_for(Action::Write);
    app.show_notice(Notice::Caution(format!(
        "Nothing was written yet: {file} changed on disk, so nodesmith read the group again. Press {write_key} to write what the diff shows."
    )));
}

/// Reads a node group from its file, to edit it directly there. `imported` is the preset that was
/// imported from the group, and names that file and the group.
fn open_group(app: &App, imported: &mut Document) -> Result<InPlaceGroup> {
    // The wizard's setting decides whether files outside the git repository may be read.
    imported.origin.reach = app.file_reach;
    InPlaceGroup::open(imported, &app.session.sync_options())
        .map_err(|fault| error_from_finding(app, &fault))
}

/// Shows the Review step of a new session that edits `group` directly in its file. `document` is
/// the operator's version of the group.
fn start_session(app: &mut App, group: InPlaceGroup, document: Document) {
    app.open_at_review(document.clone(), |mut session| {
        session.edit_in_place(group, document);
        session
    });
}

/// Converts a finding to an error that has the finding's message and help.
fn error_from_finding(app: &App, fault: &Finding) -> Error {
    let WordedFinding { message, help } = WordedFinding::new(fault, app.keys_now());
    anyhow!("{message}. {help}.")
}
