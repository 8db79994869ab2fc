//! Drafts keep unsaved work on disk, so that no way of ending the wizard loses it.
//!
//! A draft is the preset's text under one or two comment lines. The first line says where the
//! preset came from, and the second holds the digest of the preset's file when the work began. The
//! draft of an edit in place has instead, in further comments, the group as it was before the edit.
//! The draft of a preset with no file names the folder in which the wizard ran.

use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use sha2::{Digest as _, Sha256};

use crate::finding::safe_to_show;
use crate::preset::{Document, Key, PresetOrigin, PresetSource};
use crate::system::files::{self, Access};
use crate::system::home::Home;

const FILE_PREFIX: &str = "# Draft of the file ";
const NAME_PREFIX: &str = "# Draft of ";
const DIGEST_PREFIX: &str = "# Based on the text with the SHA-256 ";
const FOLDER_PREFIX: &str = "# Started in the folder ";
const GROUP_PREFIX: &str = "# Before the edit: ";

pub struct Draft {
    pub source: PresetSource,
    /// This is the digest of the preset's file when the work began, if the draft recorded one.
    pub original_digest: Option<Digest>,
    /// For an edit in place, this is the group as it was read from its file.
    pub group_as_opened: Option<PresetSource>,
    /// For a preset with no file, this is the name of the folder in which the wizard ran.
    starting_folder_name: Option<String>,
}

/// The SHA-256 of a text, which is kept to notice later that a file no longer holds the text.
#[derive(Clone, PartialEq, Eq)]
pub struct Digest(String);

impl Digest {
    pub fn of_text(text: &str) -> Self {
        let bytes = Sha256::digest(text);
        Self(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
    }

    /// Returns the digest of the file's text, or `None` if the file cannot be read.
    pub fn of_file(path: &Path) -> Option<Self> {
        let text = files::read_text(path).ok()?;
        Some(Self::of_text(&text))
    }
}

impl Draft {
    /// Names the file that the draft is an edit of: the preset's file, or the Terraform or YAML
    /// file of a node group that was edited without a preset.
    pub fn describe_file(&self) -> String {
        let group = self
            .group_as_opened
            .as_ref()
            .and_then(|group| group.parse().ok());
        let file = match group {
            // A group that was edited without a preset records its file under the `into` key.
            Some(group) => Some(PathBuf::from(group.field_text(Key::Into))),
            None => self.source.origin.file.clone(),
        };
        match file {
            Some(file) => files::for_display(&files::shortest_path(&file))
                .display()
                .to_string(),
            None => match &self.starting_folder_name {
                Some(folder) => format!("no file yet, started in {folder}"),
                None => "a preset with no file".to_owned(),
            },
        }
    }

