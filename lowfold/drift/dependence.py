"""How many independent rows a sample is worth, where its rows come in groups or as replicates."""

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from lowfold.arrays import Floats, Integers, spread_rows, squared_distances
from lowfold.preprocessing.encoder import Encoder
from lowfold.storage import stored

SKETCH_ROWS, SKETCH_NUMBERS, SKETCH_CATEGORIES = 1000, 64, 16
"""What replicates are looked for in."""
TWIN_SHARE = 0.0005
"""Two rows are twins if they are as close as this share of pairs of unrelated training rows."""
COMMON_TWINS = 0.01
"""Where unrelated rows are equal more often than this, being equal says nothing."""
MOST_REPLICATES = 32
"""More rows alike than this are a stuck source, which should raise the alarm."""
ASSUMED_REPLICATES, ASSUMED_GROUPS = 5, 12
"""Where a model does not say how its rows went together, so many count as one, down to so few."""
FEW_GROUPS = 50
"""With fewer, no column is taken to be less alike within groups than the typical one."""
STANDARD_ERRORS = 1.5
"""Added to a correlation within groups, since among many columns some come out too low."""


@stored("dependence")
class Dependence:
    group_size: float
    """The size of the group that a training row is in, on average."""
    twin_radius: float
    """A squared distance between sketched rows."""
    twin_share: float
    """The share of pairs of unrelated rows that are within it."""

    def inflation(self, encoder: Encoder, frame: pd.DataFrame) -> float:
        """Return how many of these rows count as one, going by their cells and their order."""
        n_rows, twins = len(frame), 1.0
        if n_rows > 1 and self.twin_share < COMMON_TWINS:
            apart = _pair_distances(
                _sketch(encoder, frame, spread_rows(n_rows, SKETCH_ROWS).numpy())
            )
            twins += (n_rows - 1) * (np.mean(apart <= self.twin_radius) - 2 * self.twin_share)
        runs = run_inflation(encoder, frame, np.arange(n_rows))
        return min(max(twins, runs), MOST_REPLICATES, n_rows)


def fit_dependence(
    encoder: Encoder, frame: pd.DataFrame, positions: Integers, groups: Integers
) -> Dependence:
    firsts = np.unique(groups, return_index=True)[1]
    some = positions[firsts[spread_rows(len(firsts), SKETCH_ROWS).numpy()]]
    apart = _pair_distances(_sketch(encoder, frame, some)) if len(some) > 1 else np.zeros(1)
    radius = float(np.quantile(apart, TWIN_SHARE)) + 1e-9
    return Dependence(group_size(groups), radius, float(np.mean(apart <= radius)))


def assumed_dependence(encoder: Encoder) -> Dependence:
    """Without the training rows, twins are a tenth as far apart as typical rows."""
    width = min(len(encoder.numbers), SKETCH_NUMBERS) + len(encoder.categories[:SKETCH_CATEGORIES])
    return Dependence(1.0, 0.02 * width, 0.0 if encoder.numbers else 1.0)


def group_size(groups: Integers) -> float:
    return float(np.square(np.bincount(groups)).sum() / len(groups))


def design_effect(size: float, correlations: Floats, least: float = 1.0) -> Floats:
    """Return how many rows count as one, in groups of this size (Kish, 1965)."""
    return np.maximum(1 + (size - 1) * correlations, least)


def group_correlations(values: Floats, groups: Integers) -> Floats:
    """Return each column's correlation within groups, erring high. (rows, columns), with NaN."""
    groups, n_rows = pd.factorize(groups)[0], len(groups)
    if (size := group_size(groups)) < 1.01 or groups.max() == 0:
        return np.ones(values.shape[1])
    known = ~np.isnan(values)
    centred = np.where(known, values - np.nansum(values, 0) / known.sum(0).clip(min=1), 0.0)
    members = sparse.csc_array((np.ones(n_rows), groups, np.arange(n_rows + 1)))
    effect = np.square(members @ centred).sum(0) / np.square(centred).sum(0).clip(min=1e-30)
    effect *= (1 + STANDARD_ERRORS * (2 * (size - 1) / n_rows) ** 0.5) / (1 - size / n_rows)
    if n_rows < FEW_GROUPS * size and len(effect):
        effect = np.maximum(effect, np.median(effect))
    return np.asarray(((effect - 1) / (size - 1)).clip(0, 1))


def run_inflation(encoder: Encoder, frame: pd.DataFrame, positions: Integers) -> float:
    """Return how many rows count as one because like rows stand next to each other.

    It sums the correlation at short lags less that at a longer one. So rows that are only sorted,
    which stay alike over long stretches, count in full.
    """
    first = max(len(positions) - SKETCH_ROWS, 0) // 2
    rows = _sketch(encoder, frame, positions[first : first + SKETCH_ROWS])
    if (longest := min(len(rows) // 4, MOST_REPLICATES)) < 2:
        return 1.0
    apart = [np.square(rows[lag:] - rows[:-lag]).sum(1) for lag in range(1, longest + 1)]
    closer = apart[-1].mean() - np.array([pairs.mean() for pairs in apart])
    if closer[0] <= 3 * apart[-1].std() / len(rows) ** 0.5:
        return 1.0
    # Some columns are more alike within a run than the average one, and up to wholly so.
    scale = max(float(rows.var(0).sum()), closer[0])
    return float(np.clip(1 + 2 * closer.sum() / scale, 1, MOST_REPLICATES))


def category_scores(cells: pd.Series) -> Floats:
    """Return a random point for each value, with a total variance of about one. -> (rows, 4)."""
    codes = pd.factorize(cells, use_na_sentinel=False)[0]
    return np.random.default_rng(0).normal(0, 0.5, (codes.max() + 1, 4))[codes]


def _sketch(encoder: Encoder, frame: pd.DataFrame, rows: Integers) -> Floats:
    """Return some columns of these rows, as points."""
    dates = set(encoder.dates)
    usable = np.flatnonzero([name not in dates for name in encoder.numbers])
    columns = usable[spread_rows(len(usable), SKETCH_NUMBERS).numpy()]
    numbers = [encoder.numbers[i] for i in columns]
    categories = [category.name for category in encoder.categories[:SKETCH_CATEGORIES]]
    names, scaler = [*numbers, *categories], encoder.scaler
    is_long = len(frame) * len(names) > len(rows) * frame.shape[1]  # Either step makes a copy.
    part = frame.iloc[rows][names] if is_long else frame[names].iloc[rows]
    with np.errstate(over="ignore"):
        cells = encoder.cells(part, numbers) - scaler.centre.numpy()[columns]
        scaled = np.nan_to_num(cells / scaler.scale.numpy()[columns])
    # Unlike clipping, this tames wild cells without making them equal.
    return np.hstack([np.arcsinh(scaled), *(category_scores(part[name]) for name in categories)])


def _pair_distances(rows: Floats) -> Floats:
    points = torch.from_numpy(rows)
    return squared_distances(points, points).numpy()[np.tri(len(rows), k=-1, dtype=np.bool_)]
