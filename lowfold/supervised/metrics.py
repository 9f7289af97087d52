"""Measures of error, each with an interval."""

from dataclasses import dataclass

import numpy as np

from lowfold.arrays import Floats, Integers
from lowfold.intervals import Averager, Interval
from lowfold.losses.log_loss import LEAST_PROBABILITY
from lowfold.preprocessing.targets import ClassTarget, Target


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


Metrics = RegressionMetrics | ClassificationMetrics


def measure(target: Target, truth: Floats, values: Floats, rows: Averager) -> Metrics:
    if isinstance(target, ClassTarget):
        return classification_metrics(truth[:, 0].astype(np.int64), values, rows)
    return regression_metrics(truth, values, rows)


def regression_metrics(truth: Floats, predicted: Floats, rows: Averager) -> RegressionMetrics:
    """Shapes: (rows, targets) each."""
    errors = predicted - truth
    squares, spread = np.square(errors), np.square(truth - rows.shares @ truth)
    r2 = None
    if (np.ptp(truth, axis=0) > 0).all():
        variance = rows.shares @ spread
        unexplained = rows.shares @ squares / variance
        # Each row's first-order effect on the ratio of the two means.
        effects = unexplained + (squares - unexplained * spread) / variance
        r2 = rows.positive(effects.mean(1)).affine(-1, 1)
    return RegressionMetrics(
        rmse=rows.positive(squares.mean(1)).root(),
        mae=rows.positive(np.abs(errors).mean(1)),
        r2=r2,
        bias=rows.signed(errors.mean(1)),
    )


def classification_metrics(
    truth: Integers, probabilities: Floats, rows: Averager
) -> ClassificationMetrics:
    """A negative class is one that the model does not know. Shapes: (rows,), (rows, classes)."""
    marks = truth[:, None] == np.arange(probabilities.shape[1])
    right = (probabilities.argmax(1) == truth).astype(np.float64)
    classes = np.unique(truth, return_inverse=True)[1]
    class_shares = np.bincount(classes, rows.shares)
    recalls = np.bincount(classes, rows.shares * right) / class_shares
    balanced = recalls.mean() + (right - recalls[classes]) / class_shares[classes] / len(recalls)
    balanced_trials = rows.n_effective * len(recalls) ** 2 / (1 / class_shares).sum()
    two = probabilities.shape[1] == 2 and set(truth.tolist()) == {0, 1}
    return ClassificationMetrics(
        accuracy=rows.proportion(right),
        balanced_accuracy=rows.proportion(balanced, balanced_trials),
        log_loss=rows.positive(
            -np.log(np.maximum((probabilities * marks).sum(1), LEAST_PROBABILITY))
        ),
        brier=rows.positive(np.square(probabilities - marks).sum(1) + (truth < 0)),
        auc=rows.proportion(_auc_effects(classes, probabilities[:, 1], rows), balanced_trials)
        if two
        else None,
    )


def _auc_effects(truth: Integers, scores: Floats, rows: Averager) -> Floats:
    """Return values whose mean is the AUC and whose spread is DeLong's."""
    rank = np.unique(scores, return_inverse=True)[1]
    class_shares = np.bincount(truth, rows.shares)
    negative, positive = (
        np.bincount(rank, rows.shares * (truth == side)) / class_shares[side] for side in (0, 1)
    )
    negatives_below = (negative.cumsum() - negative / 2)[rank]
    positives_above = (1 - positive.cumsum() + positive / 2)[rank]
    auc = positive @ (negative.cumsum() - negative / 2)
    placed = np.where(truth == 1, negatives_below, positives_above)
    effects: Floats = auc + (placed - auc) / class_shares[truth]
    return effects
