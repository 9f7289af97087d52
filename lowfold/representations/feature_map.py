"""Views of encoded rows: the scalings and rotations among which validation chooses."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from lowfold.representations.grid import Edges, Grid
from lowfold.representations.spectrum import RowNormaliser
from lowfold.storage import stored

MOST_AXES = 128
"""Principal axes kept at most. A training step's cost grows with them, and no longer with D."""


@dataclass(frozen=True)
class Lens:
    """How to make a view, before any rows are seen."""

    basis: Literal["columns", "standardised", "shared_unit", "spectrum", "grid"] = "columns"
    """`columns` leaves them apart. The others rotate them onto principal axes, after scaling
    each column, after scaling all together, taking the run of columns that is a spectrum, or
    finding the edges in the run that is a grid."""
    rank: int = MOST_AXES
    whitening: float = 0.0
    """0 keeps each axis's spread, and 1 makes them all equal."""
    normalised: bool = False
    derivative: int = 0
    ramps: bool = False
    whole: bool = False
    """Whether to scale the columns as the basis does, but keep them all and rotate none."""
    run: Grid | None = None
    """Where the spectrum or the grid is. Fewer rows might not show it again."""

    @property
    def bends(self) -> bool:
        """Whether its view has no bound on its slope."""
        return self.normalised or self.basis == "grid"

    def __str__(self) -> str:
        if self.basis == "columns":
            return "scaled columns with ramps" if self.ramps else "scaled columns"
        if self.whole:
            return "all columns in one unit" if self.basis == "shared_unit" else "scaled columns"
        if self.rank == 0:
            return "the columns that bear on the target"
        source = {
            "standardised": "scaled columns",
            "shared_unit": "columns in one unit",
            "spectrum": ("spectra", "first derivatives", "second derivatives")[self.derivative],
            "grid": "edges in a grid",
        }[self.basis]
        return (
            f"up to {self.rank} principal axes of {source}"
            + (" after row normalisation" if self.normalised else "")
            + (f", whitened by {self.whitening:g}" if self.whitening else "")
        )


@stored("view")
class View:
    """A fitted lens. Its output has mean zero and a total variance of one."""

    front: RowNormaliser | Edges | None
    axes: Tensor
    """(encoded inputs or the front's outputs, rank)."""
    kept: Tensor
    """The encoded inputs that pass beside the axes."""
    ramp_columns: Tensor
    ramp_knots: Tensor
    """(2, ramps): where each ramp starts and stops."""
    mean: Tensor
    gain: Tensor
    """(view inputs,)."""

    def __call__(self, rows: Tensor) -> Tensor:
        """Shapes: (rows, encoded inputs) -> (rows, view inputs)."""
        parts = [(self.front(rows) if self.front else rows) @ self.axes]
        if len(self.kept):
            parts.append(rows if len(self.kept) == rows.shape[1] else rows[:, self.kept])
        if len(self.ramp_columns):
            # Unlike a clamp, these share the slope between two ramps for a cell on their knot.
            start, stop = self.ramp_knots
            cells = rows[:, self.ramp_columns].maximum(start).minimum(stop)
            parts.append((cells - start) / (stop - start))
        return torch.cat(parts, dim=1).sub_(self.mean).mul_(self.gain)

    def slope_map(self, scales: Tensor) -> Tensor | None:
        """Return a matrix that stretches a change in the number columns no less than the view.

        `scales` holds the encoded change for one unit of each. A front has no such limit.

        Shapes: (number columns,) -> (any, view inputs).
        """
        if self.front:
            return None
        if len(self.ramp_columns):
            # A column is on one ramp at a time, and its ramps come beside it, not beside axes.
            steepest = (1 + self.ramp_knots.diff(dim=0)[0] ** -2).sqrt() * scales[self.ramp_columns]
            return (
                torch.eye(len(self.mean)).to(scales) * max(steepest.max(), scales.max()) * self.gain
            )
        passed = torch.arange(len(scales), device=scales.device)[:, None] == self.kept
        return torch.cat([self.axes[: len(scales)], passed], dim=1) * scales[:, None] * self.gain
