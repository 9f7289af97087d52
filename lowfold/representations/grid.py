"""Columns that are the cells of a grid, such as pixels, and the edges that they show.

A small shift changes every cell, so the rows' manifold is tightly curled. The strengths of edges,
averaged over regions, barely change with it, and so lie on a far flatter one.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import in_batches, principal_axes, spread_rows
from lowfold.graph.value import Value
from lowfold.representations.features import Features
from lowfold.representations.protocol import Transform
from lowfold.representations.rotation import Rotation
from lowfold.storage import stored

SHORTEST_SIDE = 6
MOST_OBLONG = 4
"""The long side over the short. Three colours, by turns or by planes, make a square this oblong."""
LINE_CORRELATION = 0.25
FINEST = 32
"""A longer side is averaged down to this, which bounds the cost and keeps edges in scale."""
N_FILTERS, N_REGIONS = 4, 4
"""Each filter counts with both signs, in so many regions a side: 128 strengths in all."""
LOOKED_AT_ROWS = 256
FAINTEST = 1e-3
"""Keeps the root's gradient finite where a region is blank."""


@dataclass(frozen=True)
class Grid:
    """A run of number columns, line after line."""

    start: int
    height: int
    width: int
    holes: tuple[int, ...] = ()
    """The cells that have no column, because theirs was empty."""

    @property
    def block(self) -> slice:
        return slice(self.start, self.start + self.height * self.width - len(self.holes))

    @property
    def columns(self) -> Tensor:
        """The column that each cell shows."""
        return self.start + _columns_of_cells(self.height * self.width, self.holes)


@dataclass(frozen=True)
class GridEdges(Rotation):
    grid: Grid

    @classmethod
    def suited(cls, features: Features) -> Sequence["GridEdges"]:
        grid = find_grid(features.names, features.numbers, features.spread, features.empty)
        return [cls(grid)] if grid else []

    def block(self, features: Features) -> slice:
        return self.grid.block

    def front(self, features: Features) -> Transform:
        return features.cached(
            self.grid, lambda: fit_edges(self.grid, features.rows, features.centre, features.spread)
        )

    def __str__(self) -> str:
        return self.described("edges in a grid")


