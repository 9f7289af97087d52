"""Which rows are one person's, by the identifiers that they share."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from lowfold.arrays import Integers
from lowfold.distribution.identifiers.levels import LevelTable, combined, count_levels, holders
from lowfold.preprocessing.headers import Header, header_of
from lowfold.preprocessing.identifier_kinds import MANY, Kind
from lowfold.selection.splits import FEWEST_GROUPS, find_groups

HOUSEHOLD = 4
"""A value that more persons share, such as a switchboard or their doctor, links none of them."""
LONGEST_CHAIN = 20
"""A column that would join more persons than this into one links none either."""
CROWDED = 3
"""A value on so many times the usual rows may be a placeholder, and is looked into."""

_PLACEHOLDER = re.compile(
    r"(?i)\W*(?:unknown|none|null|n/?a|missing|anonymous|guest|redacted|withheld|tbd|x+|no.?reply"
    r"|no.?e?mail|not \w+)?\W*(?:@.*)?|-\d|\W*(\d)(?:\W*\1){5,}(?:\.0)?"
)
_PERSONAL_KINDS = (Kind.EMAIL, Kind.PHONE, Kind.SSN, Kind.NAME)


class Key(NamedTuple):
    names: tuple[str, ...]
    levels: Integers
    """Negative where the cell is empty or a placeholder."""
    rank: tuple[bool, bool, bool, int]
    """Greater for a key that is likelier to stand for the table's persons."""


def link_rows(table: LevelTable, kinds: Mapping[str, Kind]) -> tuple[Integers, list[str]] | None:
    """Return each row's person and the columns that say so, if any person has several rows."""
    parts = tuple(name for name, kind in kinds.items() if kind is Kind.NAME_PART)
    wholes = [(name,) for name, kind in kinds.items() if kind not in (Kind.NAME_PART, Kind.TEXT)]
    candidates = [*wholes, parts] if parts else wholes
    keys = [key for names in candidates if (key := _key(table, names, kinds))]
    if not keys:
        return None
    first, *others = sorted(keys, key=lambda key: key.rank, reverse=True)
    persons, is_known = _joined(np.arange(len(first.levels)), first.levels), first.levels >= 0
    names = list(first.names) if persons.max() + 1 < len(persons) else []
    for key in others:
        sharing = holders(key.levels, np.where(is_known, persons, -1))
        if np.median(sharing) > HOUSEHOLD / 2:
            continue
        joined = _joined(persons, np.where(sharing[key.levels] > HOUSEHOLD, -1, key.levels))
        if holders(joined, np.where(is_known, persons, -1)).max() <= LONGEST_CHAIN:
            names += key.names if joined.max() < persons.max() else ()
            persons, is_known = joined, is_known | (key.levels >= 0)
    return (persons, names) if names else None


def _joined(persons: Integers, levels: Integers) -> Integers:
    return find_groups(persons, pd.Series(levels).where(levels >= 0), len(persons))


def _key(table: LevelTable, names: tuple[str, ...], kinds: Mapping[str, Kind]) -> Key | None:
    cells, header = table.frame[list(names)], header_of(names[0])
    levels = np.where(cells.isna().any(axis=1), -1, combined(cells))
    is_personal = header in (Header.PERSON, Header.PERSONAL) or kinds[names[0]] in _PERSONAL_KINDS
    if (count := count_levels(levels)) == (levels >= 0).sum() and not is_personal:
        return None
    fixed = [name for name in table.fixed_within(levels) if name not in names]
    describes = any(name not in kinds for name in fixed)
    if count < FEWEST_GROUPS and not describes:
        return None
    # A first name alone is a person only in so small a table that it tells the rest.
    if len(names) == 1 and kinds[names[0]] is Kind.NAME_PART and not describes:
        return None
    levels = _without_placeholders(table, cells[names[0]], levels, fixed)
    if header is Header.STAFF or not (count := count_levels(levels)):
        return None
    is_alone = count > 0.9 * (levels >= 0).sum()
    covers = (levels >= 0).mean() > 0.5 and header is not Header.EVENT
    is_personal = is_personal or len(names) > 1
    evidence = describes or (is_personal and is_alone)
    return Key(names, levels, (covers, evidence, is_personal and count >= MANY, count))


def _without_placeholders(
    table: LevelTable, cells: pd.Series, levels: Integers, fixed: list[str]
) -> Integers:
    """A busy customer has as many rows as "unknown" does, but the same attributes on them all."""
    values, firsts, sizes = np.unique(levels, return_index=True, return_counts=True)
    usual = np.median(sizes[values >= 0])
    texts = cells.iloc[firsts[sizes > 1]].astype(str).tolist()
    dropped = values[sizes > 1][[bool(_PLACEHOLDER.fullmatch(str(t)[:80])) for t in texts]].tolist()
    crowded = sizes > CROWDED * usual + HOUSEHOLD
    if fixed:
        attributes = combined(table.frame[fixed])
        rows = pd.DataFrame({"level": levels, "attributes": attributes}).value_counts()
        n_different = rows.groupby("level").size().reindex(values).to_numpy()
        # Somebody who moves house has two sets of attributes, and few have more.
        dropped += values[crowded & (n_different > HOUSEHOLD)].tolist()
    else:
        dropped += values[sizes > max(CROWDED**2 * usual, len(levels) / 20)].tolist()
    return np.where(np.isin(levels, dropped), -1, levels)
