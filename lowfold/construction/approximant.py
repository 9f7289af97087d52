"""What a constructed network is compiled from, and a quick way to the network's own values.

Multiplying the weights out works through every chart for every row. A chart that does not hold
the row adds exactly zero, so these classes work through only the few that do.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor

from lowfold.arrays import squared_distances
from lowfold.construction.arithmetic import product, square
from lowfold.geometry.monomials import Monomials
from lowfold.storage import stored


@stored("construction_projection")
class PrincipalProjection:
    """The leading principal axes, which all charts share so that none costs D weights."""

    limits: Tensor
    """(2, number columns): the encoder's clip, which the network applies to a filled cell too."""
    axes: Tensor
    """(number columns, axes)."""
    mean: Tensor
    bounds: Tensor
    """(axes,): points are clipped to this box, B of Assumption 3.1."""

    def __call__(self, rows: Tensor) -> Tensor:
        """Shapes: (rows, encoded inputs) -> (rows, axes), in double precision."""
        points = rows[:, : len(self.axes)].double().clamp(*self.limits) @ self.axes - self.mean
        return points.clamp(-self.bounds, self.bounds)


@dataclass(frozen=True)
class Pairs:
    """Each row with each chart that has a share in it."""

    n_rows: int
    rows: Tensor
    charts: Tensor
    shares: Tensor
    offsets: Tensor
    """(pairs, axes): from the chart's centre to the row."""

    def total(self, values: Tensor) -> Tensor:
        """Shapes: (pairs,) -> (rows,)."""
        return values.new_zeros(self.n_rows).index_add(0, self.rows, values)


@stored("construction_balls")
class Balls:
    """Chart determination: a partition of unity that needs no division.

    Between each two `edges`, every chart has a bump function that falls from one to zero. The
    bumps take what is left of one in turn, the narrowest first, so the wider ones act only in the
    gaps.
    """

    centres: Tensor
    """(charts, axes)."""
    edges: tuple[float, ...]
    """Squared distances, rising."""

    def __call__(self, points: Tensor, bounds: Tensor, levels: int | None) -> Pairs:
        # |x - c|² = |x|² - 2 c·x + |c|², so one set of squaring units serves every chart.
        excess = square(points / bounds, levels) @ bounds.square() - points.square().sum(1)
        distances = squared_distances(points, self.centres) + excess[:, None]
        shares, left = torch.zeros_like(distances), distances.new_ones(len(points), 1)
        rows = torch.arange(len(points))
        for inner, outer in pairwise(self.edges):
            bumps = ((outer - distances) / (outer - inner)).clamp(0, 1)
            lefts = (left - bumps.cumsum(1)).relu()
            shares.index_add_(0, rows, -lefts.diff(dim=1, prepend=left))
            uncovered = lefts[:, -1] > 0
            rows, distances, left = rows[uncovered], distances[uncovered], lefts[uncovered, -1:]
        rows, charts = shares.nonzero().T
        offsets = points[rows] - self.centres[charts]
        return Pairs(len(points), rows, charts, shares[rows, charts], offsets)


@stored("construction_polynomials")
class Polynomials:
    """Taylor approximation: a polynomial on each chart. Inputs and values are clipped to ±1."""

    frames: Tensor
    """(charts, coordinates, axes)."""
    monomials: Monomials
    coefficients: Tensor
    """(charts, terms)."""
    kinks: Tensor | None = None
    """(charts, terms): a second polynomial, whose absolute value is added with the chart's sign."""
    signs: Tensor | None = None
    """(charts,): zero where a chart has no kink."""

    def terms(self, pairs: Pairs, levels: int | None) -> Tensor:
        """Shapes: (pairs, terms)."""
        local = (self.frames[pairs.charts] * pairs.offsets[:, None]).sum(2).clamp(-1, 1)
        return self.monomials(local.T.contiguous(), partial(product, levels=levels)).T

    def values(self, pairs: Pairs, terms: Tensor) -> Tensor:
        values = (terms * self.coefficients[pairs.charts]).sum(1)
        if self.kinks is not None and self.signs is not None:
            kinks = (terms * self.kinks[pairs.charts]).sum(1)
            values = values + self.signs[pairs.charts] * kinks.abs()
        return values.clamp(-1, 1)


@stored("construction_levels")
class SawtoothLevels:
    """The sawtooth functions in each sub-network's squares. None stands for exact arithmetic."""

    charts: int | None = None
    taylor: int | None = None
    pairing: int | None = None


@stored("construction_blueprint", amplitude="reach")
class Approximant:
    """Local polynomials, joined by a partition of unity."""

    projection: PrincipalProjection
    balls: Balls
    polynomials: Polynomials
    levels: SawtoothLevels
    centre: float
    """The value where no chart holds the row."""
    amplitude: float
    """How far from `centre` a value can be. It is the unit of the polynomials."""

    def __call__(self, rows: Tensor) -> Tensor:
        """Shapes: (rows, encoded inputs) -> (rows,), in the target's units."""
        return self.at(self.projection(rows))

    def at(self, points: Tensor) -> Tensor:
        """Shapes: (rows, axes) -> (rows,)."""
        levels, polynomials = self.levels, self.polynomials
        pairs = self.balls(points, self.projection.bounds, levels.charts)
        values = polynomials.values(pairs, polynomials.terms(pairs, levels.taylor))
        paired = pairs.total(product(values, pairs.shares, levels.pairing))
        return self.centre + self.amplitude * paired.clamp(-1, 1)
