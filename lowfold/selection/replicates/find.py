"""Tries each way of finding replicates, joins what they find, and says why."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from torch import Tensor

from lowfold.arrays import Floats, Integers
from lowfold.errors import Notice, listed
from lowfold.preprocessing.encoder import Encoder
from lowfold.selection.replicates.by_column import find_keys, tied_targets
from lowfold.selection.replicates.by_distance import near_copies
from lowfold.selection.replicates.names import Meaning, meaning_of
from lowfold.selection.replicates.pairs import FEWEST_GROUPS, LEAST_SHARE, Table
from lowfold.selection.replicates.views import FINE_VALUES
from lowfold.selection.splits import find_groups


@dataclass(frozen=True)
class Replicates:
    groups: Integers
    """A number for each row. The known groups are joined in."""
    columns: tuple[str, ...]
    """Columns that only name the group, and must stop being features."""
    notice: Notice


def find_replicates(
    frame: pd.DataFrame,
    encoder: Encoder,
    rows: Tensor,
    truth: Floats,
    classifies: bool,
    named: Collection[str],
    known_groups: Integers,
    positions: Integers | None = None,
) -> Replicates | None:
    """Find small sets of rows that share their target, and that `known_groups` would part.

    `frame` holds the feature columns, those that the encoder left out too, and `rows` is its
    encoding. `positions` says where each row is in the user's table.
    """
    random = np.random.default_rng(0)
    settings = [
        pd.factorize(frame[name])[0]
        for name, dtype in frame.dtypes.items()
        if dtype.kind == "M" or meaning_of(str(name)) is Meaning.SETTING
    ]
    sources, columns = np.array(encoder.sources, np.int64), pd.Index(encoder.columns)
    table = Table(rows, sources, columns, truth, classifies, tuple(settings))
    keys = find_keys(frame, table, random)
    groups, ids, reasons = known_groups, [], []
    for key in keys:
        if key.is_id and (joined := _joined(groups, key.groups)) is not None:
            groups = joined
            ids.append(key.name)
    if ids:
        reasons.append(f"rows with the same {listed(ids)} share their target")
    # Rows of one date or one of many categories are near, and their columns were judged above.
    many_levels = [category.name for category in encoder.categories if category.width > FINE_VALUES]
    inputs = table.inputs_without([*ids, *encoder.dates, *many_levels])
    near = near_copies(table, inputs, groups)
    if (joined := _gained(groups, near)) is not None:
        groups = joined
        reasons.append("rows with nearly the same features share their target")
    if not reasons and (joined := _gained(groups, tied_targets(table, inputs, random))) is not None:
        groups = joined
        reasons.append("rows with the same target have like features")
    for key in keys if not reasons else ():
        if (joined := _gained(groups, key.groups)) is not None:
            groups = joined
            reasons.append(f"rows with the same {listed([key.name])} are alike in other columns")
            break
    dropped = tuple(name for name in ids if name not in named and name in encoder.columns)
    if len(dropped) == len(encoder.columns):
        return None
    if not dropped and _gained(known_groups, groups) is None:
        return None
    places = np.arange(len(rows)) if positions is None else positions
    return Replicates(groups, dropped, _notice(groups, reasons, dropped, places))


def _joined(groups: Integers, others: Integers) -> Integers | None:
    """Join two groupings, unless they cross so that too little is left to hold out."""
    joined = find_groups(groups, pd.Series(others), len(groups))
    before, after = np.bincount(groups), np.bincount(joined)
    if len(after) < min(FEWEST_GROUPS, len(before)):
        return None
    return joined if after.max() <= max(before.max(), len(groups) / 4) else None


def _gained(groups: Integers, others: Integers | None) -> Integers | None:
    """Join two groupings, if the second adds enough to be worth a warning."""
    if others is None or (joined := _joined(groups, others)) is None:
        return None
    grown = np.bincount(joined)[joined] > np.bincount(groups)[groups]
    return joined if grown.mean() >= LEAST_SHARE else None


def _notice(
    groups: Integers, reasons: list[str], dropped: tuple[str, ...], positions: Integers
) -> Notice:
    counts = np.bincount(groups)
    sizes = counts[counts > 1]
    span = f"{sizes.min():,}" + (f" to {sizes.max():,}" if sizes.max() > sizes.min() else "")
    typical = np.flatnonzero(counts == np.sort(sizes)[len(sizes) // 2])[0]
    first, second = positions[groups == typical][:2] + 1
    message = (
        f"{sizes.sum():,} of {len(groups):,} rows look like repeats of one sample or subject: "
        f"{', and '.join(reasons)}. They form {len(sizes):,} groups of {span} rows; rows {first} "
        f"and {second} are in one. Each group stays on one side of every split, so the metrics "
        "are those for new groups. "
    )
    if dropped:
        message += f"Left out {listed(dropped)}, which a new group would not share. "
    return Notice("grouped", message + "To split row by row, set `split: random`.")
