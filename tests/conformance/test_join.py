"""An export joins a real API server with a real kubelet, and its stages keep their promises."""

import json

import pytest
from carriers import user_data
from cluster import NAME, JoiningNode
from product import name

CELLS = [("al2023", "managed"), ("al2", "managed"), ("ubuntu", "self-managed")]
each_cell = pytest.mark.parametrize("cell", CELLS, ids=name)

SETTINGS = {
    "bootstrap.labels": "team=data\nexample.com/on=on",
    "bootstrap.taints": "dedicated=data:NoSchedule",
    "bootstrap.max-pods": "20",
    "recipes.boot-labels.labels": "example.com/sum=echo $((1 + 2))",
    "recipes.reserved.kube": "memory=300Mi",
    "recipes.reserved.system": "cpu=100m\nmemory=200Mi",
    "recipes.reserved.eviction": "memory.available=50Mi",
}
KUBECTL = "/snap/bin/kubectl --kubeconfig /var/lib/kubelet/kubeconfig"
POST = {
    "commands.post": f"""event post
{KUBECTL} get node {NAME} -o json >/record/seen || true
{KUBECTL} get node another 2>/record/another || true"""
}
AFTER_READY = POST | {"commands.post-waits-for": "ready"}
IMPATIENT = POST | {"commands.post-timeout": "6s"}


def node_with(cell, fields, plant=None):
    """`plant` is a text of the export, and the mistake to put in its place."""
    text = user_data(cell, "userdata", fields)
    if plant:
        assert plant[0] in text
        text = text.replace(*plant)
    return JoiningNode(cell[0], text)


def boot(node):
    return [event for event in node.boot(patience=60) if event != "bootstrap"]


def is_ready(seen):
    conditions = json.loads(seen)["status"]["conditions"]
    return {"type": "Ready", "status": "True"}.items() <= conditions[-1].items()


def reserved(node, resource):
    """In millicores or in KiB."""

    def amount(text):
        return int(text.rstrip("Kim")) * (1000 if resource == "cpu" and text.isdigit() else 1)

    status = node["status"]
    return amount(status["capacity"][resource]) - amount(status["allocatable"][resource])


def assert_has_the_settings(node):
    labels = {"example.com/sum": "3", "team": "data", "example.com/on": "on"}
    assert labels.items() <= node["metadata"]["labels"].items()
    assert {"key": "dedicated", "value": "data", "effect": "NoSchedule"} in node["spec"]["taints"]
    assert node["status"]["capacity"]["pods"] == "20"
    assert reserved(node, "memory") == (300 + 200 + 50) * 1024
    # The AMI's own 70m for the kubelet stay beside ours.
    assert reserved(node, "cpu") == 70 + 100


# In a managed group EKS passes the labels and the taints, so there they are not in our user data.
@pytest.mark.parametrize("system", [system for system, _ in CELLS])
def test_the_node_has_the_settings_and_post_follows_its_registration(system):
    with node_with((system, "self-managed"), SETTINGS | POST) as node:
        assert boot(node) == ["post"]
        [registered] = node.registered()
        assert_has_the_settings(registered)
        assert json.loads(node.recorded("seen"))["metadata"]["name"] == NAME
        assert "Forbidden" in node.recorded("another")
        ours = [each for each in node.requests() if not each["userAgent"].startswith("kubelet/")]
        allowed = next(each for each in ours if each["responseStatus"]["code"] == 200)
        assert allowed["user"]["username"] == f"system:node:{NAME}"
        assert allowed["userAgent"].startswith("kubectl/" if system == "ubuntu" else "curl/")


@each_cell
def test_post_can_wait_until_the_node_is_ready(cell):
    with node_with(cell, AFTER_READY) as node:
        assert boot(node) == ["post"]
        assert is_ready(node.recorded("seen"))


@each_cell
def test_post_does_not_run_on_a_node_that_is_refused(cell):
    with node_with(cell, IMPATIENT) as node:
        node.revoke_its_token()
        assert (boot(node), node.registered()) == ([], [])
        assert "Unauthorized" in node.recorded("journal")
        assert "wait-for-node failed with status 124" in node.recorded("console")


