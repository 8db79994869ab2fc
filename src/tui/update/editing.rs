//! Actions on the text of the focused field.

use anyhow::{Result, bail};

use crate::syntax::text;
use crate::tui::action::Action;
use crate::tui::app::{App, TerminalTask};
use crate::tui::dialog::{Prompt, PromptTopic};
use crate::tui::editor::{Extent, Search};

pub fn paste(app: &mut App, pasted: &str) {
    let was_typing = app.typing.is_some();
    app.commit();
    app.start_typing();
    let Some(typing) = &mut app.typing else {
        app.message.get_or_insert(Err("Go to a text field to paste.".to_owned()));
        return;
    };
    if !was_typing && typing.place.kind().is_multiline() && !typing.editor.text().is_empty() {
        typing.editor.paste("\n");
    }
    typing.editor.paste(pasted);
    (typing.is_ahead_of_document, typing.is_mid_word, typing.joins_last_step) =
        (true, false, false);
    app.commit();
}

/// The text is also kept here, since few terminals let a program read their clipboard.
pub fn copy_or_cut(app: &mut App, action: Action) {
    let Some(selected) = app.typing.as_ref().and_then(|typing| typing.editor.selected()) else {
        app.message = Some(Err("Select some text first, with Shift or the mouse.".to_owned()));
        return;
    };
    if action == Action::Cut {
        paste(app, "");
    }
    app.terminal_task = Some(TerminalTask::CopyText(selected.clone()));
    app.copied_text = selected;
}

pub fn paste_copied(app: &mut App) {
    if app.copied_text.is_empty() {
        let text = "Nothing was cut or copied here. For the clipboard, use the terminal's paste.";
        app.message = Some(Err(text.to_owned()));
    } else {
        paste(app, &app.copied_text.clone());
    }
}

pub fn hand_to_editor(app: &mut App) {
    match app.row().typed_place() {
        Some(place) => app.terminal_task = Some(TerminalTask::ExternalEditor(place)),
        None => app.message = Some(Err("Go to a text field first.".to_owned())),
    }
}

/// Asks what to find, or which line to go to.
pub fn ask(app: &mut App, topic: PromptTopic) {
    if app.row().typed_place().is_some_and(|place| place.kind().is_multiline()) {
        app.start_typing();
    }
    match &app.typing {
        Some(typing) if typing.editor.extent == Extent::Lines => app.ask(topic),
        _ => {
            let palette = app.key(Action::Palette);
            let text = format!("Go to a script first. To find a field, press {palette}.");
            app.message.get_or_insert(Err(text));
        }
    }
}

pub fn find(app: &mut App, prompt: &mut Prompt, search: Search) {
    let words = prompt.editor.text();
    let is_found = app.typing.as_mut().is_some_and(|typing| typing.editor.search(&words, search));
    prompt.fault = (!is_found && !words.is_empty()).then(|| "No line holds that.".to_owned());
}

pub fn end_search(app: &mut App) {
    if let Some(typing) = &mut app.typing {
        typing.editor.search("", Search::Here);
    }
}

pub fn go_to_line(app: &mut App, typed: &str) -> Result<()> {
    let Some(typing) = &mut app.typing else { return Ok(()) };
    let count = typing.editor.text().lines().count().max(1);
    match typed.parse::<usize>() {
        Ok(number) if (1..=count).contains(&number) => typing.editor.jump((number - 1, 0)),
        _ => bail!(
            "Type a number: there {} {}.",
            if count == 1 { "is" } else { "are" },
            text::count(count, "line")
        ),
    }
    Ok(())
}
