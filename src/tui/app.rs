//! The wizard's state.

use std::cell::Cell;

use anyhow::Result;

use super::action::Action;
use super::dialog::{Dialog, Menu, Prompt, PromptTopic};
use super::editor::{Editor, Extent};
use super::hits::Hits;
use super::keys::KeyMode;
use super::preview::Preview;
use super::session::Session;
use super::settings::Settings;
use super::step::{Row, WizardStep};
use super::theme::Theme;
use super::{draft, menus, probe};
use crate::finding::{Finding, KeyPath};
use crate::preset::{Document, Entry, FieldKind, Place};
use crate::syntax::{secrets, shell, text};
use crate::system::aws::Request;
use crate::system::home::Home;

pub struct App {
    pub home: Home,
    pub theme: Theme,
    pub settings: Settings,
    pub allow_outside: bool,
    pub hits: Hits,
    /// The mouse button went down in the text that is being typed.
    pub is_dragging: bool,
    /// The `aws` CLI, while it is being waited for.
    pub request: Option<Request>,
    /// While this is set, it is the whole screen.
    pub start: Option<Menu>,
    pub session: Session,
    pub step: WizardStep,
    /// The recipe or element whose form stands in place of the Set-up list.
    pub opened: Option<Entry>,
    pub rows: Vec<Row>,
    pub focus: usize,
    /// The first row that the form shows, which the view keeps so that the focus is in sight.
    pub first_row: Cell<usize>,
    /// For each row, why it cannot be used here.
    pub obstacles: Vec<Option<String>>,
    probed: Option<(Vec<Row>, u64)>,
    /// The revision that bash last checked, and its findings.
    pub syntax: (Option<u64>, Vec<Finding>),
    pub typing: Option<Typing>,
    /// The selection that was last cut or copied.
    pub copied_text: String,
    pub dialog: Option<Dialog>,
    pub preview: Preview,
    pub shows_preview_alone: bool,
    /// The result of the last action.
    pub message: Option<Result<String, String>>,
    /// Why no draft is being kept, for as long as that is so.
    pub draft_fault: Option<String>,
    pub terminal_task: Option<TerminalTask>,
}

/// The focused field, while it is being edited.
pub struct Typing {
    pub place: Place,
    pub editor: Editor,
    /// The editor holds text that is not in the document yet.
    pub is_ahead_of_document: bool,
    /// Letters join the last step of undo, until a word ends.
    pub is_mid_word: bool,
    pub joins_last_step: bool,
}

/// What needs the terminal, and so is left to the event loop.
#[derive(Debug, PartialEq, Eq)]
pub enum TerminalTask {
    Copy(String),
    CopyText(String),
    ExternalEditor(Place),
    Quit(OnQuit),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnQuit {
    PrintExport,
    PrintNothing,
}

/// Which files a preset may name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileReach {
    Repository,
    Anywhere,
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
    /// Without a document the wizard begins at the start screen.
    pub fn new(
        home: Home,
        theme: Theme,
        settings: Settings,
        document: Option<Document>,
        reach: FileReach,
    ) -> Self {
        let session = Session::new(Document::blank(), draft::new_path(&home));
        let mut app = Self {
            start: Some(menus::start(&home, session.draft_path(), &settings.keys)),
            home,
            theme,
            settings,
            allow_outside: reach == FileReach::Anywhere,
            hits: Hits::default(),
            is_dragging: false,
            request: None,
            session,
            step: WizardStep::Os,
            opened: None,
            rows: Vec::new(),
            focus: 0,
            first_row: Cell::new(0),
            obstacles: Vec::new(),
            probed: None,
            syntax: Default::default(),
            typing: None,
            copied_text: String::new(),
            dialog: None,
            preview: Preview::default(),
            shows_preview_alone: false,
            message: None,
            draft_fault: None,
            terminal_task: None,
        };
        app.go_to_step(WizardStep::Os);
        if let Some(document) = document {
            app.open_file(document);
        }
        app
    }

    /// Opens the document, and offers a draft of it that was left unsaved.
    pub fn open_file(&mut self, document: Document) {
        self.open(document, |session| session);
        let file = self.session.document().origin.file.as_deref();
        self.dialog = file.and_then(|file| menus::resume(&self.home, file)).map(Dialog::Menu);
    }

