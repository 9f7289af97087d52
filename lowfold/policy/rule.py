"""The policy that is served: a softmax of expected utilities, with a trained correction."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import BATCH_ROWS, Flags, Floats, Integers
from lowfold.learners.feedforward import Feedforward
from lowfold.policy.actions import Actions, every_mask
from lowfold.policy.nuisances.propensities import Logging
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
    """(actions,): added to the logits, to keep to the limits. Minus infinity closes an action."""
    dither: float
    """Where every row gains the same from an action, only this lets a share of them have it."""
    extrapolates: bool = False
    """Whether it may give an action to rows on which the log does not support it."""

    @cached_property
    def _masks(self) -> Tensor:
        return every_mask(self.actions).double()

    def scores(self, rows: Tensor) -> Tensor:
        """Return standardised rewards. Shapes: (rows, encoded inputs) -> (rows, actions)."""
        return self.rewards(rows) @ self._masks.T

    def after_costs(self, rewards: Tensor) -> Tensor:
        """Shapes: (rows, actions), in the reward's units -> the same."""
        return rewards - self.sign * self.costs

    @cached_property
    def open(self) -> Tensor:
        """Mark the actions that it may give at all."""
        return self.logging.usable & self.offsets.isfinite()

    def decide(self, rows: Tensor, scores: Tensor, hashes: Integers) -> tuple[Tensor, Tensor]:
        """Return each action's logit, and whether the log supports it. Both are (rows, actions).

        The logit is minus infinity where the row may not have the action.
        """
        # These rewards are not clipped, since two clipped to the same limit would tie.
        logits = (self.sign * scores * self.reward.scale - self.costs) / self.temperature
        if self.correction:
            logits = logits + self.correction.network(self.correction.transform(rows))
        if self.dither:
            keys = [np.full((len(rows), 1), float(i)) for i in range(scores.shape[1])]
            draws = np.stack([hash_rows(key, hashes) for key in keys], axis=1)
            # A row's hashes differ only by constants, until they are multiplied.
            logits = logits + self.dither * torch.from_numpy((draws * (draws | 1)) / 2.0**63)
        supported = self.logging(rows)
        allowed = self.open & (supported | self.extrapolates)
        # A cap of nothing holds even on a row where the log supports nothing else.
        allowed = allowed | (self.open & ~allowed.any(1, keepdim=True))
        return (logits + self.offsets).masked_fill(~allowed, -torch.inf), supported

    def decide_all(self, rows: Tensor, hashes: Integers) -> tuple[Floats, Flags]:
        parts = []
        for start in range(0, len(rows), BATCH_ROWS):
            span = slice(start, start + BATCH_ROWS)
            batch = rows[span].double()
            parts.append(self.decide(batch, self.scores(batch), hashes[span]))
        logits, supported = (torch.cat(part).numpy() for part in zip(*parts, strict=True))
        return logits, supported
