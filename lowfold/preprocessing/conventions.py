"""What a table's cells mean beyond their types: codes for missing, times of day and local times."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from lowfold.errors import Notice, quoted
from lowfold.preprocessing.cells import offset_hours
from lowfold.preprocessing.clocks import is_clock
from lowfold.preprocessing.missing_codes import find_table_codes
from lowfold.spelling import number_text

MOST_NAMED = 5


@dataclass(frozen=True)
class Conventions:
    """With none, every cell is read as its type says."""

    missing: Mapping[str, Mapping[float, int]] = field(default_factory=dict)
    """For each column that has codes for a missing value, how many cells hold each."""
    clocks: tuple[str, ...] = ()
    """Text columns of times of day."""
    local: tuple[str, ...] = ()
    """Date columns whose offsets from UTC differ from row to row."""

    @property
    def missing_codes(self) -> tuple[float, ...]:
        return tuple(sorted({code for codes in self.missing.values() for code in codes}))

    def notices(self) -> list[Notice]:
        if not self.missing:
            return []
        ranked = sorted(self.missing.items(), key=lambda entry: -sum(entry[1].values()))
        named = [
            f"{quoted(name)} has "
            + " and ".join(f"{number_text(code)} in {_rows(n)}" for code, n in counts.items())
            for name, counts in ranked[:MOST_NAMED]
        ]
        if others := ranked[MOST_NAMED:]:
            n_cells = sum(sum(counts.values()) for _, counts in others)
            named.append(f"other columns ({len(others):,}) have such cells ({n_cells:,}) too")
        message = (
            f"Column {'; '.join(named)}. Such a number stands apart from the column's values, so "
            "it was taken for a code that means missing. It is read as an empty cell, also when "
            "predicting, and the model still learns from which cells are empty."
        )
        return [Notice("missing_code", message)]


def find_conventions(frame: pd.DataFrame, features: Sequence[str]) -> Conventions:
    """Look at these columns of the frame. It reads no labels."""
    kinds = dict(zip(frame.columns.tolist(), (dtype.kind for dtype in frame.dtypes), strict=True))
    return Conventions(
        find_table_codes(frame, [name for name in features if kinds[name] in "fiu"]),
        tuple(name for name in features if kinds[name] not in "fiubM" and is_clock(frame[name])),
        tuple(name for name in features if kinds[name] == "M" and _offsets_differ(frame, name)),
    )


def _offsets_differ(frame: pd.DataFrame, name: str) -> bool:
    return len(np.unique(offset_hours(frame, name)[frame[name].notna()])) > 1


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
