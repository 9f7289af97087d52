"""Notices that one action replaced another at some date, so that a trend passes for its effect."""

import numpy as np
import pandas as pd

from lowfold.errors import Notice, quoted
from lowfold.policy.checks.assignment import Assignment
from lowfold.policy.clusters.find import LEAST_AGREEMENT
from lowfold.policy.clusters.groups import FEWEST_CLUSTERS
from lowfold.policy.clusters.partitions import Partition, by_runs
from lowfold.preprocessing.column_names import Meaning, last_noun, meaning_of

N_SPANS = 20
"""Time is cut into so many spans of equal rows. More see a shorter stretch, and more noise."""


def before_and_after(columns: pd.DataFrame, assignment: Assignment) -> list[Notice]:
    """`columns` have no role, and the assignment's rows."""
    arms, chance = assignment.arms, float(np.square(assignment.shares).sum())
    if chance == 1 or assignment.weights is not None:
        return []  # Each row's own propensity allows for any drift in the shares.
    for name, cells in columns.items():
        if not _is_calendar(str(name), cells):
            continue
        ranks = (cells.rank(method="min").fillna(1).to_numpy(np.int64) - 1) * N_SPANS // len(cells)
        spans = Partition((str(name),), np.unique(ranks, return_inverse=True)[1])
        runs = by_runs(spans, spans.commonest(arms))
        few = len(runs) <= max(len(assignment.labels), FEWEST_CLUSTERS)
        if few and len(runs) < N_SPANS / 2 and runs.agreement(arms, chance) > LEAST_AGREEMENT[1]:
            message = (
                f"The actions were given one after another along {quoted(name)}, so their effects "
                "cannot be told from anything else that changed with time. If that column is not "
                "when the rows were given their action, take it out of the table."
            )
            return [Notice("doubtful_propensity", message)]
    return []


def _is_calendar(name: str, cells: pd.Series) -> bool:
    """Say whether a column dates nearly every row. A duration may be an outcome, or often 0."""
    if cells.notna().mean() < 0.95:
        return False
    if cells.dtype.kind == "M":
        # The stamps of one export or mailing follow the order of the rows, whatever that is.
        return bool(cells.dt.normalize().nunique() > 2)
    is_date = meaning_of(name) is Meaning.TIME and last_noun(name) not in ("time", "hour")
    return bool(is_date and cells.isin([0]).mean() < 0.2)
