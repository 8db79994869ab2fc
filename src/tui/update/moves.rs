//! Moves the focus through the steps and their rows, and makes choices on the way.
//!
//! An `offset` is 1 for a move down or to the right, and -1 for a move up or to the left.

use super::{preview, review, setup, update};
use crate::finding::{Choice, KeyPath, Rule};
use crate::preset::{FieldAddress, Key, SetupItem};
use crate::tui::action::Action;
use crate::tui::app::{App, Notice, StepBrowsing};
use crate::tui::editor::TextPosition;
use crate::tui::form::{Choices, FormRow};
use crate::tui::menus;
use crate::tui::page;
use crate::tui::preview::PreviewMode;
use crate::tui::step::{WizardStep, line_sets_path};
use crate::tui::typing::FocusReason;

/// Moving by this many lines reaches either end of any preview.
const WHOLE_PREVIEW: isize = i16::MAX as isize;

/// Handles Enter. On a field it accepts the value and moves on, and on any other row it activates
/// the row, like pressing a button. In the full-screen preview it follows the cursor's line.
pub fn handle_enter(app: &mut App) {
    if app.shows_preview_alone {
        preview::follow_preview_line(app, app.preview.cursor);
        return;
    }

    match app.form.focused_row() {
        // These rows are only text, so there is nothing to activate.
        FormRow::Heading(_) | FormRow::HowToApply => {}
        FormRow::Summary(step) => app.go_to_step(step),
        FormRow::Finding(_) => go_to_finding(app),
        FormRow::FileFinding(index) => review::open_file_finding(app, index),
        FormRow::Question(key) => accept_answer(app, key),
        FormRow::InheritedScript(index) => show_inherited_script(app, index),
        FormRow::Field(_) | FormRow::ContentFrom(_) | FormRow::SuggestedSetting(_) => {
            accept_value(app)
        }
        // Right after an item's form is closed, Enter moves on and does not reopen it.
        FormRow::SetupItem(_) if app.form.has_just_closed_item => go_to_next_question(app),
        FormRow::SetupItem(item) => setup::open(app, item),
        FormRow::AddFile => setup::add_file(app),
        FormRow::Button(action) | FormRow::DeliveryButton(action) => update(app, action),
        FormRow::OptionalFieldsToggle => toggle_optional_fields(app),
        FormRow::UnavailableFieldsToggle => {
            app.form.shows_why_unavailable = !app.form.shows_why_unavailable
        }
        FormRow::Continue if app.form.open_item.is_some() => {
            setup::close(app);
            app.form.has_just_closed_item = true;
        }
        FormRow::Continue => go_to_next_step(app),
    }
}

/// Handles Enter on a field, by moving on to the next question. A path typed into the private CA
/// field is first replaced by the certificates in that file. If that fails, the focus stays.
fn accept_value(app: &mut App) {
    let is_accepted = app.inline_certificates();
    if is_accepted {
        go_to_next_question(app);
    }
}

/// Goes on to the wizard's next step. On a first visit to a step that opens with a multiple-choice
/// question, this also makes sure that a supported answer is selected.
fn go_to_next_step(app: &mut App) {
    app.go_to_step(app.form.step.neighbour(1).unwrap_or(WizardStep::Review));
    // The "AMI mode" step is skipped for Karpenter, because only EKS node groups have such a mode.
    if app.form.step == WizardStep::AmiMode && !app.asks_for_the_ami_mode() {
        app.go_to_step(WizardStep::Cluster);
    }

    let is_first_visit = !app.passed_steps.contains(&app.form.step);
    if is_first_visit && let FormRow::Question(key) = app.form.focused_row() {
        preselect_possible_answer(app, key);
    }
}

/// Shows a script that is inherited from a base preset, on a read-only page. `index` is its
/// position among all the preset's scripts.
fn show_inherited_script(app: &mut App, index: usize) {
    let Some(script) = app.session.export().preset.commands.scripts.get(index) else {
        return;
    };
    let base = app
        .session
        .document()
        .lineage
        .base_path_that_set(&script.source);
    let base = app
        .home_screen
        .path_from_folder(base.as_deref().unwrap_or_default());
    let title = format!("The {} commands of {base}", script.stage);
    app.show_page(&title, page::code_lines(&script.text));
}

