"""A stored generator, taking conditions in the user's own values."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from app.tables.frames import frame_of
from app.tables.limits import Limits
from app.tables.records import read_records
from app.tasks.contract import Cell, Condition, Range
from lowfold.distribution.columns import CategoryColumn, GeneratedColumn
from lowfold.distribution.model import CellCondition, DistributionModel
from lowfold.errors import InvalidInput, listed
from lowfold.fitting.columns import unknown_column
from lowfold.preprocessing.categories import UNSEEN, Levels
from lowfold.serving.card import ModelCard, SavedModel
from lowfold.storage import unpack


class ServedDistribution:
    def __init__(self, saved: SavedModel) -> None:
        self.card: ModelCard = saved.card
        self._model = unpack(DistributionModel, saved.description, saved.weights)

    def sample(
        self, n_rows: int, seed: int, where: Mapping[str, Condition]
    ) -> Iterator[pd.DataFrame]:
        columns = {column.name: column for column in self._model.columns}
        for name in where.keys() - columns.keys():
            raise unknown_column("where", name, columns)
        wanted = {name: _wanted(columns[name], condition) for name, condition in where.items()}
        return self._model.sample(n_rows, seed, wanted)


def _wanted(column: GeneratedColumn, condition: Condition) -> CellCondition:
    if not isinstance(condition, Range):
        return CellCondition(
            _cells(column, condition if isinstance(condition, list) else [condition])
        )
    if isinstance(column, CategoryColumn) or column.kind == "boolean":
        raise InvalidInput(
            "bad_condition", f'Column "{column.name}" has no order. Give a value or a list of them.'
        )
    least, most = (
        None if pd.isna(end) else end for end in _cells(column, [condition.min, condition.max])
    )
    return CellCondition(least=least, most=most)


def _cells(column: GeneratedColumn, values: Sequence[Cell]) -> pd.Series:
    """Read a condition's values as the column's cells would be read."""
    if not isinstance(column, CategoryColumn):
        rows = [{column.name: value} for value in values]
        kind = "number" if column.kind == "integer" else column.kind
        return frame_of(read_records(rows, Limits(), expect={column.name: kind}))[column.name]
    levels = [level for level in column.levels if level is not None]
    found = Levels(levels).find(pd.Series(values, dtype=object))
    if unknown := [value for value, i in zip(values, found, strict=True) if i == UNSEEN]:
        raise InvalidInput(
            "bad_condition",
            f'Column "{column.name}" is never generated with {listed(unknown)}. '
            f"It has {listed(levels)}.",
        )
    return pd.Series([levels[i] if i >= 0 else None for i in found], dtype="string")
