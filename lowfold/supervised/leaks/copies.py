"""Columns that are a number target again: in other units, rounded, banded or a little noisy."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from lowfold.arrays import Flags, Floats, Integers
from lowfold.errors import quoted
from lowfold.supervised.leaks.sample import Leak, LeakSample, are_bands, band_quantiles, correlation

SCREEN_CELLS = 10**6
LEAST_AGREEMENT = 0.7
"""Goodman and Kruskal's gamma, from which a column is looked at closely."""
MOST_LOOKED_AT = 40
EXACT = 0.012
"""A copy's noise as a share of the target's spread. No measured cause is closer than this."""
CALIBRATION, CALIBRATION_COLUMNS = 0.001, 3
"""The same, in a table of so few columns that it may be an instrument's calibration curve."""
SAME_UNITS = 0.06
"""The same, for a column that also has the target's size."""
REDUNDANT = 0.115
"""The same, for a column that leaves nothing to other columns which do predict the target."""
WRONG_CELLS = 0.04
"""The share of a copy's cells that may be anything."""
FEWEST_ROWS = 10
FEWEST_RANKED = 30
FEWEST_BANDED = 80
"""With fewer rows than these, a noisy cause may keep the target's order, or one cut, by luck."""
PILE = 0.1
"""A value in this share of a column's cells may stand for "not known yet"."""


@dataclass(frozen=True)
class _Line:
    noise: float
    """The residuals' size against the target's spread."""
    residuals: Floats
    """NaN in the rows that the line does not cover."""
    same_units: bool
    drift: float
    """The noise of the best guess from the target's previous value alone."""


def copy_leaks(sample: LeakSample, target: int) -> Iterator[Leak]:
    values, name = sample.data.truth[sample.at, target], quoted(sample.data.target.names[target])
    for column, levels in sample.categories.items():
        if _is_banded(values[levels > 0], levels[levels > 0], sample):
            yield Leak(column, f"is {name} cut into bands")
    lines: dict[str, _Line] = {}
    exact: list[str] = []
    for i in _screen(sample, values):
        column, cells = sample.names[i], sample.numbers[:, i]
        filled = np.isfinite(cells)
        known = filled & ~_piled(cells) & ~_piled(values, 0.5)
        line = _best_line(cells, values, known, sample, target)
        where = " where it is filled" if filled.mean() < 0.9 else ""
        # Any two flags are equal wherever neither is 0.
        seen = known if len(np.unique(values[known])) > 1 else filled
        if (cells[seen] == values[seen]).sum() >= max(0.9 * seen.sum(), FEWEST_RANKED):
            # Where the target seldom changes, its last value or its usual one is as often equal.
            if (cells != values)[seen].sum() > 0.2 * np.count_nonzero(np.diff(values[seen])):
                continue
            reason = f"is a copy of {name}{where}"
        elif _counts_rows(cells):
            continue
        elif line and line.noise <= EXACT * 1e-3:
            reason = f"is {name} on another scale{where}"
        elif any(_keeps_order(cells[rows], values[rows], sample) for rows in (filled, known)):
            reason = f"is {name} rounded, banded or on another scale{where}"
        else:
            if line and line.noise <= min(REDUNDANT, 0.5 * line.drift):
                lines[column] = line
            continue
        exact.append(column)
        yield Leak(column, reason)
    if not lines:
        return
    suspects = {*exact, *lines}
    redundant = sample.others_predict(values, suspects)
    least = CALIBRATION if len(sample.data.encoder.columns) <= CALIBRATION_COLUMNS else EXACT
    for column, line in lines.items():
        most = REDUNDANT if redundant else SAME_UNITS if line.same_units else least
        # What a dominant cause leaves over, the other causes explain. A copy's noise is its own.
        if line.noise <= most and not sample.others_predict(line.residuals, suspects):
            scale = "" if line.same_units else " on another scale"
            yield Leak(column, f"is nearly a copy of {name}{scale}")


