//! What to tell the operator after the wizard has given the terminal back.

use std::path::PathBuf;

use super::app::{App, OnQuit};
use crate::syntax::shell;

pub struct ExitOutput {
    /// This is the export's text, if the operator asked for it to be printed.
    pub export: Option<String>,
    pub draft: DraftOutcome,
    /// This command line repeats the export.
    pub command: Option<String>,
}

/// What became of the operator's unsaved changes when the wizard ended.
pub enum DraftOutcome {
    NothingUnsaved,
    /// The changes were written to a draft.
    Kept,
    /// The preset was exported as it is, so it needs no draft. This file has a copy of it.
    Exported(PathBuf),
    /// The draft could not be written, so `preset_text` is all that is left of the changes.
    Lost {
        error: anyhow::Error,
        preset_text: String,
    },
}

impl App {
    /// Ends the wizard: writes the draft of any unsaved changes one last time, and returns what to
    /// print once the terminal is restored.
    pub fn save_draft_and_finish(mut self, on_quit: OnQuit) -> ExitOutput {
        self.store_typed_text_and_lint();
        // Printing counts as an export. For a preset that has no file, this keeps a backup copy in
        // place of the draft. It changes nothing for any other preset.
        if on_quit == OnQuit::PrintExport {
            self.session.mark_exported();
        }

        let written = self.session.update_draft();
        let draft = if self.session.needs_a_draft() {
            match written {
                Ok(()) => DraftOutcome::Kept,
                Err(error) => DraftOutcome::Lost {
                    error,
                    preset_text: self.session.text().to_owned(),
                },
            }
        } else if self.session.was_exported_unsaved() {
            DraftOutcome::Exported(self.home.last_exported_preset_file())
        } else {
            DraftOutcome::NothingUnsaved
        };

        let export = match on_quit {
            OnQuit::PrintExport => Some(self.session.export().text.clone()),
            OnQuit::PrintNothing => None,
        };
        ExitOutput {
            export,
            draft,
            command: self.export_command(),
        }
    }

    /// Returns the `nodesmith export …` command that produces the same export without the wizard.
    /// Returns `None` if the preset is unsaved, has errors, or is only a base for other presets.
    fn export_command(&self) -> Option<String> {
        let file = self.session.document().origin.file.as_ref()?;
        let export = self.session.export();
        if self.session.is_unsaved() || self.session.is_a_base() || export.has_errors() {
            return None;
        }

        // A preset in nodesmith's own presets folder is found by its name, and any other by its
        // path.
        let is_among_saved_presets = file.parent() == Some(self.home.presets().folder());
        let preset = if is_among_saved_presets {
            export.preset.name.clone()
        } else {
            file.display().to_string()
        };
        Some(format!(
            "nodesmith export {} --to {}",
            shell::quote(&preset),
            export.target()
        ))
    }
}
