"""Two models judged on the same rows, by the same weights, groups and measures."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lowfold.arrays import Floats, Integers
from lowfold.errors import InvalidInput
from lowfold.intervals import Averager
from lowfold.losses.absolute import AbsoluteError
from lowfold.losses.protocol import Loss
from lowfold.losses.tweedie import TweedieDeviance
from lowfold.preprocessing.categories import Levels
from lowfold.preprocessing.targets import ClassTarget
from lowfold.selection.splits import find_groups
from lowfold.supervised.comparison import compare_models
from lowfold.supervised.decisions import Decision
from lowfold.supervised.evaluation import SupervisedEvaluation, blocks_of, measure_rows
from lowfold.supervised.judged_rows import JudgedRows
from lowfold.supervised.metrics import Metrics, Observed, RegressionMetrics
from lowfold.supervised.pooling import average_metrics


@dataclass(frozen=True)
class Contestant:
    """A model's predictions, and how it would be judged alone."""

    rows: JudgedRows
    targets: tuple[str, ...]
    confidence: float
    loss: Loss | None = None
    classes: ClassTarget | None = None
    decision: Decision | None = None
    finds_wild: bool = True
    """False for one that takes every value as exact, and so has no say in which are slips."""


@dataclass(frozen=True)
class Contest:
    first: SupervisedEvaluation
    second: SupervisedEvaluation
    difference: Metrics
    """The first's metrics less the second's."""
    metric: str
    """The one that suits the task best, chosen without regard to who leads on it."""
    confidence: float
    same_answers: bool


def on_same_rows(first: Contestant, second: Contestant) -> tuple[Contestant, Contestant]:
    """Keep the rows that may judge both, with one truth, one set of groups and one of labels."""
    positions = np.intersect1d(first.rows.positions, second.rows.positions)
    if not len(positions):
        raise InvalidInput(
            "no_fresh_rows",
            "Each row was learnt by one of the two models, or cannot be used for one of them, so "
            "none is left to compare them on. Send labelled rows that neither has seen.",
        )
    ours, theirs = first.rows.among(positions), second.rows.among(positions)
    groups = find_groups(ours.groups, pd.Series(theirs.groups), len(positions))
    if first.classes and second.classes:
        first, second = _with_same_labels(replace(first, rows=ours), replace(second, rows=theirs))
        ours, theirs = first.rows, second.rows
        truth, wild = ours.truth, ours.wild
    else:
        order = [second.targets.index(name) for name in first.targets]
        inside = None if theirs.inside is None else theirs.inside[:, order]
        theirs = replace(theirs, values=theirs.values[:, order], inside=inside)
        # A number that either takes for a code is missing, and one that either explains is real.
        truth = np.where(np.isnan(theirs.truth[:, order]), np.nan, ours.truth)
        join = np.logical_and if first.finds_wild and second.finds_wild else np.logical_or
        wild = join(ours.wild, theirs.wild[:, order])
    n_seen = len({*ours.trained_on, *theirs.trained_on})
    ours, theirs = (
        replace(rows, truth=truth, wild=wild, groups=groups, n_seen_in_training=n_seen)
        for rows in (ours, theirs)
    )
    return replace(first, rows=ours), replace(second, rows=theirs, targets=first.targets)


def judge(first: Contestant, second: Contestant, weights: Floats) -> Contest:
    """Measure two contestants that `on_same_rows` returned."""
    ours, theirs = first.rows, second.rows
    confidence = max(first.confidence, second.confidence)
    observed = Observed(
        first.classes,
        ours.tame_truth,
        Averager(weights, ours.groups, confidence),
        _shared_loss(first, second),
        theirs.exposure if ours.exposure is None else ours.exposure,
        first.decision or second.decision,
    )
    evaluations = [measure_rows(observed, rows, first.targets) for rows in (ours, theirs)]
    difference = _difference(observed, ours, theirs)
    same = np.array_equal(ours.values, theirs.values) and bool(np.all(ours.chosen == theirs.chosen))
    metric = _leading_metric(first, second, difference)
    return Contest(evaluations[0], evaluations[1], difference, metric, confidence, same)


