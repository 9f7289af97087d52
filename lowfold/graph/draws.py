"""The random draws that a generator's graph is given."""

from dataclasses import dataclass
from functools import singledispatch
from typing import Any

from lowfold.graph.value import Builder, Value


@dataclass
class Draws:
    """Hands out fresh columns of the inputs `normal` and `uniform`, and counts them."""

    graph: Builder
    n_normal: int = 0
    n_uniform: int = 0

    def normal(self, width: int) -> Value:
        """Shapes: (rows, width)."""
        self.n_normal += width
        return Value(self.graph, "normal").span(self.n_normal - width, self.n_normal)

    def uniform(self, width: int) -> Value:
        """Shapes: (rows, width)."""
        self.n_uniform += width
        return Value(self.graph, "uniform").span(self.n_uniform - width, self.n_uniform)


@singledispatch
def generated(generator: Any, draws: Draws) -> tuple[Value, Value | None]:
    """Return a generator's outputs, and which of them it keeps unless it keeps all.

    It is the generator's `onnx`, or a function registered for its type.
    Shapes: (rows, outputs), (rows, 1).
    """
    written: tuple[Value, Value | None] = generator.onnx(draws)
    return written
