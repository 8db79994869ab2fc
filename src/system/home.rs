//! Where presets, themes, drafts and settings are kept.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use etcetera::BaseStrategy;

use super::files;

/// The folder in which nodesmith keeps its own files.
#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    /// Finds the folder for nodesmith's own presets and settings: `$NODESMITH_HOME`, or else
    /// `nodesmith` in the user's configuration folder.
    pub fn locate() -> Result<Self> {
        if let Some(folder) = std::env::var_os("NODESMITH_HOME").filter(|name| !name.is_empty()) {
            return Ok(Self::at(folder));
        }
        let folders = etcetera::choose_base_strategy()
            .context("cannot find your home folder; set NODESMITH_HOME to a folder for presets")?;
        Ok(Self::at(folders.config_dir().join("nodesmith")))
    }

    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self(folder.into())
    }

    pub fn settings_file(&self) -> PathBuf {
        self.file("settings.toml")
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn presets(&self) -> TomlFolder {
        TomlFolder(self.0.join("presets"))
    }

    pub fn themes(&self) -> TomlFolder {
        TomlFolder(self.0.join("themes"))
    }

    /// Returns the file that keeps the last preset that was exported without being saved.
    pub fn last_exported_preset_file(&self) -> PathBuf {
        self.settings_file().with_file_name("last-exported.toml")
    }

    pub fn drafts(&self) -> TomlFolder {
        TomlFolder(self.0.join("drafts"))
    }
}

/// A folder of TOML files, each known by its name.
pub struct TomlFolder(PathBuf);

impl TomlFolder {
    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// Returns the path of the TOML file called `name`. Refuses a name that could lead out of the
    /// folder.
    pub fn path(&self, name: &str) -> Result<PathBuf> {
        let is_valid = name.starts_with(char::is_alphanumeric)
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || "-_. ".contains(c));
        ensure!(
            is_valid,
            "`{name}` cannot be a name: start with a letter or digit, and use only letters, digits, spaces, `-`, `_` and `.`"
        );
        Ok(self.0.join(format!("{name}.toml")))
    }

    /// Returns the name and the path of each TOML file, sorted. A folder that does not exist yet is
    /// empty.
    pub fn list(&self) -> Vec<(String, PathBuf)> {
        let mut toml_files = Vec::new();
        for entry in files::entries_of(&self.0) {
            if let Some(file_name) = entry.file_name().to_str()
                && let Some(name) = file_name.strip_suffix(".toml")
            {
                toml_files.push((name.to_owned(), entry.path()));
            }
        }
        toml_files.sort();
        toml_files
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_preset_name_that_could_escape_the_folder_is_refused() {
        let presets = Home::at("home").presets();
        for name in ["", "..", "../x", "a/b", "a\\b", "/etc/x", "c:x"] {
            assert!(presets.path(name).is_err(), "{name}");
        }
        assert_eq!(
            presets.path("gpu-1.33").unwrap(),
            Path::new("home/presets/gpu-1.33.toml")
        );
    }
}
