//! Finds the files that a preset `extends`, and merges them into one document.
//!
//! [`BaseSearch`] reads the bases in the order in which they apply, and `merge` lays each over
//! those before it. `files` rewrites the relative paths in a layer for the preset's folder.
//! `overrides` goes the other way: it turns an edit of the merged document into an edit of the
//! preset's own file. `flat` writes the merged preset as one text that needs no other file.

mod files;
mod flat;
mod merge;
mod overrides;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml_edit::Item;

use super::document::{Layer, Lineage, Provenance};
use super::{Document, Key, PresetOrigin, PresetSource, UNSTATED_FORMAT};
use crate::finding::{Finding, KeyPath, Remedy, Rule, command_line_only, message, one_of};
use crate::syntax::source::SourceFile;
use crate::syntax::text;
use crate::system::files::FileReach;
use crate::system::files::{for_display, is_within_reach};
use merge::Merger;

/// One preset may build on at most this many files.
const MOST_BASES: usize = 64;

impl Document {
    /// Returns the preset merged with the base presets that it `extends`, with `unset` applied.
    /// Problems such as a missing base are recorded as findings in the result's `lineage`.
    pub fn merged(&self) -> Cow<'_, Self> {
        let needs_merging = [Key::Extends, Key::Unset]
            .iter()
            .any(|key| !self.listed_texts(*key).is_empty());
        let is_merged_already = self.lineage.is_layered();
        if !needs_merging || is_merged_already {
            return Cow::Borrowed(self);
        }

        Cow::Owned(self.merge_with_bases())
    }

    /// Reads the preset's bases, and merges them and then the preset itself into one document. Its
    /// `lineage` records which file set each value, and any problems.
    fn merge_with_bases(&self) -> Self {
        let mut search = BaseSearch::default();
        search.add_bases_of(self);
        let mut layers = search.layers;
        let mut findings = search.findings;
        let has_unreadable_base = !findings.is_empty();

        let mut merger = Merger::new(&self.origin);
        for (index, base) in layers.iter().enumerate() {
            merger.apply_base(index, &base.document);
        }
        // The result of the bases alone is kept, so that a later edit can be compared with it.
        let inherited = merger.document.clone();
        let own_layer_index = layers.len();
        merger.apply_preset(own_layer_index, self);
        layers.push(Layer {
            source: PresetSource {
                origin: self.origin.clone(),
                text: self.to_string(),
            },
            document: self.clone(),
        });

        // With a base missing, a warning that `unset` finds nothing to remove could be wrong.
        if has_unreadable_base {
            merger.findings.retain(Finding::is_error);
        }
        findings.extend(merger.findings);

        let mut document = merger.document;
        document.lineage = Arc::new(Lineage {
            layers,
            sources: merger.sources,
            inherited: Some(inherited),
            findings,
            has_unreadable_base,
        });
        document
    }

    /// Says whether this merged preset sets neither `os` nor `ami-mode`, and so is useful only as a
    /// base for other presets. Returns false if one of its own bases could not be read, because
    /// that base might set them.
    pub fn is_usable_only_as_a_base(&self) -> bool {
        !self.lineage.has_unreadable_base && !self.is_set(Key::Os) && !self.is_set(Key::AmiMode)
    }

    /// Says whether this merged preset exists only for others to inherit from, and describes no
    /// node group itself. That is so if it sets neither `os` nor `ami-mode`, or if other presets
    /// extend it (`is_extended`) and it names no file to export to.
    pub fn serves_only_as_a_base(&self, is_extended: bool) -> bool {
        self.is_usable_only_as_a_base() || (is_extended && !self.has_own_destination())
    }

    /// Says whether the preset's own file, not counting its bases, says where its export is
    /// written. Such a preset describes a real node group, even if other presets extend it.
    pub fn has_own_destination(&self) -> bool {
        let own_file = self.lineage.own_document().unwrap_or(self);
        // Several presets may update groups in one file, so the file (`export.into`) may be
        // inherited. Only the group's name (`export.group`) has to be the preset's own.
        own_file.is_set(Key::Output) || (own_file.is_set(Key::IntoGroup) && self.is_set(Key::Into))
    }

    fn is_set(&self, key: Key) -> bool {
        !self.field_text(key).is_empty()
    }

    /// Returns the non-empty strings in the list at `key`, which is `extends` or `unset`, each with
    /// its path, such as `extends[0]`. A single string counts as a list of one.
    fn listed_texts(&self, key: Key) -> Vec<(KeyPath, &str)> {
        let Some(item) = self.get(&key.path()) else {
            return Vec::new();
        };

        let mut texts = Vec::new();
        if let Some(text) = item.as_str() {
            texts.push((key.path(), text.trim()));
        } else if let Some(list) = item.as_array() {
            for (index, value) in list.iter().enumerate() {
                if let Some(text) = value.as_str() {
                    texts.push((key.path().index(index), text.trim()));
                }
            }
        }

        texts.retain(|(_, text)| !text.is_empty());
        texts
    }

    /// Returns an error for each of `extends` and `unset` that is not a list of strings.
    pub(super) fn extends_and_unset_type_errors(&self) -> Vec<(Key, Finding)> {
        let mut errors = Vec::new();
        for key in [Key::Extends, Key::Unset] {
            if self
                .get(&key.path())
                .is_none_or(is_string_or_list_of_strings)
            {
                continue;
            }

            let message = message![key, " must be a list of strings"];
            let help = Remedy::WriteAList {
                field: key.path(),
                example: key.field().example,
            };
            errors.push((key, Finding::error(Rule::InvalidValue, message).help(help)));
        }
        errors
    }

    /// Returns the version of the preset format that the document is in.
    fn format_version(&self) -> String {
        let stated = self.field_text(Key::Format);
        if stated.is_empty() {
            return UNSTATED_FORMAT.to_string();
        }
        stated
    }
}

