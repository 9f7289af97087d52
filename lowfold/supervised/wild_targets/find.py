"""Finds target cells that are slips of the hand, and leaves true extremes alone.

A cell is wild when three things hold. It lies beyond a gap that the tail under it cannot explain,
among the values or among the residuals of a rough fit. A slip would account for it: with its point
moved or its sign changed it is ordinary. And nothing in its row's inputs accounts for it.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers
from lowfold.errors import Notice, joined, quoted
from lowfold.supervised.rough_fit import local_predictions
from lowfold.supervised.wild_targets.expected import (
    CLEARLY,
    FEWEST_VALUES,
    RoughTarget,
    fit_rough_targets,
    keeps_clear_of_zero,
    multiplies,
    ordinary_error,
)
from lowfold.supervised.wild_targets.extremes import MOST_SHARE, cluster, cut_off, isolation
from lowfold.supervised.wild_targets.units import wrong_units

LEAST_GAP = np.log(2)
"""A value that is not twice as far out as the rest does little harm, however light their tail."""
SECOND_OPINION = 50
"""How much likelier a gap may be where something else speaks against the cell too."""
CLOSE_FIT = np.log(2)
"""A fit is close if it is seldom off by a factor of two."""
TINY = np.log(50)
"""A gap this wide under the smallest amounts is none that added noise leaves."""
LONE_RANGES = 0.25
"""An input this share of its range beyond the others' accounts for a target e times as far out."""
ABSURD = 20
"""This many times as far out as any ordinary value, a cell needs no particular slip to be wild."""
ABSURD_COUNT = 200
"""The same for counts, which have true bursts."""
LARGEST_COUNT = 1000
"""Whole numbers with a greater median are amounts, which may have been rounded after a slip."""
FEW_LEVELS = 20
"""Among so few values, as in a price list, a far one that keeps coming back is one of them."""
MOST_NAMED = 10
"""Rows that a warning names. The rest are counted."""


def find_wild_targets(
    rows: Tensor, truth: Floats, groups: Integers, timeless: Flags | None = None
) -> Flags:
    """Mark the wild cells. `timeless` marks the inputs that are not dates.

    Shapes: (rows, inputs), (rows, targets), (rows,), (inputs,) -> (rows, targets).
    """
    wild = np.zeros(truth.shape, dtype=np.bool_)
    timeless = np.ones(rows.shape[1], dtype=np.bool_) if timeless is None else timeless
    # A zero is never a slip, and a pile of them says nothing about the other values' tail.
    known = np.isfinite(truth) & (truth != 0)
    for target in np.flatnonzero(known.sum(0) >= FEWEST_VALUES):
        at = np.flatnonzero(known[:, target])
        inputs = rows if len(at) == len(rows) else rows[at]
        wild[at, target] = wrong_units(inputs, truth[at, target], groups[at], timeless)
    known &= ~wild
    alike: dict[bytes, list[int]] = {}
    for target in np.flatnonzero(known.sum(0) >= FEWEST_VALUES):
        alike.setdefault(known[:, target].tobytes(), []).append(int(target))
    for targets in alike.values():
        at = np.flatnonzero(known[:, targets[0]])
        inputs, cells = rows if len(at) == len(rows) else rows[at], np.ix_(at, np.array(targets))
        share = len(at) / (len(at) + int((truth[:, targets[0]] == 0).sum()))
        fits = fit_rough_targets(inputs, truth[cells], groups[at], share)
        wild[cells] = np.column_stack([_wild_cells(inputs, target) for target in fits])
    return wild


def _wild_cells(rows: Tensor, target: RoughTarget) -> Flags:
    extreme = _beyond_gaps(target)
    if not extreme.any() or (~extreme).sum() < FEWEST_VALUES - 1:
        return np.zeros_like(extreme)
    wild = extreme.copy()
    wild[extreme] = _like_slips(target, extreme)
    wild &= ~_as_expected(target, extreme)
    if wild.any():
        wild &= ~_explained(rows, target, extreme)
    # A value within the others' range is wild only if the rough fit is right about its row.
    ordinary = target.values[~extreme]
    doubtful = wild & (target.values > ordinary.min() / 2) & (target.values < 2 * ordinary.max())
    if doubtful.any():
        wild[doubtful] = ~_local_fit_agrees(rows, target, extreme, doubtful)
    return wild


