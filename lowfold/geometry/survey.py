"""The full measurement of a table's geometry."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Integers, principal_axes
from lowfold.control import Control, Effort
from lowfold.errors import InvalidInput, Notice
from lowfold.geometry.cover import find_cover
from lowfold.geometry.dimension import Scale, measure_dimension, neighbours_needed
from lowfold.geometry.metric import Units, fit_metric
from lowfold.geometry.neighbours import find_neighbours
from lowfold.geometry.reach import Reach, measure_reach
from lowfold.geometry.summary import GeometrySummary, is_low, linear_dimension
from lowfold.preprocessing.conventions import find_conventions
from lowfold.preprocessing.encoder import fit_encoder
from lowfold.spelling import is_offsets_name

FEWEST_ROWS = 10
MOST_CELLS = 2**26
"""Very wide tables are measured on fewer rows, to bound the memory."""
SPECTRUM_ROWS = 2000
CHART_AXES = 64
PROJECTED_ROWS = 1000


@dataclass(frozen=True)
class SurveyPreset:
    n_rows: int
    """The most rows measured. More show finer scales."""
    n_anchors: int
    """How many of them have their neighbours found. More narrow each scale's interval."""


PRESETS: dict[Effort, SurveyPreset] = {
    "fast": SurveyPreset(n_rows=4_000, n_anchors=1_000),
    "standard": SurveyPreset(n_rows=10_000, n_anchors=2_500),
    "thorough": SurveyPreset(n_rows=40_000, n_anchors=8_000),
}


@dataclass(frozen=True)
class Chart:
    """A piece of the manifold, described by one plane."""

    centre_row: int
    """The row nearest its centre, counting from 1."""
    n_rows: int
    """The measured rows that lie on it."""
    radius: float
    """The distance from its centre to its furthest row."""
    thickness: float
    """Its widest spread off its plane over its narrowest along it: 0 is flat, and 1 no plane."""


@dataclass(frozen=True)
class Atlas:
    """The fewest charts that are flat, or else as many as the rows allow, up to 128."""

    dim: int
    """The dimension of each plane: the intrinsic dimension, rounded."""
    thickness: float
    """The charts' mean thickness. Above 0.2, planes describe the rows only roughly."""
    charts: list[Chart]
    """The charts, largest first."""


@dataclass(frozen=True)
class ProjectedRow:
    """A row on the first two principal axes."""

    row: int | None
    """Its number in the data set, counting from 1. Null once the data set is deleted, when each
    point is the mean of several rows."""
    x: float
    """Its place along the first axis."""
    y: float
    """Its place along the second axis."""
    chart: int
    """Its chart's position in `atlas.charts`, counting from 0."""


@dataclass(frozen=True)
class Projection:
    """Some of the rows in two dimensions, to look at."""

    variance_share: float
    """The share of the variance that the two axes show."""
    points: list[ProjectedRow]
    """Up to 1,000 rows, drawn at random."""


@dataclass(frozen=True)
class Survey:
    summary: GeometrySummary
    n_rows: int
    n_copies: int
    """The rows that were left out for repeating another."""
    units: Units
    by_scale: list[Scale]
    plateau: list[Scale]
    reach: Reach | str
    """The reach, or why there is none."""
    atlas: Atlas
    projection: Projection
    warnings: list[Notice]


