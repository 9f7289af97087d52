"""The atlas as a learner: validation chooses its charts' size, their terms and the penalty."""

import math
import time
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lowfold.arrays import BATCH_ROWS, descend, in_batches
from lowfold.control import Control, Effort
from lowfold.learners.atlas.charts import Cover, cover, group
from lowfold.learners.atlas.predictor import PolynomialAtlas
from lowfold.learners.atlas.system import LocalSystems, Penalty
from lowfold.learners.descent import first_problem, unexplained, working_problem
from lowfold.learners.protocol import Candidate, Configuration, Cost, Learner, LearningProblem
from lowfold.learners.sample import LabelledSample
from lowfold.representations.protocol import Transform, fitted

MOST_ROWS = 200_000
MANY_ROWS = 6000
"""From here on, a chart may have twice as many terms."""
MOST_CHARTS = 512
MOST_CELLS = 2**22
"""Of one fold's normal equations, which bounds both memory and the time of trying a penalty."""
ROWS_A_CHART = 8
CHART_STEP = 3
OUTCLASSED = 2.0
"""A first cover with this many times a rival's error is not worth a search."""
REWEIGHTINGS = 3
"""Steps from the least-squares fit towards the least loss. Each costs as much as that fit."""
PENALTY_STEPS = {"level": (1.0, (-10.0, 5.0)), "growth": (0.5, (-2, 4)), "tilt": (0.4, (-1.3, 1.0))}


@dataclass(frozen=True)
class AtlasPreset:
    highest_dim: float
    """In more dimensions than this, charts rarely earn their time."""
    search_rows: int
    """Rows that the covers are compared on. The winner is then scaled up to the others."""
    first_terms: int
    most_terms: int
    worthwhile: float
    """A search goes on in one direction while the error falls by this share."""


PRESETS: dict[Effort, AtlasPreset] = {
    "fast": AtlasPreset(5, search_rows=4000, first_terms=64, most_terms=128, worthwhile=0.02),
    "standard": AtlasPreset(9, search_rows=8000, first_terms=96, most_terms=384, worthwhile=0.002),
    "thorough": AtlasPreset(
        math.inf, search_rows=32_000, first_terms=160, most_terms=640, worthwhile=0.0005
    ),
}


@dataclass(frozen=True)
class AtlasConfiguration(Configuration):
    n_charts: int
    overlap: int
    n_terms: int
    penalty: Penalty

    def fit(
        self, transform: Transform, sample: LabelledSample, control: Control, share: float
    ) -> PolynomialAtlas:
        sample = sample.at_most(MOST_ROWS)
        inputs = in_batches(transform, sample.rows)
        charts = cover(inputs, min(self.n_charts, _most_charts(self.n_terms, sample)), self.overlap)
        unfolded = replace(sample, folds=torch.zeros_like(sample.folds))

        def solved(problem: LabelledSample) -> PolynomialAtlas:
            return LocalSystems(charts, self.n_terms, inputs, problem, 1).atlas(self.penalty)

        atlas = solved(unfolded)
        for _ in range(REWEIGHTINGS if sample.loss.reweighted else 0):
            atlas = solved(working_problem(unfolded, in_batches(atlas, inputs)))
        return atlas

    def validated(
        self, transform: Transform, sample: LabelledSample, control: Control
    ) -> tuple[PolynomialAtlas, Tensor]:
        """Fit without each fold in turn, since a reweighted fit's folds share no systems."""
        folds = range(sample.n_folds)
        atlases = [self.fit(transform, sample.take(sample.folds != k), control, 1) for k in folds]
        return self.fit(transform, sample, control, 1), _out_of_fold(atlases, transform, sample)


class _CoverSearch:
    """Tries one number of charts and of terms at a time, and keeps the best."""

    def __init__(
        self,
        start: AtlasConfiguration,
        transform: Transform,
        sample: LabelledSample,
        n_folds: int,
        control: Control,
    ) -> None:
        self._inputs = in_batches(transform, sample.rows)
        self._sample, self._n_folds, self._control = sample, n_folds, control
        self._covers: dict[int, Cover] = {}
        self._tried = {(start.n_charts, start.n_terms)}
        began = time.monotonic()
        self.systems = self._systems(start)
        self.error, self.settings = self._tuned(self.systems, start, "level")
        self.seconds = time.monotonic() - began

    def move(self, charts: float, terms: float) -> bool:
        """Scale the numbers of charts and terms, and say whether that was worth it."""
        preset = PRESETS[self._control.effort]
        n_charts = max(round(self.settings.n_charts * charts), 1)
        n_terms = round(self.settings.n_terms * terms)
        if charts < 1 and 2 * n_charts < self.settings.overlap and len(self._sample) >= MANY_ROWS:
            # So few charts all hold every row, and one does as well in a fraction of the time.
            n_charts = 1
        most_terms = preset.most_terms * (2 if len(self._sample) >= MANY_ROWS else 1)
        if (
            (n_charts, n_terms) in self._tried
            or n_charts > _most_charts(n_terms, self._sample)
            or n_terms > min(most_terms, len(self._sample))
            or self._control.late(self.seconds * terms**2)
        ):
            return False
        self._tried.add((n_charts, n_terms))
        moved = replace(self.settings, n_charts=n_charts, n_terms=n_terms)
        systems, before = self._systems(moved), self.error
        error, moved = self._tuned(systems, moved, "level")
        if error < before:
            self.error, self.settings, self.systems = error, moved, systems
        self._control.tell(1 - 0.7 ** len(self._tried))
        return self.error < (1 - preset.worthwhile) * before

    def walk(self, charts: float, terms: float) -> bool:
        """Repeat a move while it pays, and say whether it ever did."""
        paid = False
        while self.move(charts, terms):
            paid = True
        return paid

    def tune(self, *fields: str, stride: float = 1.0) -> None:
        for field in fields:
            self.error, self.settings = self._tuned(
                self.systems, self.settings, field, self.error, stride
            )

    def _systems(self, settings: AtlasConfiguration) -> LocalSystems:
        if settings.n_charts not in self._covers:
            self._covers[settings.n_charts] = cover(
                self._inputs, settings.n_charts, settings.overlap
            )
        charts = self._covers[settings.n_charts]
        return LocalSystems(charts, settings.n_terms, self._inputs, self._sample, self._n_folds)

    def _tuned(
        self,
        systems: LocalSystems,
        settings: AtlasConfiguration,
        field: str,
        known: float | None = None,
        stride: float = 1.0,
    ) -> tuple[float, AtlasConfiguration]:
        """Walk one field of the penalty downhill. `known` is the error where it starts."""
        start = settings.penalty
        errors = {start: systems.error(start) if known is None else known}

        def error(value: float) -> float:
            penalty = replace(start, **{field: value})
            if penalty not in errors and not self._control.late():
                errors[penalty] = systems.error(penalty)
            return errors.get(penalty, math.inf)

        step, bounds = PENALTY_STEPS[field]
        descend(error, getattr(start, field), stride * step, bounds)
        best = min(errors, key=errors.__getitem__)
        return errors[best], replace(settings, penalty=best)


