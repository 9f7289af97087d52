"""Fits the recipes that the trials chose to other rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from lowfold.control import Control
from lowfold.learners.neural import NeuralRecipe
from lowfold.learners.options import Setting
from lowfold.learners.sample import Predictor, Recipe, Sample
from lowfold.representations.feature_map import View
from lowfold.representations.features import Viewer
from lowfold.selection.blend import Blend, Component
from lowfold.selection.search import Trial

SETTLED_ROWS = 800
"""Once this many rows are learnt, a few more barely change a view, or the rest if time is up."""

_Fit = Callable[[Recipe, Component, Control], tuple[View, Predictor]]


def refit(
    trial: Trial, setting: Setting, sample: Sample, control: Control, effort: float = 1.0
) -> Blend:
    """Start each recipe afresh on `sample`."""
    viewer = Viewer(setting.encoder, sample.rows, sample.targets)

    def fit(recipe: Recipe, tried: Component, own: Control) -> tuple[View, Predictor]:
        view = viewer.fit(recipe.lens)
        return view, recipe.fit(view, sample, own, tried.share * effort)

    return _rebuilt([trial], setting, control, fit)


def finish(
    trials: Sequence[Trial], setting: Setting, sample: Sample, control: Control
) -> tuple[Blend, int]:
    """Carry the trials on to `sample`, which holds their rows and more.

    Returns the blend, and how many rows each of its parts has learnt at least.
    """
    single, n_tried = setting.options.single_network, len(trials[0].out_of_fold)
    settled, n_learnt = n_tried >= max(SETTLED_ROWS, 0.75 * len(sample)), len(sample)
    viewer = None if settled else Viewer(setting.encoder, sample.rows, sample.targets)

    def fit(recipe: Recipe, tried: Component, own: Control) -> tuple[View, Predictor]:
        nonlocal n_learnt
        if settled and control.late():
            n_learnt = n_tried
            return tried.view, tried.predictor
        if isinstance(recipe, NeuralRecipe) and not single:
            return tried.view, recipe.resume(tried, sample, own)
        view = viewer.fit(recipe.lens) if viewer else tried.view
        return view, recipe.fit(view, sample, own, tried.share)

    blend = _rebuilt(trials[:1] if single else trials, setting, control, fit)
    return blend, n_learnt


def _rebuilt(trials: Sequence[Trial], setting: Setting, control: Control, fit: _Fit) -> Blend:
    """Average the trials, which steadies the choice, and fit each different recipe once."""
    plan: dict[Recipe, Component] = {}
    for trial in trials:
        for recipe, part in zip(trial.recipes, trial.blend.components, strict=True):
            weight, share = part.weight / len(trials), part.share / len(trials)
            if before := plan.get(recipe):
                weight, share = weight + before.weight, share + before.share
            plan[recipe] = replace(part, weight=weight, share=share)
    # The networks come last, since they alone can fit themselves into whatever time is left.
    order = sorted(plan, key=lambda recipe: isinstance(recipe, NeuralRecipe))
    costs = torch.tensor([0] + [10 if isinstance(r, NeuralRecipe) else 1 for r in order])
    marks = (costs.cumsum(0) / costs.sum()).tolist()
    components = []
    for recipe, start, stop in zip(order, marks, marks[1:], strict=False):
        view, predictor = fit(recipe, plan[recipe], control.part(start, stop))
        components.append(replace(plan[recipe], view=view, predictor=predictor))
    components.sort(key=lambda part: -part.share)
    offset = torch.stack([trial.blend.offset for trial in trials]).mean(0)
    return Blend(tuple(components), offset, setting.score_limits())
