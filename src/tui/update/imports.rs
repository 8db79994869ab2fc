//! Imports a file or a paste as a preset, and migrates a preset to another OS.

use std::path::Path;

use anyhow::{Result, bail};

use super::files;
use crate::eks::Os;
use crate::import::{self, Imported};
use crate::preset::{Document, Key, Origin, Source};
use crate::read::{FileReading, Hints, NodeGroup, Reader};
use crate::sync;
use crate::system::files::FileReach;
use crate::system::files::relative;
use crate::tui::app::App;
use crate::tui::dialog::{Menu, MenuItem, PendingImport, Pick};
use crate::tui::menus;
use crate::tui::session::Session;
use crate::tui::step::WizardStep;

/// Opens a preset's file, or imports any other file.
pub fn open_file(app: &mut App, path: &Path) -> Result<()> {
    let pending = PendingImport {
        path: Some(path.to_owned()),
        bytes: crate::system::files::read(path)?.into(),
        group_index: None,
        os: None,
    };
    open_or_ask(app, pending)
}

/// Opens a pasted preset, or imports any other pasted text.
pub fn open_paste(app: &mut App, pasted: &str) -> Result<()> {
    let pending = PendingImport {
        path: None,
        bytes: pasted.as_bytes().into(),
        group_index: None,
        os: None,
    };
    open_or_ask(app, pending)
}

/// Opens a file or a paste if it is a preset, and otherwise imports a node group from it.
///
/// If the operator first has to choose among several groups, or name the OS, this shows a menu and
/// returns. Picking an entry calls this function again with the answer in `pending`.
pub fn open_or_ask(app: &mut App, pending: PendingImport) -> Result<()> {
    let path = pending.path.as_deref();
    let name = path.map_or("the paste".to_owned(), |path| path.display().to_string());
    let mut reader = Reader::new(Hints {
        os: pending.os,
        reach: app.reach,
        ..Hints::default()
    });

    let contents = match reader.read(&name, path, &pending.bytes)? {
        FileReading::Groups(contents) if !contents.may_be_a_preset(&name) => contents,
        FileReading::Preset(text) if path.is_none() => return open_pasted_preset(app, text),
        // This file is a preset, or a `.toml` file that may be an incomplete one.
        _ => {
            let origin = Origin::of_file(path.unwrap_or(Path::new("")));
            return files::open_preset(app, &origin);
        }
    };

    let chosen_group = pending
        .group_index
        .and_then(|index| contents.groups.get(index));
    let group = match chosen_group {
        Some(group) => group,
        None if contents.groups.len() > 1 => {
            app.show_menu(group_question(&contents.groups, &pending));
            return Ok(());
        }
        None => import::choose_group(&contents, None)?,
    };

    let possible_systems = import::systems_to_choose_from(group);
    if !possible_systems.is_empty() {
        app.show_menu(os_question(&possible_systems, &pending));
        return Ok(());
    }

    // The file is read again with references such as `var.name` left unresolved, so that the preset
    // does not hard-code their current values.
    let group = reader
        .read_as_typed(&name, path, &contents.text)?
        .counterpart(group);
    let imported = import_group(path, &group, app.reach)?;
    app.open_at_review(imported.document.clone(), Session::unsaved);
    show_report(app, &format!("Imported {name}"), &imported);
    Ok(())
}

fn open_pasted_preset(app: &mut App, text: String) -> Result<()> {
    let source = Source {
        origin: Document::blank().origin,
        text,
    };
    app.open_at_review(files::parse(&source)?, Session::unsaved);
    Ok(())
}

/// Returns the menu that asks which of a file's node groups to import.
fn group_question(groups: &[NodeGroup], pending: &PendingImport) -> Menu {
    let mut items = Vec::new();
    for (index, group) in groups.iter().enumerate() {
        let answered = PendingImport {
            group_index: Some(index),
            ..pending.clone()
        };
        let os_name = group.os.map_or("", Os::name);
        items.push(MenuItem::new(&group.name, os_name, Pick::Import(answered)));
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
        let item = MenuItem::new(os.label(), "", Pick::Import(answered));
        items.push(item.with_help("nodesmith cannot tell the OS from the user data."));
    }
    Menu::new("Which OS is this user data for?", items)
}

/// Converts a node group into a preset. If the group came from a file that nodesmith can update in
/// place, the preset gets that file as its export destination. `path` is `None` for a paste.
fn import_group(path: Option<&Path>, group: &NodeGroup, reach: FileReach) -> Result<Imported> {
    let Some(path) = path else {
        return import::import(group);
    };

    let write_back =
        sync::WriteBacks::new(&sync::WriteOptions::default()).check(path, group, reach);
    if matches!(write_back, sync::WriteBack::Possible) {
        let file = relative(path, Path::new("."));
        return import::import_in_place(group, &file.to_string_lossy());
    }

    let mut imported = import::import(group)?;
    imported.findings.extend(write_back.note());
    Ok(imported)
}

/// Rewrites the preset for another OS as one undo step, and shows the report.
pub fn migrate(app: &mut App, new_os: Os) -> Result<()> {
    if app.session.document().text(Key::Os).is_empty() {
        bail!("the preset has no OS to migrate from; choose one in step 1 first");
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

fn show_report(app: &mut App, headline: &str, imported: &Imported) {
    app.show_menu(menus::import_report(headline, imported, app.keys_now()));
}
