"""A column that says which band a number or a date is in: a grade, an age group, a pass."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice, pairwise
from operator import add, or_

import numpy as np
import pandas as pd
from scipy import special

from lowfold.arrays import Flags, Floats, Integers, pooled
from lowfold.distribution.rules.cells import is_empty, on_grid
from lowfold.distribution.rules.codes import as_column, as_table
from lowfold.distribution.rules.lookups import MOST_LOST
from lowfold.distribution.rules.protocol import Rule, RuleDescription, Values
from lowfold.distribution.rules.survey import Survey, is_convincing
from lowfold.errors import quoted
from lowfold.graph.value import Value
from lowfold.storage import stored

MOST_BANDS, MOST_COLUMNS, SCREENED_ROWS = 16, 128, 12
"""Of one column, the columns that are tried, and each band's rows that rule most numbers out."""
MOST_UNSURE = 0.1
"""The share of rows that may lie where the band is in doubt, since such rows are dropped."""


@stored("bands_rule")
class Bands(Rule):
    """The column stays among the free ones, for the sake of its effects on the others."""

    column: str
    number: str
    values: tuple[str, ...] | tuple[float, ...]
    borders: tuple[tuple[float, float], ...]
    """Where one band surely still holds, and where the next surely does."""

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.number,)

    @property
    def gives(self) -> tuple[str, ...]:
        return (self.column,)

    def restore(self, cells: Values) -> None:
        passed = ((cells[self.number] > end).cast(np.int64) for end, _ in self.borders)
        cells[self.column] = reduce(add, passed).look_up(as_table(as_column(self.values)))

    def broken(self, cells: Values) -> Value:
        number = cells[self.number]
        return reduce(or_, ((number > end) & (number < start) for end, start in self.borders))

    def levels(self) -> dict[str, tuple[str, ...]]:
        texts = tuple(value for value in self.values if isinstance(value, str))
        return {self.column: texts} if texts else {}

    def describe(self) -> list[RuleDescription]:
        text = f"The band that {quoted(self.number)} is in determines {quoted(self.column)}."
        return [RuleDescription("lookup", [self.number, self.column], text)]


def find_bands(survey: Survey, names: Sequence[str], numbers: Sequence[str]) -> Iterator[Bands]:
    """Yield each of `names` with the numbers that it bands, the surest first."""
    few = (n for n in names if len(pd.unique(survey.cells[n][:64])) <= MOST_BANDS + 1)
    few = (n for n in few if len(survey.tally(n).values) <= MOST_BANDS)
    columns = list(islice((n for n in few if survey.tally(n).shared.all()), MOST_COLUMNS))
    sample = survey.matrix(numbers if columns else ())
    for name in columns if numbers else ():
        tally = survey.tally(name)
        levels = tally.of_row[survey.sample]
        rows = [np.flatnonzero(levels == i)[:SCREENED_ROWS] for i in range(len(tally.values))]
        apart = np.flatnonzero(_are_apart([sample[some] for some in rows if len(some)])).tolist()
        found = (_bands(survey, name, numbers[j], len(columns) * len(numbers)) for j in apart)
        yield from (rule for _, rule in sorted(filter(None, found), key=lambda pair: pair[0]))


def _are_apart(groups: Sequence[Floats]) -> Flags:
    """Flag the columns in which no two groups' ranges meet. Shapes: (rows, columns) each."""
    least, most = (np.sort([end.reduce(g) for g in groups], 0) for end in (np.fmin, np.fmax))
    return np.asarray(~(least[1:] <= most[:-1]).any(0))


def _bands(survey: Survey, name: str, number: str, n_tried: int) -> tuple[float, Bands] | None:
    """Return the share of rows that are in doubt, and the rule."""
    tally, cells = survey.tally(name), survey.cells[number]
    if (np.isnan(cells) & ~is_empty(survey.cells[name])).mean() > MOST_LOST:
        return None
    counted = ~np.isnan(cells) & survey.independent(cells, tally.of_row)
    groups = [np.sort(cells[counted & (tally.of_row == i)]) for i in range(len(tally.values))]
    sizes: Integers = np.array([len(group) for group in groups])
    if sizes.min() < 3 or all(g[0] == g[-1] for g in groups) or not _are_apart(groups):
        return None
    ways = special.gammaln(sizes.sum() + 1) - special.gammaln(np.r_[sizes, len(sizes)] + 1).sum()
    order, steps = np.argsort([group[0] for group in groups]), survey.steps(number)
    borders = tuple(_border(groups[i], groups[j], steps) for i, j in pairwise(order))
    unsure = sum(float(((cells > end) & (cells < start)).mean()) for end, start in borders)
    # Between clusters there is no border to keep, and a generator leaves the space empty itself.
    width = sum(start - end for end, start in borders) - len(borders) / (steps or np.inf)
    spread = groups[order[-1]][-1] - groups[order[0]][0]
    if not is_convincing(ways, n_tried) or max(unsure, width / spread / 2) > MOST_UNSURE:
        return None
    return width / spread, Bands(name, number, tuple(tally.values[order].tolist()), borders)


def _border(below: Floats, above: Floats, steps: float) -> tuple[float, float]:
    """Unless they are one step apart, the ends are means of three cells and so no row's own."""
    if steps and round((above[0] - below[-1]) * steps) == 1:
        return float(below[-1]), float(above[0])
    end, start = on_grid(np.r_[pooled(below[-3:])[0], pooled(above[:3])[0]], steps).tolist()
    return end, start
