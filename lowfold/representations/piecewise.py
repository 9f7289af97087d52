"""A piecewise-linear encoding: each number column, and its pieces between quantiles.

One piece is two ReLU units.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lowfold.arrays import pooled
from lowfold.representations.feature_map import FeatureMap, fit_feature_map
from lowfold.representations.features import Features
from lowfold.representations.protocol import Representation

FEWEST_PIECES, MOST_PIECES = 12, 32
"""For one column. More follow sharper steps, but need more rows and make each step slower."""
ALL_PIECES, ROWS_A_PIECE = 320, 100


@dataclass(frozen=True)
class PiecewiseLinear(Representation):
    by_column = True

    @classmethod
    def suited(cls, features: Features) -> Sequence[Representation]:
        return [cls()] if features.is_narrow and len(cut_columns(features)[0]) else []

    def fit(self, features: Features) -> FeatureMap:
        return fit_feature_map(features, pieces=cut_columns(features))

    def __str__(self) -> str:
        return "scaled columns and their piecewise-linear encoding"


def cut_columns(features: Features) -> tuple[Tensor, Tensor]:
    """Return each piece's column, and where it starts and stops. Shapes: (pieces,), (2, pieces)."""
    return features.cached("pieces", lambda: _pieces(features.numbers))


def _pieces(numbers: Tensor) -> tuple[Tensor, Tensor]:
    n_rows, n_columns = numbers.shape
    affordable = min(ALL_PIECES // max(n_columns, 1), n_rows // ROWS_A_PIECE)
    n_pieces = min(max(affordable, FEWEST_PIECES), MOST_PIECES)
    by_column = [_edges(pooled_cells(cells), n_pieces) for cells in numbers.T]
    # In a column that is mostly one value, the others are often codes or set amounts.
    spiked = [i for i, edges in enumerate(by_column) if len(edges) <= n_pieces // 2]
    distinct = {i: values for i in spiked if len(values := numbers[:, i].unique()) > 2}
    for i, values in distinct.items():
        by_column[i] = _edges(values, max(min(ALL_PIECES // len(distinct), 4 * n_pieces), n_pieces))
    columns, knots = [], [numbers.new_zeros(2, 0)]
    for column, edges in enumerate(by_column):
        if len(edges) > 2:
            columns += [column] * (len(edges) - 1)
            knots.append(torch.stack([edges[:-1], edges[1:]]))
    return torch.tensor(columns, dtype=torch.long, device=numbers.device), torch.cat(knots, 1)


def pooled_cells(cells: Tensor) -> Tensor:
    return torch.from_numpy(pooled(cells.sort().values.double().cpu().numpy())).to(cells)


def _edges(cells: Tensor, n_pieces: int) -> Tensor:
    levels = torch.linspace(0, 1, n_pieces + 1, device=cells.device)
    edges: Tensor = cells.quantile(levels, interpolation="nearest").unique()
    return edges
