"""Finds a table's spectra, signals and image, and the groups in them. It reads no labels."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Floats, Integers, principal_axes, spread_rows
from lowfold.preprocessing.encoder import Encoder
from lowfold.preprocessing.series import numbered_series, series_axis
from lowfold.representations.grid import FINEST, Grid, find_grid
from lowfold.representations.spectrum import SHORTEST_SPECTRUM
from lowfold.supervised.importance import bands
from lowfold.supervised.importance.entries import Profile, Region
from lowfold.supervised.importance.groups import ColumnGroup

LOOKED_AT_CELLS, LOOKED_AT_ROWS = 2**18, (100, 2000)
MOST_BANDS, FEWEST_BANDS, NARROWEST = 16, 3, 5
"""Of one channel. Narrower bands split peaks, whose halves then stand in for each other."""
BANDS_IN_ALL, COARSE_BANDS = 32, 4
"""The channels share these. A wandering pattern needs few, and the filters for it are dear."""
LINKED, MOSTLY = 0.4, 0.95
"""Columns are banded if neighbours that correlate so hold that share of the variance, which lets
faint noise lie between peaks. Others are clustered."""
FILLED = 0.8
"""A cluster has a place in a signal if it has this share of the columns between its ends."""
SPECTRUM_FACTORS, SPECTRUM_SHARE = 5, 0.95
MOST_PROFILES, PROFILE_POINTS = 10, 250
NEARER_BELOW = 1.05
"""In an image, a cell is so much more like the one below it than like those half a line on."""
LARGE_SIDE = 20
"""An image has five patches a side from this size, and otherwise four."""


@dataclass(frozen=True)
class Channel:
    """The columns of a spectrum or a channel, in order."""

    columns: Integers
    first: str
    name: str
    places: Floats

    def region(self, start: int, stop: int) -> Region:
        return Region(self.first, self.places[[start, stop - 1]].tolist())


class ColumnLayout:
    """Some of a table's rows, chosen without the seed, and what they show of its columns."""

    def __init__(self, encoder: Encoder, rows: Tensor) -> None:
        n_rows = int(np.clip(LOOKED_AT_CELLS // rows.shape[1], *LOOKED_AT_ROWS))
        self.encoder, self.rows = encoder, rows[spread_rows(len(rows), n_rows)].cpu()
        self.sources = np.array(encoder.sources, dtype=np.int64)

    @cached_property
    def grid(self) -> Grid | None:
        encoder, scaler = self.encoder, self.encoder.scaler
        spread = scaler.scale * (scaler.high > scaler.low)
        grid = find_grid(encoder.numbers, self.rows[:, : len(spread)], spread, encoder.empty)
        return grid if grid and _has_lines(self.rows[:, grid.columns], grid.width) else None

    @cached_property
    def runs(self) -> list[Channel]:
        signals = self.encoder.signals
        return self._channels(columns for each in signals for columns in each.columns.cpu().numpy())

    @cached_property
    def _other_series(self) -> list[Channel]:
        """Numbered columns that showed no order where they were judged, as if all were noise."""
        series = numbered_series(dict(enumerate(self.encoder.numbers)), SHORTEST_SPECTRUM)
        firsts = {run.first for run in self.runs}
        return [run for run in self._channels(map(np.array, series)) if run.first not in firsts]

    def _channels(self, series: Iterable[Integers]) -> list[Channel]:
        names, block = self.encoder.numbers, self.grid.block if self.grid else slice(0, 0)
        return [
            Channel(columns, names[columns[0]], *series_axis([names[i] for i in columns]))
            for columns in series
            if not ((block.start <= columns) & (columns < block.stop)).any()
        ]

    @property
    def has_only_spectra(self) -> bool:
        """Whether a few factors tell each run, so that no pattern wanders along it."""

        def is_spectrum(run: Channel) -> bool:
            cells = self.rows[:, run.columns] * self._relative_scale(run.columns)[run.columns]
            told = principal_axes(cells - cells.mean(0), SPECTRUM_FACTORS)[1].square().sum()
            return bool(told >= SPECTRUM_SHARE * cells.var(0, correction=0).sum())

        return not self.grid and all(self._is_continuous(r) and is_spectrum(r) for r in self.runs)

    def wholes(self, coarse: bool) -> list[ColumnGroup]:
        """Return each image, spectrum and channel, with its parts if there is time for any."""
        runs = [run for run in self.runs if coarse or self._is_continuous(run)]
        n_bands = (COARSE_BANDS if coarse else BANDS_IN_ALL) // max(len(runs), 1)
        wholes = [self._banded(run, min(n_bands, MOST_BANDS)) for run in runs]
        return [self._patched(self.grid), *wholes] if self.grid else wholes

    def cluster(self, columns: Integers) -> ColumnGroup:
        """Neighbours in a signal that is not banded, such as a peak among noise, have a place."""
        group = ColumnGroup.of("cluster" if len(columns) > 1 else "column", columns, self.sources)
        runs = self.runs
        if len(columns) >= SHORTEST_SPECTRUM:  # So many neighbours are no chance.
            runs = [*runs, *self._other_series]
        for run in runs if len(runs) <= MOST_PROFILES else ():
            at = np.flatnonzero(np.isin(run.columns, columns))
            if (
                len(at) == len(columns) > FILLED * np.ptp(at)
                and len(run.columns) >= SHORTEST_SPECTRUM
            ):
                return group.placed(run.region(at[0], at[-1] + 1))
        return group

    def profiles(self, firsts: set[str]) -> list[Profile]:
        """Return the profiles that begin with these columns."""
        profiles = []
        if (grid := self.grid) and (first := self.encoder.numbers[grid.start]) in firsts:
            image = self._means[grid.columns].view(1, grid.height, grid.width)
            x, y = (_shrunk(np.linspace(1, n, n), FINEST) for n in (grid.width, grid.height))
            mean = torch.nn.functional.adaptive_avg_pool2d(image, (len(y), len(x))).flatten()
            profiles.append(
                Profile(first, re.sub(r"[\W_]*\d.*", "", first), x, _short(mean.tolist()), y)
            )
        for run in [*self.runs, *self._other_series] if firsts else ():
            if run.first in firsts:
                x, curve = (_shrunk(v) for v in (run.places, self._means[run.columns].numpy()))
                profiles.append(Profile(run.first, run.name, x, _short(curve)))
        return profiles

    @cached_property
    def _means(self) -> Tensor:
        scaler = self.encoder.scaler
        return self.rows[:, : len(scaler.scale)].mean(0) * scaler.scale + scaler.centre

    def _is_continuous(self, run: Channel) -> bool:
        if len(run.columns) < SHORTEST_SPECTRUM:
            return False
        cells = self.rows[:, run.columns]
        unit = torch.nn.functional.normalize(cells - cells.mean(0), dim=0)
        links = (unit[:, 1:] * unit[:, :-1]).sum(0).abs()
        spread = cells.std(0) * self._relative_scale(run.columns)[run.columns]
        weights = spread[1:] * spread[:-1]
        return float(weights[links > LINKED].sum()) > MOSTLY * float(weights.sum())

    def _banded(self, run: Channel, n_bands: int) -> ColumnGroup:
        whole = ColumnGroup.of("whole", run.columns, self.sources)
        if (n_bands := min(n_bands, len(run.columns) // NARROWEST)) < FEWEST_BANDS:
            return whole
        scale = self._relative_scale(run.columns)
        parts = (
            ColumnGroup.of("band", run.columns[band.start : band.stop], self.sources).placed(
                run.region(band.start, band.stop),
                bands.band_surroundings(self.rows, run.columns, band, scale),
            )
            for band in bands.cut_bands(self.rows[:, run.columns] * scale[run.columns], n_bands)
        )
        return replace(whole, region=run.region(0, len(run.columns)), parts=tuple(parts))

    def _relative_scale(self, columns: Integers) -> Tensor:
        """Whatever the user's unit, single precision holds the squares of these."""
        scale = self.encoder.scaler.scale
        return (scale / scale[columns].max()).float()

    def _patched(self, grid: Grid) -> ColumnGroup:
        cells, first = grid.columns.numpy(), self.encoder.numbers[grid.start]
        is_own = (np.diff(cells, prepend=-1) > 0).reshape(grid.height, grid.width)  # Not a hole.
        cells, parts = cells.reshape(is_own.shape), []
        n_a_side = 4 + (min(cells.shape) >= LARGE_SIDE)
        for down, across in bands.cut_patches(grid.height, grid.width, n_a_side):
            patch = np.ix_(down, across)
            if len(columns := cells[patch][is_own[patch]]):
                region = Region(first, [across.start + 1, across.stop], [down.start + 1, down.stop])
                around = bands.patch_surroundings(self.rows, cells, columns, down, across)
                parts.append(ColumnGroup.of("patch", columns, self.sources).placed(region, around))
        whole = ColumnGroup.of("whole", cells[is_own], self.sources)
        region = Region(first, [1, grid.width], [1, grid.height])
        return replace(whole, region=region, parts=tuple(parts))


def _has_lines(cells: Tensor, width: int) -> bool:
    """A signal with a short period also recurs a line further on, but no better than sooner."""
    unit = torch.nn.functional.normalize(cells - cells.mean(0), dim=0)[: LOOKED_AT_ROWS[0]]
    lags = [width, *range(width // 2 - 2, width // 2 + 3)]
    below, *sooner = (float((unit[:, lag:] * unit[:, :-lag]).mean()) for lag in lags if lag > 1)
    return below > NEARER_BELOW * max(sooner)


def _shrunk(values: Floats, most: int = PROFILE_POINTS) -> list[float]:
    means = torch.adaptive_avg_pool1d(torch.from_numpy(values)[None], min(len(values), most))
    return means[0].tolist()


def _short(values: list[float]) -> list[float]:
    """Keep the digits that single precision has."""
    return [float(f"{value:.7g}") for value in values]
