"""Peers for policies. Each returns an action for every row of `test`. Doses are cut into bins."""

from typing import Any

import numpy as np
import pandas as pd

DOSE_BINS = 10


def forest(train: pd.DataFrame, test: pd.DataFrame, dose: bool, seed: int) -> Any:
    from econml.policy import DRPolicyForest
    from lightgbm import LGBMClassifier, LGBMRegressor

    known, fresh, given, actions = _prepared(train, test, dose)
    quiet = {"random_state": seed, "verbose": -1, "n_jobs": 0}
    model = DRPolicyForest(
        model_regression=LGBMRegressor(**quiet),
        model_propensity=LGBMClassifier(**quiet),
        random_state=seed,
        n_jobs=1,
    )
    return actions[model.fit(train["reward"].to_numpy(), given, X=known).predict(fresh)]


def lightgbm(train: pd.DataFrame, test: pd.DataFrame, dose: bool, seed: int) -> Any:
    from lightgbm import LGBMRegressor

    known, fresh, given, actions = _prepared(train, test, dose)
    rewards, expected = train["reward"].to_numpy(), []
    for action in range(len(actions)):
        model = LGBMRegressor(random_state=seed, verbose=-1, n_jobs=0)
        expected.append(model.fit(known[given == action], rewards[given == action]).predict(fresh))
    return actions[np.argmax(expected, axis=0)]


def causal_forest(train: pd.DataFrame, test: pd.DataFrame, seed: int) -> Any:
    """Return each action's effect against the first. Shapes: (rows, actions - 1)."""
    from econml.dml import CausalForestDML
    from lightgbm import LGBMClassifier, LGBMRegressor

    known, fresh, given, _ = _prepared(train, test, dose=False)
    quiet = {"random_state": seed, "verbose": -1, "n_jobs": 0}
    model = CausalForestDML(
        model_y=LGBMRegressor(**quiet),
        model_t=LGBMClassifier(**quiet),
        discrete_treatment=True,
        random_state=seed,
        n_jobs=1,
    )
    return model.fit(train["reward"].to_numpy(), given, X=known).const_marginal_effect(fresh)


def _prepared(train: pd.DataFrame, test: pd.DataFrame, dose: bool) -> tuple[Any, Any, Any, Any]:
    both = pd.get_dummies(pd.concat([train[test.columns], test])).to_numpy(np.float64)
    actions, given = np.unique(train["action"], return_inverse=True)
    if dose:
        given, edges = pd.cut(train["action"].to_numpy(), DOSE_BINS, labels=False, retbins=True)
        actions = (edges[:-1] + edges[1:]) / 2
    return both[: len(train)], both[len(train) :], given, actions
