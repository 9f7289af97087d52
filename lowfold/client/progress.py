"""A progress bar for a terminal or a notebook."""

import html
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

ShowProgress = Callable[[float, str], None]
"""Takes the share that is done, and the stage."""

_NOTHING = {"text/html": ""}


@contextmanager
def progress_bar() -> Iterator[ShowProgress | None]:
    """Yield None where nobody would see a bar. It is wiped at the end."""
    console = Console(stderr=True)
    if console.is_jupyter or console.is_terminal:
        with _in_notebook() if console.is_jupyter else _on_terminal(console) as show:
            yield show
    else:
        yield None


@contextmanager
def _on_terminal(console: Console) -> Iterator[ShowProgress]:
    text = TextColumn("{task.description}", markup=False)
    columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), text)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=1)

        def show(share: float, stage: str) -> None:
            bar.update(task, completed=share, description="".join(filter(str.isprintable, stage)))

        yield show


@contextmanager
def _in_notebook() -> Iterator[ShowProgress]:
    # Rich's own bar would need ipywidgets, which many notebooks lack.
    handle = import_module("IPython.display").display(_NOTHING, raw=True, display_id=True)

    def show(share: float, stage: str) -> None:
        bar = f'<progress value="{share:.3f}"></progress> {share:.0%} {html.escape(stage)}'
        handle.update({"text/html": bar}, raw=True)

    try:
        yield show
    finally:
        handle.update(_NOTHING, raw=True)
