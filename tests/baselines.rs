//! `check --write-baseline` and `check --baseline`.
#![cfg(test)]

mod support;

use support::Folder;

const DROPPED: &str = "      post_bootstrap_user_data = \"useradd ops\"\n";

/// Returns a module call whose groups `web` and `db` have these lines.
fn module(web: &str, db: &str) -> String {
    format!(
        "module \"eks\" {{\n  source = \"terraform-aws-modules/eks/aws\"\n  version = \"~> 21.0\"\n  name = \"prod\"\n  \
         eks_managed_node_groups = {{\n    web = {{\n{web}    }}\n    db = {{\n{db}    }}\n  }}\n}}\n"
    )
}

/// Returns a folder whose group `web` has an error, which `known.json` records.
fn with_a_baseline() -> Folder {
    let folder = Folder::new();
    folder.write("eks.tf", module(DROPPED, ""));
    assert_eq!(folder.run("check .").code, 1);

    let run = folder.run("check . --write-baseline known.json");
    assert_eq!(
        (run.code, run.out.starts_with("Recorded 1 finding")),
        (0, true)
    );
    folder
}

#[test]
fn a_known_finding_is_passed_over_and_counted_wherever_its_line_moves() {
    let folder = with_a_baseline();
    let reformatted = DROPPED.replace(" = ", "   = ");
    folder.write(
        "eks.tf",
        format!("# Moved.\n\n{}", module(&reformatted, "")),
    );

    for path in [".", "eks.tf", "./eks.tf"] {
        let run = folder.run(&format!("check {path} --baseline known.json --strict"));
        assert_eq!(run.code, 0, "{}", run.out);
        assert!(
            run.out.contains("Passed over 1 known finding"),
            "{}",
            run.out
        );
    }
}

#[test]
fn the_same_fault_in_another_group_is_new() {
    let folder = with_a_baseline();
    folder.write("eks.tf", module("", DROPPED));

    let run = folder.run("check . --baseline known.json");

    assert_eq!(run.code, 1);
    assert!(
        run.out.contains("This run did not find 1 of the baseline"),
        "{}",
        run.out
    );
}

#[test]
fn a_finding_with_no_line_is_known_by_its_key_and_not_by_its_wording() {
    let folder = Folder::new();
    folder.write("web.toml", "os = 'al2023'\nami-mode = 'custom'\n");

    folder.run("check web.toml --write-baseline known.json");

    let baseline = folder.read("known.json");
    assert!(
        baseline.contains(r#""text": "cluster.endpoint""#),
        "{baseline}"
    );
    assert_eq!(folder.run("check web.toml --baseline known.json").code, 0);

    // The same rule at another key is a new finding.
    folder.write(
        "known.json",
        baseline.replace("cluster.endpoint", "cluster.region"),
    );
    assert_eq!(folder.run("check web.toml --baseline known.json").code, 1);
}

#[test]
fn a_baseline_that_quotes_user_data_is_not_checked_itself_and_holds_no_secret() {
    let folder = Folder::new();
    folder.write(
        "boot.sh",
        "#!/bin/bash\nexport DB_PASSWORD=xK29dmQ7vLp4Rz81\n/etc/eks/bootstrap.sh prod --kubelet-extra-args --v=2 --max-pods=9\n",
    );
    let before = folder.run("check .").out;

    folder.run("check . --write-baseline known.json");

    let baseline = folder.read("known.json");
    assert!(
        baseline.contains("bootstrap.sh") && !baseline.contains("xK29dmQ7vLp4Rz81"),
        "{baseline}"
    );
    assert_eq!(folder.run("check .").out, before);
}

#[test]
fn a_file_that_is_no_baseline_is_neither_replaced_nor_trusted() {
    let folder = with_a_baseline();

    assert_eq!(folder.run("check . --write-baseline eks.tf").code, 2);
    assert_eq!(folder.read("eks.tf"), module(DROPPED, ""));

    for baseline in ["cluster.json", "missing.json"] {
        let run = folder.run(&format!("check . --baseline {baseline}"));
        assert!(
            run.code == 2 && run.err.contains("--write-baseline"),
            "{}",
            run.err
        );
    }
}

#[test]
fn errors_come_before_notes_and_a_note_takes_one_line() {
    let folder = Folder::new();
    folder.write("a.toml", "os = 'al2'\nami-mode = 'managed'\n");
    folder.write("eks.tf", module(DROPPED, ""));

    let out = folder.run("check .").out;

    let (errors, notes) = out.split_once("note[os-version]: a.toml:1: ").expect(&out);
    assert!(
        errors.starts_with("error[dropped-input]") && !notes.contains("-->"),
        "{out}"
    );
}
