//! The stamp on a text that nodesmith wrote: which preset it came from, and a digest of it.
//!
//! The digest tells a hand edit from a change of the preset, which look the same in a diff.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::preset::Origin;
use crate::syntax::text;
use crate::system::files;
use crate::system::home::Home;

/// The digest guards against accidents and not against attacks, so a short one will do.
const DIGEST_BYTES: usize = 6;

/// Stands between the sentence that names the preset and the digest.
const BEFORE_THE_DIGEST: &str = " Digest: ";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// The preset's path, from the folder of the stamped file. A preset that is not in the same
    /// repository has only its name here.
    pub preset: String,
    /// An export that was printed and then saved has none.
    pub digest: Option<String>,
}

/// Who wrote the text that a write would replace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Author {
    /// The preset that is being written, and nobody has touched the text since.
    ThisPreset,
    /// The same preset, and then someone edited the text.
    HandEdit,
    OtherPreset(String),
    /// The text has no digest, so it may have been edited.
    NotKnown,
}

/// The words around the preset's path in a comment that carries a stamp.
pub struct Wording {
    pub before: &'static str,
    pub after: &'static str,
}

impl Stamp {
    /// The stamp for `content`, which the preset at `origin` writes into `file`.
    pub fn new(origin: &Origin, file: &Path, content: &str, home: Option<&Home>) -> Self {
        let preset = path_from(file, origin, home).unwrap_or_else(|| origin.name.clone());
        Self {
            preset: on_one_line(&preset),
            digest: Some(digest(content)),
        }
    }

    /// Reads the stamp in a comment, if the comment has this wording.
    pub fn read(comment: &str, wording: &Wording) -> Option<Self> {
        let (preset, rest) = comment
            .strip_prefix(wording.before)?
            .rsplit_once(wording.after)?;
        let digest = rest
            .strip_prefix(BEFORE_THE_DIGEST)
            .and_then(|rest| rest.split_whitespace().next())
            .map(str::to_owned);
        Some(Self {
            preset: preset.to_owned(),
            digest,
        })
    }

    pub fn comment(&self, wording: &Wording) -> String {
        let sentence = format!("{}{}{}", wording.before, self.preset, wording.after);
        match &self.digest {
            Some(digest) => format!("{sentence}{BEFORE_THE_DIGEST}{digest}"),
            None => sentence,
        }
    }

    /// The preset's file, unless the stamp has only its name. `file` is the stamped file.
    pub fn preset_file(&self, file: &Path) -> Option<PathBuf> {
        is_a_path(&self.preset).then(|| folder_behind_links(file).join(&self.preset))
    }

    /// Whether the stamp on `file` names the preset at `origin`.
    pub fn names(&self, origin: &Origin, file: &Path) -> bool {
        match (self.preset_file(file), &origin.file) {
            (Some(named), Some(preset)) => files::resolved(&named) == files::resolved(preset),
            (Some(_), None) => false,
            (None, _) => self.preset == on_one_line(&origin.name),
        }
    }

    pub fn fits(&self, content: &str) -> bool {
        self.digest.as_deref() == Some(&digest(content))
    }

    /// Who wrote `content`, which has this stamp in `file`, as the preset at `origin` sees it.
    pub fn author(&self, content: &str, origin: &Origin, file: &Path) -> Author {
        if !self.names(origin, file) {
            Author::OtherPreset(self.preset.clone())
        } else if self.digest.is_none() {
            Author::NotKnown
        } else if self.fits(content) {
            Author::ThisPreset
        } else {
            Author::HandEdit
        }
    }

    /// Whether this stamp stays on a text that the preset at `origin` renders too. It stays as long
    /// as it names another preset that is still there.
    pub fn stays(&self, origin: &Origin, file: &Path) -> bool {
        !self.names(origin, file) && self.preset_file(file).is_some_and(|preset| preset.exists())
    }
}

fn digest(content: &str) -> String {
    let hash = Sha256::digest(content.as_bytes());
    hash.iter()
        .take(DIGEST_BYTES)
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// The way from a file to the preset, if a colleague's checkout has the preset there too.
fn path_from(file: &Path, origin: &Origin, home: Option<&Home>) -> Option<String> {
    let preset = origin.file.as_deref()?;
    let folder = folder_behind_links(file);
    let way = files::relative(preset, &folder);

    let is_personal = home.is_some_and(|home| {
        files::resolved(home.presets().folder()) == files::resolved(origin.folder())
    });
    let is_shared = match files::repository_of(&folder) {
        Some(repository) => files::resolved(preset).starts_with(repository),
        None => !is_personal,
    };
    if !is_shared {
        return None;
    }

    let way = text::join(way.iter().map(|step| step.to_string_lossy()), "/");
    Some(if is_a_path(&way) {
        way
    } else {
        format!("./{way}")
    })
}

/// Several links may lead to one file, and its stamp has to mean the same through each.
fn folder_behind_links(file: &Path) -> PathBuf {
    files::folder_of(&files::resolved(file)).to_owned()
}

fn is_a_path(preset: &str) -> bool {
    preset.contains('/') || preset.ends_with(".toml")
}

fn on_one_line(words: &str) -> String {
    text::printable(words).replace(['\n', '\u{2028}', '\u{2029}'], " ")
}
