//! Writing the export to the file that the preset names, after a look at what changes there.

use anyhow::Result;

use crate::finding::Finding;
use crate::sync::FileWriter;
use crate::syntax::text;
use crate::tui::action::Action;
use crate::tui::app::{App, Notice};
use crate::tui::dialog::Pick;
use crate::tui::menus;
use crate::tui::preview::Shown;
use crate::tui::vocabulary::Worded;

/// The first press shows the changes, and the next writes them.
pub fn write(app: &mut App) {
    let Some(change) = app.session.change_to_its_file() else {
        return;
    };
    let (file, group) = (change.path.display(), &change.groups[0]);
    let errors = group.export.errors();
    let errors = text::join(errors.map(|error| with_its_help(app, error)), " ");
    if change.has_errors() && !group.needs_force {
        app.tell(Notice::Fault(format!("Nothing was written: {errors}")));
    } else if !change.is_stale() {
        app.tell(Notice::Done(format!("{file} is up to date.")));
    } else if app.preview.shown != Shown::Changes {
        app.stop_typing();
        super::show_in_preview(app, Shown::Changes);
        app.tell(Notice::Hint(format!(
            "This is what changes in {file}. {} again writes it.",
            app.key(Action::Write)
        )));
    } else if group.needs_force {
        let losses = group.export.errors();
        let reason = text::join(losses.map(|loss| app.say(&loss.message)), "\n");
        app.show(menus::confirm(
            &format!("Write {file} all the same?"),
            reason,
            "Write it",
            Pick::WriteToItsFile,
        ));
    } else if let Err(error) = write_now(app) {
        app.report(Err(error));
    }
}

fn with_its_help(app: &App, finding: &Finding) -> String {
    let Worded { message, help } = Worded::new(finding, app.keys_now());
    format!("{message}. {help}.")
}

pub fn write_now(app: &mut App) -> Result<()> {
    let Some(change) = app.session.change_to_its_file() else {
        return Ok(());
    };
    let group = &change.groups[0];
    anyhow::ensure!(
        !change.has_errors() || group.needs_force,
        "{} has changed; look again",
        change.path.display()
    );
    change.ensure_writable(group.needs_force)?;
    FileWriter::for_the_team(&app.session.sync_options()).write_only(&change)?;
    app.session.touch();
    let unsaved = if app.session.is_unsaved() {
        format!(
            " {} saves the preset, for the next change.",
            app.key(Action::Save)
        )
    } else {
        String::new()
    };
    let done = format!(
        "Wrote {} in {}; applying it {}.{unsaved}",
        group.name,
        change.path.display(),
        group
            .worst_effect()
            .about()
            .trim_end_matches('.')
            .to_lowercase()
    );
    super::report_delivery(app, Ok(done));
    Ok(())
}
