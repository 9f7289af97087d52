"""Where a table goes: a file, or standard output."""

import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO

from app.cli.terminal import printable
from lowfold.atomic import replacing


@contextmanager
def table_path(output: Path | None, suffix: str) -> Iterator[Path]:
    """Yield where the client should save a table, and hand it on once it is whole."""
    if output and suffix != ".json":
        yield output
        return
    # JSON is made from Parquet, so that it has one shape at any length.
    with scratch_file(".parquet" if suffix == ".json" else ".csv") as table:
        yield table
        if suffix == ".json":
            parquet, table = table, output or table.with_suffix(".json")
            with parquet.open("rb") as rows, replacing(table) as file:
                file.writelines(piece.encode() for piece in _json_array(rows))
        if output is None:
            _print(table)


@contextmanager
def scratch_file(suffix: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="lowfold-") as folder:
        yield Path(folder, f"table{suffix}")


def hand_on(path: Path, output: Path | None) -> None:
    """Print a whole answer, or replace the output with it."""
    if output is None:
        _print(path)
        return
    with path.open("rb") as answer, replacing(output) as file:
        shutil.copyfileobj(answer, file)


def _print(path: Path) -> None:
    if sys.stdout.isatty():
        with path.open(encoding="utf-8-sig") as lines:
            sys.stdout.writelines(printable(line, keep="\n") for line in lines)
    else:
        with path.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)


def _json_array(parquet: IO[bytes]) -> Iterator[str]:
    import pyarrow.parquet

    yield "["
    batches = pyarrow.parquet.ParquetFile(parquet).iter_batches(1024)
    for i, row in enumerate(row for batch in batches for row in batch.to_pylist()):
        yield (",\n" if i else "\n") + json.dumps(row, default=datetime.isoformat)
    yield "\n]\n"