    pub fn open(&mut self, mut document: Document, adapt: impl FnOnce(Session) -> Session) {
        self.keep_draft();
        document.origin.allow_outside = self.allow_outside;
        self.session = adapt(Session::new(document, draft::new_path(&self.home)));
        (self.start, self.probed, self.preview, self.syntax, self.request) = Default::default();
        self.go_to_step(WizardStep::Os);
    }

    pub fn show(&mut self, menu: Menu) {
        self.dialog = Some(Dialog::Menu(menu));
    }

    pub fn ask(&mut self, topic: PromptTopic) {
        let export = self.session.export();
        let suggestion = match topic {
            PromptTopic::SaveAs => export.preset.name.clone(),
            PromptTopic::ExportFile => {
                format!("{}.{}", export.preset.group.name, export.target().extension())
            }
            PromptTopic::ClusterFile => "cluster.json".to_owned(),
            PromptTopic::ClusterName => export.preset.cluster.name.clone().unwrap_or_default(),
            PromptTopic::Open | PromptTopic::Find | PromptTopic::Line => String::new(),
        };
        self.dialog = Some(Dialog::Prompt(Box::new(Prompt {
            topic,
            editor: Editor::new("", Extent::OneLine),
            suggestion,
            fault: None,
        })));
    }

    pub fn show_start(&mut self) {
        self.start = Some(menus::start(&self.home, self.session.draft_path(), &self.settings.keys));
    }

    /// The key to show for an action, outside a text field.
    pub fn key(&self, action: Action) -> &str {
        self.settings.keys.of(action, KeyMode::Commands)
    }

    pub fn row(&self) -> Row {
        self.rows.get(self.focus).copied().unwrap_or(Row::Heading(""))
    }

    /// Whether a choice is the one in force, whether it was set or is the default.
    pub fn is_chosen(&self, row: Row) -> bool {
        let preset = &self.session.export().preset;
        let in_force = [preset.os.id(), preset.mode.id(), preset.export.to.id()];
        matches!(row, Row::Choice(_, choice) if in_force.contains(&choice.id))
    }

    pub fn go_to_step(&mut self, step: WizardStep) {
        self.stop_typing();
        (self.step, self.opened, self.shows_preview_alone) = (step, None, false);
        self.list_rows();
        self.focus = self.rows.iter().position(|row| self.is_chosen(*row)).unwrap_or(0);
        self.first_row.set(0);
    }

    /// Shows the value at `path`, in the form of its recipe or element if it has one.
    pub fn go_to(&mut self, path: &KeyPath) {
        let Some(step) = WizardStep::holding(path) else { return };
        self.go_to_step(step);
        self.opened = Entry::holding(path);
        self.list_rows();
        let holds = |row: &Row| matches!(row, Row::Field(place) if path.starts_with(&place.path()));
        self.focus = self.rows.iter().position(holds).unwrap_or(self.focus);
    }

    pub fn show_in_list(&mut self, entry: Entry) {
        self.go_to_step(WizardStep::Setup);
        self.focus = self.rows.iter().position(|row| *row == Row::Entry(entry)).unwrap_or(0);
    }

    /// The Set-up step's rows change with the document.
    pub fn list_rows(&mut self) {
        let document = self.session.document();
        self.opened = self.opened.filter(|entry| {
            matches!(entry, Entry::Recipe(_)) || document.get(&entry.path()).is_some()
        });
        self.rows = match self.opened {
            Some(entry) => entry.places().into_iter().map(Row::Field).collect(),
            None => self.step.rows(document),
        };
        self.focus = self.focus.min(self.rows.len() - 1);
    }

