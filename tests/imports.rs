//! `import` and `migrate` keep what a file means: its references, its own keys and its paths.
#![cfg(test)]

mod support;

use support::Folder;

const SECRET: &str = "made-up-4711";

const VALUES: &str = r#"given  = "made-up-4711"
type   = "AL2_x86_64"
size   = 4711
groups = { web = { ami_type = "AL2_x86_64", max_size = 4711, pre_bootstrap_user_data = "echo made-up-4711" } }
"#;

const DECLARATIONS: &str = r#"variable "given" { sensitive = true }
variable "type" {}
variable "size" {}
variable "groups" {}
variable "empty" { default = "" }
variable "defaulted" { default = "made-up-4711" }
locals {
  word  = "made-up-4711"
  words = ["made-up-4711"]
  table = { team = "made-up-4711" }
  web   = { ami_type = "AL2_x86_64", pre_bootstrap_user_data = "echo written-out ${var.given}" }
}
"#;

fn root(groups: &str) -> Folder {
    let folder = Folder::new();
    folder.write("terraform.tfvars", VALUES);
    folder.write("variables.tf", DECLARATIONS);
    folder.write("boot.sh", format!("echo {SECRET}\n"));
    folder.write(
        "eks.tf",
        format!(
            "module \"eks\" {{\n  source = \"terraform-aws-modules/eks/aws\"\n  version = \"20.37.1\"\n  \
             cluster_name = \"prod\"\n  cluster_version = \"1.31\"\n  eks_managed_node_groups = {groups}\n}}\n"
        ),
    );
    folder
}

fn root_with_keys(keys: &str) -> Folder {
    root(&format!(
        "{{\n    web = {{\n      ami_type = var.type\n      {keys}\n    }}\n  }}"
    ))
}

/// The preset that the command makes, which shows no value of the files anywhere.
fn preset_of(folder: &Folder, command: &str) -> String {
    let run = folder.run(command);
    assert_eq!(run.code, 0, "{command}: {}", run.err);
    let preset = if command.contains(" -o ") {
        folder.read("web.toml")
    } else {
        run.out
    };
    for shown in [&preset, &run.err] {
        assert!(!shown.contains("4711"), "{command}:\n{shown}");
    }
    preset
}

/// What stands below the first `NEEDS YOU` of a preset.
fn needs_you(preset: &str) -> &str {
    preset
        .split_once("NEEDS YOU")
        .map_or("", |(_, comments)| comments)
}

/// Returns the `commands.pre` of a preset.
fn pre_of(preset: &str) -> toml::Value {
    let data: toml::Table = preset.parse().unwrap();
    let pre = data.get("commands").and_then(|table| table.get("pre"));
    pre.cloned().unwrap_or_else(|| panic!("{preset}"))
}

#[test]
fn a_reference_in_a_script_stays_a_reference() {
    let templates = [
        "echo ${var.given}",
        "echo '${var.defaulted}' $${HOME} %%{http_code}",
        r#"echo ${coalesce(var.empty, "two  spaces")} ${upper(local.word)}"#,
        "mount ${aws_efs_file_system.a.id}:/ /mnt",
        r#"%{ if var.empty == "" }echo a%{ endif }"#,
    ];
    let expressions = [
        r#"var.empty == "" ? "echo a" : "echo b""#,
        r#"join("\n", [for word in local.words : "echo ${word}"])"#,
        "var.empty",
        r#"file("${path.module}/boot.sh")"#,
        "templatefile(\"boot.sh\", {\n        a = 1\n        b = var.given\n      })",
    ];
    let cases = templates
        .map(|code| ("template", code, format!("\"{code}\"")))
        .into_iter()
        .chain(expressions.map(|code| ("expr", code, code.to_owned())));

    for (form, code, typed) in cases {
        let folder = root_with_keys(&format!("pre_bootstrap_user_data = {typed}"));
        for command in [
            "import eks.tf",
            "import eks.tf -o web.toml",
            "import eks.tf --var given=other-4711",
        ] {
            let preset = preset_of(&folder, command);
            let kept = pre_of(&preset).get(form).cloned();
            assert_eq!(
                kept.as_ref().and_then(|code| code.as_str()).map(str::trim),
                Some(code),
                "{command}:\n{preset}"
            );
            assert_eq!(needs_you(&preset), "", "{command}:\n{preset}");
        }
    }
}

