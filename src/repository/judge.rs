//! The findings about the groups and the presets that a search has met.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use anyhow::Result;

use super::open::OpenedFile;
use super::{RepositorySearch, Wanted, cores};
use crate::check;
use crate::eks::Target;
use crate::export;
use crate::finding::{Finding, Rule, message};
use crate::preset::locate::{Located, locate};
use crate::preset::{self, Destination, Document, Key, Source, Waivers};
use crate::read::Contents;
use crate::rules::AskBash;
use crate::sync::{Planner, WriteOptions, WriteRequest};
use crate::system::files;

/// How the operator wants things checked.
pub struct Checking {
    /// The target that every preset is checked for, in place of its own.
    pub target: Option<Target>,
    pub ignored: Vec<Rule>,
    pub ask_bash: AskBash,
}

/// Presets that are judged together.
struct PresetBatch<'a> {
    /// The team's file that they all write into. A preset that writes into none is alone in its batch.
    file: Option<PathBuf>,
    presets: Vec<Candidate<'a>>,
}

struct Candidate<'a> {
    /// Its position among the files of the search.
    position: usize,
    source: &'a Source,
    document: &'a Document,
}

impl RepositorySearch {
    pub(super) fn judge_groups(&self, contents: &Contents) -> Vec<Finding> {
        let Wanted::Findings(checking) = &self.wanted else {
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

    /// The findings of each preset that stands alone, by its position among `opened`.
    pub(super) fn judge_presets(
        &self,
        opened: &[OpenedFile],
        stands_alone: &[bool],
    ) -> Result<HashMap<usize, Vec<Located>>> {
        let Wanted::Findings(checking) = &self.wanted else {
            return Ok(HashMap::new());
        };

        // What a write would take over is for `sync` to say.
        let options = WriteOptions {
            force: true,
            ignored: checking.ignored.clone(),
            inputs: self.inputs.clone(),
            home: None,
        };
        let verdicts = cores::each(&batches(opened, stands_alone, checking), |batches| {
            let mut planner = Planner::new(&options);
            batches
                .iter()
                .flat_map(|batch| self.judge_batch(batch, checking, &mut planner))
                .collect()
        })?;
        Ok(verdicts.into_iter().collect())
    }

    fn judge_batch(
        &self,
        batch: &PresetBatch,
        checking: &Checking,
        planner: &mut Planner,
    ) -> Vec<(usize, Vec<Located>)> {
        let documents: Vec<_> = batch
            .presets
            .iter()
            .map(|preset| self.as_asked(preset.document, checking))
            .collect();

        let verdicts: Vec<_> = match &batch.file {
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
        for ((preset, document), findings) in batch.presets.iter().zip(&documents).zip(verdicts) {
            located.push((
                preset.position,
                unwaived(findings, preset.source, document, checking),
            ));
        }
        located
    }

    /// The preset with what the operator has said on the command line.
    fn as_asked(&self, document: &Document, checking: &Checking) -> Document {
        let mut document = document.clone();
        self.hints.apply_to(&mut document);
        if let Some(target) = checking.target {
            document.set_text(Key::To, target.id());
        }
        document
    }
}

/// The presets of one file are in one batch, so that the file is read once. The batches of one folder
/// stand together, so that its Terraform root is too.
fn batches<'a>(
    opened: &'a [OpenedFile],
    stands_alone: &[bool],
    checking: &Checking,
) -> Vec<PresetBatch<'a>> {
    let mut alone = Vec::new();
    let mut by_folder_and_file = BTreeMap::new();

    for (position, file) in opened.iter().enumerate() {
        let OpenedFile::Preset(preset) = file else {
            continue;
        };
        let Ok(document) = &preset.document else {
            continue;
        };
        if !stands_alone[position] {
            continue;
        }

        let candidate = Candidate {
            position,
            source: &preset.source,
            document,
        };
        match preset::destination(document).0 {
            Some(Destination::Into { file, .. })
                if checking.target.is_none() && !document.is_only_a_base() =>
            {
                let path = files::resolved(&file);
                let key = (files::folder_of(&path).to_owned(), path);
                let batch = by_folder_and_file.entry(key).or_insert(PresetBatch {
                    file: Some(file),
                    presets: Vec::new(),
                });
                batch.presets.push(candidate);
            }
            _ => alone.push(PresetBatch {
                file: None,
                presets: vec![candidate],
            }),
        }
    }
    alone
        .into_iter()
        .chain(by_folder_and_file.into_values())
        .collect()
}

fn request_of(document: &Document) -> Option<WriteRequest> {
    Some(WriteRequest::new(
        document.clone(),
        preset::destination(document).0?,
    ))
}

fn judge_alone(document: &Document, checking: &Checking) -> Vec<Finding> {
    if !document.is_only_a_base() {
        return export::export_ignoring(document, &checking.ignored, checking.ask_bash).findings;
    }

    // Without an OS, only the keys can be judged.
    let mut findings = preset::lower(document).1;
    findings.retain(|finding| finding.rule == Rule::UnknownKey);
    findings.extend(document.lineage.findings().iter().cloned());

    let message = message![
        "this sets no ",
        Key::Os,
        " and no ",
        Key::AmiMode,
        ", so it is taken for a base, and only its keys are checked"
    ];
    let help = "check the presets that extend it, or set both";
    findings.push(Finding::note(Rule::NotChecked, message).help(help));
    findings
}

/// Nothing is exported here, so a refusal can be waived too.
fn unwaived(
    mut findings: Vec<Finding>,
    source: &Source,
    document: &Document,
    checking: &Checking,
) -> Vec<Located> {
    let waivers = Waivers::of(document, &checking.ignored);
    findings.retain(|finding| !waivers.cover(finding));

    let mut located = locate(&findings, source, &document.lineage, &[]);
    located.retain(|found| !found.finding.is_waived_in_place());
    located
}
