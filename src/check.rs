//! Judges the node groups of a file.
//!
//! A file may not show a group's OS or AMI mode, so the group is reviewed once for each cell that
//! it may be in, and only what holds in all of them is reported as a fault.
//!
//! In each cell, `format` first asks whether the OS can read the user data at all. Then `mime`,
//! `bootstrap` (with `arguments`), `documents` and `values` look for faults of the envelope and of
//! the tool, and the node goes to the rulebook. `text` finds what does not depend on the cell.

mod arguments;
mod bootstrap;
mod documents;
mod format;
mod mime;
#[cfg(test)]
pub mod tests;
mod text;
mod values;

use std::collections::{HashMap, HashSet};

use crate::eks::{AmiMode, Os};
use crate::finding::{self, Finding, Identity, Message, Rule, Severity, message};
use crate::node::Node;
use crate::read::{Cell, Completeness, Contents, NodeGroup, Question, UserData};
use crate::rules::{self, AskBash};
use crate::syntax::source::Place;
use crate::syntax::text::join;

/// These checks run in this order, since a later one keeps quiet about what an earlier one found.
const ENVELOPE_CHECKS: [fn(&mut Review); 4] = [
    mime::review,
    bootstrap::review,
    documents::review,
    values::review,
];

/// The review of one group, which is taken to be in one cell. It collects the findings.
struct Review<'a> {
    group: &'a NodeGroup,
    node: &'a Node<'a>,
    os: Os,
    mode: AmiMode,
    findings: Vec<Finding>,
}

/// What was found in a group when it was taken to be in one cell.
struct CellFindings {
    cell: Cell,
    findings: Vec<Finding>,
}

/// Returns the findings of every version of every group in a file, without repeats and without
/// those that the file waives.
pub fn check(contents: &Contents, ask_bash: AskBash) -> Vec<Finding> {
    let first_versions: HashSet<_> = contents.groups.iter().map(std::ptr::from_ref).collect();
    let mut versions: Vec<_> = contents.versions().collect();
    // A fault is reported by the version that assumes the least.
    versions.sort_by_key(|group| group.premise.is_some());

    let mut all_findings = contents.findings.clone();
    let mut reported_faults = HashSet::new();
    for group in versions {
        let is_first_version = first_versions.contains(&std::ptr::from_ref(group));
        let mut findings = check_group(group, ask_bash);
        findings.retain(|finding| {
            if is_note(finding) {
                return is_first_version;
            }
            group.premise.is_none() || !reported_faults.contains(&fault_of(finding))
        });

        for mut finding in findings {
            if !is_note(&finding) {
                reported_faults.insert(fault_of(&finding));
            }
            if contents.groups.len() > 1 {
                name_the_group(&mut finding, group);
            }
            if let Some(premise) = &group.premise
                && !is_note(&finding)
            {
                finding = finding.assuming(premise);
            }
            all_findings.push(finding);
        }
    }

    // Groups that share a default or a file share its faults.
    finding::remove_repeats(&mut all_findings);
    all_findings
        .retain(|finding| !finding.is_waived_in_place() && !finding.is_waived_in(&contents.text));
    all_findings
}

fn is_note(finding: &Finding) -> bool {
    finding.severity == Severity::Note
}

/// Identifies a finding's fault without its wording, since each version and each cell of a group
/// may word one fault with other values.
fn fault_of(finding: &Finding) -> Identity {
    finding.identity().in_any_words()
}

/// Adds the group's name to a finding in decoded text, whose line does not show which group of the
/// file it belongs to.
fn name_the_group(finding: &mut Finding, group: &NodeGroup) {
    let is_in_decoded_text = finding.place().is_some_and(|at| at.file.is_decoded());
    if is_in_decoded_text && !group.name.is_empty() {
        let name = finding::safe_to_show(&group.name);
        finding.append(format!(" (in the decoded user data of `{name}`)"));
    }
}

/// Returns the findings of one version of one group.
pub fn check_group(group: &NodeGroup, ask_bash: AskBash) -> Vec<Finding> {
    let cells = if group.unread.is_some() {
        Vec::new()
    } else {
        group.cells()
    };
    let mut by_cell = Vec::new();
    for &cell in &cells {
        let findings = check_in_cell(group, cell);
        by_cell.push(CellFindings { cell, findings });
    }

    let mut findings = group.findings.clone();
    findings.extend(combine_cells(group, &by_cell));
    findings.extend(text::review(group));
    // bash gives the same verdict in every cell, so it is asked once.
    if let Some(cell) = cells.first()
        && text::may_need_bash(group, ask_bash)
    {
        findings.extend(rules::review_syntax(&group.node(*cell), ask_bash));
    }

    findings.retain(|finding| !misleads(group, finding));
    finding::keep_gravest(&mut findings);
    for finding in &mut findings {
        if finding.place().is_none() {
            finding.location.move_to(group.at.clone());
        }
    }
    findings
}

