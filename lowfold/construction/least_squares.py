"""The ridge regressions of many charts, solved together."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class ChartRows:
    """Each chart's rows. `design` and `values` are multiplied by the roots of the rows' weights."""

    design: Tensor
    """(charts, terms, rows). The first term is the constant."""
    values: Tensor
    """(charts, rows, 1)."""
    grams: Tensor
    """(charts, terms, terms)."""
    priors: Tensor
    """(charts, terms): what a penalty of one adds to the diagonal of `grams`."""
    bumps: Tensor
    """(charts, rows)."""
    local: Tensor
    """(charts, rows, coordinates), which keep lengths and angles."""

    def __getitem__(self, charts: Tensor) -> Self:
        return type(self)(*(part[charts] for part in vars(self).values()))


def ridge(grams: Tensor, moments: Tensor, penalties: Tensor) -> Tensor:
    """Solve each chart's normal equations. One that has no solution gets zeros.

    Shapes: (charts, terms, terms), (charts, terms, targets), (charts, terms) -> as `moments`.
    """
    grams = grams.clone()
    grams.diagonal(dim1=1, dim2=2).mul_(1 + 1e-13).add_(penalties)
    factor, failed = torch.linalg.cholesky_ex(grams)
    return torch.where(failed[:, None, None] > 0, 0.0, torch.cholesky_solve(moments, factor))
