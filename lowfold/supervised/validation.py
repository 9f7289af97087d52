"""Runs the search, and scores rows by fits that did not learn them."""

import time
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Flags
from lowfold.control import Control
from lowfold.learners.options import Setting
from lowfold.selection.search import Trial, run_trial
from lowfold.selection.space import SearchSpace
from lowfold.selection.splits import Split
from lowfold.supervised.dataset import EncodedTable


@dataclass(frozen=True)
class Validation:
    splits: list[Split]
    trials: list[Trial]
    """One for each split."""
    scores: Tensor
    """(rows, outputs) on the CPU: each `known` row's scores from a fit that did not learn it."""
    baseline: Tensor
    """The baseline's, for the `tested` rows."""
    known: Flags
    tested: Flags
    """The rows behind the metrics."""


def validate(
    data: EncodedTable, setting: Setting, space: SearchSpace, control: Control
) -> Validation:
    splits, trials = _run_trials(data, setting, space, control)
    scores, baseline = torch.zeros(2, len(data.rows), trials[0].out_of_fold.shape[1])
    known, tested = np.zeros((2, len(data.rows)), dtype=np.bool_)
    scores[splits[0].learn], known[splits[0].learn] = trials[0].out_of_fold.cpu(), True
    for split, trial in zip(splits, trials, strict=True):
        scores[split.test], tested[split.test] = trial.blend.scores(data.rows[split.test]), True
        baseline[split.test] = trial.baseline.scores(data.rows[split.test])
    return Validation(splits, trials, scores, baseline, known | tested, tested)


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
