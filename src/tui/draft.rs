//! Unsaved work on disk, so that no way of ending the wizard loses it.

use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;

use crate::preset::{Document, Origin, Source};
use crate::system::files::{self, Access};
use crate::system::home::Home;

const OF_FILE: &str = "# Draft of the file ";
const OF_NAME: &str = "# Draft of ";

/// A path that no other wizard uses. Names sort by age.
pub fn new_path(home: &Home) -> PathBuf {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
    home.drafts().folder().join(format!("{now}-{}.toml", std::process::id()))
}

/// Lists the drafts, the newest first.
pub fn list(home: &Home) -> Vec<PathBuf> {
    home.drafts().list().into_iter().rev().map(|(_, path)| path).collect()
}

/// Writes the preset under a line from which [`read`] learns where it came from.
pub fn write(path: &Path, origin: &Origin, preset: &str) -> Result<()> {
    let origin = match &origin.file {
        Some(file) => format!("{OF_FILE}{}", std::path::absolute(file)?.display()),
        None => format!("{OF_NAME}{}", origin.name),
    };
    let text = format!("{}\n{preset}", origin.replace('\n', " "));
    files::write_with_folder(path, &text, Access::Scratch)
}

pub fn read(path: &Path) -> Result<Source> {
    let whole = files::read_text(path)?;
    let (first, rest) = whole.split_once('\n').unwrap_or_default();
    let origin = match (first.strip_prefix(OF_FILE), first.strip_prefix(OF_NAME)) {
        (Some(file), _) => Origin::of_file(Path::new(file)),
        (_, Some(name)) => Origin { name: name.to_owned(), ..Origin::default() },
        _ => return Ok(Source { origin: Document::blank().origin, text: whole }),
    };
    Ok(Source { origin, text: rest.to_owned() })
}
