//! The guard in front of every write, and how `sync` accounts for its work, through the real binary.

#![cfg(test)]

mod support;

use support::{Folder, Run};

const START: &str = "os = 'al2023'\nami-mode = 'managed'\ncluster.name = 'prod'\n";

const CLUSTER: &str = "\
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
managedNodeGroups:
  - name: web
    maxSize: 4
  - name: jobs
";

const MODULE: &str = r#"module "eks" {
  source  = "terraform-aws-modules/eks/aws"
  version = "~> 21.0"

  eks_managed_node_groups = {
    web = {
      max_size = 4
    }
  }
}
"#;

/// Each way in which a preset keeps a file, with what the file holds at first.
const WAYS: [Way; 5] = [
    Way {
        file: "eks.yaml",
        at_first: CLUSTER,
        export: "export.into = '../eks.yaml'",
    },
    Way {
        file: "eks.tf",
        at_first: MODULE,
        export: "export.into = '../eks.tf'",
    },
    Way {
        file: "web.tf",
        at_first: "",
        export: "export = { to = 'terraform', output = '../web.tf' }",
    },
    Way {
        file: "web.txt",
        at_first: "",
        export: "export.output = '../web.txt'",
    },
    Way {
        file: "web.tftpl",
        at_first: "",
        export: "export = { to = 'templatefile', output = '../web.tftpl' }",
    },
];

struct Way {
    file: &'static str,
    at_first: &'static str,
    export: &'static str,
}

impl Way {
    /// A repository in which `nodes/web.toml` has written the file.
    fn synced(&self) -> Folder {
        let folder = repository();
        folder.write(self.file, self.at_first);
        folder.write(
            "nodes/web.toml",
            format!("{START}commands.pre = 'echo one'\n{}", self.export),
        );
        succeeds(&folder, "sync");
        folder
    }
}

fn repository() -> Folder {
    let folder = Folder::new();
    std::fs::remove_file(folder.path("complete.toml")).unwrap();
    folder.write(".git/HEAD", "");
    folder
}

/// The operator's own settings are elsewhere, as they are for a colleague.
fn run(folder: &Folder, line: &str) -> Run {
    Run::of(
        folder
            .command(line)
            .env("NODESMITH_HOME", folder.path(".git/home")),
    )
}

#[track_caller]
fn succeeds(folder: &Folder, line: &str) -> Run {
    let run = run(folder, line);
    assert_eq!(run.code, 0, "{line}: {}{}", run.out, run.err);
    run
}

#[track_caller]
fn fails_saying(folder: &Folder, line: &str, words: &[&str]) {
    let run = run(folder, line);
    let says_all = words.iter().all(|word| run.err.contains(word));
    assert!(run.code != 0 && says_all, "{line}: {}{}", run.out, run.err);
}

#[track_caller]
fn edit(folder: &Folder, file: &str, old: &str, new: &str) {
    let text = folder.read(file);
    assert!(text.contains(old), "{text}");
    folder.write(file, text.replace(old, new));
}

fn rename(folder: &Folder, from: &str, to: &str) {
    folder.write(to, folder.read(from));
    std::fs::remove_file(folder.path(from)).unwrap();
}

#[test]
fn a_preset_changes_its_own_text_freely() {
    for way in WAYS {
        let folder = way.synced();
        edit(&folder, "nodes/web.toml", "echo one", "echo two");

        succeeds(&folder, "sync");
        assert!(folder.read(way.file).contains("echo two"));
    }
}

#[test]
fn a_hand_edit_is_shown_and_kept_until_the_preset_has_it() {
    for way in WAYS {
        let folder = way.synced();
        edit(&folder, way.file, "echo one", "echo hotfix");
        let edited = folder.read(way.file);

        fails_saying(&folder, "sync", &["edited by hand", "| echo hotfix"]);
        assert_eq!(folder.read(way.file), edited);

        edit(&folder, "nodes/web.toml", "echo one", "echo hotfix");
        assert!(succeeds(&folder, "sync").err.contains("all are up to date"));
        edit(&folder, "nodes/web.toml", "echo hotfix", "echo two");
        succeeds(&folder, "sync");
    }
}

