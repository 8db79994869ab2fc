//! Unsaved work on disk, so that no way of ending the wizard loses it.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Result, anyhow};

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

/// Writes on a thread of its own, so that a slow disk does not hold up the typing.
#[derive(Default)]
pub struct BackgroundWriter(Option<(Sender<String>, JoinHandle<Result<()>>)>);

impl BackgroundWriter {
    /// An error may be that of an earlier write.
    pub fn write(&mut self, path: &Path, text: String) -> Result<()> {
        let (texts, _) = self.0.get_or_insert_with(|| {
            let ((sender, texts), path) = (mpsc::channel::<String>(), path.to_owned());
            let write_newest = move || {
                texts.iter().try_for_each(|text| {
                    let newest = texts.try_iter().last().unwrap_or(text);
                    files::write_with_folder(&path, &newest, Access::Scratch)
                })
            };
            (sender, thread::spawn(write_newest))
        });
        texts.send(text).or_else(|_| self.finish())
    }

    /// Waits until all is written.
    pub fn finish(&mut self) -> Result<()> {
        let Some((texts, thread)) = self.0.take() else { return Ok(()) };
        drop(texts);
        thread.join().unwrap_or_else(|_| Err(anyhow!("the draft could not be written")))
    }
}

impl Drop for BackgroundWriter {
    /// Finishes the last write, even during a panic.
    fn drop(&mut self) {
        let _ = self.finish();
    }
}

/// The preset, under a line from which [`read`] learns where it came from.
pub fn text(origin: &Origin, preset: &str) -> Result<String> {
    let origin = match &origin.file {
        Some(file) => format!("{OF_FILE}{}", std::path::absolute(file)?.display()),
        None => format!("{OF_NAME}{}", origin.name),
    };
    Ok(format!("{}\n{preset}", origin.replace('\n', " ")))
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
