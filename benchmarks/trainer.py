"""The trainer's speed: its passes against a large product, and its steps against a plain loop."""

import argparse
import time
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.tables import MarkdownTable
from lowfold.control import Control
from lowfold.learners.feedforward import new_feedforward
from lowfold.learners.sizing import NetworkSize
from lowfold.storage import with_tensors
from lowfold.training import muon
from lowfold.training.passes import DensePass
from lowfold.training.trainer import Regulariser, Schedule, train

BATCH, N_INPUTS, N_ROWS = 256, 64, 4096
RATE, DECAY = 0.06, 0.1


def seconds(works: list[Callable[[], object]], device: str, repeats: int) -> list[float]:
    """Return each one's median. They take turns, after one that warms them."""
    times = np.zeros((repeats + 1, len(works)))
    for turn in times:
        for i, work in enumerate(works):
            began = time.perf_counter()
            work()
            if device != "cpu":
                torch.cuda.synchronize()
            turn[i] = time.perf_counter() - began
    return np.median(times[1:], axis=0).tolist()


@torch.no_grad()
def pass_rates(device: str, repeats: int) -> tuple[float, float]:
    """Return the GFLOP/s of forward and backward on 16 networks of 3×256, and of `torch.mm`."""
    dtype = muon.fast_dtype(torch.device(device))
    start = new_feedforward(16, N_INPUTS, NetworkSize(3, 256), 1, np.random.default_rng(0))
    start.weights[-1].normal_(std=0.05)
    networks = with_tensors(start, lambda tensor: tensor.to(device, dtype))
    passes = DensePass(networks, with_tensors(networks, torch.zeros_like), BATCH)
    inputs = torch.randn(16, BATCH, N_INPUTS, device=device, dtype=dtype) / N_INPUTS**0.5
    side = 2048 if device == "cpu" else 8192
    large = torch.randn(side, side, device=device, dtype=dtype)
    # Each weight takes part in three products, except that the inputs need no gradient.
    n_weights = 3 * sum(w.numel() for w in networks.weights) - networks.weights[0].numel()
    works = [lambda: passes(inputs, lambda outputs: outputs.square().mean()), lambda: large @ large]
    ours, product = seconds(works, device, repeats)
    return 2e-9 * BATCH * n_weights / ours, 2e-9 * side**3 / product


def plain_loop(inputs: Tensor, targets: Tensor, steps: int) -> None:
    """Train four networks of 3×64 in turn, as PyTorch is usually written."""
    for _ in range(4):
        layers = [nn.Linear(*sizes) for sizes in pairwise([N_INPUTS, 64, 64, 64, 1])]
        hidden = [part for layer in layers[:-1] for part in (layer, nn.ReLU())]
        network = nn.Sequential(*hidden, layers[-1]).to(inputs.device)
        matrices = [layer.weight for layer in layers[:-1]]
        momenta = [torch.zeros_like(matrix) for matrix in matrices]
        rest = [layers[-1].weight, *(layer.bias for layer in layers)]
        adam = torch.optim.Adam(rest, RATE * muon.ADAM_RATE, (muon.MOMENTUM, muon.ADAM_DECAY))
        for _ in range(steps):
            picked = torch.randint(len(inputs), (BATCH,), device=inputs.device)
            network.zero_grad()
            nn.functional.mse_loss(network(inputs[picked]), targets[picked]).backward()
            adam.step()
            with torch.no_grad():
                for matrix, momentum in zip(matrices, momenta, strict=True):
                    momentum.lerp_(matrix.grad, 1 - muon.MOMENTUM)
                    update = muon.orthogonalised(matrix.grad.lerp(momentum, muon.MOMENTUM)[None])
                    matrix.mul_(1 - RATE * DECAY).sub_(update[0], alpha=RATE)


def step_times(device: str, steps: int, repeats: int) -> list[float]:
    """Return the microseconds that a step of all four networks takes: ours, and the loop's."""
    inputs = torch.randn(N_ROWS, N_INPUTS, device=device) / N_INPUTS**0.5
    targets = (N_INPUTS**0.5 * inputs[:, :1]).sin()

    def ours() -> None:
        train(
            new_feedforward(4, N_INPUTS, NetworkSize(3, 64), 1, np.random.default_rng(0)),
            inputs,
            [np.arange(N_ROWS)] * 4,
            [Regulariser(DECAY)] * 4,
            lambda outputs, picked: (outputs - targets[picked]).square().mean(2),
            Schedule(steps, RATE, BATCH),
            Control(device),
        )

    taken = seconds([ours, lambda: plain_loop(inputs, targets, steps)], device, repeats)
    return [1e6 * total / steps for total in taken]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    table = MarkdownTable(f"On {options.device}", "Lowfold", "Reference", "Speed ratio")
    ours, product = pass_rates(options.device, 3 * options.repeats)
    table.row("16 of 3×256 against `torch.mm` (GFLOP/s)", ours, product, ours / product)
    ours, plain = step_times(options.device, options.steps, options.repeats)
    table.row("4 of 3×64 against a plain loop (µs a step)", ours, plain, plain / ours)


if __name__ == "__main__":
    main()
