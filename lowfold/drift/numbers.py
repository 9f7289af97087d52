"""Number, date and clock columns: their summaries, and how a batch differs from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import or_

import numpy as np
import pandas as pd
import torch
from scipy import special
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers
from lowfold.drift import words
from lowfold.drift.dependence import design_effect, group_correlations, group_size
from lowfold.drift.evidence import LEAST_DISTANCE, Evidence, TwoSamples
from lowfold.drift.histograms import (
    Histograms,
    count_bins,
    fit_histograms,
    join_histograms,
    sort_cells,
)
from lowfold.preprocessing.blanking import PRECISION
from lowfold.preprocessing.cells import column_blocks
from lowfold.preprocessing.encoder import Encoder
from lowfold.storage import stored

FARTHEST = 1e140
"""In scales from the centre. The squares of such cells can still be summed."""
WIDER = 1.1
"""A change of spread is put as one of the standard deviation if that moves by this ratio."""


@stored("number_summaries")
class NumberSummaries:
    """Each of the encoder's number columns, as its scaler gives them: scaled, and clamped."""

    histograms: Histograms
    variances: Tensor
    empty: Tensor
    """The share of cells, or NaN if it is not known."""
    outside: Tensor
    """The share of the other cells that were beyond the scaler's limits."""
    correlations: Tensor
    """Within groups of rows."""


@dataclass(frozen=True)
class NumberCells:
    """The same figures of a batch. Each is (columns, 1) but for the first."""

    shares: Floats
    empty: Floats
    outside: Floats
    means: Floats
    variances: Floats
    unclamped_means: Floats
    unclamped_variances: Floats


@dataclass(frozen=True)
class BinEvidence:
    """How the shares of ordered bins changed. Each array is (columns, 1)."""

    location: Evidence
    spread: Evidence
    shape: Evidence
    """Of the range of bins whose share changed most, from `first` to `last`."""
    first: Integers
    last: Integers

    @property
    def overall(self) -> Evidence:
        return self.location | self.spread | self.shape


def summarise_numbers(
    encoder: Encoder, frame: pd.DataFrame, groups: Integers, least_inflation: float
) -> NumberSummaries:
    histograms, figures, size = [], [], group_size(groups)
    for _, scaled, clamped in scaled_blocks(encoder, frame):
        empty, correlations = np.isnan(scaled), np.ones(scaled.shape[1])
        if size > 1:
            tamed = group_correlations(np.arcsinh(clamped), groups)
            correlations = np.maximum(tamed, group_correlations(empty * 1.0, groups))
        inflation = design_effect(size, correlations, least_inflation)
        histograms.append(fit_histograms(sort_cells(clamped), inflation))
        cells = _moments(clamped, empty)[1], empty.mean(0), _outside(scaled, clamped, empty)
        figures.append(np.stack([*cells, correlations]))
    return NumberSummaries(
        join_histograms(histograms), *torch.from_numpy(np.hstack(figures)).float()
    )


def read_numbers(encoder: Encoder, frame: pd.DataFrame, cuts: Tensor) -> NumberCells:
    counts, figures = [], []
    for block, scaled, clamped in scaled_blocks(encoder, frame):
        empty = np.isnan(scaled)
        counts.append(count_bins(sort_cells(clamped), cuts[block]))
        outside, moments = _outside(scaled, clamped, empty), _moments(clamped, empty)
        unclamped = _moments(scaled, empty) if outside.any() else moments
        figures.append(np.stack([empty.mean(0), outside, *moments, *unclamped]))
    shares = np.vstack(counts) / np.vstack(counts).sum(1, keepdims=True).clip(min=1)
    return NumberCells(shares, *np.hstack(figures)[..., None])