class AtlasLearner(Learner):
    name = "atlas"
    stage = "fitting the atlas"

    def promising(self, problem: LearningProblem, effort: Effort) -> bool:
        is_low = problem.setting.scaling.intrinsic_dim <= PRESETS[effort].highest_dim
        return is_low and not problem.features.has_only_text

    def cost(self, problem: LearningProblem) -> Cost:
        return Cost(10)

    def tune(self, problem: LearningProblem, control: Control) -> list[Candidate]:
        representation, dim = (
            problem.ranked[0].representation,
            problem.setting.scaling.intrinsic_dim,
        )
        transform = fitted(representation, problem.features)
        if not (sample := problem.sample).loss.reweighted:
            tuned = tune_atlas(transform, sample, dim, control, problem.error_to_beat())
            return [Candidate(self.name, representation, transform, *tuned)]
        # Reweighting takes several times the search's time, so only a leader earns it.
        first = first_problem(sample)
        rivals = (unexplained(first, rival.out_of_fold) for rival in problem.rivals)
        to_lead = min(rivals, default=math.inf)
        settings, _, scores = tune_atlas(transform, first, dim, control, to_lead / OUTCLASSED**0.5)
        if unexplained(first, scores) > to_lead or (problem.rivals and control.late()):
            return []
        atlas, scores = settings.validated(transform, sample, control)
        return [Candidate(self.name, representation, transform, settings, atlas, scores)]


def tune_atlas(
    transform: Transform,
    sample: LabelledSample,
    intrinsic_dim: float,
    control: Control,
    rival_error: float = math.inf,
) -> tuple[AtlasConfiguration, PolynomialAtlas, Tensor]:
    """Return the best atlas and its scores out of fold, early if it is far behind `rival_error`."""
    preset = PRESETS[control.effort]
    few = sample.at_most(preset.search_rows)
    n_terms = min(preset.first_terms, len(few))
    n_charts = min(max(round(len(few) ** 0.5 / 4), 1), _most_charts(n_terms, few))
    start = AtlasConfiguration(n_charts, min(round(intrinsic_dim) + 3, 6), n_terms, Penalty())
    search = _CoverSearch(start, transform, few, sample.n_folds, control)
    search.tune("growth", "tilt")
    if search.error < OUTCLASSED * rival_error:
        if not search.walk(1 / CHART_STEP, 2):
            search.walk(CHART_STEP, 1)
        search.walk(1, 2)
        if search.settings.n_charts != n_charts or search.settings.n_terms != n_terms:
            search.tune("growth")
        many = sample.at_most(MOST_ROWS)
        growth = len(many) / len(few)
        if growth > 1 and not control.late(search.seconds * growth):
            # More rows are spent half on smaller charts and half on more rows in each.
            n_charts = round(search.settings.n_charts * growth**0.5)
            n_charts = min(n_charts, _most_charts(search.settings.n_terms, many))
            grown = replace(search.settings, n_charts=n_charts)
            del search  # Its systems are as large as the next ones.
            search = _CoverSearch(grown, transform, many, sample.n_folds, control)
            search.move(1, 2)
            search.tune("growth")
        search.tune("level", stride=0.5)
    settings, systems = search.settings, search.systems
    out_of_fold = _out_of_fold(systems.by_fold(settings.penalty), transform, sample)
    return settings, systems.atlas(settings.penalty), out_of_fold


def _most_charts(n_terms: int, sample: LabelledSample) -> int:
    affordable = MOST_CELLS // (n_terms * (n_terms + sample.responses.shape[1]))
    return max(min(MOST_CHARTS, len(sample) // ROWS_A_CHART, affordable), 1)


def _out_of_fold(
    atlases: list[PolynomialAtlas], transform: Transform, sample: LabelledSample
) -> Tensor:
    scores = torch.empty_like(sample.responses)
    for atlas, fold in zip(atlases, group(sample.folds, len(atlases)), strict=True):
        for rows in fold.split(BATCH_ROWS):
            scores[rows] = atlas(transform(sample.rows[rows]))
    return scores
