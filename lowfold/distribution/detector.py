"""Boosted trees that tell generated rows from real ones.

They learn from the generator's own training rows, of which there are many, and are scored on
held-out persons against other generated rows. Cross-validation among the held-out rows alone would
leave them too few rows to learn from, and so flatter the generator.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from lowfold.arrays import Floats, Integers
from lowfold.distribution.detector_features import SCREENING_ROWS, feature_cells, find_features
from lowfold.distribution.fidelity import area_under_curve, column_distances
from lowfold.distribution.samples import Sample
from lowfold.intervals import Interval

MOST_COLUMNS = 300
"""Of more, the trees read those whose own values differ most."""
LEARNT_SHARE = 0.7
"""Of the generated rows. The rest are scored."""
N_TREES, RATE = 120, 0.12
MOST_LEVELS = 255
"""The trees' own limit. Rarer levels are read as one."""
MOST_SHUFFLED, SHUFFLED_ROWS = 40, 700
"""The columns tried for their part in the AUC, and the rows of each kind that they are tried on."""
LEAST_PART, MOST_NAMED = 0.15, 5
"""A column is named if it carries this share of the AUC above a half."""


@dataclass(frozen=True)
class DetectedColumn:
    """A column that the detector tells generated rows by, alone or through its ties to others."""

    column: str
    """The column."""
    auc_drop: float
    """How far the detector's AUC falls when the column is shuffled among the rows."""


@dataclass(frozen=True)
class Detection:
    auc: Interval
    columns: list[DetectedColumn]


def detect(generated: Sample, training: Sample, held_out: Sample, confidence: float) -> Detection:
    n_learnt = int(LEARNT_SHARE * len(generated))
    (made, real, tested), sources, is_category = _inputs(generated, training, held_out)
    trees = HistGradientBoostingClassifier(
        learning_rate=RATE,
        max_iter=N_TREES,
        min_samples_leaf=int(np.clip(len(real) // 10, 5, 20)),
        l2_regularization=1.0,
        max_bins=MOST_LEVELS,
        categorical_features=is_category,
        early_stopping=False,
        random_state=0,
    )
    trees.fit(np.vstack([made[:n_learnt], real]), np.arange(n_learnt + len(real)) < n_learnt)
    fresh = made[n_learnt:]
    auc = area_under_curve(
        trees.decision_function(fresh),
        trees.decision_function(tested),
        held_out.persons,
        confidence,
    )
    if auc.lower is None or auc.lower <= 0.5:
        return Detection(auc, [])
    drops = _drops(trees, fresh[:SHUFFLED_ROWS], tested[:SHUFFLED_ROWS], sources)
    names, least = training.encoder.columns, LEAST_PART * (auc.estimate - 0.5)
    worst = sorted(drops, key=drops.__getitem__, reverse=True)[:MOST_NAMED]
    return Detection(auc, [DetectedColumn(names[i], drops[i]) for i in worst if drops[i] > least])


def _inputs(
    generated: Sample, training: Sample, held_out: Sample
) -> tuple[list[Floats], Integers, list[bool]]:
    """Return each sample's inputs, likeliest first, their columns, and which are categories."""
    encoder, n_numbers = training.encoder, len(training.encoder.numbers)
    made, real = generated.cells[:SCREENING_ROWS], training.cells[:SCREENING_ROWS]
    columns = np.argsort(-column_distances(made, real, n_numbers), kind="stable")[:MOST_COLUMNS]
    numbers, levels = columns[columns < n_numbers], columns[columns >= n_numbers]
    dates = [i for i, column in enumerate(numbers) if encoder.numbers[column] in encoder.dates]
    features = find_features(made[:, numbers], real[:, numbers], dates)

    def read(cells: Floats) -> Floats:
        inputs = cells[:, columns]
        inputs[:, columns >= n_numbers] = cells[:, levels].clip(-1, MOST_LEVELS - 2) + 1
        return np.hstack([feature_cells(features, cells[:, numbers]), inputs])

    sources = np.concatenate([numbers[[feature.column for feature in features]], columns])
    samples = [read(sample.cells) for sample in (generated, training, held_out)]
    return samples, sources, (sources >= n_numbers).tolist()


def _drops(
    trees: HistGradientBoostingClassifier, generated: Floats, real: Floats, sources: Integers
) -> dict[int, float]:
    rows = np.vstack([generated, real])
    others = rows[np.random.default_rng(0).permutation(len(rows))]

    def auc_without(column: int) -> float:
        scores = trees.decision_function(np.where(sources == column, others, rows))
        return float(roc_auc_score(np.arange(len(rows)) < len(generated), scores))

    whole, tried = auc_without(-1), list(dict.fromkeys(sources.tolist()))[:MOST_SHUFFLED]
    return {column: whole - auc_without(column) for column in tried}
