//! Decides which rearrangements a write needs, by trying each preset on the rearranged text.
//!
//! A rearrangement is made only for a preset that has keys to write. So a group whose preset adds
//! nothing keeps every byte.

use std::collections::{BTreeMap, HashSet};

use super::{Rearrangement, apply};
use crate::finding::Finding;
use crate::read::NodeGroup;
use crate::sync::into::claims::{self, GroupAssignment};
use crate::sync::into::location::KeyDestination;
use crate::sync::into::read_back::pointing_at_a_saved_line;
use crate::sync::into::splice::NewText;
use crate::sync::into::user_file::UserFile;
use crate::sync::into::{edit, prepare_all};
use crate::sync::{GroupChange, Verdict, WriteOptions, WriteRequest};

/// Holds the user's file with room for every key that a write generates.
pub struct RearrangedFile<'a> {
    saved: &'a UserFile,
    /// This is `None` if nothing has to be rearranged.
    file: Option<UserFile>,
    texts: Vec<NewText>,
    /// These rearrangements are made. Each key is the position of a request.
    candidates: BTreeMap<usize, Candidate<'a>>,
    /// These requests need no rearrangement, and have this report if their group has no block.
    final_reports: BTreeMap<usize, GroupChange>,
}

/// A group whose keys can be written only after a rearrangement.
struct Candidate<'a> {
    group: &'a NodeGroup,
    rearrangement: Rearrangement,
}

impl<'a> RearrangedFile<'a> {
    /// Rewrites the `saved` file in memory so that each group in `requests` has lines that can take
    /// generated keys, as by spreading a one-line object or adding a launch template. A rewrite is
    /// kept only if its preset then has keys to write.
    pub fn for_requests(
        saved: &'a UserFile,
        requests: &[WriteRequest],
        options: &WriteOptions,
    ) -> Self {
        let mut rearranged = Self {
            saved,
            file: None,
            texts: Vec::new(),
            candidates: BTreeMap::new(),
            final_reports: BTreeMap::new(),
        };
        rearranged.record_candidates(requests);
        rearranged.apply_candidates_and_reread();

        // Only the rearranged text shows which presets have keys to write. If a rewrite turns out
        // to be needless, the text is made again without it.
        let candidate_count = rearranged.candidates.len();
        rearranged.drop_needless_candidates(requests, options);
        if rearranged.candidates.len() < candidate_count {
            rearranged.apply_candidates_and_reread();
        }
        rearranged
    }

    /// Returns the rearranged file, or the saved file if nothing was rearranged.
    pub fn file(&self) -> &UserFile {
        self.file.as_ref().unwrap_or(self.saved)
    }

    /// Works out which groups of the `requests` need their code rearranged before keys can be
    /// written, and records each such rewrite in `self.candidates`. If a rewrite is not possible,
    /// the error is recorded in `self.final_reports`, as the final report for that request.
    fn record_candidates(&mut self, requests: &[WriteRequest]) {
        for (position, claim) in claims::assign(self.saved, requests).into_iter().enumerate() {
            let GroupAssignment::Group(group) = claim else {
                continue;
            };
            let request = &requests[position];
            match rearrangement_for(self.saved, group, request) {
                Ok(None) => {}
                Ok(Some(rearrangement)) => {
                    let candidate = Candidate {
                        group,
                        rearrangement,
                    };
                    self.candidates.insert(position, candidate);
                }
                Err(fault) => {
                    let refusal = GroupChange::refused(request, fault.at_place(group.at.clone()));
                    self.final_reports.insert(position, refusal);
                }
            }
        }
    }

    /// Applies the rearrangements in `self.candidates` to the saved text, and parses the result
    /// into `self.file`. If the result is invalid, or lacks a group or its generated keys, all the
    /// rearrangements are dropped. The groups that needed them are then refused later.
    fn apply_candidates_and_reread(&mut self) {
        let candidates = self.candidates.values();
        let rearrangements: Vec<_> = candidates
            .map(|candidate| &candidate.rearrangement)
            .collect();
        self.texts = apply(&rearrangements);
        self.file = None;
        if self.texts.is_empty() {
            return;
        }

        // Only the groups of this file are looked at, and not those of other files.
        let may_reach_other_files = false;
        match self.saved.with_texts(&self.texts, may_reach_other_files) {
            Ok(file) if keeps_every_group(self.saved, &file) => self.file = Some(file),
            _ => {
                self.texts.clear();
                self.candidates.clear();
            }
        }
    }

