"""Which rows can be learnt from or judged on, and the weights and exposures to refuse."""

import numpy as np
import pandas as pd

from lowfold.arrays import Flags, Floats
from lowfold.errors import InvalidInput, Notice, listed, quoted
from lowfold.preprocessing.targets import labelled, read_numbers
from lowfold.supervised.dataset import Roles

LARGEST_EXPOSURE = 1e30
"""Beyond this, predictions or their errors may overflow."""


def usable_rows(frame: pd.DataFrame, roles: Roles, counted: Flags) -> tuple[Flags, list[Notice]]:
    """Mark the rows that have a target, a time and some weight, and count the others.

    Rows that are `counted` lack a target for a reason that has been told already.
    """
    has_target, warnings = labelled(frame, roles.targets, every=False), []
    usable = has_target | ~counted

    def keep(marks: Flags, code: str, reason: str) -> None:
        if lost := int((usable & ~marks).sum()):
            warnings.append(Notice(code, f"Left out {lost} of {len(frame)} rows: {reason}."))
        usable[~marks] = False

    verb = "is" if len(roles.targets) == 1 else "are all"
    keep(has_target, "missing_targets", f"{listed(roles.targets)} {verb} empty or infinite")
    if roles.time:
        keep(labelled(frame, [roles.time]), "missing_times", f'"{roles.time}" is empty')
    if roles.weight:
        weights = frame[roles.weight].to_numpy(np.float64, na_value=np.nan)
        require_weights(roles.weight, weights, usable)
        keep(weights > 0, "zero_weights", f'"{roles.weight}" is zero')
    if roles.exposure:
        positive = read_numbers(frame, [roles.exposure])[:, 0] > 0
        rule = "The target is proportional to it, so it must be above zero. Fix or remove the row."
        require_cells(frame[roles.exposure], usable & ~positive, "bad_exposure", "Exposure", rule)
        read_exposure(frame.loc[usable, [roles.exposure]], roles.exposure)
    return usable, warnings


def read_exposure(frame: pd.DataFrame, name: str) -> Floats:
    """Return the exposure of rows to predict, where none at all gives a prediction of zero."""
    exposure = read_numbers(frame, [name])[:, 0]
    rule = "Predictions are proportional to it. Give a number that is zero or more: 1 for the rate."
    require_cells(frame[name], ~(exposure >= 0), "bad_exposure", "Exposure", rule)
    rule = f"Predictions are proportional to it, so it may be {LARGEST_EXPOSURE:g} at most."
    require_cells(frame[name], exposure > LARGEST_EXPOSURE, "bad_exposure", "Exposure", rule)
    return exposure


def require_weights(name: str, weights: Floats, usable: Flags) -> None:
    bad = usable & ~(np.isfinite(weights) & (weights >= 0))
    rule = "Every weight must be a number that is zero or more."
    require_cells(pd.Series(weights, name=name), bad, "bad_weight", "Weight", rule)


def require_cells(cells: pd.Series, bad: Flags, code: str, role: str, rule: str) -> None:
    """Refuse the first bad cell. The index counts the user's rows from zero."""
    if bad.any():
        cell, row = cells.iloc[first := int(bad.argmax())], cells.index[first] + 1
        holds = "is empty" if pd.isna(cell) else f"has {cell:g}"
        others = f", the first of {bad.sum():,} such rows" if bad.sum() > 1 else ""
        raise InvalidInput(
            code, f"{role} column {quoted(cells.name)} {holds} in row {row}{others}. {rule}"
        )
