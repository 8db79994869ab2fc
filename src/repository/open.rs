//! Finds out what one file is, and keeps only what the search wants of it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result};

use super::resemblance::{self, Resemblance};
use super::walk::{self, ListedFile, is_toml};
use super::{FoundPreset, GroupRow, Holding, RepositorySearch, Wanted};
use crate::eks::Target;
use crate::finding::{Finding, Rule};
use crate::node::PieceKind;
use crate::preset::locate::Located;
use crate::preset::{Origin, Source};
use crate::read::candidate::{hidden_by, is_named_like_user_data, is_worth_reading};
use crate::read::{self, Contents, FileReading, Reader};
use crate::system::files;

const MEND_OR_IGNORE: &str = "mend that, or name it in .ignore";

pub enum OpenedFile {
    Preset(Box<FoundPreset>),
    Groups(Box<GroupFile>),
    /// It is not about nodes, or is not wanted.
    Other,
    Failed(Error),
}

/// All that is kept of a file that is no preset, so that memory follows the largest root.
pub struct GroupFile {
    pub rows: Vec<GroupRow>,
    pub findings: Vec<Located>,
    pub holds: Holding,
    canonical_path: Option<PathBuf>,
    /// The canonical paths of the files that it pulls in.
    included: Vec<PathBuf>,
}

impl RepositorySearch {
    pub(super) fn open(&self, reader: &mut Reader, entry: &ListedFile) -> OpenedFile {
        if matches!(self.wanted, Wanted::Presets) {
            return self
                .open_as_a_preset(entry)
                .unwrap_or_else(OpenedFile::Failed);
        }
        match entry {
            ListedFile::Named(path) => self
                .open_named(reader, path)
                .unwrap_or_else(OpenedFile::Failed),
            ListedFile::Hidden(path, cause) => unread(path, cause),
            ListedFile::Found(path) => match self.open_found(reader, path) {
                Ok(opened) => opened,
                Err(error) if walk::speaks_of_nodes(path) => {
                    unread(path, &error.root_cause().to_string())
                }
                Err(_) => OpenedFile::Other,
            },
        }
    }

    fn open_as_a_preset(&self, entry: &ListedFile) -> Result<OpenedFile> {
        match entry {
            ListedFile::Named(path) => Ok(self.preset(Source::read(path)?, true)),
            ListedFile::Hidden(path, cause) if is_toml(path) || path.is_dir() => {
                let message = format!("any preset here was not read: {cause}");
                Ok(only_saying(
                    path,
                    Finding::warning(Rule::NotChecked, message).help(MEND_OR_IGNORE),
                ))
            }
            ListedFile::Found(path) if is_toml(path) => self.open_found_toml(path),
            ListedFile::Hidden(..) | ListedFile::Found(_) => Ok(OpenedFile::Other),
        }
    }

    fn open_found_toml(&self, path: &Path) -> Result<OpenedFile> {
        let source = match Source::read(path) {
            Err(_) if !resemblance::may_be_a_preset(path) => return Ok(OpenedFile::Other),
            source => source?,
        };
        Ok(match resemblance::of(&source.text) {
            Resemblance::Strong => self.preset(source, false),
            Resemblance::Slight => {
                let message =
                    "this file has an `export` table as a preset does, but was not read as one";
                let help = "name it on the command line to see its faults; if it is no preset, name it in .ignore";
                only_saying(path, Finding::warning(Rule::NotChecked, message).help(help))
            }
            Resemblance::None => OpenedFile::Other,
        })
    }

    fn open_named(&self, reader: &mut Reader, path: &Path) -> Result<OpenedFile> {
        let (name, bytes) = files::read_file_or_input(path)?;
        let path = (path != Path::new("-")).then_some(path);

        Ok(match reader.read(&name, path, &bytes)? {
            FileReading::Groups(contents) => self.groups(&contents, &name, path),
            FileReading::Preset(text) => {
                let origin = match path {
                    Some(path) => Origin::of_file(path),
                    None => Origin {
                        name,
                        ..Origin::default()
                    },
                };
                self.preset(Source { origin, text }, true)
            }
        })
    }

    fn open_found(&self, reader: &mut Reader, path: &Path) -> Result<OpenedFile> {
        if reader.can_pass_over(path) {
            return Ok(OpenedFile::Other);
        }
        if let Some(twin) = hidden_by(path) {
            return Ok(passed_over_for(&twin, path));
        }

        let name = path.display().to_string();
        let bytes = files::read(path)?;
        let text = read::text_of(&bytes)?;
        if is_toml(path) && resemblance::of(&text) == Resemblance::Strong {
            return Ok(self.preset(
                Source {
                    origin: Origin::of_file(path),
                    text,
                },
                false,
            ));
        }

        // Such a file may be for any machine, so it counts only if the operator will say its OS.
        let will_know_the_os = self.hints.os.is_some() || matches!(self.wanted, Wanted::Glance);
        let is_user_data = will_know_the_os && is_named_like_user_data(path);
        if !is_user_data && !is_worth_reading(&name, &text) {
            return Ok(OpenedFile::Other);
        }

        Ok(match reader.read(&name, Some(path), &bytes)? {
            // Tables like ours, with nothing else to go by, may be another program's.
            FileReading::Preset(text) if read::is_preset("", &text) => self.preset(
                Source {
                    origin: Origin::of_file(path),
                    text,
                },
                false,
            ),
            FileReading::Groups(contents)
                if contents.is_for_eks || (is_user_data && !contents.groups.is_empty()) =>
            {
                self.groups(&contents, &name, Some(path))
            }
            _ => OpenedFile::Other,
        })
    }

