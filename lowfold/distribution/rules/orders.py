"""A number or a date that is never below some others."""

from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from operator import or_

import numpy as np

from lowfold.arrays import Flags, Floats
from lowfold.distribution.rules.cells import Domain
from lowfold.distribution.rules.protocol import Cells, Rule, RuleDescription, Values
from lowfold.distribution.rules.survey import Survey, is_convincing
from lowfold.errors import quoted
from lowfold.graph.value import Value
from lowfold.storage import stored

WINDOW = 2048
"""Columns that are compared with one another. A wider table is taken in overlapping runs."""
EXTREME_ROWS, CHUNK_ROWS, MOST_PAIRS, MOST_ORDERS = 6, 64, 50_000, 512
LEAST_OVERLAP = 0.01
"""An order says something if independent columns would break it in this share of rows."""
CLOSE, MOST_CLOSE = 0.1, 0.03
"""Where more than this share of rows are within so many deviations of breaking an order, a
generator would often break it, and dropping those rows would thin the close calls and the ties."""


@stored("order_rule")
class Order(Rule):
    column: str
    lower: tuple[str, ...]
    is_strict: tuple[bool, ...]
    are_dates: bool
    excess: str | None = None
    """What is learnt instead of the column: its steps above the greatest of the others."""
    domain: Domain | None = None

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.excess or self.column, *self.lower)

    @property
    def gives(self) -> tuple[str, ...]:
        return (self.column,) if self.excess else ()

    def free(self, cells: Cells) -> None:
        if self.excess and self.domain:
            excess = cells.pop(self.column) - reduce(np.fmax, (cells[n] for n in self.lower))
            steps = self.domain.steps
            cells[self.excess] = np.floor(excess * steps + 0.5) if steps else excess

    def restore(self, cells: Values) -> None:
        if self.excess and self.domain:
            floor = reduce(lambda a, b: a.op("Max", b), (cells[name] for name in self.lower))
            excess = cells[self.excess] / (self.domain.steps or 1.0)
            cells[self.column] = self.domain.rounded(floor + excess)

    def broken(self, cells: Values) -> Value:
        column = cells[self.column]
        flags = [
            cells[name] >= column if is_strict else cells[name] > column
            for name, is_strict in zip(self.lower, self.is_strict, strict=True)
        ]
        return reduce(or_, flags + ([self.domain.excludes(column)] if self.domain else []))

    def describe(self) -> list[RuleDescription]:
        words = ("is no later than", "is before") if self.are_dates else ("≤", "<")
        return [
            RuleDescription(
                "order",
                [name, self.column],
                f"{quoted(name)} {words[strict]} {quoted(self.column)}.",
            )
            for name, strict in zip(self.lower, self.is_strict, strict=True)
        ]


def find_orders(
    survey: Survey, names: Sequence[str], implied: Collection[tuple[str, str]]
) -> dict[str, list[str]]:
    """Return the columns just below each column, leaving out what chains or `implied` pairs say."""
    dates = [name for name in names if survey.types[name] == "datetime"]
    numbers = [name for name in names if survey.types[name] != "datetime"]
    pairs: dict[tuple[str, str], None] = {}
    for alike in (dates, numbers):
        for start in range(0, max(len(alike) - WINDOW // 2, len(alike) > 1), WINDOW // 2):
            pairs |= dict.fromkeys(_direct_pairs(survey, alike[start : start + WINDOW]))
    lower: dict[str, list[str]] = {}
    for low, high in list(pairs)[:MOST_ORDERS]:
        if (low, high) not in implied and _is_rule(survey, low, high, len(names) ** 2):
            lower.setdefault(high, []).append(low)
    return lower


def _direct_pairs(survey: Survey, names: Sequence[str]) -> Iterator[tuple[str, str]]:
    sample = np.ascontiguousarray(survey.matrix(names))
    below = _screened(sample)
    some = np.flatnonzero(below.any(0) | below.any(1))
    below = below[np.ix_(some, some)]
    # Of two columns that are equal wherever both are known, neither is below the other.
    below &= ~below.T
    links = below.astype(np.float32)
    is_whole = np.array([names[i] not in survey.gappy for i in some], np.bool_)
    chained = links[:, is_whole] @ links[is_whole] > 0
    for i, j in np.argwhere(below & ~chained):
        yield names[some[i]], names[some[j]]


def _screened(sample: Floats) -> Flags:
    """Return whether each column is never above each other, while their ranges overlap."""
    n_rows, n_columns = sample.shape
    lows, highs = (np.nan_to_num(sample, nan=fill) for fill in (np.inf, -np.inf))
    below = highs.max(0)[:, None] > lows.min(0)
    np.fill_diagonal(below, False)
    # A column is likeliest to pass another where it is greatest.
    tops = np.argpartition(highs.T, -min(EXTREME_ROWS, n_rows), axis=1)[:, -EXTREME_ROWS:]
    for rows in tops.T:
        below &= ~(sample[rows] < sample[rows, np.arange(n_columns)][:, None])
    low, high = np.argwhere(below)[:MOST_PAIRS].T
    for start in range(0, n_rows, CHUNK_ROWS):
        chunk = sample[start : start + CHUNK_ROWS].T.copy()
        holds = ~(chunk[low] > chunk[high]).any(1)
        low, high = low[holds], high[holds]
    below[:] = False
    below[low, high] = True
    return np.asarray(below)


def _is_rule(survey: Survey, low: str, high: str, n_candidates: int) -> bool:
    lows, highs = survey.cells[low], survey.cells[high]
    if (lows > highs).any():
        return False
    rows = survey.independent(lows, highs) & (lows <= highs)
    lows, highs = np.sort(lows[rows])[::-1], np.sort(highs[rows])
    # From the greatest down, each lower cell takes one of the higher cells that it does not pass.
    n_above, n_taken = len(highs) - np.searchsorted(highs, lows), np.arange(len(lows))
    surprise = -np.log((n_above - n_taken) / (len(lows) - n_taken)).sum()
    overlaps = n_above.sum() <= (1 - LEAST_OVERLAP) * len(lows) ** 2
    return bool(overlaps) and is_convincing(surprise, n_candidates)


def order_of(survey: Survey, column: str, lower: Sequence[str], may_derive: bool) -> Order:
    cells = survey.cells[column]
    is_strict = tuple(not (survey.cells[name] == cells).any() for name in lower)
    are_dates = survey.types[column] == "datetime"
    known = ~np.isnan(cells)
    excess = (cells - reduce(np.fmax, (survey.cells[name] for name in lower)))[known]
    is_close = np.mean(excess <= CLOSE * cells[known].std()) > MOST_CLOSE
    if not may_derive or not is_close or np.isnan(excess).mean() > MOST_CLOSE:
        return Order(column, tuple(lower), is_strict, are_dates)
    name = survey.new_name(f"{column} (excess)")
    return Order(column, tuple(lower), is_strict, are_dates, name, survey.domain(column))
