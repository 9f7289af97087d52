"""Bayesian ridge regression, with the fit that leaves out each group in closed form."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from lowfold.arrays import Floats, Integers

FIXED_PENALTY = 0.01
"""On the constants. It only keeps one solvable when its rows are all left out."""
FIRST_PENALTY, PENALTIES = 3.0, (1e-4, 1e6)
EVIDENCE_STEPS = 6
STIFFER = (1.0, 30.0, 1e5)
"""The evidence takes a group's shared noise for signal, so these multiples compete out of group."""
LEAST_GROUP_SIZE = 1.5
"""Groups that are on average smaller than this do not mislead the evidence."""


@dataclass(frozen=True)
class LeftOutRidge:
    coefficients: Floats
    """(columns, responses), from all the rows."""
    pulls: Floats
    """(rows, columns): how far a unit of each row's response moves them."""
    residuals: Floats
    """(rows, responses), each from the fit without the row's group."""
    groups: Integers

    def coefficients_without(self, response: int) -> Floats:
        """Return for each row the coefficients of the fit without its group. (rows, columns)."""
        moves = np.zeros((self.groups.max() + 1, self.pulls.shape[1]))
        np.add.at(moves, self.groups, self.pulls * self.residuals[:, [response]])
        return np.asarray(self.coefficients[:, response] - moves[self.groups])


def fit_left_out(blocks: Sequence[Floats], responses: Floats, groups: Integers) -> LeftOutRidge:
    """The first block holds the constants. Each other gets a penalty by marginal likelihood.

    A row of zeros, with responses of zero, takes no part in the fit.
    Shapes: (rows, columns) each, (rows, responses), (rows,).
    """
    design = np.hstack(blocks)
    owners = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    gram, moments = design.T @ design, design.T @ responses
    n_rows, total = int(blocks[0].any(1).sum()), float(np.square(responses).sum())
    penalties = _penalties(gram, moments, total, n_rows, owners)

    def fit(factor: float) -> LeftOutRidge:
        precision = gram + np.diag(np.where(owners > 0, factor * penalties, penalties))
        root = _inverse_root(precision)
        pulls = design @ (root.T @ root)
        coefficients = pulls.T @ responses
        residuals = _left_out(design, precision, pulls, responses - design @ coefficients, groups)
        return LeftOutRidge(coefficients, pulls, residuals, groups)

    grouped = len(groups) >= LEAST_GROUP_SIZE * len(np.unique(groups))
    fits = map(fit, STIFFER if grouped else STIFFER[:1])
    return min(fits, key=lambda ridge: np.square(ridge.residuals).sum())


def _penalties(
    gram: Floats, moments: Floats, total: float, n_rows: int, owners: Integers
) -> Floats:
    """Climb the marginal likelihood by MacKay's (1992) fixed point."""
    penalties = np.where(owners > 0, FIRST_PENALTY, FIXED_PENALTY)
    for _ in range(EVIDENCE_STEPS):
        root = _inverse_root(gram + np.diag(penalties))
        fit = root.T @ (root @ moments)
        freedom = np.bincount(owners, 1 - penalties * np.square(root).sum(0))
        noise = (total - (fit * moments).sum()) / n_rows
        best = noise * freedom / (np.bincount(owners, np.square(fit).sum(1)) + 1e-30)
        penalties = np.where(owners > 0, best.clip(*PENALTIES)[owners], FIXED_PENALTY)
    return penalties


def _inverse_root(precision: Floats) -> Floats:
    return np.asarray(lapack.dtrtri(np.linalg.cholesky(precision), lower=True)[0])


def _left_out(
    design: Floats, precision: Floats, pulls: Floats, residuals: Floats, groups: Integers
) -> Floats:
    """Turn residuals into those without each group, by the smaller side of Woodbury's identity."""
    left_out, order = np.empty_like(residuals), np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    for size in np.unique(sizes):
        rows = order[sizes == size].reshape(-1, size)
        own, misses = design[rows], residuals[rows]
        if size <= design.shape[1]:
            left_out[rows] = np.linalg.solve(np.eye(size) - pulls[rows] @ own.mT, misses)
        else:
            moves = np.linalg.solve(precision - own.mT @ own, own.mT @ misses)
            left_out[rows] = misses + own @ moves
    return left_out
