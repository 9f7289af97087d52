"""Ranks the representations, tunes each learner in turn under one budget, and blends them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lowfold.control import Control, CurvePoint, Effort, spans_of
from lowfold.errors import InvalidInput, quoted
from lowfold.learners.options import Setting
from lowfold.learners.protocol import Candidate, Configuration, Learner, LearningProblem
from lowfold.learners.sample import LabelledSample
from lowfold.learners.tails import without_raw_tails
from lowfold.representations.columns import ScaledColumns
from lowfold.representations.features import Features
from lowfold.representations.protocol import Representation, Transform
from lowfold.selection.blend import Blend, Component
from lowfold.selection.ranking import rank_representations
from lowfold.selection.space import BUILT_IN, SearchSpace
from lowfold.selection.stacking import Stack, stack

RANKING_TIME = 0.1
RANKING_PRIORITY = 0.55
"""The share of a short budget that ranking may take, since every learner gains from it."""

Chosen = tuple[Representation, Configuration]


@dataclass(frozen=True)
class Trial:
    """What was learnt from one set of rows."""

    blend: Blend
    choices: tuple[Chosen, ...]
    """One for each of the blend's components."""
    out_of_fold: Tensor
    error: float
    """The mean loss of those scores."""
    baseline: Blend
    baseline_choices: tuple[Chosen, ...]
    curve: list[CurvePoint]

    @property
    def leading_transform(self) -> Transform:
        return max(self.blend.components, key=lambda part: part.share).transform


@dataclass(frozen=True)
class Search:
    """The tuned candidates, before any is chosen."""

    candidates: Sequence[Candidate]
    baseline: Sequence[Candidate]

    @property
    def is_conclusive(self) -> bool:
        return any(candidate.conclusive for candidate in self.candidates)

    def among(self, which: Tensor) -> "Search":
        """Keep the scores of some rows only, so that a choice is made without the others."""

        def cut(candidates: Sequence[Candidate]) -> list[Candidate]:
            return [replace(c, out_of_fold=c.out_of_fold[which]) for c in candidates]

        return Search(cut(self.candidates), cut(self.baseline))

    def blended(self, sample: LabelledSample, setting: Setting) -> Trial:
        best, choices = _stacked(self.candidates, sample, setting)
        baseline, baseline_choices = _stacked(self.baseline, sample, None)
        return Trial(
            blend=best.blend,
            choices=choices,
            out_of_fold=best.out_of_fold,
            error=float(sample.losses(best.out_of_fold).mean()),
            baseline=baseline.blend,
            baseline_choices=baseline_choices,
            curve=next((list(c.curve) for c in self.candidates if c.curve), []),
        )


def run_trial(
    setting: Setting, sample: LabelledSample, control: Control, space: SearchSpace = BUILT_IN
) -> Trial:
    return run_search(setting, sample, control, space).blended(sample, setting)


def run_search(
    setting: Setting, sample: LabelledSample, control: Control, space: SearchSpace = BUILT_IN
) -> Search:
    comparing = control.priority_part(
        0, RANKING_TIME, "comparing representations", RANKING_PRIORITY
    )
    problem = pose(setting, sample, comparing, space)
    learners = [space.baseline, *_chosen(space.learners, problem, control.effort)]
    costs = [learner.cost(problem) for learner in learners]
    spans = spans_of([cost.time for cost in costs], RANKING_TIME)
    baseline: list[Candidate] = []
    candidates: list[Candidate] = []
    for learner, cost, span in zip(learners, costs, spans, strict=True):
        # However late it is, there must be a baseline and something to compare with it.
        needed = not baseline or (learner is learners[-1] and len(candidates) <= len(baseline))
        if not needed and control.late():
            continue
        part = control.priority_part(*span, learner.stage, cost.priority)
        tuned = learner.tune(replace(problem, rivals=tuple(candidates)), part)
        if baseline or setting.options.only_learner is None:
            candidates += tuned
        baseline = baseline or tuned
        if (alone := Search(tuned, baseline)).is_conclusive:
            return alone
    return Search(candidates, baseline)


def pose(
    setting: Setting, sample: LabelledSample, control: Control, space: SearchSpace = BUILT_IN
) -> LearningProblem:
    """Find and rank the representations, which is all that the learners share."""
    features = Features(setting.encoder, sample.rows, sample.responses)
    suited = [variant for kind in space.representations for variant in kind.suited(features)]
    allowed = list(filter(setting.options.allows, suited)) or [ScaledColumns()]
    ranked = rank_representations(allowed, features, sample, control)
    return LearningProblem(setting, sample, features, without_raw_tails(ranked, sample.loss))


def _chosen(learners: Sequence[Learner], problem: LearningProblem, effort: Effort) -> list[Learner]:
    able = [learner for learner in learners if learner.supports(problem.sample.loss)]
    if (name := problem.setting.options.only_learner) is None:
        return [learner for learner in able if learner.promising(problem, effort)]
    if not (named := [learner for learner in able if learner.name == name]):
        raise InvalidInput(
            "unsupported_loss",
            f"No `network` called {quoted(name)} can be fitted in this loss. Leave it out.",
        )
    if problem.setting.options.single_network and not all(kind.constrainable for kind in named):
        raise InvalidInput(
            "invalid_setting",
            f"The `network` {quoted(name)} takes no `constraints` and no `sizing` by theory. "
            "Leave it out, or leave them out.",
        )
    return named


def _stacked(
    candidates: Sequence[Candidate], sample: LabelledSample, setting: Setting | None
) -> tuple[Stack, tuple[Chosen, ...]]:
    unweighted = [
        Component(c.family, str(c.representation), c.transform, c.predictor, torch.ones(()), 1.0)
        for c in candidates
    ]
    best = stack(unweighted, [c.out_of_fold for c in candidates], sample, setting)
    kept = (candidates[i] for i in best.kept)
    return best, tuple((c.representation, c.configuration) for c in kept)
