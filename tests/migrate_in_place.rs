//! `migrate --diff` and `--write` move groups off AL2 in their own files, or leave them as they were.
#![cfg(test)]

mod support;

use serde_json::Value;
use support::Folder;

const EKSCTL: &str = "apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: prod, region: eu-west-1, version: \"1.32\"}
managedNodeGroups:
  - name: web
    amiFamily: AmazonLinux2
    preBootstrapCommands:
      - sysctl -w vm.swappiness=1
";

const CLASS: &str = "apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: web}
spec:
  amiSelectorTerms:
    - alias: al2@v20250620
  blockDeviceMappings:
    - deviceName: /dev/xvda
      ebs: {volumeSize: 200Gi}
  userData: |
    #!/bin/bash
    sysctl -w vm.swappiness=1
";

const LOOKUP: &str = r#"data "aws_ssm_parameter" "ami" {
  name = "/aws/service/eks/optimized-ami/${var.kubernetes}/amazon-linux-2-arm64/recommended/image_id"
}

resource "aws_eks_cluster" "main" {
  name = "prod"
}

resource "aws_launch_template" "web" {
  image_id = data.aws_ssm_parameter.ami.value
  user_data = base64encode(<<-EOT
    #!/bin/bash
    mkdir -p /srv/${var.team}
    /etc/eks/bootstrap.sh ${aws_eks_cluster.main.name} --kubelet-extra-args '--node-labels=team=data'
  EOT
  )
}

resource "aws_eks_node_group" "web" {
  cluster_name = aws_eks_cluster.main.name
  launch_template {
    id      = aws_launch_template.web.id
    version = aws_launch_template.web.latest_version
  }
}
"#;

/// Returns a call of terraform-aws-eks 20 with these further `arguments`.
fn eks_module(arguments: &str) -> String {
    format!(
        "module \"eks\" {{\n  source          = \"terraform-aws-modules/eks/aws\"\n  version         = \"~> 20.37\"\n  cluster_version = \"1.32\"\n\n{arguments}}}\n"
    )
}

/// Returns a call of terraform-aws-eks with one managed AL2 group, which has these further `keys`.
fn managed_group(keys: &str) -> String {
    eks_module(&format!(
        "  eks_managed_node_groups = {{\n    web = {{\n      ami_type = \"AL2_x86_64\"\n\n{keys}    }}\n  }}\n"
    ))
}

fn folder_with(name: &str, text: &str) -> Folder {
    let folder = Folder::new();
    folder.write(&format!("infra/{name}"), text);
    folder
}

/// Moves the groups in the folder `infra`, and returns the exit code and the rows. It also checks
/// that `--diff` writes nothing to the file `name`, and that a second run changes nothing.
fn migrate(folder: &Folder, name: &str, os: &str) -> (i32, Value) {
    let path = format!("infra/{name}");
    let before = folder.read(&path);
    let command = format!("migrate infra --to-os {os} --format json");
    let shown = folder.run(&format!("{command} --diff"));
    assert_eq!(folder.read(&path), before);

    let run = folder.run(&format!("{command} --write"));
    assert_eq!((run.code, &run.out), (shown.code, &shown.out));
    let after = folder.read(&path);
    folder.run(&format!("{command} --write"));
    assert_eq!(folder.read(&path), after);
    (run.code, serde_json::from_str(&run.out).unwrap())
}

/// Returns the text of a file once all its groups have moved to `os`.
#[track_caller]
fn moved(name: &str, text: &str, os: &str) -> String {
    let folder = folder_with(name, text);
    let (code, rows) = migrate(&folder, name, os);
    assert_eq!(code, 0, "{rows:#}");
    let check = folder.run("check infra --kubernetes 1.33");
    assert_eq!(check.code, 0, "{}{}", check.out, check.err);
    folder.read(&format!("infra/{name}"))
}

/// Checks that the file stays as it is, with a to-do that has `words` in it.
#[track_caller]
fn assert_stays(name: &str, text: &str, os: &str, words: &str) {
    let folder = folder_with(name, text);
    let (code, rows) = migrate(&folder, name, os);
    assert_eq!(folder.read(&format!("infra/{name}")), text);
    assert_eq!(code, 1);
    assert!(rows[0]["todos"].to_string().contains(words), "{rows:#}");
}

#[test]
fn user_data_that_works_on_al2023_stays_byte_for_byte() {
    for text in [
        EKSCTL.to_owned(),
        format!("\u{feff}{EKSCTL}").replace('\n', "\r\n"),
    ] {
        let expected = text.replace("AmazonLinux2", "AmazonLinux2023");
        assert_eq!(moved("cluster.yaml", &text, "al2023"), expected);
    }
    let expected = CLASS.replace("al2@v20250620", "al2023@latest");
    assert_eq!(moved("class.yaml", CLASS, "al2023"), expected);
}

