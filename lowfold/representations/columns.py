"""The columns as the encoder gives them, each on its own scale."""

from collections.abc import Sequence
from dataclasses import dataclass

from lowfold.representations.feature_map import FeatureMap, fit_feature_map
from lowfold.representations.features import Features
from lowfold.representations.protocol import Representation

MOST_COLUMNS = 256
"""Beyond this, principal axes learn as well, and a training step on them costs far less."""


@dataclass(frozen=True)
class ScaledColumns(Representation):
    linear = True
    by_column = True

    @classmethod
    def suited(cls, features: Features) -> Sequence[Representation]:
        return [cls()] if features.n_numbers <= MOST_COLUMNS else []

    def fit(self, features: Features) -> FeatureMap:
        return fit_feature_map(features)

    def __str__(self) -> str:
        return "scaled columns"
