"""Signals as the pooled outputs of dilated filters, which barely change when a pattern shifts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lowfold.arrays import descend, spread_rows
from lowfold.graph.value import Value, joined
from lowfold.representations.feature_map import BLOCK_VARIANCE, FeatureMap, fit_feature_map
from lowfold.representations.features import Features
from lowfold.representations.filter_bank import FilterBank, fit_filter_bank
from lowfold.representations.protocol import Representation, Transform
from lowfold.representations.rotation import Decomposition, Rotation
from lowfold.representations.screened import inputs_beside
from lowfold.representations.traces import fit_traces
from lowfold.storage import stored

FEW_UNITS, MANY_UNITS = 128, 768
"""On the values, and again on the steps. Every table with a signal pays for the few. The many
are drawn only where those rank well."""
FITTED_ROWS = 1200
REGIONAL = 0.2
"""What the regions weigh beside the whole trace. More would tie a pattern to its place."""
LEAST_DEVIATION = 1e-3
"""Keeps an output that hardly varies from being magnified."""


@stored("pooled_filters")
class PooledFilters(Transform):
    banks: tuple[FilterBank, ...]
    """For each signal, one on its values and one on its steps."""
    gain: Tensor

    slides = True

    def __call__(self, rows: Tensor) -> Tensor:
        return torch.cat([bank(rows) for bank in self.banks], dim=1).mul_(self.gain)

    def onnx(self, rows: Value) -> Value:
        return joined([bank.onnx(rows) for bank in self.banks]) * self.gain


@dataclass(frozen=True, eq=False)
class Filters:
    """They read no labels, so every fit that follows from one search shares them and their memo."""

    banks: tuple[FilterBank, ...]
    deviations: Tensor

    @property
    def columns(self) -> Tensor:
        return torch.cat([b.traces.columns.flatten() for b in self.banks if not b.of_steps])

    def balanced(self, variance: float = 1.0) -> PooledFilters:
        """Give the outputs of each kind one spread, and all together about this variance."""
        marks = torch.cat([bank.is_regional for bank in self.banks]).to(self.deviations)
        weights = marks * (REGIONAL / marks.sum()) + (1 - marks) / (1 - marks).sum()
        gain = (weights * (variance / (1 + REGIONAL))).sqrt() / self.deviations
        return PooledFilters(self.banks, gain)


@dataclass(frozen=True)
class Convolutions(Rotation):
    filters: Filters

    @classmethod
    def suited(cls, features: Features) -> Sequence[Representation]:
        return [cls(_filters(features, FEW_UNITS))] if features.signals else []

    def block(self, features: Features) -> Tensor:
        return self.filters.columns

    def front(self, features: Features) -> Transform:
        return self.filters.balanced()

    def decomposed(self, features: Features) -> Decomposition:
        return super().decomposed(_few(features))

    def fit(self, features: Features) -> FeatureMap:
        return super().fit(_few(features))

    def tune(self, features: Features, error: Callable[[Representation], float]) -> None:
        """Its gain lies in widening, so it leaves the turn to another."""

    def widened(self, features: Features) -> Representation:
        return AllConvolutions(_filters(features, MANY_UNITS))

    def __str__(self) -> str:
        return self.described("dilated convolutions")


@dataclass(frozen=True)
class AllConvolutions(Representation):
    filters: Filters
    beside: float = 0.0
    """What the table's other inputs weigh beside their usual weight, as a power of two."""

    @classmethod
    def suited(cls, features: Features) -> Sequence[Representation]:
        return [cls(_filters(features, MANY_UNITS))] if features.signals else []

    def fit(self, features: Features) -> FeatureMap:
        front = self.filters.balanced(BLOCK_VARIANCE / 2**self.beside)
        others = inputs_beside(features, self.filters.columns, features.screened[:0])
        return fit_feature_map(_few(features), front=front, kept=others)

    def tune(self, features: Features, error: Callable[[Representation], float]) -> Representation:
        if features.has_only_signals:
            return self
        power = descend(lambda at: error(replace(self, beside=at)), self.beside, 3, (-9, 6))
        return replace(self, beside=power)

    def __str__(self) -> str:
        n_units = sum(bank.biases.numel() for bank in self.filters.banks)
        return f"{n_units:,} dilated convolutions, pooled"


def _filters(features: Features, n_units: int) -> Filters:
    def fit() -> Filters:
        few = _few(features)
        traces = [fit_traces(signal, few) for signal in features.signals]
        banks = tuple(
            fit_filter_bank(signal, of_steps, few.rows, n_units // len(traces)).remembering()
            for signal in traces
            for of_steps in (False, True)
        )
        outputs = torch.cat([bank(few.rows) for bank in banks], dim=1)
        deviations = outputs.sub_(outputs.mean(0)).square_().mean(0).sqrt_()
        return Filters(banks, deviations + LEAST_DEVIATION)

    return features.cached(("filters", n_units), fit)


def _few(features: Features) -> Features:
    if len(features.rows) <= FITTED_ROWS:
        return features
    some = spread_rows(len(features.rows), FITTED_ROWS)
    return features.cached("fitted rows", lambda: features.with_rows(features.rows[some]))
