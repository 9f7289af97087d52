"""Upper bounds on regret (Def. 6.1) against cell-by-cell rules and against the optimal policy."""

from dataclasses import dataclass

import numpy as np
import torch
from sklearn.cluster import MiniBatchKMeans
from torch import Tensor

from lowfold.arrays import Floats, Integers, spread_rows, squared_distances
from lowfold.learners.sizing import Scaling
from lowfold.policy.scores import Nuisances, Scores, ValueEstimator

MOST_NEIGHBOURHOOD = 4000
"""Rows of one action and fold that are searched for neighbours."""
ROUGHER = 2.0
"""The reward model's errors are assumed to vary at most this much faster than what is measured."""
ROUGHEST = 0.3
"""Beyond this share of the variance between neighbours, the rows do not resolve the rewards."""

ASSUMES = (
    "Nothing unrecorded affects both the action and the reward, and the reward model's errors "
    "change between neighbouring rows at most twice as fast as the features and the fitted rewards "
    "do, so no narrow spike of reward lies unseen between rows."
)


@dataclass(frozen=True)
class LocalRegret:
    """The most to be gained by overriding the policy with one action in each cell of rows."""

    upper: float
    """The bound."""
    n_cells: int
    """How many cells the rows were cut into, by their features alone."""


@dataclass(frozen=True)
class OptimalRegret:
    """The most to be gained by the best possible policy on these features."""

    upper: float | None
    """The bound, or null where the data cannot support one."""
    assumes: str
    """What the bound rests on, or why there is none."""


def find_cells(points: Tensor, scaling: Scaling) -> Integers:
    """Cut the rows by k-means into as many cells as Theorem 4.1's rate can afford."""
    count = max(round(len(points) ** min(1 - scaling.regression_rate, 0.5) / 2), 2)
    some = points[spread_rows(len(points), 5000)].unique(dim=0).numpy()
    means = MiniBatchKMeans(min(count, len(some), 100), n_init=1, random_state=0).fit(some)
    return np.unique(means.predict(points.numpy()), return_inverse=True)[1]


def local_regret(
    estimator: ValueEstimator, rule: Scores, chosen: Integers, cells: Integers
) -> LocalRegret:
    """Return the largest of the upper bounds of all cell-by-cell rules.

    The best of those rules is fixed before any reward is seen, and its own bound is among them, so
    the largest holds with no correction for their number.
    """
    nuisances, n_cells = estimator.nuisances, int(cells.max()) + 1
    gains, variances, allowance = [np.zeros(n_cells)], [np.zeros(n_cells)], 0.0
    for action, supported in enumerate(nuisances.supported.T):
        advantage = nuisances.of(np.where(supported, action, chosen)) - rule
        values = nuisances.values(advantage) / len(nuisances)
        by_noise = np.square(advantage.weights / len(nuisances)) * nuisances.noise
        by_cell = np.maximum(
            np.bincount(cells, np.square(values - values.mean())), np.bincount(cells, by_noise)
        )
        gains.append(np.bincount(cells, values).astype(np.float64))
        # Rows of one group err together, which only the whole mean's error shows.
        variances.append(
            by_cell * max(estimator.error(advantage) ** 2 / (by_cell.sum() + 1e-300), 1.0)
        )
        allowance = max(allowance, estimator.allowance(advantage))
    # A root is under each of its tangents, which lets every cell be settled on its own.
    largest = np.sqrt(np.max(variances, axis=0).sum()) + 1e-150
    errors, critical = (
        largest * np.geomspace(0.05, 1, 25)[:, None, None],
        estimator.critical_value(),
    )
    bounds = (gains + critical * np.array(variances) / (2 * errors)).max(1).sum(1)
    return LocalRegret(float((bounds + critical * errors.ravel() / 2).min()) + allowance, n_cells)


