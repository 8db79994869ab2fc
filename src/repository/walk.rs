//! Lists the files of a folder that are worth opening, and the files and folders that cannot be
//! read.

use std::path::{Path, PathBuf};

use ignore::{DirEntry, WalkBuilder};

use super::resemblance::starts_like_a_preset;
use crate::read::candidate::{
    has_terraform_hcl_extension, is_skipped_folder, is_worth_opening, mentions_nodes,
};
use crate::system::files;
use crate::system::files::FileReach;

/// A linked folder is searched this many levels deep for a file about nodes.
const DEEPEST_BEHIND_A_LINK: usize = 3;

pub enum ListedFile {
    /// The operator named this file, so it has to be read.
    Named(PathBuf),
    /// This file was found in a folder, and may be about anything.
    Found(PathBuf),
    /// This file or folder may declare nodes, but is not read. The text says why.
    Unreadable(PathBuf, String),
}

impl ListedFile {
    pub fn path(&self) -> &Path {
        let (Self::Named(path) | Self::Found(path) | Self::Unreadable(path, _)) = self;
        path
    }
}

/// Lists the files under `folder` that are worth opening, sorted so that the files of one Terraform
/// module are adjacent. `reach` says whether links out of the repository are followed.
pub fn list(folder: &Path, reach: FileReach) -> Vec<ListedFile> {
    let mut listed = Vec::new();
    for result in builder(folder).build() {
        listed.extend(match result {
            // At depth 0 is `folder` itself, which is searched even if it is a link.
            Ok(entry) if entry.path_is_symlink() && entry.depth() > 0 => {
                listing_of_link(path_of(&entry), folder, reach)
            }
            Ok(entry) => listing_of_file(&entry),
            Err(error) => listing_of_error(&error),
        });
    }

    listed.sort_by_cached_key(|file| {
        let path = file.path();
        (path.parent().map(Path::to_owned), path.to_owned())
    });
    listed
}

/// Returns a directory walker that respects `.gitignore` and `.ignore`, and skips third-party
/// folders such as `node_modules`.
pub fn builder(folder: &Path) -> WalkBuilder {
    let mut walk = WalkBuilder::new(folder);
    // Hidden files are searched too, and `.gitignore` applies even outside a Git repository.
    walk.hidden(false).require_git(false);
    // At depth 0 is `folder` itself, which is searched whatever its name.
    walk.filter_entry(|entry| !is_skipped_folder(entry.file_name()) || entry.depth() == 0);
    walk
}

/// Returns the entry's path without a leading `./`.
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

/// Lists an entry if it is a regular file that is worth opening.
fn listing_of_file(entry: &DirEntry) -> Option<ListedFile> {
    let is_a_file = entry.file_type().is_some_and(|kind| kind.is_file());
    if !is_a_file || !is_worth_opening(entry.path()) {
        return None;
    }
    Some(ListedFile::Found(path_of(entry)))
}

/// Lists the path that the walker could not read. Returns `None` for an error that is not one of
/// I/O, or names no path.
fn listing_of_error(error: &ignore::Error) -> Option<ListedFile> {
    let cause = error.io_error()?.kind();
    match error {
        ignore::Error::WithPath { path, .. } => {
            Some(ListedFile::Unreadable(path.clone(), cause.to_string()))
        }
        ignore::Error::WithDepth { err, .. } => listing_of_error(err),
        _ => None,
    }
}

/// Decides what to do with a symbolic link under `folder`. Returns `Found` if it should be read,
/// `Unreadable` if it is not followed but may hide node groups, and `None` if skipping it loses
/// nothing.
fn listing_of_link(link: PathBuf, folder: &Path, reach: FileReach) -> Option<ListedFile> {
    let Ok(target) = link.canonicalize() else {
        return listing_of_broken_link(link);
    };

    let is_searched_anyway = folder
        .canonicalize()
        .is_ok_and(|folder| target.starts_with(folder));
    if target.is_dir() {
        if is_searched_anyway || !has_a_file_about_nodes(&target) {
            return None;
        }
        let cause = "it is a symbolic link to a folder elsewhere, which nodesmith searches only if you name it on the command line";
        return Some(ListedFile::Unreadable(link, cause.to_owned()));
    }

    // A file that the search reads anyway needs no second reading. Terraform is an exception, since
    // its file means something different in each module that links to it.
    let is_a_duplicate = is_searched_anyway
        && is_worth_opening(&target)
        && !has_terraform_hcl_extension(&link.to_string_lossy());
    if !target.is_file() || !is_worth_opening(&link) || is_a_duplicate {
        return None;
    }
    listing_of_linked_file(link, folder, reach)
}

/// Lists a broken symbolic link as `Unreadable` if it is named like a file that is worth opening.
/// Returns `None` for any other name.
fn listing_of_broken_link(link: PathBuf) -> Option<ListedFile> {
    // A file with no extension is worth opening because it may be user data. But a broken link with
    // none may as well lead to a folder or a program, and is not worth a warning.
    if link.extension().is_none() || !is_worth_opening(&link) {
        return None;
    }
    let cause = "it is a broken symbolic link";
    Some(ListedFile::Unreadable(link, cause.to_owned()))
}

/// Lists a link to a file as `Found` if it may be followed from `folder`. A link out of the
/// repository that may not be followed is `Unreadable`, or `None` if its file is not about nodes.
fn listing_of_linked_file(link: PathBuf, folder: &Path, reach: FileReach) -> Option<ListedFile> {
    let may_follow =
        reach == FileReach::Anywhere || files::is_within_repository(&link, folder).unwrap_or(false);
    if may_follow {
        return Some(ListedFile::Found(link));
    }

    if !may_be_about_nodes(&link) {
        return None;
    }
    let cause = "it is a symbolic link out of the repository, which nodesmith follows only with --allow-outside";
    Some(ListedFile::Unreadable(link, cause.to_owned()))
}

/// Says whether a file in the top few levels of `folder` may be about nodes.
fn has_a_file_about_nodes(folder: &Path) -> bool {
    let inside = builder(folder)
        .max_depth(Some(DEEPEST_BEHIND_A_LINK))
        .build()
        .flatten();
    let mut paths = inside.map(DirEntry::into_path);
    paths.any(|path| path.is_file() && is_worth_opening(&path) && may_be_about_nodes(&path))
}

/// Says whether a file of any size or encoding mentions EKS nodes, or looks like a preset. A zip
/// file never counts. Returns true if the file cannot be opened, since nothing is ruled out then.
pub fn may_be_about_nodes(path: &Path) -> bool {
    // The only zip file that is likely to mention nodes is a saved Terraform plan, which just
    // repeats the Terraform files beside it.
    if files::is_a_zip(path) {
        return false;
    }

    let name = path.to_string_lossy();
    // A preset that extends others may have no word about nodes of its own.
    let is_about_nodes =
        |text: &str| mentions_nodes(&name, text) || (is_toml(path) && starts_like_a_preset(text));
    files::any_chunk_matches(path, is_about_nodes).unwrap_or(true)
}