#[test]
fn bottlerocket_gets_settings_and_the_data_disk() {
    let class = moved("class.yaml", CLASS, "bottlerocket");
    assert!(class.contains("- deviceName: /dev/xvdb\n"), "{class}");
    assert!(class.ends_with("|\n    [settings.kernel.sysctl]\n    \"vm.swappiness\" = \"1\"\n"));

    let cluster = moved("cluster.yaml", EKSCTL, "bottlerocket");
    assert!(cluster.ends_with("Bottlerocket\n    bottlerocket:\n      settings:\n        kernel:\n          sysctl:\n            vm.swappiness: \"1\"\n"));

    let with_both_disks = CLASS.replace("  userData", "    - deviceName: /dev/xvdb\n  userData");
    assert_stays(
        "class.yaml",
        &with_both_disks,
        "bottlerocket",
        "already maps /dev/xvdb",
    );
}

#[test]
fn a_script_moves_to_the_input_that_al2023_reads_with_its_references() {
    let before = "      min_size                = 1
      pre_bootstrap_user_data = <<-EOT
        # The team's folder.
        mkdir -p /srv/${var.team}
      EOT
";
    let after = r#"      min_size = 1
      cloudinit_pre_nodeadm = [
        {
          content_type = "text/x-shellscript"
          content      = <<-EOT
            #!/bin/bash
            # The team's folder.
            mkdir -p /srv/${var.team}
          EOT
        },
      ]
"#;
    let expected = managed_group(after).replace("AL2_x86_64", "AL2023_x86_64_STANDARD");
    assert_eq!(moved("eks.tf", &managed_group(before), "al2023"), expected);
}

#[test]
fn bootstrap_arguments_become_settings() {
    let module = eks_module(
        r#"  self_managed_node_groups = {
    web = {
      bootstrap_extra_args = "--kubelet-extra-args '--max-pods=20 --node-labels=team=${var.team} --register-with-taints=a=b:NoSchedule'" # why
    }
  }
"#,
    );

    let al2023 = moved("eks.tf", &module, "al2023");
    for line in [
        "maxPods: 20",
        "team=${var.team}",
        "a=b:NoSchedule",
        "# why",
        "AL2023_x86_64_STANDARD",
    ] {
        assert!(al2023.contains(line), "{line}: {al2023}");
    }
    let bottlerocket = moved("eks.tf", &module, "bottlerocket");
    for line in [
        "<<-EOT\n        max-pods = 20\n",
        "team = \"${var.team}\"",
        "b:NoSchedule",
    ] {
        assert!(bottlerocket.contains(line), "{line}: {bottlerocket}");
    }
}

#[test]
fn a_look_up_and_a_launch_template_move_together() {
    let text = moved("main.tf", LOOKUP, "al2023");
    for line in [
        "${var.kubernetes}/amazon-linux-2023/arm64/standard/recommended/image_id",
        "\n    #!/bin/bash\n    mkdir -p /srv/${var.team}\n",
        "apiServerEndpoint: \"${aws_eks_cluster.main.endpoint}\"",
        "--node-labels=team=data",
    ] {
        assert!(text.contains(line), "{line}: {text}");
    }
    assert!(!text.to_lowercase().contains("nodesmith") && !text.contains("bootstrap.sh"));

    for ami in [
        "data.aws_ssm_parameter.ami.value",
        "try(local.metadata.ami, data.aws_ssm_parameter.ami.value)",
    ] {
        let with_a_bastion =
            format!("{LOOKUP}\nresource \"aws_instance\" \"bastion\" {{\n  ami = {ami}\n}}\n");
        assert_stays("main.tf", &with_a_bastion, "al2023", "an EC2 instance");
    }
}

#[test]
fn the_processor_and_the_accelerator_are_kept_and_a_pinned_release_is_removed() {
    let module = eks_module(
        r#"  eks_managed_node_groups = {
    arm = { ami_type = "AL2_ARM_64" }
    gpu = { ami_type = "AL2_x86_64_GPU", instance_types = ["g5.xlarge"] }
    inf = {
      ami_type            = "AL2_x86_64_GPU"
      ami_release_version = "1.32.3-20250620"
      instance_types      = ["inf2.xlarge"]
    }
  }
"#,
    );
    let expected = eks_module(
        r#"  eks_managed_node_groups = {
    arm = { ami_type = "AL2023_ARM_64_STANDARD" }
    gpu = { ami_type = "AL2023_x86_64_NVIDIA", instance_types = ["g5.xlarge"] }
    inf = {
      ami_type       = "AL2023_x86_64_NEURON"
      instance_types = ["inf2.xlarge"]
    }
  }
