"""Squares and products of numbers in [-1, 1]: as ReLU circuits, and the same in closed form.

With `levels` sawtooth functions, each errs by at most 4^-(levels + 1).
"""

import math

from torch import Tensor

from lowfold.construction.circuits import Circuit, affine, chain, copies

MOST_LEVELS = 20


def levels_for(error: float) -> int:
    return min(max(math.ceil(-math.log(error, 4) - 1), 1), MOST_LEVELS)


def square_circuit(levels: int) -> Circuit:
    """Lemma 3.1: |x| less the sum of g_s(|x|) / 4^s, where g_s is the s-fold triangle function.

    Each layer holds the sum so far and g_s / 4^s. Scaling the tooth as it is made keeps every
    weight within one.
    """
    absolute = affine([[1], [-1]]) + affine([[1, 1], [1, 1]])
    teeth = [
        affine([[1, 0], [1, 0], [0, 1]], [0, -(2.0 ** (1 - 2 * level)), 0])
        + affine([[0.5, -1, 0], [-0.5, 1, 1]])
        for level in range(1, levels + 1)
    ]
    return chain(absolute, *teeth, affine([[0, 1]]))


def product_circuit(levels: int) -> Circuit:
    """Corollary 3.1: ab = ((a + b) / 2)² - ((a - b) / 2)². It is zero where a or b is."""
    halves = affine([[0.5, 0.5], [0.5, -0.5]])
    return chain(halves, copies(square_circuit(levels), 2), affine([[1, -1]]))


def square(values: Tensor, levels: int | None) -> Tensor:
    """Return what the circuit gives, which joins 2^levels + 1 points of the parabola by lines.

    Without `levels`, the square is exact.
    """
    if levels is None:
        return values.square()
    steps = values.abs() * 2.0**levels
    knots = steps.detach().floor()
    return (steps * (2 * knots + 1) - knots * (knots + 1)).div(4.0**levels)


def product(left: Tensor, right: Tensor, levels: int | None) -> Tensor:
    if levels is None:
        return left * right
    return square((left + right) / 2, levels) - square((left - right) / 2, levels)
