//! Which files of a folder are worth checking.

use std::path::{Path, PathBuf};

use crate::read::candidate::{has_known_extension, is_skipped};

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.hidden(false).require_git(false).sort_by_file_path(Path::cmp);
    walk.filter_entry(|entry| !is_skipped(entry.file_name()) || entry.depth() == 0);
    let files =
        walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    files
        .map(|entry| entry.path().strip_prefix(".").unwrap_or(entry.path()).to_owned())
        .filter(|path| has_known_extension(path))
        .collect()
}
