//! Lets one run of nodesmith at a time write into a folder.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Access, named_in, replace};

/// A file whose name starts so exists only while its writer holds the folder's lock.
const TEMPORARY: &str = ".tmp-nodesmith-";

/// The lock ends when this is dropped, or when the process does. It is on the folder itself, so it
/// leaves no file behind.
pub struct LockedFolder {
    folder: PathBuf,
    /// Windows and some network file systems cannot lock a folder. Writing then goes on without.
    lock: Option<File>,
}

impl LockedFolder {
    /// Waits until no other run is writing there.
    pub fn open(folder: &Path) -> Self {
        let lock = File::open(folder)
            .ok()
            .filter(|handle| handle.lock().is_ok());
        Self {
            folder: folder.to_owned(),
            lock,
        }
    }

    /// The same, for a folder that may not exist yet.
    pub fn create(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(Self::open(folder))
    }

    /// Writes a file of this folder, whole or not at all.
    pub fn write(&self, path: &Path, contents: &str) -> Result<()> {
        let prefix = if self.lock.is_some() {
            TEMPORARY
        } else {
            ".tmp"
        };
        replace(path, contents, Access::Usual, prefix)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// Removes the temporary file of any run that was killed while it wrote.
    pub fn remove_abandoned_files(&self) {
        if self.lock.is_some() {
            for abandoned in named_in(&self.folder, |name| name.starts_with(TEMPORARY)) {
                // One that cannot be removed does no harm to this run.
                let _ = fs::remove_file(abandoned);
            }
        }
    }
}
