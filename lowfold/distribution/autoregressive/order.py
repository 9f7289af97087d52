"""The order in which variables are generated."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import torch

from lowfold.arrays import Floats
from lowfold.distribution.autoregressive.variables import Variable
from lowfold.distribution.margins import quantiles

RANKED_ROWS = 4000
N_BINS, N_SPACINGS = 12, 48
"""Behind the mutual information, and the entropy of one variable."""


def in_order(variables: Sequence[Variable], fixed: Collection[str]) -> list[Variable]:
    """Put persons' fixed attributes first, and then dates, categories from coarse to fine, numbers.

    A network finds it easier to place a number given a category than to draw a category's borders.
    """
    discrete = [v for v in variables if v.is_discrete]
    numbers = _chained([v for v in variables if not v.is_discrete])
    ordered = [*sorted(discrete, key=lambda variable: len(variable.atoms)), *numbers]
    return sorted(ordered, key=lambda variable: (variable.name not in fixed, not variable.year))


def _chained(numbers: Sequence[Variable]) -> list[Variable]:
    """Start from the lumpiest, and go on to whichever is most tied to one before it.

    The first needs no network to place its lumps, and a sharp tie is one network's to learn.
    """
    if len(numbers) < 2:
        return list(numbers)
    information = _mutual_information(numbers)
    order = [int(np.argmax([_negentropy(variable) for variable in numbers]))]
    strongest = information[order[0]].copy()
    while len(order) < len(numbers):
        strongest[order] = -np.inf
        order.append(int(strongest.argmax()))
        strongest = np.maximum(strongest, information[order[-1]])
    return [numbers[i] for i in order]


def _mutual_information(numbers: Sequence[Variable]) -> Floats:
    """Return that of each pair, with their cells in bins of equal size."""
    cells = pd.DataFrame(np.stack([variable.cells[:RANKED_ROWS] for variable in numbers], 1))
    bins = np.ceil(cells.rank(pct=True).fillna(1).to_numpy() * N_BINS).astype(np.int64) - 1
    flags = torch.eye(N_BINS)[bins].flatten(1)
    joint = flags.T @ flags / len(flags)
    terms = torch.xlogy(joint, joint / torch.outer(joint.diag(), joint.diag()).clamp_min(1e-20))
    return np.asarray(terms.view(len(numbers), N_BINS, -1, N_BINS).sum((1, 3)).numpy(), np.float64)


def _negentropy(variable: Variable) -> float:
    """Return how much more a histogram says of the cells than a normal or log-normal density."""
    is_continuous = variable.usable & (variable.which_atom() < 0)
    cells = np.sort(variable.cells[is_continuous])
    edges = quantiles(cells, np.linspace(0.01, 0.99, N_SPACINGS + 1))
    if edges[0] == edges[-1]:
        return 0.0
    # Cells that are rounded alike stand for a whole step between them.
    widths = np.diff(edges).clip(min=np.diff(np.unique(cells)).min() / 2)
    spreads = [np.log((edges / np.ptp(edges)).std() * np.ptp(edges))]
    if edges[0] > 0:
        spreads.append(np.log(np.log(edges).std() + 1e-300) + np.log(edges).mean())
    gain = min(spreads) + np.log(2 * np.pi * np.e) / 2 - np.log(N_SPACINGS * widths).mean()
    return float(gain * is_continuous.mean())
