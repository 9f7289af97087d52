"""Refuses at submission a spec that cannot work on its data set."""

from collections.abc import Sequence
from typing import TypeVar

from app.tables.columns import Column, ColumnType
from app.tasks.contract import Source
from app.tasks.fitting import NUMBERS, Columns, require_learnable
from app.tasks.supervised.schemas import ClassificationSpec, RegressionSpec
from lowfold.errors import InvalidInput
from lowfold.supervised.dataset import Roles

MOST_TARGETS = 256
MOST_CLASSES = 1000
FEW_VALUES = 20
"""A number column with no more values than this is taken as labels without question."""

AnySpec = RegressionSpec | ClassificationSpec
SpecT = TypeVar("SpecT", RegressionSpec, ClassificationSpec)


def check(spec: SpecT, source: Source) -> SpecT:
    columns = Columns(source.columns, spec)
    targets = _targets(spec, columns)
    for target in targets:
        require_learnable(target, source.n_rows)
    if isinstance(spec, RegressionSpec):
        _check_numbers(targets, columns)
    else:
        _check_labels(targets, columns, source.n_rows)
    plan(spec, source.columns)
    return spec


def plan(spec: AnySpec, summary: Sequence[Column]) -> tuple[Roles, dict[str, ColumnType]]:
    """Return each column's role, and the type to read it as."""
    columns = Columns(summary, spec)
    targets = _targets(spec, columns)
    if spec.weight is not None:
        columns.claim("weight", spec.weight, NUMBERS)
    if spec.time is not None:
        columns.claim("time", spec.time, ("datetime", "number", "integer"))
    columns.require_groups()
    features = columns.features(may_double=("weight", "time", "group"))
    roles = Roles(
        features=tuple(column.name for column in features),
        targets=tuple(column.name for column in targets),
        named=columns.named(),
        weight=spec.weight,
        group=spec.group,
        time=spec.time,
    )
    return roles, columns.to_read(features)


def _targets(spec: AnySpec, columns: Columns) -> list[Column]:
    names = [spec.target] if isinstance(spec.target, str) else spec.target
    return [columns.claim("target", column.name) for column in columns.expand("target", names)]


def _check_numbers(targets: Sequence[Column], columns: Columns) -> None:
    if len(targets) > MOST_TARGETS:
        raise InvalidInput(
            "too_many_targets", f"`target` has {len(targets)} columns; the most is {MOST_TARGETS}."
        )
    for target in targets:
        if (kind := columns.type_of(target)) not in NUMBERS:
            remedy = 'Use the task "classification".' if kind == "category" else "Give a number."
            raise InvalidInput(
                "target_not_numeric", f'Target "{target.name}" is of type {kind}. {remedy}'
            )


def _check_labels(targets: Sequence[Column], columns: Columns, n_rows: int) -> None:
    target = targets[0]
    kind, n_classes = columns.type_of(target), target.n_distinct
    if len(targets) > 1 or kind == "datetime":
        raise InvalidInput(
            "wrong_column_type",
            "Classification needs one column of labels as its `target`, not a list or dates.",
        )
    rows_a_class = (n_rows - target.n_missing) / n_classes
    many = n_classes > FEW_VALUES
    if (kind == "number" and (many or rows_a_class < 2)) or (
        kind == "integer" and (rows_a_class < (4 if many else 1.5) or n_classes > 10 * FEW_VALUES)
    ):
        raise InvalidInput(
            "continuous_target",
            f'Target "{target.name}" has {n_classes} different numbers, which looks continuous. '
            'Use the task "regression", or name it in `categorical` if they are labels.',
        )
    if n_classes > MOST_CLASSES or rows_a_class < 1.5:
        raise InvalidInput(
            "too_many_classes",
            f'Target "{target.name}" has {n_classes} classes in {n_rows} rows. Classification '
            f"needs at most {MOST_CLASSES}, most of them with two rows or more.",
        )
