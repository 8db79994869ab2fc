//! Moves node groups off AL2 in the files that declare them, with no preset and no marker.
//!
//! 1. `current_os` tells which groups run AL2, and `plan` works out the edits that each of those
//!    needs: `image` and `lookups` for the AMI, `disks` for the devices, and `user_data`, with
//!    `module_inputs`, `rewriting` and `generated`, for the rest. What cannot be edited is a to-do.
//! 2. `files` says whether a line may be written, and `entries`, with `outline`, finds the text of
//!    a key. `edits` makes the new texts.
//! 3. `sharing` keeps the edits away from every line that a group which stays also uses.
//! 4. `guard`, with `losses`, reads the new texts back for every group. A group that fails there
//!    gets a to-do, and steps 3 and 4 are taken again without it.

mod current_os;
mod disks;
mod edits;
mod entries;
mod files;
mod generated;
mod guard;
mod image;
mod lookups;
mod losses;
mod module_inputs;
mod outline;
mod plan;
mod rewriting;
mod sharing;
mod user_data;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::RootCache;
use super::splice::NewText;
use crate::eks::Os;
use crate::export;
use crate::finding::{Finding, safe_to_show};
use crate::preset::Document;
use crate::read::{Contents, FileReading, Hints, Reader, TerraformValues, UnresolvedGroups};
use crate::sync::{FileChange, GroupChange, OtherFile, Verdict};
use crate::syntax::source::Place;
use crate::system::files as disk;
use current_os::CurrentOs;
use files::EditableFiles;
use plan::GroupPlan;
use sharing::ForbiddenEdits;

/// Something that the operator has to do before a group can be migrated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToDo {
    pub place: Option<Place>,
    /// This says what is in the way, and what to do about it.
    pub message: String,
}

/// Says what a migration does with one group.
#[derive(Clone)]
pub enum MigrationOutcome {
    /// The group is migrated. The notes say what else changes for its nodes.
    Migrates {
        verdict: Verdict,
        notes: Vec<String>,
    },
    /// The group runs AL2, and is left exactly as it was.
    StaysOnAl2(Vec<ToDo>),
    /// The files do not show whether the group runs AL2.
    OsUnknown(ToDo),
    /// The group runs another OS. That is assumed if its file names no AMI.
    NotOnAl2 { os: Os, is_assumed: bool },
}

/// Says whether the groups of a file are to be migrated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SourceRole {
    ToMigrate,
    /// The operator did not ask for these groups, so they must not change.
    MustNotChange,
}

/// Works out a migration, for files that are added one after another. It writes nothing.
pub struct MigrationPlanner {
    target_os: Os,
    /// The operator says that a group runs this OS if its file does not show one.
    stated_os: Option<Os>,
    reader: Reader,
    roots: RootCache,
    files: EditableFiles,
    sources: Vec<Source>,
    /// Every group of every source has a plan here, in the order of the sources.
    plans: Vec<GroupPlan>,
}

/// The result of planning a migration.
pub struct PlannedMigration {
    /// Each file has a list here, in the order in which they were added, with an item for each
    /// group.
    pub groups: Vec<Vec<MigrationOutcome>>,
    /// Each change has all the edited files of one folder.
    pub changes: Vec<FileChange>,
}

/// A file that gives node groups when it is read.
struct Source {
    path: PathBuf,
    name: String,
    contents: Contents,
    /// The plan of the file's first group has this position among all plans.
    first_plan_index: usize,
    /// These are the groups with their references unresolved. Few files need that reading.
    unresolved_groups: OnceCell<Option<UnresolvedGroups>>,
}

impl Source {
    /// Returns the positions that the plans of this file's groups have among all plans.
    fn plan_indices(&self) -> Range<usize> {
        self.first_plan_index..self.first_plan_index + self.contents.groups.len()
    }
}

impl ToDo {
    pub fn new(place: Option<&Place>, message: impl AsRef<str>) -> Self {
        Self {
            place: place.cloned(),
            message: safe_to_show(message.as_ref()),
        }
    }

    /// Turns a finding into a task for the operator, with the text `message; help`.
    fn of_finding(finding: &Finding) -> Self {
        if finding.help.is_empty() {
            return Self::new(finding.place(), finding.message.to_string());
        }
        let message = format!("{}; {}", finding.message, finding.help);
        Self::new(finding.place(), message)
    }
}

