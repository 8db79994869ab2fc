//! Opens a group of a file, imports a paste as a preset, and migrates a preset to another OS.

use std::path::Path;

use anyhow::{Result, bail};

use super::{files, in_place, logs};
use crate::diagnose;
use crate::eks::Os;
use crate::finding::Finding;
use crate::import::{self, ImportedPreset};
use crate::preset::{Document, Key, PresetOrigin, PresetSource};
use crate::read::{FileReading, Hints, NodeGroup, Reader};
use crate::repository::{FoundGroup, GroupImporter, GroupRequest};
use crate::sync;
use crate::tui::action::Action;
use crate::tui::app::{App, Notice};
use crate::tui::dialog::{ImportSource, Menu, MenuCommand, MenuItem, PendingImport};
use crate::tui::menus;
use crate::tui::page::PageLine;
use crate::tui::session::Session;
use crate::tui::step::WizardStep;
use crate::tui::theme::StyleRole;
use crate::tui::vocabulary::WordedFinding;

/// Opens the preset or a node group in the file at `path`, or diagnoses the file if it is a log.
pub fn open_file(app: &mut App, path: &Path) -> Result<()> {
    open_group_at(app, &path.to_string_lossy())
}

/// Opens whatever is at `location`, which is a file or `FILE:LINE`. A node's log is diagnosed, and
/// a preset or a node group is opened for editing.
pub fn open_group_at(app: &mut App, location: &str) -> Result<()> {
    if logs::is_a_log_file(Path::new(location)) {
        return logs::diagnose_logs_at(app, Path::new(location));
    }
    open_or_ask(
        app,
        PendingImport::new(ImportSource::Location(location.to_owned())),
    )
}

/// Opens a pasted preset, diagnoses a pasted log, or imports any other pasted text.
pub fn open_paste(app: &mut App, pasted: &str) -> Result<()> {
    if diagnose::looks_like_a_log(pasted) {
        logs::diagnose_pasted_log(app, pasted);
        return Ok(());
    }
    open_or_ask(app, PendingImport::new(ImportSource::Paste(pasted.into())))
}

/// Opens a file or a paste if it is a preset, and otherwise a node group from it.
///
/// If the operator first has to choose among several groups, or name the OS, this shows a menu and
/// returns. Picking an entry calls this function again with the answer in `pending`.
pub fn open_or_ask(app: &mut App, pending: PendingImport) -> Result<()> {
    let hints = Hints {
        os: pending.os,
        // This says whether files outside the git repository may be read.
        file_reach: app.file_reach,
        ..Hints::default()
    };
    match &pending.source {
        ImportSource::Location(location) => open_location(app, location, hints, &pending),
        ImportSource::Paste(text) => import_paste(app, text, hints, &pending),
    }
}

/// Opens the preset or the node group at `location`, which is a file or `FILE:LINE`. It may show a
/// menu instead, to ask which group or which OS is meant.
///
/// A group that a preset manages opens as that preset. Any other group is edited directly in its
/// file if that is possible, and otherwise becomes a new preset.
fn open_location(
    app: &mut App,
    location: &str,
    hints: Hints,
    pending: &PendingImport,
) -> Result<()> {
    let options = app.session.sync_options();
    let mut importer = GroupImporter::new(hints, &options);
    let request = GroupRequest::new(location, pending.group_name.as_deref());
    let Some(candidates) = importer.groups_to_edit(&request)? else {
        // The file is itself a preset.
        return files::open_preset(app, &PresetOrigin::of_file(&request.file));
    };

    // If nodesmith generated the whole file, one preset manages all of it. Any of its groups leads
    // to that preset, so the operator need not choose.
    let is_generated = sync::is_an_export(&request.file);
    if is_generated && let Some(preset_file) = importer.preset_that_writes(&candidates[0])? {
        return open_managing_preset(app, &preset_file);
    }

    let Some(found) = choose_found_group(app, candidates, pending) else {
        return Ok(());
    };
    // In a file that nodesmith did not generate, each group may have a preset of its own.
    if !is_generated && let Some(preset_file) = importer.preset_that_writes(&found)? {
        return open_managing_preset(app, &preset_file);
    }
    let is_waiting_for_the_os = ask_for_the_os_if_unknown(app, found.group(), pending);
    if is_waiting_for_the_os {
        return Ok(());
    }

    let imported = importer.import_for_editing(&found)?;
    open_group_from_file(app, &request.file, imported)
}

