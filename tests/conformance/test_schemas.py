"""Every document is valid by its tool's own schema, with unknown fields refused."""

import json
import os
import subprocess
import tomllib
from functools import cache
from pathlib import Path

import jsonschema
import pytest
import yaml
from carriers import CARRIERS, NODECONFIG, parts_of, user_data
from product import BINARY, CELLS, ROOT, busy, export, name, pairs

FILES = {
    "ClusterConfig": "eksctl.schema.json",
    "InstanceGroup": "instancegroup.crd.yaml",
    "EC2NodeClass": "ec2nodeclass.crd.yaml",
    "NodePool": "nodepool.crd.yaml",
    "NodeConfig": "nodeconfig.crd.yaml",
}
TOOLS = ["eksctl", "instance-manager", "karpenter"]
GROUP = {
    "group.instance-types": "m6id.large, m6idn.large",
    "group.capacity-type": "spot",
    "group.security-groups": "sg-0aaa",
    "group.imds-hop-limit": "2",
    "group.tags": "team=on",
    "cluster.vpc-id": "vpc-0aaa",
    "commands.env.SECRET.ssm": "/nodes/secret",
}


def shared(file):
    path = Path(os.environ["NODESMITH_SCHEMAS"], file)
    if not path.is_file():
        pytest.skip("NODESMITH_SCHEMAS does not name a folder with the schemas")
    return path.read_text()


def closed(schema):
    """As the API server reads a CRD under strict validation."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if schema.get("x-kubernetes-preserve-unknown-fields") and "properties" not in schema:
        return {}
    schema = {key: closed(value) for key, value in schema.items()}
    if schema.get("type") == "object" and "properties" in schema:
        schema.setdefault("additionalProperties", False)
    return schema


@cache
def validator(kind):
    schema = yaml.safe_load(shared(FILES[kind]))
    if kind != "ClusterConfig":
        schema = closed(schema["spec"]["versions"][0]["schema"]["openAPIV3Schema"])
    return jsonschema.Draft7Validator(schema)


def faults(text):
    documents = list(yaml.safe_load_all(text))
    assert documents
    return [
        error.message for each in documents for error in validator(each["kind"]).iter_errors(each)
    ]


def busy_for(cell, target):
    """Karpenter has no place for a Windows node's flags."""
    has_no_flags = (cell[0], target) == ("windows", "karpenter")
    return busy(cell) | ({"bootstrap.kubelet-args": ""} if has_no_flags else {})


@pytest.mark.parametrize(("cell", "target"), pairs(CELLS, TOOLS), ids=name)
def test_tool_files(cell, target):
    for fields in ({}, busy_for(cell, target) | GROUP, {"group.role": "arn:aws:iam::1:role/nodes"}):
        assert faults(export(cell, target, fields)) == []


def test_a_managed_instance_group():
    fields = {"group.role": "arn:aws:iam::1:role/nodes", "bootstrap.labels": "a=b"}
    assert faults(export(("al2023", "managed"), "instance-manager", fields)) == []


@pytest.mark.parametrize(("cell", "target"), pairs(CELLS, TOOLS), ids=name)
def test_a_fragment_pasted_into_a_bare_group_equals_the_whole_export(cell, target):
    def group(fields):
        file = next(yaml.safe_load_all(export(cell, target, fields)))
        if target == "eksctl":
            return (file.get("nodeGroups") or file["managedNodeGroups"])[0]
        return file["spec"]["eks"]["configuration"] if "eks" in file["spec"] else file["spec"]

    fields = busy_for(cell, target)
    fragment = yaml.safe_load(export(cell, target, fields | {"export.fragment": "true"}))
    whole = group(fields)
    assert {key: whole[key] for key in fragment} == fragment
    if fragment.get("amiFamily") != "Custom":
        assert group({}) | fragment == whole


@pytest.mark.parametrize(("cell", "target"), pairs(CELLS[:3], list(CARRIERS)), ids=name)
def test_node_configs(cell, target):
    fields = busy(cell) | {
        "bootstrap.containerd-config": "[debug]\nlevel = 'warn'",
        "bootstrap.kubelet-config": "podPidsLimit = 7",
        "bootstrap.local-storage": "mount",
        "bootstrap.nodeconfig": "featureGates.FastImagePull = true\ncluster.id = '123'",
    }
    (config,) = [
        body for kind, body in parts_of(user_data(cell, target, fields)) if kind == NODECONFIG
    ]
    assert faults(config) == []


def test_the_built_in_presets_fit_our_own_schema():
    schema = json.loads(subprocess.check_output([BINARY, "schema"]))
    for preset in (ROOT / "presets").iterdir():
        jsonschema.validate(tomllib.loads(preset.read_text()), schema)


def test_the_instance_table_agrees_with_the_ami():
    rows = (line.split("\t") for line in (ROOT / "src/eks/instance_types.tsv").open())
    ours = {row[0]: row[1:3] for row in rows}
    for row in map(json.loads, shared("instance-info.jsonl").splitlines()):
        theirs = [str(row["defaultMaxENIs"]), str(row["ipv4AddressesPerInterface"])]
        assert ours[row["instanceType"]] == theirs


@pytest.mark.parametrize("target", TOOLS)
def test_a_planted_misspelling_is_caught(target):
    cell = ("al2023", "self-managed")
    assert faults(export(cell, target, busy(cell)).replace(" taints:", " taint:"))
