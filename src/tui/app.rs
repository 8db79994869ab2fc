//! The wizard's state.

use std::cell::Cell;

use anyhow::Result;

use super::dialog::{Dialog, Menu};
use super::editor::Editor;
use super::preview::Preview;
use super::session::Session;
use super::step::{Row, Step};
use super::theme::Theme;
use super::{draft, menus, probe};
use crate::preset::{Document, Key, Kind};
use crate::syntax::{shell, text};
use crate::system::home::Home;

pub struct App {
    pub home: Home,
    pub theme: Theme,
    pub allow_outside: bool,
    /// While this is set, it is the whole screen.
    pub start: Option<Menu>,
    pub session: Session,
    pub step: Step,
    pub rows: Vec<Row>,
    pub focus: usize,
    /// The first row that the form shows, which the view keeps so that the focus is in sight.
    pub first_row: Cell<usize>,
    /// For each row, why it cannot be used here.
    pub obstacles: Vec<Option<String>>,
    probed: Option<(Step, u64)>,
    pub typing: Option<Typing>,
    pub dialog: Option<Dialog>,
    pub preview: Preview,
    pub shows_preview_alone: bool,
    /// The result of the last action.
    pub message: Option<Result<String, String>>,
    pub effect: Option<Effect>,
}

/// The focused field, while it is being edited.
pub struct Typing {
    pub key: Key,
    pub editor: Editor,
    /// The document has not been told yet.
    pub is_ahead: bool,
    /// Letters join the last step of undo, until a word ends.
    pub is_mid_word: bool,
    pub joins_last_step: bool,
}

/// What needs the terminal, and so is left to the event loop.
#[derive(Debug, PartialEq, Eq)]
pub enum Effect {
    Copy(String),
    ExternalEditor(Key),
    Quit { print: bool },
}

/// What to tell the operator once the terminal is theirs again.
pub struct Farewell {
    pub export: Option<String>,
    /// Set if something is unsaved. An error comes with the text that could not be kept.
    pub draft: Option<Result<(), (anyhow::Error, String)>>,
    /// The command line that repeats the export.
    pub command: Option<String>,
}

impl App {
    /// Without a document it begins at the start screen.
    pub fn new(home: Home, theme: Theme, document: Option<Document>, allow_outside: bool) -> Self {
        let session = Session::new(Document::blank(), draft::new_path(&home));
        let mut app = Self {
            start: Some(menus::start(&home, session.draft_path())),
            home,
            theme,
            allow_outside,
            session,
            step: Step::Os,
            rows: Step::Os.rows(),
            focus: 0,
            first_row: Cell::new(0),
            obstacles: Vec::new(),
            probed: None,
            typing: None,
            dialog: None,
            preview: Preview::default(),
            shows_preview_alone: false,
            message: None,
            effect: None,
        };
        document.into_iter().for_each(|document| app.open(document, |session| session));
        app
    }

    pub fn open(&mut self, mut document: Document, adapt: fn(Session) -> Session) {
        self.keep_draft();
        document.origin.allow_outside = self.allow_outside;
        self.session = adapt(Session::new(document, draft::new_path(&self.home)));
        (self.start, self.probed, self.preview) = (None, None, Preview::default());
        self.go_to_step(Step::Os);
    }

    pub fn row(&self) -> Row {
        self.rows.get(self.focus).copied().unwrap_or(Row::Heading(""))
    }

    /// Whether a choice is the one in force, be it by default.
    pub fn is_chosen(&self, row: Row) -> bool {
        let preset = &self.session.export().preset;
        matches!(row, Row::Choice(_, choice) if [preset.os.id(), preset.mode.id(), preset.export.to.id()].contains(&choice.id))
    }

    pub fn go_to_step(&mut self, step: Step) {
        self.stop_typing();
        (self.step, self.rows, self.shows_preview_alone) = (step, step.rows(), false);
        self.focus = self.rows.iter().position(|row| self.is_chosen(*row)).unwrap_or(0);
        self.first_row.set(0);
    }

    pub fn go_to_field(&mut self, key: Key) {
        if let Some((step, row)) = Step::holding(key) {
            self.go_to_step(step);
            if matches!(self.rows[row], Row::Field(_)) {
                self.focus = row;
            }
        }
    }

    pub fn start_typing(&mut self) {
        if let (None, Some(key)) = (&self.typing, self.row().typed_key()) {
            let text = self.session.document().text(key);
            let editor =
                Editor::new(text.strip_suffix('\n').unwrap_or(&text), key.kind().is_multiline());
            self.typing = Some(Typing {
                key,
                editor,
                is_ahead: false,
                is_mid_word: false,
                joins_last_step: false,
            });
            self.shows_preview_alone = false;
        }
    }

    pub fn stop_typing(&mut self) {
        self.commit();
        self.typing = None;
    }

    /// Passes what has been typed on to the document.
    pub fn commit(&mut self) {
        let Some(typing) = self.typing.as_mut().filter(|typing| typing.is_ahead) else { return };
        let is_script = matches!(typing.key.kind(), Kind::Script | Kind::Parts);
        let typed = if is_script {
            text::with_final_newline(&typing.editor.text())
        } else {
            typing.editor.text()
        };
        if typing.joins_last_step {
            self.session.amend(typing.key, &typed);
        } else {
            self.session.set(typing.key, &typed);
        }
        (typing.is_ahead, typing.joins_last_step) = (false, typing.is_mid_word);
    }

    /// Brings everything that is derived up to date, ready for a frame.
    pub fn settle(&mut self) {
        self.commit();
        if self.start.is_some() {
            return;
        }
        let cursor_line = self.typing.as_ref().map_or(0, |typing| typing.editor.cursor().0);
        self.preview.follow(&self.session, self.row().key(), cursor_line);
        // Probing exports many times, so it waits for the end of the typing.
        let subject = Some((self.step, self.session.revision));
        if self.probed != subject
            && (self.typing.is_none() || self.probed.is_none_or(|(step, _)| step != self.step))
        {
            let (document, known) = (self.session.document(), &self.session.export().findings);
            self.obstacles =
                self.rows.iter().map(|row| probe::of_row(document, known, *row)).collect();
            self.probed = subject;
        }
    }

    pub fn keep_draft(&mut self) {
        if let Err(error) = self.session.keep_draft() {
            self.message.get_or_insert(Err(format!("No draft is being kept: {error:#}")));
        }
    }

    pub fn report(&mut self, result: Result<String>) {
        self.message = Some(result.map_err(|error| format!("{error:#}")));
    }

    pub fn farewell(mut self, print: bool) -> Farewell {
        self.commit();
        let kept =
            self.session.keep_draft().map_err(|error| (error, self.session.document().to_string()));
        let (export, is_unsaved) = (self.session.export(), self.session.is_unsaved());
        let file = self
            .session
            .document()
            .origin
            .file
            .as_ref()
            .filter(|_| !is_unsaved && !export.has_errors());
        let command = file.map(|file| {
            let is_on_the_shelf = file.parent() == Some(self.home.presets().folder());
            let preset = if is_on_the_shelf {
                export.preset.name.clone()
            } else {
                file.display().to_string()
            };
            format!("nodesmith export {} --to {}", shell::quote(&preset), export.target())
        });
        Farewell {
            export: print.then(|| export.text.clone()),
            draft: is_unsaved.then_some(kept),
            command,
        }
    }
}
