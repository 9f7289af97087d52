"""Runs the search, and scores rows by fits that did not learn them.

A large table is searched without a fifth of its rows, which are then tested. A small one is
searched once with every row, and then each part is tested on a choice and a fit made without it.
With `time`, the latest fifth is tested, and the final model comes from a second search of all rows.
"""

import time
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Flags, Integers
from lowfold.control import Control
from lowfold.learners.options import Setting
from lowfold.learners.sample import LabelledSample
from lowfold.selection.blend import Blend
from lowfold.selection.cross_fitting import CrossFit, cross_fit
from lowfold.selection.search import Trial, run_search, run_trial
from lowfold.selection.space import SearchSpace
from lowfold.selection.splits import Split, cross, needs_every_row
from lowfold.supervised.dataset import EncodedTable

SEARCH_TIME = 0.7
SEARCH_PRIORITY = 0.85
"""The share of a short budget that the search may take from the testing of every row."""
EARLIER_TIME = 0.45
"""With `time`, the share of the budget for the search that leaves out the latest rows."""
KEPT_ROWS, KEPT_CELLS = 100, 2**20
"""A wide table's fits are large, so no more are kept once so much has been tested."""
SEARCHED_ROWS = 200
MOST_REPEATS = 2
"""A choice made on few rows is unsteady, so the search is repeated without one part or another, as
often as the table fits into `SEARCHED_ROWS`. The final model averages them."""


@dataclass(frozen=True)
class Fold:
    test: Integers
    blend: Blend
    """No part of it has learnt those rows."""


@dataclass(frozen=True)
class Validation:
    splits: list[Split]
    trials: list[Trial]
    """One for each split, which has not learnt its test rows."""
    chosen: list[Trial]
    """What the final model carries on from."""
    scores: Tensor
    """(rows, outputs) on the CPU: each `known` row's scores from a fit that did not learn it."""
    baseline: Tensor
    """The baseline's, for the `tested` rows."""
    known: Flags
    tested: Flags
    """The rows behind the metrics."""
    folds: list[Fold]
    """The fits that tested those rows, or on a wide table the first few."""
    instability: float | None = None
    """Where the tested rows also teach each other's fits: how far two fits to different rows
    disagree, as a share of the squared error."""


def validate(
    data: EncodedTable, setting: Setting, space: SearchSpace, control: Control
) -> Validation:
    if data.time:
        return _on_latest_rows(data, setting, space, control)
    classes = data.truth[:, 0].astype(np.int64) if setting.classifies else None
    if needs_every_row(data.groups, classes):
        return _on_every_row(data, setting, space, control)
    return _on_held_out_rows(data, setting, space, control)


def whole_sample(data: EncodedTable, control: Control) -> LabelledSample:
    """Deal the folds without regard to time: what only one fold holds is never seen to help."""
    return replace(data, time=None).sample(np.arange(len(data.rows)), control)


def _on_latest_rows(
    data: EncodedTable, setting: Setting, space: SearchSpace, control: Control
) -> Validation:
    """Choices made on the earlier rows would know nothing of what began among the latest."""
    earlier = control.part(0.0, EARLIER_TIME)
    validation = _on_held_out_rows(data, setting, space, earlier)
    if control.late():
        return validation
    again = control.part(EARLIER_TIME, 1.0, "searching on all rows").without_curve().as_one_stage()
    trial = run_trial(setting, whole_sample(data, control), again, space)
    return replace(validation, chosen=[trial])


def _on_every_row(
    data: EncodedTable, setting: Setting, space: SearchSpace, control: Control
) -> Validation:
    everything = whole_sample(data, control)
    searching = control.priority_part(0.0, SEARCH_TIME, control.stage, SEARCH_PRIORITY)
    began = time.monotonic()
    search = run_search(setting, everything, searching, space)
    search_seconds, chosen = time.monotonic() - began, [search.blended(everything, setting)]
    searched = chosen[0].out_of_fold.cpu()
    scores, baseline = searched.clone(), torch.zeros_like(searched)
    tested, seconds = np.zeros(len(data.rows), dtype=np.bool_), 0.0
    trials: list[Trial] = []
    folds: list[Fold] = []
    splits = cross(data.groups, data.truth[:, 0], control.random("hold out"))
    n_repeats = 0 if search.is_conclusive else min(SEARCHED_ROWS // len(data.rows), MOST_REPEATS)
    testing = control.part(SEARCH_TIME, 1.0, "measuring the error").without_curve().as_one_stage()
    for i, split in enumerate(splits):
        if i and testing.late(seconds):
            break
        part = testing.priority_part(i / len(splits), (i + 1) / len(splits), testing.stage, 1.0)
        sample, rows = data.sample(split.learn, control), data.rows[split.test]
        if i < n_repeats and not part.late(2 * search_seconds):
            chosen.append(trial := run_trial(setting, sample, part, space))
            fit = CrossFit(
                trial, trial.blend.scores(rows), trial.baseline.scores(rows), trial.blend
            )
        else:
            began = time.monotonic()
            fit = cross_fit(search, setting, split, sample, rows, part, whole=not i)
            seconds = time.monotonic() - began
        scores[split.test], baseline[split.test] = fit.scores, fit.baseline
        if tested.sum() < max(KEPT_ROWS, KEPT_CELLS // data.rows.shape[1]):
            folds.append(Fold(split.test, fit.refitted))
        tested[split.test] = True
        trials = trials or [replace(fit.trial, curve=chosen[0].curve)]
    known, instability = np.ones_like(tested), _instability(data, tested, scores, searched)
    return Validation(
        splits[:1], trials, chosen, scores, baseline, known, tested, folds, instability
    )


def _instability(data: EncodedTable, tested: Flags, scores: Tensor, others: Tensor) -> float:
    means, weights = data.means(scores).double(), torch.from_numpy(data.learning_weights * tested)
    gap, error = (
        float(weights @ (means - reference).square().sum(1))
        for reference in (data.means(others), data.target.outputs(data.rates))
    )
    return gap / error if gap < error else 1.0


def _on_held_out_rows(
    data: EncodedTable, setting: Setting, space: SearchSpace, control: Control
) -> Validation:
    splits, trials = _run_trials(data, setting, space, control)
    scores, baseline = torch.zeros(2, len(data.rows), trials[0].out_of_fold.shape[1])
    known, tested = np.zeros((2, len(data.rows)), dtype=np.bool_)
    scores[splits[0].learn], known[splits[0].learn] = trials[0].out_of_fold.cpu(), True
    for split, trial in zip(splits, trials, strict=True):
        scores[split.test], tested[split.test] = trial.blend.scores(data.rows[split.test]), True
        baseline[split.test] = trial.baseline.scores(data.rows[split.test])
    folds = [Fold(split.test, trial.blend) for split, trial in zip(splits, trials, strict=True)]
    return Validation(splits, trials, trials, scores, baseline, known | tested, tested, folds)


def _run_trials(
    data: EncodedTable, setting: Setting, space: SearchSpace, control: Control
) -> tuple[list[Split], list[Trial]]:
    splits = data.hold_out(control)
    trials: list[Trial] = []
    began = time.monotonic()
    for i, split in enumerate(splits):
        if trials and control.late((time.monotonic() - began) / i):
            break
        # One trial in full beats several hurried ones.
        part = control.priority_part(i / len(splits), (i + 1) / len(splits), control.stage, 1.0)
        # One training curve is enough.
        part = part.without_curve() if trials else part
        trials.append(run_trial(setting, data.sample(split.learn, control), part, space))
    return splits[: len(trials)], trials
