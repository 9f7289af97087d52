"""Keeps out of a generator the levels and columns that would describe one person."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from lowfold.arrays import Integers
from lowfold.distribution.identifiers.find import Identification
from lowfold.distribution.identifiers.levels import count_levels, holders
from lowfold.errors import InvalidInput, Notice, listed
from lowfold.preprocessing.categories import MOST_FLAGS, Category
from lowfold.preprocessing.encoder import Encoder

FEWEST_PERSONS = 10
"""With fewer, whatever is generated of their fixed attributes is recognisably theirs."""


def safe_columns(
    frame: pd.DataFrame, found: Identification, named: Collection[str]
) -> tuple[list[str], list[Notice]]:
    """Return the columns that can be generated. A `named` one need only have a shared value."""
    n_persons, reasons = count_levels(found.persons), {}
    for name in found.ordinary:
        if n_persons < FEWEST_PERSONS and name in found.fixed:
            reasons[name] = f"they describe the table's {n_persons} persons, too few to hide among"
        elif frame[name].dtype.kind not in "fiubM" and frame[name].count():
            sharing = holders(pd.factorize(frame[name])[0], found.persons)
            is_own = (sharing == 1).sum() > max(0.5 * sharing.sum(), 8)
            if sharing.max() < 2:
                reasons[name] = "no value repeats" + " between persons" * (n_persons < len(frame))
            elif is_own and name not in named:
                reasons[name] = "text that rarely repeats. To use one, name it in `features`"
    notices = [
        Notice("id_columns", f"Left out {listed(n for n in reasons if reasons[n] == why)}: {why}.")
        for why in dict.fromkeys(reasons.values())
    ]
    kept = [name for name in found.ordinary if name not in reasons]
    if not any(frame[name].count() for name in kept):
        why = " ".join(notice.message for notice in [*found.notices, *notices])
        raise InvalidInput("no_features", f"No column is left to learn from. {why}")
    return kept, notices


def with_shared_levels(encoder: Encoder, cells: pd.DataFrame, persons: Integers) -> Encoder:
    """Forget the levels that only one person has, which would point to them."""

    def shared(category: Category) -> Category:
        sharing = holders(category.known.find(cells[category.name]), persons)
        levels = tuple(category.levels[i] for i in np.flatnonzero(sharing > 1))
        return replace(category, levels=levels, n_common=min(len(levels), MOST_FLAGS))

    return replace(encoder, categories=tuple(map(shared, encoder.categories)))