    pub fn start_typing(&mut self) {
        if let (None, Some(place)) = (&self.typing, self.row().typed_place()) {
            let text = self.session.document().text(place);
            let text = text.strip_suffix('\n').unwrap_or(&text);
            let extent = if place.kind().is_multiline() { Extent::Lines } else { Extent::OneLine };
            if !extent.can_hold(text) {
                let key = self.key(Action::ExternalEditor);
                let text =
                    format!("This text is too long to edit here: {key} opens it in $EDITOR.");
                self.message = Some(Err(text));
                return;
            }
            self.typing = Some(Typing {
                place,
                editor: Editor::new(text, extent),
                is_ahead_of_document: false,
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

    /// Makes the document and its findings current, as any action needs them.
    pub fn commit(&mut self) {
        self.session.resume_review();
        self.pass_on_typing();
    }

    fn pass_on_typing(&mut self) {
        let Some(typing) = self.typing.as_mut().filter(|typing| typing.is_ahead_of_document) else {
            return;
        };
        let is_script = matches!(typing.place.kind(), FieldKind::Script | FieldKind::Parts);
        let typed = if is_script {
            text::with_final_newline(&typing.editor.text())
        } else {
            typing.editor.text()
        };
        if typing.joins_last_step {
            self.session.amend(typing.place, &typed);
        } else {
            self.session.set(typing.place, &typed);
        }
        (typing.is_ahead_of_document, typing.joins_last_step) = (false, typing.is_mid_word);
        if !typing.editor.extent.can_hold(&typed) {
            self.typing = None;
        }
    }

    /// Brings everything that is derived up to date, ready for a frame.
    pub fn settle(&mut self) {
        if self.typing.as_ref().is_some_and(|typing| typing.is_ahead_of_document) {
            self.session.defer_review_if_slow();
        }
        self.pass_on_typing();
        if self.start.is_some() {
            return;
        }
        let cursor_line = self.typing.as_ref().map_or(0, |typing| typing.editor.cursor().0);
        self.list_rows();
        self.preview.follow(&self.session, self.row(), cursor_line);
        // Probing exports many times, so it waits for the end of the typing.
        let is_stale = |(rows, revision): &(Vec<Row>, u64)| {
            *rows != self.rows || (*revision != self.session.revision && self.typing.is_none())
        };
        if self.probed.as_ref().is_none_or(is_stale) {
            let (document, known) = (self.session.document(), &self.session.export().findings);
            self.obstacles =
                self.rows.iter().map(|row| probe::of_row(document, known, *row)).collect();
            self.probed = Some((self.rows.clone(), self.session.revision));
        }
    }

    /// Whether bash has yet to see the scripts as they are now.
    pub fn awaits_syntax_check(&self) -> bool {
        self.start.is_none() && self.syntax.0 != Some(self.session.revision)
    }

    /// Starts a process for each script, so it waits for a pause in the typing.
    pub fn check_syntax(&mut self) {
        self.session.resume_review();
        self.syntax = (Some(self.session.revision), self.session.syntax_findings());
    }

    /// The export's findings, and bash's if they are current. The worst come first.
    pub fn findings(&self) -> Vec<&Finding> {
        let current = self.syntax.1.iter().filter(|_| self.syntax.0 == Some(self.session.revision));
        let mut all: Vec<_> = current.chain(&self.session.export().findings).collect();
        all.sort_by_key(|finding| finding.severity);
        all
    }

    pub fn keep_draft(&mut self) {
        let fault = self.session.keep_draft().err();
        self.draft_fault = fault.map(|error| secrets::mask(&format!("{error:#}")));
    }

    pub fn report(&mut self, result: Result<String>) {
        self.message = Some(result.map_err(|error| secrets::mask(&format!("{error:#}"))));
    }

    pub fn farewell(mut self, on_quit: OnQuit) -> Farewell {
        self.commit();
        let kept =
            self.session.keep_draft().map_err(|error| (error, self.session.text().to_owned()));
        let (export, is_unsaved) = (self.session.export(), self.session.is_unsaved());
        let file = self
            .session
            .document()
            .origin
            .file
            .as_ref()
            .filter(|_| !is_unsaved && !export.has_errors());
        let command = file.map(|file| {
            let is_among_saved_presets = file.parent() == Some(self.home.presets().folder());
            let preset = if is_among_saved_presets {
                export.preset.name.clone()
            } else {
                file.display().to_string()
            };
            format!("nodesmith export {} --to {}", shell::quote(&preset), export.target())
        });
        Farewell {
            export: (on_quit == OnQuit::PrintExport).then(|| export.text.clone()),
            draft: is_unsaved.then_some(kept),
            command,
        }
    }
}
