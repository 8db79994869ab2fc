//! The part of a session that keeps unsaved work on disk.

use std::path::Path;

use anyhow::Result;

use super::Session;
use crate::system::files::{self, Access};
use crate::tui::draft;

/// An unsaved preset needs no draft for as long as it has this text, because that can be had again.
pub(super) enum RecoverableText {
    Imported(String),
    Exported(String),
}

impl Session {
    /// Marks the session as an unsaved import. No draft (the recovery copy of unsaved work) is kept
    /// until the first edit, since the import can be repeated.
    pub fn marked_as_imported(self) -> Self {
        Self {
            recoverable_text: Some(RecoverableText::Imported(self.text().to_owned())),
            ..self.marked_as_unsaved()
        }
    }

    /// Records that a preset with no file has been exported, so that it needs no draft (the
    /// recovery copy of unsaved work) until it changes again. In case the export gets lost, the
    /// preset is copied to one backup file, which the next such export overwrites.
    pub fn mark_exported(&mut self) {
        let has_a_file = self.document.origin.file.is_some() || self.in_place.is_some();
        if has_a_file || !self.needs_a_draft() {
            return;
        }

        // If the copy cannot be written, the draft stays.
        if files::write_with_folder(
            &self.home.last_exported_preset_file(),
            self.text(),
            Access::OwnerOnlyUnflushed,
        )
        .is_ok()
        {
            self.recoverable_text = Some(RecoverableText::Exported(self.text().to_owned()));
            // A new revision makes `update_draft` run again, and so delete the draft.
            self.revision += 1;
        }
    }

    /// Says whether the preset has been exported, but not saved.
    pub fn was_exported_unsaved(&self) -> bool {
        self.is_unsaved() && matches!(self.recoverable_text, Some(RecoverableText::Exported(_)))
    }

    /// Says whether there is unsaved work to keep in a draft, which is a recovery copy on disk. An
    /// unsaved preset needs no draft while its text is still what was imported or exported, because
    /// that text can be had again.
    pub fn needs_a_draft(&self) -> bool {
        let can_be_had_again = match &self.recoverable_text {
            Some(RecoverableText::Imported(text) | RecoverableText::Exported(text)) => {
                text == self.text()
            }
            None => false,
        };
        !can_be_had_again && self.is_unsaved()
    }

    /// Writes the unsaved changes to this session's draft file, which is a recovery copy on disk,
    /// or deletes that file if no such copy is needed. Does nothing if the preset has not changed
    /// since the last call.
    pub fn update_draft(&mut self) -> Result<()> {
        if self.drafted_revision == self.revision {
            return Ok(());
        }

        if self.needs_a_draft() {
            draft::write(
                &self.draft_path,
                &self.document.origin,
                self.original_digest.as_ref(),
                &self.original_group_text(),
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
