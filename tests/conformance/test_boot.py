"""The stages keep their promises under real systemd."""

import base64
import subprocess
import tomllib

import pytest
from carriers import CARRIERS, user_data
from machine import Node
from product import HAZARDOUS, LINUX, export, name, pairs

STAGES = {f"commands.{stage}": f"event {stage}" for stage in ["pre", "every-boot", "post"]}
JOINED = ["pre", "every-boot", "kubelet", "registered", "post"]
ONE_OF_EACH = [("al2023", "managed"), ("al2", "managed"), ("ubuntu", "self-managed")]
each_cell = pytest.mark.parametrize("cell", LINUX, ids=name)
each_export = pytest.mark.parametrize(("cell", "target"), pairs(LINUX, list(CARRIERS)), ids=name)


def node_with(cell, fields, target="userdata"):
    return Node(cell[0], user_data(cell, target, STAGES | fields))


def boot(node):
    return [event for event in node.boot() if event != "bootstrap"]


@each_export
def test_each_stage_runs_when_it_says(cell, target):
    with node_with(cell, {}, target) as node:
        assert boot(node) == JOINED
        assert boot(node) == ["every-boot", "kubelet"]
        assert "ordering cycle" not in node.recorded("journal")
        assert "nodesmith:" not in node.recorded("console")


@each_export
def test_a_failed_pre_blocks_the_join_also_after_a_reboot(cell, target):
    with node_with(cell, {"commands.pre": "event pre\nfalse\nevent too far"}, target) as node:
        assert boot(node) == ["pre"]
        assert "nodesmith: pre failed with status 1" in node.recorded("console")
        assert boot(node) == []


@pytest.mark.parametrize("cell", ONE_OF_EACH, ids=name)
@pytest.mark.parametrize(("status", "events"), [(22, []), (0, JOINED)])
def test_a_download_that_fails_in_front_of_a_pipe_fails_the_stage(cell, status, events):
    with node_with(cell, {"commands.pre": "/opt/curl -f a | bash\nevent pre"}) as node:
        node.write("opt/curl", f"#!/bin/bash\nexit {status}\n".encode())
        assert boot(node) == events
        assert ("pre failed with status 22" in node.recorded("console")) == (status == 22)


@each_cell
def test_under_continue_every_stage_runs_to_its_end(cell):
    fields = {key: f"false\n{script}\nexit 3" for key, script in STAGES.items()}
    with node_with(cell, fields | {"commands.on-failure": "continue"}) as node:
        assert boot(node) == JOINED


@each_cell
def test_a_pre_that_hangs_is_ended_and_blocks_the_join(cell):
    with node_with(cell, {"commands.pre": "sleep 1000", "commands.pre-timeout": "1s"}) as node:
        assert boot(node) == []
        assert "pre failed with status 124" in node.recorded("console")


@each_cell
def test_later_stages_that_hang_are_ended_and_block_nothing(cell):
    fields = {key: f"{STAGES[key]}\nsleep 1000" for key in ["commands.every-boot", "commands.post"]}
    limits = {"commands.pre-timeout": "1s", "commands.post-timeout": "4s"}
    with node_with(cell, fields | limits) as node:
        assert boot(node) == JOINED
        assert "post failed with status 124" in node.recorded("console")


@each_cell
def test_post_gives_up_aloud_and_waits_again_after_a_reboot(cell):
    with node_with(cell, {"commands.post-timeout": "4s"}) as node:
        (node.record / "never-register").touch()
        assert boot(node) == ["pre", "every-boot", "kubelet"]
        assert "wait-for-node failed with status 124" in node.recorded("console")
        (node.record / "never-register").unlink()
        assert boot(node) == JOINED[1:]


@each_cell
def test_a_post_that_waits_for_ready_and_restarts_the_kubelet_does_no_harm(cell):
    unit = "snap.kubelet-eks.daemon" if cell[0] == "ubuntu" else "kubelet"
    post = f"test -e /record/ready\nsystemctl restart {unit}\nsleep 1\nsystemctl is-active {unit}"
    fields = {"commands.post": f"{post}\nevent post", "commands.post-waits-for": "ready"}
    with node_with(cell, fields) as node:
        assert boot(node) == [*JOINED[:-1], "kubelet", "post"]


@pytest.mark.parametrize("cell", ONE_OF_EACH, ids=name)
def test_exit_a_daemon_and_another_interpreter_disturb_nothing(cell):
    fields = {
        "commands.pre": "#!/bin/sh -\nevent pre\nsleep 1000 &\ncd /tmp\nexit 0",
        "commands.post": "#!/usr/bin/env python3\nimport os\nos.system('event post')",
    }
    with node_with(cell, fields) as node:
        assert boot(node) == JOINED


