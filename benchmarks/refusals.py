"""How soon the reader refuses input past a limit, against reading a file that is just within it."""

import argparse
import gzip
import io
import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from app.tables.isolation import read_file, read_file_to_parquet
from app.tables.limits import GIB, Limits
from app.tables.options import ReadOptions
from benchmarks.tables import MarkdownTable
from lowfold.errors import TooLarge

BLOCK_BYTES = 4 << 20


@dataclass(frozen=True)
class Case:
    name: str
    code: str
    """The limit that the input passes first."""
    limits: Limits
    write: Callable[[Path, int], None]
    """Writes so many rows."""
    n_within: int
    n_past: int


def repeated(
    start: bytes, row: bytes, end: bytes = b"", *, packed: bool
) -> Callable[[Path, int], None]:
    """Gzip members may follow each other, so gigabytes are written without being compressed."""
    pack: Callable[[bytes], bytes] = gzip.compress if packed else bytes

    def write(path: Path, n_rows: int) -> None:
        per_block = BLOCK_BYTES // len(row)
        n_blocks, rest = divmod(n_rows, per_block)
        block = pack(row * per_block)
        with path.open("wb") as file:
            file.write(pack(start))
            file.writelines(block for _ in range(n_blocks))
            file.write(pack(row * rest + end))

    return write


def write_parquet(path: Path, n_rows: int) -> None:
    pq.write_table(pa.table(dict.fromkeys("ab", np.ones(n_rows, np.int8))), path)


def write_feather(path: Path, n_rows: int) -> None:
    table = pa.table(dict.fromkeys("ab", np.ones(n_rows, np.int8)))
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_file(path, table.schema, options=options) as writer:
        writer.write_table(table, max_chunksize=1 << 16)


def write_packed_npy(path: Path, n_rows: int) -> None:
    header = {"descr": [("a", "<f8"), ("b", "<f8")], "fortran_order": False, "shape": (n_rows,)}
    np.lib.format.write_array_header_1_0(start := io.BytesIO(), header)
    repeated(start.getvalue(), np.ones(2).tobytes(), packed=True)(path, n_rows)


def cases(options: argparse.Namespace) -> Iterator[Case]:
    usual = Limits()
    limits = replace(
        usual,
        max_cells=int(options.share * usual.max_cells),
        max_decompressed_bytes=int(options.share * usual.max_decompressed_bytes),
    )
    bomb = int(options.bomb_gib * GIB)
    for name, row in {"CSV": b"1,2,3,4\n", "quoted CSV": b'"1","2","3","4"\n'}.items():
        write = repeated(b"a,b,c,d\n", row, packed=True)
        n_within = limits.max_cells // 4
        yield Case(f"gzip, {name}", "too_many_cells", limits, write, n_within, bomb // len(row))
    row = b"1," + b"x" * 197 + b"\n"
    write = repeated(b"a,b\n", row, packed=True)
    n_within = limits.max_decompressed_bytes // len(row) - 1
    yield Case("gzip, long text", "too_large_decompressed", limits, write, n_within, bomb // 200)
    row = json.dumps(dict.fromkeys("abcd", 1)).encode() + b"\n"
    fewer = replace(limits, max_cells=limits.max_cells // 10)  # Or memory would be the first.
    write = repeated(b"", row, packed=True)
    yield Case(
        "gzip, JSON Lines", "too_many_cells", fewer, write, fewer.max_cells // 4, bomb // len(row)
    )

    one = b'{"a":1,"b":2}'
    writers = {
        "CSV": repeated(b"a,b\n", b"1,2\n", packed=False),
        "gzip, CSV": repeated(b"a,b\n", b"1,2\n", packed=True),
        "spaces": repeated(b"a b\n", b"1 2\n", packed=False),
        "gzip, JSON": repeated(b"[", one + b",", one + b"]", packed=True),
        "gzip, JSON Lines": repeated(b"", one + b"\n", packed=True),
        "Parquet": write_parquet,
        "Feather": write_feather,
        "gzip, .npy": write_packed_npy,
    }
    request = replace(usual, max_rows=options.request_rows)
    for name, write in writers.items():
        n_within = options.request_rows - 1
        yield Case(f"to predict: {name}", "too_many_rows", request, write, n_within, options.rows)


def timed(path: Path, limits: Limits) -> tuple[float, str]:
    """Return the seconds that the reading process takes, and its refusal's code if it refuses."""
    began, code = time.perf_counter(), "read"
    try:
        if limits.max_rows is None:
            read_file_to_parquet(path, path.with_suffix(".stored"), ReadOptions(), limits)
        else:
            read_file(path, ReadOptions(), limits, expect={"a": "number", "b": "number"})
    except TooLarge as error:
        code = error.code
    return time.perf_counter() - began, code


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=0.1, help="of the limits on cells and bytes")
    parser.add_argument("--bomb-gib", type=float, default=5)
    parser.add_argument("--rows", type=int, default=40_000_000, help="sent to predict")
    parser.add_argument("--request-rows", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="the cases whose names start with this")
    options = parser.parse_args()
    table = MarkdownTable(
        "Input", "Refused as", "Refusing (s)", "Reading to the limit (s)", "Ratio"
    )
    with tempfile.TemporaryDirectory() as folder:
        within, past = Path(folder, "within"), Path(folder, "past")
        for case in (case for case in cases(options) if case.name.startswith(options.only)):
            case.write(within, case.n_within)
            case.write(past, case.n_past)
            runs = [
                (*timed(past, case.limits), *timed(within, case.limits))
                for _ in range(options.repeats)
            ]
            refusing, codes, reading, outcomes = zip(*runs, strict=True)
            if {*codes} != {case.code} or {*outcomes} != {"read"}:
                raise SystemExit(f"{case.name}: {codes} past the limit, and {outcomes} within it.")
            seconds = statistics.median(refusing), statistics.median(reading)
            table.row(case.name, f"`{case.code}`", *seconds, seconds[0] / seconds[1])


if __name__ == "__main__":
    main()
