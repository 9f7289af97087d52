"""A DataFrame's columns of number lists, whose lengths may differ."""

from collections.abc import Container, Iterator, Mapping

import numpy as np
import pandas as pd

from lowfold.card import ModelCard
from lowfold.errors import InvalidInput, Notice, quoted
from lowfold.frames.lengths import (
    list_positions,
    longer_list,
    longer_traces,
    padded_lists,
    short_list,
)
from lowfold.spelling import match_names, tidy_name

LONGEST_LIST, MOST_PADDED_CELLS = 100_000, 250_000_000
"""The columns and the cells that a service takes by default."""


def list_lengths(cells: pd.Series) -> pd.Series:
    """Return the length of each list, by its row's position. It is empty for other columns."""
    if cells.dtype.kind != "O" or not _is_list(next(iter(cells.dropna()), None)):
        return pd.Series([], dtype=np.int64)
    return pd.Series({row: len(cell) for row, cell in enumerate(cells) if _is_list(cell)})


def list_width(name: str, cells: pd.Series) -> int:
    """Return how many columns the lists become in a fit, unless those are too many."""
    if (lengths := list_lengths(cells)).empty:
        return 0
    longest, row = int(lengths.max()), lengths.index[int(lengths.argmax())] + 1
    n_cells = longest * len(cells)
    opening = f"Column {quoted(name)} has a list of {longest:,} numbers in row {row}"
    remedy = "Average neighbouring values, or cut each trace into windows."
    if longest > LONGEST_LIST:
        raise InvalidInput(
            "signal_too_long", f"{opening}, and the limit is {LONGEST_LIST:,}. {remedy}"
        )
    if n_cells > MOST_PADDED_CELLS and lengths.min() < longest:
        raise InvalidInput(
            "too_many_cells",
            f"{opening}. Padding the others to that length makes {n_cells:,} cells, and the limit "
            f"is {MOST_PADDED_CELLS:,}. {remedy}",
        )
    return longest


def spread_lists(
    name: str, cells: pd.Series, positions: Mapping[str, int], may_lack: Container[str]
) -> pd.DataFrame:
    """Return these positions of the lists as columns. A list may end before those it `may_lack`."""
    labels = sorted(positions, key=positions.__getitem__)
    lengths, wanted = list_lengths(cells), np.array([positions[label] for label in labels])
    if len(lengths) < cells.count():
        raise _not_numbers(name)
    n_read = max((positions[label] + 1 for label in labels if label not in may_lack), default=0)
    if (lengths < n_read).any():
        raise short_list(
            name, lengths.min(), lengths.max(), n_read, lengths.index[int(lengths.argmin())] + 1
        )
    block, lists = np.full((len(cells), len(labels)), np.nan), cells.array
    for row, n_reached in zip(lengths.index, wanted.searchsorted(lengths), strict=True):
        try:
            values = np.asarray(lists[row], dtype=np.float64)
        except (TypeError, ValueError):
            raise _not_numbers(name) from None
        if values.ndim != 1:
            raise _not_numbers(name)
        block[row, :n_reached] = values[wanted[:n_reached]]
    return pd.DataFrame(block, cells.index, labels, copy=False)


def uneven_lists(frame: pd.DataFrame, names: Container[str]) -> Iterator[Notice]:
    """Warn of those of the named columns whose lists a fit pads."""
    for name, lengths in _lengths_by_column(frame).items():
        if name in names and lengths.min() < lengths.max():
            yield padded_lists(name, lengths.min(), lengths.max())


def unused_positions(frame: pd.DataFrame, card: ModelCard) -> Iterator[Notice]:
    """Warn of lists and traces that are longer than the model reads."""
    yield from longer_traces(card.padded, map(str, frame.columns))
    if read := list_positions(column.name for column in card.columns):
        lengths = _lengths_by_column(frame)
        for name, given in match_names(read, lengths).items():
            yield from longer_list(name, lengths[given].max(), read[name].values())


def _lengths_by_column(frame: pd.DataFrame) -> dict[str, pd.Series]:
    return {
        tidy_name(str(frame.columns[i])): lengths
        for i, dtype in enumerate(frame.dtypes)
        if dtype.kind == "O" and len(lengths := list_lengths(frame.iloc[:, i]))
    }


def _is_list(cell: object) -> bool:
    return isinstance(cell, list | tuple | pd.Series) or (
        isinstance(cell, np.ndarray) and cell.ndim > 0
    )


def _not_numbers(name: str) -> InvalidInput:
    return InvalidInput(
        "unsupported_column",
        f"Column {quoted(name)} must hold a list of numbers in each row that is not empty. Give "
        "each channel a column of its own, or leave the column out.",
    )
