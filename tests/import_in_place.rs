//! `import -o` and `import --all` adopt groups where they are, and leave their files alone.
#![cfg(test)]

mod support;

use support::Folder;

const AL2023: &str = r#"ami_type = "AL2023_x86_64_STANDARD""#;

fn module(groups: &str) -> String {
    format!(
        "module \"eks\" {{\n  source = \"terraform-aws-modules/eks/aws\"\n  version = \"20.37.1\"\n  \
         cluster_name = \"prod\"\n  cluster_version = \"1.31\"\n  eks_managed_node_groups = {{\n{groups}  }}\n}}\n"
    )
}

fn group(name: &str, keys: &str) -> String {
    format!("    {name} = {{\n      {keys}\n    }}\n")
}

fn class(name: &str, script: &str) -> String {
    format!(
        "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nmetadata:\n  name: {name}\nspec:\n  \
         amiSelectorTerms:\n    - alias: al2023@latest\n  userData: |\n    #!/bin/bash\n{script}\n"
    )
}

fn repository() -> Folder {
    let folder = Folder::new();
    folder.write(".git/HEAD", "");
    folder
}

/// Imports a group into `web.toml`, and returns that preset.
fn adopt(folder: &Folder, arguments: &str) -> String {
    let run = folder.run(&format!("import {arguments} -o web.toml --force"));
    assert_eq!(run.code, 0, "{arguments}: {}", run.err);
    assert!(!run.err.contains("replace the nodes"), "{}", run.err);

    let preset = folder.read("web.toml");
    assert!(preset.contains("into = "), "{}", run.err);
    assert!(!preset.contains("NEEDS YOU"), "{preset}");
    preset
}

#[test]
fn a_script_that_a_preset_would_run_differently_stays_in_the_file() {
    let folder = repository();
    folder.write(
        "main.tf",
        r#"resource "aws_launch_template" "web" {
  image_id = "ami-0123456789abcdef0"
  user_data = base64encode(<<-EOT
    #!/bin/bash
    [ -e /etc/skip ] && exit 0
    mkdir /data
    /etc/eks/bootstrap.sh prod --kubelet-extra-args '--node-labels=a=b'
  EOT
  )
}
"#,
    );
    let preset = adopt(&folder, "main.tf");

    let data: toml::Table = preset.parse().unwrap();
    assert_eq!(data["bootstrap"]["labels"]["a"].as_str(), Some("b"));
    assert!(data["commands"].get("pre").is_none(), "{preset}");
    assert!(preset.contains("stay in the original file"), "{preset}");
}

