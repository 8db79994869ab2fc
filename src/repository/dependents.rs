//! Finds the presets that a base reaches.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::adoption::folder_to_search_around;
use super::fleet::extended_files;
use super::{FoundPreset, RepositorySearch, SearchScope, glance};
use crate::preset::{Document, PresetSource};
use crate::system::files::{self, FileReach};

/// Returns each preset that describes a node group and extends `base`, directly or not, with its
/// bases merged in. The search covers the Git repository of `base`. Outside Git, it covers `folder`
/// if that contains `base`, and otherwise a folder around `base`.
pub fn presets_that_extend(base: &Path, folder: &Path, reach: FileReach) -> Result<Vec<Document>> {
    let resolved_base = files::resolved(base);
    let searched = folder_to_search(base, &resolved_base, folder);
    // A home folder is too large to search in full.
    let scope = if glance::holds_the_home_folder(&searched) {
        SearchScope::QuickSearch
    } else {
        SearchScope::Presets
    };
    let mut search = RepositorySearch::new(scope);
    search.hints.file_reach = reach;
    let presets = search.run(&[searched])?.presets;
    let extended = extended_files(&presets);

    let mut dependents = Vec::new();
    for preset in presets {
        if preset.base_paths().contains(&resolved_base)
            && let Ok(document) = preset.document
        {
            let path = document.origin.file.as_deref().map(files::resolved);
            let is_extended = path.is_some_and(|path| extended.contains(&path));
            if !document.serves_only_as_a_base(is_extended) {
                dependents.push(document);
            }
        }
    }
    Ok(dependents)
}

/// Returns the folder to search for the presets that extend `base`. That is `fallback` if `base`
/// lies inside it and in no Git repository, and otherwise the repository or folder around `base`.
fn folder_to_search(base: &Path, resolved_base: &Path, fallback: &Path) -> PathBuf {
    let is_outside_git = files::repository_of(resolved_base).is_none();
    if is_outside_git && resolved_base.starts_with(files::resolved(fallback)) {
        fallback.to_owned()
    } else {
        folder_to_search_around(base)
    }
}

impl FoundPreset {
    /// Makes a search result for a base preset that the search did not list, but that another
    /// preset extends.
    pub(super) fn of_base(source: &PresetSource) -> Self {
        Self {
            source: source.clone(),
            document: source.merged(),
            is_named_by_operator: false,
            findings: Vec::new(),
        }
    }

    /// Returns the resolved path of each preset that this one extends, directly or not.
    pub(super) fn base_paths(&self) -> Vec<PathBuf> {
        let Ok(document) = &self.document else {
            return Vec::new();
        };
        let bases = document.lineage.bases().iter();
        bases
            .filter_map(|base| base.source.origin.file.as_deref())
            .map(files::resolved)
            .collect()
    }
}
