"""Refuses at submission a policy spec that cannot work on its data set."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from app.tables.columns import Column, ColumnType
from app.tasks.contract import Source
from app.tasks.policy.schemas import LogSpec, PolicyEvaluationSpec, PolicySpec
from app.tasks.prediction import require_model_columns
from lowfold.errors import InvalidInput
from lowfold.fitting.columns import NUMBERS, Columns, require_signals_in_limit
from lowfold.policy.actions import Arms
from lowfold.policy.log import FEWEST_AN_ACTION, require_rewards
from lowfold.policy.roles import LogRoles

MOST_ACTIONS = 100
MOST_OTHERS = 100
DOSES: tuple[ColumnType, ...] = ("number", "integer")

SpecT = TypeVar("SpecT", bound=LogSpec)


def check_policy(spec: PolicySpec, source: Source) -> PolicySpec:
    spec = _check(spec, source)
    if not spec.max_share and spec.budget is None:
        return spec
    if spec.action_type == "continuous":
        raise _not_for_doses("`max_share`" if spec.max_share else "`budget`")
    if spec.budget is not None and not spec.costs:
        raise InvalidInput(
            "bad_budget", "`budget` limits the average of `costs`, so give each action's cost."
        )
    types = plan(spec, source.columns)[1]
    frame = source.read({name: types[name] for name in (spec.action, spec.reward)})
    counts = frame.groupby(spec.action, observed=True)[spec.reward].count()
    # With fewer than two actions to compare, the job has a plainer fault to report.
    if (counts >= FEWEST_AN_ACTION).sum() >= 2:
        spec.goal().limits(Arms(tuple(counts.index.tolist())), np.array(counts, np.int64))
    return spec


def check_evaluation(spec: PolicyEvaluationSpec, source: Source) -> PolicyEvaluationSpec:
    spec, columns = _check(spec, source), Columns(source.columns, spec)
    if spec.policy_column is not None:
        types = DOSES if spec.action_type == "continuous" else None
        if columns.claim("policy_column", spec.policy_column, types).name in (
            spec.action,
            spec.reward,
        ):
            raise InvalidInput(
                "column_role_conflict",
                "`policy_column` must be decided by the features, so it cannot be the logged "
                "action or the reward. Every result has the log's own value as `logging_value`.",
            )
    elif source.card is None or source.card.task != "policy":
        raise InvalidInput(
            "not_a_policy",
            "`model_id` must be a model from a `policy` job. For any other, put its decisions in "
            "a column and name it in `policy_column`.",
        )
    elif spec.action_type == "continuous" and any(
        isinstance(label, str) for label in source.card.labels or ()
    ):
        raise _not_for_doses("A model that chooses among named actions")
    else:
        require_model_columns(source.card, source.columns)
    # A given policy does not change with the number of rows.
    return spec.model_copy(update={"risk_curve": False})


def plan(spec: LogSpec, summary: Sequence[Column]) -> tuple[LogRoles, dict[str, ColumnType]]:
    """Return each column's role, and the type to read it as."""
    columns, continuous = Columns(summary, spec), spec.action_type == "continuous"
    columns.claim("action", spec.action, DOSES if continuous else (*NUMBERS, "category"))
    columns.claim("reward", spec.reward, NUMBERS)
    if isinstance(spec.propensity, str):
        columns.claim("propensity", spec.propensity, ("number", "integer"))
    columns.require_groups()
    features = columns.features(may_double=("group",))
    names = tuple(column.name for column in features)
    roles = LogRoles(
        names,
        spec.action,
        spec.reward,
        continuous,
        spec.propensity,
        spec.group,
        columns.categorical(),
    )
    return roles, columns.to_read(features)


def other_columns(summary: Sequence[Column], roles: LogRoles) -> dict[str, ColumnType]:
    """Return the columns with no role that may show how actions were assigned, coarsest first."""
    taken = roles.columns
    others = [c for c in summary if c.name not in taken and c.block is None and c.n_distinct > 1]
    return {c.name: c.type for c in sorted(others, key=lambda c: c.n_distinct)[:MOST_OTHERS]}


def _check(spec: SpecT, source: Source) -> SpecT:
    if spec.features is None:
        raise InvalidInput(
            "features_required",
            "A policy needs `features`: list only columns that were recorded before the action "
            "was chosen. One recorded afterwards spoils the answer, and only the plainer "
            "ones can be detected.",
        )
    roles, types = plan(spec, source.columns)
    require_signals_in_limit(roles.features, types, source.read)
    by_name = {column.name: column for column in source.columns}
    action, reward = by_name[spec.action], by_name[spec.reward]
    require_rewards(source.n_rows - max(action.n_missing, reward.n_missing))
    for role, column in (("action", action), ("reward", reward)):
        if column.n_distinct < 2:
            raise InvalidInput(
                f"constant_{role}",
                f'The {role} "{column.name}" is the same in every row, so nothing can be compared.',
            )
    if spec.action_type is None and action.n_distinct > 2 and types[action.name] in NUMBERS:
        raise InvalidInput(
            "action_type_required",
            f'The action "{action.name}" has {action.n_distinct} different numbers. Set '
            '`action_type` to "discrete" if they are separate choices, or "continuous" for a dose.',
        )
    if spec.action_type == "continuous":
        if spec.costs or isinstance(spec.propensity, dict):
            raise _not_for_doses("`costs`" if spec.costs else "A `propensity` for each action")
        if isinstance(spec.baseline, str | bool):
            raise InvalidInput("unknown_action", "For a dose, `baseline` must be a number.")
    elif action.n_distinct > MOST_ACTIONS:
        raise InvalidInput(
            "too_many_actions",
            f'The action "{action.name}" has {action.n_distinct} values; the most is '
            f'{MOST_ACTIONS}. For a dose, set `action_type` to "continuous".',
        )
    return spec.model_copy(update={"action_type": spec.action_type or "discrete"})


def _not_for_doses(what: str) -> InvalidInput:
    return InvalidInput("not_for_doses", f'{what} needs the `action_type` "discrete".')
