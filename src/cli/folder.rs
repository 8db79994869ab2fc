//! Which files of a folder are worth reading, and which cannot be looked at.

use std::io;
use std::path::{Path, PathBuf};

use crate::read::candidate::{is_skipped, is_worth_opening, mentions_nodes};
use crate::read::is_preset;
use crate::system::files;

/// How far down a linked folder is searched for a word about nodes.
const DEEPEST_BEHIND_A_LINK: usize = 3;

pub enum Found {
    File(PathBuf),
    /// Something that may declare nodes, with the reason why it is not read.
    Hidden(PathBuf, String),
}

/// The files of one folder come together, since those of a Terraform root share their work.
pub fn search(folder: &Path, allow_outside: bool) -> Vec<Found> {
    let found = walk(folder, None).filter_map(|entry| match entry {
        Ok(entry) => {
            let path = entry
                .path()
                .strip_prefix(".")
                .unwrap_or(entry.path())
                .to_owned();
            if entry.path_is_symlink() && entry.depth() > 0 {
                return behind_link(path, folder, allow_outside);
            }
            let is_a_file = entry.file_type().is_some_and(|kind| kind.is_file());
            (is_a_file && is_worth_opening(&path)).then_some(Found::File(path))
        }
        Err(error) => unlisted(&error),
    });
    let mut found: Vec<_> = found.collect();
    found.sort_by(|a, b| {
        a.path()
            .parent()
            .cmp(&b.path().parent())
            .then(a.path().cmp(b.path()))
    });
    found
}

impl Found {
    pub fn path(&self) -> &Path {
        let (Self::File(path) | Self::Hidden(path, _)) = self;
        path
    }
}

fn walk(folder: &Path, deepest: Option<usize>) -> ignore::Walk {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.hidden(false).require_git(false).max_depth(deepest);
    walk.filter_entry(|entry| !is_skipped(entry.file_name()) || entry.depth() == 0)
        .build()
}

fn unlisted(error: &ignore::Error) -> Option<Found> {
    let cause = error.io_error().map(io::Error::kind)?;
    match error {
        ignore::Error::WithPath { path, .. } => {
            Some(Found::Hidden(path.clone(), cause.to_string()))
        }
        ignore::Error::WithDepth { err, .. } => unlisted(err),
        _ => None,
    }
}

fn behind_link(path: PathBuf, folder: &Path, allow_outside: bool) -> Option<Found> {
    let Ok(target) = path.canonicalize() else {
        let is_missed = path.extension().is_some() && is_worth_opening(&path);
        return is_missed
            .then(|| Found::Hidden(path, "it is a link that leads nowhere".to_owned()));
    };
    let is_searched_anyway = folder
        .canonicalize()
        .is_ok_and(|folder| target.starts_with(folder));
    if target.is_dir() {
        let inside = walk(&target, Some(DEEPEST_BEHIND_A_LINK)).flatten();
        let mut inside = inside.filter(|own| own.path().is_file() && is_worth_opening(own.path()));
        let cause = "it is a link to a folder elsewhere, which is searched only if you name it";
        let is_missed = !is_searched_anyway && inside.any(|own| speaks_of_nodes(own.path()));
        return is_missed.then(|| Found::Hidden(path, cause.to_owned()));
    }
    // A file of Terraform means something else in each root that links to it.
    let is_read_anyway = is_searched_anyway && path.extension().is_none_or(|own| own != "tf");
    if !target.is_file()
        || !is_worth_opening(&path)
        || (is_read_anyway && is_worth_opening(&target))
    {
        None
    } else if allow_outside || files::is_within_repository(&path, folder).unwrap_or(false) {
        Some(Found::File(path))
    } else {
        let cause =
            "it is a link out of the repository, which is followed only under --allow-outside";
        speaks_of_nodes(&path).then(|| Found::Hidden(path, cause.to_owned()))
    }
}

/// For a file of any size or encoding. One that cannot be opened may say anything.
pub fn speaks_of_nodes(path: &Path) -> bool {
    let name = path.to_string_lossy();
    let is_about_nodes = |text: &str| {
        // A preset that extends others may have no word about nodes of its own.
        mentions_nodes(&name, text) || (name.ends_with(".toml") && is_preset("", text))
    };
    files::any_stretch(path, is_about_nodes).unwrap_or(true)
}
