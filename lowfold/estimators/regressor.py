"""`lowfold.Regressor`."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from lowfold.arrays import Floats
from lowfold.errors import InvalidInput, warn
from lowfold.estimators.arguments import per_row, scoring_weights
from lowfold.estimators.base import SupervisedEstimator
from lowfold.estimators.names import target_names
from lowfold.frames.cells import read_cells
from lowfold.frames.column_types import frame_columns


class Regressor(RegressorMixin, SupervisedEstimator):  # type: ignore[misc]
    """Predicts numbers, with prediction intervals, as a `regression` job's model does."""

    _task = "regression"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn `y`, which has one column or several. Rows where it is empty are left out.

        Rows of one of the `groups` stay on one side of every split, so that `result_` and the
        intervals hold for new groups.
        """
        rows = self._training_rows(X, y)
        given = per_row("y", y, len(rows.frame))
        several = isinstance(given, pd.DataFrame)
        table = given.to_frame(given.name) if isinstance(given, pd.Series) else given
        names = target_names(table.columns)
        targets = list(frame_columns(table.set_axis(rows.free_names(names), axis="columns")))
        if not targets or any(target.block for target in targets):
            raise InvalidInput("bad_shape", "y must have one column or more, each of numbers.")
        warn(self._fit(rows, targets, several, sample_weight, groups))
        return self

    def predict(self, X: Any) -> Floats:
        """Shapes: (rows,), or (rows, targets) if `y` had two dimensions."""
        prediction = self._predict(X)
        warn(prediction.warnings)
        return self._shaped_like_y(prediction.values)

    def predict_interval(self, X: Any) -> Floats:
        """Return the lower and upper ends of an interval that covers `y` at `confidence`.

        They are NaN, with a warning, if the fit had too few rows for that confidence.
        Shapes: (rows, 2), or (rows, targets, 2) if `y` had two dimensions.
        """
        prediction = self._predict(X, intervals=True)
        warn(prediction.warnings)
        unknown = np.full_like(prediction.values, np.nan)
        ends = [unknown if end is None else end for end in (prediction.lower, prediction.upper)]
        return self._shaped_like_y(np.stack(ends, axis=-1))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², averaged over the targets, on the rows where `y` is not empty."""
        prediction = self._predict(X)
        warn(prediction.warnings)
        table = pd.DataFrame(per_row("y", y, len(prediction.values)))
        if table.shape[1] != (n_targets := prediction.values.shape[1]):
            raise InvalidInput(
                "bad_shape", f"y has {table.shape[1]} columns, and the model predicts {n_targets}."
            )
        columns = [read_cells("y", cells, "number") for _, cells in table.items()]
        truth = pd.concat(columns, axis=1).to_numpy(np.float64, na_value=np.nan)
        known = np.isfinite(truth).all(1)
        weights = scoring_weights(sample_weight, known)
        return float(r2_score(truth[known], prediction.values[known], sample_weight=weights))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _shaped_like_y(self, values: Floats) -> Floats:
        return values if self.model_.card.keyed else values[:, 0]
