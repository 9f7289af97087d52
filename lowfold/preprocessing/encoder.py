"""The one encoder: number, date, category and empty cells to a matrix. It reads no labels."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from lowfold.arrays import BATCH_ROWS, Floats, Integers
from lowfold.errors import InvalidInput, Notice, listed
from lowfold.preprocessing.categories import UNSEEN, Category, fit_category
from lowfold.preprocessing.identifiers import is_identifier
from lowfold.preprocessing.numbers import Imputer, Scaler, column_statistics, fit_imputer
from lowfold.storage import stored

BLOCK_CELLS = 2**20
"""Cells converted at once: few enough to stay in cache, and never a large table whole."""
MOST_GAP_FLAGS = 32
"""Number columns whose being empty is an input. Scattered gaps in a wide table say nothing."""
CYCLE_DAYS = (365.2425, 7.0, 1.0)


@dataclass(frozen=True)
class Encoded:
    """Rows as numbers."""

    matrix: Tensor
    """(rows, inputs): the number columns first, then cycles of dates and flags."""
    hashes: Integers
    """Equal for rows whose cells are equal."""


@stored("encoder", imputer="filler")
class Encoder:
    numbers: tuple[str, ...]
    """Number, boolean and date columns. A date counts days."""
    dates: tuple[str, ...]
    scaler: Scaler
    imputer: Imputer
    gaps: tuple[int, ...]
    """The number columns that have a flag for an empty cell."""
    complete: tuple[int, ...]
    """The number columns that had no empty cell."""
    cycles: tuple[tuple[int, float], ...]
    """A date column and a period in days, read as a sine and a cosine."""
    categories: tuple[Category, ...]

    @property
    def columns(self) -> list[str]:
        return [*self.numbers, *(category.name for category in self.categories)]

    @cached_property
    def sources(self) -> list[int]:
        """For each input, the position in `columns` of the column that it comes from."""
        first = len(self.numbers)
        cycles = [column for column, _ in self.cycles for _ in range(2)]
        levels = [first + i for i, c in enumerate(self.categories) for _ in range(c.width)]
        return [*range(first), *cycles, *self.gaps, *levels]

    def encode(self, frame: pd.DataFrame, dtype: torch.dtype = torch.float32) -> Encoded:
        require_columns(frame, self.columns)
        at = len(self.numbers) + 2 * len(self.cycles) + len(self.gaps)
        matrix = torch.zeros(len(frame), at + sum(c.width for c in self.categories), dtype=dtype)
        hashes = np.zeros(len(frame), dtype=np.int64)
        for rows, part in _pieces(frame, BLOCK_CELLS // max(len(self.numbers), 1)):
            values = number_cells(part, self.numbers, self.dates)
            hashes[rows] = hash_rows(values)
            matrix[rows, :at] = self._number_inputs(torch.from_numpy(values))
        for category in self.categories:
            codes = category.known.find(frame[category.name])
            inputs = category.inputs(codes)
            on = np.flatnonzero(inputs >= 0)
            matrix[on, at + inputs[on]] = 1
            at += category.width
            hashes = hash_rows(codes[:, None].astype(np.float64), hashes)
        return Encoded(matrix, hashes)

    def batches(self, frame: pd.DataFrame) -> Iterator[Encoded]:
        """Encode for serving: in double precision, a batch at a time, and at least one batch."""
        for _, part in _pieces(frame, 8 * BLOCK_CELLS // len(self.sources)):
            encoded = self.encode(part, torch.float64)
            for i, rows in enumerate(encoded.matrix.split(BATCH_ROWS)):
                yield Encoded(rows, encoded.hashes[i * BATCH_ROWS : (i + 1) * BATCH_ROWS])

    def unseen(self, frame: pd.DataFrame) -> list[Notice]:
        """Warn of categories, and of empty cells, that training never saw."""
        marks = (
            (c.name, c.known.find(frame[c.name]) == UNSEEN) for c in self.categories if c.levels
        )
        notices = [_unseen(name, frame[name][new]) for name, new in marks if new.any()]
        empty = np.zeros(len(self.numbers), dtype=np.bool_)
        for _, part in _pieces(frame, BLOCK_CELLS // max(len(empty), 1)):
            empty |= ~np.isfinite(number_cells(part, self.numbers, self.dates)).all(0)
        if empty.any() and (names := [self.numbers[i] for i in self.complete if empty[i]]):
            message = (
                f"{listed(names)} is empty or infinite in some rows, as it never "
                "was in training. Such cells are inferred from the rest of the row, and no "
                "interval allows for that."
            )
            notices.append(Notice("unseen_empty", message))
        if names := [c.name for c in self.categories if not c.has_empty and frame[c.name].hasnans]:
            message = (
                f"{listed(names)} is empty in some rows, as it never was in training. Their "
                "predictions rest on the other columns."
            )
            notices.append(Notice("unseen_empty", message))
        return notices

    def unit_steps(self) -> Tensor:
        """Return the encoded change for one unit of each number column, and zero for a date."""
        varies = self.scaler.high > self.scaler.low
        is_number = torch.tensor(
            [name not in self.dates for name in self.numbers], dtype=torch.bool
        )
        return (varies & is_number) / self.scaler.scale

    def column_gradients(self, matrix: Tensor, gradients: Tensor) -> Tensor:
        """Carry gradients back to the number columns' units. Shapes: (rows, inputs) twice."""
        scaler, at = self.scaler, len(self.numbers)
        unclipped = (matrix[:, :at] > scaler(scaler.low)) & (matrix[:, :at] < scaler(scaler.high))
        by_column = gradients[:, :at] * unclipped / scaler.scale
        for column, days in self.cycles:
            turn = gradients[:, at] * matrix[:, at + 1] - gradients[:, at + 1] * matrix[:, at]
            by_column[:, column] += turn * (2 * math.pi / days)
            at += 2
        return by_column

    def _number_inputs(self, values: Tensor) -> Tensor:
        scaled = self.scaler(values)
        if not self.gaps and not self.cycles:
            return self.imputer.fill(scaled)
        empty = scaled[:, list(self.gaps)].isnan()
        angles = [values[:, [column]] * (2 * math.pi / days) for column, days in self.cycles]
        waves = [wave(angle).nan_to_num() for angle in angles for wave in (torch.sin, torch.cos)]
        return torch.cat([self.imputer.fill(scaled), *waves, empty], dim=1)


