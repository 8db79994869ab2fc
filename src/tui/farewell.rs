//! What to tell the operator once the terminal is theirs again.

use anyhow::Result;

use super::app::{App, OnQuit};
use crate::syntax::shell;

pub struct Farewell {
    pub export: Option<String>,
    /// Set if something is unsaved. An error comes with the text that could not be kept.
    pub draft: Option<Result<(), (anyhow::Error, String)>>,
    /// The command line that repeats the export.
    pub command: Option<String>,
}

impl App {
    pub fn farewell(mut self, on_quit: OnQuit) -> Farewell {
        self.commit();
        let kept = self
            .session
            .keep_draft()
            .map_err(|error| (error, self.session.text().to_owned()));
        let (export, is_unsaved) = (self.session.export(), self.session.is_unsaved());
        let file = self
            .session
            .document()
            .origin
            .file
            .as_ref()
            .filter(|_| !is_unsaved && !export.has_errors());
        let command = file.map(|file| {
            let is_among_saved_presets = file.parent() == Some(self.home.presets().folder());
            let preset = if is_among_saved_presets {
                export.preset.name.clone()
            } else {
                file.display().to_string()
            };
            format!(
                "nodesmith export {} --to {}",
                shell::quote(&preset),
                export.target()
            )
        });
        Farewell {
            export: (on_quit == OnQuit::PrintExport).then(|| export.text.clone()),
            draft: is_unsaved.then_some(kept),
            command,
        }
    }
}
