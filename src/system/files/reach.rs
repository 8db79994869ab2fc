//! Decides whether a file that another file names lies inside the same repository.

use std::path::Path;
use std::{fs, io};

use super::resolved;

/// Returns the top folder of the Git repository that holds `folder`. The path must have no links in
/// it.
pub fn repository_of(folder: &Path) -> Option<&Path> {
    folder
        .ancestors()
        .find(|ancestor| ancestor.join(".git").exists())
}

/// Which other files a preset, or a file that is checked, may name. The narrow default keeps a
/// file from a stranger from pulling the operator's keys into an export or a finding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileReach {
    #[default]
    Repository,
    Anywhere,
}

impl FileReach {
    /// Returns the reach that `--allow-outside` asks for.
    pub fn from_flag(allows_outside: bool) -> Self {
        if allows_outside {
            Self::Anywhere
        } else {
            Self::Repository
        }
    }
}

/// Says whether `path`, with its links followed, is in the repository that holds `folder`.
/// If there is no repository, the path must be in `folder` itself.
pub fn is_within_repository(path: &Path, folder: &Path) -> io::Result<bool> {
    let folder = fs::canonicalize(folder)?;
    let boundary = repository_of(&folder).unwrap_or(&folder);
    Ok(fs::canonicalize(path)?.starts_with(boundary))
}

/// Says whether the path `named`, which a file in `folder` refers to, stays inside the Git
/// repository that holds `folder`. The path need not exist. Outside a repository, any relative path
/// is allowed.
pub fn is_within_reach(named: &Path, folder: &Path) -> bool {
    let folder = resolved(folder);
    match repository_of(&folder) {
        Some(repository) => resolved(&folder.join(named)).starts_with(repository),
        None => named.is_relative(),
    }
}
