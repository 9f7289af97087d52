"""What a row's pass through a function costs, counted rather than timed so that it never varies."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

LEFT_FACTOR = {"matmul": 0, "bmm": 0, "addmm": 1, "baddbmm": 1}
TERMS_A_CELL = 16
"""A product of matrices adds up so many terms in the time that it takes to write a cell."""


class _Counter(TorchFunctionMode):
    cells = 0.0

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        if isinstance(result, Tensor) and result._base is None:
            self.cells += result.numel()
            if (left := LEFT_FACTOR.get(function.__name__)) is not None:
                self.cells += result.numel() * args[left].shape[-1] / TERMS_A_CELL
        return result


def cells_a_row(function: Callable[[Tensor], Tensor], rows: Tensor) -> float:
    """Count the cells that each further row has the function write: about a nanosecond each."""
    counts: list[float] = []
    for some in (rows[:2], rows[:4]):
        with _Counter() as counter:
            function(some)
        counts.append(counter.cells)
    return (counts[1] - counts[0]) / 2
