"""What every format's parser is given."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from app.tables.assembly import Wanted
from app.tables.cells import Reading
from app.tables.limits import Limits
from lowfold.errors import InvalidInput

PIECE_BYTES = 1 << 20


@dataclass
class SourceFile:
    path: Path
    scratch: Path
    """A folder that is removed once the file is read."""
    reading: Reading
    limits: Limits
    wanted: Wanted

    @property
    def is_packed(self) -> bool:
        with self.path.open("rb") as file:
            return file.read(2) == b"\x1f\x8b"

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the file. Any gzip is unpacked only as far as it is read."""
        try:
            with gzip.open(self.path) if self.is_packed else self.path.open("rb") as file:
                yield cast(IO[bytes], file)
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise damaged("gzip") from None


def damaged(kind: str) -> InvalidInput:
    return InvalidInput(
        "damaged_file",
        f"The {kind} file is truncated or damaged. Export it again, and send it as binary "
        "(with curl, `--data-binary` rather than `-d`).",
    )
