"""Cuts number columns at their quantiles. A ramp across one piece is two ReLU units."""

import torch
from torch import Tensor

FEWEST_RAMPS, MOST_RAMPS = 12, 32
"""For one column. More follow sharper steps, but need more rows and make each step slower."""
ALL_RAMPS, ROWS_A_RAMP = 320, 100


def place_ramps(numbers: Tensor) -> tuple[Tensor, Tensor]:
    """Return each ramp's column, and where it starts and stops.

    Shapes: (rows, columns) -> (ramps,), (2, ramps).
    """
    n_rows, n_columns = numbers.shape
    affordable = min(ALL_RAMPS // max(n_columns, 1), n_rows // ROWS_A_RAMP)
    n_ramps = min(max(affordable, FEWEST_RAMPS), MOST_RAMPS)
    edges = [_edges(cells, n_ramps) for cells in numbers.T]
    # In a column that is mostly one value, the others are often codes or set amounts.
    spiked = [i for i, own in enumerate(edges) if len(own) <= n_ramps // 2]
    distinct = {i: values for i in spiked if len(values := numbers[:, i].unique()) > 2}
    for i, values in distinct.items():
        edges[i] = _edges(values, max(min(ALL_RAMPS // len(distinct), 4 * n_ramps), n_ramps))
    columns, knots = [], [numbers.new_zeros(2, 0)]
    for column, own in enumerate(edges):
        if len(own) > 2:
            columns += [column] * (len(own) - 1)
            knots.append(torch.stack([own[:-1], own[1:]]))
    return torch.tensor(columns, dtype=torch.long, device=numbers.device), torch.cat(knots, 1)


def _edges(cells: Tensor, n_pieces: int) -> Tensor:
    levels = torch.linspace(0, 1, n_pieces + 1, device=cells.device)
    edges: Tensor = cells.quantile(levels, interpolation="nearest").unique()
    return edges
