//! Moves the focus through the steps and their rows, and makes choices on the way.
//!
//! An `offset` is 1 for a move down or to the right, and -1 for a move up or to the left.

use super::{setup, update};
use crate::finding::{Choice, KeyPath, Rule};
use crate::preset::{FieldAddress, Key, SetupItem};
use crate::tui::action::Action;
use crate::tui::app::{App, Notice};
use crate::tui::editor::TextPosition;
use crate::tui::form::{Choices, FormRow};
use crate::tui::menus;
use crate::tui::preview::PreviewMode;
use crate::tui::step::{WizardStep, line_sets_path};
use crate::tui::typing::Arrival;

/// This many lines reach either end of any preview.
const WHOLE_PREVIEW: isize = i16::MAX as isize;

/// Handles Enter, which keeps a field's value and goes on, and presses any other row.
pub fn choose(app: &mut App) {
    if app.shows_preview_alone {
        app.shows_preview_alone = false;
        return;
    }

    match app.form.focused_row() {
        FormRow::Heading(_) | FormRow::Applying => {}
        FormRow::Summary(step) => app.go_to_step(step),
        FormRow::Finding(_) => go_to_finding(app),
        FormRow::Question(key) => accept_answer(app, key),
        FormRow::Field(_) | FormRow::ContentFrom(_) => {
            let is_accepted = app.inline_certificates();
            if is_accepted {
                go_to_next_question(app);
            }
        }
        FormRow::SetupItem(_) if app.form.is_just_done => go_to_next_question(app),
        FormRow::SetupItem(item) => setup::open(app, item),
        FormRow::AddFile => setup::add_file(app),
        FormRow::Button(action) | FormRow::Deliver(action) => update(app, action),
        FormRow::OptionalFields => toggle_more(app),
        FormRow::Unavailable => app.form.shows_reasons = !app.form.shows_reasons,
        FormRow::Continue if app.form.open_item.is_some() => {
            setup::close(app);
            app.form.is_just_done = true;
        }
        FormRow::Continue => {
            app.go_to_step(app.form.step.neighbour(1).unwrap_or(WizardStep::Review));
            preselect_possible_answer(app);
        }
    }
}

/// Keeps the highlighted answer and goes on, to the next step if this one asks nothing else.
fn accept_answer(app: &mut App, key: Key) {
    // A preset may hold no answer, or an invalid one. Enter then highlights an answer and stays.
    let choices = Choices::for_field(key.into(), app.session.document());
    if choices.chosen.is_none() {
        set_choice(app, key.into(), choices.step_clamped(0));
        return;
    }

    go_to_next_question(app);
    if app.form.focused_row() == FormRow::Continue {
        choose(app);
    }
}

/// Shows or hides the fields that few presets need.
fn toggle_more(app: &mut App) {
    let hidden_rows = &app.form.optional_rows;
    let hidden_script = hidden_rows
        .iter()
        .copied()
        .find(|row| row.script_key().is_some());
    app.form.toggle_optional_rows();
    app.form.refresh(&app.session);

    // A script gets its pane above the form, where Down would not lead, so it gets the focus.
    if let Some(script) = hidden_script
        && let Some(index) = app.form.rows.iter().position(|row| *row == script)
    {
        app.focus_on(index, Arrival::Passing);
    }
}

/// Handles Space, which changes the focused row without leaving it.
pub fn edit(app: &mut App) {
    let row = app.form.focused_row();
    if row.typed_address().is_some() {
        app.start_typing(Arrival::ToEdit);
        return;
    }

    match row {
        FormRow::Field(_) | FormRow::ContentFrom(_) => cycle_choice(app, 1),
        FormRow::SetupItem(recipe @ SetupItem::Recipe(_))
            if app.session.document().has_setup_item(recipe) =>
        {
            update(app, Action::SwitchOff)
        }
        _ => choose(app),
    }
}

/// Sets the focused row to its next or previous choice.
fn cycle_choice(app: &mut App, offset: isize) {
    let row = app.form.focused_row();
    let Some(choices) = app.form.choices(row, app.session.document()) else {
        return;
    };
    let Some(choice) = choices.step_wrapping(offset) else {
        return;
    };

    match row {
        FormRow::ContentFrom(item) => setup::take_content_from(app, item, choice),
        FormRow::Field(address) => set_choice(app, address, Some(choice)),
        _ => {}
    }
}

/// Focuses the next row that asks for something, or else the last row.
fn go_to_next_question(app: &mut App) {
    let rows = &app.form.rows;
    let next = (app.form.focus + 1..rows.len()).find(|index| rows[*index].is_stop_for_enter());
    app.focus_on(next.unwrap_or(rows.len() - 1), Arrival::Passing);
}

/// Starts a question that is asked for the first time on an answer that fits the earlier answers.
fn preselect_possible_answer(app: &mut App) {
    let FormRow::Question(key) = app.form.focused_row() else {
        return;
    };
    if app.passed_steps.contains(&app.form.step) {
        return;
    }

    let choices = Choices::for_field(key.into(), app.session.document());
    if let Some(current) = choices.current()
        && app.form.obstacle_to(current).is_none()
    {
        return;
    }

    let first_possible = choices
        .all
        .into_iter()
        .find(|choice| app.form.obstacle_to(choice).is_none());
    set_choice(app, key.into(), first_possible);
}

