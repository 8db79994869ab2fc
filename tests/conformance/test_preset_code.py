"""Terraform fills `expr` and `template` in, and the node gets what literal values would give it."""

import base64
import json
import tomllib

import pytest
import yaml
from carriers import CARRIERS, parts_of, user_data
from machine import Node
from product import CELLS, LINUX, export, name, pairs, run
from test_terraform import LOOKED_UP, TARGETS, expected

VALUES = {
    "pods": 8,
    "dns": "169.254.20.10",
    "team": "100",
    "qps": 20,
    "zero": 0,
    "disk": 70,
    "word": "agent",
    "mounts": ["a", "b"],
    "types": ["m6i.large"],
    "tags": {"cost": "data"},
    "cluster": "prod",
}
TEMPLATE = """%{for mount in var.mounts~}
echo ${mount} "$${HOME}" '%%{http_code}'
%{endfor~}
echo ${upper(var.word)}
"""
FILLED = "".join(f"echo {m} \"${{HOME}}\" '%{{http_code}}'\n" for m in "ab") + "echo AGENT\n"
SIZES = {"group.access-entry": "false", "group.min-size": "0", "group.desired-size": "0"}


def expr(code):
    return f"{{ expr = {json.dumps(code)} }}"


def template(text):
    return f"{{ template = {json.dumps(text)} }}"


def declare(root):
    lines = [f'variable "{k}" {{\n  default = {json.dumps(v)}\n}}\n' for k, v in VALUES.items()]
    root.write("variables.tf", "".join(lines))
    root.must("fmt", "variables.tf")


def both_ways(cell, is_plain):
    """The fields as code, and the same fields with the values that the code gives."""
    rows = {
        "commands.pre": (template(TEMPLATE), FILLED),
        "cluster.name": (expr("var.cluster"), "prod"),
        "bootstrap.labels.team": (expr("var.team"), "100"),
        "bootstrap.taints": (template("team=${var.team}:NoSchedule"), "team=100:NoSchedule"),
        "group.disk-size": (expr("var.disk"), "70"),
        "group.desired-size": (expr("var.zero"), "0"),
        "group.instance-types": (expr("concat(\n  var.types,\n  [],\n)"), "m6i.large"),
        "group.tags": (expr("var.tags"), "cost=data"),
    }
    if cell != ("windows", "managed"):
        rows["bootstrap.max-pods"] = (expr("var.pods"), "8")
        rows["bootstrap.cluster-dns-ip"] = (expr("var.dns"), "169.254.20.10")
        flag = template("--registry-qps=${var.qps}")
        rows["bootstrap.kubelet-args"] = (flag, "--registry-qps=20")
    if cell[0] in ("al2023", "al2", "bottlerocket"):
        rows["bootstrap.kubelet-config.kubeReserved.cpu"] = (expr("var.team"), '"100"')
        rows["bootstrap.kubelet-config.podPidsLimit"] = (expr("var.disk"), "70")
    plain = {"commands.plain": "true", "commands.on-failure": "continue"} if is_plain else {}
    return [SIZES | plain | {key: row[side] for key, row in rows.items()} for side in (0, 1)]


def meaning(system, text):
    """User data without the quotes and heredoc markers that only a placeholder needs."""
    if system == "bottlerocket":
        settings = tomllib.loads(text)
        container = settings["settings"]["bootstrap-containers"]["nodesmith"]
        container["user-data"] = meaning("al2", base64.b64decode(container["user-data"]).decode())
        return settings
    return [
        yaml.safe_load(body) if "node.eks.aws" in kind else body.replace("END_OF_TEMPLATE", "EOF")
        for kind, body in parts_of(text)
    ]


def test_every_export_with_code_is_formatted_and_valid(root):
    declare(root)
    for cell, target in pairs(CELLS, TARGETS):
        for is_plain in (False, True):
            group = "-".join([*cell, target[-7:], str(is_plain).lower()])
            fields = both_ways(cell, is_plain)[0] | LOOKED_UP | {"group.name": group}
            fields["group.role"] = expr("terraform_data.role.output")
            fields["group.security-groups"] = expr("var.mounts")
            root.write(f"{group}.tf", export(cell, target, fields))
            fragment = export(cell, target, fields | {"export.fragment": "true"})
            root.write(f"fragments/{group}.tf", fragment)
    root.write("role.tf", 'resource "terraform_data" "role" {}\n')
    root.must("fmt", "-check", "-diff", ".", "fragments")
    root.use_stand_in_modules()
    root.must("init")
    root.must("validate")


def test_the_launch_template_holds_what_literal_values_give(root):
    declare(root)
    cases = {f"{'-'.join(c)}-{int(plain)}": (c, plain) for c in CELLS for plain in (False, True)}
    for group, (cell, is_plain) in cases.items():
        fields = both_ways(cell, is_plain)[0] | LOOKED_UP | {"group.name": group}
        root.write(f"{group}.tf", export(cell, "terraform", fields))

        result = run("export", cell, "templatefile", fields | {"group.name": f"file-{group}"})
        root.write(f"file-{group}.tftpl", result.stdout)
        printed = result.stderr.split("= help: user_data", 1)[1].split("\nnote[")[0]
        call, _, declarations = printed.partition("\n")
        resource = f'name_prefix = "file-{group}-nodes-"\nuser_data{call}\n'
        root.write(
            f"file-{group}.tf",
            f'{declarations}\nresource "aws_launch_template" "file-{group}" {{\n{resource}}}\n',
        )
    root.apply()

    for group, (cell, is_plain) in cases.items():
        literal = meaning(cell[0], expected(root, cell, both_ways(cell, is_plain)[1]))
        assert meaning(cell[0], root.cloud.user_data(group)) == literal, group
        assert meaning(cell[0], root.cloud.user_data(f"file-{group}")) == literal, group
    group = root.cloud.eks.describe_nodegroup(clusterName="prod", nodegroupName="al2-managed-0")
    assert group["nodegroup"]["labels"] == {"team": "100"}
    assert group["nodegroup"]["instanceTypes"] == ["m6i.large"]


def test_a_script_from_a_file_and_text_outside_ascii_reach_the_node(root):
    declare(root)
    root.write("pre.sh", "cat >/record/file <<'EOF'\né ${x}\nEOF\n")
    fields = {
        "commands.pre": expr('file("${path.module}/pre.sh")'),
        "commands.every-boot": template("echo é ${var.word} >/record/template"),
        "bootstrap.labels": expr("var.tags"),
        "group.name": "file",
    }
    root.write("main.tf", export(("al2", "self-managed"), "terraform", fields | SIZES | LOOKED_UP))
    root.apply()
    with Node("al2", root.cloud.user_data("file")) as node:
        node.boot()
        assert node.recorded("file") == "é ${x}\n"
        assert node.recorded("template") == "é agent\n"
        assert "--node-labels=cost=data" in node.kubelet()[0]


@pytest.mark.parametrize(("cell", "target"), pairs(LINUX, list(CARRIERS)), ids=name)
def test_plain_scripts_run_in_order_and_the_node_joins(cell, target):
    fields = {
        "commands.plain": "true",
        "commands.on-failure": "continue",
        "commands.earlier.pre": json.dumps(["#!/bin/bash -e\nevent base\nfalse\nevent too far"]),
        "commands.pre": "false\nevent pre\nexit 0",
    }
    with Node(cell[0], user_data(cell, target, fields)) as node:
        events = [event for event in node.boot() if event != "bootstrap"]
        assert events[:3] == ["base", "pre", "kubelet"]
