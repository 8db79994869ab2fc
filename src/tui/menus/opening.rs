//! The menus from which a preset is opened.

use std::path::{Path, PathBuf};

use crate::eks::{Os, Target};
use crate::finding::safe_to_show;
use crate::preset::library::{self, Listed};
use crate::preset::{Document, Key};
use crate::repository::{Holding, Repository, RepositorySearch, Wanted};
use crate::syntax::text;
use crate::system::home::Home;
use crate::tui::action::Action;
use crate::tui::dialog::{Menu, MenuItem, Pick, PromptTopic};
use crate::tui::draft::{self, Draft};
use crate::tui::keys::{KeyMap, KeyMode};

const ABOUT_OPENING: &str = "A preset, or what you have today: user data, eksctl, Terraform, CloudFormation, Karpenter. You can also just paste it here.";

/// `own_draft` belongs to the preset that is open, and is left out.
pub fn start(home: &Home, own_draft: &Path, keys: &KeyMap) -> Menu {
    let mut items = vec![
        MenuItem::new("New preset", "", Pick::New)
            .with_more("Answer a few questions, each with Enter, and copy the result."),
        MenuItem::new("Open or import a file", "", Pick::Ask(PromptTopic::Open))
            .with_more(ABOUT_OPENING),
    ];
    let delete = keys.of(Action::Clear, KeyMode::Commands);
    for path in draft::list(home)
        .into_iter()
        .filter(|path| path != own_draft)
    {
        let Ok(Draft { source, .. }) = draft::read(&path) else {
            continue;
        };
        let more = format!("Unsaved work. Enter goes on with it, and {delete} deletes it.");
        items.push(
            item(&Listed::of_source(source), Pick::Resume(path))
                .with_more(more)
                .under("Drafts"),
        );
    }
    for listed in library::list(home) {
        let group = if listed.origin.file.is_some() {
            "Saved"
        } else {
            "Built in, to start from"
        };
        let pick = Pick::Open(listed.origin.clone());
        items.push(
            item(&listed, pick)
                .with_more(&listed.description)
                .under(group),
        );
    }
    Menu::new("Start", items)
}

fn item(listed: &Listed, pick: Pick) -> MenuItem {
    let os = listed
        .os
        .parse()
        .map_or(listed.os.as_str(), |os: Os| os.name());
    let age = if let Pick::Resume(draft) = &pick {
        age(draft)
    } else {
        String::new()
    };
    let detail = format!("{os:12}  {:12}  {:8}  {age}", listed.mode, listed.cluster);
    MenuItem::new(&listed.origin.name, detail.trim_end(), pick)
}

/// The presets and EKS files in and below the current folder.
pub fn nearby() -> Menu {
    // With no threads to be had, the list stays empty, and a path can still be typed.
    let repository = RepositorySearch::new(Wanted::Glance)
        .run(&[".".into()])
        .unwrap_or_default();

    let mut files: Vec<_> = repository.files.iter().collect();
    files.sort_by_key(|file| !matches!(file.holds, Holding::Preset(_)));
    let items = files.into_iter().filter_map(|file| {
        let what = describe(&file.holds, &repository)?;
        Some(MenuItem::new(
            file.path.display().to_string(),
            what,
            Pick::OpenFile(file.path.clone()),
        ))
    });

    let title = if repository.is_cut {
        "Nearby, as far as a quick look went"
    } else {
        "Nearby"
    };
    Menu::new(title, items.collect()).searchable()
}

/// Such as "preset · AL2023 · prod" or "eksctl · 2 groups". Nothing for a file that would not open.
fn describe(holding: &Holding, repository: &Repository) -> Option<String> {
    match *holding {
        Holding::Preset(position) => Some(describe_preset(
            repository.presets[position].document.as_ref().ok()?,
        )),
        Holding::Groups { tool, count: 1 } => Some(name_of(tool).to_owned()),
        Holding::Groups { tool, count } => Some(format!("{} · {count} groups", name_of(tool))),
        Holding::Nothing => None,
    }
}

fn describe_preset(document: &Document) -> String {
    let os = document.text(Key::Os).parse().map_or("", Os::name);
    let cluster = document.text(Key::ClusterName);
    let cluster = text::excerpt(cluster.lines().next().unwrap_or_default());

    let parts = ["preset", os, &cluster]
        .into_iter()
        .filter(|part| !part.is_empty());
    safe_to_show(&text::join(parts, " · "))
}

fn name_of(tool: Target) -> &'static str {
    match tool {
        Target::UserData | Target::UserDataBase64 => "user data",
        Target::Templatefile => "user data template",
        tool => tool.label(),
    }
}

/// The newest draft of the preset at `file`, if it has one.
pub fn resume(home: &Home, file: &Path) -> Option<Menu> {
    let is_its = |path: &PathBuf| {
        draft::read(path)
            .is_ok_and(|draft| draft.source.origin.file == std::path::absolute(file).ok())
    };
    let path = draft::list(home).into_iter().find(is_its)?;
    let draft = MenuItem::new(
        "Go on with the draft",
        format!("unsaved, {}", age(&path)),
        Pick::Resume(path),
    );
    let items = [draft, MenuItem::new("Open the file", "", Pick::Nothing)].map(|item| {
        item.with_more("The start screen offers the draft until you save or delete it.")
    });
    Some(Menu::new("This preset has unsaved changes", items.to_vec()))
}

fn age(path: &Path) -> String {
    let written = path
        .metadata()
        .and_then(|metadata| metadata.modified())
        .ok();
    match written
        .and_then(|time| time.elapsed().ok())
        .unwrap_or_default()
        .as_secs()
        / 60
    {
        0 => "just now".to_owned(),
        minutes @ 1..120 => format!("{minutes} min ago"),
        minutes @ 120..2880 => format!("{} hours ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}
