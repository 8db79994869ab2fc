//! Puts exports into files, and proves first that this harms nothing.
//!
//! Every write goes through a [`Planner`], which works out a [`FileChange`] and writes nothing. `whole`
//! plans for an export that has a file to itself, and `into` for one group in a file of the team's.
//! Both ask the `stamp` of the earlier text who wrote it, and object through `loss` where the result
//! would not hold what someone else wrote. `effect` says what applying the change does to nodes.
//! A [`Writer`] then saves the changes that have no error.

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
pub use effect::{Verdict, between_exports};
pub use into::{WayBack, has_markers, way_back};
pub use leftovers::Leftovers;
pub use whole::{difference_from, is_an_export};
pub use write::{FileWriter, Overtaken};

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::export::{self, Export};
use crate::finding::{Finding, Rule};
use crate::preset::{Destination, Document, Key, Origin};
use crate::read::Inputs;
use crate::rules::AskBash;
use crate::syntax::diff;
use crate::system::files;
use crate::system::home::Home;
use crate::tools::updates::Effect;
use record::Records;
use stamp::Stamp;

#[derive(Clone, Default)]
pub struct WriteOptions {
    /// Go ahead where that loses something which the preset does not hold.
    pub force: bool,
    pub ignored: Vec<Rule>,
    pub inputs: Inputs,
    /// Where the operator's saved presets are, and the record of files outside any repository.
    pub home: Option<Home>,
}

/// One preset, with its bases merged in, and where its export goes.
pub struct WriteRequest {
    pub document: Document,
    pub destination: Destination,
    /// Other presets extend this one, so it may be meant only for them.
    pub may_be_only_a_base: bool,
}

/// What one file holds, and what it would hold.
pub struct FileChange {
    pub path: PathBuf,
    pub before: String,
    pub after: String,
    /// There is one for each request, in their order.
    pub groups: Vec<GroupChange>,
    /// One export is all of the file.
    pub is_whole: bool,
    /// The bytes that the change was worked out from, if the file existed.
    saved: Option<Vec<u8>>,
    /// The new stamp of a file that cannot hold one itself.
    recorded_stamp: Option<Stamp>,
}

pub struct GroupChange {
    /// What is wrong with the file is among its findings too.
    pub export: Export,
    pub name: String,
    pub verdict: Verdict,
    /// The other groups that use the same launch template or class, and so change too.
    pub sharers: Vec<Sharer>,
    /// The team's keys that move between the markers.
    pub taken_over: Vec<TakenKey>,
    /// The file lacks what the preset renders. A stamp that is out of date does not count.
    pub is_stale: bool,
    /// The errors among the findings are only about what would be lost, so force would do.
    pub needs_force: bool,
    /// The preset turned out to have no group of its own in the file.
    pub is_only_a_base: bool,
}

pub struct Sharer {
    pub name: String,
    pub verdict: Verdict,
}

pub struct TakenKey {
    pub key: String,
    /// Counted from 1.
    pub line: usize,
}

/// Works out changes. It reads a Terraform root once for all the files in it, so give it the files
/// of one folder one after another.
pub struct Planner<'a> {
    options: &'a WriteOptions,
    roots: into::Roots,
    records: Records,
}

impl<'a> Planner<'a> {
    pub fn new(options: &'a WriteOptions) -> Self {
        let roots = into::Roots::new(&options.inputs);
        Self {
            options,
            roots,
            records: Records::new(options.home.as_ref()),
        }
    }

    /// The change to one file, which all of the requests name.
    pub fn plan(&mut self, path: &Path, requests: &[WriteRequest]) -> FileChange {
        match requests {
            [only] if only.wants_the_whole_file() => {
                let WriteRequest { document, .. } = only;
                let export =
                    export::export_ignoring(document, &self.options.ignored, AskBash::InDoubt);
                self.plan_replacing(path, export, &document.origin)
            }
            _ if requests.iter().any(WriteRequest::wants_the_whole_file) => {
                whole::contested(path, requests)
            }
            _ => into::plan(path, requests, self.options, &mut self.roots),
        }
    }

    /// The change that makes `export`, of the preset at `origin`, the whole of a file.
    pub fn plan_replacing(&mut self, path: &Path, export: Export, origin: &Origin) -> FileChange {
        whole::plan(path, export, origin, self.options, &mut self.records)
    }
}