@torch.no_grad()
def survey(
    frame: pd.DataFrame,
    control: Control,
    confidence: float = 0.95,
    named: Collection[str] = (),
    units: Units | None = None,
    categorical: Collection[str] = (),
) -> Survey:
    """Measure every column of `frame`. Those in `named` are kept even if they look like ids."""
    control.part(0.0, 0.2, "reading the rows")
    # Copies go first, so that they do not even move the columns' scales.
    distinct = np.flatnonzero(~pd.util.hash_pandas_object(frame, index=False).duplicated())
    names = [name for name in frame.columns if not is_offsets_name(name)]
    cells = frame.iloc[distinct][names]
    encoder, warnings = fit_encoder(cells, named, find_conventions(cells, names, categorical))
    metric, preset = fit_metric(encoder, units), PRESETS[control.effort]
    most = min(preset.n_rows, MOST_CELLS // len(metric.weights))
    drawn = control.random("rows").permutation(distinct)[:most]
    encoded = encoder.encode(frame.iloc[drawn], torch.float64)
    # Rows that differed only in an id are copies too.
    kept = np.sort(np.unique(encoded.hashes, return_index=True)[1])
    require_different_rows(len(kept))
    points, positions = (encoded.matrix[kept] * metric.weights).to(control.device), drawn[kept]

    if control.part(0.2, 0.6, "measuring the dimension").late():
        preset = PRESETS["fast"]
    neighbours = find_neighbours(points, preset.n_anchors, neighbours_needed(len(points)))
    dimension, points = (
        measure_dimension(neighbours, metric.n_varying, confidence),
        neighbours.points,
    )
    summary = GeometrySummary(
        dimension.interval,
        len(encoder.columns),
        linear_dimension(points, SPECTRUM_ROWS),
        is_low(dimension.interval, metric.n_varying),
    )
    dim = max(round(dimension.interval.estimate), 1)

    reach: Reach | str = "The time budget ran out before the reach was measured."
    if not control.part(0.6, 0.8, "measuring the reach").late():
        reach = measure_reach(neighbours, dim, metric.length)

    control.part(0.8, 1.0, "laying charts")
    atlas, projection = _chart(points, positions + 1, dim, metric.length)
    by_scale, plateau = (
        [replace(scale, radius=scale.radius * metric.length) for scale in scales]
        for scales in (dimension.scales, dimension.plateau)
    )
    warnings += [*_doubts(summary, plateau), *control.notices()]
    n_copies = len(frame) - len(distinct) + len(drawn) - len(kept)
    return Survey(
        summary,
        len(points),
        n_copies,
        metric.units,
        by_scale,
        plateau,
        reach,
        atlas,
        projection,
        warnings,
    )


def require_different_rows(count: int) -> None:
    if count < FEWEST_ROWS:
        raise InvalidInput(
            "too_few_rows",
            f"The table has {count} different rows. Its geometry needs at least {FEWEST_ROWS}.",
        )


def _chart(points: Tensor, numbers: Integers, dim: int, length: float) -> tuple[Atlas, Projection]:
    """Lay charts on points whose unit is `length`, which may be too large or small to square.

    Shapes: (points, ambient), centred and in a random order; (points,).
    """
    axes = principal_axes(points[:SPECTRUM_ROWS], max(CHART_AXES, 2 * dim))[0]
    rotated = points @ axes
    cover = find_cover(rotated, dim)
    charts, chart_of = [], np.zeros(len(points), dtype=np.int64)
    for i, (cell, thickness) in enumerate(zip(cover.cells, cover.thicknesses, strict=True)):
        distances = (points[cell] - points[cell].mean(0)).norm(dim=1)
        centre = int(numbers[int(cell[distances.argmin()])])
        charts.append(Chart(centre, len(cell), length * float(distances.max()), thickness))
        chart_of[cell.cpu().numpy()] = i
    plane = torch.nn.functional.pad(rotated[:, :2], (0, 2))[:, :2]
    shown = [
        ProjectedRow(
            int(numbers[i]),
            length * float(plane[i, 0]),
            length * float(plane[i, 1]),
            int(chart_of[i]),
        )
        for i in numbers[:PROJECTED_ROWS].argsort()
    ]
    share = min(float(plane.norm() / points.norm().clamp_min(1e-100)) ** 2, 1.0)
    return Atlas(dim, cover.thickness, charts), Projection(share, shown)


def _doubts(summary: GeometrySummary, plateau: list[Scale]) -> Iterator[Notice]:
    if summary.intrinsic_dim.upper is None:
        yield Notice(
            "too_few_rows",
            "There are too few different rows to compare scales, so the dimension is a rough "
            "guess with no interval.",
        )
        return
    if not summary.low_dimensional:
        yield Notice(
            "not_low_dimensional",
            "The rows show no low-dimensional structure: "
            f"about {summary.intrinsic_dim.estimate:.3g} "
            f"dimensions in {summary.ambient_dim} columns. Expect learning from them to need as "
            "many rows as for any table of that dimension.",
        )
    if not plateau:
        yield Notice(
            "no_plateau",
            "The dimension keeps changing with the scale. The rows may be noisy, clustered or too "
            "few, so look at the dimension at each scale before relying on one figure.",
        )
