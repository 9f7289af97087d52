"""What a batch's rows are worth as evidence."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lowfold.arrays import Floats
from lowfold.drift.dependence import Dependence, design_effect, group_size
from lowfold.drift.evidence import TwoSamples
from lowfold.preprocessing.encoder import Encoder
from lowfold.selection.splits import find_groups


@dataclass(frozen=True)
class BatchSize:
    n_rows: int
    group_size: float
    least_inflation: float
    """So many rows count as one in every column, since they are replicates or runs."""

    def test(
        self, n_training: Floats, correlations: Floats, level: float, most: float = np.inf
    ) -> TwoSamples:
        """`most` is how many of the batch's rows were looked at, if not all."""
        worth = self.n_rows / design_effect(self.group_size, correlations, self.least_inflation)
        return TwoSamples(n_training.reshape(-1, 1), worth.clip(max=most).reshape(-1, 1), level)


def batch_size(
    frame: pd.DataFrame, encoder: Encoder, training: Dependence, group: str | None
) -> BatchSize:
    """Unless the batch has the `group` column, its groups are as large as training's."""
    size = min(training.group_size, len(frame))
    if group in frame and frame[group].notna().any():
        size = group_size(find_groups(None, frame[group], len(frame)))
    return BatchSize(len(frame), size, training.inflation(encoder, frame))
