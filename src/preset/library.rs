//! Finds presets by path or name, and saves them.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::locate::{LocatedFinding, locate};
use super::{Document, Key, PresetOrigin, PresetSource};
use crate::syntax::spelling;
use crate::system::files::FileReach;
use crate::system::files::{self, Access};
use crate::system::home::Home;

macro_rules! built_in {
    ($($name:literal),+ $(,)?) => {
        &[$(($name, include_str!(concat!("../../presets/", $name, ".toml")))),+]
    };
}

/// Each entry is the name and the text of a preset that ships with nodesmith.
const BUILT_IN: &[(&str, &str)] = built_in![
    "al2023-managed",
    "al2023-enterprise",
    "al2023-gpu",
    "al2023-self-managed",
    "al2-managed",
    "bottlerocket-managed",
    "ubuntu-self-managed",
    "windows-managed",
    "windows-self-managed",
];

impl PresetSource {
    /// Loads the preset that the user named on the command line. `wanted` is a path if it has a `/`
    /// or ends in `.toml`. Otherwise it is the name of a saved preset or, if there is none, a
    /// built-in one.
    pub fn find(wanted: &str, home: &Home) -> Result<Self> {
        if is_path(wanted) {
            return Self::read(Path::new(wanted));
        }

        let saved = home.presets().list();
        if let Some((_, path)) = saved.iter().find(|(name, _)| name == wanted) {
            return Self::read(path);
        }
        if let Some(source) = Self::built_in().find(|source| source.origin.name == wanted) {
            return Ok(source);
        }

        let help = help_for_unknown_name(wanted, &saved);
        bail!("there is no preset named `{wanted}`; {help}")
    }

    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self {
            text: files::read_text(path)?,
            origin: PresetOrigin::of_file(path),
        })
    }

    pub fn is_built_in(name: &str) -> bool {
        Self::built_in().any(|source| source.origin.name == name)
    }

    pub fn built_in() -> impl Iterator<Item = Self> {
        BUILT_IN.iter().map(|(name, text)| Self {
            origin: PresetOrigin {
                name: (*name).to_owned(),
                ..PresetOrigin::default()
            },
            text: (*text).to_owned(),
        })
    }

    /// Parses the preset's TOML. A syntax error comes with its file and line.
    pub fn parse(&self) -> Result<Document, Box<LocatedFinding>> {
        Document::parse(&self.text, self.origin.clone()).map_err(|(finding, span)| {
            Box::new(LocatedFinding::in_text(
                finding,
                &self.origin.label(),
                &self.text,
                span,
            ))
        })
    }

    /// Parses the preset and merges it with its bases.
    pub fn merged(&self) -> Result<Document, Box<LocatedFinding>> {
        Ok(self.parse()?.merged().into_owned())
    }

    /// Returns a self-contained copy of the preset, with its bases and the files that it names
    /// inlined.
    pub fn self_contained_copy(&self) -> Result<Self, Vec<LocatedFinding>> {
        let document = self.merged().map_err(|fault| vec![*fault])?;
        let flat = document
            .self_contained_copy()
            .map_err(|faults| locate(&faults, self, &document.lineage, &[]))?;
        Ok(Self {
            origin: self.origin.clone(),
            text: flat.to_string().trim_start().to_owned(),
        })
    }
}

impl PresetOrigin {
    pub fn of_file(path: &Path) -> Self {
        let name = path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        Self {
            name,
            file: Some(path.to_owned()),
            reach: FileReach::Repository,
        }
    }

    /// Returns the name to use for the preset in messages: its file's path, or its name if it has
    /// no file.
    pub fn label(&self) -> String {
        self.file
            .as_ref()
            .map_or_else(|| self.name.clone(), |file| file.display().to_string())
    }

    /// Returns the folder of the preset's file, or `.` if the preset has no file.
    pub fn folder(&self) -> &Path {
        self.file
            .as_deref()
            .map_or(Path::new("."), files::folder_of)
    }

