//! One preset being edited: its document, its history, and its export.
//!
//! `drafting` keeps unsaved work on disk, and `heredocs` says which lines of a script are not code.
//! `base` adds what a session needs whose preset is only a base for others, and `in_place` what one
//! needs that edits a group in its file, with no preset. `export_file` remembers where a new preset
//! was exported to, and `file_findings` what is wrong with the group in the team's own file.

mod base;
mod drafting;
mod export_file;
mod file_findings;
mod heredocs;
mod in_place;

pub use heredocs::HeredocLines;

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;

use super::draft::{self, Digest};
use crate::eks::Target;
use crate::export::{self, Export, ExportOutline};
use crate::finding::{Finding, KeyPath, Rule};
use crate::preset::Waivers;
use crate::preset::{Console, OnFailure};
use crate::preset::{Document, FieldAddress, Key, Preset, library, lower};
use crate::rules::{self, AskBash};
use crate::sync;
use crate::system::files;
use crate::system::home::Home;
use base::BaseRole;
use drafting::RecoverableText;
use export_file::ExportFile;
use file_findings::FileFindingCache;
use heredocs::HeredocCache;
use in_place::InPlaceEdit;

const MOST_UNDO_STEPS: usize = 500;

/// A preset that is open in the wizard.
///
/// What is derived from the document is worked out when it is first needed, and forgotten at each
/// change.
pub struct Session {
    /// This is the preset's own TOML, without the base presets that it extends.
    document: Document,
    /// This is the document merged with its bases. It holds `None` for a preset without bases.
    merged: OnceCell<Option<Document>>,
    /// This is the document as its file would hold it.
    text: OnceCell<String>,
    export: OnceCell<(Export, ExportOutline)>,
    /// The rules gave these findings the last time that they were run.
    rule_findings: RefCell<Vec<Finding>>,
    /// While this is set, the operator is typing, and no script is parsed or linted again.
    before_typing: Option<BeforeTyping>,
    heredocs: HeredocCache,
    file_findings: FileFindingCache,
    /// The operator is looking at the export for this target, which is not the preset's.
    viewed_target: Option<Target>,
    /// This is set if the preset is only a base for others.
    base_role: Option<BaseRole>,
    /// bash found these syntax errors. It is `None` until bash has seen the current scripts.
    syntax_findings: Option<Vec<Finding>>,
    /// This is the document's text when it was opened or last saved.
    saved_text: String,
    /// This is the file's text when the document was opened or last saved.
    text_on_disk: Option<String>,
    /// This is the digest of the file when the unsaved work began. It reveals a change by others.
    original_digest: Option<Digest>,
    /// This is set if the document was read from a group's file, and has not been saved as a
    /// preset.
    in_place: Option<InPlaceEdit>,
    undo_steps: Vec<UndoStep>,
    redo_steps: Vec<UndoStep>,
    /// The revision grows with each change, so that caches elsewhere can tell that they are stale.
    pub revision: u64,
    home: Home,
    draft_path: PathBuf,
    /// The draft on disk holds this revision.
    drafted_revision: u64,
    recoverable_text: Option<RecoverableText>,
    last_export_file: Option<ExportFile>,
}

