//! Moving through the steps and their rows, and choosing on the way.

use super::{setup, update};
use crate::finding::{Choice, KeyPath, Rule};
use crate::preset::{FieldAddress, SetupItem};
use crate::tui::action::Action;
use crate::tui::app::{App, Notice};
use crate::tui::form::{Choices, FormRow};
use crate::tui::menus;
use crate::tui::preview::Shown;
use crate::tui::step::{WizardStep, is_line_of};
use crate::tui::typing::Arrival;

/// What Enter does: it keeps a field and goes on, and presses anything else.
pub fn choose(app: &mut App) {
    match app.form.row() {
        _ if app.shows_preview_alone => app.shows_preview_alone = false,
        FormRow::Heading(_) | FormRow::Applying => {}
        FormRow::Summary(step) => app.go_to_step(step),
        FormRow::Finding(_) => go_to_finding(app),
        FormRow::Question(key) => {
            // A preset may hold no answer, or one that is no choice.
            let choices = Choices::of(key.into(), app.session.document());
            if choices.chosen.is_none() {
                return highlight(app, key.into(), choices.towards(0));
            }
            go_on(app);
            if app.form.row() == FormRow::Continue {
                choose(app);
            }
        }
        FormRow::Field(_) | FormRow::ContentFrom(_) => {
            if app.take_named_certificates() {
                go_on(app);
            }
        }
        FormRow::Entry(_) if app.form.is_just_done => go_on(app),
        FormRow::Entry(entry) => setup::open(app, entry),
        FormRow::AddFile => setup::add_file(app),
        FormRow::Button(action) | FormRow::Deliver(action) => update(app, action),
        FormRow::More => toggle_more(app),
        FormRow::Unavailable => app.form.shows_reasons ^= true,
        FormRow::Continue if app.form.opened.is_some() => {
            setup::close(app);
            app.form.is_just_done = true;
        }
        FormRow::Continue => {
            app.go_to_step(app.form.step.neighbour(1).unwrap_or(WizardStep::Review));
            offer_what_works(app);
        }
    }
}

/// A script that it opens has its pane above the form, where Down would not lead, so it gets the focus.
fn toggle_more(app: &mut App) {
    let script = app
        .form
        .more
        .iter()
        .copied()
        .find(|row| row.stage().is_some());
    app.form.toggle_more();
    app.form.refresh(&app.session);
    if let Some(index) = app.form.rows.iter().position(|row| Some(*row) == script) {
        app.focus_on(index, Arrival::Passing);
    }
}

/// What Space does: it changes the row in place.
pub fn edit(app: &mut App) {
    match app.form.row() {
        row if row.typed_address().is_some() => app.start_typing(Arrival::ToEdit),
        FormRow::Field(_) | FormRow::ContentFrom(_) => turn(app, 1),
        FormRow::Entry(recipe @ SetupItem::Recipe(_)) if app.session.document().has(recipe) => {
            update(app, Action::SwitchOff)
        }
        _ => choose(app),
    }
}

/// Turns the focused row to another of its choices.
fn turn(app: &mut App, by: isize) {
    let row = app.form.row();
    let choice = app
        .form
        .choices(row, app.session.document())
        .and_then(|choices| choices.around(by));
    match (row, choice) {
        (FormRow::ContentFrom(entry), Some(source)) => setup::take_content_from(app, entry, source),
        (FormRow::Field(place), _) => highlight(app, place, choice),
        _ => {}
    }
}

/// Goes to the next row that asks for something.
fn go_on(app: &mut App) {
    let rows = &app.form.rows;
    let next = (app.form.focus + 1..rows.len()).find(|index| rows[*index].is_asked());
    app.focus_on(next.unwrap_or(rows.len() - 1), Arrival::Passing);
}

/// A question that is met for the first time starts on an answer that fits the earlier ones.
fn offer_what_works(app: &mut App) {
    let FormRow::Question(key) = app.form.row() else {
        return;
    };
    let choices = Choices::of(key.into(), app.session.document());
    let works = |choice: &&Choice| app.form.obstacle_to(choice).is_none();
    if !app.passed.contains(&app.form.step) && choices.current().filter(works).is_none() {
        let first = choices.all.into_iter().find(works);
        highlight(app, key.into(), first);
    }
}

