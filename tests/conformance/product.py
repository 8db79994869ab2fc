"""Runs nodesmith, and names the cells and targets that the judges go through."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
BINARY = os.environ["NODESMITH"]
JUDGES = Path(os.environ["NODESMITH_JUDGES"])
PRESET = ROOT / "tests/fixtures/complete.toml"

Cell = tuple[str, str]
Fields = dict[str, str]

CELLS = [
    (system, mode)
    for system in ["al2023", "al2", "bottlerocket", "windows", "ubuntu"]
    for mode in ["managed", "custom", "self-managed"]
    if (system, mode) != ("ubuntu", "managed")
]
LINUX = [cell for cell in CELLS if cell[0] in ("al2023", "al2", "ubuntu")]

# What each layer between a preset and a node has been known to change.
PLAIN = "'\"$HOME ${x} $${y} %{z} %%{z} `a` \\n\t{{b}}\nEOF\nEOT\n  EOT\n  \n- a: b #c\n"
HAZARDOUS = PLAIN + "é ✓ e\u0301 \u2019\n--NODESMITH\n--//\nMIME-Version: 1\n</powershell>\n'@\n"
# Those texts are no sound scripts, and have to arrive all the same.
WAIVERS = [f"--ignore={rule}" for rule in ["shell-syntax", "unexpanded", "hidden-failure"]]


def name(value: object) -> str | None:
    """A test's id."""
    return "-".join(value) if isinstance(value, tuple) else None


def need(*programs: str) -> None:
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def is_refused(cell: Cell, target: str) -> bool:
    """Whether the tool cannot run commands in this cell."""
    return (
        (target == "cloudposse" and cell[1] == "self-managed")
        or (target == "instance-manager" and cell[1] != "self-managed")
        or (target == "eksctl" and cell == ("windows", "custom"))
    )


def pairs(cells: list[Cell], targets: list[str]) -> list[tuple[Cell, str]]:
    return [(cell, target) for cell in cells for target in targets if not is_refused(cell, target)]


def run(
    command: str, cell: Cell, target: str, fields: Fields, more: str = ""
) -> subprocess.CompletedProcess[str]:
    """`more` is TOML to add to the preset."""
    needed = {"os": cell[0], "ami-mode": cell[1]}
    if cell[1] == "custom" or (target == "instance-manager" and cell[1] == "self-managed"):
        needed["group.ami-id"] = "ami-12c6146b"
    settings = [f"--set={key}={value}" for key, value in (needed | fields).items()]
    if any(PLAIN in value for value in fields.values()):
        settings += WAIVERS
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as preset:
        print(PRESET.read_text(), more, file=preset, flush=True)
        arguments = [BINARY, command, preset.name, "--to", target, *settings]
        return subprocess.run(arguments, capture_output=True, text=True, check=False)


def export(
    cell: Cell, target: str = "userdata", fields: Fields | None = None, more: str = ""
) -> str:
    result = run("export", cell, target, fields or {}, more)
    assert result.returncode == 0, result.stderr
    return result.stdout


def busy(cell: Cell, text: str = PLAIN) -> Fields:
    """Everything that the cell can do, with `text` in its scripts."""
    fields = {
        "bootstrap.labels": "team=data\nexample.com/on=on",
        "bootstrap.taints": "dedicated=data:NoSchedule, example.com/a:NoExecute",
        "commands.pre": f"# pre\n{text}",
        "commands.every-boot": f"# every-boot\n{text}",
        "commands.env.TEXT": text,
    }
    if cell[0] != "bottlerocket":
        fields["commands.post"] = f"# post\n{text}"
    if cell != ("windows", "managed"):
        fields["bootstrap.max-pods"] = "8"
        fields["bootstrap.cluster-dns-ip"] = "169.254.20.10"
        fields["bootstrap.kubelet-args"] = "--registry-qps 20 --eviction-hard memory.available<1Gi"
    return fields
