"""Held-out errors in units of their usual size, from which intervals and quantiles are made."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import stats

from lowfold.arrays import Flags, Floats, Integers, spread_rows
from lowfold.control import Control
from lowfold.intervals import Averager
from lowfold.learners.sample import LabelledSample
from lowfold.preprocessing.targets import NumberTargets
from lowfold.supervised.calibration.error_scale import (
    ErrorScale,
    PowerLaw,
    fit_error_by_row,
    fit_power_law,
)
from lowfold.supervised.dataset import EncodedTable
from lowfold.supervised.validation import Validation

SHAPING_ROWS = 20_000
"""Enough rows, beside the tested ones, to learn how errors vary."""
SHAPING_CELLS = 200_000
"""With many targets, fewer rows are used, down to a tenth."""
FEWEST_TESTED, FEWEST_LATEST = 150, 20
"""Fewer tested groups would set the errors' size with more noise than they take bias from it.
The latest rows are the only guide to later ones, so fewer of them do."""
EFFECTIVE_ROWS = 300
"""Weights are evened out until they are worth this many equal rows, or half of all. Fewer would
follow the weights more closely, but leave the tails to chance."""
OVERSHOOT = 0.5
"""How far beyond a limit the rows at it are put, in usual errors. More lands the quantiles that
fall there squarely on the limit, but drags their neighbours towards it."""


@dataclass(frozen=True)
class TargetResiduals:
    """One target's errors. Every array is (rows,)."""

    truth: Floats
    values: Floats
    low: Floats
    high: Floats
    """The limits of each row's value."""
    scales: Floats
    """The usual size of each error, from a fit that left out the row's fold."""
    untied: Floats
    """The errors over their scales, with ties broken. Its quantiles vary smoothly, and give the
    truth's once they are clipped and, if it is `whole`, rounded."""
    given_weights: Floats
    weights: Floats
    """Those given, evened out if a few rows would hold most of them."""
    groups: Integers
    folds: Integers
    tested: Flags
    whole: bool
    n_independent: int
    """How many independent rows these are worth."""


@dataclass(frozen=True)
class Residuals:
    sample: LabelledSample
    scale: ErrorScale
    by_target: list[TargetResiduals]


def held_out_residuals(
    data: EncodedTable,
    validation: Validation,
    control: Control,
    effective_rows: int = EFFECTIVE_ROWS,
) -> Residuals:
    target, which = data.target, _shaping_rows(data, validation)
    assert isinstance(target, NumberTargets)
    sample, truth, groups = data.sample(which, control), data.truth[which], data.groups[which]
    values = data.values(validation.scores[which], which)
    exposure = None if data.exposure is None else data.exposure[which, None]
    extent = np.ones((len(which), 1)) if exposure is None else exposure
    low, high = target.low.numpy() * extent, target.high.numpy() * extent
    whole, tested = (truth == truth.round()).all(0), validation.tested[which]
    # Whole numbers have smooth quantiles once jittered (Machado and Santos Silva, 2005).
    errors = truth + whole * control.random("ties").uniform(-0.5, 0.5, truth.shape) - values
    sizes = np.maximum(np.abs(errors), 1e-12 * target.scale.numpy() * extent)
    by_group = Averager(np.ones(len(which)), groups, 0.95)
    counts = [count_independent(cells, by_group) for cells in sizes.T]
    laws = [
        fit_power_law(sizes[:, i], values[:, i] if least >= 0 else None, exposure, counts[i])
        for i, least in enumerate(truth.min(0))
    ]
    law = PowerLaw(*torch.from_numpy(np.stack(laws, 1)))
    by_value = law(torch.from_numpy(values), None if exposure is None else torch.tensor(exposure))
    transform = validation.trials[0].leading_transform
    by_row, factors = fit_error_by_row(sample, sizes / by_value.numpy(), transform)
    scales = factors * by_value.numpy()
    n_tested = len(np.unique(groups[tested]))
    if not tested.all() and n_tested >= (FEWEST_TESTED if data.times is None else FEWEST_LATEST):
        scales[~tested] *= _excess(sizes / scales, tested, groups)
    untied = errors / scales + OVERSHOOT * (truth >= high) - OVERSHOOT * (truth <= low)
    weights, folds = _tempered(data.weights[which], effective_rows), sample.folds.cpu().numpy()
    by_target = [
        TargetResiduals(
            truth=truth[:, i],
            values=values[:, i],
            low=low[:, i],
            high=high[:, i],
            scales=scales[:, i],
            untied=untied[:, i],
            given_weights=data.weights[which],
            weights=weights,
            groups=groups,
            folds=folds,
            tested=tested,
            whole=bool(whole[i]),
            n_independent=count,
        )
        for i, count in enumerate(counts)
    ]
    return Residuals(sample, ErrorScale(transform, by_row, law), by_target)


def count_independent(sizes: Floats, rows: Averager) -> int:
    """Count a group once if its errors are alike in size, and by its rows if they are not."""
    ranks = stats.rankdata(sizes) / len(sizes)
    variance, error = rows.mean((ranks - rows.mean(ranks)) ** 2), rows.standard_error(ranks)
    by_rows = 1 / np.square(rows.shares).sum()
    return round(float(np.clip(variance / max(error**2, 1e-30), rows.n_effective, by_rows)))


def _shaping_rows(data: EncodedTable, validation: Validation) -> Integers:
    """Return the tested rows, and enough of the others."""
    most = int(np.clip(SHAPING_CELLS // data.truth.shape[1], SHAPING_ROWS // 10, SHAPING_ROWS))
    others = np.flatnonzero(validation.known & ~validation.tested)
    some = others[spread_rows(len(others), most).numpy()]
    return np.union1d(np.flatnonzero(validation.tested), some)


def _tempered(weights: Floats, effective_rows: int) -> Floats:
    powers = ((weights / weights.max()) ** power for power in np.linspace(1, 0, 11))
    enough = min(effective_rows, len(weights) / 2)
    return np.asarray(next(even for even in powers if even.sum() ** 2 >= enough * (even @ even)))


def _excess(sizes: Floats, tested: Flags, groups: Integers) -> Floats:
    """Return how much larger the untested rows' errors are, for coming from fits to fewer rows."""
    gaps, variances = np.zeros((2, sizes.shape[1]))
    for sign, side in ((1, ~tested), (-1, tested)):
        rows, means = Averager(np.ones(side.sum()), groups[side], 0.95), sizes[side].mean(0)
        gaps += sign * np.log(means)
        variances += np.square([rows.standard_error(cells) for cells in sizes[side].T] / means)
    # James and Stein's shrinkage leaves alone a gap that chance explains.
    return np.asarray(np.exp(gaps * (1 - variances / np.maximum(gaps**2, 1e-30)).clip(min=0)))
