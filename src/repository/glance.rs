//! Lists files within limits, for a search that someone is waiting for. The limits cut off the
//! files that are deepest in the folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::walk::{self, ListedFile};
use crate::read::candidate::{
    has_known_extension, has_terraform_hcl_extension, is_named_like_user_data, is_skipped_folder,
};
use crate::system::files;

/// A listed path has at most this many parts below the folder.
const DEEPEST: usize = 5;
pub const MOST_ENTRIES: usize = 5000;
const MOST_BYTES: u64 = 2 << 20;
/// A larger file is skipped, so that it does not use up the bytes that are meant for all the
/// others.
const LARGEST_FILE: u64 = 256 << 10;

#[derive(Default)]
pub struct QuickListing {
    /// The files that are nearest to the top of the folder come first.
    pub entries: Vec<ListedFile>,
    /// A limit made the search skip a file or a folder.
    pub is_incomplete: bool,
}

/// Lists the files under `folder` for a quick search, shallowest first, within limits on depth,
/// number and size.
pub fn list(folder: &Path) -> QuickListing {
    let mut listing = QuickListing::default();
    let paths = listing.nearest_files(folder);
    listing.add_files_within_size_limits(paths);
    listing
}

/// Says whether `folder` is the operator's home folder, or a folder above it.
pub fn holds_the_home_folder(folder: &Path) -> bool {
    let folder = files::resolved(folder);
    std::env::home_dir().is_some_and(|home| files::resolved(&home).starts_with(folder))
}

impl QuickListing {
    /// Returns the files under `folder` that are quick to open, shallowest first. Sets
    /// `is_incomplete` if the limit on depth or on the number of entries leaves anything unseen.
    fn nearest_files(&mut self, folder: &Path) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        let mut entries_left = MOST_ENTRIES;

        for depth in 1..=DEEPEST {
            let mut level = Vec::new();
            for entry in entries_at_depth(folder, depth) {
                if entries_left == 0 {
                    self.is_incomplete = true;
                    break;
                }
                entries_left -= 1;

                if entry.path().is_file() {
                    level.push(walk::path_of(&entry));
                } else if depth == DEEPEST && entry.path().is_dir() {
                    self.is_incomplete = true;
                }
            }
            level.sort();
            paths.extend(level.into_iter().filter(|path| is_quick_to_open(path)));
        }
        paths
    }

    /// Adds each of `paths` to the entries, unless the file is too large or the total size limit is
    /// used up. If a Terraform file is skipped, so are the others in its folder.
    fn add_files_within_size_limits(&mut self, paths: Vec<PathBuf>) {
        let mut bytes_left = MOST_BYTES;
        let mut incomplete_modules = HashSet::new();

        for path in paths {
            let size = path.metadata().map_or(0, |metadata| metadata.len());
            if size <= LARGEST_FILE.min(bytes_left) {
                bytes_left -= size;
                self.entries.push(ListedFile::Found(path));
            } else {
                self.is_incomplete = true;
                incomplete_modules.extend(terraform_root_of(&path).map(Path::to_owned));
            }
        }

        // A file of Terraform is read with the rest of its folder, so all of that has to fit.
        self.entries.retain(|entry| {
            terraform_root_of(entry.path()).is_none_or(|root| !incomplete_modules.contains(root))
        });
    }
}

/// Returns the files and folders that are exactly `depth` levels below `folder`.
fn entries_at_depth(folder: &Path, depth: usize) -> impl Iterator<Item = ignore::DirEntry> + use<> {
    let mut walk = walk::builder(folder);
    // Another file system may be /proc, or a share that is slow to answer.
    walk.hidden(true)
        .same_file_system(true)
        .max_depth(Some(depth));

    // Build tools such as Cargo mark their output with this file.
    walk.filter_entry(|entry| {
        !is_skipped_folder(entry.file_name()) && !entry.path().join("CACHEDIR.TAG").exists()
    });
    walk.build()
        .flatten()
        .filter(move |entry| entry.depth() == depth)
}

/// Says whether the file's name makes it worth opening while someone waits. Nearly all files that
/// end in `.gz` are archives, logs and manuals, and they are slow to unpack.
fn is_quick_to_open(path: &Path) -> bool {
    let is_packed = path.extension().is_some_and(|extension| extension == "gz");
    has_known_extension(path) && (!is_packed || is_named_like_user_data(path))
}

/// Returns the folder of a Terraform file, or `None` for any other file.
fn terraform_root_of(path: &Path) -> Option<&Path> {
    if !has_terraform_hcl_extension(&path.to_string_lossy()) {
        return None;
    }
    Some(files::folder_of(path))
}
