"""The generated rows nearest to real ones, with and without some of their columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import CACHED_CELLS, Floats, Integers

N_NEIGHBOURS = 3
"""The other persons' rows whose distances say how crowded a place is."""
ROUNDING = 1e-6
"""Single precision's error in a squared distance, as a share of the rows' mean square."""
FEWEST_AT_ONCE = 32


@dataclass(frozen=True)
class Nearest:
    closeness: Floats
    """(rows,): the logarithm of how many times nearer a generated row is than others' real rows."""
    without: Integers
    """(rows, sets of inputs): the nearest generated row, when that set is not looked at."""


def find_nearest(
    real: Tensor, persons: Integers, generated: Tensor, hidden: Sequence[Tensor]
) -> Nearest:
    """Shapes: (rows, inputs), (rows,), (generated rows, inputs), and (some inputs,) each."""
    centre = real.mean(0)
    real, generated = real - centre, generated - centre
    floor = ROUNDING * float(real.square().sum(1).mean()) + 1e-30
    to_real, to_generated = _factors(real, real), _factors(real, generated)
    parts = [_factors(real[:, inputs], generated[:, inputs]) for inputs in hidden]
    squares, others = np.empty(len(real)), np.empty(len(real))
    without = np.empty((len(real), len(parts)), dtype=np.int64)
    step = max(CACHED_CELLS // len(generated), FEWEST_AT_ONCE)
    for start in range(0, len(real), step):
        rows = slice(start, start + step)
        whole = to_generated[0][rows] @ to_generated[1]
        squares[rows], rest = whole.numpy().min(1), torch.empty_like(whole)
        for i, (left, right) in enumerate(parts):
            torch.addmm(whole, left[rows], right, alpha=-1, out=rest)
            without[rows, i] = rest.numpy().argmin(1)
        among = (to_real[0][rows] @ to_real[1]).numpy()
        among[persons[rows, None] == persons] = np.finfo(np.float32).max
        count = min(N_NEIGHBOURS, len(real))
        nearest = np.partition(among, count - 1)[:, :count]
        others[rows] = np.log(nearest.clip(min=floor)).mean(1)
    return Nearest((others - np.log(squares.clip(min=floor))) / 2, without)


def _factors(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Return two matrices whose product is the squared distances, to be taken a block at a time."""
    left, right = (
        torch.cat([rows, rows.square().sum(1, keepdim=True), torch.ones(len(rows), 1)], 1)
        for rows in (first, second)
    )
    right[:, :-2] *= -2
    right[:, -2:] = right[:, -2:].flip(1)
    return left, right.T.contiguous()
