"""Identifiers and persons that show only in how columns go together."""

from collections.abc import Collection, Iterator, Mapping
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from lowfold.arrays import Integers
from lowfold.distribution.identifiers.levels import (
    LevelTable,
    combined,
    count_levels,
    holders,
)
from lowfold.distribution.identifiers.quantities import as_numbers, is_flat
from lowfold.distribution.identifiers.verdicts import is_ordinary
from lowfold.preprocessing.headers import Header, header_of
from lowfold.preprocessing.identifier_kinds import (
    FEW,
    MANY,
    Kind,
    as_text,
    share_like,
    some_values,
)

MOST_VISITS = 100
"""A value that usually has more rows is a place or a period."""
MOST_TRIED = 32
"""Columns tried as keys. Each costs a pass over the others."""
LABEL_DIGITS = 6
FEWEST_ATTRIBUTES = 3
"""Two may be a place's coordinates."""

_WORD = r"(?![a-z])[^\d\s]+"
_LIKE_A_PERSON = r"\D+\d{4,}\D*|\d{7,}|[^\W\d]\S+(?: [^\W\d]\S*){1,2}|[^\W\d]+[._][^\W\d]+\d*"


def hidden_keys(table: LevelTable, names: Collection[str]) -> Iterator[str]:
    """Yield the columns that label rows which share attributes, as a patient's number does.

    A town gives a region and so a country. A person's attributes do not follow from each other.
    """
    for name, levels in _repeating(table, names):
        cells = table.frame[name]
        if is_ordinary(name, cells):
            continue
        fixed = _attributes(table, name, levels)
        # A shorter number may be a postcode, but that has no date of birth.
        has_date = any(table.frame[other].dtype.kind == "M" for other in fixed)
        if not _is_label(cells, 4 if has_date else LABEL_DIGITS):
            continue
        is_personal = share_like(_LIKE_A_PERSON, some_values(as_text(cells))) > 0.9
        if fixed and (is_personal or (_are_alike(levels) and _any_unrelated(table, fixed))):
            yield name


def other_name_parts(table: LevelTable, kinds: Mapping[str, Kind]) -> list[str]:
    """Return given and family names that stand side by side, though they are not common ones."""
    words = {
        name
        for name in table.frame.columns
        if name not in kinds and _are_words(name, table.frame[name])
    }
    parts = [name for name, kind in kinds.items() if kind is Kind.NAME_PART]
    pairs = list(pairwise(table.frame.columns))
    if len(parts) == 1:
        after = [b for a, b in pairs if a in parts and b in words]
        return after or [a for a, b in pairs if b in parts and a in words]
    for pair in [list(pair) for pair in pairs if words.issuperset(pair) and not parts][:8]:
        alone = {other for name in pair for other in table.fixed_within(table.levels(name))}
        together = [
            name for name in table.fixed_within(combined(table.frame[pair])) if name not in alone
        ]
        if len(together) > 1 and count_levels(combined(table.frame[pair])) >= MANY:
            return pair
    return []


def _are_words(name: str, cells: pd.Series) -> bool:
    if cells.dtype.kind in "fiubM" or header_of(name) is not Header.UNKNOWN:
        return False
    values = some_values(as_text(cells))
    return len(values) >= FEW and share_like(_WORD, values) > 0.8


def is_one_each(name: str, table: LevelTable, persons: Integers) -> bool:
    """Say whether a column only labels the persons who have several rows."""
    cells, levels = table.frame[name], table.levels(name)
    if is_ordinary(name, cells) or (count := count_levels(levels)) < FEW:
        return False
    own = (holders(levels, persons) == 1).sum() / count
    if cells.dtype.kind in "fiu":
        return own > 0.97 and _is_label(cells, LABEL_DIGITS - 1)
    return bool(own > 0.8 and count > count_levels(persons[levels >= 0]) / 2)