/// Finds every base. One that is reached twice applies once, or its scripts would run twice.
#[derive(Default)]
struct BaseSearch {
    layers: Vec<Layer>,
    findings: Vec<Finding>,
    /// These are the files whose bases are being looked for. The preset itself is the first.
    extends_chain: Vec<ExtendingFile>,
    /// These are the canonical paths of the bases that were reached so far.
    visited: Vec<PathBuf>,
}

struct ExtendingFile {
    /// A preset that is not saved has no path.
    canonical_path: Option<PathBuf>,
    label: String,
}

impl BaseSearch {
    /// Adds every base that `document` extends, directly or not, to `self.layers`. A base that
    /// cannot be used is reported at the `extends` item that names it.
    fn add_bases_of(&mut self, document: &Document) {
        let file = document.origin.file.as_deref();
        self.extends_chain.push(ExtendingFile {
            canonical_path: file.and_then(|file| file.canonicalize().ok()),
            label: document.origin.label(),
        });
        let is_the_preset = self.extends_chain.len() == 1;

        for (path, typed) in document.listed_texts(Key::Extends) {
            let Err(mut finding) = self.add_base(document, typed) else {
                continue;
            };
            // A syntax error already points at a line of the base, so it is left as it is.
            if finding.place().is_none() {
                finding = if is_the_preset {
                    finding.at_key(&path)
                } else {
                    point_at_key_in_base(finding, &path, document)
                };
            }
            self.findings.push(finding);
        }

        self.extends_chain.pop();
    }

    /// Reads the file `typed`, which is one item of the `extends` list of `extending`, and adds it
    /// to `self.layers` after its own bases. A file that was already reached is skipped, or its
    /// scripts would run twice.
    fn add_base(&mut self, extending: &Document, typed: &str) -> Result<(), Finding> {
        let path = for_display(&extending.origin.resolve(typed));
        let canonical_path = path
            .canonicalize()
            .map_err(|error| missing_base(&path, typed, &error))?;
        self.check_for_cycle(&canonical_path)?;
        if self.visited.contains(&canonical_path) {
            return Ok(());
        }
        self.visited.push(canonical_path);

        let base = self.read_base(extending, typed, &path)?;
        self.add_bases_of(&base.document);
        self.layers.push(base);
        Ok(())
    }

