"""One parser for each file format, and the choice between them."""

import gzip
import re
import zlib
from pathlib import Path

from app.errors import InvalidInput
from app.tables.assembly import Wanted, assemble
from app.tables.cells import Reading
from app.tables.formats.binary import find_in_npy, find_in_parquet
from app.tables.formats.delimited import find_in_delimited
from app.tables.formats.json_text import find_in_json
from app.tables.formats.source import Source, damaged
from app.tables.formats.text import as_utf8
from app.tables.formats.workbook import find_in_workbook
from app.tables.limits import Limits
from app.tables.options import Format, ReadOptions
from app.tables.table import Table

_SIGNATURES: dict[Format, bytes] = {
    "parquet": rb"PAR1(?:\x15|\Z)",
    "xlsx": rb"PK\x03\x04",
    "npy": rb"\x93NUMPY",
}
_BINARY_PARSERS = {"parquet": find_in_parquet, "xlsx": find_in_workbook, "npy": find_in_npy}
_NOT_TABLES = {
    "a PDF": rb"%PDF-",
    "a Python pickle, which is never loaded": rb"\x80[\x02-\x05]|\([dl]p0\n",
    "an old or encrypted Office file": rb"\xd0\xcf\x11\xe0",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "compressed, but not by plain gzip": rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|\x1f\x8b",
    "an archive": rb"7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[ \0]",
    "an Arrow or Feather file": rb"ARROW1\0",
    "a SQLite database": rb"SQLite format 3",
    "an HDF5 file": rb"\x89HDF",
    "HTML or XML": rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|\?xml|table)",
}
_JSON_START = re.compile(rb'\s*(?:\[\s*[\[{\]]|\{\s*["}])')


def parse_file(
    path: Path,
    scratch: Path,
    options: ReadOptions,
    limits: Limits,
    wanted: Wanted,
    filename: str | None = None,
) -> Table:
    """Read a file in this process. `scratch` is a folder for its unpacked copies."""
    if _head(path).startswith(b"\x1f\x8b"):
        path = _gunzip(path, scratch / "unpacked", limits)
    limits.check_bytes(path.stat().st_size)
    reading = Reading(options, offers_missing=True, offers_types=wanted.expect is None)
    source = Source(path, scratch, reading, limits, wanted)

    head = _head(path)
    if not head:
        raise InvalidInput("empty_file", "The file is empty. Send a table with at least one row.")
    binary = next((kind for kind, start in _SIGNATURES.items() if re.match(start, head)), None)
    if binary is None:
        _refuse_other_files(head)
    if options.format not in (None, binary) and (binary or options.format in _SIGNATURES):
        raise InvalidInput(
            "wrong_format",
            f"The `format` option says {options.format}, but the file is {binary or 'not'}. "
            "Leave the option out.",
        )
    if binary:
        return assemble(_BINARY_PARSERS[binary](source), wanted, reading, limits)

    source.path = as_utf8(source)
    if options.format:
        is_json = options.format in ("json", "jsonl")
    else:
        name = (filename or "").lower().removesuffix(".gz")
        is_json = name.endswith((".json", ".jsonl", ".ndjson")) or bool(
            _JSON_START.match(_head(source.path))
        )
    found = find_in_json(source) if is_json else find_in_delimited(source)
    return assemble(found, wanted, reading, limits)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def _refuse_other_files(head: bytes) -> None:
    for what, start in _NOT_TABLES.items():
        if re.match(start, head):
            raise InvalidInput(
                "unsupported_format",
                f"The file is {what}. Send the table as CSV, TSV, Parquet, xlsx, JSON or .npy.",
            )


def _gunzip(path: Path, unpacked: Path, limits: Limits) -> Path:
    try:
        with gzip.open(path) as packed, unpacked.open("wb") as output:
            while chunk := packed.read(1 << 20):
                limits.check_bytes(output.tell() + len(chunk))
                output.write(chunk)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise damaged("gzip") from None
    return unpacked
