"""Our bash leaves what the real cfn-init leaves, and each recipe leaves what it promises."""

import base64
import io
import json
import stat
import subprocess
import tarfile
import tomllib
import zipfile

import pytest
import yaml
from carriers import NODECONFIG, by_cloudformation, parts_of, user_data
from machine import Node
from product import HAZARDOUS, JUDGES, LINUX, export, name
from test_shellcheck import complaints

CELL = ("al2023", "self-managed")
TEXT = json.dumps(HAZARDOUS)
SERVE = """(cd /www && python3 -m http.server -b 127.0.0.1 8080 2>/dev/null >&2 &)
until curl -s 127.0.0.1:8080 >/dev/null; do sleep 0.1; done"""

# Each case with the exit code that it should have.
CASES = {
    "accounts": (0, """
        groups = ["zebra", { name = "app", gid = 900 }, "root"]
        users = ["zoe", { name = "amy", uid = 901, groups = ["app", "zebra"], home = "/srv/amy" }, { name = "games", groups = ["app"] }]"""),
    "another gid": (1, 'groups = [{ name = "root", gid = 5 }]\ncommands = ["touch /srv/late"]'),
    "another uid": (1, 'users = [{ name = "games", uid = 7 }]'),
    "files": (0, f"""
        users = ["amy"]
        files = [
          {{ path = "/srv/z/deep/text", content = {TEXT}, owner = "amy", group = "games", mode = "0640" }},
          {{ path = "/srv/plain", content = "EOF\\n${{AWS::Region}} $a\\n", mode = "4755" }},
          {{ path = "/srv/no newline", content = "it's" }},
          {{ path = "/srv/empty", content = "" }},
          {{ path = "/srv/bytes", base64 = "AP8NCg==" }},
          {{ path = "/srv/data.json", json = {{ port = 1, on = true }} }},
          {{ path = "/srv/a-link", symlink = "/srv/plain" }},
          {{ path = "/srv/old", content = "new" }},
          {{ path = "/srv/fetched", url = "http://127.0.0.1:8080/app.zip" }},
        ]"""),
    "a missing download": (1, 'sources = [{ path = "/srv", url = "http://127.0.0.1:8080/no.zip" }]'),
    "sources": (0, """
        sources = [{ path = "/srv/z", url = "http://127.0.0.1:8080/app.tar.gz" }, { path = "/srv/a", url = "http://127.0.0.1:8080/app.zip" }]"""),
    "commands": (0, f"""
        commands = [
          {", ".join(f'"echo {number} >>/srv/order"' for number in range(12))},
          {{ run = "printenv A PATH >seen\\ncd /", env = {{ A = {TEXT} }}, cwd = "/srv" }},
          {{ argv = ["touch", "/srv/$a b", "/srv/é"] }},
          {{ run = "touch /srv/skipped", test = "false\\ntrue" }},
          {{ run = "touch tested", test = "test -e old -a $A = 1", env = {{ A = "1" }}, cwd = "/srv" }},
          {{ run = "false\\ntouch /srv/too-far", ignore-errors = true }},
          {{ argv = ["no-such-program"], ignore-errors = true }},
        ]"""),
    "a failed command": (1, 'commands = ["touch /srv/first", "exit 3", "touch /srv/late"]'),
    "a missing folder": (1, 'commands = [{ run = "true", cwd = "/missing", ignore-errors = true }]'),
    "restarts": (0, """
        files = [{ path = "/srv/old", content = "changed" }]
        services = [{ name = "changed", running = true, restart-on = ["/srv/old"] }, "plain"]
        [[setup]]
        files = [{ path = "/srv/old", content = "changed" }]
        commands = [{ name = "skipped", run = "true", test = "false" }]
        services = [{ name = "same", running = true, restart-on = ["/srv/old", "skipped"] }]
        [[setup]]
        commands = [{ name = "failed", run = "false", ignore-errors = true }]
        services = [{ name = "ignored", running = false, restart-on = ["failed"] }]"""),
}  # fmt: skip


