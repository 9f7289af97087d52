"""Reading a file in a process of its own, so that a hostile file can harm only that process."""

import logging
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from app.tables.columns import ColumnType
from app.tables.limits import GIB, Limits
from app.tables.messages import ReadReply, ReadRequest
from app.tables.options import ReadOptions
from app.tables.table import Summary, Table
from lowfold.errors import DiskFull, InvalidInput, LowfoldError, TooLarge
from lowfold.frames.lengths import Padded
from lowfold.spelling import is_offsets_name

logger = logging.getLogger(__name__)

# Arrow's allocator and BLAS's threads reserve address space that they never use, and the
# memory limit would count it.
_ENVIRONMENT = {
    # Huge pages cost the reader memory on small files, and time on large ones.
    "MIMALLOC_ALLOW_THP": "0",
    "MIMALLOC_ARENA_RESERVE": "64MiB",
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "2",
}
WORKBOOK_GROWTH = 500
"""Bytes of memory for each byte of an xlsx file: several times what a table of numbers needs."""
_REFUSALS: dict[int, type[LowfoldError]] = {kind.status: kind for kind in (TooLarge, DiskFull)}
_OUT_OF_MEMORY = ("memory allocation", "bad_alloc", "MemoryError", "Cannot allocate")


def read_file(
    path: Path | str,
    options: ReadOptions,
    limits: Limits,
    *,
    filename: str | None = None,
    expect: Mapping[str, ColumnType] | None = None,
    keep: Sequence[str] = (),
    optional: Collection[str] = (),
    padded: Padded = (),
) -> Table:
    """Read a file of any supported format. `filename` is the name that the user gave it.

    With `expect`, return just those columns, read as those types, and the ones in `keep`,
    unchanged. A column that is in both is read as expected. Those in `optional` may be absent,
    and so may the last of each channel in `padded`, which come back empty.
    """
    request = ReadRequest(
        path=Path(path),
        options=options,
        limits=limits,
        filename=filename,
        expect=None if expect is None else dict(expect),
        keep=list(keep),
        padded=padded,
        optional=list(optional),
    )
    reply, arrow = _ask(request)
    arrays = dict(zip(arrow.column_names, arrow.columns, strict=True))
    offsets = {name: arrays.pop(name) for name in arrow.column_names if is_offsets_name(name)}
    return Table(
        arrays,
        reply.n_rows,
        reply.warnings,
        blocks=reply.blocks,
        row_numbers=reply.row_numbers,
        offsets=offsets,
        other_columns=reply.other_columns,
    )


def read_file_to_parquet(
    path: Path | str,
    destination: Path | str,
    options: ReadOptions,
    limits: Limits,
    *,
    filename: str | None = None,
    expect: Mapping[str, ColumnType] | None = None,
    keep: Sequence[str] = (),
    padded: Padded = (),
) -> Summary:
    """Read a file and write it to `destination`, without its cells entering this process."""
    request = ReadRequest(
        path=Path(path),
        options=options,
        limits=limits,
        filename=filename,
        expect=None if expect is None else dict(expect),
        keep=list(keep),
        padded=padded,
        destination=Path(destination),
    )
    reply, _ = _ask(request)
    return Summary(reply.columns, reply.n_rows, reply.warnings)


def _in_proportion(limits: Limits, path: Path) -> Limits:
    """Give a workbook memory by its size, since its parser cannot be asked what it will need.

    Two cells in far corners of a sheet, or one long text in every cell, take a few bytes of file.
    """
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            return limits
    allowed = GIB + WORKBOOK_GROWTH * path.stat().st_size
    return replace(limits, max_memory_bytes=min(allowed, limits.max_memory_bytes))


def _ask(request: ReadRequest) -> tuple[ReadReply, pa.Table]:
    request.limits = _in_proportion(request.limits, request.path)
    settings_aside = {k: v for k, v in os.environ.items() if not k.startswith("LOWFOLD_")}
    reply = arrow = None
    with (
        tempfile.TemporaryFile() as log,
        tempfile.TemporaryDirectory(prefix="lowfold-read-") as scratch,
        subprocess.Popen(
            [sys.executable, "-P", "-m", "app.tables.process", scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=settings_aside | _ENVIRONMENT,
        ) as process,
    ):
        assert process.stdin and process.stdout
        process.stdin.write(request.to_line())
        process.stdin.flush()
        try:
            reply = ReadReply.model_validate_json(process.stdout.readline())
            arrow = pa.ipc.open_stream(process.stdout).read_all()
        except (ValueError, OSError):
            process.stdout.close()
            status = process.wait()
            log.seek(0)
            raise _cause(status, log.read().decode(errors="replace"), request.limits) from None
    if reply.refusal:
        kind = _REFUSALS.get(reply.refusal.status, InvalidInput)
        raise kind(reply.refusal.code, reply.refusal.detail)
    return reply, arrow


def _cause(status: int, log: str, limits: Limits) -> Exception:
    """Return the error for a process that ended without an answer."""
    if status == -signal.SIGALRM:
        return TooLarge(
            "reader_timed_out",
            f"Reading the file took more than {limits.max_seconds:,} seconds, which is the limit. "
            "Send fewer rows or columns, or send Parquet.",
        )
    if status == -signal.SIGKILL or any(sign in log for sign in _OUT_OF_MEMORY):
        return limits.out_of_memory()
    logger.error("The reader ended with status %d: %r", status, log[-4000:])
    if status in (-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGBUS, os.EX_DATAERR):
        return InvalidInput(
            "unreadable_file", "The file could not be read and may be damaged. Export it again."
        )
    # Not the file's fault: a broken installation, say.
    return RuntimeError(f"The reader ended with status {status}.")
