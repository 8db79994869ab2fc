//! Turns the terminal's events into actions and typed text.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::action::{Action, Screen};
use super::app::{App, StepBrowsing};
use super::dialog::{Dialog, PromptTopic};
use super::home_screen::HomeScreen;
use super::keys::KeyMode;
use super::mouse;
use super::step::WizardStep;
use super::typing::{typed_character, types_visible_character};
use super::update::{self, update};
use crate::read;
use crate::system::files;

/// Applies one key, paste or mouse event to the app.
pub fn handle(app: &mut App, event: Event) {
    match event {
        Event::Key(key) if key.kind != KeyEventKind::Release => {
            // A notice is shown only until the next key.
            app.notice = None;
            press(app, key);
        }
        Event::Paste(pasted) => paste(app, &pasted),
        Event::Mouse(event) => mouse::handle(app, event),
        _ => {}
    }
}

/// Says whether the event is a press of Tab while the operator is in the middle of writing a
/// script. Such a Tab may be part of a paste.
pub fn is_tab_in_a_script(app: &App, event: &Event) -> bool {
    let is_tab = event
        .as_key_press_event()
        .is_some_and(|key| key.code == KeyCode::Tab);
    let typing = app.field_editor.as_ref();
    is_tab
        && app.is_in_the_form()
        && typing.is_some_and(|typing| typing.is_script() && typing.enter_adds_a_line())
}

/// Puts a tab into the script, because it came in the middle of a paste that arrives as keys.
pub fn insert_pasted_tab(app: &mut App) {
    if let Some(typing) = &mut app.field_editor {
        typing.press(KeyCode::Tab.into());
    }
}

/// Handles one key press, and passes it on to whatever is on top, such as a dialog or the form.
fn press(app: &mut App, key: KeyEvent) {
    // Esc quickly followed by a letter arrives as one Alt+letter event, so it is split again.
    if let Some(letter) = letter_after_escape(key, app.key_mode()) {
        press_escape_and_letter(app, letter);
        return;
    }

    // Text that is typed on a file's "Content from" selector is meant for the text field below it,
    // so the focus moves there first. Space is not such text, because it changes the selection.
    if app.is_in_the_form() && app.form.is_on_content_selector() && types_visible_character(key) {
        app.go_to_content();
    }
    dispatch(app, key);
}

/// Handles Esc and then `letter`, which were pressed in quick succession.
///
/// The Esc is skipped in a form that has no text editor to close. There it could leave the wizard,
/// and the letter would go to another screen than the one that it was meant for.
fn press_escape_and_letter(app: &mut App, letter: char) {
    let could_leave_the_wizard = app.is_in_the_form() && app.field_editor.is_none();
    if !could_leave_the_wizard {
        update(app, Action::Leave);
    }
    dispatch(app, KeyCode::Char(letter).into());
}

/// Returns the letter of an Alt+letter event that should be treated as Esc followed by that letter.
/// A terminal sends the same bytes for both.
fn letter_after_escape(key: KeyEvent, mode: KeyMode) -> Option<char> {
    if key.modifiers - KeyModifiers::SHIFT != KeyModifiers::ALT {
        return None;
    }
    let letter = key.code.as_char()?;

    // macOS sends Alt+b and Alt+f for a move by words, so those are left to the editor.
    let moves_by_words = mode == KeyMode::Typing && matches!(letter, 'b' | 'f');
    if moves_by_words {
        return None;
    }
    Some(letter)
}

/// Gives the key to whatever is on top: a dialog, a pending write, the home screen or the form.
fn dispatch(app: &mut App, key: KeyEvent) {
    if app.is_in_the_form() {
        press_in_form(app, key);
    } else {
        press_outside_the_form(app, key);
    }
}

