"""Fits views to a set of rows."""

from dataclasses import replace

import torch
from torch import Tensor

from lowfold.arrays import principal_axes, spread_rows
from lowfold.preprocessing.encoder import Encoder
from lowfold.representations.feature_map import MOST_AXES, Lens, View
from lowfold.representations.grid import Edges, Grid, find_grid, fit_edges
from lowfold.representations.piecewise import place_ramps
from lowfold.representations.screened import telling_columns
from lowfold.representations.spectrum import (
    RowNormaliser,
    derivative_filter,
    find_spectrum,
    fit_normaliser,
)

LOST_VARIANCE = 0.02
WIDEST_WHOLE = 4096
"""If the axes miss more than that share, up to this many columns are also tried unrotated."""
BLOCK_VARIANCE = 16
"""However wide, rotated columns together weigh as this many, so that others are still heard."""
NARROW = 64
"""Up to this many number columns, each may be treated on its own."""
STATISTICS_ROWS = 4096


class Viewer:
    """Fits views to one set of rows, sharing the principal axes among them."""

    def __init__(self, encoder: Encoder, rows: Tensor, targets: Tensor | None = None) -> None:
        some = spread_rows(len(rows), STATISTICS_ROWS)
        self._rows = rows if len(some) == len(rows) else rows[some]
        self._n_numbers = len(encoder.numbers)
        self._numbers = self._rows[:, : self._n_numbers]
        self._centre = encoder.scaler.centre.to(rows.device)
        self._scale = encoder.scaler.scale.to(rows.device)
        self._spectrum = find_spectrum(self._numbers)
        self._spread = self._scale * (encoder.scaler.high > encoder.scaler.low).to(rows.device)
        self._grid = find_grid(encoder.numbers, self._numbers, self._spread)
        self._telling = torch.arange(0, device=rows.device)
        if targets is not None and self._n_numbers > NARROW // 4:
            self._telling = telling_columns(self._numbers, targets[some])
        if rows.shape[1] > WIDEST_WHOLE:
            self._rows = self._rows[spread_rows(len(self._rows), STATISTICS_ROWS // 2)]
            self._numbers = self._rows[:, : self._n_numbers]
        self._axes: dict[Lens, tuple[Tensor, Tensor, Tensor]] = {}
        self._edges: dict[Grid, Edges] = {}
        self._views: dict[Lens, View] = {}

    @property
    def is_narrow(self) -> bool:
        return self._n_numbers <= NARROW

    def bases(self) -> list[Lens]:
        """Return one lens for each basis that suits these columns."""
        lenses = [Lens("grid", run=self._grid)] if self._grid else []
        if self._n_numbers <= 2 * MOST_AXES:
            lenses.append(Lens())
        if self._n_numbers >= 2:
            lenses += [Lens("standardised"), Lens("shared_unit")]
        if len(self._telling):
            lenses.append(Lens("standardised", rank=0))
        if self._spectrum:
            lenses += [
                Lens("spectrum", normalised=normalised, derivative=derivative, run=self._spectrum)
                for normalised in (False, True)
                for derivative in range(3)
            ]
        return lenses

    def n_axes(self, lens: Lens) -> int:
        return 0 if lens.basis == "columns" else len(self._principal(lens)[1])

    def fit(self, lens: Lens) -> View:
        if lens not in self._views:
            self._views[lens] = self._fitted(lens)
        return self._views[lens]

    def _fitted(self, lens: Lens) -> View:
        rows = self._rows
        every = torch.arange(rows.shape[1], device=rows.device)
        axes, kept = rows.new_zeros(rows.shape[1], 0), every
        if lens.basis != "columns" and not lens.whole:
            axes, kept = self._rotation(lens)
        if not axes.shape[1] + len(kept):
            # On these rows no column varies, or none tells. A learner still needs an input.
            kept = every[:1]
        ramps = place_ramps(self._numbers) if lens.ramps else (every[:0], rows.new_zeros(2, 0))
        parts = (self._front(lens), axes, kept, *ramps)
        raw = View(*parts, rows.new_zeros(1), rows.new_ones(1))(rows)
        mean, gain = raw.mean(0), raw.new_ones(raw.shape[1])
        variances = (raw - mean).square_().mean(0)
        if lens.whole:
            units, numbers = self._units(lens), variances[: self._n_numbers]
            gain[: self._n_numbers] = units * (BLOCK_VARIANCE / (numbers @ units**2)).sqrt()
        variance = float(variances @ gain.square())
        return View(*parts, mean, gain * (variance**-0.5 if variance > 1e-12 else 1.0))

    def without_loss(self, lens: Lens) -> Lens | None:
        """Return the whole view on this basis, if even its most axes leave much variance out."""
        if lens.basis in ("columns", "grid") or lens.rank == 0 or self._n_numbers > WIDEST_WHOLE:
            return None
        whole = Lens("shared_unit" if lens.basis == "spectrum" else lens.basis, whole=True)
        if self.n_axes(whole) < MOST_AXES:
            return None
        total = self._numbers.var(0, correction=0) @ self._units(whole).square()
        held = self._principal(whole)[1].square().sum()
        return whole if held < (1 - LOST_VARIANCE) * total else None

    def _units(self, lens: Lens) -> Tensor:
        scale = self._scale[self._block(lens)]
        if lens.basis == "standardised":
            return torch.ones_like(scale).float()
        # The cap stops one column in another unit from becoming the whole table.
        return (scale / scale.median()).clamp_max(10).float()

    def _front(self, lens: Lens) -> RowNormaliser | Edges | None:
        if not (lens.run and lens.bends):
            return None
        if lens.normalised:
            return fit_normaliser(lens.run, self._centre, self._scale)
        if lens.run not in self._edges:
            self._edges[lens.run] = fit_edges(lens.run, self._rows, self._centre, self._spread)
        return self._edges[lens.run]

    def _block(self, lens: Lens) -> slice:
        return lens.run.block if lens.run else slice(0, self._n_numbers)

    def _principal(self, lens: Lens) -> tuple[Tensor, Tensor, Tensor]:
        """Return the block's axes, their deviations, and each axis's share of each column."""
        key = replace(lens, rank=0, whitening=0.0, whole=False)
        if key not in self._axes:
            front = self._front(lens)
            rows = front(self._rows) if front else self._rows[:, self._block(lens)]
            units = torch.ones_like(rows[0]) if front else self._units(lens)
            centred = (rows - rows.mean(0)).mul_(units)
            if lens.derivative:
                smooth = derivative_filter(centred.shape[1], lens.derivative).to(centred)
                axes, deviations = principal_axes(torch.mm(smooth, centred.T).T, MOST_AXES)
                axes = torch.mm(smooth.t(), axes)
            else:
                axes, deviations = principal_axes(centred, MOST_AXES)
            variances = torch.linalg.vector_norm(centred, dim=0).square() / len(centred)
            shares = (axes * deviations).square() / variances[:, None].add(1e-30)
            self._axes[key] = (axes * units[:, None], deviations, shares)
        return self._axes[key]

    def _rotation(self, lens: Lens) -> tuple[Tensor, Tensor]:
        block = self._block(lens)
        block_axes, deviations, shares = (part[..., : lens.rank] for part in self._principal(lens))
        spreads = (deviations / deviations[:1]) ** (1 - lens.whitening)
        spreads = spreads * min(block.stop - block.start, BLOCK_VARIANCE) ** 0.5 / spreads.norm()
        axes, n_inputs = block_axes * (spreads / deviations), self._rows.shape[1]
        if not lens.bends:
            axes = torch.nn.functional.pad(axes, (0, 0, block.start, n_inputs - block.stop))
        passes = torch.ones(n_inputs, dtype=torch.bool, device=axes.device)
        passes[block] = False
        if lens.basis in ("standardised", "shared_unit"):
            # The dropped directions may hold signal: keep the telling columns that lie in them.
            lost = self._telling[shares[self._telling].sum(1) < 0.5]
            passes[lost[: NARROW // 2]] = True
        return axes, passes.nonzero()[:, 0]
