//! What the wizard says once the export has left it.

use anyhow::Result;

use crate::finding::Severity;
use crate::syntax::text;
use crate::tui::action::Action;
use crate::tui::app::{App, Notice};

/// Says that the export was copied or written, and that it has warnings if it has.
pub fn report_delivery(app: &mut App, outcome: Result<String>) {
    let findings = app.session.findings();
    let count = findings
        .iter()
        .filter(|finding| finding.severity == Severity::Warning)
        .count();
    match outcome {
        Ok(done) if count > 0 => {
            let (warnings, key) = (text::count(count, "warning"), app.key(Action::Findings));
            app.tell(Notice::Caution(format!(
                "{done} It has {warnings}: press {key} to look."
            )));
        }
        outcome => app.report(outcome),
    }
}
