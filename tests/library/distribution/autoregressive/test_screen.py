import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from lowfold.distribution.autoregressive.screen_fit import DEPTH, as_screen, fit_screen


def square(n_rows, seed, corner=True):
    rows = np.random.default_rng(seed).random((n_rows, 3))
    return rows if corner else rows[(rows[:, :2] < 0.6).any(1)]


def test_stored_trees_score_as_scikit_learns_do():
    rows = square(600, 0)
    trees = HistGradientBoostingClassifier(max_iter=8, max_depth=DEPTH)
    trees.fit(rows, rows[:, 0] * rows[:, 1] > rows[:, 2] / 2)
    assert np.ptp(as_screen(trees).scores(rows) - trees.decision_function(rows)) < 1e-9


def test_draws_are_turned_away_where_no_real_row_lies():
    screen = fit_screen(square(5000, 0), square(2000, 1, False), square(400, 2, False), 1, 30)
    rows = square(4000, 3)
    kept = rows[screen.keeps(rows, np.random.default_rng(4).random(len(rows)))]
    assert (kept[:, :2] > 0.6).all(1).mean() < 0.03 and len(kept) > len(rows) / 2


def test_a_generator_that_is_right_gets_no_screen():
    assert fit_screen(square(5000, 0), square(2000, 1), square(400, 2), 1, 30) is None