def test_post_does_not_run_on_a_node_whose_token_is_for_another_name():
    with node_with(CELLS[0], IMPATIENT) as node:
        node.give_its_token_to("system:node:another")
        assert (boot(node), node.registered()) == ([], [])
        assert "only its own Node object" in node.recorded("journal")


@each_cell
def test_a_failed_pre_leaves_no_node(cell):
    with node_with(cell, POST | {"commands.pre": "event pre\nfalse"}) as node:
        assert (boot(node), node.registered()) == (["pre"], [])


CRI = 'plugins."io.containerd.grpc.v1.cri"'
MIRROR = {"recipes.registry-mirror.mirrors": "docker.io=https://mirror.example.com"}
CONTAINERD = {
    "a key of the template": (
        f"[{CRI}.containerd]\ndiscard_unpacked_layers = false",
        "DiscardUnpackedLayers:false",
    ),
    "a dotted key": (f"{CRI}.max_concurrent_downloads = 7", "MaxConcurrentDownloads:7"),
    "new tables": (
        f"""version = 2
        oom_score = 0
        [{CRI}.containerd.runtimes.runc]
        runtime_type = "io.containerd.runc.v2"
        [{CRI}.containerd.runtimes.gvisor]
        runtime_type = "io.containerd.runsc.v1"
        pod_annotations = [
          "dev.gvisor.*",
        ]""",
        "PodAnnotations:[dev.gvisor.*]",
    ),
    "a table that the mirror needs too": (
        f"[{CRI}.registry.headers]\nTeam = ['data']",
        "Headers:map[Team:[data]]",
    ),
    "the mirror's own table": (
        f"[{CRI}.registry]\nconfig_path = '/etc/containerd/certs.d:/opt/hosts'",
        "/opt/hosts",
    ),
}


@each_cell
@pytest.mark.parametrize("case", CONTAINERD)
def test_containerd_loads_its_cri_plugin_with_our_config(cell, case):
    config, in_effect = CONTAINERD[case]
    with node_with(cell, MIRROR | {"bootstrap.containerd-config": config}) as node:
        node.leave_out_the_cluster()
        boot(node)
        assert node.has_cri()
        assert in_effect in node.recorded("journal")
        assert "ConfigPath:/etc/containerd/certs.d" in node.recorded("journal")


def test_a_planted_loss_of_a_flag_shows_in_the_node():
    with node_with(("al2", "self-managed"), SETTINGS, plant=("--max-pods=20", "")) as node:
        boot(node)
        with pytest.raises(AssertionError, match="29"):
            assert_has_the_settings(*node.registered())


def test_a_planted_join_test_without_its_filter_runs_post_before_ready():
    with node_with(CELLS[0], AFTER_READY, plant=("jq -e", "jq")) as node:
        boot(node)
        assert not is_ready(node.recorded("seen"))


def test_a_planted_join_test_without_status_runs_post_on_a_refused_node():
    with node_with(CELLS[0], IMPATIENT, plant=("curl -fsS", "curl -sS")) as node:
        node.revoke_its_token()
        assert (boot(node), node.registered()) == (["post"], [])


def test_a_planted_loss_of_the_gate_lets_the_node_join_after_a_failed_pre():
    with node_with(CELLS[0], {"commands.pre": "false"}, plant=("AssertPathExists", "#")) as node:
        boot(node)
        assert len(node.registered()) == 1


def test_planted_mirrors_beside_the_config_path_leave_no_cri():
    fields = {"bootstrap.containerd-config": f"[{CRI}.registry.headers]\nTeam = ['data']"}
    with node_with(CELLS[1], fields, plant=("headers]\nTeam", "mirrors.a]\nendpoint")) as node:
        node.leave_out_the_cluster()
        boot(node)
        assert "`mirrors` cannot be set" in node.recorded("journal")
        assert not node.has_cri()