#[test]
fn a_heredoc_comes_back_as_it_was_typed() {
    let script = "set -e\n\n%{ for word in local.words ~}\n  echo ${word} $${HOME}\n%{ endfor ~}\n\necho done\n";
    let indented: String = script
        .lines()
        .map(|line| format!("        {line}").trim_end().to_owned() + "\n")
        .collect();
    let folder = root_with_keys(&format!(
        "pre_bootstrap_user_data = <<-EOT\n{indented}      EOT"
    ));

    let preset = preset_of(&folder, "import eks.tf -o web.toml");
    assert_eq!(pre_of(&preset)["template"].as_str(), Some(script));
    assert!(
        preset.contains("plain = true") && !preset.contains("on-failure"),
        "{preset}"
    );
}

#[test]
fn a_reference_in_a_setting_stays_a_reference() {
    let folder = root_with_keys(
        r#"enable_bootstrap_user_data = true
      ami_id = "ami-0123456789abcdef0"
      labels = { team = local.word, pool = "pool-${var.given}" }
      taints = [{ key = "team", value = var.given, effect = "NO_SCHEDULE" }]
      bootstrap_extra_args = "--kubelet-extra-args '--max-pods=${var.size} --v=${var.size}'""#,
    );
    for command in ["import eks.tf", "import eks.tf -o web.toml"] {
        let preset = preset_of(&folder, command);
        let expected: toml::Table = r#"
            max-pods = { expr = "var.size" }
            labels = { team = { expr = "local.word" }, pool = { template = "pool-${var.given}" } }
            taints = [{ template = "team=${var.given}:NoSchedule" }]
            kubelet-args = [{ template = "--v=${var.size}" }]"#
            .parse()
            .unwrap();
        let data: toml::Table = preset.parse().unwrap();
        assert_eq!(data["bootstrap"].as_table(), Some(&expected), "{preset}");
    }
}

