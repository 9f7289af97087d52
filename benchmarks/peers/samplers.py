"""Peers for distributions. Each returns `n_rows` rows with the columns of `train`."""

import json
from typing import Any

import numpy as np
import pandas as pd
from joblib import parallel_config
from sklearn.mixture import GaussianMixture


def ctgan(train: pd.DataFrame, test: pd.DataFrame, n_rows: int, seed: int) -> Any:
    from ctgan import CTGAN

    return _synthesised(CTGAN(), train, n_rows, seed)


def tvae(train: pd.DataFrame, test: pd.DataFrame, n_rows: int, seed: int) -> Any:
    from ctgan import TVAE

    return _synthesised(TVAE(), train, n_rows, seed)


def mixture(train: pd.DataFrame, test: pd.DataFrame, n_rows: int, seed: int) -> Any:
    """Fit full covariances to standardised numbers and one-hot categories, choosing by BIC."""
    filled, texts = _filled(train)
    flat = pd.get_dummies(filled, columns=texts, prefix_sep="=", dtype=float)
    scale = flat.std().replace(0, 1)
    cells = ((flat - flat.mean()) / scale).to_numpy()
    fits = [GaussianMixture(2**i, reg_covar=1e-4, random_state=seed).fit(cells) for i in range(6)]
    drawn = min(fits, key=lambda fit: fit.bic(cells)).sample(n_rows)[0]
    rows = pd.DataFrame(drawn, columns=flat.columns) * scale + flat.mean()
    for name in texts:
        flags = rows[[column for column in rows if column.startswith(f"{name}=")]]
        rows[name] = flags.idxmax(axis=1).str.removeprefix(f"{name}=")
    return _cells(rows.sample(frac=1, random_state=seed), train)


def _synthesised(model: Any, train: pd.DataFrame, n_rows: int, seed: int) -> Any:
    filled, texts = _filled(train)
    model.set_random_state(seed)
    with parallel_config(backend="sequential"):
        model.fit(filled, texts)
    return _cells(model.sample(n_rows), train)


def _filled(train: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """No peer takes an empty cell."""
    texts = [name for name in train if not pd.api.types.is_numeric_dtype(train[name])]
    filled = train.fillna(train.median(numeric_only=True)).fillna(dict.fromkeys(texts, ""))
    return filled.astype(dict.fromkeys(texts, object)), texts


def _cells(rows: pd.DataFrame, train: pd.DataFrame) -> Any:
    """Give every peer the easy part: whole numbers stay whole, and values stay in range."""
    rows = rows[train.columns].replace({"": None})
    for name, cells in train.select_dtypes("number").items():
        values = rows[name].astype(float).clip(cells.min(), cells.max())
        rows[name] = values.round() if (cells.dropna() % 1 == 0).all() else values
    return np.array(json.loads(rows.to_json(orient="values")), dtype=object)
