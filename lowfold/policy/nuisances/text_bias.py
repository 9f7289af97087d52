"""Bounds the bias that texts leave in each action's value.

Models grasp only part of what a text means, and doubly robust scores are biased by the product of
what both miss. But where a text confounds, one row's action goes with the rewards of other rows
that have like words. Haseman and Elston's regression on those pairs measures that, however little
of it a model could learn.
"""

from collections.abc import Sequence

import numpy as np

from lowfold.arrays import Floats, Integers
from lowfold.policy.nuisances.evidence import credence
from lowfold.policy.scores import Nuisances
from lowfold.preprocessing.sparse_rows import SparseRows

UNSHARED = 2.5
"""Texts of one meaning share only some words, so the bias may be this many times what pairs show.
More covers looser paraphrases, and widens every interval that a text confounds."""
MOST_CORRELATION = 0.6
"""Between an action and the reward, through texts. It caps the bound where words are literal."""
N_PARTS, N_PROBES = 5, 16


def bias_left(read: Nuisances, blind: Nuisances, texts: Sequence[SparseRows]) -> Floats:
    """Return how far each action's value may be too high, by the models that `read` the texts."""
    actions, groups = range(blind.expected.shape[1]), blind.groups
    surprises = np.column_stack([blind.of(a).weights for a in actions])
    surprises = surprises - surprises.mean(0)
    residuals = blind.residuals * blind.inverse_observed
    residuals = residuals - residuals.mean()
    slopes = _pair_slopes(texts, np.c_[surprises, residuals], groups)
    left = np.zeros(len(actions))
    for action, surprise in enumerate(surprises.T):
        # Both have the same mean, and the noisier shows its error.
        sides = surprise * slopes[:, -1], residuals * slopes[:, action]
        shown = float(sides[0].mean())
        sign, most = np.sign(shown), MOST_CORRELATION * surprise.std() * residuals.std()
        trust = min(credence(sign * terms, groups, 1e-30) for terms in sides)
        whole = trust * min(UNSHARED * abs(shown), most)
        removed = np.mean(blind.values(blind.of(action)) - read.values(read.of(action)))
        left[action] = sign * max(whole - max(sign * removed, 0), 0)
    return left


def _pair_slopes(texts: Sequence[SparseRows], values: Floats, groups: Integers) -> Floats:
    """Return sums of other groups' values, by the likeness of their texts to each row's.

    Their mean product with a column is its covariance with the values between two equal texts.
    Shapes: (rows, columns) -> the same.
    """
    random = np.random.default_rng(0)
    probes = random.choice([-1.0, 1.0], (len(groups), N_PROBES))
    given, own_likeness = np.c_[values, probes], 0.0
    sums = np.zeros_like(given)
    dealt = random.permutation(groups.max() + 1)[groups] % N_PARTS
    parts = [np.flatnonzero(dealt == part) for part in np.unique(dealt)]
    for text in texts:
        totals = [text.take(rows).combined(given[rows] - given[rows].mean(0)) for rows in parts]
        whole = np.sum(totals, 0)
        own_likeness += np.square(whole[:, -N_PROBES:]).sum() / len(groups)
        for rows, total in zip(parts, totals, strict=True):
            alike = text.take(rows).times(whole - total)
            sums[rows] += alike - alike.mean(0)
    squares = np.square(sums[:, -N_PROBES:]).sum() / len(groups)
    return np.asarray(sums[:, :-N_PROBES] * own_likeness / (squares + 1e-30))
