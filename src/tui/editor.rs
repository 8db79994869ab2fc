//! A text field. Undo is the document's business, so the widget keeps no history.

use std::cell::{RefCell, RefMut};

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::Style;
use ratatui_textarea::{CursorMove, TextArea, WrapMode};

use crate::syntax::text;

#[derive(Clone, Debug)]
pub struct Editor {
    /// The view dresses it in the theme, and it remembers how far it is scrolled.
    area: RefCell<TextArea<'static>>,
    /// Typed, and not yet inserted. Each insertion lays out the whole text, and a paste may come as
    /// keys.
    waiting: RefCell<String>,
    pub is_multiline: bool,
    /// A pasted CRLF arrives as Enter and Ctrl+J, and is one line break.
    follows_enter: bool,
}

impl Editor {
    /// The cursor starts at the end.
    pub fn new(text: &str, is_multiline: bool) -> Self {
        let mut area = TextArea::from(text.split('\n'));
        area.set_max_histories(0);
        area.set_hard_tab_indent(true);
        area.set_cursor_line_style(Style::new());
        area.move_cursor(CursorMove::Bottom);
        area.move_cursor(CursorMove::End);
        if is_multiline {
            area.set_wrap_mode(WrapMode::Glyph);
        }
        Self {
            area: RefCell::new(area),
            waiting: RefCell::default(),
            is_multiline,
            follows_enter: false,
        }
    }

    pub fn widget(&self) -> RefMut<'_, TextArea<'static>> {
        let (mut area, waiting) = (self.area.borrow_mut(), self.waiting.take());
        if !waiting.is_empty() {
            area.insert_str(waiting);
        }
        area
    }

    pub fn text(&self) -> String {
        self.widget().lines().join("\n")
    }

    /// The line and the column, from 0.
    pub fn cursor(&self) -> (usize, usize) {
        let cursor = self.widget().cursor();
        (cursor.0, cursor.1)
    }

    pub fn jump(&mut self, (line, column): (usize, usize)) {
        let clamp = |number| u16::try_from(number).unwrap_or(u16::MAX);
        self.widget().move_cursor(CursorMove::Jump(clamp(line), clamp(column)));
    }

    /// Puts the cursor at a row and column of the screen, counted from the editor's corner.
    pub fn click(&mut self, (row, column): (u16, u16)) {
        let (gutter, area) = (self.gutter(), self.widget());
        let (top, left) = area.scroll_offset();
        let column = (usize::from(left) + usize::from(column)).saturating_sub(gutter);
        let cursor = area.screen_to_data(usize::from(top) + usize::from(row), column);
        drop(area);
        self.jump((cursor.0, cursor.1));
    }

    /// The columns that the line numbers take.
    pub fn gutter(&self) -> usize {
        if self.is_multiline { self.widget().lines().len().to_string().len() + 2 } else { 0 }
    }

    pub fn paste(&mut self, pasted: &str) {
        let pasted = text::unix_lines(pasted);
        self.widget().insert_str(if self.is_multiline {
            pasted
        } else {
            pasted.trim_matches('\n').replace('\n', " ")
        });
    }

    /// Returns whether the text changed.
    pub fn press(&mut self, key: KeyEvent) -> bool {
        const CONTROL: KeyModifiers = KeyModifiers::CONTROL;
        const ALT: KeyModifiers = KeyModifiers::ALT;
        let follows_enter = std::mem::replace(&mut self.follows_enter, key.code == KeyCode::Enter);
        let pressed = (key.code, key.modifiers - KeyModifiers::SHIFT);
        let typed = match pressed {
            (KeyCode::Char('j'), CONTROL) if follows_enter => None,
            (KeyCode::Enter, _) | (KeyCode::Char('j'), CONTROL) => {
                self.is_multiline.then_some('\n')
            }
            (KeyCode::Tab, _) => self.is_multiline.then_some('\t'),
            // Windows reports AltGr as both modifiers.
            (KeyCode::Char(character), held) if held.is_empty() || held == CONTROL | ALT => {
                Some(character)
            }
            _ => None,
        };
        if let Some(character) = typed {
            self.waiting.get_mut().push(character);
            return true;
        }
        let mut area = self.widget();
        let movement = match pressed {
            (KeyCode::Char('w'), CONTROL) | (KeyCode::Backspace, ALT) => return area.delete_word(),
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), CONTROL) => return area.delete_char(),
            (KeyCode::Delete, _) | (KeyCode::Char('d'), CONTROL) => return area.delete_next_char(),
            (KeyCode::Char('k'), CONTROL) => return area.delete_line_by_end(),
            (KeyCode::Char('u'), CONTROL) => return area.delete_line_by_head(),
            (KeyCode::Home, CONTROL) => CursorMove::Top,
            (KeyCode::End, CONTROL) => CursorMove::Bottom,
            (KeyCode::Home, _) | (KeyCode::Char('a'), CONTROL) => CursorMove::Head,
            (KeyCode::End, _) | (KeyCode::Char('e'), CONTROL) => CursorMove::End,
            (KeyCode::Left, CONTROL | ALT) | (KeyCode::Char('b'), ALT) => CursorMove::WordBack,
            (KeyCode::Right, CONTROL | ALT) | (KeyCode::Char('f'), ALT) => CursorMove::WordForward,
            (KeyCode::Left, _) => CursorMove::Back,
            (KeyCode::Right, _) => CursorMove::Forward,
            (KeyCode::Up, _) => CursorMove::Up,
            (KeyCode::Down, _) => CursorMove::Down,
            _ => return false,
        };
        area.move_cursor(movement);
        false
    }
}
