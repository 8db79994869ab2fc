//! A text field, on `ratatui-textarea`. The session keeps the undo history, so the widget keeps none.

use std::cell::Cell;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::Style;
use ratatui_textarea::{CursorMove, DataCursor, TextArea, WrapMode};

use crate::syntax::text;

/// The widget counts its rows and columns in 16 bits, and these limits keep it within them.
const MOST_LINES: usize = 30_000;
const MOST_BYTES: usize = 512 << 10;
const LONGEST_SINGLE_LINE: usize = 15_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    OneLine,
    Lines,
}

impl Extent {
    pub fn can_hold(self, text: &str) -> bool {
        match self {
            Self::OneLine => text.len() <= LONGEST_SINGLE_LINE,
            Self::Lines => text.len() <= MOST_BYTES && text.lines().count() <= MOST_LINES,
        }
    }
}

/// What a move of the cursor does to the selection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Selection {
    Extend,
    Drop,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SearchDirection {
    /// A match at the cursor counts, so that typing more of the word stays on it.
    Here,
    Next,
    Previous,
}

#[derive(Clone, Debug)]
pub struct Editor {
    widget: TextArea<'static>,
    pub extent: Extent,
    /// The rows that the view last gave it.
    pub height: Cell<u16>,
    /// A pasted CRLF arrives as Enter and Ctrl+J, and is one line break.
    follows_enter: bool,
}

impl Editor {
    /// The cursor starts at the end.
    pub fn new(text: &str, extent: Extent) -> Self {
        let mut widget = TextArea::from(text.split('\n'));
        widget.set_max_histories(0);
        // The view draws the cursor, since the widget hides it at the end of a full row.
        widget.set_cursor_style(Style::new());
        widget.set_cursor_line_style(Style::new());
        widget.set_selection_style(Style::new().reversed());
        widget.set_search_style(Style::new().bold().underlined());
        if extent == Extent::Lines {
            widget.set_wrap_mode(WrapMode::Glyph);
        }
        widget.move_cursor(CursorMove::Bottom);
        widget.move_cursor(CursorMove::End);
        Self {
            widget,
            extent,
            height: Cell::new(1),
            follows_enter: false,
        }
    }

