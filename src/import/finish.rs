//! From a draft to the preset and the account that the operator gets.

use super::draft::Draft;
use super::report::Report;
use crate::finding::{Finding, Severity};
use crate::preset::{self, Document, Key, Scope};

pub struct Imported {
    pub document: Document,
    /// What the operator should know, apart from the disposition of each line.
    pub findings: Vec<Finding>,
    pub report: Report,
}

/// Writes the draft into `document`. A value of the group that a preset cannot hold is left out.
pub fn finish(mut draft: Draft, mut document: Document, name: &str) -> Imported {
    if !name.is_empty() {
        document.origin.name =
            name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    }
    let (_, findings) = preset::lower(&draft.written(&document));
    for finding in findings.into_iter().rev().filter(Finding::is_error) {
        let path = finding.key().cloned().unwrap_or_default();
        let Some(key) = Key::holding(&path).filter(|key| draft.has_changed(*key)) else { continue };
        if key.scope() == Scope::Node {
            let at = draft.tree.toward(&path).at.clone();
            draft.findings.push(finding.at_most(Severity::Warning).there(at));
        } else {
            draft.set_aside(&path, &finding.message);
        }
    }
    let mut document = draft.written(&document);
    document.append_comment(&draft.comment());
    draft.findings.dedup();
    Imported { document, findings: draft.findings, report: draft.report }
}
