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


def twonn(tables: pd.DataFrame, _: pd.DataFrame) -> Any:
    return _each(tables, skdim.id.TwoNN)


def mle(tables: pd.DataFrame, _: pd.DataFrame) -> Any:
    return _each(tables, skdim.id.MLE)


def danco(tables: pd.DataFrame, _: pd.DataFrame) -> Any:
    return _each(tables, lambda: skdim.id.DANCo(random_state=0))


def _each(tables: pd.DataFrame, estimator: Any) -> Any:
    """Return the dimension of each table in a stack, whose first column numbers them."""
    parts = (rows.iloc[:, 1:].dropna(axis=1) for _, rows in tables.groupby("table"))
    return [estimator().fit(rows.to_numpy()).dimension_ for rows in parts]
