"""Keeps the garbage collector away from the objects that large imports make."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """Collect nothing during the block, and never afterwards go through what exists at its end.

    Doing so takes a third of the imports' time, and then halts the process at each full collection
    and at exit. It would also copy the memory that a forked process shares.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
