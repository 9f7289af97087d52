"""The transform that the built-in representations share: some axes, columns and pieces."""

import torch
from torch import Tensor

from lowfold.graph.value import Value, joined
from lowfold.representations.features import Features
from lowfold.representations.protocol import Transform
from lowfold.storage import stored

BLOCK_VARIANCE = 16
"""However wide, a block of columns weighs as this many, so that the others are still heard."""


@stored("view", piece_columns="ramp_columns", piece_knots="ramp_knots")
class FeatureMap(Transform):
    front: Transform | None
    """What the rows pass through before the axes."""
    axes: Tensor | None
    """(encoded inputs or the front's outputs, rank). Without any, those all pass as they are."""
    kept: Tensor
    """The encoded inputs that pass beside the axes."""
    piece_columns: Tensor
    piece_knots: Tensor
    """(2, pieces): where each piece of a piecewise-linear encoding starts and stops."""
    mean: Tensor
    gain: Tensor
    """(outputs,)."""
    first: Transform | None = None
    """What the rows pass through before all else. It gives one output for each input."""

    @property
    def differentiable(self) -> bool:
        return all(part.differentiable for part in (self.first, self.front) if part)

    @property
    def slides(self) -> bool:
        return self.front is not None and self.front.slides

    def __call__(self, rows: Tensor) -> Tensor:
        rows = self.first(rows) if self.first else rows
        fronted = self.front(rows) if self.front else rows
        parts = [fronted if self.axes is None else fronted @ self.axes]
        if len(self.kept):
            parts.append(rows if len(self.kept) == rows.shape[1] else rows[:, self.kept])
        if len(self.piece_columns):
            # Unlike a clamp, these share the gradient between two pieces for a cell on their knot.
            start, stop = self.piece_knots
            cells = rows[:, self.piece_columns].maximum(start).minimum(stop)
            parts.append((cells - start) / (stop - start))
        return torch.cat(parts, dim=1).sub_(self.mean).mul_(self.gain)

    def onnx(self, rows: Value) -> Value:
        rows, parts = self.first.onnx(rows) if self.first else rows, []
        if self.axes is None or self.axes.shape[1]:
            fronted = self.front.onnx(rows) if self.front else rows
            parts.append(fronted if self.axes is None else fronted @ self.axes)
        parts.append(rows.take(self.kept))
        if len(self.piece_columns):
            start, stop = self.piece_knots
            cells = rows.take(self.piece_columns).clamp(start, stop)
            parts.append((cells - start) / (stop - start))
        return (joined(parts) - self.mean) * self.gain

    def lipschitz_map(self, scales: Tensor) -> Tensor | None:
        if self.first or self.front or self.axes is None:
            return None
        if len(self.piece_columns):
            # A column is on one piece at a time, and its pieces come beside it, not beside axes.
            stretch = (1 + self.piece_knots.diff(dim=0)[0] ** -2).sqrt()
            steepest = max((stretch * scales[self.piece_columns]).max(), scales.max())
            return torch.eye(len(self.mean)).to(scales) * steepest * self.gain
        passed = torch.arange(len(scales), device=scales.device)[:, None] == self.kept
        return torch.cat([self.axes[: len(scales)], passed], dim=1) * scales[:, None] * self.gain


def fit_feature_map(
    features: Features,
    *,
    front: Transform | None = None,
    axes: Tensor | None = None,
    kept: Tensor | None = None,
    pieces: tuple[Tensor, Tensor] | None = None,
    proportions: Tensor | None = None,
    kept_gain: float = 1.0,
) -> FeatureMap:
    """Join these parts, and scale the whole. By default every input is kept, with no axes.

    With `proportions`, the number columns are scaled by them, and weigh together as one block.
    `kept_gain` scales the kept inputs beside the axes, where there are no pieces.
    """
    rows = features.rows
    every = torch.arange(rows.shape[1], device=rows.device)
    if axes is None and front is None:
        axes = rows.new_zeros(rows.shape[1], 0)
    kept = features.readable(every if kept is None else kept)
    if axes is not None and not axes.shape[1] + len(kept):
        # On these rows no column varies, or none passes screening. A learner still needs an input.
        kept = every[:1]
    parts = (front, axes, kept, *(pieces or (every[:0], rows.new_zeros(2, 0))))
    raw = FeatureMap(*parts, rows.new_zeros(1), rows.new_ones(1))(rows)
    mean, gain = raw.mean(0), raw.new_ones(raw.shape[1])
    if kept_gain != 1:
        gain[raw.shape[1] - len(kept) :] = kept_gain
    variances = (raw - mean).square_().mean(0)
    if proportions is not None:
        total = variances[: features.n_numbers] @ proportions**2
        gain[: features.n_numbers] = proportions * (BLOCK_VARIANCE / total).sqrt()
    variance = float(variances @ gain.square())
    return FeatureMap(*parts, mean, gain * (variance**-0.5 if variance > 1e-12 else 1.0))
