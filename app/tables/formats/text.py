"""Bytes to UTF-8."""

import codecs
import math
from pathlib import Path

import charset_normalizer

from app.errors import InvalidInput
from app.tables.formats.source import Source

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SAMPLE_BYTES = 8 << 20
"""How much of a file its encoding is judged by."""


def as_utf8(source: Source) -> Path:
    """Return the path of the file as valid UTF-8 with no byte-order mark."""
    with source.path.open("rb") as file:
        sample = file.read(SAMPLE_BYTES)
    encoding = source.reading.options.encoding or _encoding_of(sample)
    as_it_is = codecs.lookup(encoding).name == "utf-8" and not sample.startswith(codecs.BOM_UTF8)
    copy = source.scratch / "text"
    try:
        with source.path.open(encoding=encoding, newline="") as text, copy.open("wb") as output:
            chunk = text.read(1 << 20).lstrip("\ufeff")
            while chunk:
                if "\0" in chunk:
                    raise _not_text("The file has NUL bytes, so it is not text")
                if not as_it_is:
                    output.write(chunk.encode())
                chunk = text.read(1 << 20)
    except UnicodeError:
        raise _not_text(f"The file is not {codecs.lookup(encoding).name} throughout") from None
    return source.path if as_it_is else copy


def _encoding_of(sample: bytes) -> str:
    if len(sample) == SAMPLE_BYTES:  # Do not end it within a character.
        sample = sample[: len(sample.rstrip(bytes(range(128, 256))))]
        sample = sample[:-1] if len(sample) % 2 and sample[-2] < 128 else sample
    # Whatever decodes is a candidate, and the order is ours: the library's own ranking goes by
    # how much like prose the text is, and takes a UTF-8 table of prices in € for Windows-1252.
    candidates = charset_normalizer.from_bytes(
        sample, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    if not candidates:
        raise _not_text("The file is not UTF-8, UTF-16 or Windows-1252 text")
    return min((candidate.encoding for candidate in candidates), key=ENCODINGS.index)


def _not_text(what: str) -> InvalidInput:
    return InvalidInput(
        "unreadable_text",
        f"{what}. Send CSV, TSV, Parquet, xlsx, JSON or .npy, or set the `encoding` option.",
    )
