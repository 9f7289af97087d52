"""The specs, results and predictions of regression and classification."""

from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from app.tasks.contract import PlacedPrediction, Schema
from app.tasks.fitting import SizedSpec
from lowfold.control import CurvePoint
from lowfold.errors import Notice
from lowfold.fitting.bounds import BOUNDS, require_suitable_loss, require_untrained_atlas
from lowfold.geometry.summary import GeometrySummary
from lowfold.intervals import Interval
from lowfold.learners.options import Network, Options
from lowfold.losses.choice import LossName
from lowfold.risk_curve import RiskCurve
from lowfold.spelling import Label
from lowfold.supervised.architecture import Architecture
from lowfold.supervised.calibration.quantiles import QuantileMetrics
from lowfold.supervised.decisions import ErrorCosts, ThresholdRow
from lowfold.supervised.forecasting.later_rows import LaterRows
from lowfold.supervised.goal import MOST_QUANTILES, QUANTILE_LEVELS, Goal, SplitName
from lowfold.supervised.importance.entries import Importance, Profile
from lowfold.supervised.leaks.figures import WithoutLeaks
from lowfold.supervised.metrics import ClassificationMetrics, RegressionMetrics
from lowfold.training.constraints import Constraints

ByTarget = float | dict[str, float]


class NetworkConstraints(Schema):
    """Limits on the network. With any of them, the model is one network and not a blend."""

    max_weight: float | None = Field(None, **BOUNDS["max_weight"])
    """κ: no stored weight or bias of the network is larger in absolute value."""
    max_nonzero: int | None = Field(None, **BOUNDS["max_nonzero"])
    """K: at most this many of its weights and biases are not zero."""
    output_bound: float | None = Field(None, **BOUNDS["output_bound"])
    """R: no prediction is larger in absolute value. For a classifier, no log odds."""
    lipschitz: float | None = Field(None, **BOUNDS["lipschitz"])
    """The most that a prediction, or a classifier's logits, may change for a step of length one
    in the number columns, in their own units."""


class SupervisedSpec(SizedSpec):
    network: Network = "auto"
    """The class of model. `auto` blends feedforward networks, the atlas, a kernel and a linear
    path by validation."""
    sizing: Literal["auto", "theory"] = "auto"
    """`theory` trains one sparse network with bounded weights, sized as in Theorem 4.1."""
    constraints: NetworkConstraints = NetworkConstraints()
    """Limits that the network is trained within."""
    weight: str | None = None
    """A column of row weights, zero or more, for both the fit and the metrics."""
    time: str | None = None
    """A date or number column. The model is judged on the latest rows after learning from
    earlier ones. It is a feature too, unless `exclude` names it or `features` does not."""
    split: SplitName = "auto"
    """`auto` finds rows that belong together, such as replicates, repeated visits and copies, and
    keeps them on one side of every split. `random` does not. Both keep to a `group`."""

    @model_validator(mode="after")
    def _atlas_is_not_trained(self) -> Self:
        require_untrained_atlas(self.options())
        return self

    def options(self) -> Options:
        limits = Constraints(**self.constraints.model_dump())
        return replace(
            super().options(), network=self.network, sizing=self.sizing, constraints=limits
        )


class RegressionSpec(SupervisedSpec):
    """Predict numbers, with prediction intervals."""

    task: Literal["regression"]
    """What to do."""
    target: str | Annotated[list[str], Field(min_length=1)]
    """The column to predict, or a list of columns. Each learns from all the rows that have it."""
    loss: LossName = "auto"
    """What to minimise. `poisson` suits counts and `tweedie` amounts, and neither predicts below
    zero. `absolute` predicts the median, and the others the mean. `auto` chooses by the target."""
    exposure: str | None = None
    """A column above zero that a count or an amount is proportional to, such as the years
    insured. Rows to predict need it too."""
    quantiles: list[Annotated[float, Field(ge=QUANTILE_LEVELS[0], le=QUANTILE_LEVELS[1])]] = Field(
        [], max_length=MOST_QUANTILES
    )
    """Levels, such as 0.9. Each prediction gets the target's quantile at each."""

    @model_validator(mode="after")
    def _loss_suits_the_limits(self) -> Self:
        require_suitable_loss(self.loss, self.exposure, self.options())
        return self

    def goal(self) -> Goal:
        return Goal(self.split, tuple(self.quantiles))


class MistakeCosts(Schema):
    """What each mistake costs, in any one unit."""

    false_positive: float = Field(gt=0)
    """The cost of giving the `positive` label to a row that has the other."""
    false_negative: float = Field(gt=0)
    """The cost of missing a row that has the `positive` label."""


