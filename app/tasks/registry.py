"""Every task, by name."""

from typing import Any

from app.tasks.construction.task import CONSTRUCTION
from app.tasks.contract import Task
from app.tasks.distribution.task import DISTRIBUTION
from app.tasks.geometry import GEOMETRY
from app.tasks.policy.task import POLICY, POLICY_EVALUATION
from app.tasks.prediction import PREDICTION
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

TASKS: dict[str, Task[Any]] = {task.name: task for task in _ALL}