"#,
    );
    assert_eq!(moved("eks.tf", &module, "al2023"), expected);
}

#[test]
fn a_shared_default_is_edited_once_unless_a_group_that_stays_needs_it() {
    let module = eks_module(
        "  eks_managed_node_group_defaults = { ami_type = local.type }\n\n  eks_managed_node_groups = {\n    a = { min_size = 1 }\n    b = {\n      min_size = 2\n    }\n  }\n",
    );
    let locals = "locals {\n  type = \"AL2_x86_64\"\n}\n";
    let folder = folder_with("eks.tf", &module);
    folder.write("infra/locals.tf", locals);
    assert_eq!(migrate(&folder, "locals.tf", "al2023").0, 0);
    assert_eq!(folder.read("infra/eks.tf"), module);
    assert!(
        folder
            .read("infra/locals.tf")
            .contains("AL2023_x86_64_STANDARD")
    );

    let with_a_to_do = module.replace(
        "min_size = 2",
        "pre_bootstrap_user_data = \"amazon-linux-extras install epel\"",
    );
    folder.write("infra/eks.tf", &with_a_to_do);
    folder.write("infra/locals.tf", locals);
    let (code, rows) = migrate(&folder, "eks.tf", "al2023");
    assert_eq!(
        (code, &rows[0]["result"], &rows[1]["result"]),
        (1, &"moves".into(), &"to-do".into())
    );
    assert_eq!(folder.read("infra/locals.tf"), locals);
    let own_key = "min_size = 1, ami_type = \"AL2023_x86_64_STANDARD\"";
    assert_eq!(
        folder.read("infra/eks.tf"),
        with_a_to_do.replace("min_size = 1", own_key)
    );
}

#[test]
fn a_group_on_another_os_does_not_gain_a_shared_script() {
    let module = eks_module(
        r#"  eks_managed_node_group_defaults = {
    pre_bootstrap_user_data = "mkdir /srv/a"
  }

  eks_managed_node_groups = {
    old = { ami_type = "AL2_x86_64" }
    new = { ami_type = "AL2023_x86_64_STANDARD" }
  }
"#,
    );
    let folder = folder_with("eks.tf", &module);
    let run = folder.run("migrate infra --to-os al2023 --write");
    assert_eq!((run.code, folder.read("infra/eks.tf")), (1, module));
    assert!(
        run.out.contains("would also change the group `new`"),
        "{}",
        run.out
    );
    assert!(run.err.contains("Already on another OS: 1."), "{}", run.err);
}

#[test]
fn a_group_outside_the_named_paths_does_not_change() {
    let folder = folder_with("module/eks.tf", &managed_group(""));
    for root in ["dev", "prod"] {
        folder.write(
            &format!("infra/{root}/main.tf"),
            "module \"eks\" {\n  source = \"../module\"\n}\n",
        );
    }
    folder.write(".git/HEAD", "");

    let run = folder.run("migrate infra/dev --to-os al2023 --write");
    assert!(
        run.code == 1 && run.out.contains("outside the paths"),
        "{}",
        run.out
    );
    assert_eq!(folder.read("infra/module/eks.tf"), managed_group(""));

    assert_eq!(
        folder
            .run("migrate infra/dev infra/prod --to-os al2023 --write")
            .code,
        0
    );
    assert!(folder.read("infra/module/eks.tf").contains("AL2023"));
}

#[test]
fn a_variable_is_named_and_never_written() {
    let module = managed_group("").replace("\"AL2_x86_64\"", "var.type");
    let with_a_default = format!("{module}variable \"type\" {{\n  default = \"AL2_x86_64\"\n}}\n");
    assert_stays("eks.tf", &with_a_default, "al2023", "`var.type`");
    assert_stays("eks.tf", &module, "al2023", "`var.type`");

    let values = "type = \"AL2_x86_64\"\n";
    let folder = folder_with("eks.tf", &module);
    folder.write("infra/terraform.tfvars", values);
    let (code, rows) = migrate(&folder, "terraform.tfvars", "al2023");
    assert_eq!(
        (code, folder.read("infra/terraform.tfvars").as_str()),
        (1, values)
    );
    assert!(
        rows[0]["todos"].to_string().contains("`var.type`"),
        "{rows:#}"
    );
}

