//! Which files of a Terraform root are read, and what is said of those that are not.
#![cfg(test)]

mod support;

use support::{Folder, Run};

/// A group whose module drops `post_bootstrap_user_data`, unless that is empty.
const GROUP: &str = r#"
module "eks" {
  source          = "terraform-aws-modules/eks/aws"
  version         = "~> 20.31"
  cluster_name    = "prod"
  cluster_version = "1.33"
  eks_managed_node_groups = {
    web = {
      ami_type                 = "AL2023_x86_64_STANDARD"
      post_bootstrap_user_data = local.after
    }
  }
}
"#;
const DROPPED: &str = "locals {\n  after = \"date\"\n}\n";
const EMPTY: &str = "locals {\n  after = \"\"\n}\n";
const DROPPED_IN_JSON: &str = r#"{"locals": {"after": "date"}}"#;
const EMPTY_IN_JSON: &str = r#"{"locals": {"after": ""}}"#;
const WINDOWS_1252: &[u8] = b"# Caf\xe9\nlocals {\n  after = \"date\"\n}\n";

fn root_with(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::new();
    folder.write(".git/HEAD", "");
    for (name, text) in files {
        folder.write(&format!("root/{name}"), text);
    }
    folder
}

fn finds_the_dropped_input(run: &Run) -> bool {
    run.out.contains("error[dropped-input]")
}

#[test]
fn opentofu_files_are_read_and_hide_those_of_terraform() {
    let cases = [
        (vec![("locals.tofu", DROPPED)], true),
        (vec![("locals.tofu.json", DROPPED_IN_JSON)], true),
        (vec![("locals.tf", EMPTY), ("locals.tofu", DROPPED)], true),
        (vec![("locals.tf", DROPPED), ("locals.tofu", EMPTY)], false),
        (
            vec![
                ("locals.tf.json", DROPPED_IN_JSON),
                ("locals.tofu.json", EMPTY_IN_JSON),
            ],
            false,
        ),
        (
            vec![("locals.tf", DROPPED), ("locals.tofu.json", "{}")],
            true,
        ),
    ];
    for (files, is_faulty) in cases {
        let folder = root_with(&files);
        folder.write("root/eks.tofu", GROUP);
        let run = folder.run("check root");
        assert_eq!(
            finds_the_dropped_input(&run),
            is_faulty,
            "{files:?}: {}",
            run.out
        );
    }
}

#[test]
fn a_hidden_file_gets_a_note_and_is_checked_when_it_is_named() {
    let faulty = format!("{GROUP}{DROPPED}");
    let sound = format!("{GROUP}{EMPTY}");
    let folder = root_with(&[("eks.tf", &faulty), ("eks.tofu", &sound)]);

    let run = folder.run("check --strict root");
    assert_eq!(run.code, 0, "{}", run.out);
    assert!(
        run.out.contains("OpenTofu loads root/eks.tofu instead"),
        "{}",
        run.out
    );
    assert!(finds_the_dropped_input(&folder.run("check root/eks.tf")));
}

#[test]
fn a_file_of_the_root_that_cannot_be_read_is_named_with_the_cause() {
    let cases: [(&str, &[u8], &str); 3] = [
        ("locals.tf", WINDOWS_1252, "line 1 is not UTF-8"),
        (
            "locals.tofu",
            b"locals {\n  after = = 1\n}\n",
            "line 2 does not parse",
        ),
        ("locals.tf", b"l\0o\0", "UTF-16 with no byte order mark"),
    ];
    for (name, bytes, cause) in cases {
        let folder = root_with(&[("eks.tf", GROUP)]);
        folder.write(&format!("root/{name}"), bytes);
        for path in ["root", "root/eks.tf"] {
            let run = folder.run(&format!("check --strict {path}"));
            let warning = format!("warning[not-checked]: root/{name} cannot be read");
            assert_eq!(
                (run.code, run.out.matches(&warning).count()),
                (1, 1),
                "{}",
                run.out
            );
            assert!(run.out.contains(cause), "{}", run.out);
        }
    }
}

#[test]
fn a_file_of_a_local_module_that_cannot_be_read_is_named() {
    let call = "module \"nodes\" {\n  source = \"./nodes\"\n}\n";
    let folder = root_with(&[("main.tf", call), ("nodes/eks.tf", GROUP)]);
    folder.write("root/nodes/locals.tf", WINDOWS_1252);

    let run = folder.run("check root/main.tf");
    assert!(
        run.out.contains("nodes/locals.tf cannot be read"),
        "{}",
        run.out
    );
}

#[test]
fn a_file_that_cannot_be_read_is_not_named_in_a_root_without_nodes() {
    let folder = root_with(&[("main.tf", "module \"vpc\" {\n  source = \"./vpc\"\n}\n")]);
    folder.write("root/locals.tf", WINDOWS_1252);

    let run = folder.run("check --strict root");
    assert_eq!(run.code, 0, "{}", run.out);
}

#[test]
fn a_group_in_utf_16_with_no_byte_order_mark_is_not_passed_over() {
    let folder = root_with(&[]);
    folder.write(
        "root/eks.tf",
        Vec::from_iter(GROUP.encode_utf16().flat_map(u16::to_le_bytes)),
    );

    let run = folder.run("check --strict root");
    assert_eq!(run.code, 1);
    assert!(
        run.out.contains("UTF-16 with no byte order mark"),
        "{}",
        run.out
    );
}
