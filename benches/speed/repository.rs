//! `check` on a repository of Terraform, beside checkov and `terraform fmt`.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::timing::{command, median, memory_of};
use crate::{BINARY, samples};

/// A team's wrapper of terraform-aws-eks.
const MODULE: &str = r#"
variable "name" {}
variable "groups" {}

module "eks" {
  source             = "terraform-aws-modules/eks/aws"
  version            = "~> 21.0"
  name               = var.name
  kubernetes_version = "1.33"

  eks_managed_node_groups = { for name, group in var.groups : name => merge(group, {
    cloudinit_pre_nodeadm = [{
      content_type = "text/x-shellscript"
      content      = file("${path.root}/node.sh")
    }]
  }) }
}
"#;

const CALL: &str = r#"
variable "name" {}

module "cluster" {
  source = "../../modules/cluster"
  name   = var.name
  groups = {
    web  = { labels = { tier = "web" }, instance_types = ["m6i.large"] }
    jobs = { labels = { tier = "jobs" }, capacity_type = "SPOT" }
  }
}
"#;

/// Most of a root is about other things than nodes.
const OTHER: &str = r#"
resource "aws_s3_bucket" "b@" {
  bucket = "${var.name}-assets-@"
  tags   = { Name = "assets-@", Team = "data" }
}

resource "aws_iam_role" "r@" {
  name = "${var.name}-worker-@"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}
"#;

/// A root for plain EC2 instances, whose user data has nothing to do with EKS.
const SERVERS: &str = r#"
variable "name" {}

locals {
  servers = { for number in range(8) : "app-${number}" => { zone = number % 3 } }
}

resource "aws_launch_template" "app" {
  for_each  = local.servers
  name      = "${var.name}-${each.key}"
  user_data = base64encode(templatefile("${path.module}/server.sh", each.value))
}
"#;

/// Terraform knows AWS too.
const FORMAT: &str = "--map-root-user --net env AWS_ACCESS_KEY_ID=made-up AWS_SECRET_ACCESS_KEY=made-up \
    AWS_EC2_METADATA_DISABLED=true terraform fmt -check -recursive";

/// checkov knows AWS, so it gets loopback only and made-up keys.
const CHECKOV: &str = "--map-root-user --net env AWS_ACCESS_KEY_ID=made-up AWS_SECRET_ACCESS_KEY=made-up \
    AWS_EC2_METADATA_DISABLED=true checkov --directory . --framework terraform --skip-download --soft-fail --quiet";

pub fn check(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder.join(".git"))?;
    fs::create_dir_all(folder.join("modules/cluster"))?;
    fs::write(folder.join("modules/cluster/main.tf"), MODULE)?;
    let mut written = 0;
    for count in [10, 100, 1000] {
        (written..count).try_for_each(|number| write_root(folder, number))?;
        written = count;
        let mut check = command(folder, &BINARY, "check . --strict");
        let (ours, memory) = (median(5, &mut check)?, memory_of(&mut check)?);
        println!("  nodesmith check, {count} roots: {ours:.0} ms, {memory:.0} MB");
        if count <= 100 {
            let theirs = median(1, &mut command(folder, "unshare", CHECKOV))?;
            println!(
                "  checkov, the same: {theirs:.0} ms, {:.0} times as long",
                theirs / ours
            );
        }
    }
    Ok(())
}

/// A whole organisation's repository: 4,100 files of Terraform, of which few are about nodes.
pub fn check_among_other_roots(folder: &Path) -> Result<()> {
    const CLUSTERS: usize = 4;
    const OTHER_ROOTS: usize = 186;
    const FILES_IN_A_ROOT: usize = 22;

    fs::create_dir_all(folder.join(".git"))?;
    fs::create_dir_all(folder.join("modules/cluster"))?;
    fs::write(folder.join("modules/cluster/main.tf"), MODULE)?;
    for number in 0..CLUSTERS {
        write_root(folder, number)?;
    }

    for number in 0..OTHER_ROOTS {
        let root = folder.join(format!("services/s{number}"));
        fs::create_dir_all(&root)?;
        fs::write(root.join("main.tf"), SERVERS)?;
        fs::write(root.join("server.sh"), "#!/bin/bash\necho ${zone}\n")?;
        for file in 1..FILES_IN_A_ROOT {
            let resources: String = (0..8)
                .map(|item| OTHER.replace('@', &format!("{file}_{item}")))
                .collect();
            fs::write(root.join(format!("part{file}.tf")), resources)?;
        }
    }

    let ours = median(5, &mut command(folder, &BINARY, "check . --strict"))?;
    let theirs = median(3, &mut command(folder, "unshare", FORMAT))?;
    println!("  nodesmith check: {ours:.0} ms");
    println!(
        "  terraform fmt -check -recursive: {theirs:.0} ms, {:.1} times as long",
        theirs / ours
    );
    Ok(())
}

fn write_root(folder: &Path, number: usize) -> Result<()> {
    let root = folder.join(format!("clusters/c{number}"));
    fs::create_dir_all(&root)?;
    let others: String = (0..20)
        .map(|own| OTHER.replace('@', &own.to_string()))
        .collect();
    fs::write(root.join("main.tf"), CALL)?;
    fs::write(root.join("other.tf"), others)?;
    fs::write(
        root.join("terraform.tfvars"),
        format!("name = \"c{number}\"\n"),
    )?;
    Ok(fs::write(
        root.join("node.sh"),
        format!("#!/bin/bash\n{}", samples::script(1024, number)),
    )?)
}
