//! Turns clicks, drags and turns of the wheel into changes of the wizard's state.

use crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::action::{Action, Screen};
use super::app::App;
use super::dialog::Dialog;
use super::editor::SelectionChange;
use super::form::Form;
use super::hits::ClickTarget;
use super::typing::FocusReason;
use super::update::{follow_preview_line, set_choice, show_detail, update};

const LINES_PER_NOTCH: isize = 3;

/// Applies a click, a drag or a turn of the wheel to whatever was last drawn under the pointer.
pub fn handle(app: &mut App, event: MouseEvent) {
    let position = Position::new(event.column, event.row);
    let target = match app.click_map.target_at(position) {
        Some(target) => target,
        // A drag goes on when the pointer leaves everything that can be clicked.
        None if app.is_dragging => ClickTarget::Blank,
        None => return,
    };

    match event.kind {
        MouseEventKind::Down(MouseButton::Left) => {
            // Like a key, a click dismisses the notice.
            app.notice = None;
            app.is_dragging = target == ClickTarget::Editor;

            let is_shifted = event.modifiers.contains(KeyModifiers::SHIFT);
            match target {
                ClickTarget::Editor if is_shifted => {
                    move_cursor_to(app, position, SelectionChange::Extend)
                }
                ClickTarget::Editor => move_cursor_to(app, position, SelectionChange::Drop),
                _ => click(app, target),
            }
        }
        MouseEventKind::Drag(MouseButton::Left) if app.is_dragging => {
            move_cursor_to(app, position, SelectionChange::Extend)
        }
        MouseEventKind::Up(MouseButton::Left) => app.is_dragging = false,
        MouseEventKind::ScrollDown => turn_wheel(app, target, 1),
        MouseEventKind::ScrollUp => turn_wheel(app, target, -1),
        _ => {}
    }
}

/// Moves the text cursor to the mouse pointer, which a drag may have taken outside the editor.
fn move_cursor_to(app: &mut App, pointer: Position, selection: SelectionChange) {
    let Some(editor_area) = app.click_map.area_of(ClickTarget::Editor) else {
        return;
    };
    let editor = match (&mut app.dialog, &mut app.field_editor) {
        (Some(Dialog::Prompt(prompt)), _) => &mut prompt.editor,
        (None, Some(typing)) => {
            // Placing the cursor shows that the operator wants to edit the text that is there, and
            // is no longer flipping through the steps.
            typing.has_begun_editing = true;
            typing.switch_to_plain_insertion();
            app.step_browsing = None;
            &mut typing.editor
        }
        _ => return,
    };

    let row = pointer.y as isize - editor_area.y as isize;
    let column = pointer.x as isize - editor_area.x as isize;
    editor.move_to_screen_position(row, column, selection);
}

/// Applies a left click on anything other than the text editor.
fn click(app: &mut App, target: ClickTarget) {
    // Several events can come before the next frame, so a dialog may have covered the form by now.
    let is_in_the_form = app.is_in_the_form();

    match target {
        ClickTarget::Action(action) => update(app, action),
        ClickTarget::Item(index) => click_menu_item(app, index),
        ClickTarget::Step(step) if is_in_the_form => app.go_to_step(step),
        ClickTarget::Choice(key, choice) if is_in_the_form => {
            app.go_to_field(&key.path());
            set_choice(app, key.into(), Some(choice));
        }
        ClickTarget::Row(index) if is_in_the_form => click_form_row(app, index),
        ClickTarget::PreviewLine(index) if is_in_the_form => follow_preview_line(app, index),
        ClickTarget::DetailTab(part) => show_detail(app, part),
        // Blank space and pages ignore clicks, and so does a form that is covered.
        _ => {}
    }
}

/// Chooses the item at `index` in the open menu, unless the item has gone since the last frame. If
/// no dialog is open, the click is on a row of the home screen's list.
fn click_menu_item(app: &mut App, index: usize) {
    let open_menu = match &mut app.dialog {
        Some(Dialog::Menu(menu)) => Some(menu),
        Some(Dialog::Prompt(prompt)) => prompt.nearby_files.as_mut(),
        Some(Dialog::Page(_)) => None,
        None => return click_home_row(app, index),
    };
    if let Some(menu) = open_menu
        && index < menu.shown().len()
    {
        menu.selected = index;
        update(app, Action::Choose);
    }
}

