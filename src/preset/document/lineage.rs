//! Records which file gave each value of a preset that builds on other files.

use super::{Document, Source};
use crate::finding::{Finding, KeyPath};
use crate::syntax::text;

/// A lineage says what a merged document was made of. It is empty for a preset with no bases.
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
    pub(in crate::preset) is_broken: bool,
}

/// A layer is one file of a merged preset: a base, or the preset itself.
#[derive(Debug)]
pub struct Layer {
    pub source: Source,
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
    pub fn is_layered(&self) -> bool {
        !self.layers.is_empty()
    }

    /// Says whether one of the bases could not be read.
    pub fn is_broken(&self) -> bool {
        self.is_broken
    }

    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    pub fn bases(&self) -> &[Layer] {
        self.layers.split_last().map_or(&[], |(_, bases)| bases)
    }

    /// Returns the preset's own document as it was before the merge, or `None` if there was no
    /// merge.
    pub fn own_document(&self) -> Option<&Document> {
        self.layers.last().map(|layer| &layer.document)
    }

    /// Returns the base that gave the value at `path`, and the path at which the value is written
    /// there. The base is `None` if the preset itself gave the value. A table to which several
    /// layers gave keys counts as the last one's.
    pub fn trace(&self, path: &KeyPath) -> (Option<&Layer>, KeyPath) {
        let enclosing = self
            .sources
            .iter()
            .rfind(|source| path.starts_with(&source.merged));
        let enclosed = self
            .sources
            .iter()
            .rfind(|source| source.merged.starts_with(path));

        if let Some(enclosing) = enclosing
            && enclosed.is_none_or(|enclosed| enclosed.layer <= enclosing.layer)
        {
            let rest = &path.segments()[enclosing.merged.segments().len()..];
            return (
                self.bases().get(enclosing.layer),
                enclosing.written.join(rest),
            );
        }

        let base = enclosed.and_then(|enclosed| self.bases().get(enclosed.layer));
        (base, path.clone())
    }

    /// Returns the file name of the base that gave the value at `path`, if a base gave it.
    pub fn base_of(&self, path: &KeyPath) -> Option<String> {
        let (base, _) = self.trace(path);
        Some(base?.source.origin.label())
    }

    /// Returns each file that gave a part of the value at `path`, in the order in which they apply.
    pub fn files_of(&self, path: &KeyPath) -> Vec<String> {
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

    /// Returns " from FILE", to put after the name of a value that a base gave. The text is empty
    /// for a value of the preset itself.
    pub fn origin_suffix(&self, path: &KeyPath) -> String {
        match self.base_of(path) {
            Some(file) => format!(" from {}", text::printable(&file)),
            None => String::new(),
        }
    }
}