/// Sets a field to a choice, if one is given. Looking through a field's choices is one undo step.
pub fn set_choice(app: &mut App, address: FieldAddress, choice: Option<&Choice>) {
    if let Some(choice) = choice {
        app.session.amend(address, choice.id);
    }
}

/// Handles Up and Down, which scroll the full preview, change an answer, or move to another row.
pub fn move_vertically(app: &mut App, offset: isize) {
    if app.shows_preview_alone {
        app.preview.scroll(offset);
    } else if let FormRow::Question(key) = app.form.focused_row() {
        // The keys stay within a question, since passing over its choices would change the answer.
        let choice = Choices::for_field(key.into(), app.session.document()).step_clamped(offset);
        set_choice(app, key.into(), choice);
    } else {
        next_row(app, offset, Arrival::ToEdit);
    }
}

/// Focuses the next or previous row that can take the focus. The first row follows the last.
pub fn next_row(app: &mut App, offset: isize, arrival: Arrival) {
    let rows = &app.form.rows;
    let mut index = app.form.focus;
    for _ in 0..rows.len() {
        // Adding the number of rows keeps a move up from the first row above zero.
        index = (index + rows.len()).saturating_add_signed(offset) % rows.len();
        if rows[index].takes_focus() {
            break;
        }
    }
    app.focus_on(index, arrival);
}

/// Handles Home outside a text, which goes to the top of the full preview or of the form.
pub fn go_to_top(app: &mut App) {
    if app.shows_preview_alone {
        app.preview.scroll(-WHOLE_PREVIEW);
        return;
    }
    let first = app.form.rows.iter().position(|row| row.takes_focus());
    app.focus_on(first.unwrap_or(app.form.focus), Arrival::Passing);
}

/// Handles End outside a text, which goes to the bottom of the full preview or of the form.
pub fn go_to_bottom(app: &mut App) {
    if app.shows_preview_alone {
        app.preview.scroll(WHOLE_PREVIEW);
        return;
    }
    let last = app.form.rows.iter().rposition(|row| row.takes_focus());
    app.focus_on(last.unwrap_or(app.form.focus), Arrival::Passing);
}

/// Handles Left and Right, which change a choice, move among the review's buttons, or change the step.
pub fn move_sideways(app: &mut App, offset: isize) {
    let form = &app.form;
    let row = form.focused_row();
    let neighbour = form
        .focus
        .checked_add_signed(offset)
        .and_then(|index| form.rows.get(index));

    let is_a_choice =
        matches!(row, FormRow::Field(_) | FormRow::ContentFrom(_)) && row.typed_address().is_none();
    let is_between_buttons =
        matches!(row, FormRow::Deliver(_)) && matches!(neighbour, Some(FormRow::Deliver(_)));

    if is_a_choice && !app.is_browsing {
        cycle_choice(app, offset);
    } else if is_between_buttons {
        next_row(app, offset, Arrival::ToEdit);
    } else {
        browse_to(app, form.step.neighbour(offset).unwrap_or(form.step));
    }
}

/// Goes to a step in such a way that the next digit or sideways arrow changes the step again.
pub fn browse_to(app: &mut App, step: WizardStep) {
    app.go_to_step(step);
    app.is_browsing = true;
}

/// Focuses the field at `path`, and puts the cursor at the start of `line`.
///
/// Without a line, a path into a list or a table puts the cursor at the end of that entry's line.
pub fn go_to_line(app: &mut App, path: &KeyPath, line: Option<usize>) {
    app.go_to(path);
    let Some(typing) = &mut app.typing else {
        return;
    };

    let editor = &mut typing.editor;
    if let Some(line) = line {
        editor.jump(TextPosition::start_of_line(line));
    } else if let Some(line) = editor
        .lines()
        .iter()
        .position(|text| line_sets_path(path, text))
    {
        editor.jump(TextPosition::end_of_line(line));
    }
}

/// Handles Esc, which closes the innermost thing that is open, and nothing else.
pub fn leave(app: &mut App) {
    if app.typing.is_some() {
        app.stop_typing();
    } else if app.form.open_item.is_some() && !app.shows_preview_alone {
        setup::close(app);
    } else if app.aws_request.is_some() {
        app.aws_request = None;
    } else {
        app.shows_preview_alone = false;
        if app.preview.mode != PreviewMode::Outline {
            app.preview.toggle(PreviewMode::Outline);
        }
    }
}

/// Goes to the field that the focused finding of the review is about.
fn go_to_finding(app: &mut App) {
    let Some(finding) = app.form.focused_row().finding(&app.session) else {
        return;
    };

    if let Some(path) = finding.key().cloned() {
        go_to_line(app, &path, finding.line());
    } else if finding.rule == Rule::NeedsYou {
        app.show_menu(menus::todo(&app.session, finding));
    } else {
        app.tell(Notice::Hint(
            "This finding is about the whole export, so there is no field to go to.".to_owned(),
        ));
    }
}
