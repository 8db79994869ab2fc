//! Moves the focus. When a text field gets the focus, its editor opens at once.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{App, Notice};
use crate::finding::KeyPath;
use crate::preset::{FieldAddress, SetupItem};
use crate::syntax::encoding;
use crate::system::files;
use crate::tui::action::Action;
use crate::tui::form::{Form, FormRow};
use crate::tui::step::WizardStep;
use crate::tui::typing::{FocusReason, OpenFieldEditor};

impl App {
    pub fn go_to_step(&mut self, step: WizardStep) {
        self.show_form(step, None, None);
    }

    /// Shows the step that has the field at `path`, and focuses that field. A field of a set-up
    /// item (such as a proxy or a file) is shown in that item's form. Does nothing if no step has
    /// the field.
    pub fn go_to_field(&mut self, path: &KeyPath) {
        let Some(step) = WizardStep::showing_path(path) else {
            return;
        };
        let row = FieldAddress::containing(path).map(FormRow::Field);
        let item = SetupItem::containing(path);

        // A field that is on screen already gets the focus where it is, so that no row moves.
        if step == self.form.step
            && item == self.form.open_item
            && let Some(index) = self.form.rows.iter().position(|shown| Some(*shown) == row)
        {
            self.shows_preview_alone = false;
            self.focus_on(index, FocusReason::ToEdit);
            return;
        }
        self.show_form(step, item, row);
    }

    /// Shows the list of the Set-up step, with the focus on `item`.
    pub fn show_in_setup_list(&mut self, item: SetupItem) {
        self.show_form(WizardStep::Setup, None, Some(FormRow::SetupItem(item)));
    }

    /// Shows a step, or the form of `opened_item` within it, with the focus on `wanted_row`. A text
    /// field that was asked for in this way is ready to edit at once.
    fn show_form(
        &mut self,
        step: WizardStep,
        opened_item: Option<SetupItem>,
        wanted_row: Option<FormRow>,
    ) {
        self.stop_typing();
        // Moving forward marks the step that is being left as answered.
        if step > self.form.step {
            self.passed_steps.insert(self.form.step);
        }

        self.form = Form::new(step, opened_item, wanted_row, &self.session);
        self.shows_preview_alone = false;
        self.step_browsing = None;
        self.awaits_second_escape = false;

        let reason = if wanted_row.is_some() {
            FocusReason::ToEdit
        } else {
            FocusReason::PassingThrough
        };
        self.start_typing(reason);
    }

    /// Focuses the form's row at `index`, or its last row if it has fewer.
    pub fn focus_on(&mut self, index: usize, reason: FocusReason) {
        self.stop_typing();
        self.form.focus = index.min(self.form.rows.len() - 1);
        self.form.has_just_closed_item = false;
        self.step_browsing = None;
        self.start_typing(reason);
    }

    /// Moves the focus from a file's "Content from" selector to the text field below it, so that
    /// typed or pasted text ends up there.
    pub fn go_to_content(&mut self) {
        self.focus_on(self.form.focus + 1, FocusReason::PassingThrough);
    }

    /// Opens an editor on the focused row, unless one is already open or the row is not a text
    /// field.
    pub fn start_typing(&mut self, reason: FocusReason) {
        if self.field_editor.is_some() {
            return;
        }
        let Some(address) = self.form.focused_row().text_field_address() else {
            return;
        };

        let text = self.session.document().field_text(address);
        self.field_editor = OpenFieldEditor::new(address, &text, reason);
        self.shows_preview_alone = false;

        // `OpenFieldEditor::new` fails only when the text is too long for the built-in editor.
        if self.field_editor.is_none() {
            let key = self.key_for(Action::ExternalEditor);
            self.show_notice(Notice::Caution(format!(
                "This text is too long to edit here. Press {key} to open it in $EDITOR."
            )));
        }
    }

    /// Stores the typed text in the document, and closes the editor.
    pub fn stop_typing(&mut self) {
        // A path that was typed for the private CA is first replaced by that file's certificates.
        self.inline_certificates();
        self.store_typed_text_and_lint();
        self.field_editor = None;
    }

    /// If the private CA field is being edited and holds a file path, replaces the path with the
    /// certificates in that file, so that the preset works on any machine.
    ///
    /// Returns false, and shows the reason, if the file has no usable certificates. Returns true
    /// otherwise, including when there was no path to replace.
    pub fn inline_certificates(&mut self) -> bool {
        let Some(typing) = &mut self.field_editor else {
            return true;
        };
        if !typing.is_certificate_path() || typing.editor.text().trim().is_empty() {
            return true;
        }

        let path = files::expand_typed_path(&typing.editor.text());
        match read_certificates(&path) {
            Ok(pem) => {
                typing.replace(&pem);
                self.show_notice(Notice::Done(format!(
                    "Copied the certificates from {} into the preset.",
                    path.display()
                )));
                true
            }
            Err(error) => {
                self.report_error(&error);
                false
            }
        }
    }

    /// Stores the editor's text in the preset and lets the lint rules run again, so that whatever
    /// happens next sees current values and findings. The editor stays open.
    pub fn store_typed_text_and_lint(&mut self) {
        self.session.resume_rules();
        self.store_typed_text();
    }

    /// Copies the editor's text into the preset, and closes the editor if the text has become too
    /// long for it.
    pub(super) fn store_typed_text(&mut self) {
        let Some(typing) = &mut self.field_editor else {
            return;
        };
        let still_fits = typing.store_in(&mut self.session);
        if !still_fits {
            self.field_editor = None;
        }
    }
}

/// Reads a file of PEM certificates. A file with a private key is rejected, so that the key is
/// never copied into the preset or its draft on disk.
fn read_certificates(path: &Path) -> Result<String> {
    let pem = encoding::decode(&files::read(path)?).unwrap_or_default();
    let name = path.display();

    ensure!(
        !pem.contains("PRIVATE KEY"),
        "{name} holds a private key; choose a file that holds only the certificate"
    );
    ensure!(
        pem.contains("BEGIN CERTIFICATE"),
        "{name} holds no PEM certificate; if it is DER, convert it with `openssl x509 -inform der`"
    );
    Ok(pem)
}
