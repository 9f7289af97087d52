"""Peers for distributions, and the outside detector.

A peer returns `n_rows` rows with the columns of `train`, and the CPU seconds of its fit alone.
"""

import json
import time
from typing import Any

import numpy as np
import pandas as pd
from joblib import parallel_config
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import StratifiedKFold, cross_val_predict


def argn(train: pd.DataFrame, test: pd.DataFrame, n_rows: int, seed: int) -> Any:
    from mostlyai.engine import TabularARGN

    model, began = TabularARGN(max_training_time=10, random_state=seed), time.process_time()
    with parallel_config(backend="sequential"):
        model.fit(train)
        seconds = time.process_time() - began
        return _answer(model.sample(n_rows), train, seconds)


def arf(train: pd.DataFrame, test: pd.DataFrame, n_rows: int, seed: int) -> Any:
    from arfpy.arf import arf as adversarial_forest

    np.in1d = np.isin  # arfpy calls it by a name that NumPy has dropped.
    np.random.seed(seed)
    filled, began = _filled(train)[0], time.process_time()
    model = adversarial_forest(filled, verbose=False)
    model.forde()
    seconds = time.process_time() - began
    # It reads these by position as well as by name, which pandas no longer allows.
    model.factor_cols = pd.concat([model.factor_cols, model.factor_cols.reset_index(drop=True)])
    return _answer(model.forge(n_rows), train, seconds)


def mixture(train: pd.DataFrame, test: pd.DataFrame, n_rows: int, seed: int) -> Any:
    """Fit full covariances to standardised numbers and one-hot categories, choosing by BIC."""
    (filled, texts), began = _filled(train), time.process_time()
    flat = pd.get_dummies(filled, columns=texts, prefix_sep="=", dtype=float)
    scale = flat.std().replace(0, 1)
    cells = ((flat - flat.mean()) / scale).to_numpy()
    fits = [GaussianMixture(2**i, reg_covar=1e-4, random_state=seed).fit(cells) for i in range(6)]
    best, seconds = min(fits, key=lambda fit: fit.bic(cells)), time.process_time() - began
    rows = pd.DataFrame(best.sample(n_rows)[0], columns=flat.columns) * scale + flat.mean()
    for name in texts:
        flags = rows[[column for column in rows if column.startswith(f"{name}=")]]
        rows[name] = flags.idxmax(axis=1).str.removeprefix(f"{name}=")
    return _answer(rows.sample(frac=1, random_state=seed), train, seconds)


def detector(generated: pd.DataFrame, fresh: pd.DataFrame) -> float:
    """Return the AUC of 200 LightGBM trees that tell the two apart, over five folds."""
    from lightgbm import LGBMClassifier

    both = pd.concat([generated, fresh], ignore_index=True)
    both = both.astype({name: "category" if name in _texts(fresh) else float for name in both})
    marks = np.arange(len(both)) >= len(generated)
    trees, folds = LGBMClassifier(n_estimators=200, verbose=-1), StratifiedKFold(5)
    scores = cross_val_predict(trees, both, marks, cv=folds, method="predict_proba")
    return float(roc_auc_score(marks, scores[:, 1]))


def _texts(table: pd.DataFrame) -> list[str]:
    return [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]


def _filled(train: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Fill the empty cells, for a peer that takes none."""
    texts = _texts(train)
    filled = train.fillna(train.median(numeric_only=True)).fillna(dict.fromkeys(texts, ""))
    return filled.astype(dict.fromkeys(texts, object)), texts


def _answer(rows: pd.DataFrame, train: pd.DataFrame, seconds: float) -> Any:
    """Give every peer the easy part: values stay in range, and keep their decimal places."""
    rows = rows[train.columns].astype(object)
    rows = rows.where(rows.notna(), None).replace({"": None})
    for name, cells in train.select_dtypes("number").items():
        values, known = rows[name].astype(float).clip(cells.min(), cells.max()), cells.dropna()
        places = next((n for n in range(7) if (known.round(n) == known).all()), None)
        rows[name] = values if places is None else values.round(places)
    return {"rows": json.loads(rows.to_json(orient="values")), "fit_seconds": seconds}
