"""What is known of the targets without the features: the answer for a row that lacks them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import pooled
from lowfold.graph.value import Value
from lowfold.preprocessing.targets import NumberTargets
from lowfold.storage import stored
from lowfold.supervised.dataset import EncodedTable


@stored("marginal")
class Marginal:
    """Each `unknown` is (rows, 1), as in `Encoded`. With an exposure, the figures are rates."""

    typical: Tensor
    """(outputs,): the best constant, in the user's units or as probabilities."""
    levels: tuple[float, ...]
    quantiles: Tensor
    """(targets, levels)."""

    def rates(self, predicted: Tensor, unknown: Tensor) -> Tensor:
        return predicted.where(unknown < 1, self.typical)

    def onnx_rates(self, predicted: Value, unknown: Value) -> Value:
        return (unknown < 1.0).choose(predicted, self.typical)

    def widened(
        self, ends: Tensor, levels: Sequence[float], unknown: Tensor, exposure: Tensor | None
    ) -> Tensor:
        """Move quantiles towards the targets' own. Shapes: (rows, targets, levels) -> the same."""
        own = self._at(levels) * (1.0 if exposure is None else exposure[..., None])
        # It is the variance that grows in step with what is unknown.
        return ends + unknown[..., None].sqrt() * (own - ends)

    def onnx_widened(
        self, ends: Value, levels: Sequence[float], unknown: Value, exposure: Value | None
    ) -> Value:
        """Write the same, flattened to (rows, targets × levels)."""
        own = self._at(levels).flatten()
        return ends - unknown.op("Sqrt") * (ends - (own if exposure is None else exposure * own))

    def _at(self, levels: Sequence[float]) -> Tensor:
        return self.quantiles[:, [self.levels.index(level) for level in levels]]


def fit_marginal(data: EncodedTable, levels: Sequence[float]) -> Marginal:
    weights = torch.from_numpy(data.learning_weights / data.learning_weights.sum()).float()
    scores = data.loss.best_constant(data.target.outputs(data.rates), weights)
    typical = data.target.decode(data.loss.inverse_link(scores[None].double()))[0]
    if not isinstance(data.target, NumberTargets):
        return Marginal(typical, (), torch.empty(0, 0))
    by_target = [
        np.quantile(pooled(np.sort(cells)), levels, method="weibull") for cells in data.rates.T
    ]
    return Marginal(typical, tuple(levels), torch.from_numpy(np.stack(by_target)))
