"""Constructed networks: the largest errors on fresh points, and size against epsilon and D."""

import argparse
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from benchmarks.protocol import geometric_mean
from benchmarks.tables import MarkdownTable
from lowfold.construction.fit import ConstructionGoal, construct
from lowfold.construction.model import ConstructedModel
from lowfold.control import Control
from lowfold.storage import for_serving
from lowfold.supervised.dataset import Roles
from lowfold.synthetic.generator import Generator

BATCH_ROWS = 10_000
FRESH_SEED = 10**6
"""Fresh points are drawn in batches, from seeds that no training rows use."""
SMOOTHNESS = ConstructionGoal(1).smoothness
SMOOTH_ON_CIRCLES = ("circle", "torus")
TURN = 1e-5
"""The angle of a central difference, whose own error is then near 1e-10."""
FIELDS = {
    "feedforward": {
        "fresh_error": "Fresh error",
        "weights_gap": "Weights' gap",
        "n_nonzero": "Nonzero",
        "depth": "Depth",
        "seconds": "CPU seconds",
    },
    "convresnet": {
        "fresh_error": "Fresh error",
        "gradient_error": "Gradient error",
        "weights_gap": "Weights' gap",
        "blocks": "Blocks, M",
        "channels": "Channels, J",
        "seconds": "CPU seconds",
    },
}


@dataclass(frozen=True)
class ConstructionRun:
    fresh_error: float
    gradient_error: float
    weights_gap: float
    n_nonzero: int
    depth: int
    blocks: float
    channels: float
    seconds: float


def gradient_error(generator: Generator, model: ConstructedModel, n_rows: int) -> float:
    """Return the largest length of the gradient's error along the manifold, in the columns' units.

    Each pair of latent coordinates lies on a circle, and turning one gives a tangent.
    """
    fresh = generator.draw(n_rows, FRESH_SEED)
    gradients = model.predict(fresh.frame, gradients=True).gradients
    tangents, derivatives = [], []
    for cosine in range(0, fresh.latent.shape[1], 2):
        turn = np.zeros_like(fresh.latent)
        turn[:, cosine], turn[:, cosine + 1] = -fresh.latent[:, cosine + 1], fresh.latent[:, cosine]
        ahead, behind = fresh.latent + TURN * turn, fresh.latent - TURN * turn
        tangents.append((generator.embed(ahead) - generator.embed(behind)).to_numpy())
        derivatives.append(generator.truth(ahead) - generator.truth(behind))
    steps = np.stack(tangents, axis=1)
    misses = (steps @ np.expand_dims(np.asarray(gradients), 2)) - np.stack(derivatives, 1)[
        ..., None
    ]
    return float(np.sqrt((misses * np.linalg.solve(steps @ steps.mT, misses)).sum(1).max()))


def run(generator: Generator, epsilon: float, options: argparse.Namespace) -> ConstructionRun:
    frame = generator.draw(options.rows, generator.embedding_seed).frame
    goal, began = ConstructionGoal(epsilon, network=options.network), time.process_time()
    built = construct(frame, Roles(generator.features, ("target",)), goal, Control())
    seconds, model, size = time.process_time() - began, for_serving(built.model), built.architecture
    error = gap = 0.0
    for start in range(0, options.fresh, BATCH_ROWS):
        fresh = generator.draw(min(BATCH_ROWS, options.fresh - start), FRESH_SEED + start).frame
        values = model.predict(fresh).values
        misses = abs(values - fresh["target"].to_numpy())
        worst = np.argsort(-misses)[: math.ceil(options.literal * len(fresh))]
        error = max(error, misses.max())
        gap = max(gap, abs(model.multiplied_out(fresh.iloc[worst]) - values[worst]).max())
    gradient = math.nan
    if generator.problem in SMOOTH_ON_CIRCLES:
        gradient = gradient_error(generator, model, min(options.fresh, BATCH_ROWS))
    shape = (size.blocks, size.channels) if size.network == "convresnet" else (math.nan, math.nan)
    return ConstructionRun(error, gradient, gap, size.n_nonzero, size.depth, *shape, seconds)


