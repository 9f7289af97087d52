"""Paired intervals for one set of predictions' metrics less another's, on the same rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from lowfold.arrays import Floats, Integers
from lowfold.intervals import Averager, Interval
from lowfold.losses.log_loss import LEAST_PROBABILITY
from lowfold.preprocessing.targets import ClassTarget
from lowfold.supervised.influence import class_influence, number_influence
from lowfold.supervised.metrics import ClassificationMetrics, Metrics, Observed, RegressionMetrics

ROOT_SLACK, RATIO_SLACK = 4.0, 6.0
"""A mean's root, or a ratio of two means, is taken to first order. For the next order, this many
groups' typical deviations join its standard error. Fewer lose coverage on few, skewed rows."""

Chosen = tuple[Integers | None, Integers | None]
"""The labels that each side gave, if not those of the observed `decision`."""


@dataclass(frozen=True)
class _Contrast:
    """One metric's difference."""

    by_row: Floats
    unseen: float = 0.0
    """A standard error to add, for outcomes too rare to have shown in these rows."""
    expected: float = 0.0
    """The standard error that the predictions themselves lead one to expect."""
    slack: float = 0.0


_Estimator = Callable[[_Contrast], Interval]


def compare(observed: Observed, values: Floats, others: Floats) -> Metrics:
    """Return each metric of `values` less that of `others`, with Student's intervals.

    That suits a fit and its baseline, which differ on most rows.
    """
    rows = observed.rows
    return _metrics(
        observed, values, others, (None, None), lambda c: rows.signed(c.by_row, c.unseen)
    )


def compare_models(
    observed: Observed, values: Floats, others: Floats, chosen: Chosen = (None, None)
) -> Metrics:
    """The same for two good models, whose difference often lies in a few rows."""
    return _metrics(observed, values, others, chosen, lambda c: _lopsided(observed.rows, c))


def _lopsided(rows: Averager, contrast: _Contrast) -> Interval:
    """Widen Student's interval for a spread that few rows carry, and on the side of their tail.

    The variance gets Satterthwaite's degrees of freedom, from the fourth moment. The skew's term is
    the first of Edgeworth's series for a studentised mean (Johnson, 1978).
    """
    mean, deviations = rows.mean(contrast.by_row), rows.group_deviations(contrast.by_row)
    if rows.n_groups < 2:
        return Interval(mean, None, None)
    error = float(np.linalg.norm(deviations))
    shares = deviations / error if error else deviations
    skew, wobble = float((shares**3).sum()), float((shares**4).sum()) - 1 / rows.n_groups
    freedom = max(min(rows.n_effective - 1, 2 / max(wobble, 1e-12)), 1)
    critical, usual = float(special.stdtrit(freedom, 1 - rows.tail)), rows.critical_value
    lean = skew * (2 * usual**2 + 1) / 6
    error *= (1 + contrast.slack**2 / rows.n_effective) ** 0.5
    margins = error * (critical + np.maximum([-lean, lean], 0))
    below, above = np.hypot(margins.clip(usual * contrast.expected), usual * contrast.unseen)
    return Interval(mean, mean - float(below), mean + float(above))


def _metrics(
    observed: Observed, values: Floats, others: Floats, chosen: Chosen, interval: _Estimator
) -> Metrics:
    if isinstance(observed.target, ClassTarget):
        return _classification(observed, values, others, chosen, interval)
    return _regression(observed, values, others, interval)


def _regression(
    observed: Observed, values: Floats, others: Floats, interval: _Estimator
) -> RegressionMetrics:
    rows = observed.rows

    def root(squares: Floats) -> Floats:
        rmse = max(rows.mean(squares), 0.0) ** 0.5
        return np.asarray((squares / rmse + rmse) / 2) if rmse else squares

    first, second = (
        number_influence(observed.truth, given, rows, observed.loss, observed.exposure)
        for given in (values, others)
    )
    return RegressionMetrics(
        rmse=interval(_Contrast(root(first.squared) - root(second.squared), slack=ROOT_SLACK)),
        mae=interval(_Contrast(first.absolute - second.absolute)),
        r2=_less(second.unexplained, first.unexplained, interval, slack=RATIO_SLACK),
        bias=interval(_Contrast(first.signed - second.signed)),
        deviance=_less(first.deviance, second.deviance, interval),
        deviance_explained=_less(
            second.unexplained_deviance, first.unexplained_deviance, interval, slack=RATIO_SLACK
        ),
    )


def _classification(
    observed: Observed, values: Floats, others: Floats, chosen: Chosen, interval: _Estimator
) -> ClassificationMetrics:
    truth, rows, decision = observed.truth[:, 0].astype(np.int64), observed.rows, observed.decision
    first, second = (
        class_influence(truth, given, rows, decision, labels)
        for given, labels in zip((values, others), chosen, strict=True)
    )

    def expected(by_label: Floats) -> float:
        """Rows that lack a rare label all favour one side a little, and show no spread."""
        chances = (values + others) / 2
        centred = by_label - (chances * by_label).sum(1, keepdims=True)
        return float(np.sqrt(np.square(rows.shares) @ (chances * np.square(centred)).sum(1)))

    log_ratios = np.log(others.clip(LEAST_PROBABILITY) / values.clip(LEAST_PROBABILITY))
    # One more row won by each side keeps a few disagreements from looking decisive (Bonett and
    # Price, 2012).
    one_each, trials = 2**0.5, max(first.balanced_trials, 2)
    return ClassificationMetrics(
        accuracy=interval(_Contrast(first.right - second.right, one_each / len(truth))),
        balanced_accuracy=interval(_Contrast(first.balanced - second.balanced, one_each / trials)),
        log_loss=interval(
            _Contrast(first.log_loss - second.log_loss, expected=expected(log_ratios))
        ),
        brier=interval(
            _Contrast(first.brier - second.brier, expected=expected(2 * (others - values)))
        ),
        auc=_less(first.auc, second.auc, interval, 1 / trials),
        average_precision=_less(
            first.precision, second.precision, interval, 1 / max(first.positive_trials, 2)
        ),
    )


def _less(
    first: Floats | None,
    second: Floats | None,
    interval: _Estimator,
    unseen: float = 0.0,
    slack: float = 0.0,
) -> Interval | None:
    if first is None or second is None:
        return None
    return interval(_Contrast(first - second, unseen, slack=slack))
