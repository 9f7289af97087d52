"""Number columns: a robust centre and scale, limits for wild cells, and a fill for empty ones."""

import math
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import (
    Floats,
    coarse_limit,
    in_batches,
    principal_axes,
    spread_rows,
    storable_rank,
)
from lowfold.storage import stored

WILD_SPANS = 5.0
"""A cell this many central spans beyond the central 98% is a slip, not the column's tail."""
FILL_RANK = 24
"""Factors that empty cells are inferred from. Each row's cost grows with its square."""
IMPUTER_ROWS = 1000
"""Rows that those factors are learnt from."""


@stored("scaler")
class Scaler:
    """Puts each column on a scale of about one."""

    centre: Tensor
    scale: Tensor
    low: Tensor
    high: Tensor

    def __call__(self, values: Tensor) -> Tensor:
        """Shapes: (rows, columns) -> the same. Cells that are not finite become NaN."""
        scaled = values.clamp(self.low, self.high).sub_(self.centre).div_(self.scale)
        return scaled.add_(values - values)

    @property
    def greatest(self) -> Tensor:
        """Until it is coarsened, just over each column's greatest cell that is not wild."""
        return self.high - 0.2499 * (self.high - self.low)

    def coarsened(self) -> Self:
        """Return the scaler to store, whose limits do not tell a column's extremes."""
        low, high = (
            torch.from_numpy(coarse_limit(limit.numpy(), self.centre.numpy(), self.scale.numpy()))
            for limit in (self.low, self.high)
        )
        return replace(self, low=low, high=high)


def column_statistics(values: Floats) -> Floats:
    """Return the fields of a `Scaler`. Shapes: (rows, columns) -> (4, columns)."""
    ordered = np.array(values.T, order="C")
    ordered[np.isinf(ordered)] = np.nan
    ordered.sort(axis=1)
    count = np.maximum((~np.isnan(ordered)).sum(1), 1)
    ordered[:, 0] = np.nan_to_num(ordered[:, 0])

    def at(position: np.ndarray) -> Floats:
        return np.take_along_axis(ordered, position[:, None], axis=1)

    trim = np.minimum(np.maximum(count // 100, 1 + (count >= 40)), (count - 1) // 2)
    median, bottom, top = at(count // 2), at(trim), at(count - 1 - trim)
    # Among parallel spectra the medians would be one row, so two other ranks have a say.
    centre = median + ((at(count // 3) - median) + (at(2 * count // 3) - median)) / 3
    centre = np.where(median == np.round(median), np.round(centre), centre)
    # A column that is nearly all one value has no span to judge its other cells by.
    reach = np.where(top > bottom, WILD_SPANS * (top - bottom), np.inf)
    low = at((ordered < bottom - reach).sum(1))
    high = at(np.maximum((ordered <= top + reach).sum(1) - 1, 0))
    extent = np.where(high > low, high - low, 1.0)
    central = (np.clip(ordered, bottom, top) - centre) / extent
    scale = extent * np.maximum(np.nanstd(central, axis=1, keepdims=True), 0.05)
    margin = (high - low) / 2
    return np.hstack([centre, scale, low - margin, high + margin]).T


@stored("filler")
class Imputer:
    """Infers a row's empty cells from its others, by probabilistic PCA.

    A column's median would do for a narrow table, but it puts a spike in a smooth spectrum and
    so carries the row far off the manifold.
    """

    mean: Tensor
    loadings: Tensor
    noise: float

    def fill(self, scaled: Tensor) -> Tensor:
        """Replace each NaN, in place. Shapes: (rows, columns) -> the same."""
        if math.isnan(scaled.sum()):
            gappy = scaled.sum(1).isnan().nonzero()[:, 0]
            scaled[gappy] = in_batches(self._filled, scaled[gappy])
        return scaled

    def _filled(self, rows: Tensor) -> Tensor:
        loadings, rank = self.loadings.double(), self.loadings.shape[1]
        known = ~rows.isnan()
        products = (loadings[:, :, None] * loadings[:, None, :]).flatten(1)
        precision = (known.double() @ products).view(len(rows), rank, rank)
        precision += self.noise * torch.eye(rank)
        evidence = (rows.double() - self.mean).nan_to_num() @ loadings
        inferred = self.mean + torch.linalg.solve(precision, evidence) @ loadings.T
        return torch.where(known, rows, inferred.to(rows.dtype))


def fit_imputer(scaled: Tensor) -> Imputer:
    rows = scaled[spread_rows(len(scaled), IMPUTER_ROWS)]
    complete = rows.nan_to_num()
    rank = min(FILL_RANK, rows.shape[1] // 2, len(rows) // 4, storable_rank(complete))
    for rounds_left in reversed(range(6 if rows.isnan().any() else 1)):
        mean = complete.mean(0)
        centred = complete - mean
        axes, deviations = principal_axes(centred, rank) if rank else (centred.T[:, :0], mean[:0])
        unexplained = centred.square().mean(0).sum() - deviations.square().sum()
        noise = max(float(unexplained) / max(rows.shape[1] - len(deviations), 1), 1e-6)
        imputer = Imputer(mean, axes * (deviations.square() - noise).clamp_min(0).sqrt(), noise)
        if rounds_left:
            complete = imputer.fill(rows.clone())
    return imputer