def archives():
    tar, zipped = io.BytesIO(), io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w:gz") as archive:
        member = tarfile.TarInfo("bin/app")
        member.size, member.mode, member.uid = 2, 0o750, 5
        archive.addfile(member, io.BytesIO(b"hi"))
    with zipfile.ZipFile(zipped, "w") as archive:
        member = zipfile.ZipInfo("readme")
        member.external_attr = 0o100644 << 16
        archive.writestr(member, "hi")
    return {"www/app.tar.gz": tar.getvalue(), "www/app.zip": zipped.getvalue()}


def outcome(files, command):
    """The exit code, what is under /srv, the accounts, and what happened to services."""
    with Node("al2023") as node:
        for path, content in (archives() | files | {"srv/old": b"old"}).items():
            node.write(path, content)
        node.write("usr/sbin/service", b'#!/bin/sh\n[ "$2" = status ] && exit 3\nevent "$2 $1"')
        node.write(
            "usr/local/bin/systemctl",
            b'#!/bin/sh\n[ "${1%start}" = "$1" ] || event "${1#reload-or-} $2"',
        )
        node.stand_in("/usr/sbin/update-rc.d")
        result = node.run("bash", "-c", f"{SERVE}\ncd /\n{command}", has_users=True)
        tree = {}
        for path in (node.disk / "srv").rglob("*"):
            facts = path.lstat()
            content = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
            tree[path.relative_to(node.disk)] = (
                stat.filemode(facts.st_mode),
                facts.st_uid,
                facts.st_gid,
                content,
            )
        accounts = [
            file.exists() and file.read_text()
            for file in (node.disk / "etc/passwd", node.disk / "etc/group")
        ]
        events = [event for event in node.events() if "update-rc.d" not in event]
        return min(result.returncode, 1), tree, accounts, events


def by_cfn_init(setup):
    if not (JUDGES / "python2/bin/cfn-init").exists():
        pytest.skip("cfn-init is not installed")
    _, metadata = by_cloudformation(CELL, {}, setup)
    # This release knows no systemd, and its sysvinit has the same restart rules.
    text = json.dumps(metadata).replace('"systemd":', '"sysvinit":')
    return outcome({"init.json": text.encode()}, f"{JUDGES}/python2/bin/cfn-init -c pre /init.json")


def script_of(setup, cell=CELL):
    with Node(
        cell[0], export(cell, more=setup).replace("/bin/bash /var/lib/nodesmith/run pre", "exit")
    ) as node:
        node.stand_in("systemctl")
        node.run("cloud-final")
        return (node.disk / "var/lib/nodesmith/pre").read_bytes()


@pytest.mark.parametrize("case", CASES)
def test_bash_and_cfn_init_leave_the_same(case):
    code, setup = CASES[case][0], f"[[setup]]\n{CASES[case][1]}"
    script = script_of(setup)
    ours = outcome({"set-up": script}, "/set-up")
    assert ours == by_cfn_init(setup)
    assert ours[0] == code
    assert complaints(script.decode()) == ""
    if case == "restarts":
        assert ours[3] == ["restart changed", "start plain", "start same", "restart ignored"]


def test_a_planted_mode_is_caught():
    setup = '[[setup]]\nfiles = [{ path = "/srv/a", content = "a" }]'
    planted = script_of(setup).replace(b"-m 0644", b"-m 0664")
    assert outcome({"set-up": planted}, "/set-up") != by_cfn_init(setup)


