//! The bytes that format 1 renders. A changed byte replaces people's nodes, so no tool rewrites
//! the files in `tests/format-1`. A correction edits them by hand, and goes in `CHANGELOG.md`.

use std::fs;
use std::path::{Path, PathBuf};

use super::{errors, with};
use crate::export::export;
use crate::preset::{Document, Key, PresetOrigin, PresetSource};

/// In each frozen file, this line stands between a preset and its export.
const SEPARATOR: &str = "======== renders\n";

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1")
}

/// Asserts that the document exports without errors, to exactly the `frozen` text.
fn assert_renders(document: &Document, frozen: &str, name: &str) {
    let export = export(document);
    assert_eq!(errors(&export), [""; 0], "{name}");
    let difference = crate::syntax::diff::unified(frozen, &export.text);
    assert!(
        export.text == frozen,
        "{name} renders other bytes:\n{difference}"
    );
}

#[test]
fn each_frozen_preset_exports_the_same_bytes_with_or_without_a_format_key() {
    let paths = folder()
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let paths: Vec<_> = paths.filter(|path| path.is_file()).collect();
    assert!(paths.len() >= 138, "frozen cases are missing");
    for path in paths {
        let case = fs::read_to_string(&path).unwrap();
        let (preset, frozen) = case.split_once(SEPARATOR).unwrap();
        let origin = PresetOrigin {
            name: "workers".to_owned(),
            ..PresetOrigin::default()
        };
        let document = Document::parse(preset, origin).unwrap();
        let name = path.display().to_string();
        assert_renders(&document, frozen, &name);
        // A preset with no `format` key must be treated as format 1.
        assert_renders(&with(&document, &[(Key::Format, "")]), frozen, &name);
    }
}

#[test]
fn each_built_in_preset_renders_its_frozen_bytes() {
    for source in PresetSource::built_in() {
        let name = &source.origin.name;
        let frozen = fs::read_to_string(folder().join(format!("built-in/{name}.tftpl"))).unwrap();
        let document = with(&source.parse().unwrap(), &[(Key::To, "templatefile")]);
        assert_renders(&document, &frozen, name);
    }
}

#[test]
fn saving_a_preset_with_no_format_writes_format_1() {
    let mut document = Document::parse("os = 'al2023'\n", PresetOrigin::default()).unwrap();
    document.write_defaults();
    assert_eq!(document.field_text(Key::Format), "1");
}
