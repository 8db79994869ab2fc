//! The wizard's state.
//!
//! [`App`] holds everything that a frame shows. This file opens presets, dialogs and notices.
//! `focus` moves the focus, and opens and closes the editor of a text field. `findings` decides
//! which findings it is time to show.

mod findings;
mod focus;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;

use super::action::{Action, Screen};
use super::dialog::{Dialog, Menu, Prompt, PromptTopic};
use super::editor::{Editor, LineMode};
use super::form::{Form, TARGETS};
use super::hits::ClickMap;
use super::home_screen::HomeScreen;
use super::keys::{KeyMapInMode, KeyMode};
use super::page::{Page, PageLine};
use super::pending_write::PendingWrite;
use super::preview::Preview;
use super::session::Session;
use super::settings::Settings;
use super::step::WizardStep;
use super::theme::Theme;
use super::typing::OpenFieldEditor;
use super::{menus, vocabulary};
use crate::eks::Target;
use crate::finding;
use crate::preset::{Console, Document, FieldAddress, Key, PresetSource};
use crate::repository;
use crate::syntax::secrets;
use crate::syntax::unknown;
use crate::system::aws::AwsRequest;
use crate::system::files::FileReach;
use crate::system::home::Home;

/// The operator is flipping through the steps. Another key of the same kind changes the step again,
/// even if a text field has the focus.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StepBrowsing {
    ByDigits,
    ByArrows,
}

pub struct App {
    pub home: Home,
    pub theme: Theme,
    /// While the menu of themes shows each one in turn, this is the theme to go back to.
    pub theme_before_the_menu: Option<Theme>,
    pub settings: Settings,
    pub file_reach: FileReach,
    /// The last frame recorded here what a click at each position would hit.
    pub click_map: ClickMap,
    /// The mouse button went down in the text that is being typed.
    pub is_dragging: bool,
    /// This is the `aws` command that is running, if there is one.
    pub aws_request: Option<PendingAwsRequest>,
    pub screen: Screen,
    pub home_screen: HomeScreen,
    /// While this is set, it covers the screen.
    pub pending_write: Option<PendingWrite>,
    pub session: Session,
    pub form: Form,
    /// The operator has left these steps behind, so they count as answered.
    pub passed_steps: BTreeSet<WizardStep>,
    pub step_browsing: Option<StepBrowsing>,
    /// The last action was Esc in a preset with unsaved changes, so another Esc leaves the wizard.
    pub awaits_second_escape: bool,
    pub field_editor: Option<OpenFieldEditor>,
    /// This is the text that was last cut or copied in the wizard.
    pub copied_text: String,
    pub dialog: Option<Dialog>,
    pub preview: Preview,
    pub shows_preview_alone: bool,
    /// This notice gives the result of the last action, until the next key.
    pub notice: Option<Notice>,
    /// This says why the draft cannot be written, for as long as it cannot.
    pub draft_fault: Option<String>,
    pub terminal_task: Option<TerminalTask>,
}

/// A line that tells the operator how an action went.
#[derive(Debug, PartialEq, Eq)]
pub enum Notice {
    Done(String),
    /// A hint is neither good news nor bad.
    Hint(String),
    Caution(String),
    Fault(String),
}

/// What the `aws` CLI was asked for.
pub enum AwsQuestion {
    /// It was asked for the names of the clusters in this region, or in its default region.
    ListClusters(Option<String>),
    /// It was asked to describe one cluster.
    DescribeCluster,
}

/// An `aws` command that is running, with what it was asked for.
pub struct PendingAwsRequest {
    pub request: AwsRequest,
    pub question: AwsQuestion,
}

/// Work that needs the terminal, and so is left to the event loop.
#[derive(Debug, PartialEq, Eq)]
pub enum TerminalTask {
    CopyExport(String),
    CopyText(String),
    EditFieldExternally(FieldAddress),
    /// `$EDITOR` opens this file, perhaps at a line. Lines are counted from 1.
    EditFile(PathBuf, Option<usize>),
    Quit(OnQuit),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnQuit {
    PrintExport,
    PrintNothing,
}

impl App {
    /// Creates a wizard that edits `document`. Without one, it begins at the home screen of
    /// `folder`.
    pub fn new(
        home: Home,
        theme: Theme,
        settings: Settings,
        folder: PathBuf,
        document: Option<Document>,
        file_reach: FileReach,
    ) -> Self {
        let session = Session::new(
            with_wizard_defaults(Document::with_required_fields()),
            &home,
        );
        let mut app = Self {
            screen: Screen::Home,
            home_screen: HomeScreen::new(folder),
            pending_write: None,
            home,
            theme,
            theme_before_the_menu: None,
            settings,
            file_reach,
            click_map: ClickMap::default(),
            is_dragging: false,
            aws_request: None,
            form: Form::without_rows(WizardStep::Target),
            session,
            passed_steps: BTreeSet::new(),
            step_browsing: None,
            awaits_second_escape: false,
            field_editor: None,
            copied_text: String::new(),
            dialog: None,
            preview: Preview::default(),
            shows_preview_alone: false,
            notice: None,
            draft_fault: None,
            terminal_task: None,
        };

        match document {
            Some(document) => app.open_preset(document),
            None => app.show_home(),
        }
        if let Some(caution) = app.settings.caution.take() {
            app.show_notice(Notice::Caution(caution));
        }
        app
    }

