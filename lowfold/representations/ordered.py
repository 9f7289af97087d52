"""Signals and grids kept in order, cell by cell, for a learner whose filters slide over them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from lowfold.graph.value import Value, joined
from lowfold.preprocessing.signals import Signal
from lowfold.representations.features import Features
from lowfold.representations.grid import Grid, GridEdges
from lowfold.representations.protocol import Representation, Transform
from lowfold.representations.screened import inputs_beside
from lowfold.representations.traces import Traces, fit_traces
from lowfold.storage import stored

LEAST_STEP = 1e-3
"""Keeps the steps of a channel that hardly moves from being magnified."""


@dataclass(frozen=True)
class CellShape:
    """A grid's, or with a height of one a signal's."""

    height: int
    width: int
    n_channels: int
    padded: bool = False

    @property
    def sides(self) -> tuple[int, int, int]:
        """After a signal's channels come their steps, and a mark on what is not padding."""
        return self.height, self.width, self.n_channels * (1 + (self.height == 1)) + self.padded

    @property
    def n_inputs(self) -> int:
        return math.prod(self.sides)

    def __str__(self) -> str:
        channels = f" in {self.n_channels} channels" if self.n_channels > 1 else ""
        if self.height > 1:
            return f"a grid of {self.height} × {self.width} cells{channels}"
        return f"a signal of length {self.width:,}{channels}"


@stored("channels")
class Channels:
    """One signal or grid, with a position's channels together."""

    traces: Traces
    step_gains: Tensor | None
    """(channels, 1), for a signal. On a smooth one, filters would be slow to find the steps."""
    gain: float

    def __call__(self, rows: Tensor) -> Tensor:
        parts = [cells := self.traces(rows)]
        if self.step_gains is not None:
            parts.append(torch.nn.functional.pad(cells.diff(dim=2), (1, 0)) * self.step_gains)
        if self.traces.padded:
            parts.append(self.traces.inside(cells))
        return torch.cat([part.mT for part in parts], dim=2).flatten(1) * self.gain

    def onnx(self, rows: Value) -> Value:
        parts, length = [cells := self.traces.onnx(rows)], self.traces.columns.shape[1]
        if self.step_gains is not None:
            steps = cells.span(1, length, 2) - cells.span(0, length - 1, 2)
            parts.append(steps.op("Pad", [0, 0, 1, 0, 0, 0]) * self.step_gains)
        if self.traces.padded:
            parts.append(self.traces.inside_onnx(cells))
        return joined(parts).op("Transpose", perm=[0, 2, 1]).op("Flatten") * self.gain


@stored("ordered_cells")
class Cells(Transform):
    """Each signal or grid, and then the other inputs.

    To centre each cell apart would tie a pattern to its place, so only whole channels are centred.
    Each signal or grid has a mean square of about `share`, and the other inputs no more.
    """

    ordered: tuple[Channels, ...]
    others: Tensor
    mean: Tensor
    gain: Tensor
    """Both are the other inputs'."""

    slides = True

    def __call__(self, rows: Tensor) -> Tensor:
        others = (rows[:, self.others] - self.mean) * self.gain
        return torch.cat([*(channels(rows) for channels in self.ordered), others], dim=1)

    def onnx(self, rows: Value) -> Value:
        parts = [channels.onnx(rows) for channels in self.ordered]
        if len(self.others):
            parts.append((rows.take(self.others) - self.mean) * self.gain)
        return joined(parts)


def share(n_ordered: int, n_others: int) -> float:
    """Return the part of the mean square that a signal or grid has, as do the other inputs."""
    return 1 / (n_ordered + bool(n_others))


@dataclass(frozen=True)
class OrderedCells(Representation):
    shapes: tuple[CellShape, ...]
    sources: tuple[Signal, ...] = field(compare=False)
    """The columns of each shape, where a grid's run line after line."""
    has_others: bool

    @classmethod
    def suited(cls, features: Features) -> Sequence["OrderedCells"]:
        """A grid comes first. Its columns may also be a signal, whose period looks like a line."""
        signals = {
            CellShape(1, signal.columns.shape[1], len(signal.columns), signal.padded): signal
            for signal in features.signals
        }
        readings = [signals] if signals else []
        for edges in GridEdges.suited(features):
            readings.insert(0, _with_grid(edges.grid, signals))
        return [cls._of(reading, features) for reading in readings]

    @classmethod
    def _of(cls, reading: dict[CellShape, Signal], features: Features) -> "OrderedCells":
        sources = tuple(reading.values())
        return cls(tuple(reading), sources, len(_inputs_beside(sources, features)) > 0)

    def fit(self, features: Features) -> Cells:
        others = _inputs_beside(self.sources, features)
        beside = features.rows[:, others]
        mean = beside.mean(0)
        variance = (beside - mean).square().mean(0).sum().clamp_min(1)
        part = share(len(self.shapes), len(others))
        pairs = zip(self.shapes, self.sources, strict=True)
        ordered = tuple(_fit_channels(shape, source, part, features) for shape, source in pairs)
        return Cells(ordered, others, mean, (part / variance).sqrt().expand_as(mean))

    def __str__(self) -> str:
        parts = [*map(str, self.shapes), *["the other columns"] * self.has_others]
        return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else parts[0]


def _fit_channels(shape: CellShape, source: Signal, part: float, features: Features) -> Channels:
    traces, step_gains = fit_traces(source, features), None
    if shape.height == 1:
        steps = traces(features.rows).diff(dim=2)
        step_gains = steps.square_().mean((0, 2)).sqrt().clamp_min(LEAST_STEP).reciprocal()[:, None]
    return Channels(traces, step_gains, math.sqrt(part / shape.n_inputs))


def _with_grid(grid: Grid, signals: dict[CellShape, Signal]) -> dict[CellShape, Signal]:
    """Put a grid in place of the signals that share its columns. One may hold its other colours."""
    columns, apart = grid.columns[None], {}
    for shape, signal in signals.items():
        if any(torch.equal(channel, grid.columns) for channel in signal.columns):
            columns = signal.columns
        elif not torch.isin(signal.columns, grid.columns).any():
            apart[shape] = signal
    return {CellShape(grid.height, grid.width, len(columns)): Signal(columns), **apart}


def _inputs_beside(sources: Sequence[Signal], features: Features) -> Tensor:
    columns = torch.cat([source.columns.flatten() for source in sources]).to(features.rows.device)
    return features.readable(inputs_beside(features, columns, columns[:0]))
