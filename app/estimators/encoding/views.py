"""Views of encoded rows: the scalings and rotations among which validation chooses."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from app.estimators.arrays import principal_axes, spread_rows
from app.estimators.encoding.encoder import Encoder
from app.estimators.encoding.screening import telling_columns
from app.estimators.encoding.spectra import RowNormaliser, derivative_filter, find_spectrum
from app.estimators.storage import stored

MOST_AXES = 128
"""Principal axes kept at most. A training step's cost grows with them, and no longer with D."""
LOST_VARIANCE = 0.02
WIDEST_WHOLE = 4096
"""If the axes miss more than that share, up to this many columns are also tried unrotated."""
BLOCK_VARIANCE = 16
"""However wide, rotated columns together weigh as this many, so that others are still heard."""
NARROW = 64
"""Up to this many number columns, each may be treated on its own."""
FEWEST_RAMPS, MOST_RAMPS = 12, 32
"""For one column. More follow sharper steps, but need more rows and make each step slower."""
ALL_RAMPS, ROWS_A_RAMP = 320, 100
STATISTICS_ROWS = 4096


@dataclass(frozen=True)
class Lens:
    """How to make a view, before any rows are seen."""

    basis: Literal["columns", "standardised", "shared_unit", "spectrum"] = "columns"
    """`columns` leaves them apart. The others rotate them onto principal axes, after scaling
    each column, after scaling all together, or taking the run of columns that is a spectrum."""
    rank: int = MOST_AXES
    whitening: float = 0.0
    """0 keeps each axis's spread, and 1 makes them all equal."""
    normalised: bool = False
    derivative: int = 0
    ramps: bool = False
    whole: bool = False
    """Whether to scale the columns as the basis does, but keep them all and rotate none."""

    def __str__(self) -> str:
        if self.basis == "columns":
            return "scaled columns with ramps" if self.ramps else "scaled columns"
        if self.whole:
            return "all columns in one unit" if self.basis == "shared_unit" else "scaled columns"
        if self.rank == 0:
            return "the columns that bear on the target"
        source = {"standardised": "scaled columns", "shared_unit": "columns in one unit"}.get(
            self.basis, ("spectra", "first derivatives", "second derivatives")[self.derivative]
        )
        return (
            f"up to {self.rank} principal axes of {source}"
            + (" after row normalisation" if self.normalised else "")
            + (f", whitened by {self.whitening:g}" if self.whitening else "")
        )


