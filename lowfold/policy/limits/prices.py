"""The best rule within the limits: each row's best action, after a price on each action."""

from dataclasses import dataclass, replace

import numpy as np

from lowfold.arrays import Flags, Floats, Integers
from lowfold.errors import InvalidInput, listed
from lowfold.policy.limits.constraints import Limits
from lowfold.policy.limits.programme import Programme, solve, whole

REMEDY = 'Raise a limit, or set `unsupported` to "extrapolate".'
MOST_EXCESS = 1e-3
"""Caps that add up to one can be met only by splitting rows with equal features. This share of the
rows may then go over, rather than the job fail."""


@dataclass(frozen=True)
class Pricing:
    """What meets the limits, and what they cost."""

    offsets: Floats
    """(actions,): with these added, no row is tied and every limit holds."""
    prices: Floats
    """(actions,): the dual prices of what a row with the action uses."""
    allowed: float
    """The price of all that the limits allow, for each row. No rule within them pays more."""
    unused: float = 0.0
    """The share of rows that would move if rows with equal features could be split."""

    def times(self, factor: float) -> "Pricing":
        offsets, prices = factor * self.offsets, factor * self.prices
        return Pricing(offsets, prices, factor * self.allowed, self.unused)


def price_actions(logits: Floats, hashes: Integers, limits: Limits, dither: float) -> Pricing:
    """Rows with equal `hashes` have equal logits. No offset is over `dither` from its price."""
    usage, room = limits.constraints(len(logits))
    if not len(room):
        return Pricing(np.zeros(usage.shape[1]), np.zeros(usage.shape[1]), 0.0)
    _, first, counts = np.unique(hashes, return_index=True, return_counts=True)
    limits.require_affordable(
        least_cost(np.isfinite(logits), limits), "that keeps to what the log supports for each row"
    )
    exact = Programme(logits[first], counts.astype(np.float64), usage, room)
    ideal = solution = solve(exact)
    retreat, step = np.zeros(len(room)), 1.0
    if limits.most.sum() < 1 + MOST_EXCESS and counts.max() > 1:
        exact = replace(exact, room=room + (usage.sum(1) == 1) * MOST_EXCESS * len(logits))
    while ideal and solution:
        prices = solution.prices @ usage
        if (chosen := whole(exact, solution)) is not None:
            offsets = _untied(exact.worth - prices, chosen, dither) - prices
            if ((exact.worth + offsets).argmax(1) == chosen).all():
                shares = np.bincount(chosen, counts, len(prices))
                unused = np.abs(counts @ ideal.fractions - shares).sum() / 2 / len(logits)
                allowed = float(solution.prices @ room) / len(logits)
                return Pricing(offsets, prices, allowed, unused)
        # A block of equal rows fits nowhere. Tighter limits move the border off it.
        retreat, step = retreat + step * (solution.prices > 0), 2 * step
        solution = solve(replace(exact, room=np.maximum(room - retreat, 0)))
        if step > 4 * len(logits):
            break
    raise InvalidInput(
        "bad_max_share",
        f"No rule keeps to the `max_share` of {limits.capped}"
        f"{' and to `budget`' * (limits.budget is not None)}: rows with equal features get the "
        f"same action, and up to {counts.max() / len(logits):.1%} of the rows are equal. Raise a "
        "limit, or add a feature that tells rows apart.",
    )


def rough_prices(utilities: Floats, limits: Limits) -> Floats:
    """Return each action's price where rows may be split, and none if the limits cannot hold."""
    usage, room = limits.constraints(len(utilities))
    shuffled = np.random.default_rng(0).permutation(utilities)
    programme = Programme(shuffled, np.ones(len(utilities)), usage, room)
    solution = solve(programme) if len(room) else None
    return solution.prices @ usage if solution else np.zeros(usage.shape[1])


def least_cost(allowed: Flags, limits: Limits) -> float:
    """Return the least average cost within the caps, where each row may have only some actions."""
    packed = np.ascontiguousarray(np.packbits(allowed, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    order = np.random.default_rng(0).permutation(len(first))
    worth, counts = np.where(allowed[first[order]], -limits.costs, -np.inf), counts[order]
    usage, room = replace(limits, budget=None).constraints(len(allowed))
    if not len(room):
        return float(-counts @ worth.max(1) / len(allowed))
    if solution := solve(Programme(worth, counts.astype(np.float64), usage, room)):
        return float(counts @ solution.fractions @ limits.costs / len(allowed))
    raise _no_room(allowed, limits)


def _no_room(allowed: Flags, limits: Limits) -> InvalidInput:
    forced = allowed[allowed.sum(1) == 1].sum(0) / len(allowed)
    if (over := forced > limits.caps).any():
        action = int(over.argmax())
        cause = (
            f"`max_share` of {listed([limits.labels[action]])} is {limits.caps[action]:g}, but on "
            f"{forced[action]:.1%} of the rows the log supports no other action"
        )
    else:
        cause = (
            f"`max_share` of {limits.capped} leaves too little room for the "
            f"{(~allowed[:, limits.caps >= 1].any(1)).mean():.1%} of the rows on which the log "
            "supports no other action"
        )
    return InvalidInput("bad_max_share", f"{cause}. {REMEDY}")


def _untied(priced: Floats, chosen: Integers, most: float) -> Floats:
    """Return small offsets under which every row strictly prefers its chosen action.

    The shortest paths from any one action, through the rows' least leads, are offsets under which
    no row prefers another. Each leaves some ties, and their mean leaves none.
    """
    leads = np.full((priced.shape[1],) * 2, most)
    for action in np.unique(chosen):
        rows = priced[chosen == action]
        leads[action] = np.minimum((rows[:, action, None] - rows).min(0), most)
    np.fill_diagonal(leads, 0)
    for through in range(len(leads)):
        leads = np.minimum(leads, leads[:, through, None] + leads[through])
    return np.asarray(leads.mean(0))
