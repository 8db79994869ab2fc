"""The wizard on a real terminal."""

import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from product import BINARY, need


class Tmux:
    def __init__(
        self, folder: Path, environment: Mapping[str, str], clipboard: str = "off"
    ) -> None:
        need("tmux")
        (folder / "conf").write_text(f"set -g set-clipboard {clipboard}\n")
        self.command = ["tmux", "-u", "-S", folder / "socket", "-f", folder / "conf"]
        self.environment = {**environment, "NODESMITH_HOME": str(folder)}

    def __call__(self, *arguments: str) -> bytes:
        command = [*self.command, *arguments]
        return subprocess.run(command, env=self.environment, capture_output=True).stdout

    def see(self, text: str) -> None:
        deadline = time.monotonic() + 60
        while text not in (screen := self("capture-pane", "-p").decode()):
            assert time.monotonic() < deadline, screen
            time.sleep(0.05)

    @contextmanager
    def wizard(self) -> Iterator[None]:
        """Opens a built-in preset. The terminal says `ended` after it, and closes at the end."""
        self("new-session", "-d", "-x140", "-y40", f"{BINARY} edit al2023-managed; echo ended; cat")
        try:
            self.see("Preview")
            yield
        finally:
            self("kill-server")
