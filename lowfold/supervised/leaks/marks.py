"""How well something in a column's cells, such as being empty or a level, picks out a class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from lowfold.arrays import Flags, Floats, Integers
from lowfold.errors import quoted
from lowfold.supervised.leaks.sample import LeakSample

COPY_ERROR = 0.04
"""The share of the rows, and of a class's rows, about which a copy may be wrong."""
COPY_PRECISION = 0.6
"""A copy that errs in 3% of the rows is still right this often about a class of 5%."""
LEVEL_RATIO = 10
"""A level stands for a class if it is this many times as common in it as outside."""
RATE_OUTSIDE = 0.04
"""The mark's rate in the other classes, against its rate in the class."""


@dataclass(frozen=True)
class Classes:
    target: str
    codes: Integers
    """Each sampled row's class."""
    phrases: Sequence[str]
    """What follows `where "y" is` for each class."""
    totals: Floats
    """Each class's rows in the whole table."""

    @property
    def sizes(self) -> Integers:
        return np.bincount(self.codes, minlength=len(self.phrases))

    @property
    def is_common(self) -> Flags:
        """Many rows can be free of a rare class without giving the common one away."""
        return np.asarray(self.totals > 0.6 * self.totals.sum())

    def where(self, which: int) -> str:
        return f"where {quoted(self.target)} is {self.phrases[which]}"


@dataclass(frozen=True)
class Mark:
    """How well something in a cell picks out each class. Shapes: (columns, classes)."""

    recall: Floats
    false_rate: Floats
    strays: Floats
    """Marked rows of other classes for each of this one, in the whole table."""
    beyond_chance: Flags
    few_errors: Flags

    def is_copy(self) -> Flags:
        # Among many classes, a copy's errors are spread over them all.
        most_strays = (1 / COPY_PRECISION - 1) / min(self.recall.shape[1] - 1, 6)
        return self.beyond_chance & self.few_errors & (self.strays <= most_strays)

    def is_exclusive(self, least_recall: float, most_strays: float) -> Flags:
        rare_outside = self.false_rate <= RATE_OUTSIDE * self.recall
        rare_outside &= self.strays <= most_strays
        return self.beyond_chance & rare_outside & (self.recall >= least_recall)


def count_levels(levels: Integers, classes: Classes) -> Integers:
    """Shapes: (rows, columns) -> (columns, levels, classes)."""
    shape = (levels.shape[1], int(levels.max(initial=1)) + 1, len(classes.phrases))
    cells = (np.arange(shape[0]) * shape[1] + levels) * shape[2] + classes.codes[:, None]
    return np.bincount(cells.ravel("K"), minlength=int(np.prod(shape))).reshape(shape)


def measure(
    hits: Integers,
    sample: LeakSample,
    classes: Classes,
    wrong: Integers | None = None,
    sizes: Integers | None = None,
) -> Mark:
    """Of each class's `sizes` rows `hits` are marked, and so are `wrong` rows of other classes."""
    sizes = np.maximum(classes.sizes if sizes is None else sizes, 1)
    n_rows = sizes.sum(-1, keepdims=True)
    wrong = hits.sum(1, keepdims=True) - hits if wrong is None else wrong
    recall, false_rate = hits / sizes, wrong / np.maximum(n_rows - sizes, 1)
    others = classes.totals.sum() - classes.totals
    strays = false_rate * others / np.maximum(recall * classes.totals, 1e-9)
    # The odds against drawing the marked rows, with so many of the class, by chance.
    evidence = _log_choices(n_rows, hits + wrong) - _log_choices(sizes, hits)
    evidence -= _log_choices(np.maximum(n_rows - sizes, wrong), wrong)
    beyond_chance = evidence >= sample.least_evidence + np.log(len(classes.phrases) - 1)
    missed = sizes - hits
    few_errors = missed + wrong <= np.maximum(COPY_ERROR * n_rows - 1, 0)
    few_errors &= missed <= COPY_ERROR * sizes + np.minimum(0.1 * sizes, 1.5)
    # A mark on nearly all of a common class is no copy if the rest still outnumber a rare one.
    few_errors &= (1 - recall) * classes.totals <= (1 / COPY_PRECISION - 1) * others
    return Mark(recall, false_rate, strays, beyond_chance, few_errors)


def _log_choices(n: Integers, k: Integers) -> Floats:
    return np.asarray(-np.log1p(n) - special.betaln(n - k + 1, k + 1))


def measure_levels(counts: Integers, sample: LeakSample, classes: Classes) -> Mark:
    """Judge each row by the other rows of its level, so that one-off levels count for nothing."""
    sizes = counts.sum(1, keepdims=True)
    outside, others = (part.sum(2, keepdims=True) - part for part in (counts, sizes))
    hit = (counts - 1) * others > LEVEL_RATIO * outside * (sizes - 1)
    taken = (counts > 0) & (counts * (others - 1) > LEVEL_RATIO * (outside - 1) * sizes)
    return measure((counts * hit).sum(1), sample, classes, (outside * taken).sum(1), sizes[:, 0])
