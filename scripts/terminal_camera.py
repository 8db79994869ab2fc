"""Runs nodesmith under tmux, and draws what its screen shows as a picture."""

import os
import re
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]

FONT_SIZE = 15
CELL_WIDTH, CELL_HEIGHT = 9, 18
MARGIN = 10
FONT_SUFFIXES = {
    (False, False): "",
    (True, False): "-Bold",
    (False, True): "-Oblique",
    (True, True): "-BoldOblique",
}

# These stand in for the terminal's own colours, which the default theme uses.
ANSI_COLOURS: list[Colour] = [
    (0, 0, 0),
    (224, 92, 92),
    (80, 178, 98),
    (204, 160, 54),
    (84, 136, 230),
    (186, 110, 214),
    (48, 170, 190),
    (220, 220, 220),
]
FOREGROUND: Colour = (213, 217, 226)
BACKGROUND: Colour = (22, 25, 31)

# Each code of the escape sequence SGR switches these attributes.
ATTRIBUTES_BY_CODE = {
    1: {"bold": True},
    2: {"dim": True},
    3: {"italic": True},
    4: {"underline": True},
    7: {"reverse": True},
    22: {"bold": False, "dim": False},
    23: {"italic": False},
    24: {"underline": False},
    27: {"reverse": False},
    39: {"foreground": FOREGROUND},
    49: {"background": BACKGROUND},
}


@dataclass(frozen=True)
class Pen:
    foreground: Colour = FOREGROUND
    background: Colour = BACKGROUND
    bold: bool = False
    dim: bool = False
    italic: bool = False
    underline: bool = False
    reverse: bool = False

    def after(self, parameters: str) -> "Pen":
        """Returns the pen as the parameters of one SGR sequence leave it."""
        pen = self
        codes = iter(int(code or 0) for code in parameters.split(";"))
        for code in codes:
            if code == 0:
                pen = Pen()
            elif code in ATTRIBUTES_BY_CODE:
                pen = replace(pen, **ATTRIBUTES_BY_CODE[code])
            elif 30 <= code <= 38:
                pen = replace(pen, foreground=colour_of(code - 30, codes))
            elif 40 <= code <= 48:
                pen = replace(pen, background=colour_of(code - 40, codes))
        return pen

    def ink_and_paper(self) -> tuple[Colour, Colour]:
        ink, paper = self.foreground, self.background
        if self.dim:
            red, green, blue = (
                (3 * own + 2 * behind) // 5 for own, behind in zip(ink, paper, strict=True)
            )
            ink = (red, green, blue)
        return (paper, ink) if self.reverse else (ink, paper)


def colour_of(number: int, codes: Iterator[int]) -> Colour:
    """Returns one of the eight colours, or for the number 8 the colour in the next `codes`."""
    if number < 8:
        return ANSI_COLOURS[number]
    if next(codes) == 2:
        return (next(codes), next(codes), next(codes))
    return ANSI_COLOURS[next(codes) % 8]


@cache
def font_for(bold: bool, italic: bool) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(f"DejaVuSansMono{FONT_SUFFIXES[bold, italic]}.ttf", FONT_SIZE)


def cells_of(screen: str) -> Iterator[tuple[int, int, str, Pen]]:
    """Yields the column, the row, the character and the pen of each cell of a captured screen."""
    pen = Pen()
    for row, line in enumerate(screen.splitlines()):
        column = 0
        for parameters, character in re.findall(r"\x1b\[([\d;]*)m|(.)", line):
            if character:
                yield column, row, character, pen
                column += 1
            else:
                pen = pen.after(parameters)


class Terminal:
    """One run of a command, in a tmux server of its own."""

    def __init__(self, command: list[str], folder: Path, home: Path, size: tuple[int, int]) -> None:
        self.columns, self.rows = size
        self.socket = home / "tmux.socket"
        self.environment = {**os.environ, "NODESMITH_HOME": str(home), "LANG": "C.UTF-8"}
        self.environment.pop("NO_COLOR", None)
        self.tmux(
            "new-session", "-d", f"-x{self.columns}", f"-y{self.rows}", "-c", str(folder), *command
        )

    def tmux(self, *arguments: str) -> str:
        command = ["tmux", "-u", "-f", os.devnull, "-S", str(self.socket), *arguments]
        return subprocess.run(
            command, env=self.environment, capture_output=True, text=True, check=True
        ).stdout

    def close(self) -> None:
        self.tmux("kill-server")

    def press(self, key: str) -> None:
        self.tmux("send-keys", key)
        # A key right after Esc would be read as Alt with that key, and one after Tab as a paste.
        time.sleep(0.08 if key == "Escape" else 0.03)

    def type(self, text: str) -> None:
        self.tmux("send-keys", "-l", "--", text)
        time.sleep(0.03)

    def paste(self, text: str) -> None:
        self.tmux("set-buffer", "--", text)
        self.tmux("paste-buffer", "-p")

    def text(self) -> str:
        return self.tmux("capture-pane", "-p")

    def wait_for(self, words: str) -> None:
        deadline = time.monotonic() + 10
        while words not in self.text():
            if time.monotonic() > deadline:
                raise TimeoutError(f"the screen never showed {words!r}:\n{self.text()}")
            time.sleep(0.05)

    def picture(self) -> Image.Image:
        cells = list(cells_of(self.tmux("capture-pane", "-p", "-e", "-N")))
        size = (self.columns * CELL_WIDTH + 2 * MARGIN, self.rows * CELL_HEIGHT + 2 * MARGIN)
        # The last cell has nothing in it, and so shows the theme's background.
        image = Image.new("RGB", size, cells[-1][3].background)
        canvas = ImageDraw.Draw(image)

        for column, row, _, pen in cells:
            left, top = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT
            corner = (left + CELL_WIDTH - 1, top + CELL_HEIGHT - 1)
            canvas.rectangle([(left, top), corner], fill=pen.ink_and_paper()[1])

        for column, row, character, pen in cells:
            left, top = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT
            ink = pen.ink_and_paper()[0]
            # Only the upright font has all the symbols and the lines of the boxes.
            is_a_letter = character.isascii()
            font = font_for(pen.bold and is_a_letter, pen.italic and is_a_letter)
            canvas.text((left, top), character, fill=ink, font=font)
            if pen.underline:
                bottom = top + CELL_HEIGHT - 2
                canvas.line([(left, bottom), (left + CELL_WIDTH, bottom)], fill=ink)
        return image
