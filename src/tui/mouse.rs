//! What clicks and the wheel do.

use crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::action::Action;
use super::app::App;
use super::dialog::Dialog;
use super::editor::Selection;
use super::form::FormRow;
use super::hits::ClickTarget;
use super::typing::Arrival;
use super::update::{highlight, update};

const LINES_A_NOTCH: isize = 3;

pub fn handle(app: &mut App, event: MouseEvent) {
    let position = Position::new(event.column, event.row);
    let Some(hit) = app
        .hits
        .at(position)
        .or(app.is_dragging.then_some(ClickTarget::Blank))
    else {
        return;
    };
    match event.kind {
        MouseEventKind::Down(MouseButton::Left) => {
            (app.message, app.is_dragging) = (None, hit == ClickTarget::Editor);
            let is_shifted = event.modifiers.contains(KeyModifiers::SHIFT);
            match hit {
                ClickTarget::Editor if is_shifted => point(app, position, Selection::Extend),
                ClickTarget::Editor => point(app, position, Selection::Drop),
                _ => click(app, hit),
            }
        }
        MouseEventKind::Drag(MouseButton::Left) if app.is_dragging => {
            point(app, position, Selection::Extend)
        }
        MouseEventKind::Up(MouseButton::Left) => app.is_dragging = false,
        MouseEventKind::ScrollDown => scroll(app, hit, 1),
        MouseEventKind::ScrollUp => scroll(app, hit, -1),
        _ => {}
    }
}

/// Moves the cursor to the pointer, which a drag may take outside the editor.
fn point(app: &mut App, position: Position, selection: Selection) {
    let Some(area) = app.hits.area_of(ClickTarget::Editor) else {
        return;
    };
    let editor = match (&mut app.dialog, &mut app.typing) {
        (Some(Dialog::Prompt(prompt)), _) => &mut prompt.editor,
        (None, Some(typing)) => {
            (typing.is_touched, app.is_browsing) = (true, false);
            &mut typing.editor
        }
        _ => return,
    };
    let from_corner = |at: u16, corner: u16| at as isize - corner as isize;
    editor.point(
        (
            from_corner(position.y, area.y),
            from_corner(position.x, area.x),
        ),
        selection,
    );
}

fn click(app: &mut App, hit: ClickTarget) {
    // What was clicked may no longer be there: several events can come before the next frame.
    let is_in_the_form = app.dialog.is_none() && app.start.is_none();
    match hit {
        ClickTarget::Action(action) => update(app, action),
        ClickTarget::Item(index) => {
            let open = match &mut app.dialog {
                Some(Dialog::Menu(menu)) => Some(menu),
                Some(Dialog::Prompt(prompt)) => prompt.nearby.as_mut(),
                None => app.start.as_mut(),
            };
            let Some(menu) = open.filter(|menu| index < menu.shown().len()) else {
                return;
            };
            menu.selected = index;
            update(app, Action::Choose);
        }
        _ if !is_in_the_form => {}
        ClickTarget::Step(step) => app.go_to_step(step),
        ClickTarget::Choice(key, choice) => {
            app.go_to(&key.path());
            highlight(app, key.into(), Some(choice));
        }
        ClickTarget::Row(index)
            if app
                .form
                .rows
                .get(index)
                .is_some_and(|row| row.takes_focus()) =>
        {
            app.focus_on(index, Arrival::ToEdit);
            match app.form.row() {
                row if row.typed_address().is_some() => {}
                FormRow::Field(_) | FormRow::ContentFrom(_) => update(app, Action::Edit),
                _ => update(app, Action::Choose),
            }
        }
        ClickTarget::Row(_) | ClickTarget::Editor | ClickTarget::Preview | ClickTarget::Blank => {}
    }
}

fn scroll(app: &mut App, hit: ClickTarget, notches: isize) {
    match (hit, &mut app.typing) {
        (ClickTarget::Preview, _) => app.preview.scroll(notches * LINES_A_NOTCH),
        (ClickTarget::Editor, Some(typing)) if app.dialog.is_none() => typing
            .editor
            .descend(notches * LINES_A_NOTCH, Selection::Drop),
        (ClickTarget::Item(_) | ClickTarget::Blank, _)
            if app.dialog.is_some() || app.start.is_some() =>
        {
            update(
                app,
                if notches > 0 {
                    Action::Down
                } else {
                    Action::Up
                },
            )
        }
        // The wheel moves the focus. It makes no choice, and stops at the ends.
        (ClickTarget::Row(_) | ClickTarget::Choice(..) | ClickTarget::Blank, _) => {
            let rows = &app.form.rows;
            let mut beyond = (1..).map_while(|distance| {
                app.form
                    .focus
                    .checked_add_signed(notches * distance)
                    .filter(|index| *index < rows.len())
            });
            if let Some(index) = beyond.find(|index| rows[*index].takes_focus()) {
                app.focus_on(index, Arrival::Passing);
            }
        }
        _ => {}
    }
}
