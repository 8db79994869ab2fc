//! The editor of a text field, which is built on `ratatui-textarea`.
//!
//! The session keeps the undo history, so the widget keeps none.

use std::cell::Cell;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::Style;
use ratatui_textarea::{CursorMove, DataCursor, TextArea, WrapMode};

use crate::syntax::text;

/// The widget counts its rows and columns in 16 bits, and these limits keep it within them.
const MOST_LINES: usize = 30_000;
const MOST_BYTES: usize = 512 << 10;
const LONGEST_SINGLE_LINE: usize = 15_000;

const CONTROL: KeyModifiers = KeyModifiers::CONTROL;
const ALT: KeyModifiers = KeyModifiers::ALT;

/// A position in an editor's text. Lines and columns are counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextPosition {
    pub line: usize,
    pub column: usize,
}

impl TextPosition {
    pub fn start_of_line(line: usize) -> Self {
        Self { line, column: 0 }
    }

    /// Returns a position past the end of any line, which the editor moves back to the end of
    /// `line`.
    pub fn end_of_line(line: usize) -> Self {
        Self {
            line,
            column: usize::MAX,
        }
    }
}

/// How many lines an editor takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineMode {
    OneLine,
    MultiLine,
}

impl LineMode {
    /// Says whether the text is short enough for an editor in this line mode.
    pub fn can_hold(self, text: &str) -> bool {
        match self {
            Self::OneLine => text.len() <= LONGEST_SINGLE_LINE,
            Self::MultiLine => text.len() <= MOST_BYTES && text.lines().count() <= MOST_LINES,
        }
    }
}

/// What a move of the cursor does to the selection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SelectionChange {
    Extend,
    Drop,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SearchDirection {
    /// A match at the cursor counts, so that typing more of the word stays on it.
    AtOrAfterCursor,
    Next,
    Previous,
}

#[derive(Clone, Debug)]
pub struct Editor {
    widget: TextArea<'static>,
    pub line_mode: LineMode,
    /// The view records here how many rows it last gave the editor.
    pub height: Cell<u16>,
    /// The last key was Enter. A pasted CRLF arrives as Enter and Ctrl+J, and is one line break.
    follows_enter: bool,
}

