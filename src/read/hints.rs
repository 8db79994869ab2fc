//! What the operator says about a file.

use crate::eks::{AmiMode, Kubernetes, Os};
use crate::preset::{Document, Key};
use crate::system::files::FileReach;

#[derive(Clone, Copy, Debug, Default)]
pub struct Hints {
    pub os: Option<Os>,
    pub mode: Option<AmiMode>,
    pub kubernetes: Option<Kubernetes>,
    /// Limits which other files may be opened because the file that is read names them.
    pub file_reach: FileReach,
}

impl Hints {
    /// Writes the OS, AMI mode and Kubernetes version that the operator gave into a preset.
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
