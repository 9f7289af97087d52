"""Carries out a plan, and gives the result that a user reads and the model that they keep."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from lowfold.card import ColumnType, ModelCard, SavedModel
from lowfold.control import Control
from lowfold.fitting.columns import card_columns
from lowfold.fitting.plan import Plan
from lowfold.learners.options import Options
from lowfold.losses.log_loss import LogLoss
from lowfold.losses.squared import SquaredError
from lowfold.preprocessing.targets import ClassTarget
from lowfold.storage import pack
from lowfold.supervised.architecture import describe
from lowfold.supervised.fit import HeldOut, SupervisedFit, fit_supervised
from lowfold.supervised.true_error import true_error
from lowfold.synthetic.generator import Generator

Reader = Callable[[Mapping[str, ColumnType]], pd.DataFrame]


def fit_plan(plan: Plan, read: Reader, control: Control, options: Options) -> SupervisedFit:
    """Take a reader and not a frame, so that the cells can be freed once they are encoded."""
    loss = LogLoss() if plan.task == "classification" else SquaredError()
    return fit_supervised(read(plan.types), plan.roles, loss, control, options)


def result_fields(plan: Plan, fit: SupervisedFit, truth: Generator | None = None) -> dict[str, Any]:
    """Return a job's result, as JSON values and dataclasses of them."""
    target = fit.model.target
    fields = {
        "n_rows": fit.n_rows,
        "n_test": int(fit.held_out.tested.sum()),
        "architecture": describe(fit.model, fit.lipschitz),
        "training_curve": fit.curve,
        "geometry": fit.geometry,
        "risk_curve": fit.risk_curve,
        "true_error": truth and true_error(fit.model, truth),
        "importance": fit.importance,
        "metrics": fit.metrics,
    }
    if isinstance(target, ClassTarget):
        counts = _confusion(fit.held_out, len(target.labels))
        return fields | {
            "confusion": {"labels": list(target.labels), "counts": counts},
            "baseline": {"model": "logistic", "metrics": fit.baseline},
        }
    return fields | {
        "by_target": dict(zip(target.names, fit.by_target, strict=True)) if plan.keyed else None,
        "baseline": {"model": "ridge", "metrics": fit.baseline},
    }


def saved_model(plan: Plan, fit: SupervisedFit) -> SavedModel:
    target, used = fit.model.target, set(fit.model.encoder.columns)
    card = ModelCard(
        task=plan.task,
        columns=card_columns((name for name in plan.types if name in used), plan.types),
        targets=card_columns(target.names, plan.types),
        labels=list(target.labels) if isinstance(target, ClassTarget) else None,
        keyed=plan.keyed,
    )
    return SavedModel(card, *pack(fit.model))


def _confusion(held_out: HeldOut, n_classes: int) -> list[list[int]]:
    counts, tested = np.zeros((n_classes, n_classes), dtype=np.int64), held_out.tested
    np.add.at(counts, (held_out.truth[tested, 0].astype(int), held_out.values[tested].argmax(1)), 1)
    return [row.tolist() for row in counts]
