//! Lets one run of nodesmith at a time write into a folder.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Access, files_named, replace};

/// A temporary file with this prefix exists only while its writer holds the folder's lock.
const LOCKED_WRITE_PREFIX: &str = ".tmp-nodesmith-";

/// A folder that no other run of nodesmith writes into while this value lives.
///
/// The lock also ends with the process. It is on the folder itself, so it leaves no file behind.
pub struct LockedFolder {
    folder: PathBuf,
    /// Windows and some network file systems cannot lock a folder. Writing then goes on without a
    /// lock.
    lock: Option<File>,
}

impl LockedFolder {
    /// Locks the folder, after waiting until no other run is writing there. If it cannot be locked,
    /// as on Windows, the result holds no lock, and writing goes on without one.
    pub fn open(folder: &Path) -> Self {
        let lock = match File::open(folder) {
            Ok(handle) if handle.lock().is_ok() => Some(handle),
            _ => None,
        };
        Self {
            folder: folder.to_owned(),
            lock,
        }
    }

    /// Creates the folder if it does not exist yet, and locks it.
    pub fn create(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(Self::open(folder))
    }

    /// Writes a file in this folder atomically, through a temporary file.
    pub fn write(&self, path: &Path, contents: &str) -> Result<()> {
        // Whoever holds the lock deletes leftover files with `LOCKED_WRITE_PREFIX`, so a run that
        // could not get the lock must use another prefix.
        let prefix = if self.lock.is_some() {
            LOCKED_WRITE_PREFIX
        } else {
            ".tmp"
        };
        replace(path, contents, Access::Usual, prefix)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// Removes the temporary file of any run that was killed while it wrote.
    pub fn remove_abandoned_files(&self) {
        // Without the lock, such a file may belong to a run that is still writing.
        if self.lock.is_none() {
            return;
        }
        for abandoned in files_named(&self.folder, |name| name.starts_with(LOCKED_WRITE_PREFIX)) {
            // A file that cannot be removed does no harm to this run.
            let _ = fs::remove_file(abandoned);
        }
    }
}
