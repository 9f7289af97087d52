"""scikit-dimension's manifolds and estimators."""

from typing import Any

import pandas as pd
import skdim


def manifolds(*_: pd.DataFrame, n_rows: int, seed: int) -> Any:
    """Return the name, dimension and rows of each benchmark manifold."""
    suite = skdim.datasets.BenchmarkManifolds(random_state=seed)
    return [
        {"name": name, "dim": int(suite.truth.iloc[:, 0][name]), "rows": rows.tolist()}
        for name, rows in suite.generate(n=n_rows).items()
    ]


def twonn(train: pd.DataFrame, _: pd.DataFrame) -> Any:
    return skdim.id.TwoNN().fit(train.to_numpy()).dimension_


def mle(train: pd.DataFrame, _: pd.DataFrame) -> Any:
    return skdim.id.MLE().fit(train.to_numpy()).dimension_


def danco(train: pd.DataFrame, _: pd.DataFrame) -> Any:
    return skdim.id.DANCo(random_state=0).fit(train.to_numpy()).dimension_
