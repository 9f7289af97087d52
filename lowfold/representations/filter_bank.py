"""One layer of fixed, dilated filters along a signal, with ReLU ramps pooled over the trace.

As in MiniRocket and Hydra (Dempster, Schmidt and Webb, 2021 and 2023) the filters are not trained.
Here each doubling of the dilation also averages neighbouring cells and halves the positions, so a
trace costs about three times its length at all scales together.
"""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Floats, in_recomputed_batches, spread_rows
from lowfold.graph.value import Value, joined
from lowfold.representations.traces import Traces
from lowfold.storage import stored

TAPS = 9
N_REGIONS = 6
REGIONAL_EVERY = 4
"""One unit in this many is also pooled over each region, which tells where a pattern lies."""
MIXED_CHANNELS = 9
"""A filter reads up to this many, and most read few."""
READ_LEVELS = 0.4
"""Of the filters on values. The others sum to zero, and so ignore a baseline that drifts."""
DRAWN_WINDOWS, DRAWN_CELLS = 256, 2**16
"""The ramps are placed by so many windows, from rows that hold about so many cells."""
RAMP_SHARES = (0.004, 0.1)
"""Of a unit's outputs, those that lie on its ramp. Narrow ramps count the positions past a
threshold, and wide ones measure how far past."""
NARROWEST = 1e-3
"""Where outputs tie, this keeps a ramp far wider than their rounding."""
BATCH_CELLS, GRADIENT_CELLS = 2**18, 2**13
CACHED_UNITS, DEVICE_UNITS = 2**17, 2**26
"""Worked out at once on a CPU, and on a GPU."""
VECTOR = 32
"""A scale has a multiple of so many units, whose peaks are then found three times as fast."""
SLIVER = 0.01
"""Of one position: keeps the mean over an empty region finite."""


