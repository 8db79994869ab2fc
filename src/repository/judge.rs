//! Works out the findings about the groups and the presets that a search has found.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use anyhow::Result;

use super::open::OpenedFile;
use super::{GroupRow, RepositorySearch, SearchScope, cores};
use crate::check;
use crate::eks::Target;
use crate::export;
use crate::finding::{Finding, Rule, message};
use crate::preset::locate::{LocatedFinding, locate};
use crate::preset::{self, Destination, Document, Key, PresetSource, Waivers};
use crate::read::{Cell, Contents, NodeGroup};
use crate::rules::AskBash;
use crate::sync::{Planner, WriteOptions, WriteRequest};
use crate::system::files;

/// Says how the operator wants things to be checked.
pub struct CheckOptions {
    /// Every preset is checked for this target, in place of its own.
    pub target: Option<Target>,
    pub ignored: Vec<Rule>,
    pub ask_bash: AskBash,
}

/// Holds presets that are judged together.
struct PresetBatch<'a> {
    /// The presets all write into this file. A preset that writes into none is alone in its batch.
    file: Option<PathBuf>,
    presets: Vec<PresetToJudge<'a>>,
}

struct PresetToJudge<'a> {
    /// The preset has this position among the files of the search.
    position: usize,
    source: &'a PresetSource,
    document: &'a Document,
}

impl RepositorySearch {
    /// Checks the node groups of one file, and returns the findings. If the search only lists
    /// groups, this returns just the findings that explain why a group may not have been read.
    pub(super) fn judge_groups(&self, contents: &Contents) -> Vec<Finding> {
        // In this scope, `add_findings_and_boot_order` puts each group's findings into its row, so
        // only the findings that belong to no group are returned here.
        if let SearchScope::FindingsPerGroup(checking, _) = &self.scope {
            return check::check_the_file_alone(contents, checking.ask_bash);
        }
        let Some(checking) = self.scope.check_options() else {
            let mut findings = contents.findings.clone();
            findings.retain(|finding| matches!(finding.rule, Rule::NotChecked | Rule::Syntax));
            return findings;
        };

        let mut findings = check::check(contents, checking.ask_bash);
        if contents.groups.is_empty() && contents.findings.is_empty() {
            let message = "no EKS node group was found in this file";
            let help = "name the file that declares the group, or its folder";
            findings.push(Finding::note(Rule::Advice, message).help(help));
        }
        findings
    }

    /// Fills in the `row` of `group` with the group's findings, and the order in which its user
    /// data runs at boot. Does nothing unless the search's scope is `FindingsPerGroup`.
    pub(super) fn add_findings_and_boot_order(
        &self,
        row: &mut GroupRow,
        contents: &Contents,
        group: &NodeGroup,
    ) {
        let SearchScope::FindingsPerGroup(checking, _) = &self.scope else {
            return;
        };

        let findings = check::check_one_group(contents, group, checking.ask_bash);
        row.findings = LocatedFinding::sorted_by_file_and_line(findings, &row.file);
        // A finding would otherwise keep the whole file's text in memory.
        for located in &mut row.findings {
            located.finding.release_source_file();
        }

        if let (Some(os), Some(mode)) = (row.os, row.mode) {
            row.boot_order = group
                .most_fully_read_scenario()
                .boot_order(Cell { os, mode });
        }
    }

    /// Checks the presets among the `opened` files, and returns their findings by index in
    /// `opened`. A preset is skipped if its `stands_alone` entry is false, since the presets that
    /// extend it cover it. Nothing is checked unless the search asks for findings.
    pub(super) fn judge_presets(
        &self,
        opened: &[OpenedFile],
        stands_alone: &[bool],
    ) -> Result<HashMap<usize, Vec<LocatedFinding>>> {
        let Some(checking) = self.scope.check_options() else {
            return Ok(HashMap::new());
        };

        // `force` suppresses the errors about overwriting keys in the user's file, which only
        // `sync` should report. Nothing is written here.
        let options = WriteOptions {
            force: true,
            ignored: checking.ignored.clone(),
            inputs: self.inputs.clone(),
            home: None,
        };
        let batches = sort_into_batches(opened, stands_alone, checking);
        let findings_by_position = cores::map_in_chunks(&batches, |batches| {
            let mut planner = Planner::new(&options);
            batches
                .iter()
                .flat_map(|batch| self.judge_batch(batch, checking, &mut planner))
                .collect()
        })?;
        Ok(findings_by_position.into_iter().collect())
    }

    /// Checks a batch of presets, and returns each one's findings with its index among the searched
    /// files. Presets that write into an existing file are checked by planning that write.
    fn judge_batch(
        &self,
        batch: &PresetBatch,
        checking: &CheckOptions,
        planner: &mut Planner,
    ) -> Vec<(usize, Vec<LocatedFinding>)> {
        let documents: Vec<_> = batch
            .presets
            .iter()
            .map(|preset| self.with_command_line_options(preset.document, checking))
            .collect();

        let findings_of_each: Vec<_> = match &batch.file {
            None => documents
                .iter()
                .map(|document| judge_alone(document, checking))
                .collect(),
            Some(file) => {
                let requests: Vec<_> = documents.iter().filter_map(request_of).collect();
                let groups = planner.plan(file, &requests).groups.into_iter();
                groups.map(|group| group.export.findings).collect()
            }
        };

        let mut located = Vec::new();
        for (index, findings) in findings_of_each.into_iter().enumerate() {
            let preset = &batch.presets[index];
            let findings =
                drop_waived_and_locate(findings, preset.source, &documents[index], checking);
            located.push((preset.position, findings));
        }
        located
    }

