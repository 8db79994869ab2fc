//! Where the focus is. A text field that gets it takes text at once.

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
use crate::tui::typing::{Arrival, Typing};

impl App {
    pub fn go_to_step(&mut self, step: WizardStep) {
        self.show_form(step, None, None);
    }

    /// Shows the value at `path`, in the form of its recipe or element if it has one.
    pub fn go_to(&mut self, path: &KeyPath) {
        let Some(step) = WizardStep::holding(path) else {
            return;
        };
        self.show_form(
            step,
            SetupItem::holding(path),
            FieldAddress::holding(path).map(FormRow::Field),
        );
    }

    pub fn show_in_list(&mut self, entry: SetupItem) {
        self.show_form(WizardStep::Setup, None, Some(FormRow::Entry(entry)));
    }

    fn show_form(&mut self, step: WizardStep, opened: Option<SetupItem>, wanted: Option<FormRow>) {
        self.stop_typing();
        if step > self.form.step {
            self.passed.insert(self.form.step);
        }
        self.form = Form::new(step, opened, wanted, &self.session);
        (self.shows_preview_alone, self.is_browsing) = (false, false);
        self.start_typing(if wanted.is_some() {
            Arrival::ToEdit
        } else {
            Arrival::Passing
        });
    }

    pub fn focus_on(&mut self, index: usize, arrival: Arrival) {
        self.stop_typing();
        self.form.focus = index.min(self.form.rows.len() - 1);
        (self.is_browsing, self.form.is_just_done) = (false, false);
        self.start_typing(arrival);
    }

    /// Text that is typed at the choice of a file's content is meant for that content.
    pub fn go_to_content(&mut self) {
        if matches!(self.form.row(), FormRow::ContentFrom(_)) {
            self.focus_on(self.form.focus + 1, Arrival::Passing);
        }
    }

    /// Does nothing on a row that takes no text, or while typing.
    pub fn start_typing(&mut self, arrival: Arrival) {
        let (None, Some(place)) = (&self.typing, self.form.row().typed_address()) else {
            return;
        };
        self.typing = Typing::new(place, &self.session.document().text(place), arrival);
        self.shows_preview_alone = false;
        if self.typing.is_none() {
            let key = self.key(Action::ExternalEditor);
            self.tell(Notice::Caution(format!(
                "This is too long to edit here: {key} opens $EDITOR."
            )));
        }
    }

    pub fn stop_typing(&mut self) {
        self.take_named_certificates();
        self.commit();
        self.typing = None;
    }

    /// Puts the certificates in place of their path, so that the preset works on any machine.
    /// Returns false, and says why, if the path leads to none.
    pub fn take_named_certificates(&mut self) -> bool {
        let named = self
            .typing
            .as_mut()
            .filter(|typing| typing.names_certificates());
        let Some(typing) = named.filter(|typing| !typing.editor.text().trim().is_empty()) else {
            return true;
        };
        let path = files::typed_path(&typing.editor.text());
        let read = read_certificates(&path).map(|pem| typing.replace(&pem));
        let is_read = read.is_ok();
        self.report(read.map(|()| {
            format!(
                "Copied the certificates of {} into the preset.",
                path.display()
            )
        }));
        is_read
    }

    /// Makes the document and its findings current, as any action needs them.
    pub fn commit(&mut self) {
        self.session.resume_review();
        self.pass_on_typing();
    }

    pub(super) fn pass_on_typing(&mut self) {
        self.typing
            .take_if(|typing| !typing.pass_on(&mut self.session));
    }
}

/// A key is refused here, before it can reach a draft.
fn read_certificates(path: &Path) -> Result<String> {
    let pem = encoding::decode(&files::read(path)?).unwrap_or_default();
    let name = path.display();
    ensure!(
        !pem.contains("PRIVATE KEY"),
        "{name} holds a private key; give the certificate alone"
    );
    ensure!(
        pem.contains("BEGIN CERTIFICATE"),
        "{name} holds no certificate in PEM; `openssl x509 -inform der` converts one in DER"
    );
    Ok(pem)
}
