"""Templates pass cfn-lint, moto makes their stacks, and the signal follows the join."""

import base64
import itertools
import subprocess

import boto3
import pytest
from carriers import by_cloudformation
from machine import Node
from moto import mock_aws
from product import CELLS, HAZARDOUS, JUDGES, LINUX, ROOT, busy, export, name

TARGET = "cloudformation"
KNOWN = "name endpoint certificate-authority service-cidr security-group kubernetes"
ASKED = {f"cluster.{key}": "" for key in KNOWN.split()} | {
    "group.subnets": "",
    "group.instance-types": "",
}
OPTIONS = [
    "single-instance=true include-url=true include-role=true",
    "update=replacing signals=min-capacity min-success-percent=50 signal-timeout=1h30m",
    "update=instance-refresh signals=none",
    "max-batch-size=2 min-in-service=1 pause=10m signal-count=1 suspend-processes=AZRebalance",
]
STAGES = {f"commands.{stage}": f"event {stage}" for stage in ["pre", "post"]}
SETUP = "[[setup]]\ncommands = ['event set-up']\n"
each_group = pytest.mark.parametrize("cell", [c for c in LINUX if c[1] == "self-managed"], ids=name)


def lint(folder, templates):
    for number, text in enumerate(templates):
        assert text.isascii()
        (folder / f"{number}.yaml").write_text(text)
    command = [
        JUDGES / "venv/bin/cfn-lint",
        "-f",
        "parseable",
        "-r",
        "eu-west-1",
        "-t",
        *folder.glob("*.yaml"),
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    return [line for line in (result.stdout + result.stderr).splitlines() if line]


def setup_for(system):
    file = {
        "windows": "setup-windows.toml",
        "al2023": "setup-linux.toml",
        "al2": "setup-linux.toml",
    }
    return (ROOT / "tests/fixtures" / file[system]).read_text() if system in file else SETUP


def test_every_template_passes_cfn_lint(tmp_path):
    given = {
        "group.subnets": "subnet-0123456789abcdef0",
        "group.capacity-type": "spot",
        "group.tags": "a=é ${NodeGroup}",
    }
    existing = {"group.role": "nodes", "group.access-entry": "true", "cluster.ip-family": ""}
    templates = []
    for cell, fields in itertools.product(CELLS, [given, ASKED, ASKED | existing]):
        fields = fields | busy(
            cell, "${ClusterName} ${AWS::Region} {{resolve:ssm:a}}" * (fields is ASKED) + "x"
        )
        if cell[0] != "bottlerocket":
            fields["commands.env.V.var"] = "cache_url"
        templates.append(
            export(
                cell,
                TARGET,
                fields | {"commands.env.S.ssm": "/s"},
                setup_for(cell[0]) * (cell[0] != "windows" or cell[1] == "self-managed"),
            )
        )
    for system, options in itertools.product(["al2023", "windows", "bottlerocket"], OPTIONS):
        fields = dict(f"export.{TARGET}.{option}".split("=") for option in options.split())
        templates.append(export((system, "self-managed"), TARGET, ASKED | fields, SETUP))
    templates.append(export(("al2", "self-managed"), TARGET, ASKED | {"cluster.ip-family": "ipv6"}))
    assert lint(tmp_path, templates) == []


def test_a_planted_cycle_is_caught(tmp_path):
    text = (
        export(("al2", "self-managed"), TARGET, ASKED)
        .replace('"AWS::StackName"', "NodeGroup")
        .replace("AWS::StackName", "NodeGroup")
    )
    assert any("E3004" in line for line in lint(tmp_path, [text]))


@pytest.mark.parametrize("cell", CELLS, ids=name)
@mock_aws(config={"iam": {"load_aws_managed_policies": True}})
def test_moto_makes_the_stack_and_returns_the_userdata_export(cell):
    ec2, stacks = (boto3.client(service, "eu-west-1") for service in ["ec2", TARGET])
    subnet = ec2.describe_subnets()["Subnets"][0]["SubnetId"]
    group = ec2.create_security_group(GroupName="a", Description="a")["GroupId"]
    found = {
        "cluster.endpoint": "https://prod",
        "cluster.certificate-authority": "LS0tLS1CRUdJTg==",
    }
    fields = busy(cell, HAZARDOUS) | {"group.ami-id": "ami-12c6146b" * (cell[1] != "managed")}
    placed = {
        "group.subnets": subnet,
        "cluster.security-group": group,
        "export.cloudformation.signals": "none",
    }
    template = export(cell, TARGET, fields | placed | dict.fromkeys(found, ""))
    values = zip(["ClusterEndpoint", "ClusterCertificateAuthority"], found.values(), strict=True)
    parameters = [{"ParameterKey": k, "ParameterValue": v} for k, v in values if k in template]
    stacks.create_stack(StackName="stack", TemplateBody=template, Parameters=parameters)
    assert stacks.describe_stacks()["Stacks"][0]["StackStatus"] == "CREATE_COMPLETE"
    (launch,) = ec2.describe_launch_templates()["LaunchTemplates"]
    versions = ec2.describe_launch_template_versions(LaunchTemplateId=launch["LaunchTemplateId"])
    returned = versions["LaunchTemplateVersions"][0]["LaunchTemplateData"]["UserData"]
    assert base64.b64decode(returned).decode() == export(cell, "userdata", fields | found)


def boot(cell, fields, prepare=lambda text: text, registers=True):
    text, _ = by_cloudformation(cell, STAGES | fields, SETUP)
    with Node(cell[0], prepare(text)) as node:
        own = "--stack stack --resource NodeGroup --region eu-west-1"
        node.write(
            "opt/aws/bin/cfn-init",
            f'#!/bin/sh\n[ "$*" = "{own} -v -c pre" ] && event set-up'.encode(),
        )
        signal = f'case "$*" in "{own} -e 0") event SUCCESS ;; "{own} -e 1") event FAILURE ;; esac'
        node.write("opt/aws/bin/cfn-signal", f"#!/bin/sh\n{signal}".encode())
        node.write("var/lib/cloud/data/instance-id", b"i-1\n")
        if not registers:
            (node.record / "never-register").touch()
        return " ".join(event for event in node.boot() if event != "bootstrap")


@each_group
@pytest.mark.parametrize(
    ("fields", "events"),
    [
        ({}, "set-up pre kubelet registered post SUCCESS"),
        ({"commands.post": ""}, "set-up pre kubelet registered SUCCESS"),
        ({"commands.pre": "false"}, "set-up FAILURE"),
        ({"commands.post": "false"}, "set-up pre kubelet registered FAILURE"),
        (
            {"commands.pre": "false", "commands.on-failure": "continue"},
            "set-up kubelet registered post SUCCESS",
        ),
    ],
)
def test_the_signal_says_how_the_boot_ended(cell, fields, events):
    assert boot(cell, fields) == events


@each_group
def test_no_join_by_the_deadline_is_a_failure(cell):
    def sooner(text):
        assert "deadline=1080" in text
        return text.replace("deadline=1080", "deadline=2")

    events = boot(cell, {"commands.post-timeout": "6s"}, sooner, registers=False)
    assert events == "set-up pre kubelet FAILURE"
