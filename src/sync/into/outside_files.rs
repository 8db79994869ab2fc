//! Tells whether a file outside a Terraform root, such as a template, is used by that root alone.
//!
//! A write is read back only for the groups of one root. So it may edit such a file only if no
//! other folder of the repository can refer to it.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::text_file::is_hcl;
use crate::system::files;

/// Remembers what the Terraform code of each repository names, so that a run reads it once.
#[derive(Default)]
pub struct FileMentionCache {
    by_repository: RefCell<HashMap<PathBuf, NamedFiles>>,
}

/// Maps the name of a file to the folders whose code has a path that ends in it. A path that ends
/// in an expression, as `scripts/${var.name}` does, is listed under `scripts/`.
type NamedFiles = HashMap<String, HashSet<PathBuf>>;

impl FileMentionCache {
    /// Says whether `file` is in the same repository as `folder`, and only the code in `folder`
    /// names it. Both paths have to be resolved.
    pub fn is_used_only_by(&self, file: &Path, folder: &Path) -> bool {
        let Some(repository) = files::repository_of(folder) else {
            return false;
        };
        // The search below finds the users of a file by its name, and only in this repository. It
        // would miss those of a Terraform file, since a module is called by its folder alone.
        if !file.starts_with(repository) || is_hcl(&file.to_string_lossy()) {
            return false;
        }

        let mut by_repository = self.by_repository.borrow_mut();
        let named_files = by_repository
            .entry(repository.to_owned())
            .or_insert_with(|| files_named_in(repository));

        // Code names the file either exactly, or by its folder, as `shared/${var.os}.sh` does.
        let exact_name = last_name_of(file);
        let any_name_in_its_folder = format!("{}/", last_name_of(files::folder_of(file)));
        let names = [exact_name, any_name_in_its_folder];
        let mut using_folders = names
            .iter()
            .filter_map(|name| named_files.get(name))
            .flatten();
        using_folders.all(|using_folder| using_folder == folder)
    }
}

fn last_name_of(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

/// Returns the file names that the Terraform and Terragrunt code of a repository mentions, each
/// with the folders whose code mentions it.
fn files_named_in(repository: &Path) -> NamedFiles {
    let mut named_files = NamedFiles::new();
    for entry in ignore::Walk::new(repository).flatten() {
        let path = entry.path();
        if !is_hcl(&path.to_string_lossy()) {
            continue;
        }
        let Ok(code) = files::read_text(path) else {
            continue;
        };

        // The code is not parsed, so the text between two strings is taken for a string too. That
        // is safe, since a false name can only make a file look shared.
        for name in code.split('"').filter_map(name_in_string) {
            let users = named_files.entry(name).or_default();
            users.insert(files::folder_of(path).to_owned());
        }
    }
    named_files
}

/// Returns what a quoted string would name if it were a path: a file, or else a folder and a slash.
///
/// `../shared/init.sh` gives `init.sh`. `../shared/${var.os}.sh` gives `shared/`, since it may be
/// any file of that folder.
fn name_in_string(string: &str) -> Option<String> {
    let mut parts = string.rsplit('/');
    let file = parts.next()?;
    if file.contains("${") {
        return Some(format!("{}/", parts.next()?));
    }
    (!file.contains(char::is_whitespace)).then(|| file.to_owned())
}
