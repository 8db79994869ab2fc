//! Puts exports into files, and first proves that doing so harms nothing.
//!
//! A stamp is a comment that names the preset and holds a checksum of the generated text.
//!
//! Every write goes through a [`Planner`], which works out a [`FileChange`] and writes nothing.
//! `whole` plans for an export that has a file to itself, and `into` plans for one group in a file
//! that the user maintains. Both read the `stamp` of the earlier text to learn who wrote it, and
//! both report through `loss` if the write would remove someone else's lines. Raw user data cannot
//! hold a stamp, so `record` keeps its stamp in a lock file. `effect` says what applying the change
//! does to running nodes. A [`FileWriter`] then saves the changes that have no error.
//!
//! Two checks look beyond one file. `clashes` finds two files that declare the same thing, and
//! `leftovers` finds generated text that no preset updates any more.

mod clashes;
mod declarations;
mod effect;
mod into;
mod leftovers;
mod loss;
mod record;
mod stamp;
mod whole;
mod write;

pub use clashes::{report_clashes, warn_of_clashes};
pub use effect::{Verdict, verdict_between_exports};
pub use into::migration::{MigrationOutcome, MigrationPlanner, SourceRole, ToDo};
pub use into::{InPlaceGroup, WriteBack, WriteBackChecker, findings_of_saved_group, has_markers};
pub use leftovers::OrphanedStampFinder;
pub use whole::{difference_from, is_an_export};
pub use write::{FileChangedMeanwhile, FileWriter};

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::export::{self, Export};
use crate::finding::{Finding, Rule};
use crate::preset::{Destination, Document, Key, PresetOrigin};
use crate::read::TerraformValues;
use crate::rules::AskBash;
use crate::syntax::diff;
use crate::syntax::source::LineId;
use crate::system::files;
use crate::system::home::Home;
use crate::tools::updates::Effect;
use record::LockFiles;
use stamp::Stamp;

#[derive(Clone, Default)]
pub struct WriteOptions {
    /// The write goes ahead even if it removes something that the preset does not hold.
    pub force: bool,
    /// Findings of these rules are not reported.
    pub ignored: Vec<Rule>,
    pub inputs: TerraformValues,
    /// This folder holds the operator's saved presets, and the `.nodesmith.lock` for the files that
    /// were written outside any repository.
    pub home: Option<Home>,
}

/// A request names one preset, with its bases merged in, and the file that its export goes to.
pub struct WriteRequest {
    pub document: Document,
    pub destination: Destination,
    /// Other presets extend this one, so it may be meant only for them.
    pub may_be_only_a_base: bool,
    /// No preset will keep the group up to date, so the write adds no marker comments.
    pub leaves_no_marker: bool,
    /// The operator has seen and changed what these lines hold, so replacing them needs no force.
    pub lines_approved_for_replacing: HashSet<LineId>,
}

/// A planned write: what one file holds now, and what it would hold afterwards.
pub struct FileChange {
    pub path: PathBuf,
    pub before: String,
    pub after: String,
    /// The groups of the file take text from these files, such as templates, which change too.
    pub other_files: Vec<OtherFile>,
    /// Each request has one group here, in the order of the requests.
    pub groups: Vec<GroupChange>,
    /// The file holds one export and nothing else.
    pub is_whole_file_export: bool,
    /// The change was worked out from these bytes. They are `None` if the file did not exist.
    saved_bytes: Option<Vec<u8>>,
    /// This stamp goes into `.nodesmith.lock`, because raw user data cannot hold a comment for it.
    stamp_for_lock_file: Option<Stamp>,
}

/// A further file that a [`FileChange`] edits, with its text before and after.
pub struct OtherFile {
    pub path: PathBuf,
    pub before: String,
    pub after: String,
}

/// The part of a [`FileChange`] that one preset makes.
pub struct GroupChange {
    /// The export's findings also include the faults of the file that it goes into.
    pub export: Export,
    pub name: String,
    pub verdict: Verdict,
    /// These other groups use the same launch template or EC2NodeClass, so they change too.
    pub also_affected_groups: Vec<AlsoAffectedGroup>,
    /// The user wrote these keys by hand, and the write replaces them with generated ones.
    pub replaced_handwritten_keys: Vec<ReplacedHandwrittenKey>,
    /// The file differs from what the preset renders. An outdated stamp alone does not count.
    pub is_stale: bool,
    /// Every error is about something that the write would remove, so a forced write succeeds.
    pub needs_force: bool,
    /// The preset turned out to have no group of its own in the file.
    pub is_only_a_base: bool,
}

