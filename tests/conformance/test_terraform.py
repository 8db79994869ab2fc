"""Terraform takes every export, and the user data that reaches EC2 is the `userdata` export."""

import base64
import itertools
import json

from carriers import parts_of
from machine import Node
from product import CELLS, HAZARDOUS, PLAIN, busy, export, pairs, run

TARGETS = ["terraform", "terraform-aws-eks", "cloudposse"]
KNOWN = "kubernetes endpoint certificate-authority service-cidr security-group region"
LOOKED_UP = {f"cluster.{key}": "" for key in KNOWN.split()} | {
    "group.subnets": "",
    "group.ami-id": "",
}
# Every run of four of the characters that mean something in a template.
MARKERS = " ".join(map("".join, itertools.product("$%{~", repeat=4)))
VARIANTS = {
    "looked-up": LOOKED_UP
    | {"cluster.name": "", "group.instance-types": "", "group.role": "nodes"},
    "module": LOOKED_UP | {"export.terraform.cluster": "module.eks", "cluster.name": ""},
    "given": {
        "cluster.region": "",
        "group.capacity-type": "spot",
        "group.security-groups": "sg-0aaa",
        "group.kms-key": "arn:aws:kms:eu-west-1:111122223333:key/a",
        "group.tags": "team=${data}\nkostenstelle/ü=%{é}",
        "commands.env.SECRET.ssm": "/nodes/secret",
    },
}


def cluster_module(root):
    """A stand-in for terraform-aws-eks, whose outputs are not known until it is applied."""
    cluster = root.cloud.cluster
    outputs = {
        "cluster_name": "prod",
        "cluster_version": cluster["version"],
        "cluster_endpoint": cluster["endpoint"],
        "cluster_certificate_authority_data": cluster["certificateAuthority"]["data"],
        "cluster_service_cidr": "10.77.0.0/16",
        "cluster_primary_security_group_id": root.cloud.security_group,
    }
    text = f'resource "terraform_data" "eks" {{ input = {json.dumps(outputs)} }}\n'
    text += "".join(f'output "{o}" {{ value = terraform_data.eks.output.{o} }}\n' for o in outputs)
    root.write("eks/main.tf", text)
    root.write("eks.tf", 'module "eks" {\n  source = "./eks"\n}\n')


def expected(root, cell, fields):
    """The `userdata` export, given the values that Terraform has to find."""
    cluster = root.cloud.cluster
    found = {
        "cluster.endpoint": cluster["endpoint"],
        "cluster.certificate-authority": cluster["certificateAuthority"]["data"],
        "cluster.service-cidr": "10.77.0.0/16",
    }
    return export(cell, "userdata", fields | found)


def test_every_export_is_formatted_and_valid(root):
    cluster_module(root)
    for (cell, target), variant in itertools.product(pairs(CELLS, TARGETS), VARIANTS):
        group = "-".join([*cell, target[-7:], variant])
        fields = busy(cell) | VARIANTS[variant] | {"group.name": group}
        root.write(f"{group}.tf", export(cell, target, fields))
        root.write(
            f"fragments/{group}.tf", export(cell, target, fields | {"export.fragment": "true"})
        )
    ipv6 = {
        "cluster.ip-family": "ipv6",
        "cluster.service-cidr": "",
        "group.ami-release": "v20250620",
    }
    root.write("ipv6.tf", export(("al2023", "custom"), "terraform", ipv6 | {"group.ami-id": ""}))
    for mode in ["managed", "self-managed"]:
        fields = ipv6 | {"group.name": f"ipv6-{mode}", "cluster.region": ""}
        root.write(f"ipv6-{mode}.tf", export(("al2023", mode), "terraform-aws-eks", fields))
    (root.folder / "provider.tf").unlink()
    root.must("fmt", "-check", "-diff", ".", "fragments")
    root.use_stand_in_modules()
    root.must("init")
    root.must("validate")


