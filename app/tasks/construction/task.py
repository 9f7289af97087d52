"""Checks and runs construction jobs."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from app.tables.columns import Column, ColumnType
from app.tasks.construction import schemas
from app.tasks.construction.schemas import ConstructionSpec
from app.tasks.contract import Outcome, Serving, Source, Task, Work
from app.tasks.fitting import EXAMPLE
from lowfold.card import ModelCard, SavedModel
from lowfold.construction.convresnet_compiler import MOST_COLUMNS
from lowfold.construction.fit import ConstructionGoal, construct
from lowfold.errors import InvalidInput, Notice, TooLarge, listed
from lowfold.fitting.columns import (
    NUMBERS,
    Columns,
    ColumnSummary,
    card_columns,
    padded_channels,
    require_learnable,
)
from lowfold.storage import pack
from lowfold.supervised.dataset import Roles


@dataclass(frozen=True)
class _Plan:
    target: ColumnSummary
    roles: Roles
    types: dict[str, ColumnType]
    warnings: list[Notice]


def _plan(spec: ConstructionSpec, summary: Sequence[Column]) -> _Plan:
    columns = Columns(summary, spec)
    target = columns.claim("target", spec.target, NUMBERS)
    features = columns.features(may_double=("group",))
    numbers = [column for column in features if columns.type_of(column) in NUMBERS]
    others = [column.name for column in features if columns.type_of(column) not in NUMBERS]
    named = set(columns.named())
    if asked := [name for name in others if name in named]:
        raise InvalidInput(
            "wrong_column_type",
            f"A construction reads only numbers, so it cannot use {listed(asked)}. Take such "
            'columns out of `features` and `categorical`, or use the task "regression".',
        )
    if not any(column.n_distinct > 1 for column in numbers):
        raise InvalidInput(
            "no_features",
            "A construction reads only number columns, and no such feature varies. For categories "
            'and dates, use the task "regression".',
        )
    message = f"Left out {listed(others)}: a construction reads only number columns."
    roles = Roles(
        tuple(column.name for column in numbers),
        (target.name,),
        named=columns.named(),
        group=spec.group,
    )
    warnings = [Notice("not_numbers", message)] if others else []
    return _Plan(target, roles, columns.to_read(numbers), warnings)


def _check(spec: ConstructionSpec, source: Source) -> ConstructionSpec:
    plan = _plan(spec, source.columns)
    target, n_features = plan.target, len(plan.roles.features)
    require_learnable(target, source.n_rows)
    if spec.intrinsic_dim is not None and spec.intrinsic_dim > n_features:
        raise InvalidInput(
            "intrinsic_dim_too_high",
            f"`intrinsic_dim` is {spec.intrinsic_dim:g}, but the features have only {n_features} "
            "number columns. Lower it, or leave it out to have it estimated.",
        )
    if spec.network == "convresnet" and n_features > MOST_COLUMNS:
        raise TooLarge(
            "network_too_large",
            f"A constructed ConvResNet reads at most {MOST_COLUMNS:,} number columns, and the "
            f"features have {n_features:,}. Name fewer in `features`, or set `network` to "
            '"feedforward".',
        )
    Columns(source.columns, spec).require_groups()
    return spec


def _run(spec: ConstructionSpec, work: Work) -> Outcome:
    control, plan = spec.control(work), _plan(spec, work.columns)
    goal = ConstructionGoal(
        spec.epsilon, spec.smoothness, spec.intrinsic_dim, spec.confidence, spec.network
    )
    built = construct(work.read(plan.types), plan.roles, goal, control)
    polynomials = built.model.approximant.polynomials
    result = schemas.ConstructionResult(
        **vars(built.accuracy),
        limited_by=built.limited_by,
        n_rows=built.n_rows,
        n_test=len(built.truth),
        error_budget=built.budget,
        architecture=built.architecture,
        n_charts=len(polynomials.coefficients),
        n_terms=polynomials.coefficients.shape[1],
        degree=len(polynomials.monomials.levels),
        weights_gap=built.weights_gap,
        size_curve=built.size_curve,
        geometry=built.geometry,
    )
    card = ModelCard(
        task=spec.task,
        columns=card_columns(built.model.encoder.numbers, plan.types),
        targets=card_columns([spec.target], plan.types),
        padded=padded_channels(built.model.encoder),
    )
    audit = {
        "row": built.positions + 1,
        "split": "test",
        "actual": built.truth,
        "value": built.values,
    }
    model = SavedModel(card, *pack(built.model))
    return Outcome(result, [*plan.warnings, *built.warnings], model, pd.DataFrame(audit))


CONSTRUCTION = Task(
    name="construction",
    spec=ConstructionSpec,
    result=schemas.ConstructionResult,
    example={"task": "construction", **EXAMPLE, "target": "target", "epsilon": 0.01},
    check=_check,
    run=_run,
    serving=Serving(schemas.ConstructionPrediction, schemas.ConstructionEvaluation),
)
