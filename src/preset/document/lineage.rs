//! Which file gave each value of a preset that builds on other files.

use super::{Document, Source};
use crate::finding::{Finding, KeyPath};
use crate::syntax::text;

/// What a merged document was made of. That of a preset with no bases is empty.
#[derive(Debug, Default)]
pub struct Lineage {
    /// In the order in which they apply, so the preset itself is the last.
    pub(in crate::preset) layers: Vec<Layer>,
    pub(in crate::preset) sources: Vec<Provenance>,
    /// What the bases give, before the preset unsets or adds anything.
    pub(in crate::preset) inherited: Option<Document>,
    pub(in crate::preset) findings: Vec<Finding>,
    /// A base could not be read, so values may be missing for no fault of the preset.
    pub(in crate::preset) is_broken: bool,
}

#[derive(Debug)]
pub struct Layer {
    pub source: Source,
    pub document: Document,
}

/// The value at `merged` is that of the layer at this position, which has it at `written`.
#[derive(Debug)]
pub struct Provenance {
    pub(in crate::preset) merged: KeyPath,
    pub(in crate::preset) layer: usize,
    pub(in crate::preset) written: KeyPath,
}

impl Lineage {
    pub fn is_layered(&self) -> bool {
        !self.layers.is_empty()
    }

    pub fn is_broken(&self) -> bool {
        self.is_broken
    }

    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    pub fn bases(&self) -> &[Layer] {
        self.layers.split_last().map_or(&[], |(_, bases)| bases)
    }

    /// The preset's own document, as it was before the merge.
    pub fn own(&self) -> Option<&Document> {
        self.layers.last().map(|layer| &layer.document)
    }

    /// The base that gave the value at `path`, if the preset itself did not, and where that layer has
    /// the value. A table that several have keys in is the last one's.
    pub fn trace(&self, path: &KeyPath) -> (Option<&Layer>, KeyPath) {
        let around = self
            .sources
            .iter()
            .rfind(|source| path.starts_with(&source.merged));
        let inside = || {
            self.sources
                .iter()
                .rfind(|source| source.merged.starts_with(path))
        };
        match (around, inside()) {
            (Some(around), inside) if inside.is_none_or(|source| source.layer <= around.layer) => {
                let rest = &path.segments()[around.merged.segments().len()..];
                (self.bases().get(around.layer), around.written.join(rest))
            }
            (_, Some(inside)) => (self.bases().get(inside.layer), path.clone()),
            _ => (None, path.clone()),
        }
    }

    /// The file of the base that gave the value at `path`.
    pub fn base_of(&self, path: &KeyPath) -> Option<String> {
        self.trace(path).0.map(|layer| layer.source.origin.label())
    }

    /// Each file that gave a part of the value at `path`, in their order.
    pub fn files_of(&self, path: &KeyPath) -> Vec<String> {
        let is_related = |source: &&Provenance| source.merged.starts_with(path);
        let mut layers: Vec<_> = self
            .sources
            .iter()
            .filter(is_related)
            .map(|source| source.layer)
            .collect();
        layers.sort_unstable();
        layers.dedup();
        layers
            .into_iter()
            .map(|position| self.layers[position].source.origin.label())
            .collect()
    }

    /// Words to put after a value's name, or none for a value of the preset itself.
    pub fn mention(&self, path: &KeyPath) -> String {
        let file = self
            .base_of(path)
            .map(|file| format!(" from {}", text::printable(&file)));
        file.unwrap_or_default()
    }
}