def find_grid(
    names: Sequence[str], numbers: Tensor, scale: Tensor, empty: Sequence[tuple[int, str]] = ()
) -> Grid | None:
    """Find a run of numbered columns whose steps from cell to cell recur one line further on.

    `scale` is each column's in its own units, and zero for a constant one.
    `empty` holds the columns that were left out, each after so many of `names`.
    """
    names, gaps = list(names), [before + i for i, (before, _) in enumerate(empty)]
    for place, (_, name) in zip(gaps, empty, strict=True):
        names.insert(place, name)
    runs = [len(list(run)) for _, run in groupby(re.sub(r"\d+", "", name) for name in names)]
    length = max(runs, default=0)
    widths = [
        width
        for width in range(SHORTEST_SIDE, length // SHORTEST_SIDE + 1)
        if length % width == 0 and 1 / MOST_OBLONG <= width**2 / length <= MOST_OBLONG
    ]
    if not widths:
        return None
    first = sum(runs[: runs.index(length)])
    holes = tuple(place - first for place in gaps if first <= place < first + length)
    if len(holes) > length / 2:
        return None
    start = first - sum(place < first for place in gaps)
    block = slice(start, start + length - len(holes))
    units = (scale[block] / _unit(scale[block])).float()
    cells = numbers[spread_rows(len(numbers), LOOKED_AT_ROWS), block] * units
    columns = _columns_of_cells(length, holes).to(cells.device)
    steps = (cells - cells.mean(0))[:, columns].diff(dim=1)
    # A step to or from a dead cell is its neighbour's whole value, which would drown the rest.
    is_live = (units > 0)[columns]
    steps *= is_live[1:] & is_live[:-1]

    def likeness(lag: int) -> float:
        return float(torch.cosine_similarity(steps[:, lag:].ravel(), steps[:, :-lag].ravel(), 0))

    width = max(widths, key=likeness)
    # Along one smooth curve, steps are more alike at half the lag.
    repeats = likeness(width) > LINE_CORRELATION + max(likeness(width // 2), 0)
    return Grid(start, length // width, width, holes) if repeats else None


@stored("edges")
class Edges(Transform):
    """One convolution of ReLU units, averaged over regions. The root evens out contrast."""

    start: int
    centre: Tensor
    scale: Tensor
    down: Tensor
    """(height + 2, cells down): shrinks the grid, and repeats its border."""
    across: Tensor
    """(cells across, width + 2)."""
    filters: Tensor
    """(filters, 1, 3, 3)."""
    regions: Tensor
    """(height × width, regions)."""
    columns: Tensor | None = None
    """In a grid with holes, the column that each cell shows."""

    def __call__(self, rows: Tensor) -> Tensor:
        """Shapes: (rows, encoded inputs) -> (rows, filters × regions)."""

        def strengths(some: Tensor) -> Tensor:
            units = torch.conv2d(self.pictures(some), self.filters).relu_()
            return (units.flatten(2) @ self.regions + FAINTEST).sqrt().flatten(1)

        return in_batches(strengths, rows, 64)

    def onnx(self, rows: Value) -> Value:
        """`Conv` has no double form in onnxruntime, so each position's window is gathered."""
        (height, n_down), (n_across, width) = self.down.shape, self.across.shape
        cells = rows.span(self.start, self.start + len(self.centre)) * self.scale + self.centre
        if self.columns is not None:
            cells = cells.take(self.columns)
        pictures = rows.graph.value(self.down) @ cells.op("Reshape", [-1, n_down, n_across])
        places = np.arange(height * width).reshape(height, width)
        windows = np.lib.stride_tricks.sliding_window_view(places, (3, 3)).reshape(-1, 9)
        patches = (pictures @ self.across).op("Flatten").take(windows)
        units = (patches @ self.filters.flatten(1).T).op("Relu").op("Transpose", perm=[0, 2, 1])
        return (units @ self.regions + FAINTEST).op("Sqrt").op("Flatten")

    def pictures(self, rows: Tensor) -> Tensor:
        cells = rows[:, self.start : self.start + len(self.centre)] * self.scale + self.centre
        if self.columns is not None:
            cells = cells[:, self.columns]
        return self.down @ cells.view(-1, 1, self.down.shape[1], len(self.across)) @ self.across


def fit_edges(grid: Grid, rows: Tensor, centre: Tensor, scale: Tensor) -> Edges:
    """The filters are the principal axes of patches, each taken about its own level."""
    centre, scale = centre[grid.block], scale[grid.block]
    height, width = min(grid.height, FINEST), min(grid.width, FINEST)
    unfiltered = Edges(
        grid.start,
        ((centre - centre.mean()) / _unit(scale)).to(rows),
        (scale / _unit(scale)).to(rows),
        _shrinking(grid.height, height).T.to(rows),
        _shrinking(grid.width, width).to(rows),
        rows.new_zeros(0),
        torch.kron(_regions(height), _regions(width)).to(rows),
        (grid.columns - grid.start).to(rows.device) if grid.holes else None,
    )
    pictures = unfiltered.pictures(rows[spread_rows(len(rows), LOOKED_AT_ROWS)])
    patches = torch.nn.functional.unfold(pictures, 3).mT.flatten(0, 1)
    axes, deviations = principal_axes(patches - patches.mean(1, keepdim=True), N_FILTERS)
    filters = rows.new_zeros(N_FILTERS, 1, 3, 3)
    filters.flatten(1)[: len(deviations)] = (axes * (deviations * deviations[:1]) ** -0.5).T
    return replace(unfiltered, filters=torch.cat([filters, -filters]))


def _columns_of_cells(n_cells: int, holes: Sequence[int]) -> Tensor:
    """Number the cells that have a column. A hole repeats the cell before it."""
    has_column = torch.ones(n_cells, dtype=torch.long)
    has_column[list(holes)] = 0
    return (has_column.cumsum(0) - 1).clamp_min(0)


def _unit(scale: Tensor) -> Tensor:
    return scale.square().mean().sqrt()


def _shrinking(n_cells: int, n_kept: int) -> Tensor:
    means = torch.nn.functional.adaptive_avg_pool1d(torch.eye(n_cells), n_kept)
    return torch.nn.functional.pad(means, (1, 1), "replicate")


def _regions(n_cells: int) -> Tensor:
    """Overlapping bells, so that an edge passes smoothly from one region to the next."""
    places = (torch.arange(n_cells) + 0.5) * N_REGIONS / n_cells
    return (-2.5 * (places[:, None] - torch.arange(N_REGIONS) - 0.5) ** 2).softmax(0)
