//! Finds the files that a preset `extends`, and merges them into one document.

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
use super::{Document, Key, Origin, Source, UNSTATED_FORMAT};
use crate::finding::{Finding, KeyPath, Remedy, Rule, command_line_only, message, one_of};
use crate::syntax::source::SourceFile;
use crate::syntax::text;
use crate::system::files::FileReach;
use crate::system::files::{direct, is_within_reach};
use merge::Merger;

/// How many files one preset may build on.
const MOST_BASES: usize = 64;

impl Document {
    /// The preset with its bases below it. What is wrong with those is among its lineage's findings.
    pub fn merged(&self) -> Cow<'_, Self> {
        let is_layered = [Key::Extends, Key::Unset]
            .iter()
            .any(|key| !self.paths(*key).is_empty());
        if !is_layered || self.lineage.is_layered() {
            return Cow::Borrowed(self);
        }
        let mut search = BaseSearch::default();
        search.add_bases_of(self);
        let BaseSearch {
            mut layers,
            findings,
            ..
        } = search;
        let source = Source {
            origin: self.origin.clone(),
            text: self.to_string(),
        };
        layers.push(Layer {
            source,
            document: self.clone(),
        });

        let (mut merger, mut inherited) = (Merger::new(&self.origin), None);
        for (position, layer) in layers.iter().enumerate() {
            inherited = (position + 1 == layers.len()).then(|| merger.document.clone());
            merger.apply(position, layer, inherited.is_some());
        }
        let Merger {
            mut document,
            sources,
            findings: of_merging,
        } = merger;
        let is_broken = !findings.is_empty();
        let of_merging = of_merging
            .into_iter()
            .filter(|own| own.is_error() || !is_broken);
        let findings = findings.into_iter().chain(of_merging).collect();
        document.lineage = Arc::new(Lineage {
            layers,
            sources,
            inherited,
            findings,
            is_broken,
        });
        Cow::Owned(document)
    }

    /// Whether this merged document can only serve other presets.
    pub fn is_only_a_base(&self) -> bool {
        !self.lineage.is_broken
            && [Key::Os, Key::AmiMode]
                .iter()
                .all(|key| self.text(*key).is_empty())
    }

    /// Whether it says by itself where one group is kept, and so is more than a base for others.
    pub fn has_own_destination(&self) -> bool {
        let own = self.lineage.own().unwrap_or(self);
        let is_set = |document: &Self, key: Key| !document.text(key).is_empty();
        is_set(own, Key::Output) || (is_set(own, Key::IntoGroup) && is_set(self, Key::Into))
    }

    /// The items of `extends` or `unset`, each with its own path.
    fn paths(&self, key: Key) -> Vec<(KeyPath, &str)> {
        let item = self.get(&key.path());
        let listed = item
            .and_then(Item::as_array)
            .into_iter()
            .flatten()
            .enumerate();
        let listed =
            listed.filter_map(|(index, own)| Some((key.path().index(index), own.as_str()?)));
        let alone = item.and_then(Item::as_str).map(|typed| (key.path(), typed));
        let all = listed
            .chain(alone)
            .map(|(path, typed)| (path, typed.trim()));
        all.filter(|(_, typed)| !typed.is_empty()).collect()
    }

    /// What is wrong with `extends` and `unset`, if either is no list of texts.
    pub(super) fn misshapen_lists(&self) -> impl Iterator<Item = (Key, Finding)> {
        let is_text = |item: &Item| {
            item.is_str()
                || item
                    .as_array()
                    .is_some_and(|all| all.iter().all(|own| own.is_str()))
        };
        let keys = [Key::Extends, Key::Unset].into_iter();
        keys.filter(move |key| !self.get(&key.path()).is_none_or(is_text))
            .map(|key| {
                let help = Remedy::WriteAList {
                    field: key.path(),
                    example: key.field().example,
                };
                let message = message![key, " is a list of texts"];
                (key, Finding::error(Rule::InvalidValue, message).help(help))
            })
    }

    fn format(&self) -> String {
        Some(self.text(Key::Format))
            .filter(|stated| !stated.is_empty())
            .unwrap_or_else(|| UNSTATED_FORMAT.to_string())
    }
}

