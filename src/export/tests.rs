//! The guarantees of every export, over every cell and target.

mod expressions;
mod findings;
mod format_1;
mod labels;
mod nodes;
mod outline;
mod plain;
mod readers;
mod round_trip;
mod routes;
mod rules;
mod tools;

use super::{Export, export};
use crate::eks::{AmiMode, Os, Target};
use crate::finding::Severity;
use crate::preset::{Document, Key, PresetOrigin, PresetSource};

pub type OsAndMode = (Os, AmiMode);

/// Returns every valid pair of an OS and an AMI mode. The tests call such a pair a cell.
pub fn cells() -> impl Iterator<Item = OsAndMode> {
    let mut cells = Vec::new();
    for &os in Os::ALL {
        for &mode in AmiMode::ALL {
            if os.has_mode(mode) {
                cells.push((os, mode));
            }
        }
    }
    cells.into_iter()
}

/// Returns every combination of an OS, an AMI mode and an export target.
fn every_export() -> impl Iterator<Item = (OsAndMode, Target)> {
    cells().flat_map(|cell| Target::ALL.iter().map(move |target| (cell, *target)))
}

/// Returns a copy of the preset with `fields` set from text, as if entered in the wizard. An empty
/// text unsets the field.
pub fn with(document: &Document, fields: &[(Key, &str)]) -> Document {
    let mut document = document.clone();
    for (key, typed) in fields {
        document.set_text(*key, typed);
    }
    document
}

/// Returns a minimal valid preset for this OS, AMI mode and target. It has the cluster's details
/// and whatever else the target requires, but no commands or kubelet settings.
pub fn complete((os, mode): OsAndMode, target: Target) -> Document {
    let origin = PresetOrigin {
        name: "workers".to_owned(),
        ..PresetOrigin::default()
    };
    let fixture =
        Document::parse(include_str!("../../tests/fixtures/complete.toml"), origin).unwrap();

    // A custom AMI needs its id, and instance-manager cannot look up most AMIs. Karpenter and
    // instance-manager's managed groups create no node role. An empty text unsets a field.
    let is_manager = target == Target::InstanceManager;
    let needs_ami = mode == AmiMode::Custom || (is_manager && mode == AmiMode::SelfManaged);
    let needs_role = target == Target::Karpenter || (is_manager && mode == AmiMode::Managed);
    let ami_id = if needs_ami {
        Key::AmiId.field().example
    } else {
        ""
    };
    let role = if needs_role {
        Key::Role.field().example
    } else {
        ""
    };

    with(
        &fixture,
        &[
            (Key::Os, os.id()),
            (Key::AmiMode, mode.id()),
            (Key::To, target.id()),
            (Key::AmiId, ami_id),
            (Key::Role, role),
        ],
    )
}

/// Returns each error of the export as `key: message`.
fn errors(export: &Export) -> Vec<String> {
    let mut errors = Vec::new();
    for finding in export.errors() {
        let key = finding.key().cloned().unwrap_or_default();
        errors.push(format!("{key}: {}", finding.message));
    }
    errors
}

#[test]
fn there_are_fourteen_pairs_of_os_and_ami_mode() {
    // Five OSes have three modes each, except that Ubuntu has no `managed`.
    assert_eq!(cells().count(), 14);
}

#[test]
fn every_built_in_preset_exports_without_a_warning() {
    for source in PresetSource::built_in() {
        let document = with(&source.parse().unwrap(), &[(Key::To, "terraform")]);
        let findings = export(&document).findings;
        let above_a_note: Vec<_> = findings
            .iter()
            .filter(|finding| finding.severity != Severity::Note)
            .collect();
        assert!(
            above_a_note.is_empty(),
            "{}: {above_a_note:?}",
            source.origin.name
        );
    }
}
