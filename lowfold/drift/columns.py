"""Compares every column of a batch with its summary, each as its kind calls for."""

from itertools import zip_longest

import numpy as np
import pandas as pd

from lowfold.arrays import Floats
from lowfold.drift.batch_size import BatchSize
from lowfold.drift.categories import compare_levels, read_levels
from lowfold.drift.evidence import FALSE_ALARMS, TwoSamples
from lowfold.drift.moved_on import MovedOn
from lowfold.drift.number_drift import NumberDrift
from lowfold.drift.numbers import read_numbers
from lowfold.drift.report import Shift
from lowfold.drift.summaries import Summaries
from lowfold.drift.texts import compare_text
from lowfold.preprocessing.encoder import Encoder

UNCHANGED = "Any change is within chance, or too small to matter."


def compare_columns(
    frame: pd.DataFrame, encoder: Encoder, summaries: Summaries, batch: BatchSize
) -> tuple[list[Shift], MovedOn]:
    def test(correlations: Floats) -> TwoSamples:
        level = FALSE_ALARMS / (len(encoder.columns) + len(summaries.lags))
        return batch.test(summaries.independent_rows(correlations), correlations, level)

    before = summaries.numbers
    now = read_numbers(encoder, frame, before.histograms.cuts)
    numbers = NumberDrift(encoder, before, now, test(before.correlations.double().numpy()))
    moved = summaries.timelines.moved_on(encoder, before, now, numbers.differs)
    is_later = np.isin(np.arange(len(encoder.numbers)), moved.columns)
    evidence, shifts = numbers.evidence(~is_later), {}
    distances, drifted = evidence.distance[:, 0].tolist(), evidence.drifted[:, 0].tolist()
    for i, name in enumerate(encoder.numbers):
        told = numbers.of_empty_cells(i) + (numbers.of_time if is_later[i] else numbers.of_values)(
            i
        )
        shifts[name] = Shift(
            name, distances[i], drifted[i], " ".join(told) or numbers.of_no_drift(i)
        )
    for lag in summaries.lags:
        shifts[lag.name] |= lag.compare(encoder, frame, test)

    texts = {text.name: (text, of) for text, of in zip_longest(encoder.texts, summaries.texts)}
    for levels, cells in zip(summaries.levels, read_levels(encoder, frame), strict=True):
        if cells.name in moved.names:
            continue
        of_column = test(np.array([levels.correlation]))
        evidence, told = compare_levels(levels, cells, of_column)
        if cells.name in texts and len(filled := cells.given.dropna()):
            worded, of_words = compare_text(*texts[cells.name], filled, of_column)
            evidence, told = evidence | worded, told + of_words
        # A code's entry replaces the one that it had as a number.
        figures = evidence.distance.item(), bool(evidence.drifted.item())
        shifts[cells.name] = Shift(cells.name, *figures, " ".join(told) or UNCHANGED)
    return list(shifts.values()), moved