/// The change that one request makes. Nothing is written.
pub fn plan(request: WriteRequest, options: &WriteOptions) -> FileChange {
    let path = request.destination.file().clone();
    Planner::new(options).plan(&path, &[request])
}

impl WriteRequest {
    pub fn new(document: Document, destination: Destination) -> Self {
        Self {
            document,
            destination,
            may_be_only_a_base: false,
        }
    }

    fn wants_the_whole_file(&self) -> bool {
        matches!(self.destination, Destination::Whole(_))
    }
}

impl GroupChange {
    fn unchanged(export: Export, name: String) -> Self {
        Self {
            export,
            name,
            verdict: Verdict::current(),
            sharers: Vec::new(),
            taken_over: Vec::new(),
            is_stale: false,
            needs_force: false,
            is_only_a_base: false,
        }
    }

    /// For a request that cannot be met. A fault of its bases comes first, since it may be the cause.
    fn refused(request: &WriteRequest, fault: Finding) -> Self {
        let WriteRequest { document, .. } = request;
        let mut export = export::sketch(document);
        export
            .findings
            .retain(|finding| document.lineage.findings().contains(finding));

        if !export.has_errors() {
            let key = if request.wants_the_whole_file() {
                Key::Output
            } else {
                Key::Into
            };
            export.findings = vec![if fault.place().is_some() {
                fault
            } else {
                fault.at_key(key)
            }];
        }
        let name = export.preset.group.name.clone();
        Self::unchanged(export, name)
    }

    /// Adds an error that force does not lift.
    fn refuse(&mut self, fault: Finding) {
        self.needs_force = false;
        self.export.findings.insert(0, fault);
    }

    /// Adds the errors about what the write would lose, unless it is forced.
    fn object_to(&mut self, losses: Vec<Finding>, options: &WriteOptions) {
        if !losses.is_empty() && !options.force {
            self.needs_force = !self.export.has_errors();
            self.export.findings.splice(0..0, losses);
        }
    }

    /// The name and the verdict of each group that the preset reaches, its own first.
    pub fn verdicts(&self) -> impl Iterator<Item = (&str, &Verdict)> {
        let sharers = self
            .sharers
            .iter()
            .map(|sharer| (sharer.name.as_str(), &sharer.verdict));
        [(self.name.as_str(), &self.verdict)]
            .into_iter()
            .chain(sharers)
    }

    pub fn worst_effect(&self) -> Effect {
        self.verdicts()
            .map(|(_, verdict)| verdict.effect)
            .max()
            .unwrap_or(Effect::None)
    }
}

impl FileChange {
    fn refused(path: &Path, requests: &[WriteRequest], fault: &Finding) -> Self {
        let groups = requests
            .iter()
            .map(|request| GroupChange::refused(request, fault.clone()));
        Self {
            path: path.to_owned(),
            before: String::new(),
            after: String::new(),
            groups: groups.collect(),
            is_whole: false,
            saved: None,
            recorded_stamp: None,
        }
    }

    pub fn has_errors(&self) -> bool {
        self.groups.iter().any(|group| group.export.has_errors())
    }

    /// Whether the file lacks something that a preset renders.
    pub fn is_stale(&self) -> bool {
        self.groups.iter().any(|group| group.is_stale)
    }

    /// Whether the file is current, and only its stamp is missing or out of date. That alone is no
    /// reason to write to a file that is marked read-only.
    pub fn only_gets_a_stamp(&self) -> bool {
        !self.is_stale() && self.before != self.after && !files::is_read_only(&self.path)
    }

    /// A unified diff, with its header.
    pub fn difference(&self) -> String {
        let [before, after] = [&self.before, &self.after].map(|text| text.replace("\r\n", "\n"));
        format!(
            "--- {0}\n+++ {0}\n{1}",
            self.path.display(),
            diff::unified(&before, &after)
        )
    }

    pub fn ensure_writable(&self, force: bool) -> Result<()> {
        let is_refused = self.is_stale() && !force && files::is_read_only(&self.path);
        ensure!(
            !is_refused,
            "{} is read-only, so nothing was written; pass --force",
            self.path.display()
        );
        Ok(())
    }
}
