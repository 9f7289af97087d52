"""A model's answers in the user's names and labels, as JSON objects or as flat columns."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lowfold.arrays import Floats, Integers
from lowfold.batches import Placement
from lowfold.errors import Notice
from lowfold.spelling import Label


@dataclass(frozen=True)
class Quantity:
    """A value for each row, or for each row and key: `gradients` by target, then by column."""

    name: str
    values: NDArray[Any]
    """(rows, keys, ...). An axis of length one needs no keys. NaN is null, or an empty cell."""
    keys: tuple[Sequence[str], ...] = ()
    prefix: str | None = None
    """What its flat columns start with, if not its name."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> Self:
        return replace(self, values=self.values[rows])

    def cells(self) -> list[Any]:
        values = self.values
        if (unknown := np.isnan(values)).any():
            values = values.astype(object)
            values[unknown] = None
        shaped = values.reshape(len(values), *map(len, self.keys)).tolist()
        return [_keyed(row, self.keys) for row in shaped] if self.keys else list(shaped)

    def columns(self) -> dict[str, Any]:
        names = [".".join(path) for path in product([self.prefix or self.name], *self.keys)]
        return dict(zip(names, self.values.reshape(len(self.values), len(names)).T, strict=True))


@dataclass(frozen=True)
class Absent:
    """A quantity that this model cannot give: null in JSON, and empty in its columns."""

    name: str
    n_rows: int
    keys: tuple[Sequence[str], ...]

    def __len__(self) -> int:
        return self.n_rows

    def __getitem__(self, rows: slice) -> Self:
        return replace(self, n_rows=len(range(self.n_rows)[rows]))

    def cells(self) -> list[Any]:
        return [None] * self.n_rows

    def columns(self) -> dict[str, Any]:
        empty = np.full((self.n_rows, *map(len, self.keys)), np.nan)
        return Quantity(self.name, empty, self.keys).columns()


@dataclass(frozen=True)
class Choice:
    """One of the labels for each row."""

    name: str
    labels: Sequence[Label]
    chosen: Integers

    def __len__(self) -> int:
        return len(self.chosen)

    def __getitem__(self, rows: slice) -> Self:
        return replace(self, chosen=self.chosen[rows])

    def cells(self) -> list[Any]:
        return [self.labels[position] for position in self.chosen]

    def columns(self) -> dict[str, Any]:
        return {self.name: pd.array(list(self.labels))[self.chosen]}


@dataclass(frozen=True)
class Ranked:
    """Values for each row's own choice of the table's columns, the largest first."""

    name: str
    values: Floats
    """(rows, keys, chosen columns), as is `positions`."""
    positions: Integers
    names: Sequence[str]
    """Of the table's columns."""
    keys: tuple[Sequence[str], ...]
    prefix: str

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> Self:
        return replace(self, values=self.values[rows], positions=self.positions[rows])

    def cells(self) -> list[Any]:
        rows = [
            [dict(zip(*pair, strict=True)) for pair in zip(*row, strict=True)]
            for row in zip(self._chosen_names.tolist(), self.values.tolist(), strict=True)
        ]
        return [_keyed(row, self.keys) if self.keys else row[0] for row in rows]

    def columns(self) -> dict[str, Any]:
        """Go by the table's columns if all are there, and otherwise by rank."""
        n_rows, n_keys, n_chosen = self.values.shape
        if n_chosen == len(self.names):
            values = np.take_along_axis(self.values, self.positions.argsort(2), axis=2)
            return Quantity(self.prefix, values, (*self.keys, self.names)).columns()
        ranks = [".".join(path) for path in product(*self.keys, map(str, range(1, n_chosen + 1)))]
        names, by_rank = (
            part.reshape(n_rows, n_keys * n_chosen).T for part in (self._chosen_names, self.values)
        )
        columns: dict[str, Any] = {}
        for rank, chosen, cells in zip(ranks, names, by_rank, strict=True):
            columns |= {
                f"column.{rank}": pd.array(chosen, "string"),
                f"{self.prefix}.{rank}": cells,
            }
        return columns

    @property
    def _chosen_names(self) -> NDArray[np.object_]:
        return np.array(self.names, dtype=object)[self.positions]


AnswerField = Quantity | Absent | Choice | Ranked


@dataclass(frozen=True)
class Answers:
    """One answer for each row, in the rows' order."""

    fields: Sequence[AnswerField]
    warnings: Sequence[Notice]

    @property
    def n_rows(self) -> int:
        return len(self.fields[0])

    def split(self, n_rows: int) -> Iterator[Self]:
        """Yield at least one part, each of up to `n_rows` rows."""
        if self.n_rows <= n_rows:
            yield self
            return
        for start in range(0, self.n_rows, n_rows):
            yield replace(self, fields=[field[start : start + n_rows] for field in self.fields])

    def records(self) -> list[dict[str, Any]]:
        names = [field.name for field in self.fields]
        rows = zip(*(field.cells() for field in self.fields), strict=True)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def columns(self) -> dict[str, Any]:
        return _columns(self.fields)

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.columns())


def label_text(label: Label) -> str:
    """Write a label as a JSON key or a column's name."""
    return label if isinstance(label, str) else json.dumps(label)


def by_label(name: str, prefix: str, labels: Sequence[Label], values: Floats) -> Quantity:
    return Quantity(name, values, ([label_text(label) for label in labels],), prefix)


def class_fields(
    labels: Sequence[Label], chosen: Integers, probabilities: Floats
) -> list[AnswerField]:
    return [
        Choice("label", labels, chosen),
        by_label("probabilities", "probability", labels, probabilities),
    ]


def gradient_fields(gradients: Floats | None, *keys: Sequence[str]) -> list[AnswerField]:
    return [] if gradients is None else [Quantity("gradients", gradients, keys, "gradient")]


def placement_fields(rows: Placement) -> list[AnswerField]:
    return [
        Quantity("manifold_distance", rows.manifold_distance),
        Quantity("off_manifold", rows.off_manifold),
    ]


def label_columns(
    labels: Sequence[Label], chosen: Integers, probabilities: Floats
) -> dict[str, Any]:
    return _columns(class_fields(labels, chosen, probabilities))


def value_columns(prefix: str, names: Sequence[str] | None, values: Floats) -> dict[str, Any]:
    """Name the columns `prefix.name`, or the only one `prefix` where there are no names."""
    return Quantity(prefix, values, () if names is None else (names,)).columns()


def _columns(fields: Sequence[AnswerField]) -> dict[str, Any]:
    return {name: cells for field in fields for name, cells in field.columns().items()}


def _keyed(values: list[Any], keys: Sequence[Sequence[str]]) -> dict[str, Any]:
    if len(keys) > 1:
        values = [_keyed(inner, keys[1:]) for inner in values]
    return dict(zip(keys[0], values, strict=True))
