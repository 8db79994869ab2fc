//! A stamp marks a text that nodesmith wrote. It names the preset, and holds a digest of the text.
//!
//! The digest tells a hand edit from a change of the preset, which look the same in a diff.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::preset::PresetOrigin;
use crate::syntax::text;
use crate::system::files;
use crate::system::home::Home;

/// The digest guards against accidents and not against attacks, so a short one will do.
const DIGEST_BYTES: usize = 6;

/// This text stands between the sentence that names the preset and the digest.
const BEFORE_THE_DIGEST: &str = " Digest: ";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// The preset's path is relative to the folder of the stamped file. A preset that is not in the
    /// same repository has only its name here.
    pub preset: String,
    /// An export that was printed and then saved by hand has no digest.
    pub digest: Option<String>,
}

/// Says who wrote the text that a write would replace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Author {
    /// The preset that is being written wrote the text, and nobody has edited it since.
    ThisPreset,
    /// The preset that is being written wrote the text, and then someone edited it.
    HandEdit,
    /// The preset with this path or name wrote the text.
    OtherPreset(String),
    /// The text has no digest, so it may have been edited.
    NotKnown,
}

/// The words around the preset's path in a comment that carries a stamp.
pub struct StampWording {
    pub before: &'static str,
    pub after: &'static str,
}

impl Stamp {
    /// Makes the stamp for `content`, which the preset at `origin` writes into `file`. It holds a
    /// checksum of the content, and the preset's relative path, or only its name if colleagues
    /// would not have that path.
    pub fn new(origin: &PresetOrigin, file: &Path, content: &str, home: Option<&Home>) -> Self {
        let preset =
            shared_path_to_preset(file, origin, home).unwrap_or_else(|| origin.name.clone());
        Self {
            preset: on_one_line(&preset),
            digest: Some(digest(content)),
        }
    }

    /// Parses the preset and the checksum from a comment such as `# The preset is web.toml. Digest:
    /// 0a1b2c3d4e5f`. `wording` is the text expected around the preset. Returns `None` if the
    /// comment does not have it.
    pub fn read(comment: &str, wording: &StampWording) -> Option<Self> {
        let (preset, rest) = comment
            .strip_prefix(wording.before)?
            .rsplit_once(wording.after)?;
        let digest = rest
            .strip_prefix(BEFORE_THE_DIGEST)
            .and_then(|words| words.split_whitespace().next());

        Some(Self {
            preset: preset.to_owned(),
            digest: digest.map(str::to_owned),
        })
    }

    /// Writes the stamp as a comment, which [`Stamp::read`] can read back.
    pub fn comment(&self, wording: &StampWording) -> String {
        let sentence = format!("{}{}{}", wording.before, self.preset, wording.after);
        match &self.digest {
            Some(digest) => format!("{sentence}{BEFORE_THE_DIGEST}{digest}"),
            None => sentence,
        }
    }

    /// Returns the path of the preset's file, or `None` if the stamp has only the preset's name.
    pub fn preset_file(&self, stamped_file: &Path) -> Option<PathBuf> {
        if !is_a_path(&self.preset) {
            return None;
        }
        Some(folder_behind_links(stamped_file).join(&self.preset))
    }

    /// Returns whether this stamp, which was found in `file`, refers to the preset at `origin`. A
    /// stamp with a path is compared by path, and any other by the preset's name.
    pub fn refers_to_preset(&self, origin: &PresetOrigin, file: &Path) -> bool {
        match (self.preset_file(file), &origin.file) {
            (Some(named), Some(preset)) => files::resolved(&named) == files::resolved(preset),
            (Some(_), None) => false,
            (None, _) => self.preset == on_one_line(&origin.name),
        }
    }

    /// Returns whether `content` matches the stamp's checksum, and so has not been edited.
    pub fn matches_content(&self, content: &str) -> bool {
        self.digest.as_deref() == Some(&digest(content))
    }

    /// Works out whether `content`, which carries this stamp in `file`, was written by the preset
    /// at `origin`, written by another preset, or edited by hand.
    pub fn author(&self, content: &str, origin: &PresetOrigin, file: &Path) -> Author {
        if !self.refers_to_preset(origin, file) {
            Author::OtherPreset(self.preset.clone())
        } else if self.digest.is_none() {
            Author::NotKnown
        } else if self.matches_content(content) {
            Author::ThisPreset
        } else {
            Author::HandEdit
        }
    }

    /// Returns whether this stamp, which was found in `file`, refers to an existing preset file
    /// other than the one at `origin`. Callers keep such a stamp if both presets render the same
    /// text.
    pub fn belongs_to_another_live_preset(&self, origin: &PresetOrigin, file: &Path) -> bool {
        !self.refers_to_preset(origin, file)
            && self.preset_file(file).is_some_and(|preset| preset.exists())
    }
}

/// Returns a short SHA-256 checksum of `content`, in hexadecimal.
fn digest(content: &str) -> String {
    let hash = Sha256::digest(content.as_bytes());
    hash.iter()
        .take(DIGEST_BYTES)
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// Returns the relative path from the folder of `file` to the preset at `origin`. Returns `None`
/// if a colleague's checkout would not have the preset at that path.
fn shared_path_to_preset(
    file: &Path,
    origin: &PresetOrigin,
    home: Option<&Home>,
) -> Option<String> {
    let preset = origin.file.as_deref()?;
    let folder = folder_behind_links(file);

    let is_personal = home.is_some_and(|home| {
        files::resolved(home.presets().folder()) == files::resolved(origin.folder())
    });
    // Outside a repository, any preset counts as shared, except the operator's saved ones.
    let is_shared = match files::repository_of(&folder) {
        Some(repository) => files::resolved(preset).starts_with(repository),
        None => !is_personal,
    };
    if !is_shared {
        return None;
    }

    // The path has forward slashes on every OS, and must not look like a bare name.
    let relative = files::relative(preset, &folder);
    let path = text::join(relative.iter().map(|part| part.to_string_lossy()), "/");
    if is_a_path(&path) {
        Some(path)
    } else {
        Some(format!("./{path}"))
    }
}

/// Returns the folder that really holds `file`. Several symbolic links may lead to one file, and
/// its stamp has to mean the same through each of them.
fn folder_behind_links(file: &Path) -> PathBuf {
    files::folder_of(&files::resolved(file)).to_owned()
}

/// Returns whether `preset` is a path, such as `../web.toml`, and not a bare name, such as `web`.
fn is_a_path(preset: &str) -> bool {
    preset.contains('/') || preset.ends_with(".toml")
}

/// Makes a text safe to put in a comment of one line. Control characters become visible symbols. A
/// newline, and Unicode's line and paragraph separators (U+2028 and U+2029), become spaces.
fn on_one_line(words: &str) -> String {
    text::printable(words).replace(['\n', '\u{2028}', '\u{2029}'], " ")
}
