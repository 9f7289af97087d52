"""The part of a model that predicts some of its targets from encoded rows."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass

import torch
from torch import Tensor

from lowfold.losses import registry  # noqa: F401  (With `space`, it defines every stored part.)
from lowfold.losses.protocol import Loss
from lowfold.preprocessing.targets import NumberTargets, Target
from lowfold.selection import space  # noqa: F401
from lowfold.selection.blend import Blend
from lowfold.storage import stored
from lowfold.supervised.calibration.conformal import Bands
from lowfold.supervised.calibration.quantiles import Quantiles
from lowfold.supervised.forecasting.forecast import Forecast
from lowfold.supervised.marginal import Marginal


@dataclass(frozen=True)
class Batch:
    rows: Tensor
    """(rows, encoded inputs)."""
    unknown: Tensor
    exposure: Tensor | None
    """Both are (rows, 1)."""
    times: Mapping[str, Tensor]
    """(rows, 1) for each column that a forecast runs along: its cells, unclipped."""

    def held(self, heads: Sequence["Head"]) -> Tensor:
        """Return the rows as these heads' blends see them: later ones as if at the table's end."""
        rows = self.rows
        for forecast in filter(None, (head.forecast for head in heads)):
            rows = forecast.held_rows(rows, self.times[forecast.column])
        return rows


@stored("head")
class Head:
    """Targets share a head if the same rows have them and the same loss suits them."""

    target: Target
    loss: Loss
    blend: Blend
    bands: Bands | None
    _: KW_ONLY
    quantiles: Quantiles | None = None
    forecast: Forecast | None = None
    marginal: Marginal | None = None

    def values(self, batch: Batch) -> Tensor:
        """Return (rows, targets) in the user's units, or (rows, classes) of probabilities."""
        if self.forecast is None:
            scores = self.blend(batch.rows)
        else:
            scores = self.forecast.scores(self.blend, batch.rows, batch.times[self.forecast.column])
        rates = self.target.decode(self.loss.inverse_link(scores))
        if self.marginal:
            rates = self.marginal.rates(rates, batch.unknown)
        return rates if batch.exposure is None else rates * batch.exposure

    def spread(
        self, batch: Batch, values: Tensor, confidence: float
    ) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        """Return the intervals' lower and upper ends, and (rows, targets, levels) of quantiles."""
        target, quantiles = self.target, None
        if not isinstance(target, NumberTargets):
            return None, None, None

        def widened(ends: Tensor, levels: Sequence[float]) -> Tensor:
            if self.marginal:
                ends = self.marginal.widened(ends, levels, batch.unknown, batch.exposure)
            if self.forecast is None:
                return ends
            times = batch.times[self.forecast.column]
            return self.forecast.widened(ends, levels, times, batch.exposure, target)

        given = (batch.held([self]), values, batch.exposure, target)
        if self.quantiles:
            quantiles = self.quantiles(*given, widened)
        if self.bands is None:
            return None, None, quantiles
        ends = widened(torch.stack(self.bands.ends(*given), -1), end_levels(confidence))
        lower, upper = ends.unbind(-1)
        if self.marginal:
            lower, upper = lower.minimum(values), upper.maximum(values)
        if self.quantiles and quantiles is not None:
            lower, upper = self.quantiles.enclosed(lower, upper, quantiles, confidence)
        return lower, upper, quantiles


def end_levels(confidence: float) -> tuple[float, float]:
    return (1 - confidence) / 2, (1 + confidence) / 2
