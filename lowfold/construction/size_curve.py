"""The network's size against its error, beside Theorem 3.2's lower bound."""

from dataclasses import dataclass

import numpy as np

FEWEST_POINTS = 3


@dataclass(frozen=True)
class SizePoint:
    """A network built from the same rows."""

    epsilon: float
    """The error that it was built for, or for a network that missed it, the error that it has."""
    max_error: float
    """Its largest error on the held-out rows."""
    n_nonzero: int
    """Its nonzero weights and biases."""
    depth: int
    """Its layers of weights."""


@dataclass(frozen=True)
class SizeCurve:
    """How the size grows as epsilon shrinks."""

    points: list[SizePoint]
    """The stored network, then networks for larger errors."""
    slope: float | None
    """Of log `n_nonzero` against log 1/`epsilon`. Null with fewer than three points."""
    theory_slope: float
    """d/α, the least slope that Theorem 3.2 allows for the hardest function of smoothness α.
    A smoother function can be built with a lower one."""


def size_curve(points: list[SizePoint], intrinsic_dim: float, smoothness: float) -> SizeCurve:
    slope = None
    if len(points) >= FEWEST_POINTS:
        errors, sizes = np.log([(point.epsilon, point.n_nonzero) for point in points]).T
        slope = float(np.polyfit(-errors, sizes, 1)[0])
    return SizeCurve(points, slope, intrinsic_dim / smoothness)
