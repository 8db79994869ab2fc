"""Windows user data under PowerShell, with stand-ins for the bootstrap and the task scheduler."""

import json
import re

import pytest
import yaml
from carriers import by_cloudformation
from product import CELLS, HAZARDOUS, PLAIN, ROOT, export, name, pairs
from server import Server

WINDOWS = [cell for cell in CELLS if cell[0] == "windows"]
MANAGED, SELF_MANAGED = WINDOWS[0], WINDOWS[2]
STAGES = {f"commands.{stage}": f"Add-Event {stage}" for stage in ["pre", "every-boot", "post"]}
CERTIFICATE = "-----BEGIN CERTIFICATE-----MAA=-----END CERTIFICATE-----"
THEIR_CALL = '& "$env:ProgramFiles\\Amazon\\EKS\\Start-EKSBootstrap.ps1" -EKSClusterName prod\n'
EKSCTL_VARIABLES = """$EKSClusterName, $APIServerEndpoint, $Base64ClusterCA = 'prod', 'https://e', 'ca'
$ServiceCIDR, $DNSClusterIP, $KubeletExtraArgs = '172.20.0.0/16', '172.20.0.10', '--node-labels=a=b'
"""


def block(cell, target, fields, more=""):
    """The script that the launch agent runs, with what EKS or the tool adds."""
    text = export(cell, target, fields, more)
    if target == "eksctl":
        file = yaml.safe_load(text)
        group = (file.get("managedNodeGroups") or file["nodeGroups"])[0]
        call = group.get("overrideBootstrapCommand")
        return "\n".join(
            [*group.get("preBootstrapCommands", []), EKSCTL_VARIABLES, call or THEIR_CALL]
        )
    if target == "instance-manager":
        stages = yaml.safe_load(text)["spec"]["eks"]["configuration"]["userData"]
        return "".join(stage["data"] for stage in stages) + THEIR_CALL
    if target == "karpenter":
        return next(yaml.safe_load_all(text))["spec"]["userData"] + THEIR_CALL
    (script,) = re.findall("<powershell>(.*?)</powershell>", text, re.DOTALL | re.IGNORECASE)
    return script + THEIR_CALL * (cell[1] == "managed")


@pytest.fixture
def server(tmp_path):
    return Server(tmp_path)


@pytest.mark.parametrize(
    ("cell", "target"),
    pairs(WINDOWS, ["userdata"])
    + pairs([SELF_MANAGED], ["eksctl", "karpenter", "instance-manager"]),
    ids=name,
)
def test_each_stage_runs_when_it_says(server, cell, target):
    events = server.launch(block(cell, target, STAGES))
    assert events == ["pre", "every-boot", "bootstrap", "registered", "post"], server.result.stderr
    assert server.reboot() == ["every-boot"]


def test_parameters_arrive_exactly(server):
    fields = {
        "bootstrap.max-pods": "8",
        "bootstrap.labels": "a=b,c=d",
        "bootstrap.kubelet-args": r"--eviction-hard memory.available<5% --root-dir=D:\a;b&c",
        "bootstrap.bootstrap-args": """-ExcludedSnatCIDRs 10.0.0.0/8,10.1.0.0/16
            -kubeproxyextraargs "--a='\u2019 é</powershell>" """,
    }
    server.launch(block(SELF_MANAGED, "userdata", fields))
    assert json.loads(server.read("parameters")) == {
        "EKSClusterName": "prod",
        "APIServerEndpoint": "https://0123456789ABCDEF.gr7.eu-west-1.eks.amazonaws.com",
        "Base64ClusterCA": "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCg==",
        "ServiceCIDR": "172.20.0.0/16",
        "DNSClusterIP": "172.20.0.10",
        "KubeletExtraArgs": r"--eviction-hard=memory.available<5% --root-dir=D:\a;b&c"
        " --max-pods=8 --node-labels=a=b,c=d",
        "ExcludedSnatCIDRs": ["10.0.0.0/8", "10.1.0.0/16"],
        "KubeProxyExtraArgs": "--a='\u2019 é</powershell>",
    }


def test_our_flags_join_those_of_eksctl(server):
    server.launch(block(SELF_MANAGED, "eksctl", {"bootstrap.kubelet-args": "-v 2"}))
    assert json.loads(server.read("parameters"))["KubeletExtraArgs"] == "--node-labels=a=b --v=2"


