//! Judges the groups of a file. The faults of the envelope and of the tool are found here, a file
//! for each kind. The node that comes out of them goes to the rulebook.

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

const ENVELOPE: [fn(&mut Review); 4] = [
    mime::review,
    bootstrap::review,
    documents::review,
    values::review,
];

/// One group, taken to be in one cell.
struct Review<'a> {
    group: &'a NodeGroup,
    node: &'a Node<'a>,
    os: Os,
    mode: AmiMode,
    findings: Vec<Finding>,
}

pub fn check(contents: &Contents, ask_bash: AskBash) -> Vec<Finding> {
    let mut all = contents.findings.clone();
    let first_versions: HashSet<_> = contents.groups.iter().map(std::ptr::from_ref).collect();
    let mut versions: Vec<_> = contents.versions().collect();
    // A fault is told by the version that assumes the least.
    versions.sort_by_key(|group| group.premise.is_some());
    let mut told = HashSet::new();
    for group in versions {
        let mut findings = check_group(group, ask_bash);
        let is_first = first_versions.contains(&std::ptr::from_ref(group));
        findings.retain(|finding| match finding.severity {
            Severity::Note => is_first,
            _ => group.premise.is_none() || !told.contains(&fault_of(finding)),
        });
        let loud = findings
            .iter()
            .filter(|finding| finding.severity != Severity::Note);
        told.extend(loud.map(fault_of));
        if contents.groups.len() > 1 {
            findings
                .iter_mut()
                .for_each(|finding| name_the_group(finding, group));
        }
        all.extend(findings.into_iter().map(|finding| match &group.premise {
            Some(premise) if finding.severity != Severity::Note => finding.assuming(premise),
            _ => finding,
        }));
    }
    // Groups that share a default or a file share its faults.
    finding::remove_repeats(&mut all);
    all.retain(|finding| !finding.is_waived_in_place() && !finding.is_waived_in(&contents.text));
    all
}

/// Each version and each cell of a group may word one fault with other values.
fn fault_of(finding: &Finding) -> Identity {
    finding.identity().in_any_words()
}

/// A line of decoded text does not show which group of the file it belongs to.
fn name_the_group(finding: &mut Finding, group: &NodeGroup) {
    if finding.place().is_some_and(|at| at.file.is_decoded()) && !group.name.is_empty() {
        let name = finding::safe_to_show(&group.name);
        finding.append(format!(" (in the decoded user data of `{name}`)"));
    }
}

pub fn check_group(group: &NodeGroup, ask_bash: AskBash) -> Vec<Finding> {
    let mut findings = group.findings.clone();
    let cells = if group.unread.is_some() {
        Vec::new()
    } else {
        group.cells()
    };
    let verdicts: Vec<_> = cells
        .iter()
        .map(|cell| (*cell, in_cell(group, *cell)))
        .collect();
    findings.extend(in_every_cell(group, &verdicts));
    findings.extend(text::review(group));
    // bash gives the same verdict in every cell, so it is asked once.
    if let Some(cell) = cells
        .first()
        .filter(|_| text::may_need_bash(group, ask_bash))
    {
        findings.extend(rules::review_syntax(&group.node(*cell), ask_bash));
    }
    findings.retain(|finding| !misleads(group, finding));
    finding::keep_readable(&mut findings);
    for finding in findings
        .iter_mut()
        .filter(|finding| finding.place().is_none())
    {
        finding.location.move_to(group.at.clone());
    }
    findings
}

/// Whether the finding would blame the file for what only a gap in our sight explains.
fn misleads(group: &NodeGroup, finding: &Finding) -> bool {
    match finding.rule {
        Rule::NoBootstrap | Rule::Undecided if finding.severity == Severity::Note => {
            group.coverage().seen != Completeness::Judged
        }
        Rule::Unexpanded => group.is_in_a_template && !finding.is_error(),
        _ => false,
    }
}

fn in_cell(group: &NodeGroup, cell @ (os, mode): Cell) -> Vec<Finding> {
    let is_too_large = group.data.is_too_large_to_judge();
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
    // Once the node cannot read the text at all, nothing in it is worth a word.
    if !format::review(&mut review) {
        return review.findings;
    }
    if is_too_large {
        let message = format!(
            "the user data is over the limit of {} KiB, so what it holds is not checked",
            UserData::MOST_JUDGED >> 10
        );
        review.warning(
            Rule::NotChecked,
            None,
            message,
            "check its scripts one by one",
        );
        return review.findings;
    }
    for family in ENVELOPE {
        family(&mut review);
    }
    review.findings.extend(rules::review(&node, AskBash::Never));
    review.findings
}

/// What holds in every cell that the group may be in, and one note for what holds in some.
fn in_every_cell(group: &NodeGroup, verdicts: &[(Cell, Vec<Finding>)]) -> Vec<Finding> {
    let Some(((_, first), others)) = verdicts.split_first() else {
        return Vec::new();
    };
    let mut certain = first.clone();
    for (_, findings) in others {
        let severities: HashMap<_, _> = findings
            .iter()
            .rev()
            .map(|finding| (fault_of(finding), finding.severity))
            .collect();
        certain = certain
            .into_iter()
            .filter_map(|finding| {
                let severity = *severities.get(&fault_of(&finding))?;
                Some(finding.at_most(severity))
            })
            .collect();
    }
    let told: HashSet<_> = certain.iter().map(fault_of).collect();
    let open = verdicts.iter().find_map(|(cell, findings)| {
        let mut loud = findings
            .iter()
            .filter(|finding| finding.severity != Severity::Note);
        Some(undecided(
            group,
            *cell,
            loud.find(|finding| !told.contains(&fault_of(finding)))?,
        ))
    });
    certain.extend(open);
    certain
}

fn undecided(group: &NodeGroup, cell: Cell, finding: &Finding) -> Finding {
    let open = group.open_questions(cell);
    let list = |word: fn(&Question) -> String, separator| join(open.iter().map(word), separator);
    let what = list(|question| question.subject.to_owned(), " and ");
    let example = list(
        |question| format!("{} {}", question.flag, question.assumed),
        " ",
    );
    let message = message![
        format!(
            "the verdict depends on the {what}, which this file does not show; with {example}, "
        ),
        &finding.message
    ];
    let flags = list(|question| question.flag.to_owned(), " and ");
    Finding::note(Rule::Undecided, message)
        .help(format!("pass {flags}"))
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

    fn is_left_to_eks(&self) -> bool {
        self.mode == AmiMode::Managed && !self.group.is_merged
    }
}
