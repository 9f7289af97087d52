"""A sample's `where` as the API takes it."""

from collections.abc import Mapping
from typing import Any

from app.tables.frames import frame_of
from app.tables.limits import Limits
from app.tables.records import read_records
from app.tasks.contract import Schema
from lowfold.card import ColumnType, ModelCard
from lowfold.serving.conditions import named_period
from lowfold.spelling import Label

Cell = Label | None


class Range(Schema):
    """Limits on a number, a date or a time of day. Both are included."""

    min: Cell = None
    """The least value, if there is one."""
    max: Cell = None
    """The greatest. A date or a month without a time includes the whole of it, in UTC."""


ColumnCondition = Cell | list[Cell] | Range


def parse_conditions(card: ModelCard, where: Mapping[str, ColumnCondition]) -> dict[str, object]:
    """Read numbers and dates however a file may spell them. The model judges the rest."""
    types = {column.name: column.type for column in card.targets if card.generates}
    parsed: dict[str, object] = {}
    for name, condition in where.items():
        kind = types.get(name, "category")
        if isinstance(condition, Range):
            least, most = _parse(name, [condition.min, condition.max], kind)
            parsed[name] = {"min": least, "max": most}
        else:
            values = condition if isinstance(condition, list) else [condition]
            parsed[name] = _parse(name, values, kind)
    return parsed


def _parse(name: str, values: list[Cell], kind: ColumnType) -> list[Any]:
    if kind in ("category", "boolean") or not values:
        return values
    table = read_records([{name: value} for value in values], Limits(), expect={name: kind})
    cells = frame_of(table)[name].tolist()
    if kind != "datetime":
        return cells
    return [named_period(value, cell) or cell for value, cell in zip(values, cells, strict=True)]
