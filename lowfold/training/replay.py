"""Replays a step as one CUDA graph, since launching its kernels takes longer than running them."""

from collections.abc import Callable

import torch

EAGER_STEPS = 3
"""Steps before the capture, in which cuBLAS and autograd set themselves up."""


class Replayed:
    """The step must keep its state in tensors that stay in place, and never wait for the host."""

    def __init__(self, step: Callable[[], None], device: torch.device) -> None:
        self._step, self._device, self._calls = step, device, 0
        self._stream = torch.cuda.Stream(device)
        self._graph = torch.cuda.CUDAGraph()

    def __call__(self) -> None:
        self._calls += 1
        with torch.cuda.device(self._device):
            if self._calls <= EAGER_STEPS:
                self._stream.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(self._stream):
                    self._step()
                torch.cuda.current_stream().wait_stream(self._stream)
                return
            if self._calls == EAGER_STEPS + 1:
                # A capture records the step without running it.
                with torch.cuda.graph(
                    self._graph, stream=self._stream, capture_error_mode="thread_local"
                ):
                    self._step()
            self._graph.replay()
