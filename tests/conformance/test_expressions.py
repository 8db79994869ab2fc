"""For each generated expression, nodesmith has the value of `terraform console`, or has none."""

import base64
import itertools
import json
import os
import re
import subprocess
from pathlib import Path

from expressions import VARIABLES, Grammar
from product import BINARY, need

SEED = int(os.environ.get("NODESMITH_SEED", "1"))
COUNT = 2000
LEAST_KNOWN = 0.8
LEAST_WITH_A_VALUE = 0.5

TEMPLATE = "a\n%{ for k, v in items ~}\n  ${k}: ${jsonencode(v)}\n%{~ endfor }\n$${b}\n"
LOCALS = """
locals {
  group    = { none = null }
  template = "-$${item}-"
}
"""


def declare_variables(folder: Path, grammar: Grammar) -> list[str]:
    """Gives each value to a variable in each way that there is. Returns the `--var` options."""
    root, module, arguments, values, options = [], [], [], [], []
    typed_values = [(type_, kind, value) for type_, kind, some in VARIABLES for value in some]
    for number, (type_, kind, value) in enumerate(typed_values):
        root.append(f'variable "file{number}" {{ type = {type_} }}')
        values.append(f"file{number} = {value}")
        grammar.add_reference(kind, f"var.file{number}")

        is_text = type_ in ("string", "number", "bool")
        if not (is_text and value == "null"):
            root.append(f'variable "option{number}" {{ type = {type_} }}')
            options.append(f"option{number}=" + (value.strip('"') if is_text else value))
            grammar.add_reference(kind, f"var.option{number}")

        arguments.append(f"argument{number} = {value}")
        for name, default in [(f"argument{number}", "null"), (f"default{number}", value)]:
            module.append(f'variable "{name}" {{\ntype = {type_}\ndefault = {default}\n}}')
            module.append(f'output "{name}" {{ value = var.{name} }}')
            grammar.add_reference(kind, f"module.typed.{name}")

    root += ['module "typed" {', 'source = "./typed"', *arguments, "}"]
    (folder / "typed").mkdir()
    (folder / "typed/main.tf").write_text("\n".join(module) + "\n")
    (folder / "variables.tf").write_text("\n".join(root) + "\n")
    (folder / "terraform.tfvars").write_text("\n".join(values) + "\n")
    return options


def write_results(folder: Path, expressions: list[str]) -> None:
    """`local.results` gets each value as JSON in a list of one, or `"fails"`, in base64."""
    lines = [f'base64encode(try(jsonencode([{code}]), "fails")),' for code in expressions]
    (folder / "main.tf").write_text(
        "\n".join([LOCALS, "locals {", "results = [", *lines, "]\n}\n"])
    )
    (folder / "sample.tftpl").write_text(TEMPLATE)


def decode(result: str) -> str:
    return base64.b64decode(result).decode()


def ask_terraform(folder: Path, options: list[str]) -> list[str]:
    settings = {"cwd": folder, "capture_output": True, "text": True, "timeout": 300}
    subprocess.run(["terraform", "get"], check=True, **settings)
    # Without a plan, the console does not know the outputs of a module.
    command = ["terraform", "console", "-plan", "-no-color", *(f"-var={o}" for o in options)]
    console = subprocess.run(command, input='join(" ", local.results)', **settings)
    assert console.returncode == 0, console.stderr[:6000]
    return [decode(result) for result in console.stdout.splitlines()[-1].strip('"').split()]


def ask_nodesmith(folder: Path, options: list[str]) -> dict[int, str]:
    """The known results by their numbers. Each is read from the name of a node group."""
    (folder / "groups.tf").write_text("""
module "eks" {
  source  = "terraform-aws-modules/eks/aws"
  version = "20.37.0"
  eks_managed_node_groups = { for number, result in local.results : "${number}-${result}" => {} }
}
""")
    command = [BINARY, "groups", "--format=json", "groups.tf", *(f"--var={o}" for o in options)]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)

    known = {}
    for group in json.loads(run.stdout):
        name = re.fullmatch(r"(\d+)-([A-Za-z0-9+/=]+)", group["name"])
        # A group with a reason rests on an assumed answer to a condition, and says so.
        if name and not group["reason"]:
            known[int(name[1])] = decode(name[2])
    return known


def mismatches(expressions: list[str], ours: dict[int, str], theirs: list[str]) -> list[str]:
    found = [
        f"{expressions[number]}\n  nodesmith: {value}\n  Terraform: {theirs[number]}"
        for number, value in ours.items()
        if value != theirs[number]
    ]
    return sorted(found, key=len)


def test_a_known_value_is_terraforms(tmp_path):
    need("terraform")
    grammar = Grammar(SEED)
    options = declare_variables(tmp_path, grammar)
    depths = itertools.islice(itertools.cycle([1, 2, 2, 3]), COUNT)
    expressions = [grammar.draw("any", depth) for depth in depths]
    write_results(tmp_path, expressions)

    theirs = ask_terraform(tmp_path, options)
    ours = ask_nodesmith(tmp_path, options)

    wrong = mismatches(expressions, ours, theirs)
    print(f"seed {SEED}: {len(ours)} of {COUNT} known, {len(wrong)} wrong")
    assert len(theirs) == COUNT
    assert not wrong, "\n".join(wrong[:40])
    assert len(ours) >= LEAST_KNOWN * COUNT
    assert sum(value != "fails" for value in ours.values()) >= LEAST_WITH_A_VALUE * COUNT
    # The comparison catches a deliberate mistake: each value set beside the next one's.
    assert mismatches(expressions, ours, [*theirs[1:], ""])
