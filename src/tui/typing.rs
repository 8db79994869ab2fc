//! The focused field while it takes text, and which keys are its own.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::editor::{Editor, Extent};
use super::session::Session;
use crate::preset::{FieldAddress, FieldKind, Key};
use crate::syntax::text;

pub struct Typing {
    pub place: FieldAddress,
    pub editor: Editor,
    /// The operator has typed here or moved the cursor. Until then, Enter and Tab pass through.
    pub is_touched: bool,
    /// The editor holds text that is not in the document yet.
    pub is_ahead_of_document: bool,
    /// Letters join the last step of undo, until a word ends.
    is_mid_word: bool,
    joins_last_step: bool,
}

/// How the focus came to a field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    /// On the way through the step. A script gets a new line for what is typed next.
    Passing,
    /// By an arrow, a click or a finding. The cursor is at the end of the text.
    ToEdit,
}

impl Typing {
    /// None if the text is too long for the editor.
    pub fn new(place: FieldAddress, text: &str, arrival: Arrival) -> Option<Self> {
        let extent = if place.kind().is_multiline() {
            Extent::Lines
        } else {
            Extent::OneLine
        };
        let mut text = text.strip_suffix('\n').unwrap_or(text).to_owned();
        let names_a_file = place.kind() == FieldKind::Script && text.starts_with("{ file");
        let is_touched = arrival == Arrival::ToEdit && !text.is_empty();
        if is_script(place) && !is_touched && !text.is_empty() && !names_a_file {
            text.push('\n');
        }
        let mut editor = extent.can_hold(&text).then(|| Editor::new(&text, extent))?;
        // Typing a path then takes the place of the old one.
        if names_a_file && place == Key::Certificates.into() {
            editor.select_all();
        }
        Some(Self {
            place,
            editor,
            is_touched: is_touched && !names_a_file,
            is_ahead_of_document: false,
            is_mid_word: false,
            joins_last_step: false,
        })
    }

    pub fn is_script(&self) -> bool {
        is_script(self.place)
    }

    /// Whether the text is the path of a file on this machine.
    pub fn is_path(&self) -> bool {
        matches!(self.place, FieldAddress::Attribute(_, field) if field.path == "file")
            || self.names_certificates()
    }

    /// The private CA takes a path in place of the PEM, which starts with a dash.
    pub fn names_certificates(&self) -> bool {
        self.place == Key::Certificates.into()
            && matches!(self.editor.lines(), [line] if !line.starts_with(['-', '{']))
    }

    pub fn replace(&mut self, text: &str) {
        self.editor = Editor::new("", self.editor.extent);
        self.paste(text);
    }

    fn is_being_written(&self) -> bool {
        self.is_touched && !self.editor.widget().is_empty() && !self.is_path()
    }

    /// Whether Enter starts a line, and does not go on.
    pub fn takes_enter(&self) -> bool {
        let (lines, (line, _)) = (self.editor.lines(), self.editor.cursor());
        let is_on_a_spare_line = line + 1 == lines.len() && lines[line].is_empty();
        match self.place.kind() {
            _ if !self.is_being_written() => false,
            FieldKind::Script | FieldKind::Parts => true,
            FieldKind::Args | FieldKind::Env | FieldKind::Table => !is_on_a_spare_line,
            _ => false,
        }
    }

    /// Whether a key that would otherwise move the focus has work to do in the text.
    pub fn takes(&self, key: KeyEvent) -> bool {
        match key.code {
            KeyCode::BackTab => false,
            KeyCode::Tab => self.is_script() && self.is_being_written(),
            _ if key.modifiers != KeyModifiers::NONE => true,
            KeyCode::Enter => self.takes_enter(),
            KeyCode::Up => !self.editor.is_at_edge(-1),
            KeyCode::Down => !self.editor.is_at_edge(1),
            KeyCode::Left => self.is_touched || !self.editor.widget().is_empty(),
            KeyCode::Right => self.is_touched,
            _ => true,
        }
    }

    pub fn press(&mut self, key: KeyEvent) {
        let changed = self.editor.press(key);
        let is_letter = key.code.as_char().is_some_and(|letter| letter != ' ')
            && (key.modifiers - KeyModifiers::SHIFT).is_empty();
        self.is_touched = true;
        self.is_ahead_of_document |= changed;
        self.is_mid_word = changed && is_letter;
        self.joins_last_step &= changed;
    }

    /// A paste is one step of undo.
    pub fn paste(&mut self, pasted: &str) {
        self.editor.paste(pasted);
        (self.is_touched, self.is_ahead_of_document) = (true, true);
        (self.is_mid_word, self.joins_last_step) = (false, false);
    }

    /// Puts the text into the document. Returns whether the editor can go on with it.
    pub fn pass_on(&mut self, session: &mut Session) -> bool {
        if !std::mem::take(&mut self.is_ahead_of_document) {
            return true;
        }
        let typed = self.editor.text();
        let typed = if self.is_script() {
            text::with_final_newline(&typed)
        } else {
            typed
        };
        if self.joins_last_step {
            session.amend(self.place, &typed);
        } else {
            session.set(self.place, &typed);
        }
        self.joins_last_step = self.is_mid_word;
        self.editor.extent.can_hold(&typed)
    }
}

fn is_script(place: FieldAddress) -> bool {
    matches!(place.kind(), FieldKind::Script | FieldKind::Parts)
}
