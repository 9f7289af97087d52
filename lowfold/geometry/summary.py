"""The quick look at a table's geometry that every fit takes."""

from dataclasses import dataclass

import torch
from torch import Tensor

from lowfold.geometry.dimension import measure_dimension, neighbours_needed
from lowfold.geometry.metric import distinct_rows, fit_metric
from lowfold.geometry.neighbours import find_neighbours, variances
from lowfold.intervals import Interval
from lowfold.preprocessing.encoder import Encoder

QUICK_ROWS = 2500
QUICK_ANCHORS = 1000
QUICK_AXES = 400
LINEAR_SHARE = 0.99
LOW_SHARE = 0.7
"""A dimension is low if it is at most this share of the columns that vary..."""
HIGHEST_LOW = 30
"""...and at most this, beyond which no table has the rows to fill the manifold."""


@dataclass(frozen=True)
class GeometrySummary:
    """How many dimensions the rows really have."""

    intrinsic_dim: Interval
    """The dimension d of the manifold that the rows lie near."""
    ambient_dim: int
    """The number of feature columns, D. A text counts as its length and its axes."""
    linear_dim: int
    """The number of principal axes that hold 99% of the variance."""
    low_dimensional: bool
    """False where d is close to D, or too high for any table to fill the manifold."""


@torch.no_grad()
def summarise(
    encoder: Encoder, rows: Tensor, confidence: float = 0.95, device: str = "cpu"
) -> GeometrySummary:
    """Measure a sample of the encoded rows. Shapes: (rows, encoded inputs)."""
    metric = fit_metric(encoder)
    points = rows[distinct_rows(rows, QUICK_ROWS)].to(device) * metric.weights.to(device)
    neighbours = find_neighbours(points, QUICK_ANCHORS, neighbours_needed(len(points)))
    dim = measure_dimension(neighbours, metric.n_varying, confidence).interval
    linear = linear_dimension(neighbours.points, QUICK_AXES)
    ambient = len(encoder.columns) + sum(text.n_dense - 1 for text in encoder.texts)
    return GeometrySummary(dim, ambient, linear, is_low(dim, metric.n_varying))


def linear_dimension(points: Tensor, most: int) -> int:
    """Count principal axes, on only `most` of the centred points if they are wider than that."""
    spectrum = variances(points[: most if points.shape[1] > most else None])
    return int((spectrum.cumsum(0) - spectrum < LINEAR_SHARE * spectrum.sum()).sum())


def is_low(dim: Interval, n_varying: int) -> bool:
    return dim.upper is not None and dim.estimate <= min(LOW_SHARE * n_varying, HIGHEST_LOW)
