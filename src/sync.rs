//! Puts exports into files, and says what each change does to nodes.

mod effect;
mod into;
mod whole;

pub use effect::{Verdict, between_exports};
pub use into::{can_take, has_markers};
pub use whole::second_provider;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::export::Export;
use crate::finding::Rule;
use crate::preset::{Destination, Document};
use crate::read::Inputs;
use crate::syntax::diff;
use crate::system::files::{self, Access};

#[derive(Clone, Default)]
pub struct Options {
    /// Go ahead where that loses something which a preset does not hold.
    pub force: bool,
    pub ignored: Vec<Rule>,
    pub inputs: Inputs,
}

/// One preset, with its bases merged in, and where its export goes.
pub struct Request {
    pub document: Document,
    pub destination: Destination,
}

/// What one file holds, and what it would hold.
pub struct Change {
    pub path: PathBuf,
    pub before: String,
    pub after: String,
    /// One for each request, in their order.
    pub groups: Vec<GroupChange>,
}

pub struct GroupChange {
    /// What is wrong with the file is among its findings too.
    pub export: Export,
    pub name: String,
    pub verdict: Verdict,
    /// The team's keys that move between the markers, each with its line from 1.
    pub taken_over: Vec<(String, usize)>,
    /// The errors among the findings are only about what would be lost, so force would do.
    pub needs_force: bool,
}

/// The change to one file, which all of the requests name. Nothing is written.
pub fn plan(path: &Path, requests: &[Request], options: &Options) -> Change {
    match requests {
        [only @ Request { destination: Destination::Whole(_), .. }] => {
            whole::plan(path, only, options)
        }
        _ => into::plan(path, requests, options),
    }
}

impl Change {
    pub fn has_errors(&self) -> bool {
        self.groups.iter().any(|group| group.export.has_errors())
    }

    pub fn is_stale(&self) -> bool {
        self.before != self.after
    }

    /// A unified diff, with its header.
    pub fn difference(&self) -> String {
        let [before, after] = [&self.before, &self.after].map(|text| text.replace("\r\n", "\n"));
        format!("--- {0}\n+++ {0}\n{1}", self.path.display(), diff::unified(&before, &after))
    }

    pub fn ensure_writable(&self, force: bool) -> Result<()> {
        let is_refused = !force && files::is_read_only(&self.path);
        ensure!(
            !is_refused,
            "{} is read-only, so nothing was written; pass --force",
            self.path.display()
        );
        Ok(())
    }

    pub fn write(&self) -> Result<()> {
        if self.is_stale() {
            files::write_with_folder(&self.path, &self.after, Access::Usual)
        } else {
            Ok(())
        }
    }
}
