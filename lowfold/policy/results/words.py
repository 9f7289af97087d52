"""Whether a text helped to choose the actions, and so may confound the estimates."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from lowfold.arrays import Integers
from lowfold.control import Control
from lowfold.errors import Notice, listed
from lowfold.losses.log_loss import LogLoss
from lowfold.policy.study import Study
from lowfold.supervised.importance import column_importance

TELLING = 0.02
"""The rise in the propensities' log loss, when a text is shuffled, from which it counts."""


def text_confounding(study: Study, test: Integers, control: Control) -> Iterator[Notice]:
    """Judge on the rows `test`, held out if any were. Known propensities leave no confounding."""
    log, blend = study.log, study.logging.blend
    texts = {text.name for text in log.data.encoder.texts}
    if not texts or blend is None or log.roles.propensity is not None:
        return
    sample = log.data.sample(test, control)
    marks = np.eye(len(study.actions.labels))[study.actions.find(log.logged)[test]]
    sample = replace(sample, targets=torch.from_numpy(marks).to(sample.targets), loss=LogLoss())
    rises = column_importance(blend, log.data.encoder, sample, control)
    if names := [r.column for r in rises if r.column in texts and r.importance > TELLING]:
        yield Notice(
            "text_confounding",
            f"The words in {listed(names)} predict the action. The models grasp only part of what "
            "a text means, so if it also bears on the reward, the effects and values may be off "
            "by more than their intervals. Give `propensity`, or add what the text says as a "
            "column of its own.",
        )