def compare_bins(before: Floats, now: Floats, test: TwoSamples) -> BinEvidence:
    """Shapes: (columns, bins) twice."""
    n_bins, test = before.shape[1], test.split(3)
    below = before.cumsum(1).clip(0, 1)
    # Van der Waerden's and Klotz's scores lose nothing on a normal column, and fear no tail.
    normal = special.ndtri((below - before / 2).clip(1e-4, 1 - 1e-4))
    has_cut = np.roll(before, -1, axis=1)[:, :-1] > 0
    ranges = test.shares(
        np.hstack([before, below[:, :-1] * has_cut]),
        np.hstack([now, now.cumsum(1)[:, :-1] * has_cut]),
    )
    worst = (ranges.distance + np.pi * ranges.drifted).argmax(1, keepdims=True)
    return BinEvidence(
        location=test.scores(before, now, normal),
        spread=test.scores(before, now, normal**2),
        shape=ranges.strongest(),
        first=np.where(worst < n_bins, worst, 0),
        last=worst % n_bins,
    )


class NumberDrift:
    """The evidence on every number column, and the words for any one."""

    def __init__(
        self, encoder: Encoder, before: NumberSummaries, now: NumberCells, test: TwoSamples
    ) -> None:
        self._now, self._histograms = now, before.histograms
        self._centre, self._scale = encoder.scaler.centre.numpy(), encoder.scaler.scale.numpy()
        self._is_constant = (encoder.scaler.high == encoder.scaler.low).numpy()
        times: dict[str, words.Spelling] = dict.fromkeys(encoder.dates, words.day)
        times |= dict.fromkeys(encoder.clocks, words.time_of_day)
        self._spellings = [times.get(name, words.number) for name in encoder.numbers]
        self._means = before.histograms.mean[:, None]
        self._variances, self._empty, self._outside = (
            figure.double().numpy()[:, None]
            for figure in (before.variances, before.empty, before.outside)
        )
        # These four overlap so much, and each so errs on the safe side, that they share a level.
        self._emptier = test.shares(self._empty, now.empty)
        # Where the share is not known, most cells may have been empty.
        test = test.among(np.nan_to_num(1 - self._empty, nan=0.1), 1 - now.empty)
        self._wilder = test.shares(self._outside, now.outside).where(now.outside > self._outside)
        self._mean = test.means(now.means - self._means, self._variances, now.variances)
        self._bins = compare_bins(before.histograms.shares.double().numpy(), now.shares, test)
        self._values = reduce(or_, [self._wilder, self._mean, self._bins.overall])

    @property
    def differs(self) -> Flags:
        """Mark the columns whose values drifted."""
        return self._values.drifted[:, 0]

    def evidence(self, judged: Flags) -> Evidence:
        """Of the columns that are not `judged`, only the empty cells count."""
        return self._emptier | self._values.where(judged[:, None])

    def of_empty_cells(self, i: int) -> list[str]:
        before, now = self._empty[i, 0], self._now.empty[i, 0]
        is_told = self._emptier.drifted[i, 0] or (now and not before)
        return [words.empty_cells(before, now)] if is_told else []

    def of_values(self, i: int) -> list[str]:
        if not self._values.drifted[i, 0]:
            return []
        now, bins, spell = self._now, self._bins, self._spellings[i]
        before, mean, variance = self._moments(i)
        told = []
        if self._mean.distance[i, 0] >= LEAST_DISTANCE or self._wilder.drifted[i, 0]:
            told.append(words.moved("The mean", before, mean, spell))
        deviations = np.sqrt([self._variances[i, 0], variance]) * self._scale[i]
        is_wider = deviations.max() > WIDER * deviations.min()
        if (
            bins.spread.drifted[i, 0]
            and is_wider
            and not self._wilder.drifted[i, 0]
            and spell is words.number
        ):
            told.append(words.moved("The standard deviation", *deviations))
        if self._wilder.drifted[i, 0]:
            where = (
                "differ from the one value" if self._is_constant[i] else "are far outside the range"
            )
            share = words.percent(now.outside[i, 0]).capitalize()
            told.append(f"{share} of cells {where} that training had.")
        if not told and not bins.overall.drifted[i, 0]:
            return [words.moved("The mean", before, mean, spell)]
        return told or [self._of_range(i)]

    def of_mean(self, i: int) -> str:
        """Return the sentence for a column with nothing to report."""
        if self._now.empty[i, 0] == 1:
            return "Every cell is empty."
        before, now = (self._spellings[i](mean, self._scale[i]) for mean in self._moments(i)[:2])
        return f"The mean is {now}, against {before} in training."

    def _moments(self, i: int) -> tuple[float, float, float]:
        """Return the two means in the column's units, and the batch's scaled variance."""
        now = self._now
        # The training rows' figures are of clamped cells, so a usual few wild ones stay clamped.
        is_wilder = now.outside[i, 0] > 2 * self._outside[i, 0] or self._wilder.drifted[i, 0]
        mean = (now.unclamped_means if is_wilder else now.means)[i, 0]
        variance = (now.unclamped_variances if is_wilder else now.variances)[i, 0]
        return self._in_units(i, self._means[i, 0]), self._in_units(i, mean), variance

    def mean_of(self, i: int) -> str:
        return self._spellings[i](
            self._in_units(i, self._now.unclamped_means[i, 0]), self._scale[i]
        )

    def _of_range(self, i: int) -> str:
        bins = slice(self._bins.first[i, 0], self._bins.last[i, 0] + 1)
        ends = np.r_[-np.inf, self._histograms.cuts[i].numpy(), np.inf][[bins.start, bins.stop]]
        (low, high), spell = (self._in_units(i, end) for end in ends), self._spellings[i]
        step = min(high - low, self._scale[i])
        if np.isinf(ends).any():
            where = (
                f"above {spell(low, step)}" if np.isinf(high) else f"at most {spell(high, step)}"
            )
        else:
            where = f"between {spell(low, step)} and {spell(high, step)}"
        before, now = self._histograms.shares[i, bins].sum(), self._now.shares[i, bins].sum()
        share = words.percent(now).capitalize()
        return f"{share} of cells are {where}, {words.against(float(before))}."

    def _in_units(self, i: int, scaled: float) -> float:
        centre, value = float(self._centre[i]), float(self._centre[i] + self._scale[i] * scaled)
        return 0.0 if abs(value) < 1e-6 * abs(centre) else value  # What rounding leaves of zero.


