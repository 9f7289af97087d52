"""One parser for each file format, and the choice between them."""

import pkgutil
import re
from pathlib import Path

from app.tables.assembly import Wanted, assemble
from app.tables.cells import Reading
from app.tables.formats.source import PIECE_BYTES, SourceFile
from app.tables.limits import Limits
from app.tables.options import FileFormat, ReadOptions
from app.tables.table import Table
from lowfold.errors import InvalidInput

HEAD_BYTES = 4096

_SIGNATURES: dict[FileFormat, bytes] = {
    "parquet": rb"PAR1(?:\x15|\Z)",
    "feather": rb"ARROW1\0|FEA1\0|\xff{4}(?s:...)\0",  # Files old and new, and a stream.
    "xlsx": rb"PK\x03\x04",
    "npy": rb"\x93NUMPY",
}
_PARSERS = {
    "parquet": "binary:parse_parquet",
    "feather": "binary:parse_feather",
    "npy": "binary:parse_npy",
    "xlsx": "workbook:parse_workbook",
    "json": "json_text:parse_json",
    "csv": "delimited:parse_delimited",
}
"""Each file starts a process, so importing the others' parsers would slow a small upload."""
_NOT_TABLES = {
    "a PDF": rb"%PDF-",
    "a Python pickle, which is never loaded": rb"\x80[\x02-\x05]|\([dl]p0\n",
    "an old or encrypted Office file": rb"\xd0\xcf\x11\xe0",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "compressed, but not by plain gzip": rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|\x1f\x8b",
    "an archive": rb"7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[ \0]",
    "a SQLite database": rb"SQLite format 3",
    "an HDF5 file": rb"\x89HDF",
    "HTML or XML": rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|\?xml|table)",
}
_NPY_SHAPE = re.compile(rb"'shape': \(([0-9]{1,19}), ?([0-9]{0,19})\)")
_NOT_ASCII = b"\0\xef\xbb\xbf\xfe\xff"
"""What byte-order marks and UTF-16 add to the brackets that start JSON."""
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
    limits.check_bytes(path.stat().st_size)
    reading = Reading(options, offers_missing=True, offers_types=wanted.expect is None)
    source = SourceFile(path, scratch, reading, limits, wanted)

    with source.open() as file:
        head = file.read(HEAD_BYTES)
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
    if binary == "npy" and (shape := _NPY_SHAPE.search(head)):  # Before any gzip is unpacked.
        limits.check_table(int(shape[1]), int(shape[2] or 1))
    if binary and source.is_packed:
        source.path = _unpacked(source)
    kind = binary or ("json" if _is_json(head, options, filename or "") else "csv")
    parse = pkgutil.resolve_name(f"{__name__}.{_PARSERS[kind]}")
    return assemble(parse(source), wanted, reading, limits)


def _is_json(head: bytes, options: ReadOptions, filename: str) -> bool:
    if options.format:
        return options.format in ("json", "jsonl")
    named = filename.lower().removesuffix(".gz").endswith((".json", ".jsonl", ".ndjson"))
    return named or bool(_JSON_START.match(head.translate(None, _NOT_ASCII)))


def _refuse_other_files(head: bytes) -> None:
    for what, start in _NOT_TABLES.items():
        if re.match(start, head):
            raise InvalidInput(
                "unsupported_format",
                f"The file is {what}. Send CSV, TSV, Parquet, Feather, xlsx, JSON or .npy.",
            )


def _unpacked(source: SourceFile) -> Path:
    copy = source.scratch / "unpacked"
    with source.open() as file, copy.open("wb") as output:
        while piece := file.read(PIECE_BYTES):
            source.limits.check_bytes(file.tell())
            output.write(piece)
    return copy
