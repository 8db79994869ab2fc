//! Records which file gave each value of a preset that builds on other files.

use super::{Document, PresetSource};
use crate::finding::{Finding, KeyPath};
use crate::syntax::text;

/// Records which files a merged preset was built from, and which file set each value. It is empty
/// for a preset that extends no other.
#[derive(Debug, Default)]
pub struct Lineage {
    /// The layers are in the order in which they apply, so the preset itself is the last.
    pub(in crate::preset) layers: Vec<Layer>,
    pub(in crate::preset) sources: Vec<Provenance>,
    /// This document holds what the bases give, before the preset unsets or adds anything.
    pub(in crate::preset) inherited: Option<Document>,
    pub(in crate::preset) findings: Vec<Finding>,
    /// This is set if a base could not be read, so values may be missing for no fault of the
    /// preset.
    pub(in crate::preset) has_unreadable_base: bool,
}

/// A layer is one file of a merged preset: a base, or the preset itself.
#[derive(Debug)]
pub struct Layer {
    pub source: PresetSource,
    pub document: Document,
}

/// A provenance says where one value of the merged document came from.
#[derive(Debug)]
pub struct Provenance {
    /// This is the value's path in the merged document.
    pub(in crate::preset) merged: KeyPath,
    /// This is the index of the layer that gave the value.
    pub(in crate::preset) layer: usize,
    /// This is the value's path in that layer.
    pub(in crate::preset) written: KeyPath,
}

impl Lineage {
    /// Says whether the document is the result of a merge, which `extends` or `unset` causes.
    pub fn is_layered(&self) -> bool {
        !self.layers.is_empty()
    }

    /// Says whether one of the base presets could not be read, so that the merged preset may lack
    /// values.
    pub fn has_unreadable_base(&self) -> bool {
        self.has_unreadable_base
    }

    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// Returns the files that the preset extends, directly or not, in the order in which they
    /// apply.
    pub fn bases(&self) -> &[Layer] {
        self.layers.split_last().map_or(&[], |(_, bases)| bases)
    }

    /// Returns the preset's own document as it was before the merge, or `None` if there was no
    /// merge.
    pub fn own_document(&self) -> Option<&Document> {
        self.layers.last().map(|layer| &layer.document)
    }

    /// Finds where the value at `path` in the merged preset was written. Returns the base preset
    /// that set it (`None` for the preset's own file), and the value's path in that file.
    ///
    /// The two paths can differ: a base's `commands.pre` becomes `commands.earlier.pre[0]` in the
    /// merge. A table with keys from several files is attributed to the last of them.
    pub fn where_written(&self, path: &KeyPath) -> (Option<&Layer>, KeyPath) {
        let enclosing = self.last_source_containing(path);
        let nested = self.last_source_inside(path);

        // The enclosing value decides, unless a later file has set something inside `path`.
        if let Some(enclosing) = enclosing
            && nested.is_none_or(|nested| nested.layer <= enclosing.layer)
        {
            let rest_of_path = &path.segments()[enclosing.merged.segments().len()..];
            // The preset's own file comes after all bases, so its index gives `None`.
            let base = self.bases().get(enclosing.layer);
            return (base, enclosing.written.join(rest_of_path));
        }

        let base = nested.and_then(|nested| self.bases().get(nested.layer));
        (base, path.clone())
    }

    /// Returns the record of the last merged value that is at `path` or contains it, as the list
    /// `bootstrap.taints` contains `bootstrap.taints[0]`.
    fn last_source_containing(&self, path: &KeyPath) -> Option<&Provenance> {
        self.sources
            .iter()
            .rfind(|source| path.starts_with(&source.merged))
    }

    /// Returns the record of the last merged value that is at `path` or inside it, as the label
    /// `bootstrap.labels.team` is inside `bootstrap.labels`.
    fn last_source_inside(&self, path: &KeyPath) -> Option<&Provenance> {
        self.sources
            .iter()
            .rfind(|source| source.merged.starts_with(path))
    }

    /// Returns the file of the base preset that set the value at `path`, such as
    /// `../shared/base.toml`, or `None` if the value is not inherited.
    pub fn base_path_that_set(&self, path: &KeyPath) -> Option<String> {
        let (base, _) = self.where_written(path);
        Some(base?.source.origin.label())
    }

    /// Returns the name of the base preset that set the value at `path`, without its folder:
    /// `base.toml` for `../shared/base.toml`. Returns `None` if the value is not inherited.
    pub fn base_file_name(&self, path: &KeyPath) -> Option<String> {
        let file = self.base_path_that_set(path)?;
        let name = file.rsplit(['/', '\\']).next().unwrap_or(&file);
        Some(name.to_owned())
    }

    /// Returns the name of each file that set any part of the value at `path`, in the order in
    /// which the files apply.
    pub fn names_of_files_that_set(&self, path: &KeyPath) -> Vec<String> {
        let mut layers: Vec<_> = self
            .sources
            .iter()
            .filter(|source| source.merged.starts_with(path))
            .map(|source| source.layer)
            .collect();
        layers.sort_unstable();
        layers.dedup();

        layers
            .into_iter()
            .map(|index| self.layers[index].source.origin.label())
            .collect()
    }

    /// Returns `" from base.toml"` if the value at `path` is inherited from that file, to follow
    /// the value's name in a message. Returns an empty string if the value is not inherited.
    pub fn origin_suffix(&self, path: &KeyPath) -> String {
        match self.base_path_that_set(path) {
            Some(file) => format!(" from {}", text::printable(&file)),
            None => String::new(),
        }
    }
}