impl Editor {
    /// Creates an editor with the cursor at the end of the text.
    pub fn new(text: &str, line_mode: LineMode) -> Self {
        let mut widget = TextArea::from(text.split('\n'));
        // The session keeps the undo history for the whole preset, so the widget needs none.
        widget.set_max_histories(0);

        // The view draws the cursor, since the widget hides it at the end of a full row.
        widget.set_cursor_style(Style::new());
        widget.set_cursor_line_style(Style::new());
        widget.set_selection_style(Style::new().reversed());
        widget.set_search_style(Style::new().bold().underlined());
        if line_mode == LineMode::MultiLine {
            widget.set_wrap_mode(WrapMode::Glyph);
        }

        widget.move_cursor(CursorMove::Bottom);
        widget.move_cursor(CursorMove::End);
        Self {
            widget,
            line_mode,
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

    pub fn cursor(&self) -> TextPosition {
        let DataCursor(line, column) = self.widget.cursor();
        TextPosition { line, column }
    }

    /// Puts the cursor at a position, and drops the selection.
    pub fn jump(&mut self, position: TextPosition) {
        self.move_cursor(cursor_move_to(position), SelectionChange::Drop);
    }

    /// Moves the cursor to a screen row and column, counted from the top left corner of the editor.
    /// A row above or below the visible text scrolls the editor.
    pub fn move_to_screen_position(
        &mut self,
        row: isize,
        column: isize,
        selection: SelectionChange,
    ) {
        let (top, left) = self.widget.scroll_offset();
        let DataCursor(line, column) = self.widget.screen_to_data(
            usize::from(top).saturating_add_signed(row),
            usize::from(left).saturating_add_signed(column),
        );
        self.move_cursor(cursor_move_to(TextPosition { line, column }), selection);
    }

    /// Moves the cursor down by rows of the screen, or up if `rows` is negative.
    pub fn move_by_rows(&mut self, rows: isize, selection: SelectionChange) {
        let movement = if rows < 0 {
            CursorMove::Up
        } else {
            CursorMove::Down
        };
        for _ in 0..rows.unsigned_abs() {
            self.move_cursor(movement, selection);
        }
    }

    /// Moves the cursor down by pages, or up if `pages` is negative. Pages overlap by one row.
    pub fn move_by_pages(&mut self, pages: isize, selection: SelectionChange) {
        let rows_per_page = self.height.get().saturating_sub(1).max(1);
        self.move_by_rows(
            pages * isize::try_from(rows_per_page).unwrap_or(1),
            selection,
        );
    }

    /// Moves the cursor, and either extends the selection to it or drops the selection.
    fn move_cursor(&mut self, movement: CursorMove, selection: SelectionChange) {
        match selection {
            // A selection that is under way keeps its starting point.
            SelectionChange::Extend if self.widget.is_selecting() => {}
            SelectionChange::Extend => self.widget.start_selection(),
            SelectionChange::Drop => self.widget.cancel_selection(),
        }
        self.widget.move_cursor(movement);
    }

    /// Deletes this many characters before the cursor.
    pub fn delete_before_cursor(&mut self, character_count: usize) {
        for _ in 0..character_count {
            self.widget.delete_char();
        }
    }

    pub fn select_all(&mut self) {
        self.widget.select_all();
    }

    pub fn has_selection(&self) -> bool {
        self.widget
            .selection_range()
            .is_some_and(|(start, end)| start != end)
    }

    pub fn selected_text(&self) -> Option<String> {
        if !self.has_selection() {
            return None;
        }

        // Copying ends the widget's selection, so it is done on a clone.
        let mut widget = self.widget.clone();
        widget.copy();
        Some(widget.yank_text())
    }

    /// Inserts text at the cursor, in place of any selection. A one-line editor joins its lines.
    pub fn paste(&mut self, pasted: &str) {
        let pasted = text::unix_lines(pasted);
        match self.line_mode {
            LineMode::OneLine => self
                .widget
                .insert_str(pasted.trim_matches('\n').replace('\n', " ")),
            LineMode::MultiLine => self.widget.insert_str(pasted),
        };
    }

    /// Highlights every case-insensitive match of the literal text `words`, and moves the cursor to
    /// one of them. Returns whether there is a match. An empty `words` clears the highlights.
    pub fn search(&mut self, words: &str, direction: SearchDirection) -> bool {
        let pattern = if words.is_empty() {
            String::new()
        } else {
            format!("(?i){}", regex::escape(words))
        };
        self.widget.cancel_selection();
        if self.widget.set_search_pattern(pattern).is_err() {
            return false;
        }

        let may_match_at_cursor = direction == SearchDirection::AtOrAfterCursor;
        match direction {
            SearchDirection::AtOrAfterCursor | SearchDirection::Next => {
                self.widget.search_forward(may_match_at_cursor)
            }
            SearchDirection::Previous => self.widget.search_back(may_match_at_cursor),
        }
    }

    /// Applies a key to the text or the cursor. Returns whether the text changed.
    pub fn press(&mut self, key: KeyEvent) -> bool {
        use KeyCode::*;

        let follows_enter = self.follows_enter;
        self.follows_enter = key.code == Enter;

        let has_lines = self.line_mode == LineMode::MultiLine;
        match (key.code, key.modifiers - KeyModifiers::SHIFT) {
            // A pasted CRLF arrives as Enter and then Ctrl+J, and must add only one line.
            (Char('j'), CONTROL) if follows_enter => false,
            (Enter, _) | (Char('j'), CONTROL) if has_lines => self.widget.insert_str("\n"),
            (Tab, _) if has_lines => self.widget.insert_str("\t"),
            // Windows reports AltGr, which types characters, as Ctrl and Alt together.
            (Char(typed), held) if held.is_empty() || held == CONTROL | ALT => {
                self.widget.insert_str(typed.to_string())
            }
            (Char('w'), CONTROL) | (Backspace, ALT) => self.widget.delete_word(),
            (Backspace, _) | (Char('h'), CONTROL) => self.widget.delete_char(),
            (Delete, _) | (Char('d'), CONTROL) => self.widget.delete_next_char(),
            (Char('k'), CONTROL) => self.widget.delete_line_by_end(),
            (Char('u'), CONTROL) => self.widget.delete_line_by_head(),
            _ => {
                self.move_cursor_by_key(key);
                false
            }
        }
    }

    /// Moves the cursor for an arrow, Home, End, a page key or their readline equivalents. Shift
    /// extends the selection, and any other key is ignored.
    fn move_cursor_by_key(&mut self, key: KeyEvent) {
        use KeyCode::*;

        let is_shifted = key.modifiers.contains(KeyModifiers::SHIFT);
        let selection = if is_shifted {
            SelectionChange::Extend
        } else {
            SelectionChange::Drop
        };

        let movements: &[CursorMove] = match (key.code, key.modifiers - KeyModifiers::SHIFT) {
            (PageUp, _) => return self.move_by_pages(-1, selection),
            (PageDown, _) => return self.move_by_pages(1, selection),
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
            self.move_cursor(*movement, selection);
        }
    }

    pub fn has_row_above_cursor(&self) -> bool {
        self.has_row_at_offset(-1)
    }

    pub fn has_row_below_cursor(&self) -> bool {
        self.has_row_at_offset(1)
    }

    /// Says whether the text has a screen row that is `offset` rows below the cursor's.
    fn has_row_at_offset(&self, offset: isize) -> bool {
        let cursor_row = self.widget.screen_cursor().row;
        let other_row = cursor_row.saturating_add_signed(offset);
        // The widget clamps a row outside the text to the nearest real row, so the two positions
        // are equal when there is no such row.
        self.widget.screen_to_data(other_row, 0) != self.widget.screen_to_data(cursor_row, 0)
    }
}

/// Returns the text widget's command for moving the cursor to `position`. The widget uses `u16`, so
/// larger numbers are capped.
fn cursor_move_to(position: TextPosition) -> CursorMove {
    CursorMove::Jump(
        position.line.try_into().unwrap_or(u16::MAX),
        position.column.try_into().unwrap_or(u16::MAX),
    )
}
