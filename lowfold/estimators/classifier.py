"""`lowfold.Classifier`."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from lowfold.arrays import Floats
from lowfold.errors import InvalidInput, listed, warn
from lowfold.estimators.arguments import one_per_row, only_column, per_row, scoring_weights
from lowfold.estimators.base import SupervisedEstimator
from lowfold.estimators.labels import Labels
from lowfold.estimators.names import target_names
from lowfold.estimators.settings import read_classification_goal
from lowfold.serving.explaining import TOP, Question
from lowfold.supervised.model import Prediction


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(ClassifierMixin, SupervisedEstimator):  # type: ignore[misc]
    """Predicts a label, with calibrated probabilities, as a `classification` job's model does."""

    _task = "classification"

    positive: Hashable = None
    error_costs: Mapping[str, float] | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the labels `y`, of any type. Rows where it is empty are left out.

        Rows of one of the `groups` stay on one side of every split, so that `result_` holds for
        new groups.
        """
        rows = self._training_rows(X, y)
        given = per_row("y", y, len(rows.frame))
        cells = only_column("y", given)
        if isinstance(given, pd.DataFrame):
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        labels = Labels.of(rows.free_names(target_names([cells.name]))[0], cells)
        positive = None if self.positive is None else labels.stored_as(self.positive)
        goal = read_classification_goal(self.get_params(deep=False), positive)
        notices = self._fit(rows, [labels.column], False, sample_weight, groups, goal)
        self.classes_, self._outputs = labels.classes(self.model_.card.labels or ())
        warn(notices)
        return self

    def predict(self, X: Any, threshold: float | None = None) -> np.ndarray:
        """Return each row's most probable label or, with `error_costs`, the cheaper decision.

        Of two classes, `threshold` gives the `positive` one from that probability up.
        """
        prediction = self._predict(X, threshold=threshold)
        warn(prediction.warnings)
        return self._labels(prediction)

    def predict_proba(self, X: Any) -> Floats:
        """Shapes: (rows, classes), in the order of `classes_`."""
        prediction = self._predict(X)
        warn(prediction.warnings)
        return prediction.values[:, self._outputs]

    def explain(self, X: Any, *, label: Hashable = None, top: int = TOP) -> pd.DataFrame:
        """Return each row's `base`, its `top` contributions and their `rest`: they sum to `value`.

        That is the probability of `label`: by default the `positive` one, or the row's own.
        """
        check_is_fitted(self)
        stored = pd.Index(self.model_.card.labels or (), dtype=object)[self._outputs]
        by_given = dict(zip(pd.Index(self.classes_), stored, strict=True))
        asked = by_given.get(label, label) if pd.api.types.is_hashable(label) else str(label)
        explanations, notices = self._explain(X, Question(label=asked, top=top))
        warn(notices)
        positions = stored.get_indexer(pd.Index(explanations["label"], dtype=object))
        return explanations.assign(label=self.classes_[positions])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the rows where `y` is not empty."""
        prediction = self._predict(X)
        warn(prediction.warnings)
        truth = one_per_row("y", y, len(prediction.values))
        known = truth.notna().to_numpy()
        is_text = {isinstance(label, str) for label in truth[known].unique()}
        if is_text and is_text.isdisjoint(isinstance(label, str) for label in self.classes_):
            raise InvalidInput(
                "wrong_label_type",
                f"Either y or the model's classes, {listed(self.classes_)}, are text, and the "
                "others are not. Give y the type that it had in `fit`.",
            )
        predicted = pd.Series(self._labels(prediction))
        right = predicted[known].to_numpy(object) == truth[known].to_numpy(object)
        return float(np.average(right, weights=scoring_weights(sample_weight, known)))

    def _labels(self, prediction: Prediction) -> np.ndarray:
        return np.asarray(self.classes_[np.argsort(self._outputs)[prediction.chosen]])
