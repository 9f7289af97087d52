"""Each row's influence on a metric: values whose mean is the metric and whose spread is its error.

A metric that is no plain mean, such as a ratio or an area, is taken to first order.
"""

from dataclasses import dataclass

import numpy as np
import torch

from lowfold.arrays import Flags, Floats, Integers
from lowfold.intervals import Averager
from lowfold.losses.absolute import AbsoluteError
from lowfold.losses.log_loss import LEAST_PROBABILITY
from lowfold.losses.protocol import Loss
from lowfold.losses.tweedie import TweedieDeviance
from lowfold.supervised.decisions import Decision


@dataclass(frozen=True)
class NumberInfluence:
    """(rows,) each, averaged over the targets."""

    squared: Floats
    absolute: Floats
    signed: Floats
    unexplained: Floats | None
    """One less R²."""
    deviance: Floats | None
    unexplained_deviance: Floats | None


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


def number_influence(
    truth: Floats, predicted: Floats, rows: Averager, loss: Loss | None, exposure: Floats | None
) -> NumberInfluence:
    """Shapes: (rows, targets) each, and (rows,) of `exposure`."""
    errors = predicted - truth
    squares, varies = np.square(errors), (np.ptp(truth, axis=0) > 0).all()
    spread = np.square(truth - rows.shares @ truth)
    deviance = unexplained_deviance = None
    extent = np.ones((len(truth), 1)) if exposure is None else exposure[:, None]
    if isinstance(loss, AbsoluteError):
        weights = rows.shares * extent[:, 0]
        median = np.quantile(truth / extent, 0.5, 0, weights=weights, method="inverted_cdf")
        if (guessed := np.abs(truth - extent * median)).any(0).all():
            unexplained_deviance = _ratio(np.abs(errors), guessed, rows)
    if isinstance(loss, TweedieDeviance) and truth.min() >= 0:
        rates, constant = truth / extent, rows.shares @ truth / (rows.shares @ extent)
        deviances = extent * _deviances(loss, rates, predicted / extent)
        deviance = deviances.mean(1)
        if (np.ptp(rates, axis=0) > 1e-6 * constant).all():
            guessed = extent * _deviances(loss, rates, np.broadcast_to(constant, rates.shape))
            unexplained_deviance = _ratio(deviances, guessed, rows)
    return NumberInfluence(
        squared=squares.mean(1),
        absolute=np.abs(errors).mean(1),
        signed=errors.mean(1),
        unexplained=_ratio(squares, spread, rows) if varies else None,
        deviance=deviance,
        unexplained_deviance=unexplained_deviance,
    )


def _ratio(losses: Floats, guessed: Floats, rows: Averager) -> Floats:
    """Return the influence on the ratio of two means, averaged over the targets."""
    whole = rows.shares @ guessed
    ratio = rows.shares @ losses / whole
    return np.asarray((ratio + (losses - ratio * guessed) / whole).mean(1))


def _deviances(loss: TweedieDeviance, truth: Floats, means: Floats) -> Floats:
    """Return each cell's. The loss is exact only near one, so it is taken in the mean's units."""
    unit = np.maximum(means.mean(0), 1e-300)
    targets, scaled = (torch.from_numpy(cells / unit)[..., None] for cells in (truth, means))
    return np.asarray(loss(loss.link(scaled), targets).numpy() * unit ** (2 - loss.power))


def class_influence(
    truth: Integers,
    probabilities: Floats,
    rows: Averager,
    decision: Decision | None,
    chosen: Integers | None = None,
) -> ClassInfluence:
    """A negative class is one that the model does not know. Shapes: (rows,), (rows, classes)."""
    marks = truth[:, None] == np.arange(probabilities.shape[1])
    if chosen is None:
        chosen = decision.chosen(probabilities) if decision else probabilities.argmax(1)
    right = (chosen == truth).astype(np.float64)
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
        auc=auc_influence(classes, probabilities[:, 1], rows) if two else None,
        precision=precision,
        balanced_trials=rows.n_effective * len(recalls) ** 2 / (1 / class_shares).sum(),
        positive_trials=positive_trials,
    )


def auc_influence(truth: Integers, scores: Floats, rows: Averager) -> Floats:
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