    /// Returns the preset with the values that the operator has given on the command line.
    fn with_command_line_options(&self, document: &Document, checking: &CheckOptions) -> Document {
        let mut document = document.clone();
        self.hints.apply_to(&mut document);
        if let Some(target) = checking.target {
            document.set_text(Key::To, target.id());
        }
        document
    }
}

/// Groups the presets among the `opened` files into batches to check, leaving out those whose
/// `stands_alone` entry is false. Presets that write into the same file share a batch, so that the
/// file is read once. Any other preset gets a batch of its own.
fn sort_into_batches<'a>(
    opened: &'a [OpenedFile],
    stands_alone: &[bool],
    checking: &CheckOptions,
) -> Vec<PresetBatch<'a>> {
    let mut alone = Vec::new();
    // The key keeps the files of a folder together, so that its Terraform module is read once too.
    let mut by_folder_and_file = BTreeMap::new();

    for to_judge in presets_to_judge(opened, stands_alone) {
        let document = to_judge.document;
        // A preset that updates a group in an existing file is checked against that file. That is
        // not possible if the command line asks for a target (an output format) in place of the
        // file's, or if the preset has no OS and so cannot be exported.
        let is_judged_in_its_file =
            checking.target.is_none() && !document.is_usable_only_as_a_base();
        match preset::destination(document) {
            Some(Destination::GroupInFile { file, .. }) if is_judged_in_its_file => {
                let path = files::resolved(&file);
                let key = (files::folder_of(&path).to_owned(), path);
                let batch = by_folder_and_file.entry(key).or_insert(PresetBatch {
                    file: Some(file),
                    presets: Vec::new(),
                });
                batch.presets.push(to_judge);
            }
            _ => alone.push(PresetBatch {
                file: None,
                presets: vec![to_judge],
            }),
        }
    }
    alone
        .into_iter()
        .chain(by_folder_and_file.into_values())
        .collect()
}

/// Returns the presets among the `opened` files that parse. A preset whose `stands_alone` entry is
/// false is left out, since it is checked as a part of the presets that extend it.
fn presets_to_judge<'a>(opened: &'a [OpenedFile], stands_alone: &[bool]) -> Vec<PresetToJudge<'a>> {
    let mut presets = Vec::new();
    for (position, file) in opened.iter().enumerate() {
        if let OpenedFile::Preset(preset) = file
            && let Ok(document) = &preset.document
            && stands_alone[position]
        {
            presets.push(PresetToJudge {
                position,
                source: &preset.source,
                document,
            });
        }
    }
    presets
}

/// Returns the request to write a preset, or `None` if the preset names no file.
fn request_of(document: &Document) -> Option<WriteRequest> {
    let destination = preset::destination(document);
    Some(WriteRequest::new(document.clone(), destination?))
}

/// Checks a preset by itself, without reading any file that it would be written into. A full preset
/// gets a trial export. A base preset with no OS only has its key names and its `extends` checked.
fn judge_alone(document: &Document, checking: &CheckOptions) -> Vec<Finding> {
    if !document.is_usable_only_as_a_base() {
        return export::export_ignoring(document, &checking.ignored, checking.ask_bash).findings;
    }

    let mut findings = unknown_key_findings(document);
    findings.extend(document.lineage.findings().iter().cloned());

    let message = message![
        "this preset sets neither ",
        Key::Os,
        " nor ",
        Key::AmiMode,
        ", so nodesmith treats it as a base for other presets and checks only the names of its keys"
    ];
    let help = "run nodesmith on the presets that extend this base preset, or give the base an OS and an AMI mode";
    findings.push(Finding::note(Rule::NotChecked, message).help(help));
    findings
}

/// Returns a finding for each key in the preset that nodesmith does not know.
pub(super) fn unknown_key_findings(document: &Document) -> Vec<Finding> {
    let (_preset, mut findings) = preset::lower(document);
    findings.retain(|finding| finding.rule == Rule::UnknownKey);
    findings
}

/// Drops the findings that the user has waived, and gives the others their line in the preset's
/// file. Nothing is exported here, so even a finding that would block an export can be waived.
fn drop_waived_and_locate(
    mut findings: Vec<Finding>,
    source: &PresetSource,
    document: &Document,
    checking: &CheckOptions,
) -> Vec<LocatedFinding> {
    let waivers = Waivers::of_preset(document, &checking.ignored);
    findings.retain(|finding| !waivers.waives(finding));

    let mut located = locate(&findings, source, &document.lineage, &[]);
    // Locating a finding may point it into another file, such as a script that the preset loads,
    // which can have a `# nodesmith: ignore` comment of its own.
    located.retain(|located| !located.finding.is_waived_in_own_source());
    located
}