impl MigrationPlanner {
    /// Makes a planner for a migration to `target_os`, which is AL2023 or Bottlerocket.
    pub fn new(target_os: Os, hints: Hints, inputs: &TerraformValues) -> Self {
        // The reader is not told the operator's `--os`. With `--os al2` it would still take a group
        // for AL2 when it reads the group back after the edits.
        let reader = Reader::new(Hints { os: None, ..hints }).with_terraform_inputs(inputs.clone());
        Self {
            target_os,
            stated_os: hints.os,
            reader,
            roots: RootCache::new(inputs),
            files: EditableFiles::default(),
            sources: Vec::new(),
            plans: Vec::new(),
        }
    }

    /// Reads the file at `path`, and plans the migration of each of its node groups. The caller can
    /// hold groups back with `reasons_to_stay`, which returns a to-do for each such group, keyed by
    /// the group's position in the file.
    pub fn add(
        &mut self,
        path: &Path,
        role: SourceRole,
        reasons_to_stay: impl FnOnce(&Contents) -> BTreeMap<usize, ToDo>,
    ) -> Result<()> {
        let name = path.display().to_string();
        let bytes = disk::read(path)?;
        let FileReading::Groups(contents) = self.reader.read(&name, Some(path), &bytes)? else {
            bail!("{name} changed while nodesmith was reading it; try again");
        };
        let mut reasons_to_stay = reasons_to_stay(&contents);
        let source = Source {
            path: path.to_owned(),
            name,
            contents,
            first_plan_index: self.plans.len(),
            unresolved_groups: OnceCell::new(),
        };

        for (position, group) in source.contents.groups.iter().enumerate() {
            let mut plan = GroupPlan::new(group, CurrentOs::of(group, self.stated_os), role);
            if let Some(reason) = reasons_to_stay.remove(&position) {
                plan.to_dos.push(reason);
            } else if plan.will_migrate() {
                self.plan_group(&source, group, &mut plan);
            }
            self.plans.push(plan);
        }
        self.sources.push(source);
        Ok(())
    }

    /// Decides which groups can be migrated safely, and returns the outcome for each group with
    /// the file changes. Nothing is written yet.
    pub fn finish(mut self) -> PlannedMigration {
        let new_texts = self.drop_unsafe_edits_and_apply_the_rest();

        let mut plans = self.plans.into_iter();
        let mut groups = Vec::new();
        for source in &self.sources {
            let of_this_file = plans.by_ref().take(source.contents.groups.len());
            groups.push(of_this_file.map(GroupPlan::into_outcome).collect());
        }
        PlannedMigration {
            groups,
            changes: changes_by_folder(new_texts),
        }
    }

    /// Tries the planned edits in memory, again and again, leaving out those that would break a
    /// migrated group or change any other group. Returns the new text of each edited file from the
    /// first trial that finds no such fault.
    fn drop_unsafe_edits_and_apply_the_rest(&mut self) -> Vec<NewText> {
        let mut forbidden = ForbiddenEdits::default();
        // Each trial that fails rules out a group or an edit for good, so the loop ends.
        loop {
            sharing::drop_conflicting_and_forbidden_edits(&mut self.plans, &mut forbidden);
            let remaining_edits = self.plans.iter().flat_map(GroupPlan::chosen_edits);
            let new_texts = edits::apply(remaining_edits);

            let faults = self.find_faults(&new_texts);
            if faults.is_empty() {
                return new_texts;
            }
            self.cancel_migrations_or_forbid_edits(faults, &mut forbidden);
        }
    }
}

/// Returns one change for each folder, so that its files are written together or not at all.
fn changes_by_folder(new_texts: Vec<NewText>) -> Vec<FileChange> {
    // A `FileChange` is saved only if one of its groups is marked stale, and each group needs an
    // export. A migration has no preset, so a blank one stands in.
    let blank_export = export::export_without_linting(&Document::with_required_fields());

    let mut changes: BTreeMap<PathBuf, FileChange> = BTreeMap::new();
    for NewText { file, text } in new_texts {
        let folder = disk::folder_of(&disk::resolved(&file.path)).to_owned();
        if let Some(change) = changes.get_mut(&folder) {
            change.other_files.push(OtherFile {
                path: file.path.clone(),
                before: file.saved_text.clone(),
                after: text,
            });
            continue;
        }

        let stale_group = GroupChange {
            is_stale: true,
            ..GroupChange::unchanged(blank_export.clone(), String::new())
        };
        let change = FileChange {
            path: file.path.clone(),
            before: file.saved_text.clone(),
            after: text,
            other_files: Vec::new(),
            groups: vec![stale_group],
            is_whole_file_export: false,
            saved_bytes: Some(file.saved_text.clone().into_bytes()),
            stamp_for_lock_file: None,
        };
        changes.insert(folder, change);
    }
    changes.into_values().collect()
}
