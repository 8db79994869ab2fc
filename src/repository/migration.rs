//! Plans the move of every AL2 group under some paths to another OS. Nothing is written here.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::adoption::{ExistingPreset, folder_to_search_around};
use super::{FoundPreset, GroupRow, Repository, RepositorySearch, RowSource, SearchScope};
use crate::eks::Os;
use crate::preset::locate::LocatedFinding;
use crate::preset::{self, Destination};
use crate::read::{Contents, Hints, TerraformValues};
use crate::sync::{FileChange, MigrationOutcome, MigrationPlanner, SourceRole, ToDo};
use crate::system::files;

/// What moving the groups under some paths comes to.
pub struct Migration {
    /// Each group under the paths has a row, whichever OS it runs.
    pub rows: Vec<MigrationRow>,
    pub changes: Vec<FileChange>,
    /// These findings may explain why a group has no row.
    pub findings: Vec<LocatedFinding>,
}

pub struct MigrationRow {
    pub group: GroupRow,
    pub result: MigrationOutcome,
    /// The preset with this path keeps the group.
    pub preset: Option<String>,
}

/// The presets that write files, by the resolved path of each file.
#[derive(Default)]
struct PresetsByFile {
    of_groups: HashMap<PathBuf, Vec<ExistingPreset>>,
    of_whole_files: HashMap<PathBuf, String>,
}

/// What is known of a file that was given to the planner.
struct PlannedFile {
    /// The file was given at this position.
    position: usize,
    /// These presets keep the groups at these positions.
    presets: BTreeMap<usize, String>,
}

impl Migration {
    /// Plans the move to `to` of each AL2 group in the files and folders at `paths`.
    pub fn plan(paths: &[PathBuf], to: Os, hints: Hints, inputs: &TerraformValues) -> Result<Self> {
        Self::plan_groups_where(paths, |_| true, to, hints, inputs)
    }

    /// Plans the move of the `chosen` groups alone. Any other group of their files stays as it is.
    pub fn plan_chosen(chosen: &HashSet<RowSource>, to: Os, hints: Hints) -> Result<Self> {
        let paths: BTreeSet<_> = chosen.iter().map(|source| (&source.file).into()).collect();
        let is_chosen = |source: &RowSource| chosen.contains(source);
        let inputs = TerraformValues::default();
        Self::plan_groups_where(&Vec::from_iter(paths), is_chosen, to, hints, &inputs)
    }

    /// Returns a warning for the operator about what is different on every node after a migration
    /// from AL2 to `os`, which must be AL2023 or Bottlerocket.
    /// Source: <https://docs.aws.amazon.com/eks/latest/userguide/al2023.html>.
    pub fn what_changes_on_every_node(os: Os) -> &'static str {
        if os == Os::Al2023 {
            "AL2023 uses cgroup v2, in which old Java and .NET runtimes misread their memory limits, and by default it requires IMDSv2."
        } else {
            "Bottlerocket uses cgroup v2, in which old Java and .NET runtimes misread their memory limits, and has no shell or SSH on the host."
        }
    }

    /// Plans the migration to the OS `to` of each AL2 group under `paths` that passes `is_chosen`.
    /// Returns a row for each group, and the changes to the files. Nothing is written.
    fn plan_groups_where(
        paths: &[PathBuf],
        is_chosen: impl Fn(&RowSource) -> bool,
        to: Os,
        hints: Hints,
        inputs: &TerraformValues,
    ) -> Result<Self> {
        ensure!(
            matches!(to, Os::Al2023 | Os::Bottlerocket),
            "--diff and --write can migrate groups only to al2023 or bottlerocket; for {to}, run `nodesmith migrate` on one file without those flags, to get a preset"
        );
        let search = RepositorySearch {
            scope: SearchScope::Groups,
            hints,
            inputs: inputs.clone(),
        };
        let mut named = search.run(paths)?;
        if let Some(error) = named.errors.drain(..).next() {
            return Err(error);
        }
        // Groups elsewhere may share a local or a module, and presets elsewhere may write a group.
        let around = search.run(&folders_around(paths))?;
        let presets_by_file = PresetsByFile::of(named.presets.iter().chain(&around.presets));

        let mut planner = MigrationPlanner::new(to, hints, inputs);
        let sources = sources_of(&named, &around);
        let planned = add_to_planner(&mut planner, sources, &presets_by_file, &is_chosen, to)?;
        let migration = planner.finish();

        let rows = groups_to_report(named.groups, &named.presets, &is_chosen)
            .into_iter()
            .map(|group| MigrationRow::new(group, &planned, &migration.groups, to))
            .collect();
        Ok(Self {
            rows,
            changes: migration.changes,
            findings: named.findings,
        })
    }
}

