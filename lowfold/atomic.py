"""Writes a file so that nobody ever finds half of it."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Yield a scratch file, which becomes `path` in one step if the block ends well."""
    target = Path(path).expanduser()
    if target.exists() and not target.is_file():  # A device or a pipe must be written through.
        with target.open("wb") as device, tempfile.TemporaryFile() as file:
            yield file
            file.seek(0)
            shutil.copyfileobj(file, device)
        return
    target = target.resolve()
    scratch = target.with_name(f".lowfold-{secrets.token_hex(8)}.part")
    try:
        scratch.touch(exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        with scratch.open("wb") as file:
            if target.exists():
                shutil.copymode(target, scratch)
            yield file
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