def _beyond_gaps(target: RoughTarget) -> Flags:
    def beyond(sizes: Floats, least_gap: float = LEAST_GAP, lenience: float = 1.0) -> Flags:
        by_sample = np.full(target.samples.max() + 1, -np.inf)
        np.fmax.at(by_sample, target.samples, sizes)
        return sizes > cut_off(by_sample, least_gap, lenience * target.share)

    values, logs = target.values, target.log_residuals
    with np.errstate(divide="ignore", invalid="ignore"):
        deviations, misses = values - np.median(values), np.log(abs(values - target.expected))
        distances, shortfalls = np.log(abs(deviations)), np.log(-deviations)
    if np.isnan(logs).all():
        return beyond(distances) | beyond(misses)
    # Skewed amounts crowd under their median, which makes the distances' tail look light.
    proportional = multiplies(target)
    if proportional:
        distances = logs + target.expected_logs
    extreme = beyond(distances) if proportional else beyond(distances) | beyond(misses)
    extreme |= beyond(logs) | (beyond(shortfalls, lenience=4 * SECOND_OPINION) & (values < 0))
    if (usual := np.nanquantile(abs(logs), 0.95)) < CLOSE_FIT:
        # Where the fit is close, a true extreme is seldom just a power of ten too large.
        shifted = (logs > np.log(10) - usual) & (abs((logs + usual) % np.log(10)) < 2 * usual)
        # Nor do slips in separate samples agree, as two tickets at one high price do.
        alike = pd.Series(target.samples[shifted]).groupby(values[shifted])
        shifted[shifted.copy()] = alike.transform("nunique").to_numpy() == 1
        if shifted.any():
            far = beyond(distances, LEAST_GAP / 2, SECOND_OPINION)
            extreme |= shifted & (far | beyond(logs, LEAST_GAP, SECOND_OPINION))
    if proportional:
        # Amounts crowd against zero, so a wrong sign stands out however small the amount.
        negative = beyond(shortfalls, 0.0, SECOND_OPINION) | keeps_clear_of_zero(target)
        return extreme | beyond(-logs) | (negative & (values < 0))
    # Noise that is added carries values near zero and past it, which a log scale makes much of.
    low = beyond(-logs) | (values < 0)
    return extreme | beyond(-logs, TINY) | (low & beyond(misses, lenience=SECOND_OPINION))


def _like_slips(target: RoughTarget, extreme: Flags) -> Flags:
    """Say of each extreme cell whether it is absurd, or ordinary but for its point or its sign."""
    own, ordinary = target.values[extreme], target.values[~extreme]
    middle = np.median(ordinary)
    distances, reach = abs(own - middle), abs(ordinary - middle).max()
    factors = 10.0 ** -np.arange(1, 7)
    if not np.isnan(target.log_residuals).all():
        factors = np.concatenate([factors, 1 / factors])
    mended = np.column_stack([own[:, None] * factors, -own])
    tolerance = ordinary_error((target.values - target.expected)[~extreme])
    fits = (abs(mended - target.expected[extreme, None]) <= tolerance).any(1)
    if not np.isnan(logs := target.log_residuals[~extreme]).all():
        with np.errstate(invalid="ignore"):
            misfits = abs(np.log(mended) - target.expected_logs[extreme, None])
        fits |= (misfits <= ordinary_error(logs)).any(1)
    absurd, (levels, counts) = distances > ABSURD_COUNT * reach, np.unique_counts(ordinary)
    if len(levels) <= FEW_LEVELS and len(np.unique(own)) <= min(2, len(own) / 3):
        return np.asarray(absurd)
    # A rating stops at a value that many rows have. A count thins out.
    is_rating = len(levels) >= 4 and counts[-1] >= max(0.05 * len(ordinary), 4)
    if (levels % 1).any() or middle > LARGEST_COUNT or is_rating:
        return np.asarray(fits | (distances > ABSURD * reach))
    # A count whose point has moved ends in zero. One true burst in ten does too.
    rounded = (own % 10 == 0) | (own % 1 > 0) | (own < 0)
    bursts = (~rounded & ~absurd).sum() > 0.25 * len(own)
    return np.asarray(absurd | (fits & rounded & ~bursts))


