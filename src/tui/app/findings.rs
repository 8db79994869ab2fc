//! Decides which findings it is time to show.

use super::App;
use crate::finding::{Finding, KeyPath, Rule, Severity};
use crate::tui::step::WizardStep;

/// The sort key that picks a finding for the status line. The smallest key wins, and the fields are
/// compared from top to bottom.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct StatusRank {
    is_a_note: bool,
    is_away_from_cursor: bool,
    is_about_another_row: bool,
    severity: Severity,
}

impl StatusRank {
    /// Ranks `finding` for the status line, while the field at `focused_path` has the focus and its
    /// cursor is on `cursor_line`. Returns `None` for a note about another field, which is not
    /// shown.
    fn of(
        finding: &Finding,
        focused_path: Option<&KeyPath>,
        cursor_line: Option<usize>,
    ) -> Option<Self> {
        let is_focused = focused_path.is_some_and(|path| finding.is_about(path));
        let is_a_note = finding.severity == Severity::Note;
        if is_a_note && !is_focused {
            return None;
        }

        let is_at_cursor = is_focused && cursor_line.is_some() && finding.line() == cursor_line;
        Some(Self {
            is_a_note,
            is_away_from_cursor: !is_at_cursor,
            is_about_another_row: !is_focused,
            severity: finding.severity,
        })
    }
}

impl App {
    /// Returns the findings to show now. Those about a value that has not been asked for yet are
    /// left out.
    pub fn visible_findings(&self) -> Vec<&Finding> {
        let mut findings = self.session.findings();
        findings.retain(|finding| self.should_show(finding));
        findings
    }

    /// Returns the errors and warnings to show now about the value at `path`.
    pub fn findings_at(&self, path: &KeyPath) -> Vec<&Finding> {
        let mut findings = self.visible_findings();
        findings.retain(|finding| finding.severity != Severity::Note && finding.is_about(path));
        findings
    }

    /// Picks the one finding to show in the status line, if there is any.
    ///
    /// Errors and warnings come before notes. Among them, a finding about the cursor's line wins,
    /// then one about the focused row, and then the most severe. A note is shown only if it is
    /// about the focused row.
    pub fn finding_for_status_line(&self) -> Option<&Finding> {
        let row = self.form.focused_row();
        // In the Review step, the focused row may itself be a finding.
        if let Some(finding) = row.finding(&self.session) {
            return Some(finding);
        }

        let focused_path = row.path();
        let cursor_line = self.cursor_line();
        let mut ranked = Vec::new();
        for finding in self.visible_findings() {
            if let Some(rank) = StatusRank::of(finding, focused_path.as_ref(), cursor_line) {
                ranked.push((rank, finding));
            }
        }

        let (_, foremost) = ranked.into_iter().min_by_key(|(rank, _)| *rank)?;
        Some(foremost)
    }

    /// Says whether to show the finding yet. It is held back while the operator is still typing the
    /// value, or has not yet been asked for it.
    fn should_show(&self, finding: &Finding) -> bool {
        // A finding that belongs to no step has nothing to wait for.
        let Some(step) = finding.key().and_then(WizardStep::showing_path) else {
            return true;
        };
        if self.is_about_unfinished_text(finding) {
            return false;
        }

        match finding.rule {
            // A missing value is reported once the operator has left its item's form or its step.
            Rule::MissingValue if step == WizardStep::Setup => !self.is_about_open_item(finding),
            Rule::MissingValue => {
                self.passed_steps.contains(&step) || self.form.step == WizardStep::Review
            }
            // What the export leaves to the operator is said once they have come to its step.
            Rule::UpToYou => self.passed_steps.contains(&step) || self.form.step >= step,
            // The wizard asks for the target, the OS and then the AMI mode. A clash between the
            // three may still be resolved, so it is held back until the AMI mode has been asked.
            Rule::Unsupported if step <= WizardStep::AmiMode => {
                self.form.step >= WizardStep::AmiMode
                    || self.passed_steps.contains(&WizardStep::AmiMode)
            }
            _ => true,
        }
    }

    /// Says whether the finding is about the field that is being typed, while that holds a name
    /// that is still being completed, or a path that has yet to be replaced by the file's
    /// certificates.
    fn is_about_unfinished_text(&self, finding: &Finding) -> bool {
        let Some(typing) = &self.field_editor else {
            return false;
        };
        let is_unfinished = typing.suggestions.is_some() || typing.is_certificate_path();
        is_unfinished && finding.is_about(&typing.address.path())
    }

    /// Says whether the finding is about the set-up item whose form is open.
    fn is_about_open_item(&self, finding: &Finding) -> bool {
        self.form
            .open_item
            .is_some_and(|item| finding.is_about(&item.path()))
    }
}
