//! Judges the node groups of a file.
//!
//! A file may not show a group's OS or AMI mode, so the group is reviewed once for each cell that
//! it may be in, and only what holds in all of them is reported as a fault.
//!
//! In each cell, `format` first asks whether the OS can read the user data at all. Then `mime`,
//! `bootstrap` (with `arguments`), `documents` and `values` look for faults of the envelope and of
//! the tool, and the node goes to the rulebook. `spacing` names a missing or extra space as the
//! cause of a fault. `text` and `node_class` find what does not depend on the cell.

mod arguments;
mod bootstrap;
mod documents;
mod format;
mod mime;
mod node_class;
mod spacing;
#[cfg(test)]
pub mod tests;
mod text;
mod values;

use std::collections::{HashMap, HashSet};

use crate::eks::{AmiMode, Os};
use crate::finding::{self, Finding, FindingIdentity, Message, Rule, Severity, message};
use crate::node::Node;
use crate::read::{Cell, Completeness, Contents, GuessedFact, NodeGroup, UserData};
use crate::rules::{self, AskBash};
use crate::syntax::source::Place;
use crate::syntax::text::join;

/// These checks run in this order, since a later one keeps quiet about what an earlier one found.
const USER_DATA_CHECKS: [fn(&mut Review); 4] = [
    mime::review,
    bootstrap::review,
    documents::review,
    values::review,
];

/// The state for checking one node group under one assumed OS and AMI mode. It collects the
/// findings.
struct Review<'a> {
    group: &'a NodeGroup,
    node: &'a Node<'a>,
    os: Os,
    mode: AmiMode,
    findings: Vec<Finding>,
}

/// The findings for a node group under one assumed OS and AMI mode (the `cell`).
struct CellFindings {
    cell: Cell,
    findings: Vec<Finding>,
}

/// Checks every node group in a file, and returns the findings without duplicates and without those
/// that a `# nodesmith: ignore` comment silences. Every scenario of a group is checked. A scenario
/// is the group as read under one set of assumptions about the file, such as "`var.gpu` is true".
pub fn check(contents: &Contents, ask_bash: AskBash) -> Vec<Finding> {
    let scenarios = contents.scenarios().collect();
    check_scenarios(
        contents,
        &contents.findings,
        &contents.groups,
        scenarios,
        ask_bash,
    )
}

/// Returns those findings of [`check`] that are about `group`, which is one of the file's groups.
pub fn check_one_group(contents: &Contents, group: &NodeGroup, ask_bash: AskBash) -> Vec<Finding> {
    let scenarios = group.scenarios().collect();
    let file_findings = [];
    check_scenarios(
        contents,
        &file_findings,
        std::slice::from_ref(group),
        scenarios,
        ask_bash,
    )
}

/// Returns those findings of [`check`] that belong to none of the file's groups.
///
/// These are the findings about the file itself, and about its placeholder groups. A placeholder
/// group stands for a whole collection, such as `var.groups`, and is removed from the file's groups
/// once the collection's real members are found.
pub fn check_the_file_alone(contents: &Contents, ask_bash: AskBash) -> Vec<Finding> {
    let scenarios = contents
        .superseded_placeholders
        .iter()
        .flat_map(NodeGroup::scenarios);
    // Notes are reported only for main scenarios, so the placeholder groups get none.
    let main_scenarios = [];
    check_scenarios(
        contents,
        &contents.findings,
        &main_scenarios,
        scenarios.collect(),
        ask_bash,
    )
}

/// Checks each of `scenarios`, and returns the `file_findings` followed by the new findings,
/// without duplicates and without those that a `# nodesmith: ignore` comment silences.
///
/// A scenario is a node group as read under one set of assumptions, such as "`var.gpu` is true".
/// Errors and warnings are reported for all of them, but notes only for the `main_scenarios`.
fn check_scenarios(
    contents: &Contents,
    file_findings: &[Finding],
    main_scenarios: &[NodeGroup],
    mut scenarios: Vec<&NodeGroup>,
    ask_bash: AskBash,
) -> Vec<Finding> {
    // Each main scenario is also in `scenarios`, where it is recognised by its address.
    let main_scenarios: HashSet<_> = main_scenarios.iter().map(std::ptr::from_ref).collect();
    // Scenarios with no assumption go first, so that a problem is reported as certain if possible.
    scenarios.sort_by_key(|group| group.assumption_clause.is_some());

    let mut all_findings = file_findings.to_vec();
    let mut reported_problems = HashSet::new();
    for group in scenarios {
        let mut findings = check_group(group, ask_bash);
        let is_main_scenario = main_scenarios.contains(&std::ptr::from_ref(group));
        if !is_main_scenario {
            findings.retain(|finding| !is_note(finding));
        }
        drop_known_problems(&mut findings, group, &mut reported_problems);

        for finding in findings {
            all_findings.push(with_group_and_assumption(finding, group, contents));
        }
    }

    // Several groups report the same fault if it is in a default or a file that they share.
    finding::remove_repeats(&mut all_findings);
    all_findings.retain(|finding| {
        !finding.is_waived_in_own_source() && !finding.is_waived_in(&contents.text)
    });
    all_findings
}

