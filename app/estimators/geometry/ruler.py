"""How the distance between two rows is measured."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from app.estimators.arrays import spread_rows
from app.estimators.encoding.encoder import Encoder, hash_rows

Units = Literal["shared", "standardised"]

ALIKE = 5.0
"""Columns whose spreads all lie within this factor are taken to share a unit."""
ALIKE_IN_SERIES = 10.0
"""The same for a numbered series, whose widest column is judged against its median one."""
FLOOR_COLUMNS = 5
FLOOR_WIDTH = 1.25
"""A series of more than five columns whose quieter half agree this closely has one floor of
noise, like the dark border of an image, and so one unit."""
HASHED_CELLS = 2**15
"""Few enough to stay in cache."""


@dataclass(frozen=True)
class Ruler:
    units: Units
    weights: Tensor
    """What each encoded input is multiplied by, so that distances become Euclidean."""
    length: float
    """One unit of such a distance in the columns' own unit, or 1 if they are standardised."""
    n_varying: int
    """Columns that are not constant."""


def fit_ruler(encoder: Encoder, units: Units | None = None) -> Ruler:
    """Keep the number columns' proportions if they share a unit, which by default is guessed.

    Standardising such columns would bend the manifold, and magnify those that hold only noise.
    """
    scaler = encoder.scaler
    varies = scaler.high > scaler.low
    measured = encoder.unit_steps() > 0
    spreads = scaler.scale[measured]
    if units is None:
        names = [name for name, own in zip(encoder.numbers, measured.tolist(), strict=True) if own]
        units = "shared" if _share_a_unit(names, spreads) else "standardised"
    # A change of category switches two inputs, and counts as one standard deviation.
    weights = torch.full((len(encoder.sources),), 0.5**0.5, dtype=torch.float64)
    weights[: len(varies)] = varies.double()
    n_varying = int(varies.sum()) + sum(len(c.levels) + c.has_empty > 1 for c in encoder.categories)
    if units == "standardised" or not len(spreads):
        return Ruler("standardised", weights, 1.0, n_varying)
    length = float(spreads.square().mean().sqrt())
    weights[: len(varies)][measured] = spreads / length
    return Ruler("shared", weights, length, n_varying)


def distinct_rows(rows: Tensor, most: int) -> Tensor:
    """Return the numbers of up to `most` different rows, in a random order."""
    some = spread_rows(len(rows), 2 * most)
    blocks = some.split(HASHED_CELLS // max(rows.shape[1], 1) + 1)
    hashes = np.concatenate([hash_rows(rows[block].double().numpy()) for block in blocks])
    first = np.unique(hashes, return_index=True)[1]
    return some[np.random.default_rng(0).permutation(np.sort(first))[:most]]


def _share_a_unit(names: Sequence[str], spreads: Tensor) -> bool:
    if not names:
        return False
    ordered = spreads.sort().values
    if ordered[-1] <= ALIKE * ordered[0]:
        return True
    if len({re.sub(r"[\d.]+", "0", name) for name in names}) > 1:
        return False
    has_floor = len(names) > FLOOR_COLUMNS and ordered[len(names) // 2] <= FLOOR_WIDTH * ordered[0]
    return bool(has_floor or ordered[-1] <= ALIKE_IN_SERIES * ordered.median())
