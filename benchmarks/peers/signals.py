"""MiniRocket with its defaults. It returns its predictions for `test`, and then its CPU seconds."""

import time
from typing import Any

import numpy as np
import pandas as pd
from aeon.classification.convolution_based import MiniRocketClassifier
from aeon.regression.convolution_based import MiniRocketRegressor


def minirocket(train: pd.DataFrame, test: pd.DataFrame, task: str, seed: int, **_: Any) -> Any:
    kind = MiniRocketRegressor if task == "regression" else MiniRocketClassifier
    known, fresh, target = _traces(train), _traces(test), np.array(train["target"].tolist())
    # A first run compiles it.
    kind(random_state=seed).fit(known[:40], target[:40]).predict(fresh[:4])
    began = time.process_time()
    predicted = kind(random_state=seed).fit(known, target).predict(fresh)
    return np.array([*predicted.tolist(), time.process_time() - began], dtype=object)


def _traces(table: pd.DataFrame) -> Any:
    """It takes no empty cell, so gaps are bridged and padding holds the last value."""
    cells = table.drop(columns="target")
    n_channels = len({name.rpartition("_")[0] for name in cells})
    lines = pd.DataFrame(cells.to_numpy(np.float64).reshape(len(cells) * n_channels, -1))
    filled = lines.interpolate(axis=1, limit_direction="both").to_numpy()
    return np.ascontiguousarray(filled).reshape(len(cells), n_channels, -1)
