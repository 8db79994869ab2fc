//! Undo and redo, which show and say what they did.

use crate::finding::Finding;
use crate::preset::{FieldAddress, Key};
use crate::syntax::text;
use crate::tui::action::Action;
use crate::tui::app::{App, Notice};
use crate::tui::editor::TextPosition;
use crate::tui::form::Choices;
use crate::tui::session::EditSummary;
use crate::tui::step::label_of;
use crate::tui::typing::{FocusReason, OpenFieldEditor};

/// Undoes or redoes one change, as `action` says. Then focuses the field that changed, and
/// describes the change in a notice.
pub fn undo_or_redo(app: &mut App, action: Action) {
    let is_undo = action == Action::Undo;
    let summary = if is_undo {
        app.session.undo()
    } else {
        app.session.redo()
    };
    let Some(summary) = summary else {
        let verb = action.binding().name;
        app.show_notice(Notice::Done(format!("There is nothing to {verb}.")));
        return;
    };

    focus_on_changed_field(app, summary.address);

    let change = describe_change(app, summary);
    let notice = if is_undo {
        format!(
            "Undid {change}. Press {} to redo.",
            app.key_for(Action::Redo)
        )
    } else {
        format!("Redid {change}.")
    };
    app.show_notice(Notice::Done(notice));
}

/// Moves the focus to the field at `address`, which an undo or a redo has just changed. Its editor
/// is opened only if the operator was typing before.
fn focus_on_changed_field(app: &mut App, address: FieldAddress) {
    // The open editor still has the text from before the undo, so it is closed without being
    // stored.
    let earlier_typing = app.field_editor.take();
    // The export target is always shown in the header, so the focus need not move to it.
    if address != Key::To.into() {
        app.go_to_field(&address.path());
    }
    // Going to a text field opens its editor, where a second press of the undo key `u` would be
    // typed as text. So it is closed, and reopened only if the operator was typing before.
    app.stop_typing();
    if let Some(earlier_typing) = earlier_typing {
        resume_typing(app, &earlier_typing);
    }
}

/// Returns the field that gets the focus when a change made for `finding` is undone. If the finding
/// names no field, the result is `Key::Format`. That key has no row in the form, so the focus then
/// stays where it is.
pub fn field_to_focus_on_undo(finding: &Finding) -> FieldAddress {
    let field = finding.key().and_then(FieldAddress::containing);
    field.unwrap_or(Key::Format.into())
}

/// Reopens the editor after an undo or a redo. `earlier` is the editor that was open before. If the
/// new one is on the same field, its cursor goes to the end of the text that changed.
fn resume_typing(app: &mut App, earlier: &OpenFieldEditor) {
    app.start_typing(FocusReason::ToEdit);
    let Some(typing) = &mut app.field_editor else {
        return;
    };
    // The operator was in the middle of typing, so the next letter must not replace the value.
    typing.switch_to_plain_insertion();
    if typing.address == earlier.address {
        let position = end_of_change(&earlier.editor.text(), &typing.editor.text());
        typing.editor.jump(position);
    }
}

/// Returns the position in `after` just past the part that differs from `before`. If `abc` became
/// `aXYc`, that is just after the `Y`.
fn end_of_change(before: &str, after: &str) -> TextPosition {
    let common_start = count_common_start(before.chars(), after.chars());
    let common_end = count_common_start(before.chars().rev(), after.chars().rev());
    // The common start and end overlap if, for example, `aa` became `aaa`. The change cannot end
    // before it starts.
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

/// Returns the length of the common prefix of two sequences of characters.
fn count_common_start(
    first: impl Iterator<Item = char>,
    second: impl Iterator<Item = char>,
) -> usize {
    first
        .zip(second)
        .take_while(|(left, right)| left == right)
        .count()
}

/// Describes an undone or redone change, as the words after "Undid" or "Redid": for example, "a
/// change to Labels, which is now empty".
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

    let typed = document.field_text(address);
    match typed.lines().count() {
        0 => "empty".to_owned(),
        1 => format!("`{}`", text::excerpt(typed.trim())),
        count => text::count_with_noun(count, "line"),
    }
}
