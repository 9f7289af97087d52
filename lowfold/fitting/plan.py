"""Settles what a regression or a classifier will learn from, or refuses one that cannot work."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from lowfold.card import ColumnType
from lowfold.errors import InvalidInput
from lowfold.fitting.columns import NUMBERS, Columns, ColumnSummary, require_learnable
from lowfold.losses.choice import LossName
from lowfold.supervised.dataset import Roles
from lowfold.supervised.goal import Goal

MOST_TARGETS = 256
MOST_CLASSES = 1000
FEW_VALUES = 20
"""A number column with no more values than this is taken as labels without question."""

SupervisedTask = Literal["regression", "classification"]


@dataclass(frozen=True)
class SupervisedChoice:
    """What a user asks of a table's columns, by their names."""

    task: SupervisedTask
    target: str | Sequence[str]
    features: Sequence[str] | None
    exclude: Sequence[str]
    categorical: Sequence[str]
    weight: str | None
    group: str | None
    time: str | None
    exposure: str | None = None
    loss: LossName = "auto"
    goal: Goal = field(default_factory=Goal)


@dataclass(frozen=True)
class Remedies:
    """What to tell a user whose target suits the other task, in the words of their interface."""

    for_labels: str
    for_amounts: str


@dataclass(frozen=True)
class Plan:
    task: SupervisedTask
    roles: Roles
    types: dict[str, ColumnType]
    """The columns to read, and the type to read each as."""
    keyed: bool
    """Whether answers are keyed by target, as when several were asked for."""
    loss: LossName
    goal: Goal


def check_targets(
    choice: SupervisedChoice, summaries: Sequence[ColumnSummary], n_rows: int, remedies: Remedies
) -> None:
    columns = Columns(summaries, choice)
    targets = _targets(choice, columns)
    for target in targets:
        require_learnable(target, n_rows, "class" if choice.task == "classification" else "value")
    if choice.task == "regression":
        _check_numbers(targets, columns, remedies)
    else:
        _check_labels(targets, columns, n_rows, remedies)


def make_plan(choice: SupervisedChoice, summaries: Sequence[ColumnSummary]) -> Plan:
    columns = Columns(summaries, choice)
    targets = _targets(choice, columns)
    if choice.weight is not None:
        columns.claim("weight", choice.weight, NUMBERS)
    if choice.time is not None:
        columns.claim("time", choice.time, ("datetime", "number", "integer"))
    if choice.exposure is not None:
        columns.claim("exposure", choice.exposure, ("number", "integer"))
    columns.require_groups()
    features = columns.features(("weight", "time", "group", "exposure"), doubles=("time",))
    roles = Roles(
        features=tuple(column.name for column in features),
        targets=tuple(column.name for column in targets),
        named=(*columns.named(), *filter(None, [choice.time])),
        weight=choice.weight,
        group=choice.group,
        time=choice.time,
        exposure=choice.exposure,
        categorical=columns.categorical(),
    )
    keyed = roles.targets != (choice.target,)
    return Plan(choice.task, roles, columns.to_read(features), keyed, choice.loss, choice.goal)


def _targets(choice: SupervisedChoice, columns: Columns) -> list[ColumnSummary]:
    names = [choice.target] if isinstance(choice.target, str) else choice.target
    return [columns.claim("target", column.name) for column in columns.expand("target", names)]


def _check_numbers(targets: Sequence[ColumnSummary], columns: Columns, remedies: Remedies) -> None:
    if len(targets) > MOST_TARGETS:
        raise InvalidInput(
            "too_many_targets",
            f"The target has {len(targets)} columns; the most is {MOST_TARGETS}.",
        )
    for target in targets:
        if (kind := columns.type_of(target)) not in NUMBERS:
            remedy = remedies.for_labels if kind == "category" else "Give a number."
            raise InvalidInput(
                "target_not_numeric", f'Target "{target.name}" is of type {kind}. {remedy}'
            )


def _check_labels(
    targets: Sequence[ColumnSummary], columns: Columns, n_rows: int, remedies: Remedies
) -> None:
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
            + remedies.for_amounts,
        )
    if n_classes > MOST_CLASSES or rows_a_class < 1.5:
        raise InvalidInput(
            "too_many_classes",
            f'Target "{target.name}" has {n_classes} classes in {n_rows} rows. Classification '
            f"needs at most {MOST_CLASSES}, most of them with two rows or more.",
        )
