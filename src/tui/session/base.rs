//! The part of a session whose preset is only a base for others.
//!
//! A base leaves things to the presets that extend it, so by itself it would be full of errors. It
//! is shown as one of those presets would have it, and only its own values get findings.

use super::Session;
use crate::eks::{AmiMode, Os};
use crate::finding::{Finding, Rule};
use crate::preset::{Document, FieldAddress, Key};

/// Without these fields there is no export to show.
const FIELDS_TO_BORROW: [Key; 3] = [Key::Os, Key::AmiMode, Key::To];

/// These rules give the same finding whatever the OS is.
const RULES_FOR_ANY_OS: [Rule; 3] = [Rule::UnknownKey, Rule::InvalidValue, Rule::UnreadableFile];

pub(super) struct BaseRole {
    /// This preset extends the base, if any does.
    extending_preset: Option<Document>,
    /// The base has an export of its own, because it sets all that one needs.
    is_complete: bool,
}

impl BaseRole {
    /// Fills in stand-ins for the OS, AMI mode and target that a `base` preset leaves to the
    /// presets that extend it, so that it can be exported for the preview.
    pub(super) fn fill_in_stand_ins(&self, base: &mut Document) {
        for key in FIELDS_TO_BORROW {
            if base.field_text(key).is_empty() {
                base.set_text(key, &self.value_to_borrow(key));
            }
        }
    }

    /// Returns a stand-in for the value at `key`, which the base preset leaves unset. It comes from
    /// a preset that extends the base, or is a default if there is no such preset.
    fn value_to_borrow(&self, key: Key) -> String {
        match (&self.extending_preset, key) {
            (Some(extending_preset), _) => extending_preset.field_text(key),
            (None, Key::Os) => Os::Al2023.id().to_owned(),
            (None, Key::AmiMode) => AmiMode::Managed.id().to_owned(),
            (None, _) => String::new(),
        }
    }
}

impl Session {
    /// Treats the preset as a base from now on, if it exists only for other presets to extend and
    /// describes no node group of its own. `dependents` are the presets that extend it.
    pub fn detect_base_role(&mut self, dependents: Vec<Document>) {
        if !self
            .document()
            .serves_only_as_a_base(!dependents.is_empty())
        {
            return;
        }

        self.base_role = Some(BaseRole {
            // One dependent lends the preview the OS, AMI mode and target that the base leaves
            // unset.
            extending_preset: dependents.into_iter().next(),
            // An export with errors means that the base leaves required values to its dependents.
            is_complete: !self.export().has_errors(),
        });
        self.mark_changed();
    }

    /// Says whether the preset exists only for other presets to extend, and describes no node group
    /// of its own.
    pub fn is_a_base(&self) -> bool {
        self.base_role.is_some()
    }

    /// Says whether the preset is a base (one that other presets extend) that cannot be exported by
    /// itself, because it leaves required values to them.
    pub fn is_an_incomplete_base(&self) -> bool {
        self.base_role
            .as_ref()
            .is_some_and(|role| !role.is_complete)
    }

    /// Keeps only the findings about values that this base preset sets. A base leaves other
    /// required values to the presets that extend it, so lacking them is no fault.
    pub(super) fn keep_findings_that_apply_to_a_base(&self, findings: &mut Vec<Finding>) {
        findings.retain(|finding| is_about_a_value_in(self.document(), finding));
        // Findings that rest on a guessed OS could be wrong.
        if self.is_os_a_guess() {
            findings.retain(|finding| finding.is_one_of(&RULES_FOR_ANY_OS));
        }
    }

    /// Says whether this base preset is checked against a default OS, because it names no OS and
    /// there is no preset that extends it to borrow one from.
    fn is_os_a_guess(&self) -> bool {
        let Some(base_role) = &self.base_role else {
            return false;
        };
        self.document().field_text(Key::Os).is_empty() && base_role.extending_preset.is_none()
    }
}

/// Says whether `finding` is about a value that `document` sets.
fn is_about_a_value_in(document: &Document, finding: &Finding) -> bool {
    let Some(path) = finding.key() else {
        return false;
    };
    if document.get(path).is_some() {
        return true;
    }
    // The path may lead to a part of a field's value.
    FieldAddress::containing(path).is_some_and(|field| !document.field_text(field).is_empty())
}
