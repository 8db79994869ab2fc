"""All the shell that nodesmith writes is clean, the files inside its script too."""

import base64
import re
import subprocess
import tomllib

import pytest
from carriers import CARRIERS, SCRIPT, parts_of, user_data
from product import LINUX, busy, export, name, need, pairs

HEREDOC = re.compile(r"^cat >\S+ <<'(\w+)'\n(#!.*?)^\1$", re.MULTILINE | re.DOTALL)


def complaints(script):
    need("shellcheck")
    found = ""
    for text in [script, *(body for _, body in HEREDOC.findall(script))]:
        found += subprocess.run(
            ["shellcheck", "-"], input=text, capture_output=True, text=True
        ).stdout
    return found


@pytest.mark.parametrize(("cell", "target"), pairs(LINUX, list(CARRIERS)[:3]), ids=name)
def test_linux(cell, target):
    fields = busy(cell, "true") | {
        "commands.env.SECRET.ssm": "/nodes/secret",
        "commands.env.QUOTED": "it's $a `b` \\",
        "commands.post-waits-for": "ready",
        "bootstrap.kubelet-config": "podPidsLimit = 7",
        "bootstrap.containerd-config": "oom_score = 0",
    }
    if cell[0] != "al2023":
        fields["bootstrap.bootstrap-args"] = "--aws-api-retry-attempts 5"
    parts = parts_of(user_data(cell, target, fields))
    ours = [body for kind, body in parts if kind == SCRIPT and "Written by nodesmith" in body]
    assert ours
    assert "".join(map(complaints, ours)) == ""


def test_bottlerocket():
    cell = ("bottlerocket", "managed")
    settings = tomllib.loads(export(cell, fields=busy(cell, "true")))["settings"]
    script = base64.b64decode(settings["bootstrap-containers"]["nodesmith"]["user-data"])
    assert complaints(script.decode()) == ""


def test_a_planted_missing_quote_is_caught():
    script = export(("al2", "custom"), fields={"commands.post": "true"})
    assert "SC2086" in complaints(script.replace('"/proc/$pid/cmdline"', "/proc/$pid/cmdline"))
