"""Bytes to UTF-8."""

import codecs
import io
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
        if len(sample) == SAMPLE_BYTES:  # Cut between characters, in UTF-16 too.
            sample = sample[: max(map(sample.rfind, b"\n\r,")) + 1 & ~1]
        self._source = source
        self._encoding = codecs.lookup(source.reading.options.encoding or _encoding_of(sample)).name
        plain = self._encoding == "utf-8" and not sample.startswith(codecs.BOM_UTF8)
        self.path: Path = source.path if plain and not source.is_packed else source.scratch / "text"
        """Where the text lies once `saved_pieces` has run to its end."""

    def lines(self, longest: int) -> Iterator[bytes]:
        """Yield the lines, each cut at `longest` characters."""
        return self._read(lambda text: text.readline(longest))

    def saved_pieces(self) -> Iterator[bytes]:
        pieces = self._read(lambda text: text.read(PIECE_BYTES))
        if self.path == self._source.path:
            yield from pieces
            return
        with self.path.open("wb") as output:
            for piece in pieces:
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
                        raise _not_text("has NUL bytes, so it is not text")
                    yield piece.encode()
                    piece = read(text)
        except UnicodeError:
            raise _not_text(f"is not {self._encoding} throughout") from None


def _encoding_of(sample: bytes) -> str:
    # With no chunk to take statistics from, the library goes by which encoding fits the bytes.
    # Its statistics take a ½ in UTF-8 for Windows-1252.
    match = charset_normalizer.from_bytes(
        sample, steps=1, chunk_size=0, cp_isolation=ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None:
        raise _not_text("is not UTF-8, UTF-16 or Windows-1252 text")
    return match.encoding


def _not_text(what: str) -> InvalidInput:
    return InvalidInput(
        "unreadable_text",
        f"The file {what}. Send CSV, TSV, Parquet, Feather, xlsx, JSON or .npy, or name its "
        "encoding, such as cp1252 or utf-16-le, in the `encoding` option.",
    )
