"""Networks that learn, in pinball loss, what the curves in the predicted value miss."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from lowfold.arrays import Floats
from lowfold.control import Control
from lowfold.learners.feedforward import GATED, new_feedforward
from lowfold.learners.neural import NetworkConfiguration, fold_scores, members_of
from lowfold.learners.options import Options, Setting
from lowfold.learners.sizing import NetworkSize
from lowfold.losses.pinball import Pinball
from lowfold.representations.columns import ScaledColumns
from lowfold.representations.features import Features
from lowfold.selection.blend import Component
from lowfold.supervised.calibration.error_curves import Curves
from lowfold.supervised.calibration.residuals import Residuals

FEWEST_GROUPS = 300
"""With fewer, a change of shape cannot be told from noise."""
SIZE = NetworkSize(depth=2, width=64)
LENGTH = 0.7
"""Steps, as a share of those that the value's networks take. More gains under half a percent."""


def fit_corrections(
    setting: Setting,
    residuals: Residuals,
    curves: Sequence[Curves],
    levels: Floats,
    control: Control,
) -> tuple[list[Component], Floats]:
    """Return an ensemble for each regulariser, or none, and what each adds out of fold.

    Shapes: (targets, ensembles, rows, levels).
    """
    sample, by_target = residuals.sample, residuals.by_target
    if max(errors.n_independent for errors in by_target) < FEWEST_GROUPS or control.late():
        return [], np.zeros((len(curves), 0, len(sample), len(levels)))
    pairs = zip(by_target, curves, strict=True)
    misses = np.hstack([errors.untied[:, None] - curve.out_of_fold for errors, curve in pairs])
    parts = (misses, by_target[0].weights, np.tile(levels, len(curves)))
    targets, weights, output_levels = (torch.from_numpy(part).to(sample.weights) for part in parts)
    weights = weights / weights.mean()
    sample = replace(sample, targets=targets, weights=weights, loss=Pinball(output_levels))
    features = Features(setting.encoder, sample.rows)
    # The value's own representation may leave out a column that moves only the errors.
    transform = ScaledColumns().fit(features) if features.is_narrow else residuals.scale.transform
    # The user's constraints are on the value alone.
    free = replace(setting, options=Options())
    folds = sample.folds.cpu().numpy()
    rows = [np.flatnonzero(folds != fold) for fold in range(sample.n_folds) for _ in GATED]
    configuration = NetworkConfiguration(free, new_feedforward, SIZE, length=LENGTH)
    trained = configuration.train(transform, sample, rows, GATED * sample.n_folds, control)
    ensembles = [members_of(trained, slice(i, None, len(GATED))) for i in range(len(GATED))]
    scores = torch.stack([fold_scores(networks, transform, sample) for networks in ensembles])
    components = [
        Component("feedforward", "", transform, networks, torch.ones(()), 1.0)
        for networks in ensembles
    ]
    return components, np.stack(np.split(scores.double().cpu().numpy(), len(curves), axis=2))
