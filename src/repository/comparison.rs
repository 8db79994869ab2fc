//! Compares destination files with what their presets render. Nothing is written.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::{DestinationFile, PresetsByDestination, cores};
use crate::finding::Severity;
use crate::preset::locate::{LocatedFinding, locate};
use crate::sync::{self, FileChange, GroupChange, OrphanedStampFinder, Planner, WriteOptions};
use crate::system::files;

pub struct SyncComparison {
    /// There is one change for each destination file, in the same order.
    pub changes: Vec<FileChange>,
    pub findings: Vec<LocatedFinding>,
}

impl PresetsByDestination {
    /// Works out what `nodesmith sync` would change in each file that the presets write, and
    /// gathers the findings. Nothing is written.
    pub fn compare(&self, options: &WriteOptions) -> Result<SyncComparison> {
        // The Terraform files of a folder may share a template, so one planner has to see them all.
        let batches: Vec<_> = self
            .files
            .chunk_by(DestinationFile::shares_terraform_folder_with)
            .collect();
        let mut changes = cores::map_in_chunks(&batches, |batches| {
            let mut planner = Planner::new(options);
            let files = batches.iter().copied().flatten();
            files.map(|file| file.plan(&mut planner)).collect()
        })?;
        sync::report_clashes(&mut changes, &options.ignored);

        let findings = findings_of(self, &changes, options);
        Ok(SyncComparison { changes, findings })
    }
}

/// Returns the errors and warnings of a `nodesmith sync` run, without duplicates or ignored
/// warnings. Notes are left to `check`, since they would bury the rows that `sync` prints.
fn findings_of(
    destinations: &PresetsByDestination,
    changes: &[FileChange],
    options: &WriteOptions,
) -> Vec<LocatedFinding> {
    let mut findings = destinations.findings.clone();
    for (file, change) in destinations.files.iter().zip(changes) {
        for (source, GroupChange { export, .. }) in file.sources.iter().zip(&change.groups) {
            let mut problems = export.findings.clone();
            problems.retain(|finding| finding.severity != Severity::Note);
            findings.extend(locate(&problems, source, &export.preset.lineage, &[]));
        }
    }

    // Leftovers are generated text that no preset updates any more. They are not looked for after
    // an error, because the text of a broken preset could be mistaken for one.
    if !findings.iter().any(|located| located.finding.is_error()) {
        findings.extend(leftover_warnings(destinations, changes, options));
    }

    let mut seen = HashSet::new();
    findings.retain(|located| {
        let is_waived = !located.finding.is_error() && located.finding.is_one_of(&options.ignored);
        !is_waived && seen.insert(located.identity())
    });
    findings
}

/// Warns about text in the searched folders that nodesmith once generated, and that no preset
/// updates any more.
fn leftover_warnings(
    destinations: &PresetsByDestination,
    changes: &[FileChange],
    options: &WriteOptions,
) -> Vec<LocatedFinding> {
    let mut leftovers = OrphanedStampFinder::new(options);
    for origin in &destinations.presets_without_a_file {
        leftovers.add_preset(origin, None);
    }

    let mut changes_by_path = HashMap::new();
    for (DestinationFile { sources, .. }, change) in destinations.files.iter().zip(changes) {
        for (source, group) in sources.iter().zip(&change.groups) {
            if !group.is_only_a_base {
                leftovers.add_preset(&source.origin, Some(&change.path));
            }
        }
        changes_by_path.insert(files::resolved(&change.path), change);
    }

    let mut findings = Vec::new();
    for path in &destinations.other_files {
        let warnings = match changes_by_path.get(&files::resolved(path)) {
            // A preset regenerates this whole file, so nothing in it is left over.
            Some(change) if change.is_whole_file_export => continue,
            Some(change) => leftovers.find_in(path, &change.after),
            None => leftovers.find_in(path, &files::read_text(path).unwrap_or_default()),
        };
        findings.extend(LocatedFinding::sorted_by_file_and_line(
            warnings,
            &path.display().to_string(),
        ));
    }
    findings
}
