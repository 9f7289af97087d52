"""What a job's result says about the columns that matter."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from lowfold.intervals import Interval
from lowfold.spelling import Label

MOST_ENTRIES = 30
MOST_NAMES = 100

GroupKind = Literal["column", "cluster", "band", "patch", "whole"]


@dataclass(frozen=True)
class Profile:
    """The average row of a spectrum, a signal's channel or an image."""

    column: str
    """Its first column."""
    name: str
    """What its columns' names have in common, such as `nm`. It may be empty."""
    x: list[float]
    """Places along it: the numbers in the columns' names, or else a count from one. A long one
    is averaged down."""
    mean: list[float]
    """The mean cell at each place, in the columns' units. An image's run line after line."""
    y: list[float] | None = None
    """An image's lines, counted from one at the top."""


@dataclass(frozen=True)
class Region:
    """Where a group of columns lies."""

    profile: str
    """The `column` of one of the result's `profiles`."""
    x: list[float]
    """Its first and last place along that."""
    y: list[float] | None = None
    """In an image, its first and last line."""


@dataclass(frozen=True)
class GroupEffect:
    """How the prediction moves with a group: its accumulated local effects."""

    axis: Literal["value", "deviation", "date", "level"]
    """What `at` measures of the entry's `column`. A `deviation` is its height above what the
    columns around its band or patch imply, and a `date` counts days from 1970."""
    at: list[float]
    """The column's mean in each bin of five rows or more. For levels, a count from zero."""
    values: list[float]
    """The average prediction there, in the target's units for an exposure of one, or as a
    probability."""
    target: str
    """What is predicted. Of several targets, the one that the group moves most."""
    label: Label | None = None
    """The class whose probability it is: `positive`, or the one that the group moves most."""
    levels: list[str | None] | None = None
    """A category's commonest levels. Null stands for an empty cell."""


@dataclass(frozen=True)
class Importance:
    """How much the model leans on a group of columns. Of 0.1.0's, only the first two are known."""

    column: str
    """The column, or the one of the group that the prediction follows most."""
    importance: float
    """The rise in held-out loss when a row takes the group from another row: log loss or, for
    numbers, the fitted loss as a share of the best constant's."""
    lower: float | None = None
    """The lower end of its interval, or null where there are too few rows for one."""
    upper: float | None = None
    """The upper end."""
    kind: GroupKind = "column"
    """A `column` alone, a `cluster` of correlated ones, a `band` of a spectrum or signal, a
    `patch` of an image, or a `whole` spectrum, channel or image."""
    columns: list[str] = field(default_factory=list)
    """The group's columns, in order. Of more than 100, so many spread from first to last."""
    n_columns: int = 1
    """How many it has."""
    region: Region | None = None
    """Where it lies in a spectrum, signal or image."""
    effect: GroupEffect | None = None
    """For the first few that clearly matter, unless no one column can stand for the group."""

    @property
    def interval(self) -> Interval:
        return Interval(self.importance, self.lower, self.upper)

    def with_interval(self, interval: Interval) -> "Importance":
        return replace(
            self, importance=interval.estimate, lower=interval.lower, upper=interval.upper
        )


def ranked(entries: Sequence[Importance]) -> list[Importance]:
    return sorted(entries, key=lambda entry: -entry.importance)[:MOST_ENTRIES]


def average_importance(
    parts: Sequence[Sequence[Importance]], sizes: Sequence[int]
) -> list[Importance]:
    """Average over targets, of which each part has `sizes`. A group that one lacks counts zero."""
    by_group: defaultdict[tuple[str, ...], list[Importance]] = defaultdict(list)
    for part, size in zip(parts, sizes, strict=True):
        for entry in part:
            share = entry.interval.affine(size / sum(sizes))
            by_group[*entry.columns].append(entry.with_interval(share))

    def total(figures: list[float | None]) -> float | None:
        return None if None in figures else sum(filter(None, figures), 0.0)

    return ranked(
        [
            replace(
                ranked(shares)[0],
                importance=sum(share.importance for share in shares),
                lower=total([share.lower for share in shares]),
                upper=total([share.upper for share in shares]),
            )
            for shares in by_group.values()
        ]
    )
