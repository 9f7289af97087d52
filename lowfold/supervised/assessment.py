"""The figures that a fit reports, from its validation."""

from dataclasses import dataclass

import numpy as np

from lowfold.arrays import Floats, Integers
from lowfold.intervals import Averager
from lowfold.preprocessing.targets import NumberTargets, Target
from lowfold.supervised.comparison import compare
from lowfold.supervised.dataset import EncodedTable
from lowfold.supervised.metrics import Metrics, RegressionMetrics, measure, regression_metrics
from lowfold.supervised.validation import Validation


@dataclass(frozen=True)
class Assessment:
    metrics: Metrics
    by_target: list[RegressionMetrics | None]
    """None for a target that no tested row has."""
    baseline: Metrics
    difference: Metrics
    """The model's metrics less the baseline's, paired by row."""


def assess(
    data: EncodedTable,
    validation: Validation,
    confidence: float,
    positive: int | None = None,
    groups: Integers | None = None,
) -> Assessment:
    """`groups` has a number for each row of `data`, and replaces its own in the intervals."""
    tested, groups = validation.tested, data.groups if groups is None else groups
    rows = Averager(data.weights[tested], groups[tested], confidence)
    values, baseline = (data.values(s)[tested] for s in (validation.scores, validation.baseline))
    return assess_predictions(data.target, data.truth[tested], values, baseline, rows, positive)


def assess_predictions(
    target: Target,
    truth: Floats,
    values: Floats,
    baseline: Floats,
    rows: Averager,
    positive: int | None = None,
) -> Assessment:
    return Assessment(
        metrics=measure(target, truth, values, rows, positive),
        by_target=_by_target(truth, values, rows) if isinstance(target, NumberTargets) else [],
        baseline=measure(target, truth, baseline, rows, positive),
        difference=compare(target, truth, values, baseline, rows, positive),
    )


def _by_target(truth: Floats, values: Floats, rows: Averager) -> list[RegressionMetrics | None]:
    return [
        regression_metrics(actual[has, None], fit[has, None], rows.among(has))
        if (has := ~np.isnan(actual)).any()
        else None
        for actual, fit in zip(truth.T, values.T, strict=True)
    ]
