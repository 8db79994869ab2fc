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

const UNDO_STEPS: usize = 500;

pub struct Session {
    /// What the preset's own file says.
    document: Document,
    /// The same over its bases, if it has any.
    merged: OnceCell<Option<Document>>,
    /// The document as its file would hold it.
    text: OnceCell<String>,
    export: OnceCell<(Export, ExportOutline)>,
    /// The rulebook's findings, as of the last time that it was asked.
    verdict: RefCell<Vec<Finding>>,
    /// While set, the rulebook is not asked again.
    is_review_deferred: bool,
    /// What bash says of the scripts as they are now, once it has been asked.
    syntax: Option<Vec<Finding>>,
    /// The document's text when it was opened or last saved.
    clean: String,
    /// The file's text at that time.
    on_disk: Option<String>,
    /// The text that the unsaved work began with, to notice a change by someone else.
    base: Option<Digest>,
    undo: Vec<UndoStep>,
    redo: Vec<UndoStep>,
    /// Counts changes, for what is cached elsewhere.
    pub revision: u64,
    home: Home,
    draft: PathBuf,
    /// The revision that the draft holds.
    drafted_revision: u64,
}

struct UndoStep {
    /// The document that undoing or redoing this change restores.
    document: Document,
    place: FieldAddress,
    /// What was done, if it was more than setting the field: "removing HTTP proxy".
    deed: Option<String>,
}

impl Session {
    pub fn new(document: Document, home: &Home) -> Self {
        let on_disk = document
            .origin
            .file
            .as_deref()
            .and_then(|file| files::read_text(file).ok());
        let clean = document.to_string();
        Self {
            document,
            merged: OnceCell::new(),
            text: OnceCell::new(),
            export: OnceCell::new(),
            verdict: RefCell::default(),
            is_review_deferred: false,
            syntax: None,
            clean,
            base: on_disk.as_deref().map(Digest::of),
            on_disk,
            undo: Vec::new(),
            redo: Vec::new(),
            revision: 0,
            home: home.clone(),
            draft: draft::new_path(home),
            drafted_revision: 0,
        }
    }

    /// For a document that came from a draft, whose file may have changed since.
    pub fn resumed(self, base: Option<Digest>) -> Self {
        Self {
            base,
            ..self.unsaved()
        }
    }

    /// For a document that no file holds.
    pub fn unsaved(self) -> Self {
        Self {
            clean: String::new(),
            revision: 1,
            ..self
        }
    }

    /// With its bases merged in.
    pub fn document(&self) -> &Document {
        let merge = || match self.document.merged() {
            Cow::Owned(merged) => Some(merged),
            Cow::Borrowed(_) => None,
        };
        self.merged
            .get_or_init(merge)
            .as_ref()
            .unwrap_or(&self.document)
    }

    pub fn own_document(&self) -> &Document {
        &self.document
    }

