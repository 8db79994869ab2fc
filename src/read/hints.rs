//! What the operator says about a file.

use crate::eks::{AmiMode, Kubernetes, Os};
use crate::preset::{Document, Key};

#[derive(Clone, Copy, Debug, Default)]
pub struct Hints {
    pub os: Option<Os>,
    pub mode: Option<AmiMode>,
    pub kubernetes: Option<Kubernetes>,
    /// Whether a file may name others outside its repository.
    pub allow_outside: bool,
}

impl Hints {
    /// Sets the fields of a preset that say the same.
    pub fn apply_to(&self, document: &mut Document) {
        if let Some(os) = self.os {
            document.set_text(Key::Os, os.id());
        }
        if let Some(mode) = self.mode {
            document.set_text(Key::AmiMode, mode.id());
        }
        if let Some(version) = self.kubernetes {
            document.set_text(Key::Kubernetes, &version.to_string());
        }
    }
}
