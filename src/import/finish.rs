//! From a draft to the preset and the account that the operator gets.

use super::draft::PresetBuilder;
use super::report::ImportReport;
use crate::finding::{Finding, Severity};
use crate::preset::{self, Document, Key, Scope};
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;

pub struct Imported {
    pub document: Document,
    /// What the operator should know, apart from what became of each line.
    pub findings: Vec<Finding>,
    pub report: ImportReport,
    /// The values of the preset, each with the place where it was typed.
    pub values: Tree,
}

/// Writes the draft into `document`. An empty `name` leaves the document's own.
pub fn finish(mut draft: PresetBuilder, mut document: Document, name: &str) -> Imported {
    if !name.is_empty() {
        document.origin.name = name
            .chars()
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
            .collect();
    }
    for at in draft.report.unclaimed() {
        let line = MappedText::on(at.text(), Some(at.clone()));
        draft.needs_you(&line, "nothing in the preset stands for this");
    }
    review(&mut draft, &document);
    let mut document = draft.written(&document);
    document.append_comment(&draft.comment());
    draft.findings.dedup_by_key(|finding| finding.identity());
    Imported {
        document,
        findings: draft.findings,
        report: draft.report,
        values: draft.tree,
    }
}

/// An invalid value for the node stays, with a warning. One for the group is set aside.
fn review(draft: &mut PresetBuilder, base: &Document) {
    let (_, findings) = preset::lower(&draft.written(base));
    for finding in findings.into_iter().rev().filter(Finding::is_error) {
        let path = finding.key().cloned().unwrap_or_default();
        let Some(key) = Key::holding(&path).filter(|key| draft.has_changed(*key)) else {
            continue;
        };
        if key.scope() == Scope::Node {
            let at = draft.tree.toward(&path).at.clone();
            draft
                .findings
                .push(finding.at_most(Severity::Warning).at_place(at));
        } else {
            draft.set_aside(&path, &finding.message);
        }
    }
}
