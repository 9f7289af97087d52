"""Fits the configurations that the trials chose to other rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from lowfold.control import Control, spans_of
from lowfold.learners.options import Setting
from lowfold.learners.protocol import Configuration
from lowfold.learners.sample import LabelledSample
from lowfold.representations.features import Features
from lowfold.representations.protocol import Representation, fitted
from lowfold.selection.blend import Blend, Component
from lowfold.selection.search import Chosen, Trial

SETTLED_ROWS = 800
"""Once this many rows are learnt, a few more barely change a transform, or the rest if time is
up."""

_Fit = Callable[[Representation, Configuration, Component, Control], Component]


def refit(
    trial: Trial, setting: Setting, sample: LabelledSample, control: Control, effort: float = 1.0
) -> Blend:
    """Start each choice afresh on `sample`."""
    features = Features(setting.encoder, sample.rows, sample.responses)

    def fit(
        representation: Representation, settings: Configuration, tried: Component, part: Control
    ) -> Component:
        transform = fitted(representation, features)
        predictor = settings.fit(transform, sample, part, tried.share * effort)
        return replace(tried, transform=transform, predictor=predictor)

    return _rebuilt([trial], setting, control, fit)


def finish(
    trials: Sequence[Trial], setting: Setting, sample: LabelledSample, control: Control
) -> tuple[Blend, int]:
    """Carry the trials on to `sample`, which holds their rows and more.

    Returns the blend, and how many rows each of its parts has learnt at least.
    """
    n_tried, n_learnt = len(trials[0].out_of_fold), len(sample)
    settled = n_tried >= max(SETTLED_ROWS, 0.75 * len(sample))
    features = None if settled else Features(setting.encoder, sample.rows, sample.responses)

    def fit(
        representation: Representation, settings: Configuration, tried: Component, part: Control
    ) -> Component:
        nonlocal n_learnt
        if settled and control.late():
            n_learnt = n_tried
            return tried
        if resumed := settings.resume(tried.predictor, tried.transform, sample, part, tried.share):
            return replace(tried, predictor=resumed)
        transform = fitted(representation, features) if features else tried.transform
        predictor = settings.fit(transform, sample, part, tried.share)
        return replace(tried, transform=transform, predictor=predictor)

    blend = _rebuilt(
        trials[:1] if setting.options.single_network else trials, setting, control, fit
    )
    return blend, n_learnt


def _rebuilt(trials: Sequence[Trial], setting: Setting, control: Control, fit: _Fit) -> Blend:
    """Average the trials, which steadies the choice, and fit each different choice once."""
    plan: dict[Chosen, Component] = {}
    for trial in trials:
        for choice, part in zip(trial.choices, trial.blend.components, strict=True):
            weight, share = part.weight / len(trials), part.share / len(trials)
            if before := plan.get(choice):
                weight, share = weight + before.weight, share + before.share
            plan[choice] = replace(part, weight=weight, share=share)
    # The dearest come last: they are trained, and so can fit themselves into the time left.
    order = sorted(plan, key=lambda choice: choice[1].cost)
    spans = spans_of([configuration.cost for _, configuration in order])
    components = [
        fit(*choice, plan[choice], control.part(*span))
        for choice, span in zip(order, spans, strict=True)
    ]
    components.sort(key=lambda part: -part.share)
    offset = torch.stack([trial.blend.offset for trial in trials]).mean(0)
    return Blend(tuple(components), offset, setting.score_limits())