def _as_expected(target: RoughTarget, extreme: Flags) -> Flags:
    """Mark the cells that are ordinary on the scale that suits the other cells best.

    A tie goes to the log scale, on which a value that is far too small shows.
    """
    logs = target.log_residuals
    if not np.isnan(logs[~extreme]).all() and multiplies(target, ~extreme, 1 / CLEARLY):
        return np.asarray(abs(logs) <= np.nanquantile(abs(logs[~extreme]), 0.95))
    errors, ordinary = abs(target.values - target.expected), target.values[~extreme]
    # A fit that is nearly exact would make much of an error no larger than a series' step.
    step = 3 * np.ptp(np.quantile(ordinary, [0.25, 0.75])) / len(ordinary)
    return np.asarray(errors <= max(ordinary_error(errors[~extreme]), step))


def _explained(rows: Tensor, target: RoughTarget, extreme: Flags) -> Flags:
    """Mark the extreme cells that their rows' inputs account for."""
    ordinary = target.values[~extreme]
    margin = LONE_RANGES * np.ptp(ordinary)
    above = np.minimum(target.expected, target.values) > ordinary.max() + margin
    explained = above | (np.maximum(target.expected, target.values) < ordinary.min() - margin)
    # Replicates lie close to each other whatever their target, so one row stands for them all.
    first = np.argsort(~extreme, kind="stable")
    first = first[np.unique(target.samples[first], return_index=True)[1]]
    marks, inputs = extreme[first], rows[torch.from_numpy(first)]
    by_sample = np.zeros(len(first), dtype=np.bool_)
    middle = np.median(ordinary)
    reach = max(abs(ordinary - middle).max(), 1e-100)
    excess = np.log(np.maximum(abs(target.values[first[marks]] - middle) / reach, np.e))
    by_sample[marks] = (isolation(inputs, marks) > LONE_RANGES * excess) | cluster(inputs, marks)
    return np.asarray(explained | by_sample[target.samples])


def _local_fit_agrees(rows: Tensor, target: RoughTarget, extreme: Flags, asked: Flags) -> Flags:
    """Say of each cell asked about whether trees expect much more nearly what it holds."""
    values, expected = target.values, target.expected
    if min(values[asked].min(), np.quantile(values, MOST_SHARE)) > 0:
        values, expected = np.log(np.where(values > 0, values, np.nan)), target.expected_logs
    local = local_predictions(rows, np.where(extreme, np.nan, values), asked)
    return np.asarray(abs(values[asked] - local) < 0.6 * abs(values - expected)[asked])


def wild_target_notices(
    names: Sequence[str], truth: Floats, wild: Flags, positions: Integers
) -> list[Notice]:
    """Word one warning for each target that has wild cells."""
    notices = []
    for name, values, marks in zip(names, truth.T, wild.T, strict=True):
        if not len(at := np.flatnonzero(marks)):
            continue
        cells = [f"{values[i]:.12g} in row {positions[i] + 1}" for i in at[:MOST_NAMED]]
        if len(at) > MOST_NAMED:
            cells.append(f"{len(at) - MOST_NAMED:,} more such values")
        shown = joined(cells)
        message = f"Target {quoted(name)} has {shown}, far from what the other rows suggest. " + (
            "It looks like a slip, and was left out of the fit and the metrics. Check the cell."
            if len(at) == 1
            else "They look like slips, and were left out of the fit and the metrics. "
            "Check the cells."
        )
        notices.append(Notice("wild_target", message))
    return notices