/// Says whether the finding would blame the file for something that we merely could not see.
fn misleads(group: &NodeGroup, finding: &Finding) -> bool {
    match finding.rule {
        Rule::NoBootstrap | Rule::Undecided if is_note(finding) => {
            group.coverage().completeness != Completeness::Judged
        }
        Rule::Unexpanded => group.is_in_a_template && !finding.is_error(),
        _ => false,
    }
}

/// Returns what is wrong with the group if it has the OS and the AMI mode of `cell`.
fn check_in_cell(group: &NodeGroup, cell: Cell) -> Vec<Finding> {
    let Cell { os, mode } = cell;
    let is_too_large = group.user_data.is_too_large_to_judge();
    let node = if is_too_large {
        Node::new(os, mode, group.tool)
    } else {
        group.node(cell)
    };
    let mut review = Review {
        group,
        node: &node,
        os,
        mode,
        findings: Vec::new(),
    };

    // If the node cannot read the user data at all, faults inside it do not matter.
    let is_readable = format::review(&mut review);
    if !is_readable {
        return review.findings;
    }
    if is_too_large {
        let message = format!(
            "the user data is larger than {} KiB, which is the most that nodesmith reads, so its contents are not checked",
            UserData::MOST_JUDGED >> 10
        );
        review.warning(
            Rule::NotChecked,
            None,
            message,
            "save each script as a file, and check those one by one",
        );
        return review.findings;
    }

    for check in ENVELOPE_CHECKS {
        check(&mut review);
    }
    review.findings.extend(rules::review(&node, AskBash::Never));
    review.findings
}

/// Returns the findings that hold in every cell that the group may be in. One more note tells of
/// the first error or warning that holds only in some.
fn combine_cells(group: &NodeGroup, by_cell: &[CellFindings]) -> Vec<Finding> {
    let Some((first, others)) = by_cell.split_first() else {
        return Vec::new();
    };

    let mut certain = first.findings.clone();
    for other in others {
        certain = shared_findings(certain, &other.findings);
    }

    let certain_faults: HashSet<_> = certain.iter().map(fault_of).collect();
    for CellFindings { cell, findings } in by_cell {
        let uncertain = findings
            .iter()
            .find(|finding| !is_note(finding) && !certain_faults.contains(&fault_of(finding)));
        if let Some(finding) = uncertain {
            certain.push(undecided_note(group, *cell, finding));
            break;
        }
    }
    certain
}

/// Keeps the `findings` whose faults are among `others` too, each at the lower of its severities.
fn shared_findings(findings: Vec<Finding>, others: &[Finding]) -> Vec<Finding> {
    let mut other_severities = HashMap::new();
    for other in others {
        other_severities
            .entry(fault_of(other))
            .or_insert(other.severity);
    }

    let mut shared = Vec::new();
    for finding in findings {
        if let Some(&severity) = other_severities.get(&fault_of(&finding)) {
            shared.push(finding.at_most(severity));
        }
    }
    shared
}

/// Makes the note that `finding` holds if the group is in `cell`, which its file does not show.
fn undecided_note(group: &NodeGroup, cell: Cell, finding: &Finding) -> Finding {
    let questions = group.open_questions(cell);
    let subjects = join(questions.iter().map(|question| question.subject), " and ");
    let flags = join(questions.iter().map(|question| question.flag), " and ");
    let assumed_flags = questions
        .iter()
        .map(|Question { flag, assumed, .. }| format!("{flag} {assumed}"));
    let example = join(assumed_flags, " ");

    let message = message![
        format!("this file does not show the nodes' {subjects}; if {example} is right, then "),
        &finding.message
    ];
    Finding::note(Rule::Undecided, message)
        .help(format!("pass {flags} to get a definite result"))
        .at_place(finding.place().cloned())
}

impl Review<'_> {
    fn add(&mut self, finding: Finding, at: Option<Place>) {
        self.findings.push(finding.at_place(at));
    }

    fn error(
        &mut self,
        rule: Rule,
        at: Option<Place>,
        message: impl Into<Message>,
        help: impl Into<Message>,
    ) {
        self.add(Finding::error(rule, message).help(help), at);
    }

    fn warning(
        &mut self,
        rule: Rule,
        at: Option<Place>,
        message: impl Into<Message>,
        help: impl Into<Message>,
    ) {
        self.add(Finding::warning(rule, message).help(help), at);
    }

    /// Says whether EKS has yet to merge its own bootstrap into this user data.
    fn is_left_to_eks(&self) -> bool {
        self.mode == AmiMode::Managed && !self.group.is_merged
    }
}
