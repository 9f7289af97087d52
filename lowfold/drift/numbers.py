"""Number, date and clock columns: their summaries, and the same figures of a batch."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers
from lowfold.drift.dependence import design_effect, group_correlations, group_size
from lowfold.drift.histograms import (
    Histograms,
    count_bins,
    fit_histograms,
    join_histograms,
    sort_cells,
)
from lowfold.preprocessing.blanking import PRECISION
from lowfold.preprocessing.cells import column_blocks
from lowfold.preprocessing.encoder import Encoder
from lowfold.storage import stored

FARTHEST = 1e140
"""In scales from the centre. The squares of such cells can still be summed."""


@stored("number_summaries")
class NumberSummaries:
    """Each of the encoder's number columns, as its scaler gives them: scaled, and clamped."""

    histograms: Histograms
    variances: Tensor
    empty: Tensor
    """The share of cells, or NaN if it is not known."""
    outside: Tensor
    """The share of the other cells that were beyond the scaler's limits."""
    correlations: Tensor
    """Within groups of rows."""


@dataclass(frozen=True)
class NumberCells:
    """The same figures of a batch. Each is (columns, 1) but for the first."""

    shares: Floats
    empty: Floats
    outside: Floats
    means: Floats
    variances: Floats
    unclamped_means: Floats
    unclamped_variances: Floats


def summarise_numbers(
    encoder: Encoder, frame: pd.DataFrame, groups: Integers, least_inflation: float
) -> NumberSummaries:
    histograms, figures, size = [], [], group_size(groups)
    for _, scaled, clamped in scaled_blocks(encoder, frame):
        empty, correlations = np.isnan(scaled), np.ones(scaled.shape[1])
        if size > 1:
            tamed = group_correlations(np.arcsinh(clamped), groups)
            correlations = np.maximum(tamed, group_correlations(empty * 1.0, groups))
        inflation = design_effect(size, correlations, least_inflation)
        histograms.append(fit_histograms(sort_cells(clamped), inflation))
        cells = _moments(clamped, empty)[1], empty.mean(0), _outside(scaled, clamped, empty)
        figures.append(np.stack([*cells, correlations]))
    return NumberSummaries(
        join_histograms(histograms), *torch.from_numpy(np.hstack(figures)).float()
    )


def read_numbers(encoder: Encoder, frame: pd.DataFrame, cuts: Tensor) -> NumberCells:
    counts, figures = [], []
    for block, scaled, clamped in scaled_blocks(encoder, frame):
        empty = np.isnan(scaled)
        counts.append(count_bins(sort_cells(clamped), cuts[block]))
        outside, moments = _outside(scaled, clamped, empty), _moments(clamped, empty)
        unclamped = _moments(scaled, empty) if outside.any() else moments
        figures.append(np.stack([empty.mean(0), outside, *moments, *unclamped]))
    shares = np.vstack(counts) / np.vstack(counts).sum(1, keepdims=True).clip(min=1)
    return NumberCells(shares, *np.hstack(figures)[..., None])


def scaled_blocks(encoder: Encoder, frame: pd.DataFrame) -> Iterator[tuple[slice, Floats, Floats]]:
    """Yield at least one block of columns, scaled, and then also clamped. Empty cells are NaN."""
    centre, scale, low, high = (field.numpy() for field in vars(encoder.scaler).values())
    for block in column_blocks(max(len(encoder.numbers), 1), len(frame)):
        cells = encoder.cells(frame, encoder.numbers[block])
        cells[np.isinf(cells)] = np.nan
        # A constant column's cells may come back in single precision.
        slack = PRECISION * abs(centre[block]) * (high[block] == low[block])
        with np.errstate(over="ignore"):
            cells -= centre[block]
            if slack.any():
                cells[abs(cells) <= slack] = 0
            cells /= scale[block]
        limits = ((limit[block] - centre[block]) / scale[block] for limit in (low, high))
        yield block, cells.clip(-FARTHEST, FARTHEST, out=cells), cells.clip(*limits)


def _outside(scaled: Floats, clamped: Floats, empty: Flags) -> Floats:
    n_empty = empty.sum(0)
    return np.asarray(((scaled != clamped).sum(0) - n_empty) / (len(empty) - n_empty).clip(min=1))


def _moments(cells: Floats, empty: Flags) -> tuple[Floats, Floats]:
    """Return each column's mean and variance."""
    known, count = np.where(empty, 0.0, cells), (len(empty) - empty.sum(0)).clip(min=1)
    mean = known.sum(0) / count
    return mean, (np.einsum("ij,ij->j", known, known) / count - mean**2).clip(min=0)
