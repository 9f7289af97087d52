"""Targets whose Shapley values are known: sums of terms in a few independent columns each."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from lowfold.arrays import Floats

N_BACKGROUND = 20_000
NOISE = 0.02
"""As a share of the target's deviation. The model is to learn the formula nearly exactly."""

Term = tuple[tuple[int, ...], Callable[..., Floats]]
"""Some columns, and a function of them."""


@dataclass(frozen=True)
class Formula:
    terms: list[Term]

    def __call__(self, rows: Floats) -> Floats:
        return np.sum([term(*rows[:, columns].T) for columns, term in self.terms], axis=0)

    def shapley_values(self, rows: Floats) -> Floats:
        """Shapley values add over terms, and those of a term in few columns can be enumerated."""
        background = draw(N_BACKGROUND, 1 + max(max(columns) for columns, _ in self.terms), 99)
        values = np.zeros_like(rows)
        for columns, term in self.terms:
            for size in range(len(columns) + 1):
                for known in combinations(columns, size):
                    cells = [
                        rows[:, [j]] if j in known else background[:, j][None] for j in columns
                    ]
                    worth = term(*cells).mean(1)
                    for j in columns:
                        others = size - (j in known)
                        weight = 1 / (len(columns) * math.comb(len(columns) - 1, others))
                        values[:, j] += weight * worth * (1 if j in known else -1)
        return values

    def table(self, n_rows: int, n_columns: int, seed: int) -> tuple[pd.DataFrame, Floats]:
        values = self(rows := draw(n_rows, n_columns, seed))
        noise = NOISE * values.std() * np.random.default_rng(seed).standard_normal(n_rows)
        return pd.DataFrame(rows, columns=column_names(n_columns)), values + noise


def column_names(n_columns: int) -> list[str]:
    return [f"x{j}" for j in range(n_columns)]


def draw(n_rows: int, n_columns: int, seed: int) -> Floats:
    """The columns are uniform, normal, skewed and 0/1 in turn, each with a deviation of about 1."""
    random, rows = np.random.default_rng([seed, 1]), np.empty((n_rows, n_columns))
    rows[:, 0::4] = random.uniform(-1.7, 1.7, rows[:, 0::4].shape)
    rows[:, 1::4] = random.standard_normal(rows[:, 1::4].shape)
    rows[:, 2::4] = random.gamma(4, 0.5, rows[:, 2::4].shape)
    rows[:, 3::4] = 2.0 * (random.random(rows[:, 3::4].shape) < 0.3)
    return rows


def _linear(column: int, slope: float) -> Term:
    return (column,), lambda x: slope * x


FORMULAS = {
    "additive": Formula(
        [
            ((0,), lambda x: np.sin(2 * x)),
            ((1,), np.abs),
            ((2,), np.log),
            _linear(3, 0.7),
            ((4,), lambda x: 0.5 * x**2),
            _linear(5, -0.4),
        ]
    ),
    "pairs": Formula(
        [
            _linear(0, 1.0),
            ((0, 1), lambda x, y: x * y),
            ((2, 3), lambda x, y: 0.5 * x * y),
            ((4, 5), lambda x, y: 0.4 * x**2 * y),
            _linear(6, -0.5),
        ]
    ),
    "triples": Formula(
        [
            ((0, 1, 4), lambda x, y, z: 0.5 * x * y * z),
            ((0, 4, 5), lambda x, y, z: 1.5 * np.maximum(np.maximum(x, y), z)),
            ((2, 3, 1), lambda x, y, z: np.tanh(x - 2 + y * z)),
        ]
    ),
    "moderated": Formula(
        [
            ((0, 1), lambda x, y: x + y + x * y),
            ((2, 3), lambda x, y: 0.5 * x * y),
            ((4, 5), np.maximum),
        ]
    ),
    "dense": Formula([_linear(j, math.cos(j)) for j in range(400)]),
}
