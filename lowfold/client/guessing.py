"""The task that a spec asks for when it names none."""

from collections.abc import Iterable
from dataclasses import dataclass

from lowfold.client.connection import Json
from lowfold.errors import quoted

MAX_GUESSED_CLASSES = 12
"""An integer target with more values than this is taken for a quantity, unless told."""
ROWS_A_CLASS = 2
"""So is one with fewer rows for each value than this, from which no classes could be learnt."""

_TELLING_FIELDS = {
    "epsilon": "construction",
    **dict.fromkeys(("loss", "exposure", "quantiles"), "regression"),
    **dict.fromkeys(("positive", "error_costs"), "classification"),
}
"""Each belongs to one task alone."""


@dataclass(frozen=True)
class Guess:
    task: str
    reason: str | None = None
    """What in the target decided it, unless the other fields did."""
    other: str | None = None
    """The task that might have been meant instead."""

    def told(self, option: str) -> str:
        """Say what was chosen. `option` is how the caller's user names a task, around a `{}`."""
        chosen = f"Chose {option.format(self.task)}"
        chosen += f", because {self.reason}." if self.reason else "."
        if self.other is None:
            return chosen
        meaning = "counts or amounts" if self.other == "regression" else "labels"
        return f"{chosen} If they are {meaning}, use {option.format(self.other)}."


def guess_task(spec: Json, columns: Iterable[Json], n_rows: int) -> Guess:
    """Choose the task from a spec's other fields, or else from what its target holds."""
    if "action" in spec:
        judged = spec.keys() & {"policy_column", "model_id"}
        return Guess("policy_evaluation" if judged else "policy")
    for field, task in _TELLING_FIELDS.items():
        if field in spec:
            return Guess(task)
    target = next((column for column in columns if column["name"] == spec.get("target")), None)
    if target is None:
        return Guess("regression")
    name, kind, n_values = quoted(target["name"]), target["type"], target["n_distinct"]
    if kind in ("category", "boolean") or target["name"] in spec.get("categorical", ()):
        return Guess("classification", f"{name} holds labels")
    if kind != "integer":
        return Guess("regression", f"{name} holds numbers" if kind == "number" else None)
    reason = f"{name} holds {n_values:,} different whole numbers"
    if n_values <= min(MAX_GUESSED_CLASSES, (n_rows - target["n_missing"]) / ROWS_A_CLASS):
        return Guess("classification", reason, "regression")
    return Guess("regression", reason, "classification")
