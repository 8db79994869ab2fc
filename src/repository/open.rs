//! Finds out what one file is, and keeps only what the search wants of it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result};

use super::resemblance::{self, Resemblance};
use super::walk::{self, ListedFile, is_toml};
use super::{FileContentKind, FoundPreset, GroupRow, RepositorySearch, SearchScope, orphans};
use crate::eks::Target;
use crate::finding::{Finding, Rule};
use crate::node::PieceKind;
use crate::preset::locate::LocatedFinding;
use crate::preset::{PresetOrigin, PresetSource};
use crate::read::candidate::{is_named_like_user_data, is_worth_reading, overriding_tofu_file};
use crate::read::{self, Contents, FileReading, NodeGroup, Reader};
use crate::system::files;

const FIX_OR_IGNORE: &str = "make the path readable, or list it in a .ignore file to skip it";

pub enum OpenedFile {
    Preset(Box<FoundPreset>),
    Groups(Box<GroupFile>),
    /// The file is not about nodes, or the search does not want it.
    Other,
    Failed(Error),
}

/// Holds what is kept of a file that is not a preset. Its contents are dropped, so that the memory
/// in use depends only on the largest Terraform root.
pub struct GroupFile {
    pub rows: Vec<GroupRow>,
    pub findings: Vec<LocatedFinding>,
    pub content_kind: FileContentKind,
    /// The file is user data with gaps in it, which something else has to fill in.
    pub is_an_unfilled_template: bool,
    canonical_path: Option<PathBuf>,
    /// These are the canonical paths of the files that this one pulls in.
    included: Vec<PathBuf>,
}

/// How the search came to open a preset.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ReachedBy {
    /// The operator named the file.
    Name,
    /// The file was found in a folder.
    Search,
}

impl RepositorySearch {
    /// Reads one listed file, and finds out whether it is a preset, a file with node groups, or
    /// neither. A read error is a failure for a file that the user named. For a file found in a
    /// folder it is a warning, and only if the file may be about EKS nodes.
    pub(super) fn open(&self, reader: &mut Reader, entry: &ListedFile) -> OpenedFile {
        if matches!(self.scope, SearchScope::Presets) {
            return self
                .open_as_a_preset(entry)
                .unwrap_or_else(OpenedFile::Failed);
        }
        match entry {
            ListedFile::Named(path) => self
                .open_named(reader, path)
                .unwrap_or_else(OpenedFile::Failed),
            ListedFile::Unreadable(path, cause) => unreadable_file(path, cause),
            ListedFile::Found(path) => match self.open_found(reader, path) {
                Ok(opened) => opened,
                Err(error) if walk::may_be_about_nodes(path) => {
                    unreadable_file(path, &error.root_cause().to_string())
                }
                Err(_) => OpenedFile::Other,
            },
        }
    }

    /// Opens a file for a search that wants only presets.
    fn open_as_a_preset(&self, entry: &ListedFile) -> Result<OpenedFile> {
        match entry {
            ListedFile::Named(path) => {
                Ok(self.opened_preset(PresetSource::read(path)?, ReachedBy::Name))
            }
            ListedFile::Unreadable(path, cause) if is_toml(path) || path.is_dir() => {
                let message = format!("this path may hold a preset, but was not read: {cause}");
                Ok(file_with_one_finding(
                    path,
                    Finding::warning(Rule::NotChecked, message).help(FIX_OR_IGNORE),
                ))
            }
            ListedFile::Found(path) if is_toml(path) => self.open_found_toml(path),
            ListedFile::Unreadable(..) | ListedFile::Found(_) => Ok(OpenedFile::Other),
        }
    }

    /// Opens a TOML file that was found in a folder, and may be a preset or another program's file.
    fn open_found_toml(&self, path: &Path) -> Result<OpenedFile> {
        let source = match PresetSource::read(path) {
            // An unreadable file is an error only if it may be a preset.
            Err(_) if !resemblance::may_be_a_preset(path) => return Ok(OpenedFile::Other),
            source => source?,
        };
        Ok(match resemblance::to_a_preset(&source.text) {
            Resemblance::Strong => self.opened_preset(source, ReachedBy::Search),
            Resemblance::Slight => {
                let message = "this file was skipped, because nodesmith is not sure that it is a preset: it has an `export` table, but none of the other keys that mark a preset";
                let help = "if the file is a nodesmith preset, name it on the command line to see its errors; if not, list it in a .ignore file to skip it";
                file_with_one_finding(path, Finding::warning(Rule::NotChecked, message).help(help))
            }
            Resemblance::None => OpenedFile::Other,
        })
    }

