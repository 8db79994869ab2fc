//! Applies actions to the text of the focused field.

use anyhow::{Result, bail};

use crate::system::completion::{self, Completion};
use crate::tui::action::Action;
use crate::tui::app::{App, Notice, TerminalTask};
use crate::tui::dialog::{Prompt, PromptTopic};
use crate::tui::editor::{Extent, SearchDirection, TextPosition};
use crate::tui::typing::Arrival;

/// Inserts text into the focused field, or says that the focused row takes no text.
pub fn paste(app: &mut App, pasted: &str) {
    app.commit();
    app.go_to_content();
    app.start_typing(Arrival::Passing);
    let Some(typing) = &mut app.typing else {
        refuse_unless_explained(app, "Go to a text field to paste.".to_owned());
        return;
    };

    typing.paste(pasted);
    app.is_browsing = false;
    app.commit();
}

/// Shows a fault, unless a notice already says why the editor did not open.
fn refuse_unless_explained(app: &mut App, reason: String) {
    if app.notice.is_none() {
        app.tell(Notice::Fault(reason));
    }
}

/// Copies the selected text, and also deletes it if the action is `Cut`.
pub fn copy_or_cut(app: &mut App, action: Action) {
    let typing = app.typing.as_ref();
    let Some(selected) = typing.and_then(|typing| typing.editor.selected_text()) else {
        let text = "Select some text first, with Shift or the mouse.";
        app.tell(Notice::Fault(text.to_owned()));
        return;
    };

    if action == Action::Cut {
        // Pasting nothing over the selection deletes it.
        paste(app, "");
    }
    copy(app, selected);
}

/// Copies text to the clipboard. The app keeps it too, since few terminals let a program read
/// their clipboard.
pub fn copy(app: &mut App, text: String) {
    app.terminal_task = Some(TerminalTask::CopyText(text.clone()));
    app.copied_text = text;
}

/// Pastes the text that was last cut or copied in the wizard.
pub fn paste_copied(app: &mut App) {
    if app.copied_text.is_empty() {
        let text = "Nothing was cut or copied in nodesmith. To paste from the clipboard, use your terminal's paste key.";
        app.tell(Notice::Fault(text.to_owned()));
    } else {
        paste(app, &app.copied_text.clone());
    }
}

/// Completes the path in the focused field.
pub fn complete_path(app: &mut App) {
    let Some(typing) = &mut app.typing else {
        return;
    };
    let typed = typing.editor.text();

    // Certificates are read now, from the current folder. Any other path stays in the preset, and
    // is relative to the preset's folder.
    let completion = if typing.is_certificate_path() {
        completion::complete_path(&typed)
    } else {
        completion::complete_path_in(app.session.document().origin.folder(), &typed)
    };
    typing.replace(&completion.text);
    app.notice = describe_candidates(&completion).map(Notice::Hint);
}

/// Says which files match a path that was completed. Returns `None` if exactly one does.
pub fn describe_candidates(completion: &Completion) -> Option<String> {
    match completion.candidates.as_slice() {
        [] => Some("No file or folder starts with that path.".to_owned()),
        [_] => None,
        several => Some(format!(
            "{} names match: {}",
            several.len(),
            several.join(", ")
        )),
    }
}

/// Asks the event loop to open the focused field in `$EDITOR`.
pub fn hand_to_editor(app: &mut App) {
    match app.form.focused_row().typed_address() {
        Some(address) => app.terminal_task = Some(TerminalTask::ExternalEditor(address)),
        None => app.tell(Notice::Fault(
            "Go to a text field first, to open it in $EDITOR.".to_owned(),
        )),
    }
}

/// Asks what to find in the focused script, or which of its lines to go to.
pub fn ask_about_script(app: &mut App, topic: PromptTopic) {
    let address = app.form.focused_row().typed_address();
    if address.is_some_and(|address| address.kind().is_multiline()) {
        app.start_typing(Arrival::ToEdit);
    }

    if let Some(typing) = &mut app.typing
        && typing.editor.extent == Extent::Lines
    {
        typing.is_touched = true;
        app.ask(topic);
    } else {
        let palette_key = app.key_for(Action::Palette);
        let reason =
            format!("This key works only in a script. To find a field, press {palette_key}.");
        refuse_unless_explained(app, reason);
    }
}

/// Searches the focused script for the prompt's text. The prompt says so if there is no match.
pub fn find(app: &mut App, prompt: &mut Prompt, direction: SearchDirection) {
    let words = prompt.editor.text();
    let has_match = match &mut app.typing {
        Some(typing) => typing.editor.search(&words, direction),
        None => false,
    };

    prompt.fault = if has_match || words.is_empty() {
        None
    } else {
        Some("No line contains that text.".to_owned())
    };
}

/// Removes the marks of a search from the focused script.
pub fn end_search(app: &mut App) {
    if let Some(typing) = &mut app.typing {
        typing.editor.search("", SearchDirection::Here);
    }
}

/// Moves the cursor to the line whose number was typed. The operator counts lines from 1.
pub fn go_to_line(app: &mut App, typed: &str) -> Result<()> {
    let Some(typing) = &mut app.typing else {
        return Ok(());
    };
    let line_count = typing.editor.text().lines().count().max(1);

    if let Ok(number) = typed.parse::<usize>()
        && (1..=line_count).contains(&number)
    {
        typing.editor.jump(TextPosition::start_of_line(number - 1));
        return Ok(());
    }

    bail!("Type a line number from 1 to {line_count}.")
}
