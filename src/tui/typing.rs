//! The state of the field that is being typed in, and which keys go to its editor.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::editor::{Editor, LineMode};
use super::session::Session;
use super::suggestions::Suggestions;
use crate::preset::{FieldAddress, FieldKind, Key};
use crate::syntax::text;

/// An editor that is open on one field of the preset.
pub struct OpenFieldEditor {
    pub address: FieldAddress,
    pub editor: Editor,
    /// The operator has typed here or moved the cursor. Until then, Enter and Tab leave the field.
    pub has_begun_editing: bool,
    pub first_input: FirstInput,
    /// These names would complete the word that is being typed.
    pub suggestions: Option<Suggestions>,
    /// The editor holds text that is not in the document yet.
    pub has_unstored_text: bool,
    undo_grouping: UndoGrouping,
}

/// Groups edits into undo steps, so that one undo takes back a word and the space after it.
///
/// Typing `ab c` makes the two steps `ab ` and `c`. Several keys can arrive before their text is
/// stored in the session, and those always share a step.
#[derive(Default)]
struct UndoGrouping {
    /// The last key, stored or not, added a character to a word.
    last_key_extended_a_word: bool,
    /// The session's last undo step stopped in the middle of a word, so it takes the next edit too.
    is_step_open: bool,
}

impl UndoGrouping {
    /// Records a key that added to a word. The key's undo step will take the next edit too.
    fn continue_word(&mut self) {
        self.last_key_extended_a_word = true;
    }

    /// Records an edit that is the last one of its undo step, such as a space or a deletion.
    fn end_step_after_this_edit(&mut self) {
        self.last_key_extended_a_word = false;
    }

    /// Ends the current undo step, so that the text which is stored next is a step of its own.
    fn end_step_now(&mut self) {
        *self = Self::default();
    }

    /// Sets the field at `address` to `typed`. The change joins the last undo step if that step
    /// stopped in the middle of a word, and otherwise starts a new one.
    fn store(&mut self, session: &mut Session, address: FieldAddress, typed: &str) {
        if self.is_step_open {
            session.set_merging_undo_step(address, typed);
        } else {
            session.set(address, typed);
        }
        self.is_step_open = self.last_key_extended_a_word;
    }
}

/// What the first typed character or paste does to the text that a field already has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FirstInput {
    /// It replaces the text, which is a value of one line.
    ReplacesText,
    /// It goes on a new line, because the field lists labels or the like.
    StartsNewEntry,
    GoesInAtCursor,
}

/// Why the focus came to a field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FocusReason {
    /// The operator is going from field to field, as with Enter or Tab, and may skip this one.
    PassingThrough,
    /// The operator picked this field, by an arrow, a click or a finding.
    ToEdit,
}

impl FirstInput {
    /// Decides what the first typed character or paste does in a field that already has text. It
    /// replaces a one-line value, and starts a new line in a list of `NAME=value` entries such as
    /// the labels. In any other text, such as a script, it goes in at the cursor.
    fn for_filled_field(address: FieldAddress) -> Self {
        if !address.kind().is_multiline() {
            Self::ReplacesText
        } else if address.kind() == FieldKind::Map {
            Self::StartsNewEntry
        } else {
            Self::GoesInAtCursor
        }
    }
}

impl OpenFieldEditor {
    /// Opens an editor on `text`, the current value of the field at `address`. Returns `None` if
    /// the text is too long for the editor.
    ///
    /// `reason` matters only if the field has text. With `ToEdit`, editing begins at once. With
    /// `PassingThrough`, as after Tab, editing begins only at the first typed key, so that Enter
    /// still goes on to the next field.
    pub fn new(address: FieldAddress, text: &str, reason: FocusReason) -> Option<Self> {
        let mut text = text.strip_suffix('\n').unwrap_or(text).to_owned();
        // A script field can hold `{ file = "…" }` in place of its text.
        let names_a_file = file_named_by(address, &text).is_some();
        let has_inline_text = !text.is_empty() && !names_a_file;

        // An operator who only passes through gets the cursor on a new last line, so that typing
        // adds a command or an entry, and does not extend the last one.
        if has_numbered_lines(address) && has_inline_text && reason == FocusReason::PassingThrough {
            text.push('\n');
        }
        let mut editor = editor_for(address, &text)?;
        // A reference to a file of certificates is selected, so that a typed path replaces it.
        if names_a_file && address == Key::Certificates.into() {
            editor.select_all();
        }

        let first_input = if has_inline_text {
            FirstInput::for_filled_field(address)
        } else {
            FirstInput::GoesInAtCursor
        };
        Some(Self {
            address,
            editor,
            has_begun_editing: has_inline_text && reason == FocusReason::ToEdit,
            first_input,
            suggestions: None,
            has_unstored_text: false,
            undo_grouping: UndoGrouping::default(),
        })
    }

