"""The kubelet, started on a joining node above the AMI's defaults, agrees with `check`."""

import json
import os
import random
import re
import subprocess
import textwrap

import yaml
from carriers import NODECONFIG, parts_of
from cluster import refusals
from product import BINARY, HERE, export

SEED = int(os.environ.get("NODESMITH_SEED", "1"))
COMBINATIONS = 300

BY_PRIORITY = "shutdownGracePeriodByPodPriority: [{priority: 0, shutdownGracePeriodSeconds: 9}]"
NO_PERIODS = "shutdownGracePeriod: 0s, shutdownGracePeriodCriticalPods: 0s"
NO_CGROUPS = "systemReservedCgroup: '', kubeReservedCgroup: ''"
FAULTY_AND_SOUND = [
    ("imageGCHighThresholdPercent: 80", "imageGCHighThresholdPercent: 81"),
    ("imageGCLowThresholdPercent: 85", "imageGCLowThresholdPercent: 84"),
    ("imageMaximumGCAge: 2m", "imageMaximumGCAge: 121s"),
    ("maxParallelImagePulls: 2, serializeImagePulls: true", "maxParallelImagePulls: 2"),
    ("shutdownGracePeriod: 29s", "shutdownGracePeriod: 30s"),
    ("shutdownGracePeriodCriticalPods: 151s", "shutdownGracePeriodCriticalPods: 150s"),
    (BY_PRIORITY, f"{BY_PRIORITY}, {NO_PERIODS}"),
    (
        f"enforceNodeAllocatable: [kube-reserved], {NO_CGROUPS}",
        "enforceNodeAllocatable: [kube-reserved]",
    ),
    ("cgroupsPerQOS: false", "cgroupsPerQOS: false, enforceNodeAllocatable: []"),
    ("systemCgroups: /a, cgroupRoot: ''", "systemCgroups: /a"),
    (
        "enableSystemLogQuery: true",
        "enableSystemLogQuery: true, featureGates: {NodeLogQuery: true}",
    ),
    (
        "cpuCFSQuotaPeriod: 10ms",
        "cpuCFSQuotaPeriod: 10ms, featureGates: {CustomCPUCFSQuotaPeriod: true}",
    ),
    (
        "crashLoopBackOff: {maxContainerRestartPeriod: 9s}",
        "crashLoopBackOff: {maxContainerRestartPeriod: 9s}, featureGates: {AllAlpha: true}",
    ),
    (
        "featureGates: {RotateKubeletServerCertificate: false}",
        "featureGates: {RotateKubeletServerCertificate: false}, serverTLSBootstrap: false",
    ),
    ("featureGates: {KubeletCredentialProviders: true}", "featureGates: {MemoryQoS: true}"),
    ("featureGates: {MemoryQos: true}", "featureGates: {MemoryQoS: false}"),
    ("featureGates: {SidecarContainers: false}", "featureGates: {SidecarContainers: true}"),
]


def node_config(kubelet):
    spec = {"kubelet": kubelet}
    return yaml.safe_dump(
        {"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": spec}
    )


def nodesmith(*arguments, text=""):
    return subprocess.run([BINARY, *arguments], input=text, capture_output=True, text=True).stdout


def our_errors(kubelet):
    part = f"--B\nContent-Type: {NODECONFIG}\n\n{node_config(kubelet)}\n--B--\n"
    text = f'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="B"\n\n{part}'
    flags = "--os al2023 --ami-mode managed --kubernetes 1.34 --format json"
    findings = json.loads(nodesmith("check", "-", *flags.split(), text=text))
    errors = [finding for finding in findings if finding["severity"] == "error"]
    # That error says that the kubelet passes over the key, and not that it exits.
    return [error["message"] for error in errors if error["rule"] != "unknown-key"]


def disagreements(kubelets, judge=our_errors):
    theirs = refusals([node_config(kubelet) for kubelet in kubelets])
    verdicts = zip(kubelets, map(judge, kubelets), theirs, strict=True)
    return [f"{case}\n  we: {we}\n  it: {it}" for case, we, it in verdicts if bool(we) != bool(it)]


def examples_of_our_rules():
    """Pairs of a faulty and a sound one, of those whose fault is an error about the kubelet."""
    pair = r"a NodeConfig, on .*\n  Faulty:\n((?:    .*\n)+)  Correct:\n((?:    .*\n)+)"
    for rule in re.findall(r"^\S+", nodesmith("rule"), re.MULTILINE):
        for texts in re.findall(pair, nodesmith("rule", rule)):
            faulty, sound = (yaml.safe_load(textwrap.dedent(text)).get("kubelet") for text in texts)
            if faulty and sound and our_errors(faulty):
                yield faulty, sound


def test_it_refuses_each_faulty_example_and_starts_on_each_sound_one():
    pairs = list(examples_of_our_rules())
    assert len(pairs) >= 10
    pairs += [
        [{"config": yaml.safe_load(f"{{{text}}}")} for text in pair] for pair in FAULTY_AND_SOUND
    ]
    for faulty, sound in pairs:
        assert our_errors(faulty) and not our_errors(sound), faulty
    assert not (found := disagreements([case for pair in pairs for case in pair])), "\n".join(found)


def combinations():
    """Up to four settings of one topic, since only those can clash, each as config or as a flag."""
    topics = list(yaml.safe_load((HERE / "kubelet-settings.yaml").read_text()).values())
    chance = random.Random(SEED)
    for _ in range(COMBINATIONS):
        topic = chance.choice(topics)
        kubelet = {"flags": [], "config": {}}
        for key in chance.sample(list(topic), min(len(topic), chance.randint(1, 4))):
            value = chance.choice(topic[key])
            if key.startswith("--"):
                kubelet["flags"].append(f"{key}={value}")
            else:
                kubelet["config"][key] = value
        yield kubelet


def test_it_agrees_on_seeded_combinations():
    cases = list(combinations())
    refused = sum(bool(our_errors(case)) for case in cases)
    assert len(cases) / 5 < refused < len(cases) * 4 / 5
    assert not (found := disagreements(cases)), "\n".join(found)


def test_an_export_makes_room_for_reserved_cpus():
    fields = {"cluster.kubernetes": "1.34", "bootstrap.kubelet-config": "reservedSystemCPUs: '0'"}
    exported = dict(parts_of(export(("al2023", "self-managed"), fields=fields)))[NODECONFIG]
    as_typed = node_config({"config": {"reservedSystemCPUs": "0"}})
    assert [bool(refusal) for refusal in refusals([as_typed, exported])] == [True, False]


def test_a_planted_check_that_passes_everything_is_caught():
    # The kubelet validates none of these before it starts.
    flags = [
        "--kube-reserved=cpu=lots",
        "--cpu-manager-policy=nope",
        "--eviction-soft=pid.available<9",
    ]
    assert len(disagreements([{"flags": [flag]} for flag in flags], judge=lambda _: [])) == 3
