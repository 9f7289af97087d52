"""Each task at its default settings, against a baseline that shares no code with it.

Every error is measured here, on fresh rows whose truth is known, and none is read from a report.
Each margin lies between what other values of `SEED` give and what a fit gives with a third of the
rows or with no time to train.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, spatial
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from lowfold.synthetic.generator import Generator
from tests.tasks.jobs import records, run, served

SEED = 0
FRESH_ROWS = 3000


def drawn(problem, n_columns, n_rows, **options):
    """Return the generator, rows to learn from, and fresh ones."""
    generator = Generator(problem, n_columns, SEED, **options)
    return generator, generator.draw(n_rows, SEED).frame, generator.fresh(FRESH_ROWS)


def cells(frame):
    return frame.filter(regex=r"^x\d+$")


def predicted(outcome, frame, field):
    return [answer[field] for answer in records(served(outcome), cells(frame))]


def test_regression_beats_a_forest_and_matches_a_tuned_gaussian_kernel():
    generator, train, fresh = drawn("torus", 30, 600)
    values = predicted(run(train, task="regression", target="target"), fresh.frame, "value")

    grid = {"gamma": [0.01, 0.03, 0.1, 0.3], "alpha": [1e-3, 1e-2, 1e-1]}
    kernel, forest = (
        model.fit(cells(train), train.target).predict(cells(fresh.frame))
        for model in (
            GridSearchCV(KernelRidge(kernel="rbf"), grid, cv=3),
            ExtraTreesRegressor(50, random_state=0),
        )
    )

    def error(values):
        return np.sqrt(np.mean((values - generator.truth(fresh.latent)) ** 2))

    assert error(values) < 0.35 * error(forest)
    assert error(values) < 1.1 * error(kernel)


def test_classification_is_nearer_the_true_probabilities_than_tuned_neighbours():
    generator, train, fresh = drawn("two_class", 30, 800)
    outcome = run(train, task="classification", target="target")
    probabilities = [keyed["1"] for keyed in predicted(outcome, fresh.frame, "probabilities")]

    grid = {"n_neighbors": [3, 5, 9, 15, 25]}
    neighbours = GridSearchCV(KNeighborsClassifier(), grid, cv=3, scoring="neg_brier_score")
    baseline = neighbours.fit(cells(train), train.target).predict_proba(cells(fresh.frame))[:, 1]

    def excess_brier_score(probabilities):
        return np.mean((probabilities - generator.truth(fresh.latent)) ** 2)

    assert excess_brier_score(probabilities) < 0.76 * excess_brier_score(baseline)


def test_a_construction_keeps_to_epsilon_where_interpolation_cannot():
    _, train, fresh = drawn("torus", 30, 3000, noise=0.0)
    outcome = run(train, task="construction", target="target", epsilon=0.02)
    misses = abs(predicted(outcome, fresh.frame, "value") - fresh.frame.target)

    neighbours = KNeighborsRegressor(weights="distance").fit(cells(train), train.target)
    baseline = abs(neighbours.predict(cells(fresh.frame)) - fresh.frame.target)
    assert misses.max() <= 0.02 < np.median(baseline)


def test_generated_rows_are_nearer_fresh_ones_than_a_gaussians_are():
    generator, train, fresh = drawn("banana", 12, 500)
    outcome = run(train, task="distribution")
    rows = pd.concat(served(outcome).sample(1000, 0, {}))[train.columns]

    random = np.random.default_rng(0)
    gaussian = random.multivariate_normal(train.mean(), train.cov(), 1000)

    def wasserstein(rows):
        costs = spatial.distance.cdist(rows, fresh.frame[:1000])
        return costs[optimize.linear_sum_assignment(costs)].mean()

    def scatter(rows):
        """Return the spread about the banana's curve, which is one for real rows."""
        z = generator.embedding(4)[0] @ np.transpose(np.asarray(rows))
        misses = [(z[1] - 0.6 * z[0] ** 2) / 0.4, (z[2] - np.sin(2 * z[0])) / 0.3]
        return np.sqrt(np.mean(np.square(misses)))

    floor = wasserstein(fresh.frame[1000:2000])
    assert wasserstein(rows) - floor < 0.35 * (wasserstein(gaussian) - floor)
    assert 0.8 < scatter(rows) < 1.38 < scatter(gaussian)


def test_a_policy_has_less_regret_than_any_fixed_action_or_a_forest_for_each():
    generator, log, fresh = drawn("bandit", 20, 1200)
    roles = {"features": list(cells(log)), "action": "action", "reward": "reward"}
    outcome = run(log, task="policy", action_type="discrete", **roles)
    actions = np.array(predicted(outcome, fresh.frame, "action"))

    by_forests = [
        ExtraTreesRegressor(50, min_samples_leaf=3, random_state=0)
        .fit(cells(given), given.reward)
        .predict(cells(fresh.frame))
        for _, given in log.groupby("action")
    ]

    def regret(actions):
        rewards = generator.truth(fresh.latent)
        return np.mean(rewards.max(1) - rewards[np.arange(FRESH_ROWS), actions])

    assert regret(actions) < 0.14 * min(map(regret, range(4)))
    assert regret(actions) < regret(np.argmax(by_forests, axis=0))


@pytest.mark.parametrize("problem", ["circle", "torus", "sphere", "cube"])
def test_geometry_finds_the_dimension_of_a_noisy_curved_manifold(problem):
    generator, train, _ = drawn(problem, 60, 1500)
    rows = cells(train) + np.random.default_rng(SEED).normal(0, 0.02, (1500, 60))
    dim = run(rows, task="geometry").result.intrinsic_dim
    truth = generator.definition.intrinsic_dim
    assert dim.estimate == pytest.approx(truth, rel=0.12)
    assert truth / 2 < dim.lower <= truth <= dim.upper < 2 * truth
