"""Finds a table's identifiers and its persons, and says what becomes of them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lowfold.arrays import Integers
from lowfold.distribution.identifiers.imitation import imitate
from lowfold.distribution.identifiers.keys import (
    hidden_keys,
    is_one_each,
    other_name_parts,
    same_attributes,
)
from lowfold.distribution.identifiers.levels import LevelTable, count_levels
from lowfold.distribution.identifiers.made_up import Identifiers
from lowfold.distribution.identifiers.persons import link_rows
from lowfold.distribution.identifiers.verdicts import judge
from lowfold.errors import Notice, listed
from lowfold.preprocessing.headers import Header, header_of
from lowfold.preprocessing.identifier_kinds import MANY, Kind, kind_of

EDGE_COLUMNS = 40
"""Columns at each end of a wide table in which persons are sought. None sits amid a spectrum."""
REPEATED = 0.05
"""With a smaller share of rows that are not a person's first, no column is seen to be fixed."""


@dataclass(frozen=True)
class Identification:
    identifiers: Identifiers
    ordinary: list[str]
    """The features that identify nobody."""
    persons: Integers
    """A number for each row."""
    fixed: tuple[str, ...]
    """The ordinary features that keep one value on all of a person's rows."""
    notices: list[Notice]


def find_identifiers(
    frame: pd.DataFrame,
    stated: Collection[str] | None = None,
    features: Sequence[str] | None = None,
    categorical: Collection[str] = (),
    group: str | None = None,
) -> Identification:
    """Columns that are not among `features` only help to tell the persons.

    A `stated` list overrules a guess. It takes `categorical` too to overrule a clear identifier.
    """
    features = list(frame.columns if features is None else features)
    frame = frame.reset_index(drop=True)
    verdicts = {str(n): verdict for n, cells in frame.items() if (verdict := judge(str(n), cells))}
    clear = {name for name, verdict in verdicts.items() if verdict.is_clear}
    if group and _names_persons(group, frame[group]):
        clear.add(group)
    categories = set(categorical).difference(clear if stated is None else stated)
    sure = clear.union(stated or ()) - categories
    kinds = {
        name: verdicts[name].kind if name in verdicts else kind_of(name, frame[name])
        for name in frame.columns
        if name in sure or (name in verdicts and name not in categories)
    }
    kinds, persons, keys = _find_persons(frame, kinds, categories, group)
    table = LevelTable(frame)
    fixed = table.fixed_within(persons) if _repeat(persons) else []
    labels = [n for n in fixed if n not in categories and is_one_each(n, table, persons)]
    kinds |= {name: kind_of(name, frame[name]) for name in labels if name not in kinds}
    if stated is not None:
        kinds = {name: kind for name, kind in kinds.items() if name in sure or name in labels}
    kinds = {name: kinds[name] for name in features if name in kinds}
    identifiers, ordinary = imitate(frame, kinds), [name for name in features if name not in kinds]
    released = [name for name in ordinary if name in verdicts]
    notices = list(_column_notices(kinds, released, identifiers, stated))
    notices += [_grouped(persons, keys)] if keys else []
    fixed = [name for name in fixed if name in features and name not in kinds]
    return Identification(identifiers, ordinary, persons, tuple(fixed), notices)


def _find_persons(
    frame: pd.DataFrame, kinds: dict[str, Kind], categories: Collection[str], group: str | None
) -> tuple[dict[str, Kind], Integers, list[str]]:
    """Return the identifiers with any that turn up, the persons, and the columns that tell them."""
    edges = {*frame.columns[:EDGE_COLUMNS], *frame.columns[-EDGE_COLUMNS:], *kinds}
    table = LevelTable(frame[[name for name in frame.columns if name in edges]])
    parts = [name for name in other_name_parts(table, kinds) if name not in categories]
    kinds = kinds | dict.fromkeys(parts, Kind.NAME_PART)
    linked = link_rows(table, kinds)
    if linked is None or not _repeat(linked[0]) or not _fixed(table, linked[0], kinds):
        unjudged = [n for n in table.frame.columns if n not in kinds and n not in categories]
        hidden = {name: kind_of(name, frame[name]) for name in hidden_keys(table, unjudged)}
        kinds |= _finest(table, hidden)
        linked = link_rows(table, kinds) if hidden else linked
    if linked is None and group is None:
        linked = same_attributes(LevelTable(table.frame.drop(columns=list(kinds))))
    return kinds, *(linked or (np.arange(len(frame)), []))


def _names_persons(group: str, cells: pd.Series) -> bool:
    """A `group` may also hold a few sites, or shops, which are there to be generated."""
    header = header_of(group)
    is_coded = cells.dtype.kind not in "Mb" and header is not Header.ORDINARY
    return header is Header.PERSON or (is_coded and cells.nunique() >= MANY)


def _repeat(persons: Integers) -> bool:
    return count_levels(persons) <= (1 - REPEATED) * len(persons)


def _fixed(table: LevelTable, persons: Integers, kinds: Collection[str]) -> bool:
    return any(name not in kinds for name in table.fixed_within(persons))


def _finest(table: LevelTable, keys: dict[str, Kind]) -> dict[str, Kind]:
    """Drop a key that follows from one with more values: it is the persons' town or employer."""
    coarser = {
        other
        for name in keys
        for other in table.fixed_within(table.levels(name))
        if table.counts[other] < 0.9 * table.counts[name]
    }
    return {name: kind for name, kind in keys.items() if name not in coarser}


def _column_notices(
    replaced: Collection[str],
    released: list[str],
    made_up: Identifiers,
    stated: Collection[str] | None,
) -> Iterator[Notice]:
    if made_up.names:
        message = f"Generated rows have made-up values for the identifiers {listed(made_up.names)}."
        if stated is None:
            message += " If one identifies nothing, give `identifiers` without it."
        elif omitted := [name for name in made_up.names if name not in stated]:
            message += (
                f" `identifiers` omits {listed(omitted)}, but real values there would point to "
                "somebody. To generate such a column all the same, name it in `categorical` too."
            )
        yield Notice("made_up_identifiers", message)
    if left_out := [name for name in replaced if name not in made_up.names]:
        message = "identifiers or one-off text, with no common shape for made-up values to take."
        yield Notice("id_columns", f"Left out {listed(left_out)}: {message}")
    if released:
        yield Notice(
            "possible_identifiers",
            f"As the spec asks, no values are made up for {listed(released)}, which may identify "
            "somebody. Real ones can come back, unless you name the column in `identifiers`.",
        )


def _grouped(persons: Integers, keys: list[str]) -> Notice:
    sizes = np.bincount(persons)
    return Notice(
        "grouped",
        f"Rows with the same {listed(keys)} are taken for one person's: {len(sizes):,} persons "
        f"have up to {sizes.max():,} rows each. Each is held out whole, so the figures are for new "
        "persons, and a category that only one of them has is never generated.",
    )
