//! Reads the files and folders that `check` and `groups` are given, on every core.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::folder::{self, Found};
use super::input::{self, Facts};
use super::listing::Row;
use super::{cores, output};
use crate::finding::{Finding, Rule};
use crate::preset::locate::Located;
use crate::preset::{Document, Origin, Source};
use crate::read::candidate::{hidden_by, is_named_like_user_data, is_worth_reading};
use crate::read::{self, Contents, Reader, Reading};

#[derive(clap::Args)]
#[group(id = "survey")]
pub struct Arguments {
    /// Files, or folders to search; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    pub facts: Facts,
    /// Let a file name others outside its repository
    #[arg(long)]
    allow_outside: bool,
}

/// What a command wants to know of each file, beside its groups.
pub trait Judge: Sync {
    /// The document has its bases merged in.
    fn of_preset(&self, source: &Source, document: Document) -> Vec<Located>;
    fn of_groups(&self, contents: &Contents) -> Vec<Finding>;
}

#[derive(Default)]
pub struct Survey {
    pub files: usize,
    pub groups: Vec<Row>,
    pub findings: Vec<Located>,
    /// A file that was named could not be read, which has been said.
    pub has_unreadable: bool,
}

/// All that is kept of a file once it has been read.
#[derive(Default)]
struct Seen {
    path: Option<PathBuf>,
    groups: Vec<Row>,
    findings: Vec<Located>,
    included: Vec<PathBuf>,
}

enum Chosen {
    ByName(PathBuf),
    InFolder(Found),
}

impl Arguments {
    pub fn survey(&self, judge: &impl Judge) -> Result<Survey> {
        let chosen = self.paths.iter().flat_map(|path| {
            if path.is_dir() {
                folder::search(path, self.allow_outside)
                    .into_iter()
                    .map(Chosen::InFolder)
                    .collect()
            } else {
                vec![Chosen::ByName(path.clone())]
            }
        });
        let (mut survey, mut files) = (Survey::default(), Vec::new());
        for result in self.read_all(&chosen.collect::<Vec<_>>(), judge)? {
            match result {
                Ok(file) => files.push(file),
                // The other files are still worth their findings.
                Err(error) => {
                    output::error(&error);
                    survey.has_unreadable = true;
                }
            }
        }
        survey.files = files.len();
        // A template, a module or a base is judged as its caller fills it in, not alone.
        let included: HashSet<_> = files
            .iter_mut()
            .flat_map(|file| file.included.drain(..))
            .collect();
        for file in files {
            if !file.path.is_some_and(|path| included.contains(&path)) {
                survey.groups.extend(file.groups);
                survey.findings.extend(file.findings);
            }
        }
        Ok(survey)
    }

    /// Each core takes a run of neighbours, since the files of a Terraform root share their work.
    fn read_all(&self, files: &[Chosen], judge: &impl Judge) -> Result<Vec<Result<Seen>>> {
        let inputs = self.facts.terraform.inputs()?;
        let read_run = |run: &[Chosen]| {
            let hints = self.facts.hints(self.allow_outside);
            let mut reader = Reader::new(hints).with_inputs(inputs.clone());
            let read = |chosen: &Chosen| match chosen {
                Chosen::ByName(path) => self.read(&mut reader, path, false, judge).transpose(),
                Chosen::InFolder(Found::Hidden(path, cause)) => Some(Ok(unread(path, cause))),
                Chosen::InFolder(Found::File(path)) if let Some(twin) = hidden_by(path) => {
                    folder::speaks_of_nodes(path).then(|| Ok(passed_over_for(&twin, path)))
                }
                Chosen::InFolder(Found::File(path)) => {
                    match self.read(&mut reader, path, true, judge) {
                        Ok(seen) => seen.map(Ok),
                        Err(error) => folder::speaks_of_nodes(path)
                            .then(|| Ok(unread(path, &error.root_cause().to_string()))),
                    }
                }
            };
            Vec::from_iter(run.iter().filter_map(read))
        };
        cores::each(files, read_run)
    }

    /// Nothing for a file that was only found in a folder, and is not about EKS nodes.
    fn read(
        &self,
        reader: &mut Reader,
        path: &Path,
        is_found: bool,
        judge: &impl Judge,
    ) -> Result<Option<Seen>> {
        let (name, bytes) = input::bytes_of(path)?;
        let is_user_data = reader.hints.os.is_some() && is_named_like_user_data(path);
        if is_found && !is_user_data && !is_worth_reading(&name, &read::text_of(&bytes)?) {
            return Ok(None);
        }
        let path = Some(path).filter(|path| *path != Path::new("-"));
        let mut seen = Seen {
            path: path.and_then(|path| path.canonicalize().ok()),
            ..Seen::default()
        };
        match reader.read(&name, path, &bytes)? {
            // Tables like ours, with nothing else to go by, may be another program's.
            Reading::Preset(text) if is_found && !read::is_preset("", &text) => return Ok(None),
            Reading::Preset(text) => {
                let origin = path.map_or_else(
                    || Origin {
                        name: name.clone(),
                        ..Origin::default()
                    },
                    Origin::of_file,
                );
                let source = Source {
                    origin: Origin {
                        allow_outside: self.allow_outside,
                        ..origin
                    },
                    text,
                };
                seen.add_preset(&source, &name, judge);
            }
            Reading::Groups(contents) => {
                if is_found && !contents.is_for_eks && (!is_user_data || contents.groups.is_empty())
                {
                    return Ok(None);
                }
                seen.groups = contents
                    .groups
                    .iter()
                    .map(|group| Row::of_group(group, &name))
                    .collect();
                seen.findings = Located::all(judge.of_groups(&contents), &name);
                seen.included = contents
                    .included
                    .iter()
                    .filter_map(|path| path.canonicalize().ok())
                    .collect();
            }
        }
        seen.findings
            .iter_mut()
            .for_each(|found| found.finding.detach());
        Ok(Some(seen))
    }
}

impl Seen {
    fn add_preset(&mut self, source: &Source, name: &str, judge: &impl Judge) {
        let document = match source.merged() {
            Ok(document) => document,
            Err(fault) => {
                self.groups.push(Row::of_preset(None, name));
                return self.findings.push(*fault);
            }
        };
        let bases = document.lineage.bases().iter();
        self.included = bases
            .filter_map(|base| base.source.origin.file.as_ref()?.canonicalize().ok())
            .collect();
        // It is judged even if another preset extends it. So is a circle, of which none would be left.
        if document.has_own_destination() || document.lineage.is_broken() {
            self.path = None;
        }
        if !document.is_only_a_base() {
            self.groups.push(Row::of_preset(Some(&document), name));
        }
        self.findings = judge.of_preset(source, document);
    }
}

fn unread(path: &Path, cause: &str) -> Seen {
    let name = path.display().to_string();
    let reason = format!("this may declare EKS nodes, and cannot be read: {cause}");
    let finding =
        Finding::warning(Rule::NotChecked, &reason).help("mend that, or name it in .ignore");
    let groups = vec![Row::unread(&name, reason)];
    Seen {
        groups,
        findings: Located::all(vec![finding], &name),
        ..Seen::default()
    }
}

/// What is said of an `x.tf` beside which there is an `x.tofu`.
fn passed_over_for(twin: &Path, path: &Path) -> Seen {
    let message = format!(
        "this file is not read, since OpenTofu loads {} in its place",
        twin.display()
    );
    let finding =
        Finding::note(Rule::Advice, message).help("if Terraform uses it too, check it by its name");
    Seen {
        findings: Located::all(vec![finding], &path.display().to_string()),
        ..Seen::default()
    }
}