def fit_encoder(frame: pd.DataFrame, named: Collection[str] = ()) -> tuple[Encoder, list[Notice]]:
    """Learn how to read each column. Those in `named` are kept even if they look like ids."""
    types = dict(zip(frame.columns, frame.dtypes, strict=True))
    empty = [name for name, count in frame.count().items() if count == 0]
    usable = [name for name in types if name not in set(empty)]
    ids = [
        name
        for name in usable
        if name not in named and types[name].kind != "f" and is_identifier(name, frame[name])
    ]
    if len(ids) == len(usable):
        raise InvalidInput(
            "no_features",
            f"No column is left to learn from: {listed(types)} hold only ids, one-off text or "
            "empty cells. To use one all the same, name it in `features`.",
        )
    numbers = tuple(n for n in usable if types[n].kind in "fiubM" and n not in ids)
    dates = tuple(name for name in numbers if types[name].kind == "M")
    categories = tuple(
        fit_category(name, frame[name], keep_levels=name not in ids)
        for name in usable
        if types[name].kind not in "fiubM" and (name not in ids or frame[name].hasnans)
    )
    statistics = [np.empty((4, 0))]
    gaps: dict[bytes, tuple[int, int]] = {}
    complete: list[int] = []
    for block in _blocks(len(numbers), len(frame)):
        values = number_cells(frame, numbers[block], dates)
        statistics.append(column_statistics(values))
        missing = ~np.isfinite(values)
        complete += (block.start + np.flatnonzero(~missing.any(0))).tolist()
        for column in np.flatnonzero(missing.any(0)):
            pattern = np.packbits(missing[:, column]).tobytes()
            gaps.setdefault(pattern, (-missing[:, column].sum(), block.start + int(column)))
    scaler = Scaler(*torch.from_numpy(np.hstack(statistics)))
    some = frame.iloc[:: max(len(frame) // 1000, 1)]
    encoder = Encoder(
        numbers,
        dates,
        scaler,
        fit_imputer(scaler(torch.from_numpy(number_cells(some, numbers, dates))).float()),
        tuple(sorted(column for _, column in sorted(gaps.values())[:MOST_GAP_FLAGS])),
        tuple(complete),
        tuple((numbers.index(name), days) for name in dates for days in _cycles(frame[name])),
        categories,
    )
    warnings = []
    if ids:
        message = f"Left out {listed(ids)}: ids or text that rarely repeats. "
        warnings.append(Notice("id_columns", message + "To use one, name it in `features`."))
    if empty:
        warnings.append(Notice("empty_columns", f"Left out {listed(empty)}: every cell is empty."))
    return encoder, warnings


def require_columns(frame: pd.DataFrame, names: Sequence[str]) -> None:
    if absent := set(names).difference(frame.columns.tolist()):
        missing = listed([name for name in names if name in absent])
        raise InvalidInput("missing_columns", f"The model needs {missing}, which the rows lack.")


def hash_rows(values: Floats, start: Integers | None = None) -> Integers:
    """Hash each row, optionally on top of earlier hashes. Stored models depend on the result."""
    # Adding zero makes -0.0 and 0.0 one value.
    bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
    keys = np.arange(1, values.shape[1] + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    total: NDArray[np.uint64] = _scramble(bits + keys).sum(axis=1, dtype=np.uint64)
    if start is not None:
        total += _scramble(start.view(np.uint64))
    return total.view(np.int64)


def _scramble(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    return bits ^ (bits >> np.uint64(29))


def _blocks(length: int, breadth: int) -> Iterator[slice]:
    step = max(BLOCK_CELLS // max(breadth, 1), 1)
    return (slice(start, start + step) for start in range(0, length, step))


def _pieces(frame: pd.DataFrame, n_rows: int) -> Iterator[tuple[slice, pd.DataFrame]]:
    """Cut a frame into runs of about so many rows, and at least one run."""
    step = max(n_rows, 1)
    for start in range(0, max(len(frame), 1), step):
        rows = slice(start, start + step)
        yield rows, frame if len(frame) <= step else frame.iloc[rows]


def number_cells(frame: pd.DataFrame, names: Sequence[str], dates: Sequence[str]) -> Floats:
    """Return these columns as numbers, with dates in days and NaN for an empty cell."""
    part = frame if frame.columns.tolist() == list(names) else frame[list(names)]
    if days := {name: _days(part[name]) for name in dates if name in part}:
        part = part.copy()
        for name, values in days.items():
            part[name] = values
    return part.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)


def _days(cells: pd.Series) -> pd.Series:
    moments = pd.to_datetime(cells, utc=True).dt.as_unit("us")
    return (moments - pd.Timestamp(0, tz="UTC").as_unit("us")) / pd.Timedelta(days=1)


def _cycles(cells: pd.Series) -> list[float]:
    """Return the periods that the dates go all the way round, at three phases or more."""
    days = _days(cells).dropna().to_numpy()
    return [
        period
        for period in CYCLE_DAYS
        if np.ptp(days) >= period and len(np.unique((days / period % 1 * 48).round() % 48)) >= 3
    ]


def _unseen(name: str, cells: pd.Series) -> Notice:
    return Notice(
        "unseen_category",
        f'Column "{name}" has {listed(cells.unique())}, which training never saw, in '
        f"{len(cells)} of the rows. Their predictions rest on the other columns.",
    )
