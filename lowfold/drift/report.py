"""What `drift` answers."""

from collections.abc import Sequence
from dataclasses import dataclass

from lowfold.errors import Notice


@dataclass(frozen=True)
class Shift:
    """How one column, or the predictions of one target, differ from the training rows'."""

    name: str
    """The column, the target, or a policy's action column."""
    distance: float
    """The size of the change, less what chance would give. 0.5 is as large as a move of the mean
    by half a standard deviation, whatever the kind of column or of change."""
    drifted: bool
    """Whether the change is both too large for chance and large enough to matter."""
    change: str
    """The change in words, in the column's own units."""

    def __or__(self, other: "Shift") -> "Shift":
        """Add another finding about the same column, which is told first if it is a drift."""
        told = [shift.change for shift in (other, self) if shift.drifted]
        distance = max(self.distance, other.distance)
        return Shift(self.name, distance, bool(told), " ".join(told) or self.change)


@dataclass(frozen=True)
class Drift:
    """How a batch of rows differs from the training rows."""

    drifted: bool
    """Whether a column, the predictions or the share off the manifold drifted."""
    summary: str
    """The findings in plain words."""
    n_rows: int
    """The rows of the batch."""
    off_manifold_share: float
    """The share of rows unlike any training row. A later date alone does not count."""
    off_manifold_drifted: bool
    """Whether that is clearly more than fresh rows like the training rows would have."""
    columns: list[Shift]
    """Every column that the model reads, worst first."""
    predictions: list[Shift]
    """One for each target, or for a policy's action, worst first."""
    lacks: list[str]
    """What could not be compared, and how to get it."""
    warnings: list[Notice]
    """Those that `predict` gives about these rows' cells."""


def worst_first(shifts: Sequence[Shift]) -> list[Shift]:
    return sorted(shifts, key=lambda shift: (not shift.drifted, -shift.distance))
