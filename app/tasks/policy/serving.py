"""A stored policy, answering in the user's own actions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from app.tasks.answers import by_name, placed_records, placement, value_columns
from app.tasks.contract import Schema
from app.tasks.supervised.serving import label_text
from lowfold.errors import InvalidInput, Notice
from lowfold.policy.model import Decisions, PolicyModel
from lowfold.serving.card import Label, ModelCard, SavedModel
from lowfold.storage import for_serving, unpack


@dataclass(frozen=True)
class PolicyPredictions:
    decisions: Decisions
    labels: Sequence[Label]
    numbers: Sequence[str]

    @property
    def warnings(self) -> Sequence[Notice]:
        return self.decisions.warnings

    def records(self) -> list[dict[str, Any]]:
        own, keys = self.decisions, [label_text(label) for label in self.labels]
        fields: dict[str, list[Any]] = {
            "action": [self.labels[i] for i in own.chosen],
            "probabilities": by_name(keys, own.probabilities),
            "expected_rewards": by_name(keys, own.expected_rewards),
        }
        if own.gradients is not None:
            fields["gradients"] = by_name(self.numbers, own.gradients)
        return placed_records(fields, own)

    def frame(self) -> pd.DataFrame:
        own, keys = self.decisions, [label_text(label) for label in self.labels]
        columns: dict[str, Any] = {"action": pd.array(list(self.labels))[own.chosen]}
        columns |= value_columns("probability", keys, own.probabilities)
        columns |= value_columns("expected_reward", keys, own.expected_rewards)
        if own.gradients is not None:
            columns |= value_columns("gradient", self.numbers, own.gradients)
        return pd.DataFrame(columns | placement(own))


class ServedPolicy:
    def __init__(self, saved: SavedModel) -> None:
        self.card: ModelCard = saved.card
        self.model = for_serving(unpack(PolicyModel, saved.description, saved.weights))

    def predict(self, frame: pd.DataFrame, *, gradients: bool = False) -> PolicyPredictions:
        decisions = self.model.decide(frame, gradients=gradients)
        return PolicyPredictions(
            decisions, self.model.rule.actions.labels, self.model.encoder.numbers
        )

    def evaluate(self, frame: pd.DataFrame) -> Schema:
        raise InvalidInput(
            "use_policy_evaluation",
            "Judging a policy takes models of the new log's rewards and actions. Upload the log, "
            'and run a job with "task": "policy_evaluation" and this `model_id`.',
        )
