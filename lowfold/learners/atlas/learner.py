"""The atlas as a learner: validation chooses its charts' size, their terms and the penalty."""

import math
import time
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lowfold.arrays import BATCH_ROWS, in_batches
from lowfold.control import Control
from lowfold.learners.atlas.charts import Cover, cover, group
from lowfold.learners.atlas.predictor import Atlas
from lowfold.learners.atlas.system import LocalSystems, Penalty
from lowfold.learners.ridge import descend
from lowfold.learners.sample import Candidate, Sample
from lowfold.representations.feature_map import Lens, View
from lowfold.representations.features import Viewer

SEARCH_ROWS = {"fast": 4000, "standard": 8000, "thorough": 32_000}
"""Rows that the layouts are compared on. The winner is then scaled up to the others."""
MOST_ROWS = 200_000
FIRST_TERMS = {"fast": 64, "standard": 96, "thorough": 160}
MOST_TERMS = {"fast": 128, "standard": 384, "thorough": 640}
MANY_ROWS = 6000
"""From here on, a chart may have twice as many terms."""
MOST_CHARTS = 512
MOST_CELLS = 2**22
"""Of one fold's normal equations, which bounds both memory and the time of trying a penalty."""
ROWS_A_CHART = 8
CHART_STEP = 3
WORTHWHILE = {"fast": 0.02, "standard": 0.002, "thorough": 0.0005}
"""A search goes on in one direction while the error falls by this share."""
OUTCLASSED = 2.0
"""A first layout with this many times a rival's squared error is not worth a search."""
PENALTY_STEPS = {"level": (1.0, (-10.0, 5.0)), "growth": (0.5, (-2, 4)), "tilt": (0.4, (-1.3, 1.0))}


@dataclass(frozen=True)
class AtlasRecipe:
    lens: Lens
    n_charts: int
    overlap: int
    n_terms: int
    penalty: Penalty
    family: str = "atlas"

    def fit(self, view: View, sample: Sample, control: Control, share: float) -> Atlas:
        sample = sample.at_most(MOST_ROWS)
        inputs = in_batches(view, sample.rows)
        charts = cover(inputs, min(self.n_charts, _most_charts(self.n_terms, sample)), self.overlap)
        labelled = inputs, sample.targets, sample.weights, torch.zeros_like(sample.folds)
        return LocalSystems(charts, self.n_terms, *labelled, n_folds=1).atlas(self.penalty)


class _Search:
    """Tries one layout of charts and terms at a time, and keeps the best."""

    def __init__(
        self, start: AtlasRecipe, view: View, sample: Sample, n_folds: int, control: Control
    ) -> None:
        self._inputs = in_batches(view, sample.rows)
        self._sample, self._n_folds, self._control = sample, n_folds, control
        self._covers: dict[int, Cover] = {}
        self._tried = {(start.n_charts, start.n_terms)}
        began = time.monotonic()
        self.systems = self._systems(start)
        self.error, self.recipe = self._tuned(self.systems, start, "level")
        self.seconds = time.monotonic() - began

    def move(self, charts: float, terms: float) -> bool:
        """Scale the numbers of charts and terms, and say whether that was worth it."""
        effort = self._control.effort
        n_charts = max(round(self.recipe.n_charts * charts), 1)
        n_terms = round(self.recipe.n_terms * terms)
        if charts < 1 and 2 * n_charts < self.recipe.overlap and len(self._sample) >= MANY_ROWS:
            # So few charts all hold every row, and one does as well in a fraction of the time.
            n_charts = 1
        most_terms = MOST_TERMS[effort] * (2 if len(self._sample) >= MANY_ROWS else 1)
        if (
            (n_charts, n_terms) in self._tried
            or n_charts > _most_charts(n_terms, self._sample)
            or n_terms > min(most_terms, len(self._sample))
            or self._control.late(self.seconds * terms**2)
        ):
            return False
        self._tried.add((n_charts, n_terms))
        moved = replace(self.recipe, n_charts=n_charts, n_terms=n_terms)
        systems, before = self._systems(moved), self.error
        error, moved = self._tuned(systems, moved, "level")
        if error < before:
            self.error, self.recipe, self.systems = error, moved, systems
        self._control.tell(1 - 0.7 ** len(self._tried))
        return self.error < (1 - WORTHWHILE[effort]) * before

    def walk(self, charts: float, terms: float) -> bool:
        """Repeat a move while it pays, and say whether it ever did."""
        paid = False
        while self.move(charts, terms):
            paid = True
        return paid

    def tune(self, *fields: str, stride: float = 1.0) -> None:
        for field in fields:
            found = self._tuned(self.systems, self.recipe, field, self.error, stride)
            self.error, self.recipe = found

    def _systems(self, recipe: AtlasRecipe) -> LocalSystems:
        sample = self._sample
        if recipe.n_charts not in self._covers:
            self._covers[recipe.n_charts] = cover(self._inputs, recipe.n_charts, recipe.overlap)
        labelled = self._inputs, sample.targets, sample.weights, sample.folds
        return LocalSystems(self._covers[recipe.n_charts], recipe.n_terms, *labelled, self._n_folds)

    def _tuned(
        self,
        systems: LocalSystems,
        recipe: AtlasRecipe,
        field: str,
        known: float | None = None,
        stride: float = 1.0,
    ) -> tuple[float, AtlasRecipe]:
        """Walk one field of the penalty downhill. `known` is the error where it starts."""
        start = recipe.penalty
        errors = {start: systems.error(start) if known is None else known}

        def error(value: float) -> float:
            penalty = replace(start, **{field: value})
            if penalty not in errors and not self._control.late():
                errors[penalty] = systems.error(penalty)
            return errors.get(penalty, math.inf)

        step, bounds = PENALTY_STEPS[field]
        descend(error, getattr(start, field), stride * step, bounds)
        best = min(errors, key=errors.__getitem__)
        return errors[best], replace(recipe, penalty=best)


