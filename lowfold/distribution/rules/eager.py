"""Runs a graph's operators in NumPy as they are written, so that a rule is written only once."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike, NDArray

from lowfold.graph.value import Operand, Value


def _recoded(cells: NDArray[Any], **tables: Any) -> NDArray[Any]:
    keys = pd.Index(tables.get("keys_strings") or tables["keys_int64s"], dtype=cells.dtype)
    at = keys.get_indexer(pd.Index(cells[:, 0], dtype=cells.dtype))
    return np.array([*tables["values_int64s"], tables["default_int64"]])[at, None]


_OPERATORS: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "Div": np.divide,
    "Equal": np.equal,
    "Floor": np.floor,
    "Gather": np.take,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "IsNaN": np.isnan,
    "LabelEncoder": _recoded,
    "Less": np.less,
    "Max": np.maximum,
    "Min": np.minimum,
    "Mul": np.multiply,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Reshape": np.reshape,
    "Round": np.round,
    "Sub": np.subtract,
    "Where": np.where,
}


class EagerGraph:
    def __init__(self) -> None:
        self._arrays: list[NDArray[Any]] = []

    def array(self, operand: Operand) -> NDArray[Any]:
        if isinstance(operand, Value):
            return self._arrays[int(operand.name)]
        return np.asarray(operand)

    def value(self, operand: Operand) -> Value:
        self._arrays.append(self.array(operand))
        return Value(self, str(len(self._arrays) - 1))

    def node(self, kind: str, *operands: Operand, **attributes: Any) -> Value:
        with np.errstate(all="ignore"):
            return self.value(_OPERATORS[kind](*map(self.array, operands), **attributes))

    def nodes(self, kind: str, count: int, *operands: Operand, **attributes: Any) -> list[Value]:
        return [self.node(kind, *operands, **attributes)]

    def cast(self, value: Value, dtype: DTypeLike) -> Value:
        with np.errstate(invalid="ignore"):
            return self.value(self.array(value).astype(dtype))

    def output(
        self, name: str, value: Value, dtype: DTypeLike, width: int | None, about: str
    ) -> None:
        """Read results with `array` instead."""

    def describe(self, **facts: object) -> None:
        """There is no file to describe."""
