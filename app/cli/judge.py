"""The commands that ask whether a model is still right."""

import json
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import typer
from typer import Option

from app.cli.options import LOCAL_URL, File, Read, Url, query
from app.cli.terminal import aligned, printable
from app.cli.use import ModelArgument
from lowfold.spelling import rounded_text

DRIFTED = 7
"""The exit code for drift, which no fault has."""
MOST_SHIFTS = 20
DIGITS = 4

AsJson = Annotated[bool, Option("--json", help="Print the service's whole answer.")]


def evaluate(
    model: ModelArgument,
    file: File,
    against: Annotated[
        str | None, Option(metavar="MODEL", help="Say which is better: MODEL or this other one.")
    ] = None,
    read: Read = None,
    as_json: AsJson = False,
    url: Url = LOCAL_URL,
) -> None:
    """Measure a model's error on labelled rows that it did not learn from."""
    from app.cli.session import connected

    with connected(url) as client:
        evaluation = client.model(model).evaluate(file, against=against, read=query(read))
        _print(evaluation, _evaluation_lines(evaluation), as_json)


def drift(
    model: ModelArgument,
    file: File,
    fail_on_drift: Annotated[
        bool, Option("--fail-on-drift", help=f"Exit with {DRIFTED} if the rows have drifted.")
    ] = False,
    read: Read = None,
    as_json: AsJson = False,
    url: Url = LOCAL_URL,
) -> None:
    """Compare a table's rows with those that a model learnt from."""
    from app.cli.session import connected

    with connected(url) as client:
        report = client.model(model).drift(file, read=query(read))
        _print(report, _drift_lines(report), as_json)
    if fail_on_drift and report["drifted"]:
        raise typer.Exit(DRIFTED)


def _print(answer: dict[str, Any], lines: Iterable[str], as_json: bool) -> None:
    typer.echo(json.dumps(answer, indent=2) if as_json else "\n".join(map(printable, lines)))


def _evaluation_lines(evaluation: dict[str, Any]) -> Iterator[str]:
    sides, rows = [evaluation["metrics"]], []
    if "against" in evaluation:
        yield from (evaluation["summary"], "")
        sides += [evaluation["against"]["metrics"], evaluation["difference"]]
        rows.append(["", "this model", "the other", "difference"])
    rows += [
        [name, *(_interval(side[name]) for side in sides)] for name, v in sides[0].items() if v
    ]
    for name in ("coverage", "within_epsilon", "max_error"):
        if (value := evaluation.get(name)) is not None:
            text = _interval(value) if isinstance(value, dict) else rounded_text(value, DIGITS)
            rows.append([name, text, *[""] * (len(sides) - 1)])
    yield from aligned(rows)
    counts = f"Rows judged: {evaluation['n_rows']:,}."
    if n_seen := evaluation["n_seen_in_training"]:
        counts += f" Rows seen in training: {n_seen:,}."
    yield from ("", counts)


def _interval(interval: dict[str, Any] | None) -> str:
    if interval is None or interval["estimate"] is None:
        return "unknown"
    figures = [interval[part] for part in ("estimate", "lower", "upper")]
    if None in figures:
        return rounded_text(figures[0], DIGITS)
    return "{} ({} to {})".format(*(rounded_text(figure, DIGITS) for figure in figures))


def _drift_lines(report: dict[str, Any]) -> Iterator[str]:
    yield report["summary"]
    for heading, part in (("column", "columns"), ("prediction", "predictions")):
        if shifts := [shift for shift in report[part] if shift["drifted"]]:
            rows = [[s["name"], f"{s['distance']:.2f}", s["change"]] for s in shifts[:MOST_SHIFTS]]
            yield from ("", *aligned([[heading, "distance", "change"], *rows]))
        if len(shifts) > MOST_SHIFTS:
            yield f"and {len(shifts) - MOST_SHIFTS:,} more, which --json lists"
    if report["lacks"]:
        yield from ("", *report["lacks"])
