"""The answer of `predict`, written a piece at a time."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from fastapi import Response
from pydantic_core import to_json

from app.models.schemas import PredictOptions
from app.tables.frames import frame_of, table_of
from app.tables.table import Table
from app.tasks.prediction import kept_columns
from app.web.downloads import JSON, JSON_PIECE_CELLS, AnswerFormat, send_pieces, warnings_header
from lowfold.errors import Notice
from lowfold.serving.answers import Answers
from lowfold.serving.pieces import PIECE_CELLS, predict_in_pieces
from lowfold.serving.served import Served


def send_predictions(
    served: Served, table: Table, n_outputs: int, options: PredictOptions, wanted: AnswerFormat
) -> Response:
    """Answer for every row. It is all written before any is sent, so an error has its status."""
    pieces = predict_in_pieces(
        served,
        frame_of(table),
        max(PIECE_CELLS // n_outputs, 1),
        gradients=options.gradients,
        threshold=options.threshold,
    )
    first = next(pieces)
    warnings = [*table.warnings, *first.warnings]
    if wanted.media_type == JSON:
        kept = kept_columns(table, options.keep, [field.name for field in first.fields])
        n_rows = max(JSON_PIECE_CELLS // (n_outputs + len(kept.arrays)), 1)
        parts = (part for answers in chain([first], pieces) for part in answers.split(n_rows))
        return send_pieces(_json(_beside(kept, parts), warnings, table.other_columns), JSON)
    kept = kept_columns(table, options.keep, first.columns())
    tables = (
        Table({**ids.arrays, **_flat(answers)}, ids.n_rows)
        for ids, answers in _beside(kept, chain([first], pieces))
    )
    return send_pieces(wanted.pieces(tables), wanted.media_type, warnings_header(warnings))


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


def _json(
    pieces: Iterator[tuple[Table, Answers]], warnings: Sequence[Notice], other_columns: list[str]
) -> Iterator[bytes]:
    n_off = 0
    for i, (kept, answers) in enumerate(pieces):
        records = answers.records()
        n_off += sum(record["off_manifold"] for record in records)
        if kept.arrays:
            records = [ids | record for ids, record in zip(kept.rows(), records, strict=True)]
        yield (b"," if i else b'{"predictions":[') + to_json(records, inf_nan_mode="null")[1:-1]
    ending = {"warnings": warnings, "n_off_manifold": n_off, "other_columns": other_columns}
    yield b"]," + to_json(ending)[1:]