    /// Says whether the preset's file has changed since the draft was started. Returns false if
    /// that is unknown, because the draft has no digest or the file cannot be read.
    pub fn has_file_changed(&self) -> bool {
        let current_digest = self.source.origin.file.as_deref().and_then(Digest::of_file);
        match (&self.original_digest, &current_digest) {
            (Some(original), Some(current)) => original != current,
            _ => false,
        }
    }
}

/// Returns a path for a draft that no other wizard uses. The file names sort by age.
pub fn new_path(home: &Home) -> PathBuf {
    let microseconds = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_micros();
    let file_name = format!("{microseconds}-{}.toml", std::process::id());
    home.drafts().folder().join(file_name)
}

/// Returns the paths of all drafts. The draft that was edited last comes first.
pub fn list(home: &Home) -> Vec<PathBuf> {
    let drafts = home.drafts().list();
    let mut paths: Vec<_> = drafts.into_iter().map(|(_, path)| path).collect();
    paths.sort_by_cached_key(|path| modified_at(path));
    paths.reverse();
    paths
}

/// Returns the time at which the draft was last written, if the file system tells it.
fn modified_at(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

/// Says how long ago the draft was written, such as "5 min ago".
pub fn describe_age(draft_path: &Path) -> String {
    let age = modified_at(draft_path).and_then(|time| time.elapsed().ok());
    let minutes = age.unwrap_or_default().as_secs() / 60;
    let hours = minutes / 60;

    // Hours start at two hours, and days at two days, so that neither needs a singular.
    if minutes == 0 {
        "just now".to_owned()
    } else if hours < 2 {
        format!("{minutes} min ago")
    } else if hours < 48 {
        format!("{hours} hours ago")
    } else {
        format!("{} days ago", hours / 24)
    }
}

/// Writes a draft file at `path`: header comments that name the preset's source and the digest of
/// its file, and then `preset_text`. [`read`] parses this format.
///
/// If a node group is being edited directly in its own file, `group_before` is that group as it was
/// opened, and goes into the header too. Otherwise it is empty.
pub fn write(
    path: &Path,
    origin: &PresetOrigin,
    original_digest: Option<&Digest>,
    group_before: &str,
    preset_text: &str,
) -> Result<()> {
    let mut text = header_about_origin(origin, original_digest)?;
    for line in group_before.lines() {
        text += &format!("{GROUP_PREFIX}{line}\n");
    }
    text += preset_text;
    files::write_with_folder(path, &text, Access::OwnerOnlyUnflushed)
}

/// Returns a draft's first comment lines. They give the preset's file or name, any digest of that
/// file and, for a preset without a file, the name of the current folder.
fn header_about_origin(origin: &PresetOrigin, original_digest: Option<&Digest>) -> Result<String> {
    let origin_line = match &origin.file {
        Some(file) => format!("{FILE_PREFIX}{}", std::path::absolute(file)?.display()),
        None => format!("{NAME_PREFIX}{}", origin.name),
    };
    // A line break in a name would end the comment early.
    let origin_line = origin_line.replace('\n', " ");
    let digest_line = match original_digest {
        Some(Digest(digest)) => format!("{DIGEST_PREFIX}{digest}\n"),
        None => String::new(),
    };

    let mut text = format!("{origin_line}\n{digest_line}");
    if origin.file.is_none()
        && let Some(folder) = std::env::current_dir().unwrap_or_default().file_name()
    {
        text += &format!(
            "{FOLDER_PREFIX}{}\n",
            folder.to_string_lossy().replace('\n', " ")
        );
    }
    Ok(text)
}

/// Reads a draft file. A file without the `# Draft of …` header is treated as the text of a new
/// preset.
pub fn read(path: &Path) -> Result<Draft> {
    let whole_text = files::read_text(path)?;
    let (first_line, rest) = whole_text.split_once('\n').unwrap_or_default();
    let Some(origin) = parse_origin(first_line) else {
        return Ok(Draft {
            source: PresetSource {
                origin: Document::with_required_fields().origin,
                text: whole_text,
            },
            original_digest: None,
            group_as_opened: None,
            starting_folder_name: None,
        });
    };

    // The other header comments follow in this order, and each of them is optional.
    let (digest, rest) = split_off_line(DIGEST_PREFIX, rest);
    let original_digest = digest.map(|digest| Digest(digest.to_owned()));
    let (started_in, rest) = split_off_line(FOLDER_PREFIX, rest);
    let (group_text, preset_text) = split_off_group(rest);

    Ok(Draft {
        group_as_opened: (!group_text.is_empty()).then(|| PresetSource {
            origin: origin.clone(),
            text: group_text,
        }),
        source: PresetSource {
            origin,
            text: preset_text.to_owned(),
        },
        original_digest,
        starting_folder_name: started_in.map(safe_to_show),
    })
}

/// Splits off the lines at the top of `text` that start with [`GROUP_PREFIX`]. Returns those lines
/// without the prefix, and then the remaining text.
fn split_off_group(text: &str) -> (String, &str) {
    let mut group_text = String::new();
    let mut rest = text;
    while let Some(after_prefix) = rest.strip_prefix(GROUP_PREFIX)
        && let Some((line, below)) = after_prefix.split_once('\n')
    {
        group_text += &format!("{line}\n");
        rest = below;
    }
    (group_text, rest)
}

/// Parses a draft's first line, `# Draft of the file PATH` or `# Draft of NAME`, into the preset's
/// origin. Returns `None` for any other line.
fn parse_origin(line: &str) -> Option<PresetOrigin> {
    if let Some(file) = line.strip_prefix(FILE_PREFIX) {
        return Some(PresetOrigin::of_file(Path::new(file)));
    }
    let name = line.strip_prefix(NAME_PREFIX)?;
    Some(PresetOrigin {
        name: name.to_owned(),
        ..PresetOrigin::default()
    })
}

/// If the first line of `text` starts with `prefix`, returns the rest of that line, and the text
/// below it. Otherwise returns `None` and the whole `text`.
fn split_off_line<'a>(prefix: &str, text: &'a str) -> (Option<&'a str>, &'a str) {
    if let Some(after_prefix) = text.strip_prefix(prefix)
        && let Some((value, rest)) = after_prefix.split_once('\n')
    {
        return (Some(value.trim()), rest);
    }
    (None, text)
}