    /// Returns what the running `aws` command was asked for, if one is running.
    pub fn aws_question(&self) -> Option<&AwsQuestion> {
        self.aws_request.as_ref().map(|pending| &pending.question)
    }

    /// Opens a preset for editing.
    ///
    /// A saved preset opens at the Review step. If a draft with unsaved changes to it exists, a
    /// menu offers to resume that draft. A preset that has no file yet, such as a built-in one,
    /// opens at the first question.
    pub fn open_preset(&mut self, document: Document) {
        match document.origin.file.clone() {
            Some(file) => {
                self.open_at_review(document, |session| session);
                let offer_if_a_draft_exists = menus::resume_draft_menu(&self.home, &file);
                self.dialog = offer_if_a_draft_exists.map(Dialog::Menu);
            }
            None => {
                // The session starts as usual, and is then rewound to the first step.
                self.open_at_review(with_wizard_defaults(document), |session| session);
                self.passed_steps.clear();
                self.go_to_step(WizardStep::Target);
            }
        }
    }

    /// Replaces the open preset with `document` and shows the Review step, with every step marked
    /// as answered.
    ///
    /// `adapt_session` records in the new session where the document came from, as
    /// [`Session::marked_as_imported`] and [`Session::marked_as_resumed`] do. A preset that is
    /// simply opened needs no such record, so its caller passes `|session| session`.
    pub fn open_at_review(
        &mut self,
        mut document: Document,
        adapt_session: impl FnOnce(Session) -> Session,
    ) {
        // The preset that is open now keeps its unsaved work as a draft.
        self.stop_typing();
        self.update_draft();

        // The reach says whether the preset may name files outside its repository
        // (`--allow-outside`).
        document.origin.reach = self.file_reach;
        self.session = adapt_session(Session::new(document, &self.home));

        // A saved preset that writes no file of its own may be a base, which exists only for others
        // to extend. If it turns out to be one, the session treats it as a base from here on.
        let opened = self.session.document();
        let may_be_a_base = !opened.has_own_destination() && opened.origin.file.is_some();
        if may_be_a_base {
            let dependents = self.presets_that_extend_this_one();
            self.session.detect_base_role(dependents);
        }

        self.show_wizard();
        self.preview = Preview::default();
        self.aws_request = None;
        self.passed_steps = WizardStep::ALL.iter().copied().collect();
        self.go_to_step(WizardStep::Review);
    }

    /// Returns the presets that extend the open one, directly or not. It is empty if they cannot be
    /// searched for.
    pub fn presets_that_extend_this_one(&self) -> Vec<Document> {
        let Some(file) = &self.session.document().origin.file else {
            return Vec::new();
        };
        repository::presets_that_extend(file, &self.home_screen.folder, self.file_reach)
            .unwrap_or_default()
    }

    pub fn show_page(&mut self, title: &str, lines: Vec<PageLine>) {
        self.dialog = Some(Dialog::Page(Page::new(title, lines)));
    }

    pub fn show_menu(&mut self, menu: Menu) {
        self.dialog = Some(Dialog::Menu(menu));
    }

    /// Opens a prompt for one line of text. The Open prompt also lists nearby files, and "Save as"
    /// warns of what else saving would change.
    pub fn open_prompt(&mut self, topic: PromptTopic) {
        let mut prompt = Prompt {
            topic,
            editor: Editor::new("", LineMode::OneLine),
            suggestion: self.suggested_answer(topic),
            nearby_files: None,
            remark: None,
            fault: None,
        };

        if topic == PromptTopic::Open {
            prompt.nearby_files = Some(menus::nearby_files());
        }
        if topic == PromptTopic::SaveAs {
            prompt.remark = self.side_effect_of_saving_as();
        }
        self.dialog = Some(Dialog::Prompt(Box::new(prompt)));
    }

