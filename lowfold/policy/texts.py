"""A log with text: which texts count, their keywords, and how far they may still confound."""

from dataclasses import replace

import numpy as np

from lowfold.arrays import Integers
from lowfold.control import Control
from lowfold.errors import Notice, listed
from lowfold.learners.options import Options
from lowfold.losses.masked import MaskedSquaredError, masked_targets
from lowfold.policy.goal import Goal
from lowfold.policy.log import Log, first_actions, read_log
from lowfold.policy.nuisances.text_bias import bias_left
from lowfold.policy.study import Study, study_log
from lowfold.preprocessing.keywords import with_keywords
from lowfold.supervised.idle_texts import JUDGING_TIME, STAGE, TextAblation, idle_texts


def study_with_texts(
    log: Log, goal: Goal, learn: Integers, options: Options, control: Control
) -> Study:
    """The study's own log is the one to go on with."""
    if not (names := [text.name for text in log.data.encoder.texts]):
        return study_log(log, goal, learn, options, control)
    # A text too weak to be learnt from can still confound, so these include the idle ones.
    ngrams = log.data.encoder.ngrams_of(log.data.rows)
    log = _flagged(_without_idle(log, control.part(0.0, JUDGING_TIME, STAGE)))
    if log.roles.propensity is not None:
        return study_log(log, goal, learn, options, control.part(JUDGING_TIME, 1.0))
    study = blind = study_log(log, goal, learn, options, control.part(JUDGING_TIME, 0.8))
    if log.data.encoder.texts:
        part = control.part(0.8, 1.0, STAGE).without_curve().as_one_stage()
        unread = replace(log, data=log.data.without_texts(names))
        blind = study_log(unread, goal, learn, options, part, study.actions)
    left = bias_left(study.pooled, blind.pooled, ngrams)
    if np.ptp(left) ** 2 <= study.pooled.noise.mean() / len(study.pooled):  # Under a mean's error.
        return study
    confounded = left[study.pooled.actions]
    confounded -= confounded.mean()  # The logging policy's value is seen whatever the confounding.
    notice = Notice(
        "text_confounding",
        f"The words in {listed(names)} bear on both the action and the reward, and the models "
        "grasp only part of a text. A difference between actions may be biased by up to "
        f"{np.ptp(left):.2g}, and the intervals are widened for that. Give `propensity`, or add "
        "what the text says as a column of its own.",
    )
    return replace(
        study,
        log=replace(log, warnings=[*log.warnings, notice]),
        nuisances=replace(study.nuisances, confounded=confounded),
        pooled=replace(study.pooled, confounded=confounded),
    )


def _without_idle(log: Log, control: Control) -> Log:
    """A text is idle if it helps to predict neither the reward nor an action of unknown odds."""
    seen, actions = np.flatnonzero(log.observed), first_actions(log)
    rewards = masked_targets(log.reward.outputs(log.rewards[:, None]), actions.mask(log.logged))
    data = replace(
        log.data, target=log.reward, loss=MaskedSquaredError(), truth=log.rewards[:, None]
    )
    tables = [TextAblation(data.take(seen), rewards[seen])]
    if log.roles.propensity is None:
        tables.append(TextAblation(log.data))
    if not (idle := idle_texts(tables, control)):
        return log
    read = read_log(log.frame, replace(log.roles, idle=idle), log.clusters)
    added = [notice for notice in read.warnings if notice.code == "unused_text"]
    data = replace(read.data, groups=log.data.groups)  # The rows are already dealt by these.
    return replace(read, data=data, warnings=[*log.warnings, *added])


def _flagged(log: Log) -> Log:
    data = log.data
    rewards = log.reward.outputs(log.rewards[:, None]).numpy() * log.observed[:, None]
    responses = np.c_[data.target.outputs(data.truth).double().numpy(), rewards]
    encoder = with_keywords(data.encoder, data.rows, responses, int(data.groups.max()) + 1)
    if not encoder.keywords:
        return log
    encoded = encoder.encode(log.frame)
    return replace(
        log, data=replace(data, encoder=encoder, rows=encoded.matrix, ngrams=encoded.ngrams)
    )
