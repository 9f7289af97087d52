"""Tweedie's deviance with a log link, for amounts whose variance is a power of their mean."""

from collections.abc import Sequence
from typing import ClassVar

import pandas as pd
import torch
from torch import Tensor

from lowfold.graph.value import Value
from lowfold.losses.reweighted import Reweighted
from lowfold.preprocessing.targets import NumberTargets, fit_amount_targets
from lowfold.storage import stored

LARGEST_SCORE = 35.0
"""Scores are cut here, so that even a gradient's square is finite in single precision."""
LEAST_MEAN = 1e-15


@stored("tweedie")
class TweedieDeviance(Reweighted):
    """Targets are in units of their mean, so a score of zero is a fair start."""

    power: float = 1.5
    """From 1, as for counts, to just under 2, as for errors in proportion to the amount."""
    shift: float = 0.1
    """What is added to a target before its logarithm is taken for a first, least-squares fit."""

    name: ClassVar[str] = "tweedie"
    least: ClassVar[float | None] = 0.0

    def __call__(self, scores: Tensor, targets: Tensor) -> Tensor:
        scores, rise, fall = scores.clamp(-LARGEST_SCORE, LARGEST_SCORE), *self._exponents
        # Written in the log of the ratio, the terms do not cancel where the fit is nearly exact.
        excess = scores - self.link(targets)
        below = (fall * excess).expm1() / fall if fall else excess
        if_positive = targets**rise * ((rise * excess).expm1() / rise - below)
        halves = torch.where(targets > 0, if_positive, (rise * scores).exp() / rise)
        return 2 * halves.clamp_min(0).mean(-1)

    @property
    def _exponents(self) -> tuple[float, float]:
        return 2 - self.power, 1 - self.power

    def fit_target(self, frame: pd.DataFrame, names: Sequence[str]) -> NumberTargets:
        return fit_amount_targets(frame, names)

    def link(self, means: Tensor) -> Tensor:
        return means.clamp_min(LEAST_MEAN).log()

    def inverse_link(self, scores: Tensor) -> Tensor:
        return scores.clamp_max(LARGEST_SCORE).exp()

    def onnx(self, scores: Value) -> Value:
        return scores.op("Min", LARGEST_SCORE).op("Exp")

    def responses(self, targets: Tensor) -> Tensor:
        return self.link(targets + self.shift)

    def gradient(self, scores: Tensor, targets: Tensor) -> Tensor:
        scores, fall = scores.clamp(-LARGEST_SCORE, LARGEST_SCORE), self._exponents[1]
        return (scores.exp() - targets) * (fall * scores).exp() * (2 / targets.shape[-1])

    def working_weights(self, scores: Tensor, targets: Tensor) -> Tensor:
        """Fisher's, raised for a target above its mean so that the step stops at the target."""
        scores, rise = scores.clamp(-LARGEST_SCORE, LARGEST_SCORE), self._exponents[0]
        shortfall = (self.link(targets) - scores).clamp_min(1e-6)
        return ((rise * scores).exp() * shortfall.expm1() / shortfall).mean(-1)
