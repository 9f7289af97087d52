"""Looks for the smallest set of charts and polynomials that comes within an error."""

import math
import time
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from lowfold.arrays import spread_rows
from lowfold.construction.approximant import Balls, Pairs, Polynomials
from lowfold.construction.covering import finer_covers
from lowfold.construction.patches import LocalFit, Patches
from lowfold.control import Control, Effort

Limit = Literal["rows", "dimension", "noise", "size", "time"]

TERM_GROWTH = 1.5
MOST_WEIGHTS = 4_000_000
"""By estimate. A stored weight takes about 16 bytes."""
PRODUCT_WEIGHTS = 140
"""In a product of typical depth. It ranks the fits before their depths are known."""
TERMS_A_ROW = 4
"""Charts overlap, so together they can use more coefficients than there are rows."""
AS_GOOD = 1.02
"""Within this ratio of errors, the smaller network or the stronger penalty is preferred."""
ROWS_MATTER = 1.1
"""If half the rows give this many times the error, it is rows and not noise that set it."""
ROWS_AN_AXIS = 4
"""With fewer rows than a grid of this many a side, a function cannot be told from noise."""


@dataclass(frozen=True)
class ChartSearchPreset:
    most_terms: int
    """In a chart's polynomial. More let fewer charts do, and each solve costs their cube."""


PRESETS: dict[Effort, ChartSearchPreset] = {
    "fast": ChartSearchPreset(most_terms=48),
    "standard": ChartSearchPreset(most_terms=96),
    "thorough": ChartSearchPreset(most_terms=192),
}


@dataclass(frozen=True)
class LabelledPoints:
    points: Tensor
    """(rows, axes)."""
    values: Tensor


@dataclass(frozen=True)
class ChartFit:
    """Charts with their polynomials, measured in exact arithmetic."""

    balls: Balls
    polynomials: Polynomials
    worst: float
    """The largest miss, on validation rows or of any chart on its own rows."""
    typical: float
    """The misses' fourth-power mean on validation rows, which is steadier under noise."""

    @property
    def weights(self) -> int:
        n_charts, n_local, n_axes = self.polynomials.frames.shape
        n_products = self.polynomials.coefficients.shape[1] - 1 - n_local
        return _weights(n_charts, n_products, n_local, n_axes)


