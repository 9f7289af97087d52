"""Files on their way to and from a service."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from lowfold.client.progress import ShowProgress, progress_bar
from lowfold.errors import InvalidInput, quoted

FilePath = str | os.PathLike[str]

JSON, CSV, PARQUET = "application/json", "text/csv", "application/vnd.apache.parquet"
PIECE_BYTES = 2**20


@dataclass(frozen=True)
class FileBody:
    """An open file as the body of a request. Each attempt reads it from its start."""

    file: IO[bytes]
    size: int
    show: ShowProgress | None

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[bytes]:
        self.file.seek(0)
        while piece := self.file.read(PIECE_BYTES):
            yield piece
            if self.show:
                self.show(self.file.tell() / self.size, "uploading")


@contextmanager
def sending(file: IO[bytes]) -> Iterator[FileBody]:
    """Yield the file as a body. One that takes several pieces shows how much has been sent."""
    size = file.seek(0, os.SEEK_END)
    with progress_bar() if size > PIECE_BYTES else nullcontext() as show:
        yield FileBody(file, size, show)


@contextmanager
def rereadable(path: FilePath) -> Iterator[Path]:
    """Yield the path, or a copy of what comes through a pipe, which may have to be sent again."""
    source = Path(path).expanduser()
    if source.is_file():
        yield source
        return
    with source.open("rb") as pipe, tempfile.TemporaryDirectory(prefix="lowfold-") as folder:
        with (copy := Path(folder, source.name)).open("wb") as file:
            shutil.copyfileobj(pipe, file)
        yield copy


def table_format(path: FilePath) -> str:
    """Return the media type that a file's name asks for."""
    suffix = Path(path).suffix.lower()
    if suffix not in ("", ".csv", ".parquet"):
        raise InvalidInput(
            "unsupported_format", f"End the name {quoted(Path(path).name)} with .csv or .parquet."
        )
    return PARQUET if suffix == ".parquet" else CSV
