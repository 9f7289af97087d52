"""Tries each way of finding replicates, joins what they find, and says why."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from torch import Tensor

from lowfold.arrays import Floats, Integers
from lowfold.errors import Notice, listed
from lowfold.preprocessing.column_names import Meaning
from lowfold.preprocessing.encoder import Encoder
from lowfold.selection.replicates.by_attributes import same_attributes
from lowfold.selection.replicates.by_column import is_key, tied_targets
from lowfold.selection.replicates.by_distance import near_copies
from lowfold.selection.replicates.by_text import same_text
from lowfold.selection.replicates.columns import LevelColumn, level_columns
from lowfold.selection.replicates.pairs import LEAST_SHARE, Table
from lowfold.selection.replicates.views import FINE_VALUES
from lowfold.selection.splits import FEWEST_GROUPS, find_groups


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
    # A text describes its rows even where it repeats, so it is never left out as a label.
    texts = [text.name for text in encoder.texts]
    columns = sorted(
        level_columns(
            frame.drop(columns=texts) if texts else frame, (*encoder.clocks, *encoder.dates)
        ),
        key=lambda column: -column.levels.max(),
    )
    settings = tuple(column for column in columns if column.is_setting)
    sources = np.array(encoder.sources, np.int64)
    names, units = pd.Index(encoder.columns), encoder.scaler.scale[: len(encoder.numbers)]
    table = Table(rows, sources, names, units, truth, classifies, settings)
    keys = [column for column in columns if is_key(table, column, known_groups)]
    groups, ids = known_groups, []
    for key in keys:
        if key.is_label and (joined := _joined(groups, key.levels)) is not None:
            groups = joined
            ids.append(key.name)
    reasons = [f"rows with the same {listed(ids)} share their target"] if ids else []
    inputs = _describing(table, encoder, ids)
    for reason, others in _unnamed(table, inputs, groups, columns, keys, ids):
        if (joined := _gained(groups, others)) is not None:
            groups = joined
            reasons.append(reason)
            break
    for name, words in zip(texts, encoder.text_inputs, strict=True):
        if (joined := _gained(groups, same_text(table, words, groups))) is not None:
            groups = joined
            reasons.append(
                f"rows with the same words in {listed([name])}, or nearly, have like targets"
            )
    if not reasons:
        return None
    labels = [column.name for column in columns if _names_groups(column, groups)]
    unasked = set(encoder.columns).difference(named)
    dropped = tuple(name for name in labels if name in unasked)
    if len(dropped) == len(encoder.columns):
        dropped = ()
    if not dropped and _gained(known_groups, groups) is None:
        return None
    places = np.arange(len(rows)) if positions is None else positions
    return Replicates(groups, dropped, _notice(groups, reasons, dropped, places))


def _describing(table: Table, encoder: Encoder, ids: list[str]) -> Integers:
    """Return the inputs in which near copies are near.

    Times and empty cells differ between scans. Rows of one of many categories are near without
    being copies, and such a column is judged by itself.
    """
    many_levels = [category.name for category in encoder.categories if category.width > FINE_VALUES]
    texts = [text.name for text in encoder.texts]
    inputs = table.inputs_without([*ids, *encoder.dates, *encoder.clocks, *many_levels, *texts])
    n_numbers = len(encoder.numbers)
    return inputs[(inputs < n_numbers) | (table.sources[inputs] >= n_numbers)]


def _unnamed(
    table: Table,
    inputs: Integers,
    known: Integers,
    columns: list[LevelColumn],
    keys: list[LevelColumn],
    ids: list[str],
) -> Iterator[tuple[str, Integers | None]]:
    """Yield the groupings that need no id, each with its reason, the most exact first."""
    if not ids and (subjects := same_attributes(table, columns)):
        yield f"rows with the same {listed(subjects[0])} share their target", subjects[1]
    near = near_copies(table, inputs, known)
    tied = None if ids or _leaves_few_alone(near) else tied_targets(table, inputs, known)
    if not _leaves_few_alone(tied):
        yield "rows with nearly the same features share their target", near
    yield "rows with the same target have like features", tied
    if not ids:
        for key in keys:
            yield f"rows with the same {listed([key.name])} are alike in other columns", key.levels


def _leaves_few_alone(groups: Integers | None) -> bool:
    return groups is not None and bool((np.bincount(groups) == 1).sum() < 0.01 * len(groups))


def _names_groups(column: LevelColumn, groups: Integers) -> bool:
    """Say whether a column's levels keep within groups, so that no held-out row can share one."""
    if not column.is_label or (column.often_empty and column.meaning is not Meaning.SUBJECT):
        return False
    n_levels = column.levels.max() + 1
    n_parts = len(pd.unique((column.levels << 32) + groups))
    n_repeats = len(groups) - n_levels
    return bool(n_parts - n_levels <= 0.05 * min(n_levels, n_repeats))


def _joined(groups: Integers, others: Integers) -> Integers | None:
    """Join two groupings, unless they cross so that too little is left to hold out."""
    joined = find_groups(groups, pd.Series(others), len(groups))
    before, after = np.bincount(groups), np.bincount(joined)
    if len(after) < min(FEWEST_GROUPS, len(before)):
        return None
    # A few subjects each hold much of the table. Only crossing must not add to that.
    largest = max(before.max(), min(np.bincount(others).max(), len(groups) / 2), len(groups) / 4)
    return joined if after.max() <= largest else None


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
