"""Every task, by name."""

from dataclasses import replace
from typing import Any

from app.tasks.construction.task import CONSTRUCTION
from app.tasks.contract import Source, Spec, Task
from app.tasks.distribution.task import DISTRIBUTION
from app.tasks.fitting import FitSpec
from app.tasks.geometry import GEOMETRY
from app.tasks.policy.task import POLICY, POLICY_EVALUATION
from app.tasks.prediction import PREDICTION
from app.tasks.size import require_room
from app.tasks.supervised.task import CLASSIFICATION, REGRESSION

_ALL: list[Task[Any]] = [
    REGRESSION,
    CLASSIFICATION,
    GEOMETRY,
    CONSTRUCTION,
    DISTRIBUTION,
    POLICY,
    POLICY_EVALUATION,
    PREDICTION,
]


def _bounded(task: Task[Any]) -> Task[Any]:
    """Add the check of size that every task which learns from columns needs."""

    def check(spec: Spec, source: Source) -> Any:
        checked = task.check(spec, source)
        if isinstance(checked, FitSpec):
            require_room(checked, source)
        return checked

    return replace(task, check=check)


TASKS: dict[str, Task[Any]] = {task.name: _bounded(task) for task in _ALL}


def evaluation_fields(task: str, evaluation: object) -> dict[str, Any]:
    """Return what a task's model measured, as that task's schema shows it."""
    serving = TASKS[task].serving
    assert serving and serving.evaluation, "A task whose models evaluate must have a schema for it."
    return serving.evaluation.model_validate(evaluation, from_attributes=True).model_dump()
