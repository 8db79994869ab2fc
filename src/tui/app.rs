//! The wizard's state.

mod findings;
mod focus;

use std::collections::BTreeSet;

use anyhow::Result;

use super::action::Action;
use super::dialog::{Dialog, Menu, Prompt, PromptTopic};
use super::editor::{Editor, Extent};
use super::form::{Form, FormRow, TARGETS};
use super::hits::Hits;
use super::keys::{KeyMode, KeysNow};
use super::preview::Preview;
use super::session::Session;
use super::settings::Settings;
use super::step::WizardStep;
use super::theme::Theme;
use super::typing::Typing;
use super::{menus, vocabulary};
use crate::finding;
use crate::preset::{Console, Document, FieldAddress, Key, Source};
use crate::syntax::secrets;
use crate::system::aws::AwsRequest;
use crate::system::files::FileReach;
use crate::system::home::Home;

pub struct App {
    pub home: Home,
    pub theme: Theme,
    pub settings: Settings,
    pub reach: FileReach,
    pub hits: Hits,
    /// The mouse button went down in the text that is being typed.
    pub is_dragging: bool,
    /// The `aws` CLI, while it is being waited for.
    pub request: Option<(AwsRequest, Awaited)>,
    /// While this is set, it is the whole screen.
    pub start: Option<Menu>,
    pub session: Session,
    pub form: Form,
    /// The steps that have been left behind, and so count as answered.
    pub passed: BTreeSet<WizardStep>,
    /// The last key led to this step, so the next of its kind leads on, even from a text field.
    pub is_browsing: bool,
    pub typing: Option<Typing>,
    /// The selection that was last cut or copied.
    pub copied_text: String,
    pub dialog: Option<Dialog>,
    pub preview: Preview,
    pub shows_preview_alone: bool,
    /// The result of the last action.
    pub message: Option<Notice>,
    /// Why no draft is being kept, for as long as that is so.
    pub draft_fault: Option<String>,
    pub terminal_task: Option<TerminalTask>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Notice {
    Done(String),
    /// Neither good news nor bad.
    Hint(String),
    Caution(String),
    Fault(String),
}

/// What the `aws` CLI was asked for.
pub enum Awaited {
    /// The names of the clusters, in this region or the default one.
    Names(Option<String>),
    Cluster,
}

/// What needs the terminal, and so is left to the event loop.
#[derive(Debug, PartialEq, Eq)]
pub enum TerminalTask {
    Copy(String),
    CopyText(String),
    ExternalEditor(FieldAddress),
    Quit(OnQuit),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnQuit {
    PrintExport,
    PrintNothing,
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
        let session = Session::new(begun(Document::blank()), &home);
        let mut app = Self {
            start: None,
            home,
            theme,
            settings,
            reach,
            hits: Hits::default(),
            is_dragging: false,
            request: None,
            form: Form::unlisted(WizardStep::Target),
            session,
            passed: BTreeSet::new(),
            is_browsing: false,
            typing: None,
            copied_text: String::new(),
            dialog: None,
            preview: Preview::default(),
            shows_preview_alone: false,
            message: None,
            draft_fault: None,
            terminal_task: None,
        };
        match document {
            Some(document) => app.open_file(document),
            None => app.show_start(),
        }
        if let Some(caution) = app.settings.caution.take() {
            app.tell(Notice::Caution(caution));
        }
        app
    }

    /// Opens the document, and offers a draft of it that was left unsaved. One that has no file
    /// yet, such as a built-in preset, is taken through the questions.
    pub fn open_file(&mut self, document: Document) {
        match document.origin.file.clone() {
            Some(file) => {
                self.open(document, |session| session);
                self.dialog = menus::resume(&self.home, &file).map(Dialog::Menu);
            }
            None => {
                self.open(begun(document), |session| session);
                self.passed.clear();
                self.go_to_step(WizardStep::Target);
            }
        }
    }

    /// Shows the document's review, with every step counted as answered.
    pub fn open(&mut self, mut document: Document, adapt: impl FnOnce(Session) -> Session) {
        self.stop_typing();
        self.keep_draft();
        document.origin.reach = self.reach;
        self.session = adapt(Session::new(document, &self.home));
        (self.start, self.preview, self.request) = Default::default();
        self.passed = WizardStep::ALL.iter().copied().collect();
        self.go_to_step(WizardStep::Review);
    }

