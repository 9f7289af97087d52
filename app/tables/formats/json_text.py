"""JSON records and JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from app.tables.assembly import ParsedColumns
from app.tables.formats.source import SourceFile
from app.tables.formats.text import TextFile
from app.tables.json_shape import check_json
from app.tables.records import keys_of, parse_rows
from lowfold.errors import InvalidInput, quoted

_SPACE = re.compile(r"\s*")


def parse_json(source: SourceFile) -> ParsedColumns:
    """Read a list of objects, an object that holds one such list, or objects one after another."""
    text = TextFile(source)
    check_json(_held_pieces(text, source), source.limits)
    rows: list[Any] = []
    try:
        for value in _values(text.path.read_text(encoding="utf-8")):
            rows.append(value)
            source.limits.check_shape(len(rows), len(value) if isinstance(value, dict) else 1)
    except json.JSONDecodeError as error:
        raise InvalidInput(
            "invalid_json",
            f"The JSON is not valid at line {error.lineno}, column {error.colno}: {error.msg}.",
        ) from None
    except InvalidInput:  # It is a ValueError too.
        raise
    except ValueError:
        raise InvalidInput("invalid_json", "The JSON has a number too long to read.") from None
    if len(rows) == 1 and source.reading.options.format != "jsonl":
        rows = _rows_of(rows[0], source)
    keys = keys_of(rows, source.limits)
    return parse_rows(rows, list(keys), source.wanted, source.reading)


def _held_pieces(text: TextFile, source: SourceFile) -> Iterator[bytes]:
    n_bytes = 0
    for piece in text.saved_pieces():
        n_bytes += len(piece)
        source.limits.check_held("JSON", n_bytes)
        yield piece


def _values(text: str) -> Iterator[Any]:
    names: dict[str, str] = {}

    def make_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        # Rows share their keys' strings, which are otherwise most of the memory.
        made = {names.setdefault(key, key): value for key, value in pairs}
        if len(made) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise InvalidInput(
                "repeated_name", f"An object has the key {quoted(key)} twice. Rename one of them."
            )
        return made

    decoder, end = json.JSONDecoder(object_pairs_hook=make_object), 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        value, end = decoder.raw_decode(text, space.end())
        yield value


def _rows_of(document: Any, source: SourceFile) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    lists = [value for value in document.values() if isinstance(value, list)]
    if len(lists) == 1 and all(isinstance(row, dict) for row in lists[0]):
        return lists[0]
    nested = all(isinstance(value, list | dict) for value in document.values())
    if document and nested and not source.wanted.blocks:
        raise InvalidInput(
            "invalid_json",
            'The JSON is not laid out by row. Send [{"column": value}, ...], '
            'as pandas writes with orient="records".',
        )
    return [document]
