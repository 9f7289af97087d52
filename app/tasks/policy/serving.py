"""A stored policy, answering in the user's own actions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from app.errors import InvalidInput, Notice
from app.estimators.policy.model import Decisions, PolicyModel
from app.estimators.storage import for_serving, unpack
from app.tasks.contract import Label, ModelCard, SavedModel, Schema
from app.tasks.placement import placement
from app.tasks.supervised.serving import label_text, value_columns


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
        fields: dict[str, Any] = {"action": [self.labels[i] for i in own.chosen]}
        for name, names, values in (
            ("probabilities", keys, own.probabilities),
            ("expected_rewards", keys, own.expected_rewards),
            ("gradients", self.numbers, own.gradients),
        ):
            if values is not None:
                fields[name] = [dict(zip(names, row, strict=True)) for row in values.tolist()]
        fields |= {name: values.tolist() for name, values in placement(own).items()}
        return [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]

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
