"""Where answers go: a file, or standard output."""

import io
import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO, Any

import httpx

from app.client.api import Client
from app.client.terminal import printable, say

PARQUET = "application/vnd.apache.parquet"
FORMATS = {".csv": "text/csv", ".parquet": PARQUET, ".json": PARQUET}
"""What to ask the service for. JSON is made from Parquet, so it has one shape at any length."""


@dataclass(frozen=True)
class TableSink:
    """Takes a table from the service in the format that the user asked for."""

    file: IO[bytes]
    suffix: str
    raw: bool

    def fill(
        self,
        client: Client,
        method: str,
        route: str,
        query: httpx.QueryParams | None = None,
        **body: Any,
    ) -> None:
        query = httpx.QueryParams(query).set("raw", self.raw)
        options = {"params": query, "headers": {"Accept": FORMATS[self.suffix]}, **body}
        if self.suffix != ".json":
            client.download(self.file, method, route, **options)
            return
        with tempfile.TemporaryFile() as parquet:
            client.download(parquet, method, route, **options)
            self.file.writelines(piece.encode() for piece in _json_array(parquet))


@contextmanager
def saving(output: Path | None) -> Iterator[IO[bytes]]:
    """Yield a scratch file, and hand it on when whole, so a failure spoils no earlier output."""
    with tempfile.TemporaryFile() as answer:
        yield answer
        answer.seek(0)
        if output is None and sys.stdout.isatty():
            lines = io.TextIOWrapper(answer, encoding="utf-8-sig")
            sys.stdout.writelines(printable(line, keep="\n") for line in lines)
            return
        with output.open("wb") if output else nullcontext(sys.stdout.buffer) as sink:
            shutil.copyfileobj(answer, sink)


@contextmanager
def saving_table(output: Path | None, suffix: str, raw: bool) -> Iterator[TableSink]:
    with saving(output) as file:
        yield TableSink(file, suffix, raw)
    if output:
        say(f"Wrote {output}")


def _json_array(parquet: IO[bytes]) -> Iterator[str]:
    import pyarrow.parquet

    yield "["
    batches = pyarrow.parquet.ParquetFile(parquet).iter_batches(1024)
    for i, row in enumerate(row for batch in batches for row in batch.to_pylist()):
        yield (",\n" if i else "\n") + json.dumps(row, default=datetime.isoformat)
    yield "\n]\n"
