"""Which of the rows sent to `evaluate` may judge a model."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers
from lowfold.batches import Placement
from lowfold.errors import InvalidInput, Notice
from lowfold.preprocessing.encoder import hash_rows


@dataclass(frozen=True)
class FreshRows:
    marks: Flags
    """Among the rows that have a target."""
    groups: Integers
    """Of the marked rows: copies of one row count once towards an interval."""
    n_seen_in_training: int
    warnings: list[Notice]


def find_fresh_rows(
    n_given: int, rows: Placement, truth: Floats, seen: Tensor, repeats_by_chance: bool = False
) -> FreshRows:
    """`seen` holds the hashes of the training rows with their targets."""
    hashes = hash_rows(truth, rows.hashes)
    trained_on = np.isin(hashes, seen.numpy())
    fresh, groups, warnings = ~trained_on, hashes, [*rows.warnings]
    if repeats_by_chance:
        fresh, groups = np.ones_like(fresh), np.arange(len(fresh))
        message = (
            "These columns have so few values that fresh rows equal training rows by chance, "
            "so no row was left out. Send only rows that the model was not trained on."
        )
        warnings.append(Notice("training_rows_kept", message))
    elif not len(seen):
        message = (
            "A model's file cannot tell which rows it was trained on, so no row was left out. "
            "Send only rows that the model was not trained on."
        )
        warnings.append(Notice("training_rows_kept", message))
    if not fresh.any():
        raise InvalidInput(
            "no_fresh_rows",
            f"Of {n_given} rows, the model was trained on {trained_on.sum()} and no other can be "
            "used, so none is left to judge it by. Send labelled rows that it has not seen.",
        )
    return FreshRows(fresh, groups[fresh], int(trained_on.sum()), warnings)
