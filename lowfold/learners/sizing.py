"""Network sizes from the rows n, the intrinsic dimension d and the smoothness α.

Theorem 4.1 gives each size's shape: depth α/(2α+d) log n, and width n^(d/(2α+d)) in a network so
sparse that its weights number only depth × width. The constants here come from measurement.
"""

import math
from dataclasses import dataclass
from itertools import count


@dataclass(frozen=True)
class NetworkSize:
    depth: int
    """Hidden layers, or residual blocks."""
    width: int
    """Units in a layer: for a ConvResNet, positions × channels."""


@dataclass(frozen=True)
class TrunkSize:
    """A sliding ConvResNet's layers. A filter or a window has its side along each axis."""

    channels: int
    first_filter: int
    filter: int
    window: int
    """Before each block, pooling divides the positions by this."""
    last_side: int
    """Blocks are added until no more positions are left, so the last sees about the whole row."""

    def n_blocks(self, side: int) -> int:
        return next(n for n in count(1) if side <= self.last_side * self.window**n)


SIGNAL_TRUNK = TrunkSize(channels=32, first_filter=9, filter=5, window=4, last_side=16)
GRID_TRUNK = TrunkSize(channels=32, first_filter=3, filter=3, window=2, last_side=4)


@dataclass(frozen=True)
class Scaling:
    n_rows: int
    intrinsic_dim: float
    smoothness: float

    @property
    def regression_rate(self) -> float:
        """Theorem 4.1: squared error falls as n to minus this."""
        return 2 * self.smoothness / (2 * self.smoothness + self.intrinsic_dim)

    @property
    def classification_rate(self) -> float:
        """Theorem 4.2: the excess logistic risk falls as n to minus this."""
        return self.smoothness / (
            2 * self.smoothness + 2 * max(self.smoothness, self.intrinsic_dim)
        )

    @property
    def _cells(self) -> float:
        """How many pieces the manifold is best cut into."""
        return math.pow(self.n_rows, 1 - self.regression_rate)

    @property
    def _layers(self) -> float:
        return self.regression_rate / 2 * math.log(self.n_rows)

    def dense(self) -> NetworkSize:
        """A dense layer holds as many weights as the theorem's at the root of its width."""
        return NetworkSize(
            2 + int(0.7 * self._layers), min(max(16 * round(self._cells**0.5 / 4), 64), 256)
        )

    def sparse(self) -> NetworkSize:
        return NetworkSize(
            1 + math.ceil(self._layers), min(max(math.ceil(2 * self._cells), 16), 256)
        )

    def most_nonzero(self, n_inputs: int, n_outputs: int) -> int:
        """K: a fixed number of weights a unit, and the term in D that reading the inputs takes."""
        size = self.sparse()
        return 16 * size.depth * size.width + 8 * n_inputs + size.width * n_outputs

    def largest_weight(self) -> float:
        """κ, for inputs and targets of unit scale."""
        return max(2.0, math.sqrt(self.intrinsic_dim))

    def residual(self) -> NetworkSize:
        """Theorem 3.4 keeps the channels fixed and adds blocks."""
        return NetworkSize(min(max(round(self._cells**0.5 / 1.5), 2), 5), 128)