    /// Returns a warning about what else "Save as" would change, if anything. The prompt has room
    /// for one warning, so only the first that applies is returned.
    fn side_effect_of_saving_as(&self) -> Option<String> {
        if let Some(file) = self.session.file_exported_to() {
            return Some(format!(
                "If you type a file path, the saved preset will update {} from now on.",
                file.display()
            ));
        }
        if self.session.is_group_named_after_preset() {
            let group_name = &self.session.export().preset.group.name;
            return Some(format!(
                "Saving under another name also renames the node group `{group_name}`."
            ));
        }
        None
    }

    /// Returns the name to suggest for saving. A preset that has no file yet is called after its
    /// node group, if the operator has named that group. Any other preset keeps its name.
    fn name_for_the_preset(&self) -> &str {
        let preset = &self.session.export().preset;
        let is_new = self.session.document().origin.file.is_none();
        if is_new
            && !self
                .session
                .document()
                .field_text(Key::GroupName)
                .is_empty()
        {
            &preset.group.name
        } else {
            &preset.name
        }
    }

    /// Returns the default answer of a prompt, which is used if the operator types nothing.
    fn suggested_answer(&self, topic: PromptTopic) -> String {
        let export = self.session.export();
        match topic {
            PromptTopic::SaveAs => self.suggested_place_to_save(),
            PromptTopic::ExportFile => export.apply_instructions().file,
            PromptTopic::ClusterFile => "cluster.json".to_owned(),
            PromptTopic::ClusterName => match &export.preset.cluster.name {
                Some(name) if !unknown::has_placeholder(name) => name.clone(),
                // The name is not set, or is an expression whose value only Terraform knows.
                _ => String::new(),
            },
            PromptTopic::Open
            | PromptTopic::DiagnoseLog
            | PromptTopic::Find
            | PromptTopic::FindInPreview
            | PromptTopic::GoToLine => String::new(),
        }
    }

    /// Returns the default answer of the "Save as" prompt. That is a path if the preset belongs
    /// beside other files, and otherwise a bare name, which saves it with the operator's presets.
    fn suggested_place_to_save(&self) -> String {
        let file_name = format!("{}.toml", self.session.export().preset.name);

        let path = if let Some(group) = self.session.group_in_place() {
            // Beside the group's file, the team's `sync` finds the preset.
            group.path().with_file_name(file_name)
        } else if let Some(export_file) = self.session.file_exported_to() {
            // A new preset goes beside the file that it was exported to, which it will then update.
            export_file.with_file_name(format!("{}.toml", self.name_for_the_preset()))
        } else if self.session.depends_on_its_folder() {
            // The preset refers to files by relative paths, so it stays in its folder.
            self.session.document().origin.folder().join(file_name)
        } else {
            return self.name_for_the_preset().to_owned();
        };
        path.display().to_string()
    }

    /// Shows the home screen, and searches its folder anew. The selection goes to what is open in
    /// the wizard.
    pub fn show_home(&mut self) {
        self.stop_typing();
        self.screen = Screen::Home;
        self.awaits_second_escape = false;
        self.refresh_home();

        if self.session.is_unsaved() {
            self.home_screen.select_open_work();
        } else if let Some(file) = &self.session.document().origin.file {
            self.home_screen.select_preset(file);
        }
    }

    /// Starts to bring the rows of the home screen up to date with the files.
    pub fn refresh_home(&mut self) {
        self.home_screen
            .refresh(&self.home, &self.session, self.file_reach);
    }

    /// Switches from the home screen to the wizard, which is as it was left. The home screen's
    /// background search is stopped, since `show_home` starts a new one.
    pub fn show_wizard(&mut self) {
        self.screen = Screen::Wizard;
        self.home_screen.scan = None;
        self.home_screen.is_typing_filter = false;
    }

    /// Says whether keys and clicks go to the wizard's form or preview.
    pub fn is_in_the_form(&self) -> bool {
        self.screen == Screen::Wizard && self.dialog.is_none() && self.pending_write.is_none()
    }

    /// Says whether the wizard asks for the AMI mode. Only EKS node groups have such a mode, and
    /// Karpenter starts its nodes without a node group.
    pub fn asks_for_the_ami_mode(&self) -> bool {
        self.session.export().target() != Target::Karpenter
    }

    /// Returns the name of a step, as its tab and the review show it. Karpenter has no AMI mode, so
    /// for it that step is called only "AMI".
    pub fn name_of_step(&self, step: WizardStep) -> &'static str {
        if step == WizardStep::AmiMode && !self.asks_for_the_ami_mode() {
            "AMI"
        } else {
            step.label()
        }
    }

