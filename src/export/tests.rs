//! The guarantees of every export, over every cell and target.

mod findings;
mod format_1;
mod labels;
mod nodes;
mod outline;
mod readers;
mod round_trip;
mod routes;
mod rules;
mod tools;

use super::{Export, export};
use crate::eks::{AmiMode, Os, Target};
use crate::finding::Severity;
use crate::preset::{Document, Key, Origin, Source};

pub type Cell = (Os, AmiMode);

pub fn cells() -> impl Iterator<Item = Cell> {
    let modes = |os: &'static Os| {
        AmiMode::ALL
            .iter()
            .filter(|mode| os.has_mode(**mode))
            .map(|mode| (*os, *mode))
    };
    Os::ALL.iter().flat_map(modes)
}

pub fn with(document: &Document, fields: &[(Key, &str)]) -> Document {
    let mut document = document.clone();
    for (key, typed) in fields {
        document.set_text(*key, typed);
    }
    document
}

/// A preset with no options, and every value that the target needs in this cell.
pub fn complete((os, mode): Cell, target: Target) -> Document {
    let origin = Origin {
        name: "workers".to_owned(),
        ..Origin::default()
    };
    let fixture =
        Document::parse(include_str!("../../tests/fixtures/complete.toml"), origin).unwrap();
    let is_manager = target == Target::InstanceManager;
    let needs_ami = mode == AmiMode::Custom || (is_manager && mode == AmiMode::SelfManaged);
    let needs_role = target == Target::Karpenter || (is_manager && mode == AmiMode::Managed);
    let example = |key: Key, is_needed| (key, if is_needed { key.field().example } else { "" });
    with(
        &fixture,
        &[
            (Key::Os, os.id()),
            (Key::AmiMode, mode.id()),
            (Key::To, target.id()),
            example(Key::AmiId, needs_ami),
            example(Key::Role, needs_role),
        ],
    )
}

fn errors(export: &Export) -> Vec<String> {
    let errors = export.findings.iter().filter(|finding| finding.is_error());
    errors
        .map(|finding| {
            format!(
                "{}: {}",
                finding.key().cloned().unwrap_or_default(),
                finding.message
            )
        })
        .collect()
}

#[test]
fn there_are_fourteen_cells() {
    assert_eq!(cells().count(), 14);
}

#[test]
fn every_built_in_preset_exports_without_a_warning() {
    for source in Source::built_in() {
        let document = with(&source.parse().unwrap(), &[(Key::To, "terraform")]);
        let findings = export(&document).findings;
        let loud: Vec<_> = findings
            .iter()
            .filter(|finding| finding.severity != Severity::Note)
            .collect();
        assert!(loud.is_empty(), "{}: {loud:?}", source.origin.name);
    }
}
