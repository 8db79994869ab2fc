//! Puts exports into files, and says what each change does to nodes.

mod effect;
mod into;
mod whole;

pub use effect::{Verdict, between_exports};
pub use into::{can_take, has_markers};
pub use whole::second_provider;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::export::{self, Export};
use crate::finding::{Finding, Rule};
use crate::preset::{Destination, Document, Key};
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
    let is_whole = |request: &Request| matches!(request.destination, Destination::Whole(_));
    match requests {
        [only] if is_whole(only) => whole::plan(path, only, options),
        _ if requests.iter().any(is_whole) => whole::contested(path, requests),
        _ => into::plan(path, requests, options),
    }
}

impl GroupChange {
    fn unchanged(export: Export, name: String) -> Self {
        Self {
            export,
            name,
            verdict: Verdict::current(),
            taken_over: Vec::new(),
            needs_force: false,
        }
    }

    /// For a request that cannot be met. A fault of its bases comes first, since it may be the cause.
    fn refused(request: &Request, fault: Finding) -> Self {
        let mut export = export::sketch(&request.document);
        export.findings.retain(|finding| request.document.lineage.findings().contains(finding));
        if !export.has_errors() {
            let key =
                if request.document.text(Key::Output).is_empty() { Key::Into } else { Key::Output };
            export.findings = vec![if fault.place().is_some() { fault } else { fault.at(key) }];
        }
        let name = export.preset.group.name.clone();
        Self::unchanged(export, name)
    }
}

impl Change {
    fn refused(path: &Path, requests: &[Request], fault: &Finding) -> Self {
        let groups = requests.iter().map(|request| GroupChange::refused(request, fault.clone()));
        Self {
            path: path.to_owned(),
            before: String::new(),
            after: String::new(),
            groups: groups.collect(),
        }
    }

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
