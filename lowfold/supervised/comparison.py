"""Paired intervals for one set of predictions' metrics less another's, on the same rows."""

import numpy as np

from lowfold.arrays import Floats
from lowfold.intervals import Averager, Interval
from lowfold.preprocessing.targets import ClassTarget
from lowfold.supervised.influence import class_influence, number_influence
from lowfold.supervised.metrics import ClassificationMetrics, Metrics, Observed, RegressionMetrics


def compare(observed: Observed, values: Floats, others: Floats) -> Metrics:
    """Return each metric of `values` less that of `others`."""
    if isinstance(observed.target, ClassTarget):
        return _classification(observed, values, others)
    return _regression(observed, values, others)


def _regression(observed: Observed, values: Floats, others: Floats) -> RegressionMetrics:
    rows = observed.rows

    def root(squares: Floats) -> Floats:
        rmse = max(rows.mean(squares), 0.0) ** 0.5
        return np.asarray((squares / rmse + rmse) / 2) if rmse else squares

    first, second = (
        number_influence(observed.truth, given, rows, observed.loss, observed.exposure)
        for given in (values, others)
    )
    return RegressionMetrics(
        rmse=rows.signed(root(first.squared) - root(second.squared)),
        mae=rows.signed(first.absolute - second.absolute),
        r2=_less(second.unexplained, first.unexplained, rows),
        bias=rows.signed(first.signed - second.signed),
        deviance=_less(first.deviance, second.deviance, rows),
        deviance_explained=_less(second.unexplained_deviance, first.unexplained_deviance, rows),
    )


def _classification(observed: Observed, values: Floats, others: Floats) -> ClassificationMetrics:
    truth, rows, decision = observed.truth[:, 0].astype(np.int64), observed.rows, observed.decision
    first, second = (class_influence(truth, given, rows, decision) for given in (values, others))
    # One more row won by each side keeps a few disagreements from looking decisive (Bonett and
    # Price, 2012).
    one_each = 2**0.5
    return ClassificationMetrics(
        accuracy=rows.signed(first.right - second.right, one_each / len(truth)),
        balanced_accuracy=rows.signed(
            first.balanced - second.balanced, one_each / max(first.balanced_trials, 2)
        ),
        log_loss=rows.signed(first.log_loss - second.log_loss),
        brier=rows.signed(first.brier - second.brier),
        auc=_less(first.auc, second.auc, rows, 1 / max(first.balanced_trials, 2)),
        average_precision=_less(
            first.precision, second.precision, rows, 1 / max(first.positive_trials, 2)
        ),
    )


def _less(
    first: Floats | None, second: Floats | None, rows: Averager, unseen: float = 0.0
) -> Interval | None:
    return None if first is None or second is None else rows.signed(first - second, unseen)
