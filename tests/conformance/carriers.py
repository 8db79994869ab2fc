"""Stand-ins for what EKS and each tool do with an export before a node sees it."""

import email
import os
import re
import sys
import tempfile
from pathlib import Path

import pytest
import yaml
from product import JUDGES, Cell, Fields, export

SCRIPT = "text/x-shellscript"
NODECONFIG = "application/node.eks.aws"
BASH = "#!/bin/bash\n"
Part = tuple[str, str]

TOOL_CALL = "/etc/eks/bootstrap.sh prod --dns-cluster-ip 172.20.0.10 --kubelet-extra-args '{}'\n"
THEIR_FLAGS = "--node-labels=from=tool --max-pods=29"
EKSCTL_HELPER = f"""{BASH}mkdir -p /var/lib/cloud/scripts/eksctl
cat >/var/lib/cloud/scripts/eksctl/bootstrap.helper.sh <<'END'
set -euo pipefail
CLUSTER_NAME=prod API_SERVER_URL=https://prod B64_CLUSTER_CA=Y2E= CLUSTER_DNS=172.20.0.10
KUBELET_EXTRA_ARGS=--node-labels=from=tool
END
"""


def multipart(parts: list[Part], boundary: str = "//") -> str:
    """Like the tools' own: raw text, in parts that claim to be ASCII."""
    head = f'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="{boundary}"\n'
    part = '\n--{}\nContent-Type: {}; charset="us-ascii"\n\n{}'
    return head + "".join(part.format(boundary, *each) for each in parts) + f"\n--{boundary}--\n"


def parts_of(user_data: str) -> list[Part]:
    if not user_data.startswith("MIME-Version"):
        return [(SCRIPT, user_data)] if user_data else []
    parts = email.message_from_string(user_data).get_payload()
    return [(part.get_content_type(), part.get_payload(decode=True).decode()) for part in parts]


def their_bootstrap(system: str, flags: str = THEIR_FLAGS) -> list[Part]:
    return [] if system == "al2023" else [(SCRIPT, BASH + TOOL_CALL.format(flags))]


def by_eksctl(cell: Cell, text: str) -> str:
    file = yaml.safe_load(text)
    group = (file.get("managedNodeGroups") or file["nodeGroups"])[0]
    commands = group.get("preBootstrapCommands", [])
    override = group.get("overrideBootstrapCommand")
    has_helper = cell[0] == "ubuntu" or cell == ("al2", "self-managed")
    shebang = BASH if has_helper or cell[0] == "al2023" else ""
    parts = [(SCRIPT, EKSCTL_HELPER)] * has_helper + [(SCRIPT, shebang + c) for c in commands]
    if override and cell[0] == "al2023":
        return multipart([*parts, (NODECONFIG, override)])
    return multipart(parts + ([(SCRIPT, override)] if override else their_bootstrap(cell[0])))


def by_karpenter(cell: Cell, text: str) -> str:
    spec = next(yaml.safe_load_all(text))["spec"]
    if spec.get("amiFamily") == "Custom":
        return spec["userData"]
    return multipart(parts_of(spec.get("userData", "")) + their_bootstrap(cell[0]))


def by_instance_manager(cell: Cell, text: str) -> str:
    configuration = yaml.safe_load(text)["spec"]["eks"]["configuration"]
    stages = configuration.get("userData", [])
    pre = "".join(stage["data"] for stage in stages if stage["stage"] == "PreBootstrap")
    # Its own lines follow in the same shell, and some of them fail.
    script = f"{BASH}{pre}LIFECYCLE=$(false)\n"
    if cell[0] == "al2023":
        return multipart([(SCRIPT, script), (NODECONFIG, stages[-1]["data"])], "BOUNDARY")
    flags = f"--node-labels=from=tool {configuration.get('bootstrapArguments', '')}"
    return script + TOOL_CALL.format(flags)


def by_eks(cell: Cell, text: str) -> str:
    return multipart(parts_of(text) + their_bootstrap(cell[0])) if cell[1] == "managed" else text


CARRIERS = {
    "userdata": by_eks,
    "eksctl": by_eksctl,
    "karpenter": by_karpenter,
    "instance-manager": by_instance_manager,
}


def user_data(cell: Cell, target: str, fields: Fields) -> str:
    """What a Linux node of this export finds in its instance metadata."""
    return CARRIERS[target](cell, export(cell, target, fields))


def scripts_by_cloud_init(user_data: str) -> list[bytes]:
    """The scripts that the real cloud-init would run, in its order."""
    library = JUDGES / "cloud-init/usr/lib/python3/dist-packages"
    if not library.exists():
        pytest.skip("cloud-init is not installed")
    sys.path.append(str(library))
    from cloudinit import handlers, helpers
    from cloudinit.handlers.shell_script import ShellScriptPartHandler
    from cloudinit.user_data import UserDataProcessor

    assert not re.search("^#include", user_data, re.MULTILINE), "cloud-init would fetch that"
    with tempfile.TemporaryDirectory() as folder:
        paths = helpers.Paths({"cloud_dir": folder})
        known = helpers.ContentHandlers()
        known.register(ShellScriptPartHandler(paths))
        state = {"handlers": known, "data": None, "excluded": [], "frequency": "once-per-instance"}
        message = UserDataProcessor(paths).process(user_data.encode())
        handlers.walk(message, handlers.walker_callback, data=state)
        scripts = Path(folder, "instance/scripts")
        names = sorted(os.listdir(scripts)) if scripts.exists() else []
        return [(scripts / name).read_bytes() for name in names]


def resolved(value: object) -> object:
    """A piece of a template, as CloudFormation would fill it in."""
    match value:
        case {"Fn::Join": [separator, pieces]}:
            return separator.join(resolved(pieces))
        case {"Fn::Base64": text}:
            return resolved(text)
        case {"Ref": name}:
            return {"AWS::StackName": "stack", "AWS::Region": "eu-west-1"}.get(name, name)
        case dict():
            return {key: resolved(item) for key, item in value.items()}
        case list():
            return [resolved(item) for item in value]
    return value


def by_cloudformation(cell: Cell, fields: Fields, more: str = "") -> tuple[str, dict]:
    """The user data and the group's metadata."""
    resources = yaml.safe_load(export(cell, "cloudformation", fields, more))["Resources"]
    data = resources["LaunchTemplate"]["Properties"]["LaunchTemplateData"]
    return resolved(data["UserData"]), resolved(resources["NodeGroup"].get("Metadata", {}))
