//! Adopts every group under a path, for `import --all`. Nothing is written here.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};

use super::file_names::{GroupToName, distinct_file_names};
use super::{AdoptableGroup, FoundGroup, GroupImporter, folder_to_search_around, import_in_place};
use crate::finding::{Message, Rule};
use crate::import;
use crate::preset::locate::LocatedFinding;
use crate::preset::{self, Destination, Document, Key};
use crate::read::Contents;
use crate::repository::{GroupRow, SearchScope};
use crate::sync::{self, WriteBack};
use crate::system::files;

/// What adopting the groups under a path comes to.
pub struct AdoptionPlan {
    pub rows: Vec<AdoptionRow>,
    pub presets: Vec<NewPreset>,
    /// These findings may explain why a group has no row.
    pub findings: Vec<LocatedFinding>,
}

pub struct AdoptionRow {
    pub group: GroupRow,
    pub result: AdoptionResult,
}

pub enum AdoptionResult {
    /// The group gets the preset at this position of [`AdoptionPlan::presets`]. Several groups get
    /// one preset if several callers of a module make them out of one text.
    Adopted(usize),
    /// The preset with this path or name keeps the group already.
    AlreadyHasPreset(String),
    OurExport,
    /// This says why the group cannot be adopted, and what to do.
    Refused(String),
}

/// The preset for one group, which has not been saved yet.
pub struct NewPreset {
    pub path: PathBuf,
    pub document: Document,
    /// The first `sync` rewrites the group, to mend a fault.
    pub mends_a_fault: bool,
    /// These messages say what the import had to assume.
    pub assumptions: Vec<Message>,
    group_name: String,
    group_file: PathBuf,
}

/// What is known while the groups are adopted one after another.
struct BatchState<'a> {
    /// The presets go into this folder.
    folder: &'a Path,
    /// These presets exist already. The key is the resolved path of the file that they write into.
    presets_by_file: HashMap<PathBuf, Vec<ExistingPreset>>,
    /// The key is the path of a file that has been looked at.
    files: HashMap<PathBuf, FileOwners>,
    new_presets: Vec<NewPreset>,
}

/// A preset that writes into one group of a file.
pub struct ExistingPreset {
    pub label: String,
    file: Option<PathBuf>,
    /// This is the preset's `export.group`.
    selector: Option<String>,
    /// Without a selector, the preset writes the group of this name, or else the only one.
    default_name: String,
}

/// Says who has the groups of one file. The keys are the groups' positions.
struct FileOwners {
    is_our_export: bool,
    existing_presets: HashMap<usize, String>,
    new_presets: HashMap<usize, usize>,
}

impl GroupImporter<'_> {
    /// Plans a new preset for each node group under `path`, which is a file or a folder. The
    /// presets are to be saved in `folder`, but nothing is written yet.
    pub fn plan_for_all(&mut self, path: &Path, folder: &Path) -> Result<AdoptionPlan> {
        let repository = self
            .new_search(SearchScope::Groups)
            .run(&[path.to_owned()])?;
        if let Some(error) = repository.errors.into_iter().next() {
            return Err(error);
        }
        let mut state = BatchState {
            folder,
            presets_by_file: self.existing_presets(path, folder)?,
            files: HashMap::new(),
            new_presets: Vec::new(),
        };

        let mut rows = Vec::new();
        for group in repository.groups {
            if group.is_of_a_preset() {
                continue;
            }
            let result = self
                .adopt(&group, &mut state)
                .unwrap_or_else(|error| AdoptionResult::Refused(format!("{error:#}")));
            rows.push(AdoptionRow { group, result });
        }

        let top = if path.is_dir() {
            path
        } else {
            files::folder_of(path)
        };
        Ok(AdoptionPlan {
            rows,
            presets: state.into_named_presets(top),
            findings: repository.findings,
        })
    }

    /// Finds the presets that update a node group inside an existing file, and indexes them by the
    /// resolved path of that file. It searches `folder`, and the repository or folder of `path`.
    /// A preset without an OS and an AMI mode is left out, since it is only a base for others.
    fn existing_presets(
        &self,
        path: &Path,
        folder: &Path,
    ) -> Result<HashMap<PathBuf, Vec<ExistingPreset>>> {
        let mut places = vec![folder_to_search_around(path)];
        if folder.is_dir() {
            places.push(folder.to_owned());
        }

        let mut by_file: HashMap<_, Vec<_>> = HashMap::new();
        for preset in self.new_search(SearchScope::Presets).run(&places)?.presets {
            if let Ok(document) = &preset.document
                && let Some(Destination::GroupInFile { file, group }) =
                    preset::destination(document)
                && !document.is_usable_only_as_a_base()
            {
                let presets = by_file.entry(files::resolved(&file)).or_default();
                presets.push(ExistingPreset::new(document, group));
            }
        }
        Ok(by_file)
    }

    /// Plans a new preset for the node group that a search found as `row`, unless nodesmith manages
    /// that group already. Fails with the reason if no preset could update the group in its file.
    fn adopt(&mut self, row: &GroupRow, state: &mut BatchState) -> Result<AdoptionResult> {
        let found = self.group_of(row)?;
        if let Some(result) = state.reason_to_skip(&found) {
            return Ok(result);
        }
        if let Some(unread) = &found.group().unread {
            bail!("{}; {}", unread.reason, unread.help);
        }

        // If the group comes from a local Terraform module, an existing preset may name the
        // module's file instead of the caller's, so that file is checked too.
        let adoptable = self.group_at_its_declaration(&found)?;
        if let Some(result) = state.reason_to_skip(&adoptable.found) {
            return Ok(result);
        }
        match self.check_write_back(&adoptable, state.folder) {
            WriteBack::Possible => state.add_preset(&adoptable).map(AdoptionResult::Adopted),
            WriteBack::Impossible(fault) => Err(anyhow!("{}; {}", fault.message, fault.help)),
            WriteBack::NotApplicable => Err(anyhow!(
                "nodesmith cannot update a group inside this kind of file; run `nodesmith import` on the file without --all, then name a file to write in the new preset's `export.output`"
            )),
        }
    }
}

