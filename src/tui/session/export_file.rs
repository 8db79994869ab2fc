//! Remembers the file that a new preset was exported to, so that saving the preset can tie the two
//! together.

use std::path::{Path, PathBuf};

use super::Session;
use crate::preset;
use crate::tui::draft::Digest;

pub(super) struct ExportFile {
    path: PathBuf,
    /// The preset had this text when it was exported.
    preset_text: String,
    /// The file had this digest just after it was written.
    digest: Option<Digest>,
}

impl Session {
    /// Remembers that the export was written to `path`, so that "Save as" can tie the preset to
    /// that file.
    pub fn note_export_to(&mut self, path: &Path) {
        // The export for another target is not the preset's own.
        if self.viewed_target.is_some() {
            return;
        }
        self.last_export_file = Some(ExportFile {
            path: path.to_owned(),
            preset_text: self.text().to_owned(),
            digest: Digest::of_file(path),
        });
    }

    /// Returns the file that a new preset was last exported to. Returns `None` if the preset has
    /// been saved or names a destination file, or if the preset or the exported file has changed
    /// since the export.
    pub fn file_exported_to(&self) -> Option<&Path> {
        let file = self.last_export_file.as_ref()?;
        let is_new = self.document.origin.file.is_none() && self.in_place.is_none();
        if !is_new || preset::destination(self.document()).is_some() {
            return None;
        }

        let is_unchanged =
            file.preset_text == self.text() && file.digest == Digest::of_file(&file.path);
        is_unchanged.then_some(&file.path)
    }
}
