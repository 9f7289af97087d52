"""Runs torch as a worker does, whatever the caller has set, and then puts that back."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch


class _SinglePrecision:
    """The default dtype is the process's, so the last of several threads must restore it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._n_inside = 0
        self._callers_dtype = torch.float32

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_inside:
                self._callers_dtype = torch.get_default_dtype()
                torch.set_default_dtype(torch.float32)
            self._n_inside += 1

    def __exit__(self, *raised: object) -> None:
        with self._lock:
            self._n_inside -= 1
            if not self._n_inside:
                torch.set_default_dtype(self._callers_dtype)


_SINGLE_PRECISION = _SinglePrecision()


@contextmanager
def torch_defaults(device: str = "cpu") -> Iterator[None]:
    """Undo the caller's default dtype and device, grad mode and autocast for work on `device`."""
    # A device context intercepts every operation, which slows small ones.
    on_cpu = nullcontext() if torch.get_default_device().type == "cpu" else torch.device("cpu")
    with (
        _SINGLE_PRECISION,
        on_cpu,
        torch.inference_mode(False),
        torch.autocast("cpu", enabled=False),
        torch.autocast(torch.device(device).type, enabled=False),
    ):
        yield
