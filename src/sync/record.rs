//! Keeps the stamps of files that cannot hold a stamp themselves.
//!
//! Every byte of raw user data reaches the node, and a changed byte replaces nodes. So the stamp of
//! such a file is kept in a record, which is a lock file. The shared record lies at the top of the
//! repository, and the personal record lies in the operator's home.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::stamp::Stamp;
use crate::system::files::{self, LockedFolder};
use crate::system::home::Home;

const FILE_NAME: &str = ".nodesmith.lock";

const HEADER: &str = "\
# nodesmith notes here what it wrote into files of raw user data, so that it can tell a hand edit
# from a change of the preset. Commit this file with them.

";

/// A record's entries are keyed by the path of each file, relative to the record's folder.
type Entries = BTreeMap<String, RecordedStamp>;

#[derive(Deserialize, Serialize)]
struct RecordedStamp {
    preset: String,
    digest: String,
}

/// Looks stamps up in the records, and reads each record from the disk only once.
pub struct LockFiles {
    personal_lock_file: Option<PathBuf>,
    cache: HashMap<PathBuf, Entries>,
}

impl LockFiles {
    /// Starts with an empty cache. The operator's personal `.nodesmith.lock` is in `home`, if any.
    pub fn new(home: Option<&Home>) -> Self {
        Self {
            personal_lock_file: home.map(|home| home.file(FILE_NAME)),
            cache: HashMap::new(),
        }
    }

    /// Looks up the stamp (preset and checksum) of `file` in the repository's and the operator's
    /// `.nodesmith.lock`. If both have one, the stamp whose checksum matches `content` wins, and
    /// otherwise the repository's does.
    pub fn stamp_of(&mut self, file: &Path, content: &str) -> Option<Stamp> {
        let records = [repository_lock_file(file), self.personal_lock_file.clone()];
        let mut stamps = Vec::new();
        for record in records.into_iter().flatten() {
            stamps.extend(self.stamp_in(&record, file));
        }

        let fitting_stamp = stamps.iter().find(|stamp| stamp.matches_content(content));
        fitting_stamp.or(stamps.first()).cloned()
    }

    /// Looks up the stamp (preset and checksum) of `file` in the lock file at `record`.
    pub fn stamp_in(&mut self, record: &Path, file: &Path) -> Option<Stamp> {
        // A damaged record counts as empty, so it never permits overwriting a file.
        let entries = self
            .cache
            .entry(record.to_owned())
            .or_insert_with(|| read_entries(record).unwrap_or_default());
        entries
            .get(&entry_key(file, record))
            .map(RecordedStamp::to_stamp)
    }

    /// Returns the path of the `.nodesmith.lock` in the operator's home, if they have a home
    /// folder.
    pub fn personal_lock_file(&self) -> Option<&Path> {
        self.personal_lock_file.as_deref()
    }
}

impl RecordedStamp {
    fn to_stamp(&self) -> Stamp {
        Stamp {
            preset: self.preset.clone(),
            digest: Some(self.digest.clone()),
        }
    }
}

/// Returns the path of `.nodesmith.lock` at the top of the repository that holds `file`, whether or
/// not it exists yet. Returns `None` for a file outside any repository.
pub fn repository_lock_file(file: &Path) -> Option<PathBuf> {
    let file = files::resolved(file);
    let repository = files::repository_of(files::folder_of(&file))?;
    Some(repository.join(FILE_NAME))
}

/// Saves each file's stamp (preset and checksum) in the lock file at `record`, and drops the
/// entries of files that no longer exist.
pub fn update(record: &Path, stamps: Vec<(PathBuf, Stamp)>) -> Result<()> {
    let folder = files::folder_of(record);
    let locked = LockedFolder::create(folder)?;

    let mut entries = read_entries(record)?;
    entries.retain(|file, _| folder.join(file).exists());
    for (file, stamp) in stamps {
        let entry = RecordedStamp {
            preset: stamp.preset,
            digest: stamp.digest.unwrap_or_default(),
        };
        entries.insert(entry_key(&file, record), entry);
    }

    locked.write(record, &format!("{HEADER}{}", toml::to_string(&entries)?))
}

/// Parses the lock file at `record`. A missing file has no entries.
fn read_entries(record: &Path) -> Result<Entries> {
    if !record.exists() {
        return Ok(Entries::new());
    }
    toml::from_str(&files::read_text(record)?).with_context(|| {
        format!(
            "{} is damaged; delete it, then run `nodesmith sync` to create it again",
            record.display()
        )
    })
}

/// Returns the key for `file` in the lock file at `record`: its relative path, with forward
/// slashes.
fn entry_key(file: &Path, record: &Path) -> String {
    files::relative(file, files::folder_of(record))
        .to_string_lossy()
        .replace('\\', "/")
}
