"""Each row's influence on a metric: values whose mean is the metric and whose spread is its error.

A metric that is no plain mean, such as a ratio or an area, is taken to first order.
"""

from dataclasses import dataclass

import numpy as np

from lowfold.arrays import Flags, Floats, Integers
from lowfold.intervals import Averager
from lowfold.losses.log_loss import LEAST_PROBABILITY
from lowfold.supervised.decisions import Decision


@dataclass(frozen=True)
class NumberInfluence:
    """(rows,) each, averaged over the targets."""

    squared: Floats
    absolute: Floats
    signed: Floats
    unexplained: Floats | None
    """One less R²."""


@dataclass(frozen=True)
class ClassInfluence:
    """(rows,) each."""

    right: Floats
    balanced: Floats
    log_loss: Floats
    brier: Floats
    auc: Floats | None
    precision: Floats | None
    balanced_trials: float
    """How many independent rows of classes of equal size these are worth."""
    positive_trials: float
    """How many independent rows of the positive class these are worth."""


def number_influence(truth: Floats, predicted: Floats, rows: Averager) -> NumberInfluence:
    """Shapes: (rows, targets) each."""
    errors = predicted - truth
    squares, unexplained = np.square(errors), None
    if (np.ptp(truth, axis=0) > 0).all():
        spread = np.square(truth - rows.shares @ truth)
        variance = rows.shares @ spread
        ratio = rows.shares @ squares / variance
        unexplained = (ratio + (squares - ratio * spread) / variance).mean(1)
    return NumberInfluence(squares.mean(1), np.abs(errors).mean(1), errors.mean(1), unexplained)


def class_influence(
    truth: Integers, probabilities: Floats, rows: Averager, decision: Decision | None
) -> ClassInfluence:
    """A negative class is one that the model does not know. Shapes: (rows,), (rows, classes)."""
    if isinstance(decision, int):
        decision = Decision(decision, None)
    marks = truth[:, None] == np.arange(probabilities.shape[1])
    labels = decision.chosen(probabilities) if decision else probabilities.argmax(1)
    right = (labels == truth).astype(np.float64)
    classes = np.unique(truth, return_inverse=True)[1]
    class_shares = np.bincount(classes, rows.shares)
    recalls = np.bincount(classes, rows.shares * right) / class_shares
    balanced = recalls.mean() + (right - recalls[classes]) / class_shares[classes] / len(recalls)
    two = probabilities.shape[1] == 2 and set(truth.tolist()) == {0, 1}
    precision, positive_trials = None, 0.0
    if two and decision:
        hits = truth == decision.positive
        precision = _average_precision(hits, probabilities[:, decision.positive], rows)
        positive_trials = rows.among(hits).n_effective
    return ClassInfluence(
        right=right,
        balanced=balanced,
        log_loss=-np.log(np.maximum((probabilities * marks).sum(1), LEAST_PROBABILITY)),
        brier=np.square(probabilities - marks).sum(1) + (truth < 0),
        auc=_auc(classes, probabilities[:, 1], rows) if two else None,
        precision=precision,
        balanced_trials=rows.n_effective * len(recalls) ** 2 / (1 / class_shares).sum(),
        positive_trials=positive_trials,
    )


def _auc(truth: Integers, scores: Floats, rows: Averager) -> Floats:
    """The spread is DeLong's."""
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


def _average_precision(hits: Flags, scores: Floats, rows: Averager) -> Floats:
    """A row counts by its own precision, and by what it does to that of positives below it."""
    rank = np.unique(-scores, return_inverse=True)[1]
    found = np.bincount(rank, rows.shares * hits)
    flagged = np.bincount(rank, rows.shares).cumsum().clip(min=1e-300)
    precision, prevalence = found.cumsum() / flagged, found.sum()
    average = found @ precision / prevalence
    gain, loss = (np.cumsum((part / flagged)[::-1])[::-1] for part in (found, found * precision))
    own = hits * (precision[rank] - average)
    effects: Floats = average + (own + hits * gain[rank] - loss[rank]) / prevalence
    return effects
