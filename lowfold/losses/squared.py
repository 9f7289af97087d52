"""Squared error, for numbers."""

from typing import ClassVar

import numpy as np
from scipy import optimize
from torch import Tensor

from lowfold.losses.protocol import Loss, Stacked
from lowfold.storage import stored


@stored("squared_error")
class SquaredError(Loss):
    name: ClassVar[str] = "squared"

    def __call__(self, scores: Tensor, targets: Tensor) -> Tensor:
        return (scores - targets).square().mean(-1)

    def stack(self, scores: Tensor, targets: Tensor, weights: Tensor) -> Stacked:
        """Find the best convex mix of the learners and the mean, for each output."""
        mean, mixes = self.best_constant(targets, weights).numpy(), []
        for output, truth in enumerate(targets.numpy().T):
            misses = np.vstack([scores[..., output], np.full(len(truth), mean[output])]) - truth
            misses *= np.sqrt(weights.numpy())
            misses /= max(np.linalg.norm(misses, axis=1).min(), 1e-12)
            # Scaled to sum to one, this solves the problem on the simplex exactly.
            system = np.vstack([misses.T, np.ones(len(misses))])
            mix = optimize.nnls(system, np.r_[np.zeros(len(truth)), 1.0])[0]
            mixes.append(mix / mix.sum())
        by_learner, of_mean = np.split(np.array(mixes).T, [len(scores)])
        return Stacked(by_learner, of_mean[0] * mean, by_learner.max(1))
