//! `sync`, `export --into` and the two examples, through the real binary.

#![cfg(test)]

mod support;

use std::path::Path;

use serde_json::Value;
use support::Folder;

fn example(name: &str) -> Folder {
    let (folder, from) = (
        Folder::new(),
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("examples")
            .join(name),
    );
    std::fs::remove_file(folder.path("complete.toml")).unwrap();
    folder.write(".git/HEAD", "");
    for entry in ignore::Walk::new(&from)
        .flatten()
        .filter(|entry| entry.path().is_file())
    {
        let inside = entry.path().strip_prefix(&from).unwrap();
        folder.write(
            inside.to_str().unwrap(),
            std::fs::read(entry.path()).unwrap(),
        );
    }
    folder
}

fn edit(folder: &Folder, file: &str, old: &str, new: &str) {
    let text = folder.read(file);
    assert!(text.contains(old), "{text}");
    folder.write(file, text.replace(old, new));
}

/// The exit code, and each group that is not current as `PRESET EFFECT`.
fn effects(folder: &Folder, flags: &str) -> (i32, Vec<String>) {
    let run = folder.run(&format!("sync --format json {flags}"));
    let rows: Vec<Value> = serde_json::from_str(&run.out).unwrap_or_else(|_| panic!("{}", run.err));
    let text = |row: &Value, key: &str| row[key].as_str().unwrap().to_owned();
    let stale = rows.iter().filter(|row| row["effect"] != "none");
    (
        run.code,
        stale
            .map(|row| format!("{} {}", text(row, "preset"), text(row, "effect")))
            .collect(),
    )
}

#[test]
fn the_fleet_is_written_and_a_change_reaches_the_groups_that_share_it() {
    let folder = example("fleet");
    let check = folder.run("check . --strict");
    assert!(
        check.code == 0 && check.out.contains("12 node groups: 12 checked"),
        "{}",
        check.out
    );
    let (code, new) = effects(&folder, "--check");
    assert_eq!(
        (
            code,
            new.iter().filter(|row| row.ends_with(" creates")).count()
        ),
        (1, 12)
    );
    assert!(!folder.path("prod/gpu.tf").exists());
    assert_eq!(effects(&folder, "").0, 0);
    assert_eq!(effects(&folder, "--check"), (0, Vec::new()));
    assert_eq!(folder.run("check . --strict").code, 0);
    for file in ["prod/gpu.tf", "dev/windows.tf"] {
        let text = folder.read(file);
        let shared = [
            "proxy.example.com",
            "BEGIN CERTIFICATE",
            "agent/4.2",
            "AmazonSSMManagedInstanceCore",
        ];
        assert!(shared.iter().all(|fact| text.contains(fact)), "{text}");
    }

    edit(&folder, "files/install-agent.sh", "--retry 5", "--retry 9");
    let (code, stale) = effects(&folder, "--check");
    assert!(
        code == 1 && stale.len() == 9 && stale.iter().all(|row| row.ends_with(" rolls-nodes")),
        "{stale:?}"
    );
    assert!(
        folder
            .run("sync --diff prod")
            .out
            .contains("+curl -fsS --retry 9")
    );
    edit(&folder, "roles/spot.toml", "m6g", "m8g");
    edit(&folder, "prod/cluster.toml", "30", "40");
    let wanted = [
        "general.toml in-place",
        "gpu.toml in-place",
        "spot.toml replaces-group",
        "windows.toml in-place",
    ];
    assert_eq!(
        effects(&folder, "--check prod").1,
        wanted.map(|row| format!("prod/{row}"))
    );
}

#[test]
fn explain_and_findings_name_the_base_and_the_flat_preset_needs_none() {
    let folder = example("fleet");
    let explained = folder.run("explain prod/gpu.toml").out;
    for words in [
        "your pre commands from roles/linux.toml",
        "your pre commands from roles/gpu.toml",
        "from prod/cluster.toml",
    ] {
        assert!(explained.contains(words), "{explained}");
    }
    folder.write(
        "elsewhere/other.toml",
        folder.run("presets prod/gpu.toml --flat").out,
    );
    let [layered, flat] = ["prod/gpu.toml", "elsewhere/other.toml"]
        .map(|preset| folder.run(&format!("export {preset} --to userdata")).out);
    assert!(layered.contains("/srv/models") && layered == flat, "{flat}");

    edit(&folder, "files/install-agent.sh", "chmod", "reboot\nchmod");
    let found = folder.run("check dev prod").out;
    assert_eq!(
        found.matches("--> files/install-agent.sh:3").count(),
        1,
        "{found}"
    );
    let alone = folder.run("check prod/cluster.toml");
    assert!(
        alone.code == 0 && alone.out.contains("treats it as a base"),
        "{}",
        alone.out
    );
}