#[test]
fn what_only_the_operator_can_do_leaves_the_group_as_it_was() {
    let script = managed_group("      pre_bootstrap_user_data = \"mkdir /srv/a\"\n");
    assert_stays(
        "eks.tf",
        &script.replace("20.37", "19.21"),
        "al2023",
        "too old",
    );
    assert_stays("eks.tf", &script, "bottlerocket", "container");

    let custom = managed_group("      ami_id = \"ami-0123456789abcdef0\"\n");
    assert_stays("eks.tf", &custom, "al2023", "custom AMI");
    let unseen = managed_group("      pre_bootstrap_user_data = var.script\n");
    assert_stays("eks.tf", &unseen, "al2023", "var.script");
    let labels =
        managed_group("      bootstrap_extra_args = \"--kubelet-extra-args --node-labels=a=b\"\n");
    assert_stays("eks.tf", &labels, "al2023", "labels");

    let after_the_call = LOOKUP.replace("data'\n", "data'\n    touch /srv/joined\n");
    assert_stays("main.tf", &after_the_call, "al2023", "after the bootstrap");
    let ignoring = "resource \"aws_eks_node_group\" \"web\" {\n  ami_type = \"AL2_x86_64\"\n  lifecycle {\n    ignore_changes = [ami_type]\n  }\n}\n";
    assert_stays("main.tf", ignoring, "al2023", "ignore_changes");
}

#[test]
fn a_group_that_a_preset_keeps_is_pointed_to_the_preset() {
    let folder = folder_with("cluster.yaml", EKSCTL);
    assert_eq!(folder.run("import infra/cluster.yaml -o web.toml").code, 0);

    let (code, rows) = migrate(&folder, "cluster.yaml", "al2023");
    assert_eq!(
        (code, folder.read("infra/cluster.yaml").as_str()),
        (1, EKSCTL)
    );
    assert!(
        rows[0]["preset"].to_string().contains("web.toml"),
        "{rows:#}"
    );

    let run = folder.run("migrate web.toml --to-os al2023 -o web.toml --force");
    assert_eq!(run.code, 0, "{}", run.err);
    let sync = folder.run("sync web.toml --force");
    assert_eq!(sync.code, 0, "{}", sync.err);
    assert!(
        folder
            .read("infra/cluster.yaml")
            .contains("AmazonLinux2023")
    );
}

#[test]
fn a_group_with_no_family_moves_only_if_the_operator_says_that_it_runs_al2() {
    let text = EKSCTL.replace("    amiFamily: AmazonLinux2\n", "");
    let folder = folder_with("cluster.yaml", &text);
    let run = folder.run("migrate infra --to-os al2023 --write");
    assert!(run.code == 0 && run.err.contains("--os al2"), "{}", run.err);
    assert_eq!(folder.read("infra/cluster.yaml"), text);

    assert_eq!(
        folder
            .run("migrate infra --to-os al2023 --os al2 --write")
            .code,
        0
    );
    assert_eq!(
        folder.read("infra/cluster.yaml"),
        EKSCTL.replace("Linux2", "Linux2023")
    );
}

#[test]
fn both_branches_of_a_condition_move() {
    let choice = "var.arm ? \"AL2_ARM_64\" : \"AL2_x86_64\"";
    let module = managed_group("      pre_bootstrap_user_data = \"mkdir /srv/a\"\n");
    let text = moved(
        "eks.tf",
        &module.replace("\"AL2_x86_64\"", choice),
        "al2023",
    );
    assert!(text.contains("var.arm ? \"AL2023_ARM_64_STANDARD\" : \"AL2023_x86_64_STANDARD\""));
}

#[test]
fn a_class_that_hides_its_family_is_not_counted_as_moved_already() {
    let class = CLASS.replace("al2@v20250620", "{{ .Values.alias }}");
    assert_stays("class.yaml", &class, "al2023", "--os");
}

#[test]
fn a_wrong_command_line_says_what_to_pass() {
    let folder = folder_with("cluster.yaml", EKSCTL);
    for (arguments, words) in [
        ("infra --to-os al2023", "--diff"),
        ("infra/cluster.yaml complete.toml --to-os al2023", "--write"),
        ("infra --to-os windows --diff", "al2023 or bottlerocket"),
        ("infra --to-os al2023 --diff --write", "cannot be used with"),
        (
            "infra --to-os al2023 --write -o a.toml",
            "cannot be used with",
        ),
        ("- --to-os al2023 --write", "standard input"),
        ("missing --to-os al2023 --write", "missing"),
    ] {
        let run = folder.run(&format!("migrate {arguments}"));
        assert!(
            run.code == 2 && run.err.contains(words),
            "{arguments}: {}",
            run.err
        );
    }
    assert_eq!(folder.read("infra/cluster.yaml"), EKSCTL);
}
