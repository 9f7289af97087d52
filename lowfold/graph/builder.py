"""Collects the nodes of an ONNX graph, and writes its file."""

import hashlib
import json
from importlib.metadata import version
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

from lowfold.errors import TooLarge
from lowfold.graph.value import Operand, Value

OPSETS = {"": 18, "ai.onnx.ml": 3}
"""The oldest with bitwise operators, so that older runtimes can read the file."""
MOST_BYTES = 2_000_000_000
"""Protocol Buffers cannot hold 2 GiB. This leaves room for the nodes and the metadata."""


class Graph:
    """Collects nodes and constants. Its arithmetic is all in double precision."""

    def __init__(self) -> None:
        self._proto = onnx.GraphProto(name="lowfold")
        self._constants: dict[tuple[object, ...], Value] = {}
        self._n_bytes = 0
        self._metadata: dict[str, str] = {}

    def input(self, name: str, dtype: DTypeLike, width: int, about: str) -> Value:
        self._proto.input.append(_declared(name, dtype, width, about))
        return Value(self, name)

    def output(
        self, name: str, value: Value, dtype: DTypeLike, width: int | None, about: str
    ) -> None:
        """Name a result. Without a `width`, its one column becomes a vector."""
        value = value if width else value.op("Squeeze", [1])
        self._proto.node.append(helper.make_node("Identity", [value.name], [name]))
        self._proto.output.append(_declared(name, dtype, width, about))

    def describe(self, **facts: object) -> None:
        self._metadata |= {key: json.dumps(fact, ensure_ascii=False) for key, fact in facts.items()}

    def node(self, kind: str, *operands: Operand, **attributes: Any) -> Value:
        return self.nodes(kind, 1, *operands, **attributes)[0]

    def nodes(self, kind: str, count: int, *operands: Operand, **attributes: Any) -> list[Value]:
        """Add an operator that has `count` results."""
        given = [self.value(operand).name for operand in operands]
        names = [f"{kind}_{len(self._proto.node)}_{i}" for i in range(count)]
        self._proto.node.append(node := helper.make_node(kind, given, names, **attributes))
        self._count(node.ByteSize())
        return [Value(self, name) for name in names]

    def value(self, operand: Operand) -> Value:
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

    def cast(self, value: Value, dtype: DTypeLike) -> Value:
        return self.node("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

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

    def _stored(self, array: NDArray[Any]) -> Value:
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


def _declared(name: str, dtype: DTypeLike, width: int | None, about: str) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, ["rows", width] if width else ["rows"], about)
