"""What the losses that are minimised by reweighted least squares share."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
import torch
from scipy import optimize
from torch import Tensor

from lowfold.losses.protocol import Loss, Stacked

MOST_ROUNDS = 40
SETTLED = 1e-6
"""Stacking stops once a round gains less than this share of the loss."""
STRIDES = (2.0, 1.0, 0.5, 0.1)


class Reweighted(Loss):
    """A mean over the outputs of a convex loss in each, which a weighted squared error can stand
    in for near any scores. Closed-form learners minimise it, starting from its `responses`."""

    reweighted: ClassVar[bool] = True

    @abstractmethod
    def working_weights(self, scores: Tensor, targets: Tensor) -> Tensor: ...

    def stack(self, scores: Tensor, targets: Tensor, weights: Tensor) -> Stacked:
        """Fit a positive mix and a constant for each output.

        Good learners' scores are nearly collinear, which stalls descent but not least squares.
        """
        outputs = zip(scores.unbind(2), targets.split(1, dim=1), strict=True)
        fits = torch.stack([self._mixed(offered.T, truth, weights) for offered, truth in outputs])
        mixes, offset = fits.T[:-1], fits.T[-1]
        spreads = (weights @ (scores - (weights @ scores)[:, None]).square()).sqrt()
        return Stacked(mixes.numpy(), offset.numpy(), (mixes * spreads).amax(1).numpy())

    def _mixed(self, offered: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        """Shapes: (rows, learners), (rows, 1), (rows,) -> (learners + 1,), the constant last."""
        design = torch.nn.functional.pad(offered, (0, 1), value=1.0)

        def best_of(fits: Tensor) -> tuple[Tensor, float]:
            risks = self((fits @ design.T)[..., None], targets) @ weights
            return fits[risks.argmin()], float(risks.min())

        starts = torch.eye(design.shape[1], dtype=design.dtype)
        starts[-1] *= self.best_constant(targets, weights)
        fit, risk = best_of(starts)
        for _ in range(MOST_ROUNDS):
            responses, working = self.working_problem(design @ fit[:, None], targets)
            aim = _positive_least_squares(offered, responses[:, 0], working * weights)
            tried = torch.lerp(fit, aim, fit.new_tensor(STRIDES)[:, None])
            moved, lower = best_of(tried[(tried[:, :-1] >= 0).all(1)])
            if not lower < (1 - SETTLED) * risk:
                break
            fit, risk = moved, lower
        return fit


def _positive_least_squares(offered: Tensor, responses: Tensor, weights: Tensor) -> Tensor:
    columns, weights = torch.cat([offered, responses[:, None]], dim=1), weights / weights.sum()
    centres = weights @ columns
    centred = ((columns - centres) * weights.sqrt()[:, None]).numpy()
    mix = optimize.nnls(centred[:, :-1], centred[:, -1], maxiter=1000)[0]
    return torch.from_numpy(np.r_[mix, centres.numpy() @ np.r_[-mix, 1]])
