"""A stored construction, answering in the user's column names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from app.errors import Notice
from app.estimators.arrays import Flags, Floats
from app.estimators.construction.model import ConstructedModel, Prediction
from app.estimators.storage import for_serving, unpack
from app.tasks.construction.schemas import ConstructionEvaluation
from app.tasks.contract import ModelCard, SavedModel
from app.tasks.placement import placement


@dataclass(frozen=True)
class ConstructionPredictions:
    prediction: Prediction
    columns: Sequence[str]
    warnings: Sequence[Notice]

    def records(self) -> list[dict[str, Any]]:
        fields = {name: values.tolist() for name, values in self._fields().items()}
        if (slopes := self.prediction.gradients) is not None:
            fields["gradients"] = [
                dict(zip(self.columns, row, strict=True)) for row in slopes.tolist()
            ]
        return [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]

    def frame(self) -> pd.DataFrame:
        fields = self._fields()
        if (slopes := self.prediction.gradients) is not None:
            fields |= {f"gradient.{name}": slopes[:, i] for i, name in enumerate(self.columns)}
        return pd.DataFrame(fields)

    def _fields(self) -> dict[str, Floats | Flags]:
        return {"value": self.prediction.values, **placement(self.prediction)}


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
