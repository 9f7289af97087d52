"""Runs regression and classification jobs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from app.tables.columns import ColumnType
from app.tasks.answers import value_columns
from app.tasks.contract import Outcome, Serving, Task, Work
from app.tasks.fitting import EXAMPLE, card_columns
from app.tasks.supervised import schemas
from app.tasks.supervised.checks import AnySpec, check, plan
from app.tasks.supervised.serving import ServedSupervised, label_columns
from lowfold.losses.log_loss import LogLoss
from lowfold.losses.squared import SquaredError
from lowfold.preprocessing.targets import ClassTarget
from lowfold.serving.card import ModelCard, SavedModel
from lowfold.storage import pack
from lowfold.supervised.architecture import describe
from lowfold.supervised.fit import SupervisedFit, fit_supervised
from lowfold.supervised.true_error import true_error


def _run(spec: AnySpec, work: Work) -> Outcome:
    control = spec.control(work)
    roles, types = plan(spec, work.columns)
    loss = LogLoss() if spec.task == "classification" else SquaredError()
    fit = fit_supervised(work.read(types), roles, loss, control, spec.options())
    target, held_out = fit.model.target, fit.held_out
    keyed = target.names != (spec.target,)
    fields: dict[str, Any] = {
        "n_rows": fit.n_rows,
        "n_test": int(held_out.tested.sum()),
        "metrics": fit.metrics,
        "baseline": {"metrics": fit.baseline},
        "architecture": describe(fit.model, fit.lipschitz),
        "geometry": fit.geometry,
        "risk_curve": fit.risk_curve,
        "true_error": work.truth and true_error(fit.model, work.truth),
        "training_curve": fit.curve,
        "importance": fit.importance,
    }
    audit: dict[str, Any] = {
        "row": held_out.positions + 1,
        "split": np.where(held_out.tested, "test", "validation"),
    }
    if spec.weight is not None:
        weights = work.read({spec.weight: types[spec.weight]})[spec.weight]
        audit["weight"] = weights.iloc[held_out.positions].to_numpy(np.float64)
    result: schemas.SupervisedResult
    if isinstance(target, ClassTarget):
        result = schemas.ClassificationResult(confusion=_confusion(fit, target), **fields)
        audit["actual"] = pd.array(list(target.labels))[held_out.truth[:, 0].astype(np.int64)]
        audit |= label_columns(target.labels, held_out.values)
    else:
        by_target = dict(zip(target.names, fit.by_target, strict=True)) if keyed else None
        result = schemas.RegressionResult(by_target=by_target, **fields)
        for prefix, values in (("actual", held_out.truth), ("value", held_out.values)):
            audit |= value_columns(prefix, target.names if keyed else None, values)
    model = SavedModel(_card(spec, fit, types, keyed), *pack(fit.model))
    return Outcome(result, fit.warnings, model, pd.DataFrame(audit))


def _confusion(fit: SupervisedFit, target: ClassTarget) -> schemas.Confusion:
    own, counts = fit.held_out, np.zeros((len(target.labels),) * 2, dtype=np.int64)
    np.add.at(counts, (own.truth[own.tested, 0].astype(int), own.values[own.tested].argmax(1)), 1)
    return schemas.Confusion(labels=list(target.labels), counts=counts.tolist())


def _card(
    spec: AnySpec, fit: SupervisedFit, types: Mapping[str, ColumnType], keyed: bool
) -> ModelCard:
    target, used = fit.model.target, set(fit.model.encoder.columns)
    return ModelCard(
        task=spec.task,
        columns=card_columns((name for name in types if name in used), types),
        targets=card_columns(target.names, types),
        labels=list(target.labels) if isinstance(target, ClassTarget) else None,
        keyed=keyed,
    )


REGRESSION = Task(
    name="regression",
    spec=schemas.RegressionSpec,
    result=schemas.RegressionResult,
    example={"task": "regression", **EXAMPLE, "target": "target"},
    check=check,
    run=_run,
    serving=Serving(ServedSupervised, schemas.RegressionPrediction, schemas.RegressionEvaluation),
)

CLASSIFICATION = Task(
    name="classification",
    spec=schemas.ClassificationSpec,
    result=schemas.ClassificationResult,
    example={"task": "classification", **EXAMPLE, "target": "target"},
    check=check,
    run=_run,
    serving=Serving(
        ServedSupervised, schemas.ClassificationPrediction, schemas.ClassificationEvaluation
    ),
)
