"""The specs, results and predictions of regression and classification."""

from typing import Annotated, Literal

from pydantic import Field

from app.errors import Notice
from app.estimators.control import CurvePoint
from app.estimators.intervals import Interval
from app.estimators.supervised.architecture import Architecture
from app.estimators.supervised.importance import Importance
from app.estimators.supervised.metrics import ClassificationMetrics, RegressionMetrics
from app.tasks.contract import Label, Schema
from app.tasks.fitting import FitSpec

Value = float | dict[str, float]


class SupervisedSpec(FitSpec):
    weight: str | None = None
    """A column of row weights, zero or more, for both the fit and the metrics."""
    time: str | None = None
    """A date or number column. The model is judged on the latest rows after learning from
    earlier ones. It is a feature only if `features` names it."""


class RegressionSpec(SupervisedSpec):
    """Predict numbers, with prediction intervals."""

    task: Literal["regression"]
    """What to do."""
    target: str | Annotated[list[str], Field(min_length=1)]
    """The column to predict, or a list of columns."""


class ClassificationSpec(SupervisedSpec):
    """Predict a label, with calibrated probabilities."""

    task: Literal["classification"]
    """What to do."""
    target: str
    """The column to predict."""


class SupervisedResult(Schema):
    n_rows: int
    """The rows that the final model learnt from."""
    n_test: int
    """The rows behind `metrics`, which took no part in the fitting or choosing that they judge."""
    architecture: Architecture
    """What was built, counted from the stored weights."""
    training_curve: list[CurvePoint]
    """The networks' losses while they trained."""
    importance: list[Importance]
    """The columns that matter most, first to last."""


class RegressionBaseline(Schema):
    """A linear model, fitted and judged on the same rows."""

    model: Literal["ridge"] = "ridge"
    """Ridge regression, with its penalty chosen by validation."""
    metrics: RegressionMetrics
    """Its errors."""


class RegressionResult(SupervisedResult):
    """How well the targets are predicted."""

    metrics: RegressionMetrics
    """The errors on held-out rows."""
    by_target: dict[str, RegressionMetrics] | None = None
    """The same for each target, when `target` is a list."""
    baseline: RegressionBaseline
    """What a linear model achieves."""


class ClassificationBaseline(Schema):
    """A linear model, fitted and judged on the same rows."""

    model: Literal["logistic"] = "logistic"
    """Logistic regression, with its penalty chosen by validation."""
    metrics: ClassificationMetrics
    """Its scores."""


class Confusion(Schema):
    """Held-out rows, counted by true and predicted label."""

    labels: list[Label]
    """The order of the rows and columns of `counts`."""
    counts: list[list[int]]
    """`counts[i][j]` rows have label i and were given label j."""


class ClassificationResult(SupervisedResult):
    """How well the label is predicted."""

    metrics: ClassificationMetrics
    """The scores on held-out rows."""
    confusion: Confusion
    """Which labels are mistaken for which."""
    baseline: ClassificationBaseline
    """What a linear model achieves."""


class RegressionPrediction(Schema):
    """One row's prediction. When `target` is a list, each field is keyed by the target's name."""

    value: Value
    """The predicted value."""
    lower: Value | None
    """The prediction interval's lower end, or null if there were too few rows for one."""
    upper: Value | None
    """Its upper end."""
    gradients: dict[str, float] | dict[str, dict[str, float]] | None = None
    """With `?gradients=true`: the change in `value` for one unit of each number column, or one
    day of a date."""


class ClassificationPrediction(Schema):
    """One row's prediction."""

    label: Label
    """The most probable label."""
    probabilities: dict[str, float]
    """Each label's probability."""
    gradients: dict[str, float] | None = None
    """With `?gradients=true`: the change in the probability of `label` for one unit of each
    number column, or one day of a date."""


class Evaluation(Schema):
    n_rows: int
    """The rows behind `metrics`."""
    n_seen_in_training: int
    """The rows that the model was trained on, which are left out."""
    warnings: list[Notice]
    """What else to know about these figures."""


class RegressionEvaluation(Evaluation):
    """A regression model's errors on labelled rows."""

    metrics: RegressionMetrics
    """The errors."""
    coverage: Interval | None
    """The share of true values inside their prediction intervals."""


class ClassificationEvaluation(Evaluation):
    """A classifier's scores on labelled rows."""

    metrics: ClassificationMetrics
    """The scores."""
