"""A tensor in an ONNX graph, on which arithmetic adds nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import singledispatch
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray
from torch import Tensor


class Builder(Protocol):
    """What a value needs of its graph, so that a learner's file need not import onnx."""

    def node(self, kind: str, *operands: "Operand", **attributes: Any) -> "Value": ...

    def nodes(
        self, kind: str, count: int, *operands: "Operand", **attributes: Any
    ) -> list["Value"]: ...

    def value(self, operand: "Operand") -> "Value": ...

    def cast(self, value: "Value", dtype: DTypeLike) -> "Value": ...

    def output(
        self, name: str, value: "Value", dtype: DTypeLike, width: int | None, about: str
    ) -> None: ...

    def describe(self, **facts: object) -> None: ...


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor in a graph. ONNX converts no types, so write 1.0 and not 1 beside a double."""

    graph: Builder
    name: str

    def op(self, kind: str, *others: "Operand", **attributes: Any) -> "Value":
        return self.graph.node(kind, self, *others, **attributes)

    def __add__(self, other: "Operand") -> "Value":
        return self.op("Add", other)

    def __sub__(self, other: "Operand") -> "Value":
        return self.op("Sub", other)

    def __rsub__(self, other: float) -> "Value":
        return self.graph.node("Sub", other, self)

    def __mul__(self, other: "Operand") -> "Value":
        return self.op("Mul", other)

    def __truediv__(self, other: "Operand") -> "Value":
        return self.op("Div", other)

    def __matmul__(self, other: "Operand") -> "Value":
        return self.op("MatMul", other)

    def __lt__(self, other: "Operand") -> "Value":
        return self.op("Less", other)

    def __gt__(self, other: "Operand") -> "Value":
        return self.op("Greater", other)

    def __ge__(self, other: "Operand") -> "Value":
        return self.op("GreaterOrEqual", other)

    def __and__(self, other: "Operand") -> "Value":
        return self.op("And", other)

    def __or__(self, other: "Operand") -> "Value":
        return self.op("Or", other)

    def __invert__(self) -> "Value":
        return self.op("Not")

    def choose(self, if_true: "Operand", if_false: "Operand") -> "Value":
        return self.op("Where", if_true, if_false)

    def cast(self, dtype: DTypeLike) -> "Value":
        return self.graph.cast(self, dtype)

    def clamp(self, low: "Operand", high: "Operand") -> "Value":
        return self.op("Max", low).op("Min", high)

    def square(self) -> "Value":
        return self * self

    def sum(self, axis: int, *, keep: bool = True) -> "Value":
        return self.op("ReduceSum", [axis], keepdims=keep)

    def sorted(self) -> "Value":
        """Sort the last axis into rising order."""
        return self.graph.nodes("TopK", 2, self, self.op("Shape", start=-1), largest=0)[0]

    def any(self) -> "Value":
        """Shapes: (rows, columns) of flags -> (rows, 1)."""
        return self.cast(np.float64).sum(1) > 0.0

    def span(self, start: int, stop: int, axis: int = 1) -> "Value":
        return self.op("Slice", [start], [stop], [axis])

    def take(self, positions: "Operand", axis: int = 1) -> "Value":
        return self.op("Gather", positions, axis=axis)

    def look_up(self, table: "Operand") -> "Value":
        """Return `table[self]`."""
        if not isinstance(table, Value) and (array := np.asarray(table)).ndim == 1:
            table = self.graph.value(array).op("Reshape", [-1])
        return self.graph.node("Gather", table, self)

    def recoded(self, codes: Mapping[str, int] | Mapping[int, int], default: int) -> "Value":
        """Return each cell's entry in a mapping that is not empty."""
        keys = "keys_strings" if isinstance(next(iter(codes)), str) else "keys_int64s"
        tables = {keys: list(codes), "values_int64s": list(codes.values())}
        return self.op("LabelEncoder", domain="ai.onnx.ml", default_int64=default, **tables)

    def unsqueeze(self, axis: int) -> "Value":
        return self.op("Unsqueeze", [axis])

    def for_each_row(self, row: "Operand") -> "Value":
        """Repeat a constant row for each of this value's rows."""
        shape = self.op("Shape", end=1).op("Concat", [1], axis=0)
        return self.graph.node("Expand", row, shape)


Operand = Value | Tensor | NDArray[Any] | np.generic | float | Sequence[int]


def joined(parts: Sequence[Value], axis: int = 1) -> Value:
    return parts[0].op("Concat", *parts[1:], axis=axis) if len(parts) > 1 else parts[0]


@singledispatch
def through(part: Any, rows: Value) -> Value:
    """Return what `part(rows)` does: by its `onnx`, or by a function registered for its type."""
    written: Value = part.onnx(rows)
    return written
