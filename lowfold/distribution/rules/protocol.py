"""What every kind of rule does."""

from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import NDArray

from lowfold.graph.value import Value

RuleKind = Literal[
    "identity", "product", "duration", "order", "lookup", "one_hot", "empty", "codes", "constant"
]
Column = NDArray[Any]
"""Doubles with NaN for an empty cell, dates in days since 1970, or text with "" for empty."""
Cells = dict[str, Column]
Values = dict["str | Rule", Value]
"""The same in a graph, each (rows, 1). Under a rule is what its `restore` left for `broken`."""


@dataclass(frozen=True)
class RuleDescription:
    """A rule that holds in every real row, and is kept in every generated one."""

    kind: RuleKind
    """Which kind of rule it is."""
    columns: list[str]
    """The columns that it binds."""
    text: str
    """The rule in words."""


class Rule:
    """A rule takes columns out of what the generator learns, and puts them back afterwards.

    `restore` and `broken` are written on graph values, so NumPy and ONNX run the same code.
    """

    @property
    def needs(self) -> tuple[str, ...]:
        """The columns that `restore` reads."""
        return ()

    @property
    def checks(self) -> tuple[str, ...]:
        """Any others that `broken` reads."""
        return ()

    @property
    def gives(self) -> tuple[str, ...]:
        """The columns that `restore` sets."""
        return ()

    def free(self, cells: Cells) -> None:
        """Remove or re-express the columns of real rows. Arrays are replaced, never changed."""

    def restore(self, cells: Values) -> None:
        """Undo `free` in generated rows."""

    def broken(self, cells: Values) -> Value | None:
        """Flag the whole rows that break it, unless none can."""
        return None

    def levels(self) -> dict[str, tuple[str, ...]]:
        """Return the levels of each category that it gives."""
        return {}

    def describe(self) -> list[RuleDescription]:
        raise NotImplementedError