/// What was known when the operator began to type. It stays in use until the typing pauses.
struct BeforeTyping {
    findings: Vec<Finding>,
    preset: Preset,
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
    /// Starts to edit `document`. It remembers what the preset's file holds now, so that saving can
    /// tell if something else has changed that file.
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
            before_typing: None,
            heredocs: HeredocCache::default(),
            file_findings: FileFindingCache::default(),
            viewed_target: None,
            base_role: None,
            syntax_findings: None,
            saved_text,
            original_digest: text_on_disk.as_deref().map(Digest::of_text),
            text_on_disk,
            in_place: None,
            undo_steps: Vec::new(),
            redo_steps: Vec::new(),
            revision: 0,
            home: home.clone(),
            draft_path: draft::new_path(home),
            drafted_revision: 0,
            recoverable_text: None,
            last_export_file: None,
        }
    }

    /// Marks the session as unsaved work resumed from a draft. `original_digest` is the digest that
    /// the preset's file had when the draft was started.
    pub fn marked_as_resumed(self, original_digest: Option<Digest>) -> Self {
        Self {
            original_digest,
            ..self.marked_as_unsaved()
        }
    }

    /// Marks the session as unsaved from the start, because no file holds its document.
    pub fn marked_as_unsaved(self) -> Self {
        Self {
            saved_text: String::new(),
            // `is_unsaved` and the draft both treat revision 0 as "never edited".
            revision: 1,
            ..self
        }
    }

    /// Returns the preset, merged with the base presets that it extends.
    pub fn document(&self) -> &Document {
        // The cache holds `None` if merging changes nothing, which saves a copy.
        let merged = self.merged.get_or_init(|| match self.document.merged() {
            Cow::Owned(merged) => Some(merged),
            Cow::Borrowed(_) => None,
        });
        merged.as_ref().unwrap_or(&self.document)
    }

    /// Returns the preset as its own file has it, without anything inherited from base presets.
    pub fn unmerged_document(&self) -> &Document {
        &self.document
    }

    /// Returns the merged preset, adjusted for exporting.
    ///
    /// If the preset writes into a node group in an existing file, such as the user's eksctl
    /// config, `fragment` is switched on. The export then has only the keys that would go into that
    /// file.
    fn document_to_export(&self) -> Cow<'_, Document> {
        let mut document = Cow::Borrowed(self.document());
        if let Some(base_role) = &self.base_role {
            // A base gets stand-ins for the OS, AMI mode and target that it leaves unset.
            base_role.fill_in_stand_ins(document.to_mut());
        }
        if let Some(target) = self.viewed_target {
            document.to_mut().set_text(Key::To, target.id());
        }
        // The destination file is ignored in two cases. Its format is wrong for another target that
        // is being viewed, and a base writes no file at all.
        if self.viewed_target.is_some() || self.base_role.is_some() {
            for key in in_place::DESTINATION_FIELDS {
                document.to_mut().set_text(key, "");
            }
        }

        let target = document.field_text(Key::To).parse();
        let can_share_a_file = target.is_ok_and(Target::can_update_one_group);
        let names_a_destination_file = !document.field_text(Key::Into).is_empty();
        if can_share_a_file && names_a_destination_file {
            document.to_mut().set_text(Key::Fragment, "true");
        }
        document
    }

    /// Returns the target that the preset names, which the operator may not be looking at.
    pub fn own_target(&self) -> Target {
        self.document()
            .field_text(Key::To)
            .parse()
            .unwrap_or_default()
    }

    /// Returns the target whose export the operator is looking at instead of the preset's own, if
    /// any.
    pub fn viewed_target(&self) -> Option<Target> {
        self.viewed_target
    }

    /// Previews the export in the format of `target`, such as eksctl or Terraform, without changing
    /// the target that the preset names. Passing the preset's own target ends that preview.
    pub fn view_target(&mut self, target: Target) {
        // A base preset exists only for others to extend, so no target counts as its own.
        let is_own_target = target == self.own_target() && !self.is_a_base();
        self.viewed_target = if is_own_target { None } else { Some(target) };
        self.mark_changed();
    }

    /// Goes back to the export for the preset's own target.
    pub fn stop_looking_at_another_target(&mut self) {
        if self.viewed_target.take().is_some() {
            self.mark_changed();
        }
    }

    /// Works out, without writing anything, how the export would change the destination file that
    /// the preset names. Returns `None` if the preset names no such file.
    pub fn plan_write_to_destination(&self) -> Option<Rc<sync::FileChange>> {
        // The destination file is for the preset's own target, and not for one that is only viewed.
        if self.viewed_target.is_some() {
            return None;
        }
        // A node group that is edited without a preset is written back to its own file.
        if self.group_in_place().is_some() {
            return self.plan_write_in_place();
        }

        let destination = self.export().preset.export.destination.clone()?;
        let request = sync::WriteRequest::new(self.document().clone(), destination);
        Some(sync::plan(request, &self.sync_options()).into())
    }

    /// Works out, without writing anything, what overwriting the file at `path` with the export
    /// would change.
    pub fn plan_overwrite_of(&self, path: &Path) -> sync::FileChange {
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

    /// Returns the text and the findings that the preset produces as it is now.
    pub fn export(&self) -> &Export {
        let (export, _) = self.export_and_outline();
        export
    }

    /// Returns the export as the preview shows it, with nodesmith's own boilerplate folded away.
    pub fn outline(&self) -> &ExportOutline {
        let (_, outline) = self.export_and_outline();
        outline
    }

    /// Returns the export and its folded form for the preview. Both are cached until the preset
    /// changes.
    fn export_and_outline(&self) -> &(Export, ExportOutline) {
        self.export.get_or_init(|| self.make_export())
    }

    /// Renders the export and the folded outline for the preview, and attaches the lint findings.
    /// While the rules are paused for typing, their previous findings are reused.
    fn make_export(&self) -> (Export, ExportOutline) {
        // During typing, the export reuses what it knows about the earlier preset's scripts, to
        // save parsing them at each key.
        let earlier = self.before_typing.as_ref().map(|before| &before.preset);
        let (mut sketch, outline) =
            export::export_unlinted_with_outline(&self.document_to_export(), earlier);

        // Some findings matter only when a whole node group is generated, and not when a group is
        // edited in place, in its own Terraform or YAML file.
        // The export for another target, which the operator may be viewing, is a whole group.
        if let Some(group) = self.group_in_place()
            && self.viewed_target.is_none()
        {
            Self::drop_findings_irrelevant_in_place(group, &mut sketch);
        }
        if !self.are_rules_paused() {
            // Starting bash is slow, so `check_syntax` does that separately.
            let findings = rules::review(&sketch.node(), AskBash::Never);
            self.rule_findings.replace(findings);
        }

        let waivers = Waivers::of_preset(self.document(), &[]);
        let mut export = sketch.with_lint_findings(self.rule_findings.borrow().clone(), &waivers);
        if self.is_an_incomplete_base() {
            self.keep_findings_that_apply_to_a_base(&mut export.findings);
        }
        (export, outline)
    }

    /// Stops running the lint rules until [`Self::resume_rules`] is called.
    ///
    /// Linting a long script at each keystroke would make typing lag, and would report errors in
    /// half-typed lines.
    pub fn pause_rules(&mut self) {
        if !self.are_rules_paused() {
            self.before_typing = Some(BeforeTyping {
                findings: self.findings().into_iter().cloned().collect(),
                preset: self.export().preset.clone(),
            });
        }
    }

    /// Says whether linting is suspended because the operator is typing.
    pub fn are_rules_paused(&self) -> bool {
        self.before_typing.is_some()
    }

    /// Lets the lint rules run again after [`Self::pause_rules`]. The export and the positions of
    /// here-documents that were cached during the pause may be out of date, so they are dropped.
    pub fn resume_rules(&mut self) {
        if self.are_rules_paused() {
            self.before_typing = None;
            self.export.take();
            self.heredocs.clear();
        }
    }

    /// Says whether the scripts have changed since bash last checked their syntax, or were never
    /// checked.
    pub fn awaits_syntax_check(&self) -> bool {
        self.syntax_findings.is_none()
    }

    /// Brings all findings up to date, including bash's syntax errors.
    ///
    /// This starts a process for each script, so callers wait for a pause in the typing.
    pub fn check_syntax(&mut self) {
        self.resume_rules();
        if !self.awaits_syntax_check() {
            return;
        }

        let mut findings = rules::review_syntax(&self.export().node(), AskBash::Always);
        let waivers = Waivers::of_preset(self.document(), &[]);
        // Only syntax errors are kept, because the export already has the findings of the other
        // rules.
        findings.retain(|finding| finding.rule == Rule::ShellSyntax && !waivers.waives(finding));
        if self.is_an_incomplete_base() {
            self.keep_findings_that_apply_to_a_base(&mut findings);
        }
        self.syntax_findings = Some(findings);
    }

    /// Returns the export's findings, and bash's syntax errors if those are up to date. The most
    /// severe come first. While the operator types, they are those from before the typing.
    pub fn findings(&self) -> Vec<&Finding> {
        if let Some(before_typing) = &self.before_typing {
            return before_typing.findings.iter().collect();
        }

        let syntax_findings = self.syntax_findings.iter().flatten();
        let mut findings: Vec<_> = syntax_findings.chain(&self.export().findings).collect();
        findings.sort_by_key(|finding| finding.severity);
        findings
    }

    /// Returns a copy of this preset (without its bases) with the finding's automatic fix applied,
    /// or `None` if there is no fix that can be applied.
    pub fn document_with_fix(&self, finding: &Finding) -> Option<Document> {
        // The lineage tells whether the faulty value is this preset's own, or comes from a base.
        let lineage = &self.document().lineage;
        self.unmerged_document().with_fix(finding, lineage)
    }

    /// Returns the export of the preset as it was last saved or opened, for the target that is
    /// chosen now. The result is empty if there is no such version.
    pub fn saved_export(&self) -> String {
        // A preset without a file, such as a built-in one, has only the text it was opened with.
        let text = self.text_on_disk.as_deref().unwrap_or(&self.saved_text);
        if text.is_empty() {
            return String::new();
        }
        let Ok(mut saved) = Document::parse(text, self.document.origin.clone()) else {
            return String::new();
        };

        if let Some(base_role) = &self.base_role {
            // A base gets stand-ins for the OS, AMI mode and target that it leaves unset.
            base_role.fill_in_stand_ins(&mut saved);
        }
        // The result is compared with the current export, so it takes the same format. Otherwise
        // every line would differ.
        saved.set_text(Key::To, self.export().target().id());
        saved.set_text(Key::Fragment, &self.document().field_text(Key::Fragment));
        export::export_without_linting(&saved).text
    }

    /// Says whether the preset refers to a file that would not be found if the preset were saved in
    /// another folder.
    pub fn depends_on_its_folder(&self) -> bool {
        // The drafts folder serves as an arbitrary other folder.
        self.count_unreadable_files(Some(&self.draft_path)) > 0
    }

    /// Counts the files that the preset refers to, such as scripts, which would be unreadable if
    /// the preset were saved as `preset_file`. Relative paths start at the preset's folder.
    /// `None` stands for a preset that has no file yet.
    pub fn count_unreadable_files(&self, preset_file: Option<&Path>) -> usize {
        let mut moved = self.document.clone();
        moved.origin.file = preset_file.map(Path::to_owned);
        let (_, findings) = lower(&moved);

        // Saving adjusts the path of the export's destination file, so that file does not count.
        let export_path = KeyPath::dotted("export");
        findings
            .iter()
            .filter(|finding| {
                finding.rule == Rule::UnreadableFile && !finding.is_about(&export_path)
            })
            .count()
    }

    /// Says whether there are changes that are not on disk yet: in the preset's file or, if a node
    /// group is edited without a preset, in that group's file.
    pub fn is_unsaved(&self) -> bool {
        // This is `Some` only if a node group is edited without a preset.
        if let Some(group_has_changes) = self.has_unwritten_changes() {
            return group_has_changes;
        }
        let was_ever_edited = self.revision > 0;
        was_ever_edited && self.text() != self.saved_text
    }

    /// Applies `edit` to the preset as one undo step, and returns its result. `edit` sees the
    /// preset merged with its bases.
    ///
    /// Undoing the step focuses the field at `address`, and shows `description`, such as "adding
    /// HTTP proxy".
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

    /// Removes this preset's own value for `key`, so that the value from a base preset applies
    /// again. Returns whether there was such an override to remove.
    pub fn remove_override(&mut self, key: Key) -> bool {
        let merged = self.document().clone();
        self.record_undo_step(key.into(), None, |session| {
            session.document.inherit_again(&merged, key)
        })
    }

    /// Runs `edit` on the preset merged with its bases, and stores whatever it changed as overrides
    /// in this preset. The base presets are not changed.
    fn edit_merged<T>(&mut self, edit: impl FnOnce(&mut Document) -> T) -> T {
        // This call fills the cache `self.merged`, so that the merged preset can be moved out of
        // the cache without a copy.
        self.document();
        let Some(before) = self.merged.take().flatten() else {
            // The cache holds no merged preset if there are no bases, so the preset is edited
            // directly.
            return edit(&mut self.document);
        };

        let mut edited = before.clone();
        let result = edit(&mut edited);
        self.document.write_back_merged_edit(&before, &edited);
        result
    }

    /// Runs `edit`, and records an undo step if it changed the preset's text. Undoing the step
    /// focuses the field at `address`. `description` is `None` for an edit that only sets it.
    fn record_undo_step<T>(
        &mut self,
        address: FieldAddress,
        description: Option<String>,
        edit: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let document_before = self.document.clone();
        // Taking the cached text empties the cache, so `self.text()` below sees the edit.
        let text_before = self
            .text
            .take()
            .unwrap_or_else(|| document_before.to_string());
        let result = edit(self);
        if text_before == self.text() {
            return result;
        }

        // The oldest steps are dropped, to limit the history's size.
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
            session.edit_merged(|document| set_field(document, address, typed))
        });
    }

    /// Sets a field to `typed`. If the last undo step set the same field, this change joins that
    /// step, so that one undo reverts a whole word or a run of choices.
    pub fn set_merging_undo_step(&mut self, address: FieldAddress, typed: &str) {
        // A step has a description only if it did more than set a field.
        let last_step_set_this_field = self.undo_steps.last().is_some_and(|step| {
            step.summary.address == address && step.summary.description.is_none()
        });

        // Right after an undo, the last step is an older change, which this one does not continue.
        if last_step_set_this_field && self.redo_steps.is_empty() {
            self.edit_merged(|document| set_field(document, address, typed));
            self.mark_changed();
        } else {
            self.set(address, typed);
        }
    }

    /// Takes back the last change and returns what it was. Returns `None` if there is none.
    pub fn undo(&mut self) -> Option<EditSummary> {
        let step = self.undo_steps.pop()?;
        let summary = step.summary.clone();
        let reverse_step = self.swap_document_with(step);
        self.redo_steps.push(reverse_step);
        Some(summary)
    }

    /// Makes the last undone change again and returns what it was. Returns `None` if there is none.
    pub fn redo(&mut self) -> Option<EditSummary> {
        let step = self.redo_steps.pop()?;
        let summary = step.summary.clone();
        let reverse_step = self.swap_document_with(step);
        self.undo_steps.push(reverse_step);
        Some(summary)
    }

    /// Swaps the current document with the one in `step`, and returns the step that would swap them
    /// back.
    fn swap_document_with(&mut self, mut step: UndoStep) -> UndoStep {
        // The restored document keeps the current file name, because undo does not revert "Save
        // as".
        step.document.move_to(self.document.origin.clone());
        std::mem::swap(&mut self.document, &mut step.document);
        self.mark_changed();
        step
    }

    /// Clears every cache derived from the preset, and increases the revision. Call it after the
    /// preset, or a file that it refers to, has changed.
    pub fn mark_changed(&mut self) {
        self.merged.take();
        self.text.take();
        self.export.take();
        self.syntax_findings = None;
        // Finding the here-documents means parsing the scripts, which would make typing lag.
        // `resume_rules` clears this cache once the typing pauses.
        if !self.are_rules_paused() {
            self.heredocs.clear();
        }
        if let Some(edit) = &mut self.in_place {
            edit.clear_caches();
        }
        self.revision += 1;
    }

    /// Says whether the exported node group gets its name from the preset's name, so that renaming
    /// the preset renames the group.
    pub fn is_group_named_after_preset(&self) -> bool {
        let export = &self.export().preset.export;
        // Raw user data defines no group, and a group in an existing file has its name there.
        self.document().field_text(Key::GroupName).is_empty()
            && !export.target.is_raw_user_data()
            && !export.updates_group_in_existing_file()
    }

    /// Returns why the operator should confirm saving to `path`, as a phrase such as "already
    /// exists" or "is read-only". Returns `None` if it is safe to save without asking.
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
        // Nothing can be lost if the file already has exactly the text that would be saved.
        let holds_this_text = current_digest == Some(Digest::of_text(self.text()));
        if holds_this_text {
            return None;
        }
        // Without a digest from when the editing began, there is no way to tell.
        if self.original_digest.is_none() {
            return Some("may have changed on disk since this draft was started");
        }
        if current_digest != self.original_digest {
            return Some("has changed on disk since you started editing it");
        }
        None
    }

    /// Writes `preset` to `path`, which is the session's file from then on. `preset` is the result
    /// of [`Self::preset_to_save`].
    pub fn save(&mut self, mut preset: Document, path: &Path) -> Result<()> {
        self.saved_text = library::save(&mut preset, path)?;
        self.document = preset;
        // If this was a node group edited directly in its own file, it is a preset from now on.
        self.stop_editing_in_place();
        self.text_on_disk = Some(self.saved_text.clone());
        self.original_digest = Some(Digest::of_text(&self.saved_text));
        self.mark_changed();
        Ok(())
    }
}

/// Sets a field to the typed text. Turning on `plain`, which asks for the script with nothing
/// added, also clears the wizard's defaults for failure handling and console output, because a
/// plain script refuses them.
fn set_field(document: &mut Document, address: FieldAddress, typed: &str) {
    document.set_text(address, typed);
    if address != Key::Plain.into() || !document.has_plain_commands() {
        return;
    }

    for (key, default) in [
        (Key::OnFailure, OnFailure::Stop.id()),
        (Key::Console, Console::Line.id()),
    ] {
        if document.field_text(key) == default {
            document.set_text(key, "");
        }
    }
}