def scaled_blocks(encoder: Encoder, frame: pd.DataFrame) -> Iterator[tuple[slice, Floats, Floats]]:
    """Yield at least one block of columns, scaled, and then also clamped. Empty cells are NaN."""
    centre, scale, low, high = (field.numpy() for field in vars(encoder.scaler).values())
    for block in column_blocks(max(len(encoder.numbers), 1), len(frame)):
        cells = encoder.cells(frame, encoder.numbers[block])
        cells[np.isinf(cells)] = np.nan
        # A constant column's cells may come back in single precision.
        slack = PRECISION * abs(centre[block]) * (high[block] == low[block])
        with np.errstate(over="ignore"):
            cells -= centre[block]
            if slack.any():
                cells[abs(cells) <= slack] = 0
            cells /= scale[block]
        limits = ((limit[block] - centre[block]) / scale[block] for limit in (low, high))
        yield block, cells.clip(-FARTHEST, FARTHEST, out=cells), cells.clip(*limits)


def _outside(scaled: Floats, clamped: Floats, empty: Flags) -> Floats:
    n_empty = empty.sum(0)
    return np.asarray(((scaled != clamped).sum(0) - n_empty) / (len(empty) - n_empty).clip(min=1))


def _moments(cells: Floats, empty: Flags) -> tuple[Floats, Floats]:
    """Return each column's mean and variance."""
    known, count = np.where(empty, 0.0, cells), (len(empty) - empty.sum(0)).clip(min=1)
    mean = known.sum(0) / count
    return mean, (np.einsum("ij,ij->j", known, known) / count - mean**2).clip(min=0)
