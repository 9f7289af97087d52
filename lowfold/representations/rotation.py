"""What the representations that end in principal axes share: their fit, rank and whitening."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lowfold.arrays import descend, principal_axes, storable_rank
from lowfold.representations.feature_map import BLOCK_VARIANCE, FeatureMap, fit_feature_map
from lowfold.representations.features import Features
from lowfold.representations.protocol import Representation, Transform
from lowfold.representations.screened import inputs_beside

MOST_AXES = 128
"""Principal axes kept at most. A training step's cost grows with them, and no longer with D."""
RANKS = (4, 6, 8, 12, 16, 24, 32, 48, 64, MOST_AXES)
WHITENED_RANK = 24
"""Where a whitened representation starts. Whitening magnifies the noise in further axes."""


@dataclass(frozen=True)
class Decomposition:
    axes: Tensor
    """(the block's columns or the front's outputs, axes)."""
    deviations: Tensor
    shares: Tensor
    """Each axis's share of each column's variance."""


@dataclass(frozen=True, kw_only=True)
class Rotation(Representation):
    """A block of number columns on its principal axes. The other inputs pass beside them."""

    rank: int = MOST_AXES
    whitening: float = 0.0
    """0 keeps each axis's spread, and 1 makes them all equal."""

    @abstractmethod
    def block(self, features: Features) -> slice | Tensor: ...

    def front(self, features: Features) -> Transform | None:
        """Return what takes the block's place, if anything does."""
        return None

    def proportions(self, features: Features) -> Tensor:
        """Return the scales that put the block's columns back in one unit."""
        scale = features.scale[self.block(features)]
        # The cap stops one column in another unit from becoming the whole table.
        return (scale / scale.median()).clamp_max(10).float()

    def principal_axes(self, centred: Tensor) -> tuple[Tensor, Tensor]:
        return principal_axes(centred, MOST_AXES)

    def rescued(self, features: Features) -> Tensor:
        """Return the block's columns that should also pass beside the axes."""
        return features.screened[:0]

    def starts(self, features: Features) -> Sequence[Representation]:
        return [self.truncated(self.n_axes(features))]

    def fit(self, features: Features) -> FeatureMap:
        block, front, whole = self.block(features), self.front(features), self.decomposed(features)
        deviations = whole.deviations[: self.rank]
        spreads = (deviations / deviations[:1]) ** (1 - self.whitening)
        spreads = spreads * min(len(features.scale[block]), BLOCK_VARIANCE) ** 0.5 / spreads.norm()
        axes = whole.axes[:, : self.rank] * (spreads / deviations)
        if front is None:
            of_block, axes = axes, axes.new_zeros(features.rows.shape[1], axes.shape[1])
            axes[block] = of_block
        kept = inputs_beside(features, block, self.rescued(features))
        return fit_feature_map(features, front=front, axes=axes, kept=kept)

    def tune(
        self, features: Features, error: Callable[[Representation], float]
    ) -> Representation | None:
        if not (n_axes := self.n_axes(features)):
            return None
        ranks = sorted({min(rank, n_axes) for rank in RANKS})
        power = descend(lambda at: error(replace(self, whitening=at)), self.whitening, 0.25, (0, 1))

        def cut(position: float) -> Representation:
            return replace(self, whitening=power, rank=ranks[int(position)])

        if power == 0:
            # Unwhitened, the last axes do no harm. Only the small fit that judges cannot use them.
            return cut(-1)
        bounds = (0, len(ranks) - 1)
        return cut(descend(lambda at: error(cut(at)), ranks.index(self.rank), 1, bounds))

    def truncated(self, n_outputs: int) -> "Rotation":
        return replace(self, rank=min(self.rank, n_outputs or self.rank))

    def whitened(self, features: Features, power: float) -> "Rotation":
        return replace(self, whitening=power).truncated(min(WHITENED_RANK, self.n_axes(features)))

    def n_axes(self, features: Features) -> int:
        return len(self.decomposed(features).deviations)

    def decomposed(self, features: Features) -> Decomposition:
        """Every rank and whitening shares one decomposition."""

        def decompose() -> Decomposition:
            front = self.front(features)
            rows = front(features.rows) if front else features.rows[:, self.block(features)]
            proportions = torch.ones_like(rows[0]) if front else self.proportions(features)
            centred = (rows - rows.mean(0)).mul_(proportions)
            rank = storable_rank(centred)
            axes, deviations = (part[..., :rank] for part in self.principal_axes(centred))
            variances = torch.linalg.vector_norm(centred, dim=0).square() / len(centred)
            shares = (axes * deviations).square() / variances[:, None].add(1e-30)
            return Decomposition(axes * proportions[:, None], deviations, shares)

        return features.cached(("axes", replace(self, rank=0, whitening=0.0)), decompose)

    def described(self, source: str) -> str:
        whitened = f", whitened by {self.whitening:g}" if self.whitening else ""
        return f"up to {self.rank} principal axes of {source}{whitened}"