impl MigrationRow {
    /// Builds the row that says what the migration does with `group`. `results` has a list for each
    /// of the `planned` files, with one result for each group in that file.
    fn new(
        group: GroupRow,
        planned: &HashMap<PathBuf, PlannedFile>,
        results: &[Vec<MigrationOutcome>],
        to: Os,
    ) -> Self {
        if let Some(source) = &group.source
            && let Some(file) = planned.get(&files::resolved(Path::new(&source.file)))
            && let Some(result) = results[file.position].get(source.position)
        {
            return Self {
                result: result.clone(),
                preset: file.presets.get(&source.position).cloned(),
                group,
            };
        }

        // The row is that of a preset, or of a file that could not be read.
        let result = match group.os {
            Some(Os::Al2) => {
                MigrationOutcome::StaysOnAl2(vec![to_do_for_a_preset(&group.file, to)])
            }
            Some(os) => MigrationOutcome::NotOnAl2 {
                os,
                is_assumed: false,
            },
            None => {
                let reason = group.why_incomplete.as_deref();
                MigrationOutcome::OsUnknown(ToDo::new(
                    None,
                    reason.unwrap_or("the preset names no OS"),
                ))
            }
        };
        Self {
            result,
            preset: group.is_of_a_preset().then(|| group.file.clone()),
            group,
        }
    }

    /// Returns what the operator has to do before the group can move.
    pub fn to_dos(&self) -> &[ToDo] {
        match &self.result {
            MigrationOutcome::StaysOnAl2(to_dos) => to_dos,
            MigrationOutcome::OsUnknown(to_do) => std::slice::from_ref(to_do),
            MigrationOutcome::Migrates { .. } | MigrationOutcome::NotOnAl2 { .. } => &[],
        }
    }
}

impl PresetsByFile {
    /// Indexes the presets by the file that each writes, either as a whole or in one node group.
    /// A preset is left out if it names no file, or if it names a file to update (`export.into`)
    /// but has no OS or AMI mode, and so only passes that file on to the presets that extend it.
    fn of<'a>(presets: impl Iterator<Item = &'a FoundPreset>) -> Self {
        let mut presets_by_file = Self::default();
        for document in presets.flat_map(|preset| &preset.document) {
            match preset::destination(document) {
                Some(Destination::GroupInFile { file, group })
                    if !document.is_usable_only_as_a_base() =>
                {
                    let presets = presets_by_file.of_groups.entry(files::resolved(&file));
                    presets
                        .or_default()
                        .push(ExistingPreset::new(document, group));
                }
                Some(Destination::WholeFile(file)) => {
                    let label = document.origin.label();
                    presets_by_file
                        .of_whole_files
                        .insert(files::resolved(&file), label);
                }
                _ => {}
            }
        }
        presets_by_file
    }

    /// Returns the label of the preset that writes each group of `file`, keyed by the group's
    /// position. A group with no preset is left out.
    fn presets_of(&self, file: &Path, contents: &Contents) -> BTreeMap<usize, String> {
        let mut presets = BTreeMap::new();
        if let Some(label) = self.of_whole_files.get(file) {
            presets.extend((0..contents.groups.len()).map(|position| (position, label.clone())));
        }
        for preset in self.of_groups.get(file).into_iter().flatten() {
            for position in preset.positions_in(contents) {
                presets.insert(position, preset.label.clone());
            }
        }
        presets
    }
}

/// Returns the repository or folder that surrounds each of `paths`. A folder that is itself among
/// the `paths` is left out, since it is searched anyway.
fn folders_around(paths: &[PathBuf]) -> Vec<PathBuf> {
    let named: BTreeSet<_> = paths.iter().map(|path| files::resolved(path)).collect();
    let mut folders: BTreeSet<_> = paths
        .iter()
        .map(|path| folder_to_search_around(path))
        .collect();
    folders.retain(|folder| !named.contains(&files::resolved(folder)));
    folders.into_iter().collect()
}

