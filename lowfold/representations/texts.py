"""The other columns with fewer of a text's axes, or with its sparse n-grams in their place."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lowfold.graph.value import Value, joined
from lowfold.preprocessing.sparse_rows import REFERENCE_WIDTH
from lowfold.preprocessing.texts import VARIANCE
from lowfold.representations.columns import ScaledColumns
from lowfold.representations.features import Features
from lowfold.representations.pca import PrincipalAxes
from lowfold.representations.piecewise import PiecewiseLinear
from lowfold.representations.protocol import Representation, Transform, fitted
from lowfold.storage import stored

FEW_AXES = 6
AXES_GAIN = VARIANCE**-0.5
"""Beside its n-grams, a text's axes have a total variance of one. They let related words share
what is learnt, but at three times this scale they drown the rest."""


@dataclass(frozen=True)
class FewerTextAxes(Representation):
    """A text's later axes blur what a kernel or a network could learn from the other columns."""

    others: Representation
    n_axes: int

    @property
    def linear(self) -> bool:
        return self.others.linear

    @property
    def by_column(self) -> bool:
        return self.others.by_column

    @classmethod
    def suited(cls, features: Features) -> Sequence[Representation]:
        if not features.texts or features.has_only_text:
            return []
        return [cls(_plain(features), n_axes) for n_axes in (0, FEW_AXES)]

    def fit(self, features: Features) -> Transform:
        return fitted(self.others, features.with_text_inputs(self.n_axes + bool(self.n_axes)))

    def piecewise(self) -> Representation | None:
        return replace(self, others=self.others.piecewise() or PiecewiseLinear())

    def __str__(self) -> str:
        if not self.n_axes:
            return f"{self.others} other than text"
        return f"{self.others}, with {self.n_axes} axes of each text"


@stored("beside_ngrams")
class BesideNGrams(Transform):
    """The other columns, then the texts' dense inputs, then references to their n-grams."""

    others: Transform | None
    axes: Tensor
    references: Tensor
    """Positions among the encoded inputs, as `axes` are."""

    @property
    def differentiable(self) -> bool:
        return self.others is None or self.others.differentiable

    def __call__(self, rows: Tensor) -> Tensor:
        others = [self.others(rows)] if self.others else []
        return torch.cat([*others, rows[:, self.axes] * AXES_GAIN, rows[:, self.references]], dim=1)

    def onnx(self, rows: Value) -> Value:
        others = [self.others.onnx(rows)] if self.others else []
        return joined([*others, rows.take(self.axes) * AXES_GAIN, rows.take(self.references)])

    def lipschitz_map(self, scales: Tensor) -> Tensor | None:
        matrix = self.others.lipschitz_map(scales) if self.others else scales.new_zeros(1, 0)
        n_passed = len(self.axes) + len(self.references)
        return None if matrix is None else torch.nn.functional.pad(matrix, (0, n_passed))


@dataclass(frozen=True)
class NGrams(Representation):
    """It is not ranked, since only a learner that asks for it follows its references."""

    others: Representation

    @classmethod
    def suited(cls, features: Features) -> Sequence[Representation]:
        return [cls(without_text(_plain(features)))] if features.texts else []

    def fit(self, features: Features) -> BesideNGrams:
        axes, references = (
            torch.tensor([i for text in features.texts for i in text[part]]).to(
                features.rows.device
            )
            for part in (slice(-REFERENCE_WIDTH), slice(-REFERENCE_WIDTH, None))
        )
        others = None if features.has_only_text else fitted(self.others, features)
        return BesideNGrams(others, axes, references)

    def __str__(self) -> str:
        return f"word and character n-grams, beside {self.others}"


def without_text(representation: Representation) -> Representation:
    if isinstance(representation, FewerTextAxes):
        return replace(representation, n_axes=0)
    return FewerTextAxes(representation, 0)


def _plain(features: Features) -> Representation:
    return ScaledColumns() if ScaledColumns.suited(features) else PrincipalAxes()