/// Selects the home screen's row at `index`, or opens it if it is selected already.
fn click_home_row(app: &mut App, index: usize) {
    // An earlier event may have hidden the list since the frame in which the row was drawn.
    let is_list_in_sight = app.screen == Screen::Home && app.pending_write.is_none();
    if !is_list_in_sight {
        return;
    }
    let was_selected = app.home_screen.selected == index;
    app.home_screen.is_typing_filter = false;
    app.home_screen.select(index);
    if was_selected {
        update(app, Action::Choose);
    }
}

/// Gives the focus to the form's row at `index`. A field with choices also goes to its next choice,
/// and a button is pressed.
fn click_form_row(app: &mut App, index: usize) {
    let is_focusable = app
        .form
        .rows
        .get(index)
        .is_some_and(|row| row.is_focusable());
    if !is_focusable {
        return;
    }
    app.focus_on(index, FocusReason::ToEdit);

    // For a text field, getting the focus has already opened the editor.
    let row = app.form.focused_row();
    if row.text_field_address().is_some() {
        return;
    }
    if row.is_picked_from_a_list() {
        // This acts like Space, which goes to the next choice.
        update(app, Action::Edit);
    } else {
        // This acts like Enter, which presses a button or opens an item.
        update(app, Action::Choose);
    }
}

/// Scrolls whatever is under the pointer by one notch. `direction` is 1 for down and -1 for up.
fn turn_wheel(app: &mut App, target: ClickTarget, direction: isize) {
    let is_form_covered = !app.is_in_the_form();
    // Without a dialog or a pending write, the only page is the home screen's details pane.
    let page_is_the_details = app.dialog.is_none() && app.pending_write.is_none();
    let action = if direction > 0 {
        Action::Down
    } else {
        Action::Up
    };

    match target {
        ClickTarget::Preview | ClickTarget::PreviewLine(_) => {
            app.preview.scroll(direction * LINES_PER_NOTCH)
        }
        ClickTarget::Page if page_is_the_details => app.home_screen.detail_scroll.navigate(action),
        // Any other page is a dialog's or a pending write's, which Up and Down scroll.
        ClickTarget::Page => update(app, action),
        ClickTarget::Editor => move_through_field(app, direction * LINES_PER_NOTCH),
        // In a menu or in the home screen's list, the wheel acts like Up and Down.
        ClickTarget::Item(_) | ClickTarget::Blank if is_form_covered => update(app, action),
        // In the form, the wheel moves the focus. It makes no choice, and it stops at the ends.
        ClickTarget::Row(_) | ClickTarget::Choice(..) | ClickTarget::Blank => {
            if let Some(index) = next_focusable_row(&app.form, direction) {
                app.focus_on(index, FocusReason::PassingThrough);
            }
        }
        // Tabs and buttons do not scroll, and an item here is from a menu that has since closed.
        ClickTarget::Item(_)
        | ClickTarget::Step(_)
        | ClickTarget::Action(_)
        | ClickTarget::DetailTab(_) => {}
    }
}

/// Moves the cursor of the field that is being edited down by `rows`, or up if that is negative.
/// Does nothing while a dialog covers the field.
fn move_through_field(app: &mut App, rows: isize) {
    if app.dialog.is_none()
        && let Some(typing) = &mut app.field_editor
    {
        typing.editor.move_by_rows(rows, SelectionChange::Drop);
    }
}

/// Returns the index of the nearest row that can take the focus, below the focused row if
/// `direction` is 1 and above it if `direction` is -1.
fn next_focusable_row(form: &Form, direction: isize) -> Option<usize> {
    let mut index = form.focus;
    loop {
        index = index.checked_add_signed(direction)?;
        if form.rows.get(index)?.is_focusable() {
            return Some(index);
        }
    }
}
