//! The one search of a folder, for `check`, `groups`, `sync` and the wizard. It returns plain data, and
//! prints nothing.
//!
//! `walk` lists the files, within the bounds of `glance` for someone who waits. `open` finds out what
//! each one is, on all `cores`, and keeps only a `row` for each group and the findings. Presets are
//! kept whole, since what they mean depends on each other: `judge` checks them, and `fleet` sorts them
//! by the file that they write, which `comparison` then holds against what they render.

mod comparison;
mod cores;
mod fleet;
mod glance;
mod judge;
mod open;
mod resemblance;
mod row;
#[cfg(test)]
mod tests;
mod walk;

pub use comparison::FleetComparison;
pub use fleet::{Fleet, KeptFile};
pub use judge::Checking;
pub use row::GroupRow;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result};

use crate::eks::Target;
use crate::preset::locate::Located;
use crate::preset::{Document, Source};
use crate::read::{Hints, Inputs, Reader};
use open::{GroupFile, OpenedFile};
use walk::ListedFile;

pub struct RepositorySearch {
    pub wanted: Wanted,
    pub hints: Hints,
    pub inputs: Inputs,
}

/// How much the search has to find out.
pub enum Wanted {
    /// The presets alone. A file that is named has to be one.
    Presets,
    /// The presets and the groups, as far as that can be done while someone waits.
    Glance,
    /// The presets and the groups, with the findings about what may keep a group off the list.
    Groups,
    /// All that, and every finding.
    Findings(Checking),
}

#[derive(Default)]
pub struct Repository {
    /// The presets and the files about nodes, in the order in which they were met.
    pub files: Vec<FoundFile>,
    pub groups: Vec<GroupRow>,
    pub findings: Vec<Located>,
    pub presets: Vec<FoundPreset>,
    /// The files that were opened or listed, and are none of those.
    pub other_files: Vec<PathBuf>,
    /// Why each file that had to be read could not be.
    pub errors: Vec<Error>,
    /// A bound kept a glance from a file or a folder.
    pub is_cut: bool,
}

pub struct FoundFile {
    pub path: PathBuf,
    pub holds: Holding,
}

pub enum Holding {
    /// The preset at this position of [`Repository::presets`].
    Preset(usize),
    /// Groups of this tool, of which at least one could be imported.
    Groups { tool: Target, count: usize },
    /// Nothing that could be opened.
    Nothing,
}

pub struct FoundPreset {
    pub source: Source,
    /// With its bases merged in, unless it does not parse.
    pub document: Result<Document, Box<Located>>,
    /// The operator named this file, and not only its folder.
    pub is_named: bool,
}

impl RepositorySearch {
    pub fn new(wanted: Wanted) -> Self {
        Self {
            wanted,
            hints: Hints::default(),
            inputs: Inputs::default(),
        }
    }

    /// Each path is a file, a folder to search, or `-` for standard input.
    pub fn run(&self, paths: &[PathBuf]) -> Result<Repository> {
        let mut repository = Repository::default();
        let entries = self.list(paths, &mut repository.is_cut);

        // Each core takes a run of neighbours, since the files of a Terraform root share their work.
        let opened = cores::each(&entries, |entries| {
            let mut reader = Reader::new(self.hints).with_inputs(self.inputs.clone());
            entries
                .iter()
                .map(|entry| self.open(&mut reader, entry))
                .collect()
        })?;

        // A template, a module or a base is judged as its caller fills it in, and not alone.
        let included: HashSet<_> = opened.iter().flat_map(OpenedFile::included_files).collect();
        let stands_alone: Vec<_> = opened
            .iter()
            .map(|file| file.stands_alone(&included))
            .collect();
        let mut verdicts = self.judge_presets(&opened, &stands_alone)?;

        for (position, (entry, file)) in entries.iter().zip(opened).enumerate() {
            repository
                .findings
                .extend(verdicts.remove(&position).unwrap_or_default());
            repository.add(entry.path(), file, stands_alone[position]);
        }
        Ok(repository)
    }

    fn list(&self, paths: &[PathBuf], is_cut: &mut bool) -> Vec<ListedFile> {
        let mut entries = Vec::new();
        for path in paths {
            if !path.is_dir() {
                entries.push(ListedFile::Named(path.clone()));
            } else if matches!(self.wanted, Wanted::Glance) {
                let glance = glance::list(path);
                *is_cut |= glance.is_cut;
                entries.extend(glance.entries);
            } else {
                entries.extend(walk::list(path, self.hints.reach));
            }
        }
        entries
    }
}

impl Repository {
    fn add(&mut self, path: &Path, file: OpenedFile, stands_alone: bool) {
        let holds = match file {
            OpenedFile::Preset(preset) => self.add_preset(*preset, stands_alone),
            OpenedFile::Groups(file) => {
                let GroupFile {
                    rows,
                    findings,
                    holds,
                    ..
                } = *file;
                if stands_alone {
                    self.groups.extend(rows);
                    self.findings.extend(findings);
                }
                holds
            }
            OpenedFile::Other => return self.other_files.push(path.to_owned()),
            OpenedFile::Failed(error) => return self.errors.push(error),
        };
        self.files.push(FoundFile {
            path: path.to_owned(),
            holds,
        });
    }

    fn add_preset(&mut self, preset: FoundPreset, stands_alone: bool) -> Holding {
        let name = preset.source.origin.label();
        match &preset.document {
            Err(fault) => {
                self.groups.push(GroupRow::of_broken_preset(&name));
                self.findings.push(Located::clone(fault));
            }
            Ok(document) if stands_alone && !document.is_only_a_base() => {
                self.groups.push(GroupRow::of_preset(document, &name));
            }
            Ok(_) => {}
        }
        self.presets.push(preset);
        Holding::Preset(self.presets.len() - 1)
    }
}
