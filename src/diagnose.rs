//! Why a node did not join, read from its logs.
//!
//! `archive` finds the logs and `lines` streams them. `log` holds what one log showed of the rows
//! in `signatures`, and `verdict` weighs all the logs together.

mod archive;
mod in_preset;
mod lines;
mod log;
mod milestone;
mod signature;
mod signatures;
mod verdict;

#[cfg(test)]
pub mod tests;

pub use in_preset::{boot_order, edit_for};
pub use verdict::Diagnosis;

use std::io::Read;

use anyhow::{Context, Result};

use crate::eks::Os;
use log::Log;

/// What has been learnt from the logs so far. It holds a few lines of each, whatever their size.
#[derive(Default)]
pub struct Logs {
    read: Vec<Log>,
    /// The names of those that go on past the limit.
    cut_short: Vec<String>,
}

impl Logs {
    /// Reads a log, or each log of an archive.
    pub fn add(&mut self, name: &str, input: &mut dyn Read) -> Result<()> {
        let mut read_one = |name: &str, input: &mut dyn Read| {
            let mut log = Log::new(name);
            let outcome = lines::each(input, |number, line| log.read(number, line));
            self.read.push(log);
            outcome
        };
        let is_whole = archive::each_log(name, input, &mut read_one)
            .with_context(|| format!("cannot read {name} to its end"))?;
        self.cut_short.extend((!is_whole).then(|| name.to_owned()));
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.read.len()
    }

    /// `os` is used if the logs do not show one.
    pub fn diagnose(&self, os: Option<Os>) -> Diagnosis {
        verdict::weigh(&self.read, &self.cut_short, os)
    }
}
