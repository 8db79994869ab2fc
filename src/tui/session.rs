//! One preset being edited: its document, its history, and its export.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::draft::{self, Digest};
use crate::eks::Target;
use crate::export::{self, Export, ExportOutline};
use crate::finding::{Finding, KeyPath, Rule};
use crate::preset::Waivers;
use crate::preset::{Document, FieldAddress, Key, library, lower};
use crate::rules::{self, AskBash};
use crate::sync;
use crate::system::files;
use crate::system::home::Home;

const MOST_UNDO_STEPS: usize = 500;

/// A preset that is open in the wizard.
///
/// What is derived from the document is worked out when it is first needed, and forgotten at each
/// change.
pub struct Session {
    /// This is what the preset's file says, without its bases.
    document: Document,
    /// This is the document merged with its bases. It holds `None` for a preset without bases.
    merged: OnceCell<Option<Document>>,
    /// This is the document as its file would hold it.
    text: OnceCell<String>,
    export: OnceCell<(Export, ExportOutline)>,
    /// The rules gave these findings the last time that they were run.
    rule_findings: RefCell<Vec<Finding>>,
    /// While this is set, the rules are not run again.
    is_review_deferred: bool,
    /// bash found these syntax errors. It is `None` until bash has seen the current scripts.
    syntax_findings: Option<Vec<Finding>>,
    /// This is the document's text when it was opened or last saved.
    saved_text: String,
    /// This is the file's text when the document was opened or last saved.
    text_on_disk: Option<String>,
    /// This is the digest of the file when the unsaved work began. It reveals a change by others.
    original_digest: Option<Digest>,
    undo_steps: Vec<UndoStep>,
    redo_steps: Vec<UndoStep>,
    /// The revision grows with each change, so that caches elsewhere can tell that they are stale.
    pub revision: u64,
    home: Home,
    draft_path: PathBuf,
    /// The draft on disk holds this revision.
    drafted_revision: u64,
}

struct UndoStep {
    /// Undoing or redoing the change restores this document.
    document: Document,
    summary: EditSummary,
}

/// What one undo step changed, so that the wizard can show the field and say what it undid.
#[derive(Clone)]
pub struct EditSummary {
    pub address: FieldAddress,
    /// A change that did more than set the field has a description, such as "removing HTTP proxy".
    pub description: Option<String>,
}

impl Session {
    pub fn new(document: Document, home: &Home) -> Self {
        let text_on_disk = match &document.origin.file {
            Some(file) => files::read_text(file).ok(),
            None => None,
        };
        let saved_text = document.to_string();
        Self {
            document,
            merged: OnceCell::new(),
            text: OnceCell::new(),
            export: OnceCell::new(),
            rule_findings: RefCell::default(),
            is_review_deferred: false,
            syntax_findings: None,
            saved_text,
            original_digest: text_on_disk.as_deref().map(Digest::of_text),
            text_on_disk,
            undo_steps: Vec::new(),
            redo_steps: Vec::new(),
            revision: 0,
            home: home.clone(),
            draft_path: draft::new_path(home),
            drafted_revision: 0,
        }
    }

    /// Marks the session as resumed from a draft, which recorded this digest of the preset's file.
    pub fn resumed(self, original_digest: Option<Digest>) -> Self {
        Self {
            original_digest,
            ..self.unsaved()
        }
    }

    /// Marks the session as unsaved from the start, because no file holds its document.
    pub fn unsaved(self) -> Self {
        Self {
            saved_text: String::new(),
            revision: 1,
            ..self
        }
    }

    /// Returns the preset's document with its bases merged in.
    pub fn document(&self) -> &Document {
        let merged = self.merged.get_or_init(|| match self.document.merged() {
            Cow::Owned(merged) => Some(merged),
            Cow::Borrowed(_) => None,
        });
        merged.as_ref().unwrap_or(&self.document)
    }

    /// Returns the preset's document without its bases.
    pub fn unmerged_document(&self) -> &Document {
        &self.document
    }