/// Finds every base. One that is reached twice applies once, or its scripts would run twice.
#[derive(Default)]
struct BaseSearch {
    layers: Vec<Layer>,
    findings: Vec<Finding>,
    /// The files whose bases are being looked for, the preset first.
    trail: Vec<(Option<PathBuf>, String)>,
    met: Vec<PathBuf>,
}

impl BaseSearch {
    fn add_bases_of(&mut self, document: &Document) {
        let origin = &document.origin;
        let identity = origin
            .file
            .as_deref()
            .and_then(|file| file.canonicalize().ok());
        self.trail.push((identity, origin.label()));
        let is_the_preset = self.trail.len() == 1;
        for (path, typed) in document.paths(Key::Extends) {
            if let Err(finding) = self.add(document, typed) {
                let is_placed = finding.place().is_some();
                self.findings.push(match is_placed {
                    true => finding,
                    false => placed(finding, &path, document, is_the_preset),
                });
            }
        }
        self.trail.pop();
    }

    fn add(&mut self, extending: &Document, typed: &str) -> Result<(), Finding> {
        let path = &direct(&extending.origin.resolve(typed));
        let identity = path
            .canonicalize()
            .map_err(|error| missing(path, typed, &error))?;
        let start = self
            .trail
            .iter()
            .position(|(own, _)| own.as_ref() == Some(&identity));
        if let Some(circle) = start.map(|start| &self.trail[start..]) {
            let names = circle.iter().chain(circle.first()).map(|(_, name)| name);
            let message = format!(
                "the files extend each other in a circle: {}",
                text::join(names, " -> ")
            );
            return Err(Finding::error(Rule::Conflict, message).help("take one of them out"));
        }
        if self.met.contains(&identity) {
            return Ok(());
        }
        self.met.push(identity);
        let base = self.open(extending, typed, path)?;
        self.add_bases_of(&base.document);
        self.layers.push(base);
        Ok(())
    }

    fn open(&self, extending: &Document, typed: &str, path: &Path) -> Result<Layer, Finding> {
        let Origin { reach, .. } = extending.origin;
        let fault = |message: String| Finding::error(Rule::UnreadableFile, message);
        if self.met.len() > MOST_BASES {
            let message = format!("the preset builds on more than the limit of {MOST_BASES} files");
            return Err(fault(message).help("join some of them"));
        }
        if reach == FileReach::Repository
            && !is_within_reach(Path::new(typed), extending.origin.folder())
        {
            let message = format!(
                "the base {} is outside the preset's repository",
                path.display()
            );
            return Err(fault(message).help(one_of!["move it there", Remedy::AllowOutside]));
        }
        if !path.is_file() {
            return Err(
                fault(format!("{} is not a file", path.display())).help("name a preset's file")
            );
        }
        let mut source = Source::read(path)
            .map_err(|error| fault(format!("{error:#}")).help("mend that, or name another file"))?;
        source.origin.reach = reach;
        let document = source.parse().map_err(|located| located.finding)?;
        let (own, other) = (extending.format(), document.format());
        if own != other {
            let message = format!(
                "this file is in format {own} and {} in format {other}, and their keys may not mean the same",
                path.display()
            );
            let help = message!["give every layer the same ", Key::Format];
            return Err(Finding::error(Rule::Conflict, message).help(help));
        }
        Ok(Layer { source, document })
    }
}

fn missing(path: &Path, typed: &str, error: &std::io::Error) -> Finding {
    let help = if Source::is_built_in(typed) {
        let command = format!(" with `nodesmith presets {typed} > base.toml`");
        message![
            "a base is a file: save this one",
            command_line_only(command)
        ]
    } else {
        "the path is relative to the file that holds it".into()
    };
    let message = format!(
        "the base {} cannot be read: {}",
        path.display(),
        error.kind()
    );
    Finding::error(Rule::UnreadableFile, message).help(help)
}

/// `extends` and `unset` of a base are not in the merged preset, so a finding about them has no key.
fn placed(finding: Finding, path: &KeyPath, document: &Document, is_the_preset: bool) -> Finding {
    if is_the_preset {
        return finding.at_key(path);
    }
    let file = SourceFile::new(
        &document.origin.label(),
        text::unix_lines(&document.to_string()),
    );
    finding.at_place(super::locate::place_of_key(&file, path))
}
