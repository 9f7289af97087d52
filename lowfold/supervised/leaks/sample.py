"""The cells in which leaks are looked for, and what the kinds of leak share."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from lowfold.arrays import Flags, Floats, Integers, spread_rows
from lowfold.preprocessing.targets import ClassTarget
from lowfold.supervised.dataset import EncodedTable
from lowfold.supervised.rough_fit import MOST_ROWS, rough_predictions

SAMPLE_CELLS = 10**6
SAMPLE_ROWS = (500, 4000)
"""The fewest and the most rows looked at. A leak is plain in few, and more only cost time."""
CLASS_ROWS = 100
"""A rare class is topped up to this many rows."""
FEWEST_SAMPLES = 10
CHANCE = 1e-4
"""How often any of a table's columns may match its target by chance."""
RELATED = 0.3
"""A rank correlation from which other columns count as predicting something."""
BAND_GAP = 0.42
"""Bands cut from an even spread give 0.3 on `are_bands`' measure, and clusters 0.5 or more."""


@dataclass(frozen=True)
class Leak:
    """A column that may not be known when a prediction is needed."""

    column: str
    """The column that gives the target away."""
    reason: str
    """A clause that follows the column's name: `is filled only where "y" is "left"`."""


@dataclass(frozen=True)
class LeakSample:
    """Some independent rows, in the table's order, as they were before encoding."""

    data: EncodedTable
    at: Integers
    """Positions among the rows of `data`."""
    numbers: Floats
    """(rows, number columns), NaN where empty."""
    categories: dict[str, Integers]
    """Each row's level: 0 for an empty cell, and 1 for any text that the model does not read."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.data.encoder.numbers

    @property
    def is_time(self) -> Flags:
        times = {*self.data.encoder.dates, *self.data.encoder.clocks}
        return np.array([name in times for name in self.names], dtype=np.bool_)

    @property
    def least_evidence(self) -> float:
        """The log of the odds against chance that one column of so many has to show."""
        return float(np.log((len(self.names) + len(self.categories)) / CHANCE))

    def others_predict(self, values: Floats, without: Collection[str]) -> bool:
        """Say whether the columns but these tell much about `values`, which may hold NaN."""
        encoder, known = self.data.encoder, np.flatnonzero(np.isfinite(values))
        kept = np.array([name not in without for name in encoder.columns])[encoder.sources]
        known = known[spread_rows(len(known), MOST_ROWS).numpy()]
        if not kept.any() or np.ptp(ranks := stats.rankdata(values[known])) == 0:
            return False
        rows = self.data.rows[self.at[known]][:, kept]
        predicted = rough_predictions(rows, ranks[:, None], np.arange(len(known)))[:, 0]
        return correlation(predicted, ranks) > max(RELATED, 3 / len(known) ** 0.5)


def draw_sample(frame: pd.DataFrame, data: EncodedTable) -> LeakSample:
    encoder, independent = data.encoder, _independent_rows(data)
    most = int(np.clip(SAMPLE_CELLS // len(encoder.columns), *SAMPLE_ROWS))
    at = independent[spread_rows(len(independent), most).numpy()]
    if isinstance(data.target, ClassTarget) and len(at) < len(independent):
        shuffled = np.random.default_rng(0).permutation(independent)
        turns = pd.Series(shuffled).groupby(data.truth[shuffled, 0]).cumcount().to_numpy()
        at = np.union1d(at, shuffled[turns < min(CLASS_ROWS, most // len(data.target.labels))])
    part = frame.iloc[data.positions[at]]
    numbers = encoder.cells(part)
    numbers[np.isinf(numbers)] = np.nan
    texts = {text.name for text in encoder.texts}
    categories = {
        category.name: 1 + pd.factorize(part[category.name])[0].astype(np.int64)
        if category.levels or category.name in texts
        else part[category.name].notna().to_numpy(np.int64)
        for category in encoder.categories
    }
    return LeakSample(data, at, numbers, categories)


def _independent_rows(data: EncodedTable) -> Integers:
    """Keep one row of each group if groups share their target, as replicates do."""
    _, firsts, codes = np.unique(data.groups, return_index=True, return_inverse=True)
    if len(firsts) >= FEWEST_SAMPLES and (data.truth == data.truth[firsts][codes]).all():
        return np.sort(firsts)
    return np.arange(len(codes))


def correlation(first: Floats, second: Floats) -> float:
    """Pearson's, over the rows that have both, and zero if either is constant."""
    known = np.isfinite(first) & np.isfinite(second)
    if known.sum() < 3:
        return 0.0
    centred = [values[known] - values[known].mean() for values in (first, second)]
    first, second = (values / max(abs(values).max(), 1e-300) for values in centred)
    return float(first @ second / max((first @ first * (second @ second)) ** 0.5, 1e-300))


def band_quantiles(values: Floats, levels: Integers) -> Floats | None:
    """Return each level's quantiles 0, 0.15, 0.5, 0.85 and 1, from the lowest level up.

    Return None if the values of two levels overlap.
    """
    order = np.lexsort((values, levels))
    _, starts, sizes = np.unique(levels[order], return_index=True, return_counts=True)
    at = starts[:, None] + (sizes[:, None] - 1) * np.array([0, 0.15, 0.5, 0.85, 1])
    bands = values[order][at.round().astype(np.int64)]
    bands = bands[bands[:, 0].argsort()]
    floors, ceilings = bands[1:, 0], bands[:-1, -1]
    # Values that were rounded after they were cut meet at the cut.
    meet = (floors == ceilings) & (bands[:-1, 3] < ceilings) & (floors < bands[1:, 1])
    return bands if len(bands) > 1 and ((floors > ceilings) | meet).all() else None


def are_bands(quantiles: Floats) -> bool:
    """Say whether levels were cut from one range. Levels that cause their values leave gaps."""
    gaps = (quantiles[1:, 1] - quantiles[:-1, 3]) / np.diff(quantiles[:, 2])
    return bool(np.median(gaps) <= BAND_GAP)
