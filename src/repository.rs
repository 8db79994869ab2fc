//! Searches a folder, for `check`, `groups`, `sync` and the wizard. It returns plain data, and
//! prints nothing.
//!
//! 1. `walk` lists the files. For the wizard, where someone waits, `glance` lists only the nearest.
//! 2. `open` finds out what each file is, on all `cores`. `resemblance` tells a preset from other
//!    TOML. Of a file with groups, only the findings and a `row` for each group are kept.
//!    `orphans` then sets aside the templates that nothing reads.
//! 3. Presets are kept whole, since what they mean depends on each other. `judge` checks them.
//! 4. For `sync`, `fleet` sorts the presets by the file that they write, and `comparison` compares
//!    each of those files with what its presets render.
//! 5. For `import`, `adoption` turns the groups into presets.
//! 6. For `migrate`, `migration` plans the move of the groups to another OS, in their own files.
//! 7. For the wizard's home screen, `inventory` gives each group and preset a row with its own
//!    findings, and `standing` says what a sync would do to it. `dependents` finds the presets that
//!    a base reaches.

mod adoption;
mod comparison;
mod cores;
mod dependents;
mod fleet;
mod glance;
mod inventory;
mod judge;
mod migration;
mod open;
mod orphans;
mod resemblance;
mod row;
mod standing;
#[cfg(test)]
mod tests;
mod walk;

pub use adoption::{
    AdoptionResult, AdoptionRow, FoundGroup, GroupImporter, GroupRequest, NewPreset,
};
pub use comparison::SyncComparison;
pub use dependents::presets_that_extend;
pub use fleet::{DestinationFile, PresetsByDestination};
pub use inventory::{Inventory, InventoryRequest, InventoryRow, RowKind};
pub use judge::CheckOptions;
pub use migration::{Migration, MigrationRow};
pub use row::{GroupRow, RowSource};
pub use standing::{SyncStatus, SyncSummary};

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Error, Result};

use crate::eks::Target;
use crate::preset::locate::LocatedFinding;
use crate::preset::{Document, PresetSource};
use crate::read::{Hints, Reader, TerraformValues};
use crate::system::files;
use open::{GroupFile, OpenedFile};
use walk::ListedFile;

/// Describes a search of files and folders for presets and node groups.
pub struct RepositorySearch {
    pub scope: SearchScope,
    pub hints: Hints,
    pub inputs: TerraformValues,
}

/// Says how much the search has to find out.
pub enum SearchScope {
    /// Only the presets are wanted. A file that the operator names has to be a preset.
    Presets,
    /// The presets and the groups are wanted, as far as they can be found while someone waits.
    QuickSearch,
    /// The presets and the groups are wanted, with the findings that may explain a missing group.
    Groups,
    /// The presets, the groups and every finding are wanted.
    Findings(CheckOptions),
    /// Every finding is wanted, each in the row of its group. The search reports its progress.
    FindingsPerGroup(CheckOptions, Arc<Progress>),
}

/// Counts how far a search has come, for another thread to show.
#[derive(Default)]
pub struct Progress {
    listed_files: AtomicUsize,
    opened_files: AtomicUsize,
}

impl Progress {
    /// Returns how many files the search has to open. That is 0 while it is still listing them.
    pub fn listed_files(&self) -> usize {
        self.listed_files.load(Ordering::Relaxed)
    }

    /// Returns how many of the listed files the search has opened so far.
    pub fn opened_files(&self) -> usize {
        self.opened_files.load(Ordering::Relaxed)
    }
}

/// Holds all that a search has found.
#[derive(Default)]
pub struct Repository {
    /// These are the presets and the files about nodes, in the order in which they were listed.
    pub files: Vec<FoundFile>,
    pub groups: Vec<GroupRow>,
    pub findings: Vec<LocatedFinding>,
    pub presets: Vec<FoundPreset>,
    /// These files were listed, but are neither presets nor about nodes.
    pub other_files: Vec<PathBuf>,
    /// There is an error for each file that had to be read and could not be.
    pub errors: Vec<Error>,
    /// A limit of [`SearchScope::QuickSearch`] made the search skip a file or a folder.
    pub is_incomplete: bool,
}

pub struct FoundFile {
    pub path: PathBuf,
    pub content_kind: FileContentKind,
}

/// Says what a file holds.
pub enum FileContentKind {
    /// The file is the preset at this position of [`Repository::presets`].
    Preset(usize),
    /// The file has groups of this tool, of which at least one could be imported.
    Groups { tool: Target, count: usize },
    /// The file has nothing that the wizard could open.
    NothingToOpen,
}

pub struct FoundPreset {
    pub source: PresetSource,
    /// This is the preset with its bases merged in, or the error if it does not parse.
    pub document: Result<Document, Box<LocatedFinding>>,
    /// The operator named this file, and not only its folder.
    pub is_named_by_operator: bool,
    /// These findings are about this preset. They are among [`Repository::findings`] too.
    pub findings: Vec<LocatedFinding>,
}

impl RepositorySearch {
    pub fn new(scope: SearchScope) -> Self {
        Self {
            scope,
            hints: Hints::default(),
            inputs: TerraformValues::default(),
        }
    }

