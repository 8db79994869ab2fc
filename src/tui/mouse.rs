//! Clicks and the wheel. The view notes what it drew where, and an event goes to the last thing
//! drawn there.

use std::cell::RefCell;

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::action::Action;
use super::app::App;
use super::dialog::Dialog;
use super::step::{Row, WizardStep};
use super::update::update;
use crate::eks::Target;
use crate::preset::Key;

const LINES_A_NOTCH: isize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hit {
    Step(WizardStep),
    Target(Target),
    Row(usize),
    /// Of the open menu, among the items shown.
    Item(usize),
    Action(Action),
    /// Its text starts after the columns of the gutter.
    Editor {
        gutter: u16,
    },
    Preview,
    /// Something that takes a click and does nothing with it.
    Blank,
}

#[derive(Default)]
pub struct Hits(RefCell<Vec<(Rect, Hit)>>);

impl Hits {
    pub fn clear(&self) {
        self.0.borrow_mut().clear();
    }

    pub fn add(&self, area: Rect, hit: Hit) {
        self.0.borrow_mut().push((area, hit));
    }

    /// Things that stand side by side from the left of `line`, each with its width.
    pub fn add_along(&self, line: Rect, hits: impl IntoIterator<Item = (usize, Hit)>) {
        let mut x = line.x;
        for (width, hit) in hits {
            let width =
                u16::try_from(width).unwrap_or(u16::MAX).min(line.right().saturating_sub(x));
            self.add(Rect { x, width, height: 1, ..line }, hit);
            x += width;
        }
    }

    fn at(&self, position: Position) -> Option<(Rect, Hit)> {
        self.0.borrow().iter().rfind(|(area, _)| area.contains(position)).copied()
    }
}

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
    // What was drawn may be gone: several events can come before the next frame.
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
