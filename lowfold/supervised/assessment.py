"""The figures that a fit reports, from its validation."""

from dataclasses import dataclass

import numpy as np

from lowfold.arrays import Floats, Integers
from lowfold.intervals import Averager
from lowfold.preprocessing.targets import NumberTargets
from lowfold.supervised.comparison import compare
from lowfold.supervised.dataset import EncodedTable
from lowfold.supervised.metrics import (
    Metrics,
    Observed,
    RegressionMetrics,
    measure,
    regression_metrics,
)
from lowfold.supervised.validation import Validation

STABLE_INFLATION = 1.3
BY_INSTABILITY = 2.5
BY_FEW_GROUPS = 30.0
MOST_INFLATION = 3.0
"""Measured by `benchmarks.small_tables`: less loses coverage, and more only adds width."""
SECOND_ORDER = 2.0
"""A model that nearly guesses the average loses about the same share on every row, so the rows'
spread hides how far its guess is off. This many rows' shares join the standard error."""


@dataclass(frozen=True)
class Assessment:
    metrics: Metrics
    by_target: list[RegressionMetrics]
    baseline: Metrics
    difference: Metrics
    """The model's metrics less the baseline's, paired by row."""


def assess(
    data: EncodedTable, validation: Validation, confidence: float, groups: Integers | None = None
) -> Assessment:
    """`groups` has a number for each row of `data`, and replaces its own in the intervals."""
    test = np.flatnonzero(validation.tested)
    groups = (data.groups if groups is None else groups)[test]
    inflation = _inflation(validation.instability, len(np.unique(groups)))
    rows = Averager(data.weights[test], groups, confidence, inflation, SECOND_ORDER)
    values, baseline = (
        data.values(s[test], test) for s in (validation.scores, validation.baseline)
    )
    return assess_predictions(data, test, values, baseline, rows)


def assess_predictions(
    data: EncodedTable, test: Integers, values: Floats, baseline: Floats, rows: Averager
) -> Assessment:
    """Judge predictions of the rows `test`, which `rows` averages."""
    truth, exposure = data.truth[test], None if data.exposure is None else data.exposure[test]
    observed = Observed(data.target, truth, rows, data.loss, exposure, data.decision)
    by_target = []
    if isinstance(data.target, NumberTargets):
        by_target = [
            regression_metrics(actual[:, None], fit[:, None], rows, data.loss, exposure)
            for actual, fit in zip(truth.T, values.T, strict=True)
        ]
    return Assessment(
        metrics=measure(observed, values),
        by_target=by_target,
        baseline=measure(observed, baseline),
        difference=compare(observed, values, baseline),
    )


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
