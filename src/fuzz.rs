//! What the targets under `fuzz/` run. It exists only in their builds.

use crate::eks::Os;
use crate::preset::locate::Located;
use crate::preset::{Destination, Document, Origin};
use crate::read::{Hints, Reader, Reading};
use crate::rules::AskBash;
use crate::sync::{self, Options, Request};
use crate::{check, export, import};

/// Takes `bytes` through everything that reads a file. `start` steers them to one reader.
pub fn file(start: &str, bytes: &[u8]) {
    named("input", start, bytes);
}

/// The same for the readers that a file's name chooses.
pub fn named(name: &str, start: &str, bytes: &[u8]) {
    let bytes = [start.as_bytes(), bytes].concat();
    let to = Os::ALL[bytes.len() % Os::ALL.len()];
    match Reader::new(Hints::default()).read(name, None, &bytes) {
        Ok(Reading::Groups(contents)) => {
            Located::all(check::check(&contents, AskBash::InDoubt), name);
            for group in contents.groups.iter().take(2) {
                group
                    .cells()
                    .into_iter()
                    .take(1)
                    .for_each(|cell| drop(group.boot_order(cell)));
                let results = [import::import(group), import::migrate(group, to)];
                for imported in results.into_iter().flatten() {
                    assert_parses(&imported.document);
                }
            }
        }
        Ok(Reading::Preset(text)) => {
            let document = Document::parse(&text, Origin::default());
            let migrated = document
                .ok()
                .and_then(|document| import::migrate_preset(&document, &text, to).ok());
            if let Some(migrated) = migrated {
                assert_parses(&migrated.document);
            }
        }
        Err(_) => {}
    }
}

fn assert_parses(document: &Document) {
    assert!(
        Document::parse(&document.to_string(), Origin::default()).is_ok(),
        "{document}"
    );
}

/// Takes `bytes` through `diagnose`, as a log or an archive of them.
pub fn log(bytes: &[u8]) {
    let mut logs = crate::diagnose::Logs::default();
    drop(logs.add("input", &mut &*bytes));
    for found in logs.diagnose(None).findings {
        found.finding.place().map(|at| at.excerpt());
    }
}

/// Writes a preset into `text` as a file of the team's. A second run has to change nothing.
pub fn into(text: &str) {
    const PRESET: &str =
        "os = 'al2023'\nami-mode = 'managed'\nbootstrap.labels.a = 'b'\ncommands.pre = 'date'";
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(if text.contains("kind:") {
        "eks.yaml"
    } else {
        "eks.tf"
    });
    let origin = Origin {
        name: "web".to_owned(),
        ..Origin::default()
    };
    let document = Document::parse(PRESET, origin).unwrap();
    let destination = Destination::Into {
        file: file.clone(),
        group: None,
    };
    let plan = |text: &str, force: bool| {
        std::fs::write(&file, text).unwrap();
        let request = Request::new(document.clone(), destination.clone());
        sync::plan(
            request,
            &Options {
                force,
                ..Options::default()
            },
        )
    };

    // Without force, the search for losses runs too.
    plan(text, false);
    let first = plan(text, true);
    if !first.has_errors() {
        let second = plan(&first.after, false);
        assert!(
            !second.has_errors() && !second.is_stale(),
            "{}\n{}",
            first.after,
            second.after
        );
    }
}
