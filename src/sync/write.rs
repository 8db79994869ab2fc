//! Saves the changes that were planned.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::record::{self, Records};
use super::stamp::Stamp;
use super::{FileChange, WriteOptions};
use crate::system::files::{self, LockedFolder};

/// The error for a file that someone else has written since the change to it was planned.
#[derive(Debug)]
pub struct Overtaken(PathBuf);

/// Writes files one after another, each whole or not at all. [`FileWriter::finish`] then notes the stamps
/// of those that cannot hold their own.
pub struct FileWriter {
    /// The presets name these files, so the team keeps them together.
    is_for_the_team: bool,
    records: Records,
    /// The stamps that are still to be noted, by the record that gets them.
    new_stamps: BTreeMap<PathBuf, Vec<(PathBuf, Stamp)>>,
    tidied_folders: HashSet<PathBuf>,
}

impl FileWriter {
    /// For files that their presets name. It makes any folder that is missing.
    pub fn for_the_team(options: &WriteOptions) -> Self {
        Self {
            is_for_the_team: true,
            ..Self::for_one_export(options)
        }
    }

    /// For a file that the operator has just named. It adds no other file to their repository.
    pub fn for_one_export(options: &WriteOptions) -> Self {
        Self {
            is_for_the_team: false,
            records: Records::new(options.home.as_ref()),
            new_stamps: BTreeMap::new(),
            tidied_folders: HashSet::new(),
        }
    }

    /// Writes one change, and finishes.
    pub fn write_only(mut self, change: &FileChange) -> Result<()> {
        self.write(change)?;
        self.finish()
    }

    /// The error is [`Overtaken`] if the file is no longer what the change was planned for.
    pub fn write(&mut self, change: &FileChange) -> Result<()> {
        let FileChange { path, .. } = change;
        let folder = files::folder_of(&files::resolved(path)).to_owned();
        let locked = if self.is_for_the_team {
            LockedFolder::create(&folder)?
        } else {
            LockedFolder::open(&folder)
        };
        if self.tidied_folders.insert(folder) {
            locked.remove_abandoned_files();
        }

        if change.is_stale() || change.only_gets_a_stamp() {
            let now = if path.is_file() {
                files::read(path).ok()
            } else {
                None
            };
            if now != change.saved {
                return Err(Overtaken(path.clone()).into());
            }
            locked.write(path, &change.after)?;
        }

        if let Some(stamp) = change.recorded_stamp.as_ref().filter(|_| path.is_file()) {
            self.note(path, stamp);
        }
        Ok(())
    }

    fn note(&mut self, file: &Path, stamp: &Stamp) {
        let shared = record::shared_record(file)
            .filter(|shared| self.is_for_the_team || self.records.stamp_in(shared, file).is_some());
        let Some(record) = shared.or(self.records.personal().map(Path::to_owned)) else {
            return;
        };

        if self.records.stamp_in(&record, file).as_ref() != Some(stamp) {
            self.new_stamps
                .entry(record)
                .or_default()
                .push((file.to_owned(), stamp.clone()));
        }
    }

    pub fn finish(self) -> Result<()> {
        for (record, stamps) in self.new_stamps {
            let outcome = record::update(&record, stamps);
            // A build machine may have no home to write to. The next write then asks for force,
            // which loses nothing.
            if Some(record.as_path()) != self.records.personal() {
                outcome?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Overtaken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = self.0.display();
        write!(
            f,
            "{file} changed while nodesmith was working on it, so it was left alone; try again"
        )
    }
}

impl std::error::Error for Overtaken {}