    /// Returns the document that the export is made from.
    ///
    /// A group that is written into one of the team's files is exported as a fragment, which holds
    /// only the keys that go into that file.
    fn document_to_export(&self) -> Cow<'_, Document> {
        let mut document = Cow::Borrowed(self.document());
        let target = document.text(Key::To).parse();
        let can_share_a_file = target.is_ok_and(Target::can_share_a_file);
        if can_share_a_file && !document.text(Key::Into).is_empty() {
            document.to_mut().set_text(Key::Fragment, "true");
        }
        document
    }

    /// Plans a write of the export to the file that the preset names. Returns `None` if it names none.
    pub fn plan_write_to_destination(&self) -> Option<sync::FileChange> {
        let destination = self.export().preset.export.destination.clone()?;
        let request = sync::WriteRequest::new(self.document().clone(), destination);
        Some(sync::plan(request, &self.sync_options()))
    }

    /// Plans a write that makes the export the whole content of the file at `path`.
    pub fn plan_replacing(&self, path: &Path) -> sync::FileChange {
        let options = self.sync_options();
        let origin = &self.document.origin;
        sync::Planner::new(&options).plan_replacing(path, self.export().clone(), origin)
    }

    pub fn sync_options(&self) -> sync::WriteOptions {
        sync::WriteOptions {
            home: Some(self.home.clone()),
            ..sync::WriteOptions::default()
        }
    }

    /// Returns the preset's text, as saving would write it.
    pub fn text(&self) -> &str {
        self.text.get_or_init(|| self.document.to_string())
    }

    pub fn export(&self) -> &Export {
        let (export, _) = self.export_and_outline();
        export
    }

    pub fn outline(&self) -> &ExportOutline {
        let (_, outline) = self.export_and_outline();
        outline
    }

    fn export_and_outline(&self) -> &(Export, ExportOutline) {
        self.export.get_or_init(|| self.make_export())
    }

    /// Exports the document. While the review is deferred, the rules' last findings are used again.
    fn make_export(&self) -> (Export, ExportOutline) {
        let (sketch, outline) = export::sketch_with_outline(&self.document_to_export());
        if !self.is_review_deferred {
            let findings = rules::review(&sketch.node(), AskBash::Never);
            self.rule_findings.replace(findings);
        }

        let waivers = Waivers::of_preset(self.document(), &[]);
        let export = sketch.with_verdict(self.rule_findings.borrow().clone(), &waivers);
        (export, outline)
    }

    /// Stops running the rules until [`Self::resume_review`] is called at a pause in the typing.
    ///
    /// Reading a long script at each key would be felt, and a half-typed line is no fault.
    pub fn defer_review(&mut self) {
        self.is_review_deferred = true;
    }

    pub fn is_review_deferred(&self) -> bool {
        self.is_review_deferred
    }

    /// Lets the rules run again, and forgets an export that was made without them.
    pub fn resume_review(&mut self) {
        if self.is_review_deferred {
            self.is_review_deferred = false;
            self.export.take();
        }
    }

    /// Says whether bash has yet to see the scripts as they are now.
    pub fn awaits_syntax_check(&self) -> bool {
        self.syntax_findings.is_none()
    }

    /// Brings all findings up to date, including bash's syntax errors.
    ///
    /// This starts a process for each script, so callers wait for a pause in the typing.
    pub fn check_syntax(&mut self) {
        self.resume_review();
        if !self.awaits_syntax_check() {
            return;
        }

        let mut findings = rules::review_syntax(&self.export().node(), AskBash::Always);
        let waivers = Waivers::of_preset(self.document(), &[]);
        findings.retain(|finding| finding.rule == Rule::ShellSyntax && !waivers.cover(finding));
        self.syntax_findings = Some(findings);
    }

    /// Returns the export's findings, and bash's if they are current. The gravest come first.
    pub fn findings(&self) -> Vec<&Finding> {
        let syntax_findings = self.syntax_findings.iter().flatten();
        let mut findings: Vec<_> = syntax_findings.chain(&self.export().findings).collect();
        findings.sort_by_key(|finding| finding.severity);
        findings
    }

    /// Returns the unmerged document as the finding's fix would leave it, if the fix can be made.
    pub fn with_fix(&self, finding: &Finding) -> Option<Document> {
        self.document.with_fix(finding, &self.document().lineage)
    }

    /// Returns the export of the preset as it was last saved or opened, for the target that is
    /// chosen now. The result is empty if there is no such version.
    pub fn saved_export(&self) -> String {
        let text = self.text_on_disk.as_deref().unwrap_or(&self.saved_text);
        if text.is_empty() {
            return String::new();
        }
        let Ok(mut saved) = Document::parse(text, self.document.origin.clone()) else {
            return String::new();
        };

        for key in [Key::To, Key::Fragment] {
            saved.set_text(key, &self.document().text(key));
        }
        export::sketch(&saved).text
    }

    /// Says whether the preset reads a file that it would not find from another folder.
    pub fn depends_on_its_folder(&self) -> bool {
        // The folder of the drafts stands in for any other folder.
        self.count_unreadable_files(Some(&self.draft_path)) > 0
    }

    /// Counts the files that the preset names and could not read if it were saved as `preset_file`.
    pub fn count_unreadable_files(&self, preset_file: Option<&Path>) -> usize {
        let mut moved = self.document.clone();
        moved.origin.file = preset_file.map(Path::to_owned);
        let (_, findings) = lower(&moved);

        // Saving rewrites the path of the export's file, so that file does not count.
        let export_path = KeyPath::dotted("export");
        findings
            .iter()
            .filter(|finding| {
                finding.rule == Rule::UnreadableFile && !finding.is_about(&export_path)
            })
            .count()
    }

    pub fn is_unsaved(&self) -> bool {
        self.revision > 0 && self.text() != self.saved_text
    }

    /// Applies `edit` to the merged preset, as one undo step.
    ///
    /// Undoing the step goes to the field at `address`, and quotes the description.
    pub fn change<T>(
        &mut self,
        address: FieldAddress,
        description: String,
        edit: impl FnOnce(&mut Document) -> T,
    ) -> T {
        self.record_undo_step(address, Some(description), |session| {
            session.edit_merged(edit)
        })
    }

    /// Works like [`Self::change`], but `edit` gets the preset's document without its bases.
    pub fn change_unmerged<T>(
        &mut self,
        address: FieldAddress,
        description: String,
        edit: impl FnOnce(&mut Document) -> T,
    ) -> T {
        self.record_undo_step(address, Some(description), |session| {
            edit(&mut session.document)
        })
    }

    /// Removes this preset's override of a field, so that the value of a base applies again.
    /// Returns whether there was an override.
    pub fn inherit_again(&mut self, key: Key) -> bool {
        let merged = self.document().clone();
        self.record_undo_step(key.into(), None, |session| {
            session.document.inherit_again(&merged, key)
        })
    }

    /// Lets `edit` change the merged preset, and writes its changes as overrides in this preset.
    fn edit_merged<T>(&mut self, edit: impl FnOnce(&mut Document) -> T) -> T {
        // This call fills `self.merged`, if it was empty.
        self.document();
        let Some(before) = self.merged.take().flatten() else {
            // A preset without bases is edited directly.
            return edit(&mut self.document);
        };

        let mut edited = before.clone();
        let result = edit(&mut edited);
        self.document.adopt_merged_edit(&before, &edited);
        result
    }

    /// Runs `edit`, and records an undo step if it changed the preset's text.
    fn record_undo_step<T>(
        &mut self,
        address: FieldAddress,
        description: Option<String>,
        edit: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let document_before = self.document.clone();
        let text_before = self
            .text
            .take()
            .unwrap_or_else(|| document_before.to_string());
        let result = edit(self);
        if text_before == self.text() {
            return result;
        }

        let surplus = self.undo_steps.len().saturating_sub(MOST_UNDO_STEPS);
        self.undo_steps.drain(..surplus);
        self.undo_steps.push(UndoStep {
            document: document_before,
            summary: EditSummary {
                address,
                description,
            },
        });
        self.redo_steps.clear();
        self.mark_changed();
        result
    }

    /// Sets a field to the typed text, as one undo step.
    pub fn set(&mut self, address: FieldAddress, typed: &str) {
        self.record_undo_step(address, None, |session| {
            session.edit_merged(|document| document.set_text(address, typed))
        });
    }

    /// Works like [`Self::set`], but joins the last undo step if that step set the same field.
    pub fn amend(&mut self, address: FieldAddress, typed: &str) {
        let last_step_set_this_field = self.undo_steps.last().is_some_and(|step| {
            step.summary.address == address && step.summary.description.is_none()
        });

        if last_step_set_this_field && self.redo_steps.is_empty() {
            self.edit_merged(|document| document.set_text(address, typed));
            self.mark_changed();
        } else {
            self.set(address, typed);
        }
    }

    /// Takes back the last change and returns what it was. Returns `None` if there is none.
    pub fn undo(&mut self) -> Option<EditSummary> {
        let step = self.undo_steps.pop()?;
        let summary = step.summary.clone();
        let reverse_step = self.restore(step);
        self.redo_steps.push(reverse_step);
        Some(summary)
    }

    /// Makes the last undone change again and returns what it was. Returns `None` if there is none.
    pub fn redo(&mut self) -> Option<EditSummary> {
        let step = self.redo_steps.pop()?;
        let summary = step.summary.clone();
        let reverse_step = self.restore(step);
        self.undo_steps.push(reverse_step);
        Some(summary)
    }

    /// Makes the step's document the current one, and returns the step that reverses this.
    fn restore(&mut self, mut step: UndoStep) -> UndoStep {
        // A save under another name is not undone.
        step.document.move_to(self.document.origin.clone());
        std::mem::swap(&mut self.document, &mut step.document);
        self.mark_changed();
        step
    }

    /// Forgets all that was derived from the document, after it or a file that it names has changed.
    pub fn mark_changed(&mut self) {
        self.merged.take();
        self.text.take();
        self.export.take();
        self.syntax_findings = None;
        self.revision += 1;
    }

    /// Says whether the exported group takes the preset's name, because no group name is set.
    pub fn is_group_named_after_preset(&self) -> bool {
        let export = &self.export().preset.export;
        self.document().text(Key::GroupName).is_empty()
            && !export.to.is_raw()
            && !export.is_into_a_file()
    }

    /// Returns the reason to ask before saving to `path`, as words that follow the path in a
    /// sentence. Returns `None` if saving replaces nothing that the operator has not seen.
    pub fn risk_of_saving(&self, path: &Path) -> Option<&'static str> {
        if !path.exists() {
            return None;
        }
        if self.document.origin.file.as_deref() != Some(path) {
            return Some("already exists");
        }
        if files::is_read_only(path) {
            return Some("is read-only");
        }

        let current_digest = Digest::of_file(path);
        let holds_this_text = current_digest == Some(Digest::of_text(self.text()));
        if holds_this_text {
            return None;
        }
        if self.original_digest.is_none() {
            return Some("may have changed on disk since this draft was started");
        }
        if current_digest != self.original_digest {
            return Some("has changed on disk since you started editing it");
        }
        None
    }

    /// Writes the preset to `path`, which is its file from then on.
    pub fn save(&mut self, path: &Path) -> Result<()> {
        self.saved_text = library::save(&mut self.document, path)?;
        self.text_on_disk = Some(self.saved_text.clone());
        self.original_digest = Some(Digest::of_text(&self.saved_text));
        self.mark_changed();
        Ok(())
    }

    /// Brings the draft on disk up to date. A draft exists exactly while something is unsaved.
    pub fn keep_draft(&mut self) -> Result<()> {
        if self.drafted_revision == self.revision {
            return Ok(());
        }

        if self.is_unsaved() {
            draft::write(
                &self.draft_path,
                &self.document.origin,
                self.original_digest.as_ref(),
                self.text(),
            )?;
        } else if self.draft_path.exists() {
            std::fs::remove_file(&self.draft_path)?;
        }
        self.drafted_revision = self.revision;
        Ok(())
    }

    pub fn draft_path(&self) -> &Path {
        &self.draft_path
    }
}
