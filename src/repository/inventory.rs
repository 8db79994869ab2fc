//! Lists every group and preset of a folder once, each with its own findings.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::fleet::extended_files;
use super::{
    CheckOptions, FoundPreset, GroupRow, PresetsByDestination, Progress, Repository,
    RepositorySearch, SearchScope,
};
use crate::eks::Kubernetes;
use crate::finding::Severity;
use crate::preset::locate::LocatedFinding;
use crate::preset::{self, Destination, Document};
use crate::read::{Completeness, Hints, TerraformValues};
use crate::rules::AskBash;
use crate::system::files::{self, FileReach};

#[derive(Clone)]
pub struct InventoryRequest {
    pub folders: Vec<PathBuf>,
    pub reach: FileReach,
    /// Every group is checked as if it ran this version.
    pub kubernetes: Option<Kubernetes>,
    pub progress: Arc<Progress>,
}

#[derive(Default)]
pub struct Inventory {
    /// The rows are in the order of their files.
    pub rows: Vec<InventoryRow>,
    /// Only the files nearest to the top of the folder were searched.
    pub is_incomplete: bool,
}

pub struct InventoryRow {
    pub kind: RowKind,
    /// The most severe of the group's findings comes first.
    pub group: GroupRow,
    /// This is the resolved path of the group's file.
    pub path: PathBuf,
    /// This is the preset with its bases merged in, if the row is of a preset that parses.
    pub document: Option<Document>,
    /// These are the resolved paths of the presets that the preset extends, directly or not.
    pub bases: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowKind {
    /// A preset describes the group. What that preset has written has no row of its own.
    Preset,
    /// The preset only serves other presets as a base.
    Base,
    /// The group is written in one of the team's files, and no preset keeps it.
    Group,
    /// The file has findings, and no group that could be read.
    FileWithoutGroups,
}

impl Inventory {
    /// Searches and checks the folders, and lists a row for each preset and node group. Also
    /// returns the `PresetsByDestination`, which is the presets grouped by the file that they
    /// write, so that the caller can show the rows first and compare those files afterwards.
    pub fn build(request: &InventoryRequest) -> Result<(Self, PresetsByDestination)> {
        let checking = CheckOptions {
            target: None,
            ignored: Vec::new(),
            ask_bash: AskBash::InDoubt,
        };
        let search = RepositorySearch {
            scope: SearchScope::FindingsPerGroup(checking, request.progress.clone()),
            hints: Hints {
                kubernetes: request.kubernetes,
                file_reach: request.reach,
                ..Hints::default()
            },
            inputs: TerraformValues::default(),
        };
        let mut repository = search.run(&request.folders)?;

        let groups = std::mem::take(&mut repository.groups);
        let inventory = Self {
            rows: rows_of(groups, &repository),
            is_incomplete: repository.is_incomplete,
        };
        Ok((
            inventory,
            PresetsByDestination::from_repository(repository)?,
        ))
    }
}

impl InventoryRow {
    /// Makes the row of a group that no preset writes. A `group` with no source stands for a file
    /// from which no group could be read.
    fn of_group(group: GroupRow) -> Self {
        let kind = match group.source {
            Some(_) => RowKind::Group,
            None => RowKind::FileWithoutGroups,
        };
        Self {
            kind,
            path: files::resolved(Path::new(&group.file)),
            group,
            document: None,
            bases: Vec::new(),
        }
    }

    /// Makes the row of a preset. `extended` has the resolved paths of the presets that others
    /// extend.
    fn of_preset(preset: &FoundPreset, extended: &HashSet<PathBuf>) -> Self {
        let file = preset.source.origin.label();
        let file = files::for_display(Path::new(&file)).display().to_string();
        let document = match &preset.document {
            Ok(document) => document,
            Err(fault) => {
                let mut group = GroupRow::of_broken_preset(&file);
                group.findings.push(LocatedFinding::clone(fault));
                return Self::of_group(group);
            }
        };

        let path = files::resolved(Path::new(&file));
        let is_extended = extended.contains(&path);
        let is_a_base = document.serves_only_as_a_base(is_extended);
        let mut group = GroupRow::of_preset(document, &file);
        group.findings.clone_from(&preset.findings);
        // A base is fully checked only as a part of the presets that extend it.
        if is_a_base && !is_extended {
            group.completeness = Completeness::Partial;
            group.why_incomplete = Some("it sets no OS, and no preset here extends it".to_owned());
        }

        Self {
            kind: if is_a_base {
                RowKind::Base
            } else {
                RowKind::Preset
            },
            group,
            path,
            document: Some(document.clone()),
            bases: preset.base_paths(),
        }
    }