#[test]
fn a_reference_that_means_nothing_elsewhere_is_left_to_the_operator() {
    let in_a_loop = root(
        r#"{ for name, group in var.groups : name => { ami_type = "AL2_x86_64", pre_bootstrap_user_data = "echo ${group.max_size}" } }"#,
    );
    let in_a_value = root_with_keys(
        r#"pre_bootstrap_user_data = join("\n", [for item in [var.given] : "echo ${item.name}"])"#,
    );
    let of_the_module = root_with_keys(r#"user_data_template_path = "boot.sh""#);

    for (folder, reference) in [
        (in_a_loop, "group.max_size"),
        (in_a_value, "item.name"),
        (of_the_module, "user_data_template_path"),
    ] {
        let preset = preset_of(&folder, "import eks.tf");
        assert!(needs_you(&preset).contains(reference), "{preset}");
        assert!(
            !preset.contains("template =") && !preset.contains("expr ="),
            "{preset}"
        );
    }
}

#[test]
fn a_group_in_a_file_of_values_gives_its_name_and_its_os_and_nothing_else() {
    let preset = preset_of(&root("var.groups"), "migrate eks.tf --to-os al2023");
    assert!(preset.contains("name = \"web\""), "{preset}");
    for reference in [
        "var.groups.web.pre_bootstrap_user_data",
        "var.groups.web.max_size",
    ] {
        assert!(preset.contains(reference), "{preset}");
    }
}

#[test]
fn text_that_is_written_out_is_imported_wherever_its_group_stands() {
    for groups in [
        "{ web = local.web }",
        "{ web = merge(local.web, { max_size = 3 }) }",
        "var.size > 0 ? { web = local.web } : {}",
        "{ for name, group in var.groups : name => merge(group, local.web) }",
    ] {
        let preset = preset_of(&root(groups), "import eks.tf");
        assert!(
            preset.contains("os = \"al2\"") && preset.contains("echo written-out ${var.given}"),
            "{preset}"
        );
    }
}

#[test]
fn a_local_module_is_followed_with_what_its_caller_typed() {
    let folder = root_with_keys("pre_bootstrap_user_data = \"install ${var.empty} ${var.given}\"");
    folder.write("root/terraform.tfvars", "key = \"made-up-4711\"\n");
    folder.write(
        "root/main.tf",
        "variable \"key\" {}\nmodule \"nodes\" {\n  source = \"../\"\n  type = \"AL2_x86_64\"\n  empty = \"agent\"\n  given = var.key\n}\n",
    );
    let preset = preset_of(&folder, "import root/main.tf --allow-outside");
    assert!(preset.contains("install agent ${var.key}"), "{preset}");
}

#[test]
fn a_preset_that_writes_back_holds_only_what_makes_the_user_data() {
    let folder = root_with_keys(
        "instance_types = [\"m6i.large\"]\n      min_size = 2\n      max_size = var.size\n      \
         subnet_ids = local.words\n      tags = { cost = \"web\" }\n      \
         block_device_mappings = { root = { device_name = \"/dev/xvda\", ebs = { volume_size = 200 } } }\n      \
         labels = { tier = \"web\", team = local.word }\n      pre_bootstrap_user_data = \"echo hello\"",
    );
    let preset = preset_of(&folder, "import eks.tf -o web.toml");

    let data: toml::Table = preset.parse().unwrap();
    let mut tables: Vec<_> = data.keys().collect();
    tables.sort();
    assert_eq!(
        tables,
        [
            "ami-mode",
            "bootstrap",
            "commands",
            "export",
            "format",
            "os"
        ],
        "{preset}"
    );
    assert_eq!(data["bootstrap"]["labels"].as_table().unwrap().len(), 2);
    assert!(
        !preset.contains("NEEDS YOU") && !preset.contains("200"),
        "{preset}"
    );
}

#[test]
fn a_flag_stays_although_the_group_has_the_same_taint() {
    let folder = Folder::new();
    folder.write(
        "main.tf",
        r#"resource "aws_launch_template" "web" {
  image_id  = "ami-0123456789abcdef0"
  user_data = base64encode("/etc/eks/bootstrap.sh prod --kubelet-extra-args '--register-with-taints=a=b:NoSchedule --node-labels=a=b'")
}
resource "aws_eks_node_group" "web" {
  cluster_name = "prod"
  labels       = { a = "b" }
  launch_template {
    id      = aws_launch_template.web.id
    version = aws_launch_template.web.latest_version
  }
  taint {
    key    = "a"
    value  = "b"
    effect = "NO_SCHEDULE"
  }
}
"#,
    );
    let preset = preset_of(&folder, "import main.tf -o web.toml");
    assert!(
        preset.contains("--register-with-taints=a=b:NoSchedule")
            && preset.contains("--node-labels=a=b"),
        "{preset}"
    );
}

#[test]
fn the_values_and_the_conditions_of_a_chart_are_not_filled_in() {
    let folder = Folder::new();
    folder.write(
        "chart/values.yaml",
        format!("enabled: true\nword: {SECRET}\n"),
    );
    let class = |script: &str| {
        format!(
            "{{{{- if .Values.enabled }}}}\napiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nmetadata:\n  name: web\n\
             spec:\n  amiFamily: AL2\n  userData: |\n    echo first\n{script}\n{{{{- end }}}}\n"
        )
    };

    folder.write(
        "chart/templates/class.yaml",
        class("    echo {{ .Values.word }}"),
    );
    let preset = preset_of(&folder, "import chart/templates/class.yaml");
    assert!(needs_you(&preset).contains(".Values.word"), "{preset}");

    folder.write(
        "chart/templates/class.yaml",
        class("{{- if .Values.word }}\n    echo second\n{{- end }}"),
    );
    let refused = folder.run("import chart/templates/class.yaml");
    assert!(
        refused.code == 2 && refused.err.contains("line 11"),
        "{}",
        refused.err
    );
}

