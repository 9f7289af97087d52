"""Fits the configurations that the trials chose to other rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from lowfold.control import Control, spans_of
from lowfold.learners.options import Setting
from lowfold.learners.sample import LabelledSample
from lowfold.representations.features import Features
from lowfold.representations.protocol import fitted
from lowfold.selection.blend import Blend, Component
from lowfold.selection.search import Chosen, Trial

SETTLED_ROWS = 800
"""Once this many rows are learnt, a few more barely change a transform, or the rest if time is
up."""

FAILED = 1.5
"""A fit that errs this many times more on its own rows than its trial did out of fold is broken."""
CHECKED_ROWS = 2000

_Fit = Callable[[Chosen, Component, Control], Component]


def refit(
    trial: Trial, setting: Setting, sample: LabelledSample, control: Control, effort: float = 1.0
) -> Blend:
    """Start each choice afresh on `sample`."""
    features = Features(setting.encoder, sample.rows, sample.responses)

    def fit(choice: Chosen, tried: Component, part: Control) -> Component:
        return fit_afresh(choice, tried, features, sample, part, effort)

    return _rebuilt([trial], setting, control, fit)[0]


def fit_afresh(
    choice: Chosen,
    tried: Component,
    features: Features | None,
    sample: LabelledSample,
    control: Control,
    effort: float = 1.0,
) -> Component:
    """Without `features`, the transform is kept."""
    representation, configuration = choice
    transform = fitted(representation, features) if features else tried.transform
    predictor = configuration.fit(transform, sample, control, tried.share * effort)
    return replace(tried, transform=transform, predictor=predictor)


def _own_error(blend: Blend, sample: LabelledSample) -> float:
    """Return the mean loss on some of the rows that the blend has learnt."""
    some = sample.at_most(CHECKED_ROWS)
    return float(some.losses(blend(some.rows)).mean().nan_to_num(torch.inf))


def finish(
    trials: Sequence[Trial], setting: Setting, sample: LabelledSample, control: Control
) -> tuple[Blend, int]:
    """Carry the trials on to `sample`, which holds their rows and perhaps more.

    Returns the blend, and how many rows each of its parts has learnt at least.
    """
    trials = trials[:1] if setting.options.single_network else trials
    n_tried, n_learnt = min(len(trial.out_of_fold) for trial in trials), len(sample)
    settled = n_tried >= min(max(SETTLED_ROWS, 0.75 * len(sample)), len(sample))
    features = None if settled else Features(setting.encoder, sample.rows, sample.responses)

    def fit(choice: Chosen, tried: Component, part: Control) -> Component:
        nonlocal n_learnt
        if settled and control.late():
            n_learnt = n_tried
            return tried
        if resumed := choice[1].resume(tried.predictor, tried.transform, sample, part, tried.share):
            return replace(tried, predictor=resumed)
        return fit_afresh(choice, tried, features, sample, part)

    blend, tried = _rebuilt(trials, setting, control, fit)
    mended = _mended(blend, tried, sample, max(trial.error for trial in trials))
    return mended, n_learnt if mended is blend else n_tried


def _mended(
    blend: Blend, tried: Sequence[Component], sample: LabelledSample, validated: float
) -> Blend:
    """Put back each part that was tried, where its successor spoils the blend."""
    if (error := _own_error(blend, sample)) <= FAILED * validated:
        return blend
    for i, part in enumerate(tried):
        other = replace(blend, components=(*blend.components[:i], part, *blend.components[i + 1 :]))
        if (other_error := _own_error(other, sample)) < 0.9 * error:
            blend, error = other, other_error
    return blend


def _rebuilt(
    trials: Sequence[Trial], setting: Setting, control: Control, fit: _Fit
) -> tuple[Blend, list[Component]]:
    """Average the trials, which steadies the choice, and fit each different choice once.

    Also returns the part that each component takes the place of.
    """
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
    fits = {
        choice: fit(choice, plan[choice], control.part(*span))
        for choice, span in zip(order, spans, strict=True)
    }
    order.sort(key=lambda choice: -plan[choice].share)
    offset = torch.stack([trial.blend.offset for trial in trials]).mean(0)
    blend = Blend(tuple(fits[choice] for choice in order), offset, setting.score_limits())
    return blend, [plan[choice] for choice in order]
