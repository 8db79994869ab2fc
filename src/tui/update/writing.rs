//! Applies actions to the screen before a write, and carries the write out.

use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Error, Result, anyhow};

use super::{files, in_place, planning, report_delivery};
use crate::sync::{FileChange, FileChangedMeanwhile, FileWriter};
use crate::syntax::text;
use crate::tui::action::{Action, Screen};
use crate::tui::app::{App, Notice};
use crate::tui::dialog::MenuCommand;
use crate::tui::menus;
use crate::tui::pending_write::{ConsentNeeded, PendingWrite, RequestedWrite};

/// Applies an action to the "Before you write" page. Write goes ahead, after a confirmation if one
/// is needed. Esc closes the page, as does Enter if the write is impossible. Other keys scroll.
pub fn update(app: &mut App, action: Action) {
    let Some(write) = &app.pending_write else {
        return;
    };

    match (action, &write.consent_needed) {
        (Action::Leave, _) | (Action::Choose, ConsentNeeded::WriteImpossible) => {
            app.pending_write = None
        }
        (Action::Write, ConsentNeeded::WriteImpossible) => {
            app.show_notice(Notice::Fault(
                "Nothing was written, for the reasons above.".to_owned(),
            ));
        }
        (Action::Write, ConsentNeeded::Confirmation(losses)) => {
            let question = format!("Write {} anyway?", write.describe_files());
            app.show_menu(menus::confirmation(
                &question,
                losses.clone(),
                "Write it",
                MenuCommand::WriteAnyway,
            ));
        }
        (Action::Write, ConsentNeeded::OneKeyPress) => {
            if let Err(error) = write_now(app) {
                app.report_error(&error);
            }
        }
        // Enter can open this page, so it must not also write: a double press would skip the diff.
        (Action::Choose, _) => {
            let [write_key, leave_key] =
                [Action::Write, Action::Leave].map(|action| app.key_for(action));
            app.show_notice(Notice::Hint(format!(
                "Press {write_key} to write, or {leave_key} to go back."
            )));
        }
        _ => write.page.scroll.navigate(action),
    }
}

/// Carries out the write that waits on the "Before you write" page, without asking again. If one of
/// its files has changed on disk meanwhile, that file is not written, and the operator is told to
/// look at the changes again.
pub fn write_now(app: &mut App) -> Result<()> {
    let Some(write) = app.pending_write.take() else {
        return Ok(());
    };
    // If a group that is edited in its own file has changed, the operator must see a new diff.
    if write.request == RequestedWrite::ToDestination
        && let Some(changed_file) = in_place::file_changed_on_disk(app)
    {
        in_place::merge_outside_change(app, &changed_file);
        return Ok(());
    }

    let outcome = write_files(app, &write);
    // Even a failed write may have changed some of the files that the home screen lists.
    if app.screen == Screen::Home {
        app.home_screen.clear_marks();
        app.refresh_home();
    }
    match outcome {
        Ok(()) => finish_successful_write(app, &write),
        Err(error) if error.is::<FileChangedMeanwhile>() => plan_and_show_again(app, write.request),
        Err(error) => Err(error),
    }
}

/// Writes the files one after another. If one fails after others were written, the error says so.
pub fn write_files(app: &App, write: &PendingWrite) -> Result<()> {
    let options = app.session.sync_options();
    // A write to the files that presets name records checksums in the repository's
    // `.nodesmith.lock`, which the team shares. A one-off export or a migration must not create
    // that file.
    let mut writer = match write.request {
        RequestedWrite::ToDestination | RequestedWrite::Sync(_) => {
            FileWriter::for_preset_destinations(&options)
        }
        RequestedWrite::OneOffExport(_) | RequestedWrite::Migration(_) => {
            FileWriter::for_one_export(&options)
        }
    };

    for (position, change) in write.changes.iter().enumerate() {
        if let Err(cause) = writer.write(change) {
            // The checksums of the files that were written still have to be recorded.
            writer.finish()?;
            return Err(with_files_written(cause, &write.changes[..position]));
        }
    }
    writer.finish()
}

