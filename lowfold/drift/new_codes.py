"""Codes for a missing value, such as -999, that a batch has where training had none.

The model reads them as numbers. Beside a long tail they hardly move a column's mean or its bins.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from lowfold.arrays import spread_rows
from lowfold.drift import words
from lowfold.drift.batch_size import BatchSize
from lowfold.drift.evidence import FALSE_ALARMS
from lowfold.drift.report import Shift
from lowfold.drift.summaries import Summaries
from lowfold.preprocessing.encoder import Encoder
from lowfold.preprocessing.missing_codes import find_table_codes, is_unmistakable
from lowfold.spelling import number_text

MOST_ROWS, FEWEST_ROWS, MOST_CELLS = 5000, 200, 2**21


def new_codes(
    frame: pd.DataFrame, encoder: Encoder, summaries: Summaries, batch: BatchSize
) -> Iterator[Shift]:
    """Yield the columns that have surely gained one. The fit must have looked for codes."""
    times = {*encoder.dates, *encoder.clocks}
    positions = {name: i for i, name in enumerate(encoder.numbers) if name not in times}
    n_rows = int(np.clip(MOST_CELLS // max(len(positions), 1), FEWEST_ROWS, MOST_ROWS))
    some = frame if len(frame) <= n_rows else frame.iloc[spread_rows(len(frame), n_rows).numpy()]
    known = {(name, code.value) for code in encoder.missing for name in code.columns}
    largest = encoder.scaler.high.abs().maximum(encoder.scaler.low.abs()).tolist()
    found = [
        (name, code, count / len(some))
        for name, counts in find_table_codes(some, list(positions)).items()
        for code, count in counts.items()
        if (name, code) not in known and is_unmistakable(code, largest[positions[name]])
    ]
    for name, code, share in found:
        correlation = summaries.numbers.correlations[[positions[name]]].double().numpy()
        n_training, level = summaries.independent_rows(correlation), FALSE_ALARMS / len(found)
        test = batch.test(n_training, correlation, level, len(some))
        evidence = test.shares(np.zeros((1, 1)), np.full((1, 1), share))
        if evidence.drifted.item():
            change = (
                f"{words.percent(share).capitalize()} of cells are {number_text(code)}, which "
                "looks like a code for a missing value. Training had none, so it is read as a "
                "number."
            )
            yield Shift(name, evidence.distance.item(), True, change)
