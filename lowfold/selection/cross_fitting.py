"""Scores some of the rows that a search saw, by a choice and a fit made without them.

Only each candidate's tuned settings still owe something to those rows. The candidates and their
weights are chosen again, and the transforms are fitted again, so columns are screened without them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lowfold.arrays import in_batches
from lowfold.control import Control, spans_of
from lowfold.learners.options import Setting
from lowfold.learners.sample import LabelledSample
from lowfold.representations.features import Features
from lowfold.selection.blend import Blend, Component
from lowfold.selection.refit import fit_afresh
from lowfold.selection.search import Chosen, Search, Trial
from lowfold.selection.splits import Split

MINOR_SHARE = 0.3
"""Parts that together make up this much of a blend keep the search's scores, which come from fewer
rows. That mostly spares the training of networks that add little."""


@dataclass(frozen=True)
class CrossFit:
    trial: Trial
    scores: Tensor
    baseline: Tensor
    """Both are (test rows, outputs), on the CPU."""
    refitted: Blend
    """The parts that did not learn the test rows, weighted up to stand for the others too."""


def cross_fit(
    search: Search,
    setting: Setting,
    split: Split,
    sample: LabelledSample,
    test_rows: Tensor,
    control: Control,
    *,
    whole: bool,
) -> CrossFit:
    """`sample` holds the split's rows to learn. The trial has learnt no others only if `whole`."""
    trial = search.among(torch.from_numpy(split.learn)).blended(sample, setting)
    tried = dict(zip(trial.baseline_choices, trial.baseline.components, strict=True))
    minor = set() if whole else _minor(trial)
    parts = zip(trial.choices, trial.blend.components, strict=True)
    tried |= {choice: part for choice, part in parts if choice not in minor}
    features = Features(setting.encoder, sample.rows, sample.responses)
    spans = spans_of([configuration.cost for _, configuration in tried])
    fits = {
        # With no effort to spare, an ensemble has one member.
        choice: fit_afresh(choice, part, features, sample, control.part(*span), effort=0.0)
        for (choice, part), span in zip(tried.items(), spans, strict=True)
    }
    baseline = _with_fits(trial.baseline, trial.baseline_choices, fits)
    blend = _with_fits(trial.blend, trial.choices, fits)
    searched = {(c.representation, c.configuration): c.out_of_fold for c in search.candidates}
    scores, test_rows = blend.offset, test_rows.to(blend.offset.device)
    for choice, part in zip(trial.choices, blend.components, strict=True):
        own = in_batches(part, test_rows) if choice in fits else searched[choice][split.test]
        scores = scores + part.weight * own
    trial = replace(trial, blend=blend, baseline=baseline)
    refitted = blend.only([choice in fits for choice in trial.choices])
    return CrossFit(trial, blend.clipped(scores).cpu(), baseline.scores(test_rows), refitted)


def _minor(trial: Trial) -> set[Chosen]:
    """Return the choices that add least for their cost."""
    parts = zip(trial.choices, trial.blend.components, strict=True)
    minor, left = set(), MINOR_SHARE
    for choice, part in sorted(parts, key=lambda pair: pair[1].share / pair[0][1].cost):
        if part.share <= left:
            minor.add(choice)
            left -= part.share
    return minor


def _with_fits(blend: Blend, choices: Sequence[Chosen], fits: dict[Chosen, Component]) -> Blend:
    parts = zip(choices, blend.components, strict=True)
    components = (
        replace(fits.get(choice, part), weight=part.weight, share=part.share)
        for choice, part in parts
    )
    return replace(blend, components=tuple(components))
