//! Writes the export to the file that the preset names, after a look at what changes there.

use anyhow::{Result, ensure};

use crate::finding::Finding;
use crate::sync::FileWriter;
use crate::syntax::text;
use crate::tui::action::Action;
use crate::tui::app::{App, Notice};
use crate::tui::dialog::Pick;
use crate::tui::menus;
use crate::tui::preview::PreviewMode;
use crate::tui::vocabulary::WordedFinding;

/// Handles the Write key for a preset that names a destination file. The first press shows the
/// diff, and the second writes it, after a confirmation if the write would remove something.
pub fn review_or_write(app: &mut App) {
    let Some(change) = app.session.plan_write_to_destination() else {
        return;
    };
    let file = change.path.display();
    let group = &change.groups[0];

    // `needs_force` means that every error is about content that the write would remove, which the
    // operator can accept. Any other error blocks the write.
    if change.has_errors() && !group.needs_force {
        let errors = group.export.errors();
        let errors = text::join(errors.map(|error| message_and_help(app, error)), " ");
        app.show_notice(Notice::Fault(format!("Nothing was written: {errors}")));
    } else if !change.is_stale() {
        app.show_notice(Notice::Done(format!("{file} is up to date.")));
    } else if app.preview.mode != PreviewMode::Changes {
        app.stop_typing();
        super::show_in_preview(app, PreviewMode::Changes);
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

fn message_and_help(app: &App, finding: &Finding) -> String {
    let WordedFinding { message, help } = WordedFinding::new(finding, app.keys_now());
    format!("{message}. {help}.")
}

/// Writes the export to the destination file that the preset names, and reports the effect on
/// running nodes. The caller has already had any loss of content confirmed.
pub fn write_now(app: &mut App) -> Result<()> {
    let Some(change) = app.session.plan_write_to_destination() else {
        return Ok(());
    };
    let file = change.path.display();
    let group = &change.groups[0];

    // The write was planned anew, so an error here means that the file changed after the review.
    ensure!(
        !change.has_errors() || group.needs_force,
        "nothing was written, because {file} has just changed; review the changes again"
    );
    change.ensure_writable(group.needs_force)?;
    FileWriter::for_the_team(&app.session.sync_options()).write_and_finish(&change)?;
    app.session.mark_changed();

    let effect = group.worst_effect().about();
    let mut notice = format!(
        "Wrote {} in {file}. Effect of applying it: {effect}",
        group.name
    );
    if app.session.is_unsaved() {
        let save_key = app.key_for(Action::Save);
        notice.push_str(&format!(
            " The preset is not saved yet: press {save_key} to save it."
        ));
    }
    super::report_delivery(app, Ok(notice));
    Ok(())
}