impl BatchState<'_> {
    /// Returns the record of which preset manages each group in the file that `found` was read
    /// from. The record is built on first use.
    fn owners_in_file_of(&mut self, found: &FoundGroup) -> &mut FileOwners {
        let source = &found.source;
        self.files.entry(source.path.clone()).or_insert_with(|| {
            let presets = self.presets_by_file.get(&files::resolved(&source.path));

            let mut existing_presets = HashMap::new();
            for preset in presets.into_iter().flatten() {
                for position in preset.positions_in(&source.contents) {
                    existing_presets.insert(position, preset.label.clone());
                }
            }
            FileOwners {
                is_our_export: sync::is_an_export(&source.path),
                existing_presets,
                new_presets: HashMap::new(),
            }
        })
    }

    /// Says why the group needs no new preset: nodesmith exported its file, or a preset already
    /// manages it. Returns `None` if it needs one.
    fn reason_to_skip(&mut self, found: &FoundGroup) -> Option<AdoptionResult> {
        let owners = self.owners_in_file_of(found);
        if owners.is_our_export {
            return Some(AdoptionResult::OurExport);
        }
        let preset = owners.existing_presets.get(&found.position)?;
        Some(AdoptionResult::AlreadyHasPreset(preset.clone()))
    }

    /// Imports a group, and returns the position of its preset in `self.new_presets`. A group in a
    /// Terraform module gets one preset, however many callers the module has, so this fails if the
    /// callers give the group different operating systems.
    fn add_preset(&mut self, adoptable: &AdoptableGroup) -> Result<usize> {
        let found = &adoptable.found;
        let imported = import_in_place(adoptable, self.folder)?;

        let presets_by_group = &self.owners_in_file_of(found).new_presets;
        if let Some(&earlier_position) = presets_by_group.get(&found.position) {
            let earlier_os = self.new_presets[earlier_position]
                .document
                .field_text(Key::Os);
            if earlier_os != imported.document.field_text(Key::Os) {
                bail!(
                    "the same lines also define a node group that runs {earlier_os}, but a preset can describe only one OS; give each OS its own copy of the module"
                );
            }
            return Ok(earlier_position);
        }

        let position = self.new_presets.len();
        let presets_by_group = &mut self.owners_in_file_of(found).new_presets;
        presets_by_group.insert(found.position, position);

        // The import reports each guess that it had to make as `Undecided`.
        let mut assumptions = imported.findings;
        assumptions.retain(|finding| finding.rule == Rule::Undecided);
        self.new_presets.push(NewPreset {
            // The path is chosen once all presets are known, so that their names can differ.
            path: PathBuf::new(),
            document: imported.document,
            mends_a_fault: import::needs_rewriting(&adoptable.unresolved_group),
            assumptions: assumptions.into_iter().map(|note| note.message).collect(),
            group_name: found.group().name.clone(),
            group_file: found.source.path.clone(),
        });
        Ok(position)
    }

    /// Returns the file names, in lower case, of the existing presets that write into a group and
    /// lie in the folder for the new presets.
    fn names_of_existing_presets(&self) -> HashSet<String> {
        let folder = files::resolved(self.folder);

        let mut names = HashSet::new();
        for preset in self.presets_by_file.values().flatten() {
            if let Some(file) = &preset.file
                && let Some(name) = file.file_name()
                && files::resolved(files::folder_of(file)) == folder
            {
                names.insert(name.to_string_lossy().to_lowercase());
            }
        }
        names
    }

    /// Returns the new presets, each with its path. `top` is the folder that was searched for
    /// groups. If two groups share a name, their paths below `top` go into the presets' names.
    fn into_named_presets(mut self, top: &Path) -> Vec<NewPreset> {
        let mut groups = Vec::new();
        for preset in &self.new_presets {
            groups.push(GroupToName {
                name: &preset.group_name,
                file: &preset.group_file,
            });
        }

        let file_names = distinct_file_names(&groups, top, self.names_of_existing_presets());
        for (preset, file_name) in self.new_presets.iter_mut().zip(file_names) {
            preset.path = self.folder.join(file_name);
        }
        self.new_presets
    }
}

impl ExistingPreset {
    /// Records which node group a preset (`document`) updates. `selector` is the preset's
    /// `export.group`, which picks a group of the file by name, as in `web` or `web#2`.
    pub fn new(document: &Document, selector: Option<String>) -> Self {
        // Without a selector, the group is looked up by the group name that the preset sets, or
        // else by the name of the preset itself.
        let mut default_name = document.field_text(Key::GroupName);
        if default_name.is_empty() {
            default_name.clone_from(&document.origin.name);
        }
        Self {
            label: document.origin.label(),
            file: document.origin.file.clone(),
            selector,
            default_name,
        }
    }

    /// Returns the positions of the node groups that this preset manages in `contents`, the file
    /// that it updates. The preset's `export.group` selects them. If that is not set, the preset
    /// manages the file's only group, or else the groups that are called `default_name`.
    pub fn positions_in(&self, contents: &Contents) -> Vec<usize> {
        match &self.selector {
            Some(selector) => contents.positions_selected_by(selector),
            None if contents.groups.len() == 1 => vec![0],
            None => contents.positions_selected_by(&self.default_name),
        }
    }
}
