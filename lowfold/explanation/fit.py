"""Prepares a model's explainer, once: as few references as keep its error small."""

from dataclasses import replace

import torch
from torch import Tensor

from lowfold.arrays import in_batches
from lowfold.explanation.background import draw_background
from lowfold.explanation.collinearity import Collinearity, find_collinearity
from lowfold.explanation.cost import cells_a_row
from lowfold.explanation.explainer import Explainer
from lowfold.explanation.herding import deal, herd
from lowfold.explanation.paths import GRADIENT_PASSES, POOLED_STEPS, Paths, Points
from lowfold.explanation.pilot import Pilot
from lowfold.explanation.smoothing import fit_windows
from lowfold.explanation.subjects import Subject
from lowfold.explanation.texts import without_words

TOLERANCE = 0.0125
"""The error aimed at in any column's contributions, as a share of the predictions' deviation."""
ROW_CELLS, FEWEST_PASSES = 25_000_000, 128
"""The most work for one row, about 25 ms, unless that is too few passes through a slow model."""
PATH_CELLS = 8
"""The work of laying a path, for each input at each point."""
FEWEST_BACKGROUND, MOST_BACKGROUND = 256, 2048
FEWEST_REFERENCES, MOST_REFERENCES = 4, 128
MOST_ALONE = 32
CRUDE = 0.05
"""A background whose predictions miss their known mean by so many deviations is crude."""
SLIGHT, SLIGHT_IF_CORRELATED = 0.08, 0.25
"""A column whose contributions are this share of the predictions' deviation may be pooled."""


@torch.no_grad()
def fit_explainer(subject: Subject) -> Explainer:
    collinearity = find_collinearity(subject)
    middle = subject.with_times(subject.support.ellipsoids.mean.repeat(4, 1))
    with without_words(subject.encoder, middle) as rows:
        cells = cells_a_row(subject.function, rows) + PATH_CELLS * rows.shape[1]
    passes = max(int(ROW_CELLS / cells), FEWEST_PASSES)
    n_rows = min(max(2 ** passes.bit_length(), FEWEST_BACKGROUND), MOST_BACKGROUND)
    drawn = draw_background(subject, collinearity.determined, n_rows)
    with without_words(subject.encoder, drawn) as rows:
        background = Points(rows, in_batches(subject.function, rows, FEWEST_BACKGROUND))
        return _fit(subject, background, collinearity, passes)


def _fit(
    subject: Subject, background: Points, collinearity: Collinearity, passes: int
) -> Explainer:
    pilot, collinear = Pilot(background), collinearity.correlated
    paths = Paths(subject.function, subject.sources, torch.arange(len(collinear)), collinear)
    effects = pilot.effects(paths, torch.tensor(subject.without_gradient, dtype=torch.long))
    alone = _lone_columns(effects, collinearity, passes)
    paths = replace(paths, alone=alone, collinear=collinear.index_fill(0, alone, False))
    similarities, base = pilot.similarities(paths.sources, effects), background.values.mean(0)

    def with_references(count: int) -> Explainer:
        rows = background.rows[herd(similarities, count)]
        rows += background.rows.mean(0) - rows.mean(0)
        references = Points(rows, subject.function(rows))
        no_correction = base.new_zeros(len(base), len(alone))
        return Explainer(paths, references, paths.orders(count), base, no_correction)

    most = min(max(passes // paths.n_passes, FEWEST_REFERENCES), MOST_REFERENCES)
    counts = [2**power for power in range(most.bit_length()) if 2**power >= FEWEST_REFERENCES]
    finest = with_references(counts.pop())
    wanted = pilot.explained(finest)
    close = (
        tried for tried in map(with_references, counts) if pilot.error(tried, wanted) <= TOLERANCE
    )
    explainer = next(close, finest)
    explainer = replace(
        explainer,
        correction=_correction(explainer, background, similarities),
        windows=fit_windows(subject, collinearity.determined & paths.pooled, wanted),
    )
    return _with_known_base(explainer, subject, effects, background.values.std(0))


def _lone_columns(effects: Tensor, collinearity: Collinearity, passes: int) -> Tensor:
    """Choose the columns that get a step each: all with no gradient, and then the largest."""
    sizes = effects / torch.where(collinearity.correlated, SLIGHT_IF_CORRELATED, SLIGHT)
    ranked = sizes.masked_fill(collinearity.determined, -1).sort(descending=True, stable=True)
    n_alone = min(int((ranked.values > 1).sum()), MOST_ALONE, passes // (4 * FEWEST_REFERENCES))
    n_alone = max(n_alone, int(effects.isinf().sum()))
    if len(effects) - n_alone <= POOLED_STEPS * (1 + GRADIENT_PASSES):
        n_alone = len(effects)  # Pooling so few would save nothing.
    return ranked.indices[:n_alone]


def _correction(explainer: Explainer, background: Points, similarities: Tensor) -> Tensor:
    """Shapley values average to zero over the background, so take off what these average to."""
    paths, total = explainer.paths, torch.zeros_like(explainer.correction)
    if len(paths.alone):
        partners = deal(similarities, len(explainer.references))
        for rows in torch.arange(len(background)).split(paths.batch_pairs):
            which = partners[rows]
            given = (explainer.references[which], background[rows], explainer.orders[which])
            total -= paths.credit_alone(*given).sum(0)
    return total / len(background)


def _with_known_base(
    explainer: Explainer, subject: Subject, effects: Tensor, spreads: Tensor
) -> Explainer:
    """Where the background is crude, take the known mean, and share out what it was off by.

    That falls to the texts if there are any, and otherwise to the columns as they matter. The
    pooled ones take theirs with whatever else their gradients miss.
    """
    if subject.mean is None:
        return explainer
    paths, excess = explainer.paths, explainer.base - subject.mean
    if subject.texts:
        effects = torch.zeros_like(effects).index_fill_(0, torch.tensor(subject.texts), 1)
    elif not paths.collinear.any() and (excess.abs() <= CRUDE * spreads).all():
        return explainer
    sizes = effects.clamp(1e-6, 1).square()
    shares = excess[:, None] * sizes[paths.alone] / sizes.sum()
    return replace(explainer, base=subject.mean, correction=explainer.correction + shares)
