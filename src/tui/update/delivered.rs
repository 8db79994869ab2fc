//! Tells the operator how copying or writing the export went.

use anyhow::Result;

use crate::finding::Severity;
use crate::syntax::text;
use crate::tui::action::Action;
use crate::tui::app::{App, Notice};

/// Shows the outcome of copying or writing the export, which is a success message or an error. A
/// success is recorded in the session, and its notice also counts the preset's warnings, if any.
pub fn report_delivery(app: &mut App, outcome: Result<String>) {
    if outcome.is_ok() {
        app.session.mark_exported();
    }

    let findings = app.session.findings();
    let warning_count = findings
        .iter()
        .filter(|finding| finding.severity == Severity::Warning)
        .count();

    match outcome {
        Ok(done) if warning_count > 0 => {
            let warnings = text::count_with_noun(warning_count, "warning");
            let key = app.key_for(Action::Findings);
            app.show_notice(Notice::Caution(format!(
                "{done} The export has {warnings}: press {key} for details."
            )));
        }
        outcome => app.show_outcome(outcome),
    }
}
