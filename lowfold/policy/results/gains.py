"""Where a policy's gain comes from, and how easily confounding could explain it away."""

from dataclasses import dataclass

import numpy as np

from lowfold.arrays import Floats
from lowfold.policy.results.valuation import Valuation
from lowfold.policy.scores import Nuisances, Scores

QINI_STEPS = 20


@dataclass(frozen=True)
class QiniPoint:
    """The gain over giving every row `qini_baseline`, when only some rows leave it."""

    share: float
    """The share of rows moved: first those that the policy moves, to its actions, and after them
    the rest, to their best other action. Within each, the most promising come first."""
    gain: float
    """The gain for each row of the whole table. Above zero is better, whatever the `direction`."""
    lower: float | None
    """Its interval's lower end."""
    upper: float | None
    """Its upper end."""
    is_policy: bool = False
    """Whether this point is the policy itself."""


@dataclass(frozen=True)
class Confounding:
    """How much an unrecorded cause would have to multiply the odds of a row's logged action to
    erase the gain. At 1, there is no gain to erase. It is a worst case, so at least this much."""

    against_logging: float
    """To erase the gain over the logging policy."""
    against_best_action: float | None
    """To erase the gain over the best fixed action, if any has a value."""


def qini(
    valuation: Valuation, rule: Scores, promise: Floats, baseline: int, share: float, beyond: bool
) -> list[QiniPoint] | None:
    """`promise` is each held-out row's expected utilities, and the rule moves `share` of the log.

    The curve goes on past the rule only if `beyond`. Returns None if it then moves no row.
    """
    nuisances, rows = valuation.held_out.nuisances, np.arange(len(promise))
    others = np.where(nuisances.supported, promise, -np.inf)
    others[:, baseline] = -np.inf
    moved = rule.chosen != baseline
    if not (beyond or moved.any()):
        return None
    other = np.where(np.isfinite(others.max(1)), others.argmax(1), baseline)
    targets = np.where(moved, rule.chosen, other)
    direct = np.where(moved, rule.direct, nuisances.expected[rows, targets])
    gains = np.where(targets != baseline, promise[rows, targets] - promise[:, baseline], -np.inf)
    # Ties fall in a random order, since a log may be sorted by its reward.
    ranks = np.lexsort([np.random.default_rng(0).permutation(rows), -gains, ~moved]).argsort()
    steps = np.linspace(0, 1 if beyond else share, QINI_STEPS + 1)
    apart = (np.abs(steps - share) > steps[1] / 2) | ((steps != share) & np.isin(steps, [0, 1]))
    points = []
    for step in sorted([*steps[apart].tolist(), share]):
        # The rule moves a slightly different share of the held-out rows than of the log.
        count = np.interp(step, [0, share, 1], [0, moved.sum(), len(rows)])
        leaves = moved if step == share else ranks < count
        chosen = np.where(leaves, targets, baseline)
        scores = nuisances.of(chosen, np.where(leaves, direct, nuisances.expected[:, baseline]))
        gain = valuation.interval(scores, valuation.always(baseline))
        points.append(QiniPoint(step, gain.estimate, gain.lower, gain.upper, step == share))
    return points


def confounding(valuation: Valuation, rule: Scores, best_action: int | None) -> Confounding:
    nuisances, against_best = valuation.held_out.nuisances, None
    if best_action is not None:
        lead = valuation.interval(rule, valuation.always(best_action)).estimate
        against_best = _odds_to_erase(nuisances, (rule - nuisances.of(best_action)).weights, lead)
    # The logging policy's own value is seen whatever the confounding.
    gain = valuation.interval(rule, valuation.logging).estimate
    return Confounding(_odds_to_erase(nuisances, rule.weights, gain), against_best)


def _odds_to_erase(nuisances: Nuisances, weights: Floats, gain: float) -> float:
    """Solve for Λ in Tan's marginal sensitivity model.

    A weight 1/e may become 1 + (1/e − 1)Λ or 1 + (1/e − 1)/Λ. At worst it rises on the residuals
    that count against the gain, and falls on the others.
    """
    movable = weights * nuisances.residuals * np.maximum(1 - 1 / nuisances.inverse_propensity, 0)
    # Residuals average zero, so the two sides differ only by chance. The larger is the safer.
    side = max(np.maximum(movable, 0).mean(), np.maximum(-movable, 0).mean(), 1e-9 * abs(gain))
    return float(np.exp(np.arcsinh(gain / (2 * side)))) if gain > 0 else 1.0
