//! Undo and redo, which show and say what they did.

use crate::preset::{FieldAddress, Key};
use crate::syntax::text;
use crate::tui::action::Action;
use crate::tui::app::{App, Notice};
use crate::tui::editor::TextPosition;
use crate::tui::form::Choices;
use crate::tui::session::EditSummary;
use crate::tui::step::label_of;
use crate::tui::typing::{Arrival, Typing};

/// Undoes or redoes one change, goes to its field, and says what changed.
pub fn undo_or_redo(app: &mut App, action: Action) {
    let is_undo = action == Action::Undo;
    let summary = if is_undo {
        app.session.undo()
    } else {
        app.session.redo()
    };
    let Some(summary) = summary else {
        let verb = action.binding().name;
        app.tell(Notice::Done(format!("There is nothing to {verb}.")));
        return;
    };

    // The open editor holds the text from before, which must not be written back.
    let earlier_typing = app.typing.take();
    // The target is in the header of every step, so there is no need to go to it.
    if summary.address != Key::To.into() {
        app.go_to(&summary.address.path());
    }
    // An undo by a letter leaves letters as commands, so that it can be repeated.
    app.stop_typing();
    if let Some(earlier_typing) = earlier_typing {
        resume_typing(app, &earlier_typing);
    }

    let change = describe_change(app, summary);
    let notice = if is_undo {
        format!(
            "Undid {change}. Press {} to redo.",
            app.key_for(Action::Redo)
        )
    } else {
        format!("Redid {change}.")
    };
    app.tell(Notice::Done(notice));
}

/// Opens the editor again. If it is on the same field as before, the cursor goes to the change.
fn resume_typing(app: &mut App, earlier: &Typing) {
    app.start_typing(Arrival::ToEdit);
    if let Some(typing) = &mut app.typing
        && typing.address == earlier.address
    {
        let position = end_of_change(&earlier.editor.text(), &typing.editor.text());
        typing.editor.jump(position);
    }
}

/// Returns the position in `after` at which it stops differing from `before`.
fn end_of_change(before: &str, after: &str) -> TextPosition {
    let common_start = count_common_start(before.chars(), after.chars());
    let common_end = count_common_start(before.chars().rev(), after.chars().rev());
    let characters_to_end = (after.chars().count() - common_end).max(common_start);

    let mut position = TextPosition::start_of_line(0);
    for character in after.chars().take(characters_to_end) {
        if character == '\n' {
            position = TextPosition::start_of_line(position.line + 1);
        } else {
            position.column += 1;
        }
    }
    position
}

/// Counts the characters at the start of two sequences that are the same in both.
fn count_common_start(
    first: impl Iterator<Item = char>,
    second: impl Iterator<Item = char>,
) -> usize {
    first
        .zip(second)
        .take_while(|(left, right)| left == right)
        .count()
}

/// Returns the words that follow "Undid" or "Redid" in the notice.
fn describe_change(app: &App, summary: EditSummary) -> String {
    if let Some(description) = summary.description {
        return description;
    }
    let label = label_of(&summary.address.path());
    let value = describe_value(app, summary.address);
    format!("a change to {label}, which is now {value}")
}

/// Describes a field's value in a few words, such as "empty" or "3 lines".
fn describe_value(app: &App, address: FieldAddress) -> String {
    let document = app.session.document();
    if let Some(choice) = Choices::for_field(address, document).current() {
        return choice.label.to_owned();
    }

    let typed = document.text(address);
    match typed.lines().count() {
        0 => "empty".to_owned(),
        1 => format!("`{}`", text::excerpt(typed.trim())),
        count => text::count(count, "line"),
    }
}
