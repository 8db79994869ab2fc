//! What to tell the operator after the wizard has given the terminal back.

use anyhow::Result;

use super::app::{App, OnQuit};
use crate::syntax::shell;

pub struct Farewell {
    /// This is the export's text, if the operator asked for it to be printed.
    pub export: Option<String>,
    /// This is set if something is unsaved, and says whether the draft was written. An error comes
    /// with the preset's text, which would otherwise be lost.
    pub draft: Option<Result<(), (anyhow::Error, String)>>,
    /// This command line repeats the export.
    pub command: Option<String>,
}

impl App {
    /// Ends the wizard. Writes the last draft, and returns what is left to print.
    pub fn farewell(mut self, on_quit: OnQuit) -> Farewell {
        self.commit();
        let draft_outcome = self
            .session
            .keep_draft()
            .map_err(|error| (error, self.session.text().to_owned()));

        let export = match on_quit {
            OnQuit::PrintExport => Some(self.session.export().text.clone()),
            OnQuit::PrintNothing => None,
        };
        Farewell {
            export,
            draft: self.session.is_unsaved().then_some(draft_outcome),
            command: self.export_command(),
        }
    }

    /// Returns the command line that repeats the export, if the preset is saved and has no errors.
    fn export_command(&self) -> Option<String> {
        let file = self.session.document().origin.file.as_ref()?;
        let export = self.session.export();
        if self.session.is_unsaved() || export.has_errors() {
            return None;
        }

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
