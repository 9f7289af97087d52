"""One variable's distribution given the variables before it, and draws from it.

The network gives the probability of each state: a point mass, a tie with an earlier cell, or the
continuous part. That part is a mixture of logistics on a latent scale, about a linear prediction.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Floats, Integers
from lowfold.distribution.autoregressive.rounding import Grid, heaped
from lowfold.learners.feedforward import Feedforward
from lowfold.storage import stored

CONTINUOUS, TIE, FIRST_ATOM = range(3)
"""The states, in the order of the network's first outputs."""
LOG_SCALES = (-7.0, 3.0)
MOST_RESIDUAL = 4.0
"""In spreads. As a feature, a larger residual would carry one odd cell through the whole row."""
LEAST_DRAW = 1e-9


@stored("continuous_part")
class ContinuousPart:
    n_components: int
    slopes: Tensor
    """(inputs,): the linear prediction on the latent scale, with `intercept`."""
    intercept: float
    spread: float
    """The size of its error, in which the mixture is measured."""
    curves: Tensor
    """(1 + features, knots): values, then functions of them. The first is the latent scale."""
    knots: Tensor
    """(2, knots): latent draws, and the values that they become."""
    snaps: bool = False
    grid: Grid | None = None
    """What every cell is rounded to."""
    heaps: tuple[Grid, ...] = ()
    """What some are."""
    tie: int | None = None
    """The earlier variable that this one often equals."""

    @property
    def limits(self) -> tuple[float, float]:
        return float(self.knots[1, 0]), float(self.knots[1, -1])

    def location(self, inputs: Tensor) -> Floats:
        return np.asarray((inputs @ self.slopes).numpy() + self.intercept, np.float64)

    def latent(self, mixture: Tensor, location: Floats, draws: Floats) -> Floats:
        """Shapes: (3 × components, rows), (rows,), (2, rows) of uniform draws -> (rows,)."""
        logits, means, log_scales = mixture.split(self.n_components)
        which = torch.from_numpy(picked(logits, draws[0]))[None]
        scale = log_scales.gather(0, which)[0].clamp(*LOG_SCALES).exp().numpy()
        share = draws[1].clip(LEAST_DRAW, 1 - LEAST_DRAW)
        noise = means.gather(0, which)[0].numpy() + scale * np.log(share / (1 - share))
        return np.asarray(location + self.spread * noise)

    def values(self, latent: Floats, ties: Floats | None, draws: Floats) -> Floats:
        """`ties` is the earlier cell where the state is a tie, and otherwise NaN."""
        places, values = self.knots.numpy()
        if self.snaps:
            return np.asarray(values[np.searchsorted(places, latent).clip(max=len(values) - 1)])
        cells = heaped(np.interp(latent, places, values), self.heaps, draws, *self.limits)
        if ties is not None:
            cells = np.where((ties >= values[0]) & (ties <= values[-1]), ties, cells)
        return self.grid.nearest(cells) if self.grid else cells

    def features(self, cells: Floats, location: Floats) -> Floats:
        """Return the curves at each cell and its residual, or zeros where it is empty."""
        curves = curves_at(self.curves.numpy(), cells)
        residual = ((curves[0] - location) / self.spread).clip(-MOST_RESIDUAL, MOST_RESIDUAL)
        return np.where(np.isnan(cells), 0.0, np.vstack([curves, residual]))


@stored("conditional")
class Conditional:
    inputs: Tensor
    """The positions of the earlier variables' features that the network reads."""
    summary: Tensor
    """(earlier features,): one more input, which reaches those that are not read."""
    network: Feedforward
    atoms: Tensor
    n_flags: int
    """So many of the atoms, the first, are features for later variables."""
    continuous: ContinuousPart | None

    @property
    def n_states(self) -> int:
        return FIRST_ATOM + len(self.atoms)

    @property
    def n_features(self) -> int:
        return self.n_flags + (len(self.continuous.curves) if self.continuous else 0)

    def run(self, features: Tensor) -> tuple[Tensor, Tensor, Floats]:
        """Return the states' logits, the mixture and its location, with the rows last."""
        inputs = read_inputs(features, self.inputs, self.summary)
        outputs = self.network.members(inputs[None])[0].T.contiguous()
        location = self.continuous.location(inputs) if self.continuous else np.zeros(0)
        return outputs[: self.n_states], outputs[self.n_states :], location

    def cells(
        self, states: Integers, latent: Floats, earlier: Sequence[Floats], draws: Floats
    ) -> Floats:
        cells = np.r_[[np.nan] * FIRST_ATOM, self.atoms.numpy()][states]
        if not (part := self.continuous):
            return np.asarray(cells)
        ties = None if part.tie is None else np.where(states == TIE, earlier[part.tie], np.nan)
        return np.where(states < FIRST_ATOM, part.values(latent, ties, draws), cells)

    def features(self, cells: Floats, location: Floats) -> Floats:
        """Shapes: (rows,), (rows,) -> (features, rows)."""
        flags = atom_flags(self.atoms.numpy()[: self.n_flags], cells)
        if not self.continuous:
            return flags
        return np.vstack([flags, self.continuous.features(cells, location)])


def read_inputs(features: Tensor, inputs: Tensor, summary: Tensor) -> Tensor:
    """Shapes: (features, rows) -> (rows, inputs + 1)."""
    return torch.cat([features[inputs], summary[None] @ features[: len(summary)]]).T


def atom_flags(atoms: Floats, cells: Floats) -> Floats:
    """Shapes: (atoms,), (rows,) -> (atoms, rows)."""
    flags = (atoms[:, None] == cells) | (np.isnan(atoms)[:, None] & np.isnan(cells))
    return np.asarray(flags, np.float64)


def curves_at(curves: Floats, cells: Floats) -> Floats:
    """Shapes: (1 + curves, knots), (rows,) -> (curves, rows)."""
    place = np.interp(np.nan_to_num(cells), curves[0], np.arange(curves.shape[1]))
    below = place.astype(np.int64)
    rises = np.diff(curves[1:], append=curves[1:, -1:])
    return np.asarray(curves[1:].take(below, 1) + rises.take(below, 1) * (place - below))


def picked(logits: Tensor, draws: Floats) -> Integers:
    """Invert the distribution of each column of logits at its uniform draw."""
    below = logits.softmax(0).cumsum(0).numpy()
    return np.asarray((below[:-1] <= draws * below[-1]).sum(0))
