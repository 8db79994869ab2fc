//! Writes the export to the file that the preset names, after a look at what changes there.

use anyhow::{Context, Result, bail, ensure};

use super::in_place;
use crate::finding::Finding;
use crate::sync::{FileChange, FileWriter};
use crate::syntax::text;
use crate::system::files;
use crate::tui::action::Action;
use crate::tui::app::{App, Notice};
use crate::tui::dialog::Pick;
use crate::tui::menus;
use crate::tui::preview::PreviewMode;
use crate::tui::vocabulary::WordedFinding;

/// Handles the Write key for a preset that names a destination file. The first press shows the
/// diff, and the second writes it, after a confirmation if the write would remove something.
pub fn review_or_write(app: &mut App) {
    if in_place::catch_up_with_the_disk(app) {
        return;
    }
    let Some(change) = app.session.plan_write_to_destination() else {
        return;
    };
    let file = changed_files(&change);
    let group = &change.groups[0];

    // `needs_force` means that every error is about content that the write would remove, which the
    // operator can accept. Any other error blocks the write.
    if change.has_errors() && !group.needs_force {
        let errors = group.export.errors();
        let errors = text::join(errors.map(|error| message_and_help(app, error)), " ");
        app.show_notice(Notice::Fault(format!("Nothing was written: {errors}")));
    } else if !change.is_stale() {
        app.show_notice(Notice::Done(format!("{file} is up to date.")));
    } else if !is_the_diff_in_sight(app) {
        show_the_diff(app);
        let write_key = app.key_for(Action::Write);
        app.show_notice(Notice::Hint(format!(
            "The preview shows what changes in {file}. Press {write_key} again to write it."
        )));
    } else if group.needs_force {
        let losses = group.export.errors();
        let reason = text::join(losses.map(|loss| app.render_message(&loss.message)), "\n");
        app.show_menu(menus::confirm(
            &format!("Write {file} anyway?"),
            reason,
            "Write it",
            Pick::WriteToDestination,
        ));
    } else if let Err(error) = write_now(app) {
        app.report_error(&error);
    }
}

/// Names the files that a change writes.
fn changed_files(change: &FileChange) -> String {
    let paths = change.changed_paths().into_iter();
    text::join(
        paths.map(|path| files::for_display(path).display().to_string()),
        " and ",
    )
}

/// Says whether the screen shows the diff of the preset as it is now.
fn is_the_diff_in_sight(app: &App) -> bool {
    let has_room = app.shows_preview_alone || app.preview.is_beside_form.get();
    has_room && app.preview.shows_changes_of(app.session.revision)
}

/// Shows what a write would change, in place of the form if there is no room beside it.
pub fn show_the_diff(app: &mut App) {
    app.stop_typing();
    app.preview.mode = PreviewMode::Outline;
    super::show_in_preview(app, PreviewMode::Changes);
}

pub fn message_and_help(app: &App, finding: &Finding) -> String {
    let WordedFinding { message, help } = WordedFinding::new(finding, app.keys_now());
    format!("{message}. {help}.")
}

/// Writes the export to the destination file that the preset names, and reports the effect on
/// running nodes. The caller has already had any loss of content confirmed.
pub fn write_now(app: &mut App) -> Result<()> {
    let Some(change) = app.session.plan_write_to_destination() else {
        return Ok(());
    };
    let file = changed_files(&change);
    let group = &change.groups[0];

    // The write was planned anew, so an error here means that the file changed after the review.
    ensure!(
        !change.has_errors() || group.needs_force,
        "nothing was written, because {file} has just changed; review the changes again"
    );
    if let Some(group) = app.session.group_in_place()
        && let Some(changed) = group.file_changed_on_disk()
    {
        bail!(
            "nothing was written, because {} has just changed; review the changes again",
            changed.display()
        );
    }
    change.ensure_writable(group.needs_force)?;
    FileWriter::for_the_team(&app.session.sync_options()).write_and_finish(&change)?;
    app.session.mark_changed();
    in_place::go_on_after_a_write(app)
        .with_context(|| format!("wrote {file}, but cannot read it again"))?;

    let effect = group.worst_effect().about();
    let mut notice = format!("Wrote {} in {file}. {effect}", group.name);
    if app.session.is_unsaved() {
        let save_key = app.key_for(Action::Save);
        notice.push_str(&format!(
            " The preset is not saved yet: press {save_key} to save it."
        ));
    }
    super::report_delivery(app, Ok(notice));
    Ok(())
}
