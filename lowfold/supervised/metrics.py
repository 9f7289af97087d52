"""Measures of error, each with an interval."""

from dataclasses import dataclass

import numpy as np

from lowfold.arrays import Floats, Integers
from lowfold.intervals import Averager, Interval
from lowfold.losses.protocol import Loss
from lowfold.preprocessing.targets import ClassTarget, Target
from lowfold.supervised.decisions import Decision
from lowfold.supervised.influence import ClassInfluence, class_influence, number_influence

FEW_OF_A_CLASS = 4
"""Under this many rows of a class, their spread says nothing of the AUC's."""


@dataclass(frozen=True)
class RegressionMetrics:
    """Errors in the target's units. Over several targets, each is their average."""

    rmse: Interval
    """Root mean squared error."""
    mae: Interval
    """Mean absolute error."""
    r2: Interval | None
    """The share of the target's variance explained. Null where the target does not vary."""
    bias: Interval
    """The mean of prediction minus truth."""
    deviance: Interval | None = None
    """The mean Poisson or Tweedie deviance, at the loss's power. With an exposure, it is the rate's
    times the exposure. Null in other losses."""
    deviance_explained: Interval | None = None
    """The share of a constant rate's deviance that the model removes, or under `absolute` the
    share of the median's absolute error. Null under `squared`."""


@dataclass(frozen=True)
class ClassificationMetrics:
    """How often the label is right, and how good the probabilities are."""

    accuracy: Interval
    """The share of rows given their own label."""
    balanced_accuracy: Interval
    """Accuracy with every class counting equally."""
    log_loss: Interval
    """The mean of minus the natural logarithm of the true label's probability."""
    brier: Interval
    """The squared error of the probabilities, summed over the classes."""
    auc: Interval | None
    """The area under the ROC curve. Null unless the rows have exactly two classes."""
    average_precision: Interval | None = None
    """The mean, over the rows of the positive class, of the precision among rows ranked as high
    or higher. Chance gives that class's share. Null unless the rows have exactly two classes."""


Metrics = RegressionMetrics | ClassificationMetrics


@dataclass(frozen=True)
class Observed:
    """The rows that predictions are judged on, and what they are judged by."""

    target: Target | None
    """None stands for any numbers."""
    truth: Floats
    """(rows, targets) in the user's units, or (rows, 1) of class numbers."""
    rows: Averager
    loss: Loss | None = None
    exposure: Floats | None = None
    decision: Decision | None = None
    """Of two classes, which is positive and which label each row is given."""


def measure(observed: Observed, values: Floats, chosen: Integers | None = None) -> Metrics:
    """`chosen` are the labels that were given, if not those of the observed `decision`."""
    truth, rows = observed.truth, observed.rows
    if isinstance(observed.target, ClassTarget):
        classes = truth[:, 0].astype(np.int64)
        return classification_metrics(classes, values, rows, observed.decision, chosen)
    return regression_metrics(truth, values, rows, observed.loss, observed.exposure)


def regression_metrics(
    truth: Floats,
    predicted: Floats,
    rows: Averager,
    loss: Loss | None = None,
    exposure: Floats | None = None,
) -> RegressionMetrics:
    """Shapes: (rows, targets) each, and (rows,) of `exposure`."""
    by_row = number_influence(truth, predicted, rows, loss, exposure)
    return RegressionMetrics(
        rmse=rows.positive(by_row.squared).root(),
        mae=rows.positive(by_row.absolute),
        r2=_explained(by_row.unexplained, rows),
        bias=rows.signed(by_row.signed),
        deviance=None if by_row.deviance is None else rows.positive(by_row.deviance),
        deviance_explained=_explained(by_row.unexplained_deviance, rows),
    )


def classification_metrics(
    truth: Integers,
    probabilities: Floats,
    rows: Averager,
    decision: Decision | None = None,
    chosen: Integers | None = None,
) -> ClassificationMetrics:
    """A negative class is one that the model does not know. Shapes: (rows,), (rows, classes)."""
    by_row = class_influence(truth, probabilities, rows, decision, chosen)
    trials = by_row.balanced_trials
    trusted = bool(np.unique(truth, return_counts=True)[1].min() >= FEW_OF_A_CLASS)
    return ClassificationMetrics(
        accuracy=rows.proportion(by_row.right),
        balanced_accuracy=rows.proportion(by_row.balanced, trials),
        log_loss=rows.positive(by_row.log_loss),
        brier=rows.positive(by_row.brier),
        auc=None if by_row.auc is None else rows.proportion(by_row.auc, trials, trusted),
        average_precision=_average_precision(by_row, rows),
    )


def _explained(unexplained: Floats | None, rows: Averager) -> Interval | None:
    return None if unexplained is None else rows.positive(unexplained).affine(-1, 1)


def _average_precision(by_row: ClassInfluence, rows: Averager) -> Interval | None:
    """A few positives that all rank high, or all low, show too little spread to be trusted."""
    if by_row.precision is None:
        return None
    return rows.proportion(by_row.precision, by_row.positive_trials, trust_spread=False)