@stored("view")
class View:
    """A fitted lens. Its output has mean zero and a total variance of one."""

    normaliser: RowNormaliser | None
    axes: Tensor
    """(encoded inputs, rank)."""
    kept: Tensor
    """The encoded inputs that pass beside the axes."""
    ramp_columns: Tensor
    ramp_knots: Tensor
    """(2, ramps): where each ramp starts, and its length."""
    mean: Tensor
    gain: Tensor
    """(view inputs,)."""

    def __call__(self, rows: Tensor) -> Tensor:
        """Shapes: (rows, encoded inputs) -> (rows, view inputs)."""
        parts = [(self.normaliser(rows) if self.normaliser else rows) @ self.axes]
        if len(self.kept):
            parts.append(rows if len(self.kept) == rows.shape[1] else rows[:, self.kept])
        if len(self.ramp_columns):
            start, length = self.ramp_knots
            parts.append(((rows[:, self.ramp_columns] - start) / length).clamp(0, 1))
        return torch.cat(parts, dim=1).sub_(self.mean).mul_(self.gain)

    def slope_map(self, scales: Tensor) -> Tensor | None:
        """Return a matrix that stretches a change in the number columns no less than the view.

        `scales` holds the encoded change for one unit of each. Normalising a row has no such limit.

        Shapes: (number columns,) -> (any, view inputs).
        """
        if self.normaliser:
            return None
        if len(self.ramp_columns):
            # A column is on one ramp at a time, and its ramps come beside it, not beside axes.
            steepest = (1 + self.ramp_knots[1] ** -2).sqrt() * scales[self.ramp_columns]
            return (
                torch.eye(len(self.mean)).to(scales) * max(steepest.max(), scales.max()) * self.gain
            )
        passed = torch.arange(len(scales), device=scales.device)[:, None] == self.kept
        return torch.cat([self.axes[: len(scales)], passed], dim=1) * scales[:, None] * self.gain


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
        self._telling = torch.arange(0, device=rows.device)
        if targets is not None and self._n_numbers > NARROW // 4:
            self._telling = telling_columns(self._numbers, targets[some])
        if rows.shape[1] > WIDEST_WHOLE:
            self._rows = self._rows[spread_rows(len(self._rows), STATISTICS_ROWS // 2)]
            self._numbers = self._rows[:, : self._n_numbers]
        self._axes: dict[tuple[str, bool, int], tuple[Tensor, Tensor, Tensor]] = {}
        self._views: dict[Lens, View] = {}

    @property
    def is_narrow(self) -> bool:
        return self._n_numbers <= NARROW

    def bases(self) -> list[Lens]:
        """Return one lens for each basis that suits these columns."""
        lenses = [Lens()] if self._n_numbers <= 2 * MOST_AXES else []
        if self._n_numbers >= 2:
            lenses += [Lens("standardised"), Lens("shared_unit")]
        if len(self._telling):
            lenses.append(Lens("standardised", rank=0))
        if self._spectrum:
            lenses += [
                Lens("spectrum", normalised=normalised, derivative=derivative)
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
        ramps = self._ramps() if lens.ramps else (every[:0], rows.new_zeros(2, 0))
        parts = (self._normaliser(lens), axes, kept, *ramps)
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
        if lens.basis == "columns" or lens.rank == 0 or self._n_numbers > WIDEST_WHOLE:
            return None
        whole = Lens("shared_unit" if lens.basis == "spectrum" else lens.basis, whole=True)
        if self.n_axes(whole) < MOST_AXES:
            return None
        total = self._numbers.var(0, correction=0) @ self._units(whole).square()
        held = self._principal(whole)[1].square().sum()
        return whole if held < (1 - LOST_VARIANCE) * total else None

    def _units(self, lens: Lens) -> Tensor:
        scale = self._scale[self._block(lens)]
        if lens.basis == "standardised" or lens.normalised:
            return torch.ones_like(scale).float()
        # The cap stops one column in another unit from becoming the whole table.
        return (scale / scale.median()).clamp_max(10).float()

    def _normaliser(self, lens: Lens) -> RowNormaliser | None:
        if not (lens.normalised and self._spectrum):
            return None
        start, stop = self._spectrum
        unit = self._scale[start:stop].median()
        centre = self._centre[start:stop]
        return RowNormaliser(
            start,
            ((centre - centre.mean()) / unit).float(),
            (self._scale[start:stop] / unit).float(),
        )

    def _block(self, lens: Lens) -> slice:
        if lens.basis == "spectrum" and self._spectrum:
            return slice(*self._spectrum)
        return slice(0, self._n_numbers)

    def _principal(self, lens: Lens) -> tuple[Tensor, Tensor, Tensor]:
        """Return the block's axes, their deviations, and each axis's share of each column."""
        key = (lens.basis, lens.normalised, lens.derivative)
        if key not in self._axes:
            block, normaliser = self._block(lens), self._normaliser(lens)
            rows = (normaliser(self._rows) if normaliser else self._rows)[:, block]
            units = self._units(lens)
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
        axes = self._rows.new_zeros(self._rows.shape[1], len(deviations))
        axes[block] = block_axes * (spreads / deviations)
        passes = torch.ones(len(axes), dtype=torch.bool, device=axes.device)
        passes[block] = False
        if lens.basis != "spectrum":
            # The dropped directions may hold signal: keep the telling columns that lie in them.
            lost = self._telling[shares[self._telling].sum(1) < 0.5]
            passes[lost[: NARROW // 2]] = True
        return axes, passes.nonzero()[:, 0]

    def _ramps(self) -> tuple[Tensor, Tensor]:
        """Cut each column at its quantiles. A ramp across one piece is two ReLU units."""
        affordable = min(ALL_RAMPS // max(self._n_numbers, 1), len(self._rows) // ROWS_A_RAMP)
        n_ramps = min(max(affordable, FEWEST_RAMPS), MOST_RAMPS)
        levels = torch.linspace(0, 1, n_ramps + 1, device=self._rows.device)
        columns, knots = [], [self._rows.new_zeros(2, 0)]
        for column, cells in enumerate(self._numbers.T):
            edges = cells.quantile(levels, interpolation="nearest").unique()
            if len(edges) <= n_ramps // 2:
                # Mostly one value: place the knots among the others.
                edges = cells.unique().quantile(levels, interpolation="nearest").unique()
            if len(edges) > 2:
                columns += [column] * (len(edges) - 1)
                knots.append(torch.stack([edges[:-1], edges.diff()]))
        return torch.tensor(columns, dtype=torch.long, device=levels.device), torch.cat(knots, 1)
