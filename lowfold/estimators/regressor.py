"""`lowfold.Regressor`."""

from collections.abc import Sequence
from dataclasses import dataclass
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
from lowfold.estimators.settings import read_loss, read_regression_goal
from lowfold.frames.cells import read_cells
from lowfold.frames.column_types import frame_columns
from lowfold.losses.choice import LossName
from lowfold.serving.explaining import TOP, Question


@dataclass(kw_only=True, eq=False, repr=False)
class Regressor(RegressorMixin, SupervisedEstimator):  # type: ignore[misc]
    """Predicts numbers, with prediction intervals, as a `regression` job's model does."""

    _task = "regression"

    loss: LossName = "auto"
    exposure: str | int | None = None
    quantiles: Sequence[float] = ()

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn `y`, which has one column or several. Each learns from the rows that have it.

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
        parameters, exposure = self.get_params(deep=False), None
        goal, loss = read_regression_goal(parameters), read_loss(parameters)
        if self.exposure is not None:
            exposure = rows.columns.resolve_one("exposure", self.exposure)
        notices = self._fit(rows, targets, several, sample_weight, groups, goal, loss, exposure)
        self._quantile_order = [goal.levels.index(level) for level in goal.quantiles]
        warn(notices)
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

    def predict_quantiles(self, X: Any) -> Floats:
        """Return the quantile of `y` at each level of `quantiles`, in that parameter's order.

        Shapes: (rows, levels), or (rows, targets, levels) if `y` had two dimensions.
        """
        prediction = self._predict(X)
        if prediction.quantiles is None:
            raise InvalidInput(
                "no_quantiles",
                "The model has no quantiles. Fit it with levels, such as `quantiles=[0.1, 0.9]`.",
            )
        warn(prediction.warnings)
        return self._shaped_like_y(prediction.quantiles[..., self._quantile_order])

    def explain(self, X: Any, *, target: str | None = None, top: int = TOP) -> pd.DataFrame:
        """Return each row's `base`, its `top` contributions and their `rest`: they sum to `value`.

        Of several targets, `target` names the one to explain.
        """
        explanations, notices = self._explain(X, Question(target=target, top=top))
        warn(notices)
        return explanations

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², averaged over the targets, each on the rows where it is not empty."""
        prediction = self._predict(X)
        warn(prediction.warnings)
        table = pd.DataFrame(per_row("y", y, len(prediction.values)))
        if table.shape[1] != (n_targets := prediction.values.shape[1]):
            raise InvalidInput(
                "bad_shape", f"y has {table.shape[1]} columns, and the model predicts {n_targets}."
            )
        columns = [read_cells("y", cells, "number") for _, cells in table.items()]
        truth = pd.concat(columns, axis=1).to_numpy(np.float64, na_value=np.nan)
        scores = []
        for actual, values in zip(truth.T, prediction.values.T, strict=True):
            weights = scoring_weights(sample_weight, known := np.isfinite(actual))
            scores.append(r2_score(actual[known], values[known], sample_weight=weights))
        return float(np.mean(scores))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _shaped_like_y(self, values: Floats) -> Floats:
        return values if self.model_.card.keyed else values[:, 0]
