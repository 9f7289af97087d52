"""A stored construction, answering in the user's column names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from app.tasks.answers import by_name, placed_records, placement, value_columns
from app.tasks.construction.schemas import ConstructionEvaluation
from lowfold.construction.model import ConstructedModel, Prediction
from lowfold.errors import Notice
from lowfold.serving.card import ModelCard, SavedModel
from lowfold.storage import for_serving, unpack


@dataclass(frozen=True)
class ConstructionPredictions:
    prediction: Prediction
    columns: Sequence[str]
    warnings: Sequence[Notice]

    def records(self) -> list[dict[str, Any]]:
        own = self.prediction
        fields = {"value": own.values.tolist()}
        if own.gradients is not None:
            fields["gradients"] = by_name(self.columns, own.gradients)
        return placed_records(fields, own)

    def frame(self) -> pd.DataFrame:
        own = self.prediction
        columns = {"value": own.values, **placement(own)}
        if own.gradients is not None:
            columns |= value_columns("gradient", self.columns, own.gradients)
        return pd.DataFrame(columns)


class ServedConstruction:
    def __init__(self, saved: SavedModel) -> None:
        self.card: ModelCard = saved.card
        self._model = for_serving(unpack(ConstructedModel, saved.description, saved.weights))

    def predict(self, frame: pd.DataFrame, *, gradients: bool = False) -> ConstructionPredictions:
        prediction = self._model.predict(frame, gradients=gradients)
        encoder = self._model.encoder
        return ConstructionPredictions(prediction, encoder.numbers, encoder.unseen(frame))

    def evaluate(self, frame: pd.DataFrame) -> ConstructionEvaluation:
        fields = vars(self._model.evaluate(frame)).copy()
        return ConstructionEvaluation(**vars(fields.pop("accuracy")), **fields)
