//! Opening what is not a preset, and moving to another OS.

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
use crate::tui::dialog::{Menu, MenuItem, Opening, Pick};
use crate::tui::menus;
use crate::tui::session::Session;
use crate::tui::step::WizardStep;

pub fn open_file(app: &mut App, path: &Path) -> Result<()> {
    let bytes = crate::system::files::read(path)?.into();
    open(
        app,
        Opening {
            path: Some(path.to_owned()),
            bytes,
            group: None,
            os: None,
        },
    )
}

pub fn open_paste(app: &mut App, pasted: &str) -> Result<()> {
    open(
        app,
        Opening {
            path: None,
            bytes: pasted.as_bytes().into(),
            group: None,
            os: None,
        },
    )
}

/// Opens it, or asks the next question.
pub fn open(app: &mut App, opening: Opening) -> Result<()> {
    let path = opening.path.as_deref();
    let name = path.map_or("the paste".to_owned(), |path| path.display().to_string());
    let hints = Hints {
        os: opening.os,
        reach: app.reach,
        ..Hints::default()
    };
    let mut reader = Reader::new(hints);
    let contents = match (reader.read(&name, path, &opening.bytes)?, path) {
        (FileReading::Groups(contents), _) if !contents.may_be_a_preset(&name) => contents,
        (FileReading::Preset(text), None) => {
            app.open(
                files::parse(&Source {
                    origin: Document::blank().origin,
                    text,
                })?,
                Session::unsaved,
            );
            return Ok(());
        }
        (_, path) => return files::open(app, &Origin::of_file(path.unwrap_or(Path::new("")))),
    };
    let mut ask = |title: &str, items: Vec<MenuItem>| app.show(Menu::new(title, items));
    let group = match opening.group.and_then(|index| contents.groups.get(index)) {
        Some(group) => group,
        None if contents.groups.len() > 1 => {
            let item = |(index, group): (usize, &NodeGroup)| {
                MenuItem::new(
                    &group.name,
                    group.os.map_or("", Os::name),
                    Pick::Import(Opening {
                        group: Some(index),
                        ..opening.clone()
                    }),
                )
            };
            ask(
                "Which group?",
                contents.groups.iter().enumerate().map(item).collect(),
            );
            return Ok(());
        }
        None => import::choose(&contents, None)?,
    };
    let systems = import::open_systems(group);
    if !systems.is_empty() {
        let item = |os: Os| {
            MenuItem::new(
                os.label(),
                "",
                Pick::Import(Opening {
                    os: Some(os),
                    ..opening.clone()
                }),
            )
            .with_more("The text does not show it.")
        };
        ask(
            "Which OS is it for?",
            systems.into_iter().map(item).collect(),
        );
        return Ok(());
    }
    let group = &reader.as_typed(&name, path, &contents, group)?;
    let imported = import_from(path, group, app.reach)?;
    app.open(imported.document.clone(), Session::unsaved);
    show(app, &format!("Imported {name}"), &imported);
    Ok(())
}

/// The preset names the group's file, if `sync` can keep the group current there.
fn import_from(path: Option<&Path>, group: &NodeGroup, reach: FileReach) -> Result<Imported> {
    let Some(path) = path else {
        return import::import(group);
    };

    let way_back = sync::way_back(path, group, reach, &sync::WriteOptions::default());
    if matches!(way_back, sync::WayBack::Open) {
        let file = relative(path, Path::new("."));
        return import::import_in_place(group, &file.to_string_lossy());
    }
    let mut imported = import::import(group)?;
    imported.findings.extend(way_back.note());
    Ok(imported)
}

pub fn migrate(app: &mut App, to: Os) -> Result<()> {
    let document = app.session.own_document();
    if app.session.document().text(Key::Os).is_empty() {
        bail!("choose an OS to move from first");
    }
    let migrated = import::migrate_preset(document, app.session.text(), to)?;
    app.stop_typing();
    let deed = format!("the move to {}", to.name());
    app.session.change_own(Key::Os.into(), deed, |document| {
        *document = migrated.document.clone()
    });
    app.go_to_step(WizardStep::Review);
    show(app, &format!("Moved to {}", to.name()), &migrated);
    Ok(())
}

fn show(app: &mut App, what: &str, imported: &Imported) {
    app.show(menus::account(what, imported, app.keys_now()));
}
