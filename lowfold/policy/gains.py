"""Where a policy's gain comes from, and how easily confounding could explain it away."""

from dataclasses import dataclass

import numpy as np

from lowfold.arrays import Floats
from lowfold.policy.scores import Nuisances, Scores, ValueEstimator

QINI_STEPS = 20


@dataclass(frozen=True)
class QiniPoint:
    """The gain over giving every row the baseline, when only the most promising rows leave it."""

    share: float
    """The share of rows given their best other action, from the most promising down."""
    gain: float
    """The gain for each row of the whole table. Above zero is better, whatever the `direction`."""
    lower: float | None
    """Its interval's lower end."""
    upper: float | None
    """Its upper end."""


@dataclass(frozen=True)
class Confounding:
    """How much an unrecorded cause would have to multiply the odds of a row's logged action to
    erase the gain. At 1, there is no gain to erase. It is a worst case, so at least this much."""

    against_logging: float
    """To erase the gain over the logging policy."""
    against_best_action: float | None
    """To erase the gain over the best fixed action, if any has a value."""


def qini(estimator: ValueEstimator, baseline: int) -> list[QiniPoint]:
    nuisances = estimator.nuisances
    others = np.where(nuisances.supported, nuisances.expected, -np.inf)
    others[:, baseline] = -np.inf
    promise = others.max(1) - nuisances.expected[:, baseline]
    best = np.where(np.isfinite(promise), others.argmax(1), baseline)
    # Ties fall in a random order, since a log may be sorted by its reward.
    ranks = np.lexsort([np.random.default_rng(0).permutation(len(best)), -promise]).argsort()
    points, nobody = [], nuisances.of(baseline)
    for step in range(QINI_STEPS + 1):
        chosen = np.where(ranks < len(best) * step / QINI_STEPS, best, baseline)
        gain = estimator.interval(nuisances.of(chosen) - nobody)
        points.append(QiniPoint(step / QINI_STEPS, gain.estimate, gain.lower, gain.upper))
    return points


def confounding(estimator: ValueEstimator, rule: Scores, best_action: int | None) -> Confounding:
    nuisances, against_best = estimator.nuisances, None
    if best_action is not None:
        lead = rule - nuisances.of(best_action)
        against_best = _odds_to_erase(nuisances, lead.weights, estimator.mean(lead))
    # The logging policy's own value is seen whatever the confounding.
    gain = estimator.mean(rule - nuisances.of_logging())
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
