"""Peers for regression and classification. Each returns its predictions for `test`."""

import time
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import savgol_filter
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

SEARCH_ROWS = 2000
"""The kernel peers choose their settings on this many rows, and are then fitted to all."""


def lightgbm(train: pd.DataFrame, test: pd.DataFrame, task: str, seed: int, **_: Any) -> Any:
    import lightgbm

    kind = lightgbm.LGBMRegressor if task == "regression" else lightgbm.LGBMClassifier
    known, fresh = _with_categories(train, test)
    return kind(random_state=seed, verbose=-1, n_jobs=0).fit(known, train["target"]).predict(fresh)


def lightgbm_amounts(
    train: pd.DataFrame, test: pd.DataFrame, objective: str, seed: int, **_: Any
) -> Any:
    """Learn the rate for one unit of any `exposure` column. The objective "log" fits logarithms."""
    import lightgbm

    exposure = train.get("exposure", 1.0) + np.zeros(len(train))
    rates, logged = train["target"] / exposure, objective == "log"
    known, fresh = _with_categories(
        *(rows.drop(columns="exposure", errors="ignore") for rows in (train, test))
    )
    model = lightgbm.LGBMRegressor(
        objective="l2" if logged else objective, random_state=seed, verbose=-1, n_jobs=0
    )
    predicted = model.fit(known, np.log(rates) if logged else rates, exposure).predict(fresh)
    return (np.exp(predicted) if logged else predicted) * np.asarray(test.get("exposure", 1.0))


def mean_rate(train: pd.DataFrame, test: pd.DataFrame, **_: Any) -> Any:
    """What `lightgbm_amounts` would give with no features."""
    known, fresh = (np.ones(len(rows)) * rows.get("exposure", 1.0) for rows in (train, test))
    return np.asarray(fresh) * train["target"].sum() / known.sum()


def realmlp(train: pd.DataFrame, test: pd.DataFrame, task: str, seed: int, **_: Any) -> Any:
    import pytabkit
    import torch

    kind = pytabkit.RealMLP_TD_Regressor if task == "regression" else pytabkit.RealMLP_TD_Classifier
    known, fresh = _with_categories(train, test)
    # Left to itself it would ignore OMP_NUM_THREADS, which every other model here obeys.
    model = kind(random_state=seed, device="cpu", n_threads=torch.get_num_threads())
    return model.fit(known, train["target"].to_numpy()).predict(fresh)


def linear(train: pd.DataFrame, test: pd.DataFrame, task: str, **_: Any) -> Any:
    model = RidgeCV(np.logspace(-8, 4, 25))
    if task == "classification":
        model = LogisticRegressionCV(Cs=6, cv=3, max_iter=300)
    fitted = make_pipeline(StandardScaler(), model).fit(_matrix(train), train["target"])
    return fitted.predict(_matrix(test))


def kernel(
    train: pd.DataFrame, test: pd.DataFrame, task: str, spectra: bool = False, **_: Any
) -> Any:
    return _searched_kernel(train, test, task, spectra)[0]


def one_kernel_fit(train: pd.DataFrame, test: pd.DataFrame, task: str, **_: Any) -> Any:
    """Return `kernel`'s predictions, and after them the seconds of its last fit alone."""
    return np.append(*_searched_kernel(train, test, task, spectra=False))


def _searched_kernel(
    train: pd.DataFrame, test: pd.DataFrame, task: str, spectra: bool
) -> tuple[Any, float]:
    """Search the scaling, the width and the penalty of RBF kernel ridge or an SVM."""
    target, mean = train["target"].to_numpy(), 0.0
    widths = np.logspace(-4, 1, 11) if spectra else np.logspace(-2, 1.5, 8)
    if task == "regression":
        mean = target.mean()
        target = target - mean
        model, grid = KernelRidge(kernel="rbf"), {"alpha": np.logspace(-10, 0, 6), "gamma": widths}
    else:
        model, grid = SVC(), {"C": [1, 10, 100], "gamma": [0.25, 0.5, 1, 2, 4]}
    scoring = "neg_mean_squared_error" if task == "regression" else "accuracy"
    searches = []
    for known, fresh in _scalings(_matrix(train), _matrix(test), spectra):
        search = GridSearchCV(model, grid, scoring=scoring, cv=KFold(3), refit=False)
        search.fit(known[:SEARCH_ROWS], target[:SEARCH_ROWS])
        searches.append((search.best_score_, search.best_params_, known, fresh))
    _, settings, known, fresh = max(searches, key=lambda search: search[0])
    began = time.perf_counter()
    model.set_params(**settings).fit(known, target)
    seconds, predicted = time.perf_counter() - began, model.predict(fresh)
    return predicted + mean if task == "regression" else predicted, seconds


def _scalings(known: Any, fresh: Any, spectra: bool) -> list[tuple[Any, Any]]:
    tables = [np.vstack([known, fresh])]
    if spectra:
        tables.append((tables[0] - tables[0].mean(1)[:, None]) / tables[0].std(1)[:, None])
        tables += [savgol_filter(t, 15, 2, deriv=order) for t in tables for order in (1, 2)]
    scaled = []
    for table in tables:
        spread = table[: len(known)].std(0)
        each = np.where(spread > 1e-9 * spread.max(), spread, np.inf) * np.sqrt(len(spread))
        centred = table - table[: len(known)].mean(0)
        scaled += [centred / each, centred / np.linalg.norm(spread)]
    return [(table[: len(known)], table[len(known) :]) for table in scaled]


def _matrix(table: pd.DataFrame) -> Any:
    return table.drop(columns="target", errors="ignore").to_numpy(np.float64)


def _with_categories(train: pd.DataFrame, test: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    both = pd.concat([train, test], ignore_index=True).drop(columns="target")
    texts = [name for name in both if not pd.api.types.is_numeric_dtype(both[name])]
    both = both.astype(dict.fromkeys(texts, "category"))
    return both[: len(train)], both[len(train) :]