    /// Of a group in a file of the team's, only the keys that go there.
    fn to_export(&self) -> Cow<'_, Document> {
        let mut document = Cow::Borrowed(self.document());
        let can_share = document
            .text(Key::To)
            .parse()
            .is_ok_and(Target::can_share_a_file);
        if can_share && !document.text(Key::Into).is_empty() {
            document.to_mut().set_text(Key::Fragment, "true");
        }
        document
    }

    /// What writing the export would change in the file that the preset names, if it names one.
    pub fn change_to_its_file(&self) -> Option<sync::FileChange> {
        let destination = self.export().preset.export.destination.clone()?;
        let request = sync::WriteRequest::new(self.document().clone(), destination);
        Some(sync::plan(request, &self.sync_options()))
    }

    /// What making the export the whole of a file would change there.
    pub fn change_to(&self, path: &Path) -> sync::FileChange {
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

    pub fn text(&self) -> &str {
        self.text.get_or_init(|| self.document.to_string())
    }

    pub fn export(&self) -> &Export {
        &self.written().0
    }

    pub fn outline(&self) -> &ExportOutline {
        &self.written().1
    }

    fn written(&self) -> &(Export, ExportOutline) {
        self.export.get_or_init(|| {
            let (sketch, outline) = export::sketch_with_outline(&self.to_export());
            if !self.is_review_deferred {
                self.verdict
                    .replace(rules::review(&sketch.node(), AskBash::Never));
            }
            let waivers = Waivers::of(self.document(), &[]);
            (
                sketch.judged(self.verdict.borrow().clone(), &waivers),
                outline,
            )
        })
    }

    /// Leaves the rulebook's findings as they are until a pause. Reading a long script at each key
    /// would be felt, and a half-typed line is no fault.
    pub fn defer_review(&mut self) {
        self.is_review_deferred = true;
    }

    pub fn is_review_deferred(&self) -> bool {
        self.is_review_deferred
    }

    pub fn resume_review(&mut self) {
        if std::mem::take(&mut self.is_review_deferred) {
            self.export.take();
        }
    }

    /// Whether bash has yet to see the scripts as they are now.
    pub fn awaits_syntax_check(&self) -> bool {
        self.syntax.is_none()
    }

    /// Starts a process for each script, so it waits for a pause in the typing.
    pub fn check_syntax(&mut self) {
        self.resume_review();
        if self.awaits_syntax_check() {
            let mut findings = rules::review_syntax(&self.export().node(), AskBash::Always);
            let waivers = Waivers::of(self.document(), &[]);
            findings.retain(|finding| finding.rule == Rule::ShellSyntax && !waivers.cover(finding));
            self.syntax = Some(findings);
        }
    }

    /// The export's findings, and bash's if they are current. The worst come first.
    pub fn findings(&self) -> Vec<&Finding> {
        let mut all: Vec<_> = self
            .syntax
            .iter()
            .flatten()
            .chain(&self.export().findings)
            .collect();
        all.sort_by_key(|finding| finding.severity);
        all
    }

    /// The preset's own document as the finding's fix would leave it, if the fix can be made.
    pub fn with_fix(&self, finding: &Finding) -> Option<Document> {
        self.document.with_fix(finding, &self.document().lineage)
    }

    /// What the preset as it was saved, or else as it was opened, exports for today's target.
    pub fn saved_export(&self) -> String {
        let text = self.on_disk.as_deref().unwrap_or(&self.clean);
        let Ok(mut saved) = Document::parse(text, self.document.origin.clone()) else {
            return String::new();
        };
        for key in [Key::To, Key::Fragment] {
            saved.set_text(key, &self.document().text(key));
        }
        if text.is_empty() {
            String::new()
        } else {
            export::sketch(&saved).text
        }
    }

    /// Whether the preset reads a file, which it would not find from another folder.
    pub fn names_files(&self) -> bool {
        self.unreadable_files(Some(&self.draft)) > 0
    }

    /// How many of the files that the preset names could not be read if it were saved as `file`.
    pub fn unreadable_files(&self, file: Option<&Path>) -> usize {
        let mut moved = self.document.clone();
        moved.origin.file = file.map(Path::to_owned);
        // A save rewrites the path of the export's file.
        let is_of_the_export = |finding: &Finding| finding.is_about(&KeyPath::dotted("export"));
        let findings = lower(&moved).1;
        findings
            .iter()
            .filter(|own| own.rule == Rule::UnreadableFile && !is_of_the_export(own))
            .count()
    }

    pub fn is_unsaved(&self) -> bool {
        self.revision > 0 && self.text() != self.clean
    }

    /// Makes one step of undo out of `edit`, which is about `place`.
    pub fn change<T>(
        &mut self,
        place: FieldAddress,
        deed: String,
        edit: impl FnOnce(&mut Document) -> T,
    ) -> T {
        self.record(place, Some(deed), |session| session.edit(edit))
    }

    /// Like [`Self::change`], on the preset's own file, whatever its bases say.
    pub fn change_own<T>(
        &mut self,
        place: FieldAddress,
        deed: String,
        edit: impl FnOnce(&mut Document) -> T,
    ) -> T {
        self.record(place, Some(deed), |session| edit(&mut session.document))
    }

    /// Takes back this preset's override of a field. Returns whether there was one.
    pub fn inherit_again(&mut self, key: Key) -> bool {
        let merged = self.document().clone();
        self.record(key.into(), None, |session| {
            session.document.inherit_again(&merged, key)
        })
    }

    /// The edit sees the merged preset, and what it changes is overridden in the preset's own file.
    fn edit<T>(&mut self, edit: impl FnOnce(&mut Document) -> T) -> T {
        self.document();
        let Some(Some(before)) = self.merged.take() else {
            return edit(&mut self.document);
        };
        let mut edited = before.clone();
        let result = edit(&mut edited);
        self.document.adopt(&before, &edited);
        result
    }

    fn record<T>(
        &mut self,
        place: FieldAddress,
        deed: Option<String>,
        edit: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let before = self.document.clone();
        let text = self.text.take().unwrap_or_else(|| before.to_string());
        let result = edit(self);
        if text != self.text() {
            self.undo
                .drain(..self.undo.len().saturating_sub(UNDO_STEPS));
            self.undo.push(UndoStep {
                document: before,
                place,
                deed,
            });
            self.redo.clear();
            self.touch();
        }
        result
    }

    pub fn set(&mut self, place: FieldAddress, typed: &str) {
        self.record(place, None, |session| {
            session.edit(|document| document.set_text(place, typed))
        });
    }

    /// Like [`Self::set`], as part of the last step if that was about the same field.
    pub fn amend(&mut self, place: FieldAddress, typed: &str) {
        let last = self
            .undo
            .last()
            .filter(|last| last.place == place && last.deed.is_none());
        if self.redo.is_empty() && last.is_some() {
            self.edit(|document| document.set_text(place, typed));
            self.touch();
        } else {
            self.set(place, typed);
        }
    }

    /// Returns the field that changed back, and the deed if it has a name.
    pub fn undo(&mut self) -> Option<(FieldAddress, Option<String>)> {
        let back = self.undo.pop().map(|change| self.swap(change))?;
        self.redo.push(back);
        self.redo
            .last()
            .map(|change| (change.place, change.deed.clone()))
    }

    pub fn redo(&mut self) -> Option<(FieldAddress, Option<String>)> {
        let back = self.redo.pop().map(|change| self.swap(change))?;
        self.undo.push(back);
        self.undo
            .last()
            .map(|change| (change.place, change.deed.clone()))
    }

    fn swap(&mut self, mut change: UndoStep) -> UndoStep {
        // A save under another name is not undone.
        change.document.move_to(self.document.origin.clone());
        std::mem::swap(&mut self.document, &mut change.document);
        self.touch();
        change
    }

    /// Forgets the export, which may also be stale because a script file changed.
    pub fn touch(&mut self) {
        self.merged.take();
        self.text.take();
        self.export.take();
        self.syntax = None;
        self.revision += 1;
    }

    /// A group that has no name of its own is named after the preset.
    pub fn names_the_group(&self) -> bool {
        let export = &self.export().preset.export;
        self.document().text(Key::GroupName).is_empty()
            && !export.to.is_raw()
            && !export.is_into_a_file()
    }

    /// Why saving to `path` would replace text that the operator may not have seen, if it would.
    pub fn risk_of_saving(&self, path: &Path) -> Option<&'static str> {
        let now = Digest::of_file(path);
        let own = self.document.origin.file.as_deref();
        match &self.base {
            _ if !path.exists() => None,
            _ if own != Some(path) => Some("exists already"),
            _ if files::is_read_only(path) => Some("is read-only"),
            _ if now == Some(Digest::of(self.text())) => None,
            None => Some("may have changed since this draft was begun"),
            Some(base) if now.as_ref() != Some(base) => {
                Some("has changed since you began to edit it")
            }
            Some(_) => None,
        }
    }

    pub fn save(&mut self, path: &Path) -> Result<()> {
        self.clean = library::save(&mut self.document, path)?;
        (self.on_disk, self.base) = (Some(self.clean.clone()), Some(Digest::of(&self.clean)));
        self.touch();
        Ok(())
    }

    /// Brings the draft up to date: there is one exactly while something is unsaved.
    pub fn keep_draft(&mut self) -> Result<()> {
        if self.drafted_revision == self.revision {
            return Ok(());
        }
        if self.is_unsaved() {
            draft::write(
                &self.draft,
                &self.document.origin,
                self.base.as_ref(),
                self.text(),
            )?;
        } else if self.draft.exists() {
            std::fs::remove_file(&self.draft)?;
        }
        self.drafted_revision = self.revision;
        Ok(())
    }

    pub fn draft_path(&self) -> &Path {
        &self.draft
    }
}