@pytest.mark.parametrize("cell", ONE_OF_EACH, ids=name)
def test_a_parameter_is_read_at_boot_and_a_missing_one_fails_the_stage(cell):
    fields = {"commands.pre": "printenv SECRET >/record/seen"}
    with node_with(cell, fields | {"commands.env.SECRET.ssm": "/nodes/secret"}) as node:
        (node.record / "secret").write_text(HAZARDOUS)
        assert "post" in boot(node)
        assert node.recorded("seen") == HAZARDOUS + "\n"
    with node_with(cell, fields | {"commands.env.SECRET.ssm": "/nodes/missing"}) as node:
        assert boot(node) == []


@pytest.mark.parametrize(
    ("cell", "target"),
    pairs([cell for cell in LINUX if cell[0] != "al2023"], list(CARRIERS)),
    ids=name,
)
def test_settings_get_past_bootstrap_sh_whoever_calls_it(cell, target):
    fields = {
        "bootstrap.kubelet-args": "--registry-qps 20",
        "bootstrap.kubelet-config": "podPidsLimit = 7",
        "bootstrap.bootstrap-args": "--aws-api-retry-attempts 5",
    }
    if target == "userdata":
        fields["bootstrap.max-pods"] = "8"
        fields["bootstrap.cluster-dns-ip"] = "169.254.20.10"
        fields["bootstrap.kubelet-config"] += "\nevictionHard.'memory.available' = '1Gi'"
    with Node(cell[0], user_data(cell, target, fields)) as node:
        assert node.boot() == ["bootstrap", "kubelet", "registered"]
        flags, config = node.kubelet()
        assert "--registry-qps=20" in flags
        assert config["podPidsLimit"] == 7
        assert "--aws-api-retry-attempts 5" in node.recorded("options")
        if target == "userdata":
            assert [flag for flag in flags if "max-pods" in flag][-1] == "--max-pods=8"
            assert "--cluster-dns=169.254.20.10" in flags or config["clusterDNS"] == [
                "169.254.20.10"
            ]
            assert config["evictionHard"] == {"nodefs.available": "10%", "memory.available": "1Gi"}
            assert ("--node-labels=from=tool" in flags) == (cell[1] == "managed")


def test_containerd_keys_merge_into_the_template():
    ours = """root = "/srv"
        [plugins.'io.containerd.grpc.v1.cri'.containerd]
        discard_unpacked_layers = false
        [debug]
        level = "a = b" """
    cell = ("al2", "managed")
    with Node("al2", export(cell, fields={"bootstrap.containerd-config": ours})) as node:
        node.run("cloud-final")
        merged = tomllib.loads(
            (node.disk / "etc/eks/containerd/containerd-config.toml").read_text()
        )
    runtime = {"default_runtime_name": "runc", "discard_unpacked_layers": False}
    plugins = {"io.containerd.grpc.v1.cri": {"containerd": runtime}}
    assert merged == {"version": 2, "root": "/srv", "plugins": plugins, "debug": {"level": "a = b"}}


@pytest.mark.parametrize(
    ("pre", "policy", "boots"),
    [
        ("event pre", "stop", [(["pre", "every-boot"], 0), (["every-boot"], 0)]),
        ("event pre\nfalse", "stop", [(["pre"], 1), ([], 1)]),
        ("false\nevent pre\nfalse", "continue", [(["pre", "every-boot"], 0), (["every-boot"], 0)]),
    ],
)
def test_the_script_of_the_bottlerocket_container(pre, policy, boots):
    fields = {"commands.pre": pre, "commands.on-failure": policy}
    text = export(
        ("bottlerocket", "managed"), fields=fields | {"commands.every-boot": "event every-boot"}
    )
    container = tomllib.loads(text)["settings"]["bootstrap-containers"]["nodesmith"]
    assert (container["mode"], container["essential"]) == ("always", policy == "stop")
    path = ".bottlerocket/bootstrap-containers/current/user-data"
    with Node("bottlerocket") as node:
        node.write(path, base64.b64decode(container["user-data"]))
        for events, status in boots:
            assert (node.run(f"/{path}").returncode, node.events()) == (status, events)


def test_a_planted_gate_on_the_wrong_unit_is_a_deadlock():
    text = user_data(("al2023", "managed"), "userdata", {"commands.pre": "false"})
    planted = text.replace("nodeadm-run.service.d", "kubelet.service.d")
    with Node("al2023", planted) as node, pytest.raises(subprocess.TimeoutExpired):
        node.boot(patience=8)


def test_a_planted_join_test_without_status_runs_post_too_early():
    planted = user_data(("al2", "managed"), "userdata", STAGES).replace("curl -fsS", "curl -sS")
    with Node(
        "al2", planted.replace("event post", "test -e /record/registered || event early")
    ) as node:
        (node.record / "never-register").touch()
        assert "early" in boot(node)


@each_cell
def test_the_scripts_of_bases_run_first_and_each_in_its_own_process(cell):
    earlier = {"commands.earlier.pre": '["event first; cd /etc; exit 0", "event second $PWD"]'}
    with node_with(cell, earlier) as node:
        assert boot(node) == ["first", "second /", *JOINED]
    with node_with(cell, {"commands.earlier.pre": '["false", "event too far"]'}) as node:
        assert boot(node) == []
