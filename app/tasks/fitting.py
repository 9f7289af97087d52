"""What the tasks that learn from a table's columns have in common."""

import difflib
import math
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Self

from pydantic import Field, model_validator

from app.tables.columns import Column, ColumnType
from app.tasks.contract import Spec, Work
from lowfold.control import Control, Effort
from lowfold.errors import InvalidInput, listed
from lowfold.learners.options import Options
from lowfold.selection.splits import FEWEST_GROUPS
from lowfold.serving.card import ModelColumn
from lowfold.supervised.dataset import require_rows

NUMBERS: tuple[ColumnType, ...] = ("number", "integer", "boolean")
EXAMPLE = {"dataset_id": "DATASET_ID", "effort": "fast"}
"""Part of each example spec. Whoever tries one is waiting for it."""


class FitSpec(Spec):
    """The fields of every job that learns from a table."""

    features: list[str] | None = Field(None, min_length=1)
    """The columns to learn from. By default, all that have no other role, except row ids and
    text that rarely repeats. The name of a list column stands for all its positions."""
    exclude: list[str] = Field([])
    """Columns to leave out of the default features."""
    categorical: list[str] = Field([])
    """Number columns to treat as categories."""
    group: str | None = None
    """A column whose rows belong together, such as a patient or a batch. Rows of one group are
    never on both sides of a split, so the figures hold for new groups."""
    seed: int = Field(0, ge=0, lt=2**53)
    """The same seed gives the same model on the same machine."""
    confidence: float = Field(0.95, ge=0.5, le=0.9999)
    """The level of every interval."""
    effort: Effort = "standard"
    """How much time to trade for accuracy."""
    time_budget_s: float | None = Field(None, gt=0)
    """A soft deadline in seconds. The fit plans for it, and warns if it had to do less."""

    @model_validator(mode="after")
    def _features_or_exclude(self) -> Self:
        if self.features is not None and self.exclude:
            raise ValueError("Give `features` or `exclude`, not both.")
        return self

    def control(self, work: Work) -> Control:
        deadline = time.monotonic() + (self.time_budget_s or math.inf)
        return Control(work.device, self.seed, self.effort, deadline, work.report)


class SizedSpec(FitSpec):
    """The fields of a job that sizes networks from the geometry."""

    intrinsic_dim: float | None = Field(None, ge=1, le=100_000)
    """The manifold's dimension d. By default it is estimated."""
    smoothness: float = Field(2.0, ge=0.01, le=10)
    """The Hölder index α assumed of what is learnt: 2 means a bounded second derivative."""
    risk_curve: bool = True
    """Whether to measure how the result changes with the number of rows."""

    def options(self) -> Options:
        return Options(
            intrinsic_dim=self.intrinsic_dim,
            smoothness=self.smoothness,
            confidence=self.confidence,
            risk_curve=self.risk_curve,
        )


class Columns:
    """Looks up the columns that a spec names, and gives each at most one role."""

    def __init__(self, columns: Sequence[Column], spec: FitSpec) -> None:
        self._columns = {column.name: column for column in columns}
        self._spec = spec
        self._roles: dict[str, str] = {}
        self._categorical = {column.name for column in self.expand("categorical", spec.categorical)}
        if spec.group is not None:
            self.claim("group", spec.group)

    def expand(self, field: str, names: Sequence[str]) -> list[Column]:
        """Return the columns with these names, a list column's name giving all its positions."""
        found: dict[str, Column] = {}
        for name in names:
            if name in self._columns:
                found[name] = self._columns[name]
            elif block := {c.name: c for c in self._columns.values() if c.block == name}:
                found |= block
            else:
                raise unknown_column(field, name, self._columns)
        return list(found.values())

    def claim(self, field: str, name: str, types: Collection[ColumnType] | None = None) -> Column:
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
        group = self._columns.get(self._spec.group or "")
        if group and group.n_distinct + group.n_missing < FEWEST_GROUPS:
            raise InvalidInput(
                "too_few_groups",
                f'Column "{group.name}" has {group.n_distinct} groups. Holding whole groups out '
                f"needs at least {FEWEST_GROUPS}.",
            )

    def type_of(self, column: Column) -> ColumnType:
        return "category" if column.name in self._categorical else column.type

    def features(self, may_double: Collection[str] = ()) -> list[Column]:
        """Return the features, once every other role is claimed.

        The roles in `may_double` can be features as well, when `features` names their column.
        """
        if self._spec.features is None:
            left_out = {c.name for c in self.expand("exclude", self._spec.exclude)}
            left_out.update(self._roles)
            chosen = [
                c for c in self._columns.values() if c.name not in left_out and not c.row_numbers
            ]
        else:
            chosen = self.expand("features", self._spec.features)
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
        """Return the features that the spec asks for by name."""
        asked = self.expand("features", self._spec.features or [])
        return (*(column.name for column in asked), *self._categorical)

    def to_read(self, features: Sequence[Column]) -> dict[str, ColumnType]:
        """Return the type of each feature and of each column with a role."""
        wanted = [*features, *(self._columns[name] for name in self._roles)]
        return {column.name: self.type_of(column) for column in wanted}


def card_columns(names: Iterable[str], types: Mapping[str, ColumnType]) -> list[ModelColumn]:
    return [ModelColumn(name=name, type=types[name]) for name in names]


def require_learnable(target: Column, n_rows: int) -> None:
    require_rows(n_rows - target.n_missing, f'rows with a value of "{target.name}"')
    if target.n_distinct < 2:
        raise InvalidInput(
            "constant_target",
            f'Target "{target.name}" has the same value in every row, so there is nothing to '
            "learn. Choose another column.",
        )


def unknown_column(field: str, name: str, known: Collection[str]) -> InvalidInput:
    folded = {column.casefold(): column for column in known}
    near = difflib.get_close_matches(name.casefold()[:100], folded, n=1, cutoff=0.75)
    hint = f'Did you mean "{folded[near[0]]}"?' if near else f"It has {listed(known)}."
    return InvalidInput(
        "unknown_column", f"`{field}` names {listed([name])}, which the data set lacks. {hint}"
    )