    /// Counts the row's findings of this severity.
    pub fn count_of(&self, severity: Severity) -> usize {
        let findings = self.group.findings.iter();
        findings
            .filter(|located| located.finding.severity == severity)
            .count()
    }

    /// Adds a finding, unless the row has it already.
    fn add_finding(&mut self, located: &LocatedFinding) {
        let identity = located.identity();
        let findings = &mut self.group.findings;
        if !findings.iter().any(|known| known.identity() == identity) {
            findings.push(located.clone());
        }
    }

    /// Adds to this preset's row the findings of `written`, the group that the preset writes into.
    /// The group also supplies the cluster and the Kubernetes version, if the preset has none.
    fn merge_written_group(&mut self, written: &GroupRow) {
        for located in &written.findings {
            self.add_finding(located);
        }
        if self.group.cluster.is_empty() {
            self.group.cluster.clone_from(&written.cluster);
        }
        self.group.kubernetes = self.group.kubernetes.or(written.kubernetes);
    }
}

/// Makes one row for each preset, and for each base preset that one of them extends.
fn rows_of_presets(presets: &[FoundPreset]) -> Vec<InventoryRow> {
    let extended = extended_files(presets);
    let mut seen_paths = HashSet::new();
    let mut rows = Vec::new();

    // A preset is found twice if one folder of the search lies inside another.
    for preset in presets {
        let row = InventoryRow::of_preset(preset, &extended);
        if seen_paths.insert(row.path.clone()) {
            rows.push(row);
        }
    }

    // The search misses a base that lies outside its folders, or has nothing that marks it as a
    // preset.
    let documents = presets.iter().flat_map(|preset| &preset.document);
    for base in documents.flat_map(|document| document.lineage.bases()) {
        let path = base.source.origin.file.as_deref().map(files::resolved);
        if path.is_some_and(|path| seen_paths.insert(path)) {
            rows.push(InventoryRow::of_preset(
                &FoundPreset::of_base(&base.source),
                &extended,
            ));
        }
    }
    rows
}

/// Makes a row for each preset of the `repository`, and for each of the `groups` that no preset
/// writes. The rows are sorted by path, and each has its findings, the most severe first.
fn rows_of(mut groups: Vec<GroupRow>, repository: &Repository) -> Vec<InventoryRow> {
    // The search lists presets among the groups too, but they get fuller rows here.
    groups.retain(|group| !group.is_of_a_preset());
    let mut rows = rows_of_presets(&repository.presets);
    for group in merge_groups_into_their_presets(&mut rows, groups) {
        rows.push(InventoryRow::of_group(group));
    }

    add_findings_of_files(&mut rows, &repository.findings);
    add_findings_of_bases(&mut rows);
    rows.sort_by(|first, second| first.path.cmp(&second.path));
    for row in &mut rows {
        let findings = &mut row.group.findings;
        findings.sort_by_key(|located| located.finding.severity);
    }
    rows
}

/// Drops each of the `groups` that one of the `presets` writes, and returns the remaining groups. A
/// preset that edits a group in place takes over that group's findings.
fn merge_groups_into_their_presets(
    presets: &mut [InventoryRow],
    groups: Vec<GroupRow>,
) -> Vec<GroupRow> {
    let indices_by_file = indices_by_file(&groups);
    let mut indices_with_a_preset = HashSet::new();

    for row in presets.iter_mut().filter(|row| row.kind == RowKind::Preset) {
        let Some(destination) = row.document.as_ref().and_then(preset::destination) else {
            continue;
        };
        let Some(in_the_file) = indices_by_file.get(&files::resolved(destination.file())) else {
            continue;
        };

        match destination {
            Destination::WholeFile(_) => indices_with_a_preset.extend(in_the_file.iter().copied()),
            Destination::GroupInFile { group, .. } => {
                let selector = group.unwrap_or_else(|| row.group.name.clone());
                for index in indices_selected_by(&selector, in_the_file, &groups) {
                    row.merge_written_group(&groups[index]);
                    indices_with_a_preset.insert(index);
                }
            }
        }
    }

    let numbered = groups.into_iter().enumerate();
    numbered
        .filter(|(index, _)| !indices_with_a_preset.contains(index))
        .map(|(_, group)| group)
        .collect()
}

/// Lists the groups under the file that declares them, and also under the file that they were read
/// from. The two differ for a group in a local module, or in a manifest that Terraform loads.
fn indices_by_file(groups: &[GroupRow]) -> HashMap<PathBuf, Vec<usize>> {
    let mut by_file: HashMap<PathBuf, Vec<usize>> = HashMap::new();
    for (index, group) in groups.iter().enumerate() {
        let source_file = group.source.iter().map(|source| &source.file);
        let names = source_file.chain([&group.file]);
        let paths: HashSet<_> = names.map(|name| files::resolved(Path::new(name))).collect();
        for path in paths {
            by_file.entry(path).or_default().push(index);
        }
    }
    by_file
}

/// Finds the groups that a preset means by `selector`, among the groups of one file. `indices` and
/// the result are positions in `groups`. The selector is a name, and `web#2` selects the second
/// group that is called `web`. If the file has only one group, every selector selects it.
fn indices_selected_by(selector: &str, indices: &[usize], groups: &[GroupRow]) -> Vec<usize> {
    // A preset that names no group passes its own name, which need not be the group's name.
    if indices.len() == 1 {
        return indices.to_vec();
    }
    let (name, number) = selector.split_once('#').unwrap_or((selector, ""));

    // The caller of a module puts its own name in front of the group's, as in `prod.web`.
    let ending = format!(".{name}");
    let mut namesakes = indices.to_vec();
    namesakes.retain(|index| {
        let group_name = &groups[*index].name;
        group_name == name || group_name.ends_with(&ending)
    });

    let Ok(number) = number.parse::<usize>() else {
        return namesakes;
    };
    // The numbers start at 1.
    match namesakes.get(number.saturating_sub(1)) {
        Some(&index) => vec![index],
        None => Vec::new(),
    }
}

/// Gives each error or warning that no row has yet, such as a syntax error, to the rows of its
/// file. A file with no row gets one.
fn add_findings_of_files(rows: &mut Vec<InventoryRow>, findings: &[LocatedFinding]) {
    let shown = rows.iter().flat_map(|row| &row.group.findings);
    let shown: HashSet<_> = shown.map(LocatedFinding::identity).collect();

    let mut rows_by_file: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, row) in rows.iter().enumerate() {
        let indices = rows_by_file.entry(row.group.file.clone()).or_default();
        indices.push(index);
    }