class ClassificationSpec(SupervisedSpec):
    """Predict a label, with calibrated probabilities."""

    task: Literal["classification"]
    """What to do."""
    target: str
    """The column to predict."""
    positive: Label | None = None
    """Of two classes, the label of interest. By default, the rarer."""
    error_costs: MistakeCosts | None = None
    """With these, a prediction's `label` is the cheaper decision, and not the likelier label."""

    def goal(self) -> Goal:
        costs = ErrorCosts(**self.error_costs.model_dump()) if self.error_costs else None
        return Goal(self.split, positive=self.positive, error_costs=costs)


class SupervisedResult(Schema):
    n_rows: int
    """The rows that the final model learnt from."""
    n_test: int
    """The rows behind `metrics`, which took no part in the fitting or choosing that they judge."""
    architecture: Architecture
    """What was built, counted from the stored weights."""
    training_curve: list[CurvePoint]
    """The networks' losses while they trained. Empty if none was trained."""
    geometry: GeometrySummary
    """How many dimensions the features really have."""
    risk_curve: RiskCurve | None
    """Squared error or log loss against the number of rows, unless it was turned off."""
    true_error: Interval | None = None
    """On a generated data set: the mean squared error against the noiseless target, or the log
    loss above that of the true probabilities, over fresh rows."""
    importance: list[Importance]
    """The groups of correlated columns that matter most, first to last."""
    profiles: list[Profile] = Field([])
    """The average spectrum, channels or image that those groups lie in."""


class RegressionBaseline(Schema):
    """A linear model, fitted and judged on the same rows."""

    model: Literal["ridge"] = "ridge"
    """Ridge regression, with its penalty chosen by validation."""
    metrics: RegressionMetrics
    """Its errors."""
    difference: RegressionMetrics | None = None
    """The model's metrics less these, with intervals that pair the two on each row."""


class RegressionResult(SupervisedResult):
    """How well the targets are predicted."""

    metrics: RegressionMetrics
    """The errors on held-out rows."""
    by_target: dict[str, RegressionMetrics] | None = None
    """The same for each target, when `target` is a list."""
    baseline: RegressionBaseline
    """What a linear model achieves."""
    loss: str | dict[str, str] = "squared"
    """What was minimised, keyed by target when `target` is a list."""
    quantiles: list[QuantileMetrics] = Field([])
    """How each of the spec's `quantiles` held on held-out rows."""
    later_rows: LaterRows[RegressionMetrics] | None = None
    """With `time`, or where the target moves with a date: the errors to expect on later rows."""
    without_leaks: WithoutLeaks[RegressionMetrics] | None = None
    """Where a column seems to give the target away: which, and the errors without it."""


class ClassificationBaseline(Schema):
    """A linear model, fitted and judged on the same rows."""

    model: Literal["logistic"] = "logistic"
    """Logistic regression, with its penalty chosen by validation."""
    metrics: ClassificationMetrics
    """Its scores."""
    difference: ClassificationMetrics | None = None
    """The model's metrics less these, with intervals that pair the two on each row."""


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
    positive: Label | None = None
    """Of two classes, the label of interest."""
    positive_share: float | None = None
    """Its share of the held-out rows, which is the precision of flagging at random."""
    threshold: float | None = None
    """With `error_costs`, the probability of `positive` from which it is the `label`."""
    thresholds: list[ThresholdRow] = Field([])
    """For two classes: what flagging held-out rows from each threshold up catches."""
    later_rows: LaterRows[ClassificationMetrics] | None = None
    """With `time`, or where the target moves with a date: the scores to expect on later rows."""
    without_leaks: WithoutLeaks[ClassificationMetrics] | None = None
    """Where a column seems to give the target away: which, and the scores without it."""


class RegressionPrediction(PlacedPrediction):
    """One row's prediction. When `target` is a list, each field is keyed by the target's name."""

    value: ByTarget
    """The predicted mean, or the median under the `loss` `absolute`."""
    lower: ByTarget | None
    """The prediction interval's lower end, or null if there were too few rows for one."""
    upper: ByTarget | None
    """Its upper end."""
    quantiles: dict[str, float] | dict[str, dict[str, float]] | None = None
    """With `quantiles` in the spec: the target's quantile at each level. They never cross."""
    gradients: dict[str, float] | dict[str, dict[str, float]] | None = None
    """With `?gradients=true`: the change in `value` for one unit of each number column, or one
    day of a date."""


class ClassificationPrediction(PlacedPrediction):
    """One row's prediction."""

    label: Label
    """The most probable label, unless `error_costs` or `?threshold=` decide."""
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