/// Goes from a line of the preview to its source: the field at `path`, and `line` within that
/// field's text. A script that is inherited from a base preset has no field in the form, so it is
/// shown on a page instead.
pub fn go_to_source(app: &mut App, path: &KeyPath, line: Option<usize>) {
    let scripts = &app.session.export().preset.commands.scripts;
    let is_inherited = app
        .session
        .document()
        .lineage
        .base_path_that_set(path)
        .is_some();
    match scripts.iter().position(|script| script.source == *path) {
        Some(index) if is_inherited => show_inherited_script(app, index),
        _ => go_to_line(app, path, line),
    }
}

/// Handles Enter on a step's multiple-choice question: accepts the highlighted answer and moves to
/// the next field, or straight to the next step if there is none.
fn accept_answer(app: &mut App, key: Key) {
    let choices = Choices::for_field(key.into(), app.session.document());
    // A base preset may leave the answer to the presets that extend it.
    let needs_an_answer = choices.chosen.is_none() && !app.session.is_a_base();
    if needs_an_answer {
        // Nothing is highlighted yet, so Enter highlights the first answer and stays here.
        set_choice(app, key.into(), choices.all.first().copied());
        return;
    }

    go_to_next_question(app);
    if app.form.focused_row() == FormRow::Continue {
        // The step has no more fields, so its Continue button is pressed for the operator.
        handle_enter(app);
    }
}

/// Shows or hides the form's optional fields.
fn toggle_optional_fields(app: &mut App) {
    // `optional_rows` holds scripts only while the optional fields are hidden, so a script that is
    // found here is about to be revealed.
    let optional_rows = &app.form.optional_rows;
    let hidden_script = optional_rows
        .iter()
        .copied()
        .find(|row| row.script_key().is_some());
    app.form.toggle_optional_rows();
    app.form.refresh(&app.session);

    // A revealed script appears in a pane above the form, where Down would not reach it, so it gets
    // the focus.
    if let Some(script) = hidden_script
        && let Some(index) = app.form.rows.iter().position(|row| *row == script)
    {
        app.focus_on(index, FocusReason::PassingThrough);
    }
}

/// Handles Space. It starts typing in a text field, selects a field's next option, or switches an
/// added recipe (such as the HTTP proxy) on or off. On any other row, and in the full-screen
/// preview, it acts like Enter.
pub fn handle_space(app: &mut App) {
    if app.shows_preview_alone {
        handle_enter(app);
        return;
    }

    let row = app.form.focused_row();
    if row.text_field_address().is_some() {
        app.start_typing(FocusReason::ToEdit);
        if let Some(typing) = &mut app.field_editor {
            // Space means "change this text", so the first letter must not replace all of it.
            typing.switch_to_plain_insertion();
        }
        return;
    }

    match row {
        _ if row.is_picked_from_a_list() => cycle_choice(app, 1),
        FormRow::SetupItem(recipe @ SetupItem::Recipe(_))
            if app.session.document().has_setup_item(recipe) =>
        {
            update(app, Action::SwitchOff)
        }
        _ => handle_enter(app),
    }
}

/// Selects the next option of the focused row for an `offset` of 1, or the previous one for -1,
/// wrapping around at the ends.
fn cycle_choice(app: &mut App, offset: isize) {
    let row = app.form.focused_row();
    let Some(choices) = app.form.choices(row, app.session.document()) else {
        return;
    };
    let Some(choice) = choices.step_wrapping(offset) else {
        return;
    };

    match row {
        FormRow::ContentFrom(item) => setup::switch_content_source(app, item, choice),
        FormRow::SuggestedSetting(offer) => offer.toggle(&mut app.session),
        FormRow::Field(address) => set_choice(app, address, Some(choice)),
        _ => {}
    }
}

/// Moves the focus to the next row at which Enter stops (a field or a closing button), or else to
/// the last row.
pub fn go_to_next_question(app: &mut App) {
    let rows = &app.form.rows;
    let mut later_indices = app.form.focus + 1..rows.len();
    let next_stop = later_indices.find(|index| rows[*index].is_stop_for_enter());
    let last_index = rows.len() - 1;
    app.focus_on(next_stop.unwrap_or(last_index), FocusReason::PassingThrough);
}

