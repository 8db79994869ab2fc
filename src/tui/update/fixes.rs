//! Applies the fix that a finding carries.

use crate::preset::{FieldAddress, Key};
use crate::tui::action::Action;
use crate::tui::app::{App, Notice};

/// Applies the fix of the finding in the status line, as one undo step.
pub fn apply(app: &mut App) {
    // While the operator types, the findings wait for a pause, and may be those of older text.
    app.stop_typing();
    app.session.resume_review();

    let Some(finding) = app.foremost_finding() else {
        app.tell(Notice::Hint(
            "There is no error or warning to fix.".to_owned(),
        ));
        return;
    };
    let Some(fixed) = app.session.with_fix(finding) else {
        let text = "This finding has no automatic fix, so make the change by hand.";
        app.tell(Notice::Hint(text.to_owned()));
        return;
    };

    // An unknown key has no row, so undoing its fix goes to no field.
    let field = finding.key().and_then(FieldAddress::holding);
    let address = field.unwrap_or(Key::Format.into());
    app.session
        .change_unmerged(address, "a fix".to_owned(), |document| *document = fixed);

    let undo_key = app.key_for(Action::Undo);
    app.tell(Notice::Done(format!(
        "Applied the fix. Press {undo_key} to undo."
    )));
}