/// Opens a node group that was `imported` from `file`. It is edited directly in that file if that
/// is possible, and otherwise becomes a new preset.
fn open_group_from_file(app: &mut App, file: &Path, imported: ImportedPreset) -> Result<()> {
    // The import sets `into`, the file to write back to, only if writing back is possible.
    let can_edit_in_its_file = !imported.document.field_text(Key::Into).is_empty();
    if can_edit_in_its_file {
        return in_place::open(app, imported);
    }

    let file = file.display().to_string();
    match &imported.obstacle_to_writing_back {
        Some(obstacle) => open_as_a_copy(app, &file, &imported, obstacle),
        None => open_imported(app, &file, &imported),
    }
    Ok(())
}

/// Picks the node group to open from a file's `candidates`. If the operator still has to choose,
/// this shows a menu of the groups and returns `None`.
fn choose_found_group(
    app: &mut App,
    mut candidates: Vec<FoundGroup>,
    pending: &PendingImport,
) -> Option<FoundGroup> {
    // A group in a Terraform module is found once for each root that calls the module. If the
    // operator came from a row of the home screen, `read_from` says which of those is meant.
    if let Some(source) = &pending.read_from
        && let Some(position) = candidates
            .iter()
            .position(|group| group.is_read_from(source))
    {
        candidates = vec![candidates.swap_remove(position)];
    }

    let labels = candidates
        .iter()
        .map(|group| label_of_found(app, group))
        .collect();
    let position = choose_group_or_ask(app, labels, pending)?;
    Some(candidates.swap_remove(position))
}

/// Opens the preset that manages the node group that the operator asked for, and explains why the
/// preset is open in place of the group.
fn open_managing_preset(app: &mut App, preset_file: &Path) -> Result<()> {
    files::open_preset(app, &PresetOrigin::of_file(preset_file))?;
    app.show_notice(Notice::Hint(format!(
        "Opened the preset {}, because it manages this group.",
        preset_file.display()
    )));
    Ok(())
}

/// Opens pasted text as a new preset. If the text has node groups, one of them is imported, and a
/// menu may first ask which group or which OS is meant.
fn import_paste(app: &mut App, text: &str, hints: Hints, pending: &PendingImport) -> Result<()> {
    const NAME: &str = "the paste";

    let mut reader = Reader::new(hints);
    let contents = match reader.read(NAME, None, text.as_bytes())? {
        FileReading::Groups(contents) => contents,
        FileReading::Preset(text) => return open_pasted_preset(app, text),
    };
    import::require_a_group(&contents)?;

    let groups: Vec<_> = contents.groups.iter().collect();
    let labels = groups.iter().map(|group| GroupLabel::of(group)).collect();
    let Some(position) = choose_group_or_ask(app, labels, pending) else {
        return Ok(());
    };
    let is_waiting_for_the_os = ask_for_the_os_if_unknown(app, groups[position], pending);
    if is_waiting_for_the_os {
        return Ok(());
    }

    // The text is read again with references such as `var.name` left unresolved, so that the preset
    // does not hard-code their current values.
    let typed = reader.read_keeping_references(NAME, None, &contents.text)?;
    let group_as_typed = typed.unresolved_version_of(groups[position]);
    open_imported(app, NAME, &import::import(&group_as_typed)?);
    Ok(())
}

/// What the menu of a file's groups says about one of them.
struct GroupLabel {
    name: String,
    details: Vec<String>,
}

impl GroupLabel {
    /// Labels a node group with its name, and with its OS if that is known.
    fn of(group: &NodeGroup) -> Self {
        Self {
            name: group.name.clone(),
            details: Vec::from_iter(group.os.map(|os| os.name().to_owned())),
        }
    }
}

/// Returns a node group's label for a menu, with the file that the group was read from. When
/// several files call the same Terraform module, only that file tells their groups apart.
fn label_of_found(app: &App, found: &FoundGroup) -> GroupLabel {
    let mut label = GroupLabel::of(found.group());
    let file = found.file().to_string_lossy();
    label
        .details
        .push(app.home_screen.path_from_folder(&file).to_owned());
    label
}

/// Returns the position among `groups` of the node group to open: the one that the operator has
/// chosen in `pending`, or the only one. Otherwise this shows a menu of the groups and returns
/// `None`.
fn choose_group_or_ask(
    app: &mut App,
    groups: Vec<GroupLabel>,
    pending: &PendingImport,
) -> Option<usize> {
    match pending.group_index {
        Some(index) if index < groups.len() => Some(index),
        _ if groups.len() == 1 => Some(0),
        _ => {
            app.show_menu(group_question(groups, pending));
            None
        }
    }
}

