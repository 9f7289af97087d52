"""Cuts a spectrum or a signal into bands, and an image into patches. It reads no labels."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor

from lowfold.arrays import Floats, Integers
from lowfold.supervised.importance.groups import Surroundings, fit_surroundings

FINEST = 512
"""A longer signal is averaged down to this before it is cut."""
EVENNESS = 2.0
"""What a band's squared log width, against the average's, costs beside a cut's log curvature."""
MARGIN = 0.25
"""The strips beside a band or a patch, and a band's tapered ends, are this share of it wide."""


def cut_bands(traces: Tensor, n_bands: int) -> list[range]:
    """Cut where the rows' curvatures differ least, which is between their peaks.

    Plain correlation would not do: a baseline makes it near one everywhere. Bands are from half
    to twice the average width. Shapes: (rows, length), in the columns' own units.
    """
    length, step = traces.shape[1], math.ceil(traces.shape[1] / FINEST)
    cells = torch.avg_pool1d(traces - traces.mean(0), step, ceil_mode=True).double().numpy()
    width = cells.shape[1] / n_bands
    bends = gaussian_filter1d(cells, max(width / 8, 0.7), order=2, mode="nearest")
    energy = gaussian_filter1d(np.square(bends).mean(0), width / 8)
    energy = np.log(energy + 1e-9 * energy.mean() + 1e-300)
    energy -= gaussian_filter1d(energy, width)
    cuts = _cheapest_cuts(np.r_[0, (energy[1:] + energy[:-1]) / 2, 0], n_bands)
    return [range(start * step, min(stop * step, length)) for start, stop in pairwise(cuts)]


def _cheapest_cuts(costs: Floats, n_bands: int) -> list[int]:
    """`costs` is of a cut before each cell, and after the last."""
    ends, usual = np.arange(len(costs)), (len(costs) - 1) / n_bands
    widths = np.arange(math.ceil(usual / 2), int(2 * usual) + 1)
    starts = (ends[:, None] - widths).clip(min=0)
    unevenness = np.where(ends[:, None] < widths, np.inf, EVENNESS * np.log(widths / usual) ** 2)
    least, choices = np.where(ends, np.inf, 0.0), []
    for _ in range(n_bands):
        totals = least[starts] + unevenness
        choices.append(starts[ends, totals.argmin(1)])
        least = totals.min(1) + costs
    cuts = [len(costs) - 1]
    for previous in reversed(choices):
        cuts.append(int(previous[cuts[-1]]))
    return cuts[::-1]


def band_surroundings(rows: Tensor, run: Integers, band: range, scale: Tensor) -> Surroundings:
    """Taper the band's ends, until a swap bends a row there no more than rows bend anyway.

    So a smooth spectrum gets no step, and in a rough signal the end columns count in full.
    """
    margin, columns = max(int(MARGIN * len(band)), 1), run[band.start : band.stop]
    strips = run[max(band.start - margin, 0) : band.start], run[band.stop : band.stop + margin]
    # At the run's end a second strip, further in, tells the baseline's slope.
    further = run[:0]
    if not band.start:
        further = run[band.stop + 3 * margin :][:margin]
    elif band.stop == len(run):
        further = run[: max(band.start - 3 * margin, 0)][-margin:]
    around, scale = fit_surroundings(rows, columns, [*strips, further]), scale[columns]
    usual = (rows[:, columns] * scale).diff(n=2, dim=1).std(0).median()
    steps = 2 * (around.deviations(rows, columns) * scale)[:, [0, -1]].std(0)
    floors = (usual / steps).nan_to_num(1.0).clamp_max(1)
    floors[[not len(strip) for strip in strips]] = 1
    inward = (torch.arange(len(band)) + 0.5) / (MARGIN * len(band))
    rise = (inward.clamp_max(1) * math.pi / 2).sin().square()
    taper = (floors[0] + (1 - floors[0]) * rise) * (floors[1] + (1 - floors[1]) * rise.flip(0))
    return replace(around, taper=taper.to(rows))


def cut_patches(height: int, width: int, n_a_side: int) -> Iterator[tuple[range, range]]:
    def spans(n_cells: int) -> list[range]:
        ends = np.linspace(0, n_cells, min(n_a_side, n_cells // 2) + 1).round().astype(int)
        return [range(*pair) for pair in pairwise(ends)]

    return product(spans(height), spans(width))


def patch_surroundings(
    rows: Tensor, cells: Integers, columns: Integers, down: range, across: range
) -> Surroundings:
    """`cells` is (height, width) of columns. An image has edges anyway, so there is no taper."""
    top, bottom, left, right = down.start, down.stop, across.start, across.stop
    margin = max(int(MARGIN * len(down)), 1)
    strips = (
        cells[max(top - margin, 0) : top, left:right],
        cells[bottom : bottom + margin, left:right],
        cells[top:bottom, max(left - margin, 0) : left],
        cells[top:bottom, right : right + margin],
    )
    return fit_surroundings(rows, columns, [strip.ravel() for strip in strips])
