"""A stored policy: its decisions for new rows, and which rows it has seen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers
from lowfold.errors import Notice
from lowfold.geometry.support import Support
from lowfold.policy.rule import Rule
from lowfold.preprocessing.encoder import Encoder
from lowfold.storage import stored


@dataclass(frozen=True)
class Decisions:
    chosen: Integers
    probabilities: Floats
    """(rows, actions)."""
    expected_rewards: Floats
    """(rows, actions), before costs."""
    gradients: Floats | None
    """(rows, number columns): the change in the chosen action's expected reward."""
    manifold_distance: Floats
    off_manifold: Flags
    warnings: list[Notice]


@stored("policy")
class PolicyModel:
    """Use it after `storage.for_serving`."""

    encoder: Encoder
    rule: Rule
    support: Support
    hashes: Tensor
    """Of the features of each row of its log, in order."""
    learnt: Tensor
    """Marks those that were not held out."""
    repeats_by_chance: bool
    """Whether fresh rows often have the same features as those."""

    @torch.no_grad()
    def decide(self, frame: pd.DataFrame, *, gradients: bool = False) -> Decisions:
        parts = [
            self._batch(own.matrix, own.hashes, gradients) for own in self.encoder.batches(frame)
        ]
        chosen, chances, rewards, distance, off, *slopes = (
            torch.cat(own).numpy() for own in zip(*parts, strict=True)
        )
        own_slopes, warnings = slopes[0] if gradients else None, self.encoder.unseen(frame)
        return Decisions(chosen, chances, rewards, own_slopes, distance, off, warnings)

    def has_seen(self, frame: pd.DataFrame) -> Flags | None:
        """Mark the training rows, or return None if they cannot be told from fresh ones."""
        hashes = np.concatenate([own.hashes for own in self.encoder.batches(frame)])
        if not self.repeats_by_chance:
            return np.isin(hashes, self.hashes[self.learnt].numpy())
        if np.array_equal(hashes[: len(self.hashes)], self.hashes.numpy()):
            return np.pad(self.learnt.numpy(), (0, len(hashes) - len(self.hashes)))
        return None

    def _batch(self, rows: Tensor, hashes: Integers, gradients: bool) -> list[Tensor]:
        with torch.set_grad_enabled(gradients):
            scores = self.rule.scores(given := rows.clone().requires_grad_(gradients))
            rewards = self.rule.reward.decode(scores)
        logits = self.rule.logits(rows, scores.detach(), hashes)
        chosen = logits.argmax(1)
        found = [chosen, logits.softmax(1), rewards.detach(), *self.support(rows)]
        if gradients:
            marks = torch.zeros_like(rewards).scatter_(1, chosen[:, None], 1)
            found.append(
                self.encoder.column_gradients(rows, torch.autograd.grad(rewards, given, marks)[0])
            )
        return found