    /// Opens a file that the operator named. The path `-` means standard input.
    fn open_named(&self, reader: &mut Reader, path: &Path) -> Result<OpenedFile> {
        let (name, bytes) = files::read_file_or_stdin(path)?;
        let is_standard_input = path == Path::new("-");
        let path = if is_standard_input { None } else { Some(path) };

        Ok(match reader.read(&name, path, &bytes)? {
            FileReading::Groups(contents) => self.opened_groups(&contents, &name, path),
            FileReading::Preset(text) => {
                let origin = match path {
                    Some(path) => PresetOrigin::of_file(path),
                    None => PresetOrigin {
                        name,
                        ..PresetOrigin::default()
                    },
                };
                self.opened_preset(PresetSource { origin, text }, ReachedBy::Name)
            }
        })
    }

    /// Opens a file that was found in a folder. Most such files are not about nodes, so the cheap
    /// tests come first.
    fn open_found(&self, reader: &mut Reader, path: &Path) -> Result<OpenedFile> {
        if reader.can_skip_file(path) {
            return Ok(OpenedFile::Other);
        }
        // OpenTofu ignores `x.tf` where there is an `x.tofu`.
        if let Some(twin) = overriding_tofu_file(path) {
            return Ok(skipped_in_favour_of(&twin, path));
        }

        let name = path.display().to_string();
        let bytes = files::read(path)?;
        let text = read::text_of(&bytes)?;
        if is_toml(path) && resemblance::to_a_preset(&text) == Resemblance::Strong {
            return Ok(self.found_preset(path, text));
        }

        let is_user_data = self.counts_as_user_data(path);
        if !is_user_data && !is_worth_reading(&name, &text) {
            return Ok(OpenedFile::Other);
        }

        let reading = reader.read(&name, Some(path), &bytes)?;
        if !is_about_eks(&reading, is_user_data) {
            return Ok(OpenedFile::Other);
        }
        Ok(match reading {
            FileReading::Preset(text) => self.found_preset(path, text),
            FileReading::Groups(contents) => self.opened_groups(&contents, &name, Some(path)),
        })
    }

    /// Says whether a file is taken for a node's user data because of its name alone. Such a file
    /// may be for any machine, so it counts only if the operator has given its OS, or if the
    /// wizard, which searches with `QuickSearch`, can ask for the OS.
    fn counts_as_user_data(&self, path: &Path) -> bool {
        let will_know_the_os =
            self.hints.os.is_some() || matches!(self.scope, SearchScope::QuickSearch);
        will_know_the_os && is_named_like_user_data(path)
    }

    /// Returns the preset with this text, which was found in a folder and not named by the
    /// operator.
    fn found_preset(&self, path: &Path, text: String) -> OpenedFile {
        let origin = PresetOrigin::of_file(path);
        self.opened_preset(PresetSource { origin, text }, ReachedBy::Search)
    }

    /// Parses a preset, and merges its bases into it.
    fn opened_preset(&self, mut source: PresetSource, reached_by: ReachedBy) -> OpenedFile {
        source.origin.reach = self.hints.file_reach;
        OpenedFile::Preset(Box::new(FoundPreset {
            document: source.merged(),
            source,
            is_named_by_operator: reached_by == ReachedBy::Name,
            findings: Vec::new(),
        }))
    }

    /// Checks the node groups of a file, and keeps only a summary row for each, and the findings.
    fn opened_groups(&self, contents: &Contents, name: &str, path: Option<&Path>) -> OpenedFile {
        let mut findings =
            LocatedFinding::sorted_by_file_and_line(self.judge_groups(contents), name);
        // A finding would otherwise keep the whole file's text in memory.
        for located in &mut findings {
            located.finding.release_source_file();
        }

        let mut rows = Vec::new();
        for (position, group) in contents.groups.iter().enumerate() {
            let mut row = GroupRow::of_group(group, name, position);
            self.add_findings_and_boot_order(&mut row, contents, group);
            rows.push(row);
        }

        OpenedFile::Groups(Box::new(GroupFile {
            rows,
            findings,
            content_kind: content_kind_of(contents, name),
            is_an_unfilled_template: orphans::is_an_unfilled_template(contents),
            canonical_path: path.and_then(canonical),
            included: contents
                .included_files
                .iter()
                .filter_map(|path| canonical(path))
                .collect(),
        }))
    }
}

impl OpenedFile {
    /// Returns the canonical paths of the templates, the modules or the bases that the file pulls
    /// in.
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

