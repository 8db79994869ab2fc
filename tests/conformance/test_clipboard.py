"""A copy can be pasted exactly, after nodesmith has exited."""

import os
import subprocess

import pytest
from product import BINARY, PRESET, need
from tmux import Tmux

EXPORT = [BINARY, "export", PRESET, "--to=eksctl", "--set=description=Café ✓"]


@pytest.fixture
def display():
    need("Xvfb", "xclip")
    server = subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-noreset"], stdout=subprocess.PIPE, text=True
    )
    yield os.environ | {"DISPLAY": f":{server.stdout.readline().strip()}"}
    server.terminate()
    server.wait()


def copy_in_the_wizard(tmux, claim):
    """Returns tmux's own buffer, once the wizard has exited and the terminal has closed."""
    with tmux.wizard():
        # Raw user data is two targets before the first, and needs no answers.
        tmux("send-keys", "T", "T", "y")
        tmux.see(claim)
        tmux("send-keys", "q")
        tmux.see("ended")
        return tmux("show-buffer")


def paste(environment):
    command = ["xclip", "-o", "-selection", "clipboard"]
    return subprocess.run(command, env=environment, capture_output=True, timeout=30).stdout


def exported():
    command = [BINARY, "export", "al2023-managed", "--set=commands.console=line"]
    return subprocess.check_output(command, stderr=subprocess.DEVNULL)


def test_the_command_line_on_a_desktop(display):
    result = subprocess.run([*EXPORT, "--copy"], env=display, capture_output=True, timeout=30)
    assert b"Copied" in result.stderr
    assert paste(display) == subprocess.check_output(EXPORT)


def test_the_wizard_on_a_desktop(display, tmp_path):
    copy_in_the_wizard(Tmux(tmp_path, display, "off"), "Copied the userdata export")
    assert paste(display) == exported()


def test_the_wizard_through_the_terminal(tmp_path):
    assert copy_in_the_wizard(Tmux(tmp_path, os.environ, "on"), "cannot confirm") == exported()


def test_a_planted_deaf_terminal_gets_nothing_and_no_copy_is_claimed(tmp_path):
    assert copy_in_the_wizard(Tmux(tmp_path, os.environ, "external"), "cannot confirm") == b""
