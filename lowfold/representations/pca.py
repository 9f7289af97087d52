"""Principal axes of all the number columns, each scaled apart or all in one unit."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lowfold.representations.feature_map import FeatureMap, fit_feature_map
from lowfold.representations.features import VERY_WIDE, Features
from lowfold.representations.protocol import Representation
from lowfold.representations.rotation import MOST_AXES, Rotation

LOST_VARIANCE = 0.02
"""If the axes miss more than this share, the columns are also worth trying unrotated."""


@dataclass(frozen=True)
class PrincipalAxes(Rotation):
    shared_unit: bool = False

    linear = True

    @classmethod
    def suited(cls, features: Features) -> Sequence[Representation]:
        return [cls(), cls(shared_unit=True)] if features.n_numbers >= 2 else []

    def block(self, features: Features) -> slice:
        return slice(0, features.n_numbers)

    def proportions(self, features: Features) -> Tensor:
        if self.shared_unit:
            return super().proportions(features)
        return torch.ones_like(features.scale).float()

    def rescued(self, features: Features) -> Tensor:
        """The dropped directions may hold signal: keep the screened columns that lie in them."""
        held = self.decomposed(features).shares[features.screened, : self.rank].sum(1)
        return features.screened[held < 0.5]

    def starts(self, features: Features) -> Sequence[Representation]:
        plain = super().starts(features)
        if self.shared_unit or not self.n_axes(features):
            return plain
        return [*plain, self.whitened(features, 0.75)]

    def unreduced(self, features: Features) -> Representation | None:
        if features.n_numbers > VERY_WIDE or self.n_axes(features) < MOST_AXES:
            return None
        total = features.numbers.var(0, correction=0) @ self.proportions(features).square()
        held = self.decomposed(features).deviations.square().sum()
        return Unrotated(self.shared_unit) if held < (1 - LOST_VARIANCE) * total else None

    def __str__(self) -> str:
        return self.described("columns in one unit" if self.shared_unit else "scaled columns")


@dataclass(frozen=True)
class Unrotated(Representation):
    """The columns scaled as for their principal axes, but all kept."""

    shared_unit: bool

    linear = True

    @classmethod
    def suited(cls, features: Features) -> Sequence[Representation]:
        return [
            whole for axes in PrincipalAxes.suited(features) if (whole := axes.unreduced(features))
        ]

    def fit(self, features: Features) -> FeatureMap:
        proportions = PrincipalAxes(self.shared_unit).proportions(features)
        return fit_feature_map(features, proportions=proportions)

    def __str__(self) -> str:
        return "all columns in one unit" if self.shared_unit else "scaled columns"
