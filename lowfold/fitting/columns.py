"""Which of a table's columns a fit reads, in what role and as what type."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Protocol

import pandas as pd

from lowfold.card import ColumnType, ModelColumn
from lowfold.errors import InvalidInput, unknown_column
from lowfold.frames.lengths import list_positions
from lowfold.preprocessing.encoder import Encoder
from lowfold.preprocessing.signal_finding import require_short_signals
from lowfold.selection.splits import FEWEST_GROUPS
from lowfold.supervised.preparation import require_rows

NUMBERS: tuple[ColumnType, ...] = ("number", "integer", "boolean")

Reader = Callable[[Mapping[str, ColumnType]], pd.DataFrame]


class ColumnSummary(Protocol):
    """What is known of a column without its cells."""

    @property
    def name(self) -> str: ...

    @property
    def type(self) -> ColumnType: ...

    @property
    def n_missing(self) -> int: ...

    @property
    def n_distinct(self) -> int: ...

    @property
    def block(self) -> str | None:
        """The column of number lists that this is one position of, if it is."""

    @property
    def row_numbers(self) -> bool:
        """Whether this is an unnamed column of row numbers."""


class ColumnChoice(Protocol):
    """What a user may say about the columns, whatever the task."""

    @property
    def features(self) -> Sequence[str] | None: ...

    @property
    def exclude(self) -> Sequence[str]: ...

    @property
    def categorical(self) -> Sequence[str]: ...

    @property
    def group(self) -> str | None: ...


class Columns:
    """Looks up the columns that a user names, and gives each at most one role."""

    def __init__(self, columns: Sequence[ColumnSummary], choice: ColumnChoice) -> None:
        self._columns = {column.name: column for column in columns}
        self._blocks: dict[str, dict[str, ColumnSummary]] = {}
        for column in columns:
            if column.block is not None:
                self._blocks.setdefault(column.block, {})[column.name] = column
        self._choice = choice
        self._roles: dict[str, str] = {}
        self._categorical = {c.name for c in self.expand("categorical", choice.categorical)}
        if choice.group is not None:
            self.claim("group", choice.group)

    def expand(self, field: str, names: Sequence[str]) -> list[ColumnSummary]:
        """Return the columns with these names, a list column's name giving all its positions."""
        expanded: dict[str, ColumnSummary] = {}
        for name in names:
            if name in self._columns:
                expanded[name] = self._columns[name]
            elif name in self._blocks:
                expanded |= self._blocks[name]
            else:
                raise unknown_column(field, name, self._columns)
        return list(expanded.values())

    def claim(
        self, field: str, name: str, types: Collection[ColumnType] | None = None
    ) -> ColumnSummary:
        """Give a column the role `field`, checking that its type suits."""
        if name not in self._columns:
            raise unknown_column(field, name, self._columns)
        column = self._columns[name]
        if self._roles.setdefault(name, field) != field:
            raise InvalidInput(
                "column_role_conflict",
                f'Column "{name}" is both `{self._roles[name]}` and `{field}`. Give it one role.',
            )
        if types is not None and self.type_of(column) not in types:
            raise InvalidInput(
                "wrong_column_type",
                f'`{field}` needs a column of type {" or ".join(types)}, but "{name}" is of '
                f"type {self.type_of(column)}.",
            )
        return column

    def require_groups(self) -> None:
        """Refuse a `group` column with too few groups to hold any out."""
        group = self._columns.get(self._choice.group or "")
        if group and group.n_distinct + group.n_missing < FEWEST_GROUPS:
            raise InvalidInput(
                "too_few_groups",
                f'Column "{group.name}" has {group.n_distinct} groups. Holding whole groups out '
                f"needs at least {FEWEST_GROUPS}.",
            )

    def type_of(self, column: ColumnSummary) -> ColumnType:
        return "category" if column.name in self._categorical else column.type

    def features(
        self, may_double: Collection[str] = (), doubles: Collection[str] = ()
    ) -> list[ColumnSummary]:
        """Return the features, once every other role is claimed.

        The roles in `may_double` can be features as well, when `features` names their column.
        Those also in `doubles` are features by default.
        """
        if self._choice.features is None:
            left_out = {c.name for c in self.expand("exclude", self._choice.exclude)}
            left_out.update(name for name, role in self._roles.items() if role not in doubles)
            chosen = [
                c for c in self._columns.values() if c.name not in left_out and not c.row_numbers
            ]
        else:
            chosen = self.expand("features", self._choice.features)
        for column in chosen:
            if (role := self._roles.get(column.name)) and role not in may_double:
                raise InvalidInput(
                    "column_role_conflict",
                    f'Column "{column.name}" is the `{role}`. Take it out of `features`.',
                )
        if not any(column.n_distinct + bool(column.n_missing) > 1 for column in chosen):
            raise InvalidInput(
                "no_features",
                "No column is left to learn from: each has another role, is excluded or never "
                "varies. Add columns, or check `features` and `exclude`.",
            )
        return chosen

    def named(self) -> tuple[str, ...]:
        """Return the features that the user asks for by name."""
        asked = self.expand("features", self._choice.features or [])
        return (*(column.name for column in asked), *self._categorical)

    def categorical(self) -> tuple[str, ...]:
        return tuple(sorted(self._categorical))

    def to_read(self, features: Sequence[ColumnSummary]) -> dict[str, ColumnType]:
        """Return the type of each feature and of each column with a role."""
        wanted = [*features, *(self._columns[name] for name in self._roles)]
        return {column.name: self.type_of(column) for column in wanted}


def card_columns(names: Iterable[str], types: Mapping[str, ColumnType]) -> list[ModelColumn]:
    return [ModelColumn(name=name, type=types[name]) for name in names]


def padded_channels(encoder: Encoder) -> list[list[str]]:
    """Return the card's `padded`: the channels and the lists whose lengths were unequal."""
    complete, flagged, channels = set(encoder.complete), set(encoder.gaps), []

    def ends_early(gaps: list[bool]) -> bool:
        return gaps[-1] and gaps == sorted(gaps)

    for signal in encoder.signals:
        gaps = [not complete.issuperset(step) for step in signal.columns.T.tolist()]
        # Traces that differ by one step, or rarely, are left to the imputer, and end early too.
        if (signal.padded and gaps[-1]) or (ends_early(gaps) and not gaps[0]):
            channels += signal.columns.tolist()
    taken = {column for channel in channels for column in channel}
    places = {name: i for i, name in enumerate(encoder.numbers) if i not in taken}
    for positions in list_positions(places).values():
        columns = [places[name] for name in sorted(positions, key=positions.__getitem__)]
        gaps = [column not in complete for column in columns]
        # Rows with no list at all leave the same gaps in every column, and one flag for them all.
        differ = not gaps[0] or not flagged.isdisjoint(columns[1:])
        if ends_early(gaps) and differ:
            channels.append(columns)
    return [[encoder.numbers[column] for column in channel] for channel in channels]


def require_signals_in_limit(
    features: Sequence[str], types: Mapping[str, ColumnType], read: Reader
) -> None:
    """Refuse a signal that is too long, before the whole table is read."""
    numbers = [name for name in features if types[name] in NUMBERS]
    require_short_signals(numbers, lambda names: read({name: types[name] for name in names}))


def require_learnable(target: ColumnSummary, n_rows: int, noun: str = "value") -> None:
    require_rows(n_rows - target.n_missing, f'rows with a value of "{target.name}"')
    if target.n_distinct < 2:
        raise InvalidInput(
            "constant_target",
            f'Target "{target.name}" has the same {noun} in every row, so there is nothing to '
            "learn. Choose another target.",
        )
