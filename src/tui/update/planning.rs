//! Works out a write, and puts it on the screen for the operator to look at.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Result, bail};

use super::{files, in_place, writing};
use crate::eks::{Os, Target};
use crate::preset::{Document, Key, PresetOrigin};
use crate::read::Hints;
use crate::repository::{
    InventoryRow, Migration, MigrationRow, PresetsByDestination, RepositorySearch, RowKind,
    SearchScope,
};
use crate::sync::{FileChange, MigrationOutcome};
use crate::syntax::text;
use crate::tools::updates::Effect;
use crate::tui::action::{Action, Screen};
use crate::tui::app::{App, Notice};
use crate::tui::pending_write::{
    AffectedGroup, ConsentNeeded, PendingWrite, RequestedWrite, WriteReport,
};
use crate::tui::session::Session;

/// Starts a write to the destination file, by showing the "Before you write" page. The destination
/// is the file that the open preset names, or the file of a node group that is edited without a
/// preset. If that node group has changed on disk, the outside change is merged in first.
pub fn start_write_to_destination(app: &mut App) {
    match in_place::file_changed_on_disk(app) {
        Some(changed_file) => in_place::merge_outside_change(app, &changed_file),
        None => show_write_to_destination(app),
    }
}

/// Plans the write of the open preset or node group to its destination file, and shows the "Before
/// you write" page. If that file would not change, no page is shown: a preset with unsaved changes
/// is just saved, and otherwise a notice says that the file is up to date.
pub fn show_write_to_destination(app: &mut App) {
    let Some(change) = app.session.plan_write_to_destination() else {
        return;
    };
    let file = change.path.display().to_string();
    let write = plan_for_the_open_preset(app, RequestedWrite::ToDestination, change);

    // A pending write leaves out the files that would not change.
    let is_up_to_date = write.changes.is_empty();
    if !is_up_to_date {
        show_pending_write(app, write);
    } else if write.preset_to_save.is_some() {
        // The edits do not affect the destination file, so there is only the preset to save.
        files::save(app);
    } else {
        app.show_notice(Notice::Done(format!("{file} is up to date.")));
    }
}

/// Rewrites the exported file of a preset that has just been saved for the first time, so that the
/// export's header names the preset's file. If the rewrite would affect nodes (as by renaming the
/// group) or is impossible, the "Before you write" page is shown instead.
pub fn name_preset_in_export_header(app: &mut App) -> Result<()> {
    let Some(change) = app.session.plan_write_to_destination() else {
        return Ok(());
    };

    let file = change.path.display().to_string();
    let write = plan_for_the_open_preset(app, RequestedWrite::ToDestination, change);
    // `InPlace` is a change to the group that replaces no node.
    let leaves_nodes_alone = matches!(write.effect, Effect::None | Effect::InPlace);
    if !leaves_nodes_alone || matches!(write.consent_needed, ConsentNeeded::WriteImpossible) {
        show_pending_write(app, write);
        return Ok(());
    }

    writing::write_files(app, &write)?;
    let preset_file = app.session.document().origin.label();
    app.show_notice(Notice::Done(format!(
        "Saved {preset_file}. From now on, syncing this preset updates {file}."
    )));
    Ok(())
}

/// Writes the open preset's export to `path`. If that would change an existing file, or the export
/// has errors, nothing is written yet, and the "Before you write" page is shown instead.
pub fn export_to(app: &mut App, path: &Path) -> Result<()> {
    let change = Rc::new(app.session.plan_overwrite_of(path));
    let changes_an_existing_file = path.is_file() && change.is_stale();

    if change.has_errors() || changes_an_existing_file {
        let origin = RequestedWrite::OneOffExport(path.to_owned());
        let write = plan_for_the_open_preset(app, origin, change);
        show_pending_write(app, write);
        return Ok(());
    }
    writing::write_one_export(app, &change)
}

/// Prepares the "Before you write" page for the open preset's `change` to one file. `origin` says
/// which kind of write the operator asked for. If the preset has unsaved changes and a file of its
/// own, the write will save the preset too.
fn plan_for_the_open_preset(
    app: &App,
    origin: RequestedWrite,
    change: Rc<FileChange>,
) -> PendingWrite {
    let mut report = WriteReport::default();
    for group in &change.groups {
        report.add_preset(&group.name, group, app.keys_in_command_mode());
    }

    report
        .remarks
        .extend(remarks_on_replaced_references(&app.session));

    let mut write = PendingWrite::new(origin, vec![change], report, app.keys_in_command_mode());
    if app.session.is_unsaved() {
        write
            .preset_to_save
            .clone_from(&app.session.document().origin.file);
    }
    write
}

