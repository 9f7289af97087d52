"""A stored regression or classification model, answering in the user's names and labels."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from app.tasks.answers import by_name, placed_records, placement, value_columns
from app.tasks.contract import Schema
from app.tasks.supervised.schemas import ClassificationEvaluation, RegressionEvaluation
from lowfold.arrays import Floats
from lowfold.errors import Notice
from lowfold.serving.card import Label, ModelCard, SavedModel
from lowfold.storage import for_serving, unpack
from lowfold.supervised.model import Prediction, SupervisedModel


def label_text(label: Label) -> str:
    """Write a label as a JSON key or a column's name."""
    return label if isinstance(label, str) else json.dumps(label)


def label_columns(labels: Sequence[Label], chances: Floats) -> dict[str, Any]:
    names = [label_text(label) for label in labels]
    likeliest = pd.array(list(labels))[chances.argmax(1)]
    return {"label": likeliest, **value_columns("probability", names, chances)}


@dataclass(frozen=True)
class RegressionPredictions:
    prediction: Prediction
    names: Sequence[str] | None
    """The targets, if the spec gave a list."""
    numbers: Sequence[str]

    @property
    def warnings(self) -> Sequence[Notice]:
        return self.prediction.warnings

    def records(self) -> list[dict[str, Any]]:
        own, n_rows = self.prediction, len(self.prediction.values)
        fields = {
            field: [None] * n_rows if values is None else list(map(self._keyed, values.tolist()))
            for field, values in (("value", own.values), ("lower", own.lower), ("upper", own.upper))
        }
        if own.gradients is not None:
            fields["gradients"] = [self._keyed(by_name(self.numbers, row)) for row in own.gradients]
        return placed_records(fields, own)

    def frame(self) -> pd.DataFrame:
        own = self.prediction
        columns: dict[str, Floats] = {}
        for field, values in (("value", own.values), ("lower", own.lower), ("upper", own.upper)):
            filled = np.full_like(own.values, np.nan) if values is None else values
            columns |= value_columns(field, self.names, filled)
        if own.gradients is not None:
            for i, slopes in enumerate(own.gradients.transpose(1, 0, 2)):
                prefix = "gradient" if self.names is None else f"gradient.{self.names[i]}"
                columns |= value_columns(prefix, self.numbers, slopes)
        return pd.DataFrame({**columns, **placement(own)})

    def _keyed(self, values: list[Any]) -> Any:
        return values[0] if self.names is None else dict(zip(self.names, values, strict=True))


@dataclass(frozen=True)
class ClassPredictions:
    prediction: Prediction
    labels: Sequence[Label]
    numbers: Sequence[str]

    @property
    def warnings(self) -> Sequence[Notice]:
        return self.prediction.warnings

    def records(self) -> list[dict[str, Any]]:
        own, keys = self.prediction, [label_text(label) for label in self.labels]
        fields: dict[str, list[Any]] = {
            "label": [self.labels[best] for best in own.values.argmax(1)],
            "probabilities": by_name(keys, own.values),
        }
        if own.gradients is not None:
            fields["gradients"] = by_name(self.numbers, own.gradients[:, 0])
        return placed_records(fields, own)

    def frame(self) -> pd.DataFrame:
        columns = label_columns(self.labels, self.prediction.values)
        if self.prediction.gradients is not None:
            columns |= value_columns("gradient", self.numbers, self.prediction.gradients[:, 0])
        return pd.DataFrame({**columns, **placement(self.prediction)})


class ServedSupervised:
    def __init__(self, saved: SavedModel) -> None:
        self.card: ModelCard = saved.card
        self._model = for_serving(unpack(SupervisedModel, saved.description, saved.weights))

    def predict(
        self, frame: pd.DataFrame, *, gradients: bool = False
    ) -> RegressionPredictions | ClassPredictions:
        model = self._model
        prediction = model.predict(frame, gradients=gradients)
        if self.card.labels is not None:
            return ClassPredictions(prediction, self.card.labels, model.encoder.numbers)
        names = model.target.names if self.card.keyed else None
        return RegressionPredictions(prediction, names, model.encoder.numbers)

    def evaluate(self, frame: pd.DataFrame) -> Schema:
        fields = vars(self._model.evaluate(frame)).copy()
        if self.card.labels is None:
            return RegressionEvaluation(**fields)
        del fields["coverage"]
        return ClassificationEvaluation(**fields)
