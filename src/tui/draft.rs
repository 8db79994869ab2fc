//! Unsaved work on disk, so that no way of ending the wizard loses it.

use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use sha2::{Digest as _, Sha256};

use crate::preset::{Document, Origin, Source};
use crate::system::files::{self, Access};
use crate::system::home::Home;

const OF_FILE: &str = "# Draft of the file ";
const OF_NAME: &str = "# Draft of ";
const BASED_ON: &str = "# Based on the text with the SHA-256 ";

pub struct Draft {
    pub source: Source,
    /// What its file held when the work began. A draft may lack that record.
    pub base: Option<Digest>,
}

/// Stands for a text, to notice later that a file no longer holds it.
#[derive(Clone, PartialEq, Eq)]
pub struct Digest(String);

impl Digest {
    pub fn of(text: &str) -> Self {
        Self(
            Sha256::digest(text)
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect(),
        )
    }

    pub fn of_file(path: &Path) -> Option<Self> {
        files::read_text(path).ok().map(|text| Self::of(&text))
    }
}

impl Draft {
    /// Whether its file is known to hold something else than the draft began with.
    pub fn is_overtaken(&self) -> bool {
        let now = self.source.origin.file.as_deref().and_then(Digest::of_file);
        self.base.is_some() && now.is_some() && self.base != now
    }
}

/// A path that no other wizard uses. Names sort by age.
pub fn new_path(home: &Home) -> PathBuf {
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_micros();
    home.drafts()
        .folder()
        .join(format!("{now}-{}.toml", std::process::id()))
}

/// The draft that was edited last comes first.
pub fn list(home: &Home) -> Vec<PathBuf> {
    let mut paths: Vec<_> = home
        .drafts()
        .list()
        .into_iter()
        .map(|(_, path)| path)
        .collect();
    paths.sort_by_cached_key(|path| path.metadata().and_then(|own| own.modified()).ok());
    paths.reverse();
    paths
}

/// Writes the preset under the lines from which [`read`] learns where it came from.
pub fn write(path: &Path, origin: &Origin, base: Option<&Digest>, preset: &str) -> Result<()> {
    let origin = match &origin.file {
        Some(file) => format!("{OF_FILE}{}", std::path::absolute(file)?.display()),
        None => format!("{OF_NAME}{}", origin.name),
    };
    let base = base
        .map(|Digest(digest)| format!("{BASED_ON}{digest}\n"))
        .unwrap_or_default();
    let text = format!("{}\n{base}{preset}", origin.replace('\n', " "));
    files::write_with_folder(path, &text, Access::Scratch)
}

pub fn read(path: &Path) -> Result<Draft> {
    let whole = files::read_text(path)?;
    let (first, rest) = whole.split_once('\n').unwrap_or_default();
    let origin = match (first.strip_prefix(OF_FILE), first.strip_prefix(OF_NAME)) {
        (Some(file), _) => Origin::of_file(Path::new(file)),
        (_, Some(name)) => Origin {
            name: name.to_owned(),
            ..Origin::default()
        },
        _ => {
            let source = Source {
                origin: Document::blank().origin,
                text: whole,
            };
            return Ok(Draft { source, base: None });
        }
    };
    let (base, text) = match rest
        .strip_prefix(BASED_ON)
        .and_then(|rest| rest.split_once('\n'))
    {
        Some((digest, text)) => (Some(Digest(digest.trim().to_owned())), text),
        None => (None, rest),
    };
    Ok(Draft {
        source: Source {
            origin,
            text: text.to_owned(),
        },
        base,
    })
}
