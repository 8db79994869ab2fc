//! Actions that read or write files.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::eks::Os;
use crate::preset::{Document, FieldAddress, FieldKind, Key, Origin, Source, library};
use crate::sync::{FileChange, FileWriter};
use crate::syntax::text;
use crate::system::{editor, files};
use crate::tui::app::{App, Notice};
use crate::tui::dialog::{Pick, PromptTopic};
use crate::tui::{draft, menus};

pub fn parse(source: &Source) -> Result<Document> {
    source.parse().map_err(|fault| {
        let line = fault.finding.line().unwrap_or(0) + 1;
        anyhow!("{}:{line}: {}", fault.file, fault.finding.message)
    })
}

pub fn open(app: &mut App, origin: &Origin) -> Result<()> {
    let source = match &origin.file {
        Some(file) => Source::read(file)?,
        None => Source::built_in()
            .find(|source| source.origin == *origin)
            .context("there is no such preset")?,
    };
    app.open_file(parse(&source)?);
    Ok(())
}

/// The draft moves to a file of this wizard's, so that two wizards never write one.
pub fn resume(app: &mut App, path: &Path) -> Result<()> {
    let draft = draft::read(path)?;
    app.open(parse(&draft.source)?, |session| {
        session.resumed(draft.base.clone())
    });
    if draft.is_overtaken() {
        let file = draft.source.origin.label();
        app.report(Err(anyhow!(
            "{file} has changed since this draft was begun. Saving asks first."
        )));
    }
    app.session.keep_draft()?;
    Ok(std::fs::remove_file(path)?)
}

pub fn delete_draft(app: &mut App, path: &Path) -> Result<()> {
    std::fs::remove_file(path).with_context(|| format!("cannot delete {}", path.display()))?;
    app.show_start();
    Ok(())
}

pub fn save(app: &mut App) {
    let Some(file) = app.session.document().origin.file.clone() else {
        return app.ask(PromptTopic::SaveAs);
    };
    if let Err(error) = save_to(app, &file) {
        app.report(Err(error));
    }
}

pub fn save_as(app: &mut App, typed: &str) -> Result<()> {
    let path = library::path_for(typed, &app.home)?;
    // A script file's path is relative to the preset, and would lead nowhere from another folder.
    let (session, own) = (&app.session, app.session.document().origin.file.as_deref());
    ensure!(
        session.unreadable_files(Some(&path)) <= session.unreadable_files(own),
        "the preset names files that are not beside {}; save it in their folder",
        path.display()
    );
    save_to(app, &path)
}

fn save_to(app: &mut App, path: &Path) -> Result<()> {
    let Some(risk) = app.session.risk_of_saving(path) else {
        return save_over(app, path);
    };
    confirm_replacing(app, path, risk, Pick::SaveOver(path.to_owned()));
    Ok(())
}

pub fn save_over(app: &mut App, path: &Path) -> Result<()> {
    let group = |app: &App| app.session.export().preset.group.name.clone();
    let before = group(app);
    app.session.save(path)?;
    let (saved, after) = (format!("Saved {}.", path.display()), group(app));
    let preset = &app.session.export().preset;
    app.tell(if before == after || preset.export.to.is_raw() {
        Notice::Done(saved)
    } else {
        Notice::Caution(format!(
            "{saved} The group is named after the preset, so `{before}` is now `{after}`, which makes \
             it another group. To keep the old one, set Group name."
        ))
    });
    Ok(())
}

pub fn write(app: &mut App, typed: &str) -> Result<()> {
    let path = files::typed_path(typed);
    let change = app.session.change_to(&path);
    let group = &change.groups[0];

    let reason = if group.needs_force {
        text::join(
            group.export.errors().map(|loss| app.say(&loss.message)),
            "\n",
        )
    } else if change.ensure_writable(false).is_err() {
        format!("{} is read-only.", path.display())
    } else {
        return save_export(app, &change);
    };
    app.show(menus::confirm(
        "Replace the file?",
        reason,
        "Replace it",
        Pick::WriteOver(path),
    ));
    Ok(())
}

/// The operator has seen what would be lost.
pub fn write_over(app: &mut App, path: &Path) -> Result<()> {
    save_export(app, &app.session.change_to(path))
}

fn save_export(app: &mut App, change: &FileChange) -> Result<()> {
    let group = &change.groups[0];
    if let Some(error) = group.export.errors().next().filter(|_| !group.needs_force) {
        bail!("{}", app.say(&error.message));
    }

    FileWriter::for_one_export(&app.session.sync_options()).write_only(change)?;
    let done = format!(
        "Wrote the {} export to {}.",
        group.export.target(),
        change.path.display()
    );
    super::report_delivery(app, Ok(done));
    Ok(())
}

fn confirm_replacing(app: &mut App, path: &Path, trouble: &str, pick: Pick) {
    let reason = format!("{} {trouble}.", path.display());
    app.show(menus::confirm(
        "Replace the file?",
        reason,
        "Replace it",
        pick,
    ));
}

/// A script that is kept in a file of its own is edited there.
pub fn edit_externally(app: &mut App, place: FieldAddress) {
    app.stop_typing();
    let document = app.session.document();
    let extension = match (place, place.kind()) {
        (FieldAddress::Key(Key::DockerConfigJson), _) => "json",
        (FieldAddress::Key(Key::ContainerdConfig), _) | (_, FieldKind::Table) => "toml",
        (_, FieldKind::Script) if app.session.export().preset.os == Os::Windows => "ps1",
        (_, FieldKind::Script | FieldKind::Parts) => "sh",
        _ => "txt",
    };
    // The merged document has each path as this preset's folder sees it.
    let outcome = match document
        .get(&place.path())
        .and_then(|item| item.get("file")?.as_str())
        .filter(|_| place.kind() == FieldKind::Script)
    {
        Some(file) => {
            editor::edit_file(&document.origin.resolve(file)).map(|()| app.session.touch())
        }
        None => editor::edit_text(&document.text(place), extension).map(|edited| {
            app.session.set(
                place,
                if place.kind().is_multiline() {
                    &edited
                } else {
                    edited.trim()
                },
            );
        }),
    };
    if let Err(error) = outcome {
        app.report(Err(error));
    }
}