def test_the_launch_template_holds_the_userdata_export(root):
    cluster_module(root)
    # moto has no access entries, and would launch each instance that is asked for.
    common = LOOKED_UP | {"group.access-entry": "false", "group.desired-size": "0"}
    cases = {
        "-".join(cell): (cell, busy(cell, PLAIN + MARKERS * (cell[0] == "al2")), {})
        for cell in CELLS
    }
    for cell in [("al2023", "self-managed"), ("windows", "self-managed")]:
        module = {"export.terraform.cluster": "module.eks"}
        cases[f"{cell[0]}-module"] = (cell, busy(cell, HAZARDOUS), module)
        root.write(
            f"{cell[0]}.auto.tfvars",
            f"{cell[0]}_module_subnet_ids = {json.dumps(root.cloud.subnets)}",
        )
    for group, (cell, fields, more) in cases.items():
        root.write(
            f"{group}.tf", export(cell, "terraform", fields | common | more | {"group.name": group})
        )
    root.apply()
    for group, (cell, fields, _) in cases.items():
        assert root.cloud.user_data(group) == expected(root, cell, fields), group
    group = root.cloud.eks.describe_nodegroup(clusterName="prod", nodegroupName="al2-managed")
    assert group["nodegroup"]["labels"] == {"team": "data", "example.com/on": "on"}
    assert {taint["effect"] for taint in group["nodegroup"]["taints"]} == {
        "NO_SCHEDULE",
        "NO_EXECUTE",
    }


def test_templatefile_and_fragments_give_the_same_user_data(root):
    for cell in CELLS:
        group, fields = "-".join(cell), busy(cell) | LOOKED_UP
        result = run("export", cell, "templatefile", fields | {"group.name": group})
        root.write(f"{group}.tftpl", result.stdout)
        printed = result.stderr.split("= help: user_data", 1)[1].split("\nnote[")[0]
        call, _, declarations = printed.partition("\n")
        fragment = export(
            cell, "terraform", fields | {"group.name": group, "export.fragment": "true"}
        )
        template = 'resource "aws_launch_template" "{0}" {{\nname_prefix = "{0}-nodes-"\n{1}\n}}\n'
        resources = template.format(f"file-{group}", f"user_data{call}")
        root.write(
            f"{group}.tf",
            declarations + "\n" + resources + template.format(f"pasted-{group}", fragment),
        )
    root.apply()
    for cell, way in itertools.product(CELLS, ["file", "pasted"]):
        assert root.cloud.user_data("-".join([way, *cell])) == expected(root, cell, busy(cell)), (
            way,
            cell,
        )


def test_the_modules_get_our_text(root):
    for cell, target in pairs(CELLS, TARGETS[1:]):
        group = "_".join([*cell, target[:5]]).replace("-", "_")
        text = export(
            cell,
            target,
            busy(cell)
            | LOOKED_UP
            | {"group.name": group, "group.role": "arn:aws:iam::1:role/a" * (cell[1] == "custom")},
        )
        root.write(f"{group}.tf", f'{text}output "{group}" {{ value = module.{group}.inputs }}\n')
    root.use_stand_in_modules()
    outputs = root.apply()
    for cell in CELLS:
        whole, stem = expected(root, cell, busy(cell)), "_".join(cell).replace("-", "_")
        if cell[1] != "self-managed":
            (override,) = outputs[f"{stem}_cloud"]["userdata_override_base64"]
            assert base64.b64decode(override).decode() == whole
        inputs = outputs[f"{stem}_terra"]
        if cell[0] == "al2023":
            assert inputs["cloudinit_pre_nodeadm"][0]["content"] == parts_of(whole)[0][1]
        elif cell[0] != "bottlerocket":
            assert PLAIN in inputs["pre_bootstrap_user_data"]
            assert inputs["pre_bootstrap_user_data"] in whole
            assert "\n" not in (inputs["bootstrap_extra_args"] or "")


def test_whatever_a_variable_holds_stays_text_on_the_node(root):
    value = HAZARDOUS.replace("e\u0301", "") + "\n"
    fields = {
        "commands.pre": "printenv V >/record/seen",
        "commands.env.V.var": "v",
        "group.name": "variable",
    }
    root.write("main.tf", export(("al2023", "managed"), "terraform", fields | LOOKED_UP))
    root.write("terraform.tfvars.json", json.dumps({"v": value}))
    root.apply()
    with Node("al2023", root.cloud.user_data("variable")) as node:
        node.boot()
        assert node.recorded("seen") == value + "\n"


def test_planted_mistakes_are_caught(root):
    text = export(
        ("al2", "custom"), "terraform", {"commands.pre": "echo ${HOME}", "cluster.region": ""}
    )
    root.write(
        "main.tf", text.replace("$${HOME}", "${HOME}").replace("http_tokens ", "http_tokens")
    )
    root.must("init")
    assert "Invalid reference" in root.run("validate").stderr
    assert root.run("fmt", "-check").returncode != 0