/// Looking through the choices is one step of undo.
pub fn highlight(app: &mut App, place: FieldAddress, choice: Option<&Choice>) {
    if let Some(choice) = choice {
        app.session.amend(place, choice.id);
    }
}

/// What Up and Down do. They stay within a question, since passing a choice would make it.
pub fn descend(app: &mut App, by: isize) {
    match app.form.row() {
        _ if app.shows_preview_alone => app.preview.scroll(by),
        FormRow::Question(key) => highlight(
            app,
            key.into(),
            Choices::of(key.into(), app.session.document()).towards(by),
        ),
        _ => next_row(app, by, Arrival::ToEdit),
    }
}

/// The first row follows the last.
pub fn next_row(app: &mut App, by: isize, arrival: Arrival) {
    let (rows, count) = (&app.form.rows, app.form.rows.len());
    let mut indices = (1..=count).map(|distance| {
        (app.form.focus + count).saturating_add_signed(by * distance.cast_signed()) % count
    });
    let next = indices.find(|index| rows[*index].takes_focus());
    app.focus_on(next.unwrap_or(app.form.focus), arrival);
}

/// What Home and End do outside a text.
pub fn go_to_an_end(app: &mut App, towards: isize) {
    if app.shows_preview_alone {
        return app.preview.scroll(towards * isize::from(i16::MAX));
    }
    let rows = &app.form.rows;
    let mut stops = (0..rows.len()).filter(|index| rows[*index].takes_focus());
    let end = if towards < 0 {
        stops.next()
    } else {
        stops.next_back()
    };
    app.focus_on(end.unwrap_or(app.form.focus), Arrival::Passing);
}

/// What Left and Right do: they turn a choice, move among the last buttons, or turn the step.
pub fn sideways(app: &mut App, by: isize) {
    let (row, form) = (app.form.row(), &app.form);
    let beside = form
        .focus
        .checked_add_signed(by)
        .and_then(|index| form.rows.get(index));
    match (row, beside) {
        (FormRow::Field(_) | FormRow::ContentFrom(_), _)
            if row.typed_address().is_none() && !app.is_browsing =>
        {
            turn(app, by)
        }
        (FormRow::Deliver(_), Some(FormRow::Deliver(_))) => next_row(app, by, Arrival::ToEdit),
        _ => browse_to(app, form.step.neighbour(by).unwrap_or(form.step)),
    }
}

/// Goes to a step, from which the same kind of key leads on to another.
pub fn browse_to(app: &mut App, step: WizardStep) {
    app.go_to_step(step);
    app.is_browsing = true;
}

/// Goes to a value, and to a line of its text.
pub fn go_to_line(app: &mut App, path: &KeyPath, line: Option<usize>) {
    app.go_to(path);
    let Some(typing) = &mut app.typing else {
        return;
    };
    let entry = typing
        .editor
        .lines()
        .iter()
        .position(|line| is_line_of(path, line));
    match (line, entry) {
        (Some(line), _) => typing.editor.jump((line, 0)),
        (None, Some(line)) => typing.editor.jump((line, usize::MAX)),
        (None, None) => {}
    }
}

/// Closes the innermost thing that is open, and nothing else.
pub fn leave(app: &mut App) {
    if app.typing.is_some() {
        app.stop_typing();
    } else if app.form.opened.is_some() && !app.shows_preview_alone {
        setup::close(app);
    } else if app.request.take().is_none() {
        app.shows_preview_alone = false;
        if app.preview.shown != Shown::Outline {
            app.preview.toggle(Shown::Outline);
        }
    }
}

fn go_to_finding(app: &mut App) {
    let Some(finding) = app.form.row().finding(&app.session) else {
        return;
    };
    match finding.key().cloned() {
        Some(path) => go_to_line(app, &path, finding.line()),
        None if finding.rule == Rule::NeedsYou => app.show(menus::todo(&app.session, finding)),
        None => app.tell(Notice::Hint(
            "This is about the export as a whole.".to_owned(),
        )),
    }
}
