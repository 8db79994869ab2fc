//! What clicks and the wheel do.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::action::Action;
use super::app::App;
use super::dialog::Dialog;
use super::hits::Hit;
use super::step::Row;
use super::update::update;
use crate::preset::Key;

const LINES_A_NOTCH: isize = 3;

pub fn handle(app: &mut App, event: MouseEvent) {
    let position = Position::new(event.column, event.row);
    let Some((area, hit)) = app.hits.at(position) else { return };
    match event.kind {
        MouseEventKind::Down(MouseButton::Left) => {
            app.message = None;
            click(app, hit, (position.y - area.y, position.x - area.x));
        }
        MouseEventKind::ScrollDown => scroll(app, hit, 1),
        MouseEventKind::ScrollUp => scroll(app, hit, -1),
        _ => {}
    }
}

fn click(app: &mut App, hit: Hit, (row, column): (u16, u16)) {
    // What was clicked may no longer be there: several events can come before the next frame.
    let is_in_the_form = app.dialog.is_none() && app.start.is_none();
    match hit {
        Hit::Action(action) => update(app, action),
        Hit::Item(index) => {
            let open = if let Some(Dialog::Menu(menu)) = &mut app.dialog {
                Some(menu)
            } else {
                app.start.as_mut()
            };
            let Some(menu) = open.filter(|menu| index < menu.shown().len()) else { return };
            menu.selected = index;
            update(app, Action::Choose);
        }
        _ if !is_in_the_form => {}
        Hit::Step(step) => app.go_to_step(step),
        Hit::Target(target) => {
            app.commit();
            app.session.amend(Key::To.into(), target.id());
        }
        Hit::Row(index)
            if app.rows.get(index).is_some_and(|row| !matches!(row, Row::Heading(_))) =>
        {
            app.stop_typing();
            app.focus = index;
            update(app, Action::Choose);
        }
        Hit::Editor { gutter } if let Some(typing) = &mut app.typing => {
            typing.editor.click((row, column.saturating_sub(gutter)))
        }
        Hit::Row(_) | Hit::Editor { .. } | Hit::Preview | Hit::Blank => {}
    }
}

fn scroll(app: &mut App, hit: Hit, notches: isize) {
    match (hit, &mut app.typing) {
        (Hit::Preview | Hit::Target(_), _) => {
            app.preview.top.update(|top| top.saturating_add_signed(notches * LINES_A_NOTCH))
        }
        (Hit::Editor { .. }, Some(typing)) if app.dialog.is_none() => {
            typing.editor.descend(notches * LINES_A_NOTCH)
        }
        (Hit::Row(_) | Hit::Item(_) | Hit::Blank, _) => {
            update(app, if notches > 0 { Action::Down } else { Action::Up })
        }
        _ => {}
    }
}
