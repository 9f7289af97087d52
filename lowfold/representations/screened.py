"""Only the number columns that bear on the target by themselves, beside the other inputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lowfold.representations.feature_map import FeatureMap, fit_feature_map
from lowfold.representations.features import Features
from lowfold.representations.protocol import Representation

MOST_SCREENED = 32


@dataclass(frozen=True)
class ScreenedColumns(Representation):
    linear = True

    @classmethod
    def suited(cls, features: Features) -> Sequence[Representation]:
        return [cls()] if len(features.screened) else []

    def fit(self, features: Features) -> FeatureMap:
        kept = inputs_beside(features, slice(features.n_numbers), features.screened)
        return fit_feature_map(features, kept=kept)

    def __str__(self) -> str:
        return "the columns that bear on the target"


def inputs_beside(features: Features, block: slice | Tensor, screened: Tensor) -> Tensor:
    """Return the inputs outside a block of columns, and the first of `screened` within it."""
    passes = torch.ones(features.rows.shape[1], dtype=torch.bool, device=features.rows.device)
    passes[block] = False
    passes[screened[:MOST_SCREENED]] = True
    return passes.nonzero()[:, 0]
