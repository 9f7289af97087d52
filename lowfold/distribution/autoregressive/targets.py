"""What one variable's network must predict: each cell's state, and else its place on a scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lowfold.arrays import Flags, Floats, Integers
from lowfold.distribution.autoregressive.conditional import (
    CONTINUOUS,
    FIRST_ATOM,
    TIE,
    atom_flags,
    curves_at,
)
from lowfold.distribution.autoregressive.curves import fit_curves
from lowfold.distribution.autoregressive.variables import Variable
from lowfold.distribution.margins import Margin, fit_margin, own_values

UNUSED = -1
"""The state of a cell that is not learnt."""
FEWEST_CONTINUOUS = 5
"""Fewer cells beside the point masses are not generated, since they would come back as they are."""
FLAGGED_ROWS, MOST_FLAGS = 8, 64
"""Later variables read whether a cell is an atom, for so many atoms that have so many rows."""
TIE_ROWS, TIE_SHARE, TIE_PEAK = 1000, 0.03, 5
"""Equalling an earlier cell is a state if it is that common, and so many times as common as any
other difference from it."""


@dataclass(frozen=True)
class Target:
    variable: Variable
    states: Integers
    n_flags: int
    margin: Margin | None
    """Of the cells in the continuous state, if there are any."""
    curves: Floats
    n_scales: int
    tie: int | None

    @property
    def continuous(self) -> Flags:
        return np.asarray(self.states == CONTINUOUS)

    @property
    def shares(self) -> Floats:
        counts = np.bincount(self.states + 1, minlength=1 + FIRST_ATOM + len(self.variable.atoms))
        return np.asarray(counts[1:] / max(counts[1:].sum(), 1))

    def linear_features(self) -> Floats:
        """Return its flags and scales. Shapes: (features, rows)."""
        cells = self.variable.cells
        flags = atom_flags(self.variable.atoms[: self.n_flags], cells)
        if not self.margin:
            return flags
        scales = curves_at(self.curves[: 1 + self.n_scales], cells)
        return np.vstack([flags, np.where(np.isnan(cells), 0.0, scales)])


def find_target(variables: Sequence[Variable], i: int, persons: Integers, n_pieces: int) -> Target:
    variable = variables[i]
    atoms, cells = variable.which_atom(), variable.cells
    states = np.where(atoms >= 0, FIRST_ATOM + atoms, CONTINUOUS)
    states[~variable.usable] = UNUSED
    counts = np.bincount(atoms[atoms >= 0], minlength=len(variable.atoms))[:MOST_FLAGS]
    n_flags = int(np.flatnonzero(counts >= FLAGGED_ROWS).max(initial=-1)) + 1
    rest = states == CONTINUOUS
    fewest = FEWEST_CONTINUOUS if (states > CONTINUOUS).any() else 1
    if not rest.any() or len(own_values(cells[rest], persons[rest])) < fewest:
        states[rest] = UNUSED
        # Of two atoms, either one's flag says all.
        n_flags = min(n_flags, 1) if len(variable.atoms) <= 2 else n_flags
        return Target(variable, states, n_flags, None, np.empty((0, 0)), 0, None)
    margin = fit_margin(cells[rest], persons[rest], snaps=variable.snaps or None)
    curves, n_scales = fit_curves(margin, n_pieces, variable.year)
    tie = None if margin.snaps else _tie(variables[:i], np.where(rest, cells, np.nan))
    if tie is not None:
        apart = rest & (cells != variables[tie].cells)
        states[rest & ~apart] = TIE
        margin = fit_margin(cells[apart], persons[apart], snaps=False)
    return Target(variable, states, n_flags, margin, curves, n_scales, tie)


def _tie(earlier: Sequence[Variable], cells: Floats) -> int | None:
    """Return the earlier variable that these cells often equal, as a payment does its bill."""
    some = cells[:TIE_ROWS]
    counts = [0 if v.is_discrete else int((v.cells[:TIE_ROWS] == some).sum()) for v in earlier]
    if max(counts, default=0) < max(TIE_SHARE * len(some), 2 * FEWEST_CONTINUOUS):
        return None
    best = int(np.argmax(counts))
    differences = some - earlier[best].cells[:TIE_ROWS]
    # Equal differences of decimals differ in their last digits.
    mantissas, exponents = np.frexp(differences[np.abs(differences) > 0])
    others = np.unique(np.ldexp(mantissas.round(7), exponents), return_counts=True)[1]
    is_peak = others.sum() >= FEWEST_CONTINUOUS and counts[best] >= TIE_PEAK * others.max()
    return best if is_peak else None