    pub fn show(&mut self, menu: Menu) {
        self.dialog = Some(Dialog::Menu(menu));
    }

    pub fn ask(&mut self, topic: PromptTopic) {
        let export = self.session.export();
        let suggestion = match topic {
            // Files that the preset names are found from its own folder.
            PromptTopic::SaveAs if self.session.names_files() => {
                let folder = self.session.document().origin.folder();
                folder
                    .join(format!("{}.toml", export.preset.name))
                    .display()
                    .to_string()
            }
            PromptTopic::SaveAs => export.preset.name.clone(),
            PromptTopic::ExportFile => export.applying().file,
            PromptTopic::ClusterFile => "cluster.json".to_owned(),
            PromptTopic::ClusterName => export.preset.cluster.name.clone().unwrap_or_default(),
            PromptTopic::Open | PromptTopic::Find | PromptTopic::Line => String::new(),
        };
        self.dialog = Some(Dialog::Prompt(Box::new(Prompt {
            topic,
            editor: Editor::new("", Extent::OneLine),
            suggestion,
            nearby: (topic == PromptTopic::Open).then(menus::nearby),
            remark: (topic == PromptTopic::SaveAs && self.session.names_the_group()).then(|| {
                format!(
                    "Another name also renames the group `{}`.",
                    export.preset.group.name
                )
            }),
            fault: None,
        })));
    }

    pub fn show_start(&mut self) {
        self.stop_typing();
        self.start = Some(menus::start(
            &self.home,
            self.session.draft_path(),
            &self.settings.keys,
        ));
    }

    pub fn key_mode(&self) -> KeyMode {
        let takes_text = match &self.dialog {
            Some(Dialog::Menu(menu)) => menu.filter.is_some(),
            Some(Dialog::Prompt(_)) => true,
            None if self.start.is_some() => false,
            None => self.typing.is_some() || matches!(self.form.row(), FormRow::ContentFrom(_)),
        };
        if takes_text {
            KeyMode::Typing
        } else {
            KeyMode::Commands
        }
    }

    /// What to press for an action right now.
    pub fn key(&self, action: Action) -> String {
        self.keys_now().of(action)
    }

    /// Help, or the reason for a refusal, in the wizard's words.
    pub fn say(&self, message: impl Into<finding::Message>) -> String {
        vocabulary::say(&message.into(), self.keys_now())
    }

    pub fn keys_now(&self) -> KeysNow<'_> {
        KeysNow {
            keys: &self.settings.keys,
            mode: self.key_mode(),
        }
    }

    /// Brings everything that is derived up to date, ready for a frame.
    pub fn settle(&mut self) {
        if self
            .typing
            .as_ref()
            .is_some_and(|typing| typing.is_ahead_of_document)
        {
            self.session.defer_review();
        }
        self.pass_on_typing();
        if self.start.is_some() {
            return;
        }
        let cursor_line = self
            .typing
            .as_ref()
            .map_or(0, |typing| typing.editor.cursor().0);
        self.form.refresh(&self.session);
        let keys = KeysNow {
            keys: &self.settings.keys,
            mode: self.key_mode(),
        };
        self.preview
            .follow(&self.session, self.form.row(), cursor_line, keys);
    }

    pub fn keep_draft(&mut self) {
        let fault = self.session.keep_draft().err();
        self.draft_fault = fault.map(|error| describe_error(&error));
    }

    pub fn tell(&mut self, message: Notice) {
        self.message = Some(message);
    }

    pub fn report(&mut self, result: Result<String>) {
        self.tell(match result {
            Ok(text) => Notice::Done(text),
            Err(error) => Notice::Fault(describe_error(&error)),
        });
    }
}

/// With its causes. It may quote the operator's text, so secrets are masked.
pub fn describe_error(error: &anyhow::Error) -> String {
    secrets::mask(&format!("{error:#}"))
}

/// The first question starts on its first answer, and a failed stage will say where it failed. What
/// was imported keeps its bytes.
fn begun(mut document: Document) -> Document {
    let has_no_target = document.text(Key::To).is_empty();
    let is_built_in = Source::is_built_in(&document.origin.name);
    if has_no_target {
        document.set_text(Key::To, TARGETS[0].id());
    }
    if (has_no_target || is_built_in) && document.text(Key::Console).is_empty() {
        document.set_text(Key::Console, Console::Line.id());
    }
    document
}
