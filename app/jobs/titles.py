"""What a job and its model are called until someone names them.

A title says what was asked and never what was reached, since it is settled at submission.
"""

import json
from collections.abc import Iterator
from typing import Any

from pydantic_core import to_jsonable_python

from app.db.records import JsonObject
from app.tasks.registry import TASKS

LONGEST_VALUE = 32
MOST_ENTRIES = 2
"""Of a list, such as the targets. The rest are counted."""
LONGEST_DETAILS = 70
"""More would not fit on a line of a list. The number tells apart what they do not."""

_AIMS = {
    "regression": ("Predict {}", "target"),
    "classification": ("Predict {}", "target"),
    "construction": ("Approximate {}", "target"),
    "geometry": ("Measure the shape",),
    "distribution": ("Generate rows",),
    "policy": ("Choose {} for {}", "action", "reward"),
    "policy_evaluation": ("Judge a rule for {}", "action"),
    "prediction": ("Predict every row",),
}
_UNTOLD = ("task", "dataset_id", "name", "device", "risk_curve", "action_type")
_PHRASES = {
    "epsilon": "aiming for an error of {}",
    "features": "from {}",
    "exclude": "without {}",
    "model_id": "with {}",
    "effort": "{} effort",
    "time_budget_s": "budget of {} s",
}


def default_title(number: int, task: str, spec: JsonObject, dataset_name: str | None) -> str:
    """Return `#12 Predict fat (tecator.csv, fast effort, seed 3)`.

    The number comes first, so that a title that is cut short still tells its job from the others.
    """
    aim, *roles = _AIMS.get(task, (task.replace("_", " ").capitalize(),))
    subjects = [_told(spec[role]) for role in roles if spec.get(role)]
    about = aim.format(*subjects) if len(subjects) == len(roles) else task.capitalize()
    parts = [_told(dataset_name)] if dataset_name else []
    for setting in _settings(task, {k: v for k, v in spec.items() if k not in roles}):
        if parts and len(", ".join([*parts, setting])) > LONGEST_DETAILS:
            parts.append("…")
            break
        parts.append(setting)
    details = ", ".join(parts)
    return f"#{number} {about} ({details})" if details else f"#{number} {about}"


def opening(title: str) -> str:
    """Return as much of a model's title as another job's title repeats."""
    return title.partition(" (")[0]


def _settings(task: str, spec: JsonObject) -> Iterator[str]:
    """Yield those that are not at their defaults, the task's own before those that all share."""
    for name, field in reversed(TASKS[task].spec.model_fields.items()):
        default = None if field.is_required() else to_jsonable_python(field.default)
        if name not in _UNTOLD and (value := spec.get(name, default)) != default:
            yield _PHRASES.get(name, name.replace("_", " ") + " {}").format(_told(value))


def _told(value: Any) -> str:
    if isinstance(value, dict):
        return _told([f"{key} {_told(item)}" for key, item in value.items() if item is not None])
    if isinstance(value, list):
        if len(value) > MOST_ENTRIES:
            return f"{_told(value[0])} and {len(value) - 1:,} more"
        return " and ".join(map(_told, value)) or "none"
    text = value if isinstance(value, str) else json.dumps(value).removesuffix(".0")
    # A label may hold a NUL, which no database stores as text.
    text = "".join(char if char.isprintable() else " " for char in text)
    return text if len(text) <= LONGEST_VALUE else text[: LONGEST_VALUE - 1] + "…"
