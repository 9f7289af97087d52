"""Read a job's stored result, whatever became of its figures."""

import copy
import math
from functools import reduce
from operator import getitem
from typing import Any, TypeVar

from pydantic import ValidationError

from app.db.records import JsonObject
from app.tasks.contract import Schema

ResultT = TypeVar("ResultT", bound=Schema)

_STAND_IN = 1.2345678912345e-300
"""A finite number that no figure takes, to get past a schema that refuses NaN."""


def read_result(schema: type[ResultT], stored: JsonObject) -> ResultT:
    """A figure that was not finite is null in JSON. Where the schema wants a number, it is NaN."""
    try:
        return schema.model_validate(stored)
    except ValidationError as error:
        nulls = [
            f["loc"] for f in error.errors() if (f["type"], f["input"]) == ("float_type", None)
        ]
    patched: Any = copy.deepcopy(stored)
    for *path, last in nulls:
        reduce(_step, path, patched)[last] = _STAND_IN
    result = schema.model_validate(patched)
    _restore(result)
    return result


def _step(part: Any, key: int | str) -> Any:
    # Within a union, an error's path also names the member that was tried.
    return part if isinstance(part, dict) and key not in part else getitem(part, key)


def _restore(part: Any) -> None:
    fields = part if isinstance(part, dict | list) else getattr(part, "__dict__", {})
    for key, value in enumerate(fields) if isinstance(fields, list) else fields.items():
        if value == _STAND_IN:
            fields[key] = math.nan
        else:
            _restore(value)