/// Lists the files that node groups were read from. Those of the `named` search are to be migrated.
/// Those `around` it are only checked for side effects.
fn sources_of<'a>(named: &'a Repository, around: &'a Repository) -> Vec<(&'a Path, SourceRole)> {
    let mut sources = Vec::new();
    for (repository, role) in [
        (named, SourceRole::ToMigrate),
        (around, SourceRole::MustNotChange),
    ] {
        let of_rows = repository
            .groups
            .iter()
            .filter_map(|row| row.source.as_ref());
        sources.extend(of_rows.map(|source| (Path::new(&source.file), role)));
    }
    // A file with several groups has several adjacent rows.
    sources.dedup();
    sources
}

/// Adds each file of `sources` to the `planner` once, and returns a record of each by its resolved
/// path. A group is held back from the migration if a preset writes it, or if it does not pass
/// `is_chosen`.
fn add_to_planner(
    planner: &mut MigrationPlanner,
    sources: Vec<(&Path, SourceRole)>,
    presets_by_file: &PresetsByFile,
    is_chosen: impl Fn(&RowSource) -> bool,
    to: Os,
) -> Result<HashMap<PathBuf, PlannedFile>> {
    let mut planned = HashMap::new();
    for (path, role) in sources {
        let resolved = files::resolved(path);
        if planned.contains_key(&resolved) {
            continue;
        }

        // The planner reads the file, so the presets of its groups are found in the callback.
        let mut presets = BTreeMap::new();
        planner.add(path, role, |contents| {
            presets = presets_by_file.presets_of(&resolved, contents);
            let mut reasons_to_stay = to_dos_for_groups_of_presets(&presets, to);
            if role == SourceRole::ToMigrate {
                reasons_to_stay.extend(to_dos_for_unchosen_groups(path, contents, &is_chosen));
            }
            reasons_to_stay
        })?;

        let position = planned.len();
        planned.insert(resolved, PlannedFile { position, presets });
    }
    Ok(planned)
}

/// Returns those `groups` that get a row in the report. It leaves out a group that does not pass
/// `is_chosen`. It also leaves out the row of a preset whose output file exists, since the group in
/// that file has its own row.
fn groups_to_report(
    mut groups: Vec<GroupRow>,
    presets: &[FoundPreset],
    is_chosen: impl Fn(&RowSource) -> bool,
) -> Vec<GroupRow> {
    let presets_with_a_file = labels_of_presets_with_a_file(presets);
    groups.retain(|group| {
        let is_wanted = group.source.as_ref().is_none_or(&is_chosen);
        let is_a_duplicate = group.is_of_a_preset() && presets_with_a_file.contains(&group.file);
        is_wanted && !is_a_duplicate
    });
    groups
}

/// Returns the labels of the presets that write to a file which already exists.
fn labels_of_presets_with_a_file(presets: &[FoundPreset]) -> BTreeSet<String> {
    let documents = presets.iter().flat_map(|preset| &preset.document);
    documents
        .filter(|document| preset::destination(document).is_some_and(|to| to.file().is_file()))
        .map(|document| document.origin.label())
        .collect()
}

/// Returns a to-do for each group that a preset writes, which tells the operator to migrate the
/// preset instead. `presets` has the label of each group's preset. Both maps are keyed by the
/// group's position in its file.
fn to_dos_for_groups_of_presets(
    presets: &BTreeMap<usize, String>,
    to: Os,
) -> BTreeMap<usize, ToDo> {
    let presets = presets.iter();
    presets
        .map(|(position, preset)| (*position, to_do_for_a_preset(preset, to)))
        .collect()
}

/// Returns a to-do for each group of the file at `path` that does not pass `is_chosen`, keyed by
/// the group's position in the file. A group with a to-do is not migrated.
fn to_dos_for_unchosen_groups(
    path: &Path,
    contents: &Contents,
    is_chosen: impl Fn(&RowSource) -> bool,
) -> BTreeMap<usize, ToDo> {
    let mut to_dos = BTreeMap::new();
    for position in 0..contents.groups.len() {
        let file = path.display().to_string();
        if !is_chosen(&RowSource { file, position }) {
            to_dos.insert(position, ToDo::new(None, "this group was not chosen"));
        }
    }
    to_dos
}

/// Returns the task that tells the operator to migrate `preset`, and not the group that it writes.
fn to_do_for_a_preset(preset: &str, to: Os) -> ToDo {
    let message = format!(
        "this group is generated from the preset {preset}, so migrate that preset with `nodesmith migrate {preset} --to-os {to} -o {preset} --force`; then export it again, or run `nodesmith sync {preset} --force`"
    );
    ToDo::new(None, message)
}