def _screen(sample: LeakSample, values: Floats) -> Integers:
    """Return the columns that order random pairs of rows most as the target does."""
    n_rows, n_columns = sample.numbers.shape
    n_pairs = np.clip(SCREEN_CELLS // max(n_columns * sample.data.truth.shape[1], 1), 200, 8000)
    first, second = np.random.default_rng(0).integers(n_rows, size=(2, n_pairs))
    left, right = sample.numbers[first], sample.numbers[second]
    turns = (left > right).astype(np.int8) - (left < right)
    turns *= np.sign(values[first] - values[second]).astype(np.int8)[:, None]
    agreement = np.zeros(n_columns)
    for counted in (turns, turns * ((left != 0) & (right != 0))):
        agreement = np.maximum(agreement, abs(counted.sum(0)) / (abs(counted).sum(0) + 4))
    agreement[sample.is_time] = 0
    best = (-agreement).argsort(kind="stable")[:MOST_LOOKED_AT]
    return np.sort(best[agreement[best] >= LEAST_AGREEMENT])


def _piled(cells: Floats, share: float = PILE) -> Flags:
    """Mark the zeros, if they are many."""
    return np.asarray((cells == 0) & ((cells == 0).mean() >= share))


def _counts_rows(cells: Floats) -> bool:
    """Say whether a column moves in even steps down the table, as a clock or a sweep does."""
    steps = np.diff(cells)
    steps = steps[steps != 0]
    if len(steps) < FEWEST_ROWS or not ((steps > 0).all() or (steps < 0).all()):
        return False
    multiples = steps / abs(steps).min()
    return bool(np.allclose(multiples, multiples.round(), rtol=0, atol=0.01))


def _keeps_order(cells: Floats, values: Floats, sample: LeakSample) -> bool:
    """Say whether no two rows are ordered one way by the column and another by the target."""
    if len(cells) < FEWEST_RANKED:
        return False
    if not any(
        (np.diff(signed[np.lexsort((signed, values))]) >= 0).all() for signed in (cells, -cells)
    ):
        return False
    levels, steps = (np.unique(part, return_inverse=True)[1] for part in (cells, values))
    if min(levels.max(), steps.max()) >= np.clip(len(cells) // 5, FEWEST_ROWS, FEWEST_RANKED):
        # Two columns that are never both above zero keep each other's order too.
        return abs(correlation(stats.rankdata(cells), stats.rankdata(values))) > LEAST_AGREEMENT
    return _is_banded(values, levels, sample) or (
        steps.max() >= 4 and _is_banded(cells, steps, sample)
    )


def _is_banded(values: Floats, levels: Integers, sample: LeakSample) -> bool:
    sizes = np.bincount(levels)
    sizes = sizes[sizes > 0]
    # Any levels of one row each are bands, in some order.
    evidence = special.gammaln(len(levels) + 1) - special.gammaln(sizes + 1).sum()
    if evidence - special.gammaln(len(sizes) + 1) < sample.least_evidence:
        return False
    if (bands := band_quantiles(values, levels)) is None:
        return False
    one_to_one = (bands[:, 0] == bands[:, -1]).all()
    enough = len(values) >= max(FEWEST_BANDED / (len(bands) - 1), FEWEST_RANKED)
    return bool(one_to_one or (enough and are_bands(bands)))


def _best_line(
    cells: Floats, values: Floats, known: Flags, sample: LeakSample, target: int
) -> _Line | None:
    """Fit the target to a column by a robust line, with either on a log scale if that is closer."""
    x, y = cells[known], values[known]
    if len(x) < FEWEST_ROWS or len(np.unique(y)) < FEWEST_ROWS // 2:
        return None
    xs = [x, np.log(x)] if x.min() > 0 else [x]
    ys = [y, np.log(y)] if sample.data.truth[:, target].min() > 0 else [y]
    fits = [(_residuals(u, v), v) for u in xs for v in ys]
    noises = [_size(left) / _size(v - np.median(v)) for left, v in fits]
    (left, v), residuals = fits[int(np.argmin(noises))], np.full(len(cells), np.nan)
    residuals[known] = left
    whole = sample.data.truth[:, target]
    drift = _previous_error(whole if v is y else np.log(whole), v, sample, known)
    same_units = _size(x - y) <= 2 * REDUNDANT * _size(y - np.median(y))
    return _Line(min(noises), residuals, same_units, drift / _size(v - np.median(v)))


def _residuals(x: Floats, y: Floats) -> Floats:
    """Return what a line leaves, whose slope is the median between rows far apart in `x`."""
    order, half = x.argsort(), len(x) // 2
    run, rise = (part[order[-half:]] - part[order[:half]] for part in (x, y))
    left = y - x * (np.median(rise[run > 0] / run[run > 0]) if run.any() else 0)
    return np.asarray(left - np.median(left))


def _size(errors: Floats) -> float:
    """Return the mean absolute error, without the few largest."""
    return max(
        float(np.sort(abs(errors))[: -int(WRONG_CELLS * len(errors)) or None].mean()), 1e-300
    )


def _previous_error(whole: Floats, sampled: Floats, sample: LeakSample, known: Flags) -> float:
    """Return how much the target changes from row to row, or from date to date.

    Where that is little, yesterday's value or a count of days is close to it and no leak.
    """
    series = [whole]
    for column in np.flatnonzero(sample.is_time)[:3]:
        series.append(sampled[sample.numbers[known, column].argsort(kind="stable")])
    steps = [np.diff(values) for values in series]
    # A table sorted by its target, or with replicates side by side, says nothing about time.
    moving = [step[step != 0] for step in steps if (step > 0).any() and (step < 0).any()]
    return min((_size(step) for step in moving), default=np.inf)
