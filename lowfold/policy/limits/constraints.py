"""Caps on the actions' shares, and a budget for their average cost."""

from dataclasses import dataclass

import numpy as np

from lowfold.arrays import Flags, Floats, Integers
from lowfold.errors import InvalidInput, listed
from lowfold.spelling import Label

ROUNDING = 1e-9


@dataclass(frozen=True)
class Limits:
    labels: tuple[Label, ...]
    caps: Floats
    costs: Floats
    budget: float | None
    rare: tuple[int, ...] = ()
    """The actions with too few rewards to be given at all."""

    @property
    def most(self) -> Floats:
        """The greatest share of the rows that a rule can give each action."""
        return np.where(np.isin(np.arange(len(self.caps)), self.rare), 0.0, self.caps)

    @property
    def exist(self) -> bool:
        return self.budget is not None or bool((self.caps < 1).any())

    @property
    def capped(self) -> str:
        """The capped actions, in words."""
        return listed(label for label, cap in zip(self.labels, self.caps, strict=True) if cap < 1)

    def shares(self, chosen: Integers) -> Floats:
        """Return the share of the rows that gets each action."""
        return np.bincount(chosen, minlength=len(self.labels)) / len(chosen)

    def allow(self, shares: Floats) -> bool:
        """Say whether a rule may give the actions to these shares of the rows."""
        within_caps = bool((shares <= self.caps + ROUNDING).all())
        return within_caps and self.affords(float(shares @ self.costs))

    def affords(self, cost: float) -> bool:
        return self.budget is None or cost <= self.budget + ROUNDING * np.abs(self.costs).max()

    def require_feasible(self) -> None:
        """Refuse limits that no rule could meet, whatever the features."""
        rare = listed(self.labels[action] for action in self.rare)
        without = f", without the too rarely logged {rare}," * bool(rare)
        if self.most.sum() < 1 - ROUNDING:
            raise InvalidInput(
                "bad_max_share",
                f"`max_share` of {self.capped}{without} adds up to {self.most.sum():g}, so some "
                "rows could get no action. Raise a share, or take one away.",
            )
        order = np.argsort(self.costs, kind="stable")
        shares = np.diff(self.most[order].cumsum().clip(max=1), prepend=0)
        full = order[: np.flatnonzero(shares > ROUNDING)[-1]]
        cheaper = listed(self.labels[action] for action in full if action not in self.rare)
        self.require_affordable(
            float(shares @ self.costs[order]),
            (f"within the `max_share` of {cheaper}" if cheaper else "by `costs`") + without,
        )

    def require_affordable(self, least_cost: float, why: str) -> None:
        if not self.affords(least_cost):
            raise InvalidInput(
                "bad_budget",
                f"`budget` is {self.budget:.12g}, but the cheapest rule {why} costs "
                f"{least_cost:.12g} a row. Raise `budget` to that or more.",
            )

    def room(self, n_rows: int) -> Floats:
        """Return how many of the rows each action may have."""
        room = np.floor(self.most * n_rows + ROUNDING)
        # Caps that add up to one leave no slack, so rounding must not take room away.
        return room if room.sum() >= n_rows else np.ceil(self.most * n_rows - ROUNDING)

    def open(self, n_rows: int) -> Flags:
        """Mark the actions that at least one of the rows may have."""
        has_room = self.room(n_rows) > 0
        least = self.costs[has_room].min()
        return has_room & [self.affords(least + (cost - least) / n_rows) for cost in self.costs]

    def constraints(self, n_rows: int) -> tuple[Floats, Floats]:
        """Return what a row with each action uses of each limit, and what the rows may use in all.

        Shapes: (limits, actions), (limits,).
        """
        capped = self.caps < 1
        usage, room = np.eye(len(capped))[capped], self.room(n_rows)[capped]
        if self.budget is None or not (spread := np.ptp(self.costs)):
            return usage, room
        least = self.costs.min()
        spend = n_rows * min((self.budget - least) / spread, 1)
        return np.vstack([usage, (self.costs - least) / spread]), np.r_[room, spend]