/// Gives the multiple-choice question `key` its first supported answer, unless it has a supported
/// one already. For example, after Ubuntu is chosen, the AMI mode starts on `custom`.
fn preselect_possible_answer(app: &mut App, key: Key) {
    let choices = Choices::for_field(key.into(), app.session.document());
    if let Some(current) = choices.current()
        && app.form.why_answer_unavailable(current).is_none()
    {
        return;
    }

    let first_possible = choices
        .all
        .into_iter()
        .find(|choice| app.form.why_answer_unavailable(choice).is_none());
    set_choice(app, key.into(), first_possible);
}

/// Sets the field at `address` to `choice`. A caller that found no option to pick passes `None`,
/// and the field then keeps its value. Consecutive changes to one field form one undo step.
pub fn set_choice(app: &mut App, address: FieldAddress, choice: Option<&Choice>) {
    let is_the_export_target = address == Key::To.into();
    if is_the_export_target {
        // The preview has to show the target that is chosen here, and no other.
        app.session.stop_looking_at_another_target();
    }
    if let Some(choice) = choice {
        app.session.set_merging_undo_step(address, choice.id);
    }
}

/// Sets a field to a choice that was picked in the palette, and goes to that field.
pub fn set_choice_from_palette(app: &mut App, key: Key, choice: &Choice) {
    app.stop_typing();
    set_choice(app, key.into(), Some(choice));
    app.go_to_field(&key.path());

    let undo_key = app.key_for(Action::Undo);
    app.show_notice(Notice::Done(format!(
        "{} is now {}. Press {undo_key} to undo.",
        key.field().label,
        choice.label
    )));
}

/// Handles Up (an `offset` of -1) and Down (1), which move through the full-screen preview, change
/// an answer, or move to another row.
pub fn move_vertically(app: &mut App, offset: isize) {
    if app.shows_preview_alone {
        app.preview.move_cursor(&app.session, offset);
    } else if let FormRow::Question(key) = app.form.focused_row() {
        // Moving the highlight changes the answer. If Up and Down could also leave the list,
        // leaving it would change the answer on the way, so they stop at its ends.
        let choice = Choices::for_field(key.into(), app.session.document()).step_clamped(offset);
        set_choice(app, key.into(), choice);
    } else {
        focus_adjacent_row(app, offset, FocusReason::ToEdit);
    }
}

/// Moves the focus to the next focusable row for an `offset` of 1, or the previous one for -1,
/// wrapping around at the ends of the form.
pub fn focus_adjacent_row(app: &mut App, offset: isize, reason: FocusReason) {
    let rows = &app.form.rows;
    let mut index = app.form.focus;
    for _ in 0..rows.len() {
        // Adding the number of rows first lets a move up from the first row reach the last one.
        index = (index + rows.len()).saturating_add_signed(offset) % rows.len();
        if rows[index].is_focusable() {
            break;
        }
    }
    app.focus_on(index, reason);
}

/// Handles the Home key when no text is being edited. Goes to the top of the full-screen preview if
/// that is shown, and otherwise to the form's first row.
pub fn go_to_top(app: &mut App) {
    if app.shows_preview_alone {
        app.preview.move_cursor(&app.session, -WHOLE_PREVIEW);
        return;
    }
    let first = app.form.rows.iter().position(|row| row.is_focusable());
    app.focus_on(first.unwrap_or(app.form.focus), FocusReason::PassingThrough);
}

/// Handles the End key when no text is being edited. Goes to the bottom of the full-screen preview
/// if that is shown, and otherwise to the form's last row.
pub fn go_to_bottom(app: &mut App) {
    if app.shows_preview_alone {
        app.preview.move_cursor(&app.session, WHOLE_PREVIEW);
        return;
    }
    let last = app.form.rows.iter().rposition(|row| row.is_focusable());
    app.focus_on(last.unwrap_or(app.form.focus), FocusReason::PassingThrough);
}

