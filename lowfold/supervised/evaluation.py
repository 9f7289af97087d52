"""A model's errors on labelled rows that it did not learn from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lowfold.arrays import Flags, Floats, Integers
from lowfold.errors import Notice
from lowfold.intervals import Averager, Interval
from lowfold.preprocessing.targets import ClassTarget, read_numbers
from lowfold.supervised.judged_rows import JudgedRows, judged_rows
from lowfold.supervised.metrics import Metrics, Observed, measure
from lowfold.supervised.model import SupervisedModel
from lowfold.supervised.pooling import average_interval, average_metrics
from lowfold.supervised.wild_targets.find import wild_target_notices


@dataclass(frozen=True)
class SupervisedEvaluation:
    metrics: Metrics
    coverage: Interval | None
    """The share of true values inside their prediction intervals. A classifier has none."""
    n_rows: int
    n_seen_in_training: int
    warnings: list[Notice]


@dataclass(frozen=True)
class Block:
    """Some targets, and the rows that have just those."""

    observed: Observed
    marks: Flags
    targets: Flags

    def cut(self, cells: Floats) -> Floats:
        """Take its part of (rows, targets), or its rows of a classifier's probabilities."""
        rows = cells[self.marks]
        return rows if isinstance(self.observed.target, ClassTarget) else rows[:, self.targets]


def evaluate(model: SupervisedModel, frame: pd.DataFrame) -> SupervisedEvaluation:
    """Leave out, weigh and group the rows as the fit did, by whichever columns they have."""
    weight = model.weight if model.weight in frame else None
    rows = judged_rows(model, frame, weight)
    averager = Averager(row_weights(frame, weight, rows.positions), rows.groups, model.confidence)
    # Heads may differ in their loss, and then no one deviance suits them.
    loss = None if model.other_heads else model.loss
    observed = Observed(
        model.target, rows.tame_truth, averager, loss, rows.exposure, model.decision
    )
    return measure_rows(observed, rows, model.target_names)


def row_weights(frame: pd.DataFrame, weight: str | None, positions: Integers) -> Floats:
    return read_numbers(frame, [weight])[positions, 0] if weight else np.ones(len(positions))


def measure_rows(
    observed: Observed, rows: JudgedRows, names: Sequence[str]
) -> SupervisedEvaluation:
    """Each target is measured on the rows where its truth is not NaN."""
    metrics, coverages, sizes = [], [], []
    for block in blocks_of(observed):
        metrics.append(measure(block.observed, block.cut(rows.values), rows.chosen))
        covered = None if rows.inside is None else block.cut(rows.inside.astype(float)).mean(1)
        coverages.append(None if covered is None else block.observed.rows.proportion(covered))
        sizes.append(int(block.targets.sum()))
    return SupervisedEvaluation(
        average_metrics(metrics, sizes),
        average_interval(coverages, sizes),
        int((~np.isnan(observed.truth)).any(1).sum()),
        rows.n_seen_in_training,
        rows.warnings + wild_target_notices(names, rows.truth, rows.wild, rows.positions),
    )


def blocks_of(observed: Observed) -> Iterator[Block]:
    present = ~np.isnan(observed.truth)
    # NumPy's `unique` along an axis would make a field of each row, which is slow.
    which, patterns = pd.factorize(pd.Series([cells.tobytes() for cells in present.T]))
    for i in range(len(patterns)):
        if (marks := present[:, (which == i).argmax()]).any():
            truth, rows = observed.truth[marks][:, which == i], observed.rows.among(marks)
            exposure = None if observed.exposure is None else observed.exposure[marks]
            part = replace(observed, truth=truth, rows=rows, exposure=exposure)
            yield Block(part, marks, which == i)