@pytest.mark.parametrize(("system", "program"), [("al2", "yum"), ("ubuntu", "apt-get")])
def test_a_package_is_retried_on_a_held_lock_and_one_that_is_there_is_left(system, program):
    script = script_of('[[setup]]\npackages = ["jq", "absent"]', (system, "custom"))
    assert complaints(script.decode()) == ""
    with Node(system) as node:
        node.write("set-up", script)
        node.write("usr/local/bin/rpm", b'#!/bin/sh\n[ "$2" = jq ]')
        node.stand_in(
            program, then='[[ $* != *install* ]] || [ "$(grep -c install /record/events)" = 3 ]'
        )
        assert node.run("/set-up").returncode == 0
        assert [event.split()[-1] for event in node.events() if "install" in event] == [
            "absent"
        ] * 3


def test_a_generated_unit_runs_with_its_arguments_and_variables():
    setup = f"""[[setup]]
        files = [{{ path = "/opt/agent", mode = "0755", content = '''#!/bin/sh
printf '%s|' "$PWD" "$@" "$A" >/record/seen
sleep 1000
''' }}]
        services = [{{ name = "agent", command = "/opt/agent '100% \\"up\\"' ';x'", cwd = "/opt", env = {{ A = {TEXT} }} }}]"""
    with Node("al2023", export(CELL, more=setup)) as node:
        for _ in range(2):
            assert "kubelet" in node.boot()
            assert node.recorded("seen") == f'/opt|100% "up"|;x|{HAZARDOUS}|'
            (node.record / "seen").unlink()


@pytest.mark.parametrize("cell", LINUX, ids=name)
def test_recipes_in_a_boot(cell):
    fields = {
        "recipes.proxy.url": "http://localhost:9",
        "recipes.proxy.no-proxy": ".example.com",
        "recipes.registry-mirror.mirrors": "docker.io=https://mirror.example.com/v2/hub",
        "recipes.kernel.sysctls": "net.ipv4.ip_local_port_range=2000 60000",
        "recipes.kernel.modules": "ip_vs",
        "recipes.reserved.system": "cpu=100m",
        "recipes.boot-labels.labels": "example.com/sum=echo $((1 + 2))\nos=cat /etc/system",
        "recipes.pre-pull.images": "alpine, 1.dkr.ecr.eu-west-1.amazonaws.com/a:1",
        "commands.post": "cat /proc/sys/net/ipv4/ip_local_port_range >/record/ports\nevent $https_proxy",
    }
    text = user_data(cell, "userdata", fields)
    with Node(cell[0], text) as node:
        node.stand_in("modprobe", "ctr")
        node.write("usr/local/share/eks/containerd-config.toml", b"version = 2\n")
        node.write("etc/systemd/system/containerd.service", b"[Service]\nExecStart=/bin/true\n")
        pull = "ctr -n k8s.io images pull --hosts-dir /etc/containerd/certs.d"
        assert [event for event in node.boot() if event != "bootstrap"] == [
            "modprobe -a ip_vs",
            "kubelet",
            "registered",
            f"{pull} docker.io/library/alpine:latest",
            f"{pull} --user AWS:password 1.dkr.ecr.eu-west-1.amazonaws.com/a:1",
            "http://localhost:9",
        ], (node.disk / "var/log/nodesmith.log").read_text()
        assert node.recorded("ports").split() == ["2000", "60000"]
        hosts = tomllib.loads(
            (node.disk / "etc/containerd/certs.d/docker.io/hosts.toml").read_text()
        )
        assert hosts["host"]["https://mirror.example.com/v2/hub"]["override_path"]
        labels = f"--node-labels=example.com/sum=3,os={cell[0]}"
        if cell[0] == "al2023":
            spec = yaml.safe_load(dict(parts_of(text))[NODECONFIG])["spec"]
            later = yaml.safe_load((node.disk / "etc/eks/nodeadm.d/boot-labels.yaml").read_text())
            flags, config = later["spec"]["kubelet"]["flags"], spec["kubelet"]["config"]
            exempt = [spec["instance"]["environment"]["default"]["NO_PROXY"]]
        else:
            flags, config = node.kubelet()
            exempt = [
                node.recorded(f"{reader}-no-proxy").strip() for reader in ["bootstrap", "kubelet"]
            ]
        assert labels in flags
        assert config["systemReserved"] == {"cpu": "100m"}
        for names in exempt:
            assert {
                "169.254.169.254",
                "172.20.0.0/16",
                ".eks.amazonaws.com",
                ".example.com",
            } <= set(names.split(","))