/// Handles Left (an `offset` of -1) and Right (1), which change a choice, move among the review's
/// buttons, or change the step.
pub fn move_sideways(app: &mut App, offset: isize) {
    let form = &app.form;
    let row = form.focused_row();
    let neighbour = form
        .focus
        .checked_add_signed(offset)
        .and_then(|index| form.rows.get(index));

    let is_between_buttons = matches!(row, FormRow::DeliveryButton(_))
        && matches!(neighbour, Some(FormRow::DeliveryButton(_)));

    // While the operator is flipping through the steps, the arrows keep doing that, and do not
    // change an option that happens to get the focus.
    let is_flipping_through_steps = app.step_browsing.is_some();
    if row.is_picked_from_a_list() && !is_flipping_through_steps {
        cycle_choice(app, offset);
    } else if is_between_buttons {
        focus_adjacent_row(app, offset, FocusReason::ToEdit);
    } else {
        let step = form.step.neighbour(offset).unwrap_or(form.step);
        browse_to(app, step, StepBrowsing::ByArrows);
    }
}

/// Goes to `step`, and notes that the operator is flipping through the steps, so that the next
/// digit or arrow changes the step again and is not taken by a field.
pub fn browse_to(app: &mut App, step: WizardStep, browsing: StepBrowsing) {
    app.go_to_step(step);
    app.step_browsing = Some(browsing);
}

/// Focuses the field at `path`, and puts the cursor at the start of `line`, counted from 0.
///
/// If `line` is `None` and `path` names one entry of the field, such as one label, the cursor goes
/// to the end of that entry's line.
pub fn go_to_line(app: &mut App, path: &KeyPath, line: Option<usize>) {
    app.go_to_field(path);
    // Focusing a text field opens its editor. Any other field has no cursor to place.
    let Some(typing) = &mut app.field_editor else {
        return;
    };

    if let Some(line) = line {
        typing.editor.jump(TextPosition::start_of_line(line));
        return;
    }

    let lines = typing.editor.lines();
    if let Some(entry_line) = lines.iter().position(|text| line_sets_path(path, text)) {
        typing.editor.jump(TextPosition::end_of_line(entry_line));
        // In a multi-line list, the first letter typed would otherwise start a new entry.
        if typing.address.kind().is_multiline() {
            typing.switch_to_plain_insertion();
        }
    }
}

/// Handles Esc, which backs out of one thing at a time: the text editor, then a set-up item's form,
/// then a running `aws` command, then the preview's full-screen, exact or diff view, then the
/// preview of another export target, and at last the wizard.
pub fn handle_escape(app: &mut App) {
    let shows_an_item_form = app.form.open_item.is_some() && !app.shows_preview_alone;
    let shows_exact_text_or_diff = app.preview.mode != PreviewMode::Outline;

    if app.field_editor.is_some() {
        app.stop_typing();
    } else if shows_an_item_form {
        setup::close(app);
    } else if app.aws_request.is_some() {
        app.aws_request = None;
    } else if app.shows_preview_alone || shows_exact_text_or_diff {
        app.shows_preview_alone = false;
        if shows_exact_text_or_diff {
            app.preview.switch_to(PreviewMode::Outline);
        }
    } else if app.session.viewed_target().is_some() {
        app.session.stop_looking_at_another_target();
    } else if app.session.is_unsaved() && !app.awaits_second_escape {
        // Esc also stops typing and is easily pressed once too often, so leaving takes two presses.
        app.awaits_second_escape = true;
        let key = app.key_for(Action::Leave);
        app.show_notice(Notice::Hint(format!(
            "Press {key} again to go to the home screen. Your unsaved changes are kept."
        )));
    } else {
        app.show_home();
    }
}

/// Handles Enter on a finding in the Review step, by going to the field that it is about. For a
/// to-do that belongs to no field, opens a menu of ways to deal with it.
fn go_to_finding(app: &mut App) {
    let Some(finding) = app.form.focused_row().finding(&app.session) else {
        return;
    };

    if let Some(path) = finding.key().cloned() {
        go_to_line(app, &path, finding.line());
    } else if finding.rule == Rule::NeedsYou {
        app.show_menu(menus::todo(&app.session, finding));
    } else {
        app.show_notice(Notice::Hint(
            "This finding is about the whole export, so there is no field to go to.".to_owned(),
        ));
    }
}
