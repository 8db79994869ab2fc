//! Actions on the text of the focused field.

use anyhow::{Result, bail};

use crate::syntax::text;
use crate::system::completion::{self, Completion};
use crate::tui::action::Action;
use crate::tui::app::{App, Notice, TerminalTask};
use crate::tui::dialog::{Prompt, PromptTopic};
use crate::tui::editor::{Extent, SearchDirection};
use crate::tui::typing::Arrival;

pub fn paste(app: &mut App, pasted: &str) {
    app.commit();
    app.go_to_content();
    app.start_typing(Arrival::Passing);
    let Some(typing) = &mut app.typing else {
        app.message
            .get_or_insert(Notice::Fault("Go to a text field to paste.".to_owned()));
        return;
    };
    typing.paste(pasted);
    app.is_browsing = false;
    app.commit();
}

pub fn copy_or_cut(app: &mut App, action: Action) {
    let Some(selected) = app
        .typing
        .as_ref()
        .and_then(|typing| typing.editor.selected())
    else {
        app.tell(Notice::Fault(
            "Select some text first, with Shift or the mouse.".to_owned(),
        ));
        return;
    };
    if action == Action::Cut {
        paste(app, "");
    }
    copy(app, selected);
}

/// The text is also kept here, since few terminals let a program read their clipboard.
pub fn copy(app: &mut App, text: String) {
    app.terminal_task = Some(TerminalTask::CopyText(text.clone()));
    app.copied_text = text;
}

pub fn paste_copied(app: &mut App) {
    if app.copied_text.is_empty() {
        let text = "Nothing was cut or copied here. For the clipboard, use the terminal's paste.";
        app.tell(Notice::Fault(text.to_owned()));
    } else {
        paste(app, &app.copied_text.clone());
    }
}

/// Completes the path in the focused field. A file that the preset names is beside the preset.
pub fn complete(app: &mut App) {
    let Some(typing) = &mut app.typing else {
        return;
    };
    let typed = typing.editor.text();
    let completion = match typing.names_certificates() {
        true => completion::complete_path(&typed),
        false => completion::complete_path_in(app.session.document().origin.folder(), &typed),
    };
    typing.replace(&completion.text);
    app.message = listed(&completion).map(Notice::Hint);
}

/// What to say of a completion that did not end at one name.
pub fn listed(completion: &Completion) -> Option<String> {
    match completion.candidates.as_slice() {
        [] => Some("No file starts with that.".to_owned()),
        [_] => None,
        several => Some(format!("{} match: {}", several.len(), several.join(", "))),
    }
}

pub fn hand_to_editor(app: &mut App) {
    match app.form.row().typed_address() {
        Some(place) => app.terminal_task = Some(TerminalTask::ExternalEditor(place)),
        None => app.tell(Notice::Fault("Go to a text field first.".to_owned())),
    }
}

/// Asks what to find, or which line to go to.
pub fn ask(app: &mut App, topic: PromptTopic) {
    if app
        .form
        .row()
        .typed_address()
        .is_some_and(|place| place.kind().is_multiline())
    {
        app.start_typing(Arrival::ToEdit);
    }
    match &mut app.typing {
        Some(typing) if typing.editor.extent == Extent::Lines => {
            typing.is_touched = true;
            app.ask(topic);
        }
        _ => {
            let palette = app.key(Action::Palette);
            let text = format!("Go to a script first. To find a field, press {palette}.");
            app.message.get_or_insert(Notice::Fault(text));
        }
    }
}

pub fn find(app: &mut App, prompt: &mut Prompt, search: SearchDirection) {
    let words = prompt.editor.text();
    let is_found = app
        .typing
        .as_mut()
        .is_some_and(|typing| typing.editor.search(&words, search));
    prompt.fault = (!is_found && !words.is_empty()).then(|| "No line holds that.".to_owned());
}

pub fn end_search(app: &mut App) {
    if let Some(typing) = &mut app.typing {
        typing.editor.search("", SearchDirection::Here);
    }
}

pub fn go_to_line(app: &mut App, typed: &str) -> Result<()> {
    let Some(typing) = &mut app.typing else {
        return Ok(());
    };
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
