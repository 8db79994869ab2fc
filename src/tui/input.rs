//! From terminal events to actions and typing.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::app::App;
use super::dialog::{Dialog, PromptTopic};
use super::keys::KeyMode;
use super::mouse;
use super::step::WizardStep;
use super::update::{self, update};
use crate::read;

pub fn handle(app: &mut App, event: Event) {
    match event {
        Event::Key(key) if key.kind != KeyEventKind::Release => {
            app.message = None;
            press(app, key);
        }
        Event::Paste(pasted) => paste(app, &pasted),
        Event::Mouse(event) => mouse::handle(app, event),
        _ => {}
    }
}

fn press(app: &mut App, key: KeyEvent) {
    let is_searching = matches!(&app.dialog, Some(Dialog::Menu(menu)) if menu.filter.is_some());
    let is_prompted = matches!(app.dialog, Some(Dialog::Prompt(_)));
    let is_typing = is_searching || is_prompted || (app.dialog.is_none() && app.typing.is_some());
    // Where there is only one line, these keys have nothing to do but move on.
    let has_lines = app.dialog.is_none()
        && app.typing.as_ref().is_some_and(|typing| typing.place.kind().is_multiline());
    let moves_on = !has_lines
        && matches!(
            key.code,
            KeyCode::Enter | KeyCode::Tab | KeyCode::BackTab | KeyCode::Up | KeyCode::Down
        );
    let mode = if is_typing && !moves_on { KeyMode::Typing } else { KeyMode::Commands };
    if let Some(action) = app.settings.keys.action(key, mode) {
        return update(app, action);
    }
    let letter = key.code.as_char().filter(|_| (key.modifiers - KeyModifiers::SHIFT).is_empty());
    match (&mut app.dialog, &mut app.typing) {
        (Some(Dialog::Prompt(prompt)), _) => {
            if prompt.editor.press(key) {
                update::answer_changed(app);
            }
        }
        (Some(Dialog::Menu(menu)), _) if key.code == KeyCode::Backspace => {
            menu.edit_filter(|filter| _ = filter.pop())
        }
        (Some(Dialog::Menu(menu)), _) => menu.edit_filter(|filter| filter.extend(letter)),
        (None, Some(typing)) => {
            let changed = typing.editor.press(key);
            typing.is_ahead_of_document |= changed;
            typing.is_mid_word = changed && letter.is_some_and(|letter| letter != ' ');
            typing.joins_last_step &= changed;
        }
        (None, None) => {
            let number = letter
                .and_then(|digit| digit.to_digit(10)?.checked_sub(1))
                .filter(|_| app.start.is_none());
            if let Some(step) = number.and_then(|number| WizardStep::ALL.get(number as usize)) {
                app.go_to_step(*step);
            }
        }
    }
}

/// A paste is text, never keys, and one step of undo.
fn paste(app: &mut App, pasted: &str) {
    let is_path = !pasted.trim().contains(['\n', '\r']) && !read::is_base64(pasted);
    match &mut app.dialog {
        Some(Dialog::Prompt(prompt)) if prompt.topic != PromptTopic::Open || is_path => {
            prompt.editor.paste(pasted);
            update::answer_changed(app);
        }
        Some(Dialog::Prompt(_)) => update::open_paste(app, pasted),
        Some(Dialog::Menu(menu)) => menu.edit_filter(|filter| filter.push_str(pasted.trim())),
        None if app.start.is_some() => update::open_paste(app, pasted),
        None => update::paste(app, pasted),
    }
}
