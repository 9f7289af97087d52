"""A fitted regression or classification model, and its predictions."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Floats, Integers
from lowfold.batches import Placement, answer_in_batches, gradients_by_column
from lowfold.drift.comparison import find_drift
from lowfold.drift.report import Drift
from lowfold.drift.summaries import Summaries
from lowfold.errors import Notice
from lowfold.geometry.support import Support
from lowfold.preprocessing.encoder import Encoded, Encoder, require_columns
from lowfold.preprocessing.targets import ClassTarget, NumberTargets
from lowfold.storage import stored
from lowfold.supervised.decisions import Decision, check_threshold
from lowfold.supervised.head import Batch, Head
from lowfold.supervised.usable_rows import read_exposure

TIME_STEP = 1e-4


@dataclass(frozen=True)
class Prediction(Placement):
    values: Floats
    """(rows, targets) in the user's units, or (rows, classes) of probabilities."""
    chosen: Integers | None
    """The position of each row's label."""
    lower: Floats | None
    upper: Floats | None
    quantiles: Floats | None
    """(rows, targets, levels)."""
    gradients: Floats | None
    """(rows, targets, number columns): the change in each value, or in the probability of the
    row's label, for one unit of each column."""


@stored("supervised")
class SupervisedModel(Head):
    """It is its own first head, and most have no other. Use it after `storage.for_serving`."""

    encoder: Encoder
    support: Support
    confidence: float
    seen: Tensor
    """Hashes of the training rows with their targets. A downloaded model has none."""
    repeats_by_chance: bool
    _: KW_ONLY
    other_heads: tuple[Head, ...] = ()
    target_order: tuple[int, ...] = ()
    """With other heads: where each of the user's targets is among those of the heads in turn."""
    target_codes: tuple[tuple[float, ...], ...] = ()
    """For each target, the numbers that stood for a missing value."""
    decision: Decision | None = None
    exposure: str | None = None
    weight: str | None = None
    group: str | None = None
    has_replicates: bool = False
    """Whether rows that belong together were found, so that `evaluate` looks for them too."""
    summaries: Summaries | None = None
    """Of the training rows. None in a model from 0.1.0."""

    @property
    def heads(self) -> tuple[Head, ...]:
        return self, *self.other_heads

    @cached_property
    def target_names(self) -> tuple[str, ...]:
        names = [name for head in self.heads for name in head.target.names]
        return tuple(names[i] for i in self.target_order or range(len(names)))

    @property
    def columns(self) -> list[str]:
        """What a row to predict must have."""
        return list(dict.fromkeys([*self.encoder.columns, *filter(None, [self.exposure])]))

    @property
    def has_intervals(self) -> bool:
        return all(head.bands is not None for head in self.heads)

    def without_row_hashes(self) -> Self:
        return replace(self, seen=self.seen[:0])

    def predict(
        self, frame: pd.DataFrame, *, gradients: bool = False, threshold: float | None = None
    ) -> Prediction:
        check_threshold(threshold, self.decision)
        require_columns(frame, self.columns)
        exposure = None
        if self.exposure is not None:
            exposure = torch.from_numpy(read_exposure(frame, self.exposure))[:, None]
        times = {
            forecast.column: torch.from_numpy(self.encoder.cells(frame, [forecast.column]))
            for forecast in filter(None, (head.forecast for head in self.heads))
        }

        def batch(encoded: Encoded, which: slice) -> Batch:
            given = None if exposure is None else exposure[which]
            at = {name: cells[which] for name, cells in times.items()}
            return Batch(encoded.matrix, encoded.unknown, given, at)

        def place(encoded: Encoded, which: slice) -> tuple[Tensor, Tensor]:
            return self.support(batch(encoded, which).held(self.heads), encoded.cell_distance)

        rows, outputs = answer_in_batches(
            self.encoder,
            place,
            frame,
            lambda *some: self._answer(batch(*some), gradients, threshold),
        )
        if isinstance(self.target, NumberTargets) and not self.has_intervals:
            rows.warnings.append(no_intervals(self.confidence))
        fields = ("values", "chosen", "lower", "upper", "quantiles", "gradients")
        return Prediction(**vars(rows), **dict(zip(fields, outputs, strict=True)))

    def drift(self, frame: pd.DataFrame) -> Drift:
        """Compare these rows with the training rows."""

        def predict(rows: pd.DataFrame) -> tuple[Placement, Floats]:
            predicted = self.predict(rows)
            return predicted, predicted.values

        require_columns(frame, self.columns)
        if self.exposure is not None:
            read_exposure(frame, self.exposure)  # Only some rows are predicted.
        known = self.encoder, self.support, self.summaries, len(self.seen)
        return find_drift(frame, *known, predict, self.group, self.exposure)

    def chosen(self, probabilities: Floats, threshold: float | None = None) -> Integers:
        if self.decision is None:
            return np.asarray(probabilities.argmax(1))
        return self.decision.chosen(probabilities, threshold)

    def all_values(self, batch: Batch) -> Tensor:
        """Return what `Head.values` does, for the targets of every head."""
        return self.joined([head.values(batch) for head in self.heads])

    def _answer(
        self, batch: Batch, gradients: bool, threshold: float | None
    ) -> Sequence[Tensor | None]:
        by_head = [head.values(batch) for head in self.heads]
        values, chosen = self.joined(by_head), None
        spreads = [
            head.spread(batch, predicted, self.confidence)
            for head, predicted in zip(self.heads, by_head, strict=True)
        ]
        spread = [
            None if any(part is None for part in parts) else self.joined(parts)
            for parts in zip(*spreads, strict=True)
        ]
        if isinstance(self.target, ClassTarget):
            chosen = torch.from_numpy(self.chosen(values.numpy(), threshold).astype(np.int64))

        return values, chosen, *spread, self._gradients(batch, chosen) if gradients else None

    def _gradients(self, batch: Batch, chosen: Tensor | None) -> Tensor:
        def explained(given: Batch) -> Tensor:
            values = self.all_values(given)
            return values if chosen is None else values.gather(1, chosen[:, None])

        by_column = gradients_by_column(
            self.encoder, batch.rows, lambda rows: explained(replace(batch, rows=rows))
        )
        for name, times in batch.times.items():  # A forecast reads these past the encoder.
            earlier = replace(batch, times={**batch.times, name: times - TIME_STEP})
            slopes = (explained(batch) - explained(earlier)) / TIME_STEP
            by_column[..., self.encoder.numbers.index(name)] += slopes
        return by_column

    def joined(self, by_head: Sequence[Tensor]) -> Tensor:
        if not self.other_heads:
            return by_head[0]
        return torch.cat(list(by_head), dim=1)[:, list(self.target_order)]


def no_intervals(confidence: float) -> Notice:
    return Notice(
        "no_intervals",
        f"There were too few rows for prediction intervals at confidence {confidence:g}, so "
        "`lower` and `upper` are null. Fit again with more rows or a lower `confidence`.",
    )
