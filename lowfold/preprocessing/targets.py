"""Target columns as the learners' outputs, and back to the user's units and labels."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Flags, Floats, coarse_limit
from lowfold.errors import InvalidInput
from lowfold.preprocessing.categories import Levels
from lowfold.spelling import Label
from lowfold.storage import stored

LARGEST = 1e70
"""The spread of a squared error takes a fourth power, which must not overflow."""
NARROWEST = 1 / LARGEST
"""Nor may it underflow."""
PILE_UP = 0.02
"""With this share of rows exactly at its least or greatest value, a target stops there."""
TAIL, LONGEST_TAIL = 0.97, 20.0
"""An amount may pass its largest value by that value's ratio to this quantile, up to this ratio.
More lets an exponential run further where there were no rows."""


@stored("number_targets")
class NumberTargets:
    names: tuple[str, ...]
    centre: Tensor
    scale: Tensor
    low: Tensor
    high: Tensor

    @property
    def units(self) -> Tensor:
        """The size of an output of one, in the user's units."""
        return self.scale

    def read(self, frame: pd.DataFrame) -> Floats:
        """Shapes: (rows, targets)."""
        return _values(frame, self.names)

    def outputs(self, values: Floats) -> Tensor:
        return ((torch.from_numpy(values) - self.centre) / self.scale).float()

    def clipped(self, means: Tensor) -> Tensor:
        limits = ((limit - self.centre) / self.scale for limit in (self.low, self.high))
        return means.clamp(*(limit.to(means) for limit in limits))

    def decode(self, means: Tensor) -> Tensor:
        """Return values in the targets' units, clipped as Theorem 4.1's class is."""
        return (means.cpu().double() * self.scale + self.centre).clamp(self.low, self.high)


@stored("class_target")
class ClassTarget:
    names: tuple[str, ...]
    labels: tuple[Label, ...]

    @property
    def units(self) -> Tensor:
        return torch.ones(len(self.labels), dtype=torch.float64)

    @cached_property
    def _levels(self) -> Levels:
        return Levels(self.labels)

    def read(self, frame: pd.DataFrame) -> Floats:
        """Return each row's position in `labels`, negative if it has none. Shapes: (rows, 1)."""
        return self._levels.find(frame[self.names[0]])[:, None].astype(np.float64)

    def outputs(self, values: Floats) -> Tensor:
        return (torch.from_numpy(values) == torch.arange(len(self.labels))).float()

    def clipped(self, means: Tensor) -> Tensor:
        return means

    def decode(self, means: Tensor) -> Tensor:
        """A class's mean is its probability."""
        return means.cpu().double()


Target = NumberTargets | ClassTarget


def read_numbers(frame: pd.DataFrame, names: Sequence[str]) -> Floats:
    """Return (rows, columns), with NaN for a cell that is empty or infinite."""
    values = _values(frame, names)
    values[np.isinf(values)] = np.nan
    return values


def labelled(frame: pd.DataFrame, names: Sequence[str], *, every: bool = True) -> Flags:
    """Mark the rows where every target, or else any, is present and finite."""
    marks = np.empty((len(names), len(frame)), dtype=np.bool_)
    for present, name in zip(marks, names, strict=True):
        cells = frame[name]
        present[:] = (
            np.isfinite(_values(frame, [name])[:, 0])
            if cells.dtype.kind == "f"
            else cells.notna().to_numpy()
        )
    return np.asarray(marks.all(0) if every else marks.any(0))


def fit_number_targets(frame: pd.DataFrame, names: Sequence[str]) -> NumberTargets:
    """Standardise each target, by the cells that are present and finite."""
    values = _finite_values(frame, names)
    least, most = np.nanmin(values, 0), np.nanmax(values, 0)
    for name, constant in zip(names, least == most, strict=True):
        if constant:
            raise InvalidInput(
                "constant_target", f'Target "{name}" has one value in every row. Choose another.'
            )
    if (huge := np.maximum(most, -least) > LARGEST).any():
        raise InvalidInput(
            "target_too_large",
            f'"{names[int(huge.argmax())]}" has values beyond {LARGEST:g}, whose errors cannot be '
            "measured. Empty any that stand for a missing value, or use a larger unit.",
        )
    extent = most - least
    if (narrow := extent < NARROWEST).any():
        raise InvalidInput(
            "target_too_small",
            f'"{names[int(narrow.argmax())]}" varies by less than {NARROWEST:g}, so its errors '
            "cannot be measured. Use a smaller unit, or its logarithm.",
        )
    counts = np.isfinite(values).sum(0)
    enough = np.maximum(PILE_UP * counts, 10)
    floor = np.where(least >= 0, 0.0, -np.inf)  # One that never goes below zero is an amount.
    centre, scale = np.nanmean(values, 0), extent * np.nanstd((values - least) / extent, 0)
    below, above = (coarse_limit(end, centre, scale) for end in (least - extent, most + extent))
    low = np.where((values == least).sum(0) >= enough, least, np.maximum(below, floor))
    high = np.where((values == most).sum(0) >= enough, most, above)
    return NumberTargets(tuple(names), *map(torch.from_numpy, (centre, scale, low, high)))


def fit_amount_targets(frame: pd.DataFrame, names: Sequence[str]) -> NumberTargets:
    """Put targets that are never negative in units of their means, for a log link."""
    plain, values = fit_number_targets(frame, names), _finite_values(frame, names)
    most, tail = np.nanmax(values, 0), np.nanquantile(values, TAIL, axis=0)
    # A heavy tail goes on in ratios, and new rows pass the largest by more than the whole range.
    beyond = torch.from_numpy(most * (most / np.maximum(tail, most / LONGEST_TAIL)))
    high = torch.where(plain.high > torch.from_numpy(most), plain.high.maximum(beyond), plain.high)
    zero = torch.zeros_like(plain.centre)
    return NumberTargets(plain.names, zero, plain.centre, plain.low.maximum(zero), high)


def fit_class_target(frame: pd.DataFrame, name: str) -> ClassTarget:
    labels = sorted(pd.Series(frame[name].unique()).tolist())
    if len(labels) < 2:
        raise InvalidInput(
            "constant_target", f'Target "{name}" has one class. Classification needs two or more.'
        )
    return ClassTarget((name,), tuple(labels))


def _values(frame: pd.DataFrame, names: Sequence[str]) -> Floats:
    return frame[list(names)].to_numpy(dtype=np.float64, na_value=np.nan, copy=True)


def _finite_values(frame: pd.DataFrame, names: Sequence[str]) -> Floats:
    values = read_numbers(frame, names)
    for name, cells in zip(names, values.T, strict=True):
        if np.isnan(cells).all():
            raise InvalidInput(
                "constant_target", f'Target "{name}" is empty in every row. Choose another.'
            )
    return values
