//! Applying the fix of the finding that is on show.

use crate::preset::{FieldAddress, Key};
use crate::tui::action::Action;
use crate::tui::app::{App, Notice};

pub fn apply(app: &mut App) {
    // While the operator types, the findings wait for a pause, and may be those of older text.
    app.stop_typing();
    app.session.resume_review();

    let Some(finding) = app.foremost_finding() else {
        return app.tell(Notice::Hint("There is no finding to fix.".to_owned()));
    };
    let Some(fixed) = app.session.with_fix(finding) else {
        let text = "nodesmith cannot make this change for you.";
        return app.tell(Notice::Hint(text.to_owned()));
    };

    // An unknown key has no row, so undoing its fix goes to no field.
    let field = finding.key().and_then(FieldAddress::holding);
    let place = field.unwrap_or(Key::Format.into());
    app.session
        .change_own(place, "a fix".to_owned(), |document| *document = fixed);

    let undo = app.key(Action::Undo);
    app.tell(Notice::Done(format!("Fixed. {undo} takes it back.")));
}
