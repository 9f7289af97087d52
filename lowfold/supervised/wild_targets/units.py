"""A block of target cells in the wrong unit: too many for a gap in the tail to cut them off."""

import numpy as np
import torch
from scipy import special
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers
from lowfold.supervised.wild_targets.expected import (
    FEWEST_VALUES,
    POSITIVE_SHARE,
    fit_rough_targets,
    multiplies,
    ordinary_error,
)
from lowfold.supervised.wild_targets.extremes import cluster

FEWEST_ROWS, MOST_SHARE = 3, 0.13
"""The size of a block. Fewer rows cannot show a common factor, and more are a regime."""
LEAST_STEP = np.log(2.5)
"""How steeply the sorted values must fall at a block's edge, for a closer look."""
FAR = 1.5
"""Times the largest ordinary error. A cluster that is nearer may be the end of a long tail."""
STANDARD_ERRORS, FIT_BIAS = 3.0, 0.02
"""How far the block's factor may be from a power of ten. More lets true regimes pass for slips."""
SPREADS = (0.3, 2.5)
"""The mended cells' errors against those of the other cells. A few may be smaller by luck."""
THOUSANDFOLD = 3
"""From this power of ten on, a true regime is too unlikely to need further evidence against it."""
LEAST_SHIFT, SHIFT_CHANCE = 0.8, 0.002
"""Standard deviations by which an input must differ in the block to account for it, and how often
any may by chance."""


def wrong_units(rows: Tensor, values: Floats, groups: Integers, timeless: Flags) -> Flags:
    """Mark a far cluster that one power of ten makes ordinary, and that no input accounts for.

    `values` are not zero. `timeless` marks the inputs that are not dates.
    """
    sizes, wrong = np.log(abs(values)), np.zeros(len(values), dtype=np.bool_)
    one_sign = max((values > 0).mean(), (values < 0).mean()) >= POSITIVE_SHARE
    for side in (1, -1) if one_sign else (1,):
        if (suspects := _past_a_step(side * sizes)).any():
            wrong |= _block(rows, values, groups, suspects, timeless)
    return wrong


def _past_a_step(sizes: Floats) -> Flags:
    ordered = np.sort(sizes)[::-1]
    counts = np.arange(FEWEST_ROWS, int(MOST_SHARE * len(sizes)) + 1)
    steps = ordered[counts - 1 - counts // 4] - ordered[counts + counts // 4]
    if not len(steps) or steps.max() < LEAST_STEP:
        return np.zeros(len(sizes), dtype=np.bool_)
    count = counts[steps >= 0.9 * steps.max()][-1]
    return np.asarray(sizes > ordered[count + count // 4])


def _block(
    rows: Tensor, values: Floats, groups: Integers, suspects: Flags, timeless: Flags
) -> Flags:
    nothing = np.zeros_like(suspects)
    (target,) = fit_rough_targets(rows, values[:, None], groups, 1.0, ~suspects)
    on_logs = not np.isnan(target.expected_logs).all() and multiplies(target, ~suspects)
    expected = np.exp(target.expected_logs) if on_logs else target.expected

    def errors(cells: Floats) -> Floats:
        return np.log(abs(cells) / expected) if on_logs else cells - expected

    with np.errstate(divide="ignore"):
        power = np.round(np.median(np.log10(abs(target.values / expected)[suspects])))
    if not 1 <= abs(power) <= 12:
        return nothing
    given, mended = errors(target.values), errors(target.values / 10**power)
    limit = ordinary_error(given[~suspects])
    block = (abs(given) > limit) & (abs(mended) < abs(given))
    firsts = np.flatnonzero(block)[np.unique(target.samples[block], return_index=True)[1]]
    if len(np.unique(values[firsts])) < FEWEST_ROWS or block.mean() > MOST_SHARE:
        return nothing
    if np.median(abs(given[firsts])) < FAR * limit:
        return nothing
    usual, own = (part.clip(-limit, limit) for part in (given[~block], mended[firsts]))
    slopes = np.ones(len(own)) if on_logs else expected[firsts]
    bias, length = (own - usual.mean()) @ slopes / (slopes @ slopes), np.linalg.norm(slopes)
    agrees = (
        abs(bias) <= STANDARD_ERRORS * usual.std() / length + FIT_BIAS
        and SPREADS[0] * (1 - 2 / len(own)) * usual.std()
        <= np.sqrt(np.square(own).mean())
        <= SPREADS[1] * usual.std()
        and (abs(own) < limit).mean() >= 0.75
    )
    plain = np.log(abs(values[firsts])) if on_logs else target.values[firsts] / 10**power
    follows_inputs = len(own) >= FEWEST_VALUES // 2 and own.std() < 0.7 * plain.std()
    in_a_row = np.ptp(np.flatnonzero(block)) < 2 * block.sum()
    if not (agrees and (follows_inputs or in_a_row or abs(power) >= THOUSANDFOLD)):
        return nothing
    # Sales may be ten times as high for a week, but not a hundred times.
    at = np.concatenate([firsts, np.flatnonzero(~block)])
    inputs = rows[at][:, torch.from_numpy(timeless | (abs(power) == 1))]
    return nothing if inputs.shape[1] and _set_apart(inputs, block[at]) else block


def _set_apart(rows: Tensor, block: Flags) -> bool:
    """Say whether the block's inputs differ from the other rows'."""
    shifts = (rows[torch.from_numpy(block)].mean(0) - rows.mean(0)) / rows.std(0).clamp_min(1e-6)
    by_chance = -special.ndtri(SHIFT_CHANCE / 2 / rows.shape[1]) / block.sum() ** 0.5
    return bool(
        shifts.abs().max() > max(by_chance, LEAST_SHIFT) or cluster(rows, block).mean() > 0.5
    )
