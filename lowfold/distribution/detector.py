"""Boosted trees that tell generated rows from real ones.

They learn from the generator's own training rows, of which there are many, and are scored on
held-out persons against other generated rows. Cross-validation among the held-out rows alone would
leave them too few rows to learn from, and so flatter the generator.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from lowfold.arrays import Flags, Floats, Integers
from lowfold.distribution.detector_features import SCREENING_ROWS, feature_cells, find_features
from lowfold.distribution.fidelity import area_under_curve, column_distances
from lowfold.distribution.samples import Sample
from lowfold.intervals import Interval

MOST_COLUMNS, RANKING_ROWS = 300, 500
"""Of more, the trees read those whose own values differ most among so many rows."""
LEARNT_SHARE = 0.7
"""Of the generated rows. The rest are scored."""
RATE = 0.15
FEWEST_TREES, MOST_TREES, ROWS_A_TREE, TREE_CELLS = 30, 250, 10, 3 * 10**8
"""More trees find more, as far as the real rows support them and their cost in cells allows."""
INPUTS_A_SPLIT = 24
"""Drawn at random. It saves time on a wide table."""
LEARNT_CELLS = 2**20
"""Of each kind of row. It bounds the time on long and wide tables."""
MOST_LEVELS = 255
"""The trees' own limit. Rarer levels are read as one."""
MOST_SHUFFLED, SHUFFLED_ROWS = 40, 700
"""The columns tried for their part in the score, and the rows of each kind behind it."""
CLEAR_ERRORS, LEAST_PART, MOST_NAMED = 2.5, 0.2, 5
"""A column is named if its part is so many standard errors, and this share of the largest part."""


@dataclass(frozen=True)
class DetectedColumn:
    """A column that the detector tells generated rows by, alone or through its ties to others."""

    column: str
    """The column."""
    share: float
    """How much of the gap between its scores for the two kinds of row closes when the column is
    shuffled. Columns that work together each carry the whole of their part."""


@dataclass(frozen=True)
class Detection:
    auc: Interval
    columns: list[DetectedColumn]


def detect(
    generated: Sample,
    training: Sample,
    held_out: Sample,
    confidence: float,
    *,
    grouped: bool = True,
) -> Detection:
    """`grouped` says that all copies of a held-out row were held out with it."""
    n_learnt = int(LEARNT_SHARE * len(generated))
    (made, real, tested), sources = _inputs(generated, training, held_out)
    made, fresh = made[:n_learnt], made[n_learnt:]
    if grouped:
        # Met only among generated rows, a held-out row would be learnt as a generated one.
        unlearnt = np.setdiff1d(held_out.hashes, training.hashes)
        made = made[~np.isin(generated.hashes[:n_learnt], unlearnt)]
    most = LEARNT_CELLS // len(sources)
    trees = _fit_trees(made[:most], real[:most], sources >= len(training.encoder.numbers))
    auc = area_under_curve(
        trees.decision_function(fresh),
        trees.decision_function(tested),
        held_out.persons,
        confidence,
    )
    if auc.lower is None or auc.lower <= 0.5:
        return Detection(auc, [])
    shares = _shares(trees, fresh[:SHUFFLED_ROWS], tested[:SHUFFLED_ROWS], sources)
    names, least = training.encoder.columns, LEAST_PART * max(shares.values(), default=0)
    worst = sorted(shares, key=shares.__getitem__, reverse=True)[:MOST_NAMED]
    return Detection(auc, [DetectedColumn(names[i], shares[i]) for i in worst if shares[i] > least])


def _fit_trees(
    generated: Floats, real: Floats, is_category: Flags
) -> HistGradientBoostingClassifier:
    rows = np.vstack([generated, real])
    trees = HistGradientBoostingClassifier(
        learning_rate=RATE,
        max_iter=max(
            min(MOST_TREES, len(real) // ROWS_A_TREE, TREE_CELLS // rows.size), FEWEST_TREES
        ),
        min_samples_leaf=int(np.clip(len(real) // 10, 5, 20)),
        l2_regularization=1.0,
        max_features=min(INPUTS_A_SPLIT / rows.shape[1], 1.0),
        categorical_features=is_category,
        early_stopping=False,
        random_state=0,
    )
    # The trees cannot bin a column that has no value at all.
    rows[0, np.isnan(rows).all(0)] = 0
    return trees.fit(rows, np.arange(len(rows)) < len(generated))


def _inputs(generated: Sample, training: Sample, held_out: Sample) -> tuple[list[Floats], Integers]:
    """Return each sample's inputs, likeliest first, and the column behind each."""
    encoder, n_numbers = training.encoder, len(training.encoder.numbers)
    made, real = generated.cells[:SCREENING_ROWS], training.cells[:SCREENING_ROWS]
    distances = column_distances(made[:RANKING_ROWS], real[:RANKING_ROWS], n_numbers)
    columns = np.argsort(-distances, kind="stable")[:MOST_COLUMNS]
    numbers, levels = columns[columns < n_numbers], columns[columns >= n_numbers]
    dates = [i for i, column in enumerate(numbers) if encoder.numbers[column] in encoder.dates]
    features = find_features(made[:, numbers], real[:, numbers], dates)

    def read(cells: Floats) -> Floats:
        inputs = cells[:, columns]
        inputs[:, columns >= n_numbers] = cells[:, levels].clip(-1, MOST_LEVELS - 2) + 1
        return np.hstack([feature_cells(features, cells[:, numbers]), inputs])

    sources = np.concatenate([numbers[[feature.column for feature in features]], columns])
    return [read(sample.cells) for sample in (generated, training, held_out)], sources


def _shares(
    trees: HistGradientBoostingClassifier, generated: Floats, real: Floats, sources: Integers
) -> dict[int, float]:
    """Return the share of the gap in mean log odds that each column clearly carries.

    A fall in the AUC would show nothing where any of several columns tells every row.
    """
    rows = np.vstack([generated, real])
    others = rows[np.random.default_rng(0).permutation(len(rows))]
    weights = np.repeat([1 / len(generated), -1 / len(real)], [len(generated), len(real)])
    scores, shares = trees.decision_function(rows), {}
    gap = float(weights @ scores)
    for column in list(dict.fromkeys(sources.tolist()))[:MOST_SHUFFLED]:
        lost = scores - trees.decision_function(np.where(sources == column, others, rows))
        error = np.linalg.norm(weights * (lost - lost.mean()))
        if gap > 0 and weights @ lost > CLEAR_ERRORS * error:
            shares[column] = min(float(weights @ lost) / gap, 1.0)
    return shares
