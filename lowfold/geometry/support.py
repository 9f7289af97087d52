"""Says whether a row lies on a chart of the training rows."""

import math

import numpy as np
import torch
from scipy import special
from torch import Tensor

from lowfold.arrays import Integers, spread_rows
from lowfold.geometry.ellipsoids import LocalEllipsoids, fit_ellipsoids
from lowfold.geometry.fences import Fences, fit_fences
from lowfold.geometry.metric import fit_metric
from lowfold.preprocessing.encoder import Encoder
from lowfold.storage import stored

FALSE_ALARMS = 0.005
"""The share of fresh rows that each of the two thresholds is set to mark."""
OWN_ROWS_ON = 0.98
MOST_ROWS = 4000
N_FOLDS = 4
ENOUGH_ROWS = 900
ENOUGH_GROUPS = 100
"""Further folds are held out until this many rows and groups have been scored."""


@stored("support", ellipsoids="slabs")
class Support:
    ellipsoids: LocalEllipsoids
    thresholds: Tensor
    """One for each distance that `ellipsoids` gives."""
    fences: Fences

    def __call__(self, rows: Tensor, cell_distance: Tensor) -> tuple[Tensor, Tensor]:
        """Return each row's distance, and whether it is above 1.

        Shapes: (rows, encoded inputs), (rows, 1) as `Encoded` has it -> (rows,) twice.
        """
        to_charts = self.ellipsoids(rows) / self.thresholds
        distance = torch.cat([to_charts, self.fences(rows), cell_distance.to(rows)], dim=1).amax(1)
        return distance, distance > 1


@torch.no_grad()
def fit_support(encoder: Encoder, rows: Tensor, groups: Integers) -> Support:
    """Lay charts on the rows, with a threshold from charts that were laid without whole groups."""
    random = np.random.default_rng(0)
    some = random.permutation(spread_rows(len(rows), MOST_ROWS).numpy())
    rows, group_of = rows[some], np.unique(groups[some], return_inverse=True)[1]
    weights = fit_metric(encoder).weights.to(rows)
    ellipsoids, n_groups = fit_ellipsoids(rows, weights), int(group_of.max()) + 1
    folds = random.permutation(n_groups)[group_of] % N_FOLDS
    scores = [ellipsoids(rows)] if n_groups == 1 else []
    for fold in range(min(N_FOLDS, n_groups) if n_groups > 1 else 0):
        scores.append(fit_ellipsoids(rows[folds != fold], weights)(rows[folds == fold]))
        scored = group_of[folds <= fold]
        if len(scored) >= ENOUGH_ROWS and len(np.unique(scored)) >= ENOUGH_GROUPS:
            break
    thresholds = rows.new_tensor([_threshold(distances) for distances in torch.cat(scores).T])
    # Where columns far outnumber rows, the rows that made the axes lie further along them than
    # held-out ones do.
    thresholds = thresholds.maximum(ellipsoids(rows[:ENOUGH_ROWS]).quantile(OWN_ROWS_ON, dim=0))
    return Support(ellipsoids, thresholds, fit_fences(encoder, rows, group_of))


def _threshold(scores: Tensor) -> float:
    """Return the conformal quantile, or with too few scores for one, that of a log-normal tail."""
    # A typical row scores about 1. Lower scores are rows on top of a chart, as with categories.
    ordered = scores.double().sort().values.clamp_min(1.0)
    rank = math.ceil((1 - FALSE_ALARMS) * (len(ordered) + 1))
    quantile = ordered[min(rank, len(ordered)) - 1]
    if rank > len(ordered):
        logs, critical = ordered.log(), special.stdtrit(max(len(ordered) - 1, 1), 1 - FALSE_ALARMS)
        quantile = quantile.maximum((logs.mean() + float(critical) * logs.std(correction=0)).exp())
    # Rows that tie with the quantile stay on, whatever the rounding.
    return 1.001 * float(quantile)