#[test]
fn a_line_that_was_deleted_by_hand_comes_back_only_by_force() {
    for way in WAYS {
        let folder = way.synced();
        let text = folder.read(way.file);
        let kept: String = text
            .split_inclusive('\n')
            .filter(|line| !line.contains("echo one"))
            .collect();
        folder.write(way.file, kept);

        fails_saying(&folder, "sync", &["edited by hand"]);
        succeeds(&folder, "sync --force");
        assert_eq!(folder.read(way.file), text);
    }
}

#[test]
fn a_checkout_with_crlf_is_no_hand_edit() {
    for way in WAYS {
        let folder = way.synced();
        edit(&folder, way.file, "\n", "\r\n");
        edit(&folder, "nodes/web.toml", "echo one", "echo two");
        succeeds(&folder, "sync");
    }
}

#[test]
fn a_preset_of_the_same_name_in_another_folder_is_another_preset() {
    for way in WAYS {
        let folder = way.synced();
        folder.write(
            "other/web.toml",
            folder.read("nodes/web.toml").replace("one", "two"),
        );

        fails_saying(
            &folder,
            "sync other",
            &["another preset, nodes/web.toml", "| echo one"],
        );
    }
}

#[test]
fn a_preset_that_moved_takes_its_text_along_and_one_that_is_gone_is_reported() {
    for way in WAYS {
        let folder = way.synced();
        rename(&folder, "nodes/web.toml", "moved/web.toml");
        assert!(!succeeds(&folder, "sync").err.contains("warning"));

        std::fs::remove_file(folder.path("moved/web.toml")).unwrap();
        let said = succeeds(&folder, "sync --check").err;
        assert!(
            said.contains("moved/web.toml was moved or deleted") && said.contains(way.file),
            "{said}"
        );
    }
}

#[test]
fn a_text_with_no_digest_is_current_and_gets_one() {
    let without_digest = |file: &str, text: &str| match file {
        "web.tf" => text
            .split_inclusive('\n')
            .filter(|line| !line.contains("Digest: "))
            .collect(),
        _ => {
            let (start, rest) = text.split_once(" Digest: ").unwrap();
            format!(
                "{}\n{}",
                start.replace("nodes/web.toml", "web"),
                rest.split_once('\n').unwrap().1
            )
        }
    };
    for way in &WAYS[..3] {
        let folder = way.synced();
        let stamped = folder.read(way.file);
        let unstamped = without_digest(way.file, &stamped);
        folder.write(way.file, &unstamped);

        succeeds(&folder, "sync --check");
        assert_eq!(folder.read(way.file), unstamped);
        assert!(succeeds(&folder, "sync").out.contains("none"));
        assert_eq!(folder.read(way.file), stamped);
    }
}

#[test]
fn a_key_that_the_team_changes_outside_the_markers_is_not_put_back() {
    let folder = WAYS[0].synced();
    edit(
        &folder,
        "nodes/web.toml",
        "commands.pre",
        "group.max-size = 4\ncommands.pre",
    );
    succeeds(&folder, "sync --check");

    edit(&folder, "eks.yaml", "maxSize: 4", "maxSize: 40");
    fails_saying(&folder, "sync", &["| maxSize: 40"]);
}

#[test]
fn an_export_to_a_named_file_has_the_same_guard_and_adds_no_other_file() {
    for target in ["terraform", "userdata", "userdata-base64"] {
        let folder = repository();
        folder.write("web.toml", format!("{START}commands.pre = 'echo one'"));
        let export = format!("export web.toml --to {target} -o out");
        succeeds(&folder, &export);
        succeeds(&folder, &format!("{export} --set commands.pre=date"));
        succeeds(
            &folder,
            &format!("export web.toml --to {target} --set commands.pre=date --check out"),
        );
        assert!(!folder.path(".nodesmith.lock").exists());

        fails_saying(
            &folder,
            &export.replace("web.toml", "al2023-managed"),
            &["another preset, web.toml"],
        );
        folder.write("out", folder.read("out") + "\n\n");
        fails_saying(&folder, &export, &["edited by hand"]);
        succeeds(&folder, &format!("{export} --force"));
    }
}

#[test]
fn force_does_not_write_what_an_override_file_would_replace() {
    let folder = WAYS[1].synced();
    folder.write("dev_override.tf", "module \"eks\" {\n  name = \"dev\"\n}\n");
    succeeds(&folder, "sync");

    folder.write(
        "dev_override.tf",
        "module \"eks\" {\n  eks_managed_node_groups = {}\n}\n",
    );
    fails_saying(
        &folder,
        "sync --force",
        &["dev_override.tf sets `eks_managed_node_groups`"],
    );
}