def summary(problem: str, dim: int, epsilon: float, options: argparse.Namespace) -> ConstructionRun:
    """Return the worst errors and depth over the embeddings, and the mean size and time."""
    generators = [Generator(problem, dim, seed, noise=0.0) for seed in range(options.seeds)]
    runs = [run(generator, epsilon, options) for generator in generators]
    return ConstructionRun(
        max(result.fresh_error for result in runs),
        max(result.gradient_error for result in runs),
        max(result.weights_gap for result in runs),
        round(geometric_mean(result.n_nonzero for result in runs)),
        max(result.depth for result in runs),
        geometric_mean(result.blocks for result in runs),
        geometric_mean(result.channels for result in runs),
        geometric_mean(result.seconds for result in runs),
    )


def slope(inputs: Sequence[float], outputs: Sequence[float]) -> float | str:
    """Of one logarithm against the other, where the inputs differ and the outputs were measured."""
    if np.ptp(inputs) == 0 or np.isnan(outputs).any():
        return ""
    return round(float(np.polyfit(np.log(inputs), np.log(outputs), 1)[0]), 3) + 0.0


def against_epsilon(options: argparse.Namespace) -> None:
    fields = FIELDS[options.network]
    table, results = MarkdownTable("Problem", "ε", *fields.values()), defaultdict(list)
    for problem, epsilon in product(options.problems, options.epsilons):
        results[problem].append(measured := summary(problem, options.ambient_dim, epsilon, options))
        cells = (getattr(measured, field) for field in fields)
        table.row(problem, epsilon, *("" if math.isnan(cell) else cell for cell in cells))
    if len(options.epsilons) > 1:
        write = convresnet_slopes if options.network == "convresnet" else feedforward_slopes
        write(results, [1 / epsilon for epsilon in options.epsilons])


def feedforward_slopes(results: dict[str, list[ConstructionRun]], precisions: list[float]) -> None:
    table = MarkdownTable("Problem", "Slope of log size against log 1/ε", "d/α")
    for problem, runs in results.items():
        sizes = [result.n_nonzero for result in runs]
        table.row(problem, slope(precisions, sizes), dimension(problem) / SMOOTHNESS)


def convresnet_slopes(results: dict[str, list[ConstructionRun]], precisions: list[float]) -> None:
    headings = "M against 1/ε", "d/α", "Gradient error against 1/ε", "−(α−1)/α"
    table = MarkdownTable("Problem", *headings, "Gradient error against MJ", "−(α−1)/d")
    for problem, runs in results.items():
        gradients, dim = [result.gradient_error for result in runs], dimension(problem)
        table.row(
            problem,
            slope(precisions, [result.blocks for result in runs]),
            dim / SMOOTHNESS,
            slope(precisions, gradients),
            (1 - SMOOTHNESS) / SMOOTHNESS,
            slope([result.blocks * result.channels for result in runs], gradients),
            (1 - SMOOTHNESS) / dim,
        )


def dimension(problem: str) -> int:
    return Generator(problem).definition.intrinsic_dim


def against_columns(options: argparse.Namespace) -> None:
    epsilon = options.epsilons[len(options.epsilons) // 2]
    table = MarkdownTable(
        "Problem", "D", f"Fresh error at ε = {epsilon:g}", "Nonzero", "Over D log D"
    )
    for problem in options.problems:
        for dim in options.dims:
            measured = summary(problem, dim, epsilon, options)
            ratio = measured.n_nonzero / (dim * math.log(dim))
            table.row(problem, dim, measured.fresh_error, measured.n_nonzero, ratio)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--network", choices=FIELDS, default="feedforward")
    parser.add_argument("--problems", nargs="+", default=["circle", "torus"])
    parser.add_argument("--epsilons", type=float, nargs="+", default=[0.1, 0.03, 0.01, 0.003, 1e-3])
    parser.add_argument("--ambient-dim", type=int, default=100)
    parser.add_argument("--dims", type=int, nargs="*", default=[25, 100, 400, 1600])
    parser.add_argument("--rows", type=int, default=32_000)
    parser.add_argument("--fresh", type=int, default=100_000)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument(
        "--literal",
        type=float,
        default=0.005,
        help="the share of fresh points, worst first, on which the weights are multiplied out",
    )
    options = parser.parse_args()
    against_epsilon(options)
    if options.dims:
        against_columns(options)


if __name__ == "__main__":
    main()