/// Shows a menu that asks for the group's OS, if its file does not tell. Returns whether the menu
/// is shown, in which case the import goes on when the operator picks an entry.
fn ask_for_the_os_if_unknown(app: &mut App, group: &NodeGroup, pending: &PendingImport) -> bool {
    let possible_systems = import::systems_to_choose_from(group);
    let needs_no_choice = possible_systems.is_empty();
    // Knowing the OS would not help to import a group that nodesmith cannot read.
    let is_unreadable = group.unread.is_some();
    if needs_no_choice || is_unreadable {
        return false;
    }
    app.show_menu(os_question(&possible_systems, pending));
    true
}

/// Opens a preset that was imported from the file or paste called `name`, and shows the report.
fn open_imported(app: &mut App, name: &str, imported: &ImportedPreset) {
    app.open_at_review(imported.document.clone(), Session::marked_as_imported);
    show_report(app, &format!("Imported {name}"), imported);
}

/// Opens a group as a new preset, because `obstacle` keeps it from being edited in its `file`. The
/// operator expects to edit the file, so a page about the obstacle replaces the import's report.
fn open_as_a_copy(app: &mut App, file: &str, imported: &ImportedPreset, obstacle: &Finding) {
    app.open_at_review(imported.document.clone(), Session::marked_as_imported);

    let worded = WordedFinding::new(obstacle, app.keys_now());
    let leave_key = app.key_for(Action::Leave);
    let lines = vec![
        PageLine::wrapped_text(
            format!(
                "The group is open as a new preset. Your changes will not be written to {file}."
            ),
            StyleRole::Warning,
        ),
        PageLine::Blank,
        PageLine::wrapped_text(format!("Why: {}.", worded.message), StyleRole::Base),
        PageLine::wrapped_text(worded.advice(), StyleRole::Base),
        PageLine::Blank,
        PageLine::wrapped_text(
            format!(
                "Press {leave_key} to go on to the review, which lists what could not be imported."
            ),
            StyleRole::Muted,
        ),
    ];
    app.show_page("nodesmith cannot edit this group in its file", lines);
}

/// Opens the pasted TOML `text` as a new preset that has no file yet.
fn open_pasted_preset(app: &mut App, text: String) -> Result<()> {
    let source = PresetSource {
        origin: Document::with_required_fields().origin,
        text,
    };
    app.open_at_review(files::parse(&source)?, Session::marked_as_imported);
    Ok(())
}

/// Returns the menu that asks which of a file's node groups to open.
fn group_question(groups: Vec<GroupLabel>, pending: &PendingImport) -> Menu {
    let mut items = Vec::new();
    for (index, group) in groups.iter().enumerate() {
        let answered = PendingImport {
            group_index: Some(index),
            ..pending.clone()
        };
        let details = group.details.join(" · ");
        items.push(MenuItem::new(
            &group.name,
            details,
            MenuCommand::Import(answered),
        ));
    }
    Menu::new("Which node group do you want to import?", items)
}

/// Returns the menu that asks which OS the imported user data is for.
fn os_question(possible_systems: &[Os], pending: &PendingImport) -> Menu {
    let mut items = Vec::new();
    for &os in possible_systems {
        let answered = PendingImport {
            os: Some(os),
            ..pending.clone()
        };
        let item = MenuItem::new(os.label(), "", MenuCommand::Import(answered));
        items.push(item.with_help("nodesmith cannot tell the OS from the user data."));
    }
    Menu::new("Which OS is this user data for?", items)
}

/// Rewrites the preset for another OS as one undo step, and shows the report.
pub fn migrate(app: &mut App, new_os: Os) -> Result<()> {
    if app.session.document().field_text(Key::Os).is_empty() {
        bail!("the preset has no OS to migrate from; choose its current OS in step 1 first");
    }
    let migrated =
        import::migrate_preset(app.session.unmerged_document(), app.session.text(), new_os)?;

    app.stop_typing();
    let description = format!("the migration to {}", new_os.name());
    app.session
        .change_unmerged(Key::Os.into(), description, |document| {
            *document = migrated.document.clone()
        });

    app.go_to_step(WizardStep::Review);
    show_report(app, &format!("Migrated to {}", new_os.name()), &migrated);
    Ok(())
}

/// Opens the menu that reports on an import or a migration, under `headline`.
pub fn show_report(app: &mut App, headline: &str, imported: &ImportedPreset) {
    app.show_menu(menus::import_report(headline, imported, app.keys_now()));
}
