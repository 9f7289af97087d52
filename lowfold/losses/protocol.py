"""What a fit needs to know about its loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
import pandas as pd
import torch
from scipy import optimize
from torch import Tensor

from lowfold.arrays import Floats
from lowfold.graph.value import Value
from lowfold.preprocessing.targets import Target, fit_number_targets


@dataclass(frozen=True)
class Stacked:
    """How to add up several learners' scores."""

    weights: Floats
    """(learners, outputs)."""
    offset: Floats
    """(outputs,)."""
    importance: Floats
    """(learners,): how much each contributes, on any common scale."""


class Loss(Protocol):
    """A loss knows no learner. Its defaults suit numbers with the identity link.

    Learners give *scores*. The inverse link turns them into *means*, which are on the scale of the
    *targets*. A model keeps its loss for the link, so a loss is `@stored`.
    """

    name: ClassVar[str] = "custom"
    """Its `loss` in a spec and in a result."""
    least: ClassVar[float | None] = None
    """The least target that it can learn, in the user's units."""
    curvature: ClassVar[float | None] = None
    """A bound on the second derivative in a score, with which a linear model minimises this very
    loss. Without one it is fitted by least squares."""
    reweighted: ClassVar[bool] = False
    """Whether it gives `working_weights`, with which closed-form learners minimise this very loss,
    and least squares on the `responses` is only their start."""
    masked: ClassVar[bool] = False
    """Whether it gives a `mask`."""

    def __call__(self, scores: Tensor, targets: Tensor) -> Tensor:
        """Return zero for a perfect score and more for any other: errors are compared by ratio.

        Shapes: (..., rows, outputs), (..., rows, targets) -> (..., rows).
        """

    def fit_target(self, frame: pd.DataFrame, names: Sequence[str]) -> Target:
        """Learn how these columns become targets, and means become values again."""
        return fit_number_targets(frame, names)

    def link(self, means: Tensor) -> Tensor:
        """Return finite scores, for the targets themselves too."""
        return means

    def inverse_link(self, scores: Tensor) -> Tensor:
        return scores

    def onnx(self, scores: Value) -> Value:
        """Write the inverse link."""
        return scores

    def gradient(self, scores: Tensor, targets: Tensor) -> Tensor:
        """Return each row's derivative in its scores."""
        with torch.enable_grad():
            scores = scores.detach().requires_grad_()
            return torch.autograd.grad(self(scores, targets).sum(), scores)[0]

    def best_constant(self, targets: Tensor, weights: Tensor) -> Tensor:
        """Shapes: (rows, targets), (rows,) that sum to one -> (outputs,)."""
        return self.link(weights @ targets)

    def in_units(self, means: Tensor, targets: Tensor, units: Tensor) -> Tensor:
        """Return each row's error as curves show it, where a target of one is `units`.

        For numbers it is the squared error in every loss, so that curves match the metrics.
        """
        return ((means - targets) * units).square().mean(-1)

    def responses(self, targets: Tensor) -> Tensor:
        """Return what a closed-form learner fits by least squares in this loss's place."""
        return self.link(targets)

    def working_weights(self, scores: Tensor, targets: Tensor) -> Tensor:
        """Return each row's weight in a squared error that stands in for the loss at these scores.

        It is about half the second derivative, or more where a Newton step would overshoot.

        Shapes: (..., rows, outputs), (rows, targets) -> (..., rows).
        """
        return torch.ones_like(scores[..., 0])

    def working_problem(self, scores: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Return the responses and weights of a squared error with the same gradient here."""
        weights = self.working_weights(scores, targets)
        steps = self.gradient(scores, targets) * (scores.shape[-1] / 2) / weights[..., None]
        return scores - steps, weights

    def mask(self, targets: Tensor) -> Tensor | None:
        """Return each output's part in a row's one response, if rows do not see every output."""
        return None

    def validation_error(self, scores: Tensor, targets: Tensor) -> Tensor:
        """Return the figure for each row by which settings are compared before any stacking."""
        return self(scores, targets)

    def least_squares_error(self, estimates: Tensor, targets: Tensor) -> Tensor:
        """Return the same figure for estimates of the `responses`."""
        return self.validation_error(estimates, targets)

    def stack(self, scores: Tensor, targets: Tensor, weights: Tensor) -> Stacked:
        """Combine out-of-fold scores. By default, descend on a positive mix and a constant.

        Shapes: (learners, rows, outputs), (rows, targets), (rows,) that sum to one; as doubles.
        """
        n_learners, _, n_outputs = scores.shape
        centres = weights @ scores
        centred = scores - centres[:, None]
        spreads = (weights @ centred.square()).mean(1).sqrt()

        def objective(parameters: Floats) -> tuple[float, Floats]:
            mix, constant = torch.from_numpy(parameters).split([n_learners, n_outputs])
            mixed = torch.tensordot(mix, centred, 1) + constant
            gradient = self.gradient(mixed, targets) * weights[:, None]
            by_parameter = torch.cat([torch.tensordot(centred, gradient, 2), gradient.sum(0)])
            return float(weights @ self(mixed, targets)), by_parameter.numpy()

        start = np.r_[np.zeros(n_learners), self.best_constant(targets, weights)]
        bounds = [(0.0, np.inf)] * n_learners + [(-np.inf, np.inf)] * n_outputs
        best = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        mix, constant = np.split(best, [n_learners])
        by_output = np.repeat(mix[:, None], n_outputs, axis=1)
        return Stacked(by_output, constant - mix @ centres.numpy(), mix * spreads.numpy())
