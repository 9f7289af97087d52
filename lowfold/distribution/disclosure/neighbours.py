"""The generated rows nearest to real ones, with and without some of their columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lowfold.arrays import CACHED_CELLS, Floats, Integers

N_OTHERS, FURTHER_RANK, FURTHER_WEIGHT = 3, 20, 2 / 3
"""How crowded a place is shows in the distances to so many other persons' rows, and to the
generated row of this rank. The second finds blurred copies better, but misses frequent ones."""
ROUNDING = 1e-6
"""Single precision's error in a squared distance, as a share of the rows' mean square."""
FEWEST_AT_ONCE = 32


@dataclass(frozen=True)
class Nearest:
    closeness: Floats
    """(rows,): the logarithm of how many times nearer a generated row is than is usual there."""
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
    closeness = np.empty(len(real))
    without = np.empty((len(real), len(parts)), dtype=np.int64)
    step = max(CACHED_CELLS // len(generated), FEWEST_AT_ONCE)
    for start in range(0, len(real), step):
        rows = slice(start, start + step)
        whole = to_generated[0][rows] @ to_generated[1]
        rest = torch.empty_like(whole)
        for i, (left, right) in enumerate(parts):
            torch.addmm(whole, left[rows], right, alpha=-1, out=rest)
            without[rows, i] = rest.numpy().argmin(1)
        among = (to_real[0][rows] @ to_real[1]).numpy()
        among[persons[rows, None] == persons] = np.finfo(np.float32).max
        others = _least_logarithms(among, N_OTHERS, floor).mean(1)
        made = _least_logarithms(whole.numpy(), FURTHER_RANK, floor)
        usual = FURTHER_WEIGHT * made.max(1) + (1 - FURTHER_WEIGHT) * others
        closeness[rows] = usual - made.min(1)
    return Nearest(closeness, without)


def _least_logarithms(squares: NDArray[np.float32], count: int, floor: float) -> Floats:
    """Return the logarithms of each row's least distances, in no order. It reorders `squares`."""
    count = min(count, squares.shape[1])
    squares.partition(count - 1)
    return np.log(squares[:, :count].clip(min=floor).astype(np.float64)) / 2


def _factors(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Return two matrices whose product is the squared distances, to be taken a block at a time."""
    left, right = (
        torch.cat([rows, rows.square().sum(1, keepdim=True), torch.ones(len(rows), 1)], 1)
        for rows in (first, second)
    )
    right[:, :-2] *= -2
    right[:, -2:] = right[:, -2:].flip(1)
    return left, right.T.contiguous()
