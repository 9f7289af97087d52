"""What a command shows on standard error. A table's own text must never steer the terminal."""

import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str, keep: str = "") -> str:
    """Spell out control characters, and those that reorder text, except any in `keep`."""
    return _CONTROLS.sub(lambda char: char[0] if char[0] in keep else ascii(char[0])[1:-1], text)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return a table's lines, with each column as wide as its widest cell."""
    from rich.cells import cell_len, set_cell_size

    shown = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*shown, strict=True)]
    return ["  ".join(map(set_cell_size, row, widths)).rstrip() for row in shown]


def say(line: str = "", style: str | None = None) -> None:
    console = _console()
    console.print(printable(line), style=style, soft_wrap=not console.is_terminal)


@cache
def _console() -> "Console":
    from rich.console import Console

    return Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