    /// Says whether the file should be listed and checked by itself. It should not if it is in
    /// `included`, the files that others pull in as a template, a module or a base preset. A preset
    /// that names its own destination, or whose `extends` is broken, always stands alone.
    pub fn stands_alone(&self, included: &HashSet<PathBuf>) -> bool {
        let path = match self {
            Self::Groups(file) => file.canonical_path.clone(),
            Self::Preset(preset) => {
                // A cycle of presets counts as a broken `extends`. Each preset in it is included by
                // another, so without this exception none of them would be checked.
                let always_stands_alone = preset.document.as_ref().is_ok_and(|document| {
                    document.has_own_destination() || document.lineage.has_unreadable_base()
                });
                if always_stands_alone {
                    return true;
                }
                preset.source.origin.file.as_deref().and_then(canonical)
            }
            Self::Other | Self::Failed(_) => None,
        };
        path.is_none_or(|path| !included.contains(&path))
    }
}

/// Returns the absolute path with its links resolved, or `None` if the file cannot be reached.
fn canonical(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok()
}

/// Summarises a parsed file for the wizard's file list: its tool and its number of node groups.
/// Returns `NothingToOpen` if no group fits any OS and AMI mode, or if the reader has probably
/// mistaken other data, such as an unfinished preset, for a node group.
fn content_kind_of(contents: &Contents, name: &str) -> FileContentKind {
    let importable = contents
        .groups
        .iter()
        .find(|group| !group.possible_os_mode_pairs().is_empty());
    let Some(group) = importable else {
        return FileContentKind::NothingToOpen;
    };

    if only_mentions_a_node_config(group) || contents.may_be_a_preset(name) {
        return FileContentKind::NothingToOpen;
    }
    FileContentKind::Groups {
        tool: group.tool,
        count: contents.groups.len(),
    }
}

/// Says whether a file that was found in a folder belongs in the search results, judging by its
/// `reading`. `is_user_data` says that the file's name already marks it as a node's user data.
fn is_about_eks(reading: &FileReading, is_user_data: bool) -> bool {
    match reading {
        // The reader also takes a file for a preset because of its tables. That is not enough here,
        // since another program's TOML may have similar tables.
        FileReading::Preset(text) => resemblance::starts_like_a_preset(text),
        FileReading::Groups(contents) => {
            contents.is_for_eks || (is_user_data && !contents.groups.is_empty())
        }
    }
}

/// Says whether the supposed node group is only data that mentions NodeConfig, such as a JSON
/// schema. The file reader mistakes such data for a faulty NodeConfig.
fn only_mentions_a_node_config(group: &NodeGroup) -> bool {
    let [piece] = group.user_data.pieces.as_slice() else {
        return false;
    };
    group.tool == Target::UserData
        && piece.kind == PieceKind::NodeConfig
        && piece.document().key("kind").str() != "NodeConfig"
}

/// Returns the result for a file that gives no groups, and only this finding.
pub fn file_with_one_finding(path: &Path, finding: Finding) -> OpenedFile {
    OpenedFile::Groups(Box::new(GroupFile::with_one_finding(path, finding)))
}

impl GroupFile {
    /// Makes the result for a file that has no node groups, and only this finding.
    fn with_one_finding(path: &Path, finding: Finding) -> Self {
        Self {
            rows: Vec::new(),
            findings: vec![LocatedFinding::new(finding, &path.display().to_string())],
            content_kind: FileContentKind::NothingToOpen,
            is_an_unfilled_template: false,
            canonical_path: None,
            included: Vec::new(),
        }
    }
}

/// Returns a row and a warning for a file that may declare nodes, and cannot be read because of
/// `cause`.
fn unreadable_file(path: &Path, cause: &str) -> OpenedFile {
    let reason = format!("this path may declare EKS nodes, but cannot be read: {cause}");
    let finding = Finding::warning(Rule::NotChecked, &reason).help(FIX_OR_IGNORE);
    let rows = vec![GroupRow::unread(&path.display().to_string(), reason)];
    OpenedFile::Groups(Box::new(GroupFile {
        rows,
        ..GroupFile::with_one_finding(path, finding)
    }))
}

/// Returns the result for a file `x.tf` that is skipped because OpenTofu reads its `twin`,
/// `x.tofu`, instead. There is a note only if the file may be about EKS nodes.
fn skipped_in_favour_of(twin: &Path, path: &Path) -> OpenedFile {
    if !walk::may_be_about_nodes(path) {
        return OpenedFile::Other;
    }
    let message = format!(
        "this file was skipped, because OpenTofu loads {} instead",
        twin.display()
    );
    let help = "Terraform, unlike OpenTofu, does load this file; if you use Terraform, name the file on the command line to have it checked";
    file_with_one_finding(path, Finding::note(Rule::Advice, message).help(help))
}
