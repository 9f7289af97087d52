"""Looks over a table for what would mislead a fit or flatter its figures, and takes that out."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.errors import InvalidInput
from lowfold.losses.choice import LossName
from lowfold.losses.log_loss import LogLoss
from lowfold.losses.protocol import Loss
from lowfold.losses.squared import SquaredError
from lowfold.preprocessing.code_columns import read_code_columns
from lowfold.preprocessing.conventions import find_conventions
from lowfold.preprocessing.targets import ClassTarget
from lowfold.selection.replicates import find_replicates
from lowfold.selection.splits import FEWEST_GROUPS, find_groups
from lowfold.supervised.blocks import target_blocks
from lowfold.supervised.dataset import EncodedTable, Roles
from lowfold.supervised.decisions import decide
from lowfold.supervised.goal import Goal
from lowfold.supervised.leaks.find import Leak, find_leaks
from lowfold.supervised.preparation import prepare
from lowfold.supervised.target_cells import (
    Codes,
    cells_with,
    find_target_codes,
    require_in_range,
    without_wild,
)

LEAK_ROUNDS = 3
"""One leak can hide another, which shows once the first is gone."""


@dataclass(frozen=True)
class Inspection:
    data: EncodedTable
    """Every row that has a target. A cell of the truth is NaN where it lacks one of several."""
    blocks: list[EncodedTable]
    seen: Tensor
    """Hashes of the rows with their targets, those with a wild one too."""
    target_codes: Codes
    group: str | None
    """The column that says which rows belong together, named or found."""
    has_replicates: bool
    leaks: list[Leak]


def inspect(frame: pd.DataFrame, roles: Roles, loss: Loss | LossName, goal: Goal) -> Inspection:
    """`frame` is indexed by its rows' positions."""
    reading = SquaredError() if isinstance(loss, str) else loss
    classifies = isinstance(reading, LogLoss)
    conventions = find_conventions(frame, roles.features, roles.categorical, digit_dates=True)
    codes, real = find_target_codes(frame, roles, conventions, classifies)
    require_in_range(frame, roles, codes, loss)

    def prepared(features: tuple[str, ...]) -> EncodedTable:
        chosen, copies = replace(roles, features=features), goal.split == "auto"
        return prepare(frame, chosen, reading, FEWEST_GROUPS, conventions, codes, copies)

    data, group = prepared(roles.features), roles.group
    usable = frame if len(data.rows) == len(frame) else frame.iloc[data.positions]
    found = None
    if goal.split == "auto":
        found = find_replicates(
            usable[list(roles.features)],
            data.encoder,
            data.rows,
            data.truth,
            classifies,
            roles.named,
            data.groups,
            positions=data.positions,
        )
    if found:
        if found.columns:
            data = prepared(tuple(name for name in roles.features if name not in found.columns))
        groups = find_groups(data.groups, pd.Series(found.groups), len(data.rows))
        if groups.max() + 1 < FEWEST_GROUPS:
            groups = found.groups
        data = replace(data, groups=groups, warnings=[found.notice, *data.warnings])
        group = group or next(iter(found.columns), None)

    seen = torch.from_numpy(np.unique(data.hashes))
    if isinstance(data.target, ClassTarget):
        labels = data.truth[:, 0].astype(np.int64)
        data = replace(data, decision=decide(data.target, labels, goal.positive, goal.error_costs))
    else:
        truth, notices = without_wild(
            roles.targets,
            data.encoder,
            data.rows,
            data.truth,
            cells_with(real, roles.targets, data.truth),
            data.exposure,
            data.groups,
            data.positions,
        )
        data = replace(data, truth=truth, warnings=[*notices, *data.warnings])
    data = _with_code_columns(data, usable, roles)
    data = data.take(np.flatnonzero(~np.isnan(data.truth).all(1)))
    blocks = target_blocks(data, loss)
    leaks = {leak.column: leak for block in blocks for leak in find_leaks(frame, block)}
    return Inspection(data, blocks, seen, codes, group, found is not None, list(leaks.values()))


def without_leaks(
    frame: pd.DataFrame, roles: Roles, loss: Loss | LossName, goal: Goal, leaks: list[Leak]
) -> tuple[list[Leak], Inspection | None]:
    """Return every leak, and the table as it is without them, if that leaves any column."""
    for rounds_left in reversed(range(LEAK_ROUNDS)):
        leaked = {leak.column for leak in leaks}
        features = tuple(name for name in roles.features if name not in leaked)
        try:
            rest = inspect(frame, replace(roles, features=features), loss, goal)
        except InvalidInput:
            return leaks, None
        if not (rest.leaks and rounds_left):
            break
        leaks = [*leaks, *rest.leaks]
    return leaks, rest


def _with_code_columns(data: EncodedTable, frame: pd.DataFrame, roles: Roles) -> EncodedTable:
    if isinstance(data.target, ClassTarget):
        responses = data.target.outputs(data.truth)
    else:  # Ranks, so that a heavy tail does not hide the codes' effects.
        responses = torch.tensor(pd.DataFrame(data.rates).rank(pct=True).to_numpy(np.float32))
    amounts = [name for name in (roles.time, roles.weight, roles.exposure) if name]
    encoder, notices = read_code_columns(
        data.encoder, frame, data.rows, responses, data.groups, amounts
    )
    if not notices:
        return data
    encoded, told = encoder.encode(frame), [*data.warnings, *notices]
    return replace(data, encoder=encoder, rows=encoded.matrix, ngrams=encoded.ngrams, warnings=told)
