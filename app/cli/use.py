"""The commands that use a stored model."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from app.cli.options import (
    LOCAL_URL,
    File,
    Read,
    Url,
    connect,
    in_a_folder,
    json_or_text,
    pairs,
    query,
)
from app.client import predicting
from app.client.api import model_route
from app.client.saving import FORMATS, saving, saving_table
from app.client.terminal import say

Model = Annotated[str, Argument(help="A model's id, or an alias.")]
Output = Annotated[
    Path | None,
    Option(
        "--output", "-o", dir_okay=False, callback=in_a_folder, help="A .csv, .parquet or .json."
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print the rows as JSON.")]
Raw = Annotated[
    bool, Option("--raw", help="In CSV, put no apostrophe before text that looks like a formula.")
]


def predict(
    model: Model,
    file: File,
    output: Output = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Copy it to the output. Repeatable.")
    ] = None,
    read: Read = None,
    as_json: AsJson = False,
    raw: Raw = False,
    url: Url = LOCAL_URL,
) -> None:
    """Predict each row of a table of any length, and print the answers as CSV."""
    with saving_table(output, _format(output, as_json), raw) as table:
        predicting.predict(connect(url), model, file, table, keep or [], query(read))


def sample(
    model: Model,
    rows: Annotated[int, Option("--rows", "-n", min=1, help="How many.")] = 10,
    seed: Annotated[int | None, Option(help="The same seed gives the same rows.")] = None,
    where: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN=VALUE", help="A condition: `plan=gold`, `age=30..40` or `age=30..`."
        ),
    ] = None,
    output: Output = None,
    as_json: AsJson = False,
    raw: Raw = False,
    url: Url = LOCAL_URL,
) -> None:
    """Generate rows from a distribution model, and print them as CSV."""
    asked = {"n_rows": rows, "seed": seed, "where": conditions(where)}
    with saving_table(output, _format(output, as_json), raw) as table:
        table.fill(connect(url), "POST", model_route(model, "sample"), json=asked)


def export(
    model: Model,
    output: Annotated[
        Path, Option("--output", "-o", dir_okay=False, callback=in_a_folder, help="The file.")
    ] = Path("model.onnx"),
    url: Url = LOCAL_URL,
) -> None:
    """Save a model as an ONNX graph."""
    with saving(output) as sink:
        connect(url).download(sink, "GET", model_route(model, "onnx"))
    say(f"Wrote {output}")


def conditions(entries: list[str] | None) -> dict[str, Any]:
    """Read `--where`. Values given for one column are alternatives."""
    found: dict[str, Any] = {}
    for column, text in pairs(entries):
        condition = json_or_text(text)
        if condition == text and ".." in text:
            ends = zip(("min", "max"), text.split("..", 1), strict=True)
            condition = {end: json_or_text(value) for end, value in ends if value}
        elif not isinstance(condition, list | dict):
            condition = [condition]
        if column in found:
            if dict in (type(found[column]), type(condition)):
                raise BadParameter(f"Give {column!r} one range, or values.", param_hint="--where")
            condition = found[column] + condition
        found[column] = condition
    return found


def _format(output: Path | None, as_json: bool) -> str:
    suffix = output.suffix.lower() if output else ""
    allowed = [".json"] if as_json else list(FORMATS)
    if suffix and suffix not in allowed:
        raise BadParameter(f"End its name with {' or '.join(allowed)}.", param_hint="--output")
    return suffix or allowed[0]