@pytest.mark.parametrize("text", [PLAIN, HAZARDOUS], ids=["plain", "hazardous"])
def test_text_and_variables_arrive_exactly(server, text):
    pre = f'[IO.File]::WriteAllText("$env:RECORD/seen", $env:SECRET + $env:TEXT)\n<#\n{text}#>\n'
    fields = {"commands.pre": pre, "commands.env.TEXT": text}
    server.launch(block(MANAGED, "userdata", fields | {"commands.env.SECRET.ssm": "/nodes/secret"}))
    assert (server.files / "pre.ps1").read_bytes().decode("utf-8-sig") == pre
    assert server.read("seen") == "decrypted" + text


@pytest.mark.parametrize(
    ("pre", "under_stop", "under_continue"),
    [
        ("Add-Event one; exit 0; Add-Event two", "one bootstrap", "one bootstrap"),
        ("Add-Event one; exit 3", "one", "one bootstrap"),
        ("Add-Event one; Get-Item /missing; Add-Event two", "one", "one two bootstrap"),
        ("Add-Event one; & (Get-Command false)", "one", "one bootstrap"),
        ("Add-Event one; if (", "", "bootstrap"),
        ("Add-Event one; Start-Sleep 100", "one", "one bootstrap"),
    ],
)
@pytest.mark.parametrize("policy", ["stop", "continue"])
def test_a_failure_does_what_the_policy_says(server, pre, under_stop, under_continue, policy):
    fields = {"commands.pre": pre, "commands.on-failure": policy}
    fields["commands.pre-timeout"] = "8s" if "Start-Sleep" in pre else ""
    events = " ".join(server.launch(block(MANAGED, "userdata", fields)))
    assert events == (under_stop if policy == "stop" else under_continue)
    if "bootstrap" not in events:
        assert "nodesmith: pre failed" in server.result.stdout


def test_post_gives_up_aloud(server):
    (server.folder / "never-register").touch()
    fields = {"commands.post": "Add-Event post", "commands.post-timeout": "2s"}
    assert server.launch(block(MANAGED, "userdata", fields)) == ["bootstrap"]
    assert "wait-for-node failed with status 124" in (server.files / "nodesmith.log").read_text()


def test_we_emit_nothing_that_5_1_lacks(server):
    fields = {"commands.post-waits-for": "ready", "commands.env.SECRET.ssm": "/nodes/secret"}
    fields["commands.pre"] = "Add-Event pre # é"
    assert server.launch(block(SELF_MANAGED, "userdata", STAGES | fields))[-1] == "post"
    assert server.faults_for_5_1() == []


SETUP = (ROOT / "tests/fixtures/setup-windows.toml").read_text()
# Each script gets a drive C, and stand-ins that hide the commands of the same name.
DRIVE = "Import-Module StandIns; $null = New-PSDrive C FileSystem $env:RECORD -Scope Global -ErrorAction Ignore\n"


def on_drive_c(script):
    return re.sub(r"\$ErrorActionPreference = '+Stop'+\n", lambda line: line[0] + DRIVE, script)


def test_set_up_does_each_element_and_restarts_only_on_a_change(server):
    script = on_drive_c(block(MANAGED, "userdata", {"setup[0].stage": "every-boot"}, SETUP))
    first = ["download agent.msi", "msiexec", "download agent.zip", "tar", "Automatic agent"]
    assert server.launch(script) == [*first, "restart agent", "bootstrap"], server.logs()
    assert (server.read("agent/agent.conf"), server.read("agent/motd")) == ("it's on\n", "Café\n")
    assert server.read("agent/done") == "it's $debug\n"
    (server.folder / "agent/done").write_text("kept by the test")
    assert server.reboot() == [*first, "start agent"]
    assert server.read("agent/done") == "kept by the test"
    assert set(server.faults_for_5_1()) == {"Import-Module", "New-PSDrive Scope ErrorAction"}


def test_a_failed_set_up_command_blocks_the_join_unless_it_is_ignored(server):
    commands = "{ run = 'exit 3', ignore-errors = true }, { argv = ['Add-Event', 'a b'] }, 'Get-Item /missing', 'Add-Event late'"
    assert server.launch(
        block(MANAGED, "userdata", STAGES, f"[[setup]]\ncommands = [{commands}]")
    ) == ["a b"]


