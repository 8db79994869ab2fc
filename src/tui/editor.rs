//! A text field. The widget lays out all of its text at each key, so it holds only the lines beside
//! the cursor. The session keeps the undo history, so the widget keeps none.

use std::cell::Cell;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::Style;
use ratatui_textarea::{CursorMove, TextArea};

use super::fold::{Folded, Spot};
use crate::syntax::text;

#[derive(Clone, Debug, Default)]
pub struct Editor {
    above: Vec<String>,
    pub widget: TextArea<'static>,
    below: Vec<String>,
    pub is_multiline: bool,
    /// The columns that a row has, and the first row in sight, as the view last drew them.
    pub width: Cell<Option<usize>>,
    pub top: Cell<usize>,
    /// A pasted CRLF arrives as Enter and Ctrl+J, and is one line break.
    follows_enter: bool,
}

impl Editor {
    pub fn multiline(text: &str) -> Self {
        Self { is_multiline: true, ..Self::single_line(text) }
    }

    /// The cursor starts at the end.
    pub fn single_line(text: &str) -> Self {
        let mut editor = Self::default();
        editor.hold(text.split('\n').map(str::to_owned).collect(), (usize::MAX, usize::MAX));
        editor
    }

    fn hold(&mut self, mut lines: Vec<String>, (line, column): (usize, usize)) {
        let line = line.min(lines.len() - 1);
        let is_at_end = column >= lines[line].chars().count();
        self.below = lines.split_off((line + 2).min(lines.len()));
        self.widget = TextArea::new(lines.split_off(line.saturating_sub(1)));
        self.above = lines;
        self.widget.set_max_histories(0);
        self.widget.set_cursor_line_style(Style::new());
        let column = u16::try_from(column).unwrap_or(u16::MAX);
        self.widget.move_cursor(CursorMove::Jump((line > 0).into(), column));
        if is_at_end {
            self.widget.move_cursor(CursorMove::End);
        }
    }

    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.above.iter().chain(self.widget.lines()).chain(&self.below).map(String::as_str)
    }

    pub fn text(&self) -> String {
        Vec::from_iter(self.lines()).join("\n")
    }

    /// The line and the column, from 0.
    pub fn cursor(&self) -> (usize, usize) {
        let cursor = self.widget.cursor();
        (self.above.len() + cursor.0, cursor.1)
    }

    pub fn jump(&mut self, cursor: (usize, usize)) {
        let mut lines = std::mem::take(&mut self.above);
        lines.extend_from_slice(self.widget.lines());
        lines.append(&mut self.below);
        self.hold(lines, cursor);
    }

    /// The text in rows, with the cursor's row and column.
    pub fn layout(&self) -> (Folded<'_>, (usize, usize)) {
        let folded = Folded::new(self.lines(), self.width.get().unwrap_or(usize::MAX));
        let (line, column) = self.cursor();
        let offset = folded.lines[line].chars().take(column).map(char::len_utf8).sum();
        let position = folded.position_of(Spot { line, offset });
        (folded, position)
    }

    /// Moves the cursor to the row and column that `way` works out from the present ones.
    fn move_cursor(&mut self, way: impl FnOnce((usize, usize)) -> (usize, usize)) {
        let (folded, position) = self.layout();
        let Spot { line, offset } = folded.spot_at(way(position));
        let column = folded.lines[line][..offset].chars().count();
        self.jump((line, column));
    }

    pub fn descend(&mut self, rows: isize) {
        self.move_cursor(|(row, column)| (row.saturating_add_signed(rows), column));
    }

    /// Puts the cursor at a row and column of the screen, counted from the corner of the text.
    pub fn click(&mut self, (row, column): (u16, u16)) {
        if self.is_multiline {
            let top = self.top.get();
            return self.move_cursor(|_| (top + usize::from(row), column.into()));
        }
        let left = self.widget.scroll_offset().1;
        let cursor = self.widget.screen_to_data(0, left.saturating_add(column).into());
        self.widget.move_cursor(CursorMove::Jump(0, cursor.1.try_into().unwrap_or(u16::MAX)));
    }

    /// Returns whether the text changed.
    fn edit(&mut self, edit: impl FnOnce(&mut TextArea) -> bool) -> bool {
        let shape = |widget: &TextArea| (widget.cursor().0, widget.lines().len());
        let before = shape(&self.widget);
        let changed = edit(&mut self.widget);
        if shape(&self.widget) != before {
            self.jump(self.cursor());
        }
        changed
    }

    pub fn paste(&mut self, pasted: &str) {
        let mut pasted = text::unix_lines(pasted);
        if !self.is_multiline {
            pasted = pasted.trim_matches('\n').replace('\n', " ");
        }
        self.edit(|widget| widget.insert_str(pasted));
    }

    /// Returns whether the text changed.
    pub fn press(&mut self, key: KeyEvent) -> bool {
        use KeyCode::*;
        const CONTROL: KeyModifiers = KeyModifiers::CONTROL;
        const ALT: KeyModifiers = KeyModifiers::ALT;
        let follows_enter = std::mem::replace(&mut self.follows_enter, key.code == Enter);
        match (key.code, key.modifiers - KeyModifiers::SHIFT) {
            (Char('j'), CONTROL) if follows_enter => {}
            (Enter, _) | (Char('j'), CONTROL) if self.is_multiline => return self.insert('\n'),
            (Tab, _) if self.is_multiline => return self.insert('\t'),
            // Windows reports AltGr as both modifiers.
            (Char(typed), held) if held.is_empty() || held == CONTROL | ALT => {
                return self.insert(typed);
            }
            (Char('w'), CONTROL) | (Backspace, ALT) => return self.edit(|w| w.delete_word()),
            (Backspace, _) | (Char('h'), CONTROL) => return self.edit(|w| w.delete_char()),
            (Delete, _) | (Char('d'), CONTROL) => return self.edit(|w| w.delete_next_char()),
            (Char('k'), CONTROL) => return self.edit(|w| w.delete_line_by_end()),
            (Char('u'), CONTROL) => return self.edit(|w| w.delete_line_by_head()),
            (Home, CONTROL) => self.jump((0, 0)),
            (End, CONTROL) => self.jump((usize::MAX, usize::MAX)),
            (Home, _) | (Char('a'), CONTROL) => self.step(CursorMove::Head),
            (End, _) | (Char('e'), CONTROL) => self.step(CursorMove::End),
            (Left, CONTROL | ALT) | (Char('b'), ALT) => self.step(CursorMove::WordBack),
            (Right, CONTROL | ALT) | (Char('f'), ALT) => self.step(CursorMove::WordForward),
            (Left, _) => self.step(CursorMove::Back),
            (Right, _) => self.step(CursorMove::Forward),
            (Up, _) => self.descend(-1),
            (Down, _) => self.descend(1),
            _ => {}
        }
        false
    }

    fn insert(&mut self, character: char) -> bool {
        self.edit(|widget| widget.insert_str(character.to_string()))
    }

    fn step(&mut self, movement: CursorMove) {
        self.edit(|widget| {
            widget.move_cursor(movement);
            false
        });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const TEXT: &str = "one two\n\n\tthree é\nfour\n\nfive six\nseven";

    fn any_key() -> impl Strategy<Value = KeyEvent> {
        use KeyCode::*;
        let plain = [Enter, Backspace, Delete, Left, Left, Right, Home, End, Char('日')];
        let chords = [Char('w'), Char('k'), Char('u'), Left, Left, Right];
        let chords = chords.map(|code| KeyEvent::new(code, KeyModifiers::CONTROL));
        select([plain.map(KeyEvent::from).as_slice(), &chords].concat())
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::with_cases(100) })]

        #[test]
        fn keys_do_what_they_would_on_the_whole_text(
            line in 0..7u16,
            keys in prop::collection::vec(any_key(), 30),
        ) {
            let mut editor = Editor::multiline(TEXT);
            editor.jump((line.into(), 0));
            for key in keys {
                let mut whole = Editor::multiline("");
                let (line, column) = editor.cursor();
                whole.widget = TextArea::from(editor.lines());
                whole.widget.move_cursor(CursorMove::Jump(line as u16, column as u16));
                prop_assert_eq!(editor.press(key), whole.press(key));
                prop_assert_eq!((editor.text(), editor.cursor()), (whole.text(), whole.cursor()));
            }
        }
    }

    #[test]
    fn up_and_down_go_by_rows_of_a_folded_line() {
        let mut editor = Editor::multiline("abcdefghij\nk");
        editor.width.set(Some(4));
        let cursors = [-1, -1, 2].map(|rows| {
            editor.descend(rows);
            editor.cursor()
        });
        assert_eq!(cursors, [(0, 9), (0, 5), (1, 1)]);
    }
}
