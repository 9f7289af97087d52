"""`lowfold explain`."""

import json
import sys
from collections.abc import Iterator
from typing import Annotated, Any

import typer
from typer import Option

from app.cli.options import LOCAL_URL, File, Read, Url, query
from app.cli.terminal import aligned, printable, say
from app.cli.use import Keep, ModelArgument, Output, Raw, output_format
from lowfold.spelling import rounded_text

TERMINAL_TOP = 10
BAR_WIDTH = 20
_SUMMED = ("base", "value", "contributions", "rest")


def explain(
    model: ModelArgument,
    file: File,
    output: Output = None,
    keep: Keep = None,
    row: Annotated[int | None, Option(min=1, help="Only this row, counted from 1.")] = None,
    top: Annotated[
        int | None,
        Option(min=1, help=f"The contributions to give: 30, or on a terminal {TERMINAL_TOP}."),
    ] = None,
    label: Annotated[str | None, Option(help="A classifier's label, or a policy's action.")] = None,
    baseline: Annotated[str | None, Option(help="The action that a gain is over.")] = None,
    target: Annotated[str | None, Option(help="One of several targets.")] = None,
    read: Read = None,
    as_json: Annotated[bool, Option("--json", help="Give the service's whole answer.")] = False,
    raw: Raw = False,
    url: Url = LOCAL_URL,
) -> None:
    """Give each column's contribution to each row's prediction.

    A terminal gets a chart for each row, and a pipe gets CSV.
    """
    from app.cli.output import hand_on, scratch_file
    from app.cli.session import connected

    charts = not (output or as_json) and sys.stdout.isatty()
    with scratch_file(output_format(output, as_json or charts)) as path, connected(url) as client:
        client.model(model).download_explanations(
            file,
            path,
            keep=keep or [],
            row=row,
            top=top or (TERMINAL_TOP if charts else None),
            label=label,
            baseline=baseline,
            target=target,
            raw=raw,
            read=query(read),
        )
        if charts:
            for line in chart_lines(json.loads(path.read_bytes()), row or 1):
                typer.echo(printable(line))
        else:
            hand_on(path, output)
    if output:
        say(f"Wrote {output}")


def chart_lines(answer: dict[str, Any], first_row: int) -> Iterator[str]:
    for row, explanation in enumerate(answer["explanations"], first_row):
        about = [f"{name} {cell}" for name, cell in explanation.items() if name not in _SUMMED]
        parts = [explanation[name] for name in _SUMMED]
        for target in parts[0] if isinstance(parts[0], dict) else [None]:
            yield ", ".join([f"Row {row:,}", *about, *([f"target {target}"] if target else [])])
            base, value, contributions, rest = (
                parts if target is None else (p[target] for p in parts)
            )
            yield from _chart(base, value, contributions, rest, answer.get("cells", {}))
            yield ""


def _chart(
    base: float, value: float, contributions: dict[str, float], rest: float, cells: dict[str, Any]
) -> Iterator[str]:
    steps = [(_with_cell(name, cells), step) for name, step in contributions.items()]
    steps += [("the other columns", rest)] if rest else []
    largest = max((abs(step) for _, step in steps), default=0) or 1
    rows = [["an average row", rounded_text(base, 6), ""]]
    for name, step in steps:
        sign, length = "-" if step < 0 else "+", round(BAR_WIDTH * abs(step) / largest)
        rows.append([name, sign + rounded_text(abs(step), 4), sign * length])
    rows.append(["this row", rounded_text(value, 6), ""])
    return (f"  {line}" for line in aligned(rows))


def _with_cell(name: str, cells: dict[str, Any]) -> str:
    if name not in cells:
        return name
    cell = cells[name]
    text = "empty" if cell is None else f"{cell:.6g}" if isinstance(cell, float) else str(cell)
    return f"{name} = {text if len(text) <= 30 else text[:29] + '…'}"
