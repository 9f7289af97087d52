"""Clusters an ordinary table's columns by how far they stand in for each other."""

import numpy as np
import torch
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from torch import Tensor

from lowfold.arrays import Integers
from lowfold.supervised.importance.layout import ColumnLayout

CORRELATED = 0.7
"""The average correlation that joins two clusters: each then tells half the other's variance."""
CHANCE = 0.05
"""Among few rows more is asked, so that only this share of tables join any columns by chance."""
TAIL = 3.0
"""Cells are clipped to so many scales, or one wild row would join its columns."""


def cluster_columns(layout: ColumnLayout, columns: Integers, others: Integers) -> Integers:
    """Number the clusters of `columns`. Each of `others` joins its nearest one's, if near enough.

    Shapes: (all the encoder's columns,), with -1 for those in no cluster.
    """
    clusters = np.full(len(layout.encoder.columns), -1)
    n_pairs = (len(columns) + len(others)) ** 2 / 2
    by_chance = (1 - min(CHANCE / n_pairs, 1) ** (2 / max(len(layout.rows) - 2, 1))) ** 0.5
    least, scores = max(CORRELATED, by_chance), _Scores(layout, columns)
    clusters[columns] = 0
    if len(columns) > 1:
        distances = squareform(1 - scores.associations(scores).double().numpy(), checks=False)
        clusters[columns] = fcluster(linkage(distances, "average"), 1 - least, "distance") - 1
    if len(others):
        nearness, nearest = _Scores(layout, others).associations(scores).max(1)
        clusters[others] = np.where(nearness >= least, clusters[columns][nearest.numpy()], -1)
    return clusters


class _Scores:
    """Columns as orthonormal vectors over the rows: one for a number, more for a category."""

    def __init__(self, layout: ColumnLayout, columns: Integers) -> None:
        encoder, n_numbers = layout.encoder, len(layout.encoder.numbers)
        inputs = np.flatnonzero(np.isin(layout.sources, columns))
        is_level = layout.sources[inputs] >= n_numbers
        is_level &= inputs < encoder.first_text_input - len(encoder.keywords)
        inputs = inputs[is_level | (inputs < n_numbers)]
        cells = layout.rows[:, inputs].clamp(-TAIL, TAIL)
        centred, is_number = cells - cells.mean(0), torch.from_numpy(inputs < n_numbers)
        sizes = torch.where(is_number, centred.square().sum(0), cells.sum(0))
        self.vectors = centred * torch.where(sizes > 1e-9, sizes.rsqrt(), 0)
        self.owners = torch.from_numpy(np.searchsorted(columns, layout.sources[inputs]))
        self.n_columns, self.has_levels = len(columns), not is_number.all()
        self.ranks = self._by_column(self.vectors.square().sum(0))

    def associations(self, other: "_Scores") -> Tensor:
        """Return the correlation's size, the correlation ratio or Cramér's V, less chance's."""
        squares = (other.vectors.T @ self.vectors).square_()
        shared = self._by_column(other._by_column(squares).T)
        if not (self.has_levels or other.has_levels):
            return shared.clamp_max_(1).sqrt_()
        chance = torch.outer(self.ranks, other.ranks) / len(self.vectors)
        most = torch.minimum(self.ranks[:, None], other.ranks).clamp_min(1)
        return ((shared - chance) / (most - chance).clamp_min(1e-6)).clamp(0, 1).sqrt()

    def _by_column(self, values: Tensor) -> Tensor:
        if not self.has_levels and len(values) == self.n_columns:
            return values
        return values.new_zeros(self.n_columns, *values.shape[1:]).index_add_(
            0, self.owners, values
        )