    /// Makes all further input go in at the cursor. Until this is called, the first input may
    /// replace the field's text or start a new entry (see [`FirstInput`]).
    pub fn switch_to_plain_insertion(&mut self) {
        self.first_input = FirstInput::GoesInAtCursor;
    }

    /// Makes room for a character or a paste if it is the first one in this field. Depending on the
    /// field, this empties the editor, starts a new line or does nothing. Later calls do nothing.
    fn make_room_if_first_input(&mut self) {
        match self.first_input {
            FirstInput::ReplacesText => self.editor = Editor::new("", self.editor.line_mode),
            FirstInput::StartsNewEntry => self.editor.paste("\n"),
            FirstInput::GoesInAtCursor => {}
        }
        self.switch_to_plain_insertion();
    }

    pub fn is_script(&self) -> bool {
        is_script(self.address)
    }

    /// Says whether the field expects the path of a local file, so that Tab should complete it.
    pub fn is_path(&self) -> bool {
        // A set-up item's `file` attribute names a local file to copy into the export.
        matches!(self.address, FieldAddress::Attribute(_, field) if field.path == "file")
            || self.is_certificate_path()
    }

    /// Says whether this is the private CA field, and its text is a file path (or is still empty).
    ///
    /// The field also accepts PEM text, which starts with a dash, and `{ file = … }`.
    pub fn is_certificate_path(&self) -> bool {
        self.address == Key::Certificates.into()
            && matches!(self.editor.lines(), [line] if !line.starts_with(['-', '{']))
    }

    /// Replaces the editor's whole text.
    pub fn replace(&mut self, text: &str) {
        self.editor = Editor::new("", self.editor.line_mode);
        self.paste(text);
    }

    /// Says whether the operator is in the middle of writing a text here: editing has begun, and
    /// the field is not empty. A file's path or a `{ file = "…" }` reference does not count,
    /// because it is complete in one line.
    fn is_operator_mid_text(&self) -> bool {
        self.has_begun_editing
            && !self.editor.widget().is_empty()
            && !self.is_path()
            && self.script_file().is_none()
    }

    /// Returns the file that holds the script, if the editor holds only `{ file = "…" }`.
    pub fn script_file(&self) -> Option<String> {
        match self.editor.lines() {
            [line] => file_named_by(self.address, line),
            _ => None,
        }
    }

    /// Returns the path in `{ file = "…" }` if the editor holds only that reference, and the cursor
    /// is before or after its braces. Text typed there would turn the reference into a command, and
    /// the file's script would no longer run.
    pub fn script_file_beside_the_cursor(&self) -> Option<String> {
        let file = self.script_file()?;
        let column = self.editor.cursor().column;
        let length = self.editor.lines()[0].trim_end().chars().count();

        let is_inside_the_braces = column > 0 && column < length;
        if is_inside_the_braces || self.editor.has_selection() {
            return None;
        }
        Some(file)
    }

    /// Says whether Enter starts a new line. Otherwise Enter goes on to the next field.
    pub fn enter_adds_a_line(&self) -> bool {
        self.is_operator_mid_text() && has_numbered_lines(self.address)
    }

    /// Handles a key that is meant for the suggestions, and says whether it was: Tab takes the
    /// selected one, and Up and Down select another.
    pub fn press_among_suggestions(&mut self, key: KeyEvent) -> bool {
        let Some(suggestions) = &mut self.suggestions else {
            return false;
        };
        match key.code {
            KeyCode::Down => suggestions.select_next(),
            KeyCode::Up => suggestions.select_previous(),
            KeyCode::Tab => {
                let completion = suggestions.selected().completion.clone();
                self.editor.delete_before_cursor(suggestions.typed_length);
                self.paste(&completion);
                self.suggestions = Suggestions::at_the_cursor(self.address, &self.editor);
            }
            _ => return false,
        }
        true
    }

