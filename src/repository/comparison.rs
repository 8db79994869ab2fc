//! Holds the files of a fleet against what their presets render. Nothing is written.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::{Fleet, KeptFile, cores};
use crate::finding::Severity;
use crate::preset::locate::{Located, locate};
use crate::sync::{self, FileChange, GroupChange, Leftovers, Planner, WriteOptions};
use crate::system::files;

pub struct FleetComparison {
    /// There is one for each file of the fleet, in their order.
    pub changes: Vec<FileChange>,
    pub findings: Vec<Located>,
}

impl Fleet {
    pub fn compare(&self, options: &WriteOptions) -> Result<FleetComparison> {
        let mut changes = cores::each(&self.files, |files| {
            let mut planner = Planner::new(options);
            files.iter().map(|file| file.plan(&mut planner)).collect()
        })?;
        sync::report_clashes(&mut changes, &options.ignored);

        let findings = findings_of(self, &changes, options);
        Ok(FleetComparison { changes, findings })
    }
}

/// The errors and warnings of the whole run, each once. `check` has the notes, which would bury the
/// rows here.
fn findings_of(fleet: &Fleet, changes: &[FileChange], options: &WriteOptions) -> Vec<Located> {
    let mut findings = fleet.findings.clone();
    for (file, change) in fleet.files.iter().zip(changes) {
        for (source, GroupChange { export, .. }) in file.sources.iter().zip(&change.groups) {
            let mut loud = export.findings.clone();
            loud.retain(|finding| finding.severity != Severity::Note);
            findings.extend(locate(&loud, source, &export.preset.lineage, &[]));
        }
    }

    // A preset with an error may well be the one that a text belongs to.
    if !findings.iter().any(|found| found.finding.is_error()) {
        findings.extend(leftovers(fleet, changes, options));
    }

    let mut told = HashSet::new();
    findings.retain(|found| {
        let is_waived = !found.finding.is_error() && found.finding.is_one_of(&options.ignored);
        !is_waived && told.insert(found.identity())
    });
    findings
}

/// The warnings about text of ours, in the folders that were searched, that no preset keeps current.
fn leftovers(fleet: &Fleet, changes: &[FileChange], options: &WriteOptions) -> Vec<Located> {
    let mut leftovers = Leftovers::new(options);
    for origin in &fleet.without_a_file {
        leftovers.add_preset(origin, None);
    }

    let mut planned_texts = HashMap::new();
    for (KeptFile { sources, .. }, change) in fleet.files.iter().zip(changes) {
        for (source, group) in sources.iter().zip(&change.groups) {
            if !group.is_only_a_base {
                leftovers.add_preset(&source.origin, Some(&change.path));
            }
        }
        planned_texts.insert(files::resolved(&change.path), change);
    }

    let mut findings = Vec::new();
    for path in &fleet.other_files {
        let found = match planned_texts.get(&files::resolved(path)) {
            Some(change) if change.is_whole => continue,
            Some(change) => leftovers.find_in(path, &change.after),
            None => leftovers.find_in(path, &files::read_text(path).unwrap_or_default()),
        };
        findings.extend(Located::all(found, &path.display().to_string()));
    }
    findings
}