/// Keeps a problem from being reported again for each assumption. If `group` was read under an
/// assumption, such as "`var.gpu` is true", this removes the errors and warnings that are in
/// `known_problems`. In any case it adds the remaining errors and warnings to `known_problems`.
fn drop_known_problems(
    findings: &mut Vec<Finding>,
    group: &NodeGroup,
    known_problems: &mut HashSet<FindingIdentity>,
) {
    if group.assumption_clause.is_some() {
        findings
            .retain(|finding| is_note(finding) || !known_problems.contains(&problem_id(finding)));
    }

    let problems = findings.iter().filter(|finding| !is_note(finding));
    known_problems.extend(problems.map(problem_id));
}

/// Adds to a finding what the reader needs in order to place it: which of the file's groups it is
/// about, and for an error or a warning, the assumption under which it holds.
fn with_group_and_assumption(
    mut finding: Finding,
    group: &NodeGroup,
    contents: &Contents,
) -> Finding {
    if contents.groups.len() > 1 {
        name_the_group(&mut finding, group);
    }
    if !is_note(&finding)
        && let Some(assumption) = group.describe_assumptions_for(&finding)
    {
        return finding.assuming(&assumption);
    }
    finding
}

fn is_note(finding: &Finding) -> bool {
    finding.severity == Severity::Note
}

/// Returns a key for recognising the same problem twice. It ignores the message text, which can
/// differ when a node group is checked for another OS or under another assumption.
fn problem_id(finding: &Finding) -> FindingIdentity {
    finding.identity().ignoring_message()
}

/// Appends the node group's name to a finding that points into decoded (base64) user data. A line
/// number in decoded text does not tell the reader which group it belongs to.
fn name_the_group(finding: &mut Finding, group: &NodeGroup) {
    let is_in_decoded_text = finding.place().is_some_and(|at| at.file.is_decoded());
    if is_in_decoded_text && !group.name.is_empty() {
        let name = finding::safe_to_show(&group.name);
        finding.append(format!(" (in the decoded user data of `{name}`)"));
    }
}

/// Checks one node group under every OS and AMI mode combination ("cell") that its file allows, and
/// merges the results.
pub fn check_group(group: &NodeGroup, ask_bash: AskBash) -> Vec<Finding> {
    // A group whose user data could not be read has nothing to check for each OS.
    let cells = if group.unread.is_some() {
        Vec::new()
    } else {
        group.possible_os_mode_pairs()
    };

    let mut findings = group.findings.clone();
    findings.extend(check_in_each_cell(group, &cells));
    findings.extend(text::review(group));
    findings.extend(node_class::missing_ami_terms(group));
    // The syntax check with `bash -n` does not depend on the OS or AMI mode, so it runs only once.
    if let Some(cell) = cells.first()
        && text::may_need_bash(group, ask_bash)
    {
        findings.extend(rules::review_syntax(&group.node(*cell), ask_bash));
    }

    findings.retain(|finding| !is_misleading(group, finding));
    finding::truncate_to_most_severe(&mut findings);
    for finding in &mut findings {
        if finding.place().is_none() {
            finding.location.move_to(group.at.clone());
        }
    }
    findings
}

/// Says whether a finding would mislead the operator, because it may come only from what nodesmith
/// cannot see: an unread part of `group`, or the values that will fill in a template.
fn is_misleading(group: &NodeGroup, finding: &Finding) -> bool {
    match finding.rule {
        // These notes say that the bootstrap seems to be missing, or that the OS is not known. If a
        // part of the group could not be read, the bootstrap or the OS may be in that part.
        Rule::NoBootstrap | Rule::Undecided if is_note(finding) => {
            group.coverage().completeness != Completeness::Complete
        }
        // In a template, variables are expected, because another program fills them in.
        Rule::Unexpanded => group.is_in_a_template && !finding.is_error(),
        _ => false,
    }
}