#[test]
fn a_condition_of_a_stack_is_not_answered() {
    let folder = Folder::new();
    folder.write(
        "stack.yaml",
        "Parameters: { Stage: { Type: String } }\nConditions: { IsProd: !Equals [!Ref Stage, prod] }\n\
         Resources:\n  Template:\n    Type: AWS::EC2::LaunchTemplate\n    Properties:\n      LaunchTemplateData:\n        \
         UserData: !If [IsProd, !Base64 'echo prod', !Base64 'echo dev']\n  \
         Group:\n    Type: AWS::EKS::Nodegroup\n    Properties: { AmiType: AL2_x86_64, LaunchTemplate: { Id: !Ref Template } }\n",
    );
    let preset = preset_of(&folder, "import stack.yaml");
    assert!(
        needs_you(&preset).contains("Fn::If IsProd") && !preset.contains("echo prod"),
        "{preset}"
    );
}

#[test]
fn a_migrated_preset_names_the_same_files_from_another_folder() {
    for bases in ["", "extends = [\"base.toml\"]\n"] {
        let folder = Folder::new();
        folder.write(".git/HEAD", "");
        folder.write("old/base.toml", "[bootstrap]\nmax-pods = 20\n");
        folder.write("old/pre.sh", "echo from-the-file\n");
        folder.write("new/deep/pre.sh", "echo another-file\n");
        folder.write(
            "old/web.toml",
            format!(
                "{bases}os = \"al2\"\nami-mode = \"managed\"\ncommands.pre = {{ file = \"pre.sh\" }}\nexport.output = \"web.txt\"\n"
            ),
        );

        assert_eq!(
            folder
                .run("migrate old/web.toml --to-os al2023 -o new/deep/web.toml")
                .code,
            0
        );
        let preset = folder.read("new/deep/web.toml");
        assert!(preset.contains("\"../../old/web.txt\""), "{preset}");
        assert!(
            folder
                .run("export new/deep/web.toml")
                .out
                .contains("from-the-file"),
            "{preset}"
        );
    }
}

#[test]
fn a_disk_moves_to_the_device_of_the_new_os_or_is_left_to_the_operator() {
    let folder = root_with_keys(
        "block_device_mappings = { root = { device_name = \"/dev/xvda\", ebs = { volume_size = 200 } } }",
    );
    let whole = preset_of(&folder, "migrate eks.tf --to-os bottlerocket");
    assert!(
        whole.contains("disk-size = 200") && needs_you(&whole).contains("/dev/xvdb"),
        "{whole}"
    );
    assert_eq!(
        needs_you(&preset_of(&folder, "migrate eks.tf --to-os al2023")),
        ""
    );

    preset_of(&folder, "import eks.tf -o web.toml");
    let written_back = preset_of(&folder, "migrate web.toml --to-os bottlerocket");
    assert!(
        needs_you(&written_back).contains("/dev/xvdb"),
        "{written_back}"
    );

    folder.write(
        "extra.toml",
        "os = \"al2\"\nami-mode = \"managed\"\n[export.eksctl.extra]\nvolumeName = \"/dev/xvda\"\n",
    );
    let passed_on = preset_of(&folder, "migrate extra.toml --to-os bottlerocket");
    assert!(
        passed_on.contains("/dev/xvdb") && !passed_on.contains("/dev/xvda"),
        "{passed_on}"
    );
}

#[test]
fn an_import_says_why_its_preset_cannot_write_back() {
    let folder = Folder::new();
    folder.write(
        "eks.tf",
        "resource \"aws_eks_node_group\" \"web\" {\n  ami_type = \"AL2_x86_64\"\n}\nresource \"aws_launch_template\" \"web\" {}\n",
    );
    let run = folder.run("import eks.tf -o web.toml");
    assert!(
        run.code == 0
            && run
                .err
                .contains("could not write the preset back into this file: "),
        "{}",
        run.err
    );
}
