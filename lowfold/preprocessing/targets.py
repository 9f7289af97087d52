"""Target columns as the learners' outputs, and back to the user's units and labels."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Flags, Floats
from lowfold.errors import InvalidInput
from lowfold.preprocessing.categories import Levels
from lowfold.spelling import Label
from lowfold.storage import stored

LARGEST = 1e70
"""The spread of a squared error takes a fourth power, which must not overflow."""
PILE_UP = 0.02
"""With this share of rows exactly at its least or greatest value, a target stops there."""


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


def labelled(frame: pd.DataFrame, names: Sequence[str]) -> Flags:
    """Mark the rows whose targets are all present and finite."""
    marks = np.ones(len(frame), dtype=np.bool_)
    for name in names:
        cells = frame[name]
        marks &= (
            np.isfinite(_values(frame, [name])[:, 0])
            if cells.dtype.kind == "f"
            else cells.notna().to_numpy()
        )
    return marks


def fit_number_targets(frame: pd.DataFrame, names: Sequence[str]) -> NumberTargets:
    values = _values(frame, names)
    least, most = values.min(0), values.max(0)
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
    enough = max(PILE_UP * len(values), 10)
    low = np.where((values == least).sum(0) >= enough, least, least - extent)
    high = np.where((values == most).sum(0) >= enough, most, most + extent)
    scale = extent * ((values - least) / extent).std(0)
    return NumberTargets(tuple(names), *map(torch.from_numpy, (values.mean(0), scale, low, high)))


def fit_class_target(frame: pd.DataFrame, name: str) -> ClassTarget:
    labels = sorted(pd.Series(frame[name].unique()).tolist())
    if len(labels) < 2:
        raise InvalidInput(
            "constant_target", f'Target "{name}" has one class. Classification needs two or more.'
        )
    return ClassTarget((name,), tuple(labels))


def _values(frame: pd.DataFrame, names: Sequence[str]) -> Floats:
    return frame[list(names)].to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
