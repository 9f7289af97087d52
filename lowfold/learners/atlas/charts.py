"""Covers rows with overlapping charts. It reads no labels."""

from dataclasses import dataclass

import torch
from torch import Tensor

from lowfold.arrays import in_batches, spread_rows, squared_distances, storable_rank
from lowfold.geometry.mixing import clear_of_rows
from lowfold.storage import stored

MOST_COORDINATES = 48
"""Principal axes that a chart keeps. Finding them is most of the cost of a cover."""
FRAME_ROWS = 320
"""Rows behind each chart's principal axes. More would turn the axes little."""
CENTRE_ROWS = 100
"""Rows a chart that place the centres."""
LLOYD_STEPS = 4
MARGIN = 1.5
"""A polynomial is trusted out to this many times the squared distance of its farthest row."""


@stored("charts")
class Charts:
    centres: Tensor
    """(charts, inputs)."""
    frames: Tensor
    """(charts, coordinates, inputs): local principal axes, scaled to a total variance of one."""
    squared_radii: Tensor
    overlap: int
    """How many charts each point lies on."""

    def coordinates(self, chart: int, inputs: Tensor) -> Tensor:
        """Shapes: (rows, inputs) -> (coordinates, rows), in double precision.

        Beyond the chart's radius they shrink back to its centre, where a polynomial is tame.
        """
        offsets = inputs.double() - self.centres[chart]
        beyond = (offsets.square().sum(1) / self.squared_radii[chart]).clamp_min(1)
        return (self.frames[chart].double() @ offsets.T) / beyond


@dataclass(frozen=True)
class Cover:
    """Charts, and how the rows that made them lie on them."""

    charts: Charts
    nearest: Tensor
    """(rows, overlap): each row's charts."""
    bumps: Tensor
    variances: list[float]
    """Of each local coordinate, in the mean over the charts."""


def bumps(inputs: Tensor, centres: Tensor, overlap: int) -> tuple[Tensor, Tensor]:
    """Return each row's nearest charts, and bumps that are one at the nearest. (rows, overlap).

    A bump reaches zero just as its chart is overtaken by the next, so it is continuous. Balls of
    a fixed radius would leave sparse rows uncovered, and in many dimensions hold all or none.
    """
    # Categories make exact ties, which rounding would settle differently from batch to batch.
    precedence = torch.linspace(1, 1 + 1e-9, len(centres), dtype=inputs.dtype, device=inputs.device)
    distances = squared_distances(inputs, centres) * precedence
    nearest = distances.topk(min(overlap + 1, len(centres)), largest=False).indices
    near = distances.gather(1, nearest)
    edge = near[:, -1:] if len(centres) > overlap else 2 * near[:, -1:]
    # A little slack keeps exact ties from dividing by zero.
    closeness = edge - near[:, :overlap] + 1e-6 * (1 + edge)
    return nearest[:, :overlap], closeness / closeness[:, :1]


def partition_of_unity(closeness: Tensor) -> Tensor:
    """Turn bumps into shares that sum to one, and leave zero with no kink. (rows, overlap)."""
    squares = closeness.square()
    return squares / squares.sum(1, keepdim=True)


def group(keys: Tensor, n_groups: int) -> tuple[Tensor, ...]:
    """Return the positions in `keys`, flattened, of each value below `n_groups`."""
    keys = keys.flatten()
    return tuple(keys.argsort(stable=True).split(keys.bincount(minlength=n_groups).tolist()))


def cover(inputs: Tensor, n_charts: int, overlap: int) -> Cover:
    centres = _centres(
        inputs[spread_rows(len(inputs), max(CENTRE_ROWS * n_charts, 2000))], n_charts
    )
    overlap = min(overlap, len(centres))
    both = in_batches(
        lambda rows: torch.cat(bumps(rows.double(), centres.double(), overlap), dim=1), inputs
    )
    nearest, closeness = both[:, :overlap].long(), both[:, overlap:]
    frames, spectra, radii = [], [], []
    for centre, pairs in zip(centres, group(nearest, len(centres)), strict=True):
        offsets = inputs[pairs // overlap] - centre
        # Not by a stride, which in a panel would meet the same few units again and again.
        some = spread_rows(len(pairs), FRAME_ROWS)
        frame, spectrum = _frame(offsets[some], closeness.flatten()[pairs[some]].to(offsets))
        frames.append(frame)
        spectra.append(spectrum)
        radii.append(torch.cat([offsets.square().sum(1), offsets.new_full((1,), 1e-6)]).max())
    charts = Charts(centres, torch.stack(frames), MARGIN * torch.stack(radii), overlap)
    return Cover(charts, nearest, closeness, torch.stack(spectra).mean(0).tolist())


def _centres(rows: Tensor, n_charts: int) -> Tensor:
    """Place centres by k-means, so that charts are small where rows are many."""
    centres = rows[spread_rows(len(rows), n_charts)]
    for _ in range(LLOYD_STEPS):
        cells = torch.cat([squared_distances(part, centres).argmin(1) for part in rows.split(4096)])
        members = [cell for cell in group(cells, len(centres)) if len(cell)]
        centres = torch.stack([rows[cell].mean(0) for cell in members])
    return clear_of_rows(centres, rows)


def _frame(offsets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Return the scaled principal axes about the centre, and each one's share of the variance."""
    weighted = offsets * (weights / weights.sum()).sqrt()[:, None]
    rank = min(MOST_COORDINATES, offsets.shape[1])
    generator = torch.Generator().manual_seed(0)
    probe = torch.randn(len(offsets), rank, generator=generator).to(offsets)
    basis = torch.linalg.qr(weighted.T @ probe).Q
    basis = torch.linalg.qr(weighted.T @ (weighted @ basis)).Q
    reduced = (weighted @ basis).double()
    variances, turn = torch.linalg.eigh(reduced.T @ reduced)
    total = float(variances.sum())
    total = total if total > 1e-10 else 1.0
    kept = torch.arange(len(variances), device=basis.device) < storable_rank(offsets)
    frame = (basis @ turn.flip(1).to(basis) * kept).T
    return frame / total**0.5, variances.flip(0).clamp_min(0) * kept / total
