"""How like held-out rows a sample is, beside how like them real rows are."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Floats, Integers, principal_axes, spread_rows
from lowfold.geometry.metric import fit_metric
from lowfold.intervals import Averager, Interval
from lowfold.preprocessing.cells import column_blocks
from lowfold.preprocessing.encoder import Encoder
from lowfold.supervised.influence import auc_influence
from lowfold.supervised.metrics import FEW_OF_A_CLASS

MOST_INPUTS = 300
"""Inputs behind the correlations. Of more, these are spread evenly."""
OVERLAID_ROWS = 500
SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


@dataclass(frozen=True)
class BesideFloor:
    """A distance from the held-out rows."""

    model: float
    """That of generated rows."""
    floor: float
    """That of as many real rows, which is what a perfect model would score."""


@dataclass(frozen=True)
class ColumnDistance:
    """How far one column's generated cells are from the held-out ones, from 0 to 1."""

    column: str
    """The column."""
    distance: float
    """Kolmogorov-Smirnov for a number or date, and total variation for a category. An empty cell
    counts as a value of its own."""
    floor: float
    """The same for as many real rows."""


@dataclass(frozen=True)
class Overlay:
    """Real rows and as many generated ones, on the real rows' first two principal axes."""

    variance_share: float
    """The share of the real rows' variance that the two axes show."""
    real: list[list[float]]
    """Up to 500 rows, drawn at random, each as `[x, y]`."""
    generated: list[list[float]]
    """The same for generated rows."""


def overlay(generated: Tensor, real: Tensor, length: float = 1.0) -> Overlay:
    real = real[spread_rows(len(real), OVERLAID_ROWS)].double()
    centred = [rows.double() - real.mean(0) for rows in (real, generated[: len(real)])]
    axes = principal_axes(centred[0], 2)[0]
    planes = [torch.nn.functional.pad(rows @ axes, (0, 2))[:, :2] for rows in centred]
    share = min(float(planes[0].norm() / centred[0].norm().clamp_min(1e-100)) ** 2, 1.0)
    return Overlay(share, *((length * plane).tolist() for plane in planes))


def as_points(encoder: Encoder, frame: pd.DataFrame) -> Tensor:
    """Place rows at the geometry's distances, in units of its `length`, to fit float32."""
    return encoder.encode(frame).matrix * fit_metric(encoder).weights.float()


def column_distances(first: Floats, second: Floats, n_numbers: int) -> Floats:
    """Return Kolmogorov-Smirnov distances for the first columns, and total variation for the rest.

    Shapes: (rows, columns) twice -> (columns,). An empty cell, NaN, is a value of its own.
    """
    distances = np.empty(first.shape[1])
    for block in column_blocks(len(distances), len(first)):
        ordered = (np.sort(np.ascontiguousarray(cells[:, block].T)) for cells in (first, second))
        for i, (ones, others) in enumerate(zip(*ordered, strict=True), block.start):
            # Between two of the second sample's values, the gap moves only one way.
            below, up_to = (
                ones.searchsorted(others, side) / len(ones)
                - others.searchsorted(others, side) / len(others)
                for side in SIDES
            )
            if i < n_numbers:
                distances[i] = max(below.max(), -up_to.min(), 0)
            else:
                levels = np.unique(others, return_index=True)[1]
                distances[i] = (below - up_to)[levels].clip(min=0).sum()
    return distances


def correlation_error(first: Tensor, second: Tensor) -> float:
    """Return the mean absolute difference between the correlations of all pairs of inputs."""
    varying = (second.std(0) > 0).nonzero()[:, 0]
    if len(some := varying[spread_rows(len(varying), MOST_INPUTS)]) < 2:
        return 0.0
    of_first, of_second = (
        rows[:, some].T.double().corrcoef().nan_to_num().fill_diagonal_(1)
        for rows in (first, second)
    )
    return float((of_first - of_second).abs().sum() / (len(some) * (len(some) - 1)))


def area_under_curve(
    higher: Floats, held_out: Floats, persons: Integers, confidence: float
) -> Interval:
    """Return the chance that one of some independent scores is above a held-out person's."""
    marks = np.concatenate([np.ones(len(higher), np.int64), np.zeros(len(held_out), np.int64)])
    groups = np.concatenate([-1 - np.arange(len(higher)), persons])
    # Weighted to a half each, the scarcer side sets the degrees of freedom.
    rows = Averager(1 / np.bincount(marks)[marks], groups, confidence)
    effects = auc_influence(marks, np.concatenate([higher, held_out]), rows)
    if (n_persons := len(np.unique(persons))) < FEW_OF_A_CLASS:
        return Interval(min(max(rows.mean(effects), 0.0), 1.0), None, None)
    return rows.proportion(effects, n_persons)
