//! The menus from which a preset is opened.

use std::path::{Path, PathBuf};

use crate::eks::{Os, Target};
use crate::finding::safe_to_show;
use crate::preset::{Document, Key};
use crate::repository::{FileContentKind, Repository, RepositorySearch, SearchScope};
use crate::sync::InPlaceGroup;
use crate::syntax::text;
use crate::system::files;
use crate::system::home::Home;
use crate::tui::dialog::{Menu, MenuCommand, MenuItem};
use crate::tui::draft;

/// Lists the presets and EKS files in and below the current folder. The presets come first.
pub fn nearby_files() -> Menu {
    // If the search cannot start its threads, the list stays empty, and a path can still be typed.
    let repository = RepositorySearch::new(SearchScope::QuickSearch)
        .run(&[".".into()])
        .unwrap_or_default();

    let mut files: Vec<_> = repository.files.iter().collect();
    // `false` sorts before `true`, so the presets lead.
    files.sort_by_key(|file| !matches!(file.content_kind, FileContentKind::Preset(_)));

    let mut items = Vec::new();
    for file in files {
        if let Some(description) = describe_file(&file.content_kind, &repository) {
            let label = file.path.display().to_string();
            items.push(MenuItem::new(
                label,
                description,
                MenuCommand::OpenFile(file.path.clone()),
            ));
        }
    }

    let title = if repository.is_incomplete {
        "Nearby files (partial list)"
    } else {
        "Nearby files"
    };
    Menu::new(title, items).searchable()
}

/// Summarises a file for the Open dialog, as in "preset · AL2023 · prod" or "eksctl · 2 groups".
/// Returns `None` for a preset that does not parse, and for a file with no node groups.
fn describe_file(holding: &FileContentKind, repository: &Repository) -> Option<String> {
    match *holding {
        FileContentKind::Preset(position) => {
            let document = repository.presets[position].document.as_ref().ok()?;
            Some(describe_preset(document))
        }
        FileContentKind::Groups { tool, count: 1 } => Some(file_kind(tool).to_owned()),
        FileContentKind::Groups { tool, count } => {
            Some(format!("{} · {count} groups", file_kind(tool)))
        }
        FileContentKind::NothingToOpen => None,
    }
}

/// Returns a summary such as "preset · AL2023 · prod", without the parts that are not set.
fn describe_preset(document: &Document) -> String {
    let os = document.field_text(Key::Os).parse().map_or("", Os::name);
    let cluster = document.field_text(Key::ClusterName);
    let cluster = text::excerpt(cluster.lines().next().unwrap_or_default());

    let parts = ["preset", os, &cluster]
        .into_iter()
        .filter(|part| !part.is_empty());
    safe_to_show(&text::join(parts, " · "))
}

/// Returns the Open dialog's name for a file in this tool's format, such as "user data" or
/// "eksctl".
fn file_kind(tool: Target) -> &'static str {
    match tool {
        Target::UserData | Target::UserDataBase64 => "user data",
        Target::Templatefile => "user data template",
        tool => tool.label(),
    }
}

/// Builds the menu that offers to resume the newest unsaved draft of the preset at `file`. Returns
/// `None` if there is no such draft.
pub fn resume_draft_menu(home: &Home, file: &Path) -> Option<Menu> {
    let mut drafts = draft::list(home).into_iter();
    let draft_path = drafts.find(|draft_path| is_draft_of(draft_path, file))?;
    Some(draft_question(
        "This preset has unsaved changes",
        draft_path,
    ))
}

/// Builds the menu that offers to resume the newest edit of `group` that was never written. Returns
/// `None` if there is no such draft.
pub fn resume_unwritten_edit_menu(home: &Home, group: &InPlaceGroup) -> Option<Menu> {
    let mut drafts = draft::list(home).into_iter();
    let draft_path = drafts.find(|draft_path| is_edit_of(draft_path, group))?;
    Some(draft_question(
        "This group has changes that were never written",
        draft_path,
    ))
}

/// Says whether the draft at `draft_path` holds unwritten changes to `group`. Such a draft records
/// the group as it was opened, with its file (`Into`) and its name in that file (`IntoGroup`).
fn is_edit_of(draft_path: &Path, group: &InPlaceGroup) -> bool {
    let group_source = draft::read(draft_path)
        .ok()
        .and_then(|draft| draft.group_as_opened);
    let Some(Ok(drafted_group)) = group_source.map(|source| source.parse()) else {
        return false;
    };

    let is_same_file =
        Path::new(&drafted_group.field_text(Key::Into)) == files::resolved(group.path());
    is_same_file
        && drafted_group.field_text(Key::IntoGroup) == group.document().field_text(Key::IntoGroup)
}

/// Builds the menu that asks whether to resume the draft at `draft_path` or to open the saved file.
fn draft_question(title: &str, draft_path: PathBuf) -> Menu {
    let detail = format!("unsaved, {}", draft::describe_age(&draft_path));
    let help = "The home screen offers the draft until you save or delete it.";
    let items = vec![
        MenuItem::new(
            "Resume the unsaved draft",
            detail,
            MenuCommand::ResumeDraft(draft_path),
        )
        .with_help(help),
        MenuItem::new("Open the saved file", "", MenuCommand::Nothing).with_help(help),
    ];
    Menu::new(title, items)
}

/// Says whether the draft at `draft_path` holds unsaved changes to the preset in `preset_file`.
fn is_draft_of(draft_path: &Path, preset_file: &Path) -> bool {
    let Ok(draft) = draft::read(draft_path) else {
        return false;
    };
    draft.source.origin.file == std::path::absolute(preset_file).ok()
}