    /// Returns whether a letter pressed now would be typed as text or run as a command.
    pub fn key_mode(&self) -> KeyMode {
        let accepts_text = match &self.dialog {
            Some(Dialog::Menu(menu)) => menu.filter.is_some(),
            Some(Dialog::Prompt(_)) => true,
            Some(Dialog::Page(_)) => false,
            None if self.pending_write.is_some() => false,
            None if self.screen == Screen::Home => self.home_screen.is_typing_filter,
            None => {
                // A letter typed on a file's "Content from" selector goes to the field below it.
                self.field_editor.is_some() || self.form.is_on_content_selector()
            }
        };
        if accepts_text {
            KeyMode::Typing
        } else {
            KeyMode::Commands
        }
    }

    /// Returns the keys that run `action` right now, for use in a message: for example `i`, or
    /// `Esc i` while the operator is typing in a field.
    pub fn key_for(&self, action: Action) -> String {
        self.keys_now().key_for(action)
    }

    /// Renders a message as text for the wizard, with form labels and keys to press in place of the
    /// TOML key paths and flags that the command line would show.
    pub fn render_message(&self, message: impl Into<finding::Message>) -> String {
        vocabulary::render_message(&message.into(), self.keys_now())
    }

    /// Returns the key map together with the current mode, for texts that name a key.
    pub fn keys_now(&self) -> KeyMapInMode<'_> {
        KeyMapInMode {
            keys: &self.settings.keys,
            mode: self.key_mode(),
        }
    }

    /// Returns the key map as it works outside a text field, whatever has the focus now. A message
    /// that uses it says "press i", where [`Self::keys_now`] might say "press Esc i".
    pub fn keys_in_command_mode(&self) -> KeyMapInMode<'_> {
        KeyMapInMode {
            keys: &self.settings.keys,
            mode: KeyMode::Commands,
        }
    }

    /// Brings the document, the form and the preview up to date with the last events.
    pub fn prepare_frame(&mut self) {
        // The lint rules are too slow to run at each keystroke, so they wait for a pause.
        if let Some(typing) = &self.field_editor
            && typing.has_unstored_text
        {
            self.session.pause_rules();
        }
        self.store_typed_text();

        // The home screen shows neither the form nor the preview.
        if self.screen == Screen::Home {
            self.home_screen.receive_scan_results();
            return;
        }

        self.form.refresh(&self.session);

        let cursor_line = self.cursor_line().unwrap_or(0);
        // `keys_now` would borrow the whole app, and the preview has to change.
        let keys = KeyMapInMode {
            keys: &self.settings.keys,
            mode: self.key_mode(),
        };
        self.preview
            .follow_focus(&self.session, self.form.focused_row(), cursor_line, keys);
    }

    /// Returns the cursor's line in the field that is being typed in, counted from 0.
    pub fn cursor_line(&self) -> Option<usize> {
        let typing = self.field_editor.as_ref()?;
        Some(typing.editor.cursor().line)
    }

    /// Writes or removes the draft file of unsaved changes. If that fails, the error is kept in
    /// `draft_fault` for the screen to show.
    pub fn update_draft(&mut self) {
        let error = self.session.update_draft().err();
        self.draft_fault = error.map(|error| describe_error(&error));
    }

    /// Shows a notice until the next key.
    pub fn show_notice(&mut self, notice: Notice) {
        self.notice = Some(notice);
    }

    /// Shows the outcome of an action, which is either a sentence about its success or an error.
    pub fn show_outcome(&mut self, outcome: Result<String>) {
        match outcome {
            Ok(text) => self.show_notice(Notice::Done(text)),
            Err(error) => self.report_error(&error),
        }
    }

    pub fn report_error(&mut self, error: &anyhow::Error) {
        self.show_notice(Notice::Fault(describe_error(error)));
    }
}

/// Returns the error with its causes. It may quote the operator's text, so secrets are masked.
pub fn describe_error(error: &anyhow::Error) -> String {
    secrets::mask(&format!("{error:#}"))
}

/// Fills in the wizard's defaults for a preset that has no file yet.
///
/// A preset without an export target gets the first one in the wizard's list. Such a preset, or a
/// built-in one, also gets the setting that prints a failed script's line on the node's console.
/// Any other preset is left alone, because that setting would change its user data.
fn with_wizard_defaults(mut document: Document) -> Document {
    let has_no_target = document.field_text(Key::To).is_empty();
    let is_built_in = PresetSource::is_built_in(&document.origin.name);

    if has_no_target {
        document.set_text(Key::To, TARGETS[0].id());
    }
    let is_a_fresh_start = has_no_target || is_built_in;
    // A plain preset asks for its script with nothing added, so it cannot have the setting.
    if is_a_fresh_start
        && document.field_text(Key::Console).is_empty()
        && !document.merged().has_plain_commands()
    {
        document.set_text(Key::Console, Console::Line.id());
    }
    document
}
