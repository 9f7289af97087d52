"""Lays out a stored result or spec as tables, under the API's own field names."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from app.db.records import JsonObject
from app.reports.wording import interval, number, visible
from lowfold.intervals import Interval

ONLY_PLOTTED = frozenset(
    {
        "training_curve",
        "projection",
        "qini",
        "confusion.counts",
        "thresholds",
        "importance.columns",
        "importance.region",
        "importance.effect",
        "profiles",
        "tree",
        "heterogeneity.actions",
        "atlas.charts",
        "subspace.basis",
    }
)
"""Fields that the report shows in another form, or that are too bulky to read."""
LABELS = frozenset(
    {
        "action",
        "baseline",
        "reference",
        "fixed_action",
        "dose",
        "confusion.labels",
        "positive",
        "level",
    }
)
"""Fields that may be numbers, but are names and so are not rounded."""
MOST_LINES = 30
MOST_VALUES = 200


@dataclass(frozen=True)
class Listing:
    """A list of objects, as a table."""

    name: str
    headings: list[str]
    lines: list[list[str]]
    n_left_out: int


def result_fields(result: JsonObject) -> list[tuple[str, str]]:
    return [
        (path, _text(value, exact=path in LABELS))
        for path, value in _leaves(result)
        if value not in (None, []) and not _is_table(value)
    ]


def result_listings(result: JsonObject) -> Iterator[Listing]:
    for path, value in _leaves(result):
        if _is_table(value):
            lines = [
                {key.removeprefix(f"{path}."): cell for key, cell in _leaves(item, f"{path}.")}
                for item in value[:MOST_LINES]
            ]
            texts = [[_text(line[key], exact=key in LABELS) for key in line] for line in lines]
            yield Listing(path, list(lines[0]), texts, len(value) - len(lines))


def spec_fields(spec: JsonObject) -> list[tuple[str, str]]:
    """Return what was set, unrounded."""
    given = ((path, value) for path, value in _leaves(spec) if value not in (None, []))
    return [(path, _text(value, exact=True)) for path, value in given]


def _leaves(fields: JsonObject, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if (path := prefix + visible(name)) in ONLY_PLOTTED:
            continue
        if isinstance(value, dict) and not _is_interval(value):
            yield from _leaves(value, f"{path}.")
        else:
            yield path, value


def _is_interval(value: JsonObject) -> bool:
    return set(value) == {"estimate", "lower", "upper"} and isinstance(value["estimate"], float)


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _text(value: Any, *, exact: bool = False) -> str:
    if isinstance(value, dict):
        return interval(Interval(**value))
    if isinstance(value, list):
        more = f" and {len(value) - MOST_VALUES:,} more" * (len(value) > MOST_VALUES)
        return ", ".join(_text(item, exact=exact) for item in value[:MOST_VALUES]) + more
    if isinstance(value, float):
        return f"{value:.12g}" if exact else number(value, 0 if abs(value) >= 1000 else None)
    return "–" if value is None else visible(value)
