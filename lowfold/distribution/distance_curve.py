"""A generator's distance from held-out rows, against the rows that it learns."""

import numpy as np
import torch

from lowfold.control import Control
from lowfold.distribution.distances import wasserstein
from lowfold.distribution.fidelity import as_points
from lowfold.distribution.fit import TrainedGenerator, refit
from lowfold.distribution.report import MATCHED_ROWS, N_DRAWS, sample_distances
from lowfold.distribution.table import TrainingTable
from lowfold.geometry.metric import fit_metric
from lowfold.intervals import Averager
from lowfold.risk_curve import RiskCurve, RiskPoint, fit_risk_curve
from lowfold.supervised.learning_curve import nested_subsets

CURVE_LENGTH = 0.35
FEWEST_CURVE_ROWS = 20


@torch.no_grad()
def measure_distance_curve(
    table: TrainingTable, trained: TrainedGenerator, confidence: float, control: Control
) -> RiskCurve | None:
    """Fit the generator to nested subsets. Returns None with too few points."""
    held_out = as_points(table.encoder, table.cells.iloc[table.test])
    subsets = nested_subsets(table.groups, table.learn, control.random("distance curve"))[:3]
    sizes, models = [len(table.learn)], [trained.model]
    for i, rows in enumerate(reversed(subsets)):
        if (
            not FEWEST_CURVE_ROWS <= len(rows) < sizes[0]
            or not table.data.rows[rows].std(0).any()
            or control.late()
        ):
            break
        part = control.part(1 - 0.6**i, 1 - 0.6 ** (i + 1))
        sizes.insert(0, len(rows))
        models.insert(
            0, refit(table, trained, rows, part.without_curve().as_one_stage(), CURVE_LENGTH)
        )
    if len(sizes) < 3:
        return None
    n_rows = N_DRAWS * min(len(held_out), MATCHED_ROWS)
    draws = Averager(np.ones(N_DRAWS), np.arange(N_DRAWS), confidence)
    risks = [
        sample_distances(wasserstein, as_points(table.encoder, model.frame(n_rows, 0)), held_out)
        for model in models
    ]
    length = fit_metric(table.encoder).length
    points = [
        RiskPoint.at(n, draws.positive(distances).affine(length))
        for n, distances in zip(sizes, risks, strict=True)
    ]
    by_draws = np.array(
        [draws.standard_error(distances) / (distances.mean() + 1e-300) for distances in risks]
    )
    covariance = np.diag(by_draws**2)
    return fit_risk_curve(points, covariance, 1 / (2 + trained.latent_dim), sizes[-1], confidence)