    pub fn widget(&self) -> &TextArea<'static> {
        &self.widget
    }

    pub fn lines(&self) -> &[String] {
        self.widget.lines()
    }

    pub fn text(&self) -> String {
        self.lines().join("\n")
    }

    /// The line and the column, from 0.
    pub fn cursor(&self) -> (usize, usize) {
        let DataCursor(line, column) = self.widget.cursor();
        (line, column)
    }

    pub fn jump(&mut self, cursor: (usize, usize)) {
        self.go(jump_to(cursor), Selection::Drop);
    }

    /// Puts the cursor at a row and a column of the screen, counted from the corner of the text.
    /// A row above or below the text in sight scrolls it.
    pub fn point(&mut self, (row, column): (isize, isize), selection: Selection) {
        let (top, left) = self.widget.scroll_offset();
        let DataCursor(line, column) = self.widget.screen_to_data(
            usize::from(top).saturating_add_signed(row),
            usize::from(left).saturating_add_signed(column),
        );
        self.go(jump_to((line, column)), selection);
    }

    /// Moves the cursor down by rows of the screen.
    pub fn descend(&mut self, rows: isize, selection: Selection) {
        let movement = if rows < 0 {
            CursorMove::Up
        } else {
            CursorMove::Down
        };
        for _ in 0..rows.unsigned_abs() {
            self.go(movement, selection);
        }
    }

    pub fn page(&mut self, pages: isize, selection: Selection) {
        let rows = self.height.get().saturating_sub(1).max(1);
        self.descend(pages * isize::try_from(rows).unwrap_or(1), selection);
    }

    fn go(&mut self, movement: CursorMove, selection: Selection) {
        match selection {
            Selection::Extend if self.widget.is_selecting() => {}
            Selection::Extend => self.widget.start_selection(),
            Selection::Drop => self.widget.cancel_selection(),
        }
        self.widget.move_cursor(movement);
    }

    pub fn select_all(&mut self) {
        self.widget.select_all();
    }

    pub fn has_selection(&self) -> bool {
        self.widget
            .selection_range()
            .is_some_and(|(start, end)| start != end)
    }

    /// The selected text, which stays selected.
    pub fn selected(&self) -> Option<String> {
        self.has_selection().then(|| {
            let mut widget = self.widget.clone();
            widget.copy();
            widget.yank_text()
        })
    }

    /// Replaces the selection.
    pub fn paste(&mut self, pasted: &str) {
        let pasted = text::unix_lines(pasted);
        match self.extent {
            Extent::OneLine => self
                .widget
                .insert_str(pasted.trim_matches('\n').replace('\n', " ")),
            Extent::Lines => self.widget.insert_str(pasted),
        };
    }

    /// Marks every place that holds `words`, in either case, and goes to one. Returns whether there
    /// is any. Empty words end the search.
    pub fn search(&mut self, words: &str, search: SearchDirection) -> bool {
        let pattern = if words.is_empty() {
            String::new()
        } else {
            format!("(?i){}", regex::escape(words))
        };
        self.widget.cancel_selection();
        self.widget.set_search_pattern(pattern).is_ok()
            && match search {
                SearchDirection::Here => self.widget.search_forward(true),
                SearchDirection::Next => self.widget.search_forward(false),
                SearchDirection::Previous => self.widget.search_back(false),
            }
    }

    /// Returns whether the text changed.
    pub fn press(&mut self, key: KeyEvent) -> bool {
        use KeyCode::*;
        const CONTROL: KeyModifiers = KeyModifiers::CONTROL;
        const ALT: KeyModifiers = KeyModifiers::ALT;
        let follows_enter = std::mem::replace(&mut self.follows_enter, key.code == Enter);
        let has_lines = self.extent == Extent::Lines;
        match (key.code, key.modifiers - KeyModifiers::SHIFT) {
            (Char('j'), CONTROL) if follows_enter => false,
            (Enter, _) | (Char('j'), CONTROL) if has_lines => self.widget.insert_str("\n"),
            (Tab, _) if has_lines => self.widget.insert_str("\t"),
            // Windows reports AltGr as both modifiers.
            (Char(typed), held) if held.is_empty() || held == CONTROL | ALT => {
                self.widget.insert_str(typed.to_string())
            }
            (Char('w'), CONTROL) | (Backspace, ALT) => self.widget.delete_word(),
            (Backspace, _) | (Char('h'), CONTROL) => self.widget.delete_char(),
            (Delete, _) | (Char('d'), CONTROL) => self.widget.delete_next_char(),
            (Char('k'), CONTROL) => self.widget.delete_line_by_end(),
            (Char('u'), CONTROL) => self.widget.delete_line_by_head(),
            _ => {
                self.steer(key);
                false
            }
        }
    }

    /// Moves the cursor, if the key is one that does.
    fn steer(&mut self, key: KeyEvent) {
        use KeyCode::*;
        const CONTROL: KeyModifiers = KeyModifiers::CONTROL;
        const ALT: KeyModifiers = KeyModifiers::ALT;
        let is_shifted = key.modifiers.contains(KeyModifiers::SHIFT);
        let selection = if is_shifted {
            Selection::Extend
        } else {
            Selection::Drop
        };
        let movements: &[CursorMove] = match (key.code, key.modifiers - KeyModifiers::SHIFT) {
            (PageUp, _) => return self.page(-1, selection),
            (PageDown, _) => return self.page(1, selection),
            (Home, CONTROL) => &[CursorMove::Top, CursorMove::Head],
            (End, CONTROL) => &[CursorMove::Bottom, CursorMove::End],
            (Home, _) | (Char('a'), CONTROL) => &[CursorMove::Head],
            (End, _) | (Char('e'), CONTROL) => &[CursorMove::End],
            (Left, CONTROL | ALT) | (Char('b'), ALT) => &[CursorMove::WordBack],
            (Right, CONTROL | ALT) | (Char('f'), ALT) => &[CursorMove::WordForward],
            (Left, _) => &[CursorMove::Back],
            (Right, _) => &[CursorMove::Forward],
            (Up, _) => &[CursorMove::Up],
            (Down, _) => &[CursorMove::Down],
            _ => &[],
        };
        for movement in movements {
            self.go(*movement, selection);
        }
    }

    /// Whether the text has no row above the cursor, for -1, or below it, for 1.
    pub fn is_at_edge(&self, by: isize) -> bool {
        let row = self.widget.screen_cursor().row;
        let start_of = |row| self.widget.screen_to_data(row, 0);
        start_of(row.saturating_add_signed(by)) == start_of(row)
    }
}

fn jump_to((line, column): (usize, usize)) -> CursorMove {
    CursorMove::Jump(
        line.try_into().unwrap_or(u16::MAX),
        column.try_into().unwrap_or(u16::MAX),
    )
}