@stored("filter_bank")
class FilterBank:
    traces: Traces
    of_steps: bool
    """Whether it reads the steps between cells, whose averages keep the finest detail."""
    filters: Tensor
    """(scales, channels × taps, units)."""
    biases: Tensor
    """(scales, units)."""

    @property
    def is_regional(self) -> Tensor:
        """Mark the outputs that are pooled over a region, and not over the whole trace."""
        n_scales, n_units = self.biases.shape
        n_whole = (2 + self.traces.padded) * n_units
        return (torch.arange(n_whole + n_units // REGIONAL_EVERY * N_REGIONS) >= n_whole).repeat(
            n_scales
        )

    def __call__(self, rows: Tensor) -> Tensor:
        """Return each unit's mean and peak, its total if lengths differ, and the regions' means.

        Shapes: (rows, encoded inputs) -> (rows, outputs).
        """
        n_cells = GRADIENT_CELLS if rows.requires_grad else BATCH_CELLS
        return in_recomputed_batches(self.pooled, rows, n_cells // self.traces.columns.numel() + 1)

    def pooled(self, rows: Tensor) -> Tensor:
        parts = []
        for scale, (windows, inside) in enumerate(_scales(self.traces, self.of_steps, rows)):
            regions = _regions(inside)
            sums, peaks, regional = self._units_pooled(scale, windows, inside, regions)
            parts += [sums / (inside.sum(2) + SLIVER), (peaks.relu() + 1).sqrt()]
            parts += [sums / inside.shape[2]] * self.traces.padded
            parts.append((regional / (regions.sum(2, keepdim=True) + SLIVER)).flatten(1))
        return torch.cat(parts, dim=1)

    def _units_pooled(
        self, scale: int, windows: Tensor, inside: Tensor, regions: Tensor
    ) -> list[Tensor]:
        filters, biases, pieces = self.filters[scale], self.biases[scale], []
        size = (CACHED_UNITS if filters.is_cpu else DEVICE_UNITS) // len(biases) // windows.shape[1]
        whole = (part.expand(len(windows), -1, -1) for part in (inside, regions))
        for some, mask, weights in zip(
            *(p.split(size + 1) for p in (windows, *whole)), strict=True
        ):
            units = (some.flatten(2) @ filters).add_(biases)
            peaks = units.amax(1)
            ramps = units.clamp(0, 1) if units.requires_grad else units.clamp_(0, 1)
            sums = (mask @ ramps)[:, 0] if self.traces.padded else ramps.sum(1)
            pieces.append((sums, peaks, weights @ ramps[..., : len(biases) // REGIONAL_EVERY]))
        return [torch.cat(part) for part in zip(*pieces, strict=True)]

    def onnx(self, rows: Value) -> Value:
        """`Conv` has no double form in onnxruntime, so each position's window is gathered."""
        level, parts = self.traces.onnx(rows), []
        inside, (n_channels, length) = self.traces.inside_onnx(level), self.traces.columns.shape
        if self.of_steps:
            level = level.take(_pairs(length, 1)[1], 2) - level
        for scale, (filters, biases) in enumerate(zip(self.filters, self.biases, strict=True)):
            if scale:
                left, right = _pairs(length, scale)
                level, inside = (
                    (v.take(left, 2) + v.take(right, 2)) / 2.0 for v in (level, inside)
                )
                length = len(left)
            cells = torch.arange(n_channels * length).view(1, -1, length).double()
            windows = level.op("Flatten").take(_windows(cells, scale)[0].flatten(1).long())
            units = windows @ filters + biases
            places = inside.op("CumSum", np.int64(2)) - inside / 2.0
            places = places * (N_REGIONS - 1.0) / (inside.sum(2) + SLIVER)
            hats = 1.0 - (places - np.arange(N_REGIONS, dtype=np.float64)[:, None]).op("Abs")
            weights = joined([inside, hats.op("Relu") * inside])
            sums = weights @ units.clamp(0.0, 1.0)
            means = sums / (weights.sum(2) + SLIVER)
            peaks = (units.op("Relu").op("ReduceMax", [1]) + 1.0).op("Sqrt")
            totals = [sums.span(0, 1) / float(length)] * self.traces.padded
            regional = means.span(1, N_REGIONS + 1).span(0, len(biases) // REGIONAL_EVERY, 2)
            parts += [part.op("Flatten") for part in (means.span(0, 1), peaks, *totals, regional)]
        return joined(parts)


def fit_filter_bank(traces: Traces, of_steps: bool, rows: Tensor, n_units: int) -> FilterBank:
    """Draw about so many units in all, each with its ramp where its outputs vary."""
    random, (n_channels, length) = np.random.default_rng(int(of_steps)), traces.columns.shape
    some = spread_rows(len(rows), min(DRAWN_WINDOWS, DRAWN_CELLS // (n_channels * length) + 32))
    n_units = VECTOR * max(round(n_units / _n_scales(length) / VECTOR), 1)
    filters, biases = [], []
    for windows, inside in _scales(traces, of_steps, rows[some]):
        places = np.flatnonzero((inside >= inside.max() / 2).expand(len(some), 1, -1).cpu().numpy())
        drawn = torch.from_numpy(random.choice(places, DRAWN_WINDOWS))
        taps = _drawn_filters(n_channels, n_units, of_steps, random).to(rows)
        outputs = windows[drawn // inside.shape[2], drawn % inside.shape[2]].flatten(1) @ taps
        starts, widths = torch.from_numpy(_drawn_ramps(outputs.cpu().numpy(), random)).to(rows)
        filters.append(taps / widths)
        biases.append(-starts / widths)
    return FilterBank(traces, of_steps, torch.stack(filters), torch.stack(biases))


def _drawn_ramps(outputs: Floats, random: np.random.Generator) -> Floats:
    """Return where each unit's ramp starts, and its width: from one quantile to a near one.

    Shapes: (windows, units) -> (2, units).
    """
    ordered, n_units = np.sort(outputs.T), outputs.shape[1]
    shares = RAMP_SHARES[0] * (RAMP_SHARES[1] / RAMP_SHARES[0]) ** random.random(n_units)
    firsts = (1 - shares) * random.random(n_units)
    places = np.stack([firsts, firsts + shares]) * (len(outputs) - 1)
    below, above = (ordered[np.arange(n_units), places.astype(int) + i] for i in (0, 1))
    starts, stops = below + (above - below) * (places % 1)
    return np.stack([starts, np.maximum(stops - starts, NARROWEST)])


def _drawn_filters(
    n_channels: int, n_units: int, of_steps: bool, random: np.random.Generator
) -> Tensor:
    taps = random.standard_normal((n_channels, TAPS, n_units))
    filters = taps - taps.mean(1, keepdims=True)
    if not of_steps:
        edges = np.diff(filters[:, 1:], axis=1, prepend=0, append=0)
        filters = np.where(random.random(n_units) < READ_LEVELS, taps, edges)
    n_mixed = ((min(n_channels, MIXED_CHANNELS) + 1) ** random.random(n_units)).astype(int)
    filters *= random.random((n_channels, 1, n_units)).argsort(0) < n_mixed
    return torch.from_numpy(filters).flatten(0, 1)


def _n_scales(length: int) -> int:
    return int(math.log2((length - 1) / (TAPS - 1))) + 1


def _pairs(length: int, scale: int) -> tuple[Tensor, Tensor]:
    """Return the cells of the last scale that each of this one averages."""
    step = min(scale, 2)
    left = torch.arange(0, length, step)
    return left, (left + step).clamp_max(length - 1)


def _scales(traces: Traces, of_steps: bool, rows: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield the windows of moving averages of 1, 2, 4 … cells, and how far each is not padding.

    From the second scale on, neighbouring averages overlap by half.
    """
    level = traces(rows)
    inside = traces.inside(level if traces.padded else level[:1])
    if of_steps:
        level = level.diff(dim=2, append=level[..., -1:])
    for scale in range(_n_scales(level.shape[2])):
        if scale:
            left, right = _pairs(level.shape[2], scale)
            level, inside = ((part[..., left] + part[..., right]) / 2 for part in (level, inside))
        yield _windows(level, scale), inside


def _windows(level: Tensor, scale: int) -> Tensor:
    """Shapes: (rows, channels, positions) -> (rows, positions, channels, taps)."""
    dilation = min(scale + 1, 2)
    reach = TAPS // 2 * dilation
    padded = torch.nn.functional.pad(level, (reach, reach), "replicate")
    return padded.unfold(2, 2 * reach + 1, 1)[..., ::dilation].transpose(1, 2)


def _regions(inside: Tensor) -> Tensor:
    """Weigh overlapping regions, from each trace's own start to its end.

    Shapes: (rows, 1, positions) -> (rows, regions, positions).
    """
    places = (inside.cumsum(2) - inside / 2) * (N_REGIONS - 1)
    places /= inside.sum(2, keepdim=True) + SLIVER
    hats = 1 - (places - torch.arange(N_REGIONS, device=inside.device)[:, None]).abs()
    return hats.relu_().mul_(inside)
