//! Saves the changes that were planned.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::record::{self, LockFiles};
use super::stamp::Stamp;
use super::{FileChange, OtherFile, WriteOptions, read_regular_file};
use crate::system::files::{self, LockedFolder};

/// This error means that someone else wrote the file after the change to it was planned.
#[derive(Debug)]
pub struct FileChangedMeanwhile(PathBuf);

/// Writes files one after another, each whole or not at all. [`FileWriter::finish`] then records
/// the stamps of the files that cannot hold one.
pub struct FileWriter {
    /// The files are the presets' own destinations, so their stamps go into the repository's lock
    /// file.
    writes_preset_destinations: bool,
    records: LockFiles,
    /// These stamps have yet to be saved. They are keyed by the record that gets them.
    new_stamps: BTreeMap<PathBuf, Vec<(PathBuf, Stamp)>>,
    /// Abandoned temporary files have already been removed from these folders.
    tidied_folders: HashSet<PathBuf>,
}

impl FileWriter {
    /// Makes a writer for the files that presets name as their destinations. It creates missing
    /// folders, and records the checksums of raw user data in the repository's `.nodesmith.lock`.
    pub fn for_preset_destinations(options: &WriteOptions) -> Self {
        Self {
            writes_preset_destinations: true,
            ..Self::for_one_export(options)
        }
    }

    /// Makes a writer for a one-off export to a path that the operator has just given. It never
    /// creates a `.nodesmith.lock` in their repository.
    pub fn for_one_export(options: &WriteOptions) -> Self {
        Self {
            writes_preset_destinations: false,
            records: LockFiles::new(options.home.as_ref()),
            new_stamps: BTreeMap::new(),
            tidied_folders: HashSet::new(),
        }
    }

    /// Writes one file, and saves its checksum in `.nodesmith.lock` if the file cannot hold it.
    pub fn write_and_finish(mut self, change: &FileChange) -> Result<()> {
        self.write(change)?;
        self.finish()
    }

    /// Saves a planned change to its file, unless the file is up to date. Fails with
    /// [`FileChangedMeanwhile`] if the file has changed since the change was planned.
    pub fn write(&mut self, change: &FileChange) -> Result<()> {
        let path = &change.path;
        let locked = self.lock_folder_of(path)?;
        if change.is_stale() || change.only_gets_a_stamp() {
            save_changed_files(change, &locked)?;
        }

        // Raw user data has its checksum saved in a lock file, unless it went to a pipe or a
        // device.
        if let Some(stamp) = &change.stamp_for_lock_file
            && path.is_file()
        {
            self.queue_stamp(path, stamp);
        }
        Ok(())
    }

    /// Locks the folder that holds `file`, and creates it first if `file` is a preset's own
    /// destination. The first time, also removes the temporary files abandoned in that folder.
    fn lock_folder_of(&mut self, file: &Path) -> Result<LockedFolder> {
        let folder = files::folder_of(&files::resolved(file)).to_owned();
        let locked = if self.writes_preset_destinations {
            LockedFolder::create(&folder)?
        } else {
            LockedFolder::open(&folder)
        };

        let is_first_write_in_folder = self.tidied_folders.insert(folder);
        if is_first_write_in_folder {
            locked.remove_abandoned_files();
        }
        Ok(locked)
    }

    /// Queues the stamp (preset and checksum) of `file`, for [`FileWriter::finish`] to save in a
    /// `.nodesmith.lock`. Does nothing if that lock file already has it, or if there is none to
    /// use.
    fn queue_stamp(&mut self, file: &Path, stamp: &Stamp) {
        let Some(record) = self.lock_file_for(file) else {
            return;
        };

        if self.records.stamp_in(&record, file).as_ref() != Some(stamp) {
            self.new_stamps
                .entry(record)
                .or_default()
                .push((file.to_owned(), stamp.clone()));
        }
    }

    /// Chooses the `.nodesmith.lock` for the checksum of `file`: the repository's, or else the one
    /// in the operator's home. A one-off export uses the repository's only if that already lists
    /// the file.
    fn lock_file_for(&mut self, file: &Path) -> Option<PathBuf> {
        if let Some(shared) = record::repository_lock_file(file)
            && (self.writes_preset_destinations || self.records.stamp_in(&shared, file).is_some())
        {
            return Some(shared);
        }
        self.records.personal_lock_file().map(Path::to_owned)
    }

    /// Saves the queued stamps (preset and checksum) of the written files in their
    /// `.nodesmith.lock` files.
    pub fn finish(self) -> Result<()> {
        for (record, stamps) in self.new_stamps {
            let outcome = record::update(&record, stamps);

            // A build machine may have no home to write to, so a failure there is ignored. At
            // worst, the next write asks for `--force`.
            let is_personal = Some(record.as_path()) == self.records.personal_lock_file();
            if !is_personal {
                outcome?;
            }
        }
        Ok(())
    }
}

/// Saves each file whose text `change` alters, while the destination's folder is `locked`. Fails
/// before saving any of them if one has changed since the change was planned.
fn save_changed_files(change: &FileChange, locked: &LockedFolder) -> Result<()> {
    let path = &change.path;
    if read_regular_file(path) != change.saved_bytes {
        return Err(FileChangedMeanwhile(path.clone()).into());
    }
    let other_files = unwritten_other_files(change)?;

    if change.changed_paths().contains(&path.as_path()) {
        locked.write(path, &change.after)?;
    }
    for other in other_files {
        locked.write(&other.path, &other.after)?;
    }
    Ok(())
}

/// Returns the files, other than its destination, that `change` edits and that still have their old
/// text. One that already has its new text, because another change wrote it, is left out. Fails if
/// a file has neither its old nor its new text.
fn unwritten_other_files(change: &FileChange) -> Result<Vec<&OtherFile>, FileChangedMeanwhile> {
    let mut unwritten = Vec::new();
    for other in &change.other_files {
        let saved = read_regular_file(&other.path).unwrap_or_default();
        if saved == other.before.as_bytes() {
            unwritten.push(other);
        } else if saved != other.after.as_bytes() {
            return Err(FileChangedMeanwhile(other.path.clone()));
        }
    }
    Ok(unwritten)
}

impl fmt::Display for FileChangedMeanwhile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = self.0.display();
        write!(
            f,
            "{file} changed while nodesmith was working on it, so nothing was written to it; try again"
        )
    }
}

impl std::error::Error for FileChangedMeanwhile {}
