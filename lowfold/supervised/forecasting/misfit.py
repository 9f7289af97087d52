"""What a model's scores miss, on the scale of the scores, whatever the link."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from lowfold.arrays import Floats, Integers
from lowfold.losses.protocol import Loss
from lowfold.supervised.dataset import EncodedTable
from lowfold.supervised.forecasting.timeline import sums_by

PILOT_STEPS = 7
PILOT_WIDTH = 2.0
"""Stretches that the first guess at the level is smoothed over, so that it stays finite where
a stretch has no event."""
LEAST_MEAN = 0.1
"""An error is set against at least this share of its own size. Less lets one event where none was
expected outweigh all the other rows."""


def multiplies(loss: Loss) -> bool:
    """Say whether a step in the scores multiplies the means, or the odds."""
    scores = torch.tensor([[0.0, 2.0]])
    return not torch.allclose(loss.inverse_link(scores), scores)


@dataclass(frozen=True)
class Misfit:
    data: EncodedTable
    which: Integers
    scores: Tensor
    """(rows, outputs) of doubles, for the rows `which`."""

    @cached_property
    def targets(self) -> Tensor:
        return self.data.target.outputs(self.data.rates[self.which]).double()

    @cached_property
    def weights(self) -> Floats:
        weights: Floats = self.data.learning_weights[self.which]
        return weights / float(weights.mean())

    def errors(self) -> Floats:
        """Return each row's error as a score, scaled so that the mean square is the variance."""
        means = self.data.loss.inverse_link(self.scores)
        errors = (self.targets - means).numpy()
        if multiplies(self.data.loss):
            slopes = np.maximum(means.numpy(), LEAST_MEAN * errors).clip(min=1e-12)
            errors = errors / np.sqrt(slopes * np.average(slopes, 0, self.weights))
        return np.asarray(errors * np.sqrt(self.weights[:, None]))

    def variance(self) -> Floats:
        return np.asarray(np.square(self.errors()).mean(0))

    def levels(self, parts: Integers) -> tuple[Floats, Floats]:
        """Return the step in the scores that suits each stretch of time, and its precision.

        Shapes: (rows,) -> (parts, outputs) twice.
        """
        sums, loss = sums_by(parts, self.weights), self.data.loss
        if not multiplies(loss):
            errors = self.targets - self.scores
            totals = sums @ np.ones(errors.shape)
            levels = sums @ errors.numpy() / totals
            # The loss may want a median, which lies a steady way from the mean.
            left, shares = errors - torch.from_numpy(levels[parts]), self.weights / len(parts)
            return levels + loss.best_constant(left, torch.from_numpy(shares)).numpy(), totals
        pilot = np.zeros((parts.max() + 1, self.scores.shape[1]))
        for step in range(PILOT_STEPS + 1):
            scores = self.scores + torch.from_numpy(pilot[parts])
            # Under a log link, the gradient at a target of zero is the Fisher information.
            expected = sums @ loss.gradient(scores, torch.zeros_like(scores)).numpy()
            seen = expected - sums @ loss.gradient(scores, self.targets).numpy()
            doubt = 0.02 * seen.mean(0) + 1e-9
            if step == 0:
                # The scores may be off by more than the damped steps could make up.
                pilot += np.log((seen.sum(0).clip(min=0) + 1e-12) / (expected.sum(0) + 1e-12))
            elif step < PILOT_STEPS:
                pilot += np.log((_smooth(seen) + doubt) / (_smooth(expected) + doubt))
        return pilot + (seen - expected) / (expected + doubt), expected + doubt


def _smooth(totals: Floats) -> Floats:
    width = min(PILOT_WIDTH, len(totals) / 24)
    return np.asarray(ndimage.gaussian_filter1d(totals, width, axis=0).clip(min=0))
