"""A table made ready for learning: usable rows, encoded, with their weights, groups and times."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import torch
from scipy import stats
from torch import Tensor

from lowfold.arrays import Floats, Integers
from lowfold.control import Control
from lowfold.errors import Notice
from lowfold.learners.sample import LabelledSample
from lowfold.losses.protocol import Loss
from lowfold.preprocessing.encoder import Encoder
from lowfold.preprocessing.sparse_rows import SparseRows
from lowfold.preprocessing.targets import (
    Target,
)
from lowfold.selection import splits
from lowfold.selection.time_splits import deal_by_time, hold_out_latest
from lowfold.supervised.decisions import Decision


@dataclass(frozen=True)
class Roles:
    """What each column of a frame is for."""

    features: tuple[str, ...]
    targets: tuple[str, ...]
    named: tuple[str, ...] = ()
    """Features that the user asked for, which are kept even if they look like ids."""
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    exposure: str | None = None
    categorical: tuple[str, ...] = ()
    """Columns that the user declares categories, whatever their cells look like."""
    idle: tuple[str, ...] = ()
    """Texts that were found to add nothing."""


@dataclass(frozen=True)
class EncodedTable:
    encoder: Encoder
    target: Target
    loss: Loss
    positions: Integers
    """Where each usable row is in the frame."""
    rows: Tensor
    truth: Floats
    """(rows, targets) in the user's units, or (rows, 1) of class numbers."""
    weights: Floats
    hashes: Integers
    repeats_by_chance: bool
    """Whether the columns have so few values that equal rows need not be copies."""
    feature_hashes: Integers
    features_repeat: bool
    """The same two for the features alone."""
    groups: Integers
    time: str | None
    """The column that orders the rows, if the user named one."""
    timelines: dict[str, Floats]
    """That column and each date feature, unclipped: a date counts days, and NaN is empty."""
    dates: tuple[str, ...]
    """Those of them that are dates."""
    exposure: Floats | None
    """What the truth is proportional to. The learners see the rate, weighted by it."""
    warnings: list[Notice]
    decision: Decision | None = None
    ngrams: tuple[SparseRows, ...] = ()
    """What `rows` refer to."""

    @cached_property
    def times(self) -> Floats | None:
        """Each row's rank in `time`."""
        return None if self.time is None else stats.rankdata(self.timelines[self.time])

    @property
    def rates(self) -> Floats:
        """The truth for an exposure of one."""
        return self.truth if self.exposure is None else self.truth / self.exposure[:, None]

    @property
    def learning_weights(self) -> Floats:
        return self.weights if self.exposure is None else self.weights * self.exposure

    def take(self, which: Integers) -> Self:
        if len(which) == len(self.rows) and (which == np.arange(len(which))).all():
            return self
        return replace(
            self,
            positions=self.positions[which],
            rows=self.rows[which],
            truth=self.truth[which],
            weights=self.weights[which],
            hashes=self.hashes[which],
            feature_hashes=self.feature_hashes[which],
            groups=pd.factorize(self.groups[which])[0],
            timelines={name: values[which] for name, values in self.timelines.items()},
            exposure=None if self.exposure is None else self.exposure[which],
        )

    def without_texts(self, names: Collection[str]) -> Self:
        """Return these rows to learn from, with only the flags of those texts."""
        encoder = self.encoder
        kept = [i for i, text in enumerate(encoder.texts) if text.name not in names]
        inputs = [
            *range(encoder.first_text_input),
            *(j for i in kept for j in encoder.text_inputs[i]),
        ]
        encoder = replace(encoder, texts=tuple(encoder.texts[i] for i in kept))
        if inputs:
            return replace(self, encoder=encoder, rows=self.rows[:, inputs])
        # A learner needs some input, and gets a flag that is never on.
        encoder = replace(encoder, categories=(replace(encoder.categories[0], has_empty=True),))
        return replace(self, encoder=encoder, rows=torch.zeros_like(self.rows[:, :1]))

    def hold_out(self, control: Control) -> list[splits.Split]:
        random = control.random("hold out")
        if self.times is not None:
            return hold_out_latest(self.groups, self.times, random)
        return splits.hold_out(self.groups, self.truth[:, 0], random)

    def sample(self, which: Integers, control: Control) -> LabelledSample:
        """Return these rows on the device, dealt into folds."""
        n_folds = splits.N_FOLDS[control.effort]
        if self.times is None:
            strata = self.truth[which, 0]
            folds = splits.deal(self.groups[which], strata, n_folds, control.random("folds"))
        else:
            folds = deal_by_time(self.groups[which], self.times[which], n_folds)
        given = self.learning_weights[which]
        weights = torch.from_numpy((given / given.mean()).clip(min=1e-20)).float()
        rows = self.rows if len(which) == len(self.rows) else self.rows[which]
        parts = (rows, self.target.outputs(self.rates[which]), weights, torch.from_numpy(folds))
        rows, targets, weights, dealt = (part.to(control.device) for part in parts)
        return LabelledSample(rows, targets, weights, dealt, self.loss)

    def means(self, scores: Tensor) -> Tensor:
        return self.target.clipped(self.loss.inverse_link(scores))

    def values(self, scores: Tensor, which: Integers | slice = slice(None)) -> Floats:
        """Return predictions for the rows `which` in the user's units, or probabilities."""
        rates = self.target.decode(self.loss.inverse_link(scores.double())).numpy()
        return rates if self.exposure is None else rates * self.exposure[which, None]
