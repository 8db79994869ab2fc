"""A copy can be pasted exactly, after nodesmith has exited."""

import os
import subprocess
import time

import pytest
from product import BINARY, PRESET, need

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


class Tmux:
    def __init__(self, folder, clipboard, environment):
        need("tmux")
        (folder / "conf").write_text(f"set -g set-clipboard {clipboard}\n")
        self.command = ["tmux", "-u", "-S", folder / "socket", "-f", folder / "conf"]
        self.environment = environment | {"NODESMITH_HOME": str(folder)}

    def __call__(self, *arguments):
        command = [*self.command, *arguments]
        return subprocess.run(command, env=self.environment, capture_output=True).stdout

    def see(self, text):
        deadline = time.monotonic() + 30
        while text not in (screen := self("capture-pane", "-p").decode()):
            assert time.monotonic() < deadline, screen
            time.sleep(0.05)

    def copy_in_the_wizard(self, claim):
        """Returns tmux's own buffer, once the wizard has exited and the terminal has closed."""
        self("new-session", "-d", "-x120", "-y30", f"{BINARY} edit al2023-managed; echo ended; cat")
        try:
            self.see("Preview")
            self("send-keys", "y")
            self.see(claim)
            self("send-keys", "q")
            self.see("ended")
            return self("show-buffer")
        finally:
            self("kill-server")


def paste(environment):
    command = ["xclip", "-o", "-selection", "clipboard"]
    return subprocess.run(command, env=environment, capture_output=True, timeout=30).stdout


def exported():
    return subprocess.check_output([BINARY, "export", "al2023-managed"], stderr=subprocess.DEVNULL)


def test_the_command_line_on_a_desktop(display):
    result = subprocess.run([*EXPORT, "--copy"], env=display, capture_output=True, timeout=30)
    assert b"Copied" in result.stderr
    assert paste(display) == subprocess.check_output(EXPORT)


def test_the_wizard_on_a_desktop(display, tmp_path):
    Tmux(tmp_path, "off", display).copy_in_the_wizard("Copied the userdata export")
    assert paste(display) == exported()


def test_the_wizard_through_the_terminal(tmp_path):
    assert Tmux(tmp_path, "on", os.environ).copy_in_the_wizard("cannot confirm") == exported()


def test_a_planted_deaf_terminal_gets_nothing_and_no_copy_is_claimed(tmp_path):
    assert Tmux(tmp_path, "external", os.environ).copy_in_the_wizard("cannot confirm") == b""
