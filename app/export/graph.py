"""An ONNX graph, written as arithmetic on its values."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import singledispatch
from importlib.metadata import version
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper
from torch import Tensor

from app.errors import TooLarge

OPSETS = {"": 18, "ai.onnx.ml": 3}
"""The oldest with bitwise operators, so that older runtimes can read the file."""
MOST_BYTES = 2_000_000_000
"""Protocol Buffers cannot hold 2 GiB. This leaves room for the nodes and the metadata."""


@singledispatch
def through(part: object, rows: "Value") -> "Value":
    """Return what `part(rows)` does. Each kind of stored part registers its own function."""
    raise TypeError(f"{type(part).__name__} has no function in app.export.")


class Graph:
    """Collects nodes and constants. Its arithmetic is all in double precision."""

    def __init__(self) -> None:
        self._proto = onnx.GraphProto(name="lowfold")
        self._constants: dict[tuple[object, ...], Value] = {}
        self._n_bytes = 0
        self._metadata: dict[str, str] = {}

    def input(self, name: str, dtype: DTypeLike, width: int, about: str) -> "Value":
        self._proto.input.append(_declared(name, dtype, width, about))
        return Value(self, name)

    def output(
        self, name: str, value: "Value", dtype: DTypeLike, width: int | None, about: str
    ) -> None:
        """Name a result. Without a `width`, its one column becomes a vector."""
        value = value if width else value.op("Squeeze", [1])
        self._proto.node.append(helper.make_node("Identity", [value.name], [name]))
        self._proto.output.append(_declared(name, dtype, width, about))

    def describe(self, **facts: object) -> None:
        self._metadata |= {key: json.dumps(fact, ensure_ascii=False) for key, fact in facts.items()}

    def node(self, kind: str, *operands: "Operand", **attributes: Any) -> "Value":
        return self.nodes(kind, 1, *operands, **attributes)[0]

    def nodes(
        self, kind: str, count: int, *operands: "Operand", **attributes: Any
    ) -> list["Value"]:
        """Add an operator that has `count` results."""
        given = [self.value(operand).name for operand in operands]
        names = [f"{kind}_{len(self._proto.node)}_{i}" for i in range(count)]
        self._proto.node.append(node := helper.make_node(kind, given, names, **attributes))
        self._count(node.ByteSize())
        return [Value(self, name) for name in names]

    def value(self, operand: "Operand") -> "Value":
        """Return an operand as a value. Equal constants are stored once."""
        if isinstance(operand, Value):
            return operand
        array = np.asarray(operand)
        if array.dtype.kind == "f":
            # onnxruntime folds a scalar or one-long factor into a product as a *single* float.
            array = np.atleast_2d(array).astype(np.float64)
        key = (array.dtype.str, array.shape, hashlib.sha256(array.tobytes()).digest())
        if key not in self._constants:
            self._constants[key] = self._stored(array)
        return self._constants[key]

    def serialised(self, about: str) -> bytes:
        opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
        model = helper.make_model(
            self._proto,
            opset_imports=opsets,
            ir_version=helper.find_min_ir_version_for(opsets),
            producer_name="Lowfold",
            producer_version=version("lowfold"),
            doc_string=about,
        )
        helper.set_model_props(model, self._metadata)
        return bytes(model.SerializeToString())

    def _stored(self, array: NDArray[Any]) -> "Value":
        """Keep weights that were trained in single precision at that size, and widen them."""
        if array.dtype == np.float64 and array.size > 64:
            with np.errstate(over="ignore"):
                single = array.astype(np.float32)
            if np.array_equal(single, array):
                return self._stored(single).cast(np.float64)
        self._count(array.nbytes)
        name = f"constant_{len(self._proto.initializer)}"
        self._proto.initializer.append(numpy_helper.from_array(array, name))
        return Value(self, name)

    def _count(self, n_bytes: int) -> None:
        self._n_bytes += n_bytes
        if self._n_bytes > MOST_BYTES:
            raise TooLarge(
                "model_too_large",
                f"An ONNX file holds {MOST_BYTES:,} bytes at most, and this model needs more. "
                "Download its `weights`, or fit it on fewer columns.",
            )


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor in a graph. ONNX converts no types, so write 1.0 and not 1 beside a double."""

    graph: Graph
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
        return self.op("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def clamp(self, low: "Operand", high: "Operand") -> "Value":
        return self.op("Max", low).op("Min", high)

    def square(self) -> "Value":
        return self * self

    def sum(self, axis: int, *, keep: bool = True) -> "Value":
        return self.op("ReduceSum", [axis], keepdims=keep)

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


def _declared(name: str, dtype: DTypeLike, width: int | None, about: str) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, ["rows", width] if width else ["rows"], about)