/// Checks the node group under each OS and AMI mode in `cells`, and merges the results.
fn check_in_each_cell(group: &NodeGroup, cells: &[Cell]) -> Vec<Finding> {
    let mut by_cell = Vec::new();
    for &cell in cells {
        let findings = check_in_cell(group, cell);
        by_cell.push(CellFindings { cell, findings });
    }
    merge_findings_of_cells(group, &by_cell)
}

/// Runs all checks on the node group, assuming the OS and AMI mode in `cell`.
fn check_in_cell(group: &NodeGroup, cell: Cell) -> Vec<Finding> {
    let Cell { os, mode } = cell;
    // Oversized user data is not analysed, so an empty node is enough for the size and format
    // checks.
    let node = if group.user_data.is_too_large_to_check() {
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
    if is_readable {
        check_contents(&mut review);
    }
    review.findings
}

/// Checks the scripts and documents in the user data, or warns that it is too large for that.
fn check_contents(review: &mut Review) {
    if review.group.user_data.is_too_large_to_check() {
        let message = format!(
            "the user data is larger than {} KiB, which is the most that nodesmith reads, so its contents are not checked",
            UserData::MOST_BYTES_CHECKED / 1024
        );
        let help =
            "save each script of the user data as a file, and run `nodesmith check` on each file";
        review.warning(Rule::NotChecked, None, message, help);
        return;
    }

    for check in USER_DATA_CHECKS {
        check(review);
    }
    // `check_group` runs `bash -n` once, and not again for each OS.
    review
        .findings
        .extend(rules::review(review.node, AskBash::Never));
}

/// Merges the findings for each OS and AMI mode that the group might have, keeping those common to
/// all. The first error or warning that applies to only some of them is added as a note.
fn merge_findings_of_cells(group: &NodeGroup, by_cell: &[CellFindings]) -> Vec<Finding> {
    let Some((first, others)) = by_cell.split_first() else {
        return Vec::new();
    };

    let mut merged = first.findings.clone();
    for other in others {
        merged = shared_findings(merged, &other.findings);
    }

    let certain_problems: HashSet<_> = merged.iter().map(problem_id).collect();
    for CellFindings { cell, findings } in by_cell {
        let uncertain = findings
            .iter()
            .find(|finding| !is_note(finding) && !certain_problems.contains(&problem_id(finding)));
        if let Some(finding) = uncertain {
            merged.push(note_for_one_os_and_mode(group, *cell, finding));
            break;
        }
    }
    merged
}

/// Returns the `findings` whose problem is also in `others`, each with the milder of its two
/// severities.
fn shared_findings(findings: Vec<Finding>, others: &[Finding]) -> Vec<Finding> {
    let mut other_severities = HashMap::new();
    for other in others {
        other_severities
            .entry(problem_id(other))
            .or_insert(other.severity);
    }

    let mut shared = Vec::new();
    for finding in findings {
        if let Some(&severity) = other_severities.get(&problem_id(&finding)) {
            shared.push(finding.at_most(severity));
        }
    }
    shared
}

/// Rewrites a finding that applies only to one OS and AMI mode (`cell`) as a note. The note names
/// the assumption, as in "this file does not show the nodes' OS; assuming --os al2, ...", and its
/// help names the flags that would settle it.
fn note_for_one_os_and_mode(group: &NodeGroup, cell: Cell, finding: &Finding) -> Finding {
    let guesses = group.guessed_facts(cell);
    let subjects = join(guesses.iter().map(|guess| guess.subject), " and ");
    let flags = join(guesses.iter().map(|guess| guess.flag), " and ");
    let assumed_flags = guesses
        .iter()
        .map(|GuessedFact { flag, assumed, .. }| format!("{flag} {assumed}"));
    let assumption = join(assumed_flags, " ");

    let message = message![
        format!("this file does not show the nodes' {subjects}; assuming {assumption}, "),
        &finding.message
    ];
    Finding::note(Rule::Undecided, message)
        .help(format!("pass {flags} to get a definite result"))
        .at_place(finding.place().cloned())
}

impl Review<'_> {
    /// Records a finding at the source location `at`.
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

    /// Says whether EKS has yet to merge its own bootstrap into this user data. It does that for a
    /// managed group on EKS's AMI. User data that was taken from a node has the bootstrap already.
    fn will_eks_add_its_bootstrap(&self) -> bool {
        self.mode == AmiMode::Managed && !self.group.has_eks_additions
    }
}
