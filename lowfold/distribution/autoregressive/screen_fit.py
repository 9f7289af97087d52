"""Fits the trees of a screen, and keeps them only as far as held-out rows bear them out."""

from dataclasses import replace

import numpy as np
import torch
from scipy import optimize, special, stats
from sklearn.ensemble import HistGradientBoostingClassifier

from lowfold.arrays import Floats
from lowfold.distribution.autoregressive.screen import EMPTY, TreeScreen

DEPTH, RATE, INPUTS_A_SPLIT = 6, 0.12, 24
LEAF_PERSONS = 40
"""A leaf has room for so many persons' rows, so that it cannot single one out."""
FEWEST_PERSONS = 500
CLEAR_ERRORS = 1.5
"""The trees are used if their held-out AUC is so many standard errors above a half."""
ALWAYS_KEPT = 0.1
"""The share of the draws whose odds are so high that none is turned away."""
CHECKED_ROWS = 2000
"""Of the generated ones, which the trees do not learn."""


def fit_screen(
    generated: Floats, real: Floats, held_out: Floats, rows_a_person: float, n_trees: int
) -> TreeScreen | None:
    """Shapes: (rows, columns), with NaN for an empty cell."""
    if len(real) < FEWEST_PERSONS * rows_a_person:
        return None
    checked, generated = generated[:CHECKED_ROWS], generated[CHECKED_ROWS:]
    rows = np.nan_to_num(np.vstack([generated, real]), nan=EMPTY)
    trees = HistGradientBoostingClassifier(
        learning_rate=RATE,
        max_iter=n_trees,
        max_depth=DEPTH,
        min_samples_leaf=round(LEAF_PERSONS * rows_a_person),
        max_features=min(INPUTS_A_SPLIT / rows.shape[1], 0.5),
        max_bins=255 if rows.shape[1] <= INPUTS_A_SPLIT else 63,
        early_stopping=False,
        random_state=0,
    )
    screen = as_screen(trees.fit(rows, np.arange(len(rows)) >= len(generated)))
    made, fresh = screen.scores(checked), screen.scores(held_out)
    evidence = stats.ranksums(fresh, made).statistic / rows_a_person**0.5
    if not evidence > CLEAR_ERRORS:
        return None
    slope, top = _slope(made, fresh), float(np.quantile(made, 1 - ALWAYS_KEPT))
    return replace(screen, leaves=slope * (screen.leaves - top / len(screen.leaves)))


def as_screen(trees: HistGradientBoostingClassifier) -> TreeScreen:
    """Return trees whose scores are those of `trees`, less a constant."""
    # scikit-learn has no public view of these nodes.
    tables = [predictor.nodes for (predictor,) in trees._predictors]
    columns, thresholds, leaves = [], [], []
    for nodes in tables:
        level, path = np.zeros(1, np.int64), [np.zeros(1, np.int64)]
        for _ in range(DEPTH):
            path.append(level)
            children = np.stack([nodes["left"][level], nodes["right"][level]], 1)
            # A leaf above the last level is both of its own children.
            level = np.where(nodes["is_leaf"][level, None], level[:, None], children).ravel()
        inner = nodes[np.concatenate(path)]
        columns.append(inner["feature_idx"].astype(np.int64))
        thresholds.append(inner["num_threshold"])
        leaves.append(nodes["value"][level])
    return TreeScreen(*(torch.from_numpy(np.stack(part)) for part in (columns, thresholds, leaves)))


def _slope(generated: Floats, real: Floats) -> float:
    """Return the factor, at most one, that makes the scores the log odds of held-out rows."""

    def loss(slope: float) -> float:
        return float(special.logsumexp(slope * generated) - slope * real.mean())

    return float(optimize.minimize_scalar(loss, bounds=(0, 1), method="bounded").x)