#[test]
fn an_override_file_that_keeps_a_new_version_from_the_group_stops_the_write() {
    let root = r#"resource "aws_launch_template" "web" {
  name = "web"
}
resource "aws_eks_node_group" "web" {
  ami_type = "AL2023_x86_64_STANDARD"
  launch_template {
    id      = aws_launch_template.web.id
    version = aws_launch_template.web.latest_version
  }
}
"#;
    for (resource, nested) in [
        (
            "aws_launch_template",
            "lifecycle { ignore_changes = [user_data] }",
        ),
        (
            "aws_eks_node_group",
            "lifecycle { ignore_changes = [launch_template] }",
        ),
        ("aws_eks_node_group", "launch_template { version = 2 }"),
    ] {
        let folder = repository();
        folder.write("eks.tf", root);
        folder.write(
            "override.tf",
            format!("resource \"{resource}\" \"web\" {{\n  {nested}\n}}\n"),
        );
        folder.write(
            "web.toml",
            format!("{START}commands.pre = 'date'\nexport.into = 'eks.tf'"),
        );
        fails_saying(&folder, "sync --force", &["override.tf sets"]);
    }
}

#[test]
fn a_remark_on_the_line_of_a_marker_survives() {
    let folder = WAYS[0].synced();
    edit(
        &folder,
        "eks.yaml",
        "# END nodesmith",
        "# END nodesmith Ask the data team.",
    );
    let first_marker = folder
        .read("eks.yaml")
        .lines()
        .find(|line| line.contains("BEGIN"))
        .unwrap()
        .to_owned();
    edit(
        &folder,
        "eks.yaml",
        &first_marker,
        &format!("{first_marker} Since May."),
    );

    for script in ["echo one", "echo two"] {
        edit(&folder, "nodes/web.toml", "echo one", script);
        succeeds(&folder, "sync");
        let text = folder.read("eks.yaml");
        assert!(
            text.contains("Ask the data team.") && text.contains("Since May."),
            "{text}"
        );
    }
}

#[test]
fn explain_calls_included_only_what_the_file_has() {
    let folder = WAYS[0].synced();
    edit(
        &folder,
        "nodes/web.toml",
        "commands.pre",
        "group.min-size = 0\ngroup.kms-key = 'arn:aws:kms:eu-west-1:111122223333:key/0123abcd'\ngroup.imds-hop-limit = 3\ncommands.pre",
    );

    let explained = run(&folder, "explain nodes/web.toml").out;
    let route = |key: &str| {
        explained
            .lines()
            .find(|line| line.trim_start().starts_with(key))
            .unwrap()
    };
    assert!(
        route("group.min-size").contains("included") && route("group.min-size").contains("minSize")
    );
    assert!(
        route("group.kms-key").contains("volumeKmsKeyID"),
        "{explained}"
    );
    assert!(
        route("group.imds-hop-limit").contains("refused"),
        "{explained}"
    );
}

#[test]
fn a_preset_that_another_extends_keeps_its_own_group() {
    let folder = WAYS[0].synced();
    folder.write(
        "nodes/jobs.toml",
        "extends = ['web.toml']\nexport.group = 'jobs'",
    );
    edit(&folder, "nodes/web.toml", "echo one", "echo two");
    succeeds(&folder, "sync");
    assert_eq!(folder.read("eks.yaml").matches("echo two").count(), 2);

    // With no group of its name it is only a base.
    rename(&folder, "nodes/web.toml", "nodes/base.toml");
    edit(&folder, "nodes/jobs.toml", "web.toml", "base.toml");
    let said = succeeds(&folder, "sync").err;
    assert!(
        said.contains("1 preset only as a base") && said.contains("was moved or deleted"),
        "{said}"
    );
}