    /// Fails if `base` is one of the files whose bases are being read, which means that it extends
    /// itself, directly or not.
    fn check_for_cycle(&self, base: &Path) -> Result<(), Finding> {
        let Some(start) = self
            .extends_chain
            .iter()
            .position(|file| file.canonical_path.as_deref() == Some(base))
        else {
            return Ok(());
        };

        let circle = &self.extends_chain[start..];
        let labels = circle.iter().chain(circle.first()).map(|file| &file.label);
        let message = format!(
            "these presets extend each other in a circle: {}",
            text::join(labels, " -> ")
        );
        Err(Finding::error(Rule::Conflict, message)
            .help(message!["remove one of these files from ", Key::Extends]))
    }

    /// Reads and parses the base preset at `path`. `typed` is that path as it is written in the
    /// `extends` list of `extending`.
    ///
    /// Fails if there are too many bases, or if the file is outside the repository, unreadable or
    /// in a different preset format.
    fn read_base(&self, extending: &Document, typed: &str, path: &Path) -> Result<Layer, Finding> {
        if self.visited.len() > MOST_BASES {
            let message =
                format!("the preset extends more than {MOST_BASES} files, which is the limit");
            return Err(Finding::error(Rule::UnreadableFile, message)
                .help("merge some of the base presets into one file"));
        }

        check_base_path(&extending.origin, typed, path)?;

        let mut source = PresetSource::read(path).map_err(|error| {
            Finding::error(Rule::UnreadableFile, format!("{error:#}"))
                .help("make the base preset's file readable, or extend another preset")
        })?;
        source.origin.reach = extending.origin.reach;
        let document = source.parse().map_err(|located| located.finding)?;

        check_same_format(extending, &document, path)?;
        Ok(Layer { source, document })
    }
}

/// Returns the error for a base preset that cannot be found. `typed` is the item of `extends`, and
/// `path` is the file that it resolves to.
fn missing_base(path: &Path, typed: &str, error: &std::io::Error) -> Finding {
    let help = if PresetSource::is_built_in(typed) {
        let command = format!(" with `nodesmith presets {typed} > base.toml`");
        message![
            "a preset can extend only a file, so save this built-in preset to a file first",
            command_line_only(command)
        ]
    } else {
        "correct the base preset's path; a relative path starts from the folder of the preset that lists the base"
            .into()
    };
    let message = format!(
        "the base preset {} cannot be read: {}",
        path.display(),
        error.kind()
    );
    Finding::error(Rule::UnreadableFile, message).help(help)
}

/// Fails if the base preset at `path` is not a file, or is in a place that the preset `extending`
/// may not read. `typed` is that path as it is written in `extends`.
fn check_base_path(extending: &PresetOrigin, typed: &str, path: &Path) -> Result<(), Finding> {
    if extending.reach == FileReach::Repository
        && !is_within_reach(Path::new(typed), extending.folder())
    {
        let message = format!(
            "the base preset {} is outside the preset's repository",
            path.display()
        );
        let help = one_of!["move the base into the repository", Remedy::AllowOutside];
        return Err(Finding::error(Rule::UnreadableFile, message).help(help));
    }
    if !path.is_file() {
        let message = format!("the base preset {} is not a file", path.display());
        return Err(Finding::error(Rule::UnreadableFile, message)
            .help("give the path of a preset's .toml file"));
    }

    Ok(())
}

/// Fails if the preset `extending` and its `base`, which was read from `path`, state different
/// formats.
fn check_same_format(extending: &Document, base: &Document, path: &Path) -> Result<(), Finding> {
    let format = extending.format_version();
    let base_format = base.format_version();
    if format != base_format {
        let message = format!(
            "this preset is in format {format} but its base {} is in format {base_format}, so their keys may not mean the same",
            path.display()
        );
        let help = message!["give the preset and all its bases the same ", Key::Format];
        return Err(Finding::error(Rule::Conflict, message).help(help));
    }
    Ok(())
}

/// Points the finding at the line of the key `path` in a base preset's file.
///
/// Most findings carry only a key of the merged preset, and get their line later. That does not
/// work for a base's `extends` and `unset`, which the merge drops.
fn point_at_key_in_base(finding: Finding, path: &KeyPath, base: &Document) -> Finding {
    let file = SourceFile::new(&base.origin.label(), text::unix_lines(&base.to_string()));
    finding.at_place(super::locate::place_of_key(&file, path))
}

fn is_string_or_list_of_strings(item: &Item) -> bool {
    match item.as_array() {
        Some(list) => list.iter().all(|value| value.is_str()),
        None => item.is_str(),
    }
}