/// Returns a remark for each field in which the operator has replaced a Terraform expression, such
/// as `var.size`, with a fixed value. There are none unless a node group is edited directly in its
/// own file.
fn remarks_on_replaced_references(session: &Session) -> Vec<String> {
    let Some(group) = session.group_in_place() else {
        return Vec::new();
    };

    let mut remarks = Vec::new();
    for &key in Key::ALL {
        if let Some(code) = expression_at(group.document(), key)
            && expression_at(session.document(), key).is_none()
        {
            remarks.push(format!(
                "{} no longer comes from `{code}`, so changing that value in a .tfvars file or a module call will not affect this group.",
                key.field().label
            ));
        }
    }
    remarks
}

/// Returns the Terraform code of a field that is written as `{ expr = "…" }`.
fn expression_at(document: &Document, key: Key) -> Option<&str> {
    document.get(&key.path())?.get("expr")?.as_str()
}

/// Saves the open base preset, and then shows the "Before you write" page for the files of all
/// presets that extend it. If saving needs a confirmation, this only asks for that confirmation.
pub fn save_base_and_offer_sync(app: &mut App) -> Result<()> {
    // The save comes first, because the other presets read their base from the disk.
    if let Some(file) = app.session.document().origin.file.clone()
        && app.session.is_unsaved()
    {
        // Saving needs a confirmation if, for example, the file has changed on disk.
        if app.session.risk_of_saving(&file).is_some() {
            return files::save_or_confirm(app, &file);
        }
        let base = app.session.unmerged_document().clone();
        app.session.save(base, &file)?;
        app.show_notice(Notice::Done(format!("Saved {}.", file.display())));
    }

    let dependents = app.presets_that_extend_this_one();
    if dependents.is_empty() {
        bail!("No preset extends this base, so there is no file to write.");
    }
    show_planned_sync(app, files_of(&dependents))
}

/// Returns the files that `presets` are saved in. A preset that has no file is left out.
pub fn files_of(presets: &[Document]) -> Vec<PathBuf> {
    presets
        .iter()
        .filter_map(|preset| preset.origin.file.clone())
        .collect()
}

/// Shows the "Before you write" page for writing each preset in `preset_files` to its destination
/// file. If all those files are up to date, a notice says so instead.
pub fn show_planned_sync(app: &mut App, preset_files: Vec<PathBuf>) -> Result<()> {
    let write = plan_sync(app, preset_files.clone())?;
    if write.changes.is_empty() {
        app.show_notice(Notice::Done(describe_nothing_to_sync(app, &preset_files)));
    } else {
        show_pending_write(app, write);
    }
    Ok(())
}

/// Returns the notice that the presets in `preset_files` have nothing to sync. If the home screen
/// lists other groups that are out of date, the notice also says how to sync those.
fn describe_nothing_to_sync(app: &App, preset_files: &[PathBuf]) -> String {
    let subject = match preset_files {
        [file] => format!(
            "The file of {} is",
            name_of_preset(app, &PresetOrigin::of_file(file))
        ),
        several => format!("The files of these {} presets are", several.len()),
    };
    let mut sentences = format!("{subject} up to date, so there is nothing to write.");

    let stale_count = app.home_screen.count_out_of_date();
    if app.screen == Screen::Home && stale_count > 0 {
        let stale_groups = if stale_count == 1 {
            "one group that is".to_owned()
        } else {
            format!("{stale_count} groups that are")
        };
        sentences += &format!(
            " To sync the {} out of date, press {} to mark all rows, and then sync again.",
            stale_groups,
            app.key_for(Action::MarkAll)
        );
    }
    sentences
}

/// Works out what `nodesmith sync` would do for the presets in `preset_files`. Fails if none of
/// them names a file to write.
pub fn plan_sync(app: &App, preset_files: Vec<PathBuf>) -> Result<PendingWrite> {
    let mut search = RepositorySearch::new(SearchScope::Presets);
    // This says whether files outside the git repository may be read.
    search.hints.file_reach = app.file_reach;
    let destinations = PresetsByDestination::from_repository(search.run(&preset_files)?)?;
    if destinations.files.is_empty() {
        bail!(
            "There is nothing to sync, because the preset names no file to write. Open the preset, and set \"Output file\" in its review."
        );
    }
    let changes = destinations.compare(&app.session.sync_options())?.changes;
    let report = report_of_sync(app, &destinations, &changes);

    let changes = changes.into_iter().map(Rc::new).collect();
    Ok(PendingWrite::new(
        RequestedWrite::Sync(preset_files),
        changes,
        report,
        app.keys_in_command_mode(),
    ))
}

