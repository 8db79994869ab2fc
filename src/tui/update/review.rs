//! The review's findings, and taking the export away.

use super::destination;
use crate::finding::Rule;
use crate::preset::{FieldAddress, Key};

use crate::tui::action::Action;
use crate::tui::app::{App, Notice, OnQuit, TerminalTask};
use crate::tui::dialog::PromptTopic;
use crate::tui::menus;

/// Removes the comment that a migration or an import left.
pub fn tick_off(app: &mut App) {
    let Some(finding) = app.form.row().finding(&app.session).cloned() else {
        return;
    };
    let place = finding
        .key()
        .and_then(FieldAddress::holding)
        .unwrap_or(Key::Format.into());
    let deed = "ticking off a to-do".to_owned();
    let message = if app
        .session
        .change_own(place, deed, |document| document.close_todo(&finding))
    {
        Notice::Done(format!(
            "Ticked off. {} brings it back.",
            app.key(Action::Undo)
        ))
    } else if finding.rule == Rule::NeedsYou {
        Notice::Fault("This to-do is in a script's own file: delete its comment there.".to_owned())
    } else {
        Notice::Fault("Only a to-do can be ticked off. This goes when it is mended.".to_owned())
    };
    app.tell(message);
}

/// Errors block the export, and nothing else.
pub fn deliver(app: &mut App, action: Action) {
    app.session.check_syntax();
    let export = app.session.export();
    // bash's own verdict is among the session's findings, and not among the export's.
    if app
        .session
        .findings()
        .iter()
        .any(|finding| finding.is_error())
    {
        let mut menu = menus::findings(&app.session, app.keys_now());
        menu.title = "Fix the errors first".to_owned();
        return app.show(menu);
    }
    match action {
        Action::Copy if export.text.is_empty() => {
            let text = "There is nothing to copy: these nodes need no user data.";
            app.tell(Notice::Hint(text.to_owned()));
        }
        Action::Copy => app.terminal_task = Some(TerminalTask::Copy(export.text.clone())),
        Action::Print => app.terminal_task = Some(TerminalTask::Quit(OnQuit::PrintExport)),
        _ if export.preset.export.destination.is_some() => destination::write(app),
        _ => app.ask(PromptTopic::ExportFile),
    }
}
