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

FEW_UNITS, MANY_UNITS = 256, 1536
"""Every table with a signal pays for the few. The many are drawn only where those rank well."""
FITTED_ROWS = 1200
REGIONAL, MOSTLY_REGIONAL = 0.125, 4.0
"""What the regions weigh beside the whole trace: as a rule, and where position clearly matters."""
CLEAR_GAIN = 0.85
LEAST_DEVIATION = 1e-3
"""Keeps an output that hardly varies from being magnified."""


@stored("pooled_filters")
class PooledFilters(Transform):
    banks: tuple[FilterBank, ...]
    """One for each signal."""
    gain: Tensor

    slides = True

    def __call__(self, rows: Tensor) -> Tensor:
        return torch.cat([bank(rows) for bank in self.banks], dim=1).mul_(self.gain)

    def onnx(self, rows: Value) -> Value:
        return joined([bank.onnx(rows) for bank in self.banks]) * self.gain


@dataclass(frozen=True)
class Convolutions(Rotation):
    """The filters read no labels, so every fit that follows shares them and their outputs."""

    banks: tuple[FilterBank, ...]

    @classmethod
    def suited(cls, features: Features) -> Sequence[Representation]:
        return [cls(_banks(features, FEW_UNITS))] if features.signals else []

    def block(self, features: Features) -> Tensor:
        return _columns(self.banks)

    def front(self, features: Features) -> Transform:
        return _balanced(self.banks, features)

    def decomposed(self, features: Features) -> Decomposition:
        return super().decomposed(_few(features))

    def fit(self, features: Features) -> FeatureMap:
        return super().fit(_few(features))

    def tune(self, features: Features, error: Callable[[Representation], float]) -> None:
        """Whitening gains nothing here, and would take the turn of one that does."""

    def widened(self, features: Features) -> Representation:
        return AllConvolutions(_banks(features, MANY_UNITS))

    def __str__(self) -> str:
        return self.described("dilated convolutions")


@dataclass(frozen=True)
class AllConvolutions(Representation):
    banks: tuple[FilterBank, ...]
    regional: float = REGIONAL
    beside: float = 0.0
    """What the table's other inputs weigh beside their usual weight, as a power of two."""

    @classmethod
    def suited(cls, features: Features) -> Sequence[Representation]:
        return [cls(_banks(features, MANY_UNITS))] if features.signals else []

    def fit(self, features: Features) -> FeatureMap:
        few = _few(features)
        front = _balanced(self.banks, few, self.regional, BLOCK_VARIANCE / 2**self.beside)
        return fit_feature_map(few, front=front, kept=self._others(features))

    def tune(self, features: Features, error: Callable[[Representation], float]) -> Representation:
        best = self
        if len(self._others(features)):
            power = descend(lambda at: error(replace(self, beside=at)), self.beside, 3, (-9, 6))
            best = replace(self, beside=power)
        by_region = replace(best, regional=MOSTLY_REGIONAL)
        return by_region if error(by_region) < CLEAR_GAIN * error(best) else best

    def _others(self, features: Features) -> Tensor:
        return inputs_beside(features, _columns(self.banks), features.screened[:0])

    def __str__(self) -> str:
        return f"{sum(bank.biases.numel() for bank in self.banks):,} dilated convolutions, pooled"


def _banks(features: Features, n_units: int) -> tuple[FilterBank, ...]:
    def fit() -> tuple[FilterBank, ...]:
        traces = [fit_traces(signal, features) for signal in features.signals]
        each = max(n_units // len(traces), FEW_UNITS // 2)
        return tuple(fit_filter_bank(one, features.rows, each).remembering() for one in traces)

    return features.cached(("filter banks", n_units), fit)


def _columns(banks: Sequence[FilterBank]) -> Tensor:
    return torch.cat([bank.traces.columns.flatten() for bank in banks])


def _few(features: Features) -> Features:
    if len(features.rows) <= FITTED_ROWS:
        return features
    some = spread_rows(len(features.rows), FITTED_ROWS)
    return features.cached("fitted rows", lambda: features.with_rows(features.rows[some]))


def _balanced(
    banks: tuple[FilterBank, ...],
    features: Features,
    regional: float = REGIONAL,
    variance: float = 1.0,
) -> PooledFilters:
    """Give the outputs of each kind one spread, and all together about this variance."""

    def deviations() -> Tensor:
        outputs = torch.cat([bank(features.rows) for bank in banks], dim=1)
        return outputs.sub_(outputs.mean(0)).square_().mean(0).sqrt_().add_(LEAST_DEVIATION)

    weights = torch.cat([bank.is_regional for bank in banks]).to(features.rows)
    weights = weights * (regional / weights.sum()) + (1 - weights) / (1 - weights).sum()
    gain = (weights * (variance / weights.sum())).sqrt() / features.cached(banks, deviations)
    return PooledFilters(banks, gain)