    /// Finds the presets and node groups at `paths`, and checks them if the search's scope asks for
    /// that. Each path is a file, a folder to search, or `-` for standard input.
    pub fn run(&self, paths: &[PathBuf]) -> Result<Repository> {
        let mut repository = Repository::default();
        let entries = self.list(paths, &mut repository.is_incomplete);
        let mut opened = self.open_all(&entries)?;

        // A template, a module or a base preset is checked as part of the file that uses it, and
        // not alone.
        let included: HashSet<_> = opened.iter().flat_map(OpenedFile::included_files).collect();
        let stands_alone: Vec<_> = opened
            .iter()
            .map(|file| file.stands_alone(&included))
            .collect();
        orphans::skip_unused_templates(&entries, &mut opened, &stands_alone);
        let mut preset_findings = self.judge_presets(&opened, &stands_alone)?;

        for (position, (entry, mut file)) in entries.iter().zip(opened).enumerate() {
            if let OpenedFile::Preset(preset) = &mut file {
                preset.findings = preset_findings.remove(&position).unwrap_or_default();
                repository.findings.extend(preset.findings.clone());
            }
            repository.add(entry.path(), file, stands_alone[position]);
        }
        Ok(repository)
    }

    /// Opens the listed files in parallel, and returns the results in the same order. Updates the
    /// search's progress counters, if it has any.
    fn open_all(&self, entries: &[ListedFile]) -> Result<Vec<OpenedFile>> {
        let progress = match &self.scope {
            SearchScope::FindingsPerGroup(_, progress) => progress.clone(),
            _ => Arc::default(),
        };
        progress
            .listed_files
            .store(entries.len(), Ordering::Relaxed);

        // Each core gets neighbouring files, so that the files of one Terraform module are
        // evaluated together.
        cores::map_in_chunks(entries, |entries| {
            let mut reader = Reader::new(self.hints).with_terraform_inputs(self.inputs.clone());
            let mut opened = Vec::new();
            for entry in entries {
                opened.push(self.open(&mut reader, entry));
                progress.opened_files.fetch_add(1, Ordering::Relaxed);
            }
            opened
        })
    }

    /// Lists the files to open: each of `paths` that is a file, and the contents of each folder.
    /// Sets `is_incomplete` if a limit made the search skip any. As a side effect, each folder is
    /// registered as a repository, whose files are allowed to read each other.
    fn list(&self, paths: &[PathBuf], is_incomplete: &mut bool) -> Vec<ListedFile> {
        let mut entries = Vec::new();
        for path in paths {
            // The registration stands in for a Git repository where there is none. The home folder
            // and those above it are left out, since a stranger's file could then read the
            // operator's keys.
            if path.is_dir() && !glance::holds_the_home_folder(path) {
                files::treat_as_a_repository(path);
            }

            if !path.is_dir() {
                entries.push(ListedFile::Named(path.clone()));
            } else if self.lists_only_nearest_files_of(path) {
                let listing = glance::list(path);
                *is_incomplete |= listing.is_incomplete;
                entries.extend(listing.entries);
            } else {
                entries.extend(walk::list(path, self.hints.file_reach));
            }
        }
        entries
    }

    /// Says whether the search of `folder` is limited in depth and in the number of files. Only the
    /// wizard's searches are limited, because someone is waiting for them, and the wizard is often
    /// started in a home folder that would take too long to search in full.
    fn lists_only_nearest_files_of(&self, folder: &Path) -> bool {
        match self.scope {
            SearchScope::QuickSearch => true,
            SearchScope::FindingsPerGroup(..) => glance::holds_the_home_folder(folder),
            SearchScope::Presets | SearchScope::Groups | SearchScope::Findings(_) => false,
        }
    }
}

impl SearchScope {
    /// Returns how things are to be checked, or `None` if the search checks nothing.
    fn check_options(&self) -> Option<&CheckOptions> {
        match self {
            Self::Findings(options) | Self::FindingsPerGroup(options, _) => Some(options),
            Self::Presets | Self::QuickSearch | Self::Groups => None,
        }
    }
}

impl Repository {
    /// Adds the result of opening one file to the search results. `stands_alone` is false if
    /// another file includes this one, as a template or a module. Its node groups and findings are
    /// then skipped, since the including file reports them.
    fn add(&mut self, path: &Path, file: OpenedFile, stands_alone: bool) {
        // `content_kind` records whether the file holds a preset, node groups or neither.
        let content_kind = match file {
            OpenedFile::Preset(preset) => self.add_preset(*preset, stands_alone),
            OpenedFile::Groups(file) => {
                let GroupFile {
                    rows,
                    findings,
                    content_kind,
                    ..
                } = *file;
                if stands_alone {
                    self.groups.extend(rows);
                    self.findings.extend(findings);
                }
                content_kind
            }
            OpenedFile::Other => {
                self.other_files.push(path.to_owned());
                return;
            }
            OpenedFile::Failed(error) => {
                self.errors.push(error);
                return;
            }
        };
        self.files.push(FoundFile {
            path: path.to_owned(),
            content_kind,
        });
    }

    /// Adds a preset to the search results, and returns a `FileContentKind` with its index among
    /// the presets. The preset is also listed as a node group, unless it is only a base for others,
    /// because it has no OS or is checked through the presets that extend it (`!stands_alone`).
    fn add_preset(&mut self, preset: FoundPreset, stands_alone: bool) -> FileContentKind {
        let name = preset.source.origin.label();
        match &preset.document {
            Err(fault) => {
                self.groups.push(GroupRow::of_broken_preset(&name));
                self.findings.push(LocatedFinding::clone(fault));
            }
            Ok(document) if stands_alone && !document.is_usable_only_as_a_base() => {
                self.groups.push(GroupRow::of_preset(document, &name));
            }
            // A base preset describes no node group of its own.
            Ok(_) => {}
        }

        self.presets.push(preset);
        FileContentKind::Preset(self.presets.len() - 1)
    }
}
