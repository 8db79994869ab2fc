"""The wizard loads a cluster through the real aws CLI, from moto."""

import os
import socket
import tomllib

from product import JUDGES, need
from tmux import Tmux

AWS = JUDGES / "aws/bin"


def terminal(folder, url):
    need(str(AWS / "aws"))
    path = f"{os.environ['PATH']}:{AWS}"
    return Tmux(folder, os.environ | {"PATH": path, "AWS_ENDPOINT_URL": url})


def ask_for(tmux, name):
    """Types a cluster's name in place of picking it."""
    tmux("send-keys", "C", "Type", "Enter", "C-u", name, "Enter")


def test_the_cluster_reaches_the_saved_preset(cloud, tmp_path):
    tmux = terminal(tmp_path, cloud.url)
    with tmux.wizard():
        tmux("send-keys", "C")
        tmux.see("1 cluster in your default region")
        tmux("send-keys", "Enter")
        tmux.see("values from aws")
        tmux("send-keys", "s", "C-u", "loaded", "Enter")
        tmux.see("Saved")
    saved = tomllib.loads((tmp_path / "presets/loaded.toml").read_text())["cluster"]
    assert saved["endpoint"] == cloud.cluster["endpoint"]
    assert saved["certificate-authority"] == cloud.cluster["certificateAuthority"]["data"]
    assert (saved["kubernetes"], saved["service-cidr"]) == ("1.32", "10.77.0.0/16")


def test_a_planted_wrong_name_shows_what_aws_said(cloud, tmp_path):
    tmux = terminal(tmp_path, cloud.url)
    with tmux.wizard():
        ask_for(tmux, "staging")
        tmux.see("ResourceNotFoundException")


def test_the_wizard_goes_on_while_aws_waits(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        tmux = terminal(tmp_path, f"http://127.0.0.1:{silent.getsockname()[1]}")
        with tmux.wizard():
            ask_for(tmux, "prod")
            with silent.accept()[0] as request:
                tmux("send-keys", "5", "echo still typing")
                tmux.see("echo still typing")
                tmux("send-keys", "C-q")
                tmux.see("ended")
                # The CLI has gone with the wizard, so its request ends.
                request.settimeout(30)
                assert request.makefile().read().startswith("GET /clusters/prod")
