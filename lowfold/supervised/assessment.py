"""The figures that a fit reports, from its validation."""

from dataclasses import dataclass

import numpy as np

from lowfold.arrays import Floats, Integers
from lowfold.intervals import Averager
from lowfold.preprocessing.targets import NumberTargets, Target
from lowfold.supervised.comparison import compare
from lowfold.supervised.dataset import EncodedTable
from lowfold.supervised.decisions import Decision
from lowfold.supervised.metrics import Metrics, RegressionMetrics, measure, regression_metrics
from lowfold.supervised.validation import Validation

STABLE_INFLATION = 1.3
BY_INSTABILITY = 2.5
BY_FEW_GROUPS = 30.0
MOST_INFLATION = 3.0
"""Measured by `benchmarks.small_tables`: less loses coverage, and more only adds width."""


@dataclass(frozen=True)
class Assessment:
    metrics: Metrics
    by_target: list[RegressionMetrics]
    baseline: Metrics
    difference: Metrics
    """The model's metrics less the baseline's, paired by row."""


def assess(
    data: EncodedTable,
    validation: Validation,
    confidence: float,
    decision: Decision | None = None,
    groups: Integers | None = None,
) -> Assessment:
    """`groups` has a number for each row of `data`, and replaces its own in the intervals."""
    tested, groups = validation.tested, data.groups if groups is None else groups
    inflation = _inflation(validation.instability, len(np.unique(groups[tested])))
    rows = Averager(data.weights[tested], groups[tested], confidence, inflation)
    values, baseline = (data.values(s)[tested] for s in (validation.scores, validation.baseline))
    return assess_predictions(
        data.target, data.truth[tested], values, baseline, rows, data.decision
    )


def assess_predictions(
    target: Target,
    truth: Floats,
    values: Floats,
    baseline: Floats,
    rows: Averager,
    decision: Decision | None = None,
) -> Assessment:
    return Assessment(
        metrics=measure(target, truth, values, rows, decision),
        by_target=_by_target(truth, values, rows) if isinstance(target, NumberTargets) else [],
        baseline=measure(target, truth, baseline, rows, decision),
        difference=compare(target, truth, values, baseline, rows, decision),
    )


def _by_target(truth: Floats, values: Floats, rows: Averager) -> list[RegressionMetrics]:
    pairs = zip(truth.T, values.T, strict=True)
    return [regression_metrics(actual[:, None], fit[:, None], rows) for actual, fit in pairs]


def _inflation(instability: float | None, n_groups: int) -> float:
    """Return how many times more the estimate varies about the final model's error than rows show.

    Cross-validated errors go together, since each row teaches the others' fits (Bates, Hastie and
    Tibshirani, 2024), and the more so the more a fit depends on its rows. With few groups, tuning
    on all of them adds to that.
    """
    if instability is None:
        return 1.0
    inflation = STABLE_INFLATION + BY_INSTABILITY * instability + BY_FEW_GROUPS / n_groups
    return min(inflation, MOST_INFLATION)
