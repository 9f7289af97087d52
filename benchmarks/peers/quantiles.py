"""Peers for quantiles. Each returns a column for each level."""

from typing import Any

import numpy as np
import pandas as pd
from predictors import _with_categories


def lightgbm(train: pd.DataFrame, test: pd.DataFrame, levels: list[float], seed: int) -> Any:
    """Fit one model a level. An exposure is one of its features, since it has no offset."""
    import lightgbm

    known, fresh = _with_categories(train, test)
    models = (
        lightgbm.LGBMRegressor(
            objective="quantile", alpha=level, random_state=seed, verbose=-1, n_jobs=0
        )
        for level in levels
    )
    return np.column_stack([model.fit(known, train["target"]).predict(fresh) for model in models])


def constant(train: pd.DataFrame, test: pd.DataFrame, levels: list[float], **_: Any) -> Any:
    return np.tile(train["target"].quantile(levels), (len(test), 1))
