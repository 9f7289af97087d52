"""A generator's report: how like held-out rows its own are, and what they give away."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Floats, Integers
from lowfold.distribution import fidelity
from lowfold.distribution.detector import DetectedColumn, detect
from lowfold.distribution.disclosure.closeness import copied_share
from lowfold.distribution.disclosure.control import tested_rows
from lowfold.distribution.disclosure.measure import Disclosure, measure_disclosure
from lowfold.distribution.disclosure.notices import disclosure_notices
from lowfold.distribution.distances import mean_discrepancy, wasserstein
from lowfold.distribution.fidelity import BesideFloor, ColumnDistance, Overlay
from lowfold.distribution.fit import TrainedGenerator
from lowfold.distribution.generator import GeneratorNetwork
from lowfold.distribution.model import DistributionModel
from lowfold.distribution.samples import Sample
from lowfold.distribution.table import TrainingTable
from lowfold.errors import Notice
from lowfold.geometry.metric import fit_metric
from lowfold.intervals import Interval

MATCHED_ROWS = 1000
N_DRAWS = 4
MOST_REAL_ROWS = 20_000
MOST_BASIS_CELLS = 50_000
GENERATED_A_ROW, FEWEST_GENERATED, MOST_GENERATED = 6, 2000, 15_000
"""More rows strengthen the detector. With the most, a copier of 5,000 rows shows 95% of them."""
MOST_CELLS = 2**22
"""In a sample of a wide table, unless that leaves fewer rows than the fewest."""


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
    detected_columns: list[DetectedColumn]
    copied_share: Interval
    disclosure: Disclosure
    projection: Overlay
    subspace: Subspace | None = None


@torch.no_grad()
def report(
    table: TrainingTable, trained: TrainedGenerator, confidence: float
) -> DistributionReport:
    measured = measure_rows(table, lambda n_rows: trained.model.frame(n_rows, 0), confidence)
    subspace = _subspace(table, trained.model) if trained.is_subspace else None
    return replace(measured, subspace=subspace)


def measure_rows(
    table: TrainingTable, draw: Callable[[int], pd.DataFrame], confidence: float
) -> DistributionReport:
    """Measure any source of rows that never saw the table's test rows."""
    encoder = table.encoder

    def sample(rows: Integers) -> Sample:
        return Sample(encoder, table.cells.iloc[rows], table.groups[rows])

    most = max(MOST_CELLS // len(encoder.sources), FEWEST_GENERATED)
    n_rows = min(max(GENERATED_A_ROW * len(table.learn), FEWEST_GENERATED), MOST_GENERATED, most)
    generated = Sample(encoder, draw(n_rows)[table.cells.columns], np.arange(n_rows))
    real, held_out = sample(table.learn[: min(MOST_REAL_ROWS, most)]), sample(table.test[:most])

    def beside(distance: Callable[[Tensor, Tensor], float], unit: float = 1.0) -> BesideFloor:
        return BesideFloor(
            *(
                unit * float(sample_distances(distance, part.points, held_out.points).mean())
                for part in (generated, real)
            )
        )

    columns, length = _columns(generated, real, held_out), fit_metric(encoder).length
    used = real if len(real) < len(table.learn) else sample(table.used)
    detection = detect(generated, used, held_out, confidence, grouped=not table.repeats_by_chance)
    members, others = map(sample, tested_rows(table.groups, table.learn, table.test))
    return DistributionReport(
        wasserstein=beside(wasserstein, length),
        mmd=beside(mean_discrepancy),
        correlation_error=beside(fidelity.correlation_error),
        column_error=BesideFloor(
            *np.mean([(column.distance, column.floor) for column in columns], 0).tolist()
        ),
        columns=sorted(columns, key=lambda column: column.floor - column.distance),
        detection_auc=detection.auc,
        detected_columns=detection.columns,
        copied_share=copied_share(generated, real, held_out, confidence),
        disclosure=measure_disclosure(generated, members, others, table.fixed, confidence),
        projection=fidelity.overlay(generated.points, real.points, length),
    )


def copying_notices(measured: DistributionReport) -> list[Notice]:
    return list(disclosure_notices(measured.disclosure, measured.copied_share))


def sample_distances(
    distance: Callable[[Tensor, Tensor], float], points: Tensor, held_out: Tensor
) -> Floats:
    """Measure several separate samples, each as large as the held-out one."""
    size = min(len(held_out), len(points), MATCHED_ROWS)
    samples = points[: size * min(len(points) // size, N_DRAWS)].split(size)
    return np.array([distance(sample, held_out[:size]) for sample in samples])


def _columns(generated: Sample, real: Sample, held_out: Sample) -> list[ColumnDistance]:
    size, encoder = min(len(generated), len(real)), real.encoder
    distances = (
        fidelity.column_distances(part.cells[:size], held_out.cells, len(encoder.numbers)).tolist()
        for part in (generated, real)
    )
    return list(map(ColumnDistance, encoder.columns, *distances))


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
