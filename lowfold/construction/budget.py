"""Lemma 3.4's split of the error among the sub-networks, and the depths that keep to it."""

import math
from dataclasses import dataclass, replace

from torch import Tensor

from lowfold.arrays import in_batches
from lowfold.construction.approximant import Approximant, SawtoothLevels
from lowfold.construction.arithmetic import MOST_LEVELS, levels_for

POLYNOMIAL_SHARE = 0.6
"""Of epsilon, for the polynomials on the rows at hand. Fresh rows find somewhat worse places."""
PRODUCT_SHARE = 0.1
"""For the Taylor sub-network's products, and as much for the pairing's. A quarter of the error
costs them only one more layer, so they get little."""
DISTANCE_ERROR = 0.02
"""In a squared distance, as a share of the narrowest edge. The shares still sum to one, so it
only moves weight between polynomials that nearly agree."""


@dataclass(frozen=True)
class ErrorBudget:
    """Lemma 3.4's terms: the most that each sub-network adds to the error of a held-out row."""

    chart_determination: float
    """A₃: from approximate squared distances."""
    taylor: float
    """A₂: the Taylor sub-network against the target, under the exact partition of unity."""
    pairing: float
    """A₁: from multiplying values and shares approximately."""
    total: float
    """Their sum, which `max_error` cannot pass."""
    polynomials: float
    """What `taylor` would be with exact products. It holds any noise in the target."""


def with_levels(exact: Approximant, points: Tensor, epsilon: float) -> Approximant:
    """Give each sub-network about the fewest sawtooth functions that keep to its share."""
    wanted = in_batches(exact.at, points)

    def enough(field: str) -> int:
        count = 1
        while count < MOST_LEVELS:
            rough = replace(exact, levels=SawtoothLevels(**{field: count}))
            excess = _gap(in_batches(rough.at, points), wanted) / (PRODUCT_SHARE * epsilon)
            if excess <= 1:
                break
            count += max(math.floor(math.log(min(excess, 4.0**MOST_LEVELS), 4)) - 1, 1)
        return min(count, MOST_LEVELS)

    box = float(exact.projection.bounds.square().sum())
    charts = levels_for(DISTANCE_ERROR * exact.balls.edges[0] / box)
    return replace(exact, levels=SawtoothLevels(charts, enough("taylor"), enough("pairing")))


def for_gradients(approximant: Approximant) -> Approximant:
    """Deepen the products until their gradients are as close as their values were.

    A square's slope errs by 2^-levels, and its value by 4^-levels. With only the levels that the
    values need, the pairing's gradient error would not fall at all for α = 2.
    """
    levels = approximant.levels
    taylor, pairing = (
        count and min(2 * count, MOST_LEVELS) for count in (levels.taylor, levels.pairing)
    )
    return replace(approximant, levels=replace(levels, taylor=taylor, pairing=pairing))


def measure_budget(approximant: Approximant, points: Tensor, truth: Tensor) -> ErrorBudget:
    """Swap exact arithmetic for the network's, one sub-network at a time."""
    levels = approximant.levels
    steps = (
        SawtoothLevels(),
        SawtoothLevels(taylor=levels.taylor),
        replace(levels, pairing=None),
        levels,
    )
    exact, taylor, charts, whole = (
        in_batches(replace(approximant, levels=step).at, points) for step in steps
    )
    terms = _gap(charts, taylor), _gap(taylor, truth), _gap(whole, charts)
    return ErrorBudget(*terms, sum(terms), _gap(exact, truth))


def _gap(first: Tensor, second: Tensor) -> float:
    return float((first - second).abs().max())
