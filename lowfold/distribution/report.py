"""A generator's report: its distance from held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Floats
from lowfold.distribution import fidelity
from lowfold.distribution.distances import mean_discrepancy, wasserstein
from lowfold.distribution.fidelity import BesideFloor, ColumnDistance, Overlay, as_points
from lowfold.distribution.fit import TrainedGenerator
from lowfold.distribution.generator import GeneratorNetwork
from lowfold.distribution.model import DistributionModel
from lowfold.distribution.table import TrainingTable
from lowfold.errors import Notice
from lowfold.geometry.metric import fit_metric
from lowfold.intervals import Interval

MATCHED_ROWS = 1000
N_DRAWS = 4
MOST_REAL_ROWS = 20_000
MOST_BASIS_CELLS = 50_000
COPYING = 0.6


@dataclass(frozen=True)
class Subspace:
    """The learnt subspace, as it lies among the number columns, in their own units."""

    columns: list[str]
    """The number columns."""
    basis: list[list[float]] | None
    """Orthonormal directions, each with an entry for each column. Null over 50,000 entries."""
    explained: float
    """The share of the held-out rows' variance that lies in it."""


@dataclass(frozen=True)
class DistributionReport:
    wasserstein: BesideFloor
    mmd: BesideFloor
    correlation_error: BesideFloor
    column_error: BesideFloor
    columns: list[ColumnDistance]
    detection_auc: Interval
    copied_share: Interval
    subspace: Subspace | None
    projection: Overlay


@torch.no_grad()
def report(
    table: TrainingTable, trained: TrainedGenerator, confidence: float
) -> DistributionReport:
    cells, encoder = table.cells, table.encoder
    test, learnt = cells.iloc[table.test], cells.iloc[table.learn[:MOST_REAL_ROWS]]
    rows = trained.model.frame(max(N_DRAWS * min(len(test), MATCHED_ROWS), 2000), 0)
    generated, real, held_out = (as_points(encoder, frame) for frame in (rows, learnt, test))

    def beside(distance: Callable[[Tensor, Tensor], float], unit: float = 1.0) -> BesideFloor:
        return BesideFloor(
            *(
                unit * float(sample_distances(distance, points, held_out).mean())
                for points in (generated, real)
            )
        )

    size, length = min(len(rows), len(learnt)), fit_metric(encoder).length
    columns = [
        ColumnDistance(
            name,
            *(fidelity.column_distance(frame[name][:size], test[name]) for frame in (rows, learnt)),
        )
        for name in rows.columns
    ]
    return DistributionReport(
        wasserstein=beside(wasserstein, length),
        mmd=beside(mean_discrepancy),
        correlation_error=beside(fidelity.correlation_error),
        column_error=BesideFloor(
            *np.mean([(column.distance, column.floor) for column in columns], 0).tolist()
        ),
        columns=sorted(columns, key=lambda column: column.floor - column.distance),
        detection_auc=fidelity.detection_auc(generated, held_out, confidence),
        copied_share=fidelity.copied_share(generated, real, held_out, confidence),
        subspace=_subspace(table, trained.model) if trained.is_subspace else None,
        projection=fidelity.overlay(generated, real, length),
    )


def copying_notices(measured: DistributionReport) -> list[Notice]:
    message = (
        "Generated rows lie nearer the training rows than fresh rows do: see `copied_share`. "
        "Do not share them as if they were anonymous."
    )
    return [Notice("near_copies", message)] if (measured.copied_share.lower or 0) > COPYING else []


def sample_distances(
    distance: Callable[[Tensor, Tensor], float], points: Tensor, held_out: Tensor
) -> Floats:
    """Measure several separate samples, each as large as the held-out one."""
    size = min(len(held_out), len(points), MATCHED_ROWS)
    samples = points[: size * min(len(points) // size, N_DRAWS)].split(size)
    return np.array([distance(sample, held_out[:size]) for sample in samples])


def _subspace(table: TrainingTable, model: DistributionModel) -> Subspace:
    assert isinstance(model.generator, GeneratorNetwork)
    data, space, numbers = table.data, model.generator.space, table.data.encoder.numbers
    centred = data.rows[table.test] - space.mean
    explained = float(
        (centred @ space.lift).square().sum() / centred.square().sum().clamp_min(1e-30)
    )
    weights = data.weights[: len(numbers)]
    units = torch.where(weights > 0, data.encoder.scaler.scale / weights, 0)
    basis = torch.linalg.qr(space.lift[: len(numbers)] * units[:, None]).Q.T
    return Subspace(
        list(numbers), basis.tolist() if basis.numel() <= MOST_BASIS_CELLS else None, explained
    )
