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
    blocks: int | None = None
    """A ConvResNet's residual blocks."""

    @property
    def size(self) -> int:
        """What the theorems bound: a ConvResNet's blocks, or else the weights."""
        return self.blocks or self.n_nonzero


@dataclass(frozen=True)
class SizeCurve:
    """How the size grows as epsilon shrinks."""

    points: list[SizePoint]
    """The stored network, then networks for larger errors."""
    slope: float | None
    """Of log `n_nonzero`, or for a ConvResNet log `blocks`, against log 1/`epsilon`. Null with
    fewer than three points."""
    theory_slope: float
    """d/α, the slope for the hardest function of smoothness α (Theorems 3.2 and 3.4). A smoother
    function can be built with a lower one."""


def size_curve(points: list[SizePoint], intrinsic_dim: float, smoothness: float) -> SizeCurve:
    slope = None
    if len(points) >= FEWEST_POINTS:
        errors, sizes = np.log([(point.epsilon, point.size) for point in points]).T
        slope = float(np.polyfit(-errors, sizes - sizes[0], 1)[0])
    return SizeCurve(points, slope, intrinsic_dim / smoothness)
