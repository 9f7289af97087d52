"""Compares a batch with a model's summaries: each column, the predictions and the manifold."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import torch

from lowfold.arrays import Floats, spread_rows
from lowfold.batches import Placement
from lowfold.drift import predictions
from lowfold.drift.batch_size import BatchSize, batch_size
from lowfold.drift.columns import compare_columns
from lowfold.drift.evidence import FALSE_ALARMS, TwoSamples
from lowfold.drift.findings import LACKS, Findings
from lowfold.drift.manifold import USUALLY_OFF, count_off, is_too_many, without_fences
from lowfold.drift.new_codes import new_codes
from lowfold.drift.report import Drift, Shift, worst_first
from lowfold.drift.summaries import Summaries, summaries_from_encoder
from lowfold.errors import InvalidInput
from lowfold.geometry.support import ENOUGH_ROWS, Support
from lowfold.preprocessing.encoder import Encoder, require_columns

Predict = Callable[[pd.DataFrame], tuple[Placement, Floats]]
"""Places rows, and returns what the summaries of predictions are of, side by side."""


@torch.no_grad()
def find_drift(
    frame: pd.DataFrame,
    encoder: Encoder,
    support: Support,
    stored: Summaries | None,
    n_learnt: int,
    predict: Predict,
    group: str | None = None,
    exposure: str | None = None,
) -> Drift:
    """`n_learnt` counts the rows that the model recognises, for when none are `stored`."""
    require_columns(frame, encoder.columns)
    if not len(frame):
        raise InvalidInput("no_rows", "There are no rows to compare. Send at least one.")
    encoder.require_short_texts(frame)
    summaries = stored or summaries_from_encoder(encoder, n_learnt)
    batch = batch_size(frame, encoder, summaries.dependence, group)
    columns, moved = compare_columns(frame, encoder, summaries, batch)
    if stored:
        coded = {shift.name: shift for shift in new_codes(frame, encoder, stored, batch)}
        columns = [shift | coded[shift.name] if shift.name in coded else shift for shift in columns]

    is_whole = len(frame) <= predictions.MOST_ROWS
    some = frame if is_whole else frame.iloc[spread_rows(len(frame), predictions.MOST_ROWS).numpy()]
    placement, values = predict(some)
    predicted = list(_compare_predictions(values, summaries, batch))
    if moved.names and any(shift.drifted for shift in predicted):
        timeless = _compare_predictions(predict(moved.redrawn(some))[1], summaries, batch)
        predicted = list(map(_unless_by_time, predicted, timeless))

    is_placed = is_whole and not len(moved.running)
    n_off = int(placement.off_manifold.sum()) if is_placed else count_off(support, frame, moved)
    share, test = n_off / len(frame), _manifold_test(summaries, batch)
    usual = max(USUALLY_OFF, summaries.own_off)
    is_off = is_too_many(share, usual + summaries.past_fences, test)
    if not is_off and is_too_many(share, usual, test):
        off_charts = count_off(without_fences(support), some, moved) / len(some)
        is_off = is_too_many(off_charts, usual, test)
    drifted = {shift.name for shift in columns if shift.drifted}
    findings = Findings(
        columns=worst_first(columns),
        predictions=worst_first(predicted),
        off_share=share,
        is_off=is_off,
        moved_on=[name for name in moved.names if name not in drifted],
        n_rows=len(frame),
        n_independent=test.n_batch.item(),
        n_training=test.n_training.item() if stored else None,
        exposure=None if exposure in encoder.columns else exposure,
    )
    warnings = placement.warnings if is_whole else encoder.unseen(frame)
    return Drift(
        drifted=findings.drifted,
        summary=findings.summary(),
        n_rows=len(frame),
        off_manifold_share=share,
        off_manifold_drifted=is_off,
        columns=findings.columns,
        predictions=findings.predictions,
        lacks=[] if stored else list(LACKS),
        warnings=[notice for notice in warnings if notice.code != "no_intervals"],
    )


def _compare_predictions(values: Floats, summaries: Summaries, batch: BatchSize) -> Iterator[Shift]:
    first = 0
    for summary in summaries.predictions:
        level = FALSE_ALARMS / len(summaries.predictions)
        correlation = np.array([summary.correlation])
        n_training = np.minimum(summary.n_rows, summaries.independent_rows(correlation))
        test = batch.test(n_training, correlation, level, len(values))
        yield summary.compare(values[:, first : first + summary.width], test)
        first += summary.width


def _unless_by_time(given: Shift, timeless: Shift) -> Shift:
    """Predictions that follow a trend or a season are doing what the model was fitted to do."""
    if timeless.drifted or not given.drifted:
        return given
    change = f"{given.change} The time of the rows explains that."
    return Shift(given.name, timeless.distance, False, change)


def _manifold_test(summaries: Summaries, batch: BatchSize) -> TwoSamples:
    of_levels = [levels.correlation for levels in summaries.levels]
    correlation = np.quantile([*summaries.numbers.correlations.tolist(), *of_levels], [0.75])
    n_scored = summaries.independent_rows(correlation).clip(max=ENOUGH_ROWS)
    return batch.test(n_scored, correlation, FALSE_ALARMS / 2, predictions.MOST_ROWS)
