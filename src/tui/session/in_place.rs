//! The part of a session that edits a group in its own file, with no preset behind it.

use std::cell::OnceCell;
use std::rc::Rc;

use super::Session;
use crate::export::Export;
use crate::finding::{Finding, Rule};
use crate::preset::{Document, Key};
use crate::sync::{FileChange, InPlaceGroup};
use crate::system::files;

/// The edit stays in place for as long as these fields name the file and the group that were
/// opened.
pub(super) const DESTINATION_FIELDS: [Key; 3] = [Key::Output, Key::Into, Key::IntoGroup];

/// A group that is edited in place, with what is known of the operator's changes to it.
pub(super) struct InPlaceEdit {
    group: InPlaceGroup,
    has_changes: OnceCell<bool>,
    planned_write: OnceCell<Rc<FileChange>>,
}

impl InPlaceEdit {
    /// Clears the cached answers to whether the group has changed and what would be written. Call
    /// it after each edit.
    pub(super) fn clear_caches(&mut self) {
        self.has_changes.take();
        self.planned_write.take();
    }
}

impl Session {
    /// Makes the session edit `group` in place, which means directly in its own file and with no
    /// preset. `document` is the operator's version of the group.
    pub fn edit_in_place(&mut self, group: InPlaceGroup, document: Document) {
        self.saved_text = group.document().to_string();
        self.document = document;
        // This drops the undo history of any earlier edit in place, which holds old values.
        self.stop_editing_in_place();
        self.in_place = Some(InPlaceEdit {
            group,
            has_changes: OnceCell::new(),
            planned_write: OnceCell::new(),
        });
        self.forget_file_findings();
        self.mark_changed();
    }

    /// Stops editing a node group directly in its own file, if the session does so. The undo
    /// history is cleared too, because it holds that file's old values.
    pub(super) fn stop_editing_in_place(&mut self) {
        if self.in_place.take().is_some() {
            self.undo_steps.clear();
            self.redo_steps.clear();
        }
    }

    /// Returns the node group that is being edited directly in its own file, or `None` if the
    /// session edits a preset.
    pub fn group_in_place(&self) -> Option<&InPlaceGroup> {
        Some(&self.in_place_edit()?.group)
    }

    /// Returns the state of editing a node group directly in its own file. Returns `None` for a
    /// preset, and also once the operator has pointed the export at another file or group.
    fn in_place_edit(&self) -> Option<&InPlaceEdit> {
        let edit = self.in_place.as_ref()?;
        let opened = edit.group.document();
        let has_same_destination = DESTINATION_FIELDS
            .into_iter()
            .all(|key| self.document.field_text(key) == opened.field_text(key));
        has_same_destination.then_some(edit)
    }

    /// Says whether the node group that is edited directly in its own file has changes that the
    /// file lacks. Returns `None` if the session edits a preset.
    pub(super) fn has_unwritten_changes(&self) -> Option<bool> {
        let edit = self.in_place_edit()?;
        Some(
            *edit
                .has_changes
                .get_or_init(|| edit.group.is_changed_by(self.document())),
        )
    }

    /// Returns the change to the file of a node group that is edited directly in that file, or
    /// `None` if the session edits a preset. The plan is cached until the next edit, so what is
    /// written is what was shown.
    pub(super) fn plan_write_in_place(&self) -> Option<Rc<FileChange>> {
        let edit = self.in_place_edit()?;
        let planned = edit
            .planned_write
            .get_or_init(|| edit.group.plan(self.document()).into());
        Some(planned.clone())
    }

    /// Says whether an error forbids writing the export. If a node group is edited directly in its
    /// own file, the errors that it had when it was opened do not count.
    pub fn has_errors_that_block_a_write(&self) -> bool {
        let group = self.group_in_place();
        self.findings().iter().any(|finding| {
            finding.is_error() && !group.is_some_and(|group| group.had_error(finding))
        })
    }

    /// For a node group that is edited directly in its own file, drops from `sketch` (the export
    /// that the preview shows) the findings that only matter when a whole group is generated.
    pub(super) fn drop_findings_irrelevant_in_place(group: &InPlaceGroup, sketch: &mut Export) {
        sketch.findings.retain(|finding| match finding.rule {
            // These are steps that a generated group leaves to the operator.
            Rule::UpToYou => false,
            // Such an error is kept only if the operator's edit has caused it.
            Rule::MissingValue | Rule::Unsupported => !group.had_error(finding),
            _ => true,
        });
    }

    /// Returns the preset that saving writes. A node group that is edited directly in its own file
    /// is turned into a preset that manages it from then on.
    pub fn preset_to_save(&self) -> Result<Document, Finding> {
        match self.group_in_place() {
            Some(group) => group.to_preset(&self.document),
            None => Ok(self.document.clone()),
        }
    }

    /// Returns the node group that is edited directly in its own file, as TOML and as it was
    /// opened, for a draft to record. It is empty if the session edits a preset.
    pub(super) fn original_group_text(&self) -> String {
        let Some(group) = self.group_in_place() else {
            return String::new();
        };
        // The draft may be resumed in another folder.
        let mut document = group.document().clone();
        document.set_text(Key::Into, &files::resolved(group.path()).to_string_lossy());
        document.to_string()
    }
}
