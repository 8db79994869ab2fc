//! Lists the files of a folder that are worth opening, and what cannot be looked at.

use std::path::{Path, PathBuf};

use ignore::{DirEntry, WalkBuilder};

use crate::read::candidate::{
    is_native_configuration, is_skipped, is_worth_opening, mentions_nodes,
};
use crate::read::is_preset;
use crate::system::files;
use crate::system::files::FileReach;

/// How far down a linked folder is searched for a word about nodes.
const DEEPEST_BEHIND_A_LINK: usize = 3;

pub enum ListedFile {
    /// A file that the operator named, so it has to be read.
    Named(PathBuf),
    /// A file in a folder, which may be about anything.
    Found(PathBuf),
    /// Something that may declare nodes, with the reason why it is not read.
    Hidden(PathBuf, String),
}

impl ListedFile {
    pub fn path(&self) -> &Path {
        let (Self::Named(path) | Self::Found(path) | Self::Hidden(path, _)) = self;
        path
    }
}

/// The files of one folder come together, since those of a Terraform root share their work.
pub fn list(folder: &Path, reach: FileReach) -> Vec<ListedFile> {
    let mut entries = Vec::new();
    for met in builder(folder).build() {
        entries.extend(match met {
            Ok(met) if met.path_is_symlink() && met.depth() > 0 => {
                behind_link(path_of(&met), folder, reach)
            }
            Ok(met) => plain_file(&met),
            Err(error) => unlisted(&error),
        });
    }

    entries.sort_by_cached_key(|entry| {
        (
            entry.path().parent().map(Path::to_owned),
            entry.path().to_owned(),
        )
    });
    entries
}

/// It follows `.gitignore` and `.ignore`, and leaves out the folders of other people's code.
pub fn builder(folder: &Path) -> WalkBuilder {
    let mut walk = WalkBuilder::new(folder);
    walk.hidden(false).require_git(false);
    walk.filter_entry(|entry| !is_skipped(entry.file_name()) || entry.depth() == 0);
    walk
}

pub fn path_of(entry: &DirEntry) -> PathBuf {
    entry
        .path()
        .strip_prefix(".")
        .unwrap_or(entry.path())
        .to_owned()
}

pub fn is_toml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

fn plain_file(entry: &DirEntry) -> Option<ListedFile> {
    let is_a_file = entry.file_type().is_some_and(|kind| kind.is_file());
    (is_a_file && is_worth_opening(entry.path())).then(|| ListedFile::Found(path_of(entry)))
}

fn unlisted(error: &ignore::Error) -> Option<ListedFile> {
    let cause = error.io_error()?.kind();
    match error {
        ignore::Error::WithPath { path, .. } => {
            Some(ListedFile::Hidden(path.clone(), cause.to_string()))
        }
        ignore::Error::WithDepth { err, .. } => unlisted(err),
        _ => None,
    }
}

fn behind_link(link: PathBuf, folder: &Path, reach: FileReach) -> Option<ListedFile> {
    let Ok(target) = link.canonicalize() else {
        let is_missed = link.extension().is_some() && is_worth_opening(&link);
        return is_missed
            .then(|| ListedFile::Hidden(link, "it is a link that leads nowhere".to_owned()));
    };

    let is_searched_anyway = folder
        .canonicalize()
        .is_ok_and(|folder| target.starts_with(folder));
    if target.is_dir() {
        let cause = "it is a link to a folder elsewhere, which is searched only if you name it";
        let is_missed = !is_searched_anyway && has_a_word_about_nodes(&target);
        return is_missed.then(|| ListedFile::Hidden(link, cause.to_owned()));
    }

    // A file of Terraform means something else in each root that links to it.
    let is_read_anyway = is_searched_anyway
        && is_worth_opening(&target)
        && !is_native_configuration(&link.to_string_lossy());
    if !target.is_file() || !is_worth_opening(&link) || is_read_anyway {
        return None;
    }
    if reach == FileReach::Anywhere || files::is_within_repository(&link, folder).unwrap_or(false) {
        return Some(ListedFile::Found(link));
    }

    let cause = "it is a link out of the repository, which is followed only under --allow-outside";
    speaks_of_nodes(&link).then(|| ListedFile::Hidden(link, cause.to_owned()))
}

fn has_a_word_about_nodes(folder: &Path) -> bool {
    let inside = builder(folder)
        .max_depth(Some(DEEPEST_BEHIND_A_LINK))
        .build()
        .flatten();
    let mut paths = inside.map(DirEntry::into_path);
    paths.any(|path| path.is_file() && is_worth_opening(&path) && speaks_of_nodes(&path))
}

/// For a file of any size or encoding. One that cannot be opened may say anything.
pub fn speaks_of_nodes(path: &Path) -> bool {
    let name = path.to_string_lossy();
    // A preset that extends others may have no word about nodes of its own.
    let is_about_nodes =
        |text: &str| mentions_nodes(&name, text) || (is_toml(path) && is_preset("", text));
    files::any_stretch(path, is_about_nodes).unwrap_or(true)
}