def test_the_recipes_run(server):
    recipes = f"""
        [recipes.proxy]
        url = "http://proxy:3128"
        [recipes.private-ca]
        certificates = "{CERTIFICATE * 2}"
        [recipes.boot-labels]
        labels = {{ a = "'b' + 1", proxy = "$env:HTTPS_PROXY.Length" }}
        [recipes.pre-pull]
        images = ["alpine"]"""
    (server.folder / "Program Files").symlink_to("ProgramFiles")
    events = server.launch(
        on_drive_c(block(SELF_MANAGED, "userdata", {"bootstrap.max-pods": "8"}, recipes))
    )
    assert events == [
        "registry HTTP_PROXY=http://proxy:3128",
        "restart containerd",
        "netsh winhttp set proxy proxy:3128",
        "trust private-ca-1.crt",
        "trust private-ca-2.crt",
        "bootstrap",
        "registered",
        "ctr -n k8s.io images pull docker.io/library/alpine:latest",
    ], server.logs()
    flags = json.loads(server.read("parameters"))["KubeletExtraArgs"]
    assert flags == "--max-pods=8 --node-labels=a=b1,proxy=17"


@pytest.mark.parametrize("policy", ["stop", "continue"])
def test_each_process_has_the_proxy_and_the_ca_comes_before_a_parameter(server, policy):
    hosts = "example.com 10.1.2.3:80 172.32.0.1 a.svc notsvc 169.254.169.254 10.a.com"
    look = f"""$proxy = [Net.WebRequest]::DefaultWebProxy
        $direct = -split '{hosts}' | Where-Object {{ $proxy.IsBypassed("http://$_/a") }}
        Add-Event "$($proxy.Address.Host) $($proxy.Credentials.Password) $direct $env:SECRET" """
    fields = {
        "recipes.proxy.url": "http://me:p%40ss@proxy:3128",
        "recipes.private-ca.certificates": CERTIFICATE,
        "commands.env.SECRET.ssm": "/nodes/secret",
        "commands.on-failure": policy,
        "commands.pre": look,
    }
    (server.folder / "Program Files").symlink_to("ProgramFiles")
    (server.folder / "inspects-tls").touch()
    script = block(MANAGED, "userdata", fields, f"[[setup]]\ncommands = ['''{look}''']")
    events = server.launch(on_drive_c(script))
    seen = "proxy p@ss 10.1.2.3:80 a.svc 169.254.169.254 decrypted"
    assert events[-3:] == [seen, seen, "bootstrap"], server.logs()
    assert events[0] == "trust private-ca-1.crt"


@pytest.mark.parametrize(
    ("fields", "events"),
    [
        ({}, "cfn-init pre every-boot bootstrap registered post SUCCESS"),
        ({"commands.pre": "exit 1"}, "cfn-init FAILURE"),
        ({"commands.post": "exit 1"}, "cfn-init pre every-boot bootstrap registered FAILURE"),
    ],
)
def test_the_signal_follows_the_join(server, fields, events):
    text, _ = by_cloudformation(SELF_MANAGED, STAGES | fields, "[[setup]]\ncommands = ['x']")
    # This machine has been up for longer than any node's deadline.
    script = (
        text.replace("[Environment]::TickCount", "0").split("powershell>")[1].removesuffix("</")
    )
    assert " ".join(server.launch(script)) == events, server.logs()
    assert server.faults_for_5_1() == []


def test_planted_powershell_7_is_caught(server):
    script = block(MANAGED, "userdata", {"commands.pre": "Add-Event pre"})
    server.launch(
        script.replace("Join-Path $PSScriptRoot", "$a ?? (Get-Error -Newest 1); Join-Path .")
    )
    assert {"operator ??", "Get-Error Newest"} <= set(server.faults_for_5_1())


@pytest.mark.parametrize("console", ["line", "tail"])
def test_a_failed_stage_says_where(server, console):
    fields = {"commands.console": console, "commands.pre": "'so far'\n\nGet-Item none\n'on'"}
    assert server.launch(block(SELF_MANAGED, "userdata", fields)) == []
    said = (server.files / "nodesmith.log").read_text()
    assert "nodesmith: pre failed with status 1 at line 3 (" in said
    assert ("so far" in said) == (console == "tail")
    assert server.faults_for_5_1() == []
