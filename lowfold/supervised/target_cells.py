"""Cells of a number target that are not values: codes, slips, and what a loss cannot take."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers
from lowfold.errors import Notice, quoted
from lowfold.losses.choice import LossName
from lowfold.losses.protocol import Loss
from lowfold.losses.registry import LOSSES
from lowfold.preprocessing.missing_codes import find_missing_codes, holds_code
from lowfold.spelling import number_text
from lowfold.supervised.dataset import Roles
from lowfold.supervised.usable_rows import read_numbers, require_cells, usable_rows
from lowfold.supervised.wild_targets.find import find_wild_targets, wild_target_notices

Codes = Mapping[str, tuple[float, ...]]
"""For each target, the numbers that stand for a missing value."""


def find_target_codes(frame: pd.DataFrame, roles: Roles, known: Collection[float] = ()) -> Codes:
    """`known` are the codes of the table's other columns."""
    columns = zip(roles.targets, read_numbers(frame, roles.targets).T, strict=True)
    return {name: find_missing_codes(values, known) for name, values in columns}


def labelled_rows(
    frame: pd.DataFrame, roles: Roles, codes: Codes
) -> tuple[pd.DataFrame, Flags, list[Notice]]:
    """Return the frame with its targets' codes emptied, its usable rows, and what was left out."""
    frame, notices = frame.copy(deep=False), []
    coded = np.zeros(len(frame), dtype=np.bool_)
    for name in filter(codes.get, roles.targets):
        values = read_numbers(frame, [name])[:, 0]
        marks = {code: held for code in codes[name] if (held := holds_code(values, code)).any()}
        if marks:
            either = np.any(list(marks.values()), axis=0)
            frame[name], coded = np.where(either, np.nan, values), coded | either
            notices.append(_notice(name, marks, either))
    usable, warnings = usable_rows(frame, roles, counted=coded)
    return frame, usable, notices + warnings


def require_in_range(
    frame: pd.DataFrame, roles: Roles, codes: Codes, loss: Loss | LossName
) -> None:
    kind = next((k for k in LOSSES if k.name == loss), None) if isinstance(loss, str) else loss
    if kind is None or kind.least is None:
        return
    frame, usable, _ = labelled_rows(frame, roles, codes)
    rule = (
        f"The `loss` {quoted(kind.name)} needs values of {kind.least:g} or more. Fix the cell, or "
        "choose another loss."
    )
    for name, values in zip(roles.targets, read_numbers(frame, roles.targets).T, strict=True):
        require_cells(
            frame[name], usable & (values < kind.least), "negative_target", "Target", rule
        )


def without_wild(
    names: Sequence[str],
    rows: Tensor,
    truth: Floats,
    exposure: Floats | None,
    groups: Integers,
    positions: Integers,
) -> tuple[Floats, list[Notice]]:
    """Return the truth with NaN for each slip, and name them by their `positions`."""
    if exposure is not None:  # A high rate over a short exposure is no slip.
        logs = np.log(exposure.clip(min=np.finfo(np.float32).tiny))
        rows = torch.column_stack([rows, torch.from_numpy(logs).float()])
    wild = find_wild_targets(rows, truth, groups)
    return np.where(wild, np.nan, truth), wild_target_notices(names, truth, wild, positions)


def _notice(name: str, codes: Collection[float], marks: Flags) -> Notice:
    return Notice(
        "missing_code",
        f"Target {quoted(name)} is {' or '.join(map(number_text, codes))} in {marks.sum():,} of "
        f"{len(marks):,} rows. That stands apart from its other values, so it was taken for a code "
        "that means missing, and those rows were left out for it.",
    )
