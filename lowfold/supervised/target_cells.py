"""Cells of a target that are not values: codes, slips, and what a loss cannot take."""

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
from lowfold.preprocessing.conventions import Conventions
from lowfold.preprocessing.encoder import Encoder
from lowfold.preprocessing.missing_codes import find_missing_codes, holds_code, is_unmistakable
from lowfold.preprocessing.targets import read_numbers
from lowfold.spelling import number_text
from lowfold.supervised.dataset import Roles
from lowfold.supervised.real_values import features_explain
from lowfold.supervised.usable_rows import require_cells, usable_rows
from lowfold.supervised.wild_targets.find import find_wild_targets, wild_target_notices

Codes = Mapping[str, tuple[float, ...]]
"""For each target, the numbers that stand for a missing value."""


HONEST_LABELS = (-1, 999)
"""From the first and up to the second, a number is a class however far it is from the others."""


def find_target_codes(
    frame: pd.DataFrame, roles: Roles, conventions: Conventions, classifies: bool = False
) -> tuple[Codes, Codes]:
    """Return the codes, and the real values that only look like codes."""
    known, codes, real = conventions.missing_codes, {}, {}
    for name in roles.targets:
        if classifies and frame[name].dtype.kind not in "fiu":
            continue
        values = read_numbers(frame, [name])[:, 0]
        found = find_missing_codes(values, known)
        others = np.isfinite(values)
        for code in found:
            others &= ~holds_code(values, code)
        largest = abs(values[others]).max(initial=0)
        real[name] = tuple(
            code
            for code in found
            if not is_unmistakable(code, largest)
            if (classifies and HONEST_LABELS[0] <= code < HONEST_LABELS[1])
            or (
                not (code < 0 and code in known)
                and features_explain(frame, roles, conventions, values, code)
            )
        )
        codes[name] = tuple(code for code in found if code not in real[name])
    return codes, real


def cells_with(numbers: Codes, names: Sequence[str], truth: Floats) -> Flags:
    """Mark the cells that hold one of their target's numbers. Shapes: (rows, names) twice."""
    marks = np.zeros(truth.shape, dtype=np.bool_)
    for i, name in enumerate(names):
        for number in numbers.get(name, ()):
            marks[:, i] |= holds_code(truth[:, i], number)
    return marks


def labelled_rows(
    frame: pd.DataFrame, roles: Roles, codes: Codes
) -> tuple[pd.DataFrame, Flags, list[Notice]]:
    """Return the frame with its targets' codes emptied, its usable rows, and what was left out."""
    frame, coded, notices = empty_codes(frame, codes, "Target")
    usable, warnings = usable_rows(frame, roles, counted=coded)
    return frame, usable, notices + warnings


def empty_codes(
    frame: pd.DataFrame, codes: Codes, role: str
) -> tuple[pd.DataFrame, Flags, list[Notice]]:
    """Return the frame with these codes emptied, the rows that held one, and their counts."""
    frame, notices = frame.copy(deep=False), []
    coded = np.zeros(len(frame), dtype=np.bool_)
    for name in filter(codes.get, codes):
        values = read_numbers(frame, [name])[:, 0]
        marks = {code: held for code in codes[name] if (held := holds_code(values, code)).any()}
        if marks:
            either = np.any(list(marks.values()), axis=0)
            whole = frame[name].dtype.kind in "iu"  # Labels must stay whole numbers.
            cells = frame[name].convert_dtypes() if whole else frame[name]
            frame[name], coded = cells.mask(either), coded | either
            notices.append(_notice(role, name, marks, either))
    return frame, coded, notices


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
    encoder: Encoder,
    rows: Tensor,
    truth: Floats,
    real: Flags,
    exposure: Floats | None,
    groups: Integers,
    positions: Integers,
) -> tuple[Floats, list[Notice]]:
    """Return the truth with NaN for each slip that is not `real`, and name their `positions`."""
    timeless = np.array([name not in encoder.dates for name in encoder.columns])[encoder.sources]
    if exposure is not None:  # A high rate over a short exposure is no slip.
        logs = np.log(exposure.clip(min=np.finfo(np.float32).tiny))
        rows = torch.column_stack([rows, torch.from_numpy(logs).float()])
        timeless = np.append(timeless, True)
    wild = find_wild_targets(rows, truth, groups, timeless) & ~real
    return np.where(wild, np.nan, truth), wild_target_notices(names, truth, wild, positions)


def _notice(role: str, name: str, codes: Collection[float], marks: Flags) -> Notice:
    return Notice(
        "missing_code",
        f"{role} {quoted(name)} is {' or '.join(map(number_text, codes))} in {marks.sum():,} of "
        f"{len(marks):,} rows. That stands apart from its other values, so it was taken for a code "
        "that means missing, and those rows were left out for it.",
    )