    fn preset(&self, mut source: Source, is_named: bool) -> OpenedFile {
        source.origin.reach = self.hints.reach;
        OpenedFile::Preset(Box::new(FoundPreset {
            document: source.merged(),
            source,
            is_named,
        }))
    }

    fn groups(&self, contents: &Contents, name: &str, path: Option<&Path>) -> OpenedFile {
        let mut findings = Located::all(self.judge_groups(contents), name);
        for found in &mut findings {
            found.finding.detach();
        }

        OpenedFile::Groups(Box::new(GroupFile {
            rows: contents
                .groups
                .iter()
                .map(|group| GroupRow::of_group(group, name))
                .collect(),
            findings,
            holds: holding_of(contents, name),
            canonical_path: path.and_then(canonical),
            included: contents
                .included
                .iter()
                .filter_map(|path| canonical(path))
                .collect(),
        }))
    }
}

impl OpenedFile {
    /// The canonical paths of the templates, the modules or the bases that it pulls in.
    pub fn included_files(&self) -> Vec<PathBuf> {
        match self {
            Self::Groups(file) => file.included.clone(),
            Self::Preset(preset) => {
                let bases = preset
                    .document
                    .iter()
                    .flat_map(|document| document.lineage.bases());
                bases
                    .filter_map(|base| canonical(base.source.origin.file.as_ref()?))
                    .collect()
            }
            Self::Other | Self::Failed(_) => Vec::new(),
        }
    }

    /// Whether it is to be listed and judged by itself, where other files pull in those of `included`.
    pub fn stands_alone(&self, included: &HashSet<PathBuf>) -> bool {
        let path = match self {
            Self::Groups(file) => file.canonical_path.clone(),
            Self::Preset(preset) => {
                // Of a circle of presets, none would be left.
                let counts_anyway = preset.document.as_ref().is_ok_and(|document| {
                    document.has_own_destination() || document.lineage.is_broken()
                });
                if counts_anyway {
                    return true;
                }
                preset.source.origin.file.as_deref().and_then(canonical)
            }
            Self::Other | Self::Failed(_) => None,
        };
        path.is_none_or(|path| !included.contains(&path))
    }
}

fn canonical(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok()
}

fn holding_of(contents: &Contents, name: &str) -> Holding {
    let Some(group) = contents
        .groups
        .iter()
        .find(|group| !group.cells().is_empty())
    else {
        return Holding::Nothing;
    };

    // The reader takes data that only speaks of a NodeConfig, such as a schema, for a faulty one.
    let only_speaks_of_one = group.tool == Target::UserData
        && matches!(group.data.pieces.as_slice(), [only]
            if only.kind == PieceKind::NodeConfig && only.document().key("kind").str() != "NodeConfig");
    if only_speaks_of_one || contents.may_be_a_preset(name) {
        return Holding::Nothing;
    }
    Holding::Groups {
        tool: group.tool,
        count: contents.groups.len(),
    }
}

/// A file of which there is only this to say.
fn only_saying(path: &Path, finding: Finding) -> OpenedFile {
    OpenedFile::Groups(Box::new(GroupFile::saying(path, finding)))
}

impl GroupFile {
    fn saying(path: &Path, finding: Finding) -> Self {
        Self {
            rows: Vec::new(),
            findings: vec![Located::new(finding, &path.display().to_string())],
            holds: Holding::Nothing,
            canonical_path: None,
            included: Vec::new(),
        }
    }
}

fn unread(path: &Path, cause: &str) -> OpenedFile {
    let reason = format!("this may declare EKS nodes, and cannot be read: {cause}");
    let finding = Finding::warning(Rule::NotChecked, &reason).help(MEND_OR_IGNORE);
    let rows = vec![GroupRow::unread(&path.display().to_string(), reason)];
    OpenedFile::Groups(Box::new(GroupFile {
        rows,
        ..GroupFile::saying(path, finding)
    }))
}

/// What is said of an `x.tf` beside which there is an `x.tofu`.
fn passed_over_for(twin: &Path, path: &Path) -> OpenedFile {
    if !walk::speaks_of_nodes(path) {
        return OpenedFile::Other;
    }
    let message = format!(
        "this file is not read, since OpenTofu loads {} in its place",
        twin.display()
    );
    let help = "if Terraform uses it too, check it by its name";
    only_saying(path, Finding::note(Rule::Advice, message).help(help))
}
