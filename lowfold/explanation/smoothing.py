"""Contributions along a spectrum or a trace, shared with their neighbours where those cancel.

A model that reads slopes gives neighbouring cells huge contributions of opposite signs. Only their
sum over a stretch is stable, or says anything.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor

from lowfold.explanation.subjects import Subject

NEIGHBOURLY = 0.9
"""The correlation of each column with the next in a run."""
CELLS_A_WIDTH = 16
"""A run has at least so many cells for each in the deviation of its widest window."""
CANCELLING = 2.0
"""A window is wide enough once the widest would shrink the contributions by no more than this."""


@dataclass(frozen=True)
class Window:
    run: Tensor
    """Columns in their order."""
    width: float
    """The deviation of a Gaussian, in cells."""

    def __call__(self, contributions: Tensor) -> Tensor:
        """Their sum is kept. Shapes: (..., columns) -> (..., run)."""
        cells = contributions[..., self.run].numpy()
        return torch.from_numpy(gaussian_filter1d(cells, self.width, mode="reflect"))


def fit_windows(subject: Subject, determined: Tensor, contributions: Tensor) -> list[Window]:
    """Shapes: (columns,) of flags, (rows, columns)."""
    windows = []
    for run in _runs(subject, determined):
        widths = [2.0**power for power in range((len(run) // CELLS_A_WIDTH).bit_length())]
        sizes = [Window(run, width)(contributions).abs().sum() for width in widths]
        if sizes and contributions[:, run].abs().sum() > (enough := CANCELLING * sizes[-1]):
            windows.append(Window(run, widths[sum(bool(size > enough) for size in sizes)]))
    return windows


def _runs(subject: Subject, determined: Tensor) -> list[Tensor]:
    if signals := subject.encoder.signals:
        return [run for signal in signals for run in signal.columns if determined[run].all()]
    imputer = subject.encoder.imputer
    loadings = imputer.loadings / (imputer.loadings.square().sum(1, True) + imputer.noise).sqrt()
    marks = determined[: len(loadings)]
    linked = ((loadings[:-1] * loadings[1:]).sum(1) > NEIGHBOURLY) & marks[:-1] & marks[1:]
    runs = np.split(np.arange(len(loadings)), np.flatnonzero(~linked.numpy()) + 1)
    return [torch.from_numpy(run) for run in runs if len(run) >= CELLS_A_WIDTH]
