"""From a Python user's arguments to the fields and options of a request."""

import json
import os
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

from lowfold.client.connection import Json
from lowfold.errors import InvalidInput, quoted, tuple_condition
from lowfold.spelling import tidy_name

COLUMN_LISTS = ("features", "exclude", "categorical", "identifiers", "keep")
_COLUMNS = (
    *("target", "group", "weight", "time", "exposure"),
    *("action", "reward", "propensity", "policy_column"),
)


def column_name(label: object) -> str:
    """Return the name that the service gives to a column with this label."""
    return tidy_name(str(label))


def column_names(labels: object) -> list[str]:
    """Return the names of one label, or of several."""
    several = isinstance(labels, Iterable) and not isinstance(labels, str)
    return [column_name(label) for label in (plain(labels) if several else [labels])]


def plain(value: Any) -> Any:
    """Return NumPy's and pandas' values, collections and dates as JSON's."""
    if isinstance(value, date):
        return value.isoformat()
    # In nanoseconds, a `datetime64`'s `item` is a number.
    if type(value).__name__ in ("datetime64", "Period"):
        return str(value)
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [plain(item) for item in value]
    return plain(value.item()) if hasattr(value, "item") else value


def json_body(fields: Mapping[str, Any]) -> bytes:
    """Encode the fields that are not None."""
    entries = []
    for name, value in fields.items():
        try:
            if value is not None:
                entries.append(f"{json.dumps(name)}:{json.dumps(plain(value), allow_nan=False)}")
        except (TypeError, ValueError):
            raise InvalidInput(
                "invalid_request",
                f"Field {quoted(name)} is {quoted(value)}. Give text, finite numbers or dates, "
                "or a list or a dict of them.",
            ) from None
    return f"{{{','.join(entries)}}}".encode()


def read_query(read: Mapping[str, Any] | None, source: object) -> Json:
    """Return options for reading a file as a query. `types` may map columns to their types."""
    query: Json = plain(read or {})
    for option in ("skip_under_header", "skip_footer", "transpose"):
        if query.get(option) and not isinstance(source, str | os.PathLike):
            raise InvalidInput(
                "invalid_request",
                f"{quoted(option)} is for reading a file. A DataFrame or a data set has been read.",
            )
    if isinstance(types := query.get("types"), dict):
        query["types"] = [f"{column_name(label)}:{kind}" for label, kind in types.items()]
    return query


def read_where(where: Mapping[Any, Any]) -> Json:
    """Return a sample's conditions as a loaded model would take them."""
    conditions = {column_name(label): wanted for label, wanted in where.items()}
    for name, wanted in conditions.items():
        if isinstance(wanted, tuple):
            raise tuple_condition(name)
    return {name: _with_nulls(plain(wanted)) for name, wanted in conditions.items()}


def _with_nulls(wanted: Any) -> Any:
    if isinstance(wanted, dict):
        return {end: _with_nulls(limit) for end, limit in wanted.items()}
    if isinstance(wanted, list):
        return [_with_nulls(cell) for cell in wanted]
    # Neither NaN nor pandas' NA equals itself.
    return wanted if (wanted == wanted) is True else None


def with_column_names(fields: Mapping[str, Any]) -> Json:
    """Return the fields that are not None, with column labels of any type as their names."""
    spec = {field: value for field, value in fields.items() if value is not None}
    for field, value in spec.items():
        if field in COLUMN_LISTS or (field == "target" and isinstance(plain(value), list)):
            spec[field] = column_names(value)
        elif field in _COLUMNS and not isinstance(plain(value), dict | list):
            spec[field] = column_name(value)
    return spec
