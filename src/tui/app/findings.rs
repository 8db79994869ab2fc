//! Decides which findings it is time to show.

use super::App;
use crate::finding::{Finding, KeyPath, Rule, Severity};
use crate::tui::step::WizardStep;

/// Orders the findings for the status line. The least comes first, and earlier fields weigh more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct StatusRank {
    is_a_note: bool,
    is_away_from_cursor: bool,
    is_about_another_row: bool,
    severity: Severity,
}

impl App {
    /// Returns the findings to show now. Those about a value that is half typed, or that has not
    /// been asked for yet, are left out.
    pub fn due_findings(&self) -> Vec<&Finding> {
        let mut findings = self.session.findings();
        findings.retain(|finding| self.is_due(finding));
        findings
    }

    /// Returns the errors and warnings to show now about the value at `path`.
    pub fn findings_at(&self, path: &KeyPath) -> Vec<&Finding> {
        let mut findings = self.due_findings();
        findings.retain(|finding| finding.severity != Severity::Note && finding.is_about(path));
        findings
    }

    /// Returns the one finding for the status line. That is the finding of the cursor's line, or
    /// else of the focused row, or else the gravest.
    pub fn foremost_finding(&self) -> Option<&Finding> {
        let row = self.form.focused_row();
        if let Some(finding) = row.finding(&self.session) {
            return Some(finding);
        }

        let focused_path = row.path();
        let cursor_line = self.cursor_line();
        let mut ranked = Vec::new();
        for finding in self.due_findings() {
            let is_focused = focused_path
                .as_ref()
                .is_some_and(|path| finding.is_about(path));
            let is_a_note = finding.severity == Severity::Note;
            if is_a_note && !is_focused {
                continue;
            }

            let is_at_cursor = is_focused && cursor_line.is_some() && finding.line() == cursor_line;
            let rank = StatusRank {
                is_a_note,
                is_away_from_cursor: !is_at_cursor,
                is_about_another_row: !is_focused,
                severity: finding.severity,
            };
            ranked.push((rank, finding));
        }

        let (_, foremost) = ranked.into_iter().min_by_key(|(rank, _)| *rank)?;
        Some(foremost)
    }

    /// Says whether the operator has had the chance to avoid the finding, so that it may be shown.
    fn is_due(&self, finding: &Finding) -> bool {
        let Some(step) = finding.key().and_then(WizardStep::holding) else {
            return true;
        };
        if self.is_about_half_typed_text(finding) {
            return false;
        }

        match finding.rule {
            Rule::MissingValue if step == WizardStep::Setup => !self.is_about_open_item(finding),
            Rule::MissingValue => {
                self.passed_steps.contains(&step) || self.form.step == WizardStep::Review
            }
            // The AMI mode is asked after the choices that can clash with it.
            Rule::Unsupported
                if step <= WizardStep::AmiMode && self.form.step < WizardStep::AmiMode =>
            {
                self.passed_steps.contains(&WizardStep::AmiMode)
            }
            _ => true,
        }
    }

    fn is_about_half_typed_text(&self, finding: &Finding) -> bool {
        let Some(typing) = &self.typing else {
            return false;
        };
        finding.is_about(&typing.address.path())
            && (self.session.is_review_deferred() || typing.is_certificate_path())
    }

    /// Says whether the finding is about the set-up item whose form is open.
    fn is_about_open_item(&self, finding: &Finding) -> bool {
        self.form
            .open_item
            .is_some_and(|item| finding.is_about(&item.path()))
    }
}
