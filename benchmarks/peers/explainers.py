"""shap's model-agnostic explainers, on a function of a Lowfold model's encoded rows."""

import sys
import time
from typing import Any

import numpy as np
import pandas as pd
import shap
import torch


def explain(
    train: pd.DataFrame, test: pd.DataFrame, source: str, model: str, method: str, n_background: int
) -> Any:
    """Return a row for each test row: its contributions, and then the seconds for one row."""
    sys.path.insert(0, source)
    import lowfold
    from lowfold.explanation.subjects import supervised_subject

    subject = supervised_subject(lowfold.load(model).served.model)
    known, asked = (subject.encoder.encode(t, torch.float64).matrix.numpy() for t in (train, test))

    @torch.no_grad()
    def function(rows: np.ndarray) -> np.ndarray:
        return torch.cat(
            [subject.function(some) for some in torch.tensor(rows).split(1024)]
        ).numpy()[:, 0]

    if method == "kernel":
        kernel = shap.KernelExplainer(
            function, shap.kmeans(known, n_background, round_values=False)
        )

        def values(rows: np.ndarray) -> np.ndarray:
            return kernel.shap_values(rows, l1_reg=False, silent=True)
    else:
        masker = shap.maskers.Independent(known, max_samples=n_background)
        permutation = shap.PermutationExplainer(function, masker, seed=0)

        def values(rows: np.ndarray) -> np.ndarray:
            return permutation(rows, max_evals=2 * known.shape[1] + 1, silent=True).values

    values(asked[:1])  # Numba compiles on the first call.
    began = time.process_time()
    found = values(asked)
    return np.column_stack([found, np.full(len(found), (time.process_time() - began) / len(found))])