/// Handles a key in the form. The first of these that takes the key gets it: the pop-up of
/// completions, the action bound to the key, the text editor, and the jumps by a digit, Home or
/// End.
fn press_in_form(app: &mut App, key: KeyEvent) {
    // `step_browsing` is set while the operator flips through the steps with digits or arrows. Any
    // other key ends that.
    if !continues_browsing(app.step_browsing, key) {
        app.step_browsing = None;
    }
    if let Some(typing) = &mut app.field_editor {
        let pop_up_took_the_key = typing.press_among_suggestions(key);
        if pop_up_took_the_key {
            return;
        }
    }

    let mode = mode_for_key_in_form(app, key);
    if let Some(action) = app.settings.keys.action(key, mode, Screen::Wizard) {
        update(app, action);
        // Moving onto a text field opens its editor. After a move with a letter such as `j`, that
        // editor is closed, so that the next `j` moves again and is not typed into the field.
        let moved_with_a_letter = action.is_navigation() && typed_character(key).is_some();
        if moved_with_a_letter && app.dialog.is_none() {
            app.stop_typing();
        }
    } else if mode == KeyMode::Typing {
        press_in_the_text(app, key);
    } else {
        jump_by_key(app, key);
    }
}

/// Returns `Typing` if `key` is meant for the text field that is being edited, and `Commands` if it
/// is meant for the form. While the operator flips through the steps, no field gets the key.
fn mode_for_key_in_form(app: &App, key: KeyEvent) -> KeyMode {
    let is_flipping_through_steps = app.step_browsing.is_some();
    match &app.field_editor {
        Some(typing) if !is_flipping_through_steps && typing.wants_key(key) => KeyMode::Typing,
        _ => KeyMode::Commands,
    }
}

/// Jumps to a step for a digit, and to either end of the form for Home and End. Any other key is
/// ignored.
fn jump_by_key(app: &mut App, key: KeyEvent) {
    if let Some(step) = step_numbered_by(key) {
        update::browse_to(app, step, StepBrowsing::ByDigits);
    } else if key.code == KeyCode::Home {
        update::go_to_top(app);
    } else if key.code == KeyCode::End {
        update::go_to_bottom(app);
    }
}

/// Says whether the operator is flipping through the steps, and `key` flips to another one. Such a
/// key does not go to a text field that happens to have the focus.
fn continues_browsing(browsing: Option<StepBrowsing>, key: KeyEvent) -> bool {
    let is_step_number = step_numbered_by(key).is_some();
    let is_sideways_arrow =
        matches!(key.code, KeyCode::Left | KeyCode::Right) && key.modifiers.is_empty();
    match browsing {
        Some(StepBrowsing::ByArrows) => is_sideways_arrow || is_step_number,
        Some(StepBrowsing::ByDigits) => is_step_number,
        None => false,
    }
}

/// Types a key into the open text field.
///
/// A script field may hold only a reference such as `{ file = "pre.sh" }`. A character typed before
/// or after the braces would break that reference, so it is refused with a notice.
fn press_in_the_text(app: &mut App, key: KeyEvent) {
    if typed_character(key).is_some() {
        let was_refused = update::refuse_text_beside_a_script_file(app);
        if was_refused {
            return;
        }
    }
    if let Some(typing) = &mut app.field_editor {
        typing.press(key);
    }
}

/// Returns the step that a digit key jumps to.
fn step_numbered_by(key: KeyEvent) -> Option<WizardStep> {
    let digit = typed_character(key)?.to_digit(10)?;
    WizardStep::ALL.get(digit as usize).copied()
}

