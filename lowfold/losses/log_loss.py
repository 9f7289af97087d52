"""Log loss, for classes. The scores are logits, and a row's targets have a one for its class."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import optimize
from torch import Tensor

from lowfold.arrays import Floats
from lowfold.graph.value import Value
from lowfold.losses.protocol import Loss, Stacked
from lowfold.preprocessing.targets import ClassTarget, fit_class_target
from lowfold.storage import stored

LEAST_PROBABILITY = 1e-12


@stored("log_loss")
class LogLoss(Loss):
    name: ClassVar[str] = "log"
    curvature: ClassVar[float | None] = 0.5
    """Böhning's (1992) bound."""

    def __call__(self, scores: Tensor, targets: Tensor) -> Tensor:
        # With the rows last, the softmax over a few classes vectorises.
        return -(scores.mT.contiguous().log_softmax(-2) * targets.mT).sum(-2)

    def fit_target(self, frame: pd.DataFrame, names: Sequence[str]) -> ClassTarget:
        return fit_class_target(frame, names[0])

    def link(self, means: Tensor) -> Tensor:
        return means.clamp_min(LEAST_PROBABILITY).log()

    def inverse_link(self, scores: Tensor) -> Tensor:
        return scores.softmax(-1)

    def onnx(self, scores: Value) -> Value:
        return scores.op("Softmax", axis=1)

    def gradient(self, scores: Tensor, targets: Tensor) -> Tensor:
        return (scores.mT.softmax(-2) - targets.mT).mT

    def best_constant(self, targets: Tensor, weights: Tensor) -> Tensor:
        """Half a row of each class keeps it finite."""
        n_rows, n_classes = targets.shape
        return ((weights @ targets * n_rows + 0.5) / (n_rows + 0.5 * n_classes)).log()

    def in_units(self, means: Tensor, targets: Tensor, units: Tensor) -> Tensor:
        return self(self.link(means), targets)

    def responses(self, targets: Tensor) -> Tensor:
        """Fits to the indicators rank the classes well, and `stack` scales them into logits."""
        return targets

    def validation_error(self, scores: Tensor, targets: Tensor) -> Tensor:
        return self.least_squares_error(self.inverse_link(scores), targets)

    def least_squares_error(self, estimates: Tensor, targets: Tensor) -> Tensor:
        """The Brier score. Before calibration, log loss would mostly measure overconfidence."""
        return (estimates - targets).square().mean(-1)

    def stack(self, scores: Tensor, targets: Tensor, weights: Tensor) -> Stacked:
        """Fit a positive mix of the learners' logits and the classes' shares, which calibrates."""
        (n_rows, n_classes), shares = targets.shape, weights.numpy()
        prior = self.best_constant(targets, weights).numpy()
        logits = scores.numpy() - scores.numpy().mean(2, keepdims=True)
        spreads = logits.std(1).mean(1) + 1e-9
        terms = np.concatenate(
            [logits / spreads[:, None, None], np.broadcast_to(prior, (1, n_rows, n_classes))]
        )
        # With no error out of fold the logits would grow without limit; n rows justify about 1/n.
        doubt = 1 / (n_rows + 2)
        soft = targets.numpy() * (1 - doubt) + doubt / n_classes

        # With the rows last, the softmax over a few classes vectorises.
        flat, soft = terms.swapaxes(1, 2).reshape(len(terms), -1), soft.T
        of_truth = flat @ (soft * shares).ravel()

        def objective(mix: Floats) -> tuple[float, Floats]:
            mixed = (mix @ flat).reshape(soft.shape)
            odds = np.exp(mixed - (top := mixed.max(0)))
            totals = odds.sum(0)
            loss = shares @ (np.log(totals) + top) - mix @ of_truth
            return float(loss), flat @ (odds * (shares / totals)).ravel() - of_truth

        start = np.r_[np.full(len(logits), 1 / len(logits)), 0.0]
        bounds = [(0.0, np.inf)] * len(logits) + [(-3.0, 3.0)]
        mix = optimize.minimize(
            objective, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7
        ).x
        by_class = np.repeat((mix[:-1] / spreads)[:, None], n_classes, axis=1)
        return Stacked(by_class, mix[-1] * prior, mix[:-1])
