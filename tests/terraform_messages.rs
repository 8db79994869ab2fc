//! What `check` says, and leaves unsaid, about the values of a Terraform root.
#![cfg(test)]

mod support;

use support::Folder;

/// Checks a root with this one file, and returns all that is printed.
fn check(terraform: &str) -> String {
    let folder = Folder::new();
    folder.write("root/main.tf", terraform);
    let run = folder.run("check root");
    run.out + &run.err
}

#[test]
fn a_searched_folder_with_no_git_is_the_boundary_of_its_modules() {
    let folder = Folder::new();
    let group = "resource \"aws_eks_node_group\" \"edge\" { ami_type = var.image }";
    let call =
        |source: &str| format!("module \"a\" {{\nsource = \"{source}\"\nimage = \"al2023\"\n}}");
    folder.write("archive/shared/main.tf", group);
    folder.write("archive/live/main.tf", call("../shared"));
    folder.write("outside/main.tf", group);
    folder.write("archive/prying/main.tf", call("../../outside"));

    let listed = folder.run("groups archive").out;
    assert_eq!(listed.matches("a.edge").count(), 1, "{listed}");
    assert!(!listed.contains("outside"), "{listed}");
}

#[test]
fn values_that_only_a_deployment_has_are_not_called_unresolved() {
    let said = check(
        r#"resource "aws_launch_template" "edge" {
  user_data = base64encode(<<-SH
    #!/bin/bash
    /etc/eks/bootstrap.sh ${module.eks.cluster_name} --apiserver-endpoint ${var.cluster_endpoint} \
      --b64-cluster-ca ${data.aws_eks_cluster.a.certificate_authority[0].data} ${var.more_flags}
  SH
  )
}"#,
    );
    assert!(
        said.contains("main.tf:5: `var.more_flags` cannot"),
        "{said}"
    );
}

#[test]
fn a_finding_names_only_the_default_that_it_depends_on() {
    let said = check(
        r#"variable "size" {
  default = 3
}
variable "labels" {
  default = { "node-role.kubernetes.io/edge" = "1" }
}
resource "aws_eks_node_group" "edge" {
  labels = var.labels
  scaling_config { max_size = var.size }
}"#,
    );
    assert!(said.contains("(with the default of var.labels)"), "{said}");
}

#[test]
fn a_variable_file_is_not_advised_for_the_output_of_a_module() {
    let said = check(
        r#"resource "aws_launch_template" "edge" { user_data = module.remote.script }
resource "aws_eks_node_group" "edge" {
  launch_template { id = aws_launch_template.edge.id }
}"#,
    );
    assert!(
        said.contains("terraform show") && !said.contains("--var-file"),
        "{said}"
    );
}

#[test]
fn the_node_role_trusts_the_principal_of_its_partition() {
    let folder = Folder::new();
    let preset = |region: &str| {
        format!(
            "os = \"al2023\"\nami-mode = \"managed\"\ncluster.name = \"shop\"\ncluster.region = \"{region}\"\n"
        )
    };
    folder.write("sovereign.toml", preset("eusc-de-east-1"));
    folder.write("china.toml", preset("cn-north-1"));

    for target in ["terraform", "cloudformation"] {
        let sovereign = folder.run(&format!("export sovereign.toml --to {target}"));
        assert!(
            sovereign.out.contains("ec2.amazonaws.com"),
            "{}",
            sovereign.err
        );
        let china = folder.run(&format!("export china.toml --to {target}"));
        assert!(china.out.contains("ec2.${"), "{}", china.err);
    }
}

#[test]
fn user_data_for_another_os_is_blamed_on_the_input_that_selected_it() {
    let check_with = |inputs: &str| {
        check(&format!(
            r#"data "aws_ami" "node" {{
  owners = ["amazon"]
  filter {{
    name   = "name"
    values = ["amazon-eks-node-al2023-x86_64-standard-1.30-*"]
  }}
}}
module "eks" {{
  source  = "terraform-aws-modules/eks/aws"
  version = "20.24.0"
  eks_managed_node_groups = {{
    web = {{ ami_id = data.aws_ami.node.id, enable_bootstrap_user_data = true, {inputs} }}
  }}
}}"#
        ))
    };

    let said = check_with(r#"platform = "bottlerocket""#);
    assert!(
        said.contains("platform selects user data for Bottlerocket"),
        "{said}"
    );

    let said = check_with(r#"ami_type = "BOTTLEROCKET_x86_64""#);
    assert!(
        said.contains("ami_type selects user data for Bottlerocket"),
        "{said}"
    );

    let said = check_with("");
    assert!(said.contains("ami_type selects user data for "), "{said}");
}
