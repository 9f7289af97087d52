"""The spaces in which near copies are sought, since some columns may vary within a group."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Flags, Integers, in_batches, principal_axes, spread_rows

FINE_VALUES = 16
"""An input with fewer values is a flag, a grade or a scan's number: rows tie in it by chance."""
MOST_INPUTS = 128
"""Inputs that a pair is judged on where not all are needed."""
AXES = 24
TELLING = 2.0
"""An axis is kept if all rows spread this many times as widely along it as siblings do."""
SURE = 6.0
"""No axis spreads wider, or one would outweigh the rest and strangers would meet on it."""
STEADY = 0.6
"""An input is kept if siblings are close in it this often, relative to the steadiest."""


@dataclass(frozen=True)
class View:
    """Some of the coordinates of every row."""

    rows: Tensor
    kept: Integers

    def points(self, which: Integers) -> Tensor:
        rows = self.rows[which]
        return rows if len(self.kept) == rows.shape[1] else rows[:, self.kept]

    def only(self, marks: Flags) -> "View":
        return View(self.rows, self.kept[marks])

    def thinned(self) -> "View":
        return View(self.rows, self.kept[spread_rows(len(self.kept), MOST_INPUTS).numpy()])

    def count_values(self, which: Integers, step: float = 0.0) -> Integers:
        """Count each coordinate's different values, after rounding to `step` if one is given."""
        ordered = np.sort(self.points(which).numpy().T, axis=1)
        ordered = (ordered / step).round() if step else ordered
        return np.asarray((np.diff(ordered, axis=1) > 0).sum(1) + 1)


def principal_view(view: View, anchors: Integers) -> View | None:
    """Whiten the axes that stand above the noise, if there are few.

    This averages away a spectrum's noise, and gives a baseline that shifts from scan to scan
    the weight of one column instead of all.
    """
    if len(view.kept) < AXES:
        return None
    points = view.points(anchors)
    axes, deviations = principal_axes(points - points.mean(0), AXES)
    strong = deviations > 2 * deviations[-1]
    if strong.sum() < 2:
        return None
    return _projected(view, (axes / deviations)[:, strong])


def levelled_view(view: View, anchors: Integers, units: Tensor) -> View | None:
    """Take a straight baseline out of rows that are curves. `units` are the numbers' scales."""
    kept = view.kept[view.kept < len(units)]
    if len(kept) < AXES:
        return None
    cells = View(view.rows, kept).points(anchors)
    if cells.diff(dim=1).var(0).median() > 0.5 * cells.var(0).median():
        return None
    view = View(view.rows, kept).thinned()
    lines = torch.from_numpy(np.vander(view.kept / len(units), 2)) / units[view.kept, None]
    return _projected(view, torch.linalg.qr(lines, mode="complete").Q[:, 2:])


def sibling_view(view: View, anchors: Integers, rows: Integers, siblings: Integers) -> View | None:
    """Measure in units of how siblings differ, along the axes in which strangers differ more.

    These are Fisher's discriminants, among as many principal axes as the pairs can tell apart.
    """
    n_axes = min(AXES, len(view.kept), len(rows) // 3)
    if n_axes < 2:
        return None
    points = view.points(anchors).double()
    points = points - points.mean(0)
    axes = principal_axes(points, n_axes)[0]
    gaps = (view.points(rows) - view.points(siblings)).double() @ axes
    variances, turns = torch.linalg.eigh(gaps.T @ gaps / (2 * len(gaps)))
    axes = axes @ turns / (variances + 1e-3 * variances.mean() + 1e-9).sqrt()
    turns, deviations = principal_axes(points @ axes, axes.shape[1])
    telling = deviations > TELLING
    if telling.sum() < 2:
        return None
    return _projected(view, (axes @ turns * (SURE / deviations).clamp(max=1))[:, telling])


def _projected(view: View, axes: Tensor) -> View:
    projection = view.rows.new_zeros(view.rows.shape[1], axes.shape[1])
    projection[view.kept] = axes.to(projection.dtype)
    return View(in_batches(lambda rows: rows @ projection, view.rows), np.arange(axes.shape[1]))


def likeliest_siblings(view: View, anchors: Integers, candidates: Integers) -> Integers:
    """Choose by the product of the gaps, which a few near ties make small whatever the rest.

    Shapes: (anchors,), (anchors, candidates) -> (anchors,).
    """
    view = view.thinned()
    cells = view.rows.numpy()
    points = cells[np.ix_(anchors, view.kept)]
    gaps = (np.abs(cells[np.ix_(rows, view.kept)] - points) for rows in candidates.T)
    best = np.argmin([np.log(gap + 0.01).sum(1) for gap in gaps], axis=0)
    return np.asarray(candidates[np.arange(len(anchors)), best])


def steady_coordinates(view: View, anchors: Integers, partners: Integers) -> Flags:
    """Mark the coordinates in which partners are very close more often than strangers are.

    Only some partners need be siblings. A scan's number, a pulse and noise are not marked.
    """
    strangers = np.random.default_rng(0).integers(len(view.rows), size=len(anchors))
    points = view.points(anchors).numpy()
    by_chance = np.abs(points - view.points(strangers).numpy())
    close = np.partition(by_chance.T, len(anchors) // 12)[:, len(anchors) // 12]
    chance = (by_chance <= close).mean(0)
    seen = (np.abs(points - view.points(partners).numpy()) <= close).mean(0)
    excess = (seen - chance) / (1.05 - chance)
    steadiest = np.sort(excess)[-2:][0]
    return np.asarray((excess >= STEADY * steadiest) | (steadiest < 0.15))


def heights(view: View, which: Integers, direction: Tensor) -> Tensor:
    """Return how far along a direction each of these rows lies."""
    blocks = np.array_split(which, 1 + len(which) * view.rows.shape[1] // 2**21)
    return torch.cat([view.points(block).to(direction.dtype) @ direction for block in blocks])
