"""A generator's report: its distance from held-out rows, and that distance against the rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Floats
from lowfold.control import Control
from lowfold.distribution import fidelity
from lowfold.distribution.distances import mean_discrepancy, wasserstein
from lowfold.distribution.fidelity import BesideFloor, ColumnDistance, Overlay, as_points
from lowfold.distribution.fit import TrainedGenerator, TrainingTable, as_model
from lowfold.distribution.generator import GeneratorNetwork
from lowfold.distribution.model import DistributionModel
from lowfold.distribution.monge import fit_transport
from lowfold.distribution.subspace import find_space
from lowfold.errors import Notice
from lowfold.geometry.metric import fit_metric
from lowfold.intervals import Averager, Interval
from lowfold.risk_curve import RiskCurve, RiskPoint, fit_risk_curve
from lowfold.supervised.learning_curve import nested_subsets

MATCHED_ROWS = 1000
N_DRAWS = 4
MOST_REAL_ROWS = 20_000
MOST_BASIS_CELLS = 50_000
COPYING = 0.6
CURVE_LENGTH = 0.35
FEWEST_CURVE_ROWS = 20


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
    data, encoder = table.data, table.data.encoder
    test, learnt = data.frame.iloc[table.test], data.frame.iloc[table.learn[:MOST_REAL_ROWS]]
    rows = trained.model.frame(max(N_DRAWS * min(len(test), MATCHED_ROWS), 2000), 0)
    generated, real, held_out = (as_points(encoder, frame) for frame in (rows, learnt, test))

    def beside(distance: Callable[[Tensor, Tensor], float], unit: float = 1.0) -> BesideFloor:
        return BesideFloor(
            *(
                unit * float(_draws(distance, points, held_out).mean())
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


def _draws(distance: Callable[[Tensor, Tensor], float], points: Tensor, held_out: Tensor) -> Floats:
    """Measure several separate samples, each as large as the held-out one."""
    size = min(len(held_out), len(points), MATCHED_ROWS)
    samples = points[: size * min(len(points) // size, N_DRAWS)].split(size)
    return np.array([distance(sample, held_out[:size]) for sample in samples])


def _subspace(table: TrainingTable, model: DistributionModel) -> Subspace:
    data, space, numbers = table.data, model.generator.space, model.encoder.numbers
    centred = data.rows[table.test] - space.mean
    explained = float(
        (centred @ space.lift).square().sum() / centred.square().sum().clamp_min(1e-30)
    )
    weights = data.weights[: len(numbers)]
    units = torch.where(weights > 0, model.encoder.scaler.scale / weights, 0)
    basis = torch.linalg.qr(space.lift[: len(numbers)] * units[:, None]).Q.T
    return Subspace(
        list(numbers), basis.tolist() if basis.numel() <= MOST_BASIS_CELLS else None, explained
    )


@torch.no_grad()
def measure_distance_curve(
    table: TrainingTable, trained: TrainedGenerator, confidence: float, control: Control
) -> RiskCurve | None:
    """Fit the Monge map to nested subsets. Returns None with too few points."""
    data, dim = table.data, len(trained.model.generator.space.spreads)
    held_out = as_points(data.encoder, data.frame.iloc[table.test])
    validation = data.rows[table.validation].to(control.device)
    subsets = nested_subsets(table.groups, table.learn, control.random("distance curve"))[:3]
    sizes, models = [len(table.learn)], [trained.model]
    for i, rows in enumerate(reversed(subsets)):
        subset = data.rows[rows].to(control.device)
        if (
            not FEWEST_CURVE_ROWS <= len(rows) < sizes[0]
            or not subset.std(0).any()
            or control.late()
        ):
            break
        part = control.part(1 - 0.6**i, 1 - 0.6 ** (i + 1))
        space = find_space(subset, "subspace", dim)[0]
        generator = GeneratorNetwork(
            space, fit_transport(space, subset, validation, table.scaling, part, CURVE_LENGTH), None
        )
        sizes.insert(0, len(rows))
        models.insert(0, as_model(table, generator, rows, replace(part, effort="fast")))
    if len(sizes) < 3:
        return None
    n_rows = N_DRAWS * min(len(held_out), MATCHED_ROWS)
    draws = Averager(np.ones(N_DRAWS), np.arange(N_DRAWS), confidence)
    risks = [
        _draws(wasserstein, as_points(data.encoder, model.frame(n_rows, 0)), held_out)
        for model in models
    ]
    length = fit_metric(data.encoder).length
    points = [
        RiskPoint.at(n, draws.positive(distances).affine(length))
        for n, distances in zip(sizes, risks, strict=True)
    ]
    by_draws = np.array(
        [draws.standard_error(distances) / (distances.mean() + 1e-300) for distances in risks]
    )
    covariance = np.diag(by_draws**2)
    return fit_risk_curve(points, covariance, 1 / (2 + dim), sizes[-1], confidence)
