"""The reading process: one request in, one reply out, under limits on memory and time."""

import json
import os
import resource
import shutil
import signal
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from app.tables.assembly import Wanted
from app.tables.formats import parse_file
from app.tables.limits import Limits
from app.tables.messages import ReadReply, ReadRequest, Refusal
from app.tables.writing import write_parquet
from lowfold.errors import LowfoldError, full_temporary_disk


class _WithoutPandas:
    """Arrow imports pandas if it can, which would take as long as the rest of the start."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def _confine(limits: Limits, scratch: Path) -> None:
    def end_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()
    signal.alarm(limits.max_seconds)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":  # Elsewhere this limit leaves out mapped memory.
        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        allowed = limits.max_memory_bytes
        if hard != resource.RLIM_INFINITY:
            allowed = min(allowed, hard)
        resource.setrlimit(resource.RLIMIT_DATA, (allowed, hard))


def _answer(request: ReadRequest, scratch: Path) -> tuple[ReadReply, pa.Table]:
    wanted = Wanted(request.expect, request.keep, request.optional, request.padded)
    table = parse_file(
        request.path, scratch, request.options, request.limits, wanted, request.filename
    )
    reply = ReadReply(n_rows=table.n_rows, warnings=table.warnings)
    if request.destination is None:
        reply.blocks, reply.row_numbers = dict(table.blocks), set(table.row_numbers)
        reply.other_columns = table.other_columns
        return reply, table.with_offsets_shown().arrow
    write_parquet(table.with_offsets_shown(), request.destination)
    reply.columns = table.columns
    return reply, pa.table({})


def main() -> int:
    sys.meta_path.insert(0, _WithoutPandas())
    scratch = Path(sys.argv[1])
    request = ReadRequest.model_validate(json.loads(sys.stdin.buffer.readline()))
    _confine(request.limits, scratch)
    try:
        reply, arrow = _answer(request, scratch)
    except BaseException as error:  # A panic in a Rust library is no `Exception`.
        cause = error if isinstance(error, LowfoldError) else full_temporary_disk(error)
        if cause is None:
            with suppress(OSError):  # The log is on the same disk.
                traceback.print_exc()
            return os.EX_IOERR if isinstance(error, OSError) and error.errno else os.EX_DATAERR
        refusal = Refusal(status=cause.status, code=cause.code, detail=cause.detail)
        reply, arrow = ReadReply(refusal=refusal), pa.table({})
    output = sys.stdout.buffer
    output.write(reply.model_dump_json().encode() + b"\n")
    with pa.ipc.new_stream(output, arrow.schema) as stream:
        stream.write_table(arrow)
    output.flush()
    return os.EX_OK


if __name__ == "__main__":
    os._exit(main())  # Freeing a large table first would only keep the parent waiting.