/// Handles a key in a dialog, on the "Before you write" page of a pending write, or on the home
/// screen. It runs the action bound to the key, or else edits the prompt's text or the search text.
fn press_outside_the_form(app: &mut App, key: KeyEvent) {
    use KeyCode::{BackTab, Down, Enter, Tab, Up};

    // These keys run their actions even while the dialog accepts text.
    let is_navigation = matches!(key.code, Enter | Tab | BackTab | Up | Down);
    let mode = if is_navigation {
        KeyMode::Commands
    } else {
        app.key_mode()
    };
    // Keys are bound for each screen. A dialog or a pending write always uses the wizard's keys,
    // even when it covers the home screen.
    let is_on_the_home_screen = app.dialog.is_none() && app.pending_write.is_none();
    let screen = if is_on_the_home_screen {
        Screen::Home
    } else {
        Screen::Wizard
    };

    if let Some(action) = app.settings.keys.action(key, mode, screen) {
        update(app, action);
    } else if is_on_the_home_screen {
        press_in_home_list(&mut app.home_screen, key);
    } else if app.dialog.is_some() {
        type_into_dialog(app, key);
    }
}

/// Types a key into the open prompt, or into the search text of the open menu. Does nothing if
/// neither is open.
fn type_into_dialog(app: &mut App, key: KeyEvent) {
    match &mut app.dialog {
        Some(Dialog::Prompt(prompt)) => {
            prompt.editor.press(key);
            update::refresh_open_prompt(app);
        }
        Some(Dialog::Menu(menu)) => menu.edit_filter(|filter| edit_search_text(filter, key)),
        Some(Dialog::Page(_)) | None => {}
    }
}

/// Handles a key on the home screen that runs no action. Home and End select the first and the last
/// row, and any other key edits the filter if that is being typed.
fn press_in_home_list(home: &mut HomeScreen, key: KeyEvent) {
    match key.code {
        KeyCode::Home => home.move_selection(isize::MIN),
        KeyCode::End => home.move_selection(isize::MAX),
        _ if home.is_typing_filter => home.edit_filter(|filter| edit_search_text(filter, key)),
        _ => {}
    }
}

/// Applies a key to the text of a search, which has no cursor.
fn edit_search_text(text: &mut String, key: KeyEvent) {
    match (key.code, key.modifiers) {
        (KeyCode::Backspace, _) => drop(text.pop()),
        (KeyCode::Char('u'), KeyModifiers::CONTROL) => text.clear(),
        _ => text.extend(typed_character(key)),
    }
}

/// Gives pasted text to whatever has the focus. A paste is always text, and never acts as keys.
fn paste(app: &mut App, pasted: &str) {
    // Several lines, or base64, are the content of a file and not its path.
    let may_be_a_path = !pasted.trim().contains(['\n', '\r']) && !read::is_base64(pasted);
    match &mut app.dialog {
        // The Open prompt accepts a file's content as well as its path.
        Some(Dialog::Prompt(prompt)) if prompt.topic == PromptTopic::Open && !may_be_a_path => {
            update::open_paste(app, pasted);
        }
        Some(Dialog::Prompt(prompt))
            if prompt.topic == PromptTopic::DiagnoseLog && !is_path_of_a_log(pasted) =>
        {
            update::diagnose_pasted_log(app, pasted);
        }
        Some(Dialog::Prompt(prompt)) => {
            prompt.editor.paste(pasted);
            update::refresh_open_prompt(app);
        }
        Some(Dialog::Menu(menu)) => menu.edit_filter(|filter| filter.push_str(pasted.trim())),
        Some(Dialog::Page(_)) => {}
        None if app.pending_write.is_some() => {}
        None if app.screen == Screen::Wizard => update::paste(app, pasted),
        // On the home screen, the paste goes into the filter, or else is opened or imported.
        None if app.home_screen.is_typing_filter && may_be_a_path => {
            app.home_screen
                .edit_filter(|filter| filter.push_str(pasted.trim()));
        }
        None => update::open_paste(app, pasted),
    }
}

/// Says whether text that was pasted into the prompt for a log is the log's path, and not the log
/// itself. A log has whitespace in it, so text with whitespace is a path only if that path exists.
fn is_path_of_a_log(pasted: &str) -> bool {
    !pasted.trim().contains(char::is_whitespace) || files::expand_typed_path(pasted).exists()
}
