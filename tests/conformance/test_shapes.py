"""Wherever a group is written, Terraform, Helm and bash give its script back as it was typed."""

import base64
import json
import re
import subprocess

import pytest
import yaml
from product import BINARY, ROOT, need

SCRIPT = 'echo "${HOME} $${a} %{b} {{ .Id }} {{- end }} {% c %} `d` \\e"\ncat <<EOT\nEOT\n'
# One of these arguments holds the script.
ARGUMENTS = [
    "eks_managed_node_groups",
    "cloudinit_pre_nodeadm",
    "user_data",
    "yaml_body",
    "manifest",
]


def shapes(*endings):
    """The cases of tests/group_shapes.rs whose first file has one of these endings."""
    found = []
    for case in (ROOT / "tests/fixtures/shapes.txt").read_text().split("=== ")[1:]:
        heading, *parts = re.split(r"^--- ", case, flags=re.MULTILINE)
        title, groups = heading.strip().split(" | ")
        files = dict(part.split("\n", 1) for part in parts)
        if next(iter(files)).endswith(endings):
            found.append(pytest.param(files, groups.split()[0], id=title))
    return found


def must(folder, *command, given=None):
    result = subprocess.run(command, cwd=folder, input=given, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def write(folder, files, group, is_plain=True):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    must(folder, BINARY, "import", next(iter(files)), "--group", group, "-o", "group.toml")

    preset = folder / "group.toml"
    preset.write_text('extends = ["base.toml"]\n' + preset.read_text())
    base = f"[commands]\nplain = {json.dumps(is_plain)}\npre = {json.dumps(SCRIPT)}\n"
    (folder / "base.toml").write_text(base)
    must(folder, BINARY, "sync", "--ignore=unexpanded")
    must(folder, BINARY, "sync", "--ignore=unexpanded", "--check")


def texts_in(value):
    """Every string in a value, and in the YAML or base64 that such a string holds."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in texts_in(item)]
    if not isinstance(value, str):
        return []
    if "apiVersion" in value:
        return texts_in(list(yaml.safe_load_all(value)))
    if value.startswith("TUlNRS"):
        return [base64.b64decode(value).decode()]
    return [value]


def has_the_script(value):
    return any(SCRIPT in text for text in texts_in(value))


@pytest.mark.parametrize("is_plain", [True, False])
@pytest.mark.parametrize(("files", "group"), shapes("templates/class.yaml"))
def test_helm_renders_the_script(tmp_path, files, group, is_plain):
    need("helm")
    write(tmp_path, files, group, is_plain)

    for values in [[], ["--set", "tags.team=data"]]:
        classes = list(yaml.safe_load_all(must(tmp_path, "helm", "template", ".", *values)))
        assert classes
        for rendered in classes:
            assert SCRIPT in rendered["spec"]["userData"]
            assert rendered["spec"]["role"] == "nodes"


@pytest.mark.parametrize(("files", "group"), shapes(".sh"))
def test_bash_prints_the_script(tmp_path, files, group):
    write(tmp_path, files, group)
    assert has_the_script(must(tmp_path, "bash", next(iter(files))))


@pytest.mark.parametrize(("files", "group"), shapes(".tf", ".tofu"))
def test_terraform_finds_the_file_formatted_and_evaluates_the_script(tmp_path, files, group):
    need("terraform")
    write(tmp_path, files, group)
    for tofu in tmp_path.glob("*.tofu"):
        tofu.rename(tofu.with_suffix(".tf"))
    must(tmp_path, "terraform", "fmt", "-check", "-diff")

    # The built-in resource takes any value, so no module or provider has to be installed.
    for path in tmp_path.glob("*.tf"):
        path.write_text(as_built_in_resources(path.read_text()))
    must(tmp_path, "terraform", "plan", "-out=plan", "-input=false")
    changes = json.loads(must(tmp_path, "terraform", "show", "-json", "plan"))["resource_changes"]
    assert has_the_script([change["change"]["after"] for change in changes])


def as_built_in_resources(code):
    """Turns each module call and resource into a terraform_data with its user data as the input."""
    code = re.sub(
        r'^resource "aws_eks_node_group".*?^}\n', "", code, flags=re.MULTILINE | re.DOTALL
    )
    code = re.sub(
        r'^(module|resource "\w+") ', 'resource "terraform_data" ', code, flags=re.MULTILINE
    )
    code = re.sub(rf"^  ({'|'.join(ARGUMENTS)}) +=", "  input =", code, flags=re.MULTILINE)
    code = re.sub(
        r"^  (block_device_mappings|metadata_options) {.*?^  }\n",
        "",
        code,
        flags=re.MULTILINE | re.DOTALL,
    )
    unused = "source|version|name|name_prefix|ami_type|enable_irsa"
    return re.sub(rf"^  ({unused}) +=.*\n", "", code, flags=re.MULTILINE)