    for located in findings {
        if located.finding.severity == Severity::Note || shown.contains(&located.identity()) {
            continue;
        }

        let indices = rows_by_file.entry(located.file.clone()).or_default();
        if indices.is_empty() {
            let reason = "no node group could be read from this file".to_owned();
            let file_row = GroupRow::unread(&located.file, reason);
            indices.push(rows.len());
            rows.push(InventoryRow::of_group(file_row));
        }
        for index in indices {
            rows[*index].add_finding(located);
        }
    }
}

/// Copies to the row of each base preset the findings that point into its file. They come from the
/// presets that extend it, since a base is only checked as a part of those.
fn add_findings_of_bases(rows: &mut [InventoryRow]) {
    let mut findings_by_file: HashMap<String, Vec<LocatedFinding>> = HashMap::new();
    for row in rows.iter().filter(|row| !row.bases.is_empty()) {
        for located in &row.group.findings {
            let findings = findings_by_file.entry(located.file.clone()).or_default();
            findings.push(located.clone());
        }
    }

    let mut bases: HashMap<PathBuf, &mut InventoryRow> = rows
        .iter_mut()
        .filter(|row| row.kind == RowKind::Base)
        .map(|row| (row.path.clone(), row))
        .collect();
    for (file, findings) in findings_by_file {
        if let Some(base) = bases.get_mut(&files::resolved(Path::new(&file))) {
            for located in &findings {
                base.add_finding(located);
            }
        }
    }
}
