"""Number targets beside what a rough fit expects of them, on their own scale and a log scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers
from lowfold.supervised.rough_fit import rough_predictions
from lowfold.supervised.wild_targets.extremes import MOST_SHARE

FEWEST_VALUES = 10
POSITIVE_SHARE = 0.9
"""With this share of one sign, a target is also looked at on a log scale."""
REPLICATE_SPREAD = 0.3
"""Groups within which a target varies by less than this share of its spread are one measurement."""
MOST_REPLICATES = 12
CLEARLY = 0.9
"""A log scale is the target's own if it leaves less than this share of the errors."""


@dataclass(frozen=True)
class RoughTarget:
    """One target's cells that are neither empty nor zero, with most of them made positive."""

    values: Floats
    expected: Floats
    expected_logs: Floats
    """NaN throughout if many values are negative."""
    samples: Integers
    """Rows that repeat one measurement share a number."""
    share: float
    """Of the cells, those that are not zero. Rare amounts tend to have heavy tails."""

    @cached_property
    def log_residuals(self) -> Floats:
        return np.log(np.where(self.values > 0, self.values, np.nan)) - self.expected_logs


def fit_rough_targets(
    rows: Tensor, truth: Floats, groups: Integers, share: float, trusted: Flags | None = None
) -> list[RoughTarget]:
    """Learn from all the rows, or only from the `trusted` ones."""
    # Beyond this size a square overflows, and a cell is as wild as can be.
    values = (truth * np.where(np.median(truth, 0) < 0, -1, 1)).clip(-1e100, 1e100)
    positive = (values > 0).mean(0) >= POSITIVE_SHARE
    logs = np.log(np.where(values > 0, values, np.nan))[:, positive]
    samples = _samples(values[:, 0], groups)
    firsts = np.unique(samples, return_index=True)[1]
    firsts = firsts if trusted is None else firsts[trusted[firsts]]
    expected = rough_predictions(rows, np.hstack([values, logs]), firsts)
    expected_logs = np.full(values.shape, np.nan)
    expected_logs[:, positive] = expected[:, len(positive) :]
    return [
        RoughTarget(values[:, i], expected[:, i], expected_logs[:, i], samples, share)
        for i in range(len(positive))
    ]


def _samples(values: Floats, groups: Integers) -> Integers:
    """Number the independent measurements: groups or runs that share a target, or else rows."""
    codes, names = pd.factorize(groups)
    if FEWEST_VALUES <= len(names) < len(values):
        firsts = np.unique(codes, return_index=True)[1]
        within = np.median(np.delete(abs(values - values[firsts][codes]), firsts))
        if within <= REPLICATE_SPREAD * np.median(abs(values - np.median(values))):
            return codes
    runs = np.concatenate([[0], np.cumsum(np.diff(values) != 0)])
    replicated = max(FEWEST_VALUES, len(values) / MOST_REPLICATES) <= runs[-1] < 0.6 * len(values)
    few_values = replicated and len(np.unique(values)) < runs[-1] / 2
    return runs if replicated and not few_values else np.arange(len(values))


def multiplies(target: RoughTarget, among: Flags | bool = True, ratio: float = CLEARLY) -> bool:
    """Say whether errors in proportion to the value are much likelier than errors of one size."""
    positive = (target.values > 0) & among
    values, logs = target.values[positive], abs(target.log_residuals[positive])
    plain = abs(values - target.expected[positive])
    sizes = [np.minimum(errors, np.quantile(errors, 0.9)).mean() for errors in (plain, logs)]
    return bool(sizes[1] * np.exp(np.log(values).mean()) < ratio * sizes[0])


def ordinary_error(residuals: Floats) -> float:
    """Return the largest residual that is ordinary. Under a heavy tail, any would be."""
    median, rare = np.nanquantile(abs(residuals), [0.5, 0.995])
    return float(min(1.5 * rare, 8 * median))


def keeps_clear_of_zero(target: RoughTarget) -> bool:
    """Say whether even the rows expected to be lowest are never near zero, and few are under it."""
    lowest = np.argsort(target.expected_logs)[:FEWEST_VALUES]
    close = np.sort(np.nan_to_num(abs(target.log_residuals[lowest]), nan=np.inf))[-3] < 0.6
    return bool(close and (target.values < 0).sum() <= max(MOST_SHARE * len(target.values), 1))
