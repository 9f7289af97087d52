"""How like held-out rows a sample is, beside how like them real rows are."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_predict
from torch import Tensor

from lowfold.arrays import Floats, in_batches, principal_axes, spread_rows, squared_distances
from lowfold.geometry.metric import fit_metric
from lowfold.intervals import Averager, Interval
from lowfold.preprocessing.encoder import Encoder, number_cells
from lowfold.supervised.metrics import classification_metrics

MOST_INPUTS = 300
"""Inputs behind the correlations and the detector. Of more, these are spread evenly."""
OVERLAID_ROWS = 500


@dataclass(frozen=True)
class BesideFloor:
    """A distance from the held-out rows."""

    model: float
    """That of generated rows."""
    floor: float
    """That of as many real rows, which is what a perfect model would score."""


@dataclass(frozen=True)
class ColumnDistance:
    """How far one column's generated cells are from the held-out ones, from 0 to 1."""

    column: str
    """The column."""
    distance: float
    """Kolmogorov-Smirnov for a number or date, and total variation for a category. An empty cell
    counts as a value of its own."""
    floor: float
    """The same for as many real rows."""


@dataclass(frozen=True)
class Overlay:
    """Real rows and as many generated ones, on the real rows' first two principal axes."""

    variance_share: float
    """The share of the real rows' variance that the two axes show."""
    real: list[list[float]]
    """Up to 500 rows, drawn at random, each as `[x, y]`."""
    generated: list[list[float]]
    """The same for generated rows."""


def overlay(generated: Tensor, real: Tensor, length: float = 1.0) -> Overlay:
    real = real[spread_rows(len(real), OVERLAID_ROWS)].double()
    centred = [rows.double() - real.mean(0) for rows in (real, generated[: len(real)])]
    axes = principal_axes(centred[0], 2)[0]
    planes = [torch.nn.functional.pad(rows @ axes, (0, 2))[:, :2] for rows in centred]
    share = min(float(planes[0].norm() / centred[0].norm().clamp_min(1e-100)) ** 2, 1.0)
    return Overlay(share, *((length * plane).tolist() for plane in planes))


def as_points(encoder: Encoder, frame: pd.DataFrame) -> Tensor:
    """Place rows at the geometry's distances, in units of its `length`, to fit float32."""
    return encoder.encode(frame).matrix * fit_metric(encoder).weights.float()


def column_distance(first: pd.Series, second: pd.Series) -> float:
    if second.dtype.kind not in "fiuM":
        shares = [
            column.astype("string").value_counts(normalize=True, dropna=False)
            for column in (first, second)
        ]
        return float(shares[0].sub(shares[1], fill_value=0).abs().sum() / 2)
    cells = [
        number_cells(column.to_frame("cells"), ["cells"], ["cells"])[:, 0]
        if second.dtype.kind == "M"
        else column.to_numpy(np.float64, na_value=np.nan)
        for column in (first, second)
    ]
    ordered = [np.sort(np.nan_to_num(values, nan=np.inf, posinf=np.inf)) for values in cells]
    below = [
        np.searchsorted(values, np.concatenate(ordered), "right") / len(values)
        for values in ordered
    ]
    return float(np.abs(below[0] - below[1]).max())


def correlation_error(first: Tensor, second: Tensor) -> float:
    """Return the mean absolute difference between the correlations of all pairs of inputs."""
    varying = (second.std(0) > 0).nonzero()[:, 0]
    if len(some := varying[spread_rows(len(varying), MOST_INPUTS)]) < 2:
        return 0.0
    of_first, of_second = (
        rows[:, some].T.double().corrcoef().nan_to_num().fill_diagonal_(1)
        for rows in (first, second)
    )
    return float((of_first - of_second).abs().sum() / (len(some) * (len(some) - 1)))


def detection_auc(generated: Tensor, real: Tensor, confidence: float) -> Interval:
    """Cross-validate boosted trees that tell the two apart. A half means that they cannot."""
    some = spread_rows(real.shape[1], MOST_INPUTS)
    cells = torch.cat([generated[: len(real)], real])[:, some].numpy()
    marks = (np.arange(len(cells)) >= len(cells) - len(real)).astype(np.int64)
    trees = HistGradientBoostingClassifier(
        learning_rate=0.2,
        max_iter=50,
        max_leaf_nodes=16,
        min_samples_leaf=min(20, max(len(real) // 5, 2)),
        max_bins=63 if len(some) > 50 else 255,
        random_state=0,
    )
    probabilities = cross_val_predict(trees, cells, marks, cv=3, method="predict_proba")
    rows = Averager(np.ones(len(cells)), np.arange(len(cells)), confidence)
    auc = classification_metrics(marks, probabilities, rows).auc
    assert auc is not None
    return auc


def copied_share(
    generated: Tensor, learnt: Tensor, held_out: Tensor, confidence: float
) -> Interval:
    """Return the share of rows nearer the training rows than they would be to as many fresh ones.

    Thinning the training rows to the held-out rows' number would hide most copies. Instead all
    compete, and the held-out rows' wins are scaled by the share that is their due.
    """
    # Equal rows share their wins.
    real, which, counts = torch.cat([held_out, learnt]).unique(
        dim=0, return_inverse=True, return_counts=True
    )
    real = (real - (centre := held_out.mean(0))).double()
    nearest = in_batches(
        lambda batch: squared_distances(batch.double(), real).argmin(1), generated - centre
    )
    wins: Floats = (nearest.bincount(minlength=len(real)) / counts)[which[: len(held_out)]].numpy()
    due = len(generated) / len(which)
    error = max(float(stats.sem(wins)), (due / len(wins)) ** 0.5) / (2 * due)
    share, margin = (
        1 - float(wins.mean()) / (2 * due),
        stats.t.ppf((1 + confidence) / 2, len(wins) - 1) * error,
    )
    return Interval(*np.clip([share, share - margin, share + margin], 0, 1).tolist())
