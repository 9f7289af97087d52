"""A hash of each row, by which copies and training rows are recognised."""

import numpy as np
from numpy.typing import NDArray

from lowfold.arrays import Floats, Integers


def hash_rows(values: Floats, start: Integers | None = None) -> Integers:
    """Hash each row, optionally on top of earlier hashes. Stored models depend on the result."""
    # Adding zero makes -0.0 and 0.0 one value.
    bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
    keys = _keys(values.shape[1])
    total: NDArray[np.uint64] = _scramble(bits + keys).sum(axis=1, dtype=np.uint64)
    if start is not None:
        total += _scramble(start.view(np.uint64))
    return total.view(np.int64)


def hashed_draws(seeds: Integers, count: int) -> Floats:
    """Return uniform draws from 0 to 1 that follow from each seed. Shapes: (seeds, count)."""
    bits = _scramble(_scramble(seeds.view(np.uint64)[:, None] + _keys(count)))
    return np.asarray((bits >> np.uint64(11)) * 2.0**-53)


def _keys(count: int) -> NDArray[np.uint64]:
    return np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)


def _scramble(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    return bits ^ (bits >> np.uint64(29))
