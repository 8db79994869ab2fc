//! `export` beside Terraform, and `check` beside ShellCheck.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::timing::{command, median, memory_of};
use crate::{BINARY, samples};

/// As the EKS modules render user data: each part from a template, joined by the cloudinit
/// provider.
const ROOT: &str = r#"
data "cloudinit_config" "node" {
  gzip          = false
  base64_encode = false
  part {
    content = templatefile("user-data.tftpl", {})
  }
}

output "user_data" {
  value = data.cloudinit_config.node.rendered
}
"#;

/// terraform-aws-eks also checks its inputs in a resource of a second provider.
const VALIDATION: &str = r#"
variable "cluster" {
  default = "prod"
}

resource "null_resource" "inputs" {
  lifecycle {
    precondition {
      condition     = var.cluster != ""
      error_message = "The cluster has no name."
    }
  }
}
"#;

/// The median time of a plan with both providers.
pub fn time_a_plan(folder: &Path) -> Result<f64> {
    plan(folder, VALIDATION)
}

fn plan(folder: &Path, more: &str) -> Result<f64> {
    fs::write(
        folder.join("nodes.toml"),
        samples::preset(&samples::script(1024, 0)),
    )?;
    median(
        1,
        &mut command(
            folder,
            &BINARY,
            "export nodes.toml --to templatefile -o user-data.tftpl",
        ),
    )?;
    fs::write(folder.join("main.tf"), [ROOT, more].concat())?;
    median(1, &mut command(folder, "terraform", "init"))?;
    median(11, &mut command(folder, "terraform", "plan"))
}

pub fn export(folder: &Path) -> Result<()> {
    for (providers, more) in [("cloudinit", ""), ("cloudinit and null", VALIDATION)] {
        let theirs = plan(folder, more)?;
        // Timed beside each plan, since the machine's speed drifts.
        let ours = median(300, &mut command(folder, &BINARY, "export nodes.toml"))?;
        let ratio = theirs / ours;
        println!("  nodesmith export: {ours:.2} ms");
        println!("  terraform plan with {providers}: {theirs:.0} ms, {ratio:.0} times as long");
    }
    Ok(())
}

pub fn check(folder: &Path) -> Result<()> {
    let mut names = Vec::new();
    for count in [2000, 4000, 8000] {
        for number in names.len()..count {
            let body = samples::script(1000 + number % 900, number);
            let call =
                "/etc/eks/bootstrap.sh prod --kubelet-extra-args \"--node-labels=zone=$ZONE\"";
            names.push(format!("node-{number}.sh"));
            fs::write(
                folder.join(&names[number]),
                format!("#!/bin/bash\nset -e\n{body}{call}\n"),
            )?;
        }
        let mut check = command(folder, &BINARY, "check --os al2");
        let (ours, memory) = (median(5, check.args(&names))?, memory_of(&mut check)?);
        println!("  nodesmith check, {count} scripts: {ours:.0} ms, {memory:.0} MB");
        if count == 2000 {
            let theirs = median(
                1,
                command(folder, "shellcheck", "--severity=error").args(&names),
            )?;
            println!(
                "  shellcheck, the same: {theirs:.0} ms, {:.0} times as long",
                theirs / ours
            );
        }
    }
    Ok(())
}
