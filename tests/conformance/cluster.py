"""A node whose containerd and kubelet are real, beside a real etcd and API server."""

import json
import re

import pytest
from carriers import NODECONFIG, parts_of
from machine import UNITS, Node
from product import JUDGES, need

NAME = "ip-10-0-0-1.internal"


class JoiningNode(Node):
    layers = ("node", "join")
    # The kubelet reads the machine's processors and memory from /sys.
    mounts = f"""--ro-bind /sys /sys --tmpfs /sys/fs/cgroup
        --ro-bind {JUDGES}/conda /opt/kubernetes --ro-bind {JUDGES}/containerd/usr /opt/containerd"""

    def __init__(self, system: str, user_data: str = "") -> None:
        need("etcd", "kube-apiserver", "kubelet", "kubectl")
        if not (JUDGES / "containerd.done").exists():
            pytest.skip("containerd is not installed")
        super().__init__(system, user_data)
        configs = [text for kind, text in parts_of(user_data) if kind == NODECONFIG]
        for number, text in enumerate(configs):
            self.write(f"var/lib/cloud/nodeconfigs/{number:03}", text.encode())

    def leave_out_the_cluster(self) -> None:
        (self.disk / UNITS / "multi-user.target.wants/api-server.service").unlink()

    def give_its_token_to(self, user: str) -> None:
        tokens = self.disk / "etc/cluster/tokens.csv"
        tokens.write_text(tokens.read_text().replace(f"system:node:{NAME}", user))

    def revoke_its_token(self) -> None:
        tokens = self.disk / "etc/cluster/tokens.csv"
        tokens.write_text(tokens.read_text().replace("token-for-prod", "another-token"))

    def registered(self) -> list[dict]:
        """The cluster's Node objects at the end of the boot."""
        return json.loads(self.recorded("nodes"))["items"]

    def requests(self) -> list[dict]:
        """The API server's audit of what nodes asked about Node objects."""
        return [json.loads(line) for line in self.recorded("audit").splitlines()]

    def has_cri(self) -> bool:
        return bool(re.search(r"^\S+\.grpc\.v1 +cri .* ok *$", self.recorded("plugins"), re.M))


def refusals(node_configs: list[str]) -> list[str]:
    """For each, why the kubelet exits on AL2023, or nothing if it starts."""
    with JoiningNode("al2") as node:
        node.want("try-kubelets")
        (node.record / "cases").mkdir()
        for number, text in enumerate(node_configs):
            (node.record / f"cases/{number:04}").write_text(text)
        node.boot(patience=60 + 5 * len(node_configs))
        assert node.recorded("verdicts"), node.recorded("journal")
        return json.loads(node.recorded("verdicts"))
