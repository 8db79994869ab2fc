//! Applies the fix that a finding carries.

use super::history;
use crate::preset::FieldAddress;
use crate::tui::action::Action;
use crate::tui::app::{App, Notice};

/// Applies the automatic fix of the finding that is shown in the status line, as one undo step.
pub fn apply(app: &mut App) {
    // The lint rules are paused during typing, so the findings are brought up to date first.
    app.stop_typing();
    app.session.resume_rules();

    let Some(finding) = app.finding_for_status_line() else {
        app.show_notice(Notice::Hint(
            "There is no error or warning to fix.".to_owned(),
        ));
        return;
    };
    let Some(fixed) = app.session.document_with_fix(finding) else {
        let text = "This finding has no automatic fix, so make the change by hand.";
        app.show_notice(Notice::Hint(text.to_owned()));
        return;
    };

    let address = history::field_to_focus_on_undo(finding);
    app.session
        .change_unmerged(address, "a fix".to_owned(), |document| *document = fixed);

    app.show_notice(notice_after_fix(app, address));
}

/// Returns the notice that says that a fix was applied. If the field at `address` still has an
/// error or a warning, the notice quotes it.
fn notice_after_fix(app: &App, address: FieldAddress) -> Notice {
    let undo_key = app.key_for(Action::Undo);
    let done = format!("Applied the fix. Press {undo_key} to undo.");

    match app.findings_at(&address.path()).first() {
        Some(remaining) => {
            let message = app.render_message(&remaining.message);
            Notice::Caution(format!("{done} The field has another finding: {message}."))
        }
        None => Notice::Done(done),
    }
}
