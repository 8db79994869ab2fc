//! From terminal events to actions and typing.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::action::Action;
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
    // A terminal sends the same for Alt with a letter as for Esc and then that letter. Alt with b
    // or f is left to the editor, since macOS sends those for a move by words.
    if let (KeyCode::Char(letter), KeyModifiers::ALT) =
        (key.code, key.modifiers - KeyModifiers::SHIFT)
        && !(app.key_mode() == KeyMode::Typing && matches!(letter, 'b' | 'f'))
    {
        if app.typing.is_some() || app.dialog.is_some() {
            update(app, Action::Leave);
        }
        return dispatch(app, KeyCode::Char(letter).into());
    }
    let is_in_form = app.dialog.is_none() && app.start.is_none();
    if is_in_form && typed_letter(key).is_some_and(|letter| letter != ' ') {
        app.go_to_content();
    }
    dispatch(app, key);
}

fn dispatch(app: &mut App, key: KeyEvent) {
    if app.dialog.is_some() || app.start.is_some() {
        press_in_dialog(app, key);
    } else {
        press_in_form(app, key);
    }
}

fn press_in_form(app: &mut App, key: KeyEvent) {
    let digit = typed_letter(key).and_then(|letter| letter.to_digit(10));
    let step = digit.and_then(|digit| WizardStep::ALL.get(digit as usize));
    let is_arrow = matches!(key.code, KeyCode::Left | KeyCode::Right) && key.modifiers.is_empty();
    let turns_steps = step.is_some() || is_arrow;
    app.is_browsing &= turns_steps;
    let is_for_the_text =
        !app.is_browsing && app.typing.as_ref().is_some_and(|typing| typing.takes(key));
    let mode = if is_for_the_text {
        KeyMode::Typing
    } else {
        KeyMode::Commands
    };

    match (app.settings.keys.action(key, mode), &mut app.typing, step) {
        (Some(action), ..) => {
            update(app, action);
            // After a move by a letter, the next letter is a command too.
            if action.is_a_move() && typed_letter(key).is_some() && app.dialog.is_none() {
                app.stop_typing();
            }
        }
        (None, Some(typing), _) if is_for_the_text => typing.press(key),
        (None, _, Some(step)) => update::browse_to(app, *step),
        (None, _, None) if key.code == KeyCode::Home => update::go_to_an_end(app, -1),
        (None, _, None) if key.code == KeyCode::End => update::go_to_an_end(app, 1),
        (None, _, None) => {}
    }
}

fn press_in_dialog(app: &mut App, key: KeyEvent) {
    use KeyCode::{BackTab, Backspace, Down, Enter, Tab, Up};
    let moves = matches!(key.code, Enter | Tab | BackTab | Up | Down);
    let mode = if moves {
        KeyMode::Commands
    } else {
        app.key_mode()
    };
    if let Some(action) = app.settings.keys.action(key, mode) {
        return update(app, action);
    }
    match &mut app.dialog {
        Some(Dialog::Prompt(prompt)) => {
            prompt.editor.press(key);
            update::answer_changed(app);
        }
        Some(Dialog::Menu(menu)) if key.code == Backspace => {
            menu.edit_filter(|filter| _ = filter.pop())
        }
        Some(Dialog::Menu(menu)) => menu.edit_filter(|filter| filter.extend(typed_letter(key))),
        None => {}
    }
}

fn typed_letter(key: KeyEvent) -> Option<char> {
    key.code
        .as_char()
        .filter(|_| (key.modifiers - KeyModifiers::SHIFT).is_empty())
}

/// A paste is text, never keys.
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
