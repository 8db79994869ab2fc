//! Applies actions to the text of the focused field.

use anyhow::{Result, bail};

use crate::system::completion::{self, Completion};
use crate::tui::action::Action;
use crate::tui::app::{App, Notice, TerminalTask};
use crate::tui::dialog::{Prompt, PromptTopic};
use crate::tui::editor::{LineMode, SearchDirection, TextPosition};
use crate::tui::typing::FocusReason;

/// Inserts text into the focused field, and opens its editor if needed. Shows a notice instead if
/// the focused row is not a text field, or if the text would break a script's `{ file = "…" }`.
pub fn paste(app: &mut App, pasted: &str) {
    app.store_typed_text_and_lint();
    // A file's "Content from" selector takes no text, so the paste goes to the field below it.
    if app.form.is_on_content_selector() {
        app.go_to_content();
    }
    app.start_typing(FocusReason::PassingThrough);

    let is_refused = refuse_text_beside_a_script_file(app);
    if is_refused {
        return;
    }
    let Some(typing) = &mut app.field_editor else {
        // No editor has opened: the row is not a text field, or its text is too long to edit here.
        show_fault_unless_notice_is_set(app, "Go to a text field to paste.".to_owned());
        return;
    };

    typing.paste(pasted);
    // The next digit or arrow belongs to this field, and must not switch to another step.
    app.step_browsing = None;
    app.store_typed_text_and_lint();
}

/// Guards a script field that holds only a reference such as `{ file = "pre.sh" }`. If new text at
/// the cursor would break that reference, this shows how to edit the file instead and returns true,
/// and the caller must not insert the text.
pub fn refuse_text_beside_a_script_file(app: &mut App) -> bool {
    let Some(typing) = &app.field_editor else {
        return false;
    };
    let Some(file) = typing.script_file_beside_the_cursor() else {
        return false;
    };

    let editor_key = app.key_for(Action::ExternalEditor);
    app.show_notice(Notice::Caution(format!(
        "This script is kept in {file}, so nothing was added here. Press {editor_key} to change that file in $EDITOR."
    )));
    true
}

/// Shows `reason` as an error, unless there is already a notice. That notice is more specific, such
/// as "This text is too long to edit here".
fn show_fault_unless_notice_is_set(app: &mut App, reason: String) {
    if app.notice.is_none() {
        app.show_notice(Notice::Fault(reason));
    }
}

/// Copies the selected text, and also deletes it if the action is `Cut`.
pub fn copy_or_cut(app: &mut App, action: Action) {
    let typing = app.field_editor.as_ref();
    let Some(selected) = typing.and_then(|typing| typing.editor.selected_text()) else {
        let text = "Select some text first, with Shift or the mouse.";
        app.show_notice(Notice::Fault(text.to_owned()));
        return;
    };

    if action == Action::Cut {
        // Pasting nothing over the selection deletes it.
        paste(app, "");
    }
    copy(app, selected);
}

/// Asks the event loop to copy `text` to the clipboard. The app also keeps it for its own Paste
/// key, because few terminals let a program read the clipboard.
pub fn copy(app: &mut App, text: String) {
    app.terminal_task = Some(TerminalTask::CopyText(text.clone()));
    app.copied_text = text;
}

/// Pastes the text that was last cut or copied in the wizard.
pub fn paste_copied(app: &mut App) {
    if app.copied_text.is_empty() {
        let text = "Nothing was cut or copied in nodesmith. To paste from the clipboard, use your terminal's paste key.";
        app.show_notice(Notice::Fault(text.to_owned()));
    } else {
        paste(app, &app.copied_text.clone());
    }
}

/// Completes the path in the open text editor, and says so if no file or several files match.
pub fn complete_path(app: &mut App) {
    let Some(typing) = &mut app.field_editor else {
        return;
    };
    let typed = typing.editor.text();

    // A certificate file is copied into the preset at once, so its path is relative to the current
    // folder. Any other path is stored in the preset, and so is relative to the preset's folder.
    let completion = if typing.is_certificate_path() {
        completion::complete_path(&typed)
    } else {
        completion::complete_path_in(app.session.document().origin.folder(), &typed)
    };
    typing.replace(&completion.text);
    app.notice = describe_candidates(&completion).map(Notice::Hint);
}

/// Returns a message about the files that match a Tab-completed path: that there are none, or the
/// names if there are several. Returns `None` if exactly one matches.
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
pub fn request_external_editor(app: &mut App) {
    match app.form.focused_row().text_field_address() {
        Some(address) => app.terminal_task = Some(TerminalTask::EditFieldExternally(address)),
        None => app.show_notice(Notice::Fault(
            "Go to a text field first, to open it in $EDITOR.".to_owned(),
        )),
    }
}

/// Opens the Find or the Go to line prompt for the focused multi-line field. On any other row,
/// shows an error.
pub fn open_script_prompt(app: &mut App, topic: PromptTopic) {
    let address = app.form.focused_row().text_field_address();
    if address.is_some_and(|address| address.kind().is_multiline()) {
        app.start_typing(FocusReason::ToEdit);
    }

    // Even a multi-line field opens no editor if its text is too long to edit in the wizard.
    if let Some(typing) = &mut app.field_editor
        && typing.editor.line_mode == LineMode::MultiLine
    {
        // The prompt moves the cursor, so Enter should then add a line, and not leave the field.
        typing.has_begun_editing = true;
        app.open_prompt(topic);
    } else {
        let palette_key = app.key_for(Action::Palette);
        let reason =
            format!("This key works only in a script. To find a field, press {palette_key}.");
        show_fault_unless_notice_is_set(app, reason);
    }
}

/// Searches the script being edited for the prompt's text, and shows an error in the prompt if
/// there is no match.
pub fn find(app: &mut App, prompt: &mut Prompt, direction: SearchDirection) {
    let words = prompt.editor.text();
    let has_match = match &mut app.field_editor {
        Some(typing) => typing.editor.search(&words, direction),
        None => false,
    };

    prompt.fault = if has_match || words.is_empty() {
        None
    } else {
        Some("No line contains that text.".to_owned())
    };
}

/// Removes the highlighting of search matches from the focused script and from the preview.
pub fn clear_any_search_marks(app: &mut App) {
    app.preview.searched_words.clear();
    if let Some(typing) = &mut app.field_editor {
        // A search for nothing replaces the earlier search, and highlights nothing.
        typing.editor.search("", SearchDirection::AtOrAfterCursor);
    }
}

/// Answers the Go to line prompt, which opens only over a text editor: moves that editor's cursor
/// to the line whose number was typed. The operator counts lines from 1.
pub fn go_to_typed_line(app: &mut App, typed: &str) -> Result<()> {
    let Some(typing) = &mut app.field_editor else {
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
