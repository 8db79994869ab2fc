//! Opens and saves presets and drafts, and runs `$EDITOR`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::planning;
use crate::eks::Os;
use crate::preset::{Document, FieldAddress, FieldKind, Key, PresetOrigin, PresetSource, library};
use crate::syntax::text;
use crate::system::editor;
use crate::tui::action::Action;
use crate::tui::app::{App, Notice};
use crate::tui::dialog::{MenuCommand, PromptTopic};
use crate::tui::pending_write::list_names;
use crate::tui::{draft, menus};

/// Parses a preset. A syntax error names its file and line.
pub fn parse(source: &PresetSource) -> Result<Document> {
    source.parse().map_err(|fault| {
        let line = fault.finding.line().unwrap_or(0) + 1;
        anyhow!("{}:{line}: {}", fault.file, fault.finding.message)
    })
}

/// Opens a saved or a built-in preset.
pub fn open_preset(app: &mut App, origin: &PresetOrigin) -> Result<()> {
    let source = match &origin.file {
        Some(file) => PresetSource::read(file)?,
        None => PresetSource::built_in()
            .find(|source| source.origin == *origin)
            .with_context(|| format!("there is no built-in preset `{}`", origin.name))?,
    };
    app.open_preset(parse(&source)?);
    Ok(())
}

/// Opens the unsaved draft at `path` for editing, and warns if the preset's file has changed since
/// the draft was started.
pub fn resume_draft(app: &mut App, path: &Path) -> Result<()> {
    let draft = draft::read(path)?;
    let mut document = parse(&draft.source)?;

    // A draft records its preset's absolute path. That is too long for the screen, so it is made
    // relative to the current folder where possible.
    if let Some(file) = &mut document.origin.file
        && let Ok(relative_file) = file.strip_prefix(std::env::current_dir()?)
    {
        *file = relative_file.to_owned();
    }

    // A draft that has `group_as_opened` (the group before the edits) is not of a preset, but of a
    // node group that was edited directly in its own file.
    if let Some(group_before) = &draft.group_as_opened {
        super::in_place::resume(app, parse(group_before)?, document);
    } else {
        app.open_at_review(document, |session| {
            session.marked_as_resumed(draft.original_digest.clone())
        });
    }

    if draft.has_file_changed() {
        let file = draft.source.origin.label();
        app.report_error(&anyhow!(
            "{file} has changed since this draft was started. Saving will ask before it replaces the file."
        ));
    }

    // Each running nodesmith has a draft file of its own, so that no two write the same file. The
    // resumed draft moves to this one's.
    app.session.update_draft()?;
    std::fs::remove_file(path)?;
    Ok(())
}

/// Deletes the draft file at `path`, and updates the home screen's list.
pub fn delete_draft(app: &mut App, path: &Path) -> Result<()> {
    std::fs::remove_file(path).with_context(|| format!("cannot delete {}", path.display()))?;
    app.refresh_home();
    Ok(())
}

/// Saves the preset to its file, or asks for a name if it has no file yet.
pub fn save(app: &mut App) {
    let Some(file) = app.session.document().origin.file.clone() else {
        app.open_prompt(PromptTopic::SaveAs);
        return;
    };
    if let Err(error) = save_or_confirm(app, &file) {
        app.report_error(&error);
    }
}

/// Saves the preset under the name or the path that the operator typed.
pub fn save_as(app: &mut App, typed: &str) -> Result<()> {
    let path = library::path_for(typed, &app.home)?;

    // A script file's path is relative to the preset, and would lead nowhere from another folder.
    let current_file = app.session.document().origin.file.as_deref();
    let unreadable_there = app.session.count_unreadable_files(Some(&path));
    let unreadable_now = app.session.count_unreadable_files(current_file);
    ensure!(
        unreadable_there <= unreadable_now,
        "the preset names files by relative paths, which would break if it were saved in {}; save it in the folder that those paths are relative to",
        path.display()
    );

    // If a new preset has just been exported to a file, that file becomes its "Output file". This
    // applies only if a path was typed. A bare name saves the preset in the operator's library,
    // whose presets are reused for many groups and so must not be tied to one file.
    if library::is_path(typed)
        && let Some(export_file) = app.session.file_exported_to()
    {
        let export_file = export_file.display().to_string();
        return save_with_output_file(app, &path, &export_file);
    }
    save_or_confirm(app, &path)
}

