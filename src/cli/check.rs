//! `nodesmith check`

use std::collections::HashSet;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::Result;

use super::folder::files_under;
use super::input::{self, Facts, Ignored};
use super::report::{self, Format};
use super::{Outcome, output};
use crate::check;
use crate::eks::Target;
use crate::export;
use crate::finding::{Finding, Rule};
use crate::preset::locate::{Located, locate};
use crate::preset::{Key, Origin, Source, Waivers};
use crate::read::candidate::{is_named_like_user_data, may_be_about_nodes};
use crate::read::{self, Reader, Reading};
use crate::rules::AskBash;
use crate::system::files;

#[derive(clap::Args)]
pub struct Arguments {
    /// Files, or folders to search; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    facts: Facts,
    /// What presets are checked for [default: each preset's export.to]
    #[arg(long, value_name = "TARGET", value_parser = input::one_of(Target::CHOICES), ignore_case = true)]
    to: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    ignore: Ignored,
    /// Ask `bash -n` about every script, and not only where nodesmith has doubts
    #[arg(long)]
    syntax: bool,
    /// Let a file name others outside its repository
    #[arg(long)]
    allow_outside: bool,
}

/// That of Linux's main thread, on which the limit of nesting is tested.
const STACK: usize = 8 << 20;

/// How a file came to be checked.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Chosen {
    ByName,
    InFolder,
}

struct CheckedFile {
    path: Option<PathBuf>,
    findings: Vec<Located>,
    included: Vec<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let files = arguments.paths.iter().flat_map(|path| {
        if path.is_dir() {
            files_under(path).into_iter().map(|file| (file, Chosen::InFolder)).collect()
        } else {
            vec![(path.clone(), Chosen::ByName)]
        }
    });
    let (mut checked, mut outcome) = (Vec::new(), Outcome::Done);
    for result in arguments.check_all(&files.collect::<Vec<_>>())? {
        match result {
            Ok(file) => checked.extend(file),
            // The other files are still worth their findings.
            Err(error) => {
                output::error(&error);
                outcome = Outcome::Unreadable;
            }
        }
    }
    // A template is judged as its Terraform fills it in, not alone.
    let included: HashSet<_> = checked
        .iter()
        .flat_map(|file| &file.included)
        .filter_map(|path| path.canonicalize().ok())
        .collect();
    let is_included = |file: &CheckedFile| {
        !included.is_empty()
            && file
                .path
                .as_ref()
                .and_then(|path| path.canonicalize().ok())
                .is_some_and(|path| included.contains(&path))
    };
    let count = checked.len();
    let findings =
        checked.into_iter().filter(|file| !is_included(file)).flat_map(|file| file.findings);
    let findings: Vec<_> =
        findings.filter(|found| !found.finding.is_one_of(&arguments.ignore.rules)).collect();
    report::print(&findings, count, arguments.format)?;
    let is_faulty = findings.iter().any(|found| found.finding.is_error());
    Ok(if is_faulty && outcome == Outcome::Done { Outcome::Faulty } else { outcome })
}

impl Arguments {
    /// Each core takes a run of neighbours, since the files of a Terraform root share their work.
    fn check_all(&self, files: &[(PathBuf, Chosen)]) -> Result<Vec<Result<Option<CheckedFile>>>> {
        let check_run = |run: &[(PathBuf, Chosen)]| {
            let mut reader = Reader::new(self.facts.hints(self.allow_outside));
            Vec::from_iter(run.iter().map(|(file, chosen)| self.check(&mut reader, file, *chosen)))
        };
        let cores = thread::available_parallelism().map_or(1, usize::from);
        thread::scope(|scope| {
            let start = |run| {
                thread::Builder::new().stack_size(STACK).spawn_scoped(scope, move || check_run(run))
            };
            let workers = files.chunks(files.len().div_ceil(cores).max(1)).map(start);
            let workers = workers.collect::<Result<Vec<_>, _>>()?.into_iter();
            Ok(workers
                .flat_map(|worker| worker.join().unwrap_or_else(|panic| resume_unwind(panic)))
                .collect())
        })
    }

    /// Nothing for a file that was only found in a folder, and is not about EKS nodes.
    fn check(
        &self,
        reader: &mut Reader,
        path: &Path,
        chosen: Chosen,
    ) -> Result<Option<CheckedFile>> {
        let is_found = chosen == Chosen::InFolder;
        let (name, bytes) = match input::bytes_of(path) {
            Err(_)
                if is_found && path.metadata().is_ok_and(|file| file.len() > files::MAX_BYTES) =>
            {
                return Ok(None);
            }
            read => read?,
        };
        let is_user_data = reader.hints.os.is_some() && is_named_like_user_data(path);
        let is_marked = |text: String| is_user_data || may_be_about_nodes(&text);
        if is_found && !read::text_of(&bytes).is_some_and(is_marked) {
            return Ok(None);
        }
        let path = Some(path).filter(|path| *path != Path::new("-"));
        let (findings, included) = match reader.read(&name, path, &bytes)? {
            Reading::Preset(text) => {
                let origin =
                    path.map_or_else(|| Origin { name, ..Origin::default() }, Origin::of_file);
                let origin = Origin { allow_outside: self.allow_outside, ..origin };
                (self.check_preset(Source { origin, text }), Vec::new())
            }
            Reading::Groups(contents) => {
                if is_found && !contents.is_for_eks && (!is_user_data || contents.groups.is_empty())
                {
                    return Ok(None);
                }
                let mut findings = check::check(&contents, self.ask_bash());
                if contents.groups.is_empty() && contents.findings.is_empty() {
                    let message = "no EKS node group was found in this file";
                    let help = "name the file that declares the group, or its folder";
                    findings.push(Finding::note(Rule::Advice, message).help(help));
                }
                (Located::all(findings, &name), contents.included)
            }
        };
        Ok(Some(CheckedFile { path: path.map(Path::to_owned), findings, included }))
    }

    fn check_preset(&self, source: Source) -> Vec<Located> {
        let mut document = match source.parse() {
            Ok(document) => document,
            Err(fault) => return vec![*fault],
        };
        self.facts.apply(&mut document);
        if let Some(target) = &self.to {
            document.set_text(Key::To, target);
        }
        let mut findings =
            export::export_ignoring(&document, &self.ignore.rules, self.ask_bash()).findings;
        // Nothing is exported here, so a refusal can be waived too.
        let waivers = Waivers::of(&document, &self.ignore.rules);
        findings.retain(|finding| !waivers.cover(finding));
        let mut located = locate(&findings, &source, &[]);
        located.retain(|found| !found.finding.is_waived_in_place());
        located
    }

    fn ask_bash(&self) -> AskBash {
        if self.syntax { AskBash::Always } else { AskBash::InDoubt }
    }
}