def try_atlas(
    lens: Lens,
    viewer: Viewer,
    sample: Sample,
    intrinsic_dim: float,
    control: Control,
    rival_error: float = math.inf,
) -> Candidate:
    """Fit the atlas. It gives up early if it is far behind `rival_error`, a squared error."""
    view, few = viewer.fit(lens), sample.at_most(SEARCH_ROWS[control.effort])
    n_terms = min(FIRST_TERMS[control.effort], len(few))
    n_charts = min(max(round(len(few) ** 0.5 / 4), 1), _most_charts(n_terms, few))
    start = AtlasRecipe(lens, n_charts, min(round(intrinsic_dim) + 3, 6), n_terms, Penalty())
    search = _Search(start, view, few, sample.n_folds, control)
    search.tune("growth", "tilt")
    if search.error < OUTCLASSED * rival_error:
        if not search.walk(1 / CHART_STEP, 2):
            search.walk(CHART_STEP, 1)
        search.walk(1, 2)
        if search.recipe.n_charts != n_charts or search.recipe.n_terms != n_terms:
            search.tune("growth")
        many = sample.at_most(MOST_ROWS)
        growth = len(many) / len(few)
        if growth > 1 and not control.late(search.seconds * growth):
            # More rows are spent half on smaller charts and half on more rows in each.
            n_charts = round(search.recipe.n_charts * growth**0.5)
            n_charts = min(n_charts, _most_charts(search.recipe.n_terms, many))
            grown = replace(search.recipe, n_charts=n_charts)
            del search  # Its systems are as large as the next ones.
            search = _Search(grown, view, many, sample.n_folds, control)
            search.move(1, 2)
            search.tune("growth")
        search.tune("level", stride=0.5)
    recipe, systems = search.recipe, search.systems
    out_of_fold = _out_of_fold(systems.by_fold(recipe.penalty), view, sample)
    return Candidate(recipe, view, systems.atlas(recipe.penalty), out_of_fold)


def _most_charts(n_terms: int, sample: Sample) -> int:
    affordable = MOST_CELLS // (n_terms * (n_terms + sample.targets.shape[1]))
    return max(min(MOST_CHARTS, len(sample) // ROWS_A_CHART, affordable), 1)


def _out_of_fold(atlases: list[Atlas], view: View, sample: Sample) -> Tensor:
    scores = torch.empty_like(sample.targets)
    for atlas, fold in zip(atlases, group(sample.folds, len(atlases)), strict=True):
        for rows in fold.split(BATCH_ROWS):
            scores[rows] = atlas(view(sample.rows[rows]))
    return scores
