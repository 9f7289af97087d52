"""Tells a real value that looks like a code, such as one item's price of 999, by its features."""

import numpy as np
import pandas as pd
from scipy import stats

from lowfold.arrays import Flags, Floats
from lowfold.preprocessing.blanking import holds_code
from lowfold.preprocessing.column_names import Meaning, meaning_of
from lowfold.preprocessing.conventions import Conventions
from lowfold.preprocessing.identifiers import is_identifier
from lowfold.supervised.dataset import Roles
from lowfold.supervised.wild_targets.expected import MOST_REPLICATES

TOGETHER = 0.7
"""How far from chance towards a single run the value's rows must be, in a column's order."""
CHANCE = 0.02
"""How often any column may seem to explain a code that falls at random."""
ENOUGH_ROWS = 1000
"""Rows with the value that are looked at. More only cost time."""
FEWEST_STEPS = 10
"""Whole numbers that take this many steps down the table, and none back, count time."""


def features_explain(
    frame: pd.DataFrame, roles: Roles, conventions: Conventions, values: Floats, code: float
) -> bool:
    """Say whether the rows with this value are those of some levels or ranges of one feature.

    Empty or coded cells explain nothing. Nor does a patient, or a stretch of time (an outage).
    """
    at = np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(values)))
    at = at[: len(at) * ENOUGH_ROWS // max(int(holds_code(values, code).sum()), 1)]
    values = values[at]
    marks = holds_code(values, code)
    for name in set(roles.features) - {roles.time, roles.group}:
        cells = frame[name]
        if _counts_time(cells) or meaning_of(name) is Meaning.SUBJECT:
            continue
        cells = cells.iloc[at]
        if cells.dtype.kind in "fiub":
            keys = cells.to_numpy(np.float64, na_value=np.nan)
            filled = np.isfinite(keys)
            for missing in conventions.missing.get(name, ()):
                filled &= ~holds_code(keys, missing)
        else:
            keys, filled = pd.factorize(cells)[0], cells.notna().to_numpy()
        order = np.flatnonzero(filled)[keys[filled].argsort(kind="stable")]
        if _lie_together(values[order], marks[order], int(marks.sum()), len(roles.features)) and (
            cells.dtype.kind == "f" or not is_identifier(name, frame[name])
        ):
            return True
    return False


def _counts_time(cells: pd.Series) -> bool:
    if cells.dtype.kind in "iu" and (
        cells.is_monotonic_increasing or cells.is_monotonic_decreasing
    ):
        return cells.nunique() > FEWEST_STEPS
    return cells.dtype.kind == "M"


def _lie_together(values: Floats, marks: Flags, n_marked: int, n_columns: int) -> bool:
    """Test the runs of marked rows, as Wald and Wolfowitz do. `n_marked` counts unlisted ones."""
    n_rows, n_listed, pairs = len(marks), int(marks.sum()), int((marks[1:] & marks[:-1]).sum())
    expected = n_listed * (n_listed - 1) / max(n_rows, 1)
    if n_listed == n_rows or pairs - expected <= TOGETHER * (n_marked - 1 - expected):
        return False
    # Replicates lie together whatever their target is.
    usual_run = (n_rows - n_listed) / (1 + np.count_nonzero(np.diff(values[~marks])))
    if usual_run >= 1.5 and max(usual_run, n_listed / (n_listed - pairs)) <= MOST_REPLICATES:
        return False
    return bool(stats.hypergeom.sf(pairs - 1, n_rows, n_listed - 1, n_listed) * n_columns < CHANCE)
