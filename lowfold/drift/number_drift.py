"""How the number, date and clock columns of a batch differ from their summaries."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from lowfold.arrays import Flags, Floats, Integers
from lowfold.drift import words
from lowfold.drift.evidence import LEAST_DISTANCE, Evidence, TwoSamples
from lowfold.drift.numbers import NumberCells, NumberSummaries
from lowfold.preprocessing.encoder import Encoder

WIDER = 1.1
"""A change of spread is put as one of the standard deviation if that moves by this ratio."""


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
        self._values = self._wilder | self._mean | self._bins.overall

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
        is_wider = bins.spread.drifted[i, 0] and deviations.max() > WIDER * deviations.min()
        # Cells stuck about one deviation out have the usual scores of spread.
        is_stuck = deviations[1] < words.ROUNDING * deviations[0]
        if self._wilder.drifted[i, 0]:
            how = (
                "differ from the one value" if self._is_constant[i] else "are far outside the range"
            )
            share = words.percent(now.outside[i, 0]).capitalize()
            told.append(f"{share} of cells {how} that training had.")
        elif (is_wider or is_stuck) and spell is words.number:
            told.append(words.deviation_moved("The standard deviation", *deviations))
        if not told and not bins.overall.drifted[i, 0]:
            return [words.moved("The mean", before, mean, spell)]
        return told or [self._of_range(i)]

    def of_no_drift(self, i: int) -> str:
        if self._now.empty[i, 0] == 1:
            return "Every cell is empty."
        before, now = (self._spellings[i](mean, self._scale[i]) for mean in self._moments(i)[:2])
        return f"The mean is {now}, against {before} in training."

    def of_time(self, i: int) -> list[str]:
        """Return the sentence for a column that only moved on."""
        if self._now.empty[i, 0] == 1:
            return []
        mean = self._spellings[i](
            self._in_units(i, self._now.unclamped_means[i, 0]), self._scale[i]
        )
        return [f"It runs with time, so its values are not counted as drift. The mean is {mean}."]

    def _moments(self, i: int) -> tuple[float, float, float]:
        """Return the two means in the column's units, and the batch's scaled variance."""
        now = self._now
        # The training rows' figures are of clamped cells, so a usual few wild ones stay clamped.
        is_wilder = now.outside[i, 0] > 2 * self._outside[i, 0] or self._wilder.drifted[i, 0]
        mean = (now.unclamped_means if is_wilder else now.means)[i, 0]
        variance = (now.unclamped_variances if is_wilder else now.variances)[i, 0]
        return self._in_units(i, self._means[i, 0]), self._in_units(i, mean), variance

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