/// Extends the error that stopped a write with a list of the files that had been written by then.
/// If `written_changes` is empty, `cause` is returned unchanged.
fn with_files_written(cause: Error, written_changes: &[Rc<FileChange>]) -> Error {
    if written_changes.is_empty() {
        return cause;
    }
    let written = written_changes.iter().map(|change| change.path.display());
    anyhow!(
        "{cause:#}. Only these files were written: {}",
        text::join(written, ", ")
    )
}

/// Plans a write again and shows the new "Before you write" page, because one of the files changed
/// on disk while the operator was reading the old page. A migration is not planned again.
fn plan_and_show_again(app: &mut App, origin: RequestedWrite) -> Result<()> {
    match origin {
        RequestedWrite::ToDestination => planning::start_write_to_destination(app),
        RequestedWrite::OneOffExport(path) => planning::export_to(app, &path)?,
        RequestedWrite::Sync(preset_files) => planning::show_planned_sync(app, preset_files)?,
        // The groups may have moved in their files, so the operator has to choose them again.
        RequestedWrite::Migration(_) => {}
    }

    let shows_new_changes = app.pending_write.is_some();
    if !shows_new_changes && app.notice.is_some() {
        // Planning has explained why there is no page, for example that the file is up to date now.
        return Ok(());
    }
    let text =
        "Nothing was written, because a file has just changed on disk. Look at the changes again.";
    app.show_notice(Notice::Caution(text.to_owned()));
    Ok(())
}

/// Updates the session after a successful write, saves the preset too if `write` asks for that, and
/// shows a notice that names the written files.
fn finish_successful_write(app: &mut App, write: &PendingWrite) -> Result<()> {
    let written_files = write.describe_files();
    match &write.request {
        RequestedWrite::Sync(_) | RequestedWrite::Migration(_) => {
            app.show_notice(Notice::Done(format!(
                "Wrote {written_files}. Your nodes stay as they are until you apply the change."
            )));
            return Ok(());
        }
        RequestedWrite::OneOffExport(file) => app.session.note_export_to(file),
        RequestedWrite::ToDestination => {
            // The destination file has just changed, so all that was read from it is out of date.
            app.session.forget_file_findings();
            app.session.mark_changed();
            in_place::reload_group_from_disk(app)
                .with_context(|| format!("wrote {written_files}, but cannot read it again"))?;
        }
    }

    let remark = save_preset_if_planned(app, write)
        .with_context(|| format!("wrote {written_files}, but cannot save the preset"))?;
    let effect = write.effect.about();
    report_delivery(app, Ok(format!("Wrote {written_files}. {effect}{remark}")));
    Ok(())
}

/// Saves the open preset if `write` asks for that. Returns a remark on whether the preset is saved,
/// to append to the write's notice. The remark starts with a space, or is empty.
fn save_preset_if_planned(app: &mut App, write: &PendingWrite) -> Result<String> {
    match &write.preset_to_save {
        Some(path) => save_after_a_write(app, path),
        None if app.session.is_unsaved() => Ok(format!(
            " The preset has no file yet: press {} to save it.",
            app.key_for(Action::Save)
        )),
        None => Ok(String::new()),
    }
}

/// Saves the preset to `path`, and returns text on the outcome to append to the write's notice,
/// such as " Saved web.toml.". If saving needs a confirmation, this opens that question, and the
/// text says that the preset is not saved yet.
fn save_after_a_write(app: &mut App, path: &Path) -> Result<String> {
    files::save_or_confirm(app, path)?;
    if app.session.is_unsaved() {
        return Ok(" The preset is not saved yet.".to_owned());
    }
    // The save's own notice is reused, because it also names the groups that extend the preset.
    match app.notice.take() {
        Some(Notice::Done(saved) | Notice::Caution(saved)) => Ok(format!(" {saved}")),
        _ => Ok(String::new()),
    }
}

/// Writes the export's `change` to its file without asking, and reports that. The caller must have
/// checked that no existing text is lost.
pub fn write_one_export(app: &mut App, change: &FileChange) -> Result<()> {
    FileWriter::for_one_export(&app.session.sync_options()).write_and_finish(change)?;
    app.session.note_export_to(&change.path);
    let target = app.session.export().target();
    report_delivery(
        app,
        Ok(format!(
            "Wrote the {target} export to {}.",
            change.path.display()
        )),
    );
    Ok(())
}
