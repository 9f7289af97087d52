"""How the distance between two rows is measured."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import norms, spread_rows, unique_rows
from lowfold.preprocessing.encoder import Encoder

Units = Literal["shared", "standardised"]

ALIKE = 5.0
"""Columns whose spreads all lie within this factor are taken to share a unit."""
ALIKE_IN_SERIES = 10.0
"""The same for a numbered series, whose widest column is compared with its median one."""
FLOOR_COLUMNS = 5
FLOOR_WIDTH = 1.25
"""A series of more than five columns whose quieter half agree this closely has one floor of
noise, like the dark border of an image, and so one unit."""
LONG_SERIES = 16
"""Among columns in other units, a series this long keeps its proportions and is scaled as one."""


@dataclass(frozen=True)
class Metric:
    units: Units
    weights: Tensor
    """What each encoded input is multiplied by, so that distances become Euclidean."""
    length: float
    """One unit of such a distance in the columns' own unit, or 1 if they are standardised."""
    n_varying: int
    """Columns that are not constant."""


def fit_metric(encoder: Encoder, units: Units | None = None) -> Metric:
    """Keep the number columns' proportions if they share a unit, which by default is guessed.

    Standardising such columns would bend the manifold, and magnify those that hold only noise.
    """
    scaler = encoder.scaler
    varies = scaler.high > scaler.low
    n_varying = int(varies.sum()) + sum(len(c.levels) + c.has_empty > 1 for c in encoder.categories)
    n_varying += sum(text.n_dense for text in encoder.texts)
    # A change of category switches two inputs, and counts as one standard deviation.
    weights = torch.full((len(encoder.sources),), 0.5**0.5, dtype=torch.float64)
    weights[: len(varies)] = varies.double()
    # A date's cycles wind so fast that they would count as further dimensions.
    weights[len(varies) : encoder.first_flag_input] = 0
    series: dict[str, list[int]] = {}
    is_varying, dates = varies.tolist(), set(encoder.dates)
    for column, name in enumerate(encoder.numbers):
        if is_varying[column] and name not in dates:
            series.setdefault(re.sub(r"[\d.]+", "0", name), []).append(column)
    every = [column for columns in series.values() for column in columns]

    def keep_proportions(columns: list[int]) -> float:
        length = norms(scaler.scale[columns] / len(columns) ** 0.5)
        weights[columns] = scaler.scale[columns] / length
        return float(length)

    if units == "standardised" or not every:
        return Metric("standardised", weights, 1.0, n_varying)
    if units == "shared" or _share_a_unit(scaler.scale[every], is_series=len(series) == 1):
        return Metric("shared", weights, keep_proportions(every), n_varying)
    for columns in series.values():
        if len(columns) >= LONG_SERIES and _share_a_unit(scaler.scale[columns], is_series=True):
            keep_proportions(columns)
    return Metric("standardised", weights, 1.0, n_varying)


def distinct_rows(rows: Tensor, most: int) -> Tensor:
    """Return the numbers of up to `most` different rows, in a random order."""
    some = spread_rows(len(rows), 2 * most)
    first = unique_rows(rows if len(some) == len(rows) else rows[some]).numpy()
    return some[np.random.default_rng(0).permutation(first)[:most]]


def _share_a_unit(spreads: Tensor, *, is_series: bool) -> bool:
    least, middle, most = (float(spreads.quantile(share)) for share in (0, 0.5, 1))
    has_floor = len(spreads) > FLOOR_COLUMNS and middle <= FLOOR_WIDTH * least
    return most <= ALIKE * least or (is_series and (has_floor or most <= ALIKE_IN_SERIES * middle))
