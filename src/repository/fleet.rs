//! Sorts the presets of a repository by the file that they write.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;

use super::judge::unknown_key_findings;
use super::{FoundPreset, Repository};
use crate::finding::{Finding, Rule, message};
use crate::preset::locate::{LocatedFinding, locate};
use crate::preset::{self, Destination, Document, Key, PresetOrigin, PresetSource};
use crate::read::candidate::has_terraform_hcl_extension;
use crate::sync::{FileChange, Planner, WriteRequest};
use crate::system::files;

/// The presets of a repository, grouped by the file that they write.
#[derive(Default)]
pub struct PresetsByDestination {
    /// The files of one folder stand together.
    pub files: Vec<DestinationFile>,
    /// These presets name no file to write, and no other preset extends them.
    pub presets_without_a_file: Vec<PresetOrigin>,
    /// This many presets are only bases for others.
    pub base_count: usize,
    /// These other files are in the folders that were searched, and may hold text of ours.
    pub other_files: Vec<PathBuf>,
    pub findings: Vec<LocatedFinding>,
}

/// Holds the presets that write one file. Each source has its request at the same position.
#[derive(Default)]
pub struct DestinationFile {
    pub sources: Vec<PresetSource>,
    requests: Vec<WriteRequest>,
}

/// What `sync` takes a preset to be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum PresetRole {
    /// The preset describes a node group.
    NodeGroup,
    /// The preset exists only for other presets to extend, so nothing is written for it.
    OnlyABase,
    /// The preset is only a base, unless the file in its `export.into` has a group for it. The
    /// planner finds that out when it reads the file.
    BaseUnlessFileHasItsGroup,
}

impl DestinationFile {
    /// Returns whether this file and `other` are hand-written Terraform files of one folder.
    pub fn shares_terraform_folder_with(&self, other: &Self) -> bool {
        let folder = self.terraform_folder();
        folder.is_some() && folder == other.terraform_folder()
    }

    /// Returns the resolved folder of this file if it is hand-written Terraform, in which presets
    /// update single groups. Returns `None` for a file that is generated as a whole, or is not HCL.
    fn terraform_folder(&self) -> Option<PathBuf> {
        // There is at least one request, and all of them name the same file.
        let Destination::GroupInFile { file, .. } = &self.requests[0].destination else {
            return None;
        };
        has_terraform_hcl_extension(&file.to_string_lossy())
            .then(|| files::resolved(files::folder_of(file)))
    }

    /// Plans the change that the presets make to their file. Nothing is written.
    pub fn plan(&self, planner: &mut Planner) -> FileChange {
        // There is at least one request, and all of them name the same file.
        planner.plan(self.requests[0].destination.file(), &self.requests)
    }
}

impl PresetsByDestination {
    /// Groups the repository's presets by the file that they write. Fails with the first error if
    /// any file of the search could not be read.
    pub fn from_repository(repository: Repository) -> Result<Self> {
        let Repository {
            presets,
            findings,
            other_files,
            errors,
            ..
        } = repository;
        if let Some(error) = errors.into_iter().next() {
            return Err(error);
        }

        let mut destinations = Self {
            findings,
            other_files,
            ..Self::default()
        };
        destinations.add_presets(presets);
        Ok(destinations)
    }

    /// Fills `self.files` with the files that the `presets` write, each with its presets. The files
    /// of one folder are adjacent.
    fn add_presets(&mut self, mut presets: Vec<FoundPreset>) {
        // Two paths may lead to one preset.
        let mut seen_paths = HashSet::new();
        presets.retain(|preset| {
            seen_paths.insert(preset.source.origin.file.as_deref().map(files::resolved))
        });

        let extended = extended_files(&presets);
        let mut by_folder_and_file: BTreeMap<_, DestinationFile> = BTreeMap::new();
        for preset in presets {
            if let Some((source, request)) = self.request_of(preset, &extended) {
                let path = files::resolved(request.destination.file());
                let folder = files::folder_of(&path).to_owned();
                let file = by_folder_and_file.entry((folder, path)).or_default();
                file.sources.push(source);
                file.requests.push(request);
            }
        }
        self.files = by_folder_and_file.into_values().collect();
    }

