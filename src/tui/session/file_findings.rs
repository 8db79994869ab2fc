//! The errors and warnings that a group has in its own file, and that the form cannot show.
//!
//! A preset that writes into a team's file has no field for most keys of the group. A fault in one
//! of those reaches the nodes all the same, so the review must not call the group sound.

use std::cell::RefCell;
use std::rc::Rc;

use super::Session;
use crate::finding::{Finding, Severity};
use crate::preset::Key;
use crate::sync;

/// Reading the file is slow, so its findings are kept until the file or the group changes.
#[derive(Default)]
pub(super) struct FileFindingCache(RefCell<Option<CheckedGroup>>);

struct CheckedGroup {
    /// These were the preset's values of `export.into` and `export.group`.
    destination: [String; 2],
    findings: Rc<[Finding]>,
}

impl Session {
    /// Returns the errors and warnings of the node group as it stands on disk, in the file that the
    /// preset writes into, without those that the wizard already reports. The result is cached
    /// until the preset names another file or group, and is not renewed while the operator types.
    pub fn file_findings(&self) -> Rc<[Finding]> {
        let destination = [Key::Into, Key::IntoGroup].map(|key| self.document().field_text(key));
        let mut cache = self.file_findings.0.borrow_mut();
        if let Some(checked) = cache.as_ref()
            && (checked.destination == destination || self.are_rules_paused())
        {
            return checked.findings.clone();
        }

        let findings: Rc<[Finding]> = self.check_the_saved_group().into();
        *cache = Some(CheckedGroup {
            destination,
            findings: findings.clone(),
        });
        findings
    }

    /// Makes the next call of [`Self::file_findings`] read the file again.
    pub fn forget_file_findings(&mut self) {
        self.file_findings = FileFindingCache::default();
    }

    /// Lints the node group as it stands on disk, in the file that the preset writes into. Returns
    /// its errors and warnings, except those of a rule that the wizard already reports.
    fn check_the_saved_group(&self) -> Vec<Finding> {
        if self.is_a_base() {
            return Vec::new();
        }

        let mut wizard_findings = self.findings();
        wizard_findings.retain(|finding| finding.severity != Severity::Note);

        let mut findings = sync::findings_of_saved_group(self.document(), &self.sync_options());
        findings.retain(|finding| {
            let is_already_reported = wizard_findings
                .iter()
                .any(|known| known.rule == finding.rule);
            finding.severity != Severity::Note && !is_already_reported
        });
        findings.sort_by_key(|finding| finding.severity);
        findings
    }
}
