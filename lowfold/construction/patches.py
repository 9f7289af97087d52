"""Step 4 of Theorem 3.1's proof, from samples: least squares stands in for Taylor's formula."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lowfold.arrays import spread_rows, squared_distances
from lowfold.construction.approximant import Balls, Polynomials
from lowfold.construction.kinks import fit_kinks
from lowfold.construction.least_squares import ChartRows, ridge
from lowfold.geometry.monomials import Monomials, compile_monomials, leading_monomials

Terms = list[tuple[int, ...]]

ROWS_A_TERM = 3
MOST_PATCH_ROWS = 4096
BLOCK_CELLS = 2**21
BOX_MARGIN = 1.25
"""Local coordinates are clipped at this many times their largest value on the ball."""
THINNEST = 1e-4
PENALTIES = (1e-2, 1e-4, 1e-6, 1e-9, 1e-12)
KINK_TERM_SHARE = 0.25
"""Of a polynomial's terms, for its kink. More let the kink wind, and also stray between rows."""
FEWEST_KINK_TERMS = 6


@dataclass(frozen=True)
class LocalFit:
    polynomials: Polynomials
    residual: float
    """The largest miss of any chart's polynomial on its own rows, times its bump there."""


class Patches:
    """The rows that each chart learns from, and its local principal axes.

    Every chart takes as many rows, so that all are solved together: a sample of a crowded ball,
    or all of a sparse one with the nearest rows beyond it, which count for less.
    """

    def __init__(self, balls: Balls, points: Tensor, values: Tensor, most_terms: int) -> None:
        self._centres, self._points, self._values = balls.centres, points, values
        inner, edge = balls.edges[:2]
        crowds = squared_distances(points[spread_rows(len(points), 500)], balls.centres) < edge
        typical = min(round(1.25 * float(crowds.double().mean()) * len(points)), MOST_PATCH_ROWS)
        size = min(max(typical, ROWS_A_TERM * most_terms), len(points))
        draws = edge * torch.rand(len(points), generator=torch.Generator().manual_seed(0)).double()
        members, member_distances, frames, spectra, boxes = [], [], [], [], []
        for centres in balls.centres.split(max(BLOCK_CELLS // len(points), 1)):
            distances = squared_distances(centres, points)
            ranks = torch.where(distances < edge, draws, distances)
            members.append(ranks.topk(size, largest=False, sorted=False).indices)
            member_distances.append(distances.gather(1, members[-1]))
            nearness = (edge / member_distances[-1].clamp_min(edge)).sqrt()[..., None]
            offsets = (points[members[-1]] - centres[:, None]) / edge**0.5
            weighted = offsets * nearness**2
            variances, axes = (part.flip(-1) for part in torch.linalg.eigh(weighted.mT @ weighted))
            box = ((offsets @ axes).abs() * nearness).amax(1).clamp_min(THINNEST)
            frames.append(axes.mT / (BOX_MARGIN * edge**0.5 * box[..., None]))
            spectra.append(variances.clamp_min(0) / (variances.sum(1, keepdim=True) + 1e-30))
            boxes.append(box)
        self._members, distances = torch.cat(members), torch.cat(member_distances)
        self._bumps = ((edge - distances) / (edge - inner)).clamp(0, 1)
        # A polynomial's miss grows as a power of the distance, so far rows count for less.
        self._roots = (edge / distances.clamp_min(edge)).square()
        self._frames, self._boxes = torch.cat(frames), torch.cat(boxes)
        self._variances: list[float] = torch.cat(spectra).mean(0).tolist()

    def fit(self, term_counts: list[int]) -> list[list[LocalFit]]:
        """Return, for each count of terms that the coordinates allow, a fit for each penalty."""
        every = leading_monomials(self._variances, max(term_counts))
        counts = sorted({min(count, len(every)) for count in term_counts})
        subsets = [self._leading(every, count) for count in counts]
        blocks = [[_solve(rows, subset) for subset in subsets] for _, rows in self._blocks(every)]
        fits = []
        for subset, *solved in zip(subsets, *blocks, strict=True):
            shape = self._frames_and_monomials([every[i] for i in subset.tolist()])
            coefficients = torch.cat([block for block, _ in solved]).unbind(2)
            residuals = torch.cat([misses for _, misses in solved]).amax(0).tolist()
            pairs = zip(coefficients, residuals, strict=True)
            fits.append([LocalFit(Polynomials(*shape, solution), most) for solution, most in pairs])
        return fits

    def with_kinks(self, smooth: Polynomials, tolerance: float) -> LocalFit | None:
        """Refit the charts that have a kink and miss by over `tolerance`, if there are any."""
        terms = leading_monomials(self._variances, smooth.coefficients.shape[1])
        n_kink_terms = max(round(KINK_TERM_SHARE * len(terms)), FEWEST_KINK_TERMS)
        kink_terms, blocks = self._leading(terms, n_kink_terms), []
        for charts, rows in self._blocks(terms):
            fit = fit_kinks(rows, smooth.coefficients[charts], kink_terms, tolerance)
            blocks.append((fit.coefficients, fit.kinks, fit.signs, fit.misses * rows.bumps))
        coefficients, kinks, signs, misses = map(torch.cat, zip(*blocks, strict=True))
        kinked = replace(smooth, coefficients=coefficients, kinks=kinks, signs=signs)
        return LocalFit(kinked, float(misses.abs().max())) if signs.any() else None

    def _leading(self, terms: Terms, count: int) -> Tensor:
        """Return where the `count` leading terms are among these."""
        leading = leading_monomials(self._variances, min(count, len(terms)))
        return torch.tensor([terms.index(term) for term in leading])

    def _frames_and_monomials(self, terms: Terms) -> tuple[Tensor, Monomials]:
        monomials = compile_monomials(terms, self._points.device)
        return self._frames[:, : monomials.n_coordinates].clone(), monomials

    def _blocks(self, terms: Terms) -> Iterator[tuple[Tensor, ChartRows]]:
        frames, monomials = self._frames_and_monomials(terms)
        step = max(BLOCK_CELLS // (self._members.shape[1] * len(terms)), 1)
        for charts in torch.arange(len(frames)).split(step):
            members, roots, boxes = self._members[charts], self._roots[charts], self._boxes[charts]
            local = frames[charts] @ (self._points[members] - self._centres[charts, None]).mT
            design = monomials(local.transpose(0, 1).flatten(1)).unflatten(1, members.shape)
            design = (design * roots).transpose(0, 1).contiguous()
            grams, values = design @ design.mT, (self._values[members] * roots)[..., None]
            # Coefficients are penalised in the ball's own units, so thin axes are trusted less.
            priors = monomials(boxes.T).T ** -2 * grams[:, :1, 0]
            priors[:, 0] = 0
            unscaled = local.mT * boxes[:, None, : monomials.n_coordinates]
            yield charts, ChartRows(design, values, grams, priors, self._bumps[charts], unscaled)


def _solve(rows: ChartRows, subset: Tensor) -> tuple[Tensor, Tensor]:
    """Return the coefficients (charts, terms, penalties) and largest misses (charts, penalties)."""
    grams, moments = rows.grams[:, subset[:, None], subset], (rows.design @ rows.values)[:, subset]
    solutions = [ridge(grams, moments, penalty * rows.priors[:, subset]) for penalty in PENALTIES]
    coefficients = rows.design.new_zeros(*rows.priors.shape, len(PENALTIES))
    coefficients[:, subset] = torch.cat(solutions, 2)
    misses = (coefficients.mT @ rows.design - rows.values.mT).abs() * rows.bumps[:, None]
    return coefficients[:, subset], misses.amax(2)
