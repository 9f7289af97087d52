"""Step 4 of Theorem 3.1's proof, from samples: least squares stands in for Taylor's formula."""

from dataclasses import dataclass

import torch
from torch import Tensor

from lowfold.arrays import spread_rows, squared_distances
from lowfold.construction.approximant import Balls, Polynomials
from lowfold.geometry.monomials import compile_monomials, leading_monomials

ROWS_A_TERM = 3
MOST_PATCH_ROWS = 4096
BLOCK_CELLS = 2**21
BOX_MARGIN = 1.25
"""Local coordinates are clipped at this many times their largest value on the ball."""
THINNEST = 1e-4
PENALTIES = (1e-2, 1e-4, 1e-6, 1e-9, 1e-12)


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
        term_sets = [leading_monomials(self._variances, count) for count in counts]
        subsets = [torch.tensor([every.index(term) for term in terms]) for terms in term_sets]
        step = max(BLOCK_CELLS // (self._members.shape[1] * len(every)), 1)
        blocks = [
            self._solve(slice(start, start + step), every, subsets)
            for start in range(0, len(self._centres), step)
        ]
        fits = []
        for terms, *solved in zip(term_sets, *blocks, strict=True):
            monomials = compile_monomials(terms, self._points.device)
            frames = self._frames[:, : monomials.n_coordinates].clone()
            coefficients = torch.cat([block for block, _ in solved]).unbind(2)
            residuals = torch.stack([misses for _, misses in solved]).amax(0).tolist()
            pairs = zip(coefficients, residuals, strict=True)
            fits.append(
                [
                    LocalFit(Polynomials(frames, monomials, penalised), most)
                    for penalised, most in pairs
                ]
            )
        return fits

    def _solve(
        self, charts: slice, terms: list[tuple[int, ...]], subsets: list[Tensor]
    ) -> list[tuple[Tensor, Tensor]]:
        """Return each subset's coefficients (charts, terms, penalties) and largest residuals."""
        members, roots = self._members[charts], self._roots[charts]
        monomials = compile_monomials(terms, members.device)
        frames = self._frames[charts, : monomials.n_coordinates]
        local = frames @ (self._points[members] - self._centres[charts, None]).mT
        design = monomials(local.transpose(0, 1).flatten(1)).unflatten(1, members.shape)
        design = (design * roots).transpose(0, 1).contiguous()
        values = (self._values[members] * roots)[..., None]
        grams, moments = design @ design.mT, design @ values
        # Coefficients are penalised in the ball's own units, so thin directions are trusted less.
        priors = monomials(self._boxes[charts].T).T ** -2 * grams[:, :1, 0]
        priors[:, 0] = 0
        solved = []
        for subset in subsets:
            coefficients = design.new_zeros(len(members), len(terms), len(PENALTIES))
            unpenalised = grams[:, subset[:, None], subset]
            for i, penalty in enumerate(PENALTIES):
                gram = unpenalised.clone()
                gram.diagonal(dim1=1, dim2=2).mul_(1 + 1e-13).add_(penalty * priors[:, subset])
                factor, failed = torch.linalg.cholesky_ex(gram)
                solution = torch.cholesky_solve(moments[:, subset], factor)[..., 0]
                coefficients[:, subset, i] = torch.where(failed[:, None] > 0, 0.0, solution)
            misses = (coefficients.mT @ design - values.mT).abs() * self._bumps[charts, None]
            solved.append((coefficients[:, subset], misses.amax((0, 2))))
        return solved
