"""Signals as the pooled outputs of dilated filters, which barely change when a pattern shifts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from lowfold.arrays import descend, spread_rows
from lowfold.graph.value import Value, joined
from lowfold.representations.feature_map import BLOCK_VARIANCE, FeatureMap, fit_feature_map
from lowfold.representations.features import Features
from lowfold.representations.filter_bank import FilterBank, fit_filter_bank
from lowfold.representations.memo import Remembering
from lowfold.representations.protocol import Representation, Transform
from lowfold.representations.rotation import Decomposition, Rotation
from lowfold.representations.screened import inputs_beside
from lowfold.representations.traces import fit_traces
from lowfold.storage import stored

FEW_UNITS, MANY_UNITS = 128, 768
"""On the values, and again on the steps. Every table with a signal pays for the few. The many
are drawn only where those rank well."""
FITTED_ROWS = 1200
REGIONAL, PLAIN = 0.2, 0.2
"""What the regions and the plain cells weigh beside the whole trace. More would tie a pattern to
its place."""
MOST_PLAIN = 1024
LEAST_DEVIATION = 1e-3
"""Keeps an output that hardly varies from being magnified."""
BOUND = 2.0
"""In deviations: where a bounded output levels off."""


@stored("pooled_filters")
class PooledFilters(Remembering, Transform):
    """They read no labels, so every fit that follows from one search shares them and their memo."""

    banks: tuple[FilterBank, ...]
    """For each signal, one on its values and one on its steps."""
    cells: Tensor
    """The inputs that follow the banks' outputs as they are."""
    mean: Tensor
    scale: Tensor
    bounded: bool
    gain: Tensor

    slides = True

    @cached_property
    def columns(self) -> Tensor:
        return _columns(self.banks)

    def __call__(self, rows: Tensor) -> Tensor:
        def afresh(some: Tensor) -> Tensor:
            return self.scaled(_outputs(self.banks, self.cells, some))

        return self.recalled(afresh, rows, self.columns)

    def scaled(self, outputs: Tensor) -> Tensor:
        outputs = (outputs - self.mean).div_(self.scale)
        return (outputs.tanh_() if self.bounded else outputs) * self.gain

    def onnx(self, rows: Value) -> Value:
        outputs = joined([*(bank.onnx(rows) for bank in self.banks), rows.take(self.cells)])
        outputs = (outputs - self.mean) / self.scale
        return (outputs.op("Tanh") if self.bounded else outputs) * self.gain


@dataclass(frozen=True)
class Convolutions(Rotation):
    filters: PooledFilters

    @classmethod
    def suited(cls, features: Features) -> Sequence[Representation]:
        return [cls(_filters(features, FEW_UNITS, bounded=False))] if features.signals else []

    def block(self, features: Features) -> Tensor:
        return self.filters.columns

    def front(self, features: Features) -> Transform:
        return self.filters

    def decomposed(self, features: Features) -> Decomposition:
        return super().decomposed(_few(features))

    def fit(self, features: Features) -> FeatureMap:
        return super().fit(_few(features))

    def tune(self, features: Features, error: Callable[[Representation], float]) -> None:
        """Its gain lies in widening, so it leaves the turn to another."""

    def widened(self, features: Features, bounded: bool) -> Representation:
        return AllConvolutions(_filters(features, MANY_UNITS, bounded))

    def __str__(self) -> str:
        return self.described("dilated convolutions")


@dataclass(frozen=True)
class AllConvolutions(Representation):
    filters: PooledFilters
    beside: float = 0.0
    """What the table's other inputs weigh beside their usual weight, as a power of two."""

    @classmethod
    def suited(cls, features: Features) -> Sequence[Representation]:
        kinds = (False, True) if features.signals else ()
        return [cls(_filters(features, MANY_UNITS, bounded)) for bounded in kinds]

    def fit(self, features: Features) -> FeatureMap:
        others = inputs_beside(features, self.filters.columns, features.screened[:0])
        return fit_feature_map(
            _few(features), front=self.filters, kept=others, kept_gain=2 ** (self.beside / 2)
        )

    def tune(self, features: Features, error: Callable[[Representation], float]) -> Representation:
        if features.has_only_signals:
            return self
        power = descend(lambda at: error(replace(self, beside=at)), self.beside, 3, (-9, 6))
        return replace(self, beside=power)

    def __str__(self) -> str:
        n_units = sum(bank.biases.numel() for bank in self.filters.banks)
        return f"{n_units:,} dilated convolutions, pooled"


def _filters(features: Features, n_units: int, bounded: bool) -> PooledFilters:
    key = ("filters", n_units, bounded)
    return features.cached(key, lambda: _fit_filters(_few(features), n_units, bounded))


def _fit_filters(features: Features, n_units: int, bounded: bool) -> PooledFilters:
    """Give the outputs of each kind one spread, and all together that of a block of columns."""
    rows, traces = features.rows, [fit_traces(signal, features) for signal in features.signals]
    banks = tuple(
        fit_filter_bank(signal, of_steps, rows, n_units // len(traces))
        for signal in traces
        for of_steps in (False, True)
    )
    cells = _columns(banks)
    cells = cells[spread_rows(len(cells), MOST_PLAIN)]
    outputs, bound = _outputs(banks, cells, rows), BOUND if bounded else 1.0
    mean = outputs.mean(0)
    deviations = (outputs - mean).square_().mean(0).sqrt_() + LEAST_DEVIATION
    marks = torch.cat([bank.is_regional for bank in banks]).to(rows)
    shares = marks * (REGIONAL / marks.sum()) + (1 - marks) / (1 - marks).sum()
    shares = torch.nn.functional.pad(shares, (0, len(cells)), value=PLAIN / len(cells))
    gain = bound * (BLOCK_VARIANCE * shares / shares.sum()).sqrt()
    filters = PooledFilters(banks, cells, mean, bound * deviations, bounded, gain)
    filters.remember(rows[:, filters.columns], filters.scaled(outputs))
    return filters


def _columns(banks: Sequence[FilterBank]) -> Tensor:
    return torch.cat([bank.traces.columns.flatten() for bank in banks if not bank.of_steps])


def _outputs(banks: Sequence[FilterBank], cells: Tensor, rows: Tensor) -> Tensor:
    return torch.cat([*(bank(rows) for bank in banks), rows[:, cells]], dim=1)


def _few(features: Features) -> Features:
    if len(features.rows) <= FITTED_ROWS:
        return features
    some = spread_rows(len(features.rows), FITTED_ROWS)
    return features.cached("fitted rows", lambda: features.with_rows(features.rows[some]))
