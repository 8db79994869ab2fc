"""What `sync` says of a change is what Terraform plans, and what it writes is formatted."""

import json
import shutil
import subprocess

import pytest
from product import BINARY, ROOT, need

NODES = ["aws_eks_node_group", "aws_autoscaling_group"]
SCRIPT = 'commands.pre = "date"'
CHANGES = {
    "script": SCRIPT,
    "disk": "group.disk-size = 99",
    "types": 'group.instance-types = ["m5.xlarge"]',
    "spot": 'group.capacity-type = "spot"',
    "subnets": "group.subnets = {subnets}",
    "role": 'group.role = "other"',
    "name": 'group.name = "renamed"',
    "labels": 'bootstrap.labels.team = "data"',
    "size": "group.max-size = 9",
    "policy": 'group.policies = ["AmazonSSMManagedInstanceCore"]',
}
# The modes share a root, so that one apply and two plans judge every change.
GROUPS = [("managed", change) for change in CHANGES] + [
    ("self-managed", change) for change in ["script", "types", "name", "size"]
]


def nodesmith(folder, *arguments):
    result = subprocess.run([BINARY, *arguments], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def sync(folder, *flags):
    rows = json.loads(nodesmith(folder, "sync", "--format", "json", *flags))
    return {row["preset"].removesuffix(".toml"): row["effect"] for row in rows}


def plan(root):
    root.must("plan", "-out=plan", "-input=false", "-refresh=false", "-parallelism=30")
    changes = json.loads(root.must("show", "-json", "plan"))["resource_changes"]
    return [change for change in changes if change["change"]["actions"] != ["no-op"]]


def planned_effect(changes, name):
    """What the plan does to the group's nodes. Only EKS's own part of that is taken on trust."""
    own = [change for change in changes if change["name"] == name and change["type"] in NODES]
    if any("delete" in change["change"]["actions"] for change in own):
        return "replaces-group"
    for change in own:
        is_managed = change["type"] == NODES[0]
        key = "launch_template" if is_managed else "mixed_instances_policy"
        before, after = (change["change"][side] for side in ["before", "after"])
        if before[key] != after[key]:
            assert not after.get("instance_refresh")
            return "rolls-nodes" if is_managed else "new-nodes-only"
    return "in-place"


def test_each_effect_is_what_terraform_plans(root):
    subnets = root.cloud.subnets
    root.cloud.client("iam").create_role(RoleName="other", AssumeRolePolicyDocument="{}")
    root.write(
        "base.toml",
        f"""os = "al2023"
        cluster = {{ name = "prod", region = "eu-west-1", kubernetes = "1.32" }}
        group = {{ instance-types = ["m5.large"], subnets = {json.dumps(subnets[:2])} }}
        export = {{ to = "terraform", terraform.provider = false }}""",
    )
    names = {f"{mode.split('-')[0]}_{change}": (mode, change) for mode, change in GROUPS}

    def write(is_changed):
        for name, (mode, change) in names.items():
            line = CHANGES[change].format(subnets=json.dumps(subnets[:1])) if is_changed else ""
            line = line.replace("renamed", f"{name}-renamed")
            start = f'extends = ["base.toml"]\nami-mode = "{mode}"\nexport.output = "{name}.tf"'
            # moto has no access entries.
            entry = "" if mode == "managed" else "group.access-entry = false"
            root.write(f"{name}.toml", f"{start}\n{entry}\n{line}\n")
        effects = sync(root.folder)
        for name in names:
            root.cloud.publish_amis((root.folder / f"{name}.tf").read_text())
        return effects

    assert set(write(is_changed=False).values()) == {"creates"}
    root.apply()
    assert plan(root) == []
    said = write(is_changed=True)
    changes = plan(root)
    assert said == {name: planned_effect(changes, name) for name in names}
    assert len(set(said.values())) == 4


OLD_SCRIPT = "echo old"
TEMPLATE = """resource "aws_launch_template" "{name}" {{
  name          = "versions-{name}"
  image_id      = "ami-12c6146b"
  instance_type = "m5.large"
  user_data     = base64encode("#!/bin/bash\\n{script}\\n/etc/eks/bootstrap.sh prod\\n")
  {more}
}}
"""
SCALING_GROUP = """resource "aws_autoscaling_group" "{name}" {{
  name                = "versions-{name}"
  min_size            = 0
  max_size            = 1
  vpc_zone_identifier = {subnets}
  launch_template {{
    id      = aws_launch_template.{template}.id
    version = {version}
  }}
  instance_refresh {{
    strategy = "Rolling"
  }}
}}
"""
LATEST = "aws_launch_template.@.latest_version"
DEFAULT = "aws_launch_template.@.default_version"
# Each launch template with a further key of its own, and the version that each of its groups takes.
TEMPLATES = {
    "latest": ("", {"latest": LATEST}),
    "alias": ("", {"alias": '"$Latest"'}),
    "moving": ("update_default_version = true", {"moving": DEFAULT}),
    "shared": ("", {"shared": LATEST, "behind": '"1"', "beside": LATEST}),
    "pinned": ("", {"pinned": '"1"'}),
    "default": ("", {"default": DEFAULT}),
    "ignored": ("lifecycle { ignore_changes = [user_data] }", {"ignored": LATEST}),
}


def write_templates_with_their_groups(root):
    subnets = json.dumps(root.cloud.subnets[:1])
    for template, (more, groups) in TEMPLATES.items():
        text = TEMPLATE.format(name=template, script=OLD_SCRIPT, more=more)
        for name, version in groups.items():
            version = version.replace("@", template)
            text += SCALING_GROUP.format(
                name=name, template=template, version=version, subnets=subnets
            )
        root.write(f"{template}.tf", text)
    root.write("cluster.tf", 'data "aws_eks_cluster" "main" {\n  name = "prod"\n}\n')


def test_a_new_template_version_reaches_the_groups_that_sync_names(root):
    write_templates_with_their_groups(root)
    root.apply()

    said, refused = {}, []
    for template in TEMPLATES:
        root.write(
            "web.toml",
            f"""os = "al2"\nami-mode = "self-managed"\ncluster.name = "prod"
            commands = {{ pre = "{OLD_SCRIPT}\\necho new", on-failure = "continue" }}
            export = {{ into = "{template}.tf", group = "{template}" }}\n""",
        )
        command = [BINARY, "sync", "web.toml", "--format", "json"]
        result = subprocess.run(command, cwd=root.folder, capture_output=True, text=True)
        said |= {row["group"]: row["effect"] for row in json.loads(result.stdout)}
        if result.returncode != 0:
            assert "no node would get this change" in result.stderr
            refused.append(template)
            # The same change by hand shows whether the refusal was right.
            file = root.folder / f"{template}.tf"
            file.write_text(file.read_text().replace(OLD_SCRIPT, "echo new"))

    changes = plan(root)
    refreshed = {change["name"] for change in changes if change["type"] in NODES}
    assert refused == ["pinned", "default", "ignored"]
    assert refreshed == {"latest", "moving", "shared", "beside"}
    assert said == {name: "rolls-nodes" for name in refreshed} | {
        "alias": "new-nodes-only",
        "behind": "in-place",
    }


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_a_launch_template_of_the_teams_gets_the_user_data_byte_for_byte(root, line_end):
    name = f"team{len(line_end)}"
    text = f"""resource "aws_launch_template" "web" {{
  name_prefix = "{name}-nodes-"
  user_data   = base64encode("#!/bin/bash\\n/etc/eks/bootstrap.sh prod\\n")
  image_id    = "ami-12c6146b"
}}

data "aws_eks_cluster" "main" {{
  name = "prod"
}}
"""
    (root.folder / "main.tf").write_bytes(text.replace("\n", line_end).encode())
    preset = """os = "al2"\nami-mode = "self-managed"\ncluster.name = "prod"
        commands.pre = "echo ${HOME} %{a}"\nexport.into = "main.tf"\n"""
    root.write("web.toml", preset)
    # No group here uses the template, and the preset stops at a failure where the script went on.
    assert sync(root.folder, "--force") == {"web": "unknown"}
    root.must("fmt", "-check", "-diff", "main.tf")
    root.apply()
    user_data = root.cloud.user_data(name)
    assert "\necho ${HOME} %{a}\n" in user_data
    assert root.cloud.cluster["endpoint"] in user_data
    assert "\r" not in user_data


def formatted(folder, *flags):
    need("terraform")
    command = ["terraform", "fmt", "-no-color", "-recursive", "-diff", *flags]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_what_was_formatted_stays_so(tmp_path, line_end):
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    root = tmp_path / "existing-root"
    cases = (ROOT / "tests/fixtures/into.txt").read_text().split("=== eks.tf ")[1:4]
    for number, case in enumerate(cases):
        text, keys = case.split("\n", 1)[1].split("--- preset\n")
        (root / f"{number}").mkdir()
        (root / f"{number}/eks.tf").write_text(text)
        start = 'os = "al2023"\nami-mode = "managed"\nexport.into = "eks.tf"\n'
        (root / f"{number}/web.toml").write_text(start + keys)
    for file in root.rglob("*.tf"):
        file.write_bytes(file.read_text().replace("\n", line_end).encode())
    formatted(tmp_path)
    nodesmith(root, "import", "eks.tf", "--group", "training", "-o", "training.toml")
    assert "none" not in sync(tmp_path).values()
    formatted(tmp_path, "-check")