def test_a_label_that_would_stop_the_kubelet_fails_the_stage():
    with Node(
        "al2", export(("al2", "custom"), fields={"recipes.boot-labels.labels": "a=echo b c"})
    ) as node:
        assert node.boot() == []


def test_boot_labels_on_bottlerocket():
    text = export(
        ("bottlerocket", "managed"), fields={"recipes.boot-labels.labels": "a/b=echo c\nd=true"}
    )
    container = tomllib.loads(text)["settings"]["bootstrap-containers"]["nodesmith"]
    path = ".bottlerocket/bootstrap-containers/current/user-data"
    with Node("bottlerocket") as node:
        node.write(path, base64.b64decode(container["user-data"]))
        node.stand_in("apiclient")
        node.run(f"/{path}")
        assert node.events() == [
            'apiclient set --json {"kubernetes":{"node-labels":{"a/b":"c","d":""}}}'
        ]


def new_authority(folder):
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=ca -keyout"
    return subprocess.run([*request.split(), folder / "key"], capture_output=True, text=True).stdout


def test_the_private_ca_is_trusted(tmp_path):
    pem = new_authority(tmp_path)
    recipe = f"[recipes.private-ca]\ncertificates = '''\n{pem}'''"
    with Node("ubuntu") as node:
        node.write("set-up", script_of(recipe, ("ubuntu", "custom")))
        node.write("ca.pem", pem.encode())
        node.stand_in("systemctl")
        assert node.run("openssl", "verify", "/ca.pem").returncode != 0
        assert node.run("sh", "-c", "/set-up && openssl verify /ca.pem").returncode == 0
    with Node("al2023") as node:
        node.write("set-up", script_of(recipe))
        node.stand_in("systemctl", "update-ca-trust")
        node.run("/set-up")
        assert node.events() == ["update-ca-trust extract", "systemctl try-restart containerd"]
        assert (node.disk / "etc/pki/ca-trust/source/anchors/private-ca-1.crt").read_text() == pem


def test_the_ca_is_trusted_before_the_aws_cli_reads_a_parameter(tmp_path):
    fields = {
        "recipes.private-ca.certificates": new_authority(tmp_path),
        "commands.env.SECRET.ssm": "/nodes/secret",
        "commands.pre": "event $SECRET",
    }
    text = export(("ubuntu", "custom"), fields=fields)
    planted = text.replace("export AWS_CA_BUNDLE", "export OTHER")
    for document, first in [(text, ["open"]), (planted, [])]:
        with Node("ubuntu", document) as node:
            (node.record / "secret").write_text("open")
            (node.record / "inspecting-ca").write_text(fields["recipes.private-ca.certificates"])
            node.write("etc/systemd/system/containerd.service", b"[Service]\nExecStart=/bin/true\n")
            assert node.boot()[:1] == first


def test_the_operator_can_log_in():
    key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 Zoë's key"
    script = script_of(f'[recipes.operator]\nssh-keys = ["{key}"]')
    assert complaints(script.decode()) == ""
    with Node("al2023") as node:
        node.write("set-up", script)
        look = (
            "getent passwd ops | cut -d: -f6,7; stat -c '%U %a' ~ops/.ssh{,/*} /etc/sudoers.d/ops"
        )
        seen = node.run("bash", "-c", f"/set-up >&2; {look}; cat ~ops/.ssh/*", has_users=True)
        assert seen.stdout.splitlines() == [
            "/home/ops:/bin/bash",
            "ops 700",
            "ops 600",
            "root 440",
            key,
        ], seen.stderr
