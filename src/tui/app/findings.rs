//! The findings, and which of them it is time to show.

use super::App;
use crate::finding::{Finding, KeyPath, Rule, Severity};
use crate::tui::step::WizardStep;

impl App {
    /// Leaves out those that would scold: a value that is half typed, or not asked for yet.
    pub fn due_findings(&self) -> Vec<&Finding> {
        let mut findings = self.session.findings();
        findings.retain(|finding| self.is_due(finding));
        findings
    }

    /// The errors and warnings that are due about the value at `path`.
    pub fn findings_at(&self, path: &KeyPath) -> Vec<&Finding> {
        let mut findings = self.due_findings();
        findings.retain(|finding| finding.severity != Severity::Note && finding.is_about(path));
        findings
    }

    /// The finding of the cursor's line, or of the focused row, or else the gravest.
    pub fn foremost_finding(&self) -> Option<&Finding> {
        let row = self.form.row();
        if let Some(finding) = row.finding(&self.session) {
            return Some(finding);
        }

        let path = row.path();
        let cursor = self.typing.as_ref().map(|typing| typing.editor.cursor().0);
        let mut ranked = Vec::new();
        for finding in self.due_findings() {
            let is_focused = path.as_ref().is_some_and(|path| finding.is_about(path));
            let is_at_cursor = is_focused && cursor.is_some() && finding.line() == cursor;
            let is_a_note = finding.severity == Severity::Note;
            if is_focused || !is_a_note {
                let rank = (is_a_note, !is_at_cursor, !is_focused, finding.severity);
                ranked.push((rank, finding));
            }
        }
        let (_, foremost) = ranked.into_iter().min_by_key(|(rank, _)| *rank)?;
        Some(foremost)
    }

    fn is_due(&self, finding: &Finding) -> bool {
        let Some(step) = finding.key().and_then(WizardStep::holding) else {
            return true;
        };
        let is_half_typed = self.typing.as_ref().is_some_and(|typing| {
            finding.is_about(&typing.place.path())
                && (self.session.is_review_deferred() || typing.names_certificates())
        });
        let is_in_open_entry = self
            .form
            .opened
            .is_some_and(|entry| finding.is_about(&entry.path()));
        let is_passed = self.passed.contains(&step) || self.form.step == WizardStep::Review;
        match finding.rule {
            _ if is_half_typed => false,
            Rule::MissingValue if step == WizardStep::Setup => !is_in_open_entry,
            Rule::MissingValue => is_passed,
            // The AMI mode is asked after the choices that can clash with it.
            Rule::Unsupported
                if step <= WizardStep::AmiMode && self.form.step < WizardStep::AmiMode =>
            {
                self.passed.contains(&WizardStep::AmiMode)
            }
            _ => true,
        }
    }
}
