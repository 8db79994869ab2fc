#!/usr/bin/env python3
"""Record docs/demo.gif, and the pictures in docs/pictures.

    cargo build --release && scripts/pictures.py

It needs tmux, Pillow and the font DejaVu Sans Mono. The repository in the pictures is made from
the examples, in a temporary folder.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from terminal_camera import Terminal

PROJECT = Path(__file__).resolve().parent.parent
SIZE = (120, 35)
THEME = "catppuccin"

# The wizard checks a script once the typing has paused for half a second.
PAUSE_FOR_FINDINGS = 0.7
MILLISECONDS_PER_KEY = 220
MILLISECONDS_PER_SYLLABLE = 90
LETTERS_PER_SYLLABLE = 3


@contextmanager
def started(binary: Path) -> Iterator[Terminal]:
    """Starts nodesmith in a fleet that has one change to sync, and some groups still on AL2."""
    with tempfile.TemporaryDirectory() as temporary:
        home, folder = Path(temporary), Path(temporary) / "infra"
        shutil.copytree(
            PROJECT / "examples/fleet", folder, ignore=shutil.ignore_patterns("dev", "staging")
        )
        shutil.copytree(PROJECT / "examples/still-on-al2", folder / "legacy")
        (folder / ".git").mkdir()
        subprocess.run([binary, "sync"], cwd=folder, capture_output=True, check=True)

        role = folder / "roles/gpu.toml"
        role.write_text(role.read_text().replace("/srv/models", "/srv/models /srv/cache"))

        terminal = Terminal([str(binary), "--theme", THEME], folder, home, SIZE)
        try:
            terminal.wait_for("out of date")
            yield terminal
        finally:
            terminal.close()


class Film:
    """Takes a frame after each key, and gives each frame its time on screen."""

    def __init__(self, terminal: Terminal) -> None:
        self.terminal = terminal
        self.frames: list[Image.Image] = []
        self.durations: list[int] = []

    def take_frame(self, milliseconds: int) -> None:
        self.frames.append(self.terminal.picture())
        self.durations.append(milliseconds)

    def press(self, keys: str) -> None:
        for key in keys.split():
            self.terminal.press(key)
            self.take_frame(MILLISECONDS_PER_KEY)

    def type(self, text: str) -> None:
        for start in range(0, len(text), LETTERS_PER_SYLLABLE):
            self.terminal.type(text[start : start + LETTERS_PER_SYLLABLE])
            self.take_frame(MILLISECONDS_PER_SYLLABLE)

    def linger_on(self, words: str, seconds: float) -> None:
        time.sleep(PAUSE_FOR_FINDINGS)
        self.terminal.wait_for(words)
        self.take_frame(int(seconds * 1000))

    def save(self, path: Path) -> None:
        # With one palette for all the frames, the file holds only what changes between them.
        width, height = self.frames[0].size
        samples = self.frames[::6]
        sheet = Image.new("RGB", (width, height * len(samples)))
        for index, frame in enumerate(samples):
            sheet.paste(frame, (0, index * height))
        palette = sheet.quantize(255, Image.Quantize.MAXCOVERAGE)

        first, *others = (
            frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in self.frames
        )
        first.save(path, save_all=True, append_images=others, duration=self.durations, loop=0)
        print(f"{path.name} lasts {sum(self.durations) / 1000:.0f} seconds")


def film_a_new_group(film: Film, pictures: Path) -> None:
    film.linger_on("New node group", 2)
    film.press("Enter Down Enter Enter Enter")
    film.type("prod")
    film.press("Enter")
    film.type("1.33")
    film.press("Enter")
    film.type("training")
    film.press("Enter")
    film.type("g5.xlarge")
    film.press("Enter Space Enter Space")
    film.linger_on("RAID0", 1.5)

    film.press("5")
    film.type("mkdir -p /srv/models")
    film.press("Enter")
    film.type("reboot")
    film.linger_on("✗", 2.2)
    film.press("C-w BSpace Tab")
    film.type("ctr -n k8s.io images pull public.ecr.aws/docker/library/alpine:3")
    film.linger_on("Ready to export", 2)
    film.frames[-1].save(pictures / "commands.png", optimize=True)

    film.press("C-s")
    film.type("prod/training.toml")
    film.press("Enter Escape Escape")
    film.linger_on("prod/training.toml", 1.5)


def film_a_migration(film: Film, pictures: Path) -> None:
    film.press("t Enter")
    film.linger_on("AL2 ended", 2.2)
    film.press("a m")
    film.linger_on("off Amazon Linux 2", 0.8)
    film.press("Enter")
    film.linger_on("Before you move", 3.5)
    film.frames[-1].save(pictures / "write.png", optimize=True)
    film.press("w")
    film.linger_on("no new error", 2.5)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "binary", nargs="?", type=Path, default=PROJECT / "target/release/nodesmith"
    )
    binary = parser.parse_args().binary.resolve()
    pictures = PROJECT / "docs/pictures"
    pictures.mkdir(exist_ok=True)

    with started(binary) as terminal:
        for _ in range(5):
            terminal.press("Down")
        terminal.wait_for("dropped-input")
        terminal.picture().save(pictures / "home.png", optimize=True)

    with started(binary) as terminal:
        film = Film(terminal)
        film_a_new_group(film, pictures)
        film_a_migration(film, pictures)
    film.save(PROJECT / "docs/demo.gif")


if __name__ == "__main__":
    main()
