"""The policy that is served: a softmax of expected utilities, with a trained correction."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import BATCH_ROWS, Integers
from lowfold.learners.feedforward import Feedforward
from lowfold.policy.actions import Actions, every_mask
from lowfold.policy.propensities import Logging
from lowfold.preprocessing.encoder import hash_rows
from lowfold.preprocessing.targets import NumberTargets
from lowfold.representations.protocol import Transform
from lowfold.selection.blend import Blend
from lowfold.storage import stored


@stored("correction", transform="view")
class Correction:
    transform: Transform
    network: Feedforward


@stored("rule")
class Rule:
    """Use it after `storage.for_serving`."""

    actions: Actions
    reward: NumberTargets
    rewards: Blend
    logging: Logging
    sign: int
    costs: Tensor
    temperature: float
    correction: Correction | None
    offsets: Tensor
    """(actions,): added to the logits, to keep each action under its greatest share."""
    dither: float
    """Where every row gains the same from an action, only this lets a share of them have it."""

    @cached_property
    def _masks(self) -> Tensor:
        return every_mask(self.actions).double()

    def scores(self, rows: Tensor) -> Tensor:
        """Return standardised rewards. Shapes: (rows, encoded inputs) -> (rows, actions)."""
        return self.rewards(rows) @ self._masks.T

    def logits(self, rows: Tensor, scores: Tensor, hashes: Integers) -> Tensor:
        """Return minus infinity for an action that the log does not support on that row."""
        # These rewards are not clipped, since two clipped to the same limit would tie.
        logits = (self.sign * scores * self.reward.scale - self.costs) / self.temperature
        if self.correction:
            logits = logits + self.correction.network(self.correction.transform(rows))
        if self.dither:
            keys = [np.full((len(rows), 1), float(i)) for i in range(scores.shape[1])]
            draws = np.stack([hash_rows(key, hashes) for key in keys], axis=1)
            # A row's hashes differ only by constants, until they are multiplied.
            logits = logits + self.dither * torch.from_numpy((draws * (draws | 1)) / 2.0**63)
        return (logits + self.offsets).masked_fill(~self.logging(rows), -torch.inf)

    def all_logits(self, rows: Tensor, hashes: Integers) -> Tensor:
        parts = []
        for start in range(0, len(rows), BATCH_ROWS):
            span = slice(start, start + BATCH_ROWS)
            batch = rows[span].double()
            parts.append(self.logits(batch, self.scores(batch), hashes[span]))
        return torch.cat(parts)