/// Collects what a sync would do to each preset's node group. `destinations` has the presets,
/// grouped by the file that they write, and `changes` has the planned change to each of those
/// files.
fn report_of_sync(
    app: &App,
    destinations: &PresetsByDestination,
    changes: &[FileChange],
) -> WriteReport {
    let mut report = WriteReport::default();
    for (file, change) in destinations.files.iter().zip(changes) {
        for (source, group) in file.sources.iter().zip(&change.groups) {
            report.add_preset(
                &name_of_preset(app, &source.origin),
                group,
                app.keys_in_command_mode(),
            );
        }
    }
    for origin in &destinations.presets_without_a_file {
        let name = name_of_preset(app, origin);
        report
            .skipped_groups
            .push(format!("{name} names no file to write."));
    }
    report
}

/// Returns the name to show for a preset: its path from the home screen's folder, without `.toml`,
/// such as `prod/gpu`. The file's name alone would be ambiguous, because each cluster may have a
/// `gpu.toml`.
pub fn name_of_preset(app: &App, origin: &PresetOrigin) -> String {
    let label = origin.label();
    app.home_screen
        .path_from_folder(&label)
        .trim_end_matches(".toml")
        .to_owned()
}

/// Plans to migrate the home screen's marked or selected groups to `os` directly in their own
/// files, and shows the changes. Nothing is written yet.
pub fn show_planned_migration(app: &mut App, os: Os) -> Result<()> {
    let rows = app.home_screen.rows_to_act_on();
    // A group's source says where it is defined, and so identifies it to the migration.
    let chosen: HashSet<_> = rows
        .iter()
        .filter_map(|row| row.group.source.clone())
        .collect();
    let mut report = WriteReport::default();
    report_al2_presets(app, &rows, &mut report);

    let hints = Hints {
        // This says whether files outside the git repository may be read.
        file_reach: app.file_reach,
        ..Hints::default()
    };
    let migration = Migration::plan_chosen(&chosen, os, hints)?;
    for row in &migration.rows {
        report_migration_of_group(app, row, &mut report);
    }
    if migration.changes.is_empty() && report.skipped_groups.is_empty() {
        bail!("None of these groups runs Amazon Linux 2, so there is nothing to migrate.");
    }
    report
        .remarks
        .push(Migration::what_changes_on_every_node(os).to_owned());

    show_migration(app, os, migration.changes, report);
    Ok(())
}

/// Shows the page on which the `changes` that move node groups to `os` wait for the operator's
/// consent.
fn show_migration(app: &mut App, os: Os, changes: Vec<FileChange>, report: WriteReport) {
    let changes = changes.into_iter().map(Rc::new).collect();
    let mut write = PendingWrite::new(
        RequestedWrite::Migration(os),
        changes,
        report,
        app.keys_in_command_mode(),
    );
    write.page.title = format!("Before you move to {}", os.name());
    show_pending_write(app, write);
}

/// Lists in `report` each Amazon Linux 2 preset among `rows` as left alone. A migration in place
/// covers only groups that have no preset, and a preset has to be migrated in the wizard.
fn report_al2_presets(app: &App, rows: &[Rc<InventoryRow>], report: &mut WriteReport) {
    for row in rows {
        if row.kind == RowKind::Preset && row.group.os == Some(Os::Al2) {
            report.skipped_groups.push(format!(
                "{} is a preset. Select it alone and press {}, to migrate it in the wizard.",
                row.group.name,
                app.key_for(Action::Migrate)
            ));
        }
    }
}

/// Adds one group of a migration to `report`: what the move does to its nodes, or the to-dos that
/// keep it from moving.
fn report_migration_of_group(app: &App, row: &MigrationRow, report: &mut WriteReport) {
    let name = &row.group.name;
    if let MigrationOutcome::Migrates { verdict, notes } = &row.result {
        report.groups.push(AffectedGroup {
            name: name.clone(),
            verdict: verdict.clone(),
            // eksctl never replaces an existing node group, so the operator has to.
            is_replaced_by_hand: row.group.tool == Target::Eksctl.id(),
        });
        report
            .remarks
            .extend(notes.iter().map(|note| format!("{name}: {note}")));
    }

    if !row.to_dos().is_empty() {
        let to_dos = row.to_dos().iter().map(|to_do| match &to_do.place {
            Some(place) => format!(
                "{}: {}",
                app.home_screen.path_from_folder(&place.to_string()),
                to_do.message
            ),
            None => to_do.message.clone(),
        });
        report.skipped_groups.push(format!(
            "{name} stays as it is:\n{}",
            text::join(to_dos, "\n")
        ));
    }
}

/// Shows the "Before you write" page, where `write` waits for the operator's consent.
fn show_pending_write(app: &mut App, write: PendingWrite) {
    // Keys now belong to the page, so no field and no filter may go on taking them as text.
    app.stop_typing();
    app.home_screen.is_typing_filter = false;
    app.pending_write = Some(write);
}