#[test]
fn only_a_fault_that_the_preset_mends_makes_it_rewrite_the_group() {
    for (keys, is_rewritten) in [
        (r#"post_bootstrap_user_data = "echo late""#, true),
        ("disk_size = 100", false),
        (r#"pre_bootstrap_user_data = "reboot""#, false),
        ("post_bootstrap_user_data = var.maybe_empty", false),
    ] {
        let folder = repository();
        let keys = format!("ami_type = \"AL2_x86_64\"\n      {keys}");
        folder.write("eks.tf", module(&group("web", &keys)));

        let run = folder.run("import eks.tf -o web.toml");
        let preset = folder.read("web.toml");
        assert_eq!(
            run.err.contains("replace the nodes"),
            is_rewritten,
            "{keys}"
        );
        assert_eq!(preset.contains("\npost = "), is_rewritten, "{preset}");
        assert_eq!(preset.contains("plain = true"), !is_rewritten, "{preset}");
    }
}

#[test]
fn a_section_of_ours_becomes_an_earlier_script() {
    let folder = repository();
    let script = "    # BEGIN nodesmith: the preset gone.toml writes these lines.\n    echo agent\n    # END nodesmith\n    echo typed";
    folder.write("class.yaml", class("web", script));

    for preset in [
        adopt(&folder, "class.yaml"),
        folder.run("import class.yaml").out,
    ] {
        let data: toml::Table = preset.parse().unwrap();
        let commands = &data["commands"];
        assert_eq!(commands["earlier"]["pre"][0].as_str(), Some("echo agent\n"));
        assert!(commands["pre"].as_str().unwrap().ends_with("echo typed\n"));
        assert_eq!(preset.matches("agent").count(), 1, "{preset}");
        assert!(!preset.contains("END nodesmith"), "{preset}");
    }
}

#[test]
fn groups_of_one_name_are_told_apart_by_number_or_line() {
    let folder = repository();
    let classes = [class("web", "    echo one"), class("web", "    echo two")];
    folder.write("classes.yaml", classes.join("---\n"));

    assert!(adopt(&folder, "classes.yaml --group web").contains("group = \"web#1\""));
    let listed = folder.run("groups classes.yaml").out;
    let second_location = listed.lines().nth(2).unwrap().split(' ').next().unwrap();
    for arguments in ["classes.yaml --group web#2", second_location] {
        let preset = adopt(&folder, arguments);
        assert!(
            preset.contains("echo two") && preset.contains("web#2"),
            "{preset}"
        );
    }
}

#[test]
fn a_group_in_a_local_module_is_adopted_there_without_its_callers_values() {
    let folder = repository();
    let keys = format!("{AL2023}\n      labels = {{ stage = var.stage }}");
    let declarations = "variable \"stage\" {}\n";
    folder.write("nodes/main.tf", module(&group("web", &keys)) + declarations);
    for stage in ["dev", "live"] {
        let call =
            format!("module \"nodes\" {{\n  source = \"../nodes\"\n  stage = \"{stage}\"\n}}\n");
        folder.write(&format!("{stage}/main.tf"), call);
    }

    for arguments in ["nodes/main.tf --group nodes.web", "live/main.tf"] {
        let preset = adopt(&folder, arguments);
        assert!(preset.contains("into = \"nodes/main.tf\""), "{preset}");
        assert!(
            preset.contains("var.stage") && !preset.contains("live"),
            "{preset}"
        );
    }

    std::fs::remove_file(folder.path("web.toml")).unwrap();
    let run = folder.run("import . --all -o presets");
    assert_eq!(
        run.out.matches("adopted: presets/web.toml").count(),
        2,
        "{}",
        run.out
    );
}

#[test]
fn the_os_is_taken_from_a_default_or_else_asked_for() {
    let folder = repository();
    let text = module(&group("web", "min_size = 1")).replace("\"1.31\"", "var.kubernetes");

    folder.write(
        "eks.tf",
        text + "variable \"kubernetes\" { default = \"1.29\" }\n",
    );
    assert!(adopt(&folder, "eks.tf").contains("os = \"al2\""));

    let open_type = module(&group("web", "ami_type = var.ami_type"));
    folder.write("eks.tf", open_type + "variable \"ami_type\" {}\n");
    let run = folder.run("import eks.tf -o other.toml");
    assert!(run.code == 2 && run.err.contains("--os"), "{}", run.err);
}

#[test]
fn all_names_its_presets_apart_and_passes_over_what_is_kept() {
    let folder = repository();
    let groups = group("web", AL2023) + &group("db", AL2023);
    folder.write("dev/eks.tf", module(&groups));

    assert_eq!(folder.run("import dev --all -o presets").code, 0);
    let first_web = folder.read("presets/web.toml");

    folder.write("live/eks.tf", module(&group("web", AL2023)));
    assert_eq!(
        folder
            .run("export complete.toml --to eksctl -o ours.yaml")
            .code,
        0
    );
    let run = folder.run("import . --all -o presets --force");
    assert_eq!(run.code, 0, "{}{}", run.out, run.err);
    for expected in [
        "presets/db.toml already keeps it",
        "adopted: presets/live-eks-web.toml",
        "nodesmith exported this file",
        "4 node groups: 1 adopted, 3 passed over, 0 not adopted.",
    ] {
        assert!(run.out.contains(expected), "{}", run.out);
    }
    assert_eq!(folder.read("presets/web.toml"), first_web);
}

#[test]
fn all_goes_on_past_a_group_that_it_cannot_adopt() {
    let folder = repository();
    folder.write(
        "eks.tf",
        module(&(group("web", AL2023) + &group("db", AL2023))),
    );
    folder.write("presets/db.toml", "# my notes\n");

    let run = folder.run("import eks.tf --all -o presets");
    assert_eq!(run.code, 1);
    assert!(run.out.contains("already exists"), "{}", run.out);
    assert_eq!(folder.read("presets/db.toml"), "# my notes\n");
    assert!(folder.read("presets/web.toml").contains("../eks.tf"));

    assert_eq!(folder.run("import eks.tf --all -o presets --force").code, 0);
    for wrong in ["import . --all", "import . --all -o eks.tf", "import ."] {
        assert_eq!(folder.run(wrong).code, 2, "{wrong}");
    }
}