/// Saves a new preset to `path`, with its "Output file" set to `export_file`, the file that it has
/// just been exported to. Then rewrites that file, so that its header names the saved preset.
fn save_with_output_file(app: &mut App, path: &Path, export_file: &str) -> Result<()> {
    app.session.set(Key::Output.into(), export_file);
    save_or_confirm(app, path)?;

    let is_waiting_for_confirmation = app.session.is_unsaved();
    if is_waiting_for_confirmation {
        return Ok(());
    }
    planning::name_preset_in_export_header(app)
}

/// Saves the preset to `path`. Asks first if `path` is another existing file, is read-only, or may
/// have changed on disk since the editing began.
pub fn save_or_confirm(app: &mut App, path: &Path) -> Result<()> {
    let Some(risk) = app.session.risk_of_saving(path) else {
        return save_over(app, path);
    };
    let reason = format!("{} {risk}.", path.display());
    confirm_replacing(app, reason, MenuCommand::SaveOver(path.to_owned()));
    Ok(())
}

/// Saves the preset to `path` without asking, and shows a notice about the outcome.
pub fn save_over(app: &mut App, path: &Path) -> Result<()> {
    // The notice needs two facts that saving changes: the group's name, if it follows the preset's,
    // and the file in which the group has so far been edited directly, without a preset.
    let old_group_name = if app.session.is_group_named_after_preset() {
        Some(app.session.export().preset.group.name.clone())
    } else {
        None
    };
    let group_in_place = app.session.group_in_place();
    let file_edited_in_place = group_in_place.map(|group| group.path().to_owned());

    let preset = preset_to_save(app)?;
    app.session.save(preset, path)?;
    app.session.check_syntax();

    let saved = format!("Saved {}.", path.display());
    let notice = if let Some(file) = file_edited_in_place {
        Notice::Done(format!(
            "{saved} This preset now manages the group, and marks its lines in {} with comments.",
            file.display()
        ))
    } else if let Some(caution) = caution_after_saving(app, &saved, old_group_name) {
        Notice::Caution(caution)
    } else {
        Notice::Done(saved)
    };
    app.show_notice(notice);
    Ok(())
}

/// Returns the sentence `saved`, followed by the first of these warnings that applies to the saved
/// preset: it has errors, other presets extend it, or its new name has renamed the node group.
/// Returns `None` if none applies. `old_group_name` is the group's name before the save, if the
/// group takes its name from the preset.
fn caution_after_saving(app: &App, saved: &str, old_group_name: Option<String>) -> Option<String> {
    if let Some(errors) = describe_errors(app) {
        return Some(format!("{saved} {errors}"));
    }
    if let Some(dependents) = describe_dependents(app) {
        return Some(format!("{saved} {dependents}"));
    }

    let old_name = old_group_name?;
    let new_name = &app.session.export().preset.group.name;
    if old_name == *new_name {
        return None;
    }
    Some(format!(
        "{saved} The node group takes the preset's name, so `{old_name}` became `{new_name}`, which is a new group. To keep the existing group, set \"Group name\" to `{old_name}`."
    ))
}

/// Returns the preset that saving writes. Fails if a node group that is edited in its own file has
/// an unwritten change that a preset cannot hold.
fn preset_to_save(app: &App) -> Result<Document> {
    app.session.preset_to_save().map_err(|fault| {
        let write_key = app.key_for(Action::Write);
        anyhow!(
            "the preset was not saved, because you changed a script or setting that is stored in {}, not in the preset. Press {write_key} to write that change first.",
            fault.place().map_or("another file".to_owned(), ToString::to_string)
        )
    })
}

/// Returns the sentence that says how many errors the preset has, or `None` if it has none to show.
fn describe_errors(app: &App) -> Option<String> {
    let findings = app.visible_findings();
    let count = findings.iter().filter(|finding| finding.is_error()).count();
    if count == 0 {
        return None;
    }
    Some(format!(
        "The preset has {}, so it cannot be exported yet: press {} for details.",
        text::count_with_noun(count, "error"),
        app.key_for(Action::Findings)
    ))
}

