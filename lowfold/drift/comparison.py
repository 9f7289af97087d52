"""Compares a batch with a model's summaries: each column, the predictions and the manifold."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import pandas as pd
import torch

from lowfold.arrays import Floats, spread_rows
from lowfold.batches import Placement
from lowfold.drift import predictions
from lowfold.drift.categories import compare_levels, read_levels
from lowfold.drift.dependence import design_effect, group_size
from lowfold.drift.evidence import FALSE_ALARMS, Evidence, TwoSamples
from lowfold.drift.findings import LACKS, MOVED_ON, UNCHANGED, Findings
from lowfold.drift.manifold import USUALLY_OFF, count_off, is_too_many, without_fences
from lowfold.drift.numbers import NumberDrift, read_numbers
from lowfold.drift.report import Drift, Shift, worst_first
from lowfold.drift.summaries import Summaries, summaries_from_encoder
from lowfold.drift.texts import compare_text
from lowfold.drift.timelines import MovedOn
from lowfold.errors import InvalidInput
from lowfold.geometry.support import ENOUGH_ROWS, Support
from lowfold.preprocessing.encoder import Encoder, require_columns
from lowfold.selection.splits import find_groups

Predict = Callable[[pd.DataFrame], tuple[Placement, Floats]]
"""Places rows, and returns what the summaries of predictions are of, side by side."""


@dataclass(frozen=True)
class _Batch:
    n_rows: int
    group_size: float
    least_inflation: float

    def test(
        self, n_training: Floats, correlations: Floats, level: float, most: float = np.inf
    ) -> TwoSamples:
        """`most` is how many of the batch's rows were looked at, if not all."""
        worth = self.n_rows / design_effect(self.group_size, correlations, self.least_inflation)
        return TwoSamples(n_training.reshape(-1, 1), worth.clip(max=most).reshape(-1, 1), level)


@torch.no_grad()
def find_drift(
    frame: pd.DataFrame,
    encoder: Encoder,
    support: Support,
    stored: Summaries | None,
    n_learnt: int,
    predict: Predict,
    group: str | None = None,
) -> Drift:
    """`n_learnt` counts the rows that the model recognises, for when none are `stored`."""
    require_columns(frame, encoder.columns)
    if not len(frame):
        raise InvalidInput("no_rows", "There are no rows to compare. Send at least one.")
    encoder.require_short_texts(frame)
    summaries = stored or summaries_from_encoder(encoder, n_learnt)
    # Unless the batch says which of its rows go together, they do so as the training rows did.
    size = min(summaries.dependence.group_size, len(frame))
    if group in frame and not (declared := frame[group]).isna().all():
        size = group_size(find_groups(None, declared, len(frame)))
    batch = _Batch(len(frame), size, summaries.dependence.inflation(encoder, frame))
    columns, moved = _compare_columns(frame, encoder, summaries, batch)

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
    is_off = is_too_many(share, USUALLY_OFF + summaries.past_fences, test)
    if not is_off and is_too_many(share, USUALLY_OFF, test):
        off_charts = count_off(without_fences(support), some, moved) / len(some)
        is_off = is_too_many(off_charts, USUALLY_OFF, test)
    findings = Findings(
        columns=worst_first(columns),
        predictions=worst_first(predicted),
        off_share=share,
        is_off=is_off,
        moved_on=moved.names,
        n_rows=len(frame),
        n_independent=test.n_batch.item(),
        n_training=test.n_training.item() if stored else None,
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


def _compare_columns(
    frame: pd.DataFrame, encoder: Encoder, summaries: Summaries, batch: _Batch
) -> tuple[list[Shift], MovedOn]:
    def test(correlations: Floats) -> TwoSamples:
        level = FALSE_ALARMS / len(encoder.columns)
        return batch.test(summaries.independent_rows(correlations), correlations, level)

    before = summaries.numbers
    now = read_numbers(encoder, frame, before.histograms.cuts)
    numbers = NumberDrift(encoder, before, now, test(before.correlations.double().numpy()))
    is_later = summaries.timelines.moved_on(encoder, before, now, numbers.differs)
    evidence = numbers.evidence(~is_later)
    shifts = {}
    for i, name in enumerate(encoder.numbers):
        if is_later[i] and now.empty[i, 0] < 1:
            told = [MOVED_ON.format(numbers.mean_of(i))]
        else:
            told = numbers.of_values(i)
        change = " ".join([*numbers.of_empty_cells(i), *told]) or numbers.of_mean(i)
        shifts[name] = Shift(
            name, float(evidence.distance[i, 0]), bool(evidence.drifted[i, 0]), change
        )

    moved = np.flatnonzero(is_later)
    running = np.setdiff1d(moved, summaries.timelines.seasons)
    later = MovedOn(encoder, before, moved, running)
    texts = {text.name: (text, of) for text, of in zip_longest(encoder.texts, summaries.texts)}
    for levels, cells in zip(summaries.levels, read_levels(encoder, frame), strict=True):
        if cells.name in later.names:
            continue
        of_column = test(np.array([levels.correlation]))
        found: tuple[Evidence, list[str]] = compare_levels(levels, cells, of_column)
        if cells.name in texts and len(filled := cells.given.dropna()):
            worded, told = compare_text(*texts[cells.name], filled, of_column)
            found = found[0] | worded, found[1] + told
        distance, drifted = found[0].distance.item(), bool(found[0].drifted.item())
        shifts[cells.name] = Shift(cells.name, distance, drifted, " ".join(found[1]) or UNCHANGED)
    return list(shifts.values()), later


def _compare_predictions(values: Floats, summaries: Summaries, batch: _Batch) -> Iterator[Shift]:
    first = 0
    for summary in summaries.predictions:
        level, correlation = (
            FALSE_ALARMS / len(summaries.predictions),
            np.array([summary.correlation]),
        )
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


def _manifold_test(summaries: Summaries, batch: _Batch) -> TwoSamples:
    of_levels = [levels.correlation for levels in summaries.levels]
    correlation = np.quantile([*summaries.numbers.correlations.tolist(), *of_levels], [0.75])
    n_scored = summaries.independent_rows(correlation).clip(max=ENOUGH_ROWS)
    return batch.test(n_scored, correlation, FALSE_ALARMS / 2, predictions.MOST_ROWS)