    /// Tries each request on the rearranged file. If its preset has an error there, or has no key
    /// to write, the rearrangement for that request is dropped.
    fn drop_needless_candidates(&mut self, requests: &[WriteRequest], options: &WriteOptions) {
        let Some(file) = &self.file else {
            return;
        };

        let (changes, edits) = prepare_all(file, requests, options);
        for (position, (mut change, edit)) in changes.into_iter().zip(edits).enumerate() {
            let has_keys_to_write = edit.as_ref().is_some_and(|edit| !edit.keys_are_current);
            if has_keys_to_write {
                continue;
            }
            let Some(candidate) = self.candidates.remove(&position) else {
                continue;
            };

            // A preset with an error has no edit, and a current edit has nothing to write. In both
            // cases this report is final. Any other edit only changes lines inside hand-written
            // user data, which needs no rearrangement, so it is planned again without one.
            let is_final = edit.as_ref().is_none_or(edit::Edit::is_current);
            if is_final {
                move_findings_off_unsaved_lines(&mut change, &self.texts, candidate.group);
                self.final_reports.insert(position, change);
            }
        }
    }

    /// Takes the reports, by position of the request, for groups that would need rearranging but
    /// are not rearranged. Each has the error that prevents it, or says that there is nothing to
    /// write.
    pub fn take_final_reports(&mut self) -> BTreeMap<usize, GroupChange> {
        std::mem::take(&mut self.final_reports)
    }

    /// Adds to `changes`, which has a report for each request, what the rearrangements themselves
    /// do to the groups. The reports lack that, because they were made from the rearranged text.
    pub fn report_effects(&self, changes: &mut [GroupChange], options: &WriteOptions) {
        for (position, candidate) in &self.candidates {
            let change = &mut changes[*position];
            // The rearranged text is only in memory, so the user cannot look up its line numbers.
            move_findings_off_unsaved_lines(change, &self.texts, candidate.group);

            // EKS cannot add a launch template to an existing group, so this verdict says that the
            // group is destroyed and created again. So are the groups that share the new template.
            let rearrangement = &candidate.rearrangement;
            if rearrangement.adds_a_first_launch_template {
                change.verdict = Verdict::for_a_first_launch_template();
                for affected in &mut change.also_affected_groups {
                    affected.verdict = Verdict::for_a_first_launch_template();
                }
            }

            if let Some(loss_error) = &rearrangement.loss_error {
                change.add_loss_errors(vec![loss_error.clone()], options);
            }
        }
    }

    /// Returns the text of each file after both the rearrangements and the write, whose `new_texts`
    /// were planned on the rearranged files.
    pub fn final_texts(self, new_texts: Vec<NewText>) -> Vec<NewText> {
        let mut texts = self.texts;
        for new in new_texts {
            match texts
                .iter_mut()
                .find(|text| text.file.path == new.file.path)
            {
                Some(rearranged) => rearranged.text = new.text,
                None => texts.push(new),
            }
        }
        texts
    }
}

/// Returns the rewrite of `file` that makes room in `group` for the keys of `request`. Returns
/// `Ok(None)` if the group needs none, or cannot be edited at all, which is reported later.
fn rearrangement_for(
    file: &UserFile,
    group: &NodeGroup,
    request: &WriteRequest,
) -> Result<Option<Rearrangement>, Finding> {
    match file.location_of(group) {
        Ok(KeyDestination::NeedsRearranging(rearrangement)) => Ok(Some(rearrangement)),
        Ok(KeyDestination::NeedsLaunchTemplate(resource)) => {
            resource.with_a_template(group, &request.document).map(Some)
        }
        Ok(KeyDestination::ExistingBlock(_)) | Err(_) => Ok(None),
    }
}

/// Returns whether `rearranged` has every group of `saved`, each with any generated keys it had.
fn keeps_every_group(saved: &UserFile, rearranged: &UserFile) -> bool {
    let names: HashSet<_> = names_of(rearranged).collect();
    let names_with_keys = names_with_generated_keys(rearranged);

    names_of(saved).all(|name| names.contains(name))
        && names_with_generated_keys(saved).is_subset(&names_with_keys)
}

/// Returns the names of the groups in `file`.
fn names_of(file: &UserFile) -> impl Iterator<Item = &str> {
    file.contents.groups.iter().map(|group| group.name.as_str())
}

/// Returns the names of the groups in `file` that have generated keys.
fn names_with_generated_keys(file: &UserFile) -> HashSet<&str> {
    let mut names = HashSet::new();
    for group in &file.contents.groups {
        if file
            .block(group)
            .is_ok_and(|block| block.generated_lines.is_some())
        {
            names.insert(group.name.as_str());
        }
    }
    names
}

/// Makes each finding of `change` that points into one of the unsaved `texts` point at the
/// declaration of `group` in the saved file instead. A finding with no place is left alone.
fn move_findings_off_unsaved_lines(change: &mut GroupChange, texts: &[NewText], group: &NodeGroup) {
    let findings: Vec<Finding> = std::mem::take(&mut change.export.findings);
    for finding in findings {
        let finding = if finding.place().is_some() {
            pointing_at_a_saved_line(finding, texts, group)
        } else {
            finding
        };
        change.export.findings.push(finding);
    }
}
