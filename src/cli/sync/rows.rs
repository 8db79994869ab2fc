//! Prints a row for each group, with its effect.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Arguments, SyncFormat};
use crate::cli::output;
use crate::repository::KeptFile;
use crate::sync::{FileChange, Verdict};
use crate::syntax::text;
use crate::tools::updates::Effect;

struct SyncRow<'a> {
    preset: String,
    file: String,
    group: &'a str,
    verdict: &'a Verdict,
}

/// Each change belongs to the file at its position.
pub fn print(files: &[KeptFile], changes: &[FileChange], arguments: &Arguments) -> Result<()> {
    let rows = rows_of(files, changes);
    let shown = changes
        .iter()
        .filter(|change| arguments.diff && change.is_stale());
    let differences = text::printable(&shown.map(FileChange::difference).collect::<String>());

    if arguments.format == SyncFormat::Json {
        // Standard output has to stay JSON.
        if arguments.diff {
            output::tell(&differences);
        }
        return output::print_json(&rows.iter().map(SyncRow::to_json).collect());
    }

    let mut table = Vec::new();
    if !rows.is_empty() {
        table.push(["PRESET", "FILE", "GROUP", "EFFECT", "REASON"].map(str::to_owned));
    }
    table.extend(rows.iter().map(SyncRow::cells));
    output::print(&(differences + &output::table(&table, 0)))
}

fn rows_of<'a>(files: &[KeptFile], changes: &'a [FileChange]) -> Vec<SyncRow<'a>> {
    let mut rows = Vec::new();
    for (file, change) in files.iter().zip(changes) {
        let groups = file.sources.iter().zip(&change.groups);
        for (source, group) in groups.filter(|(_, group)| !group.is_only_a_base) {
            for (name, verdict) in group.verdicts() {
                let preset = source.origin.label();
                rows.push(SyncRow {
                    preset,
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
