"""Builds the network and measures it.

A fifth of the rows is held out. Of the others, a fifth chooses the charts, the terms and the
depths, and the rest fit the polynomials. Nothing is fitted again afterwards, so that the largest
error is that of the very network that is stored.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import BATCH_ROWS, Floats, Integers, in_batches, spread_rows
from lowfold.construction.approximant import Approximant, SawtoothLevels
from lowfold.construction.budget import (
    POLYNOMIAL_SHARE,
    ErrorBudget,
    for_gradients,
    measure_budget,
    with_levels,
)
from lowfold.construction.compiler import compile_network
from lowfold.construction.convresnet import ConvResNet, ConvResNetArchitecture
from lowfold.construction.convresnet_compiler import compile_convresnet
from lowfold.construction.covering import fit_projection
from lowfold.construction.model import Accuracy, ConstructedModel
from lowfold.construction.network import ConstructedArchitecture, SparseNetwork, store
from lowfold.construction.search import ChartFit, ChartSearch, LabelledPoints, Limit
from lowfold.construction.size_curve import SizeCurve, SizePoint, size_curve
from lowfold.control import Control
from lowfold.drift.predictions import summarise_values
from lowfold.drift.summaries import summarise_rows
from lowfold.errors import Notice
from lowfold.geometry.summary import GeometrySummary, summarise
from lowfold.geometry.support import fit_support
from lowfold.losses.squared import SquaredError
from lowfold.selection import splits
from lowfold.spelling import number_text
from lowfold.storage import for_serving
from lowfold.supervised.dataset import EncodedTable, Roles
from lowfold.supervised.preparation import prepare

NetworkKind = Literal["feedforward", "convresnet"]

MOST_LEARNT = 100_000
MOST_CHECKED = 6000
MULTIPLIED_OUT = 128
"""Held-out rows on which the stored weights are checked against the quick route."""
HEADROOM = 1.25
CURVE_STEPS = tuple(10 ** (step / 2) for step in range(1, 5))
REMEDIES: dict[Limit, str] = {
    "rows": "More rows would lower the error.",
    "dimension": "They are far too few to fill their {dim:.0f} dimensions. Use fewer columns or "
    'many more rows, or the task "regression", which aims at the mean error.',
    "noise": "More rows would help little: the target is noisy, or is not a smooth function of "
    'these columns. For a noisy target, use the task "regression".',
    "size": "A closer network would pass the limit on size.",
    "time": "A larger `time_budget_s` may give a closer network.",
}


@dataclass(frozen=True)
class ConstructionGoal:
    epsilon: float
    smoothness: float = 2.0
    intrinsic_dim: float | None = None
    confidence: float = 0.95
    network: NetworkKind = "feedforward"


@dataclass(frozen=True)
class Construction:
    model: ConstructedModel
    n_rows: int
    accuracy: Accuracy
    limited_by: Limit | None
    weights_gap: float
    budget: ErrorBudget
    architecture: ConstructedArchitecture | ConvResNetArchitecture
    size_curve: SizeCurve
    geometry: GeometrySummary
    positions: Integers
    """Where each held-out row is in the frame."""
    truth: Floats
    values: Floats
    warnings: list[Notice]


class _Builder:
    """Searches once, and then builds the network for any of the chart fits that it found."""

    def __init__(
        self, data: EncodedTable, which: Integers, kind: NetworkKind, control: Control
    ) -> None:
        truth = data.truth[:, 0]
        parts = splits.deal(data.groups[which], truth[which], 5, control.random("folds"))
        learn, check = _some(which[parts > 0], MOST_LEARNT), _some(which[parts == 0], MOST_CHECKED)
        self._scaler, self._kind = data.encoder.scaler, kind
        self._projection = fit_projection(self._scaler, data.rows, learn)
        self._centre = float(truth[learn].mean())
        self.amplitude = HEADROOM * float(abs(truth[which] - self._centre).max() or np.ptp(truth))

        def samples(rows: Integers) -> LabelledPoints:
            values = torch.from_numpy((truth[rows] - self._centre) / self.amplitude)
            batches = torch.from_numpy(rows).split(BATCH_ROWS)
            return LabelledPoints(
                torch.cat([self._projection(data.rows[batch]) for batch in batches]), values
            )

        self.used, self._checked = np.concatenate([learn, check]), samples(check)
        self.search = ChartSearch(
            samples(learn), self._checked, self._projection.bounds, control, kind == "convresnet"
        )

    def tolerance(self, epsilon: float) -> float:
        return POLYNOMIAL_SHARE * epsilon / self.amplitude

    def build(
        self, chart_fit: ChartFit, epsilon: float
    ) -> tuple[Approximant, SparseNetwork | ConvResNet]:
        parts = self._projection, chart_fit.balls, chart_fit.polynomials
        exact = Approximant(*parts, SawtoothLevels(), self._centre, self.amplitude)
        approximant = with_levels(exact, self._checked.points, epsilon)
        if self._kind == "convresnet":
            approximant = for_gradients(approximant)
            return approximant, compile_convresnet(approximant, self._scaler)
        return approximant, store(compile_network(approximant, self._scaler))


@torch.no_grad()
def construct(
    frame: pd.DataFrame, roles: Roles, goal: ConstructionGoal, control: Control
) -> Construction:
    """Build from number columns and one target. It runs on the CPU, in double precision."""
    control.part(0.0, 0.05, "measuring the geometry")
    data = prepare(frame, roles, SquaredError())
    geometry = summarise(data.encoder, data.rows, goal.confidence, control.device)
    dim = goal.intrinsic_dim or max(geometry.intrinsic_dim.estimate, 1.0)
    split = data.hold_out(control)[0]
    builder = _Builder(data, split.learn, goal.network, control.part(0.05, 0.8, "laying charts"))
    search, degree = builder.search, max(math.ceil(goal.smoothness) - 1, 1)
    search.run(builder.tolerance(goal.epsilon), math.comb(round(dim) + degree, degree))

    control.part(0.8, 0.9, "building the network")
    sufficient = search.smallest(builder.tolerance(goal.epsilon))
    chart_fit = sufficient or search.closest()
    # Where epsilon is out of reach, the products need only be fine beside the error that remains.
    remaining = chart_fit.typical * builder.amplitude / 2
    parts = builder.build(chart_fit, goal.epsilon if sufficient else remaining or goal.epsilon)
    support = fit_support(data.encoder, data.rows, data.groups)
    seen = torch.from_numpy(np.unique(data.hashes[builder.used]))
    model = ConstructedModel(
        data.encoder, roles.targets[0], *parts, support, goal.epsilon, goal.confidence, seen
    )

    positions, truth = data.positions[split.test], data.truth[split.test, 0]
    tested = LabelledPoints(_projected(model, frame, positions), torch.from_numpy(truth))
    values = in_batches(model.approximant.at, tested.points).numpy()
    accuracy = model.accuracy(truth, values, data.groups[split.test])
    predicted = summarise_values(
        roles.targets, values[:, None], truth[:, None], data.groups[split.test]
    )
    summaries = summarise_rows(data.encoder, frame, data.positions, data.groups)
    worst = np.argsort(-abs(values - truth))[:MULTIPLIED_OUT]
    literal = for_serving(model).multiplied_out(frame.iloc[positions[worst]])
    architecture = model.network.architecture()
    reached = max(goal.epsilon, accuracy.max_error)
    points = [_size_point(reached, accuracy.max_error, architecture)]
    points += _coarser(builder, reached, tested, control.part(0.9, 1.0, "sizing others"))
    limit = None if accuracy.epsilon_met else "rows" if sufficient else search.limit(dim)
    return Construction(
        model=replace(model, summaries=summaries.completed(support, data.rows, predicted)),
        n_rows=len(builder.used),
        accuracy=accuracy,
        limited_by=limit,
        weights_gap=float(abs(literal - values[worst]).max()),
        budget=measure_budget(model.approximant, tested.points, tested.values),
        architecture=architecture,
        size_curve=size_curve(points, dim, goal.smoothness),
        geometry=geometry,
        positions=positions,
        truth=truth,
        values=values,
        warnings=[*data.warnings, *_shortfall(goal, accuracy, limit, dim), *control.notices()],
    )


def _some(rows: Integers, most: int) -> Integers:
    some: Integers = rows[spread_rows(len(rows), most).numpy()]
    return some


def _projected(model: ConstructedModel, frame: pd.DataFrame, positions: Integers) -> Tensor:
    """Read these rows in double precision, as serving does."""
    batches = np.split(positions, range(BATCH_ROWS, len(positions), BATCH_ROWS))
    encoded = (model.encoder.encode(frame.iloc[batch], torch.float64) for batch in batches)
    return torch.cat([model.approximant.projection(batch.matrix) for batch in encoded])


def _coarser(
    builder: _Builder, finest: float, tested: LabelledPoints, control: Control
) -> list[SizePoint]:
    points = []
    for epsilon in (finest * step for step in CURVE_STEPS):
        chart_fit = builder.search.smallest(builder.tolerance(epsilon))
        # Beyond the target's own amplitude, a constant would do.
        if chart_fit and epsilon < builder.amplitude and not control.late():
            approximant, network = builder.build(chart_fit, epsilon)
            misses = in_batches(approximant.at, tested.points) - tested.values
            points.append(_size_point(epsilon, float(misses.abs().max()), network.architecture()))
    return points


def _size_point(
    epsilon: float, error: float, size: ConstructedArchitecture | ConvResNetArchitecture
) -> SizePoint:
    blocks = size.blocks if size.network == "convresnet" else None
    return SizePoint(epsilon, error, size.n_nonzero, size.depth, blocks)


def _shortfall(
    goal: ConstructionGoal, accuracy: Accuracy, limit: Limit | None, dim: float
) -> list[Notice]:
    if limit is None:
        return []
    reached = number_text(float(f"{accuracy.max_error:.3g}"))
    message = (
        f"These rows support an error of {reached}, not the `epsilon` of "
        f"{number_text(goal.epsilon)}. {REMEDIES[limit].format(dim=dim)}"
    )
    return [Notice("epsilon_not_met", message)]