/// A group that changes because it shares a launch template or an EC2NodeClass with the preset's
/// group.
pub struct AlsoAffectedGroup {
    pub name: String,
    pub verdict: Verdict,
}

/// A key that the user wrote by hand, and that nodesmith generates after the write.
pub struct ReplacedHandwrittenKey {
    pub key: String,
    /// Lines are counted from 1.
    pub line: usize,
}

/// Works out changes. It reads a Terraform root module once for all of its files, so callers should
/// give it the files of one folder one after another.
pub struct Planner<'a> {
    options: &'a WriteOptions,
    roots: into::RootCache,
    sections: into::PlannedSections,
    records: LockFiles,
}

impl<'a> Planner<'a> {
    pub fn new(options: &'a WriteOptions) -> Self {
        Self {
            options,
            roots: into::RootCache::new(&options.inputs),
            sections: into::PlannedSections::default(),
            records: LockFiles::new(options.home.as_ref()),
        }
    }

    /// Works out how the file at `path` changes when the presets in `requests` are written to it.
    /// Every request must name that file. Nothing is written yet.
    pub fn plan(&mut self, path: &Path, requests: &[WriteRequest]) -> FileChange {
        // If each preset only updates one group (`into`), several presets can share the file.
        if !requests.iter().any(WriteRequest::wants_the_whole_file) {
            return into::plan(
                path,
                requests,
                self.options,
                &mut self.roots,
                &mut self.sections,
            );
        }
        // A preset that replaces the whole file has to be the only one that writes to it.
        let [request] = requests else {
            return whole::refuse_shared_file(path, requests);
        };

        let document = &request.document;
        let export = export::export_ignoring(document, &self.options.ignored, AskBash::InDoubt);
        self.plan_replacing(path, export, &document.origin)
    }

    /// Works out the change that replaces a whole file with `export`, which comes from the preset
    /// at `origin`.
    pub fn plan_replacing(
        &mut self,
        path: &Path,
        export: Export,
        origin: &PresetOrigin,
    ) -> FileChange {
        whole::plan(path, export, origin, self.options, &mut self.records)
    }
}

/// Works out how one preset changes its destination file. Nothing is written yet.
pub fn plan(request: WriteRequest, options: &WriteOptions) -> FileChange {
    let path = request.destination.file().clone();
    Planner::new(options).plan(&path, &[request])
}

/// Returns the bytes of a file, or `None` if it is missing or unreadable. A pipe or a device holds
/// nothing that could be lost and must not be read, so it gives `None` too.
fn read_regular_file(path: &Path) -> Option<Vec<u8>> {
    if !path.is_file() {
        return None;
    }
    files::read(path).ok()
}

impl WriteRequest {
    pub fn new(document: Document, destination: Destination) -> Self {
        Self {
            document,
            destination,
            may_be_only_a_base: false,
            leaves_no_marker: false,
            lines_approved_for_replacing: HashSet::new(),
        }
    }

    fn wants_the_whole_file(&self) -> bool {
        matches!(self.destination, Destination::WholeFile(_))
    }

    /// Returns the preset's TOML key that names the destination file, so that an error can point at
    /// it.
    fn destination_key(&self) -> Key {
        if self.wants_the_whole_file() {
            Key::Output
        } else {
            Key::Into
        }
    }
}

impl GroupChange {
    /// Returns a change that has no effect on the node group `name`. Callers fill in what does
    /// change.
    fn unchanged(export: Export, name: String) -> Self {
        Self {
            export,
            name,
            verdict: Verdict::up_to_date(),
            also_affected_groups: Vec::new(),
            replaced_handwritten_keys: Vec::new(),
            is_stale: false,
            needs_force: false,
            is_only_a_base: false,
        }
    }

    /// Returns an empty change that carries the error `fault`, for a preset that cannot be written.
    /// If there is an error in loading the presets that it extends, that error is reported instead,
    /// since it may be the cause.
    fn refused(request: &WriteRequest, fault: Finding) -> Self {
        let document = &request.document;
        // Of the export's findings, only those about loading the base presets are kept.
        let mut export = export::export_without_linting(document);
        export
            .findings
            .retain(|finding| document.lineage.findings().contains(finding));

        if !export.has_errors() {
            // An error with no location points at the preset's key that names the file.
            let located_fault = if fault.place().is_some() {
                fault
            } else {
                fault.at_key(request.destination_key())
            };
            export.findings = vec![located_fault];
        }

        let name = export.preset.group.name.clone();
        Self::unchanged(export, name)
    }

