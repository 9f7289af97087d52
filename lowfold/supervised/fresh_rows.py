"""Which of the rows sent to `evaluate` may judge a model."""

import numpy as np

from lowfold.arrays import Flags, Integers
from lowfold.errors import InvalidInput, Notice


def fresh_rows(
    n_given: int, hashes: Integers, seen: Flags, repeats_by_chance: bool = False
) -> tuple[Flags, Integers, list[Notice]]:
    """Mark them among the rows that have a target, and return their groups and any warnings."""
    fresh, groups, warnings = ~seen, hashes, []
    if len(hashes) < n_given:
        message = f"Left out {n_given - len(hashes)} of {n_given} rows, which have no target."
        warnings.append(Notice("missing_targets", message))
    if repeats_by_chance:
        fresh, groups = np.ones_like(seen), np.arange(len(seen))
        message = (
            "These columns have so few values that fresh rows equal training rows by chance, "
            "so no row was left out. Send only rows that the model was not trained on."
        )
        warnings.append(Notice("training_rows_kept", message))
    if not fresh.any():
        raise InvalidInput(
            "no_fresh_rows",
            f"Of {n_given} rows, the model was trained on {seen.sum()} and the rest have no "
            "target, so none is left to judge it by. Send labelled rows that it has not seen.",
        )
    return fresh, groups[fresh], warnings
