"""What the client shows on standard error. A table's own text must never steer the terminal."""

import re
from collections.abc import Iterable, Mapping

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def printable(text: str, keep: str = "") -> str:
    """Spell out control characters, and those that reorder text, except any in `keep`."""
    return _CONTROLS.sub(lambda own: own[0] if own[0] in keep else ascii(own[0])[1:-1], text)


def say(line: str = "", style: str | None = None) -> None:
    console.print(printable(line), style=style, soft_wrap=not console.is_terminal)


def warn(warnings: Iterable[Mapping[str, str]]) -> None:
    for warning in warnings:
        say(f"Warning: {warning['message']}", style="yellow")


def progress_bar() -> Progress:
    return Progress(
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
    )
