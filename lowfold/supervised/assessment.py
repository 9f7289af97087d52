"""The figures that a fit reports, from its validation."""

from dataclasses import dataclass

from lowfold.intervals import Averager
from lowfold.preprocessing.targets import NumberTargets
from lowfold.supervised.dataset import EncodedTable
from lowfold.supervised.metrics import Metrics, RegressionMetrics, measure, regression_metrics
from lowfold.supervised.validation import Validation


@dataclass(frozen=True)
class Assessment:
    metrics: Metrics
    by_target: list[RegressionMetrics]
    baseline: Metrics


def assess(data: EncodedTable, validation: Validation, confidence: float) -> Assessment:
    tested = validation.tested
    rows = Averager(data.weights[tested], data.groups[tested], confidence)
    truth, values = data.truth[tested], data.values(validation.scores)[tested]
    by_target = []
    if isinstance(data.target, NumberTargets):
        pairs = zip(truth.T, values.T, strict=True)
        by_target = [
            regression_metrics(actual[:, None], fit[:, None], rows) for actual, fit in pairs
        ]
    baseline = measure(data.target, truth, data.values(validation.baseline)[tested], rows)
    return Assessment(measure(data.target, truth, values, rows), by_target, baseline)
