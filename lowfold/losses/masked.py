"""Squared error where a row sees one mix of the outputs: the reward of the action that it got.

A row's targets are its value and then its mask, a weight for each output. The first weight is
always one, so that every row helps to learn the level that all actions share.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from scipy import optimize
from torch import Tensor

from lowfold.losses.protocol import Loss, Stacked

PRIOR_ROWS = 3.0
"""Rows' worth of doubt about an output's constant, which steadies that of a rare action."""


def masked_targets(values: Tensor, mask: Tensor) -> Tensor:
    """Shapes: (rows, 1), (rows, outputs) -> (rows, 1 + outputs)."""
    return torch.cat([values, mask], dim=1)


@dataclass(frozen=True)
class MaskedSquaredError(Loss):
    masked: ClassVar[bool] = True

    def __call__(self, scores: Tensor, targets: Tensor) -> Tensor:
        return ((scores * self.mask(targets)).sum(-1) - targets[..., 0]).square()

    def responses(self, targets: Tensor) -> Tensor:
        return targets[..., :1]

    def mask(self, targets: Tensor) -> Tensor:
        return targets[..., 1:]

    def best_constant(self, targets: Tensor, weights: Tensor) -> Tensor:
        return _constants(self.mask(targets), self.responses(targets), weights)[:, 0]

    def in_units(self, means: Tensor, targets: Tensor, units: Tensor) -> Tensor:
        return self(means, targets) * units.square()

    def stack(self, scores: Tensor, targets: Tensor, weights: Tensor) -> Stacked:
        """Weigh the learners once for the first output and once for the others.

        The best at the reward's level is often not the best at the differences between actions.
        """
        mask = self.mask(targets)
        levels, effects = scores[..., 0], (scores[..., 1:] * mask[:, 1:]).sum(2)
        terms = torch.cat([levels.T, effects.T, self.responses(targets)], dim=1)
        constants = _constants(mask, terms, weights)
        residuals = ((terms - mask @ constants) * weights.sqrt()[:, None]).numpy()
        mix = optimize.lsq_linear(residuals[:, :-1], residuals[:, -1], (0, 1.25), method="bvls").x
        of_level, of_effects = mix.reshape(2, -1)
        return Stacked(
            np.column_stack([of_level, *[of_effects] * (mask.shape[1] - 1)]),
            constants.numpy() @ np.r_[-mix, 1],
            np.maximum(of_level, of_effects),
        )


def _constants(mask: Tensor, values: Tensor, weights: Tensor) -> Tensor:
    """Fit a constant an output to each column. Shapes: (rows, columns) -> (outputs, columns)."""
    weighted = mask.T * weights
    gram = weighted @ mask
    gram.diagonal()[1:] += PRIOR_ROWS / len(mask)
    constants: Tensor = torch.linalg.solve(gram, weighted @ values)
    return constants
