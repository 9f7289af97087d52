"""Finds the features that predict the action more than chance and the stated propensities allow."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import special

from lowfold.arrays import Floats, Integers, spread_rows
from lowfold.policy.checks.assignment import NOTABLE, Assignment
from lowfold.policy.log import Log

SAMPLE_CELLS, SAMPLE_ROWS = 2 * 10**6, (300, 50_000)
"""The cells looked at, and the fewest and most rows. More find a fainter imbalance, more slowly."""
CLIP = 2.5
"""Numbers are clipped so many scales from their centre, so that no few rows decide a test."""
FAINTEST = 0.02
"""A smaller correlation with the action is what a little attrition leaves, and harmless."""


@dataclass(frozen=True)
class Terms:
    """Some rows' features as standardised terms: a number, its square, an empty cell, a level."""

    rows: Integers
    values: Floats
    """(rows, terms)."""
    columns: Integers
    """The feature that each term comes from, as a position in `names`."""
    names: list[str]


@dataclass(frozen=True)
class Imbalance:
    column: str
    term: int
    """The column's term that predicts the action best."""
    chance: float
    """A p-value that allows for every term and action having been tried."""
    size: float
    """The correlation with an action or, under varying propensities of many, half its excess."""


def draw_terms(log: Log) -> Terms:
    encoder = log.data.encoder
    most = int(np.clip(SAMPLE_CELLS // len(encoder.sources), *SAMPLE_ROWS))
    rows, n_numbers = spread_rows(len(log.frame), most).numpy(), len(encoder.numbers)
    # The encoded rows will not do for numbers: an imputed cell takes after the other columns.
    cells = encoder.scaler(torch.from_numpy(encoder.cells(log.frame.iloc[rows]))).numpy()
    empty = np.isnan(cells)
    cells = np.where(empty, 0, cells.clip(-CLIP, CLIP))
    gappy = np.flatnonzero(empty.any(0))
    cells = np.where(empty, cells.sum(0) / np.maximum((~empty).sum(0), 1), cells)
    flags = log.data.rows[rows, n_numbers:].numpy()
    values = np.hstack([cells, np.square(cells), empty[:, gappy], flags])
    columns = np.r_[:n_numbers, :n_numbers, gappy, encoder.sources[n_numbers:]].astype(np.int64)
    return Terms(rows, standardised(values), columns, encoder.columns)


def standardised(values: Floats) -> Floats:
    """A constant column becomes zeros."""
    centred = values - values.mean(0)
    scales = np.sqrt(np.einsum("i...,i...->...", centred, centred) / len(values))
    centred /= np.where(scales > 1e-9, scales, np.inf)
    return np.asarray(centred)


def explained(values: Floats, arms: Integers) -> float:
    """Return the share of a standardised column's variance that lies between the actions."""
    return float((np.bincount(arms, values) ** 2 / np.bincount(arms).clip(min=1)).sum() / len(arms))


def arm_means(values: Floats, arms: Integers) -> Floats:
    """Return a column's mean under each row's action."""
    return np.asarray(np.bincount(arms, values) / np.bincount(arms).clip(min=1))[arms]


def find_imbalances(terms: Terms, assignment: Assignment) -> list[Imbalance]:
    """Return the features that predict the action, best first. `assignment` has the terms' rows."""
    if (weights := assignment.weights) is None:
        scores, sizes = _correlations(terms.values, assignment)
    else:
        test = _residuals if len(assignment.labels) == 2 else _excess_weights
        scores, sizes = test(terms.values, assignment, weights)
    scores = np.where(sizes > FAINTEST, scores, 0)
    best = scores.argmax(0)
    chances = scores.size * 2 * special.ndtr(-scores.max(0))
    found: dict[str, Imbalance] = {}
    notable = np.flatnonzero(chances < NOTABLE)
    for term in notable[np.argsort(-scores.max(0)[notable], kind="stable")].tolist():
        name = terms.names[terms.columns[term]]
        found.setdefault(name, Imbalance(name, term, chances[term], sizes[best[term], term]))
    return list(found.values())


def _correlations(values: Floats, assignment: Assignment) -> tuple[Floats, Floats]:
    """Return normal scores and correlations. Shapes: (rows, terms) -> (contrasts, terms) twice."""
    n_arms = len(assignment.labels)
    contrasts = np.eye(n_arms)[:, : n_arms if n_arms > 2 else 1]
    if assignment.ordered and n_arms > 2:
        contrasts = np.column_stack([contrasts, np.arange(n_arms)])
    targets = standardised(contrasts[assignment.arms])
    sizes = np.abs(targets.T @ values) / len(values)
    counts = len(values) / assignment.design_effects(values)
    # A rare level under a rare action is a Poisson count, with a far heavier tail than a normal.
    third_moments = np.einsum("ij,ij,ij->j", np.abs(values), values, values) / len(values)
    skews = np.outer(np.abs((targets**3).mean(0)), third_moments) + 1e-3
    excess = sizes * skews
    deviances = 2 * counts * ((1 + excess) * np.log1p(excess) - excess) / skews**2
    return np.sqrt(deviances.clip(min=0)), sizes


def _residuals(values: Floats, assignment: Assignment, weights: Floats) -> tuple[Floats, Floats]:
    """Of two actions both chances are known, and no term may go with what they leave over."""
    known = np.minimum(1 / weights, 1)
    residuals = (2 * assignment.arms - 1) * (1 - known)
    sums = np.abs((residuals - residuals.mean()) @ values)[None]
    spreads = np.vstack([known * (1 - known), np.square(residuals)])
    variances = (spreads @ np.square(values)).max(0) * assignment.design_effects(values)
    sizes = sums / (len(values) * np.sqrt(assignment.shares.prod()) + 1e-12)
    return sums / np.sqrt(variances + 1e-12), sizes


def _excess_weights(
    values: Floats, assignment: Assignment, weights: Floats
) -> tuple[Floats, Floats]:
    """Test whether an action's weighted rows stand for more of a high or low term than there is.

    Standing for fewer is no fault: the others may have had no chance of that action.
    """
    marked = np.eye(len(assignment.labels))[assignment.arms].T * weights
    totals = np.maximum(marked.mean(1, keepdims=True), 1)
    scores, sizes = [], []
    for part in (values.clip(min=0), (-values).clip(min=0)):
        excess = (marked / totals - 1) @ part
        variances = (marked * (marked - 1)).clip(min=0) @ np.square(part)
        scores.append(excess / np.sqrt(variances * assignment.design_effects(part) + 1e-12))
        sizes.append(excess / (2 * part.sum(0) + 1e-12))
    return np.vstack(scores), np.vstack(sizes)