#[test]
fn a_preset_that_cannot_be_read_is_never_passed_over() {
    let faulty: [(&str, &[u8]); 5] = [
        (
            "a.toml",
            b"os='al2023'\nami_mode='managed'\nexport.output='a.txt'",
        ),
        (
            "a.toml",
            b"extend = ['base.toml']\n[commands]\npre = 'date'\n[export]\noutput = 'a.txt'",
        ),
        (
            "a.toml",
            b"extend = ['base.toml']\n[commands]\npre = 'date'\n[export]\ninto = 'a.tf'",
        ),
        ("a.toml", b"extend = ['base.toml']\nexport.output = 'a.txt'"),
        (
            "a.TOML",
            b"# Caf\xe9\nextends = ['base.toml']\nexport.output = 'a.txt'",
        ),
    ];
    for (name, bytes) in faulty {
        let folder = repository();
        folder.write(name, bytes);
        folder.write("Cargo.toml", "[package]\nname = 'other'");

        let run = run(&folder, "sync --check");
        assert!(
            run.err.contains(name) && !run.err.contains("Cargo"),
            "{}",
            run.err
        );
    }
}

#[test]
fn two_presets_must_not_make_the_same_group() {
    for (target, ending) in [("terraform", "tf"), ("karpenter", "yaml")] {
        let folder = repository();
        for name in ["a", "b"] {
            let export = format!("export = {{ to = '{target}', output = '{name}.{ending}' }}");
            folder.write(
                &format!("{name}.toml"),
                format!("{START}group.name = 'web'\n{export}"),
            );
        }
        fails_saying(
            &folder,
            "sync",
            &[&format!("a.{ending}"), "b.toml", "group.name"],
        );
    }
}

#[test]
fn runs_at_the_same_time_lose_nothing() {
    let folder = repository();
    let names = ["a", "b", "c", "d"];
    let groups = names.map(|name| format!("  - name: {name}\n")).concat();
    folder.write("eks.yaml", format!("{CLUSTER}{groups}"));
    for name in names {
        let keys = format!("commands.pre = 'echo mark-{name}'\nexport.into = 'eks.yaml'");
        folder.write(&format!("{name}.toml"), format!("{START}{keys}"));
    }

    std::thread::scope(|scope| {
        for name in names {
            let folder = &folder;
            scope.spawn(move || succeeds(folder, &format!("sync {name}.toml")));
        }
    });
    assert_eq!(
        folder.read("eks.yaml").matches("mark-").count(),
        names.len()
    );
}

#[test]
fn a_run_that_fails_half_way_names_the_files_on_both_sides() {
    let folder = repository();
    for name in ["a", "b", "c"] {
        let keys = format!("commands.pre = 'date'\nexport.output = '{name}/out.txt'");
        folder.write(&format!("{name}.toml"), format!("{START}{keys}"));
    }
    folder.write("b", "This file is in the way of a folder.");

    fails_saying(
        &folder,
        "sync",
        &["Written: a/out.txt\n", "Not written: b/out.txt, c/out.txt"],
    );
    assert!(folder.read(".nodesmith.lock").contains("a/out.txt"));
}

#[cfg(unix)]
#[test]
fn the_next_run_removes_the_temporary_file_of_one_that_was_killed() {
    let folder = WAYS[0].synced();
    folder.write(".tmp-nodesmith-Ab12Cd", "half of a file");

    succeeds(&folder, "sync");
    assert!(!folder.path(".tmp-nodesmith-Ab12Cd").exists());
}

#[test]
fn an_old_fault_in_a_key_that_only_starts_like_a_written_key_does_not_stop_the_write() {
    let folder = Folder::new();
    folder.write("eks.tf", MODULE.replace("max_size = 4", "labels_all = {}"));
    folder.write(
        "web.toml",
        format!("{START}bootstrap.labels.team = 'data'\nexport.into = 'eks.tf'\n"),
    );

    let run = folder.run("sync web.toml");

    assert_eq!(run.code, 0, "{}{}", run.out, run.err);
    let written = folder.read("eks.tf");
    assert!(
        written.contains("labels_all = {}") && written.contains(r#"team = "data""#),
        "{written}"
    );
}

#[test]
fn a_comment_beside_a_pinned_version_does_not_hide_the_pin() {
    let root = r#"resource "aws_launch_template" "web" {
  update_default_version = true
}
resource "aws_eks_node_group" "web" {
  ami_type = "AL2023_x86_64_STANDARD"
  launch_template {
    id      = aws_launch_template.web.id
    version = 3 # was aws_launch_template.web.default_version
  }
}
"#;
    let folder = repository();
    folder.write("eks.tf", root);
    folder.write(
        "web.toml",
        format!("{START}commands.pre = 'date'\nexport.into = 'eks.tf'"),
    );

    fails_saying(&folder, "sync", &["pinned to version 3"]);
}
