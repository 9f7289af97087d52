"""Columns that give a class away: by being filled, by leaving a usual value, or by their levels.

A measurement that merely separates classes well, as a petal's width does, is no leak.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from lowfold.arrays import Floats, Integers
from lowfold.errors import quoted
from lowfold.supervised.leaks.marks import (
    COPY_ERROR,
    Classes,
    count_levels,
    measure,
    measure_levels,
)
from lowfold.supervised.leaks.sample import Leak, LeakSample, are_bands, band_quantiles

MOST_CODES = 40
"""Whole numbers with no more values than this may be codes."""
MOST_STEPS = 12
"""Whole numbers that fill a range with more values than this may be a measurement."""
GAP_RECALL = 0.3
VALUE_RECALL = 0.6
"""The share of a class that must be marked by a gap, or by a value, that almost no others have."""
WIDE_RECALL = 0.85
WIDE = 200
"""The same among more number columns than this, where many a measurement rests on a floor."""
GAP_STRAYS = 0.15
VALUE_STRAYS = 0.06
"""Rows of other classes that may have such a mark, for each row of the class."""
CUT_ROWS = 50
"""Rows outside the commonest class. With fewer, a noisy cause may separate them by luck."""
BLOCK_COUNTS = 2**20


def gap_leaks(sample: LeakSample, classes: Classes) -> Iterator[Leak]:
    """Yield the columns that are filled, or empty, for one class only."""
    names = [*sample.names, *sample.categories]
    empty = np.column_stack(
        [np.isnan(sample.numbers), *(c == 0 for c in sample.categories.values())]
    )
    gappy = np.flatnonzero(empty.any(0))
    counts = count_levels(empty[:, gappy].astype(np.int64), classes)
    told: set[int] = set()
    marks = [measure(counts[:, level], sample, classes) for level in (0, 1)]
    # "Filled only for those who left" says more than "empty only for those who stayed".
    for state, mark in zip(("filled", "empty"), marks, strict=True):
        exclusive = mark.is_exclusive(GAP_RECALL, GAP_STRAYS)
        if state == "empty":
            exclusive &= ~classes.is_common
        for i, which in np.argwhere(mark.is_copy() | exclusive):
            if i not in told:
                told.add(i)
                only = "almost only" if mark.strays[i, which] else "only"
                yield Leak(names[gappy[i]], f"is {state} {only} {classes.where(which)}")


def value_leaks(sample: LeakSample, classes: Classes) -> Iterator[Leak]:
    """Yield the columns whose values are a class under another name."""
    step = max(BLOCK_COUNTS // (_most_levels(classes) * len(classes.phrases)), 1)
    for start in range(0, len(sample.names), step):
        levels = _number_levels(sample.numbers[:, start : start + step], classes)
        yield from _level_leaks(sample.names[start : start + step], levels, sample, classes)
    for name, codes in sample.categories.items():
        yield from _level_leaks([name], codes[:, None], sample, classes)
    yield from _cut_leaks(sample, classes)


def _most_levels(classes: Classes) -> int:
    return max(MOST_CODES, 2 * len(classes.phrases))


def _number_levels(numbers: Floats, classes: Classes) -> Integers:
    """Return 0 for an empty cell, and a level for each code. Shapes: (rows, columns) twice.

    A measurement has two levels: the value at which it piles up, if any, and the rest.
    """
    cells = np.array(numbers.T, order="C")
    ordered, empty = np.sort(cells, axis=1), np.isnan(cells)
    rises = ordered[:, 1:] > ordered[:, :-1]
    n_values, last = 1 + rises.sum(1), np.maximum((~empty).sum(1) - 1, 0)
    piles = np.take_along_axis(ordered, np.outer(last, [0, 1, 2]) // 2, 1)
    piles = np.column_stack([piles, np.zeros(len(cells))])
    tallest = np.argmax([(cells == pile[:, None]).sum(1) for pile in piles.T], 0)
    levels = 1 + (cells != piles[np.arange(len(cells)), tallest, None])
    few = np.flatnonzero((n_values > 2) & (n_values <= _most_levels(classes)))
    whole = ~(np.floor(cells[few]) < cells[few]).any(1)
    coded = few[whole | (n_values[few] <= 2 * len(classes.phrases))]
    ranks = np.ones((len(coded), len(numbers)), dtype=np.int64)
    ranks[:, 1:] += rises[coded].cumsum(1)
    levels[coded[:, None], cells[coded].argsort(1)] = ranks
    return np.where(empty, 0, levels).T


def _level_leaks(
    names: Sequence[str], levels: Integers, sample: LeakSample, classes: Classes
) -> Iterator[Leak]:
    counts, sizes = count_levels(levels, classes), classes.sizes
    by_level = measure_levels(counts, sample, classes)
    usual = counts[np.arange(len(names)), counts.sum(2).argmax(1)]
    has_usual = (counts.sum(2).argmax(1) > 0)[:, None]
    unusual = measure((sizes - counts[:, 0] - usual) * has_usual, sample, classes)
    wide = len(sample.names) > WIDE and names[0] not in sample.categories
    exclusive = (
        unusual.is_exclusive(WIDE_RECALL if wide else VALUE_RECALL, VALUE_STRAYS)
        & ~classes.is_common
    )
    copies = by_level.is_copy()
    for i in np.flatnonzero((copies | unusual.is_copy() | exclusive).any(1)).tolist():
        marked = unusual.is_copy()[i] | exclusive[i]
        if not marked.any() and _is_measured(names[i], counts[i, 1:], sample):
            continue
        right = by_level.recall[i] @ sizes / len(levels)
        if copies[i].sum() > 1 and right >= 1 - 2 * COPY_ERROR:
            how = "every" if (by_level.recall[i] == 1).all() else "nearly every"
            yield Leak(names[i], f"tells the class of {quoted(classes.target)} in {how} row")
        else:
            which = int(np.where(copies[i] | marked, classes.totals, np.inf).argmin())
            yield Leak(names[i], f"has values that occur almost only {classes.where(which)}")

    partly = np.flatnonzero((counts[:, 0].sum(1) > 0) & ~copies.any(1))
    for i in partly[
        measure_levels(counts[partly, 1:], sample, classes).is_copy().mean(1) > 0.5
    ].tolist():
        if not _is_measured(names[i], counts[i, 1:], sample):
            yield Leak(names[i], f"tells the class of {quoted(classes.target)} where it is filled")


def _is_measured(name: str, counts: Integers, sample: LeakSample) -> bool:
    """Say whether whole numbers fill a range, along which the classes follow one another.

    Shapes: (levels, classes).
    """
    if name in sample.categories:
        return False
    values = np.unique(sample.numbers[:, sample.names.index(name)])
    leads = 2 * counts > counts.sum(1, keepdims=True)
    values, leader = values[np.isfinite(values)], leads[leads.any(1)].argmax(1)
    in_turn = np.count_nonzero(np.diff(leader)) < max(leads.shape[1], len(values) / 5)
    return bool(in_turn and len(values) > max(MOST_STEPS, np.ptp(values) / 3, leads.shape[1]))


def _cut_leaks(sample: LeakSample, classes: Classes) -> Iterator[Leak]:
    """Yield the numbers that the classes were cut from, and class numbers with a little noise."""
    sizes = classes.sizes[classes.sizes > 0]
    if special.gammaln(sizes.sum() + 1) - special.gammaln(sizes + 1).sum() < sample.least_evidence:
        return
    by_class = sample.numbers[classes.codes.argsort()]
    starts = sizes.cumsum() - sizes
    lows, highs = (np.sort(end.reduceat(by_class, starts), 0) for end in (np.fmin, np.fmax))
    columns = np.flatnonzero((lows[1:] > highs[:-1]).all(0) & ~sample.is_time)
    names, target = {sample.names[column] for column in columns}, quoted(classes.target)
    for column in columns[:MOST_CODES]:
        values = sample.numbers[:, column]
        known = np.isfinite(values)
        bands = band_quantiles(values[known], classes.codes[known])
        if bands is None or known.mean() < 0.5:
            continue
        if (bands[1:, 0] - bands[:-1, -1]).min() > 1.5 * (bands[:, -1] - bands[:, 0]).max():
            yield Leak(sample.names[column], f"tells the class of {target} in every row")
        elif (
            sizes.sum() - sizes.max() >= CUT_ROWS
            and are_bands(bands)
            # Where no other column bears on it, the column is all there is to learn from.
            and sample.others_predict(values, names)
        ):
            yield Leak(sample.names[column], f"is what the classes of {target} were cut from")
