"""`diagnose` names the planted cause in the logs of real boots, and none in a good one."""

import json
import os
import subprocess

import pytest
from test_join import CELLS, IMPATIENT, POST, boot, each_cell, node_with

LINE = {"commands.console": "line"}


def diagnose(node, tmp_path, logs=("console", "journal")):
    """The exit code, and the findings."""
    for log in logs:
        (tmp_path / log).write_text(node.recorded(log))
    command = [os.environ["NODESMITH"], "diagnose", "--format", "json", *logs]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    return done.returncode, json.loads(done.stdout)


def assert_blames(node, tmp_path, words, evidence, **options):
    status, [cause, *others] = diagnose(node, tmp_path, **options)
    assert (status, cause["severity"]) == (1, "error"), cause
    assert words in cause["message"]
    assert evidence in (tmp_path / cause["file"]).read_text().split("\n")[cause["line"] - 1]
    assert all(other["severity"] == "note" for other in others)


FAILURES = {
    "a command": ("true\n\nfalse\ntrue", "status 1 at line 3"),
    "in a function": ("f() {\n  ls /none\n}\nset -ux\nf", "status 2 at line 2"),
    "an exit": ("#!/bin/bash\nx=$(false; echo)\nif true; then\n  exit 7\nfi", "status 7 at line 4"),
    "a last test": ("x=$(false; echo)\n[ -e /none ] && echo", "status 1, so"),
}


@pytest.mark.parametrize("case", FAILURES)
def test_a_failed_pre_is_named_with_its_line_from_the_console_alone(case, tmp_path):
    script, words = FAILURES[case]
    with node_with(CELLS[0], LINE | {"commands.pre": script}) as node:
        node.leave_out_the_cluster()
        boot(node)
        assert_blames(node, tmp_path, words, "nodesmith: pre", logs=["console"])


def test_the_tail_of_a_failed_stage_reaches_the_console(tmp_path):
    fields = {"commands.console": "tail", "commands.pre": "echo the mirror is down\nfalse"}
    with node_with(CELLS[1], fields) as node:
        node.leave_out_the_cluster()
        boot(node)
        assert "the mirror is down" in node.recorded("console")
        assert_blames(node, tmp_path, "at line 2", "nodesmith: pre")


def test_a_refused_token(tmp_path):
    with node_with(CELLS[0], IMPATIENT) as node:
        node.revoke_its_token()
        boot(node)
        assert_blames(node, tmp_path, "refuses the node's token", "Unauthorized")


def test_a_wrong_node_name(tmp_path):
    with node_with(CELLS[0], IMPATIENT) as node:
        node.give_its_token_to("system:node:another")
        boot(node)
        assert_blames(node, tmp_path, "the node's name", "forbidden")


def test_a_wrong_certificate_authority(tmp_path):
    another = """openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=another \\
  -keyout /tmp/another.key -out /etc/another.crt
sed -i 's|certificate-authority: .*|certificate-authority: /etc/another.crt|' \\
  /usr/local/bin/write-kubeconfig"""
    with node_with(CELLS[1], IMPATIENT | {"commands.pre": another}) as node:
        boot(node)
        assert_blames(node, tmp_path, "certificate authority of another", "unknown authority")


def test_a_bad_flag(tmp_path):
    fields = IMPATIENT | {"bootstrap.kubelet-args": "--v=2"}
    with node_with(CELLS[0], fields, plant=("--v=2", "--network-plugin=cni")) as node:
        boot(node)
        assert_blames(node, tmp_path, "no flag --network-plugin", "unknown flag")


@pytest.mark.parametrize(
    ("mistake", "words", "evidence"),
    [
        ("oom_score = = 0", "containerd refuses its config", "failed to load TOML"),
        (
            """plugins."io.containerd.grpc.v1.cri".registry.mirrors."docker.io".endpoint = ["https://m"]""",
            "config sets both `mirrors`",
            "failed to load plugin",
        ),
    ],
)
def test_a_bad_containerd_config(mistake, words, evidence, tmp_path):
    fields = IMPATIENT | {"bootstrap.containerd-config": "oom_score = 0"}
    with node_with(CELLS[1], fields, plant=("oom_score = 0", mistake)) as node:
        boot(node)
        assert_blames(node, tmp_path, words, evidence)


@each_cell
def test_a_good_boot_has_no_cause(cell, tmp_path):
    with node_with(cell, LINE | POST | {"commands.pre": "event pre"}) as node:
        assert boot(node) == ["pre", "post"]
        status, findings = diagnose(node, tmp_path)
        assert (status, {each["severity"] for each in findings}) == (0, {"note"})
        assert findings[0]["message"].startswith("the node registered")
