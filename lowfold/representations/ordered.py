"""Signals and grids kept in order, cell by cell, for a learner whose filters slide over them."""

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


@dataclass(frozen=True)
class CellShape:
    """A grid's, or with a height of one a signal's."""

    height: int
    width: int
    n_channels: int
    padded: bool = False
    """Whether a further channel, the last, marks the cells that are not padding."""

    @property
    def sides(self) -> tuple[int, int, int]:
        return self.height, self.width, self.n_channels + self.padded

    @property
    def n_inputs(self) -> int:
        return self.height * self.width * (self.n_channels + self.padded)

    def __str__(self) -> str:
        channels = f" in {self.n_channels} channels" if self.n_channels > 1 else ""
        if self.height > 1:
            return f"a grid of {self.height} × {self.width} cells{channels}"
        return f"a signal of {'up to ' * self.padded}{self.width:,} values{channels}"


@stored("ordered_cells")
class Cells(Transform):
    """Each signal or grid, with a position's channels together, and then the other inputs.

    To centre each cell apart would tie a pattern to its place, so only whole channels are centred.
    Each signal or grid has a mean square of about `share`, and the other inputs no more.
    """

    traces: tuple[Traces, ...]
    others: Tensor
    mean: Tensor
    gain: Tensor
    """Both are the other inputs'."""

    slides = True

    def __call__(self, rows: Tensor) -> Tensor:
        parts = []
        for traces in self.traces:
            cells = traces(rows)
            if traces.padded:
                cells = torch.cat([cells, traces.inside(cells)], dim=1)
            parts.append(cells.mT.flatten(1) * self._cell_size(traces))
        return torch.cat([*parts, (rows[:, self.others] - self.mean) * self.gain], dim=1)

    def onnx(self, rows: Value) -> Value:
        parts = []
        for traces in self.traces:
            cells = traces.onnx(rows)
            if traces.padded:
                cells = joined([cells, traces.inside_onnx(cells)])
            parts.append(
                cells.op("Transpose", perm=[0, 2, 1]).op("Flatten") * self._cell_size(traces)
            )
        if len(self.others):
            parts.append((rows.take(self.others) - self.mean) * self.gain)
        return joined(parts)

    def _cell_size(self, traces: Traces) -> float:
        n_channels, length = traces.columns.shape
        part = share(len(self.traces), len(self.others))
        return float((part / (length * (n_channels + traces.padded))) ** 0.5)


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
        return [
            cls(tuple(found), sources, bool(len(_inputs_beside(sources, features))))
            for found in readings
            for sources in [tuple(found.values())]
        ]

    def fit(self, features: Features) -> Cells:
        others = _inputs_beside(self.sources, features)
        beside = features.rows[:, others]
        mean = beside.mean(0)
        variance = (beside - mean).square().mean(0).sum().clamp_min(1)
        gain = (share(len(self.shapes), len(others)) / variance).sqrt().expand_as(mean)
        traces = tuple(fit_traces(source, features) for source in self.sources)
        return Cells(traces, others, mean, gain)

    def __str__(self) -> str:
        parts = [*map(str, self.shapes), *["the other columns"] * self.has_others]
        return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else parts[0]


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
