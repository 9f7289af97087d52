"""The spec, result and predictions of a construction."""

from typing import Literal

from pydantic import Field

from app.tasks.contract import PlacedPrediction, Schema
from app.tasks.fitting import SizedSpec
from lowfold.construction.budget import ErrorBudget
from lowfold.construction.convresnet import ConvResNetArchitecture
from lowfold.construction.fit import NetworkKind
from lowfold.construction.network import ConstructedArchitecture
from lowfold.construction.search import Limit
from lowfold.construction.size_curve import SizeCurve
from lowfold.errors import Notice
from lowfold.geometry.summary import GeometrySummary
from lowfold.intervals import Interval
from lowfold.supervised.metrics import RegressionMetrics


class ConstructionSpec(SizedSpec):
    """Build a ReLU network within `epsilon` of a function, with no gradient descent."""

    task: Literal["construction"]
    """What to do."""
    target: str
    """The column that holds the function's values."""
    epsilon: float = Field(ge=1e-100, le=1e100)
    """The largest error to allow, in the target's units."""
    network: NetworkKind = "feedforward"
    """`feedforward` is Theorem 3.1's sparse network. `convresnet` is Theorem 3.4's residual blocks
    of one-sided convolutions, which also follow kinks, and the gradient along the manifold."""
    risk_curve: bool = False
    """It has no effect here: a construction reports `size_curve` in its place."""


class ConstructionAccuracy(Schema):
    max_error: float
    """The largest absolute error on rows that took no part in fitting or choosing."""
    epsilon_met: bool
    """Whether `max_error` is at most `epsilon`."""
    within_epsilon: Interval
    """The share of such rows whose error is at most `epsilon`. Its lower end says how much a
    largest error on this many rows is worth."""
    metrics: RegressionMetrics
    """The mean errors on the same rows."""


class ConstructionResult(ConstructionAccuracy):
    """How close the network is, and how large."""

    limited_by: Limit | None
    """If `epsilon` was not met, what stood in the way: too few `rows`, too high a `dimension`,
    `noise` or roughness in the target, the limit on `size`, or the `time` budget. The network is
    then the closest found."""
    n_rows: int
    """The rows that the network was built from."""
    n_test: int
    """The held-out rows behind `max_error`."""
    error_budget: ErrorBudget
    """Where the error comes from."""
    architecture: ConstructedArchitecture | ConvResNetArchitecture = Field(discriminator="network")
    """What was built, counted from the stored weights."""
    n_charts: int
    """The balls that cover the rows."""
    n_terms: int
    """The terms of each chart's polynomial."""
    degree: int
    """The highest degree among them."""
    weights_gap: float
    """The most that the stored weights, multiplied out, differ from the served predictions on
    the held-out rows with the largest errors. It is rounding."""
    size_curve: SizeCurve
    """The size against `epsilon`."""
    geometry: GeometrySummary
    """How many dimensions the features really have."""


class ConstructionPrediction(PlacedPrediction):
    """One row's prediction."""

    value: float
    """The network's output."""
    gradients: dict[str, float] | None = None
    """With `?gradients=true`: the change in `value` for one unit of each column."""


class ConstructionEvaluation(ConstructionAccuracy):
    """A constructed network's errors on labelled rows."""

    n_rows: int
    """The rows behind the errors."""
    n_seen_in_training: int
    """The rows that the network was built from, which are left out."""
    warnings: list[Notice]
    """What else to know about these figures."""
