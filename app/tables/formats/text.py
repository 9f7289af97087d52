"""Bytes to UTF-8."""

import codecs
import io
import math
from collections.abc import Callable, Iterator
from pathlib import Path

import charset_normalizer

from app.tables.formats.source import PIECE_BYTES, SourceFile
from lowfold.errors import InvalidInput

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SAMPLE_BYTES = 8 << 20
"""How much of a file its encoding is judged by."""


class TextFile:
    """A file as valid UTF-8 with no byte-order mark, unpacked and decoded as it is read.

    A parser measures the pieces as they are saved, and so stops a gzip bomb at the first limit
    that it passes.
    """

    def __init__(self, source: SourceFile) -> None:
        with source.open() as file:
            sample = file.read(SAMPLE_BYTES)
        source.limits.check_bytes(len(sample))
        self._source = source
        self._encoding = codecs.lookup(source.reading.options.encoding or _encoding_of(sample)).name
        plain = self._encoding == "utf-8" and not sample.startswith(codecs.BOM_UTF8)
        self.path: Path = source.path if plain and not source.is_packed else source.scratch / "text"
        """Where the text lies once `saved_pieces` has run to its end."""

    def lines(self, longest: int) -> Iterator[bytes]:
        """Yield the lines, each cut at `longest` characters."""
        return self._read(lambda text: text.readline(longest))

    def pieces(self) -> Iterator[bytes]:
        return self._read(lambda text: text.read(PIECE_BYTES))

    def saved_pieces(self) -> Iterator[bytes]:
        if self.path == self._source.path:
            yield from self.pieces()
            return
        with self.path.open("wb") as output:
            for piece in self.pieces():
                output.write(piece)
                yield piece

    def _read(self, read: Callable[[io.TextIOWrapper], str]) -> Iterator[bytes]:
        try:
            with (
                self._source.open() as file,
                io.TextIOWrapper(file, self._encoding, newline="") as text,
            ):
                piece = read(text).lstrip("\ufeff")
                while piece:
                    self._source.limits.check_bytes(file.tell())
                    if "\0" in piece:
                        raise _not_text("The file has NUL bytes, so it is not text")
                    yield piece.encode()
                    piece = read(text)
        except UnicodeError:
            raise _not_text(f"The file is not {self._encoding} throughout") from None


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
