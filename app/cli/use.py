"""The commands that use a stored model."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

from app.cli.options import (
    LOCAL_URL,
    File,
    Read,
    Url,
    in_a_folder,
    json_or_text,
    pairs,
    query,
)
from app.cli.terminal import say

if TYPE_CHECKING:
    from lowfold.client import RemoteModel

SUFFIXES = (".csv", ".parquet", ".json")

ModelArgument = Annotated[str, Argument(help="A model's id, or an alias.")]
Output = Annotated[
    Path | None,
    Option(
        "--output", "-o", dir_okay=False, callback=in_a_folder, help="A .csv, .parquet or .json."
    ),
]
Keep = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Copy it to the output. Repeatable.")
]
AsJson = Annotated[bool, Option("--json", help="Print the rows as JSON.")]
Raw = Annotated[
    bool, Option("--raw", help="In CSV, put no apostrophe before text that looks like a formula.")
]


def predict(
    model: ModelArgument,
    file: File,
    output: Output = None,
    keep: Keep = None,
    threshold: Annotated[
        float | None,
        Option(min=0, max=1, help="Of two labels, give the positive one from this probability up."),
    ] = None,
    read: Read = None,
    as_json: AsJson = False,
    raw: Raw = False,
    url: Url = LOCAL_URL,
) -> None:
    """Predict each row of a table of any length, and print the answers as CSV."""
    with _saving(url, model, output, as_json) as (remote, path):
        remote.download_predictions(
            file, path, keep=keep or [], threshold=threshold, raw=raw, read=query(read)
        )


def sample(
    model: ModelArgument,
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
    wanted = conditions(where)
    with _saving(url, model, output, as_json) as (remote, path):
        remote.download_sample(rows, path, seed=seed, where=wanted, raw=raw)


def export(
    model: ModelArgument,
    output: Annotated[
        Path, Option("--output", "-o", dir_okay=False, callback=in_a_folder, help="The file.")
    ] = Path("model.onnx"),
    include_training_rows: Annotated[
        bool,
        Option(
            "--include-training-rows",
            help="Save it even if it holds rows that it learnt from. Needs a full key.",
        ),
    ] = False,
    url: Url = LOCAL_URL,
) -> None:
    """Save a model as an ONNX graph."""
    from app.cli.session import connected

    with connected(url) as client:
        client.model(model).download_onnx(output, include_training_rows)
    say(f"Wrote {output}")


def conditions(entries: list[str] | None) -> dict[str, Any]:
    """Read `--where`. Values given for one column are alternatives."""
    by_column: dict[str, Any] = {}
    for column, text in pairs(entries):
        condition = json_or_text(text)
        if condition == text and ".." in text:
            ends = zip(("min", "max"), text.split("..", 1), strict=True)
            condition = {end: json_or_text(value) for end, value in ends if value}
        elif not isinstance(condition, list | dict):
            condition = [condition]
        if column in by_column:
            if dict in (type(by_column[column]), type(condition)):
                raise BadParameter(f"Give {column!r} one range, or values.", param_hint="--where")
            condition = by_column[column] + condition
        by_column[column] = condition
    return by_column


@contextmanager
def _saving(
    url: str, model: str, output: Path | None, as_json: bool
) -> Iterator[tuple["RemoteModel", Path]]:
    """Yield the model, and the path to which it should save a table."""
    from app.cli.output import table_path
    from app.cli.session import connected

    with table_path(output, output_format(output, as_json)) as path, connected(url) as client:
        yield client.model(model), path
    if output:
        say(f"Wrote {output}")


def output_format(output: Path | None, as_json: bool) -> str:
    suffix = output.suffix.lower() if output else ""
    allowed = (".json",) if as_json else SUFFIXES
    if suffix and suffix not in allowed:
        raise BadParameter(f"End its name with {' or '.join(allowed)}.", param_hint="--output")
    return suffix or allowed[0]
