"""The real kubelet takes what nodesmith emits, and refuses what nodesmith says that it refuses."""

import json
import re
import shutil
import subprocess

import pytest
import yaml
from carriers import NODECONFIG, parts_of
from product import ROOT, busy, export, need, run

CELL = ("al2023", "self-managed")
VERSION = {"cluster.kubernetes": "1.34"}
TABLE = (ROOT / "src/eks/kubelet_table.rs").read_text()
ROW = r'^    setting\((.*?)\)(?:\.flag\("(.*?)"\))?(?:\.config\("(.*?)"\))?(?:\.bottlerocket.*)?,$'
ROWS = [(flag, key, shape) for shape, flag, key in re.findall(ROW, TABLE, re.MULTILINE)]
NEWER_KEYS = {"defaultPodSysctls", "memoryReservationPolicy", "tlsCurvePreferences"}

# A value of each shape in the table, as a flag and as config.
SAMPLES = [
    ("Bool", "true", True),
    ("Duration", "1m", "1m"),
    ("Quantity", "1Mi", "1Mi"),
    ("Address", "10.0.0.1", "10.0.0.1"),
    ("Number", "0.5", 0.5),
    ("COUNT|INTEGER|PORT|Integer", "3", 3),
    ("TEXTS", "a,b", ["a", "b"]),
    ("THRESHOLDS", "pid.available<5%", {"pid.available": "5%"}),
    ("RESERVED", "cpu=1", {"cpu": "1"}),
    ("TEXT_MAP", "a=b", {"a": "b"}),
    ("Text", "text", "text"),
]


def kubelet(flags, config=None):
    """Why the kubelet refuses, or nothing. It stops at a lock that it cannot take."""
    need("kubelet", "bwrap")
    header = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
    root = "bwrap --unshare-all --ro-bind /usr /usr --proc /proc --dev /dev --file 0 /config.json"
    links = "--symlink usr/lib /lib --symlink usr/lib64 /lib64"
    command = [*f"{root} {links}".split(), "--ro-bind", shutil.which("kubelet"), "/kubelet"]
    command += ["/kubelet", "--config=/config.json", *flags, "--lock-file=/no/such/lock"]
    text = json.dumps(header | (config or {}))
    said = subprocess.run(command, input=text, capture_output=True, text=True, timeout=60).stderr
    is_taken = "unable to acquire file lock" in said and "lenient decoding" not in said
    return "" if is_taken else said


def emitted(fields):
    parts = dict(parts_of(export(CELL, fields=VERSION | fields)))
    settings = yaml.safe_load(parts[NODECONFIG])["spec"]["kubelet"]
    return settings.get("flags", []), settings.get("config", {})


def samples(column):
    for row in ROWS:
        sample = next((s for s in SAMPLES if re.match(rf"({s[0]})\b", row[2])), None)
        if row[column] and sample:
            yield row[column], sample[column + 1]


@pytest.mark.parametrize(
    "fields",
    [
        busy(CELL),
        {"bootstrap.labels": f"a.node.kubernetes.io/b=\ntopology.kubernetes.io/zone={'z' * 63}"},
        {
            "bootstrap.taints": "a:NoSchedule, a=:NoExecute, node-role.kubernetes.io/b=c:PreferNoSchedule"
        },
        {"bootstrap.kubelet-args": "-v 2 --fail-swap-on false --pod_max_pids -1 --node-labels a"},
        {"bootstrap.kubelet-args": "--register-with-taints a=b:NoSchedule,a=c:NoSchedule"},
        {"bootstrap.kubelet-config": "registerWithTaints: [{key: a, effect: NoSchedule}]"},
        {
            "bootstrap.kubelet-config": "shutdownGracePeriod: 1m\nshutdownGracePeriodCriticalPods: 60s"
        },
    ],
)
def test_what_we_emit_is_taken(fields):
    assert kubelet(*emitted(fields)) == ""


@pytest.mark.parametrize(
    "flag",
    [
        "--node-labels=node-role.kubernetes.io/a=b",
        "--node-labels=kubernetes.io/role=a",
        "--node-labels=a.k8s.io/b=c",
        "--node-labels=node-restriction.kubernetes.io/a=b",
        "--node-labels=Example.com/a=b",
        "--node-labels=a=-b",
        f"--node-labels=a={'b' * 64}",
        "--register-with-taints=a=b:NO_SCHEDULE",
        "--register-with-taints=a=b",
        "--container-runtime=remote",
        "--network-plugin=cni",
        "--cloud-config=a",
        "--keep-terminated-pod-volumes=true",
        "--iptables-masquerade-bit=14",
        "--max-pods=-1",
        "--max-pods=many",
        "--image-gc-high-threshold=70",
        "--container-log-max-files=1",
        "stray",
    ],
)
def test_both_refuse_a_flag(flag):
    assert (
        run("export", CELL, "userdata", VERSION | {"bootstrap.kubelet-args": flag}).returncode == 1
    )
    assert kubelet([flag])


@pytest.mark.parametrize(
    "config",
    [
        {"maxPods": "5"},
        {"maxPod": 5},
        {"kubeReserved": {"cpu": 1}},
        {"clusterDNS": "10.0.0.1"},
        {"shutdownGracePeriod": "30"},
        {"shutdownGracePeriod": "10s", "shutdownGracePeriodCriticalPods": "20s"},
    ],
)
def test_both_refuse_config(config):
    fields = {"bootstrap.kubelet-config": json.dumps(config)}
    assert run("export", CELL, "userdata", fields).returncode == 1
    assert kubelet([], config)


def test_our_flags_are_the_kubelet_s_flags():
    need("kubelet")
    usage = subprocess.run(["kubelet", "--help"], capture_output=True, text=True).stdout
    theirs = set(re.findall(r"^\s+(?:-\w, )?--(\S+)", usage, re.MULTILINE))
    ours = {row[0] for row in ROWS if row[0] and not row[0].startswith("windows-")}
    for since, flags in re.findall(r"since: (\d+), .*?flags: &\[(.*?)\]", TABLE, re.DOTALL):
        if int(since) > 34:
            ours |= set(re.findall(r'"(.*?)"', flags))
    assert ours == theirs - {"help", "version"}


def test_the_shapes_in_our_table_parse():
    own_grammar = (
        "windows-",
        "config",
        "reserved-memory",
        "register-with",
        "vmodule",
        "manifest-url-",
    )
    flags = [f"--{flag}={value}" for flag, value in samples(0) if not flag.startswith(own_grammar)]
    config = {key: value for key, value in samples(1) if key not in NEWER_KEYS}
    assert len(flags) > 90
    assert len(config) > 90
    # The values make no sense together, which the kubelet says only once it has read them all.
    assert "failed to parse kubelet flag" not in kubelet(flags)
    assert not re.search("failed to load kubelet config|lenient decoding", kubelet([], config))


def test_a_planted_api_spelling_is_caught():
    flags, config = emitted(busy(CELL))
    assert kubelet([flag.replace("NoSchedule", "NO_SCHEDULE") for flag in flags], config)
