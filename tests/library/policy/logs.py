"""A small log with a known truth, and the nuisances that given models would make of it."""

import numpy as np
import pandas as pd
from scipy.special import expit

from lowfold.policy.scores import Nuisances, residual_noise


def means(frame):
    """`ad` adds 2u − 0.2 to a reward that also rises with u, as does its propensity."""
    level = 2 * frame.u + frame.v
    return np.column_stack([level + 2 * frame.u - 0.2, level])


def offers(n_rows, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.uniform(-1, 1, (n_rows, 2)), columns=["u", "v"])
    probability = expit(1.5 * frame.u)
    shown = random.uniform(size=n_rows) < probability
    return frame.assign(
        offer=np.where(shown, "ad", "none"),
        p=np.where(shown, probability, 1 - probability),
        spend=np.where(shown, *means(frame).T) + random.normal(0, 0.5, n_rows),
    )


BEST_VALUE = 0.405
"""The mean of max(2u − 0.2, 0)."""


def nuisances(frame, expected=None, propensities=None):
    """By default both models are the true ones. Action 0 is `ad`."""
    n_rows, given = len(frame), (frame.offer == "none").to_numpy().astype(int)
    expected = means(frame) if expected is None else expected
    propensities = frame.p.to_numpy() if propensities is None else propensities
    as_logged = expected[np.arange(n_rows), given]
    residuals = frame.spend.to_numpy() - as_logged
    return Nuisances(
        actions=given,
        expected=expected,
        expected_as_logged=as_logged,
        residuals=residuals,
        noise=residual_noise(given, residuals, np.ones(n_rows, bool)),
        inverse_observed=np.ones(n_rows),
        recorded=np.ones((n_rows, 2), bool),
        propensities=np.where(
            given[:, None] == [0, 1], propensities[:, None], 1 - propensities[:, None]
        ),
        inverse_propensity=1 / propensities,
        clipped=np.zeros(n_rows, bool),
        supported=np.ones((n_rows, 2), bool),
        groups=np.arange(n_rows),
        folds=np.zeros(n_rows, int),
        confounded=np.zeros(n_rows),
    )