def same_attributes(table: LevelTable) -> tuple[Integers, list[str]] | None:
    """Return persons that no column names, and the attributes that only ever change together."""
    for name, levels in _repeating(table, table.frame.columns):
        # Two persons may have one height. The column that most often agrees tells them apart.
        if (partner := table.likeliest_attribute(levels, name)) is None:
            continue
        fixed = table.fixed_within(combined(table.frame[[name, partner]]))
        if not FEWEST_ATTRIBUTES <= len(fixed) < table.frame.shape[1]:
            continue
        persons = combined(table.frame[fixed])
        count = count_levels(persons)
        varied = {n: table.frame[n].nunique() for n in fixed}
        labels = [n for n in fixed if table.frame[n].dtype.kind not in "fiuM"]
        fine = [n for n in fixed if varied[n] >= min(count / 2, MANY) and n not in labels]
        is_named = any(
            varied[n] == count and (n in labels or _are_days(table.frame[n])) for n in fixed
        )
        have_several = (np.bincount(persons)[persons] > 1).mean() > 0.75 and _are_alike(persons)
        if have_several and not is_named and _are_scattered(table.frame[fine]):
            return persons, fixed
    return None


def _repeating(table: LevelTable, names: Collection[str]) -> Iterator[tuple[str, Integers]]:
    """Yield columns with many values, each on a few rows, those with most values first."""
    counts = table.counts[list(names)].sort_values(ascending=False, kind="stable")
    n_rows = len(table.frame)
    suitable = counts[(counts >= max(MANY, n_rows / MOST_VISITS)) & (counts <= n_rows / 1.3)]
    return ((name, table.levels(name)) for name in suitable.index[:MOST_TRIED])


def _are_days(cells: pd.Series) -> bool:
    """Say whether dates fill a calendar, as those of the weather do and birthdays do not."""
    return cells.dtype.kind == "M" and (cells.max() - cells.min()).days < 2 * cells.nunique()


def _are_alike(levels: Integers) -> bool:
    """Say whether no level has far more rows than the others, as a large town or a zero does."""
    sizes = np.bincount(levels[levels >= 0])
    return bool(sizes.max() <= 3 * sizes.mean() + 10 or sizes.max() < len(levels) / MOST_VISITS)


def _is_label(cells: pd.Series, digits: int = LABEL_DIGITS) -> bool:
    """Whole numbers are labels if they count up from the start, or are long and evenly spread."""
    if cells.dtype.kind not in "fiu":
        return True
    numbers = as_numbers(cells)
    if np.ptp(numbers) < 1.2 * len(numbers):
        return bool(numbers[0] % 100 <= 2 or numbers[0] > 1000)
    is_long = np.median(numbers) >= 10 ** (digits - 1) and (numbers % 10 == 0).mean() < 0.5
    return bool(is_long and is_flat(numbers))


def _attributes(table: LevelTable, name: str, levels: Integers) -> list[str]:
    """Return the columns that it fixes, but for those that follow from its size."""
    fixed = [other for other in table.fixed_within(levels) if other != name]
    if table.frame[name].dtype.kind not in "fiu":
        return fixed
    order = table.frame[name].dropna().drop_duplicates().sort_values().index
    return [other for other in fixed if _is_rough(table.frame[other].loc[order])]


def _is_rough(cells: pd.Series) -> bool:
    """Say whether neighbours differ about as much as any two cells do."""
    codes = pd.factorize(cells, sort=True)[0]
    strangers = np.abs(codes - np.random.default_rng(0).permutation(codes)).mean()
    return bool(np.abs(np.diff(codes)).mean() > 0.6 * strangers)


def _any_unrelated(table: LevelTable, names: list[str]) -> bool:
    """Say whether two of these columns vary within each other."""
    counts = table.counts
    return any(
        count_levels(combined(table.frame[[a, b]])) > 1.3 * max(counts[a], counts[b])
        or min(counts[a], counts[b]) <= 3 < MANY <= max(counts[a], counts[b])
        for a, b in combinations(names[:8], 2)
    )


def _are_scattered(attributes: pd.DataFrame) -> bool:
    """Say whether one of these columns jumps about as another rises, as no function of it would."""
    persons = attributes.iloc[:, :8].drop_duplicates()
    return any(
        _is_rough(persons.sort_values(a)[b]) and _is_rough(persons.sort_values(b)[a])
        for a, b in combinations(persons.columns, 2)
    )
