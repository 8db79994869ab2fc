//! Undo and redo, which show and say what they did.

use crate::preset::{FieldAddress, Key};
use crate::syntax::text;
use crate::tui::action::Action;
use crate::tui::app::{App, Notice};
use crate::tui::form::Choices;
use crate::tui::step::label_of;
use crate::tui::typing::Arrival;

pub fn undo_or_redo(app: &mut App, action: Action) {
    let (changed, verb) = match action {
        Action::Undo => (app.session.undo(), "Undid"),
        _ => (app.session.redo(), "Redid"),
    };
    let Some((place, deed)) = changed else {
        return app.tell(Notice::Done(format!(
            "There is nothing to {}.",
            action.binding().name
        )));
    };
    let typing = app.typing.take();
    // The target is in the header of every step.
    if place != Key::To.into() {
        app.go_to(&place.path());
    }
    // An undo by a letter leaves letters as commands, so that it can be repeated.
    app.stop_typing();
    if let Some(before) = typing {
        app.start_typing(Arrival::ToEdit);
        if let Some(typing) = app
            .typing
            .as_mut()
            .filter(|typing| typing.place == before.place)
        {
            typing
                .editor
                .jump(end_of_change(&before.editor.text(), &typing.editor.text()));
        }
    }
    let deed = deed.unwrap_or_else(|| {
        format!(
            "a change to {}, which is now {}",
            label_of(&place.path()),
            value_of(app, place)
        )
    });
    let redo = if action == Action::Undo {
        format!(" {} redoes it.", app.key(Action::Redo))
    } else {
        String::new()
    };
    app.tell(Notice::Done(format!("{verb} {deed}.{redo}")));
}

/// The line and the column in `after` at which it stops differing from `before`.
fn end_of_change(before: &str, after: &str) -> (usize, usize) {
    let same_start = before
        .chars()
        .zip(after.chars())
        .take_while(|(a, b)| a == b)
        .count();
    let same_end = before
        .chars()
        .rev()
        .zip(after.chars().rev())
        .take_while(|(a, b)| a == b)
        .count();
    let end = (after.chars().count() - same_end).max(same_start);
    after
        .chars()
        .take(end)
        .fold((0, 0), |(line, column), character| match character {
            '\n' => (line + 1, 0),
            _ => (line, column + 1),
        })
}

fn value_of(app: &App, place: FieldAddress) -> String {
    let document = app.session.document();
    let typed = document.text(place);
    match (
        Choices::of(place, document).current(),
        typed.lines().count(),
    ) {
        (Some(choice), _) => choice.label.to_owned(),
        (None, 0) => "empty".to_owned(),
        (None, 1) => format!("`{}`", text::excerpt(typed.trim())),
        (None, count) => text::count(count, "line"),
    }
}
