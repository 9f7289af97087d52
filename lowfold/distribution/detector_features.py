"""What a person would notice in generated rows and trees would not: digits, weekdays and sums."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from lowfold.arrays import Floats
from lowfold.distribution.fidelity import column_distances

SCREENING_ROWS = 2000
MOST_FEATURES, MOST_RESIDUALS = 16, 6
CLEAR_DISTANCE = 2.0
"""A Kolmogorov-Smirnov statistic that chance passes once in 1,500 times."""
ROWS_A_COLUMN = 3
"""With fewer, the real rows would fit linear relations by chance."""
RESOLUTION = 1e-3
"""In standard deviations. A finer residual would tell rows apart by rounding errors."""
LOOSER = 3.0
"""A residual is offered where it is this many times as large in generated rows."""


@dataclass(frozen=True)
class Feature:
    column: int
    """The column that it speaks of."""
    read: Callable[[Floats], Floats]
    """Shapes: (rows, number columns) -> (rows,)."""


def find_features(generated: Floats, real: Floats, dates: Collection[int]) -> list[Feature]:
    """Return the features that differ most between the two. Shapes: (rows, number columns)."""
    generated, real = generated[:SCREENING_ROWS], real[:SCREENING_ROWS]
    features = [
        *(Feature(i, partial(_roundness, i)) for i in range(real.shape[1])),
        *(Feature(i, partial(_phase, i, days)) for i in dates for days in (1, 7)),
        *_residuals(generated, real),
    ]
    distances = column_distances(
        feature_cells(features, generated), feature_cells(features, real), len(features)
    )
    chance = (1 / len(generated) + 1 / len(real)) ** 0.5
    clearest = np.argsort(-distances, kind="stable")[:MOST_FEATURES]
    return [features[i] for i in clearest if distances[i] > CLEAR_DISTANCE * chance]


def feature_cells(features: list[Feature], numbers: Floats) -> Floats:
    """Shapes: (rows, number columns) -> (rows, features)."""
    return np.column_stack([numbers[:, :0], *(feature.read(numbers) for feature in features)])


def _roundness(column: int, numbers: Floats) -> Floats:
    """Return the largest step, in millionths, that divides both the cell and a million."""
    millionths = np.rint(np.nan_to_num(numbers[:, column]) % 1e6 * 1e6).astype(np.int64)
    return np.gcd(millionths, 10**12).astype(np.float64)


def _phase(column: int, days: int, numbers: Floats) -> Floats:
    return numbers[:, column] % days


def _residuals(generated: Floats, real: Floats) -> Iterator[Feature]:
    """Yield each column's error as a linear function of the others, where the real one is small."""
    centre = np.nan_to_num(np.fmax.reduce(real) / 2 + np.fmin.reduce(real) / 2)
    reach = np.nan_to_num(np.fmax.reduce(np.abs(real - centre)))
    filled = np.flatnonzero((real[::2] != real[0]).any(0) & ~np.isnan(real).any(0))
    if not 2 <= len(filled) <= len(real) / 2 / ROWS_A_COLUMN:
        return

    def scaled(numbers: Floats) -> Floats:
        return np.asarray((numbers[:, filled] - centre[filled]) / reach[filled])

    # Half of the rows give the relations, and the other half say how well they hold.
    rows, checked = scaled(real[::2]), real[1::2]
    mean, spread = rows.mean(0), rows.std(0)
    precision = np.linalg.inv(np.corrcoef(rows.T) + RESOLUTION**2 * np.eye(len(filled)))
    weights = precision / precision.diagonal() / spread[:, None]

    def residual(which: int | slice, numbers: Floats) -> Floats:
        steps: Floats = np.rint((scaled(numbers) - mean) @ weights[:, which] / RESOLUTION)
        return np.abs(steps)

    sizes = [
        np.nan_to_num(residual(slice(None), cells)).mean(0) + 1 for cells in (generated, checked)
    ]
    for i in np.argsort(sizes[1] / sizes[0])[:MOST_RESIDUALS]:
        if sizes[0][i] > LOOSER * sizes[1][i]:
            yield Feature(int(filled[i]), partial(residual, int(i)))