    /// Resolves a path that is written in the preset, relative to the preset's folder. For a preset
    /// that has no file, the path stays relative to the current folder.
    pub fn resolve(&self, file: &str) -> PathBuf {
        self.file
            .as_deref()
            .and_then(Path::parent)
            .unwrap_or(Path::new(""))
            .join(file)
    }
}

/// This is one row of the list of presets.
#[derive(Clone, Debug)]
pub struct ListedPreset {
    pub origin: PresetOrigin,
    pub os: String,
    pub mode: String,
    pub cluster: String,
    /// If the preset cannot be read, the description says so.
    pub description: String,
}

impl ListedPreset {
    pub fn of_file(path: &Path) -> Self {
        Self::new(PresetOrigin::of_file(path), PresetSource::read(path).ok())
    }

    pub fn of_source(source: PresetSource) -> Self {
        Self::new(source.origin.clone(), Some(source))
    }

    /// Summarises a preset. `source` is `None` if its file could not be read.
    fn new(origin: PresetOrigin, source: Option<PresetSource>) -> Self {
        let Some(document) = source.and_then(|source| source.merged().ok()) else {
            return Self {
                origin,
                os: String::new(),
                mode: String::new(),
                cluster: String::new(),
                description: "(this file cannot be read as a preset)".to_owned(),
            };
        };

        let on_one_line = |key| document.field_text(key).replace('\n', " ");
        Self {
            origin,
            os: on_one_line(Key::Os),
            mode: on_one_line(Key::AmiMode),
            cluster: on_one_line(Key::ClusterName),
            description: on_one_line(Key::Description),
        }
    }
}

/// Lists the saved presets, and then the built-in ones.
pub fn list(home: &Home) -> Vec<ListedPreset> {
    let mut presets = Vec::new();
    for (_, path) in home.presets().list() {
        presets.push(ListedPreset::of_file(&path));
    }
    presets.extend(PresetSource::built_in().map(ListedPreset::of_source));
    presets
}

/// Says whether a preset is named by its path, and not by its name among the saved presets.
pub fn is_path(wanted: &str) -> bool {
    wanted.contains(std::path::is_separator) || wanted.ends_with(".toml")
}

/// Returns the hint for a preset name that was not found. It suggests a file of that name in the
/// current folder, or else the closest name of a saved or built-in preset.
fn help_for_unknown_name(wanted: &str, saved: &[(String, PathBuf)]) -> String {
    for file in [wanted.to_owned(), format!("{wanted}.toml")] {
        if Path::new(&file).is_file() {
            return format!("to use the file of that name, write ./{file}");
        }
    }

    let saved_names = saved.iter().map(|(name, _)| name.as_str());
    let built_in_names = BUILT_IN.iter().map(|(name, _)| *name);
    spelling::did_you_mean(wanted, saved_names.chain(built_in_names))
        .unwrap_or_else(|| "`nodesmith presets` lists the presets".to_owned())
}

/// Returns the file to save a preset in. `wanted` is either a path, or a name in the user's folder
/// of saved presets.
pub fn path_for(wanted: &str, home: &Home) -> Result<PathBuf> {
    if is_path(wanted) {
        Ok(files::expand_typed_path(wanted))
    } else {
        home.presets().path(wanted)
    }
}

/// Saves the preset to `path`, records that as the document's file, and returns the text written.
pub fn save(document: &mut Document, path: &Path) -> Result<String> {
    let mut saved = document.clone();
    // Defaults are written out only in a new file, so that saving an existing one adds no line
    // that the operator did not ask for.
    if document.origin.file.as_deref() != Some(path) {
        saved.write_defaults();
    }
    saved.move_to(PresetOrigin {
        reach: document.origin.reach,
        ..PresetOrigin::of_file(path)
    });

    // The document changes only once the file has been written.
    let text = saved.to_string();
    files::write_with_folder(path, &text, Access::Usual)?;
    *document = saved;
    Ok(text)
}
