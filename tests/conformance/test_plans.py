"""`check` reads what the real `terraform show -json` prints, for a plan and for a state."""

import json
import subprocess

from product import BINARY

# A module with no word that nodesmith knows it by, and a script that only Terraform can work out.
WRAPPER = """
variable "script" {}
variable "subnets" {}
variable "name" {}

resource "aws_launch_template" "this" {
  name      = var.name
  user_data = base64encode(strrev(strrev(var.script)))
}

resource "aws_eks_node_group" "this" {
  cluster_name    = "prod"
  node_group_name = var.name
  node_role_arn   = "arn:aws:iam::123456789012:role/nodes"
  subnet_ids      = var.subnets
  ami_type        = "AL2023_x86_64_STANDARD"
  launch_template {
    id      = aws_launch_template.this.id
    version = aws_launch_template.this.latest_version
  }
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}
"""
MIME = """MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="B"

--B
Content-Type: text/x-shellscript

#!/bin/bash
{}
--B--
"""
SCRIPTS = {
    "sound": json.dumps(MIME.format("mkdir -p /srv/scratch")),
    "faulty": json.dumps(MIME.format("/etc/eks/bootstrap.sh prod")),
    "late": "terraform_data.late.output",
}


def ask(command, shown):
    line = [BINARY, command, "-", "--format", "json"]
    return json.loads(subprocess.run(line, input=shown, capture_output=True, text=True).stdout)


def verdict(shown):
    """How much was seen of each group, and the rules of the errors and warnings."""
    seen = {group["name"].split(".")[1]: group["seen"] for group in ask("groups", shown)}
    return seen, [own["rule"] for own in ask("check", shown) if own["severity"] != "note"]


def test_a_plan_and_a_state_show_the_groups_of_any_wrapper(root):
    root.write("wrapper/main.tf", WRAPPER)
    root.write("data.tf", f'resource "terraform_data" "late" {{ input = {SCRIPTS["sound"]} }}')
    for name, script in SCRIPTS.items():
        arguments = (
            f'name = "{name}"\nsubnets = {json.dumps(root.cloud.subnets)}\nscript = {script}'
        )
        root.write(f"{name}.tf", f'module "{name}" {{\nsource = "./wrapper"\n{arguments}\n}}\n')
    root.must("init")
    root.must("plan", "-out=plan")
    judged = {"sound": "judged", "faulty": "judged"}
    before = judged | {"late": "not-checked"}
    assert verdict(root.must("show", "-json", "plan")) == (before, ["al2-idiom"])
    root.apply()
    assert verdict(root.must("show", "-json")) == (judged | {"late": "judged"}, ["al2-idiom"])