#[test]
fn with_any_error_nothing_is_written() {
    #[rustfmt::skip]
    let faults = [
        ("prod/gpu.toml", "export.output", "group.max-sise = 1\nexport.output", "max-sise"),
        ("prod/gpu.toml", "export.output", "export.outptu", "outptu"),
        ("prod/gpu.toml", "gpu.tf", "spot.tf", "another preset"),
        ("prod/gpu.toml", "gpu.tf", "cluster.toml", "not written by nodesmith"),
        ("prod/gpu.toml", "gpu.tf", "../../gpu.tf", "outside the preset's repository"),
        ("prod/gpu.toml", "cluster.toml", "gone.toml", "gone.toml"),
        ("company.toml", "ami-mode", "extends = ['prod/gpu.toml']\nami-mode", "in a circle"),
    ];
    for (file, old, new, words) in faults {
        let folder = example("fleet");
        edit(&folder, file, old, new);
        let run = folder.run("sync");
        assert!(
            run.code == 1 && run.err.contains(words),
            "{new}: {}",
            run.err
        );
        assert!(!folder.path("dev/general.tf").exists());
    }
}

#[test]
fn a_second_provider_in_one_folder_is_a_warning() {
    let folder = example("fleet");
    edit(
        &folder,
        "prod/cluster.toml",
        "[cluster]",
        "[cluster]\nregion = 'eu-west-1'",
    );
    assert!(!folder.run("sync --check").err.contains("aws provider"));
    edit(&folder, "company.toml", "terraform.provider = false", "");
    assert!(
        folder
            .run("sync")
            .err
            .contains("prod/general.tf already configures the aws provider")
    );
    assert!(
        folder
            .run("export prod/gpu.toml -o prod/gpu.tf")
            .err
            .contains("already configures the aws provider")
    );
}

#[test]
fn a_dropped_input_of_a_hand_written_root_is_mended_in_place() {
    let folder = example("existing-root");
    let before = folder.read("eks.tf");
    let check = folder.run("check .");
    assert!(
        check.code == 1 && check.out.contains("drops post_bootstrap_user_data"),
        "{}",
        check.out
    );

    std::fs::create_dir(folder.path("presets")).unwrap();
    let import = folder.run("import eks.tf --group training -o presets/training.toml");
    assert!(
        import.code == 0 && !folder.read("presets/training.toml").contains("NEEDS YOU"),
        "{}",
        import.err
    );
    assert_eq!(
        folder
            .run("export presets/training.toml --check eks.tf")
            .code,
        1
    );
    let sync = folder.run("sync");
    assert!(
        sync.code == 0 && sync.out.contains("rolls-nodes"),
        "{}{}",
        sync.out,
        sync.err
    );
    assert!(
        sync.err
            .contains("will manage these existing keys of the node group training: post_bootstrap_user_data (line 34)"),
        "{}",
        sync.err
    );

    let after = folder.read("eks.tf");
    let (start, end) = (
        before.split("      post_bootstrap").next().unwrap(),
        before.rsplit("EOT\n").next().unwrap(),
    );
    assert!(
        after.starts_with(start) && after.ends_with(end) && after.contains("python:3.13"),
        "{after}"
    );
    for command in [
        "check .",
        "sync --check",
        "export presets/training.toml --check eks.tf",
    ] {
        let run = folder.run(command);
        assert!(
            run.code == 0 && !run.out.contains("warning") && !run.err.contains("warning"),
            "{}{}",
            run.out,
            run.err
        );
    }

    // The instance types are the team's, so only force hands them over.
    let export =
        "export presets/training.toml --into eks.tf --set group.instance-types=p5e.48xlarge";
    let refused = folder.run(export);
    assert!(
        refused.code != 0 && refused.err.contains("p5.48xlarge"),
        "{}",
        refused.err
    );
    let forced = folder.run(&format!("{export} --force"));
    assert!(
        forced.code == 0 && forced.err.contains("Effect: replaces-group"),
        "{}",
        forced.err
    );
}

#[test]
fn a_named_group_is_not_looked_for_in_plain_user_data() {
    let folder = example("existing-root");
    folder.write("node.sh", "#!/bin/bash\ndate\n");
    let run = folder.run("export al2023-managed --into node.sh --group web");
    assert!(
        run.err.contains("node.sh declares no EKS node group"),
        "{}",
        run.err
    );
}

#[test]
fn a_file_whose_groups_cannot_be_read_is_not_said_to_have_none() {
    let folder = example("existing-root");
    folder.write(
        "stack.ts",
        "import 'aws-cdk-lib/aws-eks';\ncluster.addNodegroupCapacity('web');\n",
    );
    let run = folder.run("export al2023-managed --into stack.ts --group web");
    assert!(
        run.code == 1 && run.err.contains("cannot read this group"),
        "{}",
        run.err
    );
}
