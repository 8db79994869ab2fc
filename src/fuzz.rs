//! The targets under `fuzz/` run these functions. The program itself does not include them.

#![allow(clippy::unwrap_used, reason = "a fuzzer reports a fault by panicking")]

use crate::diagnose::Logs;
use crate::eks::Os;
use crate::preset::locate::LocatedFinding;
use crate::preset::{Destination, Document, PresetOrigin};
use crate::read::{Contents, FileReading, Hints, Reader};
use crate::rules::AskBash;
use crate::sync::{self, FileChange, WriteOptions, WriteRequest};
use crate::{check, import};

/// Fuzzes reading, checking, importing and migrating a file. `start` is prepended to `bytes` to
/// select a parser, as `#!/bin/bash` does.
pub fn file(start: &str, bytes: &[u8]) {
    named("input", start, bytes);
}

/// Fuzzes reading, checking, importing and migrating a file that contains `start` followed by
/// `bytes`. `name` selects the parsers that depend on the file name, such as `terragrunt.hcl`.
pub fn named(name: &str, start: &str, bytes: &[u8]) {
    let bytes = [start.as_bytes(), bytes].concat();
    // The input's length picks the OS to migrate to, so that the fuzzer reaches each of them.
    let to_os = Os::ALL[bytes.len() % Os::ALL.len()];

    match Reader::new(Hints::default()).read(name, None, &bytes) {
        Ok(FileReading::Groups(contents)) => exercise_groups(&contents, name, to_os),
        Ok(FileReading::Preset(text)) => {
            if let Ok(document) = Document::parse(&text, PresetOrigin::default())
                && let Ok(migrated) = import::migrate_preset(&document, &text, to_os)
            {
                assert_parses(&migrated.document);
            }
        }
        // Rejecting the input is fine. Only a panic is a failure.
        Err(_) => {}
    }
}

/// Checks a file, and then explains, imports and migrates its node groups, but only the first two,
/// which keeps each run short. Most results are discarded, because the fuzzer is looking for
/// panics.
fn exercise_groups(contents: &Contents, name: &str, to_os: Os) {
    LocatedFinding::sorted_by_file_and_line(check::check(contents, AskBash::InDoubt), name);

    for group in contents.groups.iter().take(2) {
        if let Some(&os_and_mode) = group.possible_os_mode_pairs().first() {
            group.boot_order(os_and_mode);
        }

        let results = [import::import(group), import::migrate(group, to_os)];
        for imported in results.into_iter().flatten() {
            assert_parses(&imported.document);
        }
    }
}

/// Asserts that a preset can be read back from the text that it is saved as.
fn assert_parses(document: &Document) {
    let reread = Document::parse(&document.to_string(), PresetOrigin::default());
    assert!(reread.is_ok(), "{document}");
}

/// Fuzzes `nodesmith diagnose` with `bytes` as a log or an archive of logs.
pub fn log(bytes: &[u8]) {
    let mut logs = Logs::default();
    // An input may be refused. Only a panic is a failure.
    let _ = logs.add("input", &mut &*bytes);

    for located in logs.diagnose(None).findings {
        if let Some(at) = located.finding.place() {
            at.excerpt();
        }
    }
}

/// Fuzzes `export --into`: writes a fixed preset into `text`, as if that were the user's Terraform
/// or YAML file. If that succeeds, a second write must change nothing.
pub fn into(text: &str) {
    let document = small_preset();
    let folder = tempfile::tempdir().unwrap();
    // An eksctl config or a Kubernetes manifest has a `kind:` key.
    let file_name = if text.contains("kind:") {
        "eks.yaml"
    } else {
        "eks.tf"
    };
    let destination = Destination::GroupInFile {
        file: folder.path().join(file_name),
        group: None,
    };

    let unforced = WriteOptions::default();
    let forced = WriteOptions {
        force: true,
        ..WriteOptions::default()
    };

    // The result is unused. Planning without `force` also exercises the check for overwritten hand
    // edits.
    plan_over(text, &document, &destination, &unforced);
    let first = plan_over(text, &document, &destination, &forced);
    if first.has_errors() {
        return;
    }

    let second = plan_over(&first.after, &document, &destination, &unforced);
    assert!(
        !second.has_errors() && !second.is_stale(),
        "{}\n{}",
        first.after,
        second.after
    );
}

/// Returns a valid preset named `web`, with one label and one command.
fn small_preset() -> Document {
    const PRESET: &str =
        "os = 'al2023'\nami-mode = 'managed'\nbootstrap.labels.a = 'b'\ncommands.pre = 'date'";

    let origin = PresetOrigin {
        name: "web".to_owned(),
        ..PresetOrigin::default()
    };
    Document::parse(PRESET, origin).unwrap()
}

/// Writes `text` to the destination file, and returns the change that exporting the preset into
/// that file would make.
fn plan_over(
    text: &str,
    preset: &Document,
    destination: &Destination,
    options: &WriteOptions,
) -> FileChange {
    std::fs::write(destination.file(), text).unwrap();
    let request = WriteRequest::new(preset.clone(), destination.clone());
    sync::plan(request, options)
}
