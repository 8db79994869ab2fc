use std::fs;

use super::glance::MOST_ENTRIES;
use super::*;
use crate::eks::{AmiMode, Os};
use crate::export::export;
use crate::export::tests::complete;
use crate::import::import;
use crate::read::FileReading;

const PRESET: &str = "os = \"al2023\"\nami-mode = \"managed\"\n[cluster]\nname = \"prod\"\n";
const SCRIPT: &str = "#!/bin/bash\n/etc/eks/bootstrap.sh prod\n";
const EKSCTL: &str = "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\n";

fn folder_with(files: &[(impl AsRef<Path>, impl AsRef<[u8]>)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, contents) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    folder
}

/// Runs the wizard's quick, size-limited search on a folder.
fn glance_at(folder: &Path) -> Repository {
    RepositorySearch::new(SearchScope::QuickSearch)
        .run(&[folder.to_owned()])
        .unwrap()
}

/// Returns a line for each file that the wizard could open.
fn describe_files(repository: &Repository) -> Vec<String> {
    let mut lines = Vec::new();
    for FoundFile { path, content_kind } in &repository.files {
        let name = path.file_name().unwrap().display();
        match content_kind {
            FileContentKind::Preset(position) if repository.presets[*position].document.is_ok() => {
                lines.push(format!("{name}: preset"))
            }
            FileContentKind::Groups { tool, count } => {
                lines.push(format!("{name}: {count} of {tool}"))
            }
            _ => {}
        }
    }
    lines
}

#[test]
fn a_quick_search_lists_only_usable_files_with_the_shallowest_first() {
    let groups = format!("{EKSCTL}nodeGroups: [{{name: a}}, {{name: b}}]\n");
    let folder = folder_with(&[
        ("a/boot.sh", SCRIPT),
        ("z.yaml", &groups),
        ("a/b/workers.toml", PRESET),
        // These files have no node group, or do not parse.
        ("no-groups.yaml", EKSCTL),
        ("broken.toml", "ami-mode = \"managed\n"),
        ("Cargo.toml", "[package]\nname = \"nodeadm\"\n"),
        ("build.sh", "#!/bin/bash\nmake\n"),
        ("schema.json", "{\n\"title\": \"NodeConfig\"\n}\n"),
        // These files are in folders that are skipped: build output, hidden folders and
        // dependencies.
        ("target/CACHEDIR.TAG", ""),
        ("target/boot.sh", SCRIPT),
        (".cache/workers.toml", PRESET),
        ("node_modules/boot.sh", SCRIPT),
    ]);
    let repository = glance_at(folder.path());
    let expected = [
        "z.yaml: 2 of eksctl",
        "boot.sh: 1 of userdata",
        "workers.toml: preset",
    ];
    assert_eq!(describe_files(&repository), expected);
    assert!(!repository.is_incomplete);
}

#[test]
fn an_export_for_each_target_is_listed_and_can_be_imported() {
    for &target in Target::ALL {
        let name = format!("workers.{}", target.extension());
        // `complete` gives a minimal valid preset. A target that cannot export it gives no text.
        let text = export(&complete((Os::Al2023, AmiMode::Custom), target)).text;
        if text.is_empty() {
            continue;
        }
        let folder = folder_with(&[(&name, &text)]);
        assert_eq!(
            describe_files(&glance_at(folder.path())).len(),
            1,
            "{target}"
        );
        let path = folder.path().join(&name);
        let reading = Reader::default().read(&name, Some(&path), text.as_bytes());
        let Ok(FileReading::Groups(contents)) = reading else {
            panic!("{target}")
        };
        assert!(import(&contents.groups[0]).is_ok(), "{target}");
    }
}

/// Returns `count` files in the folder `far`, each as its name and its text.
fn far_files(count: usize, extension: &str, text: String) -> Vec<(String, String)> {
    (0..count)
        .map(|number| (format!("far/{number}.{extension}"), text.clone()))
        .collect()
}

#[test]
fn a_quick_search_that_hits_a_limit_is_incomplete_but_finds_top_level_files() {
    let padding = "# ".repeat(100_000);
    // In order, these exceed the limits on depth, number of files, size of one file, and total size
    // (with other files, and then with presets).
    let files_beyond_each_limit = [
        vec![("a/b/c/d/e/workers.toml".to_owned(), PRESET.to_owned())],
        far_files(MOST_ENTRIES, "md", String::new()),
        far_files(1, "txt", padding.repeat(2)),
        far_files(25, "txt", padding.clone()),
        far_files(12, "toml", format!("{PRESET}{padding}")),
    ];
    for (case, mut files) in files_beyond_each_limit.into_iter().enumerate() {
        files.push(("near.toml".to_owned(), PRESET.to_owned()));
        let repository = glance_at(folder_with(&files).path());
        assert!(repository.is_incomplete, "case {case}");
        assert_eq!(describe_files(&repository)[0], "near.toml: preset");
    }
}

#[cfg(unix)]
#[test]
fn a_named_pipe_and_a_symlink_loop_are_skipped() {
    let folder = folder_with(&[("boot.sh", SCRIPT)]);
    std::os::unix::fs::symlink(".", folder.path().join("loop")).unwrap();
    let status = std::process::Command::new("mkfifo")
        .arg(folder.path().join("pipe"))
        .status();
    assert!(status.unwrap().success());
    assert_eq!(
        describe_files(&glance_at(folder.path())),
        ["boot.sh: 1 of userdata"]
    );
}
