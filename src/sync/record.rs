//! The stamps of files that cannot hold their own.
//!
//! Every byte of raw user data reaches the node, and a changed byte replaces nodes. So its stamp is
//! kept in a record: the one at the top of the repository, which the team shares, or else the
//! operator's own.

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

/// The entries of one record, by the path of each file from the record's folder.
type Entries = BTreeMap<String, RecordedStamp>;

#[derive(Deserialize, Serialize)]
struct RecordedStamp {
    preset: String,
    digest: String,
}

/// Reads each record once.
pub struct Records {
    personal: Option<PathBuf>,
    read: HashMap<PathBuf, Entries>,
}

impl Records {
    pub fn new(home: Option<&Home>) -> Self {
        Self {
            personal: home.map(|home| home.file(FILE_NAME)),
            read: HashMap::new(),
        }
    }

    /// The stamp of a file. If both records have one, that which fits `content` counts.
    pub fn stamp_of(&mut self, file: &Path, content: &str) -> Option<Stamp> {
        let records = [shared_record(file), self.personal.clone()];
        let mut stamps = Vec::new();
        for record in records.into_iter().flatten() {
            stamps.extend(self.stamp_in(&record, file));
        }
        stamps
            .iter()
            .find(|stamp| stamp.fits(content))
            .or(stamps.first())
            .cloned()
    }

    pub fn stamp_in(&mut self, record: &Path, file: &Path) -> Option<Stamp> {
        // A damaged record knows of no file, so nothing is overwritten on its word.
        let entries = self.read.entry(record.to_owned());
        let entries = entries.or_insert_with(|| read(record).unwrap_or_default());
        entries.get(&key_of(file, record)).map(RecordedStamp::stamp)
    }

    pub fn personal(&self) -> Option<&Path> {
        self.personal.as_deref()
    }
}

impl RecordedStamp {
    fn stamp(&self) -> Stamp {
        Stamp {
            preset: self.preset.clone(),
            digest: Some(self.digest.clone()),
        }
    }
}

/// The record of the repository that holds a file, whether or not it exists yet.
pub fn shared_record(file: &Path) -> Option<PathBuf> {
    Some(files::repository_of(files::folder_of(&files::resolved(file)))?.join(FILE_NAME))
}

/// Adds stamps to a record, and drops those of files that are gone.
pub fn update(record: &Path, stamps: Vec<(PathBuf, Stamp)>) -> Result<()> {
    let folder = files::folder_of(record);
    let locked = LockedFolder::create(folder)?;

    let mut entries = read(record)?;
    entries.retain(|file, _| folder.join(file).exists());
    for (file, Stamp { preset, digest }) in stamps {
        entries.insert(
            key_of(&file, record),
            RecordedStamp {
                preset,
                digest: digest.unwrap_or_default(),
            },
        );
    }

    locked.write(record, &format!("{HEADER}{}", toml::to_string(&entries)?))
}

fn read(record: &Path) -> Result<Entries> {
    if !record.exists() {
        return Ok(Entries::new());
    }
    toml::from_str(&files::read_text(record)?).with_context(|| {
        format!(
            "{} is damaged; delete it, and `nodesmith sync` writes it anew",
            record.display()
        )
    })
}

fn key_of(file: &Path, record: &Path) -> String {
    files::relative(file, files::folder_of(record))
        .to_string_lossy()
        .replace('\\', "/")
}