    /// Returns the preset's source, with a request to write the file that it names. If it writes no
    /// file, this returns `None`, and records it as a base for other presets or as having no file.
    /// `extended` holds the paths of the presets that others extend.
    fn request_of(
        &mut self,
        preset: FoundPreset,
        extended: &HashSet<PathBuf>,
    ) -> Option<(PresetSource, WriteRequest)> {
        let source = preset.source;
        // The search has already reported a preset that does not parse.
        let document = preset.document.ok()?;
        let (destination, mut faults) = preset::destination_with_findings(&document);

        let file = source.origin.file.as_deref();
        let is_extended = file.is_some_and(|file| extended.contains(&files::resolved(file)));
        let is_named = preset.is_named_by_operator;
        let role = role_of(&document, destination.as_ref(), is_extended, is_named);
        if role == PresetRole::OnlyABase {
            self.add_base(&source, &document, is_extended);
            return None;
        }

        let Some(destination) = destination else {
            // A preset need not name a file. That is an error only if the operator asked to sync
            // this very preset.
            if faults.is_empty() && is_named {
                faults.push(no_file_to_write());
            }
            self.add_preset_without_a_file(source, &document, &faults);
            return None;
        };
        let request = WriteRequest {
            document,
            destination,
            may_be_only_a_base: role == PresetRole::BaseUnlessFileHasItsGroup,
            leaves_no_marker: false,
            lines_approved_for_replacing: Default::default(),
        };
        Some((source, request))
    }

    /// Records a preset that is not a base and yet has no file to write, with the `faults` that say
    /// why.
    fn add_preset_without_a_file(
        &mut self,
        source: PresetSource,
        document: &Document,
        faults: &[Finding],
    ) {
        self.findings
            .extend(locate(faults, &source, &document.lineage, &[]));
        self.presets_without_a_file.push(source.origin);
    }

    /// Adds one to the count of base presets, for which nothing is written. If no preset extends
    /// this base although it names a file to update (`export.into`), its unknown keys are reported.
    fn add_base(&mut self, source: &PresetSource, document: &Document, is_extended: bool) {
        self.base_count += 1;

        // Such a preset was probably meant as a node group, and lacks an OS only because the key
        // `os` or `extends` is misspelt.
        if !is_extended && !document.field_text(Key::Into).is_empty() {
            let faults = unknown_key_findings(document);
            self.findings
                .extend(locate(&faults, source, &document.lineage, &[]));
        }
    }
}

/// Returns the resolved path of each file that one of the presets extends.
pub(super) fn extended_files(presets: &[FoundPreset]) -> HashSet<PathBuf> {
    let documents = presets
        .iter()
        .filter_map(|preset| preset.document.as_ref().ok());
    let bases = documents.flat_map(|document| document.lineage.bases());
    let paths: HashSet<_> = bases
        .filter_map(|base| base.source.origin.file.as_deref())
        .collect();
    paths.into_iter().map(files::resolved).collect()
}

/// Decides whether the preset `document` describes a node group, or is only a base that other
/// presets inherit from. `destination` is where it would be written, which may be inherited too.
/// `is_extended` says that another preset extends it, and `is_named` that the operator named it on
/// the command line.
fn role_of(
    document: &Document,
    destination: Option<&Destination>,
    is_extended: bool,
    is_named: bool,
) -> PresetRole {
    // A preset that names its own file or group describes a real group. A preset with a broken
    // `extends` is treated the same, so that its error is reported.
    if document.has_own_destination() || document.lineage.has_unreadable_base() {
        return PresetRole::NodeGroup;
    }

    // A preset that sets neither `os` nor `ami-mode` cannot be exported. If the operator named it
    // and nothing extends it, it was meant as a node group, and its errors have to be reported.
    if document.is_usable_only_as_a_base() {
        return if is_named && !is_extended {
            PresetRole::NodeGroup
        } else {
            PresetRole::OnlyABase
        };
    }

    if !is_extended {
        return PresetRole::NodeGroup;
    }
    match destination {
        // A preset can find its group in the file by name, without setting `export.group`.
        Some(Destination::GroupInFile { .. }) => PresetRole::BaseUnlessFileHasItsGroup,
        Some(Destination::WholeFile(_)) | None => PresetRole::OnlyABase,
    }
}

/// Returns the error for a preset that the operator asked to sync, and that names no file.
fn no_file_to_write() -> Finding {
    let message = "this preset does not name a file to write";
    let help = message![
        "set ",
        Key::Output,
        " to write a whole file, or ",
        Key::Into,
        " to edit a group in an existing file"
    ];
    Finding::error(Rule::MissingValue, message)
        .help(help)
        .at_key(Key::Output)
}
