//! The bounds of a search that someone is waiting for. They cut off what is farthest away.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::walk::{self, ListedFile};
use crate::read::candidate::{
    has_known_extension, is_named_like_user_data, is_native_configuration, is_skipped,
};
use crate::system::files;

/// How many steps a path may have.
const DEEPEST: usize = 5;
pub const MOST_ENTRIES: usize = 5000;
const MOST_BYTES: u64 = 2 << 20;
/// One large file must not use up what is meant for all the others.
const LARGEST_FILE: u64 = 256 << 10;

#[derive(Default)]
pub struct Glance {
    /// The nearest come first.
    pub entries: Vec<ListedFile>,
    /// A bound kept the search from a file or a folder.
    pub is_cut: bool,
}

pub fn list(folder: &Path) -> Glance {
    let mut glance = Glance::default();
    let paths = glance.nearest_files(folder);
    glance.take_what_fits(paths);
    glance
}

impl Glance {
    fn nearest_files(&mut self, folder: &Path) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        let mut entries_left = MOST_ENTRIES;

        for depth in 1..=DEEPEST {
            let mut level = Vec::new();
            for entry in level_of(folder, depth) {
                if entries_left == 0 {
                    self.is_cut = true;
                    break;
                }
                entries_left -= 1;

                if entry.path().is_file() {
                    level.push(walk::path_of(&entry));
                } else {
                    self.is_cut |= depth == DEEPEST && entry.path().is_dir();
                }
            }
            level.sort();
            paths.extend(level.into_iter().filter(|path| is_quick_to_open(path)));
        }
        paths
    }

    fn take_what_fits(&mut self, paths: Vec<PathBuf>) {
        let mut bytes_left = MOST_BYTES;
        let mut cut_roots = HashSet::new();

        for path in paths {
            let size = path.metadata().map_or(0, |metadata| metadata.len());
            if size <= LARGEST_FILE.min(bytes_left) {
                bytes_left -= size;
                self.entries.push(ListedFile::Found(path));
            } else {
                self.is_cut = true;
                cut_roots.extend(root_of(&path).map(Path::to_owned));
            }
        }

        // A file of Terraform is read with the rest of its folder, so all of that has to fit.
        self.entries
            .retain(|entry| root_of(entry.path()).is_none_or(|root| !cut_roots.contains(root)));
    }
}

/// Another file system may be /proc, or a share that is slow to answer.
fn level_of(folder: &Path, depth: usize) -> impl Iterator<Item = ignore::DirEntry> + use<> {
    let mut walk = walk::builder(folder);
    walk.hidden(true)
        .same_file_system(true)
        .max_depth(Some(depth));

    // Build tools such as Cargo mark their output with this file.
    walk.filter_entry(|entry| {
        !is_skipped(entry.file_name()) && !entry.path().join("CACHEDIR.TAG").exists()
    });
    walk.build()
        .flatten()
        .filter(move |entry| entry.depth() == depth)
}

/// Nearly all files that end in `.gz` are archives, logs and manuals, and they are slow to unpack.
fn is_quick_to_open(path: &Path) -> bool {
    let is_packed = path.extension().is_some_and(|extension| extension == "gz");
    has_known_extension(path) && (!is_packed || is_named_like_user_data(path))
}

fn root_of(path: &Path) -> Option<&Path> {
    is_native_configuration(&path.to_string_lossy()).then(|| files::folder_of(path))
}
