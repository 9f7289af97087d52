"""The linear programme that gives rows the actions worth most, within limits on their totals."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import optimize, sparse

from lowfold.arrays import Floats, Integers

FEWEST_MOVES = 400
"""Moves in the first programme that is tried. Each further try has three times as many."""
THINNING = 4
TOLERANCE = 1e-7


@dataclass(frozen=True)
class Programme:
    worth: Floats
    """(rows, actions), and minus infinity where the row may not have the action."""
    counts: Floats
    """How many rows of the log each stands for."""
    usage: Floats
    """(limits, actions)."""
    room: Floats

    def thinned(self) -> Self:
        counts = self.counts[::THINNING]
        room = self.room * counts.sum() / self.counts.sum()
        return replace(self, worth=self.worth[::THINNING], counts=counts, room=room)


@dataclass(frozen=True)
class Solution:
    fractions: Floats
    """(rows, actions). No more rows are split than there are limits."""
    prices: Floats
    """(limits,): the dual prices, at which each row's own actions are its best."""


def solve(programme: Programme) -> Solution | None:
    """Return None if the limits cannot all hold. The rows must be in a random order.

    A quarter of the rows gives rough prices. At those, nearly every row's action is plain, so the
    solver sees only the closest calls, and more of them until no other move would pay.
    """
    rough = solve(programme.thinned()) if len(programme.worth) > FEWEST_MOVES else None
    start = rough.prices if rough else np.zeros(len(programme.room))
    moves = _Moves(programme, start)
    size = FEWEST_MOVES + 2 * round((len(programme.worth) * len(start)) ** 0.5)
    while size < len(moves.order):
        if (solution := moves.solve(size)) and moves.settled(solution, size):
            return solution
        size *= 3
    return moves.solve(size)


def whole(programme: Programme, solution: Solution) -> Integers | None:
    """Give each split row the best one of its actions that the limits allow, or return None."""
    chosen = solution.fractions.argmax(1)
    split = solution.fractions.max(1) < 1 - TOLERANCE
    settled = np.bincount(chosen, programme.counts * ~split, programme.worth.shape[1])
    if split.any():
        worth = np.where(solution.fractions[split] > 0, programme.worth[split], -np.inf)
        room = programme.room - programme.usage @ settled
        few = Programme(worth, programme.counts[split], programme.usage, room)
        if (rounded := _Moves(few, solution.prices).solve(worth.size, integral=True)) is None:
            return None
        chosen[split] = rounded.fractions.argmax(1)
    return np.asarray(chosen)


class _Moves:
    """Each row's best action at some prices, and the moves to its others, least costly first."""

    def __init__(self, programme: Programme, prices: Floats) -> None:
        self.programme, self.prices = programme, prices
        priced = programme.worth - prices @ programme.usage
        self.best = priced.argmax(1)
        self.losses = priced.max(1, keepdims=True) - priced
        self.losses[np.arange(len(priced)), self.best] = np.inf
        self.order = np.argsort(self.losses, axis=None)[: np.isfinite(self.losses).sum()]

    def solve(self, size: int, integral: bool = False) -> Solution | None:
        """Solve for the fraction that makes each of the first moves, and the room left over."""
        counts, usage, n_limits = self.programme.counts, self.programme.usage, len(self.prices)
        rows, actions = np.divmod(self.order[:size], usage.shape[1])
        losses = self.losses[rows, actions]
        # The solver's tolerance is absolute, and rows that gain alike differ very little.
        unit = float(losses.max(initial=0)) or 1.0
        changes = (usage[:, actions] - usage[:, self.best[rows]]) * counts[rows]
        movers, places = np.unique(rows, return_inverse=True)
        shape = (len(movers), len(rows) + n_limits)
        found = optimize.linprog(  # type: ignore[call-overload]  # Its stubs lack sparse arrays.
            np.r_[losses * counts[rows], self.prices] / unit,
            A_ub=sparse.coo_array((np.ones(len(rows)), (places, np.arange(len(rows)))), shape),
            b_ub=np.ones(len(movers)),
            A_eq=sparse.hstack([sparse.coo_array(changes), sparse.eye_array(n_limits)]),
            b_eq=self.programme.room - usage @ np.bincount(self.best, counts, usage.shape[1]),
            integrality=np.r_[np.full(len(rows), integral), np.zeros(n_limits)],
        )
        if not found.success:
            return None
        moved = np.where(found.x[: len(rows)] > TOLERANCE, found.x[: len(rows)], 0)
        fractions = np.zeros_like(self.losses)
        fractions[rows, actions] = moved
        stays = 1 - fractions.sum(1)
        fractions[np.arange(len(stays)), self.best] = np.where(stays > TOLERANCE, stays, 0)
        change = 0 if integral else unit * found.eqlin.marginals
        return Solution(fractions, np.maximum(self.prices - change, 0))

    def settled(self, solution: Solution, size: int) -> bool:
        """Say whether none of the moves that were left out would pay at the solution's prices."""
        priced = self.programme.worth - solution.prices @ self.programme.usage
        own = np.take_along_axis(priced, solution.fractions.argmax(1)[:, None], axis=1)
        return bool(((priced - own).ravel()[self.order[size:]] <= 0).all())
