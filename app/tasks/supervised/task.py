"""Checks and runs regression and classification jobs."""

from typing import Any, TypeVar

import numpy as np
import pandas as pd

from app.tasks.contract import Outcome, Serving, Source, Task, Work
from app.tasks.fitting import EXAMPLE
from app.tasks.supervised import schemas
from lowfold.fitting.plan import Plan, Remedies, SupervisedChoice, check_targets, make_plan
from lowfold.fitting.supervised import check_cells, fit_plan, result_fields, saved_model
from lowfold.preprocessing.targets import ClassTarget
from lowfold.serving.answers import label_columns, value_columns
from lowfold.supervised.fit import SupervisedFit

REMEDIES = Remedies(
    for_labels='Use the task "classification".',
    for_amounts='Use the task "regression", or name it in `categorical` if they are labels.',
)

AnySpec = schemas.RegressionSpec | schemas.ClassificationSpec
SpecT = TypeVar("SpecT", schemas.RegressionSpec, schemas.ClassificationSpec)


def _choice(spec: AnySpec) -> SupervisedChoice:
    return SupervisedChoice(
        task=spec.task,
        target=spec.target,
        features=spec.features,
        exclude=spec.exclude,
        categorical=spec.categorical,
        weight=spec.weight,
        group=spec.group,
        time=spec.time,
        exposure=spec.exposure if spec.task == "regression" else None,
        loss=spec.loss if spec.task == "regression" else "auto",
        goal=spec.goal(),
    )


def _check(spec: SpecT, source: Source) -> SpecT:
    check_targets(_choice(spec), source.columns, source.n_rows, REMEDIES)
    check_cells(make_plan(_choice(spec), source.columns), source.read)
    return spec


def _run(spec: AnySpec, work: Work) -> Outcome:
    control, plan = spec.control(work), make_plan(_choice(spec), work.columns)
    fit = fit_plan(plan, work.read, control, spec.options())
    schema = schemas.RegressionResult if spec.task == "regression" else schemas.ClassificationResult
    result = schema(**result_fields(plan, fit, work.truth))
    return Outcome(result, fit.warnings, saved_model(plan, fit), _held_out_rows(plan, fit))


def _held_out_rows(plan: Plan, fit: SupervisedFit) -> pd.DataFrame:
    target, held_out = fit.model.target, fit.held_out
    columns: dict[str, Any] = {
        "row": held_out.positions + 1,
        "split": np.where(held_out.tested, "test", "validation"),
    }
    if plan.roles.weight is not None:
        columns["weight"] = fit.weights
    if fit.exposure is not None:
        columns["exposure"] = fit.exposure
    if len(np.unique(fit.groups)) < len(fit.groups):
        columns["group"] = pd.factorize(fit.groups)[0] + 1
    if isinstance(target, ClassTarget):
        columns["actual"] = pd.array(list(target.labels))[held_out.truth[:, 0].astype(np.int64)]
        columns |= label_columns(target.labels, fit.model.chosen(held_out.values), held_out.values)
    else:
        for prefix, values in (("actual", held_out.truth), ("value", held_out.values)):
            columns |= value_columns(prefix, fit.model.target_names if plan.keyed else None, values)
    return pd.DataFrame(columns)


REGRESSION = Task(
    name="regression",
    spec=schemas.RegressionSpec,
    result=schemas.RegressionResult,
    example={"task": "regression", **EXAMPLE, "target": "target"},
    check=_check,
    run=_run,
    serving=Serving(schemas.RegressionPrediction, schemas.RegressionEvaluation),
)

CLASSIFICATION = Task(
    name="classification",
    spec=schemas.ClassificationSpec,
    result=schemas.ClassificationResult,
    example={"task": "classification", **EXAMPLE, "target": "target"},
    check=_check,
    run=_run,
    serving=Serving(schemas.ClassificationPrediction, schemas.ClassificationEvaluation),
)
