"""Puts a batch back in the training rows' time, to see what has changed apart from the time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from torch import Tensor

from lowfold.arrays import Floats, Integers
from lowfold.drift.numbers import NumberSummaries
from lowfold.frames.columns import with_columns
from lowfold.preprocessing.cycles import WEEK
from lowfold.preprocessing.encoder import Encoder

EVEN_REACH = 3**0.5
"""Evenly spread cells reach so many deviations from their mean."""
FEW_VALUES = 12
"""A column with no more bins than this, such as a year or a month, has nothing between them."""
LEVELS = np.linspace(0, 1, 201)
SAME_PART = 0.8
"""A column is a part of the date if they agree in this share of rows. Some dates may be empty."""


@dataclass(frozen=True)
class MovedOn:
    encoder: Encoder
    before: NumberSummaries
    columns: Integers
    running: Integers
    """Those of them that are not seasons which training had."""

    @property
    def names(self) -> list[str]:
        return [self.encoder.numbers[i] for i in self.columns]

    def at(self, level: float, rows: Tensor) -> Tensor:
        """Move rows, in place, to this quantile of the time. Shapes: (rows, encoded inputs)."""
        dates, scaler = self.encoder.running, self.encoder.scaler
        for i in self._leading(self.running):
            time = float(self._quantiles(i, np.array([level]))[0])
            if dates and i not in self.encoder.followed:
                rows[:, : len(scaler.scale)] += (time - rows[:, [i]]) * dates.pace(i, scaler)
            rows[:, i] = time
        return rows

    def redrawn(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the rows as if they were spread over the whole of the training rows' time.

        The columns of a row still agree on its time, or the model would not know the row.
        """
        encoder, n_rows = self.encoder, len(frame)
        levels = (np.random.default_rng(0).permutation(n_rows) + 0.5) / n_rows
        given = {i: encoder.cells(frame, [encoder.numbers[i]])[:, 0] for i in self.columns.tolist()}
        dates = [i for i in self._leading(self.columns) if encoder.numbers[i] in encoder.dates]
        drawn: dict[int, Floats] = {}
        for i in dates:
            # By whole weeks, so that each row keeps its weekday and its hour.
            lapses = np.nan_to_num(WEEK * np.round((self._values(i, levels) - given[i]) / WEEK))
            drawn |= {j: given[j] + lapses for j in given if encoder.followed.get(j) == i or j == i}
        parts: list[tuple[Floats, Floats]] = []
        if dates:
            was, now = given[dates[0]], drawn[dates[0]]
            reached = np.interp(now, self._values(dates[0], LEVELS), LEVELS)
            levels = np.where(np.isfinite(now), reached, levels)
            parts = list(zip(_calendar(was), _calendar(now), strict=True))
        for i in given.keys() - drawn.keys():
            known = np.isfinite(given[i])
            same = (new for old, new in parts if (old == given[i]).sum() > SAME_PART * known.sum())
            drawn[i] = np.where(known, next(same, self._values(i, levels)), np.nan)
        return with_columns(frame, {encoder.numbers[i]: self._spelt(i, drawn[i]) for i in drawn})

    def _leading(self, columns: Integers) -> list[int]:
        """Leave out the dates that go along with another of these."""
        return [i for i in columns.tolist() if self.encoder.followed.get(i, -1) not in columns]

    def _values(self, i: int, levels: Floats) -> Floats:
        scaler = self.encoder.scaler
        return self._quantiles(i, levels) * float(scaler.scale[i]) + float(scaler.centre[i])

    def _quantiles(self, i: int, levels: Floats) -> Floats:
        bins = self.before.histograms
        shares, means = bins.shares[i].numpy(), bins.means[i].numpy()
        if shares[0] == 1:  # Take it to have been even.
            reach = EVEN_REACH * float(self.before.variances[i]) ** 0.5
            return np.asarray(means[0] + (2 * levels - 1) * reach)
        if self.encoder.numbers[i] not in self.encoder.dates and (shares > 0).sum() <= FEW_VALUES:
            return means[np.searchsorted(shares.cumsum()[shares > 0][:-1], levels)].astype(float)
        ranks = shares.cumsum() - shares / 2
        return np.asarray(np.interp(levels, ranks[shares > 0], means[shares > 0]))

    def _spelt(self, i: int, cells: Floats) -> pd.Index:
        if (name := self.encoder.numbers[i]) not in self.encoder.dates:
            return pd.Index(cells)
        if digits := dict(self.encoder.digits).get(name):
            return _dates(cells).strftime("%Y%m%d").str[:digits].astype(float)
        return _dates(cells)


def _dates(days: Floats) -> pd.DatetimeIndex:
    return pd.to_datetime(np.round(days * 86400), unit="s")


def _calendar(days: Floats) -> Floats:
    """Return the parts of a date that other columns often repeat. (rows,) -> (parts, rows)."""
    dates = _dates(days)
    parts = dates.year, dates.quarter, dates.month, dates.isocalendar().week, dates.day_of_year
    return np.stack([part.to_numpy(np.float64, na_value=np.nan) for part in parts])