    /// Adds an error that stops the write even if it is forced.
    fn refuse(&mut self, fault: Finding) {
        self.needs_force = false;
        self.export.findings.insert(0, fault);
    }

    /// Puts `losses`, the errors about lines that the write would remove, at the front of the
    /// findings, unless `--force` was given.
    fn add_loss_errors(&mut self, losses: Vec<Finding>, options: &WriteOptions) {
        if !losses.is_empty() && !options.force {
            // Forcing the write helps only if any earlier errors are about losses too.
            self.needs_force = self.needs_force || !self.export.has_errors();
            self.export.findings.splice(0..0, losses);
        }
    }

    /// Returns the name of each affected node group, with what the change does to its nodes. The
    /// preset's group comes first, and then those that share its launch template or EC2NodeClass.
    pub fn verdicts(&self) -> impl Iterator<Item = (&str, &Verdict)> {
        let also_affected = self
            .also_affected_groups
            .iter()
            .map(|affected| (affected.name.as_str(), &affected.verdict));
        std::iter::once((self.name.as_str(), &self.verdict)).chain(also_affected)
    }

    /// Returns the most disruptive effect that the change has on any affected group's nodes.
    pub fn worst_effect(&self) -> Effect {
        self.verdicts()
            .map(|(_, verdict)| verdict.effect)
            .max()
            .unwrap_or(Effect::None)
    }
}

impl FileChange {
    /// Returns a change that writes nothing, and reports the error `fault` for each request.
    fn refused(path: &Path, requests: &[WriteRequest], fault: &Finding) -> Self {
        let groups = requests
            .iter()
            .map(|request| GroupChange::refused(request, fault.clone()));
        Self {
            path: path.to_owned(),
            before: String::new(),
            after: String::new(),
            other_files: Vec::new(),
            groups: groups.collect(),
            is_whole_file_export: false,
            saved_bytes: None,
            stamp_for_lock_file: None,
        }
    }

    pub fn has_errors(&self) -> bool {
        self.groups.iter().any(|group| group.export.has_errors())
    }

    /// Returns whether the file differs from what one of its presets renders.
    pub fn is_stale(&self) -> bool {
        self.groups.iter().any(|group| group.is_stale)
    }

    /// Returns whether the write would only add or update the stamp (the comment with the preset's
    /// path and checksum) of a file that is otherwise up to date. Returns false for a read-only
    /// file, because a stamp is no reason to write to one.
    pub fn only_gets_a_stamp(&self) -> bool {
        !self.is_stale() && self.before != self.after && !files::is_read_only(&self.path)
    }

    /// Returns the path of each file whose text changes. The list is never empty: if no file
    /// changes, it has the destination file, so that a report can still name that file.
    pub fn changed_paths(&self) -> Vec<&Path> {
        let mut paths = Vec::new();
        if self.before != self.after || self.other_files.is_empty() {
            paths.push(self.path.as_path());
        }
        paths.extend(self.other_files.iter().map(|other| other.path.as_path()));
        paths
    }

    /// Returns the change as a unified diff, with a `---` and `+++` header for each file.
    pub fn unified_diff(&self) -> String {
        let mut diff = String::new();
        if self.changed_paths().contains(&self.path.as_path()) {
            diff += &diff_of_file(&self.path, &self.before, &self.after);
        }
        for other in &self.other_files {
            diff += &diff_of_file(&other.path, &other.before, &other.after);
        }
        diff
    }

    /// Fails if a file has to change but is read-only, unless the write is forced.
    pub fn ensure_writable(&self, force: bool) -> Result<()> {
        if force || !self.is_stale() {
            return Ok(());
        }
        for path in self.changed_paths() {
            ensure!(
                !files::is_read_only(path),
                "{} is read-only, so nothing was written; make it writable, or pass --force",
                path.display()
            );
        }
        Ok(())
    }
}

/// Returns the unified diff of one file, with its `---` and `+++` header. A difference between CRLF
/// and LF line endings is ignored.
fn diff_of_file(path: &Path, before: &str, after: &str) -> String {
    let before = before.replace("\r\n", "\n");
    let after = after.replace("\r\n", "\n");
    let path = path.display();
    format!("--- {path}\n+++ {path}\n{}", diff::unified(&before, &after))
}
