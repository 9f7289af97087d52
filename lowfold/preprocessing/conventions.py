"""What a table's cells mean beyond their types: codes for missing, and times of several kinds."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from lowfold.errors import Notice, quoted
from lowfold.preprocessing.cells import number_cells, offset_hours
from lowfold.preprocessing.clocks import GLANCED_CELLS, clock_digits
from lowfold.preprocessing.digit_dates import FIRST_YEAR, date_digits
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
    digits: Mapping[str, int] = field(default_factory=dict)
    """The clocks written as 0930 and the number columns of dates, with their numbers of digits."""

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
            "it was taken for a code that means missing. It is always read as an empty cell."
        )
        return [Notice("missing_code", message)]


def find_conventions(
    frame: pd.DataFrame,
    features: Sequence[str],
    categorical: Collection[str] = (),
    *,
    digit_dates: bool = False,
) -> Conventions:
    """Look at these columns of the frame, but for those declared `categorical`. It reads no labels.

    With `digit_dates`, a column of numbers such as 20200131 may turn out to hold dates.
    """
    kinds = dict(zip(frame.columns.tolist(), (dtype.kind for dtype in frame.dtypes), strict=True))
    categorical = set(categorical)
    numbers = [name for name in features if kinds[name] in "fiu"]
    texts = [name for name in features if kinds[name] not in "fiubM" and name not in categorical]
    missing = find_table_codes(frame, numbers)
    clocks = {name: n for name in texts if (n := clock_digits(frame[name])) is not None}
    dates = dict(_date_digits(frame, numbers, missing)) if digit_dates else {}
    return Conventions(
        missing,
        tuple(clocks),
        tuple(name for name in features if kinds[name] == "M" and _offsets_differ(frame, name)),
        {name: n for name, n in (clocks | dates).items() if n},
    )


def _date_digits(
    frame: pd.DataFrame, names: Sequence[str], missing: Mapping[str, Collection[float]]
) -> Iterator[tuple[str, int]]:
    glanced = number_cells(frame.iloc[:: len(frame) // GLANCED_CELLS + 1], names, ())
    may_be_date = (glanced > 100 * FIRST_YEAR) & (glanced == glanced.round())
    for position in np.flatnonzero(may_be_date.any(0)).tolist():
        name = names[position]
        yield name, date_digits(number_cells(frame, [name], ())[:, 0], missing.get(name, ()))


def _offsets_differ(frame: pd.DataFrame, name: str) -> bool:
    return len(np.unique(offset_hours(frame, name)[frame[name].notna()])) > 1


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
