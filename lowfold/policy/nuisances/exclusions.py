"""Thresholds of one feature past which an action was almost never given: rules of eligibility.

A smooth model of the propensities blurs such a border, and leaves the rows beyond it a chance.
"""

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Floats, Integers, spread_rows
from lowfold.graph.value import Value
from lowfold.storage import stored

SURPRISE = 10.0
"""Rows with the action that must be missing beyond a border, besides the log of the borders tried.
Fewer find smaller regions, and shut the thin tail of a smooth propensity more often."""
STRAYS = 2.0
"""Beyond a border, the action may still go to this many times its floor of the rows."""
SHARP = 10.0
"""Just inside, it goes to at least so many times its floor. Less takes a fading for a border."""
MOST_BORDERS = 4
"""Of one action."""
MOST_COLUMNS, MOST_ROWS = 100, 10_000
"""The search reads only so many. More place a border more finely, and cost more."""


@stored("exclusions")
class Exclusions:
    inputs: tuple[int, ...]
    signs: Tensor
    limits: Tensor
    """(borders,): a row is beyond one where its input, times the sign, is over the limit."""
    actions: Tensor
    """(borders, actions): one for the action that is shut there."""

    def __call__(self, rows: Tensor) -> Tensor:
        """Mark the actions that are open. Shapes: (rows, encoded inputs) -> (rows, actions)."""
        beyond = rows[:, list(self.inputs)] * self.signs > self.limits
        return beyond.to(self.actions) @ self.actions < 0.5

    def onnx(self, rows: Value) -> Value:
        beyond = rows.take(list(self.inputs)) * self.signs > self.limits
        return beyond.cast(np.float64) @ self.actions < 0.5


def find_exclusions(
    rows: Tensor, given: Integers, floors: Floats, rows_a_draw: float
) -> Exclusions | None:
    """Search each action with a floor above zero. `rows_a_draw` rows got their action together."""
    some = spread_rows(len(rows), MOST_ROWS).numpy()
    bar = SURPRISE + np.log(2 * rows.shape[1] * len(floors))
    bar *= max(rows_a_draw * len(some) / len(rows), 1)
    rows, marks = rows[some], given[some] == np.arange(len(floors))[:, None]
    shifts = torch.from_numpy(marks).float() @ (rows - rows.mean(0)) / (rows.std(0) + 1e-6)
    columns = shifts.abs().amax(0).argsort(descending=True)[:MOST_COLUMNS]
    sides = torch.cat([rows[:, columns], -rows[:, columns]], dim=1).T.numpy()
    order = np.argsort(-sides, axis=1)
    ordered, borders = np.take_along_axis(sides, order, axis=1), []
    for action in np.flatnonzero(floors):
        left = np.ones(len(rows), dtype=np.bool_)
        for _ in range(MOST_BORDERS):
            took = marks[action] & left
            # A region may pass a stray only to reach enough further rows without the action.
            worth = (left - took / (STRAYS * floors[action]))[order].cumsum(1)[:, :-1]
            worth[ordered[:, 1:] == ordered[:, :-1]] = 0
            side, last = np.unravel_index(worth.argmax(), worth.shape)
            beyond, inside = (part[left[part]] for part in np.split(order[side], [last + 1]))
            if worth[side, last] < bar or not len(inside):
                break
            values = sides[side, inside]
            rate = took[inside[values >= values[: len(beyond)][-1]]].mean()
            if rate * worth[side, last] < bar or rate < SHARP * floors[action]:
                break
            borders.append((side, ordered[side, last : last + 2].mean(), action))
            left[beyond] = False
    if not borders:
        return None
    found, limits, actions = map(np.array, zip(*borders, strict=True))
    parts = np.where(found < len(columns), 1, -1), limits, np.eye(len(floors))[actions]
    inputs = tuple(columns[found % len(columns)].tolist())
    return Exclusions(inputs, *(torch.tensor(part).float() for part in parts))
