//! Finds the faults in a group that was read from a file. A file for each family of rules.

mod arguments;
mod bootstrap;
mod commands;
mod config;
mod format;
mod kubelet;
mod lost;
mod mime;
#[cfg(test)]
pub mod tests;
mod text;
pub mod waiver;

pub use text::syntax_of;

use std::collections::HashSet;

use crate::eks::commands::is_bootstrap;
use crate::eks::{AmiMode, Os};
use crate::finding::{Finding, MOST_FINDINGS, Rule, Severity};
use crate::node::Piece;
use crate::read::{Cell, Contents, Group};
use crate::syntax::script::Command;
use crate::syntax::source::At;
use crate::syntax::text::join;

const FAMILIES: [fn(&mut Case); 6] = [
    mime::review,
    bootstrap::review,
    commands::review,
    lost::review,
    config::review,
    kubelet::review,
];

/// One group, taken to be in one cell.
struct Case<'a> {
    group: &'a Group,
    os: Os,
    mode: AmiMode,
    findings: Vec<Finding>,
}

/// A command that the operator wrote.
#[derive(Clone, Copy)]
struct Step<'a> {
    piece: &'a Piece,
    command: &'a Command,
    is_before_bootstrap: bool,
}

/// `asks_bash` adds bash's own verdict on each script, at the cost of a process.
pub fn check(contents: &Contents, asks_bash: bool) -> Vec<Finding> {
    let of_groups = contents.groups.iter().flat_map(|group| check_group(group, asks_bash));
    let is_waived = |finding: &Finding| match &finding.location.place {
        Some(at) => {
            waiver::waives(&at.file.text, finding.rule, Some(at.line))
                || waiver::waives_all(&contents.text, finding.rule)
        }
        None => waiver::waives(&contents.text, finding.rule, None),
    };
    // Groups that share a default or a file share its faults.
    let mut seen = HashSet::new();
    let is_new = |finding: &Finding| {
        seen.insert((finding.message.clone(), format!("{:?}", finding.location.place)))
    };
    let all = contents.findings.iter().cloned().chain(of_groups);
    all.filter(is_new).filter(|finding| !is_waived(finding)).collect()
}

/// What holds in every cell that the group may be in, and one note for what holds in some.
pub fn check_group(group: &Group, asks_bash: bool) -> Vec<Finding> {
    let verdicts: Vec<_> =
        group.cells().into_iter().map(|cell| (cell, in_cell(group, cell))).collect();
    let twin = |finding: &Finding, others: &[Finding]| {
        others
            .iter()
            .find(|other| {
                other.rule == finding.rule && other.location.place == finding.location.place
            })
            .map(|other| other.severity)
    };
    let mildest = |finding: &Finding| {
        let mut others = verdicts.iter().skip(1).map(|(_, others)| twin(finding, others));
        others.try_fold(finding.severity, |mildest, other| Some(mildest.max(other?)))
    };
    let first = verdicts.first().map_or(&[][..], |(_, findings)| findings);
    let certain: Vec<_> = first
        .iter()
        .filter_map(|finding| Some(finding.clone().at_most(mildest(finding)?)))
        .collect();
    let is_open = |finding: &&Finding| {
        finding.severity != Severity::Note && twin(finding, &certain).is_none()
    };
    let open = verdicts
        .iter()
        .find_map(|(cell, findings)| Some(undecided(group, *cell, findings.iter().find(is_open)?)));
    let mut findings = [group.findings.clone(), certain, text::review(group, asks_bash)].concat();
    findings.extend(open);
    for finding in &mut findings {
        finding.location.place = finding.location.place.take().or(group.at.clone().map(Box::new));
    }
    findings
}

fn in_cell(group: &Group, (os, mode): Cell) -> Vec<Finding> {
    let mut case = Case { group, os, mode, findings: Vec::new() };
    // Once the node cannot read the text at all, nothing in it is worth a word.
    if format::review(&mut case) {
        for review in FAMILIES {
            review(&mut case);
        }
    }
    case.findings.truncate(MOST_FINDINGS);
    case.findings
}

fn undecided(group: &Group, (os, mode): Cell, finding: &Finding) -> Finding {
    let is_open = group.may_differ_from((os, mode));
    let open = |words: [String; 2], separator| {
        join(
            words.into_iter().zip(is_open).filter(|(_, is_open)| *is_open).map(|(word, _)| word),
            separator,
        )
    };
    let (what, flags) = (
        open(["OS".to_owned(), "AMI mode".to_owned()], " and "),
        open(["--os".to_owned(), "--ami-mode".to_owned()], " and "),
    );
    let example = open([format!("--os {os}"), format!("--ami-mode {mode}")], " ");
    let message = format!(
        "the verdict depends on the {what}, which this file does not show; with {example}, {}",
        finding.message
    );
    Finding::note(Rule::Undecided, message)
        .help(format!("pass {flags}"))
        .there(finding.place().cloned())
}

impl<'a> Case<'a> {
    fn add(&mut self, finding: Finding, at: Option<At>) {
        self.findings.push(finding.there(at));
    }

    fn error(
        &mut self,
        rule: Rule,
        at: Option<At>,
        message: impl AsRef<str>,
        help: impl AsRef<str>,
    ) {
        self.add(Finding::error(rule, message).help(help), at);
    }

    fn warning(
        &mut self,
        rule: Rule,
        at: Option<At>,
        message: impl AsRef<str>,
        help: impl AsRef<str>,
    ) {
        self.add(Finding::warning(rule, message).help(help), at);
    }

    /// A command that may never run is no certain fault.
    fn blame(&mut self, step: Step, finding: Finding) {
        let limit = match finding.rule {
            _ if !step.command.flow.is_conditional => Severity::Error,
            // One script for several systems asks which one it is on.
            Rule::Al2Idiom
            | Rule::WrongShell
            | Rule::WrongFormat
            | Rule::SecondBootstrap
            | Rule::WrongOrder => Severity::Note,
            _ => Severity::Warning,
        };
        self.add(finding.at_most(limit), step.at());
    }

    fn is_left_to_eks(&self) -> bool {
        self.mode == AmiMode::Managed && !self.group.is_merged
    }

    /// The operator's commands, in the order in which they run.
    fn steps(&self) -> Vec<Step<'a>> {
        let scripts = self.group.data.scripts();
        let all: Vec<_> = scripts
            .iter()
            .flat_map(|piece| piece.script.commands.iter().map(move |command| (*piece, command)))
            .collect();
        let first_call = all
            .iter()
            .position(|(_, command)| is_bootstrap(command))
            .filter(|_| self.os != Os::Al2023);
        // With no call in sight, nothing can be said to come before it.
        let limit =
            first_call.unwrap_or(if self.os == Os::Al2023 || self.mode == AmiMode::Managed {
                usize::MAX
            } else {
                0
            });
        let step = |(position, (piece, command))| Step {
            piece,
            command,
            is_before_bootstrap: position < limit,
        };
        let is_typed = |step: &Step| {
            !step.piece.is_from_eks && step.piece.text.at(step.command.span.start).is_some()
        };
        all.into_iter().enumerate().map(step).filter(is_typed).collect()
    }
}

impl Step<'_> {
    fn at(self) -> Option<At> {
        self.piece.text.near(self.command.span.start)
    }

    fn writes(self, path: &str) -> bool {
        self.command.written().iter().any(|written| written.contains(path))
    }

    /// What it writes to a file, if that is plain to see.
    fn content(self) -> String {
        self.command
            .printed()
            .filter(|_| !self.command.written().is_empty())
            .map(|(_, text)| text)
            .unwrap_or_default()
    }
}
