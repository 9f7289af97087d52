"""A model's errors on labelled rows that it did not learn from."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lowfold.arrays import Flags, Floats
from lowfold.errors import Notice, listed, quoted
from lowfold.intervals import Averager, Interval
from lowfold.preprocessing.encoder import require_columns
from lowfold.preprocessing.targets import ClassTarget
from lowfold.selection.splits import find_groups
from lowfold.supervised.dataset import Roles
from lowfold.supervised.fresh_rows import find_fresh_rows
from lowfold.supervised.metrics import Metrics, measure
from lowfold.supervised.model import Prediction, SupervisedModel
from lowfold.supervised.pooling import average_interval, average_metrics
from lowfold.supervised.target_cells import labelled_rows
from lowfold.supervised.usable_rows import read_numbers


@dataclass(frozen=True)
class SupervisedEvaluation:
    metrics: Metrics
    coverage: Interval | None
    """The share of true values inside their prediction intervals. A classifier has none."""
    n_rows: int
    n_seen_in_training: int
    warnings: list[Notice]


def evaluate(model: SupervisedModel, frame: pd.DataFrame) -> SupervisedEvaluation:
    """Weigh and group the rows as the fit did, by whichever of those columns they have."""
    names = model.target_names
    require_columns(frame, [*model.columns, *names])
    weight, group = (name if name in frame else None for name in (model.weight, model.group))
    codes = dict(zip(names, model.target_codes, strict=False))
    frame, usable, warnings = labelled_rows(frame, Roles((), names, weight=weight), codes)
    frame = frame[usable]
    predicted, truth = model.predict(frame), _truth(model, frame)
    fresh = find_fresh_rows(len(usable), predicted, truth, model.seen, model.repeats_by_chance)
    warnings += fresh.warnings
    if model.weight is not None and weight is None:
        message = (
            f"The model was fitted with the weights in {quoted(model.weight)}, which these rows "
            "lack, so each counts the same. Add that column to compare with the job's figures."
        )
        warnings.append(Notice("unweighted", message))
    if isinstance(model.target, ClassTarget) and (truth < 0).any():
        unknown = listed(frame[names[0]][truth[:, 0] < 0].unique())
        message = f"The model has no class {unknown}. Such rows count as wrong."
        warnings.append(Notice("unseen_label", message))

    weights = read_numbers(frame, [weight])[:, 0] if weight else np.ones(len(frame))
    groups = np.zeros(len(frame), dtype=np.int64)
    declared = frame[group][fresh.marks] if group else None
    groups[fresh.marks] = find_groups(fresh.groups, declared, len(fresh.groups))
    parts = []
    for marks, outputs in _judged(model, truth, fresh.marks):
        rows = Averager(weights[marks], groups[marks], model.confidence)
        parts.append(_measured(model, predicted, truth, marks, outputs, rows))
    metrics, coverages, sizes = zip(*parts, strict=True)
    return SupervisedEvaluation(
        average_metrics(metrics, sizes),
        average_interval(coverages, sizes),
        len(fresh.groups),
        fresh.n_seen_in_training,
        warnings,
    )


def _truth(model: SupervisedModel, frame: pd.DataFrame) -> Floats:
    if isinstance(model.target, ClassTarget):
        return model.target.read(frame)
    return read_numbers(frame, model.target_names)


def _judged(model: SupervisedModel, truth: Floats, fresh: Flags) -> list[tuple[Flags, Flags]]:
    """Return sets of rows, each with the targets that just those rows have."""
    patterns, which = np.unique(~np.isnan(truth) & fresh[:, None], axis=1, return_inverse=True)
    return [(marks, which == i) for i, marks in enumerate(patterns.T) if marks.any()]


def _measured(
    model: SupervisedModel,
    predicted: Prediction,
    truth: Floats,
    marks: Flags,
    targets: Flags,
    rows: Averager,
) -> tuple[Metrics, Interval | None, int]:
    cells, coverage = np.ix_(marks, targets), None
    if predicted.lower is not None and predicted.upper is not None:
        inside = (predicted.lower <= truth) & (truth <= predicted.upper)
        coverage = rows.proportion(inside[cells].mean(1))
    values = predicted.values[marks if isinstance(model.target, ClassTarget) else cells]
    positive = model.decision.positive if model.decision else None
    return measure(model.target, truth[cells], values, rows, positive), coverage, int(targets.sum())
