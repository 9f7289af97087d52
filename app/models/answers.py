"""An answer for each row, written a piece at a time in the format that the caller wants."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from pydantic_core import to_json

from app.db.records import JsonObject
from app.tables.frames import table_of
from app.tables.table import Table
from app.tasks.prediction import kept_columns
from app.web.downloads import JSON, JSON_PIECE_CELLS, AnswerFormat
from lowfold.errors import Notice
from lowfold.serving.answers import Answers


@dataclass(frozen=True)
class AnswerWriter:
    field: str
    """What the list of answers is called in JSON."""
    wanted: AnswerFormat
    keep: Sequence[str]
    n_outputs: int

    def write(
        self, table: Table, pieces: Iterator[Answers], ending: Callable[[], JsonObject]
    ) -> tuple[Iterator[bytes], list[Notice]]:
        """Return the body and the warnings. The first piece is made now, so its errors are too.

        `ending` gives the JSON's other fields, once the last piece is written.
        """
        first = next(pieces)
        warnings, pieces = [*table.warnings, *first.warnings], chain([first], pieces)
        if self.wanted.media_type == JSON:
            kept = kept_columns(table, self.keep, [field.name for field in first.fields])
            n_rows = max(JSON_PIECE_CELLS // (self.n_outputs + len(kept.arrays)), 1)
            parts = _beside(kept, (part for answers in pieces for part in answers.split(n_rows)))
            return self._json(parts, lambda: {"warnings": warnings, **ending()}), warnings
        tables = (
            Table({**ids.arrays, **_flat(answers)}, ids.n_rows)
            for ids, answers in _beside(kept_columns(table, self.keep, first.columns()), pieces)
        )
        return self.wanted.pieces(tables), warnings

    def _json(
        self, pieces: Iterator[tuple[Table, Answers]], ending: Callable[[], JsonObject]
    ) -> Iterator[bytes]:
        opening = f'{{"{self.field}":['.encode()
        for i, (kept, answers) in enumerate(pieces):
            records = answers.records()
            if kept.arrays:
                records = [ids | record for ids, record in zip(kept.rows(), records, strict=True)]
            yield (b"," if i else opening) + to_json(records, inf_nan_mode="null")[1:-1]
        yield b"]," + to_json(ending())[1:]


def _beside(kept: Table, pieces: Iterator[Answers]) -> Iterator[tuple[Table, Answers]]:
    start = 0
    for answers in pieces:
        stop = start + answers.n_rows
        arrays = {name: cells[start:stop] for name, cells in kept.arrays.items()}
        yield Table(arrays, answers.n_rows), answers
        start = stop


def _flat(answers: Answers) -> dict[str, Any]:
    """Numbers go as they are: a frame would copy them, and take a while over each column."""
    columns = answers.columns()
    labels = {name: cells for name, cells in columns.items() if not isinstance(cells, np.ndarray)}
    return columns | dict(table_of(pd.DataFrame(labels)).arrays)