def optimal_regret(
    estimator: ValueEstimator, rule: Scores, points: Tensor, between: float = 0.0
) -> OptimalRegret:
    """Bound the gain of the reward model's own best action, and add the most that it can miss.

    Two neighbours' residuals share the model's error but not their noise, so their mean product
    measures its squared error. `between` is what doses between the intervals' middles could add.
    """
    nuisances = estimator.nuisances
    if (nuisances.supported & ~nuisances.recorded).any(1).mean() > 0.01:
        return OptimalRegret(None, "There is no bound, because some kinds of row have no rewards.")
    products, roughness = _neighbour_products(nuisances, points)
    if roughness > ROUGHEST:
        return OptimalRegret(
            None,
            "There is no bound, because rows with the same action lie too far apart to show what "
            "the reward model misses between them. More rows or fewer features would give one.",
        )
    # Most pairs count once for each of their rows, which doubles the variance.
    margin = estimator.critical_value(2) * products.std() * (2 / len(products)) ** 0.5
    squared_error = (max(products.mean(), 0) + margin) / (1 - ROUGHER * roughness)
    expected = np.where(nuisances.supported, nuisances.expected, -np.inf)
    greedy = expected.argmax(1)
    missed = _most_missed(nuisances, expected, greedy, squared_error)
    upper = max(estimator.upper(nuisances.of(greedy) - rule, 2) + missed + between, 0.0)
    limited = " The optimum is the best among the actions that the log supports for each row."
    return OptimalRegret(upper, ASSUMES + limited * (not nuisances.supported.all()))


def _neighbour_products(nuisances: Nuisances, points: Tensor) -> tuple[Floats, float]:
    """Pair rows of one action and fold. Return their residuals' products, and how far they are."""
    contrasts = torch.from_numpy(nuisances.expected - nuisances.expected.mean(1, keepdims=True))
    residuals = torch.from_numpy(nuisances.residuals)
    keys = nuisances.folds * nuisances.expected.shape[1] + nuisances.actions
    usable = (nuisances.inverse_observed > 0) & nuisances.supported.max(0)[nuisances.actions]
    products, gaps = [], []
    for key in np.unique(keys[usable]):
        rows = torch.from_numpy(np.flatnonzero(usable & (keys == key)))
        rows = rows[spread_rows(len(rows), MOST_NEIGHBOURHOOD)]
        if len(rows) < 3:
            continue
        distances = squared_distances(points[rows], points[rows]).fill_diagonal_(torch.inf)
        near, which = distances.topk(round(len(rows) ** 0.25), largest=False)
        products.append(residuals[rows] * residuals[rows[which]].mean(1))
        change = (contrasts[rows, None] - contrasts[rows[which]]).square().sum(2)
        gaps.append(torch.stack([near.mean(1).double(), change.mean(1)], dim=1))
    if not products:
        return np.empty(0), 1.0
    floor = 1e-6 * nuisances.noise.mean()
    apart = 2 * torch.stack([points.double().var(0).sum(), contrasts.var(0).sum() + floor])
    return torch.cat(products).numpy(), float((torch.cat(gaps).mean(0) / apart).nan_to_num().max())


def _most_missed(nuisances: Nuisances, expected: Floats, greedy: Integers, budget: float) -> float:
    """Return the largest regret of `greedy` that errors of this mean square could hide.

    Making another action better by u costs u²/c of the budget, c being the sum of the two actions'
    inverse propensities. Each price on the budget gives a bound, and the least is returned.
    """
    some = spread_rows(len(greedy), 20_000).numpy()
    rows, greedy = np.arange(len(some)), greedy[some]
    present = (nuisances.inverse_observed > 0).mean()
    inverse = 1 / np.maximum(nuisances.propensities[some] * present, 1e-12)
    costs = inverse + inverse[rows, greedy, None]
    costs[rows, greedy] = 0
    gaps = expected[some] - expected[some].max(1, keepdims=True)
    prices = np.geomspace(0.1, 300, 40) / (budget**0.5 + 1e-150)
    return float(min(p * budget + (costs / (4 * p) + gaps).max(1).mean() for p in prices))
