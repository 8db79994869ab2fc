//! Says for each preset what a sync would do to its group.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::PresetsByDestination;
use crate::finding::Finding;
use crate::sync::{FileChange, GroupChange, Verdict, WriteOptions};
use crate::system::files;

pub struct SyncSummary {
    pub status: SyncStatus,
    /// This is the verdict with the worst effect, among all the groups that the preset changes.
    pub verdict: Verdict,
    /// These errors say what the write would lose, or why it is refused.
    pub errors: Vec<Finding>,
    /// This is the diff of the preset's file, which all the presets of that file share.
    pub diff: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyncStatus {
    UpToDate,
    OutOfDate,
    /// The write would remove something that the preset does not hold, so it has to be confirmed.
    LosesText,
    Refused,
}

impl PresetsByDestination {
    /// Returns what `nodesmith sync` would do for each preset, keyed by the preset's resolved path.
    /// A preset that turns out to be only a base for others is left out. Nothing is written.
    pub fn sync_summaries(&self, options: &WriteOptions) -> Result<HashMap<PathBuf, SyncSummary>> {
        let changes = self.compare(options)?.changes;

        let mut summaries = HashMap::new();
        for (file, change) in self.files.iter().zip(&changes) {
            let diff = diff_of(change);
            for (source, group) in file.sources.iter().zip(&change.groups) {
                if let Some(preset_file) = &source.origin.file
                    && !group.is_only_a_base
                {
                    let summary = SyncSummary::of(group, diff.clone());
                    summaries.insert(files::resolved(preset_file), summary);
                }
            }
        }
        Ok(summaries)
    }
}

/// Returns the diff of the change, which is empty if the file is up to date.
fn diff_of(change: &FileChange) -> Arc<str> {
    if change.is_stale() {
        change.unified_diff().into()
    } else {
        Arc::default()
    }
}

impl SyncSummary {
    /// Summarises a planned change for display: whether the group's file is up to date or can be
    /// written, and the most disruptive effect on running nodes.
    fn of(group: &GroupChange, diff: Arc<str>) -> Self {
        // `needs_force` comes first because such a change has errors too, though only about text
        // that it would remove.
        let status = if group.needs_force {
            SyncStatus::LosesText
        } else if group.export.has_errors() {
            SyncStatus::Refused
        } else if group.is_stale {
            SyncStatus::OutOfDate
        } else {
            SyncStatus::UpToDate
        };

        let verdicts = group.verdicts().map(|(_, verdict)| verdict);
        let worst = verdicts.max_by_key(|verdict| verdict.effect);
        Self {
            status,
            verdict: worst.unwrap_or(&group.verdict).clone(),
            errors: group.export.errors().cloned().collect(),
            diff,
        }
    }
}
