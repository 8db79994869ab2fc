//! Works out from a node's logs why it did not join its cluster.
//!
//! 1. `archive` finds the logs inside gzip, tar and zip, and `lines` streams each as clean lines.
//! 2. `patterns` matches each line against the rows of `signatures`, which are the known errors,
//!    and against the lines in `milestone` that prove how far a boot came.
//! 3. `log` keeps the few lines of one log that matter, and notes when a later success resolves an
//!    error. For a failed unit or script, it looks for the reason in the `recent` lines, which
//!    `record` splits into their parts. `streak` tells whether an error goes on.
//! 4. `verdict` weighs all the logs together, and names the first cause. If there is none, it shows
//!    the first fatal line, and `next_log` says what to fetch.
//! 5. `in_preset` points from that cause to the key of the preset, and to the step of the boot.
//!
//! `resemblance` tells a log from user data.

mod archive;
mod in_preset;
mod lines;
mod log;
mod milestone;
mod next_log;
mod patterns;
mod recent;
mod record;
mod resemblance;
mod signature;
mod signatures;
mod streak;
mod verdict;

#[cfg(test)]
pub mod tests;

pub use in_preset::{steps_with_remarks, suggest_edit};
pub use resemblance::looks_like_a_log;
pub use verdict::{Diagnosis, NodeState};

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::eks::Os;
use archive::{UnopenedFile, UnreadInputs};
use log::Log;

/// What has been learnt from the logs so far. It holds a few lines of each, whatever their size.
#[derive(Default)]
pub struct Logs {
    logs: Vec<Log>,
    unread: UnreadInputs,
}

impl Logs {
    /// Scans `input`, which is one log or an archive of logs, and keeps the lines that matter for
    /// the diagnosis. `name` is the file name that findings will show.
    pub fn add(&mut self, name: &str, input: &mut dyn Read) -> Result<()> {
        let mut read_log = |name: &str, input: &mut dyn Read| {
            let mut log = Log::new(name);
            let outcome = lines::for_each_line(input, |number, line| log.scan_line(number, line));
            if log.has_log_like_lines {
                self.logs.push(log);
            }
            outcome
        };
        archive::each_log(name, input, &mut read_log, &mut self.unread)
            .with_context(|| format!("cannot read {name} to its end"))
    }

    /// Adds a file, or every file in a folder. Returns an error for each file that could not be
    /// read, since the others are still worth a diagnosis.
    pub fn add_path(&mut self, path: &Path) -> Vec<anyhow::Error> {
        if !path.is_dir() {
            return Vec::from_iter(self.add_file(path).err());
        }

        let entries = ignore::WalkBuilder::new(path)
            .standard_filters(false)
            .sort_by_file_name(Ord::cmp)
            .build();
        let mut errors = Vec::new();
        for entry in entries {
            match entry {
                Ok(entry) if entry.path().is_file() => {
                    errors.extend(self.add_file(entry.path()).err())
                }
                // The walk descends into folders by itself.
                Ok(_) => {}
                Err(error) => errors.push(error.into()),
            }
        }
        errors
    }

    fn add_file(&mut self, path: &Path) -> Result<()> {
        let name = path.display().to_string();
        let mut file = std::fs::File::open(path).with_context(|| format!("cannot read {name}"))?;
        self.add(&name, &mut file)
    }

    /// Returns how many logs have been read. Each log of an archive counts.
    pub fn count(&self) -> usize {
        self.logs.len()
    }

    /// Fails if no log has been read at all. The error gives the likeliest reason.
    pub fn require_a_log(&self) -> Result<()> {
        if !self.logs.is_empty() {
            return Ok(());
        }

        if let Some(UnopenedFile { name, advice }) = self.unread.unopened.first() {
            bail!("cannot read {name}: {advice}");
        }
        if let Some(name) = self.unread.cut_short.first() {
            bail!("cannot read {name}: it is too large, or too deeply nested; unpack it first");
        }
        bail!(
            "the input is empty or does not look like a log, since no line has a timestamp, an error or a boot message; give a node's console output or journal, Karpenter's log, or a group's health issues"
        )
    }

    /// Works out from all the logs added so far why the node did not join. `os` is used only if the
    /// logs do not show the node's OS.
    pub fn diagnose(&self, os: Option<Os>) -> Diagnosis {
        verdict::diagnose_from_logs(&self.logs, &self.unread, os)
    }
}