class ChartSearch:
    """Tries ever finer covers, each with every number of terms that could be the smallest.

    With `in_blocks`, as for a ConvResNet, the smallest is the one with the fewest charts, and a
    cover on which no polynomials are close enough is also tried with kinks.
    """

    def __init__(
        self,
        learn: LabelledPoints,
        check: LabelledPoints,
        bounds: Tensor,
        control: Control,
        in_blocks: bool = False,
    ) -> None:
        self._learn, self._check, self._bounds, self._control = learn, check, bounds, control
        self._fits: list[ChartFit] = []
        self._in_blocks, self._out_of_time = in_blocks, False

    def run(self, tolerance: float, fewest_terms: int) -> None:
        (n_rows, n_axes), seconds = self._learn.points.shape, 0.0
        most_terms = PRESETS[self._control.effort].most_terms
        ladder = _term_counts(fewest_terms, max(min(most_terms, n_rows // 2), 2))
        for balls in finer_covers(self._learn.points):
            n_charts, best = len(balls.centres), self.smallest(tolerance)
            if best and self._in_blocks:
                return
            room = best.weights if best else MOST_WEIGHTS
            counts = [
                count
                for count in ladder
                # Linear terms need no product, and are seldom more than half.
                if _weights(n_charts, count - min(count // 2 + 1, n_axes + 1), 1, n_axes) < room
                and n_charts * count <= TERMS_A_ROW * n_rows
            ]
            if self._fits and not counts:
                return
            if self._fits and self._control.late(seconds):
                self._out_of_time = True
                return
            began = time.monotonic()
            self._keep(self._tried(balls, self._learn, counts or ladder[:1], tolerance))
            seconds = time.monotonic() - began
            self._control.tell(math.log(n_charts) / math.log(TERMS_A_ROW * n_rows))

    def smallest(self, tolerance: float) -> ChartFit | None:
        return next((fit for fit in self._fits if fit.worst <= tolerance), None)

    def closest(self) -> ChartFit:
        return _first_as_good(self._fits)

    def limit(self, intrinsic_dim: float) -> Limit:
        """Say what keeps the closest fit from being closer."""
        best, learn = self.closest(), self._learn
        if self._out_of_time:
            return "time"
        if len(learn.points) ** (1 / intrinsic_dim) < ROWS_AN_AXIS:
            return "dimension"
        rows_to_spare = best.polynomials.coefficients.numel() < len(learn.points)
        if rows_to_spare and best.weights * TERM_GROWTH**2 > MOST_WEIGHTS:
            return "size"
        half = spread_rows(len(learn.points), (len(learn.points) + 1) // 2)
        points = learn.points[half]
        covers = finer_covers(points)
        balls = next(covers)
        while len(balls.centres) < len(best.balls.centres) and (finer := next(covers, None)):
            balls = finer
        counts = [best.polynomials.coefficients.shape[1]]
        poorer = self._tried(balls, LabelledPoints(points, learn.values[half]), counts, 0.0)
        return (
            "rows" if min(fit.typical for fit in poorer) > ROWS_MATTER * best.typical else "noise"
        )

    def _tried(
        self, balls: Balls, learn: LabelledPoints, counts: list[int], tolerance: float
    ) -> list[ChartFit]:
        patches = Patches(balls, learn.points, learn.values, max(counts))
        pairs = balls(self._check.points, self._bounds, None)
        tried = [self._validated(balls, pairs, fits) for fits in patches.fit(counts)]
        wanted = self._in_blocks and all(fit.worst > tolerance for fit in tried)
        if wanted and (kinked := patches.with_kinks(tried[-1].polynomials, tolerance)):
            tried.append(self._validated(balls, pairs, [kinked]))
        return tried

    def _validated(self, balls: Balls, pairs: Pairs, fits: list[LocalFit]) -> ChartFit:
        """Choose among the penalties."""
        terms, chart_fits = fits[0].polynomials.terms(pairs, None), []
        for fit in fits:
            values = pairs.total(fit.polynomials.values(pairs, terms) * pairs.shares)
            misses = (values - self._check.values).abs()
            worst, typical = max(float(misses.max()), fit.residual), float(misses.pow(4).mean())
            chart_fits.append(ChartFit(balls, fit.polynomials, worst, typical**0.25))
        return _first_as_good(chart_fits)

    def _keep(self, tried: list[ChartFit]) -> None:
        """Keep, smallest first, the fits that are closer than all smaller ones."""
        ranked = sorted(self._fits + tried, key=lambda fit: fit.weights)
        if self._in_blocks:
            ranked.sort(key=lambda fit: len(fit.balls.centres))
        self._fits, worst, typical = [], math.inf, math.inf
        for fit in ranked:
            if fit.weights <= MOST_WEIGHTS and (fit.worst < worst or fit.typical < typical):
                self._fits.append(fit)
                worst, typical = min(worst, fit.worst), min(typical, fit.typical)


def _first_as_good(chart_fits: list[ChartFit]) -> ChartFit:
    least = min(fit.typical for fit in chart_fits)
    return next(fit for fit in chart_fits if fit.typical <= AS_GOOD * least)


def _weights(n_charts: int, n_products: int, n_local: int, n_axes: int) -> int:
    """Count the pairing and the partition of unity as a product each."""
    return n_charts * (PRODUCT_WEIGHTS * (n_products + 2) + n_axes * (n_local + 1))


def _term_counts(fewest: int, most: int) -> list[int]:
    counts = [min(fewest, most)]
    while counts[-1] < most:
        counts.append(min(math.ceil(counts[-1] * TERM_GROWTH), most))
    return counts
