//! Prints a row for each group, with its effect.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Arguments, SyncFormat};
use crate::cli::output;
use crate::repository::DestinationFile;
use crate::sync::{FileChange, Verdict};
use crate::syntax::text;
use crate::tools::updates::Effect;

/// One row of the result: a node group, and what applying its change does to its nodes.
struct SyncRow<'a> {
    preset: String,
    file: String,
    group: &'a str,
    verdict: &'a Verdict,
}

/// Prints a row for each group, and with `--diff` what changes in each file. Each change belongs to
/// the file at the same index.
pub fn print(
    files: &[DestinationFile],
    changes: &[FileChange],
    arguments: &Arguments,
) -> Result<()> {
    let rows = rows_of(files, changes);
    let diff = if arguments.diff {
        diff_of(changes)
    } else {
        String::new()
    };

    if arguments.format == SyncFormat::Json {
        // Standard output has to stay JSON, so the diff goes to standard error.
        if arguments.diff {
            output::print_to_stderr(&diff);
        }
        return output::print_json(&rows.iter().map(SyncRow::to_json).collect());
    }

    let mut table = Vec::new();
    if !rows.is_empty() {
        table.push(["PRESET", "FILE", "GROUP", "EFFECT", "REASON"].map(str::to_owned));
    }
    table.extend(rows.iter().map(SyncRow::cells));
    output::print(&(diff + &output::table(&table, 0)))
}

/// Returns the diffs of the files that are out of date, one after another.
fn diff_of(changes: &[FileChange]) -> String {
    let diff: String = changes
        .iter()
        .filter(|change| change.is_stale())
        .map(FileChange::unified_diff)
        .collect();
    text::printable(&diff)
}

/// Builds a result row for each node group that a preset updates. Presets that only serve as a base
/// for others get no row. `files` and `changes` are parallel lists.
fn rows_of<'a>(files: &[DestinationFile], changes: &'a [FileChange]) -> Vec<SyncRow<'a>> {
    let mut rows = Vec::new();
    for (file, change) in files.iter().zip(changes) {
        let groups = file.sources.iter().zip(&change.groups);
        for (source, group) in groups.filter(|(_, group)| !group.is_only_a_base) {
            for (name, verdict) in group.verdicts() {
                rows.push(SyncRow {
                    preset: source.origin.label(),
                    file: change.path.display().to_string(),
                    group: name,
                    verdict,
                });
            }
        }
    }
    rows
}

impl SyncRow<'_> {
    fn to_json(&self) -> Value {
        json!({
            "preset": self.preset,
            "file": self.file,
            "group": self.group,
            "effect": self.verdict.effect.id(),
            "reason": self.verdict.reason.to_string(),
        })
    }

    /// Returns the row's columns for the table. A group with no effect needs no reason.
    fn cells(&self) -> [String; 5] {
        let Verdict { effect, reason } = self.verdict;
        let reason = if *effect == Effect::None {
            String::new()
        } else {
            reason.to_string()
        };
        [&self.preset, &self.file, self.group, effect.id(), &reason].map(str::to_owned)
    }
}