/// Returns sentences that name the node groups whose presets extend the open one, and say how many
/// of their files are now out of date. Returns `None` if no preset extends it.
pub fn describe_dependents(app: &App) -> Option<String> {
    let dependents = app.presets_that_extend_this_one();
    if dependents.is_empty() {
        return None;
    }

    let names: Vec<_> = dependents
        .iter()
        .map(|preset| planning::name_of_preset(app, &preset.origin))
        .collect();
    let list_of_groups = format!(
        "It is the base of {}: {}.",
        text::count_with_noun(names.len(), "group"),
        list_names(&names)
    );

    let Ok(write) = planning::plan_sync(app, planning::files_of(&dependents)) else {
        // Planning fails if, for example, none of these presets names a file to write. The
        // sentence about out-of-date files is then left out.
        return Some(list_of_groups);
    };
    let stale_files = describe_stale_files(app, write.changes.len());
    Some(format!("{list_of_groups} {stale_files}"))
}

/// Returns a sentence that says how many files of the presets that extend the open one are out of
/// date, and how to sync them.
fn describe_stale_files(app: &App, stale_count: usize) -> String {
    let way_to_sync = if app.session.is_a_base() {
        format!(
            "press {} to see the changes and write them",
            app.key_for(Action::Write)
        )
    } else {
        "sync them on the home screen".to_owned()
    };
    match stale_count {
        0 => "No file is out of date.".to_owned(),
        1 => format!("One file is now out of date: {way_to_sync}."),
        count => format!("{count} files are now out of date: {way_to_sync}."),
    }
}

/// Asks whether to replace a file, and carries out `command` if the operator agrees.
fn confirm_replacing(app: &mut App, reason: String, command: MenuCommand) {
    app.show_menu(menus::confirmation(
        "Replace the file?",
        reason,
        "Replace it",
        command,
    ));
}

/// Opens a field in `$EDITOR`. A script that is kept in a separate file is edited in that file.
pub fn edit_externally(app: &mut App, address: FieldAddress) {
    app.stop_typing();
    let outcome = match script_file(app.session.document(), address) {
        // The export includes the file's text, so it is out of date after the edit.
        Some(path) => editor::edit_file(&path).map(|()| app.session.mark_changed()),
        None => edit_field_text(app, address),
    };
    if let Err(error) = outcome {
        app.report_error(&error);
    }
}

/// Returns the file that holds the script at `address`, if that field is written as
/// `{ file = "…" }`. `merged` is the preset with the values of its base presets merged in.
fn script_file(merged: &Document, address: FieldAddress) -> Option<PathBuf> {
    if address.kind() != FieldKind::Script {
        return None;
    }
    // In the merged preset, even a path inherited from a base is relative to this preset's folder.
    let file = merged.get(&address.path())?.get("file")?.as_str()?;
    Some(merged.origin.resolve(file))
}

/// Lets `$EDITOR` change a field's text, and stores the result in the preset.
fn edit_field_text(app: &mut App, address: FieldAddress) -> Result<()> {
    let extension = file_extension(address, app.session.export().preset.os);
    let edited = editor::edit_text(&app.session.document().field_text(address), extension)?;

    // Editors add a final newline, which a one-line value must not keep.
    if address.kind().is_multiline() {
        app.session.set(address, &edited);
    } else {
        app.session.set(address, edited.trim());
    }
    Ok(())
}

/// Returns the extension for the temporary file in which `$EDITOR` edits a field, so that the
/// editor picks the right syntax highlighting.
fn file_extension(address: FieldAddress, os: Os) -> &'static str {
    match (address, address.kind()) {
        (FieldAddress::Key(Key::DockerConfigJson), _) => "json",
        (FieldAddress::Key(Key::ContainerdConfig), _) | (_, FieldKind::ForeignConfig) => "toml",
        (_, FieldKind::Script) if os == Os::Windows => "ps1",
        (_, FieldKind::Script | FieldKind::ScriptList) => "sh",
        _ => "txt",
    }
}
