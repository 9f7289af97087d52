"""Finds the columns that bear on a target by themselves."""

import torch
from scipy import special
from torch import Tensor

COLUMNS_AT_ONCE = 128
FALSE_ALARM = 0.02
"""The chance that a table of noise yields any column. It is low so that validation on the same
rows is not flattered by the choice."""


def screen_columns(columns: Tensor, targets: Tensor) -> Tensor:
    """Return the columns with a significant linear or quadratic effect, strongest first.

    Shapes: (rows, columns), (rows, outputs) -> (screened,).
    """
    unit = torch.nn.functional.normalize
    targets = unit(targets - targets.mean(0), dim=0)

    def strengths(some: Tensor) -> Tensor:
        linear = some.clamp(-3, 3)
        linear = unit(linear - linear.mean(0), dim=0)
        bend = linear.square() - linear.square().mean(0)
        bend = unit(bend - linear * (bend * linear).sum(0), dim=0, eps=1e-6)
        return len(some) * ((linear.T @ targets).square() + (bend.T @ targets).square()).sum(1)

    strength = torch.cat([strengths(some) for some in columns.split(COLUMNS_AT_ONCE, dim=1)])
    threshold = float(special.chdtri(2 * targets.shape[1], FALSE_ALARM / columns.shape[1]))
    ranked = strength.argsort(descending=True, stable=True)
    return ranked[strength[ranked] > threshold]