    /// Says whether the key should go to the text editor. If not, it is used to move around the
    /// form: for example, Up on the first line goes to the previous field.
    pub fn wants_key(&self, key: KeyEvent) -> bool {
        if matches!(key.code, KeyCode::Tab | KeyCode::BackTab) {
            return false;
        }
        // With Shift, Ctrl or Alt, a key selects, edits or moves within the text.
        if key.modifiers != KeyModifiers::NONE {
            return true;
        }

        match key.code {
            KeyCode::Enter => self.enter_adds_a_line(),
            KeyCode::Up => self.editor.has_row_above_cursor(),
            KeyCode::Down => self.editor.has_row_below_cursor(),
            // Until editing has begun, Left and Right change the step if the cursor cannot move
            // that way. The cursor starts at the end of the text, so it can move only left, and
            // only if there is text.
            KeyCode::Left => self.has_begun_editing || !self.editor.widget().is_empty(),
            KeyCode::Right => self.has_begun_editing,
            _ => true,
        }
    }

    /// Passes a key to the editor, updates the suggestions, and tracks where words end, so that
    /// undo reverts one word at a time.
    pub fn press(&mut self, key: KeyEvent) {
        let is_part_of_a_word = types_visible_character(key);
        // On arriving in a one-line field that holds `a`, typing `b` replaces the text. Typing `,b`
        // gives `a,b`, because a comma adds an item to a list.
        let begins_a_new_value = is_part_of_a_word && key.code != KeyCode::Char(',');
        if begins_a_new_value {
            self.make_room_if_first_input();
        } else {
            // A comma, an arrow or a deletion shows that the operator wants to edit the old text.
            self.switch_to_plain_insertion();
        }
        self.has_begun_editing = true;

        let has_changed_text = self.editor.press(key);
        if !has_changed_text {
            // The cursor may have left the word that was being typed.
            self.suggestions = None;
            self.undo_grouping.end_step_now();
            return;
        }

        self.has_unstored_text = true;
        self.suggestions = Suggestions::at_the_cursor(self.address, &self.editor);
        if is_part_of_a_word {
            self.undo_grouping.continue_word();
        } else {
            self.undo_grouping.end_step_after_this_edit();
        }
    }

    /// Inserts the text at the cursor, as an undo step of its own. As the first input in a field,
    /// it may instead replace the old value or go on a new line (see [`FirstInput`]).
    pub fn paste(&mut self, pasted: &str) {
        self.make_room_if_first_input();
        self.editor.paste(pasted);
        self.suggestions = None;
        self.has_begun_editing = true;
        self.has_unstored_text = true;
        self.undo_grouping.end_step_now();
    }

    /// Copies the editor's text into the session's document.
    ///
    /// Returns false if the text has grown too long for the editor, which must then be closed.
    pub fn store_in(&mut self, session: &mut Session) -> bool {
        if !self.has_unstored_text {
            return true;
        }
        self.has_unstored_text = false;

        let mut typed = self.editor.text();
        if self.is_script() {
            typed = text::with_final_newline(&typed);
        }

        self.undo_grouping.store(session, self.address, &typed);
        self.editor.line_mode.can_hold(&typed)
    }
}

/// Returns the path in `{ file = "…" }`, which a script field can hold in place of its text.
fn file_named_by(address: FieldAddress, text: &str) -> Option<String> {
    if address.kind() != FieldKind::Script || !text.starts_with('{') {
        return None;
    }
    let value: toml_edit::Value = text.trim_end().parse().ok()?;
    let file = value.as_inline_table()?.get("file")?;
    Some(file.as_str()?.to_owned())
}

/// Creates an editor of one or of several lines, as the field at `address` needs, with `text` in
/// it. Returns `None` if the text is too long for that editor.
fn editor_for(address: FieldAddress, text: &str) -> Option<Editor> {
    let line_mode = if address.kind().is_multiline() {
        LineMode::MultiLine
    } else {
        LineMode::OneLine
    };
    line_mode
        .can_hold(text)
        .then(|| Editor::new(text, line_mode))
}

fn is_script(address: FieldAddress) -> bool {
    matches!(address.kind(), FieldKind::Script | FieldKind::ScriptList)
}

/// Says whether the field is typed in a box with line numbers, in which Enter starts a new line.
pub fn has_numbered_lines(address: FieldAddress) -> bool {
    is_script(address)
        || matches!(
            address.kind(),
            FieldKind::Args | FieldKind::Env | FieldKind::ForeignConfig
        )
}

/// Returns the character that the key types. A key held with Ctrl or Alt types none.
pub fn typed_character(key: KeyEvent) -> Option<char> {
    let is_chord = !(key.modifiers - KeyModifiers::SHIFT).is_empty();
    if is_chord {
        return None;
    }
    key.code.as_char()
}

/// Says whether `key` types a character other than a space: a letter, a digit or punctuation.
pub fn types_visible_character(key: KeyEvent) -> bool {
    typed_character(key).is_some_and(|typed| typed != ' ')
}
