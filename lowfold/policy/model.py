"""A stored policy: its decisions for new rows, and which rows it has seen."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers
from lowfold.batches import Placement, answer_in_batches, gradients_by_column
from lowfold.drift.comparison import find_drift
from lowfold.drift.report import Drift
from lowfold.drift.summaries import Summaries
from lowfold.geometry.support import Support
from lowfold.policy.effects import EffectBands
from lowfold.policy.rule import Rule
from lowfold.preprocessing.encoder import Encoded, Encoder
from lowfold.storage import stored


@dataclass(frozen=True)
class Decisions(Placement):
    chosen: Integers
    probabilities: Floats
    """(rows, actions)."""
    expected_rewards: Floats
    """(rows, actions), before costs."""
    effects: Floats | None
    """(rows, actions but the baseline, 3): the estimate after costs, and its interval's ends."""
    extrapolated: Flags
    """Whether the log does not support the chosen action on the row."""
    gradients: Floats | None
    """(rows, number columns): the change in the chosen action's expected reward."""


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
    effects: EffectBands | None = None
    """None in a model from 0.1.0, which does not know its baseline."""
    summaries: Summaries | None = None
    """Of the training rows. None in a model from 0.1.0."""

    def without_row_hashes(self) -> Self:
        return replace(self, hashes=self.hashes[:0], learnt=self.learnt[:0])

    def decide(self, frame: pd.DataFrame, *, gradients: bool = False) -> Decisions:
        rows, outputs = answer_in_batches(
            self.encoder,
            lambda batch, _: self.support(batch.matrix, batch.cell_distance),
            frame,
            lambda batch, _: self._batch(batch, gradients),
        )
        chosen, probabilities, rewards, effects, extrapolated, by_column = outputs
        return Decisions(
            **vars(rows),
            chosen=chosen,
            probabilities=probabilities,
            expected_rewards=rewards,
            effects=effects,
            extrapolated=extrapolated,
            gradients=by_column,
        )

    def drift(self, frame: pd.DataFrame) -> Drift:
        """Compare these rows with those of the log."""

        def predict(rows: pd.DataFrame) -> tuple[Placement, Floats]:
            decisions = self.decide(rows)
            return decisions, np.eye(len(self.rule.actions.labels))[decisions.chosen]

        known = self.encoder, self.support, self.summaries, len(self.hashes)
        return find_drift(frame, *known, predict)

    def has_seen(self, frame: pd.DataFrame) -> Flags | None:
        """Mark the training rows, or return None if they cannot be told from fresh ones."""
        hashes = np.concatenate([batch.hashes for batch in self.encoder.batches(frame)])
        if not self.repeats_by_chance:
            return np.isin(hashes, self.hashes[self.learnt].numpy())
        if np.array_equal(hashes[: len(self.hashes)], self.hashes.numpy()):
            return np.pad(self.learnt.numpy(), (0, len(hashes) - len(self.hashes)))
        return None

    def _batch(self, batch: Encoded, gradients: bool) -> tuple[Tensor | None, ...]:
        rows, rule = batch.matrix, self.rule
        scores = rule.scores(rows)
        logits, supported = rule.decide(rows, scores, batch.hashes)
        chosen, rewards = logits.argmax(1), rule.reward.decode(scores)
        effects = self.effects(rule.after_costs(rewards), supported) if self.effects else None
        extrapolated = ~supported.gather(1, chosen[:, None])[:, 0]

        def chosen_reward(inputs: Tensor) -> Tensor:
            return rule.reward.decode(rule.scores(inputs)).gather(1, chosen[:, None])

        by_column = None
        if gradients:
            by_column = gradients_by_column(self.encoder, rows, chosen_reward)[:, 0]
        return chosen, logits.softmax(1), rewards, effects, extrapolated, by_column