def _difference(observed: Observed, ours: JudgedRows, theirs: JudgedRows) -> Metrics:
    parts, sizes, squares = [], [], []
    for block in blocks_of(observed):
        values, others = block.cut(ours.values), block.cut(theirs.values)
        parts.append(compare_models(block.observed, values, others, (ours.chosen, theirs.chosen)))
        sizes.append(int(block.targets.sum()))
        errors = np.stack([values, others]) - block.observed.truth
        squares.append(np.square(errors).mean(2) @ block.observed.rows.shares)
    if len(parts) > 1 and (whole := np.sqrt(np.average(squares, 0, sizes)).sum()):
        # It is the RMSEs' squares that are averaged, and a - b = (a² - b²) / (a + b).
        parts = [
            replace(part, rmse=part.rmse.affine(float(np.sqrt(square).sum() / whole)))
            for part, square in zip(parts, squares, strict=True)
            if isinstance(part, RegressionMetrics)
        ]
    return average_metrics(parts, sizes, rms=False)


def _with_same_labels(first: Contestant, second: Contestant) -> tuple[Contestant, Contestant]:
    """Give both the first's labels, and then those that only the second knows."""
    assert first.classes and second.classes
    labels = first.classes.labels
    places = Levels(labels).find(pd.Series(second.classes.labels, dtype=object))
    extra = [label for label, place in zip(second.classes.labels, places, strict=True) if place < 0]
    places[places < 0] = len(labels) + np.arange(len(extra))
    classes = ClassTarget(first.classes.names, (*labels, *extra))
    ours, theirs = (side.rows.truth.astype(np.int64) for side in (first, second))
    truth = np.where((ours < 0) & (theirs >= 0), places[theirs.clip(min=0)], ours) * 1.0

    def relabelled(side: Contestant, places: Integers) -> Contestant:
        assert side.rows.chosen is not None
        values = side.rows.values @ np.eye(len(classes.labels))[places]
        rows = replace(side.rows, truth=truth, values=values, chosen=places[side.rows.chosen])
        decision = side.decision and Decision(int(places[side.decision.positive]), None)
        return replace(side, rows=rows, classes=classes, decision=decision)

    return relabelled(first, np.arange(len(labels))), relabelled(second, places)


def _shared_loss(first: Contestant, second: Contestant) -> Loss | None:
    """Return the loss whose deviance both are measured by, the same in either order."""
    losses = first.loss, second.loss
    if all(isinstance(loss, AbsoluteError) for loss in losses):
        return first.loss
    amounts = [loss for loss in losses if isinstance(loss, TweedieDeviance)]
    # A model in another loss may predict zero, where the deviance of any amount is infinite.
    if len(amounts) == 2 or (
        amounts and min(first.rows.values.min(), second.rows.values.min()) > 0
    ):
        return min(amounts, key=lambda loss: loss.power)
    return None


def _leading_metric(first: Contestant, second: Contestant, difference: Metrics) -> str:
    """Choose a proper score, which a model cannot better by ignoring a rare label or the zeros."""
    if first.classes:
        # The log loss of a label that a model does not know would be an arbitrary, large number.
        knows_all = all(side.rows.values.any(0).all() for side in (first, second))
        return "log_loss" if knows_all else "brier"
    losses = first.loss, second.loss
    if all(isinstance(loss, AbsoluteError) for loss in losses):
        in_units, as_share = "mae", "deviance_explained"
    elif getattr(difference, "deviance", None):
        in_units, as_share = "deviance", "deviance_explained"
    else:
        in_units, as_share = "rmse", "r2"
    # In their own units, the target with the largest numbers would decide for all.
    return as_share if len(first.targets) > 1 and getattr(difference, as_share) else in_units
