"""A stand-in node: a throw-away root with real systemd as PID 1, in private namespaces."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Self

import pytest
from carriers import scripts_by_cloud_init
from product import HERE, JUDGES, need

# The owner of the root's files. It is root inside the namespaces, and nobody outside.
USER = 61234
UNITS = "etc/systemd/system"
MASKED = """dbus.service dbus.socket systemd-logind.service getty.target timers.target
    systemd-tmpfiles-setup.service systemd-tmpfiles-setup-dev.service systemd-sysusers.service
    systemd-sysctl.service systemd-binfmt.service systemd-modules-load.service
    systemd-remount-fs.service sys-kernel-config.mount sys-kernel-debug.mount
    sys-kernel-tracing.mount sys-fs-fuse-connections.mount dev-hugepages.mount
    dev-mqueue.mount"""
# systemd needs every capability, which it gets in a namespace that has only one user. Owners and
# accounts need many users, and get only the capabilities for those.
WITH_SYSTEMD = f"""setpriv --reuid {USER} --regid {USER} --clear-groups
    bwrap --unshare-user --uid 0 --gid 0 --cap-add ALL"""
WITH_USERS = "bwrap --cap-drop ALL " + " ".join(
    f"--cap-add CAP_{name}" for name in ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID"]
)
AS_PID_1 = "mount -t cgroup2 none /sys/fs/cgroup && exec /lib/systemd/systemd"


class Node:
    """Its kubelet and its API server are scripts, so it boots in three seconds."""

    layers: tuple[str, ...] = ("node",)
    mounts = "--tmpfs /sys --dir /sys/fs/cgroup"

    def __init__(self, system: str, user_data: str = "") -> None:
        need("bwrap", "setpriv", "openssl")
        if not (JUDGES / "node.done").exists() or (JUDGES / "node").stat().st_uid != USER:
            pytest.skip("the stand-in node needs root")
        self.folder = Path(tempfile.mkdtemp(dir=JUDGES))
        self.disk = self.folder / "disk"
        self.record = self.folder / "record"
        for layer in self.layers:
            shutil.copytree(HERE / layer, self.disk, dirs_exist_ok=True)
        for folder in (self.record, self.folder / "work"):
            folder.mkdir()
        self._install(system)
        for number, script in enumerate(scripts_by_cloud_init(user_data) if user_data else []):
            self.write(f"var/lib/cloud/parts/{number:03}", script)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.folder)

    def write(self, path: str, content: bytes) -> None:
        (self.disk / path).parent.mkdir(parents=True, exist_ok=True)
        (self.disk / path).write_bytes(content)
        (self.disk / path).chmod(0o755)

    def stand_in(self, *programs: str, then: str = "") -> None:
        """Programs that only note how they were called."""
        for program in programs:
            path = program.lstrip("/") if "/" in program else f"usr/local/bin/{program}"
            self.write(path, f'#!/bin/bash\nevent "${{0##*/}} $*"\n{then}\n'.encode())

    def want(self, *services: str) -> None:
        wants = self.disk / UNITS / "multi-user.target.wants"
        wants.mkdir(exist_ok=True)
        for service in services:
            (wants / f"{service}.service").symlink_to(f"../{service}.service")

    def _install(self, system: str) -> None:
        units = self.disk / UNITS
        self.write("etc/system", system.encode())
        for unit in MASKED.split():
            (units / unit).symlink_to("/dev/null")
        self.want("api-server", "observer", "cloud-final")
        if system == "al2023":
            self.want("nodeadm-config", "nodeadm-run")
        if system == "ubuntu":
            (units / "kubelet.service").rename(units / "snap.kubelet-eks.daemon.service")
            self.write(f"{UNITS}/cloud-final.service.d/late.conf", LATE_CLOUD_FINAL)
        pki = self.disk / "etc/kubernetes/pki"
        pki.mkdir(parents=True)
        request = """openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes
            -subj /CN=localhost -addext subjectAltName=DNS:localhost"""
        files = ["-keyout", pki / "ca.key", "-out", pki / "ca.crt"]
        subprocess.run([*request.split(), *files], check=True, capture_output=True)

    def _command(self, rights: str, *inside: str) -> list[str]:
        subprocess.run(["chown", "-Rh", f"{USER}:{USER}", self.folder], check=True)
        sandbox = f"""{rights} --unshare-pid --unshare-net --unshare-cgroup --unshare-ipc
            --unshare-uts --as-pid-1 --die-with-parent --new-session --clearenv
            --setenv container rehearsal --setenv PATH /usr/local/bin:/usr/bin:/usr/sbin
            --overlay-src {JUDGES}/node --overlay {self.disk} {self.folder}/work /
            --proc /proc --dev /dev --tmpfs /run --tmpfs /tmp {self.mounts}
            --ro-bind-try {JUDGES}/python2 {JUDGES}/python2
            --bind {self.record} /record --symlink /record/console /dev/console"""
        return [*sandbox.split(), *inside]

    def run(self, *command: str, has_users: bool = False) -> subprocess.CompletedProcess[str]:
        """Runs one command in the root, with no systemd."""
        (self.record / "events").write_text("")
        sandboxed = self._command(WITH_USERS if has_users else WITH_SYSTEMD, *command)
        return subprocess.run(sandboxed, capture_output=True, text=True, timeout=120)

    def boot(self, patience: int = 60) -> list[str]:
        """Boots until nothing is left to do, and returns the events. A deadlock times out."""
        (self.record / "events").write_text("")
        group = new_control_group()
        try:
            subprocess.run(
                self._command(WITH_SYSTEMD, "sh", "-c", f"{AS_PID_1} --unit=multi-user.target"),
                preexec_fn=lambda: (group / "cgroup.procs").write_text("0"),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                timeout=patience,
                check=False,
            )
        finally:
            remove_control_group(group)
        return self.events()

    def events(self) -> list[str]:
        return self.recorded("events").splitlines()

    def recorded(self, name: str) -> str:
        path = self.record / name
        return path.read_bytes().decode() if path.exists() else ""

    def kubelet(self) -> tuple[list[str], dict]:
        """The flags and the config file that the kubelet last started with."""
        return self.recorded("flags").split(), json.loads(self.recorded("config"))


# On Ubuntu cloud-final follows multi-user.target, which makes ordering cycles easy.
LATE_CLOUD_FINAL = b"[Unit]\nDefaultDependencies=no\nAfter=multi-user.target\n"


def new_control_group() -> Path:
    """An empty one of the node's own. Without it, systemd would see the host's tree."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    top = next((Path(mount[1]) for mount in mounts if mount[2] == "cgroup2"), None)
    if top is None or not os.access(top, os.W_OK):
        pytest.skip("the stand-in node needs a writable cgroup v2")
    group = Path(tempfile.mkdtemp(prefix="nodesmith-", dir=top))
    subprocess.run(["chown", "-R", f"{USER}:{USER}", group], check=True)
    return group


def remove_control_group(group: Path) -> None:
    while "populated 1" in (group / "cgroup.events").read_text():
        (group / "cgroup.kill").write_text("1")
        time.sleep(0.05)
    for folder, _, _ in os.walk(group, topdown=False):
        os.rmdir(folder)
